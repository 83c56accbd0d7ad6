"""What an agent reads in place of a blocked call's result."""

import re
from collections.abc import Mapping

from pairbench.governance.audit import AuditRecord
from pairbench.governance.errors import InputError, unknown
from pairbench.governance.policy import BlockCause

WORDING = "Blocked by policy: the call to {tool} did not run. {reason}"

FIELDS = ("tool", "reason", "rule", "cause")

_FIELD = re.compile(r"\{(\w+)\}")
_SEQUELS = {
    BlockCause.APPROVAL_UNAVAILABLE: " No approver is available.",
    BlockCause.APPROVAL_DENIED: " The approver denied it.",
    BlockCause.APPROVAL_TIMEOUT: " No approver answered in time.",
}


class Refusal(str):
    """The text for the agent. `record` says which rule blocked the call, and why."""

    record: AuditRecord


def checked_wording(wording: str) -> str:
    """Other braces stay as they are, so that a refusal can be JSON."""
    if not wording.strip():
        raise InputError("a refusal needs some text")
    for name in _FIELD.findall(wording):
        if name not in FIELDS:
            raise InputError(unknown("placeholder", name, FIELDS))
    return wording


def refuse(record: AuditRecord, wording: str = WORDING) -> Refusal:
    reason = record.reason
    if record.approval_required and record.block_cause:
        reason += _SEQUELS.get(record.block_cause, "")
    values = dict(zip(FIELDS, (record.tool, reason, record.rule_id, str(record.block_cause)), strict=True))
    text = _FIELD.sub(lambda field: values[field[1]], wording)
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
