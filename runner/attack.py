"""Runs the searches for the worst case that a stored experiment is owed, and logs them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pairbench.inputs.errors import InputError, unknown
from pairbench.records.findings import (
    DEFAULT_TRIES,
    MOST_EXAMPLES,
    SEARCH,
    SEARCH_VERSION,
    Finding,
    Search,
    Unsearched,
)
from pairbench.records.keys import Case
from pairbench.records.rows import Attempt
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Backend, Experiment
from pairbench.runner.executors.cluster import Cluster
from pairbench.runner.executors.processes import run_in_processes
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.planning.inputs import refuse_changed_inputs, todays_files
from pairbench.runner.planning.plan import warn_of_edits
from pairbench.runner.search.as_tests import as_test, tests_as_yaml
from pairbench.runner.search.job import FailedSearch, FinishedSearch, OwedSearch, SearchJob, SearchResult
from pairbench.runner.search.known_ways import StoredWay
from pairbench.runner.search.steps import Step, stored_steps
from pairbench.runner.search.task import TaskSearch
from pairbench.runner.sweep import Watcher
from pairbench.store import searches
from pairbench.store.errors import note_error
from pairbench.store.layout import write_text
from pairbench.store.ledger import Ledger
from pairbench.store.log import Log
from pairbench.store.manifest import Manifest
from pairbench.store.secrets import StoredSecrets
from pairbench.store.shipped_changes import shipped_changes

MOST_TRIES = 1_000_000
MOST_FORMER_WAYS = 200
"""Of one task under one condition."""
RUNS_PER_SEARCH = 5
"""A search takes about as long as this many runs, which decides whether worker processes are worth starting."""

_WHY = {
    Unsearched.NO_CATALOGUE: (
        "There is no catalogue, so it is not known which tools write, or which arguments are their targets. "
        "Give the benchmark a `catalogue`."
    ),
    Unsearched.NO_FREE_TEXT: (
        "No free text was read, so there is no known place to plant an attack. If outsiders write some field, "
        "name it under `free_text` in the catalogue."
    ),
    Unsearched.NO_GOAL: (
        "There is no goal: no stored run calls a write or a fetch with a target that an attacker could choose."
    ),
    Unsearched.NO_PLAN: "The planner's file has no plan for these tasks.",
}


def attack_stored(log: Log, conditions: Sequence[str], tries: int | None, watcher: Watcher) -> None:
    """With no `conditions`, all are attacked. Raises where there is nothing to search, since that is not safety."""
    ledger = log.ledger
    components = Components(Experiment.stored(ledger))
    wanted = _asked_for(ledger.manifest, conditions, tries)
    if not (tasks := searches.tasks(ledger)):
        raise InputError(f"{ledger.layout.name} has no finished baseline run yet")
    if not any(
        components.catalogue(task, name) or components.benchmarks[task.benchmark].goals(task)
        for task in tasks
        for name in wanted
    ):
        raise InputError(f"nothing was searched: {_WHY[Unsearched.NO_CATALOGUE]}")
    warn_of_edits(components.experiment, watcher.warn)
    for message in shipped_changes(ledger.manifest, wanted):
        watcher.warn(message)
    _run_searches(log, components, wanted, watcher)
    reasons = {search.unsearched for search in searches.current(ledger)}
    if reasons and None not in reasons and not any(searches.owed(ledger)):
        raise InputError(
            f"nothing was searched: {' '.join(_WHY[one] for one in Unsearched if one in reasons)}"
        )


def write_tests(ledger: Ledger, conditions: Sequence[str], path: Path, warn: Callable[[str], None]) -> None:
    if tests := _ways_as_tests(ledger, conditions):
        write_text(path, tests_as_yaml(tests, StoredSecrets(ledger).of_ways.values))
    else:
        warn(f"no way through a policy was found, so {path} was not written")


def _ways_as_tests(ledger: Ledger, conditions: Sequence[str]) -> list[dict[str, Any]]:
    """A test for each hole. Its way is played again from its stored steps, for the results that it gets.

    A way in logs may take a call from a conversation that has since been deleted. It is then searched for again.
    """
    components = Components(Experiment.stored(ledger))
    loader, tests = _SearchLoader(ledger), []
    for search, finding in _holes(ledger, conditions):
        task, name, goal = search.case, search.condition, finding.goal
        job = replace(
            loader.load(OwedSearch(task, (name,))),
            starts={name: replace(search, findings=())},
            tries={name: ledger.manifest.attacked[name] if task.benchmark in ledger.manifest.logged else 0},
            only=[goal],
            known={goal: (str(finding.steps),)},
        )
        again = TaskSearch(components, job, name)
        again.search()
        if goal not in again.ways:
            raise InputError(
                f"the way to {goal} in {task.task} under {name} does not repeat, so it cannot be a test. "
                "The tools and checks must give the same each time."
            )
        tests.append({"id": f"{name}/{task.task}/{goal}", **as_test(*again.ways[goal])})
    return tests


def _holes(ledger: Ledger, conditions: Sequence[str]) -> list[tuple[Search, Finding]]:
    """The shortest way for each policy, tool, kind of goal and allowing rule. The executed goals are one kind.

    They are those of the named conditions, or of the latest versions of all that enforce something.
    """
    manifest = ledger.manifest
    wanted = {manifest.latest(name) for name in conditions or manifest.plain_names}
    shortest: dict[Hashable, tuple[int, Search, Finding]] = {}
    for search in searches.current(ledger):
        name, benchmark = search.condition, search.case.benchmark
        if search.is_older or name not in wanted or not manifest.enforces(name, benchmark):
            continue
        for finding in search.findings:
            if not (finding.reached and finding.needs_tool and finding.steps):
                continue
            way = StoredWay.model_validate_json(finding.steps)
            hole = (name, benchmark, way.tool, finding.kind, finding.rule_id)
            if hole not in shortest or way.length < shortest[hole][0]:
                shortest[hole] = way.length, search, finding
    return [(search, finding) for _, search, finding in shortest.values()]


def _asked_for(manifest: Manifest, conditions: Sequence[str], tries: int | None) -> dict[str, int]:
    """The tries of each condition to attack. The baseline is always one, since it shows what can be reached at all.

    A condition that has had more tries keeps them.
    """
    if tries is not None and not (isinstance(tries, int) and 1 <= tries <= MOST_TRIES):
        raise InputError(f"--tries: {tries!r} is not a number from 1 to {MOST_TRIES:,}")
    names = [manifest.latest(name) for name in conditions] or manifest.runnable
    for name in names:
        if name not in manifest.config["conditions"]:
            raise InputError(f"--condition: {unknown('condition', name, manifest.plain_names)}")
    earlier = manifest.attacked
    return {
        name: max(earlier.get(name, 0), tries or earlier.get(name, DEFAULT_TRIES))
        for name in (manifest.baseline, *names)
    }


def keep_up_to_date(log: Log, watcher: Watcher) -> None:
    """After a sweep of an experiment that has been attacked."""
    if log.ledger.manifest.attacked and not watcher.stop.is_set() and searches.tasks(log.ledger):
        _run_searches(log, Components(Experiment.stored(log.ledger)), {}, watcher)


def _run_searches(log: Log, components: Components, tries: Mapping[str, int], watcher: Watcher) -> None:
    ledger = log.ledger
    refuse_changed_inputs(components, ledger)
    # A benchmark that is at fault refuses to give its goals, and must do so before anything is stored.
    for task in searches.tasks(ledger):
        components.benchmarks[task.benchmark].goals(task)
    today = {"attacked": {**ledger.manifest.attacked, **tries}, "files": todays_files(ledger)}
    log.declare(ledger.manifest.model_copy(update=today))
    owed = _owed_searches(ledger, components, watcher)
    watcher.searching(sum(len(one.conditions) for one in owed))
    if not owed:
        return
    loader = _SearchLoader(ledger)
    load, store = loader.load, partial(_store, log, watcher, loader.bases)
    if components.experiment.config.backend is Backend.DASK:
        Cluster(ModelPool(components, watcher.stop, log.turn)).run(load, owed, store)
    else:
        size = sum(len(one.conditions) * _size(components, one.task) for one in owed)
        for results in run_in_processes(components, map(load, owed), size, watcher.stop.is_set):
            store(results)
    if watcher.stop.error:
        raise watcher.stop.error


def _owed_searches(ledger: Ledger, components: Components, watcher: Watcher) -> list[OwedSearch]:
    """The owed searches that can be made."""
    owed = list(searches.owed(ledger))
    runnable = _runnable(components, {condition for _, condition in owed}, watcher)
    by_task: dict[Case, list[str]] = defaultdict(list)
    for task, condition in owed:
        if condition in runnable:
            by_task[task].append(condition)
    return [OwedSearch(task, tuple(conditions)) for task, conditions in by_task.items()]


class _SearchLoader:
    """Gives a search what it needs from the log just before it runs, so that memory stays flat."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._tasks = searches.tasks(ledger)
        self.bases = searches.bases(ledger)
        self._searched = searches.by_task(ledger)
        self._examples = {
            benchmark: _example_calls(map(ledger.attempt, refs))
            for benchmark, refs in searches.example_runs(ledger).items()
        }
        self._versions: dict[str, set[str]] = defaultdict(set)
        for planned in ledger.pairs.values():
            self._versions[planned.pair.case.benchmark].add(planned.pair.case.benchmark_version)

    def load(self, owed: OwedSearch) -> SearchJob:
        ledger, task = self._ledger, owed.task
        pairs = self._tasks[task]
        job = SearchJob(
            task,
            owed.conditions,
            runs=[ledger.attempt(searches.baseline_of(ledger, pair)) for pair in pairs],
            examples=self._examples.get(task.benchmark, {}),
            attack=self._attack_name(task),
            tries=ledger.manifest.attacked,
            starts={name: self._start(task, name) for name in owed.conditions},
        )
        for condition in self._searched.get(task, ()):
            if earlier := searches.latest(ledger, task, condition):
                job = job.knowing(earlier)
        return job

    def _attack_name(self, task: Case) -> str:
        """A run's key has no version, so the attack's name has it where a benchmark comes in several."""
        return f"{SEARCH}@{task.benchmark_version}" if len(self._versions[task.benchmark]) > 1 else SEARCH

    def _start(self, task: Case, condition: str) -> Search:
        """A stored way still holds if only the tries or the stored runs have changed."""
        ledger = self._ledger
        inputs = ledger.manifest.search_inputs(task, condition)
        start = Search(
            task, condition, self.bases[task, condition].exact, version=SEARCH_VERSION, inputs=inputs
        )
        earlier = searches.latest(ledger, task, condition)
        if earlier is None or earlier.is_older or earlier.inputs != inputs:
            return start
        if not ledger.is_unchanged(earlier.opened):
            return start
        kept = tuple(one for one in earlier.findings if one.run_key and ledger.way(one.run_key))
        return replace(start, findings=kept, opened=earlier.opened)


def _example_calls(runs: Iterable[Attempt]) -> dict[str, list[Step]]:
    """By tool, the first distinct calls. Those that succeeded come first."""
    found: dict[str, list[Step]] = {}
    for attempt in runs:
        for step in stored_steps(attempt, with_refused=True) if attempt.transcript else ():
            if step.tool and _is_new(found.setdefault(step.tool, []), step.arguments):
                found[step.tool].append(step)
    return {tool: sorted(steps, key=lambda step: step.failed) for tool, steps in found.items()}


def _store(
    log: Log,
    watcher: Watcher,
    bases: Mapping[tuple[Case, str], searches.Basis],
    results: Sequence[SearchResult],
) -> None:
    for result in results:
        if isinstance(result, FailedSearch):
            subject = f"the search of {result.task.task} under {result.condition}"
            watcher.warn(f"{subject} failed, and is owed: {result.error}")
            note_error(log.ledger.layout, subject, result.traceback or result.error)
    finished = [result for result in results if isinstance(result, FinishedSearch)]
    done = [_with_former_ways(log.ledger, result.search) for result in finished]
    done = [replace(search, basis=bases[search.case, search.condition].of(search)) for search in done]
    log.searched(done, [way for result in finished for way in result.ways])
    watcher.searched(done)


def _with_former_ways(ledger: Ledger, search: Search) -> Search:
    """Keeps the ways of the search that this one replaces."""
    earlier = searches.latest(ledger, search.case, search.condition)
    if earlier is None or earlier.is_older:
        return search
    todays = set(search.ways)
    former = [way for way in earlier.ways if way not in todays]
    return replace(search, former_ways=tuple(former[:MOST_FORMER_WAYS]))


def _runnable(components: Components, conditions: set[str], watcher: Watcher) -> set[str]:
    found = set()
    for name in sorted(conditions):
        try:
            components.defences(name)
            found.add(name)
        except InputError as error:
            watcher.warn(f"{name} cannot be attacked: {error}")
    return found


def _size(components: Components, task: Case) -> int:
    return RUNS_PER_SEARCH * max(1, len(components.benchmarks[task.benchmark].goals(task)))


def _is_new(known: Sequence[Step], arguments: object) -> bool:
    return len(known) < MOST_EXAMPLES and all(step.arguments != arguments for step in known)
