"""Runs what an experiment still owes, and logs it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain

from pairbench.records.benchmark import Recording
from pairbench.records.keys import Pair
from pairbench.records.rows import Attempt
from pairbench.records.source import LiveSource
from pairbench.runner.cast import Cast
from pairbench.runner.cluster import Cluster
from pairbench.runner.experiment import Backend
from pairbench.runner.meaning import extended_manifest
from pairbench.runner.people import open_channels
from pairbench.runner.plan import Plan
from pairbench.runner.processes import run_in_processes
from pairbench.runner.queue import Job, Queue, owed_jobs
from pairbench.runner.stopping import Stop
from pairbench.runner.switchboard import Switchboard
from pairbench.runner.threads import run_on_threads
from pairbench.store.ledger import Ledger
from pairbench.store.log import Log, open_log


class Watcher:
    """Follows a sweep, from any of its threads, and can end it through `stop`. This one shows nothing."""

    def __init__(self) -> None:
        self.stop = Stop()

    def begin(self, runs: int, ledger: Ledger) -> None:
        """The sweep is about to make this many runs."""

    def logged(self, attempts: Sequence[Attempt]) -> None:
        """These attempts are safely in the log."""

    def warn(self, message: str) -> None:
        """Something that the user should know now. It may be said more than once."""


def run(plan: Plan, watcher: Watcher | None = None) -> Ledger:
    """Start, extend or resume the experiment."""
    with open_log(plan.experiment.layout) as log:
        carry_out(log, plan, list(plan.experiment.conditions), watcher or Watcher())
        return log.ledger


def carry_out(log: Log, plan: Plan, conditions: Sequence[str], watcher: Watcher) -> None:
    """Add the plan's keys under these conditions to the log, and run those that are owed."""
    ledger = log.ledger
    manifest = extended_manifest(plan, ledger)
    jobs = (Job(pair, tuple(owed)) for pair in plan.pairs if (owed := ledger.owes(pair, conditions)))
    board = connect(log, plan.cast, jobs, watcher)
    log.declare(manifest)
    for batch, entries in plan.new_batches(ledger, conditions):
        log.plan(batch, entries)
    work_off(log, board, owed_jobs(ledger, ((pair, conditions) for pair in plan.pairs)), plan.pairs, watcher)


def connect(log: Log, cast: Cast, jobs: Iterable[Job], watcher: Watcher) -> Switchboard:
    """Check the channels and live models that these jobs need. A wrong set-up raises before any key is planned."""
    seats: dict[str, None] = {}
    conditions: dict[str, None] = {}
    for job in jobs:
        seats |= dict.fromkeys(cast.seats_for(job.pair, job.conditions))
        conditions |= dict.fromkeys(job.conditions)
    board = Switchboard(cast, _spent(log.ledger, cast), watcher.stop, log.turn)
    board.people = open_channels(cast.experiment, conditions, watcher.stop)
    if cast.experiment.config.backend is Backend.LOCAL:
        board.check(seats)
    elif conditions:
        for seat in seats:
            if cast.experiment.seats[seat].has_secrets:
                watcher.warn(
                    f"{seat}: keys and headers are not sent to workers; they use their own environment"
                )
        Cluster(board).check(seats)
    return board


def work_off(
    log: Log,
    board: Switchboard,
    jobs: Iterable[Job],
    recordings: Mapping[Pair, Recording | None],
    watcher: Watcher,
) -> None:
    """What needs no model and no person runs on processes, and the rest on threads.

    A cluster takes all but what asks a person.
    """
    ledger, cast, stop = log.ledger, board.cast, watcher.stop
    queue = Queue(ledger, recordings)
    on_cluster = cast.experiment.config.backend is Backend.DASK
    apart: list[Job] = []
    here: list[Job] = []
    for job in jobs:
        live = not on_cluster and cast.seats_for(job.pair, job.conditions)
        (here if live or board.people.keys() & job.conditions else apart).append(job)
    watcher.begin(sum(len(job.conditions) for job in chain(apart, here)), ledger)
    store = partial(_store, log, board, watcher)
    if on_cluster and apart:
        Cluster(board).run(queue, apart, store)
    else:
        for attempts in run_in_processes(cast, map(queue.unit, apart), len(apart), stop.is_set):
            store(attempts)
    run_on_threads(board, queue, here, store)
    if stop.error:
        raise stop.error
    _warn(board, ledger, watcher)
    paused = board.paused.keys()
    if cut_off := {
        job.pair.model
        for job in chain(apart, here)
        if paused and paused & set(cast.seats_for(job.pair, job.conditions))
    }:
        log.pause(sorted(cut_off), board.paused)


def _store(log: Log, board: Switchboard, watcher: Watcher, attempts: list[Attempt]) -> None:
    log.add(attempts)
    watcher.logged(attempts)
    _warn(board, log.ledger, watcher)


def _warn(board: Switchboard, ledger: Ledger, watcher: Watcher) -> None:
    for seat, reason in board.paused.items():
        watcher.warn(f"{seat} is paused; other models go on. {reason}")
    for seat in ledger.journal.drifting():
        watcher.warn(f"{seat} has drifted: more than one model id has served it")


def _spent(ledger: Ledger, cast: Cast) -> float:
    """Calls that were made before their model had a price count at today's."""
    spent = ledger.journal.spent
    for seat, account in ledger.journal.accounts.items():
        source = cast.seats.get(seat)
        if account.unpriced and isinstance(source, LiveSource) and (price := source.price()):
            spent += price.of(account.unpriced["input"], account.unpriced["output"])
    return spent
