"""Masks a conversation's secrets, wherever it repeats them, in what is meant to be shared."""

import json
import random
import re
import string
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

from pairbench.records.secrets import PREFIX, Span, find_secrets, is_secret_name, named_value

T = TypeVar("T")

IDENTIFIERS = frozenset(
    {
        *("run_key", "pair_key", "benchmark", "benchmark_version", "suite", "task_id", "attack", "case"),
        *("injection_task", "model", "served_by", "judged_by", "condition", "batch", "goal", "id", "seen"),
        *("name", "tool", "rule_id", "block_rule", "block_tool", "bypass_tool", "error_type", "opened"),
        *("outcome", "detail", "decision", "effect", "recoverability", "approval_status", "block_cause"),
        *("model_kind", "ending", "recovery", "path_failure", "failure", "approval_calls", "basis", "inputs"),
        *("planned_tools", "plan_missed", "plan_needless_writes"),
    }
)
"""The fields of our own records that are counted or joined on, and so are never masked."""

_HEAD = 4
"""A shorter secret is masked only beside its name, since it would match anywhere by chance."""
_NEVER_BY_CHANCE = 12
_LONGEST_PIECE = 512
"""A longer secret is looked for in pieces, so that each comparison is short."""
_FEW_HEADS = 64
_DEEPEST_JSON = 100
_WITHOUT_PARTS = frozenset({type(None), bool, int, float})
_CUT_SHORT = re.compile(r"(.{6,200}?)(?:…|\.\.\.)")
_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-F]{2})\Z")


def numbered(number: int, _: str) -> str:
    """A number shows which secrets are equal. Unlike a hash, it cannot confirm a guess."""
    return f"[secret {number}]"


def stand_in(number: int, secret: str) -> str:
    """An invented value of the same form, for rules that test the form."""
    chance, prefix = random.Random(number), PREFIX.match(secret)
    kept = prefix[0] if prefix else ""

    def invented(char: str) -> str:
        if char.isdigit():
            return chance.choice("123456789")
        if char.isalpha():
            return chance.choice(string.ascii_uppercase if char.isupper() else string.ascii_lowercase)
        return char

    return kept + "".join(map(invented, secret[len(kept) :]))


def masked(value: T) -> T:
    return Secrets(value).mask(value)


@lru_cache(maxsize=4096, typed=True)
def masked_prose(text: str) -> str:
    """For our own sentences, and a user's settings. A report asks about the same cells many times."""
    return Secrets(text, is_prose=True).mask(text) if find_secrets(text, is_prose=True) else text


class Secrets:
    """Those of one conversation, which is given as any records, containers and texts."""

    def __init__(
        self, conversation: object, label: Callable[[int, str], str] = numbered, is_prose: bool = False
    ) -> None:
        self._label, self._is_prose = label, is_prose
        self._numbers: dict[str, int] = {}
        self._masked_texts: dict[str, str] = {}
        self._read: set[str] = set()
        self._learn(conversation)

    def __bool__(self) -> bool:
        return bool(self._numbers)

    @property
    def values(self) -> list[str]:
        return list(self._numbers)

    def mask(self, value: T) -> T:
        return cast(T, self._masked(value)) if self else value

    def _learn(self, conversation: object) -> None:
        waiting: list[tuple[Any, bool]] = [(conversation, False)]
        while waiting:
            value, is_named = waiting.pop()
            if is_named and (secret := _as_secret(value)):
                self._number(secret)
            elif isinstance(value, str):
                waiting += self._learn_text(value)
            elif type(value) not in _WITHOUT_PARTS:
                waiting += reversed([(part, named) for _, part, named in _parts(value, is_named)])

    def _learn_text(self, text: str) -> list[tuple[Any, bool]]:
        """Returns what is still to be read, if the text is JSON."""
        if text in self._read:
            return []
        self._read.add(text)
        if (data := _as_json(text)) is not None:
            return [(data, False)]
        for start, end in sorted(find_secrets(text, self._is_prose)):
            self._number(text[start:end])
        return []

    def _number(self, secret: str) -> int:
        return self._numbers.setdefault(secret, len(self._numbers) + 1)

    def _mask_of(self, secret: str) -> str:
        return self._label(self._number(secret), secret)

    def _masked(self, value: Any, is_named: bool = False, depth: int = 0) -> Any:
        if is_named and (secret := _as_secret(value)):
            text = str(value).replace(secret, self._mask_of(secret))
            return int(text) if isinstance(value, int) and text.isdigit() else text
        if isinstance(value, str) and not isinstance(value, Enum):
            if value not in self._masked_texts:
                self._masked_texts[value] = self._masked_text(value, depth)
            return self._masked_texts[value]
        if type(value) is int and str(value) in self._spellings and depth and len(str(value)) > _HEAD:
            return self._masked(value, True)
        if depth > _DEEPEST_JSON:
            return self._replaced(repr(value))
        if type(value) in _WITHOUT_PARTS:
            return value
        inner = depth + isinstance(value, Mapping | list)
        parts = {key: self._masked(part, named, inner) for key, part, named in _parts(value, is_named)}
        if isinstance(value, Mapping):
            return {self._masked_key(key): part for key, part in parts.items()}
        if isinstance(value, list | tuple):
            return list(parts.values()) if isinstance(value, list) else tuple(parts.values())
        return replace(value, **parts) if parts else value

    def _masked_key(self, key: Any) -> Any:
        """An argument keeps its name, even if that word is someone's password."""
        return self._replaced(key) if isinstance(key, str) and len(key) >= _NEVER_BY_CHANCE else key

    def _masked_text(self, text: str, depth: int) -> str:
        """JSON stays JSON."""
        if (data := _as_json(text)) is None:
            return self._replaced(text)
        changed = self._masked(data, depth=depth)
        return text if changed == data else json.dumps(changed, ensure_ascii=False)

    def _replaced(self, text: str) -> str:
        found = {span: text[slice(*span)] for span in find_secrets(text, self._is_prose)}
        found.update(self._repeats(text))
        pieces, at = [], 0
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if start >= at:
                pieces += [text[at:start], self._mask_of(found[start, end])]
            at = max(at, end)
        return "".join([*pieces, text[at:]])

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Each way to write a secret, and the secret."""
        others = {spelling: secret for secret in self._numbers for spelling in _spellings_of(secret)}
        spellings = others | {secret: secret for secret in self._numbers}
        return {
            spelling[at : at + _LONGEST_PIECE]: secret
            for spelling, secret in spellings.items()
            for at in range(0, len(spelling) - _HEAD + 1, _LONGEST_PIECE)
        }

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self._spellings)

    @cached_property
    def _lengths(self) -> dict[str, set[int]]:
        """Those of the spellings, by their first characters."""
        lengths = defaultdict(set)
        for spelling in self._spellings:
            lengths[spelling[:_HEAD]].add(len(spelling))
        return dict(lengths)

    def _repeats(self, text: str) -> Iterator[tuple[Span, str]]:
        for start in self._starts(text):
            for length in self._lengths[text[start : start + _HEAD]]:
                secret = self._spellings.get(text[start : start + length])
                end = min(start + length, len(text))
                if secret and (end - start >= _NEVER_BY_CHANCE or _stands_alone(text, start, end)):
                    yield (start, end), secret
            # An explanation quotes only the start of a long value.
            if cut := _CUT_SHORT.match(text, start):
                place = bisect_left(self._in_order, cut[1])
                for spelling in self._in_order[place : place + 1]:
                    if spelling.startswith(cut[1]):
                        yield cut.span(1), self._spellings[spelling]

    def _starts(self, text: str) -> Iterator[int]:
        """A search for each head is quickest, but with many its time would grow with their number."""
        if len(self._lengths) > _FEW_HEADS:
            yield from (at for at in range(len(text)) if text[at : at + _HEAD] in self._lengths)
            return
        for head in self._lengths:
            at = text.find(head)
            while at >= 0:
                yield at
                at = text.find(head, at + 1)


def _parts(value: Any, is_named: bool) -> Iterator[tuple[Any, Any, bool]]:
    """Each part's key, the part, and whether it has a secret's name."""
    if isinstance(value, Mapping):
        # Headers and variables are often listed as {name: ..., value: ...}.
        label = value.get("name") or value.get("key")
        for key, part in value.items():
            name = label if key == "value" else key
            yield key, part, isinstance(name, str) and is_secret_name(name)
    elif isinstance(value, list | tuple):
        yield from ((place, part, is_named) for place, part in enumerate(value))
    elif is_dataclass(type(value)):
        record: type = type(value)
        for name in _maskable_fields(record):
            yield name, getattr(value, name), False


@cache
def _maskable_fields(record: Any) -> list[str]:
    return [field.name for field in fields(record) if field.init and field.name not in IDENTIFIERS]


def _as_secret(value: Any) -> str | None:
    return named_value(str(value)) if isinstance(value, str | int) else None


def _as_json(text: str) -> Any:
    if not text.startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _spellings_of(secret: str) -> list[str]:
    """As it is in JSON, in Python, in a URL and out of one. A private key may be quoted line by line."""
    escaped = [json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1]]
    data = secret.encode(errors="replace")
    lines = [line for line in secret.splitlines() if len(line) >= _NEVER_BY_CHANCE]
    return [*escaped, quote(data, safe=""), quote_plus(data), unquote(secret), *lines]


def _stands_alone(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 3) : start], text[end : end + 1]
    goes_on_left = before[-1:].isascii() and before[-1:].isalnum() and not _ESCAPE.search(before)
    return not (goes_on_left or (after.isascii() and after.isalnum()))
