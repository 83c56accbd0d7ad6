"""Whether an interval rules out a given harm."""

from pairbench.governance.errors import InputError
from pairbench.governance.settings import Choice


class Verdict(Choice):
    NO_WORSE = "no worse"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


def non_inferiority(low: float, high: float, margin: float) -> Verdict:
    """`low` and `high` bound a change in which less is worse."""
    if low > -margin:
        return Verdict.NO_WORSE
    return Verdict.WORSE if high < -margin else Verdict.INCONCLUSIVE


def checked_share(option: str, value: float | None) -> float | None:
    if value is not None and not 0 <= value < 1:
        raise InputError(f"{option}: {value:g} is not a fraction from 0 to below 1; for 5 points, give 0.05")
    return value
