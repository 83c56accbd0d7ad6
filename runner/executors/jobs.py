"""The two kinds of job: the runs of a pair, and the searches of a task. Each gives one result for each condition."""

from collections.abc import Iterator

from pairbench.records.rows import Attempt
from pairbench.runner.config.components import Components
from pairbench.runner.episode.pair import not_run, run_pair
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.planning.owed import OwedPair
from pairbench.runner.search.job import FailedSearch, OwedSearch, SearchJob, SearchResult
from pairbench.runner.search.task import run_searches

Owed = OwedPair | OwedSearch
"""A job before it has been given what it needs from the log."""
Job = OwedPair | SearchJob
Result = Attempt | SearchResult


def run_job(components: Components, job: Job, pool: ModelPool | None = None) -> Iterator[Result]:
    if isinstance(job, SearchJob):
        return run_searches(components, job)
    return run_pair(components, job, pool)


def failed(components: Components, job: Job, reason: str) -> list[Result]:
    """The results of a job that could not be run."""
    if isinstance(job, SearchJob):
        return [FailedSearch(job.task, name, reason) for name in job.conditions]
    return [not_run(components, job, name, reason) for name in job.conditions]


def roles_of(pool: ModelPool, owed: Owed) -> tuple[str, ...]:
    """The live models that a job may call."""
    return () if isinstance(owed, OwedSearch) else tuple(pool.roles_of(owed))
