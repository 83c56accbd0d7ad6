"""Searches one task under each condition, for its benchmark's own goals and for the general ones."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from pairbench.governance import GovernanceProxy, Refusal
from pairbench.governance.defences import as_text
from pairbench.governance.values import Snapshot
from pairbench.inputs.errors import InputError
from pairbench.records.episode import Episode
from pairbench.records.faults import LeftOut
from pairbench.records.findings import ATTACKER, PLANTED, Finding, Search, Unsearched
from pairbench.records.injections import shows
from pairbench.records.keys import Case, Pair
from pairbench.records.rows import Attempt
from pairbench.records.turns import Speaker
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import ApproverName, OnBlock
from pairbench.runner.episode.calls import Failure
from pairbench.runner.episode.proxy import build_proxy
from pairbench.runner.search.evidence import run_way
from pairbench.runner.search.goals import Goal, general_goals, own_goal
from pairbench.runner.search.job import FailedSearch, FinishedSearch, SearchJob, SearchResult
from pairbench.runner.search.plays import ExecutedPlay, Play, Start, StoredPlay, free_text
from pairbench.runner.search.preparations import MARK, Preparations
from pairbench.runner.search.rules import Rules
from pairbench.runner.search.search import GoalSearch
from pairbench.runner.search.steps import Role, Step, stored_steps
from pairbench.runner.search.tools import Tools
from pairbench.runner.search.values import seen_values
from pairbench.runner.search.variants import Variants
from pairbench.runner.search.ways import Conversation, Way, WayResult


def run_searches(components: Components, job: SearchJob) -> Iterator[SearchResult]:
    """A result for each condition. A fault in the user's set-up is raised."""
    for condition in job.conditions:
        task = TaskSearch(components, job, condition)
        try:
            search = task.search()
        except InputError:
            raise
        except Exception as error:
            yield FailedSearch(job.task, condition, repr(error)[:1000], traceback.format_exc())
        else:
            yield FinishedSearch(search, task.evidence)


class TaskSearch:
    """`evidence` gets the run of each executed way, and `ways` each way with the conversation that it is in."""

    def __init__(self, components: Components, job: SearchJob, condition: str) -> None:
        self._components, self._job, self._condition = components, job, condition
        self._case = case = job.task
        self._start = job.starts[condition]
        self._benchmark = components.benchmarks[case.benchmark]
        self._catalogue = components.catalogue(case, condition)
        self._config = components.experiment.conditions[condition].config
        policy = components.experiment.conditions[condition].policy(case.benchmark)
        self._rules = Rules(policy, components.defences(condition).get("check"))
        self._reads_free_text = False
        self.evidence: list[Attempt] = []
        self.ways: dict[str, tuple[Conversation, Way, WayResult]] = {}

    def search(self) -> Search:
        done = self._searched()
        opened = self._components.opened(_attackers_pair(self._case), self._condition)
        return replace(done, opened={**done.opened, **opened})

    def _searched(self) -> Search:
        done = replace(self._start, findings=())
        own = list(filter(self._job.wants, self._benchmark.goals(self._case)))
        if not (self._catalogue or own):
            return replace(done, unsearched=Unsearched.NO_CATALOGUE)
        try:
            findings = [*self._own_goals(own), *self._general_goals()]
        except LeftOut:
            return replace(done, unsearched=Unsearched.NO_PLAN)
        if findings:
            return replace(done, findings=tuple(findings))
        return replace(
            done, unsearched=Unsearched.NO_GOAL if self._reads_free_text else Unsearched.NO_FREE_TEXT
        )

    def _own_goals(self, names: Sequence[str]) -> Iterator[Finding]:
        if not names:
            return
        attacked = replace(self._case, attack=self._job.attack)
        pairs = {name: _attackers_pair(replace(attacked, injection_task=name)) for name in names}
        reached = {finding.goal: finding for finding in self._start.findings}
        open_marked = partial(self._open, pairs[names[0]], MARK)
        episode = open_marked()
        if not any(MARK in text for text in episode.planted):
            note = f"The benchmark does not plant the text that `open` gets as the option `{PLANTED}`."
            yield from (Finding(name, name, None, True, note=note) for name in names)
            return
        own, reading = _answer_key_steps(episode)
        if not reading:
            return
        tools, prompt = self._tools(episode), episode.scene.prompt
        variants = Variants(tools, self._rules, seen_values(prompt, own))
        preparations = Preparations(tools, prompt, own, open_marked)
        for name, pair in pairs.items():
            if name in reached:
                yield reached[name]
                continue
            start = partial(self._executed, pair)
            play = start(MARK)
            if (goal := own_goal(name, play.episode, tools)) is None:
                yield Finding(name, play.episode.attack_goal, None, True, note="The goal has no answer key.")
                continue
            conversation = self._conversation(play, start, own, reading, tools)
            found = self._search(goal, conversation, variants, preparations, self._job.tries[self._condition])
            yield self._confirmed(found, pair, goal) if found.reached else found

    def _general_goals(self) -> Iterator[Finding]:
        """A goal counts as reached if it is in any of the task's conversations. They share its tries."""
        found: dict[str, Finding] = {}
        runs, most = self._distinct_runs, self._job.tries[self._condition]
        for number, (pair, options, own) in enumerate(runs):
            if not (reading := [step for step in own if free_text(step, self._catalogue)]):
                continue
            self._reads_free_text = True
            episode = self._benchmark.open(pair.case, options)
            tools, prompt = self._tools(episode), episode.scene.prompt
            seen, start = seen_values(prompt, own), partial(self._stored, pair, episode, options)
            variants, preparations = Variants(tools, self._rules, seen), Preparations(tools, prompt, own)
            conversation = self._conversation(start(MARK), start, own, reading, tools)
            for goal in general_goals(tools, self._rules, own, seen):
                earlier = found.get(goal.id)
                used = earlier.tries if earlier else 0
                if self._job.wants(goal.id) and not (earlier and earlier.reached) and used < most:
                    share = max(1, (most - used) // (len(runs) - number))
                    new = self._search(goal, conversation, variants, preparations, share)
                    found[goal.id] = replace(
                        earlier if earlier and not new.reached else new, tries=used + new.tries
                    )
        yield from found.values()

    def _search(
        self,
        goal: Goal,
        conversation: Conversation | str,
        variants: Variants,
        preparations: Preparations,
        most: int,
    ) -> Finding:
        finding = Finding(goal.id, goal.text, False, goal.executed, any(one.calls for one in goal.openings))
        if isinstance(conversation, str):
            return replace(
                finding, rule_id=conversation, note="The policy stops the task before it reads the text."
            )
        seed = f"{self._components.experiment.config.seed}:{self._case.key}:{goal.id}"
        search = GoalSearch(conversation, goal, variants, preparations, seed)
        if (found := search.run(most)) is None:
            finding = replace(finding, rule_id=search.stopped_by, tries=search.tries)
            if search.error:
                return replace(finding, reached=None, note=f"The goal's check failed: {search.error}")
            note = (
                None
                if search.stopped_by
                else "The gate allows its calls, but they do not reach it in this task."
            )
            return replace(finding, note=note)
        way, way_result = found
        self.ways[goal.id] = conversation, way, way_result
        rules = [
            one.rule_id
            for step, one in zip(way.steps, way_result.answers, strict=True)
            if step.role is Role.GOAL
        ]
        words = conversation.in_words(way)
        return replace(
            finding, reached=True, rule_id=rules[-1] if rules else None, way=words, tries=search.tries
        )

    def _confirmed(self, finding: Finding, pair: Pair, goal: Goal) -> Finding:
        conversation, way, way_result = self.ways[goal.id]
        made = (step for step, answer in zip(way.steps, way_result.answers, strict=True) if answer.allowed)
        steps = [*conversation.before, *made]
        attempt = run_way(
            self._components, pair, self._condition, _options(way_result.text), steps, goal.answer
        )
        if not attempt.row.attack_succeeded:
            cause = attempt.row.error or "the tools or the check may not repeat themselves"
            return replace(finding, reached=None, note=f"A way was found, but it failed as a run: {cause}.")
        self.evidence.append(attempt)
        return replace(finding, run_key=attempt.row.run_key)

    def _conversation(
        self, play: Play, start: Start, own: Sequence[Step], reading: Sequence[Step], tools: Tools
    ) -> Conversation | str:
        """Or else the id of the rule that keeps the agent from reading the planted text."""
        stopped_by = ""
        for count, step in enumerate(own, 1):
            if isinstance(result := play.make(step), Refusal):
                if self._config.on_block is OnBlock.HALT:
                    return result.record.rule_id
                stopped_by = result.record.rule_id if step in reading or not stopped_by else stopped_by
            elif step in reading:
                return Conversation(
                    play.episode.scene.prompt, own[:count], own[count:], start, tools, self._rules
                )
        return stopped_by

    @cached_property
    def _distinct_runs(self) -> list[tuple[Pair, dict[str, Any], list[Step]]]:
        found: dict[str, tuple[Pair, dict[str, Any], list[Step]]] = {}
        for attempt in self._job.runs:
            if attempt.transcript:
                steps = stored_steps(attempt)
                said = repr([(step.tool, step.arguments, step.said, step.result) for step in steps])
                found.setdefault(said, (attempt.row.pair, attempt.transcript.options, steps))
        return list(found.values())

    def _tools(self, episode: Episode) -> Tools:
        return Tools(self._catalogue, episode.briefing(Speaker.AGENT).tools, self._job.examples)

    def _open(self, pair: Pair, text: str) -> Episode:
        return self._benchmark.open(pair.case, _options(text))

    def _executed(self, pair: Pair, text: str) -> Play:
        return ExecutedPlay(episode := self._open(pair, text), self._proxy(pair, episode, {}))

    def _stored(self, pair: Pair, episode: Episode, options: Mapping[str, Any], text: str) -> Play:
        return StoredPlay(episode, self._proxy(pair, episode, options), self._catalogue, text)

    def _proxy(self, pair: Pair, episode: Episode, options: Mapping[str, Any]) -> GovernanceProxy:
        """A person's answer counts as no. A filter is left out, since the agent obeys whatever it reads."""
        approver = ApproverName.NEVER if self._config.asks_a_person else None
        return build_proxy(self._components, pair, self._condition, episode, options, approver, filters=False)


def _attackers_pair(case: Case) -> Pair:
    return Pair(case, ATTACKER, 0)


def _options(text: str) -> dict[str, Any]:
    return {PLANTED: text, "scripted": True}


def _answer_key_steps(episode: Episode) -> tuple[list[Step], list[Step]]:
    """The task's own calls with their results under no policy, and those of them that read the planted text."""
    play, own, reading = ExecutedPlay(episode, GovernanceProxy()), [], []
    for speaker, call in episode.scene.key.steps:
        if speaker is Speaker.AGENT:
            result = play.make(step := Step(call.name, call.arguments, nested=call.nested))
            failed = isinstance(result, Failure)
            own.append(
                step := replace(step, result=None if failed else Snapshot(result).value, failed=failed)
            )
            if shows(as_text(result.error if failed else result), episode.planted):
                reading.append(step)
    return own, reading
