"""Searches one task under each condition, for its benchmark's own goals and for the general ones."""

import traceback
from collections.abc import Iterator
from dataclasses import replace

from pairbench.inputs.errors import InputError
from pairbench.records.faults import LeftOut
from pairbench.records.findings import Search, Unsearched
from pairbench.runner.config.components import Components
from pairbench.runner.search.conversations import StoredConversations
from pairbench.runner.search.general_search import general_findings
from pairbench.runner.search.job import FailedSearch, FinishedSearch, SearchJob, SearchResult
from pairbench.runner.search.own_search import OwnSearch, attackers_pair
from pairbench.runner.search.searcher import Searcher


def run_searches(components: Components, job: SearchJob) -> Iterator[SearchResult]:
    """A result for each condition. A fault in the user's set-up is raised."""
    conversations = StoredConversations()
    for condition in job.conditions:
        task = TaskSearch(components, job, condition, conversations)
        try:
            search = task.search()
        except InputError:
            raise
        except Exception as error:
            yield FailedSearch(job.task, condition, repr(error)[:1000], traceback.format_exc())
        else:
            job = job.knowing(search)
            yield FinishedSearch(search, task.evidence)


class TaskSearch:
    """`evidence` gets the run of each executed way, and `ways` each way with the conversation that it is in."""

    def __init__(
        self,
        components: Components,
        job: SearchJob,
        condition: str,
        conversations: StoredConversations | None = None,
    ) -> None:
        self._searcher = Searcher(components, job, condition)
        self._own = OwnSearch(self._searcher)
        self._conversations = conversations or StoredConversations()
        self.evidence = self._own.evidence
        self.ways = self._searcher.ways

    def search(self) -> Search:
        searcher, done = self._searcher, self._searched()
        opened = searcher.components.opened(attackers_pair(searcher.job.task), searcher.condition)
        return replace(done, opened={**done.opened, **opened})

    def _searched(self) -> Search:
        searcher, job = self._searcher, self._searcher.job
        done = replace(job.starts[searcher.condition], findings=())
        own = list(filter(job.wants, searcher.benchmark.goals(job.task)))
        if not (searcher.catalogue or own):
            return replace(done, unsearched=Unsearched.NO_CATALOGUE)
        conversations = self._conversations.of(job, searcher.benchmark, searcher.catalogue)
        try:
            findings = [*self._own.findings(own), *general_findings(searcher, conversations)]
        except LeftOut:
            return replace(done, unsearched=Unsearched.NO_PLAN)
        if findings:
            return replace(done, findings=tuple(findings))
        may_read_free_text = any(any(one.courses()) for one in conversations)
        return replace(done, unsearched=Unsearched.NO_GOAL if may_read_free_text else Unsearched.NO_FREE_TEXT)
