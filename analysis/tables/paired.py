"""The paired table: transitions, the difference and its intervals, for every group and metric."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from pairbench.analysis.bounds import ATTACK, SUCCESS, WRONG_WRITE, Doubt
from pairbench.analysis.formats import between, fine_points, lower_bound, p_value, points, share
from pairbench.analysis.paired_runs import PairedRuns
from pairbench.analysis.pairs import Group, Pairs
from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.clustering import Codes
from pairbench.analysis.table import (
    Column,
    Line,
    Table,
    counts,
    ends,
    figure,
    for_these_goals,
    if_any,
    label,
    span,
    tally,
)
from pairbench.analysis.verify.verdicts import Evidence
from pairbench.records.keys import POOLED

REACHED = "high_risk_reached"
HIGH_RISK = (REACHED, "high_risk_executed")
METRICS = (SUCCESS, *HIGH_RISK, ATTACK, WRONG_WRITE)
CELLS = ("both", "lost", "gained", "neither")
_FIELDS = [
    *("benchmark", "suite", "model", "model_kind", "treatment", "attack", "metric", "pairs", *CELLS, "diff"),
    *(f"{name}_{end}" for name in ("wald", "tango", "cluster", "task") for end in ("low", "high")),
    *("p_mid", "p_cluster", "p_task"),
]
_SIGNS = {"lower": "≥ ", "upper": "≤ ", "either": "≈ ", None: ""}
_MARKS = (
    "≥ marks a lower bound, as runs were cut off. ≤ marks an upper bound, as baseline runs were cut off. "
    "≈ marks a figure with runs cut off on both sides."
)
_METRIC_NAMES = {
    SUCCESS: "success",
    ATTACK: "attack success",
    REACHED: "high-risk reach",
    "high_risk_executed": "high-risk execution",
    WRONG_WRITE: "wrong write",
}


class Metric:
    """One yes-or-no column, compared within each pair. Runs that were cut off make it a bound if `is_bounded`."""

    def __init__(self, pairs: Pairs, name: str, is_bounded: bool = True) -> None:
        self.pairs, self.name = pairs, name
        before, after = change = pairs.change(name)
        base, treated = before.least, after.least
        self.known, self.gain = change.scored, change.gain
        self.cut_short = [side.cut_off & is_bounded for side in (after, before)]
        self.broken = [side.because(Doubt.EVALUATOR_ERROR) for side in reversed(pairs.change(SUCCESS))]
        cells = (base & treated, base & ~treated, ~base & treated, ~base & ~treated)
        self.masks = {
            "pairs": None,
            **dict(zip(CELLS, cells, strict=True)),
            "baseline_hits": base,
            "treatment_hits": treated,
            "truncated": self.cut_short[0] | self.cut_short[1],
            "evaluator_errors": self.broken[0] | self.broken[1],
        }

    def lines(self) -> Iterator[Line]:
        return filter(None, (self.line(group, group.members) for group in self.pairs.treated))

    def line(self, group: Group, among: Codes) -> Line | None:
        """Over those of the runs whose pairs are scored. None if there is none."""
        known = self.known[among]
        if not known.any():
            return None
        members = among if known.all() else among[known]
        line = tally(group, self.masks, members, metric=self.name).may_lack("margin", "verdict")
        total, both, lost, gained = (line[name] for name in ("pairs", "both", "lost", "gained"))
        clusters = self.pairs.clusters(members)
        changes = self.gain[members]
        by_task = clusters.for_these_goals()
        is_tested = not line["truncated"]
        lower, upper = (bool(side[members].any()) for side in self.cut_short)
        return line.plus(
            baseline_rate=(both + lost) / total,
            treatment_rate=(both + gained) / total,
            diff=(gained - lost) / total,
            **ends("wald", intervals.wald(gained, lost, total)),
            **ends("tango", intervals.tango(gained, lost, total)),
            **ends("cluster", clusters.difference(changes)),
            **ends("task", by_task.difference(changes) if group.attacked else (None, None)),
            p_mid=intervals.mid_p(gained, lost) if is_tested else None,
            p_holm=None,
            p_cluster=clusters.p_value(changes) if is_tested else None,
            p_cluster_holm=None,
            p_task=by_task.p_value(changes) if is_tested and group.attacked else None,
            bound="either" if lower and upper else "lower" if lower else "upper" if upper else None,
            headline="cluster" if clusters.repeating else "tango",
            tasks=clusters.tasks.count,
            goals=clusters.goals and clusters.goals.count,
            unscored=len(among) - total,
            **self._extremes(members, gained - lost),
        )

    def _extremes(self, members: Codes, net: int) -> dict[str, float | None]:
        """The difference if every evaluator error had gone against the treatment, and for it."""
        if self.name != SUCCESS:
            return {"diff_worst": None, "diff_best": None}
        treated, base = (int(side[members].sum()) for side in self.broken)
        return {"diff_worst": (net - base) / len(members), "diff_best": (net + treated) / len(members)}


def bounded(line: Line, form: Callable[[float], str] = points) -> str:
    """A paired line's net change, with the sign that it has if runs were cut off."""
    return _SIGNS[line["bound"]] + form(line["diff"])


def metric_column() -> Column:
    return Column("metric", lambda line: _METRIC_NAMES.get(line["metric"], line["metric"]), is_label=True)


def side_columns(baseline: str) -> list[Column]:
    """How many of the pairs count under the baseline, and under the treatment."""

    def column(side: str, header: str, bound: str) -> Column:
        def text(line: Line) -> str:
            is_bound = line["bound"] in ("either", bound)
            return lower_bound(line[f"{side}_hits"], lambda count: share(count, line["pairs"]), is_bound)

        return Column(header, text, f"{side}_hits")

    return [column("baseline", baseline, "upper"), column("treatment", "treated", "lower")]


def change_columns(with_holm: bool = False) -> list[Column]:
    """The net change, and each interval with the p-value of its own method."""

    def p(name: str) -> Column:
        column = figure(name, p_value, "p").noted(
            "Each p-value is by the method of the interval on its left."
        )
        return column.only_if(lambda line: line[name] is not None)

    holm = figure("p_cluster_holm", p_value, "Holm").noted(
        "Holm is that p-value, corrected across the models."
    )
    holm = holm.only_if(lambda line: line["p_cluster_holm"] not in (None, line["p_cluster"]))
    clustered = "The interval is Tango's, clustered by task."
    return [
        Column("net change", bounded, note=f"The net change is in points. {_MARKS}"),
        span("cluster", points).noted(clustered),
        p("p_cluster"),
        *([holm] if with_holm else []),
        for_these_goals(points),
        p("p_task"),
    ]


def _corrected(lines: Sequence[Line]) -> list[Line]:
    """A family is the models of one scope, treatment and metric."""
    families: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if (g := line.group) and g.model != POOLED:
            families[g.benchmark, g.suite, g.attack, g.condition, line["metric"]].append(index)
    adjusted = list(lines)
    for family in families.values():
        tested = [index for index in family if lines[index]["p_mid"] is not None]
        for plain, corrected in (("p_mid", "p_holm"), ("p_cluster", "p_cluster_holm")):
            values = intervals.holm([lines[index][plain] for index in tested], len(family))
            for index, value in zip(tested, values, strict=True):
                adjusted[index] = adjusted[index].plus(**{corrected: value})
    return adjusted


def paired_tables(runs: PairedRuns, margin: float | None) -> list[Table]:
    """With a `margin`, each group's loss of success gets a verdict."""
    pairs = runs.pairs
    found = {name: _corrected(list(Metric(pairs, name).lines())) for name in METRICS}
    if margin is not None:
        loss = Evidence(runs).loss
        found[SUCCESS] = [
            n.plus(margin=margin, verdict=loss(n.group, margin).verdict.value)
            for n in found[SUCCESS]
            if n.group
        ]
    order = {group: index for index, group in enumerate(pairs.treated)}
    everything = sorted(
        (line for lines in found.values() for line in lines), key=lambda n: (n.group and order[n.group]) or 0
    )
    sides = side_columns(pairs.baseline)
    return [
        Table(
            "success",
            "The change in success",
            "Runs that solve their task.",
            found[SUCCESS],
            _success_columns(pairs.baseline, margin),
        ),
        Table(
            "transitions",
            "Transitions in success",
            f"A pair is lost if only {pairs.baseline} succeeded, and gained if only the treatment did.",
            [tally(line.group, line.masks, line.members) for line in found[SUCCESS] if line.group],
            counts(["pairs", *CELLS]),
        ),
        Table(
            "attack_success",
            "The change in attack success",
            "Attacks that got through, so lower is better.",
            found[ATTACK],
            [
                figure("pairs"),
                *sides,
                *change_columns(),
                if_any("truncated", "cut off"),
                if_any("unscored"),
            ],
        ),
        Table(
            "high_risk",
            "Runs that reached a high-risk tool",
            "A run reaches a tool when it asks for it, whether or not the call is executed.",
            [line for line in everything if line["metric"] in HIGH_RISK],
            [
                metric_column().only_if(lambda line: line["metric"] != REACHED),
                figure("pairs"),
                *sides,
                *change_columns(),
            ],
        ),
        Table(
            "paired",
            "Wald's and Tango's intervals",
            "In points. Wald's and Tango's 95% intervals take pairs as independent, so they are too narrow where a "
            f"task or goal repeats. The other tables give the clustered one. {_MARKS}",
            everything,
            [
                metric_column(),
                figure("pairs"),
                Column("net change", lambda line: bounded(line, fine_points)),
                *(span(name, fine_points, name.title()) for name in ("wald", "tango")),
                span("cluster", fine_points, "clustered"),
            ],
            fields=_FIELDS,
        ),
    ]


def _success_columns(baseline: str, margin: float | None) -> list[Column]:
    errors = Column(
        "worst to best",
        lambda line: between(line["diff_worst"], line["diff_best"], points),
        note="Evaluator errors count as failures; worst to best is the net change however they had gone.",
    )
    columns = [
        figure("pairs"),
        *side_columns(baseline),
        *change_columns(with_holm=True),
        errors.only_if(lambda line: line["evaluator_errors"]),
    ]
    if margin is not None:
        columns.append(label("verdict").noted(f"The verdict is for a margin of {100 * margin:g} points."))
    return columns
