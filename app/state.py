"""Prints where an experiment stands: its plan, its batches, what it left out and what it owes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pairbench.analysis.batches import batches
from pairbench.app.terminal import dollars, listing, say, table, warn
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
    stored = (ledger.pairs[pair.key].slots for pair in plan.pairs if pair.key in ledger.pairs)
    done = sum(name in slots and not slots[name].owed for slots in stored for name in conditions)
    total, new = len(plan.pairs) * len(conditions), sum(1 for _ in plan.new_batches(ledger))
    say(f"\n{total} run keys: {done} done, {total - done} to run. {new} new batches. The first keys:")
    listing([pair.run_key(name) for pair in list(plan.pairs)[:1] for name in conditions])
    for model, used in Counter(pair.model for pair, recording in plan.pairs.items() if recording).items():
        say(f"{model}: {used} recordings used")
    print_notices(plan.notices)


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
    known = sum(batch.spent or 0 for batch in found)
    unpriced = " and calls with no known price" if any(batch.spent is None for batch in found) else ""
    say(f"\n{sum(batch.valid for batch in found)} valid runs. Spent {dollars(known)}{unpriced}.")


def print_owed(ledger: Ledger) -> bool:
    """Returns whether any key is owed."""
    owed = Counter(pair.model for pair, _, slot in ledger.slots() if slot.owed)
    if not owed:
        say("Nothing is owed.")
        return False
    by_model = ", ".join(f"{model}: {count}" for model, count in owed.items())
    say(
        f"{owed.total()} keys are still owed ({by_model}). The same `pairbench run` resumes them.", "bold red"
    )
    return True


def print_gates(gates: Sequence["Gate"]) -> bool:
    """Returns whether all passed."""
    for gate in gates:
        if gate.passed:
            say(f"PASS {gate.name}", "green")
        else:
            say(f"FAIL {gate.name}: {len(gate.offenders)}", "bold red")
            listing(gate.offenders, 3)
    return all(gate.passed for gate in gates)
