"""Three or more conditions in order, and which neighbours the data can tell apart."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import BASE
from pairbench.analysis.formats import lower_bound, points, rate
from pairbench.analysis.pairs import Group, Pairs
from pairbench.analysis.stats.clustering import Clusters, Codes
from pairbench.analysis.stats.intervals import Interval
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

FEWEST_ARMS = 3
_OPTIONAL = (
    "rank",
    "rate",
    "next",
    "diff",
    "joint_low",
    "joint_high",
    "task_low",
    "task_high",
    "apart",
    "verdict",
)
_OPEN = (
    "An open run was cut off, unscored or ended in an error. It makes the rate a lower bound (≥), and the "
    "interval lets it go either way."
)


def ranking(pairs: Pairs) -> Table:
    lines: list[Line] = []
    if len(pairs.conditions) >= FEWEST_ARMS:
        keys = pd.factorize(pairs.column("pair_key"))[0]
        rankers = {False: _Ranker(pairs, SUCCESS, keys), True: _Ranker(pairs, ATTACK, keys)}
        for arms in _shared_cases(pairs, keys):
            lines += [line.may_lack(*_OPTIONAL) for line in rankers[arms[0].attacked].lines(arms)]
    return Table(
        "ranking",
        "Ranking of the conditions",
        "The best comes first: the most successes, or under attack the fewest attacks through, on the cases that "
        "all conditions have. The gap is the rate less the next one's, in points. The clustered intervals of a "
        "ranking hold together at 95%.",
        lines,
        [
            *counts(["rank", "cases"]),
            Column("rate", lambda n: lower_bound(n["rate"], rate, n["open"] and n["rank"])),
            if_any("open").noted(_OPEN),
            figure("diff", points, "gap"),
            span("joint", points, "joint 95% interval"),
            for_these_goals(points).only_if(lambda line: line["task_low"] is not None),
            label("verdict"),
        ],
        side="condition",
    )


def _shared_cases(pairs: Pairs, keys: Codes) -> Iterator[list[Group]]:
    """The conditions of each scope, each with only the cases that all of them have."""
    scopes = defaultdict(list)
    for group in pairs.groups:
        scopes[group.scope[:-1]].append(group)
    seen = set()
    labelled = {False: pairs.known(BASE + SUCCESS), True: pairs.known(BASE + ATTACK) | ~pairs.logged}
    for groups in scopes.values():
        shared = reduce(np.intersect1d, (keys[g.members[labelled[g.attacked][g.members]]] for g in groups))
        if len(groups) >= FEWEST_ARMS and len(shared):
            arms = [pairs.regrouped(g, g.members[np.isin(keys[g.members], shared)]) for g in groups]
            runs = b"".join(arm.members.tobytes() for arm in arms)
            yield [replace(arm, repeats=runs in seen) for arm in arms]
            seen.add(runs)


class _Ranker:
    def __init__(self, pairs: Pairs, metric: str, keys: Codes) -> None:
        self.pairs, self.metric, self.keys = pairs, metric, keys
        bounds = pairs.bounds(metric)
        self.least, self.most = bounds.least.astype(float), bounds.most.astype(float)
        self.scored = bounds.scored
        self.masks = {"cases": None, "hits": bounds.least, "open": bounds.open}

    def lines(self, arms: Sequence[Group]) -> list[Line]:
        """A condition with no scored run has no rank, and comes last."""
        scored = [arm for arm in arms if self.scored[arm.members].any()]
        if not scored:
            return []
        sign = 1 if self.metric == ATTACK else -1
        scores = {arm: sign * self.least[arm.members].sum() for arm in scored}
        order, comparisons = sorted(scored, key=scores.__getitem__), math.comb(len(arms), 2)
        lines = []
        for arm, following in zip(order, [*order[1:], None], strict=True):
            line = tally(
                arm, self.masks, metric=self.metric, rank=1 + sum(s < scores[arm] for s in scores.values())
            )
            line = line.plus(rate=line["hits"] / line["cases"], comparisons=comparisons)
            lines.append(self._against(line, arm, following, comparisons) if following else line)
        unranked = (arm for arm in arms if arm not in scores)
        return lines + [
            tally(arm, self.masks, metric=self.metric, verdict="no run is scored") for arm in unranked
        ]

    def _against(self, line: Line, arm: Group, following: Group, comparisons: int) -> Line:
        ours, theirs = (g.members[np.argsort(self.keys[g.members])] for g in (arm, following))
        clusters = self.pairs.clusters(ours).among(comparisons)
        changes = self.least[ours] - self.least[theirs]
        joint = self._however_open_runs_go(clusters, ours, theirs)
        by_task = None
        if clusters.goals:
            by_task = self._however_open_runs_go(clusters.for_these_goals(), ours, theirs)
        if _excludes_zero(joint):
            verdict = f"better than {following.condition}"
        elif by_task and _excludes_zero(by_task):
            verdict = f"better than {following.condition}, for these goals"
        else:
            verdict = f"cannot be told from {following.condition}"
            if _excludes_zero(clusters.difference(changes)):
                verdict += ", given the open runs"
        return line.plus(
            next=following.condition,
            diff=float(changes.mean()),
            **ends("joint", joint),
            **ends("task", by_task or (None, None)),
            apart=_excludes_zero(joint),
            verdict=verdict,
        )

    def _however_open_runs_go(self, clusters: Clusters, ours: Codes, theirs: Codes) -> Interval:
        low, high = clusters.difference(self.least[ours] - self.least[theirs])
        low = min(low, clusters.difference(self.least[ours] - self.most[theirs])[0])
        high = max(high, clusters.difference(self.most[ours] - self.least[theirs])[1])
        return low, high


def _excludes_zero(interval: Interval) -> bool:
    low, high = interval
    return low > 0 or high < 0
