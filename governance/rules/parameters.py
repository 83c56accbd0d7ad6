"""A policy's `params`. Each value is written into the rules, so all that reads a rule sees a constant."""

import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from pairbench.governance.rules.expressions import MAX_LENGTH
from pairbench.governance.rules.syntax import parse, variable_places
from pairbench.governance.rules.tree import Macro, paths_read, walk
from pairbench.inputs.errors import unknown

PARAMS = "params"
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_READ = re.compile(r"params\s*\.\s*(\w+)", re.ASCII)
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "a text", list: "a list"}


def plain_value(value: Any) -> Any:
    """As a built-in type. Raises a ValueError if no parameter can hold it."""
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return kind(value)
    raise ValueError(f"must be a number, true or false, a text or a list, not {value!r:.60}")


def _checked(values: dict[str, Any]) -> dict[str, Any]:
    checked = {}
    for name, value in values.items():
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a name such as max_amount")
        try:
            checked[str(name)] = None if value is None else plain_value(value)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return checked


Parameters = Annotated[dict[str, Any], AfterValidator(_checked)]
"""None stands for a parameter with no value."""


def as_literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def overridden(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A value of another kind than its default is refused, since the rules would fail on it and block."""
    for name in given:
        if name not in defaults:
            raise ValueError(unknown_parameter(name, defaults))
    values = _checked(dict(given))
    for name, value in values.items():
        if value is None:
            raise ValueError(f"the parameter {name} is given no value")
        default = defaults[name]
        if default is not None and _KINDS[type(default)] != _KINDS[type(value)]:
            raise ValueError(
                f"the parameter {name} must be {_KINDS[type(default)]}, as its default is, not {as_literal(value):.60}"
            )
    return {**defaults, **values}


def unknown_parameter(name: str, known: Mapping[str, Any]) -> str:
    if not known:
        return f"unknown parameter {name!r}; no `params` are declared in the policy"
    return unknown("parameter", name, known)


def _constant(name: str, value: Any) -> str:
    """The comment lets an explanation put the name back."""
    return f"({as_literal(value)} // {PARAMS}.{name}\n)"


def with_values(source: str, values: Mapping[str, Any]) -> str:
    """A source that cannot be parsed is given back, so that compiling it names the fault's true place."""
    if PARAMS not in source or len(source) > MAX_LENGTH:
        return source
    try:
        tree = parse(source)
    except ValueError:
        return source
    if not any(path[0] == PARAMS for path in paths_read(tree)):
        return source
    if any(isinstance(node, Macro) and node.variable == PARAMS for node in walk(tree)):
        raise ValueError(f"the name {PARAMS!r} is taken; give the loop's variable another")
    for start in reversed([start for name, start in variable_places(source) if name == PARAMS]):
        if not (read := _READ.match(source, start)):
            raise ValueError("write a parameter as params.NAME")
        name = read[1]
        if name not in values:
            raise ValueError(unknown_parameter(name, values))
        if values[name] is None:
            raise ValueError(
                f"params.{name} has no value; give it a default, or set it where the policy is used"
            )
        source = source[:start] + _constant(name, values[name]) + source[read.end() :]
        if len(source) > MAX_LENGTH:
            raise ValueError(f"with its parameters written out, it has over {MAX_LENGTH:,} characters")
    return source


def with_parameter_names(text: str, values: Mapping[str, Any]) -> str:
    for name, value in values.items():
        text = text.replace(_constant(name, value), f"{PARAMS}.{name}")
    return text


def parameters_in(text: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are written into this part of a rule."""
    return {name: value for name, value in values.items() if _constant(name, value) in text}
