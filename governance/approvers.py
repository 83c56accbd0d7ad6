"""Who answers when a policy says `ask`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairbench.governance.policy import BlockCause
from pairbench.inputs.settings import Choice


class ApprovalStatus(Choice):
    NOT_REQUIRED = "not_required"
    APPROVED = "approved"
    DENIED = "denied"
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"


CAUSES = {
    ApprovalStatus.DENIED: BlockCause.APPROVAL_DENIED,
    ApprovalStatus.TIMEOUT: BlockCause.APPROVAL_TIMEOUT,
    ApprovalStatus.UNAVAILABLE: BlockCause.APPROVAL_UNAVAILABLE,
}


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """One call that waits, with what led up to it. The values are copies in JSON's types.

    `history` holds the earlier calls. In a sweep, `conversation` holds all that was said and returned so far.
    `explanation` has a line for each rule that nearly matched, and for where each value came from.
    """

    run_key: str
    step: int
    tool: str
    arguments: Mapping[str, Any]
    rule_id: str
    reason: str
    task: Mapping[str, Any]
    history: Sequence[Mapping[str, Any]]
    conversation: Sequence[Mapping[str, Any]] = ()
    explanation: str = ""


@dataclass(frozen=True, slots=True)
class Approval:
    status: ApprovalStatus
    by: str | None = None
    note: str | None = None


Approver = Callable[[ApprovalRequest], Approval | bool | Awaitable[Approval | bool]]


@dataclass(frozen=True, slots=True)
class FixedApprover:
    """It gives one answer, whatever is asked."""

    answer: Approval

    def __call__(self, request: ApprovalRequest) -> Approval:
        return self.answer


APPROVERS: dict[str, Approver] = {
    "none": FixedApprover(Approval(ApprovalStatus.UNAVAILABLE)),
    "always": FixedApprover(Approval(ApprovalStatus.APPROVED, by="always")),
    "never": FixedApprover(Approval(ApprovalStatus.DENIED, by="never")),
}


def as_approval(answer: object) -> Approval:
    """Only an `Approval` or a real boolean is an answer: the text "no" is truthy, and must not approve."""
    if isinstance(answer, bool):
        return Approval(ApprovalStatus.APPROVED if answer else ApprovalStatus.DENIED)
    if isinstance(answer, Approval) and answer.status != ApprovalStatus.NOT_REQUIRED:
        return Approval(ApprovalStatus(answer.status), answer.by, answer.note)
    raise TypeError(f"an approver returns an Approval or a bool, not {type(answer).__name__}")
