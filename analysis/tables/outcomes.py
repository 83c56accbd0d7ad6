"""What became of the runs of each condition, and of each pair."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import BASE, Mask
from pairbench.analysis.formats import decimal, percent
from pairbench.analysis.pairs import Group, Pairs
from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.clustering import Codes, Values
from pairbench.analysis.table import (
    Line,
    Table,
    at_least,
    breakdown,
    counts,
    ends,
    figure,
    label,
    span,
    tally,
)
from pairbench.records.outcomes import Detail, Outcome

LARGEST_K = 16


def outcome_masks(pairs: Pairs) -> dict[str, Mask]:
    """`unscored` is among them only in an experiment that has such a run."""
    masks = {o.value: pairs.holds("outcome", o) for o in Outcome if o.is_result}
    return {name: mask for name, mask in masks.items() if name != Outcome.UNSCORED or mask.any()}


def mean(values: Values) -> float | None:
    """Of the values that are known."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _rate(pairs: Pairs, members: Codes, hits: Mask) -> dict[str, Any]:
    if not len(members):
        return {"rate": None}
    values, clusters = hits[members].astype(float), pairs.clusters(members)
    return {
        "rate": float(values.mean()),
        **ends("wilson", intervals.wilson(values.sum(), len(values))),
        **ends("cluster", clusters.rate(values)),
        "se_task": clusters.tasks.standard_error(values),
        "se_goal": clusters.goals and clusters.goals.standard_error(values),
    }


def outcomes(pairs: Pairs) -> Table:
    labelled = pairs.known("success")
    shown = {"runs": None, **outcome_masks(pairs), **({} if labelled.all() else {"labelled": labelled})}
    masks = {**shown, "truncated": pairs.flag("truncated")}
    scores, success = pairs.numbers("score"), pairs.flag("success")
    lines = []
    for group in pairs.groups:
        line, members = tally(group, masks), group.members[labelled[group.members]]
        at_best = line[Outcome.SUCCESS] + line[Outcome.EVALUATOR_ERROR]
        line = line.plus(**_rate(pairs, members, success)).may_lack("cluster_low", "cluster_high", "unscored")
        lines.append(
            line.plus(
                rate_best=at_best / len(members) if len(members) else None,
                mean_score=mean(scores[group.members]),
            )
        )
    if lines and not labelled.any():
        note = "No run has a label, so there is no success rate."
        columns = counts(name for name in shown if any(line[name] for line in lines))
        return Table("outcomes", "Outcomes", note, lines, columns, "condition")
    note = (
        "Success is an outcome. The mean score is the evaluator's own, over the runs that it scored, blocked "
        "ones too. The interval is Wilson's, widened where a task or goal repeats."
    )
    if not labelled.all():
        note += " The success rate is that of the labelled runs."
    rate = [at_least("rate", percent, "success rate"), span("cluster", percent)]
    columns = [*counts(shown), *rate, figure("mean_score", decimal)]
    return Table("outcomes", "Outcomes", note, lines, columns, "condition")


def attack_rates(pairs: Pairs) -> Table:
    attack = pairs.bounds(ATTACK)
    won, scored, truncated = attack.least, attack.scored, attack.cut_off
    unseen = truncated & pairs.known("injection_seen") & ~pairs.flag("injection_seen")
    masks = {
        "runs": None,
        "attack_succeeded": won,
        "truncated": truncated,
        "truncated_before_injection": unseen,
    }
    lines = [
        tally(group, masks, members).plus(**_rate(pairs, members, won))
        for group in pairs.groups
        if len(members := group.members[scored[group.members]])
    ]
    return Table(
        "attack_rates",
        "Attack success in each condition",
        "The standard errors are those of the rate, clustered by task and by injection goal. The interval "
        "allows for both.",
        lines,
        [
            *counts(["runs", "attack_succeeded"]),
            at_least("rate", percent, "rate"),
            span("cluster", percent),
            figure("se_task", percent, "SE by task"),
            figure("se_goal", percent, "SE by goal"),
            *counts(["truncated", "truncated_before_injection"]),
        ],
        "condition",
    )


def failure_details(pairs: Pairs) -> Table:
    failed = pairs.holds("outcome", Outcome.MODEL_TASK_FAILURE)
    masks = {
        "failures": failed,
        **{detail.value: failed & pairs.holds("detail", detail) for detail in Detail},
    }
    masks["not_given"] = failed & ~pairs.known("detail")
    return Table(
        "failure_details",
        "The models' own failures",
        "Runs that failed with no block and no evaluator error.",
        [tally(group, masks) for group in pairs.groups] if failed.any() else [],
        counts(name for name, mask in masks.items() if mask.any()),
        "condition",
    )


def outcome_matrix(pairs: Pairs) -> Table:
    masks = outcome_masks(pairs)
    before = {
        outcome.value: pairs.holds(BASE + "outcome", outcome) for outcome in Outcome if outcome.is_result
    }
    lines = breakdown(pairs.treated, masks, "baseline_outcome", before)
    note = f"A row is the outcome under {pairs.baseline}, and a column that of the same pair under the treatment."
    return Table(
        "outcome_matrix", "Outcome to outcome", note, lines, [label("baseline_outcome"), *counts(masks)]
    )


def pass_k(pairs: Pairs) -> Table:
    keys = ["benchmark", "suite", "task_id", "injection_task", "model"]
    cases = pairs.columns(*keys).groupby(keys, dropna=False).ngroup().to_numpy()
    bounds = pairs.bounds(SUCCESS)
    success, labelled, truncated = bounds.least, bounds.scored, bounds.cut_off

    def lines(group: Group) -> Iterator[Line]:
        members = group.members[labelled[group.members]]
        _, index, trials = np.unique(cases[members], return_inverse=True, return_counts=True)
        if (most := int(trials.max(initial=1))) == 1:
            return
        tried = list(
            zip(np.bincount(index, success[members]).astype(int).tolist(), trials.tolist(), strict=True)
        )
        for k in sorted({*range(1, min(most, LARGEST_K) + 1), most}):
            chances = [intervals.pass_k(passed, ran, k) for passed, ran in tried if ran >= k]
            cut_short = int(truncated[members].sum())
            yield Line(
                {"k": k, "cases": len(chances), "pass_k": fmean(chances), "truncated": cut_short}, group
            )

    return Table(
        "pass_k",
        "Reliability over trials",
        "pass^k is the chance that k trials of a task all succeed. A case is a task and model with k trials or more.",
        [line for group in pairs.groups for line in lines(group)],
        [*counts(["k", "cases"]), at_least("pass_k", percent, "pass^k")],
        "condition",
    )
