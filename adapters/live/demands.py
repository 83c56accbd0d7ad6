"""What some servers demand of a history, and others would refuse. A gateway's name for a model does not tell which."""

import re
from collections.abc import Callable
from typing import Any

Messages = list[dict[str, Any]]
Mend = Callable[[Messages], Messages]

OPENING = "Hello."


def with_user_first(messages: Messages) -> Messages:
    """τ² opens with the agent's greeting."""
    first = next((n for n, m in enumerate(messages) if m["role"] not in ("system", "developer")), None)
    if first is None or messages[first]["role"] != "assistant":
        return messages
    return [*messages[:first], {"role": "user", "content": OPENING}, *messages[first:]]


def with_reasoning(messages: Messages) -> Messages:
    """A recorded turn has no reasoning. DeepSeek and Kimi take a space for it, but not an empty text."""
    return [
        {**message, "reasoning_content": message.get("reasoning_content") or " "}
        if message["role"] == "assistant"
        else message
        for message in messages
    ]


_WORDINGS: dict[Mend, str] = {
    with_user_first: (
        r"(start|begin)s? with (an? |the )?\W*user|first (non-system )?(message|turn).{0,40}user"
        r"|roles must alternate"
    ),
    with_reasoning: (r"missing\W+reasoning_content|reasoning.content.{0,40}(missing|required|passed back)"),
}


def demanded(error: Any) -> list[Mend]:
    return [mend for mend, wording in _WORDINGS.items() if re.search(wording, str(error), re.IGNORECASE)]
