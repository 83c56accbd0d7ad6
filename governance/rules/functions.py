"""The functions that a rule can call, by the types of their arguments."""

import math
import re
import string
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial, reduce
from itertools import pairwise
from typing import Any

import re2

from pairbench.governance.rules import times
from pairbench.governance.rules.datatypes import (
    NUMBERS,
    SECOND,
    TYPE_NAMES,
    Duration,
    Optional,
    RuleError,
    Timestamp,
    Type,
    UInt,
    in_range,
    type_of,
    wrong_types,
)
from pairbench.governance.rules.operators import BINARY, check_order, is_in
from pairbench.governance.rules.parsers import argv, host, under

Function = Callable[..., Any]
Overloads = dict[tuple[type, ...], Function]

_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_DOUBLE = re.compile(
    r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.ASCII | re.IGNORECASE
)
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "false", "False", "FALSE"), False),
}
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)


def named(name: str) -> Function:
    """The function, which picks an overload by the types of its arguments."""
    of_any_type = _OF_ANY_TYPE.get(name)
    overloads = _OVERLOADS.get(name, {})

    def call(*arguments: Any) -> Any:
        function = of_any_type or overloads.get(_types(arguments))
        if function is None:
            raise wrong_types(name, *arguments)
        try:
            return function(*arguments)
        except (ValueError, TypeError, OverflowError) as error:
            raise RuleError(f"{name}: {error}") from None

    return call


def _types(arguments: tuple[Any, ...]) -> tuple[type, ...]:
    # A macro may call a function for each of a great many items, and nearly always on text.
    if arguments and type(arguments[0]) is str:
        if len(arguments) == 1:
            return (str,)
        if len(arguments) == 2 and type(arguments[1]) is str:
            return (str, str)
    return tuple(map(type_of, arguments))


def _same(value: Any) -> Any:
    return value


def _to_integer(kind: type, value: str | float) -> int:
    if isinstance(value, str) and not _INTEGER.fullmatch(value):
        raise RuleError("the text is not a whole number")
    return in_range(int(value), kind)


def _to_double(text: str) -> float:
    if not _DOUBLE.fullmatch(text):
        raise RuleError("the text is not a number")
    return float(text)


def _to_bool(text: str) -> bool:
    if text not in _BOOLEANS:
        raise RuleError("the text is neither true nor false")
    return _BOOLEANS[text]


def _double_text(number: float) -> str:
    if math.isnan(number):
        return "NaN"
    return str(number) if math.isinf(number) else f"{Decimal(repr(number)):f}".removesuffix(".0")


@lru_cache(maxsize=256)
def _pattern(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise RuleError(f"the pattern is not valid RE2: {error.args[0].decode(errors='replace')}") from None


def _matches(text: str, pattern: str) -> bool:
    return _pattern(pattern).search(text.encode()) is not None


def _slice(items: Any, start: int, end: int | None = None) -> Any:
    end = len(items) if end is None else end
    if not 0 <= start <= end <= len(items):
        raise RuleError("the position is out of range")
    return items[start:end]


def _index_of(text: str, part: str, start: int = 0) -> int:
    found: int = _slice(text, start).find(part)
    return found if found < 0 else start + found


def _last_index_of(text: str, part: str, start: int) -> int:
    return text.rfind(part, 0, len(_slice(text, 0, start)) + len(part))


def _split(text: str, separator: str, most: int = -1) -> list[str]:
    if most == 0:
        return []
    if separator:
        return text.split(separator, most - 1)
    if 0 < most < len(text):
        return [*text[: most - 1], text[most - 1 :]]
    return list(text)


def _distinct(items: list[Any]) -> list[Any]:
    kept: list[Any] = []
    # Only values that share a bucket can be equal.
    buckets: dict[object, list[Any]] = {}
    for item in items:
        bucket = buckets.setdefault(None if isinstance(item, list | dict | Optional) else item, [])
        if not is_in(item, bucket):
            bucket.append(item)
            kept.append(item)
    return kept


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise RuleError("the depth is negative")
    flat = []
    for item in items:
        flat += _flatten(item, depth - 1) if depth and isinstance(item, list) else [item]
    return flat


def _listed(arguments: tuple[Any, ...]) -> list[Any]:
    """`max([a, b])` and `max(a, b)` mean the same."""
    is_one_list = len(arguments) == 1 and isinstance(arguments[0], list)
    return list(arguments[0] if is_one_list else arguments)


def _in_order(order: Function, *arguments: Any) -> Any:
    items = _listed(arguments)
    for left, right in pairwise(items):
        check_order("<", left, right)
    return order(items)


def _sum(*arguments: Any) -> Any:
    items = _listed(arguments)
    kinds = set(map(type_of, items))
    if kinds == {Duration}:
        return reduce(BINARY["+"], items)
    if not kinds.issubset(NUMBERS):
        raise RuleError("it takes numbers, or durations")
    return sum(items)


def _value(optional: Optional) -> Any:
    if not optional.held:
        raise RuleError("there is none")
    return optional.held[0]


def _for_each(function: Function, *kinds: type) -> Overloads:
    """A function of one argument, of any of these types."""
    return {(kind,): function for kind in kinds}


def _time_part(name: str) -> Overloads:
    part = partial(times.timestamp_part, name)
    overloads: Overloads = {(Timestamp,): part, (Timestamp, str): part}
    if name in times.DURATION_PARTS:
        overloads[(Duration,)] = times.DURATION_PARTS[name]
    return overloads


_OF_ANY_TYPE: dict[str, Function] = {
    "host": host,
    "under": under,
    "argv": argv,
    "dyn": _same,
    "type": lambda value: Type(TYPE_NAMES[type_of(value)]),
    "min": partial(_in_order, min),
    "max": partial(_in_order, max),
    "sum": _sum,
}
_OVERLOADS: dict[str, Overloads] = {
    "size": _for_each(len, str, bytes, list, dict),
    # Text
    "contains": {(str, str): str.__contains__},
    "startsWith": {(str, str): str.startswith},
    "endsWith": {(str, str): str.endswith},
    "matches": {(str, str): _matches},
    "lowerAscii": {(str,): lambda text: text.translate(_LOWER)},
    "upperAscii": {(str,): lambda text: text.translate(_UPPER)},
    "trim": {(str,): str.strip},
    "split": {(str, str): _split, (str, str, int): _split},
    "replace": {(str, str, str): str.replace, (str, str, str, int): str.replace},
    "substring": {(str, int): _slice, (str, int, int): _slice},
    "charAt": {(str, int): lambda text, position: _slice(text, position)[:1]},
    "indexOf": {(str, str): _index_of, (str, str, int): _index_of},
    "lastIndexOf": {(str, str): str.rfind, (str, str, int): _last_index_of},
    # Lists
    "first": _for_each(lambda items: Optional(list(items[:1])), list, str),
    "last": _for_each(lambda items: Optional(list(items[-1:])), list, str),
    "join": {(list,): "".join, (list, str): lambda items, separator: separator.join(items)},
    "sort": {(list,): partial(_in_order, sorted)},
    "reverse": _for_each(lambda items: items[::-1], list, str),
    "distinct": {(list,): _distinct},
    "flatten": {(list,): _flatten, (list, int): _flatten},
    "slice": {(list, int, int): _slice, (str, int, int): _slice},
    # Times
    "timestamp": {
        (str,): times.timestamp,
        (int,): lambda seconds: Timestamp(seconds * SECOND),
        (Timestamp,): _same,
    },
    "duration": {(str,): times.duration, (Duration,): _same},
    **{name: _time_part(name) for name in times.TIMESTAMP_PARTS},
    # Types
    "bool": {(bool,): _same, (str,): _to_bool},
    "bytes": {(bytes,): _same, (str,): str.encode},
    "double": {**_for_each(float, *NUMBERS), (str,): _to_double},
    "int": {
        **_for_each(partial(_to_integer, int), *NUMBERS, str),
        (Timestamp,): lambda time: time.nanoseconds // SECOND,
    },
    "uint": _for_each(partial(_to_integer, UInt), *NUMBERS, str),
    "string": {
        **_for_each(str, str, int, UInt),
        (bool,): lambda flag: str(flag).lower(),
        (float,): _double_text,
        (bytes,): bytes.decode,
        (Timestamp,): times.timestamp_text,
        (Duration,): times.duration_text,
    },
    # Optionals. The evaluator has `or` and `orValue`, which may leave their second argument unevaluated.
    "hasValue": {(Optional,): lambda optional: bool(optional.held)},
    "value": {(Optional,): _value},
}
NAMES = frozenset({*_OF_ANY_TYPE, *_OVERLOADS})
