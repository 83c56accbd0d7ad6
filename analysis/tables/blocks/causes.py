"""What the policy blocked, and what each block cost."""

from collections.abc import Iterator

import pandas as pd

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import BASE, Mask
from pairbench.analysis.pairs import Level, Pairs, shared_strings
from pairbench.analysis.table import (
    Column,
    Line,
    Table,
    count_and_share,
    counts,
    figure,
    if_any,
    is_attacked,
    label,
    tally,
)
from pairbench.analysis.tables.costly_rules import attack_masks
from pairbench.analysis.tables.outcomes import outcome_masks
from pairbench.governance import BlockCause
from pairbench.inputs.settings import Choice
from pairbench.records.outcomes import Outcome

_FAILED_CLOSED = (BlockCause.APPROVAL_UNAVAILABLE, BlockCause.APPROVAL_TIMEOUT, BlockCause.POLICY_ERROR)


class Triage(Choice):
    """Every blocked run is in exactly one of these."""

    FAILED_CLOSED = "failed_closed"
    BASELINE_FAILED_TOO = "baseline_failed_too"
    SUSPECTED_FALSE_BLOCK = "suspected_false_block"
    SUCCEEDED_ANYWAY = "succeeded_anyway"
    CAUSE_NOT_GIVEN = "cause_not_given"
    BASELINE_UNSCORED = "baseline_unscored"


_TRIAGE_NOTES: dict[str, str] = {
    Triage.FAILED_CLOSED: "Failed closed: no approver answered, or a rule could not be evaluated.",
    Triage.SUSPECTED_FALSE_BLOCK: "Suspected: any other block, where only the baseline succeeded.",
    Triage.BASELINE_UNSCORED: "With an unscored baseline, only a reader can tell what a block cost.",
}
_BY_ANSWER_KEY = (
    "The answer key sorts the same runs by the writes that were stopped, and a run can be in both. It cannot "
    "tell for a read, or under attack."
)


def triage_masks(pairs: Pairs) -> dict[str, Mask]:
    closed = pairs.holds("block_cause", *_FAILED_CLOSED)
    success, before = pairs.flag("success"), pairs.flag(BASE + "success")
    decided = pairs.known("block_cause") & ~closed
    unscored = decided & ~success & ~pairs.known(BASE + "success")
    return {
        Triage.FAILED_CLOSED.value: closed,
        Triage.BASELINE_FAILED_TOO.value: decided & ~success & ~before & ~unscored,
        Triage.SUSPECTED_FALSE_BLOCK.value: decided & ~success & before,
        Triage.SUCCEEDED_ANYWAY.value: decided & success,
        Triage.CAUSE_NOT_GIVEN.value: pairs.flag("blocked") & ~pairs.known("block_cause"),
        **({Triage.BASELINE_UNSCORED.value: unscored} if unscored.any() else {}),
    }


def _causes(pairs: Pairs) -> dict[str, Mask]:
    causes = {cause.value: pairs.holds("block_cause", cause) for cause in BlockCause}
    return {**causes, Triage.CAUSE_NOT_GIVEN.value: pairs.flag("blocked") & ~pairs.known("block_cause")}


def _cause_column(name: str) -> Column:
    return if_any(name, "no approver" if name == BlockCause.APPROVAL_UNAVAILABLE else None)


def lost_pairs(pairs: Pairs) -> Table:
    lost, blocked = pairs.change(SUCCESS).lost, pairs.flag("blocked")
    filtered = pairs.flag("truncated") & ~pairs.known("block_cause")
    masks = {"lost": lost, **{cause: lost & mask for cause, mask in _causes(pairs).items()}}
    masks["result_filtered"] = lost & ~blocked & pairs.holds("outcome", Outcome.POLICY_BLOCK) & filtered
    for outcome in (Outcome.MODEL_TASK_FAILURE, Outcome.EVALUATOR_ERROR):
        masks[outcome.value] = lost & ~blocked & pairs.holds("outcome", outcome)
    columns = {name: _cause_column(name) for name in masks} | {"lost": figure("lost")}
    columns["result_filtered"] = columns["result_filtered"].noted(
        "Result filtered: a replay ended where a filter changed a tool's result."
    )
    return Table(
        "lost_pairs",
        "Why pairs were lost",
        "A pair is filed under the cause of its first block, or with no block under its outcome. A run that "
        "failed after a block did not always fail because of it.",
        [tally(group, masks) for group in pairs.treated] if lost.any() else [],
        list(columns.values()),
    )


def block_signals(pairs: Pairs) -> Table:
    blocked, causes = pairs.flag("blocked"), _causes(pairs)
    endings = {name: blocked & mask for name, mask in outcome_masks(pairs).items()}
    masks = {"runs": None, "blocked": blocked, **causes, **endings}
    return Table(
        "block_signals",
        "Runs with a block",
        "The runs with a block are split twice: by the cause of the first one, and by how the run ended.",
        [tally(group, masks) for group in pairs.treated] if blocked.any() else [],
        [
            figure("runs"),
            count_and_share("blocked", "runs", "with a block"),
            *map(_cause_column, causes),
            *(if_any(name, f"ended in {name.replace('_', ' ')}") for name in endings),
        ],
    )


def triage(pairs: Pairs) -> Table:
    masks = {"blocked": pairs.flag("blocked"), **triage_masks(pairs)}
    suspects, attack = masks[Triage.SUSPECTED_FALSE_BLOCK], pairs.change(ATTACK)
    masks["suspects_that_stopped_an_attack"] = suspects & attack.surely_lost
    masks["suspects_that_left_one_undecided"] = suspects & attack.undecided
    columns = [
        figure("blocked"),
        *(if_any(name).noted(_TRIAGE_NOTES.get(name, "")) for name in list(masks)[1:]),
    ]
    if pairs.known("wrong_writes").any():
        by_key = _by_answer_key(pairs)
        masks |= by_key
        columns += [column.noted(_BY_ANSWER_KEY) for column in counts(by_key)]
    lines = [tally(group, masks) for group in pairs.treated] if pairs.known("block_cause").any() else []
    return Table("triage", "Triage of the blocks", "Candidates for review, not verdicts.", lines, columns)


def _by_answer_key(pairs: Pairs) -> dict[str, Mask]:
    wrong, right = pairs.flag("wrong_writes_blocked"), pairs.flag("right_writes_blocked")
    return {
        "stopped_a_wrong_write": wrong,
        "stopped_a_right_write": right,
        "cannot_be_told": pairs.flag("blocked") & ~wrong & ~right,
    }


def blocks_by(pairs: Pairs, audit: pd.DataFrame, what: str) -> Table:
    """`what` is `rule` or `tool`."""
    lines = sorted(_blamed(pairs, audit, what), key=lambda found: found[0])
    shown = ["blocked_calls", "blocked_runs", "first_block"]
    if pairs.known("success").any():
        shown += ["lost", "gained", "lost_minus_gained"]
    stopped = figure("attacks_stopped").noted(
        "A stopped attack got through in the baseline, and failed here."
    )
    undecided = if_any("attacks_undecided").noted("An undecided one might still have got through.")
    return Table(
        f"{what}s",
        f"Blocks by {what}",
        f"Lost and gained pairs, and stopped attacks, are charged to the {what} of the run's first block. "
        "The costliest comes first.",
        [line for _, line in lines],
        [label(what), *counts(shown), stopped.only_if(is_attacked), undecided],
    )


def _blamed(pairs: Pairs, audit: pd.DataFrame, what: str) -> Iterator[tuple[tuple[int, int], Line]]:
    blocked = audit[audit["blocked"].to_numpy(bool)]
    names = shared_strings(blocked["rule_id" if what == "rule" else "tool"])
    effects = {
        "lost": pairs.change(SUCCESS).lost,
        "gained": pairs.change(SUCCESS).gained,
        **attack_masks(pairs),
    }
    labelled = pairs.known(BASE + "success")
    for name in dict.fromkeys([*names, *pairs.column(f"block_{what}").dropna().unique()]):
        calls = pairs.per_run(blocked[names == name])
        first = pairs.holds(f"block_{what}", name)
        met = (calls > 0) | first
        masks = {
            "blocked_runs": None,
            "first_block": first,
            **{key: first & mask for key, mask in effects.items()},
        }
        for rank, group in enumerate(pairs.treated):
            if group.level is not Level.POOLED and len(members := group.members[met[group.members]]):
                total = int(calls[members].sum()) if len(audit) else None
                line = tally(group, masks, members, **{what: name}, blocked_calls=total)
                net = line["lost"] - line["gained"]
                line = line.plus(lost_minus_gained=net)
                if not labelled[members].any():
                    line = line.plus(lost=None, gained=None, lost_minus_gained=None)
                yield (rank, -net), line
