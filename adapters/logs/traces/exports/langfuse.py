"""Langfuse's traces and observations. Its UI and API write camelCase; its SDK and bulk exports, snake_case."""

from collections.abc import Iterator
from typing import Any

from pairbench.adapters.logs.traces.span import (
    DOCUMENTS,
    INPUT,
    KIND,
    OUTPUT,
    SESSION,
    Span,
    listed,
    maybe_json,
    nanoseconds,
)

_KINDS = {"GENERATION": "LLM", "TOOL": "TOOL"}
_OTHER_TYPES = ("SPAN", "EVENT", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")
_TOOL_ATTRIBUTES = ("gen_ai.tool.name", "gen_ai.tool.call.id", "tool.name", "tool.id")
# Vercel's AI SDK gives every tool's span the same name.
_VERCEL = {"ai.toolCall.name": "tool.name", "ai.toolCall.id": "tool.id"}


def fits(record: dict[str, Any]) -> bool:
    return _is_observation(record) or _is_trace(record) or _is_download(record)


def records(record: dict[str, Any]) -> Iterator[Span]:
    if _is_observation(record):
        yield _span(record, _field(record, "traceId", "trace_id"))
        return
    trace = record["trace"] if _is_download(record) else record
    # The trace holds the session and the request, so it is read as one more span.
    yield _span(trace, trace["id"], f"trace {trace['id']}")
    for observation in listed(record, "observations") or listed(trace, "observations"):
        # A list of traces has only the ids of their observations.
        if not isinstance(observation, str):
            yield _span(observation, _field(observation, "traceId", "trace_id") or trace["id"])


def _is_observation(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and str(record.get("type")).upper() in (*_KINDS, *_OTHER_TYPES)
        and all(_field(record, *names) for names in (["id"], ["traceId", "trace_id"]))
        and bool(record.keys() & {"startTime", "start_time"})
    )


def _is_trace(record: dict[str, Any]) -> bool:
    observations = record.get("observations")
    if isinstance(observations, list) and any(map(_is_observation, observations)):
        return "id" in record
    marks = record.keys() & {"htmlPath", "html_path", "bookmarked"}
    return bool(marks) and {"id", "timestamp"} <= record.keys()


def _is_download(record: dict[str, Any]) -> bool:
    trace = record.get("trace")
    return isinstance(trace, dict) and "id" in trace and ("observations" in record or _is_trace(trace))


def _span(record: dict[str, Any], trace: str, span_id: str = "") -> Span:
    metadata = _mapping(record.get("metadata"))
    original = _mapping(metadata.get("attributes"))
    original = {ours: original.get(theirs) for theirs, ours in _VERCEL.items()} | original
    attributes = {name: original.get(name) for name in _TOOL_ATTRIBUTES if not span_id}
    # Before Langfuse had the type TOOL, a tool's span was known only by its attributes.
    kind = "TOOL" if any(attributes.values()) else _KINDS.get(str(record.get("type")).upper(), "CHAIN")
    attributes |= {KIND: kind, SESSION: _field(record, "sessionId", "session_id")}
    attributes |= {INPUT: _decoded(record.get("input")), OUTPUT: _decoded(record.get("output"))}
    if str(record.get("type")).upper() == "RETRIEVER":
        attributes[DOCUMENTS] = attributes[OUTPUT]
    error = _field(record, "statusMessage", "status_message") or ""
    return Span(
        str(trace),
        span_id or str(record["id"]),
        str(_field(record, "parentObservationId", "parent_observation_id") or ""),
        record.get("name") or "",
        0 if span_id else nanoseconds(_field(record, "startTime", "start_time")),
        nanoseconds(_field(record, "endTime", "end_time")),
        attributes,
        error if record.get("level") == "ERROR" else None,
    )


def _field(record: dict[str, Any], *names: str) -> Any:
    return next(filter(None, map(record.get, names)), None)


def _mapping(value: Any) -> dict[str, Any]:
    parsed = maybe_json(value)
    return parsed if isinstance(parsed, dict) else {}


def _decoded(value: Any) -> Any:
    """The UI writes a text as JSON, in quotes."""
    parsed = maybe_json(value)
    return parsed if isinstance(parsed, str) else value
