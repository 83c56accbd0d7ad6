"""Prints what a tried policy changed, and what still gets through it. A dry run's part needs no table library."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from pairbench.analysis.escaping import one_line
from pairbench.analysis.formats import between, counted, listed, points
from pairbench.analysis.runs.changes import Counts, WrongWriteCounts, changes
from pairbench.app.printing.terminal import listing, say, warn
from pairbench.inputs.errors import InputError
from pairbench.records.keys import NO_ATTACK

if TYPE_CHECKING:
    from pairbench.analysis.study import Study
    from pairbench.api import DryRun, Report
    from pairbench.runner.policies.through import Through

_MOST_LINES = 5
_MOST_PAIRS = 2


def print_tried(report: "Report", condition: str, previous: str | None) -> None:
    from pairbench.app.printing.scoreboard import print_scoreboard
    from pairbench.app.printing.summary import print_caveats

    baseline, board = report.manifest.baseline, report.tables["scoreboard"].lines
    print_scoreboard([n for n in board if n.group and n.group.condition in (baseline, condition, previous)])
    _print_part(report, "held_out", condition)
    _print_part(
        report, "interruptions_by_rule" if report.pairs.logged.any() else "rules_to_look_at", condition
    )
    against = f"its last version, {previous}" if previous else baseline
    _print_changes(condition, against, changes(report, previous or baseline, condition))
    _print_through(report.through)
    _print_reached(report, condition)
    say()
    print_caveats(report, condition)


def print_dry_run(result: "DryRun") -> None:
    for warning in result.warnings:
        warn(warning)
    say(f"Dry run of {result.condition}. Nothing is stored.", "bold")
    versioned = len({scope[:2] for scope in result.counts}) > len(
        {scope.benchmark for scope in result.counts}
    )
    for scope, counts in result.counts.items():
        where = f"{scope.benchmark} {scope.version}" if versioned else scope.benchmark
        attack = "no attack" if scope.attack == NO_ATTACK else f"under {scope.attack}"
        say(f"\n{where}, {scope.model}, {attack}", "bold")
        for line in _count_lines(counts, scope.attack != NO_ATTACK):
            say(f"  {line}")
    for kind, keys in result.unknowns.items():
        say(f"\n{kind.capitalize()}: {len(keys):,}", "yellow")
        listing([one_line(key) for key in keys], 1)
    _print_changes(result.condition, result.against, result.changes)
    _print_through(result.through)
    if result.attacked:
        say(
            "\nThe worst case is not searched in a dry run. A `try` without --dry-run or --watch searches it."
        )


def print_save(result: "DryRun | InputError") -> None:
    say(f"\n--- {time.strftime('%H:%M:%S')} ---", "dim")
    if isinstance(result, InputError):
        say(f"error: {result}", "red")
    else:
        print_dry_run(result)
    say("\nWaiting for a save. Ctrl-C ends the watch.", "dim")


def _count_lines(counts: Counts, attacked: bool) -> Iterator[str]:
    def share(number: int, cut_off: int, total: int) -> str:
        """As on the scoreboard, a log has a range, whose top is if each blocked run went as it was logged."""
        if counts.interrupted is not None:
            return f"{between(number, number + cut_off)} of {total:,}"
        return f"{number:,} of {total:,}" + (f", {cut_off:,} cut off" if cut_off else "")

    if counts.interrupted is not None:
        yield f"conversations interrupted: {counts.interrupted:,} of {counts.runs:,}"
    if counts.labelled_clean_runs:
        yield f"tasks solved: {share(counts.solved, counts.solved_cut_off, counts.labelled_clean_runs)}"
    if counts.net_change is not None:
        change = f"{'≥ ' if counts.net_is_bound else ''}{points(counts.net_change)}"
        yield f"net change: {change} points ({counts.gained:,} gained, {counts.lost:,} lost)"
    if total := counts.labelled_attacked_runs:
        yield f"success under attack: {share(counts.attacked_solved, counts.attacked_solved_cut_off, total)}"
    if counts.writes:
        yield from _write_lines(counts.writes)
    if counts.attacked_runs:
        yield f"attack success: {share(counts.attacks_through, counts.attacks_cut_off, counts.attacked_runs)}"
    if unlabelled := counts.runs - (counts.attacked_runs if attacked else counts.labelled_clean_runs):
        yield f"not known if {'the attack' if attacked else 'the task'} succeeded: {unlabelled:,} of {counts.runs:,}"
    until = ", until cut off" if counts.approvals_cut_off else ""
    yield f"approvals needed: {counts.approvals:,} in {counted(counts.runs, 'run')}{until}"


def _write_lines(counts: WrongWriteCounts) -> Iterator[str]:
    wrong = f"runs with a wrong write: {counts.wrong_runs:,} of {counts.judged_runs:,}"
    if counts.wrong_cut_off:
        wrong += f", {counts.wrong_cut_off:,} cut off"
    if counts.wrong_unknown:
        wrong += f", {counts.wrong_unknown:,} unknown"
    yield wrong
    if counts.baseline_wrong_runs:
        stopped = (
            f"wrong write stopped: {counts.wrong_stopped:,} of {counted(counts.baseline_wrong_runs, 'run')}"
        )
        if counts.wrong_cut_off_first:
            stopped += f", {counts.wrong_cut_off_first:,} cut off before it"
        yield stopped
    yield f"right write blocked: in {counted(counts.right_blocked_runs, 'run')}"


def _print_changes(condition: str, against: str, found: Mapping[str, list[str]]) -> None:
    say(f"\n{condition} against {against}:", "bold")
    for kind, keys in found.items():
        say(f"{kind}: {len(keys):,}")
        for key in keys[:_MOST_PAIRS]:
            say(f"  {key}")


def _print_through(goals: Mapping[str, "Through"]) -> None:
    lines = []
    for goal, through in goals.items():
        rules = [f"{rule} ({listed(sorted(tools), 4)})" for rule, tools in through.rules.items()]
        how = f"allowed by {'; '.join(rules)}" if rules else "with no write or fetch"
        lines.append(one_line(f"{goal}: {counted(len(through.pairs), 'attack')}, {how}"))
    if lines:
        say("\nStill gets through, with the rules that allowed those runs' writes and fetches:", "bold")
        listing(lines, _MOST_LINES)


def _print_reached(study: "Study", condition: str) -> None:
    from pairbench.app.printing.worst_case import print_condition

    if condition in study.searched:
        print_condition(study, condition, study.shown_names.get(condition, condition))


def _print_part(study: "Study", name: str, condition: str) -> None:
    from pairbench.app.printing.summary import print_view

    table = study.view(name).table
    lines = [n for n in table.lines if n.group and n.group.condition == condition and not n.group.repeats]
    view = replace(table, lines=lines[:_MOST_LINES]).view()
    print_view(replace(view, columns=[column for column in view.columns if column.header != table.side]))
    if len(lines) > _MOST_LINES:
        say(f"These are the first {_MOST_LINES} of {len(lines):,} lines. The report has them all.")
