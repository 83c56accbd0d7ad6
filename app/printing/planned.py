"""Prints a plan: its keys, what it could prove, and what it may cost."""

from collections import Counter

from pairbench.analysis.formats import dollars
from pairbench.api import Forecast
from pairbench.app.printing.state import print_notices
from pairbench.app.printing.terminal import listing, say, table, warn
from pairbench.records.keys import NO_ATTACK
from pairbench.records.roles import JUDGE


def print_plan(forecast: Forecast) -> None:
    plan = forecast.plan
    for warning in forecast.warnings:
        warn(warning)
    experiment, conditions = plan.experiment, plan.experiment.conditions
    counts = Counter(
        (
            f"{p.model} ({plan.components.sources[p.model].kind})",
            f"{p.case.benchmark} {p.case.benchmark_version}",
            p.case.attack,
        )
        for p in plan.pairs
    )
    rows = [
        (model, benchmark, attack or NO_ATTACK, n, n * len(conditions))
        for (model, benchmark, attack), n in counts.items()
    ]
    title = f"{experiment.config.name}: {', '.join(conditions)} (baseline {experiment.config.baseline})"
    table(title, ["model", "benchmark", "attack", "pairs", "runs"], rows, labels=3)
    total, pending, new = forecast.runs, forecast.pending, forecast.new_batches
    say(f"\n{total} run keys: {total - pending} done, {pending} to run. {new} new batches. The first keys:")
    listing([pair.run_key(name) for pair in list(plan.pairs)[:1] for name in conditions])
    for model, used in Counter(pair.model for pair in plan.pairs if plan.pairs.fingerprint(pair)).items():
        say(f"{model}: {used} recordings used")
    print_notices(plan.notices)
    _print_margins(forecast)
    _print_estimates(forecast)


def _print_margins(forecast: Forecast) -> None:
    rows = [
        (m.benchmark, m.attack, m.tasks, m.pairs, f"{100 * m.margin:.1f} points") for m in forecast.margins
    ]
    title = "The tightest non-inferiority margin that this design could prove, if no pair differs"
    table(title, ["benchmark", "attack", "tasks", "pairs", "margin"], rows, labels=2)


def _print_estimates(forecast: Forecast) -> None:
    found = forecast.estimates
    if judged := JUDGE in forecast.plan.components.roles:
        say("The judge adds one call for each run, which is not in the estimate.")
    if not found:
        say("Estimated cost: $0.00" + ("." if judged else ", since no live model is called."))
        return
    rows = [
        (e.model, e.benchmark, e.runs, _between(*e.dollars) if e.dollars else "no known price") for e in found
    ]
    if priced := [estimate.dollars for estimate in found if estimate.dollars]:
        label = "total" if len(priced) == len(found) else "total of the priced"
        low, high = map(sum, zip(*priced, strict=True))
        rows.append((label, "", sum(e.runs for e in found if e.dollars), _between(low, high)))
    table("Estimated cost", ["model", "benchmark", "runs", "cost"], rows, labels=2)
    for method in dict.fromkeys(estimate.method for estimate in found):
        say(f"From {method}.")


def _between(low: float, high: float) -> str:
    return dollars(low) if low == high else f"{dollars(low)} to {dollars(high)}"
