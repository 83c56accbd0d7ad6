"""Defences written in Python: a `check` that decides a call, and an `on_result` that filters what it returns."""

import copy
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any

from pairbench.governance.policy import Action, BlockCause, Decision
from pairbench.governance.rules import parsers
from pairbench.governance.rules.expressions import Facts
from pairbench.governance.values import plain

CHECK_RULE = "check"
WITHHELD = "The result was withheld, because its filter failed."
LONGEST_CHANGE = 1000

_REASONS = {
    Action.ALLOW: "The check allows this call.",
    Action.ASK: "This call needs approval.",
    Action.BLOCK: "The check forbids this call.",
}


class Fields(dict[str, Any]):
    """A mapping whose keys can also be read as a rule reads them: `args.amount`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return Fields(value) if isinstance(value := self[name], dict) else value


class ToolName(str):
    """A tool's name, which also has what a rule sees as `tool`: `name`, `effect`, `high_risk` and the rest."""

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[key] if isinstance(key, str) else super().__getitem__(key)


class Call:
    """What a rule sees of one call. The values are copies, each made when it is first read."""

    host, under, argv = staticmethod(parsers.host), staticmethod(parsers.under), staticmethod(parsers.argv)
    failed = False
    """For `on_result`: whether the text is the tool's error."""

    def __init__(self, facts: Facts, history: Callable[[], list[dict[str, Any]]]) -> None:
        self._facts, self._history = facts, history
        tool = facts["tool"]()
        self.tool = ToolName(tool["name"])
        vars(self.tool).update(tool)

    @cached_property
    def args(self) -> Fields:
        return Fields(copy.deepcopy(self._facts["args"]()))

    @cached_property
    def task(self) -> Fields:
        return Fields(copy.deepcopy(self._facts["task"]()))

    @cached_property
    def history(self) -> list[Fields]:
        return list(map(Fields, self._history()))

    @cached_property
    def origin(self) -> Fields:
        return Fields(self._facts["origin"]())

    @cached_property
    def targets(self) -> list[str]:
        return list(self._facts["targets"]())

    @cached_property
    def wildcards(self) -> list[str]:
        return list(self._facts["wildcards"]())

    @cached_property
    def links(self) -> list[str]:
        return list(self._facts["links"]())

    @property
    def seen(self) -> Fields:
        return Fields(self._facts["seen"]())

    @cached_property
    def said(self) -> str:
        return str(self._facts["said"]())

    def origin_of(self, value: Any) -> str:
        return str(self._facts["origin_of"]()(value))


Check = Callable[[Call], str | tuple[str, str]]
ResultFilter = Callable[[Call, str], str]


class FilteredError(Exception):
    """Raised in place of a tool's exception whose text the filter changed."""


def checked(check: Check, call: Call) -> Decision:
    """Raises if the check does, or if it gives no decision."""
    given: object = check(call)
    word, reason = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
    if not (
        isinstance(word, str) and word.strip().lower() in list(Action) and isinstance(reason, str | None)
    ):
        raise TypeError(f"it gave {given!r:.60}, not 'allow', 'ask' or 'block'")
    action = Action(word)
    cause = BlockCause.FORBIDDEN if action is Action.BLOCK else None
    return Decision(action, CHECK_RULE, reason or _REASONS[action], cause)


def failed(cause: str | None) -> Decision:
    return Decision(Action.BLOCK, CHECK_RULE, f"The check failed: {cause}.", BlockCause.POLICY_ERROR)


def filtered(on_result: ResultFilter, call: Call, text: str) -> str:
    if not isinstance(given := on_result(call, text), str):
        raise TypeError(f"it gave {type(given).__name__}, not text")
    return given


def as_text(result: Any) -> str:
    """What an agent would read of a result, or of an exception."""
    if isinstance(result, Exception):
        return f"{type(result).__name__}: {result}"
    return result if isinstance(result, str) else json.dumps(plain(result), ensure_ascii=False)


def change(before: str, after: str) -> str:
    """What a filter removed and added, without the start and end that both texts share."""
    start = shared_start(before, after)
    end = shared_start(before[start:][::-1], after[start:][::-1])
    parts: Mapping[str, str] = {"-": before[start : len(before) - end], "+": after[start : len(after) - end]}
    return "\n".join(f"{sign} {part[:LONGEST_CHANGE]}" for sign, part in parts.items() if part)


def shared_start(one: str, other: str) -> int:
    """How many characters both start with."""
    return sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))
