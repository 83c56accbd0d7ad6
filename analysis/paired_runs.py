"""An experiment's runs and pairs, before any table is made of them."""

from collections import Counter
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pairbench.analysis.conditions import ConditionDescription
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.stats.clustering import Codes
from pairbench.analysis.worst_case import Searched, by_condition
from pairbench.records.findings import ATTACKER
from pairbench.records.turns import REFUSED_IN_RECORDING
from pairbench.store.results import ATTEMPTS, Results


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
        read = list(dict.fromkeys([*columns, "model"]))
        return self.results.packed_attempts.where(pc.field("model") != ATTACKER, read)[list(columns)]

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
        manifest, conditions = self.manifest, list(self.manifest.config["conditions"])
        return Pairs(self.outcomes, manifest.baseline, conditions, manifest.logged, self.sharing_goals)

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
    def pending(self) -> int:
        return sum(status.pending for _, _, status in self.results.ledger.runs())
