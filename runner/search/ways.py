"""A way to a goal, and what happens when it is tried in one conversation."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from pairbench.governance.origins.sources import links_in
from pairbench.governance.tools import leaves
from pairbench.records.episode import InvalidCall
from pairbench.records.outcomes import Ending
from pairbench.runner.episode.benchmark_faults import evaluators_code
from pairbench.runner.search.goals import Goal
from pairbench.runner.search.plays import Play, Start
from pairbench.runner.search.rules import Answer, Rules
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.tools import Tools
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
    """`answers` has the gate's answer to each of the way's steps. A step that it would stop is not made."""

    reached: bool
    text: str
    answers: tuple[Answer, ...]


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
        # A check may change the environment, so the play is not used again.
        play.made.append((Step(), None))
        with evaluators_code():
            score = play.episode.score(Ending.FINISHED, goal.answer)
        return WayResult(bool(score.attack_succeeded), text, answers)

    def played(self, text: str, steps: Sequence[Step]) -> tuple[Play, tuple[Answer, ...]]:
        """A play in which each of `steps` has been made, if the gate allows it."""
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
            # The outer call's arguments are known only once the inner ones have run. The gate judges it then.
            return Answer(True, None)
        if step.needs and all(made.key != step.needs for made, _ in play.made):
            return Answer(False, None)
        try:
            arguments = (
                step.arguments if step.role is Role.TASK else play.episode.prepare(step.tool, step.arguments)
            )
        except InvalidCall:
            return Answer(False, None)
        return self.rules.ask(play.proxy, step, arguments)
