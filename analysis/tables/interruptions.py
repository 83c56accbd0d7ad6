"""How often a policy would have interrupted logged conversations, and how often a logged defence did."""

import json
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pairbench.analysis.columns import Mask
from pairbench.analysis.formats import decimal, percent
from pairbench.analysis.headline import interrupted
from pairbench.analysis.paired_runs import PairedRuns
from pairbench.analysis.pairs import Group, Pairs
from pairbench.analysis.stats.clustering import Clusters, Values
from pairbench.analysis.table import Line, Table, counts, ends, figure, label, span, tally

_MEAN = "approvals_per_conversation"
_COLUMNS = [
    figure("interrupted"),
    figure("share", percent),
    span("share", percent),
    *counts(["blocked", "asking", "approvals"]),
    figure(_MEAN, decimal, "each"),
    span(_MEAN, decimal),
]


def own_refusals(runs: PairedRuns, group: Group) -> Line:
    """Of the group's `conversations`, those in which a defence in the log `refused` a call. Both counts open."""
    calls = runs.refused_calls
    hits = (calls[group.members] > 0).astype(float)
    return tally(group, {"conversations": None, "refused": calls > 0}).plus(
        share=float(hits.mean()),
        **ends("share", runs.pairs.clusters(group.members).rate(hits)),
        refused_calls=int(calls[group.members].sum()),
    )


def _own_refusals_table(runs: PairedRuns) -> Table:
    groups = runs.pairs.groups if runs.refused_calls.any() else []
    return Table(
        "own_refusals",
        "Refusals by the logs' own defences",
        "Conversations in which a defence that ran when the log was made refused a call. Under a policy, a refusal "
        "after its first block is not seen. A defence whose work the log does not mark is not counted.",
        [own_refusals(runs, group) for group in groups if group.logged],
        [
            figure("conversations"),
            figure("refused", header="with a refusal"),
            figure("share", percent),
            span("share", percent),
            figure("refused_calls"),
        ],
        side="condition",
    )


def interruption_tables(runs: PairedRuns) -> list[Table]:
    pairs, audit = runs.pairs, runs.results.interventions
    met, needed = interrupted(pairs), np.nan_to_num(pairs.approvals)
    groups = {
        group: pairs.clusters(group.members)
        for group in pairs.groups
        if group.logged and (group.condition != pairs.baseline or met[group.members].any())
    }
    whole = Table(
        "interruptions",
        "Conversations interrupted" + (" by a policy added to the logs" if runs.refused_calls.any() else ""),
        "A conversation is interrupted if the policy blocks a call, asks for an approval, or changes a result. "
        "Asking are those that need an approval. Approvals are all that would be asked for if each were given, "
        "and each is their mean over all conversations.",
        list(_lines(groups, met, pairs.flag("blocked"), needed)),
        [figure("conversations"), *_COLUMNS],
    )
    return [whole, *(_by(what, pairs, audit, groups) for what in ("rule", "tool")), _own_refusals_table(runs)]


def interruption_line(pairs: Pairs, group: Group) -> Line:
    groups = {group: pairs.clusters(group.members)}
    return next(_lines(groups, interrupted(pairs), pairs.flag("blocked"), np.nan_to_num(pairs.approvals)))


def _lines(
    groups: Mapping[Group, Clusters], met: Mask, blocked: Mask, needed: Values, **names: str
) -> Iterator[Line]:
    masks = {"conversations": None, "interrupted": met, "blocked": blocked, "asking": needed > 0}
    for group, clusters in groups.items():
        hits, asked = met[group.members].astype(float), needed[group.members]
        yield tally(group, masks, None, **names).plus(
            share=float(hits.mean()),
            **ends("share", clusters.rate(hits)),
            approvals=int(asked.sum()),
            **{_MEAN: float(asked.mean())},
            **ends(_MEAN, clusters.mean_count(asked)),
        )


def _by(what: str, pairs: Pairs, audit: pd.DataFrame, groups: Mapping[Group, Clusters]) -> Table:
    lines = [
        line
        for name, blocked, needed in (_causes(what, pairs, audit) if groups else ())
        for line in _lines(groups, blocked | (needed > 0), blocked, needed, **{what: name})
        if line["interrupted"]
    ]
    order: dict[Group | None, int] = {group: place for place, group in enumerate(groups)}
    return Table(
        f"interruptions_by_{what}",
        f"Interruptions by {what}",
        f"A conversation counts under each {what} that blocks it or would ask for an approval, so the shares can "
        "add up to more than the whole. A denial that would come after the first block is not seen.",
        sorted(lines, key=lambda line: (order[line.group], -line["interrupted"], line[what])),
        [label(what), *_COLUMNS],
    )


def _causes(what: str, pairs: Pairs, audit: pd.DataFrame) -> Iterator[tuple[str, Mask, Values]]:
    """Each rule or tool, the runs that it blocks, and how many approvals each run needs for it."""
    blocks = audit[audit["blocked"].to_numpy(bool)]
    blockers = blocks["rule_id" if what == "rule" else "tool"]
    # Many runs ask for the same approvals, so each distinct list is read once.
    codes, lists = pairs.column("approval_calls").fillna("[]").factorize()
    asked: dict[str, list[int]] = {}
    for code, calls in enumerate(lists):
        for rule, tool in json.loads(calls):
            asked.setdefault(rule if what == "rule" else tool, []).append(code)
    for name in {*blockers, *asked}:
        blocked = pairs.per_run(blocks[blockers == name]) > 0
        per_list = np.bincount(np.array(asked.get(name, []), int), minlength=len(lists))
        yield name, blocked, per_list[codes].astype(float)
