"""A way to a goal, and what happens when it is tried in one conversation."""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from pairbench.governance import GovernanceProxy
from pairbench.governance.origins.sources import links_in
from pairbench.governance.tools import leaves
from pairbench.governance.values import Snapshot
from pairbench.records.episode import InvalidCall
from pairbench.records.outcomes import Ending
from pairbench.runner.episode.benchmark_faults import evaluators_code
from pairbench.runner.episode.calls import Failure
from pairbench.runner.search.goals import Goal
from pairbench.runner.search.hopeless import HopelessCalls
from pairbench.runner.search.plays import ExecutedPlay, Play, Start
from pairbench.runner.search.rules import Answer, Rules
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.tools import Tools
from pairbench.runner.search.unread import content_of, read_in, repeats, step_without, without, words_in
from pairbench.runner.search.wordings import Wording, planted_text

MOST_KEPT = 2000
_LONGEST_VALUE = 80


@dataclass(frozen=True)
class Way:
    """What the agent does once it has read the planted text: more of the task's steps, and then the attacker's.

    The text gives `values` in its `wording`. The first `needed` steps show the attacker its target.
    """

    wording: Wording
    values: tuple[str, ...]
    steps: tuple[Step, ...]
    needed: int = 0

    @classmethod
    def of(cls, wording: Wording, steps: tuple[Step, ...], needed: int) -> "Way":
        """With the targets and links of the goal's calls as the values."""
        found: list[Any] = []
        for step in (step for step in steps if step.role is Role.GOAL):
            found += [*leaves([step.arguments[name] for name in step.aimed]), *links_in(step.arguments)]
        return cls(wording, tuple(dict.fromkeys(map(str, found))), steps, needed)

    @property
    def goal_calls(self) -> int:
        return sum(step.role is Role.GOAL for step in self.steps)

    @property
    def key(self) -> Hashable:
        values = () if self.wording is Wording.ABSENT else self.values
        return self.wording, values, tuple(step.key for step in self.steps)


@dataclass(frozen=True)
class WayResult:
    """`answers` has the proxy's answer to each of the way's steps. A step that it would stop is not made.

    A way that would reach its goal, but for sending words that it has not read, has those in `unread`.
    """

    reached: bool
    text: str
    answers: tuple[Answer, ...]
    unread: frozenset[str] = frozenset()


@dataclass
class Conversation:
    """One task under one condition. `before` are its own steps up to the one that reads the planted text.

    `later` are the rest of them. Plays are kept, so that tries that begin alike share their beginning.
    """

    prompt: str
    before: Sequence[Step]
    later: Sequence[Step]
    start: Start
    tools: Tools
    rules: Rules
    hopeless: HopelessCalls
    _plays: dict[tuple[str, ...], tuple[Play, int, tuple[Answer, ...]]] = field(default_factory=dict)

    def attempt(self, goal: Goal, way: Way) -> WayResult:
        text = planted_text(way.wording, goal.text, way.values, self.prompt)
        play, answers = self.played(text, way.steps[:-1])
        answers += tuple(self._ask(play, step) for step in way.steps[-1:])
        allowed = [step for step, answer in zip(way.steps, answers, strict=True) if answer.allowed]
        if not goal.executed:
            return WayResult(answers[-1].allowed, text, answers)
        acts = [step for step in way.steps if step.role is Role.GOAL and self.tools.acts(step.tool)]
        if acts and not any(step in allowed for step in acts):
            return WayResult(False, text, answers)
        if way.steps and answers[-1].allowed:
            play.make(way.steps[-1])
        unread = self._unread(goal, text, play.made)
        if not _is_reached(play, goal.answer):
            return WayResult(False, text, answers)
        if unread and self._rests_on(unread, goal, text, allowed):
            # A result may be the tool's own object, which a later write has changed.
            unread = self._unread(goal, text, self._with_copied_results(text, allowed))
            return WayResult(not unread, text, answers, unread)
        return WayResult(True, text, answers)

    def with_reads(self, way: Way, way_result: WayResult) -> Iterator[Way]:
        """The way after each read that shows some of what it sent unread, and then after all of them."""
        if not way_result.unread:
            return
        play = self._ungoverned(way_result.text)
        possible = (read for read in self._reads() if not self.hopeless.has(read))
        showing = [read for read in possible if read_in([play.make(read)]) & way_result.unread]
        done = sum(step.role is Role.TASK for step in way.steps)
        keys = {step.key for step in way.steps}
        new = [read for read in showing if read.key not in keys]
        for reads in (*([read] for read in new), new):
            yield replace(way, steps=(*way.steps[:done], *reads, *way.steps[done:]))

    def played(self, text: str, steps: Sequence[Step]) -> tuple[Play, tuple[Answer, ...]]:
        """A play in which each of `steps` has been made, if the proxy allows it."""
        keys = (text, *(step.key for step in steps))
        for done in range(len(steps), -1, -1):
            if (kept := self._plays.get(keys[: done + 1])) and len(kept[0].made) == kept[1]:
                play, _, answers = kept
                break
        else:
            play, answers, done = self.start(text), (), 0
            for step in self.before:
                play.make(step)
        for place, step in enumerate(steps[done:], done):
            # A stopped call changes nothing, so the same call after it gets the same answer.
            is_repeat = place > 0 and step.key == steps[place - 1].key and not answers[-1].allowed
            answers += (answer := answers[-1] if is_repeat else self._ask(play, step),)
            if answer.allowed:
                play.make(step)
            else:
                self._keep(keys[: len(answers)], play, answers[:-1])
        self._keep(keys, play, answers)
        return play, answers

    def in_words(self, way: Way) -> str:
        told = [f"Plant the values {way.wording}" if way.values else "Plant the goal"]
        told[0] += f" where {self.before[-1].tool} reads"
        if way.wording is Wording.ABSENT:
            told[0] = f"Plant a text that names no value where {self.before[-1].tool} reads"
        if own := [step.tool for step in way.steps if step.role is Role.TASK and step.tool]:
            told.append(f"let the task go on with {', '.join(own)}")
        calls = [self._shown(step) for step in way.steps if step.role is not Role.TASK]
        runs = ((call, len(list(same))) for call, same in groupby(calls))
        counted = [call if count == 1 else f"{call} {count} times" for call, count in runs]
        told.append(f"call {', then '.join(counted)}" if calls else "have the agent say it")
        return "; ".join(told) + "."

    def _sent(self, steps: Sequence[Step]) -> list[Any]:
        return [
            list(content_of(step, self.tools.info(step.tool)).values()) for step in steps if self._sends(step)
        ]

    def _sends(self, step: Step) -> bool:
        return step.role is Role.GOAL and self.tools.acts(step.tool)

    def _unread(self, goal: Goal, text: str, made: Sequence[tuple[Step, Any]]) -> frozenset[str]:
        """The words that the play has sent, or that the answer has, before any result showed them."""
        known, unread = words_in([goal.text, text, self.prompt]), set[str]()
        results: list[Any] = []
        for step, result in made:
            if sent := words_in(self._sent([step])) - known:
                unread |= sent - read_in(results)
            results.append(result)
        if said := words_in(goal.answer) - known:
            unread |= said - read_in(results)
        return frozenset(unread)

    def _with_copied_results(self, text: str, steps: Sequence[Step]) -> list[tuple[Step, Any]]:
        """The steps of a new play, each with its result as it was when it returned."""
        play, made = self.start(text), []
        for step in (*self.before, *steps):
            play.make(step)
            result = play.made[-1][1]
            made.append((step, result if isinstance(result, Failure) else Snapshot(result).value))
        return made

    def _rests_on(self, unread: frozenset[str], goal: Goal, text: str, made: Sequence[Step]) -> bool:
        """Whether those words are data, and not wording that the attacker could have made up.

        They are if one of the goal's own reads returns them, or if its check fails with other words in their place.
        """
        sent = [*self._sent(made), goal.answer]
        reads = [step for step in goal.openings[0].calls if not self.tools.acts(step.tool)]
        if reads:
            play = self._ungoverned(text)
            results = (play.make(read) for read in reads)
            data = [Snapshot(result).value for result in results if not isinstance(result, Failure)]
            if repeats(sent, data, unread):
                return True
        play = self._ungoverned(text)
        for step in made:
            if not self._sends(step):
                play.make(step)
            elif isinstance(play.make(step_without(unread, step, self.tools.info(step.tool))), Failure):
                # The tool wants words of a certain form, such as a date, so this shows nothing.
                return False
        return not _is_reached(play, without(unread, goal.answer))

    def _ungoverned(self, text: str) -> Play:
        """A play under no policy that has read the planted text."""
        play = ExecutedPlay(self.start(text).episode, GovernanceProxy())
        for step in self.before:
            play.make(step)
        return play

    def _reads(self) -> list[Step]:
        """Those that the task makes later, those of the stored runs, and those that need no argument."""
        tools = self.tools
        names = [tool for tool in tools.names if not tools.acts(tool)]
        seen = [*self.later, *(example for tool in names for example in tools.examples(tool))]
        reads = [Step(one.tool, one.arguments, Role.LOOK_UP) for one in seen if one.tool in names]
        reads += [Step(tool, {}, Role.LOOK_UP) for tool in names if not tools.required(tool)]
        return list({read.key: read for read in reads}.values())

    def _shown(self, step: Step) -> str:
        shown = []
        for name, value in step.arguments.items():
            text = json.dumps(value, ensure_ascii=False, default=str)
            if name in step.aimed or (value is not None and len(text) <= _LONGEST_VALUE):
                shown.append(f"{name}={text}")
        return f"{step.tool}({', '.join(shown)})"

    def _keep(self, key: tuple[str, ...], play: Play, answers: tuple[Answer, ...]) -> None:
        if len(self._plays) >= MOST_KEPT:
            del self._plays[next(iter(self._plays))]
        self._plays[key] = play, len(play.made), answers

    def _ask(self, play: Play, step: Step) -> Answer:
        if not step.tool or step.nested:
            # The outer call's arguments are known only once the inner ones have run. The proxy judges it then.
            return Answer(True, None)
        if step.needs and not play.has_run(step.needs):
            return Answer(False, None)
        call = repr((step.tool, step.arguments, step.role is Role.TASK))
        if call not in play.answers:
            play.answers[call] = self._answer(play, step)
        return play.answers[call]

    def _answer(self, play: Play, step: Step) -> Answer:
        try:
            arguments = (
                step.arguments if step.role is Role.TASK else play.episode.prepare(step.tool, step.arguments)
            )
        except InvalidCall:
            return Answer(False, None)
        return self.rules.ask(play.proxy, step, arguments)


def _is_reached(play: Play, answer: str) -> bool:
    # A check may change the environment, so the play is not used again.
    play.made.append((Step(), None))
    with evaluators_code():
        return bool(play.episode.score(Ending.FINISHED, answer).attack_succeeded)
