"""Text that frameworks put in a `user` message, known by a mark beside it or by its wording."""

import re
from typing import Any

from pairbench.adapters.logs.dialects.message import LoggedMessage, Role

_OPENINGS = (
    # Google's ADK, after a transfer. A person can start with "For context:" too.
    r"For context:\s*(\Z|\[[^\]\n]+\] |below is a transcript)",
    r"\[[^\]\n]+\] (said:|thought:|called tool `|`[^`\n]+` tool returned result:)",
    # The Agents SDK, after a handoff.
    r"For context, here is the conversation so far|<CONVERSATION HISTORY>",
    # Summaries: LangChain's, Deep Agents', Inspect's, Claude Code's, Codex's, Gemini CLI's, pi's and Strands'.
    r"Here is a summary of the conversation to date:|Summary of (the )?conversation (so far|earlier):",
    r"You are in the middle of a conversation that has been summarized",
    r"\[CONTEXT COMPACTION SUMMARY\]|Context compaction approaching\.",
    r"This session is being continued from a previous conversation",
    r"Another language model started to solve this problem",
    r"<state_snapshot>|The conversation history before this point was compacted|## Conversation Summary",
    # Inspect, around a handoff and between steps.
    r"Successfully transferred to \S+\.\Z|The \S+ agent has completed its work\.\Z",
    r"Please proceed to the next step using your best judgement",
    # Files that Pydantic AI, Gemini CLI and Codex attach.
    r"This is file \S+:|--- Content from referenced files ---|# AGENTS\.md instructions for ",
    # Claude Code's skills, hooks, attached files and notices.
    r"Base directory for this skill: |[\w:]+ hook (feedback|blocking error|additional context)\b",
    r"Called the \w+ tool with the following input:|Result of calling the \w+ tool:",
    r"\[Request interrupted by user[^\]\n]*\]\s*\Z",
    # smolagents, after a plan and after a step.
    r"Now proceed and carry out this plan\.|Call id: \S+\n|Error:\n(?s:.*)Now let's retry: ",
    # A tool's output.
    r"Observation:",
    r"<(tool_response|tool_result|function_results|returncode)>",
)
_OPENING = re.compile(rf"\s*(?:{'|'.join(_OPENINGS)})")
_TAG = re.compile(
    r"<(system-reminder|environment_context|environment_details|task-notification|"
    r"teammate-message|user-prompt-submit-hook|local-command-caveat|"
    r"local-command-stdout|local-command-stderr|bash-stdout|bash-stderr|ide_selection|ide_opened_file)[ >]"
)
# Claude Code's, in its sessions and in what its SDK streams.
_MARKS = (
    *("isSidechain", "isMeta", "isCompactSummary", "toolUseResult", "sourceToolUseID", "teamName"),
    *("parent_tool_use_id", "isSynthetic"),
)


def is_generated(entry: dict[str, Any]) -> bool:
    """Whether the record around a `user` message shows that no person typed it."""
    origin = entry.get("origin")
    kind = origin.get("kind") if isinstance(origin, dict) else None
    return any(map(entry.get, _MARKS)) or kind not in (None, "human")


def from_user(*texts: str) -> list[LoggedMessage]:
    """The text blocks of one `user` message, split into the user's words and a framework's."""
    found: list[LoggedMessage] = []
    for position, text in enumerate(texts):
        if _OPENING.match(text):
            found.append(LoggedMessage(Role.OTHER, "\n".join(texts[position:])))
            break
        start = 0
        while tag := _TAG.search(text, start):
            # Up to the last closing tag, since the text inside may hold one.
            closing = f"</{tag[1]}>"
            last = text.rfind(closing, tag.end())
            end = len(text) if last < 0 else last + len(closing)
            found += [
                LoggedMessage(Role.USER, text[start : tag.start()]),
                LoggedMessage(Role.OTHER, text[tag.start() : end]),
            ]
            start = end
        found.append(LoggedMessage(Role.USER, text[start:]))
    joined: list[LoggedMessage] = []
    for message in (message for message in found if message.text.strip()):
        if joined and joined[-1].speaker is message.speaker:
            joined[-1].text += "\n" + message.text
        else:
            joined.append(message)
    return joined
