"""Turns a provider's error into a fault, with its redacted message and the time to wait."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from pairbench.adapters.live.wire import Wire, at
from pairbench.adapters.provider_faults import classify
from pairbench.records.faults import InfraFault, Outage, SetupFault
from pairbench.records.outcomes import Detail

Fault = Detail | InfraFault | SetupFault
"""A `Detail` is the model's own failure."""

_RETRY_DELAY = re.compile(r"(?:retryDelay\W+|(?:retry|try again) in )([0-9]+(?:\.[0-9]+)?)(m?s)\b")
_NO_REPLY = Wire()


def cause_of(
    error: Exception | None,
    redact: Callable[[str], str],
    wire: Wire = _NO_REPLY,
    request: Any = None,
    no_reply: str | None = None,
) -> Fault:
    """The cause is read from the provider's own error if one came, and only the message is redacted."""
    said, status = wire.error(), wire.status
    if not wire.failed and said:
        code = str(at(said, "code"))
        status = int(code) if re.fullmatch("[45][0-9]{2}", code) else None
    elif not wire.failed:
        # After a 200, litellm's error is about a reply that it could not read, and it quotes that reply.
        said, status = (None, 502) if status else (_described(error), getattr(error, "status_code", None))
    text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
    shown = f"HTTP {wire.status}: {text}" if wire.status and said else no_reply or _described(error)
    message = " ".join(redact(shown).split())[:500]
    cause = classify(status, said, list(texts_in(request)))
    if isinstance(cause, Outage):
        waits = cause not in (Outage.QUOTA, Outage.REJECTED)
        return InfraFault(message, cause, _retry_after(wire, text) if waits else None)
    return SetupFault(message) if cause is None else cause


def _described(error: Exception | None) -> str:
    return f"{type(error).__name__}: {error}".partition("Traceback (most recent")[0]


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(item)


def _retry_after(wire: Wire, text: str) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(wire.headers.get(name, "")) / per_second):
                return max(0.0, seconds)
    with suppress(ValueError, TypeError):
        date = parsedate_to_datetime(wire.headers.get("retry-after", ""))
        return max(0.0, (date - datetime.now(UTC)).total_seconds())
    found = _RETRY_DELAY.search(text)
    return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else None
