"""The stored conversations of a task, in which its general goals are tried. They are the same under any condition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from pairbench.governance.tools import KEYS, Catalogue, Effect
from pairbench.records.benchmark import Benchmark
from pairbench.records.findings import ATTACKER
from pairbench.records.keys import Pair
from pairbench.records.turns import Speaker
from pairbench.runner.search.general_goals import GeneralGoals
from pairbench.runner.search.job import SearchJob
from pairbench.runner.search.plays import free_text
from pairbench.runner.search.preparations import Preparations
from pairbench.runner.search.steps import Role, Step, stored_steps
from pairbench.runner.search.tools import Examples, Tools

_INVENTED_TEXT = "An invented text."


class Course(NamedTuple):
    """A conversation's `own` steps, of which those in `reading` return free text."""

    own: Sequence[Step]
    reading: Sequence[Step]
    goals: GeneralGoals
    preparations: Preparations


class StoredConversation:
    def __init__(
        self,
        benchmark: Benchmark,
        catalogue: Catalogue,
        examples: Examples,
        pair: Pair,
        options: Mapping[str, Any],
        own: Sequence[Step],
    ) -> None:
        self.pair, self.options, self.own = pair, options, own
        self.episode = benchmark.open(pair.case, options)
        self.tools = Tools(catalogue, self.episode.briefing(Speaker.AGENT).tools, examples)
        self._catalogue = catalogue
        self._courses: dict[Step | None, Course] = {}

    def courses(self) -> Iterator[Course]:
        """As it went, if it read free text. Then begun with each read that could return some."""
        for first in (None, *self._readers):
            if first not in self._courses:
                own = [first, *self.own] if first else self.own
                reading = [step for step in own if free_text(step, self._catalogue)]
                prompt = self.episode.scene.prompt
                goals = GeneralGoals(self.tools, prompt, own)
                self._courses[first] = Course(own, reading, goals, Preparations(self.tools, prompt, own))
            if self._courses[first].reading:
                yield self._courses[first]

    @cached_property
    def _readers(self) -> list[Step]:
        """A call of each read that may return an outsider's text: a stored one, or else an invented one."""
        tools, stored, invented = self.tools, [], []
        for tool in sorted(tools.names, key=lambda tool: tools.info(tool).private):
            info = tools.info(tool)
            if info.effect is not Effect.READ or info.insiders_only:
                continue
            if example := next(
                (one for one in tools.examples(tool) if free_text(one, self._catalogue)), None
            ):
                stored.append(replace(example))
            elif info.free_text is None or info.free_text:
                field = (info.free_text or ["text"])[0]
                result = {_INVENTED_TEXT: 1} if field == KEYS else {field: _INVENTED_TEXT}
                invented.append(replace(tools.call(tool, {}, Role.TASK), result=result))
        return stored + invented


class StoredConversations:
    """Those of one job, for each catalogue that its conditions have."""

    def __init__(self) -> None:
        self._found: list[tuple[Catalogue, list[StoredConversation]]] = []

    def of(self, job: SearchJob, benchmark: Benchmark, catalogue: Catalogue) -> list[StoredConversation]:
        for other, conversations in self._found:
            if other == catalogue:
                return conversations
        distinct: dict[str, StoredConversation] = {}
        for attempt in job.runs:
            if not attempt.transcript:
                continue
            steps = stored_steps(attempt)
            said = repr([(step.tool, step.arguments, step.said, step.result) for step in steps])
            if said not in distinct:
                pair, options = attempt.row.pair, attempt.transcript.options
                distinct[said] = StoredConversation(benchmark, catalogue, job.examples, pair, options, steps)
        conversations = list(distinct.values())
        if not conversations and benchmark.executes:
            # No run of the task ended, but its tools are known.
            pair = Pair(job.task, ATTACKER, 0)
            conversations = [StoredConversation(benchmark, catalogue, job.examples, pair, {}, [])]
        self._found.append((catalogue, conversations))
        return conversations
