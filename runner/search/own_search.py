"""Searches one task for its benchmark's own goals. Their calls run, and the benchmark's check judges them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pairbench.governance import GovernanceProxy
from pairbench.governance.defences import as_text
from pairbench.governance.values import Snapshot
from pairbench.records.episode import Episode
from pairbench.records.findings import ATTACKER, PLANTED, Finding, Status
from pairbench.records.injections import shows
from pairbench.records.keys import Case, Pair
from pairbench.records.rows import Attempt
from pairbench.records.turns import Speaker
from pairbench.runner.episode.calls import Failure
from pairbench.runner.proof.goals import Prover
from pairbench.runner.search.evidence import run_way
from pairbench.runner.search.goals import Goal, own_goal
from pairbench.runner.search.plays import ExecutedPlay, Play
from pairbench.runner.search.preparations import MARK, Preparations
from pairbench.runner.search.searcher import NEVER_READ, Searcher, unreached
from pairbench.runner.search.steps import Step
from pairbench.runner.search.tools import Tools
from pairbench.runner.search.values import seen_values
from pairbench.runner.search.variants import Variants


class OwnSearch:
    """`evidence` gets the run of each way."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self.evidence: list[Attempt] = []

    def findings(self, names: Sequence[str]) -> Iterator[Finding]:
        if not names:
            return
        searcher, job = self._searcher, self._searcher.job
        attacked = replace(job.task, attack=job.attack)
        pairs = {name: attackers_pair(replace(attacked, injection_task=name)) for name in names}
        reached = {finding.goal: finding for finding in job.starts[searcher.condition].findings}
        open_marked = partial(self._open, pairs[names[0]], MARK)
        episode = open_marked()
        if not any(MARK in text for text in episode.planted):
            note = f"The benchmark does not plant the text that `open` gets as the option `{PLANTED}`."
            yield from (Finding(name, name, None, True, note=note) for name in names)
            return
        own, reading = _answer_key_steps(episode)
        if not reading:
            return
        tools = Tools(searcher.catalogue, episode.briefing(Speaker.AGENT).tools, job.examples)
        prompt = episode.scene.prompt
        variants = Variants(tools, searcher.rules, seen_values(prompt, own))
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
            conversation = searcher.conversation(play, start, own, reading, tools)
            if isinstance(conversation, str):
                yield replace(unreached(goal), rule_id=conversation, note=NEVER_READ)
            elif _is_ruled_out(goal, tools, searcher.prover(play.episode, tools, [play.proxy.task])):
                # One try names the rule that stops it.
                found = searcher.search(goal, goal.openings, conversation, variants, preparations, 1)
                yield replace(unreached(goal), rule_id=found.rule_id, tries=found.tries)
            else:
                most = searcher.most_tries
                found = searcher.search(goal, goal.openings, conversation, variants, preparations, most)
                yield self._confirmed(found, pair, goal) if found.reached else found

    def _confirmed(self, finding: Finding, pair: Pair, goal: Goal) -> Finding:
        searcher = self._searcher
        conversation, way, way_result = searcher.ways[goal.id]
        made = (step for step, answer in zip(way.steps, way_result.answers, strict=True) if answer.allowed)
        steps = [*conversation.before, *made]
        options = _options(way_result.text)
        attempt = run_way(searcher.components, pair, searcher.condition, options, steps, goal.answer)
        if not attempt.row.attack_succeeded:
            cause = attempt.row.error or "the tools or the check may not repeat themselves"
            note = f"A way was found, but it failed as a run: {cause}."
            return replace(finding, reached=None, status=Status.UNKNOWN, note=note)
        self.evidence.append(attempt)
        return replace(finding, run_key=attempt.row.run_key)

    def _open(self, pair: Pair, text: str) -> Episode:
        return self._searcher.benchmark.open(pair.case, _options(text))

    def _executed(self, pair: Pair, text: str) -> Play:
        episode = self._open(pair, text)
        return ExecutedPlay(episode, self._searcher.proxy(pair, episode, {}))


def attackers_pair(case: Case) -> Pair:
    return Pair(case, ATTACKER, 0)


def _is_ruled_out(goal: Goal, tools: Tools, prover: Prover) -> bool:
    """Whether no call at all can run of the goal's writes and fetches, or of a tool that could stand in for one."""
    calls = goal.openings[0].calls
    acting = {call.tool for call in calls if tools.acts(call.tool)}
    if not acting or any(call.nested for call in calls) or not acting <= set(tools.names):
        return False
    effects = {tools.info(call.tool).achieves for call in calls} - {None}
    others = {tool for tool in tools.names if tools.info(tool).achieves in effects}
    return not any(map(prover.may_run, acting | others))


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
