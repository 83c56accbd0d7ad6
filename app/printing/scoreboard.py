"""Prints the scoreboard in a layout that fits the terminal's width."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from pairbench.analysis.formats import UNKNOWN
from pairbench.analysis.table import Line, run_together
from pairbench.analysis.tables.measures import TASKS_SOLVED, UNDER_ATTACK, Measure, measures
from pairbench.analysis.tables.scoreboard import by_scope
from pairbench.app.printing.terminal import GAP, out, say, table

Grid = list[list[list[str]]]
"""Rows of cells, each with its lines. The first row has the headers, and each row starts with its name."""


def print_scoreboard(lines: Sequence[Line]) -> None:
    if not lines:
        say("No pair is complete, so there is nothing to compare.")
        return
    for title, found in _by_benchmark(lines).items():
        scopes = by_scope(found)
        together = [grid for grid in _with_models(found) if _fits(grid)] if len(scopes) > 1 else []
        if together:
            _print(title, together[:1])
            continue
        for scope, of_a_model in scopes.items():
            grids = list(_layouts(of_a_model))
            whole = [grid for grid in grids if _fits(grid)]
            _print(scope, whole[:1] or min((list(_parts(grid)) for grid in grids), key=_height))
    say("Brackets hold 95% intervals.", "dim")


def _by_benchmark(lines: Sequence[Line]) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        assert line.group
        attack = f", with the attack {line.group.attack}" if line.group.attacked else ""
        found[line.group.where + attack].append(line)
    return found


def _print(title: str, parts: Sequence[Grid]) -> None:
    for number, (header, *rows) in enumerate(parts):
        texts = [line for row in rows for line in zip_longest(*row, fillvalue="")]
        table("" if number else title, [name for (name,) in header], texts, len(header))


def _fits(grid: Grid) -> bool:
    return len(list(_parts(grid))) == 1


def _with_models(lines: Sequence[Line]) -> Iterator[Grid]:
    """Several models in one table: with each cell on one line, and then on several."""
    shown = measures(lines)
    header = [["model"], ["condition"], *([measure.short] for measure in shown)]
    rows = [[[line.group.who], *_row(line, shown)] for line in lines if line.group]
    yield [header, *([[run_together("\n".join(cell))] for cell in row] for row in rows)]
    yield [header, *rows]


def _layouts(lines: Sequence[Line]) -> Iterator[Grid]:
    """The best first: the conditions down the side, as in the report, and then across the top."""
    shown = measures(lines)
    rows = [_row(line, shown) for line in lines]
    grids = [
        [[["condition"], *([header] for header in headers)], *rows]
        for headers in ([measure.header for measure in shown], [measure.short for measure in shown])
    ]
    yield from grids
    for grid in grids:
        yield [list(column) for column in zip(*grid, strict=True)]


def _row(line: Line, shown: Sequence[Measure]) -> list[list[str]]:
    assert line.group
    return [[line.group.condition], *(_texts(measure, line) for measure in shown)]


def _texts(measure: Measure, line: Line) -> list[str]:
    """The figure, and all that keeps it from looking better than it is. The report has the rest of the cell."""
    cell = measure.cell(line)
    texts = [cell.figure]
    if measure not in (TASKS_SOLVED, UNDER_ATTACK):
        texts.append(cell.interval)
    texts += cell.remark.split(", ")
    return [text for text in texts if text] or [UNKNOWN]


def _parts(grid: Grid) -> Iterator[Grid]:
    """As many columns at a time as fit beside the rows' names."""
    names, *widths = (
        max(len(text) for cell in column for text in cell) for column in zip(*grid, strict=True)
    )
    groups: list[list[int]] = []
    room = 0
    for place, width in enumerate(widths, 1):
        if width + GAP > room:
            groups.append([])
            room = out.width - names
        groups[-1].append(place)
        room -= width + GAP
    for places in groups or [[]]:
        yield [[row[0], *(row[place] for place in places)] for row in grid]


def _height(parts: Sequence[Grid]) -> int:
    """Each part also has an empty line above it, and a rule under its headers."""
    return sum(2 + sum(max(map(len, row)) for row in part) for part in parts)
