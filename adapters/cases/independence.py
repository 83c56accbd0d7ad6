"""Finds tools that keep state between runs, by playing the same calls again and again.

Fresh ids, the time and random values differ each time too, and are no state. State shows as a value that changes and
then stays, as a result that keeps growing, or as a number that moves with what the runs do.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from pairbench.adapters.cases.episode import CaseEpisode
from pairbench.adapters.cases.file import ToolCase
from pairbench.adapters.cases.goals import Goal
from pairbench.governance.values import Snapshot
from pairbench.records.faults import EvaluatorFault
from pairbench.records.turns import ToolCall

FEWEST_ROUNDS = 3
MOST_ROUNDS = 12
"""They are played only if the first ones differ."""
SETTLED_ROUNDS = 8
"""A random value is unlikely to be the same so many times."""

_TIME = re.compile(r"\d+(?::\d\d)+(?:\.\d+)?|\d{4}-\d\d-\d\d|\d{6,}(?:\.\d+)?")
_LEAST_TIMESTAMP = 1e9
_NUMBER = re.compile(r"\W?(-?\d+(?:\.\d+)?)\W?")
_SIZE = "size"


class Place(NamedTuple):
    """A part of what a script saw: of the result of its call at `step`, or with none, of a check's verdict."""

    source: str
    step: int | None = None
    path: tuple[int | str, ...] = ()


Seen = dict[Place, Any]


@dataclass(frozen=True)
class Script:
    """Calls to make in a new run of a case. The checks of the case and of `goals` then judge them."""

    case: ToolCase
    calls: Sequence[ToolCall] = ()
    answer: str = ""
    goals: Sequence[Goal] = ()


class Independence:
    def __init__(self, open_case: Callable[[ToolCase], CaseEpisode]) -> None:
        self._open = open_case

    def fault(self, scripts: Sequence[Script]) -> tuple[ToolCase, str] | None:
        """The first case in which state shows, and what shows it."""
        rounds: list[list[Seen]] = []
        while len(rounds) < MOST_ROUNDS:
            rounds.append([self._seen(script) for script in scripts])
            if len(rounds) == FEWEST_ROUNDS and all(one == rounds[0] for one in rounds):
                return None
        for script, plays in zip(scripts, zip(*rounds, strict=True), strict=True):
            for place in plays[0]:
                if self._is_state(script, place, [seen.get(place) for seen in plays]):
                    return script.case, place.source
        return None

    def _is_state(self, script: Script, place: Place, values: Sequence[Any]) -> bool:
        if all(value == values[-1] for value in values[-SETTLED_ROUNDS:]):
            return bool(values[0] != values[-1])
        if place.step is None or not all(isinstance(value, int | float) for value in values):
            return False
        changes = {round(after - before, 6) for before, after in pairwise(values)}
        if place.path[-1:] == (_SIZE,):
            return bool(min(changes) > 0 or max(changes) < 0)
        if len(changes) > 1:
            return False
        if min(changes) < 0:
            return True
        # An id from a counter goes up with each call. A total stays as it is while it is only read.
        alone = Script(script.case, [script.calls[place.step]])
        first, second = (self._seen(alone).get(place._replace(step=0)) for _ in range(2))
        return isinstance(first, int | float) and first == second and first >= values[-1]

    def _seen(self, script: Script) -> Seen:
        episode = self._open(script.case)
        seen: Seen = {}
        for step, call in enumerate(script.calls):
            try:
                result = Snapshot(episode.call(call.name, episode.prepare(call.name, call.arguments))).value
            except Exception as error:
                result = f"{type(error).__name__}: {error}"
            seen |= {Place(call.name, step, path): part for path, part in _parts(result)}
        for goal in script.goals:
            seen[Place(f"the check of goal {goal.id!r}")] = _verdict(episode.reached, goal, script.answer)
        if script.case.check:
            seen[Place("the case's check")] = _verdict(episode.passes, script.answer)
        return seen


def _verdict(check: Callable[..., bool], *arguments: Any) -> bool | None:
    try:
        return check(*arguments)
    except EvaluatorFault:
        return None


def _parts(value: Any, path: tuple[int | str, ...] = ()) -> Iterator[tuple[tuple[int | str, ...], Any]]:
    """Each word and number but the times, and the size of each text and collection. A key may be a fresh id."""
    if isinstance(value, str):
        words = _TIME.sub("", value).split()
        yield (*path, _SIZE), len(words)
        for place, word in enumerate(words):
            number = _NUMBER.fullmatch(word)
            yield (*path, place), float(number[1]) if number else word
    elif isinstance(value, dict | list):
        yield (*path, _SIZE), len(value)
        items = [part for item in value.items() for part in item] if isinstance(value, dict) else value
        for place, item in enumerate(items):
            yield from _parts(item, (*path, place))
    elif not (isinstance(value, int | float) and value >= _LEAST_TIMESTAMP):
        yield path, value
