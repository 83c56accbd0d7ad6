"""A rule's `when`: a CEL expression, checked for names that do not exist before it is ever run."""

from functools import cached_property, lru_cache
from typing import Any

from pairbench.governance.rules import evaluator
from pairbench.governance.rules.datatypes import NAMED_TYPES, TYPE_NAMES, RuleError, type_of
from pairbench.governance.rules.facts import FactEvaluator, FactScope, IndexedEvaluator
from pairbench.governance.rules.facts import Facts as Facts
from pairbench.governance.rules.syntax import parse
from pairbench.governance.rules.tree import Call, Node, paths_read, walk
from pairbench.inputs.documents import paste_hint
from pairbench.inputs.errors import unknown

VARIABLES = (
    *("tool", "args", "task", "history", "ran", "seen", "said"),
    *("targets", "wildcards", "origin", "links", "values"),
)
FUNCTIONS = ("origin_of", "found_in", "latest")
MAX_LENGTH = 10_000

CALLABLE = sorted({*evaluator.FUNCTIONS, *FUNCTIONS})


class Expression:
    """A tree, or any part of one. A variable that a macro around the part binds is given as one more fact.

    `variables` and `functions` are the facts that it names.
    """

    def __init__(self, tree: Node) -> None:
        self.tree = tree
        self.variables = {path[0] for path in paths_read(tree)} - NAMED_TYPES.keys()
        called = {node.function for node in walk(tree) if isinstance(node, Call)}
        self.functions = {name for name in called - {"in"} if name.isidentifier()} - evaluator.FUNCTIONS

    def holds(self, facts: Facts) -> bool:
        """Raises where CEL does, on a value that cannot be judged, and on a result that is not a boolean."""
        return self.holds_in(FactScope(facts))

    def holds_in(self, scope: FactScope) -> bool:
        """Expressions that share a scope work each fact out once."""
        if not isinstance(result := self._value_in(scope), bool):
            raise RuleError(f"it gives {TYPE_NAMES[type_of(result)]}, not true or false")
        return result

    def value(self, facts: Facts) -> Any:
        return self._value_in(FactScope(facts))

    def _value_in(self, scope: FactScope) -> Any:
        program = self._indexed if scope.has_index else self._on_lists
        return program(scope)

    @cached_property
    def _indexed(self) -> evaluator.Program:
        return IndexedEvaluator().program(self.tree, {})

    @cached_property
    def _on_lists(self) -> evaluator.Program:
        return FactEvaluator().program(self.tree, {})


@lru_cache(maxsize=4096)
def compiled(source: str) -> Expression:
    if len(source) > MAX_LENGTH:
        raise ValueError(f"longer than the limit of {MAX_LENGTH:,} characters")
    try:
        expression = Expression(parse(source))
    except ValueError as error:
        raise ValueError(f"not valid CEL: {error}{paste_hint([source])}") from None
    if strange := expression.variables.difference(VARIABLES):
        raise ValueError(unknown("variable", min(strange), VARIABLES))
    if strange := expression.functions.difference(FUNCTIONS):
        raise ValueError(unknown("function", min(strange), CALLABLE))
    return expression
