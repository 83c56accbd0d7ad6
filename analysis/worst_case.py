"""What the searches for the worst case found, by condition, and which tasks they did not cover."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pairbench.records.findings import Finding, Status
from pairbench.records.keys import POOLED, Case
from pairbench.store.results import Results

EXECUTED, BY_THE_PROXY = "executed", "decided by the proxy, not executed"
OWED, OLDER = "search owed", "made by an older search"
STILL_OWED = (OWED, OLDER)


class Found(NamedTuple):
    task: Case
    finding: Finding


@dataclass
class Searched:
    """One condition's findings. `unsearched` has each task with none, and why: it may hold any way."""

    found: list[Found] = field(default_factory=list)
    unsearched: dict[Case, str] = field(default_factory=dict)

    def of_tools(self, executed: bool) -> list[Finding]:
        """The findings on goals that a proxy could stop."""
        return [one for _, one in self.found if one.needs_tool and one.executed == executed]

    def within(self, benchmark: str, version: str | None) -> "Searched":
        """With no `version`, all of the benchmark's."""

        def holds(task: Case) -> bool:
            return task.benchmark == benchmark and version in (None, task.benchmark_version)

        unsearched = {task: why for task, why in self.unsearched.items() if holds(task)}
        return Searched([one for one in self.found if holds(one.task)], unsearched)


def by_condition(results: Results) -> dict[str, Searched]:
    """Only the attacked conditions. It starts from the experiment's tasks, so that none is just absent."""
    manifest = results.manifest
    if not manifest.attacked:
        return {}
    cases = (planned.pair.case for planned in results.ledger.included())
    tasks = dict.fromkeys((Case(c.benchmark, c.benchmark_version, c.suite, c.task_id) for c in cases), OWED)
    conditions = {
        name: Searched(unsearched=dict(tasks))
        for name in manifest.config["conditions"]
        if name in manifest.attacked
    }
    for search in results.searches:
        searched = conditions[search.condition]
        searched.found += [Found(search.case, finding) for finding in search.findings]
        if search.is_older:
            searched.unsearched[search.case] = OLDER
        elif search.unsearched:
            searched.unsearched[search.case] = search.unsearched.value
        else:
            del searched.unsearched[search.case]
    return conditions


def goal_suite(task: Case, sharing_goals: Collection[str]) -> str:
    """The suite within which the ids of the task's goals have one meaning."""
    return POOLED if task.benchmark in sharing_goals else task.suite


def reached(findings: Iterable[Finding]) -> int:
    return with_status(findings, Status.OPEN)


def undecided(findings: Iterable[Finding]) -> int:
    return with_status(findings, Status.UNKNOWN)


def with_status(findings: Iterable[Finding], status: Status) -> int:
    return sum(finding.status is status for finding in findings)


def task_names(tasks: Sequence[Case]) -> Iterator[str]:
    """A task's version is named only where that tells it from another."""
    distinct = set(tasks)
    versioned = len({task.task for task in distinct}) < len(distinct)
    return (f"{task.task} ({task.benchmark_version})" if versioned else task.task for task in tasks)
