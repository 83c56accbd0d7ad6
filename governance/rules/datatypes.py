"""CEL's values. JSON's types stand for themselves, so a rule reads a call's arguments without copying them."""

from dataclasses import dataclass
from types import NoneType
from typing import Any

SECOND = 10**9
"""In nanoseconds."""

_YEAR_1, _YEAR_10000 = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND
_LONGEST_DURATION = 315_576_000_000 * SECOND


class RuleError(ValueError):
    """An expression has no value. The agent may read the message."""


class UInt(int):
    """An unsigned integer, such as `1u`."""


@dataclass(frozen=True, order=True)
class Timestamp:
    """The nanoseconds since 1970 in UTC. It does not keep the offset that it was written with."""

    nanoseconds: int

    def __post_init__(self) -> None:
        if not _YEAR_1 <= self.nanoseconds < _YEAR_10000:
            raise RuleError("the time is out of range")


@dataclass(frozen=True, order=True)
class Duration:
    nanoseconds: int

    def __post_init__(self) -> None:
        if abs(self.nanoseconds) > _LONGEST_DURATION:
            raise RuleError("the duration is out of range")


@dataclass(frozen=True)
class Optional:
    """`held` has one value, or none."""

    held: list[Any]


@dataclass(frozen=True)
class Type:
    name: str


TYPE_NAMES: dict[type, str] = {
    NoneType: "null_type",
    bool: "bool",
    UInt: "uint",
    int: "int",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    Type: "type",
    Timestamp: "timestamp",
    Duration: "duration",
    Optional: "optional_type",
}
NAMED_TYPES = {
    name: Type(name) for kind, name in TYPE_NAMES.items() if kind not in (Timestamp, Duration, Optional)
}
"""The types that a rule can name, as in `type(args.to) == string`."""
NUMBERS = (int, UInt, float)


def type_of(value: object) -> type:
    """The key of `TYPE_NAMES` that the value belongs to."""
    if type(value) in TYPE_NAMES:
        return type(value)
    for kind in TYPE_NAMES:
        if isinstance(value, kind):
            return kind
    raise RuleError(f"a rule cannot read a {type(value).__name__}")


def wrong_types(function: str, *arguments: object) -> RuleError:
    names = " and ".join(TYPE_NAMES[type_of(argument)] for argument in arguments)
    return RuleError(f"`{function}` is not defined for {names or 'no arguments'}")


def in_range(number: int, kind: type = int) -> int:
    """The number as an int or a uint, both of 64 bits."""
    lowest = 0 if kind is UInt else -(2**63)
    if not lowest <= number < lowest + 2**64:
        raise RuleError(f"the number is out of range for {TYPE_NAMES[kind]}")
    return UInt(number) if kind is UInt else int(number)


def equal(left: Any, right: Any) -> bool:
    """As Python's `==`, except that `true` is not 1, at any depth."""
    if left != right:
        return False
    if isinstance(left, list):
        return all(map(equal, left, right))
    if isinstance(left, dict):
        return all(equal(value, right[key]) for key, value in left.items())
    if isinstance(left, Optional):
        return equal(left.held, right.held)
    return isinstance(left, bool) == isinstance(right, bool)
