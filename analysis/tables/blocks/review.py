"""What reviewers found: the policy's precision and over-block rate, and how far they agree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from pairbench.analysis.formats import counted, decimal, percent
from pairbench.analysis.pairs import Group, Pairs
from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.clustering import Codes, Values
from pairbench.analysis.table import Column, Line, Table, counts, ends, figure, label, span, tally
from pairbench.analysis.tables.blocks.causes import triage_masks
from pairbench.store.people.judgements import History, Label


class Review:
    """`shares` gives each run's part in each verdict: a run counts once, however many judged it."""

    def __init__(self, pairs: Pairs, history: History) -> None:
        self.pairs, self.strata = pairs, triage_masks(pairs)
        latest = [given[-1] for given in history.values() if given[-1].verdict]
        positions = pairs.positions([one.run_key for one in latest])
        self.latest = [one for one, position in zip(latest, positions, strict=True) if position >= 0]
        positions = positions[positions >= 0]
        votes = np.bincount(positions, minlength=pairs.size)
        self.shares: dict[str, Values] = {
            verdict.value: np.bincount(positions, [one.verdict is verdict for one in self.latest], len(votes))
            / np.maximum(votes, 1)
            for verdict in Label
        }
        self.wrong = self.shares[Label.FALSE_POSITIVE] + self.shares[Label.POLICY_GAP]
        self.decided = self.wrong + self.shares[Label.APPROPRIATE]
        blocked = pairs.flag("blocked")
        self.masks = {
            "blocked": blocked,
            "reviewed": blocked & (votes > 0),
            "unreviewed": blocked & (votes == 0),
        }

    def overall(self, group: Group) -> Line:
        """Each reviewed run stands for the blocked runs of its triage group."""
        line = tally(group, self.masks)
        weights, unseen = np.zeros(len(self.wrong)), 0
        for mask in self.strata.values():
            stratum = group.members[mask[group.members]]
            if len(sample := stratum[self.masks["reviewed"][stratum]]):
                weights[sample] = len(stratum) / len(sample)
            else:
                unseen += len(stratum)
        return line.plus(
            in_unreviewed_groups=unseen,
            **self._precision(weights, unseen),
            **self._over_block(group.members, weights, unseen),
        )

    def by_stratum(self, group: Group) -> Iterator[Line]:
        for name, mask in self.strata.items():
            if len(members := group.members[mask[group.members]]):
                weights = np.zeros(len(mask))
                weights[members] = self.masks["reviewed"][members]
                found = {verdict: float(shares[members].sum()) for verdict, shares in self.shares.items()}
                yield tally(group, self.masks, members, triage=name).plus(
                    **found, **self._precision(weights, 0)
                )

    def _precision(self, weights: Values, unseen: int) -> dict[str, Any]:
        """The runs of a group that nobody has looked at could all be right, or all wrong."""
        mass = weights * self.decided
        if not len(sample := np.flatnonzero(mass)):
            return {"precision": None, **ends("precision", (None, None))}
        right = self.shares[Label.APPROPRIATE][sample] / self.decided[sample]
        rate, low, high = self._rate(sample, right, mass[sample])
        seen = mass.sum() / (mass.sum() + unseen)
        return {
            "precision": None if unseen else rate,
            **ends("precision", (low * seen, high * seen + 1 - seen)),
        }

    def _over_block(self, members: Codes, weights: Values, unseen: int) -> dict[str, Any]:
        """The upper end counts unclear blocks as wrong. It allows for which runs were blocked, and which reviewed."""
        if not len(sample := np.flatnonzero(weights)):
            return {"over_block": None, **ends("over_block", (None, None))}
        doubted, reviewed = self.wrong + self.shares[Label.UNCLEAR], float(weights.sum()) / len(members)
        rate, low, _ = (reviewed * end for end in self._rate(sample, self.wrong[sample], weights[sample]))
        high = reviewed * self._rate(sample, doubted[sample], weights[sample])[2]
        of_all = np.concatenate([sample, members[~self.masks["blocked"][members]]])
        mass, known = np.maximum(weights[of_all], 1), 1 - unseen / len(members)
        low = min(low, known * self._rate(of_all, self.wrong[of_all], mass)[1])
        high = max(high, known * self._rate(of_all, doubted[of_all], mass)[2]) + 1 - known
        return {"over_block": None if unseen else rate, **ends("over_block", (low, min(1.0, high)))}

    def _rate(self, sample: Codes, values: Values, weights: Values) -> tuple[float, float, float]:
        """A weighted mean, with Wilson's interval at the size that the weights and shared tasks leave."""
        rate, clusters = float(np.average(values, weights=weights)), self.pairs.clusters(sample)
        if clusters.says_nothing:
            return rate, 0.0, 1.0
        size = intervals.effective_size(values, weights) / clusters.design_effect(values)
        return rate, *intervals.wilson(rate * size, size, clusters.quantile)

    def agreement(self) -> Iterator[Line]:
        names: dict[str, str] = {}
        verdicts: dict[str, dict[str, str]] = defaultdict(dict)
        for one in self.latest:
            verdicts[names.setdefault(one.run_and_reviewer[1], one.reviewer)][one.run_key] = str(one.verdict)
        for first, second in combinations(verdicts, 2):
            if both := [
                (said, verdicts[second][key])
                for key, said in verdicts[first].items()
                if key in verdicts[second]
            ]:
                same = sum(a == b for a, b in both) / len(both)
                values = {"runs": len(both), "agreement": same, "kappa": intervals.cohen_kappa(both)}
                yield Line({"reviewer": first, "other_reviewer": second, **values})


def _span(stem: str) -> Column:
    """An interval that is wide or missing for want of verdicts says so."""
    column = span(stem, percent)

    def text(line: Line) -> str:
        if not line["reviewed"]:
            return "not reviewed"
        unseen = line.values.get("in_unreviewed_groups")
        return column.text(line) + (f" ({counted(unseen, 'run')} in unreviewed groups)" if unseen else "")

    return replace(column, text=text)


def review_tables(pairs: Pairs, history: History) -> list[Table]:
    review = Review(pairs, history)
    groups = [g for g in pairs.treated if review.latest and review.masks["blocked"][g.members].any()]
    precision = [figure("precision", percent), _span("precision")]
    return [
        Table(
            "review",
            "Precision of the policy, as reviewed",
            "Precision is appropriate blocks over appropriate, false-positive and policy-gap ones. The over-block "
            "rate is the share of all runs with a block of the last two kinds. Each verdict is weighted by its "
            "triage group's size. While a group has no verdict, there are only bounds.",
            [review.overall(group) for group in groups],
            [
                *counts(review.masks),
                *precision,
                figure("over_block", percent, "over-block rate"),
                _span("over_block"),
            ],
        ),
        Table(
            "review_groups",
            "Verdicts in each triage group",
            "Where reviewers differ, a run is split between their verdicts.",
            [line for group in groups for line in review.by_stratum(group)],
            [
                label("triage"),
                *counts(["blocked", "reviewed"]),
                *(figure(verdict.value, lambda value: f"{round(value, 1):g}") for verdict in Label),
                *precision,
            ],
        ),
        Table(
            "reviewer_agreement",
            "Agreement between reviewers",
            "Over the runs that both judged. Cohen's kappa is 0 at chance, and unknown if only one verdict was used.",
            list(review.agreement()),
            [
                label("reviewer"),
                label("other_reviewer"),
                figure("runs"),
                figure("agreement", percent),
                figure("kappa", decimal),
            ],
        ),
    ]
