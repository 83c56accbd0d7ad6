"""What became of the runs of each condition, and of each pair."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import Mask
from pairbench.analysis.formats import percent
from pairbench.analysis.pairs import Group, Pairs
from pairbench.analysis.stats import intervals
from pairbench.analysis.stats.clustering import Codes, Values
from pairbench.analysis.table import (
    Line,
    Table,
    View,
    at_least,
    counts,
    ends,
    figure,
    for_these_goals,
    if_any,
    span,
    tally,
)
from pairbench.records.outcomes import Detail, Outcome

LARGEST_K = 16
_OF_A_RATE = ("rate", "cluster_low", "cluster_high", "task_low", "task_high", "mean_score")
_CLUSTERED = "The interval is Wilson's, clustered by task."
_CUT_OFF = "≥ marks a lower bound, as runs were cut off."


def outcome_masks(pairs: Pairs) -> dict[str, Mask]:
    """`unscored` is among them only in an experiment that has such a run."""
    masks = {o.value: pairs.holds("outcome", o) for o in Outcome if o.is_result}
    return {name: mask for name, mask in masks.items() if name != Outcome.UNSCORED or mask.any()}


def mean(values: Values) -> float | None:
    """Of the values that are known."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _rate(pairs: Pairs, group: Group, members: Codes, hits: Mask) -> dict[str, Any]:
    if not len(members):
        return {"rate": None}
    values, clusters = hits[members].astype(float), pairs.clusters(members)
    return {
        "rate": float(values.mean()),
        **ends("wilson", intervals.wilson(values.sum(), len(values))),
        **ends("cluster", clusters.rate(values)),
        **ends("task", clusters.for_these_goals().rate(values) if group.attacked else (None, None)),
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
        line = line.plus(**_rate(pairs, group, members, success)).may_lack(*_OF_A_RATE, "unscored")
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
    rate = at_least("rate", percent, "success rate")
    columns = [
        *counts(["runs", Outcome.SUCCESS.value]),
        *(if_any(name) for name in shown if name not in ("runs", Outcome.SUCCESS)),
        rate if labelled.all() else rate.noted("The success rate is that of the labelled runs."),
        span("cluster", percent).noted(_CLUSTERED),
        for_these_goals(percent),
    ]
    return Table("outcomes", "Outcomes", f"How each run ended. {_CUT_OFF}", lines, columns, "condition")


def with_totals(view: View) -> View:
    """Adds up the conditions of the first scope under each attack. A total has counts, and no rate."""
    scopes: dict[tuple[str | None, ...], list[Line]] = {}
    for line in view.lines:
        assert line.group
        scopes.setdefault(line.group.scope[:-1], []).append(line)
    lines, attacks = [], set()
    for (*_, attack), found in scopes.items():
        lines += found
        if attack not in attacks and len(found) > 1:
            lines.append(_total(found))
        attacks.add(attack)
    return replace(view, lines=lines)


def _total(lines: list[Line]) -> Line:
    first = lines[0]
    assert first.group
    members = np.sort(np.concatenate([line.members for line in lines if line.members is not None]))
    group = replace(first.group, condition="total", members=members)
    return tally(group, first.masks).may_lack(*first.optional)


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
        tally(group, masks, members).plus(**_rate(pairs, group, members, won))
        for group in pairs.groups
        if len(members := group.members[scored[group.members]])
    ]
    return Table(
        "attack_rates",
        "Attack success in each condition",
        f"Attacks that got through, of those that were scored. {_CUT_OFF}",
        lines,
        [
            figure("runs", header="attacks"),
            figure("attack_succeeded", header="through"),
            at_least("rate", percent, "rate"),
            span("cluster", percent).noted(_CLUSTERED),
            for_these_goals(percent),
            if_any("truncated", "cut off"),
            if_any("truncated_before_injection", "cut off before the planted text"),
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
        [if_any(name) for name in masks],
        "condition",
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
        "pass^k is the chance that k trials of a task all succeed. A case is a task and model with k trials or "
        f"more. {_CUT_OFF}",
        [line for group in pairs.groups for line in lines(group)],
        [*counts(["k", "cases"]), at_least("pass_k", percent, "pass^k")],
        "condition",
    )
