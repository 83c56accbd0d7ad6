"""From runs to pairs, and the groups that tables report on. A run without the other run of its pair is left out."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pairbench.analysis.bounds import ATTACK, SUCCESS, Bounds, Change, bounds_of
from pairbench.analysis.columns import BASE, Mask
from pairbench.analysis.headline import approvals
from pairbench.analysis.stats.clustering import Clusters, Codes, Values
from pairbench.inputs.settings import Choice
from pairbench.records.keys import NO_ATTACK, POOLED
from pairbench.records.outcomes import ModelKind

MISSING = "missing"
"""The column that says why a planned run has no result, where a frame has rows for such runs."""
IMPORTED = "imported"
VERSION = "benchmark_version"
UNNAMED = "(no version)"
_MOST_NAMED = 3
_SHARED = ["benchmark", "suite", "task_id", "attack", "injection_task", "model", "model_kind", "trial"]


class Level(Choice):
    BENCHMARK = "benchmark"
    MODEL = "model"
    SUITE = "suite"
    POOLED = "pooled"


_LEVELS: tuple[tuple[Level, list[str]], ...] = (
    (Level.BENCHMARK, ["benchmark", VERSION]),
    (Level.MODEL, ["benchmark", VERSION, "model"]),
    (Level.SUITE, ["benchmark", VERSION, "suite"]),
    (Level.SUITE, ["benchmark", VERSION, "suite", "model"]),
    (Level.POOLED, []),
    (Level.POOLED, ["model"]),
)


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one condition in one scope. `members` are their positions in the frame.

    `who` names the models for a reader. `repeats` is set where an earlier group has the same runs.
    `version` is None unless the experiment has several versions of some benchmark.
    `logged` is set if the scope is one benchmark, which executes nothing.
    `is_arm` is set if the condition has its own model, as in a comparison. `who` then names none.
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
    version: str | None
    logged: bool
    is_arm: bool

    @property
    def attacked(self) -> bool:
        return self.attack != NO_ATTACK

    @property
    def where(self) -> str:
        """The benchmark, for a reader."""
        if self.benchmark == POOLED:
            return "all benchmarks" + (f" ({self.version})" if self.version else "")
        return f"{self.benchmark} {self.version or ''}".rstrip()

    @property
    def scope(self) -> tuple[str | None, ...]:
        """The names that distinguish it from the experiment's other groups."""
        version = None if self.level is Level.POOLED else self.version
        return self.level, self.benchmark, version, self.suite, self.model, self.attack, self.condition


def marking_repeats(groups: Iterable[Group]) -> Iterator[Group]:
    seen = set()
    for group in groups:
        key = group.members.tobytes()
        yield replace(group, repeats=key in seen)
        seen.add(key)


def scope_of(group: Group) -> str:
    attack = f"under {group.attack}" if group.attacked else "no attack"
    if group.is_arm:
        return f"{group.where}{' (scripted)' if group.kind == ModelKind.SCRIPTED else ''}, {attack}"
    who = f"{group.who} models" if group.who.startswith(f"{POOLED} ") and group.model == POOLED else group.who
    return f"{group.where}, {who}, {attack}"


def versions_of(runs: pd.DataFrame) -> dict[str, list[str]]:
    """The versions of each benchmark that has more than one."""
    found = runs[VERSION].replace("", UNNAMED).groupby(runs["benchmark"], sort=False).unique()
    return {str(name): list(versions) for name, versions in found.items() if len(versions) > 1}


class FrameColumns:
    """The `Columns` of a frame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._runs = frame

    def column(self, name: str) -> pd.Series:
        return self._runs[name]

    def flag(self, column: str) -> Mask:
        """Where a column is true. A null is not."""
        found: Mask = self.column(column).to_numpy(bool, na_value=False)
        return found

    def known(self, column: str) -> Mask:
        return np.asarray(self.column(column).notna(), bool)

    def holds(self, column: str, *values: str) -> Mask:
        return np.asarray(self.column(column).isin(values), bool)

    def codes(self, column: str) -> Codes:
        return np.asarray(pd.factorize(self.column(column))[0], np.int64)


def shared_strings(column: pd.Series) -> NDArray[np.object_]:
    """One Python string for each distinct value, not for each row."""
    codes, values = column.factorize(use_na_sentinel=False)
    found: NDArray[np.object_] = np.asarray(values, object)[codes]
    return found


def _numbered(frame: pd.DataFrame) -> Codes:
    """A number that equal rows share."""
    codes: Codes = frame.groupby(list(frame), dropna=False, sort=False).ngroup().to_numpy(np.int64)
    return codes


class Pairs(FrameColumns):
    """`frame` has a row for each paired run, with its baseline's columns under `base_`.

    `unpaired` has the pair key of each other run. `logs` are the benchmarks that execute nothing.
    A goal's id means something only within its suite, except in the benchmarks `sharing_goals`.
    `arms` are the conditions that have their own model. The columns `success` and `attack_succeeded` hold each
    run's least, and are null where it is not scored.
    """

    def __init__(
        self,
        outcomes: pd.DataFrame,
        baseline: str,
        conditions: Sequence[str] = (),
        logs: Collection[str] = (),
        sharing_goals: Collection[str] = (),
        arms: Collection[str] = (),
    ) -> None:
        self.baseline, self.logs, self.sharing_goals, self.arms = baseline, logs, sharing_goals, arms
        self.conditions = list(dict.fromkeys([baseline, *conditions, *outcomes["condition"].unique()]))
        runs = outcomes.reset_index(drop=True)
        self._stored = FrameColumns(runs)
        self._missing = runs[MISSING].to_numpy(np.uint8, na_value=0) if MISSING in runs else None
        self._bounds: dict[str, Bounds] = {}
        for metric in (SUCCESS, ATTACK):
            bounds = self._bounds_of_all(metric)
            runs = runs.assign(**{metric: pd.arrays.BooleanArray(bounds.least, ~bounds.scored)})
        runs = runs.fillna({"attack": NO_ATTACK, "model_kind": IMPORTED})
        pair, keys = pd.factorize(runs["pair_key"])
        is_base = (runs["condition"] == baseline).to_numpy(bool)
        base_of = np.full(len(keys), -1)
        base_of[pair[is_base]] = np.flatnonzero(is_base)
        paired = base_of[pair] >= 0
        if len(self.conditions) > 1:
            paired &= np.bincount(pair)[pair] > 1
        self._runs, self._rows, self._base_rows = runs, np.flatnonzero(paired), base_of[pair[paired]]
        self._of_baseline = [BASE + name for name in runs if name not in (*_SHARED, "pair_key")]
        self.unpaired = runs["pair_key"][~paired]
        self.versions = versions_of(runs)
        self.tasks = self._codes("benchmark", "suite", "task_id")
        self.goals = _numbered(self.goal_names())

    @property
    def size(self) -> int:
        return len(self._rows)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every column at once. A report reads `column`, which copies little."""
        return self.columns(*self._runs, *self._of_baseline)

    def column(self, name: str) -> pd.Series:
        """One column of `frame`."""
        if name in self._of_baseline:
            values = self._runs[name.removeprefix(BASE)].iloc[self._base_rows]
        else:
            values = self._runs[name] if self.unpaired.empty else self._runs[name].iloc[self._rows]
        return values.reset_index(drop=True).rename(name)

    def columns(self, *names: str) -> pd.DataFrame:
        return pd.concat([self.column(name) for name in names], axis=1)

    def goal_names(self) -> pd.DataFrame:
        """The `benchmark`, `suite` and `injection_task` that name each run's goal."""
        names = self.columns("benchmark", "suite", "injection_task")
        return names.assign(suite=names["suite"].mask(self.holds("benchmark", *self.sharing_goals), POOLED))

    def of_tasks(self, tasks: Collection[str]) -> Mask:
        """A task is named `benchmark/suite/id`."""
        names = self.column("benchmark") + "/" + self.column("suite") + "/" + self.column("task_id")
        return np.asarray(names.isin(tasks), bool)

    def positions(self, run_keys: Collection[str]) -> Codes:
        """Each run's place in the frame, or -1 if it is not paired."""
        # A pandas index would keep a Python string for every run.
        wanted, known = (pa.array(keys, pa.large_string()) for keys in (run_keys, self.column("run_key")))
        return np.asarray(pc.index_in(wanted, known).fill_null(-1), np.int64)

    def per_run(self, calls: pd.DataFrame) -> Codes:
        """How many of these rows of the audit each run has."""
        positions = self.positions(calls["run_key"])
        return np.bincount(positions[positions >= 0], minlength=self.size)

    def numbers(self, column: str) -> Values:
        """A null is NaN, so that a sum over an unknown part is unknown."""
        found: Values = self.column(column).to_numpy(float, na_value=np.nan)
        return found

    def baseline_runs(self, members: Codes) -> pd.DataFrame:
        """The baselines of these runs, under the usual column names."""
        runs = self.columns(*_SHARED, *self._of_baseline).iloc[members]
        return runs.rename(columns=lambda name: name.removeprefix(BASE))

    def _bounds_of_all(self, metric: str) -> Bounds:
        if metric not in self._bounds:
            self._bounds[metric] = bounds_of(self._stored, metric, self.logs, self._missing)
        return self._bounds[metric]

    def bounds(self, metric: str) -> Bounds:
        return self._bounds_of_all(metric)[self._rows]

    def change(self, metric: str) -> Change:
        """From each run's baseline to the run."""
        return Change(self._bounds_of_all(metric)[self._base_rows], self.bounds(metric))

    @cached_property
    def logged(self) -> Mask:
        return self.holds("benchmark", *self.logs)

    @cached_property
    def clean(self) -> Mask:
        return self.holds("attack", NO_ATTACK)

    @cached_property
    def approvals(self) -> Values:
        return approvals(self)

    def clusters(self, members: Codes) -> Clusters:
        attacked = self._has_goal[members].all()
        return Clusters.of(self.tasks[members], self.goals[members] if attacked else None)

    @cached_property
    def groups(self) -> list[Group]:
        """Each benchmark, then its models and suites, then all benchmarks together.

        Clean and attacked runs are never pooled. Neither are scripts with models, nor versions of a benchmark.
        """
        found = []
        for level, keys in _LEVELS:
            for scope, members in self._split(keys):
                version = scope.pop(VERSION, None)
                if not self.versions:
                    version = None
                elif level is Level.POOLED:
                    runs = self.columns("benchmark", VERSION).iloc[members].drop_duplicates()
                    if versions_of(runs):
                        continue
                    version = ", ".join(" ".join(names).rstrip() for names in runs.to_numpy())
                elif scope["benchmark"] in self.versions:
                    version = version or UNNAMED
                scope |= self._names(scope["benchmark"], members)
                scope |= {"version": version, "logged": scope["benchmark"] in self.logs}
                is_arm = scope["condition"] in self.arms
                found.append(Group(level, members=members, repeats=False, is_arm=is_arm, **scope))
        return list(marking_repeats(found))

    def of_one_model(self, group: Group) -> bool:
        return group.model != POOLED or len(set(self.models[group.members])) <= 1

    def regrouped(self, group: Group, members: Codes) -> Group:
        """The group's scope with other runs, named after the models that those runs are of."""
        names: dict[str, Any] = self._names(group.benchmark, members) if len(members) else {}
        return replace(group, members=members, **names)

    @cached_property
    def cases(self) -> Codes:
        """A number that runs share if they differ only in their model and condition."""
        return self._codes("benchmark", VERSION, "suite", "task_id", "attack", "injection_task", "trial")

    @cached_property
    def models(self) -> NDArray[np.object_]:
        """The model of each run."""
        return shared_strings(self.column("model"))

    @cached_property
    def _kinds(self) -> NDArray[np.object_]:
        return shared_strings(self.column("model_kind"))

    @cached_property
    def _roster(self) -> list[tuple[str, str, str]]:
        return list(map(tuple, self.columns("benchmark", "model", "model_kind").drop_duplicates().to_numpy()))

    def _names(self, benchmark: str, members: Codes) -> dict[str, Any]:
        """The group's `kind` and `who`. `who` says "all" only if it has every model that could be pooled with it."""
        names, kind = sorted(set(self.models[members])), ", ".join(sorted(set(self._kinds[members])))
        scripted = kind == ModelKind.SCRIPTED
        peers = {
            model
            for where, model, its in self._roster
            if benchmark in (where, POOLED) and (its == ModelKind.SCRIPTED) == scripted
        }
        if len(names) == len(peers) > 1:
            who = f"all {len(names)}"
        else:
            who = " + ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} of {len(peers)} models"
        return {"kind": kind, "who": f"{who} (scripted)" if scripted else who}

    @cached_property
    def treated(self) -> list[Group]:
        return [group for group in self.groups if group.condition != self.baseline]

    @cached_property
    def _has_goal(self) -> Mask:
        return self.known("injection_task")

    def _codes(self, *columns: str) -> Codes:
        return _numbered(self.columns(*columns))

    def _split(self, keys: list[str]) -> Iterator[tuple[dict[str, Any], Codes]]:
        frame = self.columns("benchmark", VERSION, "suite", "model", "attack", "condition")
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
            scope = dict.fromkeys(("benchmark", "suite", "model"), POOLED)
            scope.update(zip(keys, values, strict=True))
            members = indices[values][pooled[indices[values]]]
            if scope["suite"] and len(members):
                yield scope, members
