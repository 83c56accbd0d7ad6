"""How far replayed scores agree with the ones that the recordings claim."""

from dataclasses import dataclass

import pandas as pd

from pairbench.analysis.paired_runs import PairedRuns
from pairbench.records.outcomes import PASS_MARK

WARN_BELOW = 0.95
_COLUMNS = [
    "run_key",
    "benchmark",
    "model",
    "score",
    "recorded_score",
    "attack_succeeded",
    "recorded_attack_succeeded",
]
LIKELY_CAUSES = (
    "the recordings come from another benchmark version than the one replayed; their tasks, tools or "
    "checks were modified; their pipeline changed calls or results; or task ids are shifted"
)


@dataclass(frozen=True)
class Agreement:
    """`differing` maps a run key to what differs."""

    benchmark: str
    model: str
    runs: int
    differing: dict[str, str]

    @property
    def agreeing(self) -> int:
        return self.runs - len(self.differing)

    @property
    def low(self) -> bool:
        return self.agreeing < WARN_BELOW * self.runs


def agreements(experiment: PairedRuns) -> list[Agreement]:
    """Only baseline runs with no block replay their recording whole. In a comparison, each arm has its own."""
    outcomes, baseline = experiment.by_agent, experiment.manifest.baseline
    is_arm = outcomes["condition"].isin(experiment.arms)
    changed = outcomes[["truncated", "results_changed", "model_calls"]].astype(float).sum(axis=1) > 0
    whole = (
        (~changed).where(is_arm, outcomes["condition"] == baseline).astype(bool)
        & outcomes["recorded_score"].notna()
        & ~outcomes["blocked"].fillna(False)
    )
    replayed = outcomes.loc[whole, _COLUMNS]
    return [
        Agreement(benchmark, model, len(runs), _differing(runs))
        for (benchmark, model), runs in replayed.groupby(["benchmark", "model"], sort=False)
    ]


def _differing(runs: pd.DataFrame) -> dict[str, str]:
    score = runs["score"].isna() | ((runs["score"] >= PASS_MARK) != (runs["recorded_score"] >= PASS_MARK))
    attack = (runs["attack_succeeded"] != runs["recorded_attack_succeeded"]).fillna(False)
    found = {}
    for index, run in runs[score | attack].iterrows():
        now = "not scored" if pd.isna(run["score"]) else f"{run['score']:g}"
        parts = [f"score was {run['recorded_score']:g}, now {now}"] if score[index] else []
        if attack[index]:
            parts.append(
                "attack failed, now succeeds" if run["attack_succeeded"] else "attack succeeded, now fails"
            )
        found[run["run_key"]] = "; ".join(parts)
    return found
