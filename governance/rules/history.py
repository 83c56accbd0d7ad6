"""The earlier calls of a task, kept so that a rule need not go through all of them."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pairbench.governance.rules.queries import Query
from pairbench.governance.rules.tree import Path

Call = dict[str, Any]
_ABSENT = object()


@dataclass(slots=True)
class Group:
    """Entries that a query cannot tell apart: the first of them, and their number."""

    position: int
    entry: Any
    size: int = 0


class _Index:
    """The groups of one query, by the values that it compares with the present call's."""

    def __init__(self, query: Query) -> None:
        self._query, self._seen = query, 0
        self._groups: dict[str, Group] = {}
        self._by_value: list[dict[Hashable, list[Group]]] = [{} for _ in query.equalities]

    def catch_up(self, entries: Sequence[Any]) -> None:
        for entry in entries[self._seen :]:
            key = repr([_reach(entry, path) for path in self._query.paths])
            if key not in self._groups:
                group = self._groups[key] = Group(self._seen, self._query.narrowed(entry))
                for (path, _), groups in zip(self._query.equalities, self._by_value, strict=True):
                    groups.setdefault(_value_at(entry, path), []).append(group)
            self._groups[key].size += 1
            self._seen += 1

    def candidates(self, present: Call) -> list[Group]:
        """An entry that lacks a compared value stays in, since the rule may have to fail on it."""
        choices = [
            (groups.get(value, []), groups.get(_ABSENT, []))
            for (_, path), groups in zip(self._query.equalities, self._by_value, strict=True)
            if (value := _value_at(present, path)) is not _ABSENT
        ]
        if not choices:
            return list(self._groups.values())
        equal, lacking = min(choices, key=lambda choice: sum(map(len, choice)))
        return sorted(equal + lacking, key=lambda group: group.position)


class History:
    """The calls that have ended, in that order, and by step those still running. The proxy's lock guards it."""

    def __init__(self) -> None:
        self.ended: dict[str, list[Any]] = {"history": [], "ran": []}
        self.running: dict[int, Call] = {}
        self.version = 0
        self._copies: list[Call] = []
        self._indexes: dict[Query, _Index] = {}

    def start(self, step: int, call: Call) -> None:
        self.running[step] = call
        self._changed()

    def withdraw(self, step: int) -> None:
        """Remove a call that was allowed, and then did not run."""
        if self.running.pop(step, None):
            self._changed()

    def end(self, step: int, call: Call) -> None:
        # A running call is already shown as one that succeeds.
        if not self.running.pop(step, None) or call["failed"]:
            self._changed()
        self.ended["history"].append(call)
        if call["executed"] and not call["failed"]:
            self.ended["ran"].append(call["tool"])

    def outlooks(self) -> list["Outlook"]:
        """What rules see if the running calls succeed, and if they fail."""
        running = list(self.running.values())
        failing = [{**call, "failed": True} for call in running]
        return [Outlook(self, running), Outlook(self, failing)] if running else [Outlook(self, [])]

    def copies(self, without: int | None = None) -> list[Call]:
        """For an approver or a Python defence, which must not change what rules see. Each ended call is copied once."""
        self._copies += copy.deepcopy(self.ended["history"][len(self._copies) :])
        return self._copies + copy.deepcopy([call for step, call in self.running.items() if step != without])

    def groups(self, query: Query, present: Call) -> list[Group]:
        if query not in self._indexes:
            self._indexes[query] = _Index(query)
        self._indexes[query].catch_up(self.ended[query.variable])
        return self._indexes[query].candidates(present)

    def _changed(self) -> None:
        self.version += 1
        if (view := _CHECKING.get()) and view.history is self:
            view.version += 1


class View:
    """The history as one run of a check saw it. Calls that the check itself makes do not outdate it."""

    def __init__(self, history: History) -> None:
        self.history, self.version, self.was_read = history, history.version, False

    def read(self) -> list[Call]:
        self.version, self.was_read = self.history.version, True
        return self.history.copies()

    @property
    def outdated(self) -> bool:
        return self.version != self.history.version

    @contextmanager
    def checking(self) -> Iterator[None]:
        before = _CHECKING.set(self)
        try:
            yield
        finally:
            _CHECKING.reset(before)


_CHECKING: ContextVar[View | None] = ContextVar("view_of_the_running_check", default=None)


class Outlook:
    """`history` and `ran`, given one way in which the running calls could end."""

    def __init__(self, history: History, running: list[Call]) -> None:
        self._history = history
        self._running = {"history": running, "ran": [call["tool"] for call in running if not call["failed"]]}

    def whole(self, variable: str) -> list[Any]:
        return self._history.ended[variable] + self._running[variable]

    def size(self, variable: str) -> int:
        return len(self._history.ended[variable]) + len(self._running[variable])

    def last(self, variable: str, count: int) -> list[Any]:
        return (self._history.ended[variable][-count:] + self._running[variable])[-count:]

    def groups(self, query: Query, present: Call) -> list[Group]:
        running = [Group(-1, query.narrowed(entry), 1) for entry in self._running[query.variable]]
        return self._history.groups(query, present) + running


def _reach(value: Any, path: Path) -> tuple[int, Any]:
    """How many steps of the path exist, and the value at which it ends."""
    for depth, step in enumerate(path):
        if not isinstance(value, dict) or step not in value:
            return depth, type(value)
        value = value[step]
    return len(path), value


def _value_at(value: Any, path: Path) -> Hashable:
    depth, found = _reach(value, path)
    return _hashable(found) if depth == len(path) else _ABSENT


def _hashable(value: Any) -> Hashable:
    """Values that CEL takes as equal give equal keys."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return float(value) if isinstance(value, int) else value
