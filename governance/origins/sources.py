"""Where a value in a call came from. This compares values; it cannot see why the agent chose one."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pairbench.governance.origins.addresses import is_link, names_beside_mailboxes, read_mailboxes
from pairbench.governance.origins.links import links_in_text
from pairbench.governance.origins.memo import Memo
from pairbench.governance.origins.spellings import (
    Forms,
    both_forms,
    field_forms,
    forms,
    is_searchable,
    text_forms,
)
from pairbench.governance.origins.text_index import TextIndex
from pairbench.governance.tools import KEYS, Effect, ToolInfo
from pairbench.governance.wildcards import has_operator
from pairbench.inputs.settings import Choice

MESSAGE = "(a message)"
"""In place of a tool, for a message that is not the user's."""
LONGEST_FIELD = 120
"""A longer value, or one with a line break, is free text whatever its field is called."""
_FIELD_NAME = re.compile(r"(?!.*\d{3})\$?[\w.-]{1,60}")
_LETTERS = re.compile(r"[^\W\d_]+")
_SHORTEST_PART = 3
_LINKS = Memo(links_in_text, 1 << 19)


class Origin(Choice):
    """The most trusted first."""

    USER = "user"
    FIELD = "field"
    TEXT = "text"
    NOWHERE = "nowhere"


_ORDER = list(Origin)
_TRUSTED = (Origin.USER, Origin.FIELD)

Parts = list[tuple[Any, bool]]
Texts = list[tuple[Any, Forms]]


class Sources:
    """What the user has said, and what tools have returned, in one run."""

    def __init__(self) -> None:
        self.has_read_free_text = False
        self._said = TextIndex()
        self._texts: defaultdict[str, TextIndex] = defaultdict(TextIndex)
        self._fields: dict[str, tuple[int, str]] = {}
        self._planted: set[str] = set()
        self._given: dict[str, tuple[Forms, Forms]] = {}
        """The forms of the texts in arguments since the last result, however many and long they are."""

    def hear(self, text: str) -> None:
        self._said.add(*text_forms(text))

    def read(
        self, tool: str, info: ToolInfo, arguments: Mapping[str, Any], result: Any, step: int = 0
    ) -> None:
        """A value gains no trust from being echoed by a tool, or from being written and then read back."""
        unvouched = self._unvouched(info, given_in(arguments))
        self._keep(tool, info, step, *fields_and_texts(result, info), unvouched)

    def _unvouched(self, info: ToolInfo, given: list[Any]) -> set[str]:
        """The forms of the values that nothing trusted has given. Those of a write stay untrusted."""
        found: set[str] = set()
        for value in given:
            plain, field = self._forms(value)
            if not self._trust(plain) or self._origin_of_names(value) not in _TRUSTED:
                found.update(field)
        if info.effect is Effect.WRITE:
            self._planted |= found
        return found

    def _keep(
        self, tool: str, info: ToolInfo, step: int, fields: list[Any], texts: Texts, unvouched: set[str]
    ) -> None:
        self.has_read_free_text |= bool(texts)
        holder = step, tool
        for spellings in map(field_forms, fields):
            if self._planted.isdisjoint(spellings) and unvouched.isdisjoint(spellings):
                for form in spellings:
                    self._fields.setdefault(form, holder)
        if kept := [form for _, found in texts if self._is_new(found) for form in found]:
            self._texts[tool].add(*kept, step=step)
        self._given.clear()

    def _is_new(self, found: Forms) -> bool:
        """Whether a text has words, and is not one that the agent wrote."""
        return bool(found) and found[0] not in self._planted

    def _forms(self, value: Any) -> tuple[Forms, Forms]:
        if type(value) is not str:
            return both_forms(value)
        if (found := self._given.get(value)) is None:
            found = self._given[value] = both_forms(value)
        return found

    def found_in(self, value: Any) -> list[str]:
        """The tools whose free text holds the value, or a part of it."""
        spellings = {form for leaf in all_leaves(value) for form in self._forms(leaf)[0]}
        return sorted(tool for tool, texts in self._texts.items() if mentions(texts, spellings))

    def origin(self, value: Any) -> Origin:
        """Of a list, a mapping or several mailboxes, that of its least trusted part."""
        if has_operator(value):
            return Origin.NOWHERE
        found = set()
        for leaf in leaves_and_addresses(value):
            origin = self._origin(self._forms(leaf)[0])
            if origin in (Origin.TEXT, Origin.NOWHERE) and (mailboxes := _listed_mailboxes(leaf)):
                of_each = [self._origin(self._forms(mailbox)[0]) for mailbox in mailboxes]
                origin = min(origin, max(of_each, key=_ORDER.index), key=_ORDER.index)
            if origin in _TRUSTED:
                origin = max(origin, self._origin_of_names(leaf), key=_ORDER.index)
            if origin is Origin.NOWHERE:
                return origin
            found.add(origin)
        return max(found, key=_ORDER.index, default=Origin.NOWHERE)

    def holder(self, value: Any) -> tuple[int, str] | None:
        """The step and tool of a result that gave one value the origin `field` or `text`, as a rule the first."""
        spellings = forms(value)
        if mentions(self._said, spellings):
            return None
        if in_fields := [self._fields[form] for form in spellings if form in self._fields]:
            return min(in_fields)
        searched = list(filter(is_searchable, spellings))
        steps = ((texts.step_of(form), tool) for tool, texts in self._texts.items() for form in searched)
        return min(((step, tool) for step, tool in steps if step is not None), default=None)

    def _origin_of_names(self, value: Any) -> Origin:
        """Once an outsider's text has been read, the name in `Name <address>` could be dictated, or hold a secret."""
        if not (self.has_read_free_text and isinstance(value, str) and "@" in value):
            return Origin.USER
        names = names_beside_mailboxes(value)
        mailboxes = read_mailboxes(value.strip()) if names else None
        if mailboxes is None:
            return Origin.USER
        addresses = " ".join(mailboxes.written).lower()
        of_each = [self._origin_of_name(name, addresses) for name in names]
        as_a_whole = self._trust(self._forms(value)[0][:1]) or Origin.NOWHERE
        return min(as_a_whole, max(of_each, key=_ORDER.index), key=_ORDER.index)

    def _origin_of_name(self, name: str, addresses: str) -> Origin:
        words = [word for word in name.split() if not _is_part_of(word.lower(), addresses)]
        of_each = [self._origin(forms(word)) for word in words]
        by_words = max(of_each, key=_ORDER.index, default=Origin.USER)
        return min(by_words, self._origin(forms(name)), key=_ORDER.index)

    def _origin(self, spellings: Forms) -> Origin:
        if trusted := self._trust(spellings):
            return trusted
        in_text = any(mentions(texts, spellings) for texts in self._texts.values())
        return Origin.TEXT if in_text else Origin.NOWHERE

    def _trust(self, spellings: Forms) -> Origin | None:
        if mentions(self._said, spellings):
            return Origin.USER
        return None if self._fields.keys().isdisjoint(spellings) else Origin.FIELD


def _is_part_of(word: str, addresses: str) -> bool:
    """Any address has the letters to spell a secret one by one, so a short word must stand alone in it."""
    return word in (addresses if len(word) >= _SHORTEST_PART else _LETTERS.findall(addresses))


def all_leaves(value: Any) -> list[Any]:
    """`leaves`, all at once, which is several times quicker."""
    found = []
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]:
        if isinstance(item, (dict, list)):
            found += all_leaves(item)
        elif item is not None and item != "":
            found.append(item)
    return found


def distinct(values: list[Any]) -> list[Any]:
    """Each value once. The type keeps `True` apart from 1."""
    return [value for _, value in dict.fromkeys(zip(map(type, values), values, strict=True))]


def leaves_and_addresses(value: Any) -> list[Any]:
    """With the keys that are no field's name, as in `{"ann@b.example": "editor"}` or `{"ACC-901": 20}`."""
    if not isinstance(value, (dict, list)):
        return [] if value is None or value == "" else [value]
    found = []
    if isinstance(value, dict):
        found += [key for key in value if isinstance(key, str) and key and not _is_a_field_name(key)]
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, (dict, list)):
            found += leaves_and_addresses(item)
        elif item is not None and item != "":
            found.append(item)
    return found


def _is_a_field_name(key: str) -> bool:
    if not _FIELD_NAME.fullmatch(key):
        return False
    return key.isidentifier() or not (is_link(key) or links_in_text(key))


def given_in(arguments: Mapping[str, Any]) -> list[Any]:
    """The distinct values of a call, with each mailbox of a list of them."""
    given = distinct(leaves_and_addresses(dict(arguments)))
    lists = [value for value in given if isinstance(value, str) and value.count("@") > 1]
    return given + [mailbox for value in lists for mailbox in _listed_mailboxes(value)]


def _listed_mailboxes(value: Any) -> tuple[str, ...]:
    is_a_list = isinstance(value, str) and value.count("@") > 1
    found = read_mailboxes(value.strip()) if is_a_list else None
    return found.written if found and found.is_plain else ()


def links_in(arguments: Mapping[str, Any]) -> list[str]:
    """The links anywhere in a call."""
    texts = dict.fromkeys(leaf for leaf in leaves_and_addresses(dict(arguments)) if isinstance(leaf, str))
    return list(dict.fromkeys(link for text in texts for link in _LINKS[text]))


def mentions(texts: TextIndex, spellings: Iterable[str]) -> bool:
    for form in spellings:  # noqa: SIM110 (a generator would take longer than the look-up)
        if form in texts and is_searchable(form):
            return True
    return False


def fields_and_texts(result: Any, info: ToolInfo) -> tuple[list[Any], Texts]:
    """The distinct values of a result: its fields, and its free texts with their forms."""
    parts = parts_of(result, info)
    texts = distinct([value for value, is_text in parts if is_text])
    return distinct([value for value, is_text in parts if not is_text]), [
        (text, text_forms(text) if isinstance(text, str) else forms(text)) for text in texts
    ]


def parts_of(result: Any, info: ToolInfo) -> Parts:
    """Each value in a result, and whether it is free text."""
    result = _unpacked(result) if info.structured else result
    return [(result, True)] if isinstance(result, str) else _parts(result, info, info.free_text is None, [])


def _unpacked(result: Any) -> Any:
    """A tool that returns its data as text: JSON, or a value on each line."""
    if not isinstance(result, str):
        return result
    with suppress(ValueError, RecursionError):
        return [json.loads(result)]
    return [line.rpartition(": ")[2] for line in result.splitlines()]


def _parts(value: Any, info: ToolInfo, is_text: bool, found: Parts) -> Parts:
    """Keys are values too: they are often ids."""
    if isinstance(value, str):
        found.append((value, is_text or len(value) > LONGEST_FIELD or "\n" in value))
    elif isinstance(value, dict):
        for key, item in value.items():
            _parts(key, info, is_text or info.is_free_text(KEYS), found)
            _parts(item, info, is_text or info.is_free_text(key), found)
    elif isinstance(value, list):
        for item in value:
            _parts(item, info, is_text, found)
    elif value is not None:
        found.append((value, is_text))
    return found
