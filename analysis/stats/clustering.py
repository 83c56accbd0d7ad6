"""Intervals for runs that share tasks, and under attack share injection goals too.

The cluster-robust variance says how many independent runs the sample is worth. A score interval is then
taken at that size, with Student's quantile. So it never has zero width, and where nothing repeats it is
Tango's or Wilson's own. docs/statistics.md has the formulas.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.intervals import Interval

PRIOR_WEIGHT = 0.25
"""The weight of one imagined cluster whose runs all agree.

A few events cannot show how far runs agree. With none at all, each cluster thus counts as one run.
"""

Codes = NDArray[np.int64]
Values = NDArray[np.float64]


class Partition:
    """One way to put runs in clusters."""

    def __init__(self, codes: Codes) -> None:
        _, self.index, self.sizes = np.unique(codes, return_inverse=True, return_counts=True)
        self.count, self.runs = len(self.sizes), len(codes)
        self.typical_size = float((self.sizes**2).sum() / self.runs)

    def squares(self, residuals: Values) -> float:
        """Squared cluster totals, each corrected for the cluster's own pull on the mean."""
        return float((np.bincount(self.index, residuals) ** 2 / (1 - self.sizes / self.runs)).sum())

    def design_effect(self, residuals: Values) -> float:
        alone = float(residuals @ residuals) / (1 - 1 / self.runs)
        prior = PRIOR_WEIGHT * self.typical_size
        return (self.squares(residuals) + prior * self.typical_size) / (alone + prior)

    def standard_error(self, values: Values) -> float | None:
        return math.sqrt(self.squares(values - values.mean())) / self.runs if self.count > 1 else None


@dataclass(frozen=True)
class Clusters:
    """`goals` is None for clean runs, and for a single goal, which the result is then conditional on.

    The intervals of as many `comparisons` hold together at 95%, by Bonferroni's rule.
    """

    tasks: Partition
    goals: Partition | None = None
    cells: Partition | None = None
    comparisons: int = 1

    @classmethod
    def of(cls, tasks: Codes, goals: Codes | None = None) -> "Clusters":
        if goals is None or goals.min() == goals.max():
            return cls(Partition(tasks))
        return cls(Partition(tasks), Partition(goals), Partition(tasks * (goals.max() + 1) + goals))

    def among(self, comparisons: int) -> "Clusters":
        return replace(self, comparisons=comparisons)

    def for_these_goals(self) -> "Clusters":
        """Clustered by task alone: it speaks of other tasks under the same goals, and not of other goals."""
        return replace(self, goals=None, cells=None)

    @property
    def repeating(self) -> list[Partition]:
        return [part for part in (self.tasks, self.goals) if part and part.count < part.runs]

    @property
    def says_nothing(self) -> bool:
        """However often one task is run, it tells nothing of how tasks differ."""
        return self.tasks.count == 1 < self.tasks.runs

    @property
    def degrees_of_freedom(self) -> float:
        """Those of the coarsest clustering. Something must repeat."""
        return max(1.0, min(part.runs / part.typical_size for part in self.repeating) - 1)

    @property
    def quantile(self) -> float:
        level = 1 - 0.025 / self.comparisons
        return float(stdtrit(self.degrees_of_freedom, level) if self.repeating else ndtri(level))

    def design_effect(self, values: Values) -> float:
        residuals = values - values.mean()
        effects = [part.design_effect(residuals) for part in self.repeating]
        if self.cells and len(effects) == 2:
            effects.append(sum(effects) - self.cells.design_effect(residuals))
        return max([1.0, *effects])

    def difference(self, changes: Values) -> Interval:
        """`changes` is 1 for a gained pair, -1 for a lost one, and else 0. With fractions, it errs on the wide side."""
        if self.says_nothing:
            return -1.0, 1.0
        effect = self.design_effect(changes)
        gained, lost = float(changes.clip(min=0).sum()), float((-changes).clip(min=0).sum())
        low, high = intervals.tango(gained / effect, lost / effect, len(changes) / effect, self.quantile)
        unseen = self.tightest_margin() if self.repeating else 0.0
        return min(low, -unseen) if gained <= lost else low, max(high, unseen) if gained >= lost else high

    def p_value(self, changes: Values) -> float:
        """The score test that `difference` inverts: under 0.05 exactly when that interval excludes zero.

        The interval's floor only moves the end that is farther from zero, so it has no part in this.
        """
        net, discordant = float(changes.sum()), float(np.abs(changes).sum())
        if self.says_nothing or not net:
            return 1.0
        score = abs(net) / math.sqrt(discordant * self.design_effect(changes))
        tail = stdtr(self.degrees_of_freedom, -score) if self.repeating else ndtr(-score)
        return min(1.0, 2 * self.comparisons * float(tail))

    def double_difference(self, gaps: Values) -> Interval:
        """`gaps` is one pair's change less another's, from -2 to 2.

        Tango's interval takes a change's square to be its size, so the gaps are scaled until that holds of
        their sums. One imagined gap of 2 allows for large gaps that were not seen.
        """
        if self.says_nothing:
            return -2.0, 2.0
        scale = float((gaps @ gaps + 4) / (np.abs(gaps).sum() + 2))
        low, high = self.difference(gaps / scale)
        mean, unseen = float(gaps.mean()), self.tightest_margin()
        return max(-2.0, min(scale * low, mean - unseen)), min(2.0, max(scale * high, mean + unseen))

    def rate(self, hits: Values) -> Interval:
        if self.says_nothing:
            return 0.0, 1.0
        effect = self.design_effect(hits)
        low, high = intervals.wilson(float(hits.sum()) / effect, len(hits) / effect, self.quantile)
        unseen = self.tightest_margin() if self.repeating else 0.0
        return min(low, 1 - unseen), max(high, unseen)

    def mean_count(self, counts: Values) -> tuple[float, float | None]:
        """A score interval for a mean count, as spread out as the counts are, and at least as a Poisson's."""
        mean = float(counts.mean())
        if self.tasks.count == 1:
            return 0.0, None
        spread = max(1.0, float(counts.var(ddof=1)) / mean) if mean else 1.0
        weight = self.quantile**2 * spread * self.design_effect(counts) / len(counts)
        half = math.sqrt(weight * mean + weight**2 / 4)
        return max(0.0, mean + weight / 2 - half), mean + weight / 2 + half

    def tightest_margin(self) -> float:
        """What the interval allows if nothing is seen. Seeing a little must never rule out more than that."""
        if self.says_nothing:
            return 1.0
        runs = self.tasks.runs
        return intervals.wilson(0, runs / self.design_effect(np.zeros(runs)), self.quantile)[1]
