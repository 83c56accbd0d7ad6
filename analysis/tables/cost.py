"""What each condition costs to run, what was really paid, and what coupling saved."""

import numpy as np
import pandas as pd

from pairbench.analysis.formats import dollars
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.stats.clustering import Values
from pairbench.analysis.table import Table, counts, figure, tally
from pairbench.records.outcomes import ModelKind


def task_dollars(pairs: Pairs) -> Values:
    """What each run's task would cost if the run stood alone, as `records/task_cost.py` counts it. NaN is unknown."""
    return _priced(pairs, "task_usd")


def _priced(pairs: Pairs, column: str) -> Values:
    """A harness records a cost of 0 for a model whose price it does not know, even beside a priced simulated user."""
    is_zero = (pairs.numbers("cost_usd") == 0) | (pairs.numbers("task_usd") == 0)
    has_no_price = pairs.holds("model_kind", ModelKind.RECORDED) & is_zero
    return np.where(has_no_price, np.nan, pairs.numbers(column))


def task_seconds(pairs: Pairs) -> Values:
    """How long it would take."""
    return pairs.numbers("task_s")


def cost(pairs: Pairs, attempts: pd.DataFrame) -> Table:
    positions = pairs.positions(attempts["run_key"])

    def of_all_attempts(column: str) -> Values:
        totals = attempts[column].astype(float).groupby(positions).sum(skipna=False)
        found: Values = totals.reindex(range(pairs.size)).to_numpy(float)
        return found

    tokens = ("input_tokens", "cached_tokens", "output_tokens")
    amounts = {name: pairs.numbers(name) for name in tokens}
    amounts["cost_usd"] = _priced(pairs, "cost_usd")
    amounts |= {name: of_all_attempts(name) for name in ("model_calls", "spent_usd")}
    live, stated = pairs.holds("model_kind", ModelKind.LIVE), pairs.numbers("saved_usd")
    shared = live & (pairs.known("baseline_attempt") | (stated != 0))
    # The difference is too low if a failed attempt's turns were not used again.
    at_least = np.where(shared, np.maximum(amounts["cost_usd"] - amounts["spent_usd"], 0), 0)
    saved = np.maximum(at_least, np.nan_to_num(stated))
    amounts["saved_usd"] = np.where(pairs.known("model_calls"), saved, np.nan)
    amounts["planner_usd"] = np.where(pairs.known("planned_tools"), pairs.numbers("planner_usd"), 0)
    amounts["cost_usd"] = amounts["cost_usd"] + amounts["planner_usd"]
    of_a_task = task_dollars(pairs)
    on_tape = shared | pairs.holds("model_kind", ModelKind.RECORDED)
    masks = {"runs": None, "played_from_tape": on_tape & (amounts["model_calls"] == 0)}
    lines = [
        tally(group, masks).plus(
            **{name: float(values[group.members].sum()) for name, values in amounts.items()},
            task_usd=float(of_a_task[group.members].mean()),
        )
        for group in pairs.groups
    ]
    return Table(
        "cost",
        "Cost, and what coupling saved",
        "Cost is that of each run as if it stood alone, with its planner and simulated user. The mean for a task "
        "leaves the simulated user out. Tokens, calls and spend leave the planner out. Cached tokens are the input "
        "that a provider read from its cache. Calls and spend are what was really asked for and paid, failed "
        "attempts too. The saving is the turns that a run used and another paid for. One unknown price makes a sum "
        "unknown. Preflights, a judge and runs that are in no pair are not counted.",
        lines,
        [
            *counts(["runs", "played_from_tape", *tokens, "model_calls"]),
            *(figure(f"{name}_usd", dollars, name) for name in ("cost", "spent", "saved")),
            figure("task_usd", dollars, "for a task"),
        ],
        "condition",
    )
