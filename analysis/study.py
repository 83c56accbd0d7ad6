"""An experiment's results as tables, for reports and for notebooks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from pairbench.analysis.paired_runs import PairedRuns
from pairbench.analysis.pairs import Group, Level
from pairbench.analysis.shown import ShownResults, shown_names
from pairbench.analysis.table import Table, View
from pairbench.analysis.tables import (
    cost,
    costly_rules,
    frontier,
    goals,
    grid,
    held_out,
    interruptions,
    model_policy,
    models,
    outcomes,
    paired,
    paths,
    plans,
    quality,
    ranking,
    scoreboard,
    worst_case,
)
from pairbench.analysis.tables.blocks import approvals, causes, recovery, review
from pairbench.analysis.tables.trade import Trade
from pairbench.analysis.verify.agreement import Agreement, agreements
from pairbench.analysis.verify.gates import QualityGate, quality_gates
from pairbench.analysis.verify.verdicts import checked_share
from pairbench.inputs.errors import InputError, unknown
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.people.judgements import History, read_judgements
from pairbench.store.results import Results


class Study(PairedRuns):
    """`margin` is the loss of success, as a fraction, that non-inferiority verdicts allow.

    With `pool`, the scoreboard and the report also show the models together. `picked` are the conditions that
    the report shows, in place of the latest version of each. The tables here always have them all.
    """

    def __init__(
        self, results: Results, margin: float | None = None, pool: bool = False, picked: Sequence[str] = ()
    ) -> None:
        super().__init__(results)
        self.margin = checked_share("margin", margin)
        self.pool, self.picked = pool, picked

    @classmethod
    def load(cls, name: str, root: str | Path = ".", margin: float | None = None, pool: bool = False) -> Self:
        """Read the experiment's log as it is now. Nothing is written, and a sweep may be running."""
        return cls(Results.of(Ledger(Layout.existing(name, root))), margin, pool)

    @cached_property
    def shown_names(self) -> dict[str, str]:
        """For each condition that the report shows, its name there."""
        return shown_names(self.manifest, self.pairs.conditions, self.picked)

    @property
    def shown(self) -> "Study":
        """The study that the report shows. Its rankings and frontiers are among its own conditions."""
        return self._narrowed or self

    @cached_property
    def _narrowed(self) -> "Study | None":
        if list(self.shown_names.values()) == self.pairs.conditions:
            return None
        study = Study(ShownResults.among(self.results, self.shown_names), self.margin, self.pool)
        # A gate that fails anywhere in the experiment must show, whichever conditions do.
        study.gates, study.judgements = self.gates, self.judgements
        return study

    @property
    def table_names(self) -> list[str]:
        return list(self.tables)

    def table(self, name: str) -> pd.DataFrame:
        """One of the report's tables, as its CSV file has it."""
        if name not in self.tables:
            raise InputError(unknown("table", name, self.tables))
        return self.tables[name].frame

    def view(self, name: str, suites: bool = False) -> View:
        """A table as the report shows it: each model on each benchmark, and pooled lines only if asked for."""

        def shown(group: Group) -> bool:
            if group.level is Level.SUITE and not suites:
                return False
            return self.pool or (group.level is not Level.POOLED and self.pairs.of_one_model(group))

        table = self.tables[name]
        if table.condensed:
            return table.view()
        return replace(table, lines=[n for n in table.lines if not n.group or shown(n.group)]).view()

    @cached_property
    def judgements(self) -> History:
        return read_judgements(self.results.ledger)

    @cached_property
    def gates(self) -> list[QualityGate]:
        return quality_gates(self.results)

    @cached_property
    def agreements(self) -> list[Agreement]:
        return agreements(self)

    @cached_property
    def trade(self) -> Trade:
        return Trade(self.pairs)

    @cached_property
    def sections(self) -> dict[str, list[Table]]:
        pairs, audit = self.pairs, self.results.interventions
        success, transitions, attacks, high_risk, intervals = paired.paired_tables(self, self.margin)
        weighed = frontier.weighed_lines(self, self.trade)
        board = scoreboard.scoreboard(self, weighed, success, self.pool)
        return {
            "Scoreboard": [board, grid.grid_table(board, self.manifest)],
            "The worst case": worst_case.worst_case_tables(
                self.searched, self.manifest.baseline, self.sharing_goals
            ),
            "Interruptions": interruptions.interruption_tables(self),
            "Success": [
                success,
                outcomes.outcomes(pairs),
                transitions,
                outcomes.failure_details(pairs),
                outcomes.pass_k(pairs),
            ],
            "Risk": [attacks, goals.attacks_by_goal(self), outcomes.attack_rates(pairs), high_risk],
            "Comparisons": [
                ranking.ranking(pairs),
                models.models(pairs, success.lines),
                model_policy.model_policy(pairs),
            ],
            "Frontier": [
                frontier.frontier(weighed if pairs.treated else []),
                held_out.held_out(pairs, self.manifest.mined_from),
                costly_rules.rules_to_look_at(pairs),
            ],
            "Plans": plans.plan_tables(self.outcomes),
            "Blocks": [
                causes.lost_pairs(pairs),
                causes.triage(pairs),
                causes.block_signals(pairs),
                causes.blocks_by(pairs, audit, "rule"),
                causes.blocks_by(pairs, audit, "tool"),
                approvals.unenforced(pairs, audit),
            ],
            "Approvals, recovery and review": [
                approvals.approvals(pairs, audit, self.conditions),
                recovery.recovery(pairs),
                recovery.reactions(pairs),
                *review.review_tables(pairs, self.judgements),
            ],
            "Tool calls": paths.path_tables(pairs),
            "Cost and quality": [
                cost.cost(pairs, self.attempts_with("run_key", "model_calls", "spent_usd")),
                intervals,
                quality.parted(pairs),
                quality.left_out(self.left_out),
                quality.gate_table(self.gates),
                quality.batch_table(self.results.ledger),
                quality.disagreement_table(self.agreements),
            ],
        }

    @cached_property
    def tables(self) -> dict[str, Table]:
        """A table with nothing to say has no lines."""
        return {table.name: table for section in self.sections.values() for table in section}
