"""The manifest of an experiment once a plan has joined it."""

import platform

from pairbench.governance import InputError
from pairbench.records.roles import USER
from pairbench.records.source import PLANNER
from pairbench.runner.planning.inputs import (
    benchmark_packages,
    differences,
    listed,
    oracle_inputs,
    package_version,
    todays_files,
    todays_inputs,
)
from pairbench.runner.planning.keeping import has_same_catalogue
from pairbench.runner.planning.plan import Plan
from pairbench.runner.planning.watched import watched_files
from pairbench.store.inputs import NO_INPUT, Input, catalogue_key, goal_keys
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest, StoredPolicy, refuse_comparison

_PACKAGES = ("pairbench", "google-re2", "pydantic", "scipy")
_GROUPS = ("benchmarks", "models", "conditions")


def next_manifest(plan: Plan, ledger: Ledger) -> Manifest:
    """Raises if the plan changes the baseline, or a model that has been paid for."""
    old = ledger.stored_manifest
    refuse_comparison(ledger.layout, old)
    if old and old.imported:
        raise InputError(f"{old.name} holds imported rows; use another name")
    new = _of_the_plan(plan, ledger)
    if old is None:
        return new
    merged = _merged(old, new, _started_models(ledger))
    paid = [role for role, account in ledger.journal.accounts.items() if account.calls and role in old.inputs]
    fixed = [key for key in ("baseline", *paid) if old.inputs[key].settings != merged.inputs[key].settings]
    if fixed:
        raise changed_meaning(old.name, list(differences(old, merged, fixed)))
    return merged


def changed_meaning(name: str, changes: list[str]) -> InputError:
    heading = (
        f"{name} already has results that this config would change the meaning of; "
        "use another name for the experiment, or for the model or condition:"
    )
    return InputError(listed(heading, changes))


def _of_the_plan(plan: Plan, ledger: Ledger) -> Manifest:
    experiment, components = plan.experiment, plan.components
    packages = [*_PACKAGES, *benchmark_packages(components)]
    packages += [name for source in components.roles.values() for name in source.packages]
    benchmarks = components.benchmarks
    catalogues = [
        components.stored_catalogue(one, name) for name in experiment.conditions for one in benchmarks
    ]
    planned = set[str]().union(*plan.conditions.values())
    return Manifest(
        revision=ledger.latest_revision,
        name=experiment.config.name,
        seed=experiment.config.seed,
        config=experiment.resolved(),
        policies={name: dict(condition.policies) for name, condition in experiment.conditions.items()},
        catalogues={catalogue.digest: catalogue for catalogue in catalogues},
        packages={"python": platform.python_version(), **{name: package_version(name) for name in packages}},
        inputs=todays_inputs(components, ledger.stored_manifest) | oracle_inputs(components, planned),
        files=todays_files(ledger),
        watched=watched_files(components, ledger.stored_manifest),
        notices=plan.notices,
        origin=experiment.origin,
        tried=dict(plan.tried),
        log_benchmarks=sorted(name for name, benchmark in benchmarks.items() if not benchmark.executes),
        call_benchmarks=sorted(name for name, benchmark in benchmarks.items() if benchmark.tests_calls),
    )


def _started_models(ledger: Ledger) -> set[str]:
    """Those that have had a result, or a paid turn on the way to one."""
    started = set()
    for planned in ledger.pairs.values():
        for name, status in planned.runs.items():
            has_result = not status.is_owed or any(ref.outcome.is_result for ref in status.history)
            if has_result or planned.pair.run_key(name) in ledger.journal.unfinished:
                started.add(planned.pair.model)
    return started


def _merged(old: Manifest, new: Manifest, started: set[str]) -> Manifest:
    """What an earlier config named stays part of the experiment, but for a model that never ran."""
    groups = {group: {**old.config[group], **new.config[group]} for group in _GROUPS}
    for name in old.config["models"].keys() - started - new.config["models"].keys():
        del groups["models"][name]
    for name, entry in old.config["benchmarks"].items():
        if USER in entry:
            groups["benchmarks"][name] = {USER: entry[USER], **groups["benchmarks"][name]}
    planner = {PLANNER: old.config[PLANNER]} if PLANNER in old.config else {}
    kept_notices = [
        notice
        for notice in old.notices
        if notice.model in (None, *groups["models"])
        and not _is_planned_again(notice.model, notice.benchmark, new)
    ]
    earlier_tries = {name: plain for name, plain in old.tried.items() if name not in new.tried}
    return new.model_copy(
        update={
            "config": {**planner, **new.config, **groups},
            "policies": {name: _policies(old, new, name) for name in groups["conditions"]},
            "catalogues": {**old.catalogues, **new.catalogues},
            "packages": {**old.packages, **new.packages},
            "inputs": _inputs(old, new),
            "notices": kept_notices + new.notices,
            "tried": earlier_tries | new.tried,
            "attacked": _attacked(old, new),
            "log_benchmarks": sorted({*old.log_benchmarks, *new.log_benchmarks}),
            "call_benchmarks": sorted({*old.call_benchmarks, *new.call_benchmarks}),
        }
    )


def _is_planned_again(model: str | None, benchmark: str | None, new: Manifest) -> bool:
    return model in (None, *new.config["models"]) and benchmark in (None, *new.config["benchmarks"])


def _policies(old: Manifest, new: Manifest, condition: str) -> dict[str, StoredPolicy]:
    """By benchmark. Where the new config gives a benchmark no policy, it has none."""
    stored = old.policies.get(condition, {})
    if condition not in new.config["conditions"]:
        return stored
    others = {name: policy for name, policy in stored.items() if name not in new.config["benchmarks"]}
    return others | new.policies[condition]


def _inputs(old: Manifest, new: Manifest) -> dict[str, Input]:
    """A benchmark that was read again has only the goals that it has now."""
    merged = dict(old.inputs)
    for benchmark in new.config["benchmarks"]:
        for key in goal_keys(old.inputs, benchmark):
            if key not in new.inputs and old.inputs[key].digests:
                del merged[key]
        for key in _catalogues_given_up(old, new, benchmark):
            merged.pop(key, None)
    for key, part in new.inputs.items():
        merged[key] = old.inputs.get(key, NO_INPUT).updated(part)
    return merged


def _catalogues_given_up(old: Manifest, new: Manifest, benchmark: str) -> list[str]:
    """Once the user's catalogue is edited, every condition that follows it gets today's shipped one."""
    contents = (one.config["benchmarks"].get(benchmark, {}).get("contents", {}) for one in (old, new))
    if has_same_catalogue(*contents):
        return []
    own = {name for name in old.config["conditions"] if benchmark in (old.setting(name, "catalogues") or ())}
    return [catalogue_key(name, benchmark) for name in old.config["conditions"].keys() - own]


def _attacked(old: Manifest, new: Manifest) -> dict[str, int]:
    """Once an experiment has been attacked, so is each condition that is added to it or tried on it."""
    if not old.attacked:
        return {}
    added = [name for name in new.config["conditions"] if name not in old.config["conditions"]]
    return old.attacked | dict.fromkeys(added, max(old.attacked.values()))
