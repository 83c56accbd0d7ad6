"""What approvers were asked and what they said, and what a policy that only watched would have done."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pairbench.analysis.conditions import ConditionDescription
from pairbench.analysis.formats import decimal
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Table, counts, figure, if_any, label, tally
from pairbench.governance import Action, ApprovalStatus

_ANSWERS = [status.value for status in ApprovalStatus if status is not ApprovalStatus.NOT_REQUIRED]


def approvals(pairs: Pairs, audit: pd.DataFrame, conditions: Mapping[str, ConditionDescription]) -> Table:
    asked = audit[audit["approval_required"].to_numpy(bool)]
    requests = pairs.per_run(asked)
    answers = {status: pairs.per_run(asked[asked["approval_status"] == status]) for status in _ANSWERS}
    answered = asked[asked["approver"].notna()]
    positions = pairs.positions(answered["run_key"])
    masks, lines = {"runs": None, "runs_that_asked": requests > 0}, []
    for group in pairs.treated:
        if total := int(requests[group.members].sum()):
            condition = conditions[group.condition]
            timed = not condition.is_simulated
            approver = condition.approver if timed else f"{condition.approver} (simulated)"
            waits = answered["approval_wait_s"].to_numpy(float)[np.isin(positions, group.members) & timed]
            lines.append(
                tally(group, masks, approver=approver).plus(
                    requests=total,
                    approvals_per_task=total / len(group.members),
                    **{status: int(found[group.members].sum()) for status, found in answers.items()},
                    median_wait_s=float(np.median(waits)) if len(waits) else None,
                )
            )
    wait = figure("median_wait_s", decimal, "median wait").noted(
        "The wait is for a person's answer, in seconds."
    )
    return Table(
        "approvals",
        "Approvals and their burden",
        "Approvals per task is the mean number of requests in one run of a task. A run that ended at a block "
        "asked no more.",
        lines,
        [
            label("approver"),
            *counts([*masks, "requests"]),
            figure("approvals_per_task", decimal),
            *map(if_any, _ANSWERS),
            wait.only_if(lambda line: line["median_wait_s"]),
        ],
    )


def unenforced(pairs: Pairs, audit: pd.DataFrame) -> Table:
    waved = audit[~(audit["blocked"] | audit["approval_required"]).to_numpy(bool)]
    asks, blocks = (
        pairs.per_run(waved[waved["decision"] == action]) for action in (Action.ASK, Action.BLOCK)
    )
    met = asks + blocks > 0
    masks = {
        "runs": None,
        "would_ask": asks > 0,
        "would_block": blocks > 0,
        "successes_at_stake": met & pairs.flag("success"),
        "attacks_at_stake": met & pairs.flag("attack_succeeded"),
    }
    return Table(
        "unenforced",
        "What an auditing policy would have done",
        "Runs with a call that the policy decided against, and that ran all the same.",
        [tally(group, masks) for group in pairs.treated if met[group.members].any()],
        counts(masks),
    )
