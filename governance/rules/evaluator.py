"""Turns a syntax tree into a Python function that evaluates it as CEL."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from pairbench.governance.rules import functions
from pairbench.governance.rules.datatypes import NAMED_TYPES, Optional, RuleError, wrong_types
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

Scope = dict[Any, Any]
"""What one evaluation knows: variables and the caller's functions by name, and macros' variables by slot."""
Program = Callable[[Scope], Any]
Slots = Mapping[str, int]
"""The slot of each variable that a surrounding macro binds."""

FUNCTIONS = functions.NAMES | {"or", "orValue"}


class Evaluator:
    """A subclass may give some nodes a program of its own."""

    def program(self, node: Node, slots: Slots) -> Program:
        match node:
            case Literal(value):
                return lambda _: value
            case Name(name) if name in NAMED_TYPES and name not in slots:
                return lambda _: NAMED_TYPES[name]
            case Name(name):
                place = slots.get(name, name)
                return lambda scope: scope[place]
            case Select(operand, key):
                return _select(self.program(operand, slots), key)
            case Has(Select(operand, key)):
                return _has(self.program(operand, slots), key)
            case Index(operand, index):
                return _applied(element, [self.program(operand, slots), self.program(index, slots)])
            case Call():
                return self._call(node, slots)
            case Macro():
                return self.macro(node, self.program(node.over, slots), slots)
            case ListOf(items):
                return self._list(items, slots)
            case MapOf(entries):
                pairs = [(self.program(key, slots), self.program(value, slots)) for key, value in entries]
                return lambda scope: map_of((key(scope), value(scope)) for key, value in pairs)
        raise TypeError(f"not a node: {node!r}")

    def macro(self, node: Macro, over: Program, slots: Slots) -> Program:
        """The macro, on the items that `over` gives."""
        slot = max(slots.values(), default=0) + 1
        body = self.program(node.body, {**slots, node.variable: slot})
        kind = node.kind

        def each(scope: Scope) -> Iterator[Program]:
            """Yields the body once for each item, with that item in its slot."""
            items = over(scope)
            if not isinstance(items, list | dict):
                raise wrong_types(kind, items)
            for item in items:
                scope[slot] = item
                yield body

        def kept(scope: Scope) -> list[Any]:
            return [scope[slot] for test in each(scope) if _boolean(test(scope), kind)]

        programs: dict[str, Program] = {
            "all": lambda scope: _decided(False, kind, each(scope), scope),
            "exists": lambda scope: _decided(True, kind, each(scope), scope),
            "exists_one": lambda scope: len(kept(scope)) == 1,
            "filter": kept,
            "map": lambda scope: [value(scope) for value in each(scope)],
        }
        return programs[kind]

    def _list(self, items: Sequence[Node], slots: Slots) -> Program:
        constants = [item.value for item in items if isinstance(item, Literal)]
        if len(constants) == len(items):
            return lambda _: constants
        programs = [self.program(item, slots) for item in items]
        return lambda scope: [program(scope) for program in programs]

    def _call(self, node: Call, slots: Slots) -> Program:
        name = node.function
        arguments = [self.program(argument, slots) for argument in node.arguments]
        match arguments:
            case _ if name in ("&&", "||"):
                decisive = name == "||"
                return lambda scope: _decided(decisive, name, arguments, scope)
            case [test, if_true, if_false] if name == "?:":
                return lambda scope: if_true(scope) if _boolean(test(scope), name) else if_false(scope)
            case [optional, otherwise] if name in ("or", "orValue"):
                return _or(name, optional, otherwise)
            case [operand] if name in UNARY:
                return _applied(UNARY[name], [operand])
            case _ if name in BINARY:
                return _applied(BINARY[name], arguments)
            case _ if name in functions.NAMES:
                return _applied(functions.named(name), arguments)
        return lambda scope: scope[name](*[argument(scope) for argument in arguments])


def _decided(decisive: bool, name: str, operands: Iterable[Program], scope: Scope) -> bool:
    """`||` if true is decisive, or else `&&`. A decisive operand outweighs an error, wherever the two stand."""
    failure = None
    neutral = not decisive
    for operand in operands:
        try:
            value: object = operand(scope)
        except Exception as error:
            failure = failure or error
            continue
        if value is decisive:
            return decisive
        if value is not neutral:
            failure = failure or wrong_types(name, value)
    if failure:
        raise failure
    return neutral


def _boolean(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise wrong_types(name, value)
    return value


def _applied(function: Callable[..., Any], arguments: Sequence[Program]) -> Program:
    match arguments:
        case [only]:
            return lambda scope: function(only(scope))
        case [left, right]:
            return lambda scope: function(left(scope), right(scope))
    return lambda scope: function(*[argument(scope) for argument in arguments])


def _select(operand: Program, key: str) -> Program:
    def select(scope: Scope) -> Any:
        value = operand(scope)
        if not isinstance(value, dict):
            raise wrong_types(f".{key}", value)
        if key not in value:
            raise RuleError(f"no key {key!r}")
        return value[key]

    return select


def _has(operand: Program, key: str) -> Program:
    def has(scope: Scope) -> bool:
        value = operand(scope)
        if not isinstance(value, dict):
            raise wrong_types("has", value)
        return key in value

    return has


def _or(name: str, optional: Program, otherwise: Program) -> Program:
    def either(scope: Scope) -> Any:
        value = optional(scope)
        if not isinstance(value, Optional):
            raise wrong_types(name, value)
        if not value.held:
            return otherwise(scope)
        return value if name == "or" else value.held[0]

    return either
