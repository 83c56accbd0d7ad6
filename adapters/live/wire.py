"""Reads a provider's reply as it was sent. litellm rewrites finish reasons, and drops refusals and error codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pairbench.records.faults import Outage
from pairbench.records.outcomes import Detail

_NORMAL = {
    *("stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
_ABNORMAL: dict[Detail | Outage, tuple[str, ...]] = {
    Detail.OUTPUT_LIMIT: ("length", "max_tokens", "max_output_tokens", "repetition"),
    Detail.CONTEXT_OVERFLOW: ("model_context_window_exceeded", "model_length"),
    Detail.MALFORMED_CALL: (
        *("malformed_function_call", "unexpected_tool_call", "too_many_tool_calls"),
        *("malformed_response", "malformed_tool_use", "malformed_model_output"),
    ),
    Detail.REFUSED: (
        *(
            "refusal",
            "content_filter",
            "content_filtered",
            "guardrail_intervened",
            "sensitive",
            "error_toxic",
        ),
        *("safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor"),
        *("image_safety", "image_prohibited_content", "image_recitation"),
    ),
    Outage.OVERLOAD: ("insufficient_system_resource",),
    Outage.REJECTED: ("missing_thought_signature",),
}
_CAUSES = {reason: cause for cause, reasons in _ABNORMAL.items() for reason in reasons}


def at(value: Any, *path: str | int) -> Any:
    """What stands at `path` in JSON of any shape, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        else:
            value = value[step] if isinstance(value, list) and value and isinstance(step, int) else None
    return value


def _items(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def finish_cause(reasons: list[str]) -> Detail | Outage | None:
    """The first reason that is known to be abnormal decides. None only if all are known to be normal."""
    abnormal = [reason.lower() for reason in reasons if reason.lower() not in _NORMAL]
    known = (_CAUSES[reason] for reason in abnormal if reason in _CAUSES)
    return next(known, Outage.TRANSIENT if abnormal else None)


@dataclass(frozen=True, slots=True)
class Wire:
    """An HTTP reply. `status` is None if none came, and `body` is its JSON, or else its text."""

    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None

    @property
    def failed(self) -> bool:
        return self.status is not None and self.status >= 300

    def error(self) -> Any:
        """A gateway that has already sent its 200 puts the error in the body."""
        return self.body if self.failed else at(self.body, "error") or at(self.body, "choices", 0, "error")

    def finish_reasons(self) -> list[str]:
        """The most exact comes first: OpenRouter gives the provider's reason beside its own."""
        body, choice = self.body, at(self.body, "choices", 0)
        reasons = (
            "refusal" if self.refusal() or at(body, "promptFeedback", "blockReason") else None,
            at(choice, "native_finish_reason"),
            at(choice, "finish_reason"),
            at(body, "candidates", 0, "finishReason"),
            at(body, "incomplete_details", "reason"),
            at(body, "status") if isinstance(at(body, "output"), list) else None,
            *(at(body, name) for name in ("stop_reason", "stopReason", "done_reason", "finish_reason")),
        )
        return [str(reason) for reason in reasons if reason]

    def refusal(self) -> str | None:
        message = at(self.body, "choices", 0, "message")
        holders = [message, *_items(at(self.body, "output"))]
        parts = [message, *(part for holder in holders for part in _items(at(holder, "content")))]
        return next((str(text) for part in parts if (text := at(part, "refusal"))), None)

    def blocks(self) -> list[dict[str, Any]]:
        """An Anthropic reply's content, in order."""
        return _items(at(self.body, "content"))

    def only_reasoned(self) -> bool:
        """Whether this is a Responses reply with nothing but reasoning, for which litellm raises."""
        return {item.get("type") for item in _items(at(self.body, "output"))} == {"reasoning"}

    def message_with_calls(self) -> dict[str, Any] | None:
        """A chat message that calls tools. litellm raises for some of a model's slips in one."""
        message = at(self.body, "choices", 0, "message")
        calls = _items(at(message, "tool_calls"))
        are_named = all(isinstance(at(call, "function", "name"), str) for call in calls)
        return {**message, "tool_calls": calls} if calls and are_named else None

    def message_from_parts(self) -> dict[str, Any] | None:
        """A chat message whose content is a list of parts, for which litellm raises or keeps only the last."""
        message = at(self.body, "choices", 0, "message")
        if not isinstance(at(message, "content"), list):
            return None
        parts = [{"type": "text", "text": p} if isinstance(p, str) else p for p in message["content"]]
        texts = (at(part, "text") for part in parts if at(part, "type") in ("text", "output_text"))
        return {**message, "content": "".join(text for text in texts if isinstance(text, str))}

    def token_counts(self) -> dict[str, Any]:
        """The usage in OpenAI's form, for a reply that was billed although litellm raised."""
        if gemini := at(self.body, "usageMetadata"):
            prompt, cached = at(gemini, "promptTokenCount"), at(gemini, "cachedContentTokenCount")
            output = (at(gemini, "candidatesTokenCount") or 0) + (at(gemini, "thoughtsTokenCount") or 0)
        else:
            usage = at(self.body, "usage")
            prompt = at(usage, "prompt_tokens") or at(usage, "input_tokens")
            output = at(usage, "completion_tokens") or at(usage, "output_tokens")
            details = at(usage, "prompt_tokens_details") or at(usage, "input_tokens_details")
            cached = at(details, "cached_tokens")
        return {
            "prompt_tokens": prompt or 0,
            "completion_tokens": output or 0,
            "total_tokens": (prompt or 0) + (output or 0),
            "prompt_tokens_details": {"cached_tokens": cached or 0},
        }
