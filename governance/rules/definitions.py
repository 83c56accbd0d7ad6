"""A policy's `let`: names for expressions. They are written out before a rule is compiled, so its tree has none."""

import re
from collections.abc import Mapping
from typing import Any

from pairbench.governance.rules.datatypes import NAMED_TYPES
from pairbench.governance.rules.expressions import MAX_LENGTH, VARIABLES, compiled
from pairbench.governance.rules.parameters import PARAMS, with_parameter_names, with_values
from pairbench.governance.rules.syntax import parse, variable_places
from pairbench.governance.rules.tree import Macro, paths_read, walk

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_TAKEN = {*VARIABLES, *NAMED_TYPES, "true", "false", "null", "in"}


class Definitions:
    """Each may use those before it. Raises a ValueError that starts with the name at fault."""

    def __init__(self, sources: Mapping[str, str], params: Mapping[str, Any]) -> None:
        self.params = params
        self._texts: dict[str, str] = {}
        for name, source in sources.items():
            if name in _TAKEN or (params and name == PARAMS) or not _NAME.fullmatch(name):
                raise ValueError(f"{name!r} is taken, or is not a name such as last_order")
            try:
                compiled(self.written_out(source))
                # Parameters keep their names here, so that each rule shows which ones it reads.
                self._texts[name] = parse(self._without_names(source)).text
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None

    def written_out(self, source: str) -> str:
        """With each name's expression, and each parameter's value, in its place."""
        return with_values(self._without_names(source), self.params)

    def _without_names(self, source: str) -> str:
        """A source that cannot be parsed is given back, so that compiling it names the fault's true place."""
        if not self._texts or len(source) > MAX_LENGTH:
            return source
        try:
            tree = parse(source)
        except ValueError:
            return source
        if not any(path[0] in self._texts for path in paths_read(tree)):
            return source
        for node in walk(tree):
            if isinstance(node, Macro) and (node.variable in self._texts or node.variable in _TAKEN):
                raise ValueError(f"the name {node.variable!r} is taken; give {node.kind} another")
        for name, start in reversed(variable_places(source)):
            if name in self._texts:
                source = f"{source[:start]}({self._texts[name]}){source[start + len(name) :]}"
            if len(source) > MAX_LENGTH:
                raise ValueError(f"with its names written out, it has over {MAX_LENGTH:,} characters")
        return source

    def with_names(self, text: str) -> str:
        """A text that quotes parts of a rule, with the names put back."""
        text = with_parameter_names(text, self.params)
        for name, written in sorted(self._texts.items(), key=lambda entry: -len(entry[1])):
            if text == written:
                return name
            text = re.sub(rf"(?<!\w)\({re.escape(written)}\)", name, text)
            text = text.replace(f"({written})", f"({name})")
        return text
