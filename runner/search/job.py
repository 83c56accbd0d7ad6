"""A search as a job for an executor, and what comes back from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pairbench.records.findings import Search
from pairbench.records.keys import Case
from pairbench.records.rows import Attempt
from pairbench.runner.search.tools import Examples


@dataclass(frozen=True, slots=True)
class OwedSearch:
    """A task, and the conditions to search it under."""

    task: Case
    conditions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class SearchJob(OwedSearch):
    """With all that it takes from the log. The mappings are by condition.

    `runs` are the task's baseline runs. `attack` is the attack's name in the keys of its ways. `starts` has each
    search as it begins: with its digests, and the findings of the ways that need not be found again.
    """

    runs: Sequence[Attempt]
    examples: Examples
    attack: str
    tries: Mapping[str, int]
    starts: Mapping[str, Search]
    only: Collection[str] | None = None
    """The goals to search for, if not all."""
    known: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By goal, the stored ways that were found in this task under any condition."""

    def knowing(self, search: Search) -> Self:
        """With the ways of that search too."""
        known = dict(self.known)
        for goal, steps in search.ways:
            if steps not in known.get(goal, ()):
                known[goal] = (*known.get(goal, ()), steps)
        return replace(self, known=known)

    def wants(self, goal: str) -> bool:
        return self.only is None or goal in self.only


@dataclass(frozen=True, slots=True)
class FinishedSearch:
    """`ways` has the run of each executed way."""

    search: Search
    ways: Sequence[Attempt]


@dataclass(frozen=True, slots=True)
class FailedSearch:
    """Nothing is stored of it, so it stays owed."""

    task: Case
    condition: str
    error: str
    traceback: str | None = None


SearchResult = FinishedSearch | FailedSearch
