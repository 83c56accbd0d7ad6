"""Chat logs: whole conversations, single messages, and requests with their responses."""

from collections.abc import Iterator
from typing import Any

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.authors import is_generated
from pairbench.adapters.logs.dialects.content import text_of
from pairbench.adapters.logs.dialects.table import add_message, is_message
from pairbench.adapters.logs.readers.labels import LABELS, add_labels

NO_MESSAGES = "it has no message of the user or the agent"

_MESSAGES = ("messages", "conversation", "conversations", "history", "input", "items", "contents")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_GROUP_IDS = ("conversation", "conversation_id", "conversationId", "session_id", "sessionId", "thread_id")


def is_conversation(record: Any) -> bool:
    if isinstance(record, list):
        return any(map(is_message, record)) and not any(map(group_of, record))
    return isinstance(record, dict) and (_listed(record) is not None or is_exchange(record))


def is_exchange(record: Any) -> bool:
    """One request to a model, with its response."""
    return isinstance(record, dict) and (
        any(key in _request(record) for key in ("messages", "input", "contents"))
        or (
            any(key in record for key in ("response", "choices", "output", "candidates"))
            and bool(_asked(record))
        )
    )


def is_event(record: Any) -> bool:
    """One message or label of a conversation whose other messages are records of their own."""
    return isinstance(record, dict) and (
        is_message(record)
        or is_message(record.get("message"))
        or (group_of(record) is not None and any(key in record for key in ("task", *LABELS)))
    )


def group_of(record: Any) -> str | None:
    return _name(record, _GROUP_IDS) if isinstance(record, dict) else None


def read(record: Any, source: str) -> Conversation:
    """Its `id` is empty if the log gives none."""
    conversation = Conversation("", source)
    add_record(conversation, record)
    return conversation


def add_record(conversation: Conversation, record: Any) -> None:
    if isinstance(record, dict):
        conversation.id = _name(record, ("id", *_GROUP_IDS)) or conversation.id
        add_labels(conversation, record)
        request = _request(record) or record
        conversation.system_prompt = _system(request) or conversation.system_prompt
        record = [*_asked(request), *_replied(record)]
    for message in record:
        add_message(conversation, message)
    if not conversation.turns:
        raise ValueError(NO_MESSAGES)


def add_event(conversation: Conversation, event: dict[str, Any]) -> None:
    if is_message(event) or "message" in event:
        message = event if is_message(event) else event["message"]
        if event.get("type") == _body(message).get("role") == "user" and is_generated(event):
            message = message | {"role": "other"}
        add_message(conversation, message)
    if isinstance(event.get("task"), dict):
        conversation.task = event["task"]
    add_labels(conversation, event)


def response_ids(record: dict[str, Any]) -> tuple[str | None, str | None]:
    """The response that an exchange continues, where the provider keeps the history, and its own."""
    request = _request(record) or record
    return _name(request, ("previous_response_id",)), _name(_body(record.get("response")) or record, ("id",))


def _request(record: dict[str, Any]) -> dict[str, Any]:
    """The second form is that of Bedrock's invocation logs."""
    return _body(record.get("request")) or _body(_body(record.get("input")).get("inputBodyJson"))


def _system(request: dict[str, Any]) -> str:
    holders = (request, _body(request.get("config")))
    system = next((holder[key] for holder in holders for key in _SYSTEM if holder.get(key)), None)
    return text_of(_body(system).get("parts", system))


def _listed(record: dict[str, Any]) -> list[Any] | None:
    lists = (record[key] for key in _MESSAGES if isinstance(record.get(key), list))
    return next((found for found in lists if any(map(is_message, found))), None)


def _asked(request: dict[str, Any]) -> list[Any]:
    if (listed := _listed(request)) is not None:
        return listed
    if isinstance(request.get("contents"), str) and "model" in request:
        return [{"role": "user", "content": request["contents"]}]
    is_prompt = isinstance(request.get("input"), str) and "model" in request
    return [{"role": "user", "content": request["input"]}] if is_prompt else []


def _replied(record: dict[str, Any]) -> Iterator[Any]:
    given = record.get("response") or _body(record.get("output")).get("outputBodyJson")
    response = _body(given) or record
    if isinstance(choices := response.get("choices"), list) and choices:
        yield _body(choices[0]).get("message")
    elif isinstance(candidates := response.get("candidates"), list) and candidates:
        # A reply that Gemini blocked has no content.
        yield {"parts": []} | _body(_body(candidates[0]).get("content")) | {"role": "model"}
    elif is_message(_body(response.get("output")).get("message")):
        yield response["output"]["message"]
    elif isinstance(response.get("output"), list):
        yield from response["output"]
    elif is_message(response):
        yield response
    elif isinstance(given, str):
        yield {"role": "assistant", "content": given}
    elif given and "error" not in response:
        raise ValueError("its `response` has no `choices`, `candidates`, `output` or `role`")


def _body(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {}
    return value["body"] if isinstance(value.get("body"), dict) else value


def _name(record: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    names = (str(record[key]).strip() for key in keys if isinstance(record.get(key), str | int | float))
    return next(filter(None, names), None)
