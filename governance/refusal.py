"""What an agent reads in place of a blocked call's result."""

from collections.abc import Mapping

from pairbench.governance.audit import AuditRecord
from pairbench.governance.policy import BlockCause

WORDING = "Blocked by policy: the call to {tool} did not run. {reason}"

_SEQUELS = {
    BlockCause.APPROVAL_UNAVAILABLE: " No approver is available.",
    BlockCause.APPROVAL_DENIED: " The approver denied it.",
    BlockCause.APPROVAL_TIMEOUT: " No approver answered in time.",
}


class Refusal(str):
    """The text for the agent. `record` says which rule blocked the call, and why."""

    record: AuditRecord


def refuse(record: AuditRecord, wording: str = WORDING) -> Refusal:
    reason = record.reason
    if record.approval_required and record.block_cause:
        reason += _SEQUELS.get(record.block_cause, "")
    text = wording.format(tool=record.tool, reason=reason, rule=record.rule_id, cause=record.block_cause)
    refusal = Refusal(text + note_for_agent(record))
    refusal.record = record
    return refusal


def note_for_agent(record: AuditRecord) -> str:
    return f"\nNote from the approver: {record.approval_note}" if record.approval_note else ""


def refusal_in(value: object) -> Refusal | None:
    """A refusal that is about to be passed on as an argument, or inside one."""
    if isinstance(value, Refusal):
        return value
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        return next((found for item in value if (found := refusal_in(item)) is not None), None)
    return None
