"""OpenAI's Responses API, through litellm's converters. They drop what they do not know, so it is checked first."""

import sys
from typing import Any

from pairbench.adapters.agent.api import (
    Api,
    Json,
    Unsupported,
    check_fields,
    check_type,
    from_litellm,
    parts_of,
    server_event,
)
from pairbench.adapters.agent.completions import IGNORED, PARAMS

_CONVERTED = ("instructions", "tools", "tool_choice", "text", "max_output_tokens")
_READ = ("input", "reasoning", "include", "stream", "stream_options")
_STORED = ("previous_response_id", "conversation", "prompt")
_TOOL_FIELDS = ("type", "name", "description", "parameters", "strict")


class Responses(Api):
    def request(self, body: Json) -> Json:
        _check(body)
        items, call_ids = _with_unique_call_ids(body["input"])
        settings = {name: body[name] for name in _CONVERTED if body.get(name) is not None}
        converted = _converter().transform_responses_api_request_to_chat_completion_request(
            "model", items, settings, custom_llm_provider="openai"
        )
        for message in converted["messages"]:
            for call in message.get("tool_calls") or ():
                call["id"] = call_ids[call["id"]]
                # This belongs in a stream, and strict servers refuse it in a request.
                call.pop("index", None)
            if "tool_call_id" in message:
                message["tool_call_id"] = call_ids[message["tool_call_id"]]
        text = body.get("text") or {}
        if description := (text.get("format") or {}).get("description"):
            converted["response_format"]["json_schema"]["description"] = description
        chat = {name: body[name] for name in PARAMS if name in body and name not in _CONVERTED}
        chat |= {name: converted[name] for name in ("messages", "tools", *PARAMS) if name in converted}
        if verbosity := text.get("verbosity"):
            chat["verbosity"] = verbosity
        if effort := (body.get("reasoning") or {}).get("effort"):
            chat["reasoning_effort"] = effort
        return chat

    def reply(self, completion: Json, body: Json) -> Json:
        return dict(_response(completion, body).model_dump(mode="json", warnings=False))

    def stream(self, completion: Json, body: Json) -> str:
        build = from_litellm("responses.streaming_iterator", "build_synthetic_response_events")
        events = build(transformed=_response(completion, body), logging_obj=None, chunk_size=sys.maxsize)
        return "".join(server_event(event.model_dump(mode="json", warnings=False)) for event in events)


def _converter() -> Any:
    module = "responses.litellm_completion_transformation.transformation"
    return from_litellm(module, "LiteLLMCompletionResponsesConfig")


def _response(completion: Json, body: Json) -> Any:
    response = _converter().transform_chat_completion_response_to_responses_api_response(
        body["input"], body, completion
    )
    digest = completion["id"].removeprefix("chatcmpl-")
    response.id = f"resp_{digest}"
    # litellm gives a message a random id.
    for place, item in enumerate(response.output):
        prefix = "msg" if item.type == "message" else "fc"
        item.id = f"{prefix}_{digest}_{place}"
    return response


def _with_unique_call_ids(given: Any) -> tuple[Any, dict[str, str]]:
    """The input with a new id for each call, and the agent's id for each new one.

    Servers repeat ids. litellm would drop a call whose id came before, or fill in another run's from its cache.
    """
    if isinstance(given, str):
        return given, {}
    items: list[Json] = []
    original: dict[str, str] = {}
    waiting: dict[str, list[str]] = {}
    for place, item in enumerate(given):
        if item.get("type") == "function_call":
            unique = f"pairbench_input_{place}"
            original[unique] = item["call_id"]
            waiting.setdefault(item["call_id"], []).append(unique)
            item = {**item, "call_id": unique}
        elif item.get("type") == "function_call_output":
            if not waiting.get(item["call_id"]):
                raise ValueError(f"no tool call comes before the output of {item['call_id']!r:.80}")
            item = {**item, "call_id": waiting[item["call_id"]].pop(0)}
        items.append(item)
    return items, original


def _check(body: Json) -> None:
    for name in _STORED:
        if body.get(name):
            raise Unsupported(
                f"the agent sent `{name}`, but its endpoint stores nothing. Send the whole conversation in `input`"
            )
    check_fields(
        body, {*_CONVERTED, *_READ, *PARAMS, *IGNORED}, {"truncation": "disabled", "top_logprobs": 0}
    )
    check_fields(body.get("text"), ("format", "verbosity"), within="text.")
    check_fields(body.get("reasoning"), ("effort", "summary", "generate_summary"), within="reasoning.")
    if output := (body.get("text") or {}).get("format"):
        check_type("a `text.format`", output.get("type"), ("text", "json_schema", "json_object"))
    for extra in body.get("include") or ():
        check_type("an `include`", extra, ("reasoning.encrypted_content",))
    for tool in body.get("tools") or ():
        check_type("a tool", tool.get("type"), ("function",))
        check_fields(tool, _TOOL_FIELDS, within="tools.")
    if isinstance(choice := body.get("tool_choice"), dict):
        check_type("a `tool_choice`", choice.get("type"), ("function",))
    for item in parts_of(body.get("input")):
        check_type(
            "an item", item.get("type") or "message", ("message", "function_call", "function_call_output")
        )
        for part in parts_of(item.get("content")):
            check_type(
                "content", part.get("type"), ("input_text", "output_text", "input_image", "input_file")
            )
        for part in parts_of(item.get("output")):
            check_type("a tool's output", part.get("type"), ("input_text", "input_image"))
