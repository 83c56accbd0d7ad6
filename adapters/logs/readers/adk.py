"""A session of Google's ADK: events, each with its author and a message."""

from typing import Any

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.failures import is_pending
from pairbench.adapters.logs.dialects.table import add_message
from pairbench.adapters.logs.readers.sessions import add_as_other, checked, field, objects

_OWN_REQUESTS = ("adk_request_confirmation", "adk_request_credential", "adk_request_input")


def fits(record: Any) -> bool:
    events = record.get("events") if isinstance(record, dict) else None
    return isinstance(events, list) and any(isinstance(event, dict) and "author" in event for event in events)


def read(record: dict[str, Any], source: str) -> Conversation:
    conversation = Conversation(str(record.get("id") or ""), source)
    for event in objects(record["events"], "events"):
        compaction = field(field(event, "actions"), "compaction")
        if summary := field(compaction, "compacted_content") or field(compaction, "compactedContent"):
            add_as_other(conversation, {"role": "user", "parts": field(summary, "parts") or []})
        # A streamed reply is stored again when it is whole.
        if event.get("partial") or not field(event.get("content"), "parts"):
            continue
        is_users = event.get("author") == "user"
        message = {
            "parts": [part for part in event["content"]["parts"] if not _is_own_request(part)],
            "role": event["content"].get("role") or ("user" if is_users else "model"),
        }
        if is_users:
            add_message(conversation, message)
        else:
            add_as_other(conversation, message)
    return checked(conversation)


def _is_own_request(part: Any) -> bool:
    """ADK asks a person in a call of its own."""
    keys = ("functionCall", "function_call", "functionResponse", "function_response")
    inner = next(filter(None, (field(part, key) for key in keys)), None)
    return field(inner, "name") in _OWN_REQUESTS or is_pending(str(field(field(inner, "response"), "error")))
