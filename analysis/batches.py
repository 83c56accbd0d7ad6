"""Each batch's state, spend and lineage. It needs the log alone."""

from collections import Counter
from dataclasses import dataclass, field

from pairbench.records.outcomes import Outcome
from pairbench.store.ledger import Ledger

_UNPLANNED = "next"


@dataclass
class Batch:
    """`failed` counts its infrastructure failures; `owed`, its runs that still need an attempt."""

    name: str
    keys: int = 0
    valid: int = 0
    failed: int = 0
    left_out: int = 0
    owed: int = 0
    spent: float | None = 0.0
    replaced_by: Counter[str] = field(default_factory=Counter)

    @property
    def state(self) -> str:
        if self.owed:
            return "failed" if self.failed else "partial" if self.valid else "owed"
        return f"replaced by {', '.join(self.replaced_by)}" if self.replaced_by else "complete"


def batches(ledger: Ledger) -> list[Batch]:
    found = {name: Batch(name) for name in ledger.batches}
    for _, _, status in ledger.runs():
        name = status.batch or _UNPLANNED
        batch = found.setdefault(name, Batch(name))
        batch.keys += not status.attempts
        for ref, successor in zip(status.attempts, [*status.attempts[1:], None], strict=False):
            batch = found[ref.batch]
            batch.keys += 1
            batch.failed += ref.outcome is Outcome.INFRA_FAILURE
            batch.spent = None if batch.spent is None or ref.spent is None else batch.spent + ref.spent
            if successor:
                batch.replaced_by[successor.batch] += 1
        batch.valid += status.done
        batch.left_out += status.left_out
        batch.owed += status.is_owed
    return list(found.values())
