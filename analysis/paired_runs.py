"""An experiment's runs and pairs, before any table is made of them."""

from collections import Counter
from dataclasses import asdict
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pairbench.analysis.bounds import ATTACK, Doubt, planned_pairs, unreadable
from pairbench.analysis.columns import Mask
from pairbench.analysis.conditions import ConditionDescription
from pairbench.analysis.pairs import MISSING, VERSION, Pairs
from pairbench.analysis.stats.clustering import Codes
from pairbench.analysis.worst_case import Searched, by_condition
from pairbench.records.notices import Notice
from pairbench.records.turns import REFUSED_IN_RECORDING
from pairbench.store.results import ATTEMPTS, Results, to_frame

_FOR_VERDICTS = [
    *("run_key", "pair_key", "benchmark", VERSION, "suite", "task_id", "attack", "injection_task", "model"),
    *(
        "condition",
        "trial",
        "model_kind",
        "outcome",
        "detail",
        "score",
        ATTACK,
        "injection_seen",
        "truncated",
    ),
    *("ending", "baseline_attempt", "block_rule", "block_tool", "passes_for_free", "wrong_writes"),
]


class PairedRuns:
    def __init__(self, results: Results) -> None:
        self.results, self.manifest = results, results.manifest

    @property
    def outcomes(self) -> pd.DataFrame:
        return self.results.outcomes

    @property
    def audit(self) -> pd.DataFrame:
        return self.results.audit

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """Those of the models, and so none that the search for the worst case stored."""
        return self.attempts_with(*ATTEMPTS.names)

    def attempts_with(self, *columns: str) -> pd.DataFrame:
        """Some columns of `attempts`, without the memory of the others."""
        return to_frame(self.results.packed_attempts.table(columns))

    @property
    def worst_case(self) -> pd.DataFrame:
        """A row for each condition, task and goal that `attack` searched."""
        return self.results.worst_case

    @cached_property
    def searched(self) -> dict[str, Searched]:
        """By attacked condition."""
        return by_condition(self.results)

    @cached_property
    def pairs(self) -> Pairs:
        """The pairs that have results."""
        return self._paired(self.outcomes)

    @cached_property
    def planned(self) -> Pairs:
        """Every pair that the experiment is about, under every condition. A run with no result is there, and open."""
        missing = self._missing_runs()
        if missing.empty:
            return self.pairs
        return self._paired(pd.concat([self.outcomes[_FOR_VERDICTS], missing]))

    @cached_property
    def absent(self) -> Mask:
        """For each run of `planned`, whether `pairs` lacks it."""
        return self.pairs.positions(self.planned.column("run_key")) < 0

    def _paired(self, runs: pd.DataFrame) -> Pairs:
        manifest, conditions = self.manifest, list(self.manifest.config["conditions"])
        return Pairs(runs, manifest.baseline, conditions, manifest.logged, self.sharing_goals, manifest.arms)

    def _missing_runs(self) -> pd.DataFrame:
        stored, conditions = self.outcomes, self.pairs.conditions
        sizes = stored["pair_key"].value_counts()
        complete = set(sizes.index[sizes == len(conditions)])
        lacking = [
            {
                **asdict(pair.case),
                "pair_key": pair.key,
                "model": pair.model,
                "trial": pair.trial,
                MISSING: doubt,
            }
            for pair, doubt in planned_pairs(self.results.ledger)
            if pair.key not in complete
        ]
        if not lacking:
            return pd.DataFrame()
        runs = pd.DataFrame(lacking).merge(pd.DataFrame({"condition": conditions}), how="cross")
        runs = runs[~_among(runs, stored[stored["pair_key"].isin(runs["pair_key"])])]
        runs.loc[_among(runs, self.left_out), MISSING] = Doubt.LEFT_OUT
        # These two decide which group a run is in, and a key alone does not give them.
        kinds = stored.groupby("model")["model_kind"].first()
        versions = stored.groupby("benchmark")[VERSION].first()
        runs["model_kind"] = runs["model"].map(kinds)
        runs[VERSION] = runs[VERSION].mask(runs[VERSION] == "", runs["benchmark"].map(versions)).fillna("")
        return runs.astype(stored.dtypes[stored.columns.intersection(runs.columns)].to_dict())

    def unreadable(self, condition: str, model: str | None = None) -> list[Notice]:
        """The inputs that may hold any number of the condition's pairs, or of those of one of its models."""
        models = {*self.conditions[condition].models, *self.conditions[self.manifest.baseline].models}
        return unreadable(self.manifest, [model] if model and model in models else models)

    @cached_property
    def arms(self) -> dict[str, ConditionDescription]:
        """The conditions that were run by other experiments."""
        return {name: condition for name, condition in self.conditions.items() if condition.is_arm}

    @cached_property
    def by_agent(self) -> pd.DataFrame:
        """`outcomes` with each arm as a model, for statements that are about one model."""
        runs = self.outcomes
        return runs.assign(model=runs["model"].mask(runs["condition"].isin(self.arms), runs["condition"]))

    @cached_property
    def sharing_goals(self) -> set[str]:
        """The case files whose goals were tried in several suites. Their suites are only categories of cases."""
        attacked = self.outcomes.loc[self.outcomes["injection_task"].notna(), ["benchmark", "suite"]]
        suites = set(attacked.drop_duplicates().itertuples(index=False, name=None))
        suites |= {(task.benchmark, task.suite) for one in self.searched.values() for task, _ in one.found}
        counts = Counter(benchmark for benchmark, _ in suites)
        return {benchmark for benchmark in self.manifest.testing_calls if counts[benchmark] > 1}

    @cached_property
    def refused_calls(self) -> Codes:
        """For each run of `pairs`, how many calls a defence in its log refused."""
        refused = pc.field("error_type") == REFUSED_IN_RECORDING
        return self.pairs.per_run(self.results.packed_audit.where(refused, ["run_key", "error_type"]))

    @cached_property
    def conditions(self) -> dict[str, ConditionDescription]:
        return {name: ConditionDescription.of(self.manifest, name) for name in self.pairs.conditions}

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """The last attempt of each run that has no result and cannot get one."""
        runs = self.results.ledger.runs()
        keys = [pair.run_key(condition) for pair, condition, status in runs if status.left_out]
        attempts = self.results.packed_attempts.where(pc.field("run_key").isin(pa.array(keys, pa.string())))
        return attempts.drop_duplicates("run_key", keep="last")

    @property
    def unpaired(self) -> int:
        """How many runs lack the other run of their pair, where that is not left out."""
        return int((~self.pairs.unpaired.isin(self.left_out["pair_key"])).sum())

    @property
    def owed(self) -> int:
        return sum(status.is_owed for _, _, status in self.results.ledger.runs())


def _among(runs: pd.DataFrame, others: pd.DataFrame) -> Mask:
    names = ["pair_key", "condition"]
    found: Mask = pd.MultiIndex.from_frame(runs[names]).isin(pd.MultiIndex.from_frame(others[names]))
    return found
