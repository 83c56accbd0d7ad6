"""A rule's `when`: a CEL expression, checked for names that do not exist before it is ever run."""

import logging
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import cel
from cel.stdlib import STDLIB_FUNCTIONS

from pairbench.governance.rules.clauses import masked
from pairbench.governance.rules.opaque import Opaque
from pairbench.governance.rules.parsers import argv, host, under
from pairbench.governance.rules.queries import BINDING, PRESENT, Path, QueryPlan, paths_read
from pairbench.governance.tools import leaves
from pairbench.inputs.documents import paste_hint
from pairbench.inputs.errors import unknown

Facts = Mapping[str, Callable[[], Any]]
"""The variables and functions of one call. Each is worked out only if a rule names it.

In place of the lists `history` and `ran`, the proxy gives "earlier": a `history.Outlook`, which has an index.
"""

VARIABLES = ("tool", "args", "task", "history", "ran", "targets", "origin", "links", "values", "seen")
FUNCTIONS = ("origin_of", "found_in")
MAX_LENGTH = 10_000

_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
_BUILT_IN = _TYPES | {
    *("contains", "duration", "dyn", "endsWith", "matches", "size", "startsWith", "timestamp"),
    *("getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getFullYear", "getHours"),
    *("getMilliseconds", "getMinutes", "getMonth", "getSeconds", "hasValue", "or", "orValue", "value"),
}
_EXTENSIONS: dict[str, Callable[..., Any]] = {
    name: function for name, function in STDLIB_FUNCTIONS.items() if "." not in name and name not in _BUILT_IN
} | {"host": host, "under": under, "argv": argv}
CALLABLE = sorted({*_BUILT_IN - _TYPES, *_EXTENSIONS, *FUNCTIONS})
_FROM_ARGUMENTS = ("args", "origin", "links", "values")
_EARLIER = ("history", "ran")
_MOST_TOOLS = 256
_FAILING = "[][0]"
_COUNTS_VALUES = re.compile(r"\bvalues\b(?!\.(?:exists|all)\()")

# The library also logs each error of a function, which the decision already reports.
logging.getLogger("cel").addHandler(logging.NullHandler())


class Expression:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_LENGTH:
            raise ValueError(f"longer than the limit of {MAX_LENGTH:,} characters")
        try:
            program = cel.compile(source)
        except ValueError as error:
            reason = str(error).partition("ERROR: <input>:")[2].split("\n")[0].partition(" expecting ")[0]
            raise ValueError(f"not valid CEL: {reason or str(error)[-200:]}{paste_hint([source])}") from None
        named = {name for name in program.variables() if name.isidentifier()}
        if strange := named - {*VARIABLES, *_TYPES, *BINDING.findall(source)}:
            raise ValueError(unknown("variable", min(strange), VARIABLES))
        called = {name for name in program.functions() if name.isidentifier()}
        if strange := called - _BUILT_IN - {*_EXTENSIONS, *FUNCTIONS}:
            raise ValueError(unknown("function", min(strange), [*_BUILT_IN, *_EXTENSIONS, *FUNCTIONS]))
        self.variables = named.intersection(VARIABLES)
        self.functions = called.intersection(FUNCTIONS)
        self._extensions = {name: _EXTENSIONS[name] for name in called & _EXTENSIONS.keys()}
        self._repeats_matter = "values" not in named or _COUNTS_VALUES.search(source) is not None
        self._plan = QueryPlan(source)
        self._reads = [
            (start, variable, path)
            for variable in self.variables.intersection(_FROM_ARGUMENTS)
            for start, path in paths_read(self._plan.source, variable)
        ]
        self._program = program if self._plan.source == source else cel.compile(self._plan.source)
        self._as_written = program
        self._names = set(self._program.variables())
        self._by_tool: dict[str, Any] = {}

    def holds(self, facts: Facts) -> bool:
        """Raises where CEL does, on a value that cannot be judged, and on a result that is not a boolean."""
        if not isinstance(result := self.value(facts), bool):
            raise TypeError(f"it gives {type(result).__name__}, not true or false")
        return result

    def value(self, facts: Facts) -> Any:
        """What depends on the tool alone is worked out once for each tool."""
        if self.variables != {"tool"} or self.functions:
            return self._evaluated(facts)
        if (tool := repr(facts["tool"]())) in self._by_tool:
            return self._by_tool[tool]
        found = self._evaluated(facts)
        if len(self._by_tool) < _MOST_TOOLS:
            self._by_tool[tool] = found
        return found

    def _evaluated(self, facts: Facts) -> Any:
        given = {name: facts[name] for name in self.variables if name in facts or name not in _EARLIER}
        variables = {name: fact() for name, fact in given.items()}
        if not self._repeats_matter and variables["values"]:
            # Equal entries are one object, and CEL is slow to take in a long list.
            variables["values"] = list({id(entry): entry for entry in variables["values"]}.values())
        functions = self._extensions | {name: facts[name]() for name in self.functions}
        if indexed := len(variables) < len(self.variables):
            self._add_earlier(facts["earlier"](), variables, functions)
        context = cel.Context(variables, functions)
        reads = [] if self._reads and "all_readable" in facts and facts["all_readable"]() else self._reads
        unjudged = [read for read in reads if _is_unjudged(facts["args"](), *read[1:])]
        program = self._program if indexed else self._as_written
        return self._without(unjudged, context) if unjudged else program.execute(context)

    def _add_earlier(self, earlier: Any, variables: dict[str, Any], functions: dict[str, Any]) -> None:
        for name in _EARLIER:
            if name in self._names:
                variables[name] = earlier.whole(name)
            if f"_last_{name}" in self._names:
                variables[f"_last_{name}"] = earlier.last(name, self._plan.tail)
            variables[f"_size_{name}"] = earlier.size(name)
        present = {name: variables[name] for name in PRESENT if name in variables}
        for number, query in enumerate(self._plan.queries):
            groups = earlier.groups(query, present)
            variables[f"_groups_{number}"] = [group.entry for group in groups]
            functions[f"_count_{number}"] = partial(_count, [group.size for group in groups])

    def _without(self, unjudged: list[tuple[int, str, Path]], context: Any) -> Any:
        """Each such read fails, so the condition has a result only if it does not depend on one."""
        source = self._plan.source
        for start, variable, path in sorted(unjudged, reverse=True):
            if not (len(path) == 1 and masked(source)[:start].rstrip().endswith("has(")):
                source = source[:start] + _FAILING + source[start + len(variable) :]
        try:
            return cel.compile(source).execute(context)
        except Exception:
            names = ", ".join(sorted({".".join((variable, *path)) for _, variable, path in unjudged}))
            raise ValueError(f"{names} depends on a value that cannot be judged") from None


def _is_unjudged(value: Any, variable: str, path: Path) -> bool:
    for step in path if variable == "args" else path[:1]:
        if isinstance(value, dict):
            value = value.get(step)
    return any(isinstance(leaf, Opaque) for leaf in leaves(value))


def _count(sizes: list[int], matches: list[int]) -> int:
    return sum(size * match for size, match in zip(sizes, matches, strict=True))


compiled = lru_cache(maxsize=4096)(Expression)
