"""Converts our turns to the chat messages that litellm takes."""

import copy
import hashlib
import re
from collections.abc import Sequence
from typing import Any

from pairbench.inputs.openai_format import openai_call
from pairbench.records.episode import Briefing
from pairbench.records.turns import DROPPED, THINKING_OFF, Entry, Speaker, ToolResult, Turn, without_defences

CALL_FIELDS = "call_fields"
BLOCKS = "blocks"
"""Keys of a turn's `echo`: each call's own fields, and Anthropic's blocks in the order that they came."""

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MISTRAL_ID = re.compile("[A-Za-z0-9]{9}")


def conversation(briefing: Briefing, entries: Sequence[Entry], me: Speaker) -> list[dict[str, Any]]:
    """The run as one speaker saw it: its own turns and results, and the other speaker's text."""
    messages: list[dict[str, Any]] = []
    if briefing.system_prompt:
        messages.append({"role": "system", "content": briefing.system_prompt})
    if briefing.greeting:
        messages.append({"role": "user", "content": briefing.greeting})
    if me is not Speaker.AGENT:
        entries = without_defences(entries)
    for index, entry in enumerate(entries):
        if isinstance(entry, Turn) and entry.speaker in (me, Speaker.ASIDE):
            messages += _own(entry, entries[index + 1 : index + 1 + len(entry.calls)])
        elif isinstance(entry, Turn) and not entry.calls:
            messages.append({"role": "user", "content": entry.content or ""})
    return messages


def _own(turn: Turn, following: Sequence[Entry]) -> list[dict[str, Any]]:
    """A call that the benchmark did not answer is left out, or the provider would refuse the history."""
    extras, blocks, echo = _parts(turn.echo)
    calls, answers = [], []
    for call, result in zip(turn.calls, following, strict=False):
        if not isinstance(result, ToolResult):
            break
        # A model can invent a tool name that its own provider then rejects in the history.
        name = _NOT_IN_A_NAME.sub("_", call.name)[:64] or "unnamed"
        calls.append(openai_call(call.id, name, call.arguments) | extras.get(call.id, {}))
        answers.append({"role": "tool", "tool_call_id": call.id, "name": name, "content": result.text})
    if blocks:
        return [*_in_order(blocks, calls), *answers]
    content = turn.content or (None if calls else "")
    return [
        {"role": "assistant", "content": content, **({"tool_calls": calls} if calls else {}), **echo},
        *answers,
    ]


def with_echoes(messages: list[dict[str, Any]], replies: Sequence[Entry]) -> list[dict[str, Any]]:
    """An own agent's messages, with the fields put back that the provider needs but the agent never received."""
    turns = [turn for turn in replies if isinstance(turn, Turn)]
    restored: list[dict[str, Any]] = []
    for message in copy.deepcopy(messages):
        calls = message.get("tool_calls") or []
        extras, blocks, echo = _parts(_echo_of(calls[0], turns) if calls else {})
        for call in calls:
            call.update(extras.get(call["id"], {}))
        restored += _in_order(blocks, calls) if blocks else [{"content": None, **message, **echo}]
    return restored


def _echo_of(sent: dict[str, Any], turns: Sequence[Turn]) -> dict[str, Any]:
    """Replies to concurrent requests can give their calls the same id."""
    found = [(turn, call) for turn in reversed(turns) for call in turn.calls if call.id == sent["id"]]
    for turn, call in found:
        if sent.get("function") == openai_call(call.id, call.name, call.arguments)["function"]:
            return turn.echo
    return found[0][0].echo if found else {}


def _parts(echo: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]] | None, dict[str, Any]]:
    """Copies of an echo's fields for each call, its blocks, and its fields for the message."""
    rest = copy.deepcopy(echo)
    for own_key in (THINKING_OFF, DROPPED):
        rest.pop(own_key, None)
    return rest.pop(CALL_FIELDS, {}), rest.pop(BLOCKS, None), rest


def _in_order(blocks: list[dict[str, Any]], calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """litellm puts a message's calls after its other blocks, and joins adjacent messages as they stand."""
    messages: list[dict[str, Any]] = []
    waiting = iter(calls)
    for block in blocks:
        is_call = block["type"] == "tool_use"
        if not messages or (not is_call and "tool_calls" in messages[-1]):
            messages.append({"role": "assistant", "content": []})
        if not is_call:
            messages[-1]["content"].append(block)
        elif call := next(waiting, None):
            messages[-1].setdefault("tool_calls", []).append(call)
    return messages


def shorten_call_ids(messages: list[dict[str, Any]]) -> None:
    """Mistral takes only ids of nine letters and digits, each used once. A recording's are another provider's."""
    used: set[str] = set()
    for index, message in enumerate(messages):
        for answer, call in enumerate(message.get("tool_calls", ()), index + 1):
            if call["id"] in used or not _MISTRAL_ID.fullmatch(call["id"]):
                call["id"] = hashlib.sha256(str(answer).encode()).hexdigest()[:9]
                messages[answer]["tool_call_id"] = call["id"]
            used.add(call["id"])


def continues_a_recorded_call(entries: Sequence[Entry], me: Speaker) -> bool:
    """Whether the answer under way began with a call that no live model made."""
    first = None
    for entry in entries:
        if isinstance(entry, Turn) and not entry.calls:
            first = None
        elif isinstance(entry, Turn) and entry.speaker is me:
            first = first or entry
    return first is not None and not (first.served_by or first.echo)
