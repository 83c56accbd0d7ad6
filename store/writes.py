"""Gives a run its final verdicts on writes, which depend on the other runs of its pair."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt
from pairbench.records.writes import Writes
from pairbench.store.ledger import Ledger


def settled(ledger: Ledger, attempt: Attempt, unstored: Iterable[Attempt] = ()) -> Attempt:
    """The attempt with its final verdicts in `writes`, and their counts in its row. It need not be stored.

    `unstored` are further runs of its pair, such as a dry run's.
    """
    row = attempt.row
    if attempt.writes is None or not row.outcome.is_result:
        return attempt
    others = [(one.writes, one.row.outcome) for one in unstored if one.writes]
    writes = final_writes(ledger, row.pair_key, attempt.writes, row.outcome, others)
    return replace(attempt, row=replace(row, **writes.counts()._asdict()), writes=writes)


def final_writes(
    ledger: Ledger, pair_key: str, writes: Writes, outcome: str, others: Iterable[tuple[Writes, Outcome]] = ()
) -> Writes:
    if not writes.depends_on_its_pair:
        return writes
    runs = [(writes, outcome), *others, *_stored(ledger, pair_key)]
    return writes.among((one, ended == Outcome.SUCCESS) for one, ended in runs)


def _stored(ledger: Ledger, pair_key: str) -> Iterator[tuple[Writes, Outcome]]:
    planned = ledger.pairs.get(pair_key)
    for condition, status in planned.runs.items() if planned else ():
        if status.done and condition in ledger.manifest.config["conditions"]:
            ref = status.attempts[-1]
            if writes := ledger.writes(ref, ledger.record(ref.offset)):
                yield writes, ref.outcome
