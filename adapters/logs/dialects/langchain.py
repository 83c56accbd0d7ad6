"""LangChain's messages: from `dumpd` or `dumps`, from `messages_to_dict`, or plain, as `model_dump` gives them."""

from dataclasses import replace
from typing import Any

from pairbench.adapters.logs.dialects import openai_chat
from pairbench.adapters.logs.dialects.content import block_text, call_of, kind_of
from pairbench.adapters.logs.dialects.message import LoggedCall, Role
from pairbench.adapters.logs.dialects.pieces import Draft, Piece, Quoted

_KINDS = ("human", "ai", "system", "tool", "function", "chat", "remove")


def fits(value: dict[str, Any]) -> bool:
    kind, fields = _opened(value)
    is_wrapped = fields is not value
    return kind in _KINDS and ("content" in fields or (is_wrapped and "kwargs" in value))


def draft(value: dict[str, Any]) -> Draft:
    kind, fields = _opened(value)
    if kind == "remove":
        return Draft(Role.OTHER, None)
    extra = fields.get("additional_kwargs") or {}
    invalid = [_invalid(call) for call in fields.get("invalid_tool_calls") or ()]
    message = fields | {"role": fields.get("role") if kind == "chat" else kind}
    if not (fields.get("tool_calls") or invalid):
        # Older versions keep the calls only as the provider sent them.
        message |= {key: extra[key] for key in ("tool_calls", "function_call") if extra.get(key)}
    found = openai_chat.draft(message)
    # Middleware marks its messages, and graphs pass one agent's output to the next under that agent's name.
    is_named = str(fields.get("name") or "user").lower() not in ("user", "human")
    if found.speaker is Role.USER and (extra.get("lc_source") or is_named):
        return replace(found, speaker=Role.OTHER)
    return replace(found, calls=[*found.calls, *invalid])


def block(part: dict[str, Any]) -> list[Piece] | None:
    kind = kind_of(part)
    if kind in ("tool_call", "server_tool_call"):
        return [call_of(part)]
    if kind == "invalid_tool_call":
        return [_invalid(part)]
    if kind == "server_tool_result":
        return [openai_chat.answer(part, part.get("output"), part.get("tool_call_id"))]
    return [Quoted(block_text(part))] if kind == "text-plain" else None


def _invalid(call: dict[str, Any]) -> LoggedCall:
    return replace(call_of(call | {"name": call.get("name") or "unnamed"}), failed=True)


def _opened(value: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    kind, fields = value.get("type"), value
    if isinstance(value.get("kwargs"), dict) and isinstance(value.get("id"), list) and value["id"]:
        kind, fields = value["id"][-1], value["kwargs"]
    elif isinstance(value.get("data"), dict):
        fields = value["data"]
    return str(kind).removesuffix("Chunk").removesuffix("Message").lower(), fields
