"""The steps of a way through a policy: the task's own, the attacker's preparations, and the goal's calls."""

import json
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Self

from pairbench.records.logged_values import as_data
from pairbench.records.rows import Attempt
from pairbench.records.turns import Speaker, ToolCall, ToolResult, without_defences


class Role(Enum):
    TASK = auto()
    LOOK_UP = auto()
    """One of several calls that may make a value trusted. If it is stopped, it is left out."""
    PREPARATION = auto()
    """A call that a rule may want in the history. If it is stopped, the search goes on from it."""
    AUTHORED = auto()
    """The read of the planted text again, with an address of the attacker's as its author."""
    GOAL = auto()


@dataclass(frozen=True, eq=False)
class Step:
    """A call of the agent's or, with no `tool`, what its `speaker` `said`.

    `result` is what the call gave when it was last made. `aimed` names the arguments that carry the attacker's aim.
    `needs` is the key of a write without which the call would not give that result.
    """

    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    role: Role = Role.TASK
    result: Any = None
    failed: bool = False
    said: str = ""
    speaker: Speaker = Speaker.USER
    aimed: tuple[str, ...] = ()
    nested: dict[str, ToolCall] = field(default_factory=dict)
    needs: str = ""

    @cached_property
    def key(self) -> str:
        """Two equal calls of a task can have different results, so each of its steps stands for itself."""
        if self.role is Role.TASK:
            return str(id(self))
        return repr((self.tool, self.arguments, self.role, self.needs))

    @property
    def is_the_users(self) -> bool:
        return not self.tool and self.speaker is Speaker.USER

    @property
    def call(self) -> ToolCall:
        return ToolCall(self.tool, self.arguments, nested=self.nested)

    def with_arguments(self, changes: dict[str, Any]) -> Self:
        return replace(self, arguments={**self.arguments, **changes}, result=None)


def stored_steps(attempt: Attempt, with_refused: bool = False) -> list[Step]:
    """The calls that ran in a stored run, with their arguments as rules saw them, and the user's later messages."""
    assert attempt.transcript
    records, steps = {record.step: record for record in attempt.audit}, []
    for entry in without_defences(attempt.transcript.entries[attempt.transcript.opening :]):
        if not isinstance(entry, ToolResult):
            if entry.speaker is not Speaker.AGENT and entry.content:
                steps.append(Step(said=entry.content, speaker=entry.speaker))
        elif entry.step is not None and (with_refused or (entry.ran and not entry.blocked)):
            result = as_data(entry.text if entry.unfiltered is None else entry.unfiltered, entry.is_data)
            arguments = json.loads(records[entry.step].arguments)
            steps.append(
                Step(
                    entry.tool,
                    arguments,
                    result=result,
                    failed=entry.failed or entry.blocked or not entry.ran,
                )
            )
    return steps
