"""Each model's success under each treatment, beside how often it met the policy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pairbench.analysis.formats import decimal
from pairbench.analysis.pairs import Level, Pairs
from pairbench.analysis.table import Line, Table, View, count_and_share, figure, tally
from pairbench.analysis.tables.outcomes import mean
from pairbench.analysis.tables.paired import change_columns, side_columns
from pairbench.records.keys import POOLED

_OF_SUCCESS = (
    *("pairs", "baseline_hits", "treatment_hits", "diff", "bound"),
    *("cluster_low", "cluster_high", "p_cluster", "p_cluster_holm", "task_low", "task_high", "p_task"),
)


def models(pairs: Pairs, success: Sequence[Line]) -> Table:
    calls = pairs.numbers("tool_calls")
    masks = {"called_a_tool": calls > 0, "blocked": pairs.flag("blocked")}
    known = {"called_a_tool": pairs.known("tool_calls"), "blocked": pairs.known("blocked")}
    lines = []
    for paired in success:
        group, members = paired.group, paired.members
        if group and members is not None and group.model != POOLED:
            line = tally(group, masks, members, **{name: paired[name] for name in _OF_SUCCESS})
            unknown = {name: None for name, mask in known.items() if not mask[members].all()}
            line = line.plus(**unknown, calls_per_run=mean(calls[members]))
            lines.append(replace(line, masks={**paired.masks, **masks}))
    called = figure("called_a_tool").noted("A model that seldom calls a tool says little about a policy.")
    columns = [
        figure("pairs"),
        *side_columns(pairs.baseline),
        *change_columns(with_holm=True),
        count_and_share("blocked", "pairs", "with a block").only_if(lambda line: line["blocked"]),
        *(
            column.spare().only_if(lambda line: line["called_a_tool"] is not None)
            for column in (called, figure("calls_per_run", decimal))
        ),
    ]
    note = "Each model's successes, over all its benchmarks."
    return Table("models", "Success by model", note, lines, columns, condensed=_each_model_once)


def _each_model_once(table: Table) -> View:
    """The versions of a benchmark are never pooled, so a model that ran several has a line for each."""
    found: dict[tuple[str, str, str], list[Line]] = defaultdict(list)
    for line in table.lines:
        if (group := line.group) and group.level is not Level.SUITE:
            found[group.model, group.attack, group.condition].append(line)
    lines = []
    for each in found.values():
        pooled = [n for n in each if n.group and n.group.level is Level.POOLED]
        apart = [n for n in each if n.group and n.group.level is Level.MODEL]
        chosen = pooled if pooled and len(apart) > 1 else apart
        lines += [replace(n, group=replace(n.group, repeats=False)) for n in chosen if n.group]
    return replace(table, lines=lines).view()
