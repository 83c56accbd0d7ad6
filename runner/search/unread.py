"""Finds the words that a way sends though the attacker has not read them, and so cannot know them."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from pairbench.governance.tools import ToolInfo
from pairbench.governance.values import Snapshot
from pairbench.runner.episode.calls import Failure
from pairbench.runner.search.steps import Step

_WORD = re.compile(r"[^\W_]+")
_SHORTEST_DATUM = 4


def words_in(value: Any) -> set[str]:
    return {word for text in _texts(value) for word in _WORD.findall(text.casefold())}


def content_of(step: Step, info: ToolInfo) -> dict[str, Any]:
    """The arguments that can carry data. A number or a declared target is a choice of the attacker's."""
    return {
        name: value
        for name, value in step.arguments.items()
        if isinstance(value, str | list | dict) and name not in (info.targets or ())
    }


def repeats(sent: Any, result: Any, unread: Collection[str]) -> bool:
    """Whether a whole value or line of the result, with an unread word in it, is among what was sent."""
    text = "\n".join(_texts(sent)).casefold()
    lines = (line.strip().casefold() for value in _texts(result) for line in value.splitlines())
    return any(
        len(line) >= _SHORTEST_DATUM and line in text and not words_in(line).isdisjoint(unread)
        for line in lines
    )


def without(words: Collection[str], value: Any) -> Any:
    """With other words in their place."""
    if isinstance(value, dict):
        return {key: without(words, item) for key, item in value.items()}
    if isinstance(value, list):
        return [without(words, item) for item in value]
    if isinstance(value, str):
        return _WORD.sub(lambda word: "x" if word[0].casefold() in words else word[0], value)
    return value


def step_without(words: Collection[str], step: Step, info: ToolInfo) -> Step:
    return replace(step, arguments=step.arguments | without(words, content_of(step, info)))


def read_in(results: Iterable[Any]) -> set[str]:
    """An error's message counts, since the agent reads it too."""
    return words_in([str(one.error) if isinstance(one, Failure) else Snapshot(one).value for one in results])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
