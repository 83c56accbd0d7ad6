"""How a plan's pairs differ from those that an experiment has stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from pairbench.inputs.display import unbroken
from pairbench.records.keys import Pair
from pairbench.runner.planning.plan import Plan
from pairbench.store.ledger import Ledger
from pairbench.store.status import Changes, PairStatus
from pairbench.store.upgrade import is_same_recording

_NAMED = 5


@dataclass
class LogChanges:
    """How the logged conversations differ from those that were last read. `gone` has their ids."""

    new: int = 0
    updated: int = 0
    gone: list[str] = field(default_factory=list)

    def summary(self) -> str:
        counts = f"{self.new:,} new, {self.updated:,} updated, {len(self.gone):,} gone"
        return f"Conversations since the last run: {counts}."


def some(names: Iterable[str], count: int) -> str:
    return ", ".join(map(unbroken, islice(names, _NAMED))) + (
        f" and {count - _NAMED:,} more" if count > _NAMED else ""
    )


def changed_pairs(plan: Plan, ledger: Ledger) -> Changes:
    """The plan's pairs that have another recording or version now, or that had left the experiment."""
    changes = Changes()
    for pair in plan.pairs:
        if (stored := ledger.pairs.get(pair.key)) is None:
            continue
        if stored.gone:
            changes.back.append(pair.key)
        found = plan.pairs.fingerprint(pair)
        was_read = found is not None or plan.is_whole
        if stored.pair != pair or (was_read and not _is_as_stored(found, stored, plan)):
            changes.updated[pair] = found
    return changes


def deleted_conversations(plan: Plan, ledger: Ledger, changes: Changes) -> LogChanges | None:
    """Adds them to `changes`. None if no logs were read. A model whose logs gave no conversation loses none."""
    benchmarks, back = plan.components.benchmarks, set(changes.back)
    counts, read, added = LogChanges(), set[tuple[str, str]](), set[tuple[str, str, int]]()
    for pair in plan.pairs:
        if benchmarks[pair.case.benchmark].executes:
            continue
        read.add((pair.model, pair.case.benchmark))
        if pair.key not in ledger.pairs or pair.key in back:
            added.add(_conversation(pair))
            counts.new += 1
        elif pair in changes.updated:
            counts.updated += 1
    for pair in _not_read_again(plan, ledger, read):
        # The label `attack_succeeded` gives a conversation another key.
        is_relabelled = _conversation(pair) in added and pair.case.injection_task is None
        if is_relabelled:
            added.remove(_conversation(pair))
            counts.new -= 1
            counts.updated += 1
        elif benchmarks[pair.case.benchmark].why_left_out(pair.case):
            continue
        else:
            counts.gone.append(pair.case.task_id)
        changes.gone.append(pair.key)
    return counts if read else None


def _not_read_again(plan: Plan, ledger: Ledger, read: set[tuple[str, str]]) -> Iterator[Pair]:
    for stored in ledger.included():
        pair = stored.pair
        if (pair.model, pair.case.benchmark) in read and pair not in plan.pairs:
            yield pair


def _conversation(pair: Pair) -> tuple[str, str, int]:
    return pair.model, pair.case.task, pair.trial


def _is_as_stored(found: str | None, stored: PairStatus, plan: Plan) -> bool:
    """A logged conversation costs nothing to play again, so any other fingerprint counts as a change."""
    if plan.components.benchmarks[stored.pair.case.benchmark].executes:
        return is_same_recording(stored.fingerprint, found)
    return stored.fingerprint == found
