"""What results are made from. A result counts only while the digest of its inputs is today's."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from pairbench.records.keys import Case
from pairbench.records.roles import agent_role, agents_model_role, successor_role
from pairbench.records.source import PLANNER

SHARED_SETTINGS = ("seed", "baseline", "pairing")
PLAN_FILE = f"{PLANNER}.file"
DEFINITION = "its definition"
"""The name of the digest that `Benchmark.parts` gives a goal or an attack."""


class Input(BaseModel):
    """One part of an experiment, such as a benchmark or a model: its settings, and digests of its code and data.

    An `incomplete` one has results that were stored without some of today's digests. Those digests are `adopted`
    when they are first computed: the results are taken to have had them, and the user is told.
    """

    settings: Any = None
    digests: dict[str, str] = {}
    incomplete: bool = False
    adopted: dict[str, str] = {}

    def updated(self, today: "Input") -> "Input":
        adopted = dict(self.adopted)
        if self.incomplete:
            adopted |= {name: value for name, value in today.digests.items() if name not in self.digests}
        return Input(settings=today.settings, digests=today.digests, adopted=adopted)

    def identity(self) -> list[Any]:
        """An adopted digest is left out until it changes, so that the earlier results keep their digest."""
        digests = {name: value for name, value in self.digests.items() if self.adopted.get(name) != value}
        return [self.settings, digests]


Inputs = Mapping[str, Input]
"""By the part's place in the config, such as `models.sonnet`."""

NO_INPUT = Input()


def benchmark_key(benchmark: str) -> str:
    return f"benchmarks.{benchmark}"


def part_key(benchmark: str, part: str) -> str:
    """`part` is one of `Benchmark.parts`."""
    return f"{benchmark_key(benchmark)}.{part}"


def goal_key(benchmark: str, goal: str) -> str:
    return part_key(benchmark, f"goals.{goal}")


def attack_key(benchmark: str, attack: str) -> str:
    return part_key(benchmark, f"attacks.{attack}")


def condition_key(condition: str) -> str:
    return f"conditions.{condition}"


def policy_key(condition: str, benchmark: str) -> str:
    return f"{condition_key(condition)}.policy on {benchmark}"


def catalogue_key(condition: str, benchmark: str) -> str:
    return f"{condition_key(condition)}.shipped catalogue of {benchmark}"


def oracle_key(condition: str, benchmark: str) -> str:
    return f"{condition_key(condition)}.what the oracle approver compares on {benchmark}"


def keys_of_run(case: Case, model: str, condition: str, used_plan: bool) -> list[str]:
    """A simulated user and a judge are not among them: a model that has been paid for can never change."""
    keys = [*SHARED_SETTINGS, *_keys_of_task(case, condition)]
    keys += [agent_role(model), successor_role(model), agents_model_role(model)]
    keys += _optional_keys(case, condition)
    if case.attack:
        keys.append(attack_key(case.benchmark, case.attack))
    if case.injection_task:
        keys.append(goal_key(case.benchmark, case.injection_task))
    if used_plan:
        keys += [PLANNER, PLAN_FILE]
    return keys


def run_digest(inputs: Inputs, case: Case, model: str, condition: str, used_plan: bool) -> str:
    keys = keys_of_run(case, model, condition, used_plan)
    optional = _optional_keys(case, condition)
    keys = [key for key in keys if key in inputs or key not in optional]
    return _digest([case.benchmark_version, *(inputs.get(key, NO_INPUT).identity() for key in keys)])


def search_digest(inputs: Inputs, task: Case, condition: str, uses_plan: bool) -> str:
    """A search tries every goal of its benchmark, so one that is added or deleted changes it."""
    keys = ["seed", *_keys_of_task(task, condition), *sorted(goal_keys(inputs, task.benchmark))]
    if uses_plan:
        keys += [PLANNER, PLAN_FILE]
    parts = {key: inputs.get(key, NO_INPUT) for key in keys}
    return _digest({key: [part.settings, part.digests] for key, part in parts.items()})


def goal_keys(keys: Iterable[str], benchmark: str) -> list[str]:
    start = goal_key(benchmark, "")
    return [key for key in keys if key.startswith(start)]


def _optional_keys(case: Case, condition: str) -> list[str]:
    """Only a suite of the user's own is an input by itself, and only some conditions have the oracle approver."""
    return [part_key(case.benchmark, f"suites.{case.suite}"), oracle_key(condition, case.benchmark)]


def _keys_of_task(case: Case, condition: str) -> list[str]:
    benchmark = case.benchmark
    of_both = [policy_key(condition, benchmark), catalogue_key(condition, benchmark)]
    return [benchmark_key(benchmark), condition_key(condition), *of_both]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
