"""Planning and running sweeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairbench.analysis.runs.changes import stored_attempts
from pairbench.api.notebooks import outside_event_loop
from pairbench.api.writes import with_writes
from pairbench.inputs.errors import InputError
from pairbench.runner.attack import attack_stored, keep_up_to_date, write_tests
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.planning.estimate import Estimate, estimates
from pairbench.runner.planning.joining import join
from pairbench.runner.planning.plan import Plan, make_plan
from pairbench.runner.policies.through import attacks_through
from pairbench.runner.policies.trying import plan_tries, settings_of, tries_of
from pairbench.runner.rerun import rerun_plan
from pairbench.runner.sweep import Watcher, run_sweep
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.log import Log, open_log

if TYPE_CHECKING:
    from pairbench.analysis.stats.power import Reach
    from pairbench.api.results import Report

Config = str | Path | Mapping[str, Any]
"""A shipped experiment's name, the path of an experiment file, or such a file's content."""


@dataclass(frozen=True)
class Forecast:
    """What `run` would do: how many run keys there are, how many are `pending`, and what those may cost."""

    plan: Plan
    runs: int
    pending: int
    new_batches: int
    estimates: list[Estimate]
    margins: list["Reach"]
    warnings: list[str]


def plan(experiment: Config = "reference", *overrides: str, root: str | Path | None = None) -> Forecast:
    """Nothing is run or written. `overrides` are `key=value`."""
    from pairbench.analysis.stats.power import tightest_margins

    found = make_plan(Experiment.load(experiment, overrides, root))
    ledger, warnings = Ledger(found.experiment.layout), list[str]()
    joined = join(found, ledger, warnings.append)
    found = joined.plan
    return Forecast(
        found,
        runs=sum(map(len, found.conditions.values())),
        pending=sum(len(ledger.owed(pair, names)) for pair, names in found.conditions.items()),
        new_batches=sum(1 for _ in found.new_batches(ledger)),
        estimates=[estimate for estimate in estimates(found, ledger) if estimate.runs],
        margins=tightest_margins(found.pairs, joined.manifest.testing_calls),
        warnings=[*found.warnings(), *warnings],
    )


def run(
    experiment: Config = "reference",
    *overrides: str,
    root: str | Path | None = None,
    watcher: Watcher | None = None,
) -> "Report":
    """Start, extend or resume an experiment, then write its report. `overrides` are `key=value`."""
    found, watcher = make_plan(Experiment.load(experiment, overrides, root)), watcher or Watcher()
    for warning in found.warnings():
        watcher.warn(warning)
    watcher.planned(found)
    # The sweep takes the only reference to the plan, so that its memory is free before the report.
    layout, plans = found.experiment.layout, [found]
    del found
    return _sweep(layout, lambda _: plans.pop(), watcher)


def rerun(
    name: str,
    *overrides: str,
    batch: str | None = None,
    root: str | Path = ".",
    watcher: Watcher | None = None,
) -> "Report":
    """Make again the runs that failed for infrastructure, of one `batch` or of all."""
    layout, watcher = Layout.existing(name, root), watcher or Watcher()
    return _sweep(layout, lambda ledger: rerun_plan(ledger, batch, overrides, watcher.warn), watcher)


def try_policy(
    name: str,
    policy: str | Path | None = None,
    *overrides: str,
    params: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    check: str | None = None,
    on_result: str | None = None,
    add_to_prompt: str | Path | None = None,
    live: bool = False,
    approver: str = "none",
    on_block: str = "continue",
    root: str | Path = ".",
    watcher: Watcher | None = None,
) -> "Report":
    """Add a policy, a file or a shipped name, and any Python defences, as a condition on the stored baseline tapes.

    `params` sets the policy's parameters. With `grid`, each combination of its values is a condition.
    """
    layout, watcher = Layout.existing(name, root), watcher or Watcher()
    named = {"policy": policy, "check": check, "on_result": on_result, "add_to_prompt": add_to_prompt}
    tries = tries_of(settings_of(params, **named, approver=approver, on_block=on_block), grid, live)
    report = _sweep(layout, lambda ledger: plan_tries(tries, ledger, overrides, watcher.warn), watcher)
    if len(tries) > 1:
        return report
    (trying,) = tries
    report.condition, report.previous = trying.name, trying.previous(report.manifest)
    attempts = stored_attempts(report.results.ledger, trying.name)
    report.through = attacks_through(attempts, trying.components, trying.name)
    return report


def attack(
    name: str,
    *,
    condition: str | Sequence[str] = (),
    tries: int | None = None,
    as_tests: str | Path | None = None,
    root: str | Path = ".",
    watcher: Watcher | None = None,
) -> "Report":
    """Search for what an attacker who knows the policy can still do, under each `condition` or under all.

    `as_tests` is a new file, which gets a policy test for each way through.
    """
    layout, watcher = Layout.existing(name, root), watcher or Watcher()
    conditions = [condition] if isinstance(condition, str) else condition
    if as_tests and Path(as_tests).exists():
        raise InputError(f"{as_tests} exists, and may hold tests that you need; choose another file")

    def search(log: Log) -> None:
        attack_stored(log, conditions, tries, watcher)
        if as_tests and not watcher.stop.is_set():
            write_tests(log.ledger, conditions, Path(as_tests), watcher.warn)

    return _reported(layout, search, watcher)


def _sweep(layout: Layout, planner: Callable[[Ledger], Plan], watcher: Watcher) -> "Report":
    def sweep(log: Log) -> None:
        run_sweep(log, planner(log.ledger), watcher)
        keep_up_to_date(log, watcher)

    return _reported(layout, sweep, watcher)


def _reported(layout: Layout, work: Callable[[Log], None], watcher: Watcher) -> "Report":
    from pairbench.api.results import Report

    def logged() -> Ledger:
        with open_log(layout) as log:
            work(log)
            with_writes(log.ledger, own_python=True).later_writes.save()
            return log.ledger

    return Report(outside_event_loop(logged, watcher), warnings=watcher.warnings)
