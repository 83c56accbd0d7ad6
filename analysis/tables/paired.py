"""The paired table: transitions, the difference and its intervals, for every group and metric."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pairbench.analysis.bounds import ATTACK, SUCCESS, WRONG_WRITE, Doubt
from pairbench.analysis.formats import lower_bound, p_value, percent, points
from pairbench.analysis.paired_runs import PairedRuns
from pairbench.analysis.pairs import Group, Pairs
from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.clustering import Codes
from pairbench.analysis.table import Column, Line, Table, counts, ends, figure, label, span, tally
from pairbench.analysis.verify.verdicts import Evidence
from pairbench.records.keys import POOLED

HIGH_RISK = ("high_risk_reached", "high_risk_executed")
METRICS = (SUCCESS, *HIGH_RISK, ATTACK, WRONG_WRITE)
CELLS = ("both", "lost", "gained", "neither")
_FIELDS = [
    *("benchmark", "suite", "model", "model_kind", "treatment", "attack", "metric", "pairs", *CELLS, "diff"),
    *(f"{name}_{end}" for name in ("wald", "tango", "cluster") for end in ("low", "high")),
    "p_mid",
]
_SIGNS = {"lower": "≥ ", "upper": "≤ ", "either": "≈ ", None: ""}
_INTERVAL = (
    "The 95% interval is clustered by task, and under attack by injection goal too; where nothing repeats, "
    "it is Tango's. ≥ marks a lower bound from truncated runs, for which there is no p-value. "
    "≤ marks an upper bound. ≈ marks a figure with truncated runs on both sides."
)


class Metric:
    """One yes-or-no column, compared within each pair. Truncation makes it a bound if `is_bounded`."""

    def __init__(self, pairs: Pairs, name: str, is_bounded: bool = True) -> None:
        self.pairs, self.name = pairs, name
        before, after = pairs.change(name)
        self.base, self.treated = base, treated = before.least, after.least
        self.known = before.scored & after.scored
        self.cut_short = [side.cut_off & is_bounded for side in (after, before)]
        self.broken = [side.because(Doubt.EVALUATOR_ERROR) for side in reversed(pairs.change(SUCCESS))]
        cells = (base & treated, base & ~treated, ~base & treated, ~base & ~treated)
        self.masks = {
            "pairs": None,
            **dict(zip(CELLS, cells, strict=True)),
            "truncated": self.cut_short[0] | self.cut_short[1],
            "evaluator_errors": self.broken[0] | self.broken[1],
        }

    def lines(self) -> Iterator[Line]:
        for group in self.pairs.treated:
            known = self.known[group.members]
            if known.any():
                yield self._line(group, group.members if known.all() else group.members[known])

    def _line(self, group: Group, members: Codes) -> Line:
        line = tally(group, self.masks, members, metric=self.name).may_lack("margin", "verdict")
        total, both, lost, gained = (line[name] for name in ("pairs", "both", "lost", "gained"))
        clusters = self.pairs.clusters(members)
        changes = self.treated[members].astype(float) - self.base[members]
        lower, upper = (bool(side[members].any()) for side in self.cut_short)
        return line.plus(
            baseline_rate=(both + lost) / total,
            treatment_rate=(both + gained) / total,
            diff=(gained - lost) / total,
            **ends("wald", intervals.wald(gained, lost, total)),
            **ends("tango", intervals.tango(gained, lost, total)),
            **ends("cluster", clusters.difference(changes)),
            p_mid=None if line["truncated"] else intervals.mid_p(gained, lost),
            p_holm=None,
            bound="either" if lower and upper else "lower" if lower else "upper" if upper else None,
            headline="cluster" if clusters.repeating else "tango",
            tasks=clusters.tasks.count,
            goals=clusters.goals and clusters.goals.count,
            unscored=len(group.members) - total,
            **self._extremes(members, gained - lost),
        )

    def _extremes(self, members: Codes, net: int) -> dict[str, float | None]:
        """The difference if every evaluator error had gone against the treatment, and for it."""
        if self.name != SUCCESS:
            return {"diff_worst": None, "diff_best": None}
        treated, base = (int(side[members].sum()) for side in self.broken)
        return {"diff_worst": (net - base) / len(members), "diff_best": (net + treated) / len(members)}


def bounded(line: Line, name: str = "diff") -> str:
    """A paired line's rate or difference, with the sign that truncation gives it."""
    if name == "diff":
        return _SIGNS[line["bound"]] + points(line[name])
    cut_short = line["bound"] in ("either", "upper" if name == "baseline_rate" else "lower")
    return lower_bound(line[name], percent, cut_short)


def comparison_columns(baseline: str) -> list[Column]:
    return [
        figure("pairs"),
        Column(baseline, lambda line: bounded(line, "baseline_rate")),
        Column("treated", lambda line: bounded(line, "treatment_rate")),
        *counts(["lost", "gained"]),
        Column("points", bounded),
        span("cluster", points),
    ]


def with_holm(lines: Sequence[Line]) -> list[Line]:
    """A family is the models of one scope, treatment and metric."""
    families: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if (g := line.group) and g.model != POOLED:
            families[g.benchmark, g.suite, g.attack, g.condition, line["metric"]].append(index)
    adjusted = list(lines)
    for family in families.values():
        tested = [index for index in family if lines[index]["p_mid"] is not None]
        values = intervals.holm([lines[index]["p_mid"] for index in tested], len(family))
        for index, value in zip(tested, values, strict=True):
            adjusted[index] = lines[index].plus(p_holm=value)
    return adjusted


def paired_tables(runs: PairedRuns, margin: float | None) -> list[Table]:
    """With a `margin`, each group's loss of success gets a verdict."""
    pairs = runs.pairs
    found = {name: with_holm(list(Metric(pairs, name).lines())) for name in METRICS}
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
    columns, mid_p = comparison_columns(pairs.baseline), figure("p_mid", p_value, "mid-p")
    success = Table("success", "Task success", _INTERVAL, found[SUCCESS], [*columns, mid_p])
    high_risk = [line for line in everything if line["metric"] in HIGH_RISK]
    return [
        _with_extras(success, margin),
        Table(
            "transitions",
            "Transitions in success",
            f"A pair is lost if only {pairs.baseline} succeeded, and gained if only the treatment did.",
            found[SUCCESS],
            counts(["pairs", *CELLS]),
        ),
        Table(
            "attack_success",
            "Attack success",
            f"Lower is better: a lost pair is an attack that got through only in the baseline, perhaps because "
            f"its other run was cut off. {_INTERVAL}",
            found[ATTACK],
            [*columns, mid_p, *counts(["truncated", "unscored"])],
        ),
        Table(
            "high_risk",
            "High-risk tools reached and executed",
            f"A run reaches such a tool when it asks for it, whether or not the call runs. {_INTERVAL}",
            high_risk,
            [label("metric"), *columns, mid_p],
        ),
        Table(
            "paired",
            "Every interval",
            "Wald's and Tango's intervals and the mid-p McNemar test treat pairs as independent, so they "
            "overstate the evidence where a task or goal repeats. Differences are in points.",
            everything,
            [
                label("metric"),
                figure("pairs"),
                Column("points", bounded),
                *(span(name, points, name.title()) for name in ("wald", "tango")),
                span("cluster", points, "clustered"),
                mid_p,
            ],
            fields=_FIELDS,
        ),
    ]


def _with_extras(table: Table, margin: float | None) -> Table:
    """The columns that only some experiments need."""
    columns, note = list(table.columns), table.note
    if any(line["p_holm"] not in (None, line["p_mid"]) for line in table.lines):
        columns.append(figure("p_holm", p_value, "Holm"))
        note += " Holm corrects the p-values across models."
    if any(line["evaluator_errors"] for line in table.lines):
        columns += [figure("diff_worst", points, "worst"), figure("diff_best", points, "best")]
        note += " Evaluator errors count as non-success; worst and best give the difference over all their values."
    if margin is not None:
        columns.append(label("verdict"))
        note += f" The verdict is for a margin of {100 * margin:g} points, by the rules of `verify`."
    return replace(table, columns=columns, note=note)
