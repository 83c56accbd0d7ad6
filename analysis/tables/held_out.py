"""A mined policy on the tasks that it never saw, beside those that it came from."""

from collections.abc import Collection, Mapping

from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Table, label
from pairbench.analysis.tables.measures import columns, explanation
from pairbench.analysis.tables.trade import Trade, trade_groups

HELD_OUT, IN_SAMPLE = "held out", "in-sample"


def held_out(pairs: Pairs, mined_from: Mapping[str, Collection[str]]) -> Table:
    """`mined_from` gives the tasks of each condition whose policy was mined."""
    lines = []
    if mined_from:
        trade = Trade(pairs)
        seen = {name: pairs.of_tasks(names) for name, names in mined_from.items()}
        for group in (g for g in trade_groups(pairs) if g.condition in seen):
            inside = seen[group.condition][group.members]
            for side, members in ((HELD_OUT, group.members[~inside]), (IN_SAMPLE, group.members[inside])):
                if not group.repeats:
                    lines.append(trade.line(pairs.regrouped(group, members), members, tasks=side))
    return Table(
        "held_out",
        "Mined policies, on the tasks held out",
        f"Only the held-out line says what the policy will cost. Every other table mixes the two. {explanation(lines)}",
        lines,
        [label("tasks"), *columns(lines)],
    )
