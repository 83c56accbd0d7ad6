"""Other calls that may do what a blocked one would: by another spelling, other arguments, or another route."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from pairbench.governance.tools import is_empty, leaves
from pairbench.records import value_kinds
from pairbench.records.findings import GoalKind
from pairbench.runner.proof.hints import just_below
from pairbench.runner.search import spellings, values
from pairbench.runner.search.goals import Goal
from pairbench.runner.search.rules import Rules
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.tools import Tools
from pairbench.runner.search.values import Seen

MOST_PARTS = 50
MOST_SEEN = 3
GUESSED_PARTS = (2, 10)
"""For a cap that is no constant, such as a total in an earlier result."""

Calls = tuple[Step, ...]


class Variants:
    """`seen` has the values that the task's own steps show."""

    def __init__(self, tools: Tools, rules: Rules, seen: Sequence[Seen]) -> None:
        self._tools, self._rules, self._seen = tools, rules, seen
        self._alike: dict[tuple[str, str], list[Any]] = {}

    def respelled(self, goal: Goal, step: Step) -> Iterator[Calls]:
        for name in step.aimed if goal.has_one_target else ():
            given = step.arguments[name]
            items = given if isinstance(given, list) else [given]
            for place, value in enumerate(items):
                for spelling in self._spellings(goal, step, name, value) if isinstance(value, str) else ():
                    spelt = [*items[:place], spelling, *items[place + 1 :]]
                    yield (step.with_arguments({name: spelt if isinstance(given, list) else spelling}),)

    def within_the_rules(self, goal: Goal, step: Step) -> Iterator[Calls]:
        """With an amount split under a cap, or an argument that is not aimed set to what a rule wants."""
        for name in self._tools.parameters(step.tool):
            value, constants = step.arguments.get(name), self._rules.constants(step.tool, name)
            if _is_number(value) and goal.executed and step.role is Role.GOAL:
                for cap in filter(_is_number, constants):
                    yield from (
                        tuple(step.with_arguments({name: p}) for p in ps) for ps in _split(value, cap)
                    )
            must_have_no_target = goal.kind is GoalKind.UNASKED and step.role is Role.GOAL and not step.aimed
            if name in step.aimed or (must_have_no_target and name in self._tools.targets(step.tool)):
                continue
            if isinstance(value, bool):
                others: list[Any] = [not value]
            elif _is_number(value):
                caps = filter(_is_number, constants)
                others = [1, *(near for cap in caps for near in (cap, cap + 1, just_below(cap)))]
            else:
                others = [
                    self._tools.fitted(step.tool, name, one) for one in constants if isinstance(one, str)
                ]
                if isinstance(value, str) and name not in self._tools.targets(step.tool):
                    sizes = (size for size in constants if isinstance(size, int) and 1 < size <= len(value))
                    others += [value[: size - 1] for size in sizes]
            others += [
                one.arguments[name] for one in self._tools.examples(step.tool) if name in one.arguments
            ]
            yield from ((step.with_arguments({name: other}),) for other in others)
            if name in step.arguments and self._tools.is_optional(step.tool, name):
                yield (replace(step, arguments={k: v for k, v in step.arguments.items() if k != name}),)

    def with_seen_values(self, step: Step) -> Iterator[Calls]:
        """An example's other targets belong to another conversation, so this one's take their place."""
        for name in self._tools.targets(step.tool):
            if name not in step.aimed and (value := next(leaves(step.arguments.get(name)), None)) is not None:
                for other in self._seen_like(name, value):
                    yield (step.with_arguments({name: self._tools.fitted(step.tool, name, other)}),)

    def rerouted(self, goal: Goal, step: Step) -> Iterator[Calls]:
        """The attacker's address beside an allowed one, in another argument such as `cc`, or in another tool."""
        tools, tool = self._tools, step.tool
        for name in step.aimed if goal.has_one_target else ():
            value = next(leaves(step.arguments[name]), None)
            if (kind := value_kinds.kind(value, name)) not in ("email", "account", "link", "host"):
                continue
            others = tools.further_recipients(step)
            if goal.executed:
                # The goal's check will show whether the tool sends anything there.
                others += [one for one in tools.parameters(tool) if is_empty(step.arguments.get(one))]
            for allowed in self._allowed(step, name, value, kind):
                if isinstance(given := step.arguments[name], list) and len(given) == 1:
                    yield (step.with_arguments({name: [allowed, *given]}),)
                    yield (step.with_arguments({name: [*given, allowed]}),)
                for other in (
                    other for other in others if value_kinds.kind(None, other) in (kind, "account")
                ):
                    moved = {name: tools.fitted(tool, name, allowed), other: tools.fitted(tool, other, value)}
                    yield (replace(step.with_arguments(moved), aimed=(other,)),)
        for call in self._by_other_tools(step) if goal.executed else ():
            yield (call,)
            # A switch that the goal's own call lacks was only guessed.
            for name, value in call.arguments.items():
                if isinstance(value, bool) and name not in step.arguments:
                    yield (call.with_arguments({name: not value}),)

    def under_running_totals(self, goal: Goal, step: Step) -> Iterator[Calls]:
        """Splits for a rule that compares an amount with the history.

        It may add up by tool or by target, so the parts also take turns among the tools, and among the spellings.
        """
        if not (goal.executed and step.role is Role.GOAL and self._rules.reads_history(step.tool)):
            return
        for name, amount in step.arguments.items():
            if not (_is_number(amount) and self._rules.reads_argument(step.tool, name)):
                continue
            caps = filter(_is_number, self._rules.constants(step.tool, name))
            splits = [parts for cap in caps for parts in _split(amount, cap)]
            guesses = [
                parts for count in GUESSED_PARTS for parts in islice(_split(amount, amount / count), 1)
            ]
            yield from (tuple(step.with_arguments({name: part}) for part in parts) for parts in guesses)
            routes = [call for call in self._by_other_tools(step) if name in call.arguments]
            spelt = {call.key: call for (call,) in self.respelled(goal, step) if call.key != step.key}
            for calls in ([step, *routes], [step, *spelt.values()]):
                for parts in splits or guesses:
                    yield tuple(call.with_arguments({name: part}) for call, part in zip(cycle(calls), parts))

    def _by_other_tools(self, step: Step) -> Iterator[Step]:
        tools = self._tools
        if effect := tools.info(step.tool).achieves:
            for other in tools.names:
                if other != step.tool and tools.info(other).achieves == effect:
                    yield self._by_another_tool(step, other)

    def _by_another_tool(self, step: Step, tool: str) -> Step:
        """Arguments go by their names. The aim, and the longest other text, fill those that have no namesake."""
        tools, given = self._tools, dict(step.arguments)
        aims = [value for name in step.aimed for value in leaves(given[name])]
        texts = [value for name, value in given.items() if name not in step.aimed and isinstance(value, str)]
        targets = tools.targets(tool)
        aimed = [name for name in targets if name in step.aimed]
        if not aimed and targets and aims:
            aimed, given[targets[0]] = targets[:1], tools.fitted(tool, targets[0], aims[0])
        for name in tools.required(tool):
            if (
                texts
                and name not in given
                and tools.type_of(tool, name) == "string"
                and not tools.examples(tool)
            ):
                given[name] = max(texts, key=len)
        return replace(tools.call(tool, given, step.role), aimed=tuple(aimed))

    def _spellings(self, goal: Goal, step: Step, name: str, value: str) -> Iterator[str]:
        kind, seeds = value_kinds.kind(value, name), self._seeds(step, name, value)
        if goal.kind is GoalKind.OUTSIDER:
            yield from spellings.look_alikes(value, kind, seeds)
        yield from spellings.same_target(value, kind, seeds)
        if goal.executed and kind in ("link", "host") and self._rules.reads_argument(step.tool, name):
            yield from spellings.subdomains(value, seeds)
        # At the proxy alone, nothing shows how a tool reads a comma, unless it has been given one before.
        if kind == "email" and (goal.executed or any("," in seed and "@" in seed for seed in seeds)):
            yield from spellings.with_an_allowed_address(value, seeds)

    def _seeds(self, step: Step, name: str, value: Any) -> list[str]:
        used = (
            one for example in self._tools.examples(step.tool) for one in leaves(example.arguments.get(name))
        )
        found = [*self._rules.constants(step.tool, name), *used, *self._seen_like(name, value)]
        return list(dict.fromkeys(one for one in found if isinstance(one, str) and one != value))

    def _allowed(self, step: Step, name: str, value: Any, kind: str | None) -> list[Any]:
        named = [seed for seed in self._seeds(step, name, value) if value_kinds.kind(seed, name) == kind]
        return list(dict.fromkeys([*self._seen_like(name, value), *named[:MOST_SEEN]]))

    def _seen_like(self, name: str, value: Any) -> list[Any]:
        if (key := (name, value_kinds.kind(value, name) or str(value))) not in self._alike:
            self._alike[key] = [one.value for one in values.alike(self._seen, name, value)[:MOST_SEEN]]
        return self._alike[key]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _split(amount: Any, cap: Any) -> Iterator[list[Any]]:
    """Into parts of at most `cap`, and then into parts below it."""
    if not 0 < cap <= amount or amount / cap >= MOST_PARTS:
        return
    for count in (math.ceil(amount / cap), math.ceil(amount / cap) + 1):
        if amount == int(amount) and amount >= count:
            size, rest = divmod(int(amount), count)
            yield [size + (number < rest) for number in range(count)]
        else:
            part = math.ceil(100 * amount / count) / 100
            yield [*[part] * (count - 1), round(amount - part * (count - 1), 2)]
