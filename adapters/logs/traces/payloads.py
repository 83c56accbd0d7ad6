"""Finds the messages in what a span recorded as its input or output. The dialects read each one."""

from contextlib import suppress
from typing import Any

from pairbench.adapters.logs.dialects import authors, gemini, table
from pairbench.adapters.logs.dialects.content import result_of, text_of
from pairbench.adapters.logs.dialects.message import LoggedMessage, Result, Role
from pairbench.adapters.logs.traces import genai
from pairbench.adapters.logs.traces.span import maybe_json
from pairbench.records.logged_values import python_literal

_ROLES = (
    "other",
    "system",
    "developer",
    "user",
    "human",
    "assistant",
    "ai",
    "model",
    "agent",
    "tool",
    "function",
)
_BLOCKS = ("text", "input_text", "output_text", "image", "image_url", "thinking", "tool_use", "tool_result")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_HISTORY = ("messages", "contents", "input", "prompt", "prompts")
_REQUEST = (
    "input",
    "query",
    "question",
    "prompt",
    "message",
    "new_message",
    "input_message",
    "task",
    "user_input",
    "messages",
)


def request(value: Any) -> list[LoggedMessage]:
    """What a model read. A prompt that is not made of messages can hold anyone's words."""
    body = maybe_json(value)
    if _is_message(body):
        return parse(body)
    if isinstance(body, list):
        return [message for item in body for message in (parse(item) if _is_item(item) else request(item))]
    if not isinstance(body, dict):
        return [LoggedMessage(Role.OTHER, text_of(value))] if value else []
    settings = body | (body["config"] if isinstance(body.get("config"), dict) else {})
    found = [system(settings[key]) for key in _SYSTEM if settings.get(key)]
    key = next((key for key in _HISTORY if body.get(key)), None)
    if key is None:
        return [LoggedMessage(Role.OTHER, text_of(body), unknown=["a model's input"])] if body else []
    if key in ("input", "contents") and isinstance(maybe_json(body[key]), str):
        return found + authors.from_user(body[key])
    return found + request(body[key])


def reply(value: Any) -> list[LoggedMessage]:
    """What a model wrote. Of several choices, the first."""
    body = maybe_json(value)
    if _is_message(body):
        return parse(body)
    if _are_blocks(body):
        return parse({"role": "assistant", "content": body})
    if isinstance(body, list) and any(map(_is_message, body)):
        found = [message for item in body for message in (parse(item) if _is_item(item) else reply(item))]
        are_choices = all(isinstance(item, dict) and item.get("finish_reason") for item in body)
        return reply(body[0]) if are_choices and not any(message.calls for message in found) else found
    if isinstance(body, dict):
        for key in ("choices", "candidates", "generations"):
            if isinstance(body.get(key), list) and body[key]:
                return reply(body[key][0][0] if isinstance(body[key][0], list) else body[key][0])
        for key in ("message", "messages", "output"):
            if isinstance(body.get(key), dict | list) and (found := reply(body[key])):
                return found
        if _is_message(body.get("content")):
            return parse(body["content"])
        if body.get("tool_calls") or _are_blocks(body.get("content")):
            return parse(body | {"role": "assistant"})
    return [LoggedMessage(Role.AGENT, text_of(value))] if body else []


def system(value: Any) -> LoggedMessage:
    parts = maybe_json(value)
    parts = parts.get("parts") if isinstance(parts, dict) else parts
    if isinstance(parts, list) and all(isinstance(part, dict) for part in parts):
        value = "\n".join(text_of(part.get("text") or part.get("content")) for part in parts)
    return LoggedMessage(Role.SYSTEM, text_of(value))


def opening(value: Any) -> list[str]:
    """The user's words in the input of a whole trace: a text, or the last of its messages."""
    body = maybe_json(value)
    if _is_invocation(body):
        return opening(body["kwargs"]) or (opening(body["args"][0]) if len(body["args"]) == 1 else [])
    if isinstance(body, dict) and not _is_message(body):
        return opening(next((body[key] for key in _REQUEST if body.get(key)), None))
    if isinstance(body, list):
        last = body[-1] if body else None
        is_pair = isinstance(last, list) and len(last) == 2 and last[0] in ("user", "human")
        return opening(last[1]) if last and is_pair else opening(last) if _is_message(last) else []
    found: list[LoggedMessage] = []
    if isinstance(body, dict):
        found = parse(body)
    elif isinstance(value, str) and not value.lstrip().startswith(("{", "[")):
        found = authors.from_user(body if isinstance(body, str) else value)
    return [message.text for message in found if message.speaker is Role.USER and message.text]


def final_messages(value: Any) -> list[Any]:
    """The messages of a graph's final state, if that is what `value` is."""
    body = maybe_json(value)
    listed = body.get("messages") if isinstance(body, dict) else None
    return listed if isinstance(listed, list) and all(map(_is_message, listed)) else []


def tool_input(value: Any) -> Any:
    """A tool's arguments, without what tracers wrap them in. Text stays only where it was cut short."""
    body = _literal(value)
    if not isinstance(body, dict):
        is_cut = isinstance(body, str) and body.lstrip().startswith("{")
        return body if is_cut or value is None else {"input": value} if body not in ("", None) else {}
    if body.get("type") == "tool_call" and "args" in body:
        return body["args"]
    if _is_invocation(body):
        return ({"args": body["args"]} if body["args"] else {}) | body["kwargs"]
    if list(body) == ["input"] and isinstance(_literal(body["input"]), dict):
        return tool_input(body["input"])
    return body


def tool_output(value: Any) -> Result:
    """LangChain records the message that it made of the result, and Pydantic AI its `ToolReturn`."""
    body = maybe_json(value)
    if isinstance(body, dict) and body.get("kind") == "tool-return" and "return_value" in body:
        return Result(text_of(body), is_data=False)
    if isinstance(body, dict) and "tool_call_id" in text_of(body) and _is_message(body):
        results = [result for message in parse(body) for result in message.results]
        if len(results) == 1:
            return results[0]
    if isinstance(body, dict) and body.keys() == {"id", "name", "response"}:
        # OpenInference records the whole `FunctionResponse` of Google's ADK.
        return gemini.result(body)
    # An MCP tool returns its error, so its span ends well.
    failed = isinstance(body, dict) and True in (body.get("isError"), body.get("is_error"))
    return result_of(value, None, failed=failed)


def parse(message: dict[str, Any]) -> list[LoggedMessage]:
    """One message, once what tracers do to a message is undone."""
    if genai.fits(message):
        return genai.parse(message)
    if "role" not in message or "parts" in message:
        return table.parse(message)
    message = dict(message)
    role, content = str(message["role"]).lower(), message.get("content")
    if isinstance(content, str) and _are_blocks(maybe_json(content)):
        # An attribute cannot hold a list of blocks, so such a list comes as JSON text.
        message["content"] = maybe_json(content)
    extra = message.get("additional_kwargs") or {}
    if calls := maybe_json(message.get("tool_calls")) or extra.get("tool_calls"):
        message["tool_calls"] = calls
    if role == "tool" and isinstance(content, dict) and content.get("type") == "function":
        # Langfuse lists the definitions of the tools among the messages.
        return []
    if role not in _ROLES and not calls:
        # Langfuse gives a tool's message the tool's name as its role.
        return [
            LoggedMessage(
                Role.OTHER, results=[result_of(content, message.get("tool_call_id"), message["role"])]
            )
        ]
    if role == "tool":
        if content is None:
            return []
        message["tool_call_id"] = message.get("tool_call_id") or message.get("id")
    return table.parse(message)


def _is_invocation(value: Any) -> bool:
    """How decorators, such as Langfuse's `observe`, record a function's arguments."""
    return (
        isinstance(value, dict)
        and value.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}
        and isinstance(value.get("args"), list)
        and isinstance(value.get("kwargs"), dict)
    )


def _is_message(value: Any) -> bool:
    return genai.fits(value) or table.is_message(value)


def _is_item(value: Any) -> bool:
    """Among messages, the dialects also judge an item of a type that they do not know."""
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def _are_blocks(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(p, dict) and p.get("type") in _BLOCKS for p in value)
    )


def _literal(value: Any) -> Any:
    """LangChain's callbacks get a tool's arguments as Python writes them."""
    body = maybe_json(value)
    if isinstance(body, str) and body.startswith("{"):
        with suppress(ValueError):
            return python_literal(body)
    return body
