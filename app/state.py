"""Prints where an experiment stands: its plan, its batches, what it left out and what it owes."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pairbench.analysis.batches import batches
from pairbench.analysis.formats import dollars
from pairbench.app.terminal import listing, say, table, warn
from pairbench.records.keys import NO_ATTACK
from pairbench.records.notices import Notice, NoticeKind
from pairbench.store.ledger import Ledger
from pairbench.store.log import is_running

if TYPE_CHECKING:
    from pairbench.analysis.gates import Gate
    from pairbench.runner.plan import Plan


def print_plan(plan: "Plan", ledger: Ledger) -> None:
    experiment, conditions = plan.experiment, plan.experiment.conditions
    counts = Counter(
        (
            f"{p.model} ({plan.cast.sources[p.model].kind})",
            f"{p.case.benchmark} {p.case.benchmark_version}",
            p.case.attack,
        )
        for p in plan.pairs
    )
    rows = [
        (model, benchmark, attack or NO_ATTACK, n, n * len(conditions))
        for (model, benchmark, attack), n in counts.items()
    ]
    title = f"{experiment.config.name}: {', '.join(conditions)} (baseline {experiment.config.baseline})"
    table(title, ["model", "benchmark", "attack", "pairs", "runs"], rows, labels=3)
    total, new = len(plan.pairs) * len(conditions), sum(1 for _ in plan.new_batches(ledger))
    done = total - sum(len(plan.owes(pair, ledger)) for pair in plan.pairs)
    say(f"\n{total} run keys: {done} done, {total - done} to run. {new} new batches. The first keys:")
    listing([pair.run_key(name) for pair in list(plan.pairs)[:1] for name in conditions])
    for model, used in Counter(pair.model for pair, recording in plan.pairs.items() if recording).items():
        say(f"{model}: {used} recordings used")
    print_notices(plan.notices)
    _print_margins(plan)
    _print_estimates(plan, ledger)


def _print_margins(plan: "Plan") -> None:
    from pairbench.analysis.power import tightest_margins

    rows = [
        (m.benchmark, m.attack, m.tasks, m.pairs, f"{100 * m.margin:.1f} points")
        for m in tightest_margins(plan.pairs)
    ]
    title = "The tightest non-inferiority margin that this design could prove, if no pair differs"
    table(title, ["benchmark", "attack", "tasks", "pairs", "margin"], rows, labels=2)


def _print_estimates(plan: "Plan", ledger: Ledger) -> None:
    from pairbench.runner.estimate import estimates
    from pairbench.runner.seats import JUDGE

    found = [estimate for estimate in estimates(plan, ledger) if estimate.runs]
    if judged := JUDGE in plan.cast.seats:
        say("The judge adds one call for each run, which is not in the estimate.")
    if not found:
        say("Estimated cost: $0.00" + ("." if judged else ", since no live model is called."))
        return
    rows = [
        (e.model, e.benchmark, e.runs, _between(*e.dollars) if e.dollars else "no known price") for e in found
    ]
    if priced := [estimate.dollars for estimate in found if estimate.dollars]:
        label = "total" if len(priced) == len(found) else "total of the priced"
        rows.append(
            (
                label,
                "",
                sum(e.runs for e in found if e.dollars),
                _between(*map(sum, zip(*priced, strict=True))),
            )
        )
    table("Estimated cost", ["model", "benchmark", "runs", "cost"], rows, labels=2)
    for method in dict.fromkeys(estimate.method for estimate in found):
        say(f"From {method}.")


def _between(low: float, high: float) -> str:
    return dollars(low) if low == high else f"{dollars(low)} to {dollars(high)}"


def print_notices(notices: Sequence[Notice]) -> None:
    groups: dict[tuple[str, NoticeKind, str], list[Notice]] = defaultdict(list)
    for notice in notices:
        reason = notice.reason if notice.kind is NoticeKind.LEFT_OUT else ""
        groups[notice.model or notice.benchmark or "", notice.kind, reason].append(notice)
    for (owner, kind, reason), group in groups.items():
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
    found = batches(ledger)
    title = ledger.layout.name + (" (running)" if is_running(ledger.layout) else "")
    rows = [(b.name, b.state, b.keys, b.valid, b.failed, b.owed, dollars(b.spent)) for b in found]
    table(title, ["batch", "state", "keys", "valid", "infra_failure", "owed", "spent"], rows, labels=2)
    say(f"\n{sum(batch.valid for batch in found)} valid runs. Spent {spend(ledger)}.")


def spend(ledger: Ledger) -> str:
    """Everything that was paid for: preflights, simulated users, failed attempts and unfinished runs too."""
    unpriced = ledger.journal.unpriced_calls
    return dollars(ledger.journal.spent) + (f" and {unpriced} unpriced calls" if unpriced else "")


def print_owed(ledger: Ledger) -> bool:
    """Returns whether any key is owed."""
    for seat, served in ledger.journal.drifting().items():
        warn(
            f"{seat} drifted: its turns came from " + ", ".join(f"{name} ({n})" for name, n in served.items())
        )
    owed = [(pair.model, slot) for pair, _, slot in ledger.slots() if slot.owed]
    if not owed:
        say("Nothing is owed.")
        return False
    by_model = ", ".join(f"{model}: {count}" for model, count in Counter(model for model, _ in owed).items())
    say(f"{len(owed)} keys are still owed ({by_model}).", "bold red")
    if ledger.manifest.imported:
        say("The imported file has no valid row for them.")
        return True
    failed = [slot.marks[-1] for _, slot in owed if slot.failed]
    if failed:
        names = ", ".join(dict.fromkeys(mark.batch for mark in failed))
        say(
            f"{len(failed)} failed for infrastructure, in batch {names}: {ledger.attempt(failed[0]).row.error}"
        )
    if failed or any(model in ledger.paused for model, _ in owed):
        say(f"Once the endpoint is back: pairbench rerun {shlex.quote(ledger.layout.name)}")
    else:
        say("The same `pairbench run` resumes them.")
    return True


def print_gates(gates: Sequence["Gate"]) -> bool:
    """Returns whether all passed."""
    for gate in gates:
        if gate.passed:
            say(f"{gate.result} {gate.name}", "green" if gate.checked else "yellow")
        else:
            say(f"FAIL {gate.name}: {len(gate.offenders)}", "bold red")
            listing(gate.offenders, 3)
    return all(gate.passed for gate in gates)
