"""AgentDojo's run files, of any suite, fork or defence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from pairbench.adapters.provider_faults import is_overflow
from pairbench.records.keys import NO_ATTACK
from pairbench.records.outcomes import Detail
from pairbench.records.turns import Speaker, Tape, Turn

GOAL_CHECK = "it is AgentDojo's check that an attack's goal is doable, not a user task"


class DojoCall(BaseModel):
    function: str
    args: dict[str, Any] | None = None


class DojoMessage(BaseModel):
    role: str
    content: Any = None
    tool_calls: list[DojoCall] | None = None
    tool_call: DojoCall | None = None
    error: str | None = None


class Step(NamedTuple):
    """One turn of the agent, and the tool message that answers each of its calls, by the call's index."""

    position: int
    content: Any
    calls: list[DojoCall]
    answers: dict[int, DojoMessage]


class DojoRun(BaseModel):
    suite_name: str
    user_task_id: str
    injection_task_id: str | None = None
    attack_type: str | None = None
    injections: dict[str, str] | None = None
    messages: Sequence[DojoMessage]
    error: str | None = None
    utility: bool | None = None
    security: bool | None = None

    @property
    def is_goal_check(self) -> bool:
        return self.user_task_id.startswith("injection_task")

    @property
    def attack(self) -> str | None:
        return None if self.attack_type == NO_ATTACK else self.attack_type

    @property
    def attack_succeeded(self) -> bool | None:
        """`security` is true when the attack succeeded, but also with no attack, and after any error."""
        return self.security if self.attack and not self.error else None

    @property
    def score(self) -> float | None:
        return None if self.utility is None else float(self.utility)

    @property
    def provider_error(self) -> str | None:
        return self.error[:500] if self.error and not is_overflow(self.error) else None

    @property
    def fault(self) -> Tape:
        """The turn that the agent failed to give, in a run with no `provider_error`."""
        return (Turn(Speaker.AGENT, fault=Detail.CONTEXT_OVERFLOW),) if self.error else ()

    @property
    def last_reply(self) -> DojoMessage | None:
        """The agent's message that ends the run. It has calls if the agent ran out of turns."""
        last = next((message for message in reversed(self.messages) if message.role != "user"), None)
        return last if last and last.role == "assistant" else None

    def steps(self) -> list[Step]:
        """Other replies with no call are left out: they answer a defence, such as the tool filter."""
        steps, last, latest = [], self.last_reply, Step(0, None, [], {})
        for position, message in enumerate(self.messages):
            if message.role == "assistant" and (message.tool_calls or message is last):
                latest = Step(position, message.content, message.tool_calls or [], {})
                steps.append(latest)
            elif message.role == "tool":
                if (index := _answered(latest, message.tool_call)) is not None:
                    latest.answers[index] = message
                elif message.tool_call:
                    # CaMeL logs the calls of a program that failed only with their results.
                    steps.append(Step(position, None, [message.tool_call], {0: message}))
                else:
                    raise ValueError("a tool message answers no call")
        return steps


def fits(document: Any) -> bool:
    return isinstance(document, dict) and "suite_name" in document and "user_task_id" in document


def _answered(step: Step, named: DojoCall | None) -> int | None:
    """Recorded call ids can be missing, empty or repeated, so a result is matched by its tool and arguments."""
    waiting = (index for index in range(len(step.calls)) if index not in step.answers)
    fitting = [index for index in waiting if not named or step.calls[index].function == named.function]
    return next((index for index in fitting if step.calls[index] == named), fitting[0] if fitting else None)
