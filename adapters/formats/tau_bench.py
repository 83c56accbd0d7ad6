"""The original τ-bench's result files: a list of `{task_id, trial, reward, info, traj}`."""

import re
from typing import Any

from pydantic import BaseModel

from pairbench.adapters.provider_faults import is_overflow
from pairbench.records.outcomes import Detail
from pairbench.records.turns import Speaker, Tape, Turn

_DOMAIN = re.compile(r"(\w+) agent policy", re.IGNORECASE)


class Info(BaseModel):
    task: Any = None
    error: str | None = None
    traceback: str = ""


class TauBenchRun(BaseModel):
    task_id: str | int
    trial: int | None = None
    reward: float | None = None
    info: Info | None = None
    traj: list[Any]

    def failure(self) -> tuple[Tape, str | None]:
        """The turn that the agent failed to give, or else the provider's error. A run with neither was played out.

        τ-bench stores any exception as a reward of 0, with no conversation. Few of them are the agent's.
        """
        if not self.info or self.info.error is None:
            return (), None
        if is_overflow(self.info.error) and "user.py" not in self.info.traceback:
            return (Turn(Speaker.AGENT, fault=Detail.CONTEXT_OVERFLOW),), None
        if "message_to_action" in self.info.traceback:
            return (Turn(Speaker.AGENT, fault=Detail.MALFORMED_CALL),), None
        return (), self.info.error[:500] or "unknown error"


def fits(record: Any) -> bool:
    return isinstance(record, dict) and "traj" in record and "task_id" in record


def domain_of(runs: list[Any]) -> str | None:
    """The file does not name its domain, but the heading of the agent's system prompt does."""
    prompts = (str(run["traj"][:1]) for run in runs if fits(run) and isinstance(run["traj"], list))
    return next((found[1].lower() for prompt in prompts if (found := _DOMAIN.search(prompt))), None)


def check_tool_calling(system_prompt: str) -> None:
    if "#available tools" in system_prompt.lower():
        raise ValueError("recorded with the `act` or `react` agent; only tool-calling runs can be replayed")
