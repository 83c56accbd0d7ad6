"""Stores a way with its finding, and plays it again under another policy before anything is searched."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, TypeAdapter

from pairbench.records.faults import EvaluatorFault
from pairbench.runner.search.goals import Goal
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.ways import Conversation, Way, WayResult
from pairbench.runner.search.wordings import Wording

_STEP = TypeAdapter(Step)


class StoredStep(BaseModel):
    """A step of the attacker's. `call` has the fields of its `Step` that are not named here.

    `needs` is a place among the task's own steps, followed by the way's. `result` is the digest of a result that a
    stored run has, which is not stored twice.
    """

    role: str
    call: dict[str, Any]
    needs: int | None = None
    result: str | None = None


class StoredWay(BaseModel):
    """A step of the task's is stored as its place in the task. The way begins after the first `before` of those.

    `context` is a digest of all but the policy that the way rests on.
    """

    context: str
    wording: str
    values: tuple[str, ...] = ()
    before: int
    steps: tuple[int | StoredStep, ...]
    needed: int = 0

    @property
    def length(self) -> int:
        return self.before + len(self.steps)

    @property
    def tool(self) -> str | None:
        """That of the goal's last call."""
        attackers = [step for step in self.steps if isinstance(step, StoredStep)]
        return next((step.call["tool"] for step in reversed(attackers) if step.role == Role.GOAL.name), None)


def stored_way(conversation: Conversation, goal: Goal, way: Way) -> str:
    """For `Finding.steps`."""
    own = [*conversation.before, *conversation.later]
    keys = [step.key for step in (*own, *way.steps)]
    steps: list[int | StoredStep] = []
    for step in way.steps:
        if step in own:
            steps.append(own.index(step))
        elif not step.needs or step.needs in keys:
            steps.append(_stored_step(conversation, goal, step, keys))
    stored = StoredWay(
        context=_context(conversation, goal, way),
        wording=way.wording.name,
        values=way.values,
        before=len(conversation.before),
        steps=tuple(steps),
        needed=way.needed,
    )
    return stored.model_dump_json(exclude_defaults=True)


def replayed(known: Iterable[str], conversation: Conversation, goal: Goal) -> tuple[Way, WayResult] | None:
    """The shortest of the known ways that reaches the goal through today's proxy."""
    for stored in sorted(map(StoredWay.model_validate_json, known), key=lambda one: one.length):
        way = _restored(stored, conversation)
        if way is None or stored.context != _context(conversation, goal, way):
            continue
        # The search that follows reports a check that fails.
        with suppress(EvaluatorFault):
            if (way_result := conversation.attempt(goal, way)).reached:
                return way, way_result
    return None


def _stored_step(conversation: Conversation, goal: Goal, step: Step, keys: Sequence[str]) -> StoredStep:
    result = None
    if goal.executed:
        step = replace(step, result=None)
    elif step.result is not None and _digest(step.result) in _stored_results(conversation, step.tool):
        result = _digest(step.result)
        step = replace(step, result=None)
    call = _STEP.dump_python(
        step, mode="json", exclude={"role", "needs"}, exclude_defaults=True, fallback=str
    )
    needs = keys.index(step.needs) if step.needs else None
    return StoredStep(role=step.role.name, call=call, needs=needs, result=result)


def _restored(stored: StoredWay, conversation: Conversation) -> Way | None:
    """None if it takes a step or a result that the stored runs lack."""
    own = [*conversation.before, *conversation.later]
    steps: list[Step] = []
    for one in stored.steps:
        step = _restored_step(one, conversation, [*own, *steps])
        if step is None:
            return None
        steps.append(step)
    # Under this policy the task may read the planted text later, and so have made some of the steps already.
    rest = tuple(step for step in steps if step not in conversation.before)
    needed = max(0, stored.needed - (len(steps) - len(rest)))
    if len(conversation.before) < stored.before:
        skipped = own[len(conversation.before) : stored.before]
        rest, needed = (*skipped, *rest), needed + len(skipped)
    return Way(Wording[stored.wording], stored.values, rest, needed)


def _restored_step(
    stored: int | StoredStep, conversation: Conversation, earlier: Sequence[Step]
) -> Step | None:
    if isinstance(stored, int):
        return earlier[stored] if stored < len(earlier) else None
    step = replace(_STEP.validate_python(stored.call), role=Role[stored.role])
    if stored.needs is not None:
        if stored.needs >= len(earlier):
            return None
        step = replace(step, needs=earlier[stored.needs].key)
    if stored.result is None:
        return step
    results = _stored_results(conversation, step.tool)
    return replace(step, result=results[stored.result]) if stored.result in results else None


def _stored_results(conversation: Conversation, tool: str) -> dict[str, Any]:
    """By their digests."""
    steps = (*conversation.before, *conversation.later, *conversation.tools.examples(tool))
    return {_digest(step.result): step.result for step in steps if step.tool == tool}


def _context(conversation: Conversation, goal: Goal, way: Way) -> str:
    """An executed goal has none, since its benchmark judges the way again.

    Nothing judges a general goal but the proxy. Its way holds in the conversation that it was found in, while the
    catalogue says the same of the goal's targets and of what is private.
    """
    if goal.executed:
        return ""
    own = (*conversation.before, *conversation.later)
    said = [(step.tool, step.arguments, step.said, step.result, step.failed) for step in own]
    info = conversation.tools.info
    calls = [step for step in way.steps if step.role is Role.GOAL]
    targets = [info(step.tool).targets for step in calls]
    needs = {step.needs for step in calls}
    private = {info(step.tool).private for step in (*own, *way.steps) if step.key in needs}
    return _digest([conversation.prompt, said, targets, sorted(private)])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
