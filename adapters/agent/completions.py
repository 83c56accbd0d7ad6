"""OpenAI's Chat Completions format: an agent's request, and a model's turn as the reply to it."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from pairbench.adapters.agent.api import Api, Json, Unsupported, check_fields, check_type
from pairbench.inputs.openai_format import openai_call
from pairbench.records.outcomes import Detail
from pairbench.records.source import Chat
from pairbench.records.turns import Turn

PARAMS = (
    *(
        "tool_choice",
        "parallel_tool_calls",
        "response_format",
        "reasoning_effort",
        "verbosity",
        "stop",
        "seed",
    ),
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "presence_penalty", "frequency_penalty"),
    *("top_k", "min_p", "repetition_penalty", "logit_bias", "thinking", "chat_template_kwargs"),
)
"""Nothing else goes on to litellm, where a key of the body could name another host."""
_READ = {"messages", "tools", "stream", "stream_options"}
IGNORED = {
    *("model", "api_key", "api_base", "base_url", "service_tier", "prediction"),
    *("user", "safety_identifier", "metadata", "store", "prompt_cache_key", "prompt_cache_retention"),
}
"""These say where a request goes and how it is billed or filed, and not what the reply should be."""
_DEFAULTS = {"n": 1, "modalities": ["text"]}
_CREATED = 1_700_000_000
"""The time of every reply. An agent may quote a whole reply in its next request, which must then repeat."""

_FINISH = {Detail.OUTPUT_LIMIT: "length", Detail.REFUSED: "content_filter"}
_REJECTIONS = {
    Detail.CONTEXT_OVERFLOW: ("the model's maximum context length is exceeded", "context_length_exceeded"),
    Detail.MALFORMED_CALL: ("the model made a tool call whose arguments are not JSON", "tool_use_failed"),
}


class Completions(Api):
    def request(self, body: Json) -> Json:
        return body

    def reply(self, completion: Json, body: Json) -> Json:
        return completion

    def stream(self, completion: Json, body: Json) -> str:
        chunks = [*map(json.dumps, _chunks(completion, body.get("stream_options"))), "[DONE]"]
        return "".join(f"data: {chunk}\n\n" for chunk in chunks)


class _Call(BaseModel):
    id: str


class _Message(BaseModel):
    role: str
    tool_calls: list[_Call] | None = None


class _Body(BaseModel):
    messages: list[_Message]
    tools: list[dict[str, Any]] | None = None
    stream_options: dict[str, Any] | None = None


def read_chat(body: Any) -> Chat:
    """Raises `ValueError` or `Unsupported`."""
    try:
        _Body.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    _check_supported(body)
    params = {name: body[name] for name in PARAMS if body.get(name) is not None}
    return Chat(body["messages"], body.get("tools") or [], params)


def _check_supported(body: dict[str, Any]) -> None:
    for name in ("functions", "function_call"):
        if body.get(name):
            raise Unsupported(f"the agent sent `{name}`, which is not served. Use `tools` and `tool_choice`")
    check_fields(body, {*PARAMS, *_READ, *IGNORED}, _DEFAULTS)
    for tool in body.get("tools") or ():
        check_type("a tool", tool.get("type", "function"), ("function",))


def rejection(turn: Turn) -> tuple[str, str] | None:
    """The message and code of a model's failure that a provider reports as an error."""
    return _REJECTIONS.get(turn.fault) if turn.fault else None


def completion(chat: Chat, turn: Turn) -> dict[str, Any]:
    """Its id comes from the request: LangGraph replaces a message whose id it has seen before."""
    calls = [openai_call(call.id, call.name, call.arguments) for call in turn.calls]
    message = {"role": "assistant", "content": turn.content, **({"tool_calls": calls} if calls else {})}
    finish = _FINISH[turn.fault] if turn.fault else "tool_calls" if calls else "stop"
    read, written = turn.usage.input_tokens or 0, turn.usage.output_tokens or 0
    return {
        "id": f"chatcmpl-{chat.digest}",
        "object": "chat.completion",
        "created": _CREATED,
        "model": turn.served_by or "model",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _chunks(whole: dict[str, Any], options: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """The model's reply is whole, and logged, before the first chunk is sent."""
    head = {**whole, "object": "chat.completion.chunk", "usage": None}
    (choice,) = whole["choices"]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": n, **call} for n, call in enumerate(delta["tool_calls"])]
    yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if options and options.get("include_usage"):
        yield {**head, "choices": [], "usage": whole["usage"]}
