"""Joins a plan to a stored experiment. A result whose inputs have changed is made anew if that is free."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from pairbench.analysis.formats import counted
from pairbench.governance import InputError
from pairbench.records.keys import Pair
from pairbench.records.source import PLANNER
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import Condition, ConditionConfig
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.planning.changes import LogChanges, changed_pairs, deleted_conversations, some
from pairbench.runner.planning.inputs import differences, file_difference, listed
from pairbench.runner.planning.keeping import with_stored_versions
from pairbench.runner.planning.next_manifest import changed_meaning, next_manifest
from pairbench.runner.planning.plan import Plan, warn_of_replay
from pairbench.store.inputs import goal_key, goal_keys, keys_of_run, part_key
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest
from pairbench.store.shipped_changes import shipped_changes
from pairbench.store.status import AttemptRef, Changes, RunStatus

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Joined:
    """The plan with every run that it has to make, and what the log must say before they are made."""

    plan: Plan
    manifest: Manifest
    changes: Changes
    logs: LogChanges | None = None


class _Result(NamedTuple):
    pair: Pair
    condition: str
    status: RunStatus
    ref: AttemptRef
    version: str
    """That of the benchmark when it was made."""


def join(plan: Plan, ledger: Ledger, warn: Warn) -> Joined:
    """Nothing is written, but from here on the ledger takes the plan's inputs for today's."""
    old = ledger.stored_manifest
    if not plan.is_whole and ledger.config_lost:
        raise InputError(
            f"{ledger.layout.log} has lost its latest config; give `pairbench run` the same one again"
        )
    if old and plan.is_whole:
        kept = with_stored_versions(plan.experiment, old)
        plan = replace(plan, components=plan.components.with_versions_of(kept))
    plan.components.check_catalogues(list(plan.experiment.conditions if plan.is_whole else plan.tried))
    results = list(_results(ledger))
    ledger.assume(next_manifest(plan, ledger))
    changes = changed_pairs(plan, ledger)
    if old is None:
        ledger.revise(changes)
        return Joined(plan, ledger.manifest, changes)
    logs = deleted_conversations(plan, ledger, changes) if plan.is_whole else None
    ledger.revise(changes)
    if plan.is_whole:
        plan = _with_unfinished(plan, ledger, warn)
    outdated = [
        result._replace(pair=ledger.pairs[result.pair.key].pair)
        for result in results
        if not result.status.done and ledger.includes(result.pair)
    ]
    if plan.is_whole:
        outdated = [one for one in outdated if not _goal_is_deleted(one.pair, old, ledger.manifest)]
    _settle(outdated, plan, old, ledger, changes, warn)
    if plan.is_whole:
        _drop_deleted(plan, old, ledger, changes, warn)
    _warn_of_adopted(old, ledger.manifest, warn)
    for message in shipped_changes(ledger.manifest, plan.tried or None):
        warn(message)
    return Joined(plan, ledger.manifest, changes, logs)


def _results(ledger: Ledger) -> Iterator[_Result]:
    """Those that count so far. Where the latest config is lost, they are each run's last."""
    for pair, condition, status in ledger.runs():
        attempts = status.history if ledger.config_lost else status.attempts
        if attempts and attempts[-1].outcome.is_result and not attempts[-1].orphaned:
            yield _Result(pair, condition, status, attempts[-1], pair.case.benchmark_version)


def _settle(
    outdated: list[_Result], plan: Plan, old: Manifest, ledger: Ledger, changes: Changes, warn: Warn
) -> None:
    """Refuses the plan, or says which results it makes anew and which leave the experiment."""
    new = ledger.manifest
    remade, refused, leaving = list[_Result](), list[_Result](), list[_Result]()
    for result in outdated:
        pair = result.pair
        if result.condition in plan.conditions.get(pair, ()):
            (remade if _is_free(plan.components, result) else refused).append(result)
        elif pair in plan.pairs and result.condition in new.tried:
            # It cannot be made now, as when its Python has been edited, and stays owed.
            continue
        elif plan.is_whole and not result.ref.was_paid_for:
            leaving.append(result)
        else:
            refused.append(result)
    if refused:
        causes = _causes(refused, old, new, changes)
        if plan.is_whole:
            raise changed_meaning(old.name, causes)
        heading = f"{old.name} has results that were made from other inputs:"
        raise InputError(
            listed(heading, causes) + "\nPut them back, or give `pairbench run` the experiment again."
        )
    # Logs change every day, and are counted apart.
    remade = [result for result in remade if result.pair not in changes.updated or _executes(plan, result)]
    if remade:
        warn(
            listed(
                f"{counted(len(remade), 'run')} will be made anew, at no cost:",
                _causes(remade, old, new, changes),
            )
        )
    if gone := list(dict.fromkeys(result.pair.key for result in leaving if result.pair not in plan.pairs)):
        heading = f"{counted(len(gone), 'pair')} will leave every figure, as changed and not in this config:"
        warn(listed(heading, [*_causes(leaving, old, new, changes), some(gone, len(gone))]))
        _mark_as_gone(gone, ledger, changes)


def _drop_deleted(plan: Plan, old: Manifest, ledger: Ledger, changes: Changes, warn: Warn) -> None:
    """The pairs of a deleted goal, and those of a deleted task that have no result and could never get one."""
    others = [one for one in ledger.included() if one.pair not in plan.pairs]
    unrun = [one.pair for one in others if not any(run.done for run in one.runs.values())]
    deleted = [one.pair for one in others if _goal_is_deleted(one.pair, old, ledger.manifest)]
    deleted += _unknown_to_their_benchmarks(unrun, plan)
    if gone := list(dict.fromkeys(pair.key for pair in deleted)):
        goals = [key for name in plan.components.benchmarks for key in goal_keys(old.inputs, name)]
        causes = [f"{key} is deleted" for key in goals if key not in ledger.manifest.inputs]
        heading = f"{counted(len(gone), 'pair')} will leave every figure, since a task or goal is deleted:"
        warn(listed(heading, [*causes, some(gone, len(gone))]))
        _mark_as_gone(gone, ledger, changes)


def _mark_as_gone(pair_keys: list[str], ledger: Ledger, changes: Changes) -> None:
    """In the ledger at once, and in the changes that the sweep will log."""
    changes.gone += pair_keys
    ledger.revise(Changes(gone=pair_keys))


def _unknown_to_their_benchmarks(pairs: list[Pair], plan: Plan) -> Iterator[Pair]:
    """A task that the config only does not select is still known. Only some benchmarks list their goals."""
    for name, benchmark in plan.components.benchmarks.items():
        own = [
            pair
            for pair in pairs
            if (pair.case.benchmark, pair.case.benchmark_version) == (name, benchmark.version)
        ]
        if not (own and benchmark.executes):
            continue
        suites = {pair.case.suite for pair in own}.intersection(benchmark.suites())
        tasks = {(suite, task) for suite in suites for task in benchmark.task_ids(suite)}
        goals = goal_keys((part_key(name, part) for part in benchmark.parts()), name)
        for pair in own:
            case = pair.case
            lacks_goal = goals and case.injection_task and goal_key(name, case.injection_task) not in goals
            if lacks_goal or (case.suite, case.task_id) not in tasks:
                yield pair


def _executes(plan: Plan, result: _Result) -> bool:
    return plan.components.benchmarks[result.pair.case.benchmark].executes


def _is_free(components: Components, result: _Result) -> bool:
    """Whether making the run anew asks no model and no person. A planner's replies are stored, and used again."""
    pair, names = result.pair, [result.condition]
    roles = [role for role in components.roles_for(pair, names) if role != PLANNER]
    asks_a_person = components.experiment.conditions[result.condition].config.asks_a_person
    return not (roles or components.own_agent(pair, names) or asks_a_person)


def _goal_is_deleted(pair: Pair, old: Manifest, new: Manifest) -> bool:
    key = goal_key(pair.case.benchmark, pair.case.injection_task or "")
    return key in old.inputs and key not in new.inputs


def _causes(results: list[_Result], old: Manifest, new: Manifest, changes: Changes) -> list[str]:
    """What has changed of all that these results were made from."""
    keys, others = set[str](), dict[str, None]()
    for pair, condition, _, ref, version in results:
        for name in (condition, new.baseline):
            keys.update(keys_of_run(pair.case, pair.model, name, ref.made_from.used_plan))
        for path, digest in ref.made_from.opened:
            if new.files.get(path, digest) != digest:
                others[file_difference(path)] = None
        if version != (now := pair.case.benchmark_version):
            others[f"benchmarks.{pair.case.benchmark}.version: was {version}, now {now}"] = None
        elif pair in changes.updated:
            others[f"{pair.key}: its recording has changed"] = None
    deleted = {key for key in keys if key in old.inputs and key not in new.inputs}
    causes = [
        *differences(old, new, keys - deleted),
        *(f"{key} is deleted" for key in sorted(deleted)),
        *others,
    ]
    return causes or ["the config that they were made from is lost, and this one differs from it"]


def _warn_of_adopted(old: Manifest, new: Manifest, warn: Warn) -> None:
    keys = [key for key, part in old.inputs.items() if part.incomplete]
    if adopted := [key for key in keys if key in new.inputs and new.inputs[key].adopted]:
        warn(
            f"The stored runs have no digest of some code or data behind {some(adopted, len(adopted))}. They are "
            "taken to have had today's, and the report says so. If it has changed, run under another name"
        )


def _with_unfinished(plan: Plan, ledger: Ledger, warn: Warn) -> Plan:
    """Adds the runs that the config does not name, but that a `try` is owed, or that are outdated or orphaned."""
    manifest = ledger.manifest
    tried, runnable = manifest.owed_everywhere, manifest.runnable
    owed: dict[str, list[Pair]] = defaultdict(list)
    for pair in plan.pairs:
        unfinished = [
            name
            for name, run in ledger.runs_of(pair).items()
            if name in runnable and (run.orphaned or run.outdated or (run.is_owed and name in tried))
        ]
        for name in (*unfinished, *ledger.unplanned(pair, tried)):
            if name not in plan.conditions[pair]:
                owed[name].append(pair)
    extended = plan
    for name, pairs in owed.items():
        try:
            extended = _with_condition(extended, ledger, name, pairs)
        except InputError as error:
            warn(f"{name} is owed {counted(len(pairs), 'run')} that cannot be made: {error}")
    if extended is not plan:
        warn_of_replay(extended.components, warn)
        # A stored condition may have got a policy for a benchmark that is new.
        ledger.assume(next_manifest(extended, ledger))
    return extended


def _with_condition(plan: Plan, ledger: Ledger, name: str, pairs: list[Pair]) -> Plan:
    manifest, experiment = ledger.manifest, plan.experiment
    if manifest.config.get(PLANNER) and not experiment.has_planner:
        # A `try` may have added it, so the config need not name it.
        experiment = experiment.with_planner_of(Experiment.stored(ledger))
    config = ConditionConfig.model_validate(manifest.config["conditions"][name])
    condition = Condition.stored(config, manifest.policies[name], experiment.benchmarks)
    condition = replace(condition, catalogues=manifest.catalogues_of(name))
    components = Components(experiment.with_condition(name, condition))
    components.defences(name)
    conditions = {**plan.conditions, **{pair: (*plan.conditions[pair], name) for pair in pairs}}
    return replace(plan, components=components, conditions=conditions)
