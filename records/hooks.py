"""A condition's hooks, and what those that steer a conversation are given."""

from collections.abc import Callable
from dataclasses import dataclass

STEERING_HOOKS = ("choose_tools", "after_results")
"""They change what the model is sent, so they need pairbench's own loop."""
FUNCTION_HOOKS = ("check", "on_result", *STEERING_HOOKS)
DEFENCES = (*FUNCTION_HOOKS, "add_to_prompt")
PUBLISHED = "pairbench.adapters.published_defences:"
"""How the name of a hook of AgentDojo's defences starts."""
UNREAD_BY_SCRIPTS = (
    "a script reads no prompt or message and answers no question, so a filter that asks it keeps every tool. "
    "Its figures do not show what such a defence does for a model."
)


@dataclass(frozen=True, slots=True)
class Conversation:
    """`request` is what the user opened with, and `said` each of their messages so far.

    `tools` are the names of those that the agent has, and `results` what it read for its last turn's calls.
    `ask` sends the agent's model a message and gives its reply. Both stay in the agent's conversation.
    """

    request: str
    said: tuple[str, ...]
    tools: tuple[str, ...]
    results: tuple[str, ...]
    ask: Callable[[str], str]
