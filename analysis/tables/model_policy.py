"""Whether a treatment changes one model's results more than another's."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import BASE
from pairbench.analysis.formats import points
from pairbench.analysis.pairs import Group, Level, Pairs
from pairbench.analysis.stats.clustering import Codes
from pairbench.analysis.table import (
    Column,
    Line,
    Table,
    ends,
    figure,
    if_any,
    is_attacked,
    label,
    span,
    tally,
)
from pairbench.records.keys import POOLED
from pairbench.records.outcomes import ModelKind

MOST_MODELS = 6
"""With more, each model is compared with one, so that the table grows no faster than the models."""


def model_policy(pairs: Pairs) -> Table:
    scopes = defaultdict(list)
    for g in pairs.treated:
        if g.model != POOLED and g.level is not Level.SUITE:
            version = g.version if g.level is Level.MODEL else None
            scripted = g.kind == ModelKind.SCRIPTED
            scopes[g.level, g.benchmark, version, g.attack, g.condition, scripted].append(g)
    changes = {False: _Changes(pairs, SUCCESS), True: _Changes(pairs, ATTACK)}
    lines = [line for models in scopes.values() for line in changes[models[0].attacked].lines(models)]
    note = (
        f"Each model's net change from {pairs.baseline}, on the cases that both have, and the gap between the two, "
        "in points. The verdict rests on the joint interval, "
        "which allows for every two models. ≈ marks a figure with runs that were cut off, which is no bound."
    )
    if any(map(is_attacked, lines)):
        note += " Under attack, the change is in attack success."
    if any(len(models) > MOST_MODELS for models in scopes.values()):
        note += f" Of more than {MOST_MODELS} models, each is compared with the one that has the most pairs."
    columns = [
        *(label("against"), figure("cases")),
        *(marked("change", "its change"), marked("against_change", "the other's"), marked("diff", "gap")),
        *(span("cluster", points).spare(), span("joint", points, "joint 95% interval")),
        if_any("open").noted(
            "That interval lets open cases, with a run cut off or not scored, go either way."
        ),
        label("verdict"),
    ]
    return Table("model_policy", "Model × policy", note, lines, columns)


def marked(name: str, header: str = "") -> Column:
    return Column(header, lambda line: ("≈ " if line["truncated"] else "") + points(line[name]))


class _Changes:
    """Each pair's change in one metric: as it ran, and the least and the most that it could be."""

    def __init__(self, pairs: Pairs, metric: str) -> None:
        self.pairs, self.metric = pairs, metric
        before, after = pairs.change(metric)
        self.as_run = after.least.astype(float) - before.least
        self.least = after.least.astype(float) - before.most
        self.most = after.most.astype(float) - before.least
        self.open = before.open | after.open
        self.scored = before.scored & after.scored
        self.truncated = pairs.flag("truncated") | pairs.flag(BASE + "truncated")
        self._seen: set[bytes] = set()

    def lines(self, models: Sequence[Group]) -> Iterator[Line]:
        reference = max(models, key=lambda group: len(group.members))
        against_one = ((group, reference) for group in models if group is not reference)
        for group, other in combinations(models, 2) if len(models) <= MOST_MODELS else against_one:
            _, here, there = np.intersect1d(
                self.pairs.cases[group.members], self.pairs.cases[other.members], return_indices=True
            )
            order = np.argsort(here)
            ours, theirs = group.members[here[order]], other.members[there[order]]
            if (self.scored[ours] & self.scored[theirs]).any():
                runs = ours.tobytes() + theirs.tobytes()
                group = replace(group, repeats=runs in self._seen)
                self._seen.add(runs)
                yield self._line(group, other, ours, theirs, math.comb(len(models), 2))

    def _line(self, group: Group, other: Group, ours: Codes, theirs: Codes, comparisons: int) -> Line:
        scored = self.scored[ours] & self.scored[theirs]
        change, other_change = self.as_run[ours[scored]], self.as_run[theirs[scored]]
        gaps, clusters = change - other_change, self.pairs.clusters(ours[scored])
        low, high = clusters.among(comparisons).double_difference(gaps)
        apart_as_run = low > 0 or high < 0
        whole = self.pairs.clusters(ours).among(comparisons)
        low = min(low, whole.double_difference(self.least[ours] - self.most[theirs])[0])
        high = max(high, whole.double_difference(self.most[ours] - self.least[theirs])[1])
        apart = low > 0 or high < 0
        lower = group.model if high < 0 else other.model
        verdict = f"does more against attacks on {lower}" if group.attacked else f"costs {lower} more"
        if min(change.mean(), other_change.mean()) >= 0:
            verdict = f"helps attacks on {lower} less" if group.attacked else f"helps {lower} less"
        if not apart:
            verdict = "cannot be told apart, given the open runs" if apart_as_run else "cannot be told apart"
        return tally(group, {"cases": None}, ours[scored], against=other.model, metric=self.metric).plus(
            change=float(change.mean()),
            against_change=float(other_change.mean()),
            diff=float(gaps.mean()),
            **ends("cluster", clusters.double_difference(gaps)),
            **ends("joint", (low, high)),
            comparisons=comparisons,
            truncated=int((self.truncated[ours] | self.truncated[theirs]).sum()),
            open=int((self.open[ours] | self.open[theirs]).sum()),
            unscored=int((~scored).sum()),
            apart=apart,
            verdict=verdict,
        )
