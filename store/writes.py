"""Gives a run its final verdicts on writes, which depend on the other runs of its pair."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pairbench.records.keys import Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt
from pairbench.records.writes import Writes
from pairbench.store.ledger import Ledger
from pairbench.store.status import AttemptRef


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


def unjudged(ledger: Ledger) -> Iterator[tuple[Pair, AttemptRef]]:
    """The finished clean runs whose writes could be judged, and have not been."""
    for pair, condition, ref in not_judged_in_the_log(ledger):
        if ledger.later_writes.get(pair.run_key(condition), ref) is None:
            yield pair, ref


def not_judged_in_the_log(ledger: Ledger) -> Iterator[tuple[Pair, str, AttemptRef]]:
    if ledger.stored_manifest is None or ledger.manifest.imported:
        return
    logs = ledger.manifest.logged
    for pair, condition, status in ledger.runs():
        if status.done and not pair.case.attack and pair.case.benchmark not in logs:
            ref = status.attempts[-1]
            if ref.link and not ref.has_writes:
                yield pair, condition, ref


def unjudged_note(ledger: Ledger) -> str | None:
    """Why some runs have no counts of wrong writes, and the command that gives them."""
    count = sum(1 for _ in unjudged(ledger))
    if not count:
        return None
    obstacles = "; ".join(list(ledger.later_writes.obstacles)[:3])
    return (
        f"Wrong writes are not known for {count} of the clean runs"
        + (f" ({obstacles})" if obstacles else "")
        + f". `{ledger.layout.command('rescore')}` gives them with no model call, where the benchmark is installed."
    )
