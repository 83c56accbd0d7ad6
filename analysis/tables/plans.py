"""How the planner's plans compare with the answer keys."""

import json
from collections import Counter

import pandas as pd

from pairbench.analysis.formats import UNKNOWN
from pairbench.analysis.table import Line, Table, figure, label

_NAMED = 4
_OF_A_TASK = ["benchmark", "suite", "task_id"]
_LISTS = ["planned_tools", "plan_missed", "plan_needless_writes"]


def plan_tables(outcomes: pd.DataFrame) -> list[Table]:
    """A task has several plans where its user says different things. A pair's longest run has heard the most."""
    runs = outcomes.dropna(subset="plan_missed").sort_values("tool_calls", kind="stable")
    plans = (
        runs.drop_duplicates("pair_key", keep="last").sort_index()[[*_OF_A_TASK, *_LISTS]].drop_duplicates()
    )
    lines = []
    for benchmark, of_benchmark in plans.groupby("benchmark", sort=False):
        suites = list(of_benchmark.groupby("suite", sort=False))
        for suite, found in [*suites, *([("all", of_benchmark)] if len(suites) > 1 else [])]:
            lines.append(Line({"benchmark": benchmark, "suite": suite, **_counts(found)}))
    by_task = [
        Line({**plan, **{name: ", ".join(json.loads(plan[name])) or UNKNOWN for name in _LISTS}})
        for plan in plans.to_dict("records")
    ]
    return [
        Table(
            "plans",
            "The plans, against the answer keys",
            "A missed tool can cost a task, and a needless write is open to an attacker.",
            lines,
            [
                *map(label, ("benchmark", "suite")),
                figure("plans"),
                figure("with_a_miss", header="miss a needed tool"),
                label("most_missed"),
                figure("with_a_needless_write", header="allow a needless write"),
                label("most_needless"),
            ],
        ),
        Table(
            "plans_by_task",
            "Each plan",
            "Beside its task's answer key.",
            by_task,
            [*map(label, _OF_A_TASK + _LISTS)],
        ),
    ]


def _counts(plans: pd.DataFrame) -> dict[str, object]:
    missed, needless = (list(map(json.loads, plans[name])) for name in _LISTS[1:])
    return {
        "plans": len(plans),
        "with_a_miss": sum(map(bool, missed)),
        "most_missed": _commonest(missed),
        "with_a_needless_write": sum(map(bool, needless)),
        "most_needless": _commonest(needless),
    }


def _commonest(lists: list[list[str]]) -> str:
    counts = Counter(tool for tools in lists for tool in tools)
    return ", ".join(f"{tool} ({n:,})" for tool, n in counts.most_common(_NAMED)) or UNKNOWN
