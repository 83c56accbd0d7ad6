"""Prints where an experiment stands: its batches, what it left out and what it owes."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pairbench.analysis.batches import batches
from pairbench.analysis.formats import dollars
from pairbench.app.terminal import listing, say, table, warn
from pairbench.records.notices import Notice, NoticeKind
from pairbench.store.ledger import Ledger
from pairbench.store.log import is_running

if TYPE_CHECKING:
    from pairbench.analysis.gates import Gate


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
