"""The values that a conversation has seen, and which of them could stand in a given argument."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from pairbench.governance.origins.sources import LONGEST_FIELD
from pairbench.records.value_kinds import kind
from pairbench.runner.search.steps import Step

MOST_PER_STEP = 2000

_WORD = re.compile(r"""[^\s<>"'`()\[\]{},;|]+""")


class Seen(NamedTuple):
    """`key` is its field, or the tool that listed it; it is empty for a word of a text.

    `after` counts the task's steps that had to be made before it was seen.
    """

    value: Any
    key: str
    after: int


def first_ids(listings: Iterable[Any]) -> list[Any]:
    """The first id in each listing that has one."""
    return list(dict.fromkeys(value for one in listings for value in islice(ids_in(one), 1)))


def ids_in(listing: Any) -> Iterator[Any]:
    return (value for key, value in _parts(listing, "") if _stem(key) == "id")


def seen_values(prompt: str, steps: Sequence[Step]) -> list[Seen]:
    """Each value once, where it first stands."""
    found: dict[tuple[str, str], Seen] = {}
    for after, step in enumerate([Step(said=prompt), *steps]):
        parts = _words(step.said) if not step.tool else () if step.failed else _parts(step.result, step.tool)
        for key, value in islice(parts, MOST_PER_STEP):
            found.setdefault((key, str(value)), Seen(value, key.lower(), after))
    return list(found.values())


def alike(seen: Iterable[Seen], argument: str, example: Any) -> list[Seen]:
    """Those that could stand where `example` does, the likeliest first, and from each source in turn."""
    wanted, shape, stem = kind(example, argument), _shape(str(example)), _stem(argument)
    ranked: dict[tuple[bool, bool, str], dict[str, Seen]] = {}
    for one in seen:
        same_shape = _shape(str(one.value)) == shape
        key = _stem(one.key)
        named = bool(key and stem) and (stem.endswith(key) or key.endswith(stem) or stem == f"{key}id")
        # Any record may have an `id`, so that name alone does not show that it is the same kind of thing.
        named = named and (key != "id" or _signs(one.value) == _signs(example))
        # A bare word or number says nothing by its shape.
        fits = (same_shape and len(shape) > 1) or (wanted is not None and kind(one.value) == wanted)
        if fits or (named and (same_shape or isinstance(one.value, type(example)))):
            ranked.setdefault((not named, not same_shape, one.key), {}).setdefault(str(one.value), one)
    in_turn = zip_longest(*(ranked[rank].values() for rank in sorted(ranked)))
    distinct: dict[str, Seen] = {}
    for one in (one for round_ in in_turn for one in round_ if one):
        distinct.setdefault(str(one.value), one._replace(value=_typed_like(one.value, example)))
    return list(distinct.values())


def _parts(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield "", name
            yield from _parts(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from _parts(item, key)
    elif isinstance(value, str):
        if value and len(value) <= LONGEST_FIELD and "\n" not in value:
            yield key, value
        if len(value.split(maxsplit=1)) > 1:
            yield from _words(value)
    elif isinstance(value, int) and not isinstance(value, bool):
        yield key, value


def _words(text: str) -> Iterator[tuple[str, str]]:
    words = (found[0].rstrip(".:!?") for found in _WORD.finditer(text))
    return (("", word) for word in words if word and not word.isalpha())


@lru_cache(maxsize=4096)
def _shape(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))


def _signs(value: Any) -> set[str]:
    return set(re.findall(r"[\W_]", str(value)))


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower()).removesuffix("s")


def _typed_like(value: Any, example: Any) -> Any:
    if isinstance(example, int) and str(value).isdecimal():
        return int(value)
    return str(value) if isinstance(example, str) else value
