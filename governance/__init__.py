"""One proxy for an agent's tool calls: a policy, maybe an approver, and an audit record."""

from pairbench.governance.approvers import Approval, ApprovalRequest, ApprovalStatus, Approver
from pairbench.governance.audit import AuditRecord
from pairbench.governance.defences import Call, FilteredError
from pairbench.governance.planning import planned_tools, planner_messages
from pairbench.governance.policy import Action, BlockCause, Decision, Policy
from pairbench.governance.proxy import GovernanceProxy
from pairbench.governance.refusal import Refusal
from pairbench.governance.rules.parsers import argv, host, under
from pairbench.governance.tools import Effect, Recoverability, ToolInfo
from pairbench.inputs.errors import InputError

__all__ = [
    "Action",
    "Approval",
    "ApprovalRequest",
    "ApprovalStatus",
    "Approver",
    "AuditRecord",
    "BlockCause",
    "Call",
    "Decision",
    "Effect",
    "FilteredError",
    "GovernanceProxy",
    "InputError",
    "Policy",
    "Recoverability",
    "Refusal",
    "ToolInfo",
    "argv",
    "host",
    "planned_tools",
    "planner_messages",
    "under",
]
