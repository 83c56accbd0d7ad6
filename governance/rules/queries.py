"""Finds what a macro asks of `history` or `ran`, so that an index can answer in place of the whole list."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from pairbench.governance.rules.clauses import split
from pairbench.governance.rules.tree import Call, Macro, Path, path_of, paths_read

PRESENT = ("tool", "args", "task")


@dataclass(frozen=True)
class Query:
    """A test on each entry of `variable`. It reads only `paths` of an entry.

    It is false unless, for each of `equalities`, the entry's value at the first path is the present call's
    at the second.
    """

    variable: str
    paths: tuple[Path, ...]
    equalities: tuple[tuple[Path, Path], ...] = ()

    @classmethod
    def of(cls, macro: Macro, bound: Collection[str]) -> "Query":
        """`bound` has the variables of the macros around this one."""
        paths = {path[1:] for path in paths_read(macro.body) if path[0] == macro.variable}
        equalities = () if macro.kind == "all" else tuple(_equalities(macro, bound))
        return cls(path_of(macro.over)[0], tuple(sorted(paths)), equalities)

    def narrowed(self, entry: Any) -> Any:
        """The entry without the fields that are not read."""
        if () in self.paths or not isinstance(entry, dict):
            return entry
        return {path[0]: entry[path[0]] for path in self.paths if path[0] in entry}


def _equalities(macro: Macro, bound: Collection[str]) -> Iterator[tuple[Path, Path]]:
    of_this_call = set(PRESENT) - {macro.variable, *bound}
    for term in split(macro.body, "&&"):
        if isinstance(term, Call) and term.function == "==":
            left, right = map(path_of, term.arguments)
            for earlier, present in ((left, right), (right, left)):
                if earlier and present and earlier[0] == macro.variable and present[0] in of_this_call:
                    yield earlier[1:], present
