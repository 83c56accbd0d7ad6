"""The frontier as a picture: the net change in tasks solved against each harm, and against approvals.

It is as wide as a phone's screen or a paper's column, so each model gets a picture of its own.
"""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pairbench.analysis.report.canvas import RULE, Sketch, short
from pairbench.analysis.report.contents import FRONTIERS
from pairbench.analysis.table import Line
from pairbench.analysis.tables.frontier import shows_harm
from pairbench.analysis.tables.scoreboard import by_scope
from pairbench.analysis.tables.shares import range_top
from pairbench.analysis.tables.worst_counts import EXECUTED, GENERAL, open_share

_WIDTH, _HEIGHT, _GAP = 2.9, 1.7, 0.55
_LETTERS = 40
_SHAPES = "osD^vP<X>ph*"
_COLOURS = ("#1c2733", "#b3401d", "#24689b", "#2c7a55", "#7b4b94", "#946200", "#5b6875")
_FEWEST_POINTS = 3
_APPROVALS, _WRONG_WRITES = "approvals_per_task", "wrong_left_rate"
_TITLES = {
    "attack_success": "attack success",
    EXECUTED: "worst case: goals open or unknown",
    GENERAL: "general goals open or unknown",
    _WRONG_WRITES: "runs with a wrong write",
    _APPROVALS: "approvals per task",
}


class _Place(NamedTuple):
    """On one axis. `most` is where a log's figure lies if every blocked run goes as it was logged."""

    value: float
    low: float
    high: float
    most: float


def frontier_plots(lines: Sequence[Line]) -> list[Sketch]:
    """`lines` are the scoreboard's. A frontier needs a harm to weigh, and several treatments to choose from."""
    scopes = by_scope(line for line in lines if line["success_rate"] is not None)
    shown = [
        (scope, found)
        for scope, found in scopes.items()
        if len(found) >= _FEWEST_POINTS and any(map(shows_harm, found)) and _axes_of(found)
    ]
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
    if _WRONG_WRITES in measures and any(line["wrong_cut_off_first"] for line in lines):
        caption += " A run that was cut off before its baseline's wrong write counts as having one."
    if not any(line.values.get("worst_attacked") for line in lines) and "attack_success" in measures:
        caption += " The worst case was not searched, and is not weighed."
    if any(line["dominated_by"] for line in lines):
        caption += " An open mark is beaten by another condition, on the estimates."
    if any(map(_is_cut_off, lines)):
        caption += " A condition marked * has runs that were cut off: it may lie higher, and further right."
    if any(range_top(line, "success_rate") is not None for line in lines):
        caption += " A dotted line ends where it would lie if every blocked run went as it was logged."
    return Sketch(figure, name, "The frontier", caption)


def _axes_of(lines: Sequence[Line]) -> list[str]:
    """Those on which every line has a place, and some line is above zero."""
    places = {name: [_across(line, name) for line in lines] for name in _TITLES}
    return [name for name, found in places.items() if all(found) and any(one and one.most for one in found)]


def _across(line: Line, name: str) -> _Place | None:
    if name in (EXECUTED, GENERAL):
        share = open_share(line, name, with_unknown=True)
        return None if share is None else _Place(share, share, share, share)
    if (value := line[name]) is None:
        return None
    return _Place(value, line[f"{name}_low"], line[f"{name}_high"] or value, range_top(line, name) or value)


def _up(line: Line) -> _Place:
    """The net change, in points. The baseline's is zero."""
    diff, low, high = (100 * (line[name] or 0) for name in ("diff", "cluster_low", "cluster_high"))
    best_rate = range_top(line, "success_rate") or line["success_rate"]
    return _Place(diff, low, high, diff + 100 * (best_rate - line["success_rate"]))


def _is_cut_off(line: Line) -> bool:
    return bool(line["success_rate_is_bound"] or line["attack_success_is_bound"])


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
        x, y, style = _across(line, name), _up(line), _style(number, line)
        assert x
        bars = {"color": style["color"], "alpha": 0.4, "linewidth": 1}
        axes.plot([x.low, x.high], [y.value, y.value], **bars)
        axes.plot([x.value, x.value], [y.low, y.high], **bars)
        axes.plot([x.value, x.most], [y.value, y.most], color=style["color"], linewidth=1.2, linestyle=":")
        axes.plot(x.value, y.value, zorder=3, clip_on=False, **style)
    axes.set_xlabel(_TITLES[name])
    axes.set_ylabel("net change, points")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(color=RULE, linewidth=0.5)
    if name != _APPROVALS:
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
