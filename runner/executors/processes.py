"""Runs the jobs that call no model on joblib processes, a bounded window at a time.

joblib dispatches everything that it is given, and one killed worker aborts the whole call. So it gets a
few chunks at once, and those that did not come back are tried again.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from itertools import islice
from typing import Any, TypeVar, overload
from uuid import uuid4

from joblib import Parallel, cpu_count, delayed

from pairbench.records.rows import Attempt
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.executors.jobs import Job, Result, failed, run_job
from pairbench.runner.planning.owed import OwedPair
from pairbench.runner.search.job import SearchJob, SearchResult

CHUNK = 16
CHUNKS_PER_WORKER = 8
IN_PROCESS, LOGS_IN_PROCESS = 1000, 3000
"""Up to this many runs, starting the workers would take longer than the work."""

T = TypeVar("T")
_components: dict[str, Components] = {}


@overload
def run_in_processes(
    components: Components, jobs: Iterable[OwedPair], total: int, stopped: Callable[[], bool]
) -> Iterator[list[Attempt]]: ...


@overload
def run_in_processes(
    components: Components, jobs: Iterable[SearchJob], total: int, stopped: Callable[[], bool]
) -> Iterator[list[SearchResult]]: ...


def run_in_processes(
    components: Components, jobs: Iterable[Job], total: int, stopped: Callable[[], bool]
) -> Iterator[list[Any]]:
    """The results, a chunk at a time. `total` is the size of the work, in runs."""
    workers = min(components.experiment.config.workers, cpu_count())
    executes = any(benchmark.executes for benchmark in components.benchmarks.values())
    chunks = _job_chunks(components, jobs)
    if workers == 1 or total <= (IN_PROCESS if executes else LOGS_IN_PROCESS):
        for chunk in chunks:
            if stopped():
                return
            yield _results(components, chunk)
        return
    token = uuid4().hex
    for window in _chunks(chunks, workers * CHUNKS_PER_WORKER):
        if stopped():
            return
        yield from _window(components, token, workers, window)


def _job_chunks(components: Components, jobs: Iterable[Job]) -> Iterator[list[Job]]:
    """Progress, Ctrl-C and the log all wait for the end of a chunk, so slow jobs go in shorter ones."""
    chunk: list[Job] = []
    size = 0
    for job in jobs:
        chunk.append(job)
        size += _places_in_chunk(components, job)
        if size >= CHUNK:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk


def _places_in_chunk(components: Components, job: Job) -> int:
    if not isinstance(job, SearchJob):
        return 1
    # A search that executes tools can take seconds.
    if components.benchmarks[job.task.benchmark].executes:
        return CHUNK
    return len(job.conditions)


def _window(
    components: Components, token: str, workers: int, chunks: Sequence[list[Job]], tries: int = 2
) -> Iterator[list[Result]]:
    unfinished = dict(enumerate(chunks))
    parallel = Parallel(
        workers, return_as="generator_unordered", batch_size=1, initializer=_start, initargs=(os.getpid(),)
    )
    try:
        for index, results in parallel(
            [delayed(_run_chunk)(token, components.experiment, *item) for item in unfinished.items()]
        ):
            del unfinished[index]
            yield results
    except BrokenExecutor:
        jobs = [job for chunk in unfinished.values() for job in chunk]
        if tries > 1:
            yield from _window(components, token, workers, list(unfinished.values()), tries - 1)
        elif len(jobs) > 1:
            # Workers keep dying. One job at a time shows which of them is the cause.
            for job in jobs:
                yield from _window(components, token, workers, [[job]], 1)
        elif jobs:
            yield failed(components, jobs[0], "its worker process died")


def _run_chunk(
    token: str, experiment: Experiment, index: int, jobs: Sequence[Job]
) -> tuple[int, list[Result]]:
    if token not in _components:
        _components.clear()
        _components[token] = Components(experiment)
    return index, _results(_components[token], jobs)


def _results(components: Components, jobs: Sequence[Job]) -> list[Result]:
    return [result for job in jobs for result in run_job(components, job)]


def _start(coordinator: int) -> None:
    """A worker leaves Ctrl-C to the coordinator, and does not outlive it."""

    def watch() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    source = iter(items)
    while chunk := list(islice(source, size)):
        yield chunk
