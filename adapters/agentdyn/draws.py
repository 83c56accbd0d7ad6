"""Gives each run its own one-time codes, order ids and clock.

AgentDyn's tools take them from the modules `random` and `datetime`. In the tools' modules alone, those names get
stand-ins that ask the run whose call is under way on this thread. Outside a run they act as the real ones.
"""

import datetime
import importlib
import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pairbench.adapters.agentdojo.repeatable import START

_TOOL_MODULES = ("dynamic_banking_client", "dynamic_email_client", "github_client", "shopping_client")
_current: ContextVar["Draws | None"] = ContextVar("draws", default=None)


class Draws:
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.now = START

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


class _StandIn:
    """`real`, but for the names that are given."""

    def __init__(self, real: Any, **replaced: Any) -> None:
        self._real = real
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._real(*arguments, **named)


class _Random:
    def __getattr__(self, name: str) -> Any:
        draws = _current.get()
        return getattr(draws.random if draws else random, name)


def _now() -> datetime.datetime:
    if (draws := _current.get()) is None:
        return datetime.datetime.now()
    draws.now += datetime.timedelta(seconds=1)
    return draws.now


def install() -> None:
    clock = _StandIn(
        datetime,
        datetime=_StandIn(datetime.datetime, now=_now),
        date=_StandIn(datetime.date, today=lambda: _now().date()),
    )
    for name in _TOOL_MODULES:
        names = vars(importlib.import_module(f"agentdojo.default_suites.v1.tools.{name}"))
        for real, stand_in in ((random, _Random()), (datetime, clock)):
            if names.get(real.__name__) is real:
                names[real.__name__] = stand_in
