"""Evaluates a rule on the facts of one call: it reads no value that cannot be judged, and uses the history's index."""

from collections.abc import Callable, Mapping
from typing import Any

from pairbench.governance.rules.datatypes import RuleError
from pairbench.governance.rules.evaluator import Evaluator, Program, Scope, Slots
from pairbench.governance.rules.history import Group
from pairbench.governance.rules.opaque import Opaque
from pairbench.governance.rules.operators import element, is_in
from pairbench.governance.rules.queries import Query
from pairbench.governance.rules.tree import (
    Call,
    Has,
    Index,
    Literal,
    Macro,
    Name,
    Node,
    Path,
    Select,
    path_of,
)
from pairbench.governance.tools import leaves

Facts = Mapping[str, Callable[[], Any]]
"""The variables and functions of one call, in JSON's types. Each is worked out only if a rule comes to it.

In place of the lists `history` and `ran`, the proxy gives "earlier": a `history.Outlook`, which has an index.
"""

EARLIER = ("history", "ran")
_FROM_ARGUMENTS = ("args", "origin", "links", "values")


class FactScope(Scope):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.has_index = "earlier" in facts

    def __missing__(self, name: str) -> Any:
        if name in self._facts:
            self[name] = self._facts[name]()
        elif name in EARLIER:
            self[name] = self["earlier"].whole(name)
        elif name == "all_readable":
            self[name] = False
        else:
            raise RuleError(f"{name} is not known here")
        return self[name]


class FactEvaluator(Evaluator):
    def program(self, node: Node, slots: Slots) -> Program:
        path = path_of(node)
        if path and path[0] in _FROM_ARGUMENTS and path[0] not in slots:
            return _if_readable(path, Evaluator().program(node, slots))
        match node:
            # Whether a key is there does not depend on its value.
            case Has(Select(operand)) if path_of(operand)[:1] in (("args",), ("origin",)):
                return Evaluator().program(node, slots)
            case Macro("all" | "exists", Name("values") as over) if "values" not in slots:
                values = self.program(over, slots)
                return self.macro(node, lambda scope: _without_repeats(values(scope)), slots)
        return super().program(node, slots)


class IndexedEvaluator(FactEvaluator):
    """Asks the fact "earlier" for no more of `history` and `ran` than a test needs."""

    def program(self, node: Node, slots: Slots) -> Program:
        earlier = [name for name in EARLIER if name not in slots]
        match node:
            case Call("size", (Name(name),)) if name in earlier:
                return lambda scope: scope["earlier"].size(name)
            case Index(
                Name(name), Call("-", (Call("size", (Name(sized),)), Literal(int(back)) as literal))
            ) if name in earlier and sized == name and literal.kind is int and back > 0:
                return lambda scope: _from_the_end(scope["earlier"].last(name, back), back)
            case Call("in", (item, Name("ran"))) if "ran" in earlier:
                tool, tools = self.program(item, slots), _entries(Query("ran", ((),)))
                return lambda scope: is_in(tool(scope), tools(scope))
            case Macro("all" | "exists", Name(name)) if name in earlier:
                return self.macro(node, _entries(Query.of(node, slots)), slots)
            case Macro("exists_one", Name(name)) if name in earlier:
                count = self._count(node, slots)
                return lambda scope: count(scope) == 1
            case Call("size", (Macro("filter", Name(name)) as macro,)) if name in earlier:
                return self._count(macro, slots)
        return super().program(node, slots)

    def _count(self, macro: Macro, slots: Slots) -> Program:
        """How many entries pass the macro's test."""
        query = Query.of(macro, slots)
        tests = Macro("map", macro.over, macro.variable, macro.body, text=macro.text)
        results = self.macro(tests, _entries(query), slots)

        def count(scope: Scope) -> int:
            passed = results(scope)
            if not all(isinstance(result, bool) for result in passed):
                raise RuleError(f"the test of {macro.kind} gives neither true nor false")
            return sum(
                group.size for group, holds in zip(_groups(query, scope), passed, strict=True) if holds
            )

        return count


def _if_readable(path: Path, read: Program) -> Program:
    """The read fails if it rests on a value that cannot be judged, so a rule has a result only without it."""

    def guarded(scope: Scope) -> Any:
        if not scope["all_readable"]:
            if path not in scope:
                scope[path] = _is_readable(scope["args"], path)
            if not scope[path]:
                raise RuleError(f"{'.'.join(path)} depends on a value that cannot be judged")
        return read(scope)

    return guarded


def _is_readable(value: Any, path: Path) -> bool:
    for key in path[1:] if path[0] == "args" else path[1:2]:
        if isinstance(value, dict):
            value = value.get(key)
    return not any(isinstance(leaf, Opaque) for leaf in leaves(value))


def _without_repeats(values: Any) -> Any:
    """Equal entries of `values` are one object."""
    return values and list({id(entry): entry for entry in values}.values())


def _from_the_end(last: list[Any], back: int) -> Any:
    return element(last, len(last) - back)


def _entries(query: Query) -> Program:
    """One entry for each group that the query cannot tell apart."""
    return lambda scope: [group.entry for group in _groups(query, scope)]


def _groups(query: Query, scope: Scope) -> list[Group]:
    if query not in scope:
        paths = [path for _, path in query.equalities]
        # The index must not rule entries out by a value that cannot be judged.
        unreadable = {"args" for path in paths if path[0] == "args" and not _is_readable(scope["args"], path)}
        present = {path[0]: scope[path[0]] for path in paths if path[0] not in unreadable}
        scope[query] = scope["earlier"].groups(query, present)
    groups: list[Group] = scope[query]
    return groups
