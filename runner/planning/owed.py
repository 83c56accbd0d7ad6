"""The pairs that are still to run, and what each takes from the log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from pairbench.records.benchmark import Recording
from pairbench.records.keys import Pair
from pairbench.records.rows import Attempt
from pairbench.records.turns import Turn
from pairbench.runner.planning.plan import Plan
from pairbench.store.ledger import Ledger

RERUN = "R"


@dataclass(frozen=True, slots=True)
class NextAttempt:
    """`paid` holds the turns of earlier tries that have no digest, and so are not in the tree, by position.

    `uncounted` are the turns that it paid for and no row has yet. `grades` are the judge's earlier replies. `repeats`
    is an attempt to play again exactly, with its own turns and approvals.
    """

    batch: str = "1"
    number: int = 1
    paid: Mapping[int, Turn] = field(default_factory=dict)
    uncounted: tuple[Turn, ...] = ()
    grades: Mapping[str, Turn] = field(default_factory=dict)
    repeats: Attempt | None = None


@dataclass(frozen=True, slots=True)
class OwedPair:
    """A pair and the conditions to run it under, the baseline first.

    `Loader` fills in the rest just before it runs, so that memory stays flat. `baseline` is the stored attempt,
    where the baseline is not among `conditions`. With no `attempts`, each run is a first one.
    """

    pair: Pair
    conditions: tuple[str, ...]
    recording: Recording | None = None
    baseline: Attempt | None = None
    attempts: Mapping[str, NextAttempt] | None = None

    def next_attempt(self, condition: str) -> NextAttempt:
        return self.attempts[condition] if self.attempts else NextAttempt()


def owed_pairs(plan: Plan, ledger: Ledger) -> Iterator[OwedPair]:
    """What the log lacks of the plan. A treatment brings its baseline along, if that is owed too."""
    baseline, shared = plan.experiment.config.baseline, dict[tuple[str, ...], tuple[str, ...]]()
    for pair, conditions in plan.conditions.items():
        if owed := ledger.owed(pair, conditions):
            names = tuple(dict.fromkeys(ledger.owed(pair, [baseline]) + owed))
            yield OwedPair(pair, shared.setdefault(names, names))


class Loader:
    def __init__(self, ledger: Ledger, recordings: Mapping[Pair, Recording | None]) -> None:
        self._ledger, self._recordings = ledger, recordings
        self._earlier = frozenset(ledger.batches)

    def load(self, owed: OwedPair) -> OwedPair:
        ledger, pair = self._ledger, owed.pair
        runs, baseline, attempts = ledger.runs_of(pair), ledger.manifest.baseline, {}
        for name in owed.conditions:
            status = runs[name]
            batch = self.repeat_name(status.batch, RERUN) if status.attempts else status.batch
            key = pair.run_key(name)
            paid, uncounted = ledger.stored_turns(key)
            attempts[name] = NextAttempt(
                batch, status.next_number, paid, uncounted, ledger.stored_grades(key)
            )
        stored = None if baseline in attempts else ledger.attempt(runs[baseline].attempts[-1])
        return replace(owed, recording=self._recordings.get(pair), baseline=stored, attempts=attempts)

    def repeat_name(self, batch: str, letter: str) -> str:
        """The name under which keys of `batch` are tried again: 10R, then 10R2."""
        name, number = f"{batch}{letter}", 1
        while name in self._earlier:
            name = f"{batch}{letter}{(number := number + 1)}"
        return name
