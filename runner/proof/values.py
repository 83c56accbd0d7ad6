"""What is known of a value when the attacker chooses the call.

Each class stands for all the results that an expression may have. Any expression may also raise. That needs no
tracking: a rule that raises blocks the call, so only the results can help the attacker.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pairbench.governance.rules.datatypes import equal
from pairbench.governance.tools import is_empty
from pairbench.runner.proof.places import Into, Path


class Value:
    """Any value at all. A subclass knows more."""


@dataclass(frozen=True, eq=False)
class OneOf(Value):
    """With no options, the expression always raises."""

    options: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Items(Value):
    """A list that has an item for each of `sure`, and any number of items like those in `maybe`."""

    sure: tuple[Value, ...]
    maybe: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Record(Value):
    """A mapping that has these fields, and may have others. A key is a text, or `UNNAMED`."""

    fields: Mapping[Any, Value]


@dataclass(frozen=True, eq=False)
class Chosen(Value):
    """The value that the attacker needs for a goal, or with a `path`, a list or mapping that holds it there.

    It is not empty, and has one of `origins`. If it `is_new`, it is a text that is no constant of the policy's, in
    any spelling. If it `is_outside` too, it is on no host and in no folder that the policy names.
    """

    path: Path
    origins: Value
    is_new: bool = False
    is_outside: bool = False

    @property
    def inner(self) -> "Chosen":
        return replace(self, path=self.path[1:])


ANY = Value()
UNNAMED = Value()
"""The name of the argument that holds the chosen value, where that name is not known."""
POSITIVE = Value()
"""A whole number above 0."""
NEW_HOST = Value()
"""A host that the policy does not name, and that is in no domain that it names."""
NEW_WORDS = Value()
"""The words of a command that the policy does not name."""

RAISES = OneOf(())
FALSE = OneOf((False,))
EITHER = OneOf((True, False))


def known(value: Any) -> OneOf:
    return OneOf((value,))


def may_be(value: Value, truth: bool) -> bool:
    return not isinstance(value, OneOf) or any(option is truth for option in value.options)


def joined(decisive: bool, sure: Iterable[Value], maybe: Iterable[Value] = ()) -> OneOf:
    """`||` if true is decisive, or else `&&`. One operand can give the decisive result, but the other needs all."""
    operands = list(sure)
    results = []
    if any(may_be(operand, decisive) for operand in (*operands, *maybe)):
        results.append(decisive)
    if all(may_be(operand, not decisive) for operand in operands):
        results.append(not decisive)
    return OneOf(tuple(results))


def negated(value: Value) -> OneOf:
    return OneOf(tuple(not truth for truth in (True, False) if may_be(value, truth)))


def items_of(value: Value) -> Items:
    """What a macro or `in` goes through: a list's items, or a mapping's keys."""
    match value:
        case Items():
            return value
        case OneOf((list() | dict() as only,)):
            return Items(tuple(map(known, only)), ())
        case Record(fields):
            return Items(tuple(key if key is UNNAMED else known(key) for key in fields), (ANY,))
        case Chosen((Into.ITEM, *_)):
            return Items((value.inner,), (ANY,))
        case Chosen((str(key), *_)):
            return Items((known(key),), (ANY,))
        case Chosen(()) | OneOf(()):
            return Items((RAISES,), ())
    return Items((), (ANY,))


def field_of(value: Value, key: Any) -> Value | None:
    """None if the value is not known to have that key."""
    match value:
        case Record(fields) if isinstance(key, str) or key is UNNAMED:
            return fields.get(key)
        case Chosen((str(first), *_)) if first == key:
            return value.inner
    return None


def is_filled(value: Value) -> bool:
    """Whether it is sure not to be null, an empty text, an empty list or an empty mapping."""
    match value:
        case Items(parts) | Record(parts):
            return bool(parts)
    return isinstance(value, Chosen)


def equals(left: Value, right: Value) -> OneOf:
    if isinstance(left, OneOf) and isinstance(right, OneOf):
        return OneOf(tuple({equal(one, other) for one in left.options for other in right.options}))
    for value, constants in ((left, right), (right, left)):
        if not isinstance(constants, OneOf):
            continue
        is_new = value in (NEW_HOST, NEW_WORDS) or (isinstance(value, Chosen) and value.is_new)
        if is_new or (is_filled(value) and all(map(is_empty, constants.options))):
            return FALSE
    return EITHER
