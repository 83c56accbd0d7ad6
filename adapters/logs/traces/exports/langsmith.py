"""LangSmith's runs, one to a record or nested in `child_runs`. The SDK sends a run's end as an update."""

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

_KINDS = {"llm": "LLM", "chat_model": "LLM", "tool": "TOOL"}
_OTHER_TYPES = ("chain", "retriever", "embedding", "prompt", "parser")
_THREAD = ("thread_id", "session_id", "conversation_id")
"""Keys of a run's metadata. The run's own `session_id` names its project."""
_UUID_LENGTH = 36


def fits(run: dict[str, Any]) -> bool:
    has_type = str(run.get("run_type")).lower() in (*_KINDS, *_OTHER_TYPES)
    is_update = {"dotted_order", "trace_id"} <= run.keys()
    return (has_type or is_update) and bool(run.keys() & {"id", "run_id"})


def records(run: dict[str, Any], outer: Span | None = None) -> Iterator[Span]:
    run_id = str(run.get("id") or run["run_id"])
    # They are listed from the root down.
    ancestors = maybe_json(run.get("parent_run_ids")) or [""]
    parent = outer.id if outer else str(run.get("parent_run_id") or ancestors[-1])
    root = (run.get("dotted_order") or "").partition(".")[0][-_UUID_LENGTH:]
    trace = outer.trace if outer else run.get("trace_id") or root or ancestors[0]
    if parent and not trace:
        raise ValueError("a run has a parent, but no `trace_id`. Export that field too")
    extra = maybe_json(run.get("extra")) or {}
    metadata = extra.get("metadata") or run.get("metadata") or {}
    output = maybe_json(run.get("outputs"))
    attributes = {
        KIND: _KINDS.get(str(run["run_type"]).lower(), "CHAIN") if "run_type" in run else None,
        SESSION: next(filter(None, map(metadata.get, _THREAD)), run.get("thread_id")),
        INPUT: run.get("inputs"),
        OUTPUT: output["output"] if isinstance(output, dict) and list(output) == ["output"] else output,
        DOCUMENTS: output if str(run.get("run_type")).lower() == "retriever" else None,
        "tool.id": extra.get("tool_call_id"),
    }
    failed = run.get("error") or run.get("status") == "error"
    span = Span(
        str(trace or run_id),
        run_id,
        parent,
        run.get("name") or "",
        nanoseconds(run.get("start_time")),
        nanoseconds(run.get("end_time")),
        attributes,
        str(run.get("error") or "") if failed else None,
        is_update="run_type" not in run,
    )
    yield span
    for child in listed(run, "child_runs"):
        yield from records(child, span)
