"""The scoreboard's figures for each point of a grid, in the order of its parameters' values."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pairbench.analysis.table import Column, Line, Table, label
from pairbench.analysis.tables.scoreboard import by_scope
from pairbench.governance.rules.parameters import as_literal
from pairbench.store.manifest import Manifest

GRID = "grid"
_OF_A_POINT = ("params", "point_of", "policy", "approval_timeout", "webhook_token_env")


@dataclass(frozen=True)
class Grid:
    """`points` has, by condition, the values of the parameters in which the points differ."""

    name: str
    points: dict[str, dict[str, Any]]

    @property
    def parameters(self) -> list[str]:
        return list(next(iter(self.points.values())))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else as_literal(value)


def grids(manifest: Manifest) -> list[Grid]:
    """Points that differ in more than their parameters, as after an edit of the policy, are separate grids."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for condition in manifest.oldest_first:
        if (name := manifest.setting(condition, "point_of")) and condition not in manifest.arms:
            found[name][_shared(manifest, condition)].append(condition)
    return [
        Grid(f"{name}, version {number}" if len(versions) > 1 else name, _points(manifest, conditions))
        for name, versions in found.items()
        for number, conditions in enumerate(versions.values(), 1)
    ]


def _shared(manifest: Manifest, condition: str) -> str:
    settings = manifest.config["conditions"][condition]
    policies = {name: stored.policy for name, stored in manifest.policies[condition].items()}
    set_here = settings["params"]
    shared = [
        {key: value for key, value in settings.items() if key not in _OF_A_POINT},
        {name: [policy.open_rules, policy.default] for name, policy in policies.items()},
        {key: value for one in policies.values() for key, value in one.params.items() if key not in set_here},
        sorted(set_here),
    ]
    return json.dumps(shared, sort_keys=True)


def _points(manifest: Manifest, conditions: list[str]) -> dict[str, dict[str, Any]]:
    given = {condition: manifest.setting(condition, "params") for condition in conditions}
    names = list(given[conditions[0]])
    texts = {name: list(dict.fromkeys(as_literal(one[name]) for one in given.values())) for name in names}
    varied = [name for name in names if len(texts[name]) > 1] or names

    def order(condition: str) -> list[tuple[bool, float]]:
        values = ((name, given[condition][name]) for name in varied)
        return [
            (False, v) if is_number(v) else (True, texts[name].index(as_literal(v))) for name, v in values
        ]

    return {point: {name: given[point][name] for name in varied} for point in sorted(given, key=order)}


def curves(scoreboard: Table, manifest: Manifest) -> Iterator[tuple[Grid, str, dict[str, Line]]]:
    """For each grid and scope, the lines by condition. The baseline's comes first."""
    for grid in grids(manifest):
        for scope, lines in by_scope(scoreboard.lines).items():
            by_condition = {line.group.condition: line for line in lines if line.group}
            if by_condition.keys() & grid.points.keys():
                names = [manifest.baseline, *grid.points]
                yield grid, scope, {name: by_condition[name] for name in names if name in by_condition}


def grid_table(scoreboard: Table, manifest: Manifest) -> Table:
    found = list(curves(scoreboard, manifest))
    names = list(dict.fromkeys(name for grid, _, _ in found for name in grid.parameters))
    lines = []
    for grid, _, by_condition in found:
        for condition, line in by_condition.items():
            point: Mapping[str, Any] = grid.points.get(condition, {})
            values = {f"params.{name}": value_text(point[name]) if name in point else None for name in names}
            first = {GRID: grid.name, **values}
            lines.append(Line(first | line.values, line.group, line.members, line.masks, line.optional))
    columns = [label(GRID)] if len({grid.name for grid, _, _ in found}) > 1 else []
    columns += [*map(_parameter_column, names), *scoreboard.columns]
    return Table(GRID, "Each point of the grid", scoreboard.note, lines, columns, "condition")


def _parameter_column(name: str) -> Column:
    return Column(name, lambda line: line[f"params.{name}"] or "", is_label=True)
