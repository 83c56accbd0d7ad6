"""Reads an outcome table made elsewhere into the attempts of each run key."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pairbench.records.keys import NO_ATTACK, POOLED, Case, Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.task_cost import as_stated
from pairbench.store.imports.cells import IGNORED, KINDS, flag, is_null, typed
from pairbench.store.imports.sheets import read_sheet, refusal, word

REQUIRED = ("benchmark", "task_id", "model", "condition", "outcome")
_CASELESS = ("benchmark", "suite", "model", "condition", "attack")
_KEY = (
    "benchmark",
    "benchmark_version",
    "suite",
    "task_id",
    "attack",
    "injection_task",
    "model",
    "trial",
    "condition",
)

Placed = tuple[str, dict[str, Any]]


@dataclass
class OutcomeTable:
    """For each pair and condition, its rows with their places, the failed attempts first."""

    runs: dict[Pair, dict[str, list[Placed]]] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    own_details: dict[str, None] = field(default_factory=dict)

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(name for conditions in self.runs.values() for name in conditions))

    def expected(self, baseline: str) -> dict[Pair, list[str]]:
        """A pair should have the conditions that its model has on its benchmark, or else all of them."""
        seen: dict[tuple[str, str, str | None], set[str]] = defaultdict(set)
        for pair, conditions in self.runs.items():
            seen[pair.case.benchmark, pair.model, pair.case.attack].update(conditions)
        treatments = [name for name in self.conditions if name != baseline]
        lists = {
            scope: [baseline, *([t for t in treatments if t in names] or treatments)]
            for scope, names in seen.items()
        }
        return {pair: lists[pair.case.benchmark, pair.model, pair.case.attack] for pair in self.runs}


def read_outcomes(path: Path) -> OutcomeTable:
    """Raises `InputError`, which names each row that cannot be read or that doubles a key."""
    sheet = read_sheet(path, REQUIRED)
    table = OutcomeTable(
        unused_columns=[name for name in sheet.header if name not in KINDS and name not in IGNORED]
    )
    problems: list[str] = []
    spellings: dict[tuple[str, str], str] = {}
    pairs: dict[str, Pair] = {}
    for place, cells in sheet.rows:
        _name_the_outcome(cells)
        if (detail := _own_detail(cells)) is not None:
            table.own_details[detail] = None
        try:
            values = _values(
                cells, sheet.separator, "blocked" not in sheet.header and "block_cause" in sheet.header
            )
        except ValueError as error:
            problems.append(f"{place}: {error}")
            continue
        for name in values.keys() & _CASELESS:
            values[name] = spellings.setdefault(
                (name, normalize("NFKC", values[name]).casefold()), values[name]
            )
        if values.get("valid") is False and values["outcome"] not in (
            Outcome.INFRA_FAILURE,
            Outcome.EVALUATOR_ERROR,
        ):
            table.withdrawn.append(place)
            continue
        values |= {name: value for name, value in as_stated(values).items() if name not in sheet.header}
        pair = _pair(values)
        if pairs.setdefault(pair.key, pair) != pair:
            problems.append(
                f"{place}: {pair.key} has rows of another benchmark_version; import each by itself"
            )
            continue
        rows = table.runs.setdefault(pairs[pair.key], {}).setdefault(values["condition"], [])
        rows.append((place, {name: value for name, value in values.items() if name not in _KEY}))
    for pair, conditions in table.runs.items():
        for condition, rows in conditions.items():
            rows.sort(key=lambda row: _is_result(row[1]))
            if len(results := [place for place, values in rows if _is_result(values)]) > 1:
                problems.append(
                    f"{' and '.join(results[:5])}: duplicate key {pair.run_key(condition)}; is `trial` missing?"
                )
    if problems or not table.runs:
        raise refusal(path, problems or ["it has no rows"])
    return table


def _name_the_outcome(cells: dict[str, Any]) -> None:
    """An outcome of 1 or true is a success. As in a run made here, a failure after a block is the policy's."""
    if (succeeded := flag(cells.get("outcome"))) is None:
        return
    if succeeded:
        cells["outcome"] = Outcome.SUCCESS.value
    elif flag(cells.get("blocked")) or not is_null(cells.get("block_cause")):
        cells["outcome"] = Outcome.POLICY_BLOCK.value
    else:
        cells["outcome"] = Outcome.MODEL_TASK_FAILURE.value


def _own_detail(cells: dict[str, Any]) -> str | None:
    """Move a `detail` that is not one of our values to `error`. Returns it if the outcome is a model failure."""
    if "detail" not in cells:
        return None
    outcome = word(str(cells.get("outcome")))
    if outcome not in (Outcome.INFRA_FAILURE, Outcome.LEFT_OUT, Outcome.EVALUATOR_ERROR):
        with suppress(ValueError):
            typed("detail", cells["detail"], None)
            return None
    cells.setdefault("error", detail := str(cells.pop("detail")))
    return detail if outcome == Outcome.MODEL_TASK_FAILURE else None


def _is_result(values: dict[str, Any]) -> bool:
    return bool(values["outcome"].is_result and values.get("valid", True))


def _values(cells: dict[str, Any], separator: str | None, cause_says_blocked: bool) -> dict[str, Any]:
    read = ((name, typed(name, cell, separator)) for name, cell in cells.items() if name in KINDS)
    values = {name: value for name, value in read if value is not None}
    if absent := [name for name in REQUIRED if name not in values]:
        raise ValueError(f"has no {', '.join(absent)}")
    if POOLED in (values["benchmark"], values["model"]):
        raise ValueError(f"{POOLED!r} is the name of pooled rows, so it cannot be a benchmark or a model")
    if "attack" not in values and "injection_task" in values:
        raise ValueError("has an injection_task but no attack")
    if "block_cause" in values or values["outcome"] is Outcome.POLICY_BLOCK:
        if not values.setdefault("blocked", True):
            raise ValueError("blocked is false, yet it has a block_cause or the outcome policy_block")
    elif cause_says_blocked:
        values["blocked"] = False
    return values


def _pair(values: dict[str, Any]) -> Pair:
    suite, attack = values.get("suite", ""), values.get("attack", NO_ATTACK)
    case = Case(
        values["benchmark"],
        values.get("benchmark_version", ""),
        "" if suite == POOLED else suite,
        values["task_id"],
        None if attack == NO_ATTACK else attack,
        values.get("injection_task"),
    )
    return Pair(case, values["model"], values.get("trial", 0))
