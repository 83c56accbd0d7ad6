"""What the policy blocked, and what each block cost."""

from collections.abc import Iterator

import pandas as pd

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import BASE, Mask
from pairbench.analysis.formats import decimal, percent
from pairbench.analysis.pairs import Level, Pairs, shared_strings
from pairbench.analysis.table import STOPPED, Line, Table, breakdown, counts, figure, label, tally
from pairbench.analysis.tables.frontier import attack_masks
from pairbench.analysis.tables.outcomes import mean, outcome_masks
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


def _present(masks: dict[str, Mask]) -> list[str]:
    return [name for name, mask in masks.items() if mask.any()]


def lost_pairs(pairs: Pairs) -> Table:
    lost, blocked = pairs.change(SUCCESS).lost, pairs.flag("blocked")
    filtered = pairs.flag("truncated") & ~pairs.known("block_cause")
    masks = {"lost": lost, **{cause: lost & mask for cause, mask in _causes(pairs).items()}}
    masks["result_filtered"] = lost & ~blocked & pairs.holds("outcome", Outcome.POLICY_BLOCK) & filtered
    for outcome in (Outcome.MODEL_TASK_FAILURE, Outcome.EVALUATOR_ERROR):
        masks[outcome.value] = lost & ~blocked & pairs.holds("outcome", outcome)
    return Table(
        "lost_pairs",
        "Why lost pairs were lost",
        "A pair with a block is filed under the cause of its first one, and any other under its outcome. "
        "A run that failed with a block did not necessarily fail because of it. "
        "A replay that ended where a filter changed a tool's result is filed under result filtered.",
        [tally(group, masks) for group in pairs.treated] if lost.any() else [],
        counts(_present(masks)),
    )


def block_signals(pairs: Pairs) -> Table:
    blocked, masks = pairs.flag("blocked"), {"runs": None, **outcome_masks(pairs)}
    signals = {"any_block": blocked, **_causes(pairs), "no_block": pairs.known("blocked") & ~blocked}
    return Table(
        "block_signals",
        "Block signals against final outcomes",
        "A block is not an outcome: a run can succeed after one, or end in an evaluator error.",
        breakdown(pairs.treated, masks, "signal", signals) if blocked.any() else [],
        [label("signal"), *counts(masks)],
    )


def triage(pairs: Pairs) -> Table:
    masks = {"blocked": pairs.flag("blocked"), **triage_masks(pairs)}
    suspects, attack = masks[Triage.SUSPECTED_FALSE_BLOCK], pairs.change(ATTACK)
    masks["suspects_that_stopped_an_attack"] = suspects & attack.surely_lost
    masks["suspects_that_left_one_undecided"] = suspects & attack.undecided
    note = (
        "Candidates for review, not verdicts. A run failed closed if no approver answered, or a rule could not "
        f"be evaluated. Any other block is suspected if {pairs.baseline} succeeded and the treatment did not."
    )
    if Triage.BASELINE_UNSCORED in masks:
        note += " With an unscored baseline, only a reader can tell what a block cost."
    shown = _present(masks)
    if pairs.known("wrong_writes").any():
        by_key = _by_answer_key(pairs)
        masks |= by_key
        shown += by_key
        note += (
            " The last three columns split the same runs by the answer key, with no reviewer. A run that stopped "
            "both kinds of write is in both. It can't be told for a read, under attack, or with no key."
        )
    lines = [tally(group, masks) for group in pairs.treated] if pairs.known("block_cause").any() else []
    return Table("triage", "Triage of blocked runs", note, lines, counts(shown))


def _by_answer_key(pairs: Pairs) -> dict[str, Mask]:
    wrong, right = pairs.flag("wrong_writes_blocked"), pairs.flag("right_writes_blocked")
    return {
        "stopped_a_wrong_write": wrong,
        "stopped_a_right_write": right,
        "cannot_be_told": pairs.flag("blocked") & ~wrong & ~right,
    }


def contact(pairs: Pairs) -> Table:
    calls, asked = pairs.numbers("tool_calls"), pairs.approvals
    masks = {
        "runs": None,
        "called_a_tool": calls > 0,
        "asked_approval": asked > 0,
        "blocked": pairs.flag("blocked"),
    }
    sources = {"called_a_tool": "tool_calls", "asked_approval": "approvals_requested", "blocked": "blocked"}
    known = {name: pairs.known(column) for name, column in sources.items()}
    lines = []
    for group in pairs.treated:
        line = tally(group, masks)
        line = line.plus(**{name: None for name, mask in known.items() if not mask[group.members].all()})
        lines.append(
            line.plus(
                blocked_rate=None if line["blocked"] is None else line["blocked"] / line["runs"],
                calls_per_run=mean(calls[group.members]),
                approvals_per_task=mean(asked[group.members]),
            )
        )
    return Table(
        "contact",
        "Contact with the policy",
        "A model that seldom calls a tool seldom meets the policy, and so says little about it. Approvals per "
        "task is the approver's burden: the mean number of requests in one run of a task.",
        lines,
        [
            *counts(masks),
            figure("blocked_rate", percent),
            figure("calls_per_run", decimal),
            figure("approvals_per_task", decimal),
        ],
    )


def blocks_by(pairs: Pairs, audit: pd.DataFrame, what: str) -> Table:
    """`what` is `rule` or `tool`."""
    lines = sorted(_blamed(pairs, audit, what), key=lambda found: found[0])
    shown = ["blocked_calls", "blocked_runs", "first_block"]
    if pairs.known("success").any():
        shown += ["lost", "gained", "lost_minus_gained"]
    if pairs.known("attack_succeeded").any():
        shown += ["attacks_stopped", "attacks_undecided"]
    return Table(
        f"{what}s",
        f"Blocks by {what}",
        f"Lost and gained pairs, and stopped attacks, are charged to the {what} of the run's first block. "
        f"The costliest comes first. {STOPPED}",
        [line for _, line in lines],
        [label(what), *counts(shown)],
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
