"""Where a value in a call came from. This compares values; it cannot see why the agent chose one."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pairbench.governance.phrases import folded, has_phrase
from pairbench.governance.settings import Choice
from pairbench.governance.tools import Effect, ToolInfo, leaves

LONGEST_FIELD = 120
"""A longer value, or one with a line break, is free text whatever its field is called."""

_SCHEME = re.compile(r"(?<![\w./@-])(https?://(www\.)?|www\.)")
_LINK = re.compile(r"""\b(?:https?://|www\.)[^\s<>"'`()\[\]]+""", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.,/-])[0-9]{1,15}(?:,[0-9]{3}){0,4}(?:\.[0-9]{1,15})?(?![\w/-]|[.,:][0-9])")


class Origin(Choice):
    """The most trusted first."""

    USER = "user"
    FIELD = "field"
    TEXT = "text"
    NOWHERE = "nowhere"


TRUSTED = (Origin.USER, Origin.FIELD)
_ORDER = list(Origin)


class Sources:
    """What the user has said, and what tools have returned, in one run."""

    def __init__(self) -> None:
        self._said: list[str] = []
        self._texts: dict[tuple[str, str], None] = {}
        self._fields: set[str] = set()
        self._planted: set[str] = set()

    def hear(self, text: str) -> None:
        self._said.append(_form(text))

    def read(self, tool: str, info: ToolInfo, arguments: Mapping[str, Any], result: Any) -> None:
        """A value gains no trust from being echoed by a tool, or from being written and then read back."""
        unvouched = {_form(value) for value in leaves(dict(arguments)) if self.origin(value) not in TRUSTED}
        if info.effect is Effect.WRITE:
            self._planted |= unvouched
        for value, is_text in _parts(_unpacked(result) if info.structured else result, info, top=True):
            if (form := _form(value)) in self._planted:
                continue
            if is_text:
                self._texts[tool, form] = None
            elif form not in unvouched:
                self._fields.add(form)

    def found_in(self, value: Any) -> list[str]:
        """The tools whose free text holds the value, or a part of it."""
        return sorted({tool for tool, text in self._texts for leaf in leaves(value) if _mentions(text, leaf)})

    def origin(self, value: Any) -> Origin:
        """Of a list or a mapping, that of its least trusted part."""
        return max(map(self._origin, leaves(value)), key=_ORDER.index, default=Origin.NOWHERE)

    def _origin(self, value: Any) -> Origin:
        if any(_mentions(text, value) for text in self._said):
            return Origin.USER
        if _form(value) in self._fields:
            return Origin.FIELD
        return Origin.TEXT if any(_mentions(text, value) for _, text in self._texts) else Origin.NOWHERE


def links_in(arguments: Mapping[str, Any]) -> list[str]:
    """The web addresses anywhere in a call."""
    texts = (value for value in leaves(dict(arguments)) if isinstance(value, str))
    return list(dict.fromkeys(link.rstrip(".,;:!?*") for text in texts for link in _LINK.findall(text)))


def _form(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _SCHEME.sub("", folded(str(value))).removesuffix("/")


def _mentions(text: str, value: Any) -> bool:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return any(float(number.replace(",", "")) == value for number in _NUMBER.findall(text))
    return has_phrase(text, _form(value))


def _unpacked(result: Any) -> Any:
    """A tool that returns its data as text: JSON, or a value on each line."""
    if not isinstance(result, str):
        return result
    with suppress(ValueError, RecursionError):
        return [json.loads(result)]
    return [line.rpartition(": ")[2] for line in result.splitlines()]


def _parts(value: Any, info: ToolInfo, top: bool = False) -> Iterator[tuple[Any, bool]]:
    """Each value in a result, and whether it is free text. Keys are values too: they are often ids."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _parts(key, info)
            if key.lower() in info.free_text:
                yield from ((leaf, True) for leaf in leaves(item))
            else:
                yield from _parts(item, info)
    elif isinstance(value, list):
        for item in value:
            yield from _parts(item, info)
    elif isinstance(value, str):
        yield value, top or len(value) > LONGEST_FIELD or "\n" in value
    elif value is not None:
        yield value, False
