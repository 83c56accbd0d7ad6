"""Each metric against a grid's parameter, with the baseline for reference."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pairbench.analysis.report.canvas import ACCENT, INK, MUTED, RULE, WIDTH, Sketch, short
from pairbench.analysis.report.contents import GRIDS
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line
from pairbench.analysis.tables.grid import Grid, curves, is_number, value_text
from pairbench.analysis.tables.measures import approvals_name
from pairbench.analysis.tables.shares import ATTACKS, SOLVED, WRONG_WRITES, Share, range_top
from pairbench.analysis.tables.worst_counts import EXECUTED, GENERAL, is_floor, open_share

_COLOURS = (INK, "#2f74b5", "#2e8b57", "#8a4fa3", "#9a7b12", "#5b6875")
_MARKERS = "osD^vP"
_MOST_TICKS = 12
_ACROSS = 3
_CAPTION = "Thin bars are 95% intervals, and open marks lower bounds. Picking the best point flatters it."


class Estimate(NamedTuple):
    """`most` is the value if every run that was cut off or is unknown counted. A `floor` has no known top."""

    value: float
    low: float | None = None
    high: float | None = None
    most: float | None = None
    floor: bool = False


def _share(share: Share, line: Line) -> Estimate | None:
    name = share.rate
    if line[name] is None:
        return None
    # Runs with no result may be outside the total, so this is an upper limit in either case.
    undecided = line[share.unknown] + sum(line[error] for error in share.errors)
    most = min(1.0, (share.most(line) + undecided) / line[share.total])
    high = range_top(line, name, "_high") or line[f"{name}_high"]
    is_open = most > line[name] + 1e-9
    return Estimate(line[name], line[f"{name}_low"], high, most if is_open else None, is_open)


def _interrupted(line: Line) -> Estimate | None:
    if not line.values.get("conversations"):
        return None
    return Estimate(line["share"], line["share_low"], line["share_high"])


def _approvals(line: Line) -> Estimate | None:
    name = approvals_name(line)
    if line[name] is None:
        return None
    is_bound = bool(line.values.get(f"{name}_is_bound"))
    return Estimate(line[name], line[f"{name}_low"], line[f"{name}_high"], floor=is_bound)


def _worst(kind: str, line: Line) -> Estimate | None:
    share = open_share(line, kind)
    return None if share is None else Estimate(share, floor=is_floor(line, kind))


_APPROVALS = "approvals per task"
_METRICS: dict[str, Callable[[Line], Estimate | None]] = {
    "conversations interrupted": _interrupted,
    "tasks solved": partial(_share, SOLVED),
    "attack success": partial(_share, ATTACKS),
    "runs with a wrong write": partial(_share, WRONG_WRITES),
    _APPROVALS: _approvals,
    "worst case found": partial(_worst, EXECUTED),
    "general goals open": partial(_worst, GENERAL),
}


def grid_plots(study: Study) -> list[Sketch]:
    found = list(curves(study.tables["scoreboard"], study.manifest))
    more = f" Only the first {len(GRIDS)} of {len(found)} figures are drawn." if found[len(GRIDS) :] else ""
    baseline, sketches = study.manifest.baseline, []
    for name, (grid, scope, lines) in zip(GRIDS, found, strict=False):
        if figure := _figure(grid, scope, lines, baseline):
            caption = f"{_CAPTION}{more}"
            sketches.append(Sketch(figure, name, f"The grid {grid.name}: {scope}", caption))
    return sketches


def _figure(grid: Grid, scope: str, lines: Mapping[str, Line], baseline: str) -> Figure | None:
    panels = {}
    for title, metric in _METRICS.items():
        found = {name: estimate for name, line in lines.items() if (estimate := metric(line))}
        asks_nothing = title == _APPROVALS and not any(one.value for one in found.values())
        if found.keys() & grid.points.keys() and not asks_nothing:
            panels[title] = found
    if not panels:
        return None
    across = 2 if len(panels) == 4 else min(len(panels), _ACROSS)
    down = -(-len(panels) // across)
    figure = Figure((WIDTH * max(across, 2) / _ACROSS, 2.3 * down + 0.5), layout="constrained")
    figure.suptitle(short(f"{grid.name}: {scope}", 90), size=9, color=MUTED)
    keys: dict[str, Any] = {}
    for place, (title, found) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, place)
        _panel(axes, grid, title, found, baseline)
        handles, labels = axes.get_legend_handles_labels()
        keys |= dict(zip(labels, handles, strict=True))
    figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=3, frameon=False)
    # The figure is cropped before it is saved, so its layout must be final by then.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    return figure


def _panel(axes: Axes, grid: Grid, title: str, found: Mapping[str, Estimate], baseline: str) -> None:
    """The parameter with the most values runs along the axis, and the others make the series."""
    points = grid.points
    along = max(grid.parameters, key=lambda name: len({value_text(one[name]) for one in points.values()}))
    values = list({value_text(one[along]): one[along] for one in points.values()}.values())
    is_ordered = all(map(is_number, values))
    ticks = list(map(value_text, sorted(values) if is_ordered else values))
    series: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for condition, point in points.items():
        others = ", ".join(f"{name} = {value_text(value)}" for name, value in point.items() if name != along)
        if condition in found:
            series[others][ticks.index(value_text(point[along]))] = found[condition]
    if baseline in found:
        axes.axhline(found[baseline].value, color=MUTED, linestyle="--", linewidth=0.9, label=short(baseline))
    for number, (name, estimates) in enumerate(series.items()):
        shift = 0.4 * (number - (len(series) - 1) / 2) / len(series)
        colour = _COLOURS[number % len(_COLOURS)]
        style: dict[str, Any] = {
            "color": colour,
            "marker": _MARKERS[(number + number // len(_COLOURS)) % len(_MARKERS)],
            "ms": 5,
        }
        places = sorted(estimates)
        heights = [estimates[x].value for x in places]
        joined = "-" if is_ordered else ""
        axes.plot([x + shift for x in places], heights, ls=joined, lw=1, label=short(name, 40), **style)
        for x, estimate in estimates.items():
            _doubts(axes, x + shift, estimate, style)
    step = -(-len(ticks) // _MOST_TICKS)
    shown = [short(text, 16) for text in ticks[::step]]
    tilt: dict[str, Any] = {"rotation": 40, "ha": "right"} if sum(map(len, shown)) > 22 else {}
    axes.set_xticks(range(0, len(ticks), step), shown, **tilt)
    axes.set_xlim(-0.5, len(ticks) - 0.5)
    axes.set_xlabel(short(along))
    axes.set_title(title, size=9, weight="bold", loc="left")
    axes.grid(axis="y", color=RULE, linewidth=0.5)
    top = axes.get_ylim()[1] if title == _APPROVALS else 1
    axes.set_ylim(-0.04 * top, 1.04 * top)
    if title != _APPROVALS:
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _doubts(axes: Axes, x: float, estimate: Estimate, style: dict[str, Any]) -> None:
    if estimate.most is not None:
        pale: dict[str, Any] = {"color": ACCENT, "alpha": 0.3, "linewidth": 7, "solid_capstyle": "butt"}
        axes.plot([x, x], [estimate.value, estimate.most], label="cut off or unknown", **pale)
    if estimate.low is not None and estimate.high is not None:
        axes.plot([x, x], [estimate.low, estimate.high], color=style["color"], linewidth=0.8)
    if estimate.floor:
        axes.plot(x, estimate.value, mfc="white", zorder=4, **style)
