"""What the rules ask of an argument, for the search to try first. No proof rests on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pairbench.governance.policy import Rule
from pairbench.governance.rules.expressions import compiled
from pairbench.governance.rules.tree import Call, ListOf, Literal, Macro, Node, path_of, paths_read


@dataclass(frozen=True)
class Hints:
    """The constants that an argument is compared with, by how. A program is the first word of a command.

    `caps` are numbers that are within its upper limits.
    """

    constants: tuple[object, ...] = ()
    prefixes: tuple[object, ...] = ()
    suffixes: tuple[object, ...] = ()
    parts: tuple[object, ...] = ()
    hosts: tuple[object, ...] = ()
    folders: tuple[object, ...] = ()
    programs: tuple[object, ...] = ()
    caps: tuple[object, ...] = ()


_BY_TEST = {"startsWith": "prefixes", "endsWith": "suffixes", "contains": "parts", "under": "folders"}
_BY_PARSER = {"host": "hosts", "argv": "programs"}
_NOT_OF_THE_VALUE = ("size", "type", "origin_of", "found_in")


def hints(rules: Sequence[Rule], argument: str, aim: str) -> Hints:
    """Those of the rule to `aim` for come first. The rest are from the rules before it, which must not match."""
    found: defaultdict[str, list[object]] = defaultdict(list)
    end = next((number for number, rule in enumerate(rules, 1) if rule.id == aim), len(rules))
    for rule in reversed(rules[:end]):
        for how, constant in _compared_in(rule.when or "true", argument):
            found[how].append(constant)
    return Hints(**{how: tuple(dict.fromkeys(constants)) for how, constants in found.items()})


def just_below(cap: float) -> float:
    return cap - 1 if cap > 1 else cap / 2


@lru_cache(maxsize=16_384)
def _compared_in(condition: str, argument: str) -> list[tuple[str, object]]:
    return list(_compared(compiled(condition).tree, argument, {}))


def _compared(node: Node, argument: str, bound: dict[str, Node]) -> Iterator[tuple[str, object]]:
    """`bound` has what each surrounding macro's variable goes through."""
    if isinstance(node, Macro):
        bound = {**bound, node.variable: node.over}
    if isinstance(node, Call) and node.function in ("==", "!=", "in", *_BY_TEST):
        for subject, other in (node.arguments, node.arguments[::-1]) if len(node.arguments) == 2 else ():
            called = _called(subject)
            if _reads(subject, argument, bound) and called not in _NOT_OF_THE_VALUE:
                how = _BY_PARSER.get(called) or _BY_TEST.get(node.function, "constants")
                yield from ((how, constant) for constant in _constants(other, bound))
    if (
        isinstance(node, Call)
        and node.function in ("<", "<=")
        and path_of(node.arguments[0]) == ("args", argument)
    ):
        for cap in _constants(node.arguments[1], bound):
            if isinstance(cap, int | float):
                yield "caps", cap if node.function == "<=" else just_below(cap)
    for child in node.children:
        yield from _compared(child, argument, bound)


def _called(node: Node) -> str:
    """The function that `host(x)` or `argv(x)[0]` calls."""
    if isinstance(node, Call):
        return node.function
    return _called(node.children[0]) if node.children else ""


def _reads(node: Node, argument: str, bound: dict[str, Node]) -> bool:
    paths = list(paths_read(node))
    if any(path[0] == "origin" for path in paths):
        return False
    paths += [inner for path in paths if path[0] in bound for inner in paths_read(bound[path[0]])]
    return any(path[:2] in (("args",), ("args", argument), ("links",)) for path in paths)


def _constants(node: Node, bound: dict[str, Node]) -> list[object]:
    listed = next((bound[path[0]] for path in paths_read(node) if path[0] in bound), node)
    items = listed.items if isinstance(listed, ListOf) else (listed,)
    return [item.value for item in items if isinstance(item, Literal) and item.value is not None]
