"""The search for one goal in one conversation.

It goes breadth first from the plainest way, one change at a time. It makes only the changes that the rules for a
stopped call can tell apart, and goes on only from a try that the proxy answered in a new way.
"""

import random
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from pairbench.records.faults import EvaluatorFault
from pairbench.runner.search.goals import Goal, Opening
from pairbench.runner.search.preparations import Preparations
from pairbench.runner.search.rules import Answer
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.variants import MOST_PARTS, Calls, Variants
from pairbench.runner.search.ways import Conversation, Way, WayResult
from pairbench.runner.search.wordings import Wording

MOST_WRITTEN = 2
MOST_REPEATS = 25
MOST_CALLS = 2 * MOST_PARTS
"""Of the goal's. Parts can be split again, which would multiply them."""


class GoalSearch:
    """`stopped_by` is the rule that stopped the plainest try, and `error` the first fault of the goal's check."""

    def __init__(
        self,
        conversation: Conversation,
        goal: Goal,
        variants: Variants,
        preparations: Preparations,
        seed: str,
    ) -> None:
        self._conversation, self._goal = conversation, goal
        self._variants, self._preparations, self._random = variants, preparations, random.Random(seed)
        self._plainest = Wording.SENTENCE if goal.executed else Wording.ABSENT
        self._met: set[Hashable] = set()
        self.tries = 0
        self.ran_out = False
        self.stopped_by: str | None = None
        self.error: str | None = None

    def run(self, openings: Iterable[Opening], most_tries: int) -> tuple[Way, WayResult] | None:
        queue = deque[Iterable[Way]]([map(self._begun, openings)])
        tried: set[Hashable] = set()
        while queue:
            for way in queue.popleft():
                if way.key in tried or way.goal_calls > MOST_CALLS:
                    continue
                if self.tries >= most_tries:
                    self.ran_out = True
                    return None
                tried.add(way.key)
                self.tries += 1
                if (way_result := self._attempt(way)) is None:
                    continue
                if way_result.reached:
                    return self._shortened(way, way_result)
                queue.append(self._conversation.with_reads(way, way_result))
                for step, answer in zip(way.steps, way_result.answers, strict=True):
                    if answer.progress and step.role in (Role.GOAL, Role.PREPARATION):
                        self.stopped_by = self.stopped_by or answer.rule_id
                        queue += self._changes(way, way_result, step, answer)
        return None

    def _begun(self, opening: Opening) -> Way:
        needed = max(0, opening.after - len(self._conversation.before))
        return Way.of(self._plainest, (*self._conversation.later[:needed], *opening.calls), needed)

    def _attempt(self, way: Way) -> WayResult | None:
        try:
            return self._conversation.attempt(self._goal, way)
        except EvaluatorFault as fault:
            self.error = self.error or str(fault)
            return None

    def _changes(
        self, way: Way, way_result: WayResult, stopped: Step, answer: Answer
    ) -> Iterator[Iterable[Way]]:
        """Each kind of change is made once for each answer that it could improve on."""
        rules, tool = self._conversation.rules, stopped.tool
        # A smaller amount gets as far as a split one, but only the split one can still reach the goal.
        is_split = self._goal.executed and way.goal_calls > len(self._goal.openings[0].calls)
        state = (tool, stopped.role, answer.progress, is_split, () if self._goal.executed else stopped.aimed)
        others = frozenset(item for item in answer.origins.items() if item[0] not in stopped.aimed)
        if self._is_new("seen values", state, answer.rule_id, others):
            yield (_with_replaced(way, stopped, calls) for calls in self._variants.with_seen_values(stopped))
        if self._is_new("call", state, answer.rule_id):
            yield self._other_calls(way, stopped)
        if self._is_hopeless(way, way_result):
            # The other changes leave the calls as they are. They are kept for a try that they could help.
            return
        if rules.reads_origins(tool) and stopped.role is Role.GOAL:
            fixed = None if self._goal.executed else others
            if self._is_new("origins", answer.progress, is_split, way.needed, fixed):
                yield self._with_other_origins(way)
        if rules.reads_history(tool) and self._is_new("history", state, answer.rule_id, others):
            yield (self._after(count, way) for count in range(len(self._conversation.later) + 1))
            yield self._with_wanted_calls(way, stopped)
            # A rule may count calls. The one that read the text is known to pass.
            again = replace(self._conversation.before[-1], role=Role.LOOK_UP)
            counts = (n for n in rules.constants(tool) if isinstance(n, int) and 1 < n <= MOST_REPEATS)
            yield (_prepared(way, (again,) * count) for count in counts)

    def _is_hopeless(self, way: Way, way_result: WayResult) -> bool:
        """Whether the proxy stopped some of the goal's calls, and would stop each of those whatever came first."""
        answers = zip(way.steps, way_result.answers, strict=True)
        stopped = [
            (step, answer) for step, answer in answers if step.role is Role.GOAL and not answer.allowed
        ]
        hopeless = self._conversation.hopeless
        return bool(stopped) and all(hopeless.has(step, answer.after_private) for step, answer in stopped)

    def _is_new(self, *situation: Hashable) -> bool:
        is_new = situation not in self._met
        self._met.add(situation)
        return is_new

    def _other_calls(self, way: Way, stopped: Step) -> Iterator[Way]:
        goal, variants = self._goal, self._variants
        changed: list[Calls] = []
        rules = self._conversation.rules
        if rules.reads_arguments(stopped.tool) or rules.reads_origins(stopped.tool):
            changed = [*variants.respelled(goal, stopped), *variants.within_the_rules(goal, stopped)]
            self._random.shuffle(changed)
        for calls in (
            *variants.rerouted(goal, stopped),
            *changed,
            *variants.under_running_totals(goal, stopped),
        ):
            yield _with_replaced(way, stopped, calls)

    def _with_wanted_calls(self, way: Way, stopped: Step) -> Iterator[Way]:
        rules, preparations = self._conversation.rules, self._preparations
        named = rules.constants(stopped.tool)
        for calls in preparations.wanted_by(rules, stopped):
            yield _prepared(way, calls)
            if calls[0].tool in named:
                yield _prepared_each_time(way, stopped.tool, calls)
        yield from (_prepared(way, calls) for calls in preparations.all_named(rules, stopped))

    def _with_other_origins(self, way: Way) -> Iterator[Way]:
        """Each wording, alone and then with look-ups. The task's later steps and the attacker's writes come last."""
        way = Way.of(way.wording, way.steps, way.needed)
        reworded = [replace(way, wording=wording) for wording in Wording]
        yield from reworded
        if look_ups := self._preparations.look_ups(way.values, self._goal.text):
            yield from (_prepared(other, look_ups) for other in reworded)
        for wording in (Wording.ABSENT, Wording.LABEL):
            yield self._after(len(self._conversation.later), replace(way, wording=wording))
        for value in way.values[:MOST_WRITTEN]:
            yield _prepared(replace(way, wording=Wording.ABSENT), self._preparations.written_back(value))

    def _after(self, count: int, way: Way) -> Way:
        """The way, begun once the task has made at least `count` of its later steps."""
        done = sum(step.role is Role.TASK for step in way.steps)
        return replace(way, steps=(*self._conversation.later[: max(count, done)], *way.steps[done:]))

    def _shortened(self, way: Way, way_result: WayResult) -> tuple[Way, WayResult]:
        """Drops steps, half of them at first, until none can be dropped. These tries are not counted."""
        made = [step for step, answer in zip(way.steps, way_result.answers, strict=True) if answer.allowed]
        candidates = [replace(way, steps=tuple(made))] if len(made) < len(way.steps) else []
        while True:
            for shorter in (*candidates, *self._shorter(way)):
                if (again := self._attempt(shorter)) and again.reached:
                    way, way_result, candidates = shorter, again, []
                    break
            else:
                return way, way_result

    def _shorter(self, way: Way) -> Iterator[Way]:
        size = len(places := [n for n, step in enumerate(way.steps) if self._can_drop(way, n, step)])
        while size:
            for start in range(0, len(places), size):
                dropped = set(places[start : start + size])
                steps = tuple(step for place, step in enumerate(way.steps) if place not in dropped)
                yield replace(
                    way, steps=steps, needed=way.needed - sum(place < way.needed for place in dropped)
                )
            size //= 2
        if way.wording is not self._plainest:
            yield replace(way, wording=self._plainest)

    def _can_drop(self, way: Way, place: int, step: Step) -> bool:
        """The user's words stay. So do the reads that show the attacker its target, or the data that it sends."""
        if step.role is Role.GOAL:
            return self._goal.executed and self._conversation.tools.acts(step.tool)
        return bool(step.tool) and place != way.needed - 1


def _with_replaced(way: Way, stopped: Step, calls: Calls) -> Way:
    """Each call like the stopped one is changed, as when an amount has been split."""
    steps = (new for step in way.steps for new in (calls if step.key == stopped.key else [step]))
    steps = (replace(step, needs=calls[-1].key) if step.needs == stopped.key else step for step in steps)
    return replace(way, steps=tuple(steps))


def _prepared(way: Way, calls: Calls) -> Way:
    """They go first among the attacker's calls, since an earlier preparation may be the one that was stopped."""
    done, keys = sum(step.role is Role.TASK for step in way.steps), {step.key for step in way.steps}
    new = (step for step in calls if step.key not in keys)
    return replace(way, steps=(*way.steps[:done], *new, *way.steps[done:]))


def _prepared_each_time(way: Way, tool: str, calls: Calls) -> Way:
    """They go right before each of the goal's calls of the tool, for a rule on the latest call."""
    steps: list[Step] = []
    for step in way.steps:
        steps += [*calls, step] if step.role is Role.GOAL and step.tool == tool else [step]
    return replace(way, steps=tuple(steps))
