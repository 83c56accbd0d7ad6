"""From runs to pairs. A run whose twin is missing is in no figure."""

from collections.abc import Iterator

import pandas as pd

from pairbench.records.keys import NO_ATTACK, POOLED
from pairbench.records.outcomes import ModelKind, Outcome

SHARED = ["benchmark", "suite", "task_id", "attack", "injection_task", "model", "model_kind", "trial"]
SCOPE = ["benchmark", "suite", "model", "attack"]
BASE = "base_"


def prepared(outcomes: pd.DataFrame) -> pd.DataFrame:
    """The runs with a `success` flag, and with `none` as the attack of a clean run."""
    success = (outcomes["outcome"] == Outcome.SUCCESS).astype("boolean")
    return outcomes.assign(success=success, attack=outcomes["attack"].fillna(NO_ATTACK))


def make_pairs(runs: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """A row for each treatment run that has a baseline. The baseline's columns start with `base_`."""
    is_baseline = runs["condition"] == baseline
    base = runs[is_baseline].drop(columns=SHARED).set_index("pair_key").add_prefix(BASE)
    treated = runs[~is_baseline].rename(columns={"condition": "treatment"})
    return treated.join(base, on="pair_key", how="inner").reset_index(drop=True)


def scopes(frame: pd.DataFrame, by: str) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    """Each benchmark, then its models and suites, then all benchmarks together; always split by `by`.

    Clean and attacked runs are never pooled. Neither are scripts with models.
    """
    for benchmark, part in frame.groupby("benchmark", sort=False):
        for levels in ([], ["model"], ["suite"], ["suite", "model"]):
            yield from _groups(part, levels, by, benchmark)
    for levels in ([], ["model"]):
        yield from _groups(frame, levels, by, POOLED)


def _groups(
    frame: pd.DataFrame, levels: list[str], by: str, benchmark: str
) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    scripted = frame["model_kind"] == ModelKind.SCRIPTED
    if "model" not in levels and scripted.any() and not scripted.all():
        frame = frame[~scripted]
    keys = [*levels, "attack", by]
    for values, group in frame.groupby(keys, sort=False):
        scope = {
            "benchmark": benchmark,
            "suite": POOLED,
            "model": POOLED,
            **dict(zip(keys, values, strict=True)),
        }
        if scope["suite"]:
            yield scope, group
