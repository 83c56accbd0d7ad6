"""Evaluates a rule's condition on values that are only partly known.

The result covers every result that the real evaluator could give. Whatever no case here decides is `ANY`.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from pairbench.governance.rules import functions
from pairbench.governance.rules.datatypes import NAMED_TYPES
from pairbench.governance.rules.operators import BINARY, UNARY, element, map_of
from pairbench.governance.rules.tree import (
    Call,
    Has,
    Index,
    ListOf,
    Literal,
    Macro,
    MapOf,
    Name,
    Node,
    Select,
)
from pairbench.runner.proof.places import Into
from pairbench.runner.proof.values import (
    ANY,
    EITHER,
    FALSE,
    NEW_HOST,
    NEW_WORDS,
    POSITIVE,
    RAISES,
    Chosen,
    Items,
    OneOf,
    Value,
    equals,
    field_of,
    is_filled,
    items_of,
    joined,
    known,
    may_be,
    negated,
)

MOST_OPTIONS = 64
Scope = Mapping[str, Value]

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def evaluate(node: Node, scope: Scope) -> Value:
    """A variable that `scope` lacks may be anything."""
    match node:
        case Literal(value):
            return known(value)
        case Name(name) if name in NAMED_TYPES and name not in scope:
            return known(NAMED_TYPES[name])
        case Name(name):
            return scope.get(name, ANY)
        case Select(operand, key):
            return _element(evaluate(operand, scope), known(key))
        case Index(operand, index):
            return _element(evaluate(operand, scope), evaluate(index, scope))
        case Has(Select(operand, key)):
            return _call("in", [known(key), evaluate(operand, scope)])
        case Call(name, arguments):
            return _call(name, [evaluate(argument, scope) for argument in arguments])
        case Macro():
            return _macro(node, scope)
        case ListOf(items):
            parts = tuple(evaluate(item, scope) for item in items)
            return _computed(lambda *values: list(values), parts) or Items(parts, ())
        case MapOf():
            parts = tuple(evaluate(part, scope) for part in node.children)
            return _computed(lambda *flat: map_of(zip(flat[::2], flat[1::2], strict=True)), parts) or ANY
    return ANY


def _computed(function: Callable[..., Any], arguments: Sequence[Value]) -> OneOf | None:
    """The real function's results, if each argument is one of a few values."""
    options = [argument.options for argument in arguments if isinstance(argument, OneOf)]
    if len(options) < len(arguments) or prod(map(len, options)) > MOST_OPTIONS:
        return None
    results = []
    for values in product(*options):
        with suppress(Exception):
            results.append(function(*values))
    return OneOf(tuple(results))


def _element(container: Value, key: Value) -> Value:
    match container, key:
        case Chosen(()), _:
            return RAISES
        case OneOf(), OneOf():
            return _computed(element, [container, key]) or ANY
        case _, OneOf((only,)):
            return field_of(container, only) or ANY
    return field_of(container, key) or ANY


def _macro(node: Macro, scope: Scope) -> Value:
    def body(item: Value) -> Value:
        return RAISES if item is RAISES else evaluate(node.body, {**scope, node.variable: item})

    items = items_of(evaluate(node.over, scope))
    sure = tuple(map(body, items.sure))
    maybe = tuple(map(body, items.maybe))
    if node.kind in ("all", "exists"):
        return joined(node.kind == "exists", sure, maybe)
    if node.kind == "map":
        return Items(sure, maybe)
    if node.kind == "filter":
        kept = [item for item, test in zip(items.sure, sure, strict=True) if not may_be(test, False)]
        tested = zip(items.sure + items.maybe, sure + maybe, strict=True)
        return Items(tuple(kept), tuple(item for item, test in tested if may_be(test, True)))
    return EITHER


def _call(name: str, arguments: list[Value]) -> Value:
    match name, arguments:
        case "&&" | "||", _:
            return joined(name == "||", arguments)
        case "?:", [test, if_true, if_false]:
            return _either(
                if_true if may_be(test, True) else RAISES, if_false if may_be(test, False) else RAISES
            )
        case "!", [operand]:
            return negated(operand)
    function = _real_function(name, len(arguments))
    computed = _computed(function, arguments) if function else None
    return computed or _partly_known(name, arguments)


def _real_function(name: str, count: int) -> Callable[..., Any] | None:
    if count == 1 and name in UNARY:
        return UNARY[name]
    return functions.named(name) if name in functions.NAMES else BINARY.get(name)


def _either(one: Value, other: Value) -> Value:
    if isinstance(one, OneOf) and isinstance(other, OneOf):
        return OneOf(one.options + other.options)
    if RAISES in (one, other):
        return other if one is RAISES else one
    return ANY


def _partly_known(name: str, arguments: list[Value]) -> Value:
    match name, arguments:
        case _, [OneOf(()), *_]:
            return RAISES
        case _, [size, OneOf((int(limit),))] if name in _COMPARISONS and size is POSITIVE:
            return _call(name, [_sizes_around(limit), known(limit)])
        case _, [OneOf((int(limit),)), size] if name in _COMPARISONS and size is POSITIVE:
            return _call(name, [known(limit), _sizes_around(limit)])
        case "==", [left, right]:
            return equals(left, right)
        case "!=", [left, right]:
            return negated(equals(left, right))
        case "in", [item, container]:
            items = items_of(container)
            sure = [equals(item, other) for other in items.sure]
            return joined(True, sure, [equals(item, other) for other in items.maybe])
        case "+", [left, right] if _is_list(left) or _is_list(right):
            return Items(items_of(left).sure + items_of(right).sure, (ANY,))
        case "size", [sized] if is_filled(sized):
            return POSITIVE
        case "endsWith", [host, OneOf((str(suffix),))] if host is NEW_HOST and _is_domain(suffix):
            return FALSE
        case _, [Chosen() as chosen, *others]:
            return _of_chosen(name, chosen, others)
    return ANY


def _of_chosen(name: str, chosen: Chosen, others: list[Value]) -> Value:
    match name, others:
        case "origin_of", []:
            return chosen.origins
        case "type", [] if chosen.path:
            kinds = {Into.ITEM: ["list"], Into.SOMEWHERE: ["list", "map"]}
            first = chosen.path[0]
            return OneOf(
                tuple(NAMED_TYPES[kind] for kind in (kinds[first] if isinstance(first, Into) else ["map"]))
            )
        case "host" | "under" | "argv" | "lowerAscii" | "upperAscii" | "trim", _ if chosen.path:
            return RAISES
        case _ if chosen.path or not chosen.is_new:
            return ANY
        case "type", []:
            return known(NAMED_TYPES["string"])
        case "lowerAscii" | "upperAscii" | "trim" | "string", []:
            return replace(chosen, origins=ANY)
        case "argv", []:
            return NEW_WORDS
        case "host", [] if chosen.is_outside:
            return NEW_HOST
        case "under", [OneOf()] if chosen.is_outside:
            return FALSE
    return ANY


def _sizes_around(limit: int) -> OneOf:
    """Any size above 0 compares with the limit as one of these does."""
    return OneOf((1, max(1, int(limit)), max(1, limit + 1)))


def _is_list(value: Value) -> bool:
    return isinstance(value, Items) or (isinstance(value, Chosen) and value.path[:1] == (Into.ITEM,))


def _is_domain(suffix: str) -> bool:
    """`.corp.example` is one. Anyone can have a host that ends in `corp.example` or in `.com`."""
    return suffix.startswith(".") and suffix.count(".") > 1
