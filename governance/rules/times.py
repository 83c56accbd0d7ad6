"""Reads, writes and takes apart CEL's timestamps and durations."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

from pairbench.governance.rules.datatypes import SECOND, Duration, RuleError, Timestamp
from pairbench.governance.rules.operators import quotient

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)
_OFFSET = re.compile(r"([+-]?)(\d\d):([0-5]\d)", re.ASCII)
_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_AMOUNT = re.compile(rf"(\d{{1,30}}(?:\.\d*)?|\.\d+)({'|'.join(_UNITS)})", re.ASCII)
_DURATION = re.compile(rf"[+-]?(?:(?:{_AMOUNT.pattern})+|0)", re.ASCII)

TIMESTAMP_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda time: time.year,
    "getMonth": lambda time: time.month - 1,
    "getDate": lambda time: time.day,
    "getDayOfMonth": lambda time: time.day - 1,
    "getDayOfWeek": lambda time: time.isoweekday() % 7,
    "getDayOfYear": lambda time: time.timetuple().tm_yday - 1,
    "getHours": lambda time: time.hour,
    "getMinutes": lambda time: time.minute,
    "getSeconds": lambda time: time.second,
    "getMilliseconds": lambda time: time.microsecond // 1000,
}
DURATION_PARTS: dict[str, Callable[[Duration], int]] = {
    "getHours": lambda span: _whole(span, "h"),
    "getMinutes": lambda span: _whole(span, "m"),
    "getSeconds": lambda span: _whole(span, "s"),
    "getMilliseconds": lambda span: _whole(span, "ms") - 1000 * _whole(span, "s"),
}


def timestamp(text: str) -> Timestamp:
    found = _RFC_3339.fullmatch(text.upper())
    if found is None:
        raise RuleError("it is not a time such as 2025-01-31T12:00:00Z")
    seconds = (datetime.fromisoformat(found[1] + found[3]) - _EPOCH) // timedelta(seconds=1)
    fraction = (found[2] or "")[:9].ljust(9, "0")
    return Timestamp(seconds * SECOND + int(fraction))


def duration(text: str) -> Duration:
    if not _DURATION.fullmatch(text):
        raise RuleError("it is not a duration such as 1h30m")
    length = sum(int(Decimal(amount) * _UNITS[unit]) for amount, unit in _AMOUNT.findall(text))
    return Duration(-length if text.startswith("-") else length)


def timestamp_part(name: str, time: Timestamp, zone: str = "00:00") -> int:
    return TIMESTAMP_PARTS[name](_in_utc(time).astimezone(_zone(zone)))


def timestamp_text(time: Timestamp) -> str:
    whole = _in_utc(time).replace(tzinfo=None).isoformat(timespec="seconds")
    return f"{whole}{_fraction(time.nanoseconds)}Z"


def duration_text(span: Duration) -> str:
    sign = "-" if span.nanoseconds < 0 else ""
    length = abs(span.nanoseconds)
    return f"{sign}{length // SECOND}{_fraction(length)}s"


def _whole(span: Duration, unit: str) -> int:
    return quotient(span.nanoseconds, _UNITS[unit])


def _in_utc(time: Timestamp) -> datetime:
    return _EPOCH + timedelta(microseconds=time.nanoseconds // 1000)


def _fraction(nanoseconds: int) -> str:
    """With 0, 3, 6 or 9 digits."""
    return re.sub(r"\.?(?:000)+$", "", f".{nanoseconds % SECOND:09}")


def _zone(name: str) -> tzinfo:
    if found := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
        return timezone(-offset if found[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise RuleError(
            "the time zone is not a name such as Asia/Tokyo, or an offset such as +09:00"
        ) from None
