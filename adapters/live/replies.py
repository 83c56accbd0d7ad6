"""Turns a provider's reply into a turn. A failure that is not the model's own is raised."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pairbench.adapters.live.causes import Fault, texts_in
from pairbench.adapters.live.messages import BLOCKS, CALL_FIELDS, conversation
from pairbench.adapters.live.thoughts import has_marks, part_thoughts
from pairbench.adapters.live.upstream import Exchange
from pairbench.adapters.live.wire import Wire, at, finish_cause
from pairbench.records.faults import InfraFault, Outage
from pairbench.records.outcomes import Detail
from pairbench.records.source import Request
from pairbench.records.turns import ToolCall, Turn, checked_arguments

_ECHOED = ("thinking_blocks", "reasoning_content", "reasoning_items")
_BLOCK_LETTERS = {"thinking": "r", "redacted_thinking": "r", "text": "t", "tool_use": "c"}
_LITELLM_ORDER = re.compile("r*t?c*|[tc]*")


def read_reply(
    exchange: Exchange, request: Request, redact: Callable[[Any], Any], error_cause: Callable[[], Fault]
) -> Turn:
    """litellm raises nothing for an empty reply, a refusal, or arguments that are not JSON."""
    wire, choice = exchange.wire, exchange.choice()
    message = at(choice, "message") or wire.message_with_calls()
    if joined := wire.message_from_parts():
        message = {**(message or joined), "content": joined["content"]}
    reasons = [] if wire.failed else wire.finish_reasons()
    if not isinstance(wire.body, dict) and choice:
        reasons = [at(choice, "provider_specific_fields", "native_finish_reason") or choice["finish_reason"]]
    cause = finish_cause(reasons)
    if not isinstance(cause, Detail):
        if wire.error() or (exchange.error and not (message or cause or wire.only_reasoned())):
            fault = error_cause()
            if isinstance(fault, Detail):
                return Turn(request.speaker, fault=fault)
            raise fault
        if cause:
            raise InfraFault(f"the reply ended with the finish reason {redact(reasons)!r:.200}", cause)
    turn = _turn(redact(_without_thoughts(message or {}, request)), redact(_kept(wire)), request)
    if isinstance(cause, Detail) and not (cause is Detail.OUTPUT_LIMIT and _ends_in_a_whole_call(turn, wire)):
        return Turn(request.speaker, turn.content or redact(wire.refusal()), fault=cause)
    signs_of_an_answer = (bool(reasons), bool(turn.content), exchange.counted())
    if not (turn.calls or turn.fault or sum(signs_of_an_answer) >= 2):
        raise InfraFault("the reply is empty or unfinished", Outage.TRANSIENT)
    return turn


def _without_thoughts(message: dict[str, Any], request: Request) -> dict[str, Any]:
    """Thoughts in the text move to the field in which other servers send them."""
    text = message.get("content")
    if not isinstance(text, str) or not has_marks(text):
        return message
    chat = request.chat
    sent = chat.messages if chat else conversation(request.briefing, request.entries, request.speaker)
    prompt = "\n".join(texts_in([one for one in sent if one["role"] != "assistant"]))
    thoughts, answer = part_thoughts(text, prompt)
    reasoning = "\n".join(filter(None, (message.get("reasoning_content"), thoughts)))
    return {**message, "content": answer or None, "reasoning_content": reasoning}


def _ends_in_a_whole_call(turn: Turn, wire: Wire) -> bool:
    """Anthropic closes the arguments of a call that it cut off, and others leave them empty."""
    return bool(turn.calls and turn.calls[-1].arguments) and at(wire.blocks(), -1, "type") != "tool_use"


def _kept(wire: Wire) -> dict[str, Any]:
    """What has to go back to the provider, and litellm would drop or put in another order."""
    kept = {"reasoning_details": at(wire.body, "choices", 0, "message", "reasoning_details")}
    blocks = [block for block in wire.blocks() if block.get("type") in _BLOCK_LETTERS]
    if not _LITELLM_ORDER.fullmatch("".join(_BLOCK_LETTERS[block["type"]] for block in blocks)):
        kept[BLOCKS] = [{"type": "tool_use"} if block["type"] == "tool_use" else block for block in blocks]
    return kept


def _malformed(turn: Turn, name: str, text: Any) -> Turn:
    return replace(turn, content=f"{turn.content or ''}\n{name}({text})".strip(), fault=Detail.MALFORMED_CALL)


def _turn(message: dict[str, Any], kept: dict[str, Any], request: Request) -> Turn:
    turn, entries = Turn(request.speaker, message.get("content")), request.entries
    taken = {call.id for entry in entries if isinstance(entry, Turn) for call in entry.calls}
    calls: list[ToolCall] = []
    extras = {}
    for raw in message.get("tool_calls") or ():
        name, text = at(raw, "function", "name") or "", at(raw, "function", "arguments") or "{}"
        if custom := raw.get("custom"):
            # Only functions are ever offered, and the input of a custom tool is free text.
            return _malformed(turn, at(custom, "name"), at(custom, "input"))
        try:
            arguments = checked_arguments(json.loads(text) if isinstance(text, str) else text)
        except (ValueError, RecursionError):
            return _malformed(turn, name, text)
        call_id = (
            raw["id"] if raw.get("id") and raw["id"] not in taken else f"call_{len(entries)}_{len(calls)}"
        )
        taken.add(call_id)
        calls.append(ToolCall(name, arguments, call_id))
        if extra := {key: raw[key] for key in ("provider_specific_fields", "extra_content") if raw.get(key)}:
            extras[call_id] = extra
    fields = message.get("provider_specific_fields") or {}
    echo = {
        **{name: message.get(name) for name in _ECHOED},
        **kept,
        "provider_specific_fields": {
            name: value for name, value in fields.items() if value and re.search("signature|replay", name)
        },
        CALL_FIELDS: extras,
    }
    return replace(turn, calls=tuple(calls), echo={name: value for name, value in echo.items() if value})
