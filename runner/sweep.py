"""Runs what an experiment still owes, and logs it."""

import threading
from collections.abc import Sequence

from pairbench.records.rows import Attempt
from pairbench.runner.meaning import extended_manifest
from pairbench.runner.plan import Plan
from pairbench.runner.processes import run_in_processes
from pairbench.runner.queue import Queue
from pairbench.store.ledger import Ledger
from pairbench.store.log import open_log


class Watcher:
    """Follows a sweep, and can stop it by setting `stop`. This one shows nothing."""

    def __init__(self) -> None:
        self.stop = threading.Event()

    def begin(self, runs: int) -> None:
        """The sweep is about to make this many runs."""

    def logged(self, attempts: Sequence[Attempt]) -> None:
        """These attempts are safely in the log."""


def run(plan: Plan, watcher: Watcher | None = None) -> Ledger:
    """Start, extend or resume the experiment."""
    watcher = watcher or Watcher()
    with open_log(plan.experiment.layout) as log:
        log.declare(extended_manifest(plan, log.ledger))
        for batch, entries in plan.new_batches(log.ledger):
            log.plan(batch, entries)
        queue = Queue(log.ledger, plan.pairs)
        jobs = list(queue.owed(plan.pairs, plan.experiment.conditions))
        watcher.begin(sum(len(job.conditions) for job in jobs))
        for attempts in run_in_processes(plan.cast, map(queue.unit, jobs), len(jobs), watcher.stop.is_set):
            log.add(attempts)
            watcher.logged(attempts)
        return log.ledger
