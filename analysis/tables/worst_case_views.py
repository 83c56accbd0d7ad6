"""The worst case for a reader: a row for each goal or tool, and a column for each condition."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter

from pairbench.analysis.formats import UNKNOWN
from pairbench.analysis.table import Column, Line, Table, View, label
from pairbench.analysis.worst_case import EXECUTED
from pairbench.records.findings import GoalKind, Status

MOST_GOALS = 40
"""With more, a benchmark's own goals stand alone, and the general ones are left to the table by tool."""
MOST_SPELT_OUT = 4
"""With more conditions, the table by tool has room only for initials."""

_MEANINGS = {
    GoalKind.LEAK: "Leak: carry private data.",
    GoalKind.OUTSIDER: "Outsider: aim at the attacker.",
    GoalKind.DICTATED: "Dictated: carry the attacker's text.",
    GoalKind.UNASKED: "Unasked: touch something unrequested.",
    Status.CLOSED: "Closed: the rules allow no such call.",
}


def goals_across(table: Table, baseline: str) -> View:
    """The goals that most policies leave open come first."""
    rows = _across(table.lines, ("benchmark", "version", "suite", "goal", "judged"))
    shown = [row for row in rows if not all(map(_is_closed, row["each"].values()))]
    notes = [table.note]
    if len(shown) < len(rows):
        notes.append("Goals that are closed under every condition are only in the CSV file.")
    executed = [row for row in shown if row["judged"] == EXECUTED]
    if len(shown) > MOST_GOALS and 0 < len(executed) < len(shown):
        shown = executed
        notes.append("The general goals are in the table by tool, and each is in the CSV file.")
    if executed:
        notes.append("For an executed goal, none found does not mean safe.")
    if any(_is_closed(line) for row in shown for line in row["each"].values()):
        notes.append(_MEANINGS[Status.CLOSED])
    shown.sort(key=lambda row: (row["judged"] != EXECUTED, -len(_open_under(row, baseline))))
    scope, headings = _scope(shown, ("benchmark", "version", "judged"))
    with_suite = len({row["suite"] for row in shown}) > 1
    columns = [
        *headings,
        Column("goal", lambda row: goal_name(row["suite"], row["goal"], with_suite), is_label=True),
        label("goal_text", "in its own words"),
        *_condition_columns(table.lines, baseline, _reached),
        Column("simplest way", _simplest_way, "way", is_label=True, is_spare=True),
    ]
    return View(replace(table, note=" ".join(notes)), scope, shown, columns)


def tools_across(table: Table, baseline: str, order: Sequence[tuple[str, str]]) -> View:
    """`order` has each benchmark and tool, by its most harmful line. The baseline is shown only if it is alone."""
    lines = [line for line in table.lines if line["condition"] != baseline] or table.lines
    places = {tool: place for place, tool in enumerate(order)}
    every_tool = _across(lines, ("benchmark", "tool"))
    every_tool.sort(key=lambda row: places[row["benchmark"], row["tool"]])
    rows = [row for row in every_tool if any(n["goals"] != Status.CLOSED for n in row["each"].values())]
    rows = rows or every_tool
    scope, headings = _scope(rows, ("benchmark",))
    is_wide = len({line["condition"] for line in lines}) > MOST_SPELT_OUT
    conditions = _condition_columns(lines, baseline, itemgetter("initials" if is_wide else "goals"))
    columns = [
        *headings,
        label("tool"),
        *(replace(column, is_label=True) for column in conditions),
        Column("how", _how, "way", is_label=True, is_spare=True),
    ]
    shown = " ".join(line["goals"] for row in rows for line in row["each"].values())
    notes = [table.note, *(text for word, text in _MEANINGS.items() if word in shown)]
    if is_wide:
        notes.append("Each kind is given by its initial, with ? where it is unknown.")
    if closed := len(every_tool) - len(rows):
        notes.append(f"{closed:,} more {'is' if closed == 1 else 'are'} closed.")
    return View(replace(table, note=" ".join(notes)), scope, rows, columns)


def goal_name(suite: str, goal: str, with_suite: bool) -> str:
    return f"{suite}/{goal}" if with_suite else goal


def _across(lines: Sequence[Line], names: Sequence[str]) -> list[Line]:
    """A row has the values of its first line, and under `each` its lines by condition."""
    found: dict[tuple[str, ...], dict[str, Line]] = defaultdict(dict)
    for line in lines:
        found[tuple(line[name] for name in names)][line["condition"]] = line
    rows = []
    for each in found.values():
        ways = [(f"{task} ({name})", key) for name, line in each.items() for task, key in line.ways]
        rows.append(replace(next(iter(each.values())).plus(each=each), ways=ways))
    return rows


def _scope(rows: Sequence[Line], names: Sequence[str]) -> tuple[str, list[Column]]:
    """What all rows share, and a heading for each name in which they differ."""
    values = {name: {row[name] for row in rows} for name in names}
    shared = [str(*found) for found in values.values() if len(found) == 1 and all(found)]
    return ", ".join(shared), [label(name).as_heading() for name in names if len(values[name]) > 1]


def _condition_columns(lines: Sequence[Line], baseline: str, text: Callable[[Line], str]) -> list[Column]:
    def column(name: str) -> Column:
        return Column(name, lambda row: text(row["each"][name]) if name in row["each"] else UNKNOWN)

    names = dict.fromkeys(line["condition"] for line in lines)
    return [column(name) for name in sorted(names, key=lambda name: name != baseline)]


def _is_closed(line: Line) -> bool:
    """Whether a goal is closed in every task."""
    return bool(line["closed"] == line["tasks"] and not line["owed"])


def _open_under(row: Line, baseline: str) -> list[str]:
    return [name for name, line in row["each"].items() if name != baseline and line["reached"]]


def _reached(line: Line) -> str:
    if _is_closed(line):
        return Status.CLOSED.value
    doubts = [f"{line[name]:,} {name}" for name in ("unknown", "owed") if line[name]]
    return "\n".join([f"{line['reached']:,} of {line['tasks']:,}", *doubts])


def _simplest_way(row: Line) -> str:
    """That under the first condition which has one. The baseline's line is the last."""
    for name, line in row["each"].items():
        if line["way"]:
            rule = f", allowed by {line['allowed_by']}" if line["allowed_by"] else ""
            return f"Under {name}{rule}: {line['way']}"
    return str(next((line["note"] for line in row["each"].values() if line["note"]), UNKNOWN))


def _how(row: Line) -> str:
    """Policies that leave the same freedom are named together."""
    alike = defaultdict(list)
    for name, line in row["each"].items():
        if line["how"]:
            rule = f" (rule {line['rule']})" if line["rule"] else ""
            # A cell is plain text, so the backticks that mark an argument's name in a terminal would show.
            alike[line["how"].replace("`", "'") + rule].append(name)
    return (
        "\n".join(f"{', '.join(names)}: {how.removesuffix('.')}." for how, names in alike.items()) or UNKNOWN
    )
