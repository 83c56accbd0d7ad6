"""How numbers are written for a reader. An unknown is a dash, never a zero."""

import math
from collections.abc import Callable, Iterable
from typing import Any

UNKNOWN = "–"


def missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _rounded(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


def whole(value: float | None) -> str:
    return UNKNOWN if value is None or missing(value) else f"{value:,.0f}".replace("-", "−")


def decimal(value: float | None) -> str:
    return UNKNOWN if value is None or missing(value) else _rounded(value, 2)


def percent(value: float | None) -> str:
    return UNKNOWN if value is None or missing(value) else _rounded(100 * value, 1) + "%"


def rate(value: float | None) -> str:
    """A percentage that is never rounded to none or to all: 1 of 2,381 is 0.04%."""
    if value is None or missing(value) or not 0 < value < 1:
        return percent(value)
    digits = 1
    while round(100 * value, digits) in (0, 100):
        digits += 1
    return _rounded(100 * value, digits) + "%"


def points(value: float | None, digits: int = 1) -> str:
    if value is None or missing(value):
        return UNKNOWN
    text = _rounded(100 * value, digits)
    return "+" + text if round(100 * value, digits) > 0 else text


def fine_points(value: float | None) -> str:
    return points(value, 2)


def p_value(value: float | None) -> str:
    """Rounding never takes one across 0.05."""
    if value is None or missing(value):
        return UNKNOWN
    if value < 0.001:
        return "<0.001"
    return "<0.05" if value < 0.05 <= round(value, 3) else f"{value:.3f}"


def share(count: float, total: float) -> str:
    return f"{whole(count)} ({rate(count / total)})"


def dollars(amount: float | None) -> str:
    if amount is None or missing(amount):
        return "unknown"
    return f"${amount:z,.2f}" if abs(amount) >= 1 or abs(amount) < 1e-9 else f"${amount:.4f}"


def words(value: Any) -> str:
    return UNKNOWN if missing(value) else str(value)


def between(low: float, high: float | None, form: Callable[[float], str] = whole) -> str:
    """A range, or one number if it has no other end."""
    return form(low) if high is None or high == low else f"{form(low).rstrip('%')} to {form(high)}"


def lower_bound(value: float | None, form: Callable[[Any], str], is_bound: object = True) -> str:
    """Every rate is at least zero, so that bound is given as what was seen."""
    if not is_bound or missing(value):
        return form(value)
    return f"≥ {form(value)}" if value else "none seen"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int, joint: str = ", ") -> str:
    """Each name once, and a count of those after the first `most`."""
    names = list(dict.fromkeys(names))
    return joint.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
