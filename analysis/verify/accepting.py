"""The names that `--accept` takes: a goal, or a task that could not be searched."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pairbench.analysis.formats import listed
from pairbench.analysis.worst_case import STILL_OWED, Found, Searched
from pairbench.inputs.display import exact
from pairbench.inputs.errors import InputError, unknown
from pairbench.records.keys import POOLED, Case


class Risk(NamedTuple):
    """What an owner can sign off."""

    benchmark: str
    suite: str
    id: str

    @classmethod
    def of_goal(cls, found: Found) -> "Risk":
        return cls(found.task.benchmark, found.task.suite, found.finding.goal)

    @classmethod
    def of_task(cls, task: Case) -> "Risk":
        return cls(task.benchmark, task.suite, f"{task.task_id}:unsearched")

    def names(self, suite: str) -> list[str]:
        """The shortest first."""
        return [self.id, f"{suite}/{self.id}", f"{self.benchmark}/{suite}/{self.id}"]


class Risks:
    """A name is an id, with its suite and benchmark in front where the id alone has several meanings."""

    def __init__(self, conditions: Mapping[str, Searched]) -> None:
        self._meanings: dict[Risk, str] = {}
        for searched in conditions.values():
            for one in searched.found:
                goal = one.finding
                self._meanings[Risk.of_goal(one)] = goal.goal_text if goal.executed else goal.goal
            for task, why in searched.unsearched.items():
                if why not in STILL_OWED:
                    self._meanings[Risk.of_task(task)] = task.task
        self._named: dict[str, set[Risk]] = defaultdict(set)
        for risk in self._meanings:
            # The tables give a goal of several suites the suite `all`.
            for name in (*risk.names(risk.suite), *risk.names(POOLED)):
                self._named[exact(name)].add(risk)

    def accepted(self, names: Iterable[str]) -> dict[str, set[Risk]]:
        """What each name signs off. With nothing searched, no name can be checked, and no limit passes."""
        return {name: self._meant_by(name) for name in names} if self._meanings else {}

    def name(self, risk: Risk) -> str:
        """The shortest with one meaning. Characters with no glyph are written out, so that it can be pasted."""
        *short, full = map(exact, risk.names(risk.suite))
        return next((name for name in short if self._has_one_meaning(name)), full)

    def _meant_by(self, name: str) -> set[Risk]:
        if not (fitting := self._named.get(exact(name))):
            ids = dict.fromkeys(risk.id for risk in self._meanings)
            raise InputError(f"--accept: {unknown('goal', name, ids)}")
        if not self._has_one_meaning(exact(name)):
            choices = listed(map("/".join, sorted(fitting)), 8)
            raise InputError(f"--accept: {name!r} names different goals; choose among {choices}")
        return fitting

    def _has_one_meaning(self, name: str) -> bool:
        return len({self._meanings[risk] for risk in self._named[name]}) == 1
