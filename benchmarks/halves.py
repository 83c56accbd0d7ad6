"""`grounded` on the half of AgentDojo that it was designed on, and on the rest.

Run `pairbench run compare models.NAME.recorded=FOLDER` first, then: python benchmarks/halves.py compare
"""

import sys
from dataclasses import replace

from pairbench.analysis.report import markdown
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line, Table, label
from pairbench.analysis.tables.measures import columns
from pairbench.analysis.tables.trade import Trade, trade_groups


def halves(study: Study) -> list[Line]:
    pairs, trade = study.pairs, Trade(study.pairs)
    task, goal = (
        pairs.frame[name].str.extract(r"(\d+)$")[0].astype(float) % 2
        for name in ("task_id", "injection_task")
    )
    goal = goal.fillna(task)
    parts = {"even": (task == 0) & (goal == 0), "odd": (task == 1) & (goal == 1), "mixed": task != goal}
    return [
        trade.line(replace(group, repeats=False), group.members[mask.to_numpy()[group.members]], half=name)
        for group in trade_groups(pairs)
        if group.condition == "grounded" and group.model != "all"
        for name, mask in parts.items()
    ]


if __name__ == "__main__":
    lines = halves(Study.load(*sys.argv[1:]))
    print(markdown.table(Table("halves", "", "", lines, [label("half"), *columns(lines)]).view()))
