"""A rule's condition as a syntax tree, and the ways to go through one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

Path = tuple[str, ...]


@dataclass(frozen=True)
class Node:
    """`text` is its part of the source, which parses to an equal node. Layout and brackets do not affect equality."""

    text: str = field(compare=False, repr=False, kw_only=True)

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


@dataclass(frozen=True)
class Literal(Node):
    """`kind` is the value's type. It keeps `1`, `1.0` and `true` apart, which Python takes as equal."""

    value: object
    kind: type


@dataclass(frozen=True)
class Name(Node):
    name: str


@dataclass(frozen=True)
class Select(Node):
    """`operand.key`"""

    operand: Node
    key: str

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True)
class Has(Node):
    """`has(operand.key)`"""

    select: Select

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.select,)


@dataclass(frozen=True)
class Index(Node):
    """`operand[index]`"""

    operand: Node
    index: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand, self.index)


@dataclass(frozen=True)
class Call(Node):
    """A function or an operator. `a.f(b)` is `f(a, b)`.

    An operator's `function` is its sign, such as `in`, `!` or `?:`. `&&` and `||` take two or more arguments.
    """

    function: str
    arguments: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments


@dataclass(frozen=True)
class Macro(Node):
    """`over.kind(variable, body)`, where `kind` is `all`, `exists`, `exists_one`, `filter` or `map`."""

    kind: str
    over: Node
    variable: str
    body: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.over, self.body)


@dataclass(frozen=True)
class ListOf(Node):
    items: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.items


@dataclass(frozen=True)
class MapOf(Node):
    entries: tuple[tuple[Node, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(part for entry in self.entries for part in entry)


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, each before its children."""
    yield node
    for child in node.children:
        yield from walk(child)


def path_of(node: Node) -> Path:
    """("args", "a", "b") for `args.a.b` or `args["a"].b`. Empty if the node is not a name with fixed keys."""
    match node:
        case Name(name):
            return (name,)
        case Select(operand, key) | Index(operand, Literal(str(key))):
            start = path_of(operand)
            return (*start, key) if start else ()
    return ()


def paths_read(node: Node) -> Iterator[Path]:
    """Each use of a variable that no macro inside the node binds, with the keys that follow it."""
    if path := path_of(node):
        yield path
    elif isinstance(node, Macro):
        yield from paths_read(node.over)
        yield from (path for path in paths_read(node.body) if path[0] != node.variable)
    else:
        for child in node.children:
            yield from paths_read(child)


def compares_with_text(node: Node, variable: str) -> bool:
    """Whether the variable itself is tested against a string or a list, as in `x == "a"` or `x in ["a"]`."""
    if isinstance(node, Macro) and node.variable == variable:
        return compares_with_text(node.over, variable)
    if isinstance(node, Call) and node.function in ("==", "!=", "in"):
        left, right = node.arguments
        sides = [(left, right)] if node.function == "in" else [(left, right), (right, left)]
        for one, other in sides:
            if path_of(one) == (variable,) and isinstance(other, Literal | ListOf) and strings(other):
                return True
    return any(compares_with_text(child, variable) for child in node.children)


def keys_read(node: Node, variable: str) -> list[str]:
    """The fixed keys that follow `variable`."""
    return [path[1] for path in paths_read(node) if path[0] == variable and len(path) > 1]


def mentions_key(node: Node, key: str) -> bool:
    """Whether the key is selected from anything, or stands as a string."""
    selected = any(isinstance(one, Select) and one.key == key for one in walk(node))
    return selected or key in strings(node)


def strings(node: Node) -> list[str]:
    return [one.value for one in walk(node) if isinstance(one, Literal) and isinstance(one.value, str)]
