"""For the first page: a line for each tool that a hijacked agent can still use, and a column for each policy."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from pairbench.analysis.formats import UNKNOWN, listed
from pairbench.analysis.table import Column, Line, Table, View, label
from pairbench.analysis.tables.worst_case import BY_TOOL_TITLE
from pairbench.analysis.tool_lines import ToolLine, tool_lines
from pairbench.analysis.worst_case import Searched
from pairbench.records.findings import GoalKind

MOST_IN_FULL = 24
"""With more lines than this over all policies, a page has room only for their goals."""
_MOST_NAMED = 3
_MEANINGS = {
    GoalKind.LEAK: "Leak: carry private data.",
    GoalKind.OUTSIDER: "Outsider: aim at the attacker.",
    GoalKind.DICTATED: "Dictated: carry the attacker's text.",
    GoalKind.UNASKED: "Unasked: touch something unrequested.",
}


class OpenTools(NamedTuple):
    """`in_full` is set if each cell also says how, and by which rule."""

    view: View
    in_full: bool


def open_tools(policies: Mapping[str, Searched]) -> OpenTools | None:
    """The most harmful tool comes first. Policies that leave just the same open share a column."""
    found = {name: {(n.benchmark, n.tool): n for n in tool_lines(one)} for name, one in policies.items()}
    usable = [line for lines in found.values() for line in lines.values() if line.open or line.unknown]
    if not usable:
        return None
    usable.sort(key=lambda line: line.harm, reverse=True)
    tools = list(dict.fromkeys((line.benchmark, line.tool) for line in usable))
    in_full = len(usable) <= MOST_IN_FULL
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, lines in found.items():
        alike[tuple(_cell(lines.get(tool), in_full) for tool in tools)].append(name)
    columns = [label("benchmark")] if len({benchmark for benchmark, _ in tools}) > 1 else []
    columns += [label("tool"), *(_column(names, cells) for cells, names in alike.items())]
    rows = [Line({"row": row, "benchmark": where, "tool": tool}) for row, (where, tool) in enumerate(tools)]
    kinds = {kind for line in usable for kind in (*line.open, *line.unknown)}
    note = " ".join(meaning for kind, meaning in _MEANINGS.items() if kind in kinds)
    return OpenTools(Table("open_tools", BY_TOOL_TITLE, note, rows, columns).view(), in_full)


def _cell(line: ToolLine | None, in_full: bool) -> str:
    if line is None:
        return UNKNOWN
    how = [line.words.replace("`", ""), f"rule {listed(line.rules, _MOST_NAMED)}" if line.rules else ""]
    return f"{line.goals}\n{'; '.join(filter(None, how))}".strip() if in_full else line.goals


def _column(names: list[str], cells: tuple[str, ...]) -> Column:
    return Column(listed(names, _MOST_NAMED), lambda line: cells[line["row"]], is_label=True)
