"""Runs the pairs that wait on the outside world on joblib threads."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from pairbench.governance import ApprovalRequest, Approver
from pairbench.records.rows import Attempt
from pairbench.records.turns import Speaker
from pairbench.runner.episode.pair import run_pair
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.models.stop import Stopped
from pairbench.runner.planning.owed import Loader, OwedPair

MOST_WAITING = 32
"""This many runs can wait for a person while all the workers go on."""


class Dispatcher:
    """Hands out pairs model by model in turn, so that a slow, limited or paused model holds up no other.

    A paused model's pairs are kept for as long as any other work goes on. Pairs of one tree would wait for each
    other's requests, so they run side by side only when the model has no other task left.
    """

    def __init__(self, pool: ModelPool, pairs: Iterable[OwedPair]) -> None:
        self._pool = pool
        self._waiting: dict[str, deque[OwedPair]] = {}
        self._parked: dict[str, list[OwedPair]] = {}
        for owed in pairs:
            self._waiting.setdefault(owed.pair.model, deque()).append(owed)
        self._active: Counter[str] = Counter()
        self._trees: Counter[str | None] = Counter()
        self._roles: dict[str, list[str]] = {}
        self._probing: set[str] = set()
        self._resuming = self._asking = 0
        self._changed = threading.Condition()

    def take(self) -> OwedPair | str | None:
        """A pair to run, a role to probe, or None when nothing is left."""
        with self._changed:
            while not self._pool.stop.is_set():
                for role in self._parked.keys() - self._probing:
                    if self._pool.is_due(role):
                        self._probing.add(role)
                        return role
                if owed := self._next():
                    self._active[owed.pair.model] += 1
                    self._trees[self._shared_tree(owed)] += 1
                    return owed
                if any(map(self._pool.is_due, self._parked.keys() - self._probing)):
                    continue
                busy = self._active.total() or self._asking or self._probing
                if not (self._waiting or (self._parked and busy)):
                    break
                self._changed.wait(0.2)
            self._changed.notify_all()
            return None

    def probed(self, role: str) -> None:
        with self._changed:
            self._probing.remove(role)
            if self._pool.is_ready(role):
                for owed in self._parked.pop(role):
                    self._waiting.setdefault(owed.pair.model, deque()).append(owed)
            self._changed.notify_all()

    def finish(self, owed: OwedPair) -> None:
        with self._changed:
            self._trees -= Counter([self._shared_tree(owed)])
            self._free_worker(owed)

    def wait_for_person(self, owed: OwedPair, person: Approver, request: ApprovalRequest) -> Any:
        """A run gives up its worker while it waits for a person, and gets the next free one."""
        with self._changed:
            self._asking += 1
            self._free_worker(owed)
        try:
            return person(request)
        finally:
            with self._changed:
                self._resuming += 1
                while self._working() >= self._pool.components.experiment.config.workers:
                    self._changed.wait(0.2)
                self._resuming -= 1
                self._asking -= 1
                self._active[owed.pair.model] += 1

    def _free_worker(self, owed: OwedPair) -> None:
        self._active[owed.pair.model] -= 1
        self._changed.notify()

    def _shared_tree(self, owed: OwedPair) -> str | None:
        return self._pool.tree_of(owed) if self._pool.trees.shared else None

    def _bring_forward(self, pairs: deque[OwedPair]) -> None:
        """Puts first the earliest pair of those whose tree has the fewest pairs running."""
        running: list[int] = []
        for owed in pairs:
            tree = self._shared_tree(owed)
            running.append(self._trees[tree] if tree else 0)
            if not running[-1]:
                break
        place = running.index(min(running))
        pairs.appendleft(pairs[place])
        del pairs[place + 1]

    def _is_stalled(self, model: str) -> bool:
        endpoints = (self._pool.endpoints[role] for role in self._roles.get(model, ()))
        return any(endpoint.overload.since is not None and not endpoint.paused for endpoint in endpoints)

    def _working(self) -> int:
        """Runs that wait out an overload leave their workers to the other models."""
        return sum(count for model, count in self._active.items() if not self._is_stalled(model))

    def _next(self) -> OwedPair | None:
        pool = self._pool
        if self._working() + self._resuming >= pool.components.experiment.config.workers:
            return None
        for model in sorted(self._waiting, key=self._active.__getitem__):
            pairs = self._waiting[model]
            while pairs:
                self._bring_forward(pairs)
                if not (down := [role for role in pool.roles_of(pairs[0]) if not pool.is_ready(role)]):
                    break
                self._parked.setdefault(down[0], []).append(pairs.popleft())
            if not pairs:
                del self._waiting[model]
                continue
            if self._active[model] and self._is_stalled(model):
                continue
            role = pool.components.live_roles(pairs[0].pair, pairs[0].conditions).get(Speaker.AGENT)
            limit = pool.endpoints[role].source.config.concurrency if role else None
            if limit is None or self._active[model] < limit:
                self._roles[model] = pool.roles_of(pairs[0])
                return pairs.popleft()
        return None


def run_on_threads(
    pool: ModelPool,
    people: Mapping[str, Approver],
    loader: Loader,
    pairs: Sequence[OwedPair],
    store: Callable[[list[Attempt]], None],
) -> None:
    dispatcher = Dispatcher(pool, pairs)

    def run(owed: OwedPair) -> None:
        channels: dict[str, Approver] = {
            name: partial(dispatcher.wait_for_person, owed, person) for name, person in people.items()
        }
        for attempt in run_pair(pool.components, loader.load(owed), pool, channels):
            pool.settle(owed, attempt)
            store([attempt])

    def work() -> None:
        while job := dispatcher.take():
            try:
                if isinstance(job, str):
                    pool.probe(job)
                else:
                    run(job)
            except Stopped:
                pass
            except Exception as error:
                pool.stop.fail(error)
            finally:
                if isinstance(job, str):
                    dispatcher.probed(job)
                else:
                    dispatcher.finish(job)

    # Each model may hold a full set of threads while it is overloaded.
    most = pool.components.experiment.config.workers * len({owed.pair.model for owed in pairs})
    if people:
        most += MOST_WAITING
    if threads := min(len(pairs), most):
        Parallel(threads, backend="threading", batch_size=1)(delayed(work)() for _ in range(threads))
