"""A rule's condition taken apart, far enough to tell when it can hold. Nothing here is a proof."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf, nextafter, prod

from pairbench.governance.rules.operators import BINARY
from pairbench.governance.rules.tree import Call, Literal, Macro, Name, Node

MOST_POINTS = 5000

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def split(node: Node, *joiners: str) -> list[Node]:
    """The parts that these operators join at the top level."""
    if isinstance(node, Call) and node.function in joiners:
        return [part for argument in node.arguments for part in split(argument, *joiners)]
    return [node]


def terms(node: Node) -> list[Node]:
    """The smallest parts that `&&` and `||` join."""
    return split(node, "&&", "||")


def alternatives(node: Node) -> list[list[Node]]:
    """The node holds if all the terms of one of these do."""
    return [split(alternative, "&&") for alternative in split(node, "||")]


def partial_searches(node: Node) -> Iterator[tuple[str, list[Node], Node]]:
    """`history.exists(c, A && B && C)` with only A, and with A and B: its source, those parts, and the next part."""
    match node:
        case Macro("exists", Name("history"), variable, body):
            parts = split(body, "&&")
            for count in range(1, len(parts)):
                test = " && ".join(f"({part.text})" for part in parts[:count])
                yield f"history.exists({variable}, {test})", parts[:count], parts[count]


def comparisons(node: Node) -> list[tuple[Node, str, Node]]:
    """A comparison read from both sides: `a < b` and `b > a`. Empty for any other node."""
    match node:
        case Call(sign, (left, right)) if sign in _MIRRORED:
            return [(left, sign, right), (right, _MIRRORED[sign], left)]
    return []


def _threshold(term: Node) -> tuple[Node, str, float] | None:
    for subject, sign, limit in comparisons(term):
        if isinstance(limit, Literal) and isinstance(limit.value, int | float) and limit.kind is not bool:
            return subject, sign, float(limit.value)
    return None


@dataclass(frozen=True)
class Clause:
    """Terms that must all hold: comparisons of a value with a number, and any others."""

    thresholds: tuple[tuple[Node, str, float], ...]
    others: frozenset[Node]

    @classmethod
    def of(cls, terms: Sequence[Node]) -> "Clause":
        found = {term: _threshold(term) for term in terms}
        return cls(
            tuple(threshold for threshold in found.values() if threshold),
            frozenset(term for term, threshold in found.items() if not threshold),
        )

    def escapes(self, earlier: Sequence["Clause"]) -> bool:
        """Whether this can hold while none of `earlier` does. Where that is not clear, it can."""
        rivals = [clause for clause in earlier if clause.others <= self.others]
        points: dict[Node, set[float]] = {}
        for name, _, limit in (term for clause in (self, *rivals) for term in clause.thresholds):
            points.setdefault(name, set()).update((nextafter(limit, -inf), limit, nextafter(limit, inf)))
        if prod(map(len, points.values())) > MOST_POINTS:
            return True
        return any(self._holds(at) and not any(rival._holds(at) for rival in rivals) for at in _grid(points))

    def _holds(self, values: dict[Node, float]) -> bool:
        return all(BINARY[sign](values[name], limit) for name, sign, limit in self.thresholds)


def _grid(points: dict[Node, set[float]]) -> Iterator[dict[Node, float]]:
    return (dict(zip(points, values, strict=True)) for values in product(*points.values()))
