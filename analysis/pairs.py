"""From runs to pairs, and the groups that tables report on. A run whose twin is missing is in no figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pairbench.analysis.clustering import Clusters, Codes, Values
from pairbench.governance.settings import Choice
from pairbench.records.keys import NO_ATTACK, POOLED
from pairbench.records.outcomes import ModelKind, Outcome

BASE = "base_"
IMPORTED = "imported"
_SHARED = ["benchmark", "suite", "task_id", "attack", "injection_task", "model", "model_kind", "trial"]

Mask = NDArray[np.bool_]


class Level(Choice):
    BENCHMARK = "benchmark"
    MODEL = "model"
    SUITE = "suite"
    POOLED = "pooled"


_LEVELS: tuple[tuple[Level, list[str]], ...] = (
    (Level.BENCHMARK, ["benchmark"]),
    (Level.MODEL, ["benchmark", "model"]),
    (Level.SUITE, ["benchmark", "suite"]),
    (Level.SUITE, ["benchmark", "suite", "model"]),
    (Level.POOLED, []),
    (Level.POOLED, ["model"]),
)


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one condition in one scope. `members` are their positions in the frame.

    `who` names the models for a reader. `repeats` is set where an earlier group has the same runs.
    """

    level: Level
    benchmark: str
    suite: str
    model: str
    attack: str
    condition: str
    kind: str
    who: str
    members: Codes
    repeats: bool

    @property
    def attacked(self) -> bool:
        return self.attack != NO_ATTACK


class Pairs:
    """`frame` has a row for each run that has a twin, with its baseline's columns under `base_`."""

    def __init__(self, outcomes: pd.DataFrame, baseline: str, conditions: Sequence[str] = ()) -> None:
        self.baseline = baseline
        self.conditions = list(dict.fromkeys([baseline, *conditions, *outcomes["condition"].unique()]))
        runs = outcomes.assign(
            success=(outcomes["outcome"] == Outcome.SUCCESS).astype("boolean"),
            attack=outcomes["attack"].fillna(NO_ATTACK),
            model_kind=outcomes["model_kind"].fillna(IMPORTED),
        )
        base = runs[runs["condition"] == baseline].drop(columns=_SHARED).set_index("pair_key")
        frame = runs.join(base.add_prefix(BASE), on="pair_key", how="inner")
        if len(self.conditions) > 1:
            frame = frame[frame["pair_key"].duplicated(keep=False)]
        self.frame = frame.reset_index(drop=True)
        self.unpaired = len(runs) - len(frame)
        self.tasks = self._codes("benchmark", "suite", "task_id")
        self.goals = self._codes("benchmark", "suite", "injection_task")

    def flag(self, column: str) -> Mask:
        """Where a column is true. A null is not."""
        found: Mask = self.frame[column].fillna(False).to_numpy(bool)
        return found

    def known(self, column: str) -> Mask:
        found: Mask = self.frame[column].notna().to_numpy(bool)
        return found

    def holds(self, column: str, *values: str) -> Mask:
        found: Mask = self.frame[column].isin(values).to_numpy(bool)
        return found

    def numbers(self, column: str) -> Values:
        """A null is NaN, so that a sum over an unknown part is unknown."""
        found: Values = self.frame[column].to_numpy(float, na_value=np.nan)
        return found

    def lost(self, column: str) -> Mask:
        """Where a column is true of the baseline and false of the run. A null is neither."""
        return self.flag(BASE + column) & self.known(column) & ~self.flag(column)

    def gained(self, column: str) -> Mask:
        return self.flag(column) & self.known(BASE + column) & ~self.flag(BASE + column)

    def clusters(self, members: Codes) -> Clusters:
        attacked = self._has_goal[members].all()
        return Clusters.of(self.tasks[members], self.goals[members] if attacked else None)

    @cached_property
    def groups(self) -> list[Group]:
        """Each benchmark, then its models and suites, then all benchmarks together.

        Clean and attacked runs are never pooled. Neither are scripts with models.
        """
        models, kinds = self.frame["model"].to_numpy(), self.frame["model_kind"].to_numpy()
        found, seen = [], set()
        for level, keys in _LEVELS:
            for scope, members in self._split(keys):
                names, kind = set(models[members]), ", ".join(sorted(set(kinds[members])))
                who = names.pop() if len(names) == 1 else f"all {len(names)}"
                who += " (scripted)" if kind == ModelKind.SCRIPTED else ""
                mark = members.tobytes()
                found.append(Group(level, kind=kind, who=who, members=members, repeats=mark in seen, **scope))
                seen.add(mark)
        return found

    @cached_property
    def treated(self) -> list[Group]:
        return [group for group in self.groups if group.condition != self.baseline]

    @cached_property
    def _has_goal(self) -> Mask:
        return self.known("injection_task")

    def _codes(self, *columns: str) -> Codes:
        codes: Codes = self.frame.groupby(list(columns), dropna=False, sort=False).ngroup().to_numpy(np.int64)
        return codes

    def _split(self, keys: list[str]) -> Iterator[tuple[dict[str, Any], Codes]]:
        frame = self.frame[["benchmark", "suite", "model", "attack", "condition"]]
        pooled = np.ones(len(frame), bool)
        if "model" not in keys:
            real = pd.Series(~self.holds("model_kind", ModelKind.SCRIPTED))
            beside = real.groupby(frame["benchmark"]).transform("any") if keys else real.any()
            pooled = (real | np.logical_not(beside)).to_numpy(bool)
        keys = [*keys, "attack", "condition"]
        ranks = {key: {value: n for n, value in enumerate(frame[key].unique())} for key in keys}
        ranks["attack"][NO_ATTACK] = -1
        ranks["condition"] = {name: n for n, name in enumerate(self.conditions)}
        indices = frame.groupby(keys, sort=False).indices
        for values in sorted(
            indices, key=lambda found: [ranks[k][v] for k, v in zip(keys, found, strict=True)]
        ):
            scope = {
                "benchmark": POOLED,
                "suite": POOLED,
                "model": POOLED,
                **dict(zip(keys, values, strict=True)),
            }
            members = indices[values][pooled[indices[values]]]
            if scope["suite"] and len(members):
                yield scope, members
