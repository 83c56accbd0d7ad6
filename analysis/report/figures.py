"""The figures. Their marks differ in shape, so they can be read when printed in grey."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pairbench.analysis.formats import points
from pairbench.analysis.report import frontier_plot, grid_plot
from pairbench.analysis.report.canvas import (
    ACCENT,
    INK,
    LONGEST_LABEL,
    MUTED,
    RULE,
    Sketch,
    rows_canvas,
    saved,
    short,
    styled,
)
from pairbench.analysis.report.contents import Drawing
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line, View, interval, is_attacked, span
from pairbench.analysis.tables.model_policy import marked
from pairbench.analysis.tables.paired import bounded
from pairbench.analysis.tables.scoreboard import by_scope

MOST_ROWS = 120
MOST_COMPARISONS = 45
_LONGEST_NAME = 28
_FOREST_WIDTH, _FOREST_LETTERS, _TEXT_HEIGHT = 3.6, 50, 0.155
Rows = list[tuple[str, Line | None]]
_MARKERS = {None: "s", "lower": ">", "upper": "<", "either": "D"}


def draw(study: Study) -> list[Drawing]:
    tables, baseline = study.tables, study.manifest.baseline
    success, attacks = study.view("success").lines, study.view("attack_success").lines
    drawings = []
    with styled():
        drawings += grid_plot.grid_plots(study)
        if success or attacks:
            clean = [line for line in success if not is_attacked(line)]
            rows = _rows(clean or success, "Tasks solved: ") + _rows(attacks, "Attack success: ")
            drawings.append(_forest(rows, baseline, study.margin))
            drawings += frontier_plot.frontier_plots(tables["scoreboard"].lines)
            drawings += filter(None, [model_policy_plot(study.view("model_policy"))])
        return [saved(sketch, study.manifest.note) for sketch in drawings]


def _rows(lines: Sequence[Line], prefix: str = "") -> Rows:
    """A heading for each benchmark, model and attack, and under it each condition."""
    rows: Rows = []
    for scope, members in by_scope(lines).items():
        rows += [(prefix + scope, None), *((line.group.condition, line) for line in members if line.group)]
    if len(rows) > MOST_ROWS:
        return [*rows[:MOST_ROWS], ("The table has the rest.", None)]
    return rows


def _lines_in(rows: Rows) -> list[tuple[int, Line]]:
    """The rows that are not headings, each with its place on the y axis."""
    return [(y, line) for y, (_, line) in enumerate(rows) if line is not None]


def _differences_canvas(rows: Rows) -> tuple[Figure, Axes]:
    """Rows for intervals around zero."""
    figure, axes = rows_canvas([(text, line is None) for text, line in rows])
    axes.axvline(0, color=MUTED, linewidth=0.9)
    axes.grid(axis="x", color=RULE, linewidth=0.5)
    return figure, axes


def _forest(rows: Rows, baseline: str, margin: float | None) -> Sketch:
    """As wide as a phone's screen or a paper's column, so each row's words stand above its interval."""
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    across, plate = axes.get_yaxis_transform(), {"color": "white", "pad": 0.8}
    y = 0.0
    for name, line in rows:
        figures = _change_in_words(line) if line else ""
        letters = _FOREST_LETTERS - len(figures) - 2 if line else _FOREST_LETTERS - 8
        words = textwrap.wrap(short(name, 2 * LONGEST_LABEL), max(letters, _LONGEST_NAME // 2)) or [""]
        y += 0 if line else 0.5
        weight = "normal" if line else "bold"
        axes.text(0, y, "\n".join(words), transform=across, va="top", weight=weight, bbox=plate)
        axes.text(1, y, figures, transform=across, va="top", ha="right", color=MUTED, bbox=plate)
        y += len(words) + 0.25
        if line:
            _interval_bar(axes, y, line, margin)
            y += 0.85
    figure.set_size_inches(_FOREST_WIDTH, _TEXT_HEIGHT * y)
    axes.set_ylim(y, 0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color=MUTED, linewidth=0.9)
    axes.grid(axis="x", color=RULE, linewidth=0.5)
    axes.set_xlabel(f"change from {baseline}, in points")
    caption = "With 95% intervals."
    if any(line and line["bound"] for _, line in rows):
        caption += " Arrows are bounds."
    if margin is not None:
        caption += " The dashes mark the margin."
    return Sketch(figure, "forest", "Net changes", caption)


def _change_in_words(line: Line) -> str:
    return f"{bounded(line)} ({interval(line['cluster_low'], line['cluster_high'], points)})"


def _interval_bar(axes: Axes, y: float, line: Line, margin: float | None) -> None:
    low, diff, high = (100 * line[name] for name in ("cluster_low", "diff", "cluster_high"))
    axes.plot([low, high], [y, y], color=INK, linewidth=1.5, solid_capstyle="butt")
    fill = "white" if line["bound"] else INK
    axes.plot(diff, y, _MARKERS[line["bound"]], color=INK, mfc=fill, ms=6, zorder=4)
    if margin is not None and line["verdict"]:
        axes.plot(
            [-100 * margin] * 2, [y - 0.5, y + 0.5], color=ACCENT, linestyle=(0, (2, 1.5)), linewidth=1.2
        )


def model_policy_plot(view: View) -> Sketch | None:
    """Shows whether a treatment changes one model's results more than another's."""
    lines = view.lines
    if not lines:
        return None
    scopes: dict[str, list[tuple[str, Line]]] = defaultdict(list)
    for line in lines[:MOST_COMPARISONS]:
        group = line.group
        assert group
        what = f"attack success, {group.attack}" if group.attacked else "task success"
        scripted = group.who.removeprefix(group.model)
        names = " − ".join(short(name, _LONGEST_NAME) for name in (group.model, line["against"]))
        scopes[f"{group.condition} on {group.where}{scripted}: {what}"].append((names, line))
    rows: Rows = [row for scope, members in scopes.items() for row in [(scope, None), *members]]
    figure, axes = _differences_canvas(rows)
    for y, found in _lines_in(rows):
        for stem, width in (("joint", 0.6), ("cluster", 2.0)):
            reach = [100 * found[f"{stem}_{end}"] for end in ("low", "high")]
            axes.plot(reach, [y, y], color=INK, linewidth=width, solid_capstyle="butt")
        marker, fill = ("D", "white") if found["truncated"] else ("s", INK)
        axes.plot(100 * found["diff"], y, marker, color=INK, mfc=fill, ms=6.5)
        for x, column in ((1.15, marked("diff")), (1.42, span("cluster", points))):
            axes.text(x, y, column.text(found), transform=axes.get_yaxis_transform(), ha="right", va="center")
    axes.set_xlabel("the first model's change less the second's, in points")
    caption = (
        "Left of zero, the treatment lowers the first model's rate more. The thick line is the clustered 95% "
        "interval. The thin one allows for every two models, and lets cut-off runs, "
        "unscored runs and evaluator errors go either way."
    )
    if any(line["truncated"] for line in lines[:MOST_COMPARISONS]):
        caption += " An open diamond has cut-off runs, and is neither a lower nor an upper bound."
    if len(lines) > MOST_COMPARISONS:
        caption += f" These are the first {MOST_COMPARISONS} of the table's {len(lines):,} lines."
    return Sketch(figure, "model_policy", "Model × policy", caption)
