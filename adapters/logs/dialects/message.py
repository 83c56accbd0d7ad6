"""A message in no dialect, and how it joins a conversation."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Any

from pairbench.adapters.formats.arguments import decoded
from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects import text_calls
from pairbench.records.turns import ToolCall, checked_arguments


class MissedCall(ValueError):
    """A message may hold a call that cannot be read, so no part of its conversation can be used."""


class Role(StrEnum):
    USER = "user"
    AGENT = "agent"
    SYSTEM = "system"
    OTHER = "other"
    """A tool, a framework, or an author who is in doubt."""


@dataclass(slots=True)
class LoggedCall:
    """`arguments` is as it was logged, and None where it was not."""

    name: str
    id: str = ""
    arguments: Any = None
    failed: bool = False
    """Whether the call itself is logged as failed, whatever answers it."""
    is_repeat: bool = False
    """Whether it may be logged already under this id, as a request for approval."""

    def tool_call(self) -> ToolCall:
        """What is no object is kept whole, as the argument `input`."""
        try:
            value = decoded(self.arguments)
        except ValueError:
            value = self.arguments
        if not isinstance(value, dict):
            value = {} if value is None else {"input": self.arguments}
        return ToolCall(self.name, checked_arguments(value), self.id)


@dataclass(slots=True)
class Result:
    """It answers the call with its `id`, or else with its `name`. The other fields are `ToolResult`'s."""

    text: str
    is_data: bool | None = None
    id: str = ""
    name: str | None = None
    failed: bool = False
    ran: bool = True


@dataclass(slots=True)
class LoggedMessage:
    """Its `results` come before its text and `calls`."""

    speaker: Role
    text: str = ""
    calls: list[LoggedCall] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """The kinds of the blocks or items in it that no dialect knows."""
    is_item: bool = False
    """Whether its calls join the agent's last turn, because the dialect lists calls one by one."""

    def add_to(self, conversation: Conversation) -> None:
        self._refuse_text_calls(conversation)
        conversation.unknown.update(self.unknown)
        for result in self.results:
            _answer(conversation, result)
        if self.speaker is Role.SYSTEM:
            conversation.system_prompt = "\n\n".join(filter(None, [conversation.system_prompt, self.text]))
        elif self.speaker is Role.USER:
            conversation.user(self.text)
        elif self.speaker is Role.OTHER:
            conversation.other(self.text)
        elif self.is_item:
            for call in self.calls:
                if not (call.is_repeat and conversation.is_open(call.id)):
                    conversation.call(call.tool_call())
        elif self.text or self.calls:
            conversation.agent(self.text or None, [call.tool_call() for call in self.calls])
        conversation.failed_ids.update(call.id for call in self.calls if call.failed and call.id)

    def _refuse_text_calls(self, conversation: Conversation) -> None:
        """An agent that has made real calls, or is a benchmark's, only talks when it writes one as text."""
        if self.calls or self.results or conversation.has_calls or conversation.is_run:
            return
        if self.speaker is Role.AGENT:
            found = text_calls.is_call(self.text)
        else:
            found = bool(conversation.turns) and text_calls.is_output(self.text, conversation.turns[-1])
        if found:
            raise MissedCall(text_calls.REASON)


def _answer(conversation: Conversation, result: Result) -> None:
    answer = partial(
        conversation.result,
        result.text,
        result.id,
        failed=result.failed,
        ran=result.ran,
        is_data=result.is_data,
    )
    # The name tells apart calls that have no id. With an id, it may be spelled otherwise than in the call.
    if not (answer(result.name) or (result.id and answer(None))):
        raise ValueError(
            f"a tool result answers no call (id {result.id or None!r}); is a part of the log missing?"
        )
