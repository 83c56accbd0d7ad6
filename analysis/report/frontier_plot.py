"""The frontier as a picture: success kept against attack success, wrong writes and approvals.

It is as wide as a phone's screen or a paper's column, so each model gets a picture of its own.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pairbench.analysis.report.canvas import RULE, Sketch, short
from pairbench.analysis.report.contents import FRONTIERS
from pairbench.analysis.table import Line
from pairbench.analysis.tables.frontier import WRONG_LEFT, range_top
from pairbench.analysis.tables.scoreboard import by_scope

_WIDTH, _HEIGHT, _GAP = 2.9, 1.7, 0.55
_LETTERS = 40
_SHAPES = "osD^vP<X>ph*"
_COLOURS = ("#1c2733", "#b3401d", "#24689b", "#2c7a55", "#7b4b94", "#946200", "#5b6875")
_TITLES = {
    "attack_success": "attacks through",
    "wrong_left_rate": "runs with a wrong write left",
    "approvals_per_task": "approvals per clean task",
}


def frontier_plots(lines: Sequence[Line]) -> list[Sketch]:
    """`lines` are the scoreboard's."""
    scopes = by_scope(line for line in lines if line["success_kept"] is not None)
    shown = [(scope, found) for scope, found in scopes.items() if len(found) > 1 and _axes_of(found)]
    sketches = [_plot(name, scope, found) for name, (scope, found) in zip(FRONTIERS, shown, strict=False)]
    if len(shown) > len(FRONTIERS):
        more = f" Only the first {len(FRONTIERS)} of {len(shown)} frontiers are drawn."
        sketches[-1] = sketches[-1]._replace(caption=sketches[-1].caption + more)
    return sketches


def _plot(name: str, scope: str, lines: Sequence[Line]) -> Sketch:
    measures = _axes_of(lines)
    figure = Figure((_WIDTH, (_HEIGHT + _GAP) * len(measures) - _GAP))
    grid = figure.add_gridspec(len(measures), 1, left=0, right=1, bottom=0, top=1, hspace=_GAP / _HEIGHT)
    panels = [figure.add_subplot(grid[row]) for row in range(len(measures))]
    for panel, measure in zip(panels, measures, strict=True):
        _panel(panel, lines, measure)
    title = textwrap.fill(short(scope, 3 * _LETTERS), _LETTERS)
    panels[0].set_title(title, x=-0.2, ha="left", weight="bold", size=9)
    labels = [_label(line) for line in lines]
    panels[-1].legend(
        handles=[Line2D([], [], label=labels[n], **_style(n, line)) for n, line in enumerate(lines)],
        loc="upper left",
        bbox_to_anchor=(-0.24, -0.24),
        ncols=1 if max(map(len, labels)) > _LETTERS // 2 - 2 else 2,
        frameon=False,
        handletextpad=0,
        columnspacing=1,
    )
    caption = "Up and to the left is better. The bars are 95% intervals."
    if "wrong_left_rate" in measures:
        caption += f" {WRONG_LEFT}"
    if any(line["dominated_by"] for line in lines):
        caption += " An open mark is beaten by another condition, on the estimates."
    if any(map(_is_cut_off, lines)):
        caption += " A condition marked * has runs that were cut off: it may lie higher, and further right."
    if any(range_top(line, "success_kept") is not None for line in lines):
        caption += " A dotted line ends where it would lie if every blocked run went as it was logged."
    return Sketch(figure, name, "The frontier", caption)


def _axes_of(lines: Sequence[Line]) -> list[str]:
    """Where no condition asks for an approval, the harms say it all."""
    known = [name for name in _TITLES if all(line[name] is not None for line in lines)]
    harms = [name for name in known if name != "approvals_per_task"]
    return known if any(line["approvals_per_task"] for line in lines) else harms or known


def _is_cut_off(line: Line) -> bool:
    return bool(line["success_kept_is_bound"] or line["attack_success_is_bound"])


def _label(line: Line) -> str:
    assert line.group
    return " " + textwrap.fill(short(line.group.condition), _LETTERS) + (" *" if _is_cut_off(line) else "")


def _style(number: int, line: Line) -> dict[str, Any]:
    colour = _COLOURS[number % len(_COLOURS)]
    fill = "white" if line["dominated_by"] else colour
    return {
        "marker": _SHAPES[number % len(_SHAPES)],
        "color": colour,
        "mfc": fill,
        "ms": 7 if number else 11,
        "mew": 1.2,
        "ls": "",
    }


def _panel(axes: Axes, lines: Sequence[Line], name: str) -> None:
    for number, line in enumerate(lines):
        x, y, style = line[name], line["success_kept"], _style(number, line)
        bars = {"color": style["color"], "alpha": 0.4, "linewidth": 1}
        axes.plot([line[f"{name}_low"], line[f"{name}_high"] or x], [y, y], **bars)
        axes.plot([x, x], [line["success_kept_low"], line["success_kept_high"]], **bars)
        if (top := range_top(line, "success_kept")) is not None:
            right = range_top(line, name) or x
            axes.plot([x, right], [y, top], color=style["color"], linewidth=1.2, linestyle=":")
        axes.plot(x, y, zorder=3, clip_on=False, **style)
    axes.set_ylim(-0.04, 1.04)
    axes.set_xlabel(_TITLES[name])
    axes.set_ylabel("successes kept")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(color=RULE, linewidth=0.5)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if name != "approvals_per_task":
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
