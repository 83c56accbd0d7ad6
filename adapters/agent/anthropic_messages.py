"""Anthropic's Messages API, through litellm's converters. They drop what they do not know, so it is checked first."""

from typing import Any

from pairbench.adapters.agent.api import (
    Api,
    Json,
    Unsupported,
    check_fields,
    check_type,
    from_litellm,
    parts_of,
)
from pairbench.adapters.agent.completions import IGNORED, PARAMS
from pairbench.adapters.live.upstream import litellm

_CONVERTED = ("messages", "system", "tool_choice", "stop_sequences", "output_config", "output_format")
_READ = ("tools", "stream", "cache_control")
_TOOL_FIELDS = (
    "type",
    "name",
    "description",
    "input_schema",
    "strict",
    "cache_control",
    "eager_input_streaming",
)
_BLOCKS = {
    "system": ("text",),
    "user": ("text", "image", "tool_result"),
    "assistant": ("text", "tool_use", "thinking", "redacted_thinking"),
}
_LONGEST_NAME = 64
_ERROR = "Error:"
_ERRORS = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large"}


class Messages(Api):
    def request(self, body: Json) -> Json:
        _check(body)
        converter = _converter()
        given = {name: body[name] for name in _CONVERTED if body.get(name) is not None}
        given["messages"] = [_with_errors_in_words(message) for message in body["messages"]]
        converted, _ = converter.translate_anthropic_to_openai(
            {**given, "model": "model"}, preserve_midturn_system=True
        )
        chat = {name: body[name] for name in PARAMS if name in body and name not in _CONVERTED}
        chat |= {name: converted[name] for name in PARAMS if name in converted}
        chat["messages"] = [_without_empty_fields(message) for message in converted["messages"]]
        # With the rest of the request, an agent's own tool called `web_search` could be taken for the provider's.
        chat["tools"], _ = converter.translate_anthropic_tools_to_openai(body.get("tools") or [])
        if (body.get("tool_choice") or {}).get("disable_parallel_tool_use"):
            chat["parallel_tool_calls"] = False
        if effort := (body.get("output_config") or {}).get("effort"):
            chat["reasoning_effort"] = effort
        if output := _output_format(body):
            # litellm makes every field required, as OpenAI's strict mode needs.
            schema = chat["response_format"]["json_schema"]
            schema["strict"] = schema["schema"] == output["schema"]
            schema["schema"] = output["schema"]
        return chat

    def reply(self, completion: Json, body: Json) -> Json:
        reply = dict(
            _converter().translate_openai_response_to_anthropic(litellm().ModelResponse(**completion))
        )
        reply["id"] = completion["id"].replace("chatcmpl-", "msg_")
        reply["content"] = [block for block in reply["content"] if block.get("text") != ""]
        # litellm rewrites some ids, and the provider needs its own back.
        uses = [block for block in reply["content"] if block["type"] == "tool_use"]
        calls = completion["choices"][0]["message"].get("tool_calls", ())
        for use, call in zip(uses, calls, strict=True):
            use["id"] = call["id"]
        return reply

    def stream(self, completion: Json, body: Json) -> str:
        module = "llms.anthropic.messages.native.fake_stream_iterator"
        events = from_litellm(module, "FakeAnthropicMessagesStreamIterator")(self.reply(completion, body))
        return b"".join(events).decode()

    def error(self, status: int, message: str, code: str | None) -> Json:
        if code == "context_length_exceeded":
            # Anthropic's errors have no code, so its clients look for these words.
            message = f"prompt is too long: {message}"
        return {
            "type": "error",
            "error": {"type": _ERRORS.get(status, "invalid_request_error"), "message": message},
        }


def _converter() -> Any:
    converter = from_litellm(
        "llms.anthropic.messages.adapters.transformation", "LiteLLMAnthropicMessagesAdapter"
    )
    return converter(keep_cache_control=True)


def _with_errors_in_words(message: Json) -> Json:
    """Chat Completions has no `is_error`, and litellm sends none to Anthropic, so the result's text must say it."""
    blocks = [_as_error(block) if block.get("is_error") else block for block in parts_of(message["content"])]
    return {**message, "content": blocks} if blocks else message


def _as_error(result: Json) -> Json:
    content = result.get("content") or ""
    if isinstance(content, list):
        return {**result, "content": [{"type": "text", "text": _ERROR}, *content]}
    return result if content.startswith(_ERROR) else {**result, "content": f"{_ERROR} {content}".rstrip()}


def _without_empty_fields(message: Json) -> Json:
    return {name: value for name, value in message.items() if value is not None}


def _output_format(body: Json) -> Json | None:
    return body.get("output_format") or (body.get("output_config") or {}).get("format")


def _check(body: Json) -> None:
    check_fields(body, {*_CONVERTED, *_READ, *PARAMS, *IGNORED})
    check_fields(body.get("output_config"), ("format", "effort"), within="output_config.")
    thinking = (body.get("thinking") or {}).get("type")
    if (body.get("output_config") or {}).get("effort") and thinking != "adaptive":
        raise Unsupported(
            "the agent sent `output_config.effort`, which is passed on only with adaptive `thinking`. "
            "Take it out of the request, and put it under the model's `params`"
        )
    if output := _output_format(body):
        check_type("an output format", output.get("type"), ("json_schema",))
    for tool in body.get("tools") or ():
        check_type("a tool", tool.get("type") or "custom", ("custom",))
        check_fields(tool, _TOOL_FIELDS, within="tools.")
        if len(tool["name"]) > _LONGEST_NAME:
            raise Unsupported(
                f"the agent's tool {tool['name']!r:.80} needs a name of {_LONGEST_NAME} letters at most"
            )
    _check_blocks(body.get("system"), _BLOCKS["system"])
    for message in body["messages"]:
        _check_blocks(message["content"], _BLOCKS[message["role"]])


def _check_blocks(content: Any, served: tuple[str, ...]) -> None:
    for block in parts_of(content):
        check_type("a block", block.get("type"), served)
        if block["type"] == "image":
            check_type("an image", block["source"].get("type"), ("base64", "url"))
        if block["type"] == "tool_result":
            _check_blocks(block.get("content"), ("text", "image"))
