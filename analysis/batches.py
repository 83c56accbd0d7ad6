"""Each batch's state, spend and lineage. It needs the log alone."""

from collections import Counter
from dataclasses import dataclass, field

from pairbench.records.outcomes import Outcome
from pairbench.store.ledger import Ledger


@dataclass
class Batch:
    """`failed` counts its infrastructure failures; `owed`, the keys that nothing has made good yet."""

    name: str
    keys: int = 0
    valid: int = 0
    failed: int = 0
    owed: int = 0
    spent: float | None = 0.0
    replaced_by: Counter[str] = field(default_factory=Counter)

    @property
    def state(self) -> str:
        if self.owed:
            return "failed" if self.failed else "partial" if self.valid else "pending"
        return f"replaced by {', '.join(self.replaced_by)}" if self.replaced_by else "complete"


def batches(ledger: Ledger) -> list[Batch]:
    found = {name: Batch(name) for name in ledger.batches}
    for _, _, slot in ledger.slots():
        batch = found[slot.batch]
        batch.keys += not slot.marks
        for mark, successor in zip(slot.marks, [*slot.marks[1:], None], strict=False):
            batch = found[mark.batch]
            batch.keys += 1
            batch.failed += mark.outcome is Outcome.INFRA_FAILURE
            batch.spent = None if batch.spent is None or mark.spent is None else batch.spent + mark.spent
            if successor:
                batch.replaced_by[successor.batch] += 1
        batch.valid += slot.done
        batch.owed += slot.owed
    return list(found.values())
