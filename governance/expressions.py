"""A rule's `when`: a CEL expression, checked for names that do not exist before it is ever run."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import cel
from cel.stdlib import STDLIB_FUNCTIONS

from pairbench.governance.documents import paste_hint
from pairbench.governance.errors import unknown

Facts = Mapping[str, Callable[[], Any]]
"""The variables and functions of one call. Each is worked out only if a rule names it."""

VARIABLES = ("tool", "args", "task", "history", "ran", "targets", "origin", "links")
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
}
_BINDING = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)")


class Expression:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_LENGTH:
            raise ValueError(f"longer than the limit of {MAX_LENGTH:,} characters")
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            reason = str(error).partition("ERROR: <input>:")[2].split("\n")[0].partition(" expecting ")[0]
            raise ValueError(f"not valid CEL: {reason or str(error)[-200:]}{paste_hint([source])}") from None
        named = {name for name in self._program.variables() if name.isidentifier()}
        if strange := named - {*VARIABLES, *_TYPES, *_BINDING.findall(source)}:
            raise ValueError(unknown("variable", min(strange), VARIABLES))
        called = {name for name in self._program.functions() if name.isidentifier()}
        if strange := called - _BUILT_IN - {*_EXTENSIONS, *FUNCTIONS}:
            raise ValueError(unknown("function", min(strange), [*_BUILT_IN, *_EXTENSIONS, *FUNCTIONS]))
        self.variables = named.intersection(VARIABLES)
        self.functions = called.intersection(FUNCTIONS)
        self._extensions = {name: _EXTENSIONS[name] for name in called & _EXTENSIONS.keys()}

    def holds(self, facts: Facts) -> bool:
        """Evaluate it. Raises where CEL does, and on a result that is not a boolean."""
        variables = {name: facts[name]() for name in self.variables}
        functions = self._extensions | {name: facts[name]() for name in self.functions}
        result = self._program.execute(cel.Context(variables, functions))
        if not isinstance(result, bool):
            raise TypeError(f"it gives {type(result).__name__}, not true or false")
        return result


compiled = lru_cache(maxsize=4096)(Expression)
