"""The dialects, and what a container asks of them."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects import anthropic, bedrock, gemini, langchain, openai_chat, responses
from pairbench.adapters.logs.dialects.content import block_text, kind_of, text_of
from pairbench.adapters.logs.dialects.message import LoggedCall, LoggedMessage, MissedCall, Result, Role
from pairbench.adapters.logs.dialects.pieces import Draft, Piece, Quoted, messages_of


class _Dialect(NamedTuple):
    """`block` gives None for a block that is not the dialect's. Some dialects differ only in their blocks."""

    block: Callable[[dict[str, Any]], list[Piece] | None]
    fits: Callable[[dict[str, Any]], bool] = openai_chat.fits
    draft: Callable[[dict[str, Any]], Draft] = openai_chat.draft


# The first that fits reads a message. Its blocks can be of any dialect, as in LangChain's messages.
_DIALECTS = (
    _Dialect(gemini.block, gemini.fits, gemini.draft),
    _Dialect(langchain.block, langchain.fits, langchain.draft),
    _Dialect(openai_chat.block),
    _Dialect(anthropic.block),
    _Dialect(bedrock.block),
    _Dialect(responses.block, responses.fits, responses.draft),
)
_CALL_WORDS = re.compile(r"tool|function|call|action|command", re.IGNORECASE)
_ARGUMENTS = {"arguments", "args", "input", "parameters"}


def is_message(value: Any) -> bool:
    value = _unwrapped(value)
    return isinstance(value, dict) and any(dialect.fits(value) for dialect in _DIALECTS)


def parse(value: Any) -> list[LoggedMessage]:
    """One message for each change of author. Raises `ValueError`, and `MissedCall` where a call might be lost."""
    value = _unwrapped(value)
    if is_message(value):
        draft = next(dialect for dialect in _DIALECTS if dialect.fits(value)).draft(value)
    elif isinstance(value, dict) and isinstance(value.get("type"), str):
        draft = Draft(Role.OTHER, [_unknown(value)])
    else:
        raise ValueError("a message has no `role`")
    blocks = draft.content if isinstance(draft.content, list) else [draft.content]
    pieces = [piece for block in blocks for piece in _pieces(block)]
    if draft.speaker is not Role.AGENT and any(isinstance(piece, LoggedCall) for piece in pieces):
        raise MissedCall("a tool call is in a message that is not the agent's")
    return messages_of(draft, pieces)


def add_message(conversation: Conversation, value: Any) -> None:
    for message in parse(value):
        message.add_to(conversation)


def _unwrapped(value: Any) -> Any:
    """The Agents SDK's run items, and LangChain's blocks that are not standard, hold the provider's own."""
    if not isinstance(value, dict):
        return value
    if value.get("type") == "non_standard":
        return value.get("value")
    return value.get("raw_item") or value.get("rawItem") or value


def _pieces(block: Any) -> list[Piece]:
    block = _unwrapped(block)
    if isinstance(block, Quoted | LoggedCall | Result):
        return [block]
    if not isinstance(block, dict):
        return [text_of(block)]
    known = (pieces for dialect in _DIALECTS if (pieces := dialect.block(block)) is not None)
    found = next(known, None)
    return [_unknown(block)] if found is None else found


def _unknown(block: dict[str, Any]) -> Quoted:
    kind = kind_of(block)[:40]
    if _CALL_WORDS.search(kind_of(block)) or may_hold_call(block):
        raise MissedCall(f"a message has a part of the unknown kind {kind!r}, which may hold a tool call")
    return Quoted(block_text(block), kind)


def may_hold_call(value: Any) -> bool:
    if isinstance(value, dict):
        is_named = any(key == "name" or _CALL_WORDS.search(key) for key in value)
        return (is_named and not _ARGUMENTS.isdisjoint(value)) or may_hold_call(list(value.values()))
    return isinstance(value, list) and any(map(may_hold_call, value))
