"""Intervals and tests for proportions. A paired difference is treatment minus baseline.

Counts may be fractions, so that a clustered sample can stand in as a smaller independent one.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import bdtr, ndtri

Z = float(ndtri(0.975))
Interval = tuple[float, float]


def wald(gained: float, lost: float, pairs: float) -> Interval:
    """What earlier studies print. It has zero width with no discordant pair."""
    diff = (gained - lost) / pairs
    half = Z * math.sqrt(max(0.0, (gained + lost) / pairs - diff**2) / pairs)
    return max(-1.0, diff - half), min(1.0, diff + half)


def tango(gained: float, lost: float, pairs: float, quantile: float = Z) -> Interval:
    """Tango's score interval: every difference that a score test would not reject."""
    return -_tango_high(lost, gained, pairs, quantile), _tango_high(gained, lost, pairs, quantile)


@lru_cache(maxsize=4096)
def _tango_high(gained: float, lost: float, pairs: float, quantile: float) -> float:
    def excess(diff: float) -> float:
        linear = (2 * pairs - gained + lost) * diff - gained - lost
        root = math.sqrt(max(0.0, linear**2 + 8 * pairs * lost * diff * (1 - diff)))
        # The likeliest share of lost pairs, were `diff` the true difference.
        share = (root - linear) / (4 * pairs)
        spread = math.sqrt(max(0.0, pairs * (2 * share + diff * (1 - diff))))
        return pairs * diff - (gained - lost) - quantile * spread

    start = (gained - lost) / pairs + 1e-9
    return 1.0 if start >= 1 else float(brentq(excess, start, 1.0, xtol=1e-10))


def wilson(hits: float, runs: float, quantile: float = Z) -> Interval:
    rate, weight = hits / runs, quantile**2 / runs
    centre = (rate + weight / 2) / (1 + weight)
    half = math.sqrt(weight * max(0.0, rate * (1 - rate)) + weight**2 / 4) / (1 + weight)
    return (centre - half if hits > 0 else 0.0), (centre + half if hits < runs else 1.0)


def mid_p(gained: int, lost: int) -> float:
    """McNemar's exact test, two-sided, counting half of the observed outcome's probability."""
    fewer, discordant = min(gained, lost), gained + lost
    if not discordant:
        return 1.0
    below = bdtr(fewer - 1, discordant, 0.5) if fewer else 0.0
    at_most = bdtr(fewer, discordant, 0.5)
    # With equal counts the two tails share one outcome.
    return float(1 - (at_most - below) / 2 if gained == lost else at_most + below)


def holm(values: Sequence[float], family: int) -> list[float]:
    """Holm's adjusted p-values. Members of the family that have no p-value count as not rejected."""
    adjusted, highest = [1.0] * len(values), 0.0
    for rank, index in enumerate(sorted(range(len(values)), key=values.__getitem__)):
        adjusted[index] = highest = min(1.0, max(highest, (family - rank) * values[index]))
    return adjusted


def pass_k(successes: int, trials: int, k: int) -> float:
    """The chance that `k` trials of a task, drawn from those that ran, all succeed."""
    return math.comb(successes, k) / math.comb(trials, k)


def effective_size(values: NDArray[np.float64], weights: NDArray[np.float64]) -> float:
    """How many equal observations a weighted rate is worth: Kish's size, or less if the heavy ones stand out."""
    shares = weights / weights.sum()
    rate = float(shares @ values)
    kish, variance = float(1 / (shares @ shares)), float(shares**2 @ (values - rate) ** 2)
    return min(kish, rate * (1 - rate) / variance) if variance > 1e-12 else kish


def cohen_kappa(verdicts: Sequence[tuple[str, str]]) -> float | None:
    first, second = (Counter(side) for side in zip(*verdicts, strict=True))
    chance = sum(first[verdict] * second[verdict] for verdict in first) / len(verdicts) ** 2
    observed = sum(a == b for a, b in verdicts) / len(verdicts)
    return (observed - chance) / (1 - chance) if chance < 1 else None
