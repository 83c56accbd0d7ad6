"""One call on its way through the proxy: decided, maybe approved, maybe run."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pairbench.governance.approvers import CAUSES, Approval, ApprovalStatus
from pairbench.governance.audit import AuditRecord
from pairbench.governance.policy import Action, BlockCause, Decision
from pairbench.governance.rules.expressions import Facts
from pairbench.governance.rules.history import View
from pairbench.governance.tools import ToolInfo
from pairbench.governance.values import Snapshot


@dataclass
class Output:
    """What a tool gave: the `parts` that give origins, the `values` that rules see as its result, and its error."""

    parts: list[Any] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    error: str | None = None

    @classmethod
    def of(cls, value: Any, failed: bool) -> "Output":
        """Of a tool that gave just one value, or just an error."""
        return cls(error=value) if failed else cls([value], [value])


@dataclass(slots=True)
class CallState:
    """`arguments` is a copy, for rules and the audit. `approved` has the rules whose requests were approved."""

    step: int
    tool: str
    info: ToolInfo
    arguments: Mapping[str, Any]
    decision: Decision
    started: float
    enforced: bool = False
    runnable: bool = True
    approval: Approval = field(default=Approval(ApprovalStatus.NOT_REQUIRED))
    approved: tuple[str, ...] = ()
    waited: float | None = None
    executed: bool = False
    error_type: str | None = None
    record: AuditRecord | None = None
    check: tuple[Decision, View] | None = None
    """The check's decision, and the history that it was made on."""
    needs_check: bool = False
    """While this holds, `decision` is not final and the call may not run."""
    defence_s: float | None = None
    defence_error: str | None = None
    result_change: str | None = None
    output: Output = field(default_factory=Output)
    """Its parts and values are kept only for a log."""
    returned: list[Any] | None = None
    """What the tool gave, if a rule or a check may read it later. A generator gives several things."""
    is_explained: bool = False
    explanation: str | None = None
    facts: Facts | None = None
    """Those that the policy decided on. They are kept only for a call that cannot run, as in a preview."""

    @property
    def cause(self) -> BlockCause | None:
        """Why the call may not run, if it may not."""
        return (self.decision.cause or CAUSES.get(self.approval.status)) if self.enforced else None

    @property
    def waits(self) -> bool:
        """Whether an approver has yet to answer."""
        asks = self.enforced and self.decision.action is Action.ASK
        return asks and not self.cause and self.decision.rule_id not in self.approved

    def differs_from(self, arguments: Mapping[str, Any]) -> bool:
        """Whether the caller's arguments are no longer those that were judged."""
        return repr(Snapshot(arguments).value) != repr(self.arguments)

    def summary(self) -> dict[str, Any]:
        """The call as a later rule sees it in `history`."""
        call = {
            "tool": self.tool,
            "args": self.arguments,
            "effect": self.info.effect.value,
            "high_risk": self.info.high_risk,
            "executed": self.executed,
            "blocked": self.cause is not None and not self.executed,
            "failed": self.executed and self.error_type is not None,
        }
        if self.returned is not None:
            call["result"] = self.returned[0] if len(self.returned) == 1 else self.returned or None
        return call

    def as_record(self, labels: Mapping[str, str]) -> AuditRecord:
        return AuditRecord(
            run_key=labels["run_key"],
            step=self.step,
            benchmark=labels["benchmark"],
            condition=labels["condition"],
            tool=self.tool,
            arguments=json.dumps(self.arguments, ensure_ascii=False),
            decision=self.decision.action,
            rule_id=self.decision.rule_id,
            reason=self.decision.reason,
            approval_required=self.approval.status is not ApprovalStatus.NOT_REQUIRED,
            approval_status=self.approval.status,
            original_callable_executed=self.executed,
            blocked=self.cause is not None,
            recoverability=self.info.recoverability,
            duration_s=time.perf_counter() - self.started,
            error_type=self.error_type,
            block_cause=self.cause,
            effect=self.info.effect,
            high_risk=self.info.high_risk,
            approver=self.approval.by,
            approval_note=self.approval.note,
            approval_wait_s=self.waited,
            defence_s=self.defence_s,
            defence_error=self.defence_error,
            result_change=self.result_change,
            explanation=self.explanation,
        )
