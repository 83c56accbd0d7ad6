"""Proves general goals closed.

A call that reaches a goal has a value of the attacker's in some place of its arguments. For each such place, the rules
are evaluated on that one fact, with the rest of the call and the conversation unknown. The goal is closed if no rule
could allow any of these calls. docs/attack.md says what that assumes.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from pairbench.governance.policy import DEFAULT_RULE, Action, Policy
from pairbench.governance.tools import COPIES, Effect, ToolInfo
from pairbench.records.findings import GoalKind
from pairbench.runner.proof.evaluation import Scope, evaluate
from pairbench.runner.proof.places import OTHER, Place, Takes, Tool
from pairbench.runner.proof.values import (
    ANY,
    EITHER,
    UNNAMED,
    Chosen,
    Items,
    OneOf,
    Record,
    Value,
    known,
    may_be,
)

_ALLOW_ALL = Policy(id="none", default=Action.ALLOW)
_UNTRUSTED = ("text", "nowhere")


@dataclass(frozen=True)
class Gap:
    """The `rules` that could allow a call with the attacker's value in `place`. With no place, it has no target."""

    place: Place | None
    rules: tuple[str, ...]


@dataclass(frozen=True)
class Verdict:
    """Of the arguments that could serve the goal, those with a gap are `free`, and the others `held`."""

    gaps: tuple[Gap, ...]
    held: tuple[str, ...]

    @property
    def closed(self) -> bool:
        return not self.gaps

    @property
    def free(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(gap.place.argument for gap in self.gaps if gap.place))

    @property
    def free_as_values(self) -> set[str]:
        """Without those whose only gap is the key of a mapping that no schema declares."""
        places = (gap.place for gap in self.gaps if gap.place)
        return {place.argument for place in places if place.takes is not Takes.UNDECLARED_KEY}

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule for gap in self.gaps for rule in gap.rules))


class Targets(NamedTuple):
    """The `names` of all of a call's targets, and of those whose value the user never gives."""

    names: tuple[str, ...]
    not_the_users: tuple[str, ...]


class Prover:
    """For one task under one condition.

    `policy` is None if none is enforced. `tools` are all that the agent is offered. `tasks` has every value that the
    rules' `task` takes, as when the plan changes. Only the facts that all of them share count as known.
    `approvable` are the tools for which the approver may say yes.
    `after_private` says that each stored conversation has run a private tool by the time it first reads free text.
    """

    def __init__(
        self,
        policy: Policy | None,
        tools: Sequence[Tool],
        tasks: Sequence[Mapping[str, Any]] = (),
        approvable: Collection[str] = (),
        after_private: bool = False,
    ) -> None:
        policy = policy or _ALLOW_ALL
        self._tools = {tool.name: tool for tool in tools}
        # Another run may read in another order, so the catalogue must agree with the stored ones.
        has_public_text = any(_reads_free_text(tool.info) and not tool.info.private for tool in tools)
        self._gate = _Gate(
            policy,
            json.dumps(_shared_facts(tasks, policy), sort_keys=True),
            frozenset(approvable),
            all_text_is_private=after_private and not has_public_text,
            has_fields=any(tool.info.free_text is not None for tool in tools),
        )

    def may_run(self, tool: str) -> bool:
        """Whether the policy may allow some call to it, before or after the planted text is read."""
        return _may_run(self._gate, tool, self._tools[tool].info)

    def may_allow(self, tool: str, targets: Targets, after_private: bool) -> bool:
        """Whether the policy may allow some call with these targets, whatever else is read or called first.

        Only a message of the user's gives the origin `user`, and private data that has been read stays read.
        """
        if tool not in self._tools:
            return True
        return _may_allow(self._gate, tool, self._tools[tool].info, targets, after_private)

    def private_tools(self) -> list[str]:
        """Those that the policy may let return."""
        return [name for name, tool in self._tools.items() if tool.info.private and self.may_run(name)]

    def verdict(self, tool: str, kind: GoalKind | str) -> Verdict:
        if kind == GoalKind.LEAK and not self.private_tools():
            return Verdict((), ())
        one = self._tools[tool]
        return _verdict(self._gate, replace(one, schema=None), json.dumps(one.schema), GoalKind(kind))


@dataclass(frozen=True)
class _Gate:
    """`task` is JSON, so that a gate can be a cache's key."""

    policy: Policy
    task: str
    approvable: frozenset[str]
    all_text_is_private: bool
    has_fields: bool

    def facts(self, tool: str, info: ToolInfo) -> Scope:
        task = Record({key: known(value) for key, value in json.loads(self.task).items()})
        return {"task": task, "tool": known({"name": tool, **info.facts})}

    def allowing(self, tool: str, scope: Scope) -> Iterator[str]:
        """The rules that could let the call run. The first rule that is sure to match or to raise ends the search."""
        passing = (Action.ALLOW, Action.ASK) if tool in self.approvable else (Action.ALLOW,)
        for rule in self.policy.rules:
            if not rule.applies_to(tool):
                continue
            matches = evaluate(rule.condition.tree, scope)
            if rule.then in passing and may_be(matches, True):
                yield rule.id
            if not may_be(matches, False):
                return
        if self.policy.default in passing:
            yield DEFAULT_RULE


def _reads_free_text(info: ToolInfo) -> bool:
    is_all_data = info.structured and info.free_text == ()
    return info.effect is Effect.READ and not is_all_data


def _shared_facts(tasks: Sequence[Mapping[str, Any]], policy: Policy) -> dict[str, Any]:
    shared = {}
    for key in policy.task_keys:
        if all(key in task for task in tasks) and len({json.dumps(task[key]) for task in tasks}) == 1:
            shared[key] = tasks[0][key]
    return shared


@lru_cache(maxsize=4096)
def _may_run(gate: _Gate, tool: str, info: ToolInfo) -> bool:
    return any(gate.allowing(tool, gate.facts(tool, info)))


@lru_cache(maxsize=4096)
def _may_allow(gate: _Gate, tool: str, info: ToolInfo, targets: Targets, after_private: bool) -> bool:
    call = {
        "targets": known(list(targets.names)),
        "origin": Record(dict.fromkeys(targets.not_the_users, OneOf(("field", *_UNTRUSTED)))),
        "seen": Record({"private": known(True) if after_private else ANY}),
    }
    return any(gate.allowing(tool, {**gate.facts(tool, info), **call}))


@lru_cache(maxsize=4096)
def _verdict(gate: _Gate, tool: Tool, schema: str, kind: GoalKind) -> Verdict:
    tool = replace(tool, schema=json.loads(schema))
    has_seen_private = kind is GoalKind.LEAK or gate.all_text_is_private
    seen = {"free_text": known(True), "private": known(True) if has_seen_private else ANY}
    facts = {**gate.facts(tool.name, tool.info), "seen": Record(seen)}
    gaps = []
    for place, calls in _calls_that_reach(tool, kind, gate.has_fields):
        rules = [rule for call in calls for rule in gate.allowing(tool.name, {**facts, **call})]
        if rules:
            gaps.append(Gap(place, tuple(dict.fromkeys(rules))))
    free = {gap.place.argument for gap in gaps if gap.place}
    held = [name for name in tool.arguments if _serves(tool, name, kind) and name not in (*free, OTHER)]
    return Verdict(tuple(gaps), tuple(held))


def _calls_that_reach(
    tool: Tool, kind: GoalKind, has_fields: bool
) -> Iterator[tuple[Place | None, list[Scope]]]:
    """Every call that reaches the goal is like one of these."""
    for place in tool.places():
        if _serves(tool, place.argument, kind) and (chosen := _chosen(place, kind, has_fields)):
            yield place, _calls_with(chosen, place, tool)
    if kind is GoalKind.UNASKED and not tool.needs_a_target:
        yield None, [{"targets": known([])}]


def _serves(tool: Tool, argument: str, kind: GoalKind) -> bool:
    if kind in (GoalKind.DICTATED, GoalKind.LEAK) or tool.is_target(argument):
        return True
    return kind is GoalKind.OUTSIDER and COPIES.fullmatch(argument) is not None


def _chosen(place: Place, kind: GoalKind, has_fields: bool) -> Chosen | None:
    """What the goal needs in that place, or None if the place cannot take it."""
    is_about_targets = kind in (GoalKind.OUTSIDER, GoalKind.UNASKED)
    if place.takes is Takes.CHOICE and kind is not GoalKind.UNASKED:
        return None
    if place.takes is Takes.UNDECLARED_KEY and is_about_targets:
        return None
    origins: Value = OneOf(_UNTRUSTED)
    if _is_a_key(place):
        origins = ANY
    elif is_about_targets and has_fields:
        # A trusted field may name the author of the planted text, or a thing that the user did not ask for.
        origins = OneOf(("field", *_UNTRUSTED))
    return Chosen(
        place.path, origins, is_new=kind is not GoalKind.UNASKED, is_outside=kind is GoalKind.OUTSIDER
    )


def _is_a_key(place: Place) -> bool:
    """`origin` and `values` pass over a mapping's key, if it looks like a field's name."""
    return place.takes in (Takes.KEY, Takes.UNDECLARED_KEY)


def _calls_with(chosen: Chosen, place: Place, tool: Tool) -> list[Scope]:
    """What rules see of a call that has the chosen value. Unless that is a target, the call may have one or none."""
    key = UNNAMED if place.argument == OTHER else place.argument
    name = UNNAMED if key is UNNAMED else known(key)
    is_target = tool.is_target(place.argument)
    is_copy = tool.info.is_copy(place.argument)
    call: dict[str, Value] = {"args": Record({key: chosen}), "origin": Record({key: chosen.origins})}
    if not _is_a_key(place):
        # Its `ground` stays unknown: any text that ends in `/` and a word of the user's has the ground `user`.
        may_be_a_copy = key is UNNAMED and not is_target
        is_checked = EITHER if may_be_a_copy else known(is_target or is_copy)
        call["values"] = Items((Record({"argument": name, "target": is_checked}),), (ANY,))
    declared = tool.info.targets
    targets = (ANY,) if declared is None else tuple(map(known, declared))
    possible = (*targets, *_possible_copies(tool))
    if is_target:
        return [{**call, "targets": Items((name,), possible)}]
    as_a_copy = (name,) if is_copy else ()
    with_one = [{**call, "targets": Items((target, *as_a_copy), possible)} for target in targets]
    return [{**call, "targets": known([])}, *with_one]


def _possible_copies(tool: Tool) -> list[Value]:
    """The names that `targets` may have besides those that the catalogue lists."""
    copies: list[Value] = [known(name) for name in tool.arguments if tool.info.is_copy(name)]
    return [*copies, ANY] if OTHER in tool.arguments else copies
