"""What a task would cost and take in a deployment: the columns `task_usd` and `task_s`.

The agent's model, a defence's questions to it, the planner, the proxy and the tools count. A simulated user, a judge,
a person's wait, retries and waits for a busy provider do not.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pairbench.governance import AuditRecord
from pairbench.records.outcomes import ModelKind
from pairbench.records.turns import Speaker, Turn, total


class Cost(NamedTuple):
    """None is unknown, which is not zero."""

    dollars: float | None = None
    seconds: float | None = None


NOTHING = Cost(0.0, 0.0)
UNKNOWN = Cost()


def added(costs: Sequence[Cost]) -> Cost:
    return Cost(total(cost.dollars for cost in costs), total(cost.seconds for cost in costs))


def of_conversation(tape: Sequence[Turn], audit: Iterable[AuditRecord]) -> Cost:
    """A turn has the price and the latency that it had when it was first paid for."""
    usages = [turn.usage for turn in tape if turn.speaker in (Speaker.AGENT, Speaker.ASIDE)]
    if not usages:
        return UNKNOWN
    dollars = total(usage.cost_usd for usage in usages)
    thinking = sum(usage.seconds for usage in usages)
    if not thinking:
        return Cost(dollars, None)
    # A resumed run has its earlier wait in the audit, and did not wait again.
    calling = sum(max(0.0, call.duration_s - (call.approval_wait_s or 0)) for call in audit)
    return Cost(dollars, thinking + calling)


def task_columns(cost: Cost, kind: str | None, is_cut_off: bool | None) -> dict[str, Any]:
    """A run that was cut off would have gone on, so its part would make the policy look cheap."""
    if is_cut_off or kind == ModelKind.SCRIPTED:
        cost = UNKNOWN
    seconds = None if kind == ModelKind.RECORDED else cost.seconds
    return {"task_usd": cost.dollars, "task_s": seconds}


def as_stated(row: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of a row that was made elsewhere. Its `cost_usd` and `duration_s` would lack its planner."""
    has_plan = row.get("planned_tools") is not None
    cost = UNKNOWN if has_plan else Cost(row.get("cost_usd"), row.get("duration_s"))
    return task_columns(cost, row.get("model_kind"), row.get("truncated"))
