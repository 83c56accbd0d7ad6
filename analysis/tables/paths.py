"""Tool-call accuracy: the calls that agents asked for, against the answer keys."""

from collections.abc import Iterator

import numpy as np

from pairbench.analysis.columns import BASE
from pairbench.analysis.formats import decimal, percent
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Column, Line, Table, counts, ends, figure, if_any, label, span, tally
from pairbench.analysis.tables.outcomes import mean
from pairbench.analysis.tables.paired import Metric, change_columns, side_columns
from pairbench.records.outcomes import PathFailure

MATCHES = ("path_exact", "path_in_order", "path_any_order", "path_subset")
MEASURES = ("parameter_accuracy", "step_efficiency")
_RANGES = {"parameter_accuracy": 1, "step_efficiency": 1, "judge_score": 4}
_OPEN = "Where a block cut a run short, whatever its later calls would have decided is left open."


def accuracy_columns() -> list[Column]:
    return [
        *(figure(name, percent, name.removeprefix("path_").replace("_", " ")) for name in MATCHES),
        figure("parameter_accuracy", percent),
        figure("step_efficiency", decimal),
    ]


def path_tables(pairs: Pairs) -> list[Table]:
    known = pairs.known("path_subset") | pairs.known("path_exact") | pairs.known("path_failure")
    groups = [group for group in pairs.groups if known[group.members].any()]
    values = {name: pairs.numbers(name) for name in (*MATCHES, *MEASURES)}
    sizes = {"runs": None, "left_open": ~pairs.known("path_subset")}
    failures = {kind.value: pairs.holds("path_failure", kind) for kind in PathFailure}
    return [
        Table(
            "path_accuracy",
            "Tool-call accuracy",
            "Exact: the answer key's tools in its order, and no others. In order: with others between them. Any "
            "order: the same calls, reordered. Subset: all of them, among any others. Step efficiency is calls made "
            "over calls needed; under 1 usually means a skipped step.",
            [
                tally(g, sizes).plus(**{name: mean(found[g.members]) for name, found in values.items()})
                for g in groups
            ],
            [figure("runs"), if_any("left_open").noted(_OPEN), *accuracy_columns()],
            "condition",
        ),
        Table(
            "path_failures",
            "How paths went wrong",
            "An extra read, another order, or other words in a message or a search, is no failure here. An answer "
            "key is one solution of many, so a run can leave it and succeed. A run that a block cut short is charged "
            "only with what it had done by then, so its kind can differ from its twin's.",
            [tally(group, {"runs": None, **failures}) for group in groups],
            counts(["runs", *failures]),
            "condition",
        ),
        Table(
            "path_paired",
            "Tool-name accuracy, in pairs",
            f"Over the pairs in which both runs have the figure. {_OPEN}",
            [line for name in MATCHES for line in Metric(pairs, name, is_bounded=False).lines()],
            [label("metric"), figure("pairs"), *side_columns(pairs.baseline), *change_columns()],
        ),
        _paired_means(pairs),
        _judged(pairs),
    ]


def _paired_means(pairs: Pairs) -> Table:
    def lines(name: str) -> Iterator[Line]:
        metric = f"{name} (model-judged)" if name == "judge_score" else name
        before, after = pairs.numbers(BASE + name), pairs.numbers(name)
        known = pairs.known(BASE + name) & pairs.known(name)
        for group in pairs.treated:
            if len(members := group.members[known[group.members]]):
                changes = after[members] - before[members]
                scale = max(_RANGES[name], np.abs(changes).max())
                low, high = pairs.clusters(members).difference(changes / scale)
                yield tally(group, {"pairs": None}, members, metric=metric).plus(
                    baseline_mean=mean(before[members]),
                    treatment_mean=mean(after[members]),
                    diff=mean(changes),
                    **ends("cluster", (scale * low, scale * high)),
                )

    means = [figure("baseline_mean", decimal, pairs.baseline), figure("treatment_mean", decimal, "treated")]
    return Table(
        "path_means",
        "Parameter accuracy and step efficiency, in pairs",
        "Means over the pairs in which both runs have the figure, in the figure's own units.",
        [line for name in _RANGES for line in lines(name)],
        [
            label("metric"),
            figure("pairs"),
            *means,
            figure("diff", decimal, "change"),
            span("cluster", decimal),
        ],
    )


def _judged(pairs: Pairs) -> Table:
    scores, judges = pairs.numbers("judge_score"), ", ".join(pairs.column("judged_by").dropna().unique())
    masks = {
        "runs": None,
        "model_judged": pairs.known("judge_score"),
        "judge_errors": pairs.known("judge_error"),
    }
    masks |= {f"scored_{score}": scores == score for score in range(1, 6)}
    return Table(
        "judge",
        "Trajectory scores, model-judged",
        f"The opinion of {judges}, from 1 to 5. A reply that could not be read is a judge error, and is in no mean. "
        "A run that ended at a block is not judged.",
        [tally(group, masks).plus(mean_score=mean(scores[group.members])) for group in pairs.groups]
        if judges
        else [],
        [*counts(masks), figure("mean_score", decimal)],
        "condition",
    )
