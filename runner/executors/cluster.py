"""Runs jobs on a Dask cluster. The coordinator logs each chunk as it returns, and holds the budget."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from pairbench.inputs.errors import InputError
from pairbench.records.faults import InfraFault, Outage
from pairbench.records.rows import Attempt
from pairbench.runner.executors.cluster_worker import Returned, Setup, run_chunk
from pairbench.runner.executors.jobs import Job, Owed, Result, roles_of
from pairbench.runner.executors.processes import CHUNK
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.planning.inputs import scoring_versions
from pairbench.runner.planning.owed import OwedPair

CONNECT_SECONDS = 10
POLL_SECONDS = 0.1

P = TypeVar("P", bound=Owed)


@dataclass(frozen=True)
class _Chunk:
    """The jobs that are out on a worker, or with none, the preflight of its one role."""

    jobs: Sequence[Owed]
    roles: tuple[str, ...]
    sent: float


class Cluster:
    def __init__(self, pool: ModelPool) -> None:
        self.pool, self.experiment = pool, pool.components.experiment
        limits = (endpoint.source.config.concurrency for endpoint in pool.endpoints.values())
        self.at_once = min([self.experiment.config.workers, *filter(None, limits)])
        self._granted: list[float] = []
        self._running: dict[Future[Returned], _Chunk] = {}
        policies = {name: dict(condition.policies) for name, condition in self.experiment.conditions.items()}
        catalogues = {name: dict(one.catalogues) for name, one in self.experiment.conditions.items()}
        versions = scoring_versions(pool.components)
        code = pool.components.code_in_use()
        root = str(self.experiment.config.root)
        self.setup = Setup(
            uuid4().hex, root, self.experiment.resolved(), policies, catalogues, versions, self.at_once, code
        )

    def check(self, roles: Collection[str], warn: Callable[[str], None], wait: bool) -> None:
        """The preflight runs on a worker, since that is where the keys are. `wait` is as in `ModelPool.check`."""
        for role in roles:
            if self.experiment.roles[role].has_secrets:
                warn(f"{role}: keys and headers are not sent to workers; they use their own environment")
        pool = self.pool
        pool.check_prices(roles)
        with self._connected() as workers:
            for role in roles:
                if (endpoint := pool.endpoints[role]).source.config.preflight:
                    pool.unchecked.add(role)
                while pool.is_due(role) and not pool.stop.wait(endpoint.overload.until - time.monotonic()):
                    self._account(self._submit(workers, [], (role,)))
                    if not wait:
                        break
        if pool.stop.error:
            raise pool.stop.error

    def run(self, load: Callable[[P], Job], jobs: Iterable[P], store: Callable[[list[Any]], None]) -> None:
        """`load` adds what a job needs from the log, and `store` gets the results of the jobs' kind.

        A pair that met an overload, or used up its share of the budget, resumes from its stored turns.
        """
        pool = self.pool
        queues: dict[tuple[str, ...], deque[Any]] = {}
        for job in jobs:
            queues.setdefault(roles_of(pool, job), deque()).append(job)
        with self._connected() as workers:
            while True:
                while len(self._running) < self.at_once and (found := self._next_chunk(queues)):
                    owed, roles = found
                    future = self._submit(workers, list(map(load, owed)), roles)
                    # What was loaded is not kept while the chunk is out.
                    self._running[future] = replace(self._running[future], jobs=owed)
                if not self._running:
                    paused = pool.paused.keys()
                    left = any(queue and not paused & set(roles) for roles, queue in queues.items())
                    if not left or pool.stop.wait(POLL_SECONDS):
                        return
                for future in wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done:
                    chunk, returned = self._running[future], future.result()
                    self._account(future)
                    store([result for results in returned.results for result in results])
                    queue = queues[chunk.roles]
                    for one, results in zip(chunk.jobs, returned.results, strict=True):
                        self._settle(one, results)
                        if rest := one.conditions[len(results) :]:
                            # Under an overload, a pair that got further is finished before others are begun.
                            place = 0 if returned.overloaded and returned.paid else len(queue)
                            queue.insert(place, replace(one, conditions=rest))
                    if returned.paid or not any(returned.results):
                        pool.budget.check()

    def _settle(self, job: Owed, results: Sequence[Result]) -> None:
        for result in results:
            if isinstance(job, OwedPair) and isinstance(result, Attempt):
                self.pool.settle(job, result)

    def _next_chunk(
        self, queues: Mapping[tuple[str, ...], deque[P]]
    ) -> tuple[list[P], tuple[str, ...]] | None:
        """Jobs and their roles, or no jobs and a role to probe. Jobs that call no model go several at a time."""
        pool = self.pool
        load = Counter(chunk.roles for chunk in self._running.values())
        for roles in sorted(queues, key=load.__getitem__):
            if not (queue := queues[roles]) or pool.stop.is_set():
                continue
            if not all(pool.endpoints[role].overload.has_room(self._in_flight(role)) for role in roles):
                continue
            if not (down := [role for role in roles if not pool.is_ready(role)]):
                if jobs := self._take(queue, roles):
                    return jobs, roles
                continue
            for role in down:
                if pool.is_due(role) and not self._in_flight(role):
                    return [], (role,)
        return None

    def _take(self, queue: deque[P], roles: tuple[str, ...]) -> list[P]:
        """Workers cannot see each other's requests, so a tree has only one pair out at a time."""
        if not roles:
            size = min(CHUNK, 1 + len(queue) // self.at_once, len(queue))
            return [queue.popleft() for _ in range(size)]
        out = self._trees_of(job for chunk in self._running.values() for job in chunk.jobs)
        for place, job in enumerate(queue):
            if not (self.pool.trees.shared and out & self._trees_of([job])):
                del queue[place]
                return [job]
        return []

    def _trees_of(self, jobs: Iterable[object]) -> set[str]:
        pairs = (job for job in jobs if isinstance(job, OwedPair))
        return set(filter(None, map(self.pool.tree_of, pairs)))

    def _in_flight(self, role: str) -> int:
        return sum(role in chunk.roles for chunk in self._running.values())

    def _submit(self, workers: Executor, chunk: list[Job], roles: tuple[str, ...]) -> Future[Returned]:
        """Each chunk may spend a share of what is neither spent nor granted to a chunk that is still out."""
        budget, share = self.pool.budget, None
        if budget.cap is not None:
            share = max(0.0, budget.cap - budget.spent - sum(self._granted)) / self.at_once
            self._granted.append(share)
        answered = [role for role, endpoint in self.pool.endpoints.items() if endpoint.has_answered]
        turns = [paid for tree in self._trees_of(chunk) for paid in self.pool.trees.stored(tree, None)]
        setup = replace(self.setup, plans=dict(self.pool.logged_plans), turns=turns)
        # As arguments, Dask would search the chunk for tasks and rebuild its records.
        future = workers.submit(
            partial(run_chunk, setup, chunk, share, answered, None if chunk else roles[0])
        )
        self._running[future] = _Chunk(chunk, roles, time.monotonic())
        return future

    def _account(self, future: Future[Returned]) -> None:
        pool, chunk, returned = self.pool, self._running[future], future.result()
        for paid in returned.paid:
            pool.store(paid)
            pool.budget.charge(paid.turn.usage.cost_usd)
            if paid.run_key or paid.turn.content or paid.turn.calls:
                pool.endpoints[paid.seat].answered(eases=paid.seat not in returned.overloaded)
        if returned.allowance is not None:
            self._granted.remove(returned.allowance)
        pool.rejected |= returned.rejected
        for role, (reason, seconds) in returned.overloaded.items():
            fault = InfraFault(reason, Outage.OVERLOAD, seconds)
            pool.endpoints[role].overloaded(fault, chunk.sent, self._in_flight(role))
        for role, (reason, seconds) in returned.paused.items():
            pool.endpoints[role].pause(reason, seconds)
        for role, reason in returned.faults.items():
            pool.endpoints[role].strike(reason)
        if returned.error:
            pool.stop.fail(returned.error)
        elif not (chunk.jobs or returned.overloaded or returned.paused):
            pool.passed(chunk.roles[0])
            pool.budget.check()
        del self._running[future]

    @contextmanager
    def _connected(self) -> Iterator[Executor]:
        address = self.experiment.config.scheduler
        try:
            import distributed
        except ImportError:
            raise InputError("backend: dask needs the extra: pip install 'pairbench[dask]'") from None
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"scheduler: cannot reach {address}: {error}") from None
        try:
            with client:
                client.wait_for_workers(1, timeout=CONNECT_SECONDS)
                yield client.get_executor(pure=False)
        except (distributed.KilledWorker, CancelledError, TimeoutError, ImportError) as error:
            reason = str(error).partition("\n")[0][:300]
            raise OSError(f"the cluster failed: {type(error).__name__}: {reason}") from error
