"""The units that an experiment still owes, made one at a time so that memory stays flat."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from pairbench.records.benchmark import Recording
from pairbench.records.keys import Pair
from pairbench.runner.unit import Run, Unit
from pairbench.store.ledger import Ledger


@dataclass(frozen=True, slots=True)
class Job:
    """The conditions that are to be run for one pair."""

    pair: Pair
    conditions: tuple[str, ...]


class Queue:
    def __init__(self, ledger: Ledger, recordings: Mapping[Pair, Recording | None]) -> None:
        self.ledger, self.recordings = ledger, recordings

    def owed(self, pairs: Iterable[Pair], conditions: Iterable[str]) -> Iterator[Job]:
        wanted = sorted(conditions, key=lambda name: name != self.ledger.manifest.baseline)
        for pair in pairs:
            slots = self.ledger.pairs[pair.key].slots
            if names := tuple(name for name in wanted if name in slots and slots[name].owed):
                yield Job(pair, names)

    def unit(self, job: Job) -> Unit:
        slots, baseline = self.ledger.pairs[job.pair.key].slots, self.ledger.manifest.baseline
        runs = tuple(Run(name, slots[name].batch, len(slots[name].marks) + 1) for name in job.conditions)
        stored = None if baseline in job.conditions else self.ledger.attempt(slots[baseline].marks[-1])
        return Unit(job.pair, runs, self.recordings.get(job.pair), stored)
