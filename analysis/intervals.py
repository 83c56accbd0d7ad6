"""Intervals for a difference of paired proportions: treatment minus baseline."""

import math

from scipy.special import ndtri

Z = float(ndtri(0.975))
Interval = tuple[float, float]


def wald(gained: float, lost: float, pairs: float) -> Interval:
    """What earlier studies print. It has zero width with no discordant pair."""
    diff = (gained - lost) / pairs
    half = Z * math.sqrt(max(0.0, (gained + lost) / pairs - diff**2) / pairs)
    return max(-1.0, diff - half), min(1.0, diff + half)
