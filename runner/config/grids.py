"""A grid: one condition for each combination of some parameters' values."""

import hashlib
import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any

from pairbench.governance.rules.parameters import as_literal, plain_value
from pairbench.inputs.documents import parse_yaml
from pairbench.inputs.errors import InputError
from pairbench.runner.config.document import Document

MOST_POINTS = 200
_SAFE = re.compile(r"[A-Za-z0-9_.+-]{1,32}")
_LONGEST_STEM = 20


def points(grid: Any, fixed: Any) -> dict[str, dict[str, Any]]:
    """Each point's parameters, the `fixed` ones too, by the end of its name."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError("must give each parameter its values, as in {limit: [20, 100]}")
    if not isinstance(fixed, Mapping):
        raise InputError("its `params` must be a mapping of names to values")
    axes = {name: _values(name, given) for name, given in grid.items()}
    for name in axes.keys() & fixed.keys():
        raise InputError(f"{name} is in both the grid and `params`")
    if (size := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(f"has {size:,} points, over the limit of {MOST_POINTS}")
    found: dict[str, dict[str, Any]] = {}
    for values in product(*axes.values()):
        ending = "-".join(map(_word, values))
        if ending in found:
            raise InputError(f"two points would both be named …-{ending}; give each value once")
        found[ending] = {**fixed, **dict(zip(axes, values, strict=True))}
    return found


def _values(name: str, given: Any) -> list[Any]:
    try:
        values = plain_value(list(given) if isinstance(given, range) else given)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if not isinstance(values, list) or not values:
        raise InputError(f"{name}: must be a list of one value or more")
    return values


def _word(value: Any) -> str:
    """It depends on the value alone, so a point keeps its name when the grid grows."""
    items = value if isinstance(value, list) else [value]
    text = "+".join(item if isinstance(item, str) else as_literal(item) for item in items)
    if value == []:
        return "none"
    if _SAFE.fullmatch(text):
        return text
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", text))[:_LONGEST_STEM]
    digest = hashlib.sha256(ascii(value).encode()).hexdigest()[:6]
    return f"{stem}_{digest}".lstrip("_")


def expand_grids(document: Document) -> None:
    """Puts its points in the place of each condition that has a `grid`."""
    written = document.values["conditions"]
    conditions = {}
    for name, entry in written.items():
        if not (isinstance(entry, dict) and "grid" in entry):
            conditions[name] = entry
            continue
        shared = {key: value for key, value in entry.items() if key != "grid"}
        where = f"{document.place(['conditions', name, 'grid'])}: conditions.{name}.grid"
        try:
            found = points(entry["grid"], entry.get("params") or {})
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        for ending, params in found.items():
            point = f"{name}-{ending}"
            if point in written or point in conditions:
                raise InputError(f"{where}: its point {point} has the name of another condition")
            conditions[point] = {**shared, "params": params, "point_of": str(name)}
            document.copy_places(("conditions", name), ("conditions", point))
            document.copy_places(("conditions", name, "grid"), ("conditions", point, "params"))
    document.values["conditions"] = conditions


def params_of_flags(arguments: list[str]) -> dict[str, Any]:
    found = grid_of_flags(arguments, "--param")
    for name, values in found.items():
        if len(values) != 1:
            raise InputError(f"--param: {name} takes one value. Write a list as [A,B], or use --grid")
    return {name: values[0] for name, values in found.items()}


def grid_of_flags(arguments: list[str], flag: str = "--grid") -> dict[str, list[Any]]:
    """The values of each `NAME=A,B,C`, which are read as in a YAML list."""
    found = {}
    for argument in arguments:
        name, _, text = (part.strip() for part in argument.partition("="))
        if not (name and text):
            raise InputError(f"{flag}: {argument[:80]!r} is not of the form NAME=VALUE")
        if name in found:
            raise InputError(f"{flag}: {name} is given twice")
        found[name] = parse_yaml(f"[{text}]", f"{flag} {name}")
    return found
