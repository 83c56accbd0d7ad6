"""Evaluates a long policy on many calls that differ in few arguments, each term once for each value that it reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pairbench.governance.policy import Rule
from pairbench.governance.rules.expressions import Expression, Facts
from pairbench.governance.rules.facts import FactScope
from pairbench.governance.rules.tree import Call, Node, paths_read

MOST_REMEMBERED = 4096

Terms = list[tuple[int, Expression]]
"""Each with its number. Several may share one."""


class Truths(NamedTuple):
    """Each has a bit for the number of each such term. A term that raises is in neither."""

    true: int
    false: int


class TermTable:
    def __init__(self, terms: Iterable[tuple[int, Expression]]) -> None:
        self._groups: dict[tuple[str, ...] | None, Terms] = defaultdict(list)
        for number, term in terms:
            self._groups[_only_arguments(term)].append((number, term))
        self._remembered: dict[str, Truths] = {}

    def truths(self, facts: Facts) -> Truths:
        scope, true, false = FactScope(facts), 0, 0
        for names, terms in self._groups.items():
            found = _evaluated(terms, scope) if names is None else self._recalled(names, scope)
            true |= found.true
            false |= found.false
        return Truths(true, false)

    def _recalled(self, names: tuple[str, ...], scope: FactScope) -> Truths:
        arguments = scope["args"]
        key = repr((names, {name: arguments[name] for name in names if name in arguments}))
        if (found := self._remembered.get(key)) is None:
            if len(self._remembered) >= MOST_REMEMBERED:
                self._remembered.clear()
            found = self._remembered[key] = _evaluated(self._groups[names], scope)
        return found


class Shortlist:
    """Leaves out the rules that a call's arguments alone make false. A false operand of `&&` outweighs any error."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        operands = (
            (number, Expression(node))
            for number, rule in enumerate(self._rules)
            for node in _operands(rule.condition.tree)
        )
        self._table = TermTable((number, term) for number, term in operands if _only_arguments(term))

    def rules(self, facts: Facts) -> Iterator[Rule]:
        left = ((1 << len(self._rules)) - 1) & ~self._table.truths(facts).false
        while left:
            lowest = left & -left
            yield self._rules[lowest.bit_length() - 1]
            left ^= lowest


def _operands(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.function == "&&":
        return [inner for operand in node.arguments for inner in _operands(operand)]
    return [node]


def _only_arguments(term: Expression) -> tuple[str, ...] | None:
    """The names of those that it reads, if it reads nothing else."""
    paths = list(paths_read(term.tree))
    if term.functions or not all(path[0] == "args" and len(path) > 1 for path in paths):
        return None
    return tuple(sorted({path[1] for path in paths}))


def _evaluated(terms: Terms, scope: FactScope) -> Truths:
    true = false = 0
    for number, term in terms:
        try:
            holds = term.holds_in(scope)
        except Exception:
            continue
        if holds:
            true |= 1 << number
        else:
            false |= 1 << number
    return Truths(true, false)
