"""Prints the figures at the end of a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pairbench.analysis.escaping import one_line
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line, View
from pairbench.analysis.tables.measures import explanation, measures
from pairbench.analysis.tables.scoreboard import by_scope
from pairbench.analysis.text.caveats import Caveat, caveats
from pairbench.analysis.text.first_page import not_shown
from pairbench.analysis.verify.agreement import LIKELY_CAUSES
from pairbench.analysis.verify.thresholds import Check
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


def print_scoreboard(lines: Sequence[Line], baseline: str) -> None:
    if not lines:
        say("No pair is complete, so there is nothing to compare.")
        return
    for scope, found in by_scope(lines).items():
        shown, rows = measures(found), []
        for line in found:
            cells = [measure.cell(line) for measure in shown]
            parts = ([c.figure for c in cells], [c.interval for c in cells], [c.remark for c in cells])
            names = (line.group and line.group.condition, "", "")
            rows += [[name, *part] for name, part in zip(names, parts, strict=True) if name or any(part)]
        table(scope, ["condition", *(measure.short for measure in shown)], rows, 1 + len(shown))
    say()
    say(explanation(lines), "dim")


def print_summary(whole: Study) -> None:
    """The report's scoreboard and the warnings. The report has the rest."""
    study = whole.shown
    print_scoreboard(study.tables["scoreboard"].lines, study.manifest.baseline)
    if hidden := not_shown(whole):
        say(hidden, "dim")
    print_view(study.view("held_out"))
    say()
    print_caveats(study)
    errors = study.outcomes.loc[study.outcomes["outcome"] == Outcome.EVALUATOR_ERROR, "error"]
    for error, count in errors.value_counts().head(3).items():
        warn(f"{count} evaluator errors: {error}")
    for one in study.agreements:
        say(f"{one.model}: {one.agreeing} of {one.runs} replayed scores agree with the recorded ones")
        listing([f"{key}: {what}" for key, what in one.differing.items()], 3)
        if one.differing:
            say("  The report's tables/disagreements.csv has them all.")
        if one.low:
            warn(f"{one.model}: under 95% of the replayed scores agree. Likely causes: {LIKELY_CAUSES}.")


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


def print_caveats(study: Study, about: Sequence[str] = ()) -> None:
    """The urgent ones in brief, and those that the user can act on."""
    for caveat in _caveats_about(study, about):
        if (caveat.urgent or caveat.advice) and not caveat.of_state:
            say(f"{caveat.brief or caveat.detail} {caveat.advice}".strip(), "yellow")


def _caveats_about(study: Study, conditions: Sequence[str]) -> list[Caveat]:
    """With `conditions`, the caveats of the others are left out."""
    return [
        caveat
        for caveat in caveats(study)
        if not (conditions and caveat.conditions and set(conditions).isdisjoint(caveat.conditions))
    ]
