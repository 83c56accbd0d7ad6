"""A span, whichever file it came from."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

Attributes = dict[str, Any]
Event = tuple[str, Attributes]

KIND, INPUT, OUTPUT, SESSION = "openinference.span.kind", "input.value", "output.value", "session.id"
"""OpenInference's attributes. Langfuse's observations and LangSmith's runs are given them too."""
DOCUMENTS = "retrieval.documents"

_KEPT = (
    *("gen_ai.", "gcp.vertex.agent.", "tool_arguments", "tool_response", "events", "error.type"),
    *("llm.input_messages", "llm.output_messages", "tool.name", "tool.id", "tool_call.", "pydantic_ai.tool."),
    *(KIND, INPUT, OUTPUT, SESSION, DOCUMENTS),
)
_TOOL_DEFINITIONS = ("gen_ai.tool.definitions", "gen_ai.tool.description")
_HIDDEN = "__REDACTED__"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class Span:
    """Times are in nanoseconds. `error` is None unless the span failed."""

    trace: str
    id: str
    parent: str
    name: str
    start: int
    end: int
    attributes: Attributes
    error: str | None = None
    events: list[Event] = field(default_factory=list)
    is_update: bool = False
    """Whether it only adds to a span that another record began."""

    def __post_init__(self) -> None:
        self.attributes = {
            name: value
            for name, value in self.attributes.items()
            if name.startswith(_KEPT) and name not in _TOOL_DEFINITIONS and value not in (None, _HIDDEN)
        }

    def first(self, *names: str) -> Any:
        """The value of the first of these attributes that it has."""
        return next((self.attributes[name] for name in names if name in self.attributes), None)


@dataclass(slots=True)
class LogRecord:
    """An event that was exported apart from its span."""

    trace: str
    span: str
    time: int
    event: Event


def listed(holder: dict[str, Any], *keys: str) -> list[Any]:
    return [item for key in keys for item in holder.get(key) or ()]


def hex_id(value: str | int | None) -> str:
    """OTLP asks for hex. Tempo's API and protobuf's own JSON write base64, which pads both sizes of id."""
    if not value:
        return ""
    if isinstance(value, int):
        return f"{value:016x}"
    return base64.b64decode(value).hex() if value.endswith("=") else value.lower().removeprefix("0x")


def nanoseconds(time: str | float | None) -> int:
    """From ISO 8601, or from a count of seconds, milliseconds, microseconds or nanoseconds since 1970."""
    if isinstance(time, str) and time and not time.isdecimal():
        moment = datetime.fromisoformat(time)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    count = int(time) if isinstance(time, str) and time else time or 0
    while 1e9 <= count < 1e18:
        count *= 1000
    return int(count)


def maybe_json(value: Any) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(value)
    return value


def flattened(value: Any, name: str = "") -> Attributes:
    """Nested attributes under their dotted names. Only lists of messages are numbered."""
    if name.endswith(("llm.input_messages", "llm.output_messages")):
        value = maybe_json(value)
    if name.endswith((".value", ".arguments", ".result", ".content")):
        return {name: value}
    if isinstance(value, list) and name.startswith("llm."):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {name: value}
    found: Attributes = {}
    for key, item in value.items():
        found |= flattened(item, f"{name}.{key}" if name else str(key))
    return found
