"""Prints where an experiment stands: its batches, what it left out and what is owed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pairbench.analysis.batches import batches
from pairbench.analysis.formats import counted, dollars
from pairbench.app.printing.terminal import listing, say, table, warn
from pairbench.records.faults import BENCHMARK_RAISED
from pairbench.records.keys import Pair
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.rows import Row
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.log import is_running
from pairbench.store.losses import shortfall
from pairbench.store.people.answers import read_answers
from pairbench.store.searches import older, outstanding
from pairbench.store.status import RunStatus

if TYPE_CHECKING:
    from pairbench.analysis.verify.gates import QualityGate


def print_notices(notices: Sequence[Notice]) -> None:
    groups: dict[tuple[str, NoticeKind, str], list[Notice]] = defaultdict(list)
    for notice in notices:
        reason = notice.reason if notice.kind is NoticeKind.LEFT_OUT else ""
        groups[notice.model or notice.benchmark or "", notice.kind, reason].append(notice)
    for (owner, kind, reason), group in groups.items():
        if kind is NoticeKind.READ:
            for notice in group:
                say(f"{owner}: {notice.reason}.")
            continue
        if kind is NoticeKind.LEFT_OUT:
            say(f"{owner}: {len(group)} left out because {reason}, such as {group[0].subject}")
            continue
        if kind is NoticeKind.EXCLUDED:
            say(f"{owner}: {len(group)} tasks excluded")
        elif kind is NoticeKind.UNREADABLE:
            warn(f"{owner}: {len(group)} unreadable recordings are left out")
        else:
            warn(f"{owner}: {len(group)} MAPPING WARNINGS: these runs are of other tasks, and are not scored")
        listing([f"{notice.subject}: {notice.reason}" for notice in group])


def print_status(ledger: Ledger) -> None:
    for line in ledger.changed[:3]:
        warn(f"{line}. {ledger.layout.repair_advice}")
    for lines in ledger.numbering.describe_missing()[:3]:
        warn(f"{ledger.layout.log} lacks {lines}, so the spend may be too low. {ledger.layout.repair_advice}")
    found = batches(ledger)
    title = ledger.layout.name + (" (running)" if is_running(ledger.layout) else "")
    rows = [(b.name, b.state, b.keys, b.valid, b.failed, b.left_out, b.owed, dollars(b.spent)) for b in found]
    table(
        title,
        ["batch", "state", "runs", "valid", "infra_failure", "left out", "owed", "spent"],
        rows,
        labels=2,
    )
    runs = f"{sum(batch.valid for batch in found)} valid runs"
    if left_out := sum(batch.left_out for batch in found):
        runs += f", and {left_out} left out"
    say(f"\n{runs}. Spent {spend(ledger)}.")


def spend(ledger: Ledger) -> str:
    """Everything that was paid for: preflights, simulated users, failed attempts and unfinished runs too."""
    unpriced = ledger.journal.unpriced_calls
    return dollars(ledger.journal.spent) + (f" and {unpriced} unpriced calls" if unpriced else "")


def print_owed(ledger: Ledger) -> bool:
    """Returns whether any run or search is owed."""
    for role, served in ledger.journal.drifting().items():
        warn(
            f"{role} drifted: its turns came from " + ", ".join(f"{name} ({n})" for name, n in served.items())
        )
    if lacking := _what_the_log_lacks(ledger):
        say(lacking, "bold red")
        return True
    searches, again = outstanding(ledger), older(ledger)
    if searches:
        say(f"The search for the worst case is still owed {counted(len(searches), 'time')}:", "bold red")
        listing(searches, 3)
        say(f"To finish it: {ledger.layout.command('attack')}")
    if again:
        say(
            f"An older search made {counted(len(again), 'result')} of the worst case, so each is owed again.",
            "yellow",
        )
        say(f"To search with today's: {ledger.layout.command('attack')}")
    owed = [run for run in ledger.runs() if run[2].is_owed]
    if owed:
        _print_owed_runs(ledger, owed)
    elif not (searches or again):
        say("Nothing is owed.")
    return bool(owed or searches)


def _what_the_log_lacks(ledger: Ledger) -> str | None:
    """What no `rerun` can make up for."""
    layout = ledger.layout
    if lost := shortfall(ledger):
        return (
            f"{layout.log} lacks {len(lost)} attempts that {layout.attempts.name} has. {layout.repair_advice}"
        )
    if ledger.plan_lost or ledger.config_lost:
        return "The log has lost part of its plan. The same `pairbench run` plans it again."
    if of_arms := ledger.manifest.owed_by_arms:
        return f"Its arms still owe {counted(len(of_arms), 'run')}. Finish their sweeps, and compare again."
    return None


def _print_owed_runs(ledger: Ledger, owed: Sequence[tuple[Pair, str, RunStatus]]) -> None:
    layout, models = ledger.layout, Counter(pair.model for pair, _, _ in owed)
    by_model = ", ".join(f"{model}: {count}" for model, count in models.items())
    say(f"Still owed: {counted(len(owed), 'run')} ({by_model}).", "bold red")
    if ledger.manifest.imported:
        say("The imported file has no valid row for them.")
        return
    keys = {pair.run_key(name) for pair, name, _ in owed}
    if answers := sum(answer.run_key in keys for answer in read_answers(layout)[0]):
        say(
            f"Answers that people gave in those runs are kept, and not asked for again: {answers} in {layout.answers}"
        )
    if orphaned := sum(status.orphaned for _, _, status in owed):
        say(f"{orphaned} are treatments whose baseline attempt the log has lost. They are in no figure.")
    failures = [ledger.row(status.attempts[-1]) for _, _, status in owed if status.failed]
    in_code = _print_faults_in_code(failures, layout)
    if failed := [row for row in failures if not _raised_in(row)]:
        names = ", ".join(dict.fromkeys(row.batch for row in failed))
        say(f"{len(failed)} failed for infrastructure, in batch {names}: {failed[0].error}")
    if failed or any(model in ledger.paused for model in models):
        say(f"Once the endpoint is back: {layout.command('rerun')}")
    elif not in_code and all(ledger.manifest.is_tried(name) for _, name, _ in owed):
        say(f"To finish what was tried: {layout.command('rerun')}")
    elif in_code < len(owed):
        say("The same `pairbench run` resumes them.")


def _raised_in(row: Row) -> str | None:
    """Whose code raised in a failed run, or in the baseline that it waited for. None for an outage."""
    if row.own_fault:
        return "pairbench"
    return "the benchmark" if BENCHMARK_RAISED in (row.error or "") else None


def _print_faults_in_code(failures: Sequence[Row], layout: Layout) -> int:
    """Returns how many of these runs met one."""
    errors = defaultdict(list)
    for row in failures:
        if owner := _raised_in(row):
            errors[owner].append(row.error)
    for owner, found in errors.items():
        say(f"{len(found)} met a fault in {owner}, whose traceback is in {layout.errors}: {found[0]}")
    if errors:
        say(f"Once that is mended: {layout.command('rerun')}")
    return sum(map(len, errors.values()))


def print_gates(gates: Sequence["QualityGate"]) -> None:
    for gate in gates:
        if gate.passed:
            say(f"{gate.result} {gate.name}", "green" if gate.checked else "yellow")
        else:
            say(f"FAIL {gate.name}: {len(gate.offenders)}", "bold red")
            listing(gate.offenders, 3)
            if gate.advice:
                say(f"  {gate.advice}")
