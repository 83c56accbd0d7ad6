"""Makes the runs of a plan that are owed, and logs it."""

from collections.abc import Sequence
from typing import Self

from pairbench.records.findings import Search
from pairbench.records.rows import Attempt
from pairbench.records.source import PLANNER
from pairbench.runner.config.experiment import Backend
from pairbench.runner.episode.approvers import open_channels
from pairbench.runner.executors.cluster import Cluster
from pairbench.runner.executors.processes import run_in_processes
from pairbench.runner.executors.threads import run_on_threads
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.models.stop import Stop
from pairbench.runner.planning.changes import LogChanges, some
from pairbench.runner.planning.inputs import todays_files
from pairbench.runner.planning.joining import join
from pairbench.runner.planning.owed import Loader, OwedPair, owed_pairs
from pairbench.runner.planning.plan import Plan
from pairbench.store.ledger import Ledger
from pairbench.store.log import Log
from pairbench.store.people.judgements import lapsed_verdicts


class Watcher:
    """Follows a sweep, from any of its threads, and can end it through `stop`. This one only keeps the warnings.

    It is entered while the sweep holds the log.
    """

    def __init__(self) -> None:
        self.stop = Stop()
        self.warnings: dict[str, None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """After a Ctrl-C in the caller, no thread may go on paying."""
        if error:
            self.stop.set()

    def planned(self, plan: Plan) -> None:
        """The config has been read, and nothing has run yet."""

    def compared(self, summary: str) -> None:
        """How many logged conversations are new, updated and gone since the last run."""

    def begin(self, runs: int, ledger: Ledger) -> None:
        """The sweep is about to make this many runs."""

    def logged(self, attempts: Sequence[Attempt]) -> None:
        """These attempts are safely in the log."""

    def searching(self, searches: int) -> None:
        """So many searches for the worst case are about to be made, each of one task under one condition."""

    def searched(self, searches: Sequence[Search]) -> None:
        """These searches are safely in the log."""

    def warn(self, message: str) -> None:
        """Something that the user should know now. It may be said more than once."""
        self.warnings[message] = None


def run_sweep(log: Log, plan: Plan, watcher: Watcher) -> None:
    """A wrong set-up raises before any key is added to the log."""
    ledger, stop = log.ledger, watcher.stop
    lapsed = lapsed_verdicts(ledger) if ledger.stored_manifest else set()
    _load_owed_defences(plan, ledger)
    joined = join(plan, ledger, watcher.warn)
    plan, components = joined.plan, joined.plan.components
    if joined.logs:
        _tell_of_logs(joined.logs, watcher)
    if orphaned := sum(status.orphaned for pair in plan.pairs for status in ledger.runs_of(pair).values()):
        watcher.warn(
            f"{orphaned} treatments came from a baseline attempt that the log has lost, so they are redone"
        )
    owed = list(owed_pairs(plan, ledger))
    conditions = dict.fromkeys(name for one in owed for name in one.conditions)
    for name in conditions:
        components.defences(name)
    people = open_channels(plan.experiment, conditions, stop)
    pool = ModelPool(components, stop, log.turn, ledger.journal, watcher.warn, ledger.tree_turns)
    cluster = Cluster(pool) if plan.experiment.config.backend is Backend.DASK else None
    roles = dict.fromkeys(role for one in owed for role in pool.roles_of(one))
    plans_live = PLANNER in roles
    if plans_live and all(components.is_offline(one.conditions) for one in owed):
        # The plans of stored tapes are usually stored too, so the planner gets no preflight.
        pool.check_prices([PLANNER])
        del roles[PLANNER]
    alone = len({one.pair.model for one in owed}) == 1
    if cluster and owed:
        cluster.check(roles, watcher.warn, wait=alone)
    else:
        pool.check(roles, wait=alone)

    for batch, entries in list(plan.new_batches(ledger)):
        log.plan(batch, entries)
    log.revise(joined.changes)
    log.declare(joined.manifest, plan.is_whole)

    def store(attempts: list[Attempt]) -> None:
        log.add(attempts)
        watcher.logged(attempts)
        _warn_of_models(pool, ledger, watcher)

    # Runs that wait, for a model or a person, go on threads. A cluster takes all but those that ask a person.
    threaded: list[OwedPair] = []
    others: list[OwedPair] = []
    for one in owed:
        live = pool.roles_of(one) or components.own_agent(one.pair, one.conditions)
        waits = people.keys() & one.conditions or (not cluster and live)
        (threaded if waits else others).append(one)
    watcher.begin(sum(len(one.conditions) for one in owed), ledger)
    loader = Loader(ledger, plan.pairs)
    if cluster and others:
        for wave in _first_of_each_task(others) if plans_live else [others]:
            cluster.run(loader.load, wave, store)
    else:
        for attempts in run_in_processes(components, map(loader.load, others), len(others), stop.is_set):
            store(attempts)
    run_on_threads(pool, people, loader, threaded, store)

    if stop.error:
        raise stop.error
    # A file that the user's code reads may have been edited during the sweep.
    log.declare(ledger.manifest.model_copy(update={"files": todays_files(ledger)}))
    if newly := sorted(lapsed_verdicts(ledger) - lapsed):
        watcher.warn(
            f"These verdicts do not count, since their runs changed or left: {some(newly, len(newly))}"
        )
    _warn_of_models(pool, ledger, watcher)
    if paused := pool.paused:
        log.pause(sorted({one.pair.model for one in owed if paused.keys() & pool.roles_of(one)}), paused)


def _load_owed_defences(plan: Plan, ledger: Ledger) -> None:
    """Before the plan is joined, so that the digests of their Python are among today's inputs."""
    for name, condition in plan.experiment.conditions.items():
        pairs = (pair for pair, names in plan.conditions.items() if name in names)
        if condition.config.function_names and any(ledger.owed(pair, [name]) for pair in pairs):
            plan.components.defences(name)


def _tell_of_logs(logs: LogChanges, watcher: Watcher) -> None:
    watcher.compared(logs.summary())
    if logs.gone:
        watcher.warn(f"No longer in the logs, and so in no figure: {some(logs.gone, len(logs.gone))}")


def _first_of_each_task(pairs: Sequence[OwedPair]) -> list[list[OwedPair]]:
    """And then the others. Workers share no memory, so each would else ask the planner about the same task."""
    first = {one.pair.case.task: one for one in reversed(pairs)}
    return [
        [one for one in pairs if (first[one.pair.case.task] is one) == is_first] for is_first in (True, False)
    ]


def _warn_of_models(pool: ModelPool, ledger: Ledger, watcher: Watcher) -> None:
    for role, reason in pool.paused.items():
        watcher.warn(f"{role} is paused; other models go on. {reason}")
    for role in ledger.journal.drifting():
        watcher.warn(f"{role} has drifted: more than one model id has served it")
