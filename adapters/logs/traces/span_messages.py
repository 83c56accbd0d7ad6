"""The messages and the tool call in one span, under each convention for recording them."""

from collections.abc import Iterator
from typing import Any

from pairbench.adapters.logs.dialects import gemini
from pairbench.adapters.logs.dialects.message import LoggedMessage, Role
from pairbench.adapters.logs.traces import payloads
from pairbench.adapters.logs.traces.span import INPUT, KIND, OUTPUT, Attributes, Span, maybe_json
from pairbench.adapters.logs.traces.span_history import TracedCall, arguments_of

Said = tuple[list[LoggedMessage], list[LoggedMessage]]
"""What a model read, and its reply."""

_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")
_ADK = "gcp.vertex.agent."
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.tool.args")
_RESULT = ("gen_ai.tool.call.result", "tool_response", "gen_ai.output")


def kind(span: Span) -> str:
    return str(span.attributes.get(KIND, "")).upper()


def is_model_call(span: Span) -> bool:
    attributes = span.attributes
    if kind(span) == "LLM":
        return True
    if operation := attributes.get("gen_ai.operation.name"):
        return operation in _MODEL_OPERATIONS
    model = attributes.get("gen_ai.request.model")
    if model is None:
        marks = ("gen_ai.prompt", "gen_ai.output.messages", "llm.output_messages")
        return any(name.startswith(marks) for name in attributes)
    return "embed" not in str(model)


def is_tool(span: Span) -> bool:
    operation = span.attributes.get("gen_ai.operation.name")
    is_named = "gen_ai.tool.name" in span.attributes and operation is None
    return kind(span) == "TOOL" or operation == "execute_tool" or is_named


def tool_call(span: Span) -> TracedCall | None:
    """The call that the span ran, if it is a tool's span."""
    if not is_tool(span):
        return None
    name = span.first("gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool ")
    if not name:
        raise ValueError("a tool's span has no name")
    # Google's ADK adds one span that sums up the parallel calls of a turn.
    if name.startswith("(merged"):
        return None
    # OpenInference adds one for a handoff of the Agents SDK, whose call is in the model's reply.
    if name.startswith("handoff to ") and "tool.name" not in span.attributes:
        return None
    arguments, result = arguments_of(span.first(*_ARGUMENTS)), span.first(*_RESULT)
    # With capture off, ADK writes an empty object for both.
    adk = span.first(_ADK + "tool_call_args"), span.first(_ADK + "tool_response")
    if arguments is None and adk != ("{}", "{}"):
        arguments, result = arguments_of(adk[0]), adk[1] if result is None else result
    if arguments is None:
        arguments = payloads.tool_input(span.first("tool_call.function.arguments", INPUT))
    result = span.first(OUTPUT) if result is None else result
    call = TracedCall(
        name, str(span.first("gen_ai.tool.call.id", "tool.id", "tool_call.id") or ""), arguments
    )
    call.has_span = True
    call.error = span.first("error.type") if span.error is None else span.error
    call.awaits_approval = span.first("pydantic_ai.tool.deferral.name") == "ApprovalRequired"
    if result is not None:
        call.result = payloads.tool_output(result)
        call.id = call.id or call.result.id
        # ADK's tools return their errors, and a model may never read the last one.
        call.result.failed |= gemini.is_error(maybe_json(adk[1]))
        if call.result.failed and call.error is None:
            call.error = ""
    return call


def has_content(messages: list[LoggedMessage]) -> bool:
    return any(
        message.text or message.results or any(call.arguments is not None for call in message.calls)
        for message in messages
        if message.speaker is not Role.SYSTEM
    )


def messages(span: Span) -> Said:
    """Each side comes from the first convention that has it."""
    attributes = dict(span.attributes)
    for _, fields in span.events:
        attributes |= {name: value for name, value in fields.items() if name.startswith("gen_ai.")}
    read: list[LoggedMessage] = []
    replies: list[LoggedMessage] = []
    for asked, answered in _conventions(span, attributes):
        read = read if has_content(read) else payloads.request(asked) or read
        replies = replies if has_content(replies) else payloads.reply(answered) or replies
    if kind(span) == "LLM":
        read, replies = _fuller(read, span, INPUT), _fuller(replies, span, OUTPUT)
    if instructions := attributes.get("gen_ai.system_instructions"):
        read.insert(0, payloads.system(instructions))
    return read, replies


def _conventions(span: Span, attributes: Attributes) -> Iterator[tuple[Any, Any]]:
    asked, replies = (_json(attributes, f"gen_ai.{side}.messages") for side in ("input", "output"))
    if isinstance(replies, list) and not all(isinstance(reply, dict) for reply in replies):
        raise ValueError("a span is malformed: `gen_ai.output.messages` holds what is no message")
    yield asked, replies
    yield (
        _numbered(attributes, "gen_ai.prompt", "other"),
        _numbered(attributes, "gen_ai.completion", "assistant"),
    )
    yield _events(span)
    yield _json(attributes, _ADK + "llm_request"), _json(attributes, _ADK + "llm_response")
    yield (
        _numbered(attributes, "llm.input_messages", "other"),
        _numbered(attributes, "llm.output_messages", "assistant"),
    )


def _fuller(found: list[LoggedMessage], span: Span, name: str) -> list[LoggedMessage]:
    """The raw request or response, if it shows more. Numbered attributes omit failures and a provider's calls."""
    value = span.first(name)
    try:
        if str(value).startswith(('{"', '[{"')) and name == OUTPUT:
            _json(span.attributes, name)
        raw = payloads.request(value) if name == INPUT else payloads.reply(value)
    except ValueError:
        if has_content(found):
            return found
        raise
    return found if has_content(found) and _detail(found) >= _detail(raw) else raw or found


def _detail(messages: list[LoggedMessage]) -> tuple[int, int]:
    results = [result for message in messages for result in message.results]
    marked = sum(result.failed or result.is_data is False for result in results)
    return sum(len(message.calls) for message in messages), marked


def _numbered(attributes: Attributes, prefix: str, role: str) -> Any:
    """Messages in attributes such as `gen_ai.prompt.N.role`, in OpenAI's form. `role` is for those with none."""
    if prefix in attributes:
        return attributes[prefix]
    found = []
    for item in _unflattened(attributes, prefix):
        calls = [
            {"id": call.get("id"), "type": "function", "function": call}
            for call in _unflattened(item, "tool_calls")
        ] or item.get("tool_calls")
        if "function_call_name" in item:
            calls = [
                {"name": item["function_call_name"], "arguments": item.get("function_call_arguments_json")}
            ]
        if parts := _unflattened(item, "contents"):
            texts = [part.get("text") for part in parts if part.get("type") != "reasoning"]
            item["content"] = item.get("content") or "\n".join(filter(None, texts))
        fields = {
            key: item[key] for key in ("content", "name", "tool_call_id", "finish_reason") if key in item
        }
        # Anthropic's results stand in a `user` message, of which only the call's id is left to tell.
        is_result = "tool_call_id" in item and not calls
        found.append(
            fields | {"role": "tool" if is_result else item.get("role") or role, "tool_calls": calls}
        )
    return found


def _unflattened(attributes: Attributes, prefix: str) -> list[Attributes]:
    items: dict[int, Attributes] = {}
    for name, value in attributes.items():
        if name.startswith(prefix + "."):
            number, _, rest = name.removeprefix(prefix + ".").partition(".")
            for holder in ("message.", "message_content.", "tool_call.", "function."):
                rest = rest.removeprefix(holder)
            if number.isdecimal():
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _events(span: Span) -> tuple[list[Any], list[Any]]:
    inline = [(event.get("event.name", ""), event) for event in _json(span.attributes, "events") or ()]
    read, replies = [], []
    for name, fields in span.events + inline:
        body = fields | (_json(fields, "gen_ai.event.content") or {})
        if name == "gen_ai.choice" and not body.get("index"):
            message = maybe_json(body.get("message", {}))
            message = message if isinstance(message, dict) else {"content": message}
            replies.append({"role": "assistant"} | body | message)
        elif name.endswith(".message"):
            read.append({"role": name.split(".")[1]} | body)
    return read, replies


def _json(attributes: Attributes, name: str) -> Any:
    value = maybe_json(attributes.get(name))
    if value and isinstance(value, str):
        raise ValueError(f"`{name}` is not JSON. A limit on the length of attributes may have cut it")
    return value
