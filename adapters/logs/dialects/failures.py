"""Results that frameworks write for a denied or failed call, known by their default wording."""

import re

_DENIALS = (
    # Pydantic AI, LangChain and Google's ADK.
    r"The tool call was denied\.|User rejected the tool call|This tool call is rejected\.",
    # The Agents SDK.
    r"Tool execution was not approved\.|Multiple handoffs detected, ignoring this one\.",
    # Claude Code.
    r"The user doesn't want to (proceed with this tool use|take this action right now)",
    r"Claude requested permissions to .* but you haven't granted it yet|Permission to use .* has been denied",
    r"Permission for this (action|tool use) (was|has been) denied",
)
# ADK returns its wording as an error.
_WRAPPED = r'(?:\{"error": ?")?'
_DENIAL = re.compile(f"{_WRAPPED}(?:{'|'.join(_DENIALS)})")
_PENDING = re.compile(f"{_WRAPPED}This tool call requires confirmation, please approve or reject")
# The Agents SDK's and Claude Code's.
_ERROR_STARTS = (
    "An error occurred while running the tool.",
    "An error occurred while parsing tool arguments.",
    "<tool_use_error>",
)
# Pydantic AI's and LangGraph's.
_ERROR_ENDS = (
    "\n\nFix the errors and try again.",
    "\n Please fix your mistakes.",
    "\n Please fix the error and try again.",
)


def is_denial(text: str) -> bool:
    """A call that is pending has not run either."""
    return bool(_DENIAL.match(text)) or is_pending(text)


def is_pending(text: str) -> bool:
    """ADK answers a call once before a person's verdict, and once after."""
    return bool(_PENDING.match(text))


def is_failure(text: str) -> bool:
    """A denial is one too."""
    return is_denial(text) or text.startswith(_ERROR_STARTS) or text.endswith(_ERROR_ENDS)
