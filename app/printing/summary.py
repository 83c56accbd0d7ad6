"""Prints the figures at the end of a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pairbench.analysis.escaping import one_line
from pairbench.analysis.formats import counted
from pairbench.analysis.study import Study
from pairbench.analysis.table import View
from pairbench.analysis.text.caveats import Caveat, caveats
from pairbench.analysis.text.first_page import not_shown
from pairbench.analysis.verify.thresholds import Check
from pairbench.app.printing.scoreboard import print_scoreboard
from pairbench.app.printing.terminal import listing, say, table, warn
from pairbench.app.printing.worst_case import print_sign_off, print_tools
from pairbench.records.outcomes import Outcome

if TYPE_CHECKING:
    from pairbench.runner.policies.replaying import Replay

_MOST_NAMED = 50


def print_view(view: View) -> None:
    if view.lines:
        labels = next(n for n, column in enumerate(view.columns) if not column.is_label)
        table(view.title, view.headers, view.rows, labels)


def print_summary(whole: Study) -> None:
    """The report's scoreboard, and what must be read with it. The report has the rest."""
    study = whole.shown
    print_scoreboard(study.tables["scoreboard"].lines)
    if hidden := not_shown(whole):
        say(hidden, "dim")
    say()
    print_caveats(study)
    errors = study.outcomes.loc[study.outcomes["outcome"] == Outcome.EVALUATOR_ERROR, "error"]
    for error, count in errors.value_counts().head(3).items():
        warn(f"{counted(count, 'evaluator error')}: {error}")
    if study.agreements:
        agreeing = sum(one.agreeing for one in study.agreements)
        runs = sum(one.runs for one in study.agreements)
        say(f"{agreeing:,} of {runs:,} replayed scores agree with the recorded ones.")


def _print_result(passed: bool, text: str) -> None:
    say(f"{'PASS' if passed else 'FAIL'} {text}", "green" if passed else "bold red")


def print_checks(study: Study, checks: Sequence[Check]) -> None:
    for check in checks:
        _print_result(check.passed, f"{check.subject}: {check.verdict}")
        say(f"  {one_line(check.reason)}")
        _print_counted(check)
    for caveat in _caveats_about(study, [check.condition for check in checks]):
        if caveat.of_checks:
            say(f"{caveat.title}: {caveat.text}", "yellow")
    if study.manifest.mined_from:
        say(
            "A mined policy is checked only on the tasks that it was not mined from, except in counts.",
            "yellow",
        )


def _print_counted(check: Check) -> None:
    pairs, worst = check.pairs, check.worst
    if worst and pairs:
        print_tools(worst.tools)
        pairs = {key: why for key, why in pairs.items() if key not in worst.of_tools}
    listing([one_line(f"{key}: {why}") for key, why in pairs.items()], _MOST_NAMED)
    if worst and worst.to_accept and not check.passed:
        print_sign_off(worst.to_accept)


def print_replay(replay: "Replay") -> None:
    same = replay.runs - len(replay.differing) - len(replay.unchecked)
    _print_result(replay.passed, f"replay: {same} of {replay.runs} runs give their stored rows again")
    listing([f"{key}: {'; '.join(found)}" for key, found in replay.differing.items()], _MOST_NAMED)
    if replay.differing:
        say(
            "  The log was edited, or the tools, evaluator or packages differ from those in its manifest.json."
        )
    listing([f"NOT CHECKED {key}: {why}" for key, why in replay.unchecked.items()], _MOST_NAMED)
    if replay.left_out:
        say(
            f"  {replay.left_out} more runs are left out, and their replay gives no result to use either.",
            "yellow",
        )
    say(f"  Not compared: {replay.not_compared}.")


def print_caveats(study: Study, tried: str | None = None) -> None:
    """The urgent ones in brief, and those that the user can act on. A `tried` condition also gets its own."""
    for caveat in _caveats_about(study, [tried] if tried else []):
        is_its_own = caveat.of_checks and tried in caveat.conditions
        if (caveat.urgent or caveat.advice or is_its_own) and not caveat.of_state:
            say(f"{caveat.brief or caveat.detail} {caveat.advice}".strip(), "yellow")


def _caveats_about(study: Study, conditions: Sequence[str]) -> list[Caveat]:
    """With `conditions`, the caveats of the others are left out."""
    return [
        caveat
        for caveat in caveats(study)
        if not (conditions and caveat.conditions and set(conditions).isdisjoint(caveat.conditions))
    ]
