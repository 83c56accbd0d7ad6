"""Runs the units that wait on the outside world on joblib threads."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from pairbench.governance import ApprovalRequest, Approver
from pairbench.records.rows import Attempt
from pairbench.records.turns import Speaker
from pairbench.runner.queue import Job, Queue
from pairbench.runner.stopping import Halted
from pairbench.runner.switchboard import Switchboard
from pairbench.runner.unit import perform

MOST_WAITING = 32
"""This many runs can wait for a person while all the workers go on."""


class Dispatcher:
    """Hands out jobs model by model in turn, so that a slow, limited or paused model holds up no other."""

    def __init__(self, board: Switchboard, jobs: Iterable[Job]) -> None:
        self._board = board
        self._waiting: dict[str, deque[Job]] = {}
        for job in jobs:
            self._waiting.setdefault(job.pair.model, deque()).append(job)
        self._active: Counter[str] = Counter()
        self._resuming = 0
        self._changed = threading.Condition()

    def take(self) -> Job | None:
        with self._changed:
            while self._waiting and not self._board.stop.is_set():
                if job := self._next():
                    self._active[job.pair.model] += 1
                    return job
                if self._waiting:
                    self._changed.wait(0.2)
            return None

    def finish(self, job: Job) -> None:
        with self._changed:
            self._active[job.pair.model] -= 1
            self._changed.notify()

    def aside(self, job: Job, person: Approver, request: ApprovalRequest) -> Any:
        """A run gives up its worker while it waits for a person, and gets the next free one."""
        self.finish(job)
        try:
            return person(request)
        finally:
            with self._changed:
                self._resuming += 1
                while self._active.total() >= self._board.cast.experiment.config.workers:
                    self._changed.wait(0.2)
                self._resuming -= 1
                self._active[job.pair.model] += 1

    def _next(self) -> Job | None:
        board = self._board
        if self._active.total() + self._resuming >= board.cast.experiment.config.workers:
            return None
        for model in sorted(self._waiting, key=self._active.__getitem__):
            jobs = self._waiting[model]
            while jobs and any(
                board.endpoints[s].paused for s in board.cast.seats_for(jobs[0].pair, jobs[0].conditions)
            ):
                jobs.popleft()
            if not jobs:
                del self._waiting[model]
                continue
            seat = board.cast.live_seats(jobs[0].pair, jobs[0].conditions).get(Speaker.AGENT)
            limit = board.endpoints[seat].source.config.concurrency if seat else None
            if limit is None or self._active[model] < limit:
                return jobs.popleft()
        return None


def run_on_threads(
    board: Switchboard, queue: Queue, jobs: Sequence[Job], store: Callable[[list[Attempt]], None]
) -> None:
    dispatcher = Dispatcher(board, jobs)

    def work() -> None:
        while job := dispatcher.take():
            try:
                people: dict[str, Approver] = {
                    name: partial(dispatcher.aside, job, person) for name, person in board.people.items()
                }
                for attempt in perform(board.cast, queue.unit(job), board, people):
                    store([attempt])
            except Halted:
                pass
            except Exception as error:
                board.stop.fail(error)
            finally:
                dispatcher.finish(job)

    if threads := min(len(jobs), board.cast.experiment.config.workers + MOST_WAITING * bool(board.people)):
        Parallel(threads, backend="threading", batch_size=1)(delayed(work)() for _ in range(threads))
