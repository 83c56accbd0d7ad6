"""A message as OpenTelemetry's GenAI conventions write it: a role, and parts that each have a type."""

from typing import Any

from pairbench.adapters.logs.dialects import table
from pairbench.adapters.logs.dialects.content import result_of, text_of
from pairbench.adapters.logs.dialects.message import LoggedCall, LoggedMessage, Role
from pairbench.adapters.logs.dialects.pieces import Draft, Piece, Quoted, messages_of

_ROLES = {
    "assistant": Role.AGENT,
    "model": Role.AGENT,
    "ai": Role.AGENT,
    "user": Role.USER,
    "human": Role.USER,
}
_ROLES |= {"system": Role.SYSTEM, "developer": Role.SYSTEM}
_REASONING = ("reasoning", "thinking")
_MEDIA = ("blob", "file", "uri", "binary", "image-url", "audio-url", "video-url", "document-url")


def fits(value: Any) -> bool:
    parts = value.get("parts") if isinstance(value, dict) else None
    return isinstance(parts, list) and all(isinstance(part, dict) and "type" in part for part in parts)


def parse(value: dict[str, Any]) -> list[LoggedMessage]:
    speaker = _ROLES.get(str(value.get("role")).lower(), Role.OTHER)
    pieces = [piece for part in value["parts"] for piece in _pieces(part)]
    if str(value.get("role")).lower() == "tool" and pieces and all(isinstance(p, str) for p in pieces):
        text = "\n".join(map(str, pieces))
        pieces = [result_of(text, value.get("tool_call_id") or value.get("id"), value.get("name"))]
    if any(isinstance(piece, LoggedCall) for piece in pieces):
        speaker = Role.AGENT
    return messages_of(Draft(speaker, None), pieces)


def _pieces(part: dict[str, Any]) -> list[Piece]:
    kind, call_id = str(part["type"]), str(part.get("id") or "")
    if kind == "text":
        return [text_of(part.get("content") or part.get("text"))]
    if kind == "tool_call":
        return [LoggedCall(part["name"], call_id, (part["arguments"] or {}) if "arguments" in part else None)]
    if kind == "tool_call_response":
        values = [part[key] for key in ("response", "result", "content") if key in part]
        return [result_of(value, call_id, part.get("name")) for value in values[:1]]
    if kind == "server_tool_call":
        return [LoggedCall(part["name"], call_id, _details(part, "arguments", "input"))]
    if kind == "server_tool_call_response":
        failed = isinstance(part.get(kind), dict) and bool(part[kind].get("error"))
        return [result_of(_details(part, "output", "result", "error"), call_id, failed=failed)]
    if kind in _MEDIA or any(word in kind.lower() for word in _REASONING):
        return []
    # A provider's own block, or one that nobody knows.
    found: list[Piece] = []
    for message in table.parse({"role": "assistant", "content": [part]}):
        found += [*message.results, *message.calls]
        if message.text or message.unknown:
            found.append(Quoted(message.text, next(iter(message.unknown), None)))
    return found


def _details(part: dict[str, Any], *keys: str) -> Any:
    """Each provider chooses the fields of its own tools."""
    details = part.get(part["type"])
    if not isinstance(details, dict):
        return details
    rest = {key: value for key, value in details.items() if key != "type"}
    return next((details[key] for key in keys if details.get(key) is not None), rest)
