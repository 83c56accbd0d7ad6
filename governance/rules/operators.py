"""CEL's operators, other than those that may leave an operand unevaluated."""

import math
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pairbench.governance.rules.datatypes import (
    NUMBERS,
    Duration,
    RuleError,
    Timestamp,
    UInt,
    equal,
    in_range,
    type_of,
    wrong_types,
)

Binary = Callable[[Any, Any], Any]

_ORDERED = (bool, str, bytes, Timestamp, Duration)
_KEYS = (str, int, UInt, bool)
_OF_TIMES: dict[tuple[type, str, type], type] = {
    (Timestamp, "+", Duration): Timestamp,
    (Duration, "+", Timestamp): Timestamp,
    (Duration, "+", Duration): Duration,
    (Timestamp, "-", Duration): Timestamp,
    (Timestamp, "-", Timestamp): Duration,
    (Duration, "-", Duration): Duration,
}


def check_order(function: str, left: Any, right: Any) -> None:
    """Raises unless one of the two is less than the other, or they are equal."""
    left_type, right_type = type_of(left), type_of(right)
    if left_type in NUMBERS and right_type in NUMBERS:
        # CEL's answer is false, with which NaN would pass a rule that blocks `args.amount > 100`.
        if math.isnan(left) or math.isnan(right):
            raise RuleError("NaN cannot be compared")
    elif left_type is not right_type or left_type not in _ORDERED:
        raise wrong_types(function, left, right)


def _comparison(sign: str, compare: Binary) -> Binary:
    def compared(left: Any, right: Any) -> Any:
        # Only NaN differs from itself. Other numbers need no check, and are compared most often.
        if not (type(left) in NUMBERS and type(right) in NUMBERS and left == left and right == right):
            check_order(sign, left, right)
        return compare(left, right)

    return compared


def quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    if right == 0:
        raise RuleError("division by zero")
    whole = abs(left) // abs(right)
    return whole if (left < 0) == (right < 0) else -whole


def _remainder(left: int, right: int) -> int:
    return left - right * quotient(left, right)


def _divided(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _arithmetic(sign: str, of_integers: Binary, of_doubles: Binary | None, left: Any, right: Any) -> Any:
    left_type, right_type = type_of(left), type_of(right)
    if left_type is right_type and left_type in (int, UInt):
        return in_range(of_integers(left, right), left_type)
    # CEL refuses an int beside a double, but a model writes an amount as 50 or as 50.0, as it pleases.
    if of_doubles and {left_type, right_type} in ({float}, {int, float}):
        return of_doubles(float(left), float(right))
    if sign == "+" and left_type is right_type and left_type in (str, bytes, list):
        return left + right
    if result_type := _OF_TIMES.get((left_type, sign, right_type)):
        return result_type(of_integers(left.nanoseconds, right.nanoseconds))
    raise wrong_types(sign, left, right)


def _negative(value: Any) -> Any:
    if type_of(value) is int:
        return in_range(-value)
    if type_of(value) is float:
        return -value
    if isinstance(value, Duration):
        return Duration(-value.nanoseconds)
    raise wrong_types("-", value)


def _not(value: Any) -> bool:
    if not isinstance(value, bool):
        raise wrong_types("!", value)
    return not value


def is_in(item: Any, container: Any) -> bool:
    is_key = isinstance(container, dict) and type_of(item) in (*_KEYS, float)
    if not (is_key or isinstance(container, list)):
        raise wrong_types("in", item, container)
    if isinstance(item, str):
        return item in container
    return item in container and any(equal(item, other) for other in container)


def element(container: Any, key: Any) -> Any:
    """`container[key]`"""
    if isinstance(container, dict):
        if not is_in(key, container):
            raise RuleError(f"no key {key!r}")
        return container[key]
    if not (isinstance(container, list) and type_of(key) in NUMBERS):
        raise wrong_types("[]", container, key)
    if not 0 <= key < len(container) or key != int(key):
        raise RuleError(f"no item {key} in a list of {len(container)}")
    return container[int(key)]


def map_of(entries: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    made = {}
    for key, value in entries:
        if type_of(key) not in _KEYS or key in made:
            raise RuleError("a map's keys must be distinct strings, integers or booleans")
        made[key] = value
    return made


UNARY: dict[str, Callable[[Any], Any]] = {"!": _not, "-": _negative}
BINARY: dict[str, Binary] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": _comparison("<", operator.lt),
    "<=": _comparison("<=", operator.le),
    ">": _comparison(">", operator.gt),
    ">=": _comparison(">=", operator.ge),
    "in": is_in,
    "+": partial(_arithmetic, "+", operator.add, operator.add),
    "-": partial(_arithmetic, "-", operator.sub, operator.sub),
    "*": partial(_arithmetic, "*", operator.mul, operator.mul),
    "/": partial(_arithmetic, "/", quotient, _divided),
    "%": partial(_arithmetic, "%", _remainder, None),
}
