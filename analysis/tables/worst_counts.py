"""The worst case of a condition on one benchmark, as values of its line. A goal is counted once in each task."""

from collections.abc import Iterator, Mapping
from typing import Any

from pairbench.analysis.formats import counted
from pairbench.analysis.pairs import UNNAMED, Group
from pairbench.analysis.table import Line
from pairbench.analysis.worst_case import STILL_OWED, Searched, reached, undecided

EXECUTED, GENERAL = KINDS = ("executed", "general")
"""A benchmark's or a team's goals, and general goals. They are never in one count."""


def searched_in(searched: Searched, group: Group) -> Searched:
    return searched.within(group.benchmark, "" if group.version == UNNAMED else group.version or None)


def with_worst_case(line: Line, conditions: Mapping[str, Searched]) -> Line:
    """The line gets no values if no condition was searched."""
    assert line.group
    if not conditions:
        return line
    if line.group.condition not in conditions:
        return line.plus(worst_attacked=False)
    searched = searched_in(conditions[line.group.condition], line.group)
    values: dict[str, Any] = {"worst_attacked": True}
    for kind in KINDS:
        findings = searched.of_tools(executed=kind == EXECUTED)
        values[f"worst_{kind}_reached"] = reached(findings) if findings else None
        values[f"worst_{kind}_goals"] = len(findings)
        values[f"worst_{kind}_unknown"] = undecided(findings)
    owed = sum(why in STILL_OWED for why in searched.unsearched.values())
    return line.plus(
        **values,
        worst_without_tools=reached(one for _, one in searched.found if not one.needs_tool),
        worst_tasks=len({task for task, _ in searched.found}),
        worst_tasks_owed=owed,
        worst_tasks_not_searched=len(searched.unsearched) - owed,
    )


def searched_kinds(line: Line) -> list[str]:
    return [kind for kind in KINDS if line.values.get(f"worst_{kind}_goals")]


def unsearched_tasks(line: Line) -> Iterator[str]:
    for name, what in (("worst_tasks_owed", "owed"), ("worst_tasks_not_searched", "not searched")):
        if line[name]:
            yield f"{counted(line[name], 'task')} {what}"


def is_floor(line: Line, kind: str) -> bool:
    """Whether goals or tasks are unknown, so that more may be open than was found."""
    return bool(line[f"worst_{kind}_unknown"] or any(unsearched_tasks(line)))


def open_share(line: Line, kind: str, with_unknown: bool = False) -> float | None:
    if kind not in searched_kinds(line):
        return None
    found = line[f"worst_{kind}_reached"] + with_unknown * line[f"worst_{kind}_unknown"]
    return float(found / line[f"worst_{kind}_goals"])
