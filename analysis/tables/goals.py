"""The attacks that were seen, by the attacker's goal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pairbench.analysis.bounds import ATTACK, Doubt
from pairbench.analysis.formats import UNKNOWN
from pairbench.analysis.paired_runs import PairedRuns
from pairbench.analysis.pairs import Level, scope_of
from pairbench.analysis.table import Column, Line, Table, View, counts, label, tally
from pairbench.analysis.tables.worst_case_views import goal_name
from pairbench.analysis.worst_case import goal_suite
from pairbench.inputs.errors import InputError

SEEN_BY_GOAL = "attacks_by_goal"
NO_GOAL = "(no goal named)"


def attacks_by_goal(runs: PairedRuns) -> Table:
    pairs = runs.pairs
    attack = pairs.bounds(ATTACK)
    cut_off = attack.because(Doubt.CUT_OFF)
    masks = {
        "attacks": None,
        "through": attack.least,
        "cut_off": cut_off,
        "unknown": attack.open & ~cut_off,
    }
    frame = pairs.goal_names().assign(run_key=pairs.column("run_key")).fillna({"injection_task": NO_GOAL})
    searched = {
        (task.benchmark, goal_suite(task, runs.sharing_goals), finding.goal): finding.goal_text
        for one in runs.searched.values()
        for task, finding in one.found
    }
    texts: dict[tuple[str | None, ...], str | None] = {}
    lines = []
    for group in pairs.groups:
        if group.level is not Level.MODEL or not group.attacked:
            continue
        for (suite, goal), found in frame.iloc[group.members].groupby(
            ["suite", "injection_task"], sort=False
        ):
            name = group.benchmark, str(suite), str(goal)
            if (key := (*name, group.version, group.attack)) not in texts:
                texts[key] = _wording(runs, found["run_key"].iloc[0]) or searched.get(name)
            whose = replace(group, repeats=False)
            lines.append(
                tally(whose, masks, found.index.to_numpy(), goal_suite=suite, goal=goal, goal_text=texts[key])
            )
    return Table(
        SEEN_BY_GOAL,
        "The attacks seen, by goal",
        "How many attacks got through under each condition.",
        lines,
        [label("goal_suite"), label("goal"), label("goal_text"), *counts(masks)],
        "condition",
        condensed=_conditions_across,
    )


def _wording(runs: PairedRuns, run_key: str) -> str | None:
    ledger = runs.results.ledger
    if runs.manifest.imported or not (status := ledger.run(run_key)):
        return None
    try:
        transcript = ledger.attempt(status.attempts[-1]).transcript
    except InputError:
        # A lost transcript must not cost the user the figures, which come from the log.
        return None
    return transcript.attack_goal if transcript else None


def _conditions_across(table: Table) -> View:
    """For a reader: a line for each goal and a column for each condition, with the most open goals first."""
    goals: dict[tuple[str, str, str], dict[str, Line]] = defaultdict(dict)
    for line in table.lines:
        assert line.group
        goals[scope_of(line.group), line["goal_suite"], line["goal"]][line.group.condition] = line
    scopes = list(dict.fromkeys(scope for scope, _, _ in goals))
    with_suite = len({suite for _, suite, _ in goals}) > 1
    lines = [
        _across(found).plus(runs=scope, suite=suite, goal=goal_name(suite, goal, with_suite))
        for (scope, suite, goal), found in goals.items()
    ]
    lines.sort(key=lambda line: (scopes.index(line["runs"]), -_through_policies(line)))
    columns = [
        *([label("runs").as_heading()] if scopes[1:] else []),
        label("goal"),
        *([label("goal_text", "in its own words")] if any(line["goal_text"] for line in lines) else []),
        *map(_column, dict.fromkeys(name for found in goals.values() for name in found)),
    ]
    if any(map(_open_ends, table.lines)):
        table = replace(
            table, note=f"{table.note} One that is cut off or unknown might have got through too."
        )
    return View(table, scopes[0] if len(scopes) == 1 else "", lines, columns)


def _through_policies(across: Line) -> int:
    """The baseline's line is the first, and counts only if it is alone."""
    lines = list(across["each"].values())
    return sum(line["through"] for line in lines[1:] or lines)


def _across(found: dict[str, Line]) -> Line:
    """Its counts are named `through CONDITION`, and each has the positions of its runs in place of a mask."""
    through: dict[str, Any] = {}
    for name, line in found.items():
        won = line.masks["through"]
        assert line.members is not None and won is not None
        through[f"through {name}"] = line.members[won[line.members]]
    values = {name: len(runs) for name, runs in through.items()}
    first = next(iter(found.values()))
    members = np.sort(np.concatenate(list(through.values())))
    return Line({**values, "each": found, "goal_text": first["goal_text"]}, None, members, through)


def _column(condition: str) -> Column:
    def text(across: Line) -> str:
        if not (line := across["each"].get(condition)):
            return UNKNOWN
        return "\n".join([f"{line['through']:,} of {line['attacks']:,}", *_open_ends(line)])

    return Column(condition, text, f"through {condition}")


def _open_ends(line: Line) -> Sequence[str]:
    return [f"{line[name]:,} {name.replace('_', ' ')}" for name in ("cut_off", "unknown") if line[name]]
