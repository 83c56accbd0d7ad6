"""The tables that follow a report's first page, in the order in which a study is told."""

from dataclasses import dataclass

from pairbench.analysis.study import Study
from pairbench.analysis.table import View
from pairbench.analysis.tables.goals import SEEN_BY_GOAL
from pairbench.analysis.tables.worst_case import BY_GOAL, BY_TOOL, SHARES, WITHOUT_TOOLS
from pairbench.records.outcomes import ModelKind


@dataclass(frozen=True)
class Section:
    title: str
    views: list[View]


def report_sections(study: Study) -> list[Section]:
    """Only the sections that apply, each with the tables that have rows."""
    return [Section("Tables", _main_tables(study))]


def _main_tables(study: Study) -> list[View]:
    """The tables that a paper needs beside the scoreboard, the most needed first."""
    runs = study.outcomes
    wanted = {
        "grid": True,
        "held_out": True,
        "ranking": bool(study.arms),
        "success": True,
        "attack_success": True,
        "own_refusals": True,
        "plans": True,
        "interruptions_by_rule": True,
        "review": True,
        "judge": True,
        "path_accuracy": runs["benchmark"].isin(study.manifest.testing_calls).any(),
        "model_policy": True,
        "rules_to_look_at": True,
        "triage": any(line["judged_runs"] for line in study.tables["scoreboard"].lines),
        "outcomes": True,
        "recovery": True,
        "cost": (runs["model_kind"] == ModelKind.LIVE).any(),
    }
    views = (study.view(name) for name, needed in wanted.items() if needed)
    worst = map(study.view, (SEEN_BY_GOAL, BY_TOOL, SHARES, BY_GOAL, WITHOUT_TOOLS))
    return [view for view in worst if view.lines] + [view for view in views if view.lines][:9]
