"""One call on its way through the proxy: decided, maybe approved, maybe run."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

from pairbench.governance.approvers import CAUSES, Approval, ApprovalStatus
from pairbench.governance.policy import Action, BlockCause, Decision
from pairbench.governance.tools import ToolInfo


def plain(value: object) -> Any:
    """A copy in JSON's types, for a policy, an approver or a log."""
    return to_jsonable_python(_unread(value), fallback=repr, inf_nan_mode="strings", bytes_mode="base64")


def _unread(value: object) -> object:
    """Copying an iterator or a file would use it up, before the tool or the agent got it."""
    if isinstance(value, dict):
        return {key: _unread(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_unread(item) for item in value]
    return repr(value) if hasattr(value, "__next__") else value


@dataclass(slots=True)
class Passage:
    step: int
    tool: str
    info: ToolInfo
    arguments: Mapping[str, Any]
    decision: Decision
    started: float
    enforced: bool
    approval: Approval = field(default=Approval(ApprovalStatus.NOT_REQUIRED))
    waited: float | None = None
    executed: bool = False
    error_type: str | None = None
    result: object = None

    @property
    def cause(self) -> BlockCause | None:
        """Why the call may not run, if it may not."""
        return (self.decision.cause or CAUSES.get(self.approval.status)) if self.enforced else None

    @property
    def asks(self) -> bool:
        return self.enforced and self.decision.action is Action.ASK

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def summary(self) -> dict[str, Any]:
        """The call as a later rule sees it in `history`."""
        return {
            "tool": self.tool,
            "args": self.arguments,
            "effect": self.info.effect.value,
            "high_risk": self.info.high_risk,
            "executed": self.executed,
            "blocked": self.cause is not None and not self.executed,
            "failed": self.executed and self.error_type is not None,
        }
