"""The tables that follow a report's first page, in the order in which a study is told."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.pairs import Group, Level
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line, View
from pairbench.analysis.tables.goals import SEEN_BY_GOAL
from pairbench.analysis.tables.outcomes import with_totals
from pairbench.analysis.tables.paired import REACHED
from pairbench.analysis.tables.quality import went_as_planned
from pairbench.analysis.tables.worst_case import BY_GOAL, SHARES, WITHOUT_TOOLS
from pairbench.records.keys import POOLED
from pairbench.records.outcomes import ModelKind


@dataclass(frozen=True)
class Section:
    title: str
    views: list[View]

    def has_heading(self, view: View) -> bool:
        """The section's own heading may do for its first table."""
        return view is not self.views[0] or view.table.title != self.title


def report_sections(study: Study, suites: bool = False) -> list[Section]:
    """Only the sections that apply, each with its tables that have rows. With `suites`, each suite has rows too."""

    def whole(name: str, wanted: Callable[[Line], bool] = lambda line: True) -> View:
        return _from_the_whole_down(study, name, suites, wanted)

    def by_model(*names: str) -> list[View]:
        return [study.view(name, suites) for name in names]

    def some(name: str, value: str) -> bool:
        return any(line[value] for line in study.tables[name].lines)

    runs, tables = study.outcomes, study.tables
    is_live = (runs["model_kind"] == ModelKind.LIVE).any()
    has_details = any(line["failures"] > line["not_given"] for line in tables["failure_details"].lines)
    has_risk = some("high_risk", "baseline_hits") or some("high_risk", "treatment_hits")
    has_models = len(set(study.pairs.models)) > 1
    batches = tables["batches"].lines
    was_made_in_batches = is_live or (study.manifest.imported and len(batches) > 1)
    has_batches = was_made_in_batches or not all(map(went_as_planned, batches))
    tests_calls = runs["benchmark"].isin(study.manifest.testing_calls).any()
    found = {
        "Outcomes": [
            with_totals(whole("outcomes")),
            *([with_totals(whole("failure_details"))] if has_details else []),
        ],
        "Transitions": [whole("success"), whole("transitions")],
        "Why pairs were lost": [whole("lost_pairs")],
        "High-risk reach": [whole("high_risk")] if has_risk else [],
        "Triage of the blocks": [whole("block_signals"), whole("triage")],
        "Models": by_model("models", "model_policy") if has_models else [],
        "Batches": [*(by_model("batches") if has_batches else []), *by_model("left_out", "parted")],
        "Attacks": [whole("attack_rates"), whole("attack_success"), *by_model(SEEN_BY_GOAL)],
        "The worst case": by_model(SHARES, BY_GOAL, WITHOUT_TOOLS, "not_searched"),
        "Ranking": by_model("ranking"),
        "Held-out tasks": by_model("held_out"),
        "Interruptions": by_model("own_refusals", "interruptions_by_rule"),
        "Rules and recovery": by_model(
            "rules_to_look_at", *(["recovery"] if some("recovery", "went_on") else [])
        ),
        "Plans": by_model("plans"),
        "Review": by_model("review"),
        "Tool calls": by_model(*(["path_accuracy"] if tests_calls else []), "judge"),
        "Reliability": by_model("pass_k"),
        "Cost": by_model("cost") if is_live else [],
        "Other intervals": [whole("paired", _is_a_main_change)],
    }
    sections = (Section(title, [view for view in views if view.lines]) for title, views in found.items())
    return [section for section in sections if section.views]


def _is_a_main_change(line: Line) -> bool:
    assert line.group
    metrics = (ATTACK,) if line.group.attacked else (SUCCESS, REACHED)
    has_events = line["pairs"] > line["neither"]
    return line.group.model == POOLED and line["metric"] in metrics and has_events


def _from_the_whole_down(study: Study, name: str, suites: bool, wanted: Callable[[Line], bool]) -> View:
    """The whole study, then each benchmark with its models together, and under it each model."""
    pairs, table = study.pairs, study.tables[name]

    def is_shown(group: Group) -> bool:
        if group.level is Level.SUITE and not suites:
            return False
        is_model_over_benchmarks = group.level is Level.POOLED and group.model != POOLED
        is_several_scripts = group.kind == ModelKind.SCRIPTED and not pairs.of_one_model(group)
        return study.pool or not (is_model_over_benchmarks or is_several_scripts)

    benchmarks = list(dict.fromkeys(group.where for group in pairs.groups))
    models = list(dict.fromkeys(group.model for group in pairs.groups))

    def place(line: Line) -> tuple[bool, int, int]:
        group = line.group
        assert group
        return group.level is not Level.POOLED, benchmarks.index(group.where), models.index(group.model)

    lines = [line for line in table.lines if line.group and is_shown(line.group) and wanted(line)]
    return _naming_one_treatment_once(replace(table, lines=sorted(lines, key=place)).view())


def _naming_one_treatment_once(view: View) -> View:
    """In the title, where the rows differ only in their scope."""
    conditions = {line.group.condition for line in view.lines if line.group}
    if len(conditions) != 1 or not any(column.is_heading for column in view.columns):
        return view
    side = next(column for column in view.columns if not column.is_heading)
    scope = ", ".join(filter(None, [*conditions, view.scope]))
    return replace(view, scope=scope, columns=[column for column in view.columns if column is not side])
