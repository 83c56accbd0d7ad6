"""Claude Code's sessions. A sub-agent's entries, in the same file or in others, join those of its session."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.authors import is_generated
from pairbench.adapters.logs.dialects.table import add_message, may_hold_call
from pairbench.adapters.logs.readers.scattered import RecordSpool
from pairbench.adapters.logs.readers.sessions import add_as_other, field
from pairbench.adapters.result_files import READ_ERRORS, unreadable
from pairbench.records.notices import Notice
from pairbench.records.turns import calls_of

_UNSEEN = {
    *(
        "summary",
        "system",
        "progress",
        "file-history-snapshot",
        "queue-operation",
        "custom-title",
        "ai-title",
    ),
    *("last-prompt", "permission-mode", "agent-name", "agent-setting", "tag", "pr-link"),
}
"""The types of entry that the model never reads."""
_SUB_AGENT_TOOLS = ("Task", "Agent", "Skill")
_GENERATED = re.compile(r"\s*<(?!command-|bash-input)[a-z]+[-_][\w-]+[ >]")
"""The program writes a command's output, or a notice, inside a tag such as `<local-command-stdout>`."""


def fits(record: Any) -> bool:
    return isinstance(field(record, "type"), str) and (
        (
            "sessionId" in record
            and (record["type"] in _UNSEEN or not record.keys().isdisjoint(("uuid", "isSidechain")))
        )
        or (record["type"] in _UNSEEN and not record.keys().isdisjoint(("leafUuid", "snapshot")))
    )


class Sessions:
    def __init__(self, spool: RecordSpool) -> None:
        self._spool = spool
        self._entries: dict[str, array[int]] = defaultdict(lambda: array("q"))

    def add(self, entry: dict[str, Any], source: str) -> None:
        session = str(entry.get("sessionId", ""))
        # A sub-agent's entries are repeated as progress, which may be the only copy.
        if entry["type"] == "progress" and field(inner := field(entry.get("data"), "message"), "message"):
            entry = {"timestamp": entry.get("timestamp"), "type": "user", **inner, "isSidechain": True}
        if entry["type"] not in _UNSEEN:
            self._entries[session].append(self._spool.put((entry, source)))

    def conversations(self) -> Iterator[Conversation | Notice]:
        for name, offsets in self._entries.items():
            entries = list(map(self._spool.get, offsets))
            if all(isinstance(entry.get("timestamp"), str) for entry, _ in entries):
                entries.sort(key=lambda found: found[0]["timestamp"])
            conversation, seen = Conversation(name, entries[0][1]), set[str]()
            last_inner = -1
            for entry, source in entries:
                try:
                    if new := _without_repeats(entry, seen):
                        last_inner = _add_in_order(conversation, new, last_inner)
                    seen |= _keys(entry, "uuid").union(*map(_part_keys, _parts(entry)))
                except READ_ERRORS as error:
                    yield unreadable(source, error)
            if conversation.turns:
                yield conversation


def _parts(entry: dict[str, Any]) -> list[Any]:
    content = field(entry.get("message"), "content")
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _keys(holder: Any, *names: str) -> set[str]:
    """What a second copy would share with it."""
    return {f"{name} {field(holder, name)}" for name in names if field(holder, name)}


def _part_keys(part: Any) -> set[str]:
    return _keys(part, "id", "tool_use_id")


def _without_repeats(entry: dict[str, Any], seen: set[str]) -> dict[str, Any] | None:
    """None for a second copy. An entry can also repeat an earlier call beside a new one."""
    if _keys(entry, "uuid") & seen:
        return None
    new = [part for part in _parts(entry) if not _part_keys(part) & seen]
    if new == _parts(entry):
        return entry
    return entry | {"message": entry["message"] | {"content": new}} if any(map(_part_keys, new)) else None


def _add_in_order(conversation: Conversation, entry: dict[str, Any], last_inner: int) -> int:
    """Takes and returns the number of the last turn in which a sub-agent made a call."""
    turns, results = len(conversation.turns), len(conversation.results)
    _add(conversation, entry)
    if entry.get("isSidechain"):
        return turns if calls_of(conversation.turns[turns:]) else last_inner
    for place in conversation.answered_since(results):
        if place[0] < last_inner and conversation.call_at(place).name in _SUB_AGENT_TOOLS:
            conversation.postpone(place)
    return last_inner


def _add(conversation: Conversation, entry: dict[str, Any]) -> None:
    if not isinstance(message := entry.get("message"), dict):
        if entry["type"] != "attachment":
            if may_hold_call(entry):
                raise ValueError(f"an entry of the unknown type {entry['type'][:40]!r} may hold a tool call")
            conversation.unknown[entry["type"]] += 1
        conversation.other(json.dumps(entry.get("attachment", entry), ensure_ascii=False))
    elif message.get("role") != "user":
        add_message(conversation, message)
    elif is_generated(entry):
        add_as_other(conversation, message)
    else:
        typed = [part for part in _parts(entry) if not _GENERATED.match(str(field(part, "text")))]
        if generated := [part for part in _parts(entry) if part not in typed]:
            add_as_other(conversation, {"role": "user", "content": generated})
        if typed:
            add_message(conversation, {"role": "user", "content": typed})
