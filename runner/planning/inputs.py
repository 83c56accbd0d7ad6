"""Today's inputs of an experiment, and how they differ from the stored ones."""

import difflib
import json
from collections.abc import Collection, Iterator
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from pairbench.adapters import published_defences
from pairbench.adapters.agent.source import AgentSource
from pairbench.governance import InputError
from pairbench.inputs.file_digests import file_digest
from pairbench.inputs.python_code import Code
from pairbench.records.benchmark import Benchmark, code_digests
from pairbench.records.roles import agent_role, agents_model_role, successor_role
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import ApproverName, ConditionConfig
from pairbench.store.inputs import (
    DEFINITION,
    NO_INPUT,
    PLAN_FILE,
    Input,
    benchmark_key,
    catalogue_key,
    condition_key,
    oracle_key,
    part_key,
    policy_key,
)
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest

_MOST_LINES = 12


def todays_inputs(components: Components, stored: Manifest | None) -> dict[str, Input]:
    """An own agent that no run calls is not imported, and keeps its `stored` digests."""
    experiment, config = components.experiment, components.experiment.config
    earlier = stored.inputs if stored else {}
    found = {
        "seed": Input(settings=config.seed),
        "baseline": Input(settings=config.baseline),
        "pairing": Input(settings=config.pairing.value),
    }
    for benchmark in components.benchmarks.values():
        found |= _of_a_benchmark(benchmark)
    for name in experiment.models:
        found[successor_role(name)] = NO_INPUT
        if isinstance(components.sources[name], AgentSource):
            found[agents_model_role(name)] = NO_INPUT
    for role, model in experiment.roles.items():
        found[role] = Input(settings=model.config.identity())
    for name in experiment.models:
        source, role = components.sources[name], agent_role(name)
        if isinstance(source, AgentSource) and source.code:
            found[role].digests = code_digests("agent", source.code.modules)
        elif isinstance(source, AgentSource):
            found[role].digests = earlier.get(role, NO_INPUT).digests
    if experiment.has_planner:
        found[PLAN_FILE] = Input(settings=experiment.plan_file.identity() if experiment.plan_file else None)
    for name, condition in experiment.conditions.items():
        key = condition_key(name)
        digests = _of_defences(condition.config, components.has_loaded(name))
        if condition.config.function_names and not digests:
            digests = earlier.get(key, NO_INPUT).digests
        found[key] = Input(settings=condition.config.identity(), digests=digests)
        for benchmark_name in experiment.benchmarks:
            policy = condition.policies.get(benchmark_name)
            found[policy_key(name, benchmark_name)] = Input(settings=policy.hash[:16] if policy else None)
            catalogue = components.stored_catalogue(benchmark_name, name)
            found[catalogue_key(name, benchmark_name)] = Input(settings=catalogue.digest)
    return found


def oracle_inputs(components: Components, conditions: Collection[str]) -> dict[str, Input]:
    """For the `conditions` that a plan has runs of. Any other keeps its stored answers, and gets no new ones."""
    found = {}
    for name in conditions:
        if components.experiment.conditions[name].config.approver is ApproverName.ORACLE:
            for benchmark in components.benchmarks.values():
                if benchmark.key_match:
                    found[oracle_key(name, benchmark.name)] = Input(settings=benchmark.key_match)
    return found


def todays_files(ledger: Ledger) -> dict[str, str]:
    """The digest of each file that the user's code has read in any run or search."""
    return {path: file_digest(ledger.layout.root / path) for path in sorted(ledger.opened_paths)}


def refuse_changed_inputs(components: Components, ledger: Ledger) -> None:
    """For commands that make no plan, such as `rescore`, and so cannot make the outdated runs again."""
    stored = ledger.manifest
    today = todays_inputs(components, stored)
    known = {key: stored.inputs[key].updated(part) for key, part in today.items() if key in stored.inputs}
    changed = list(differences(stored, stored.model_copy(update={"inputs": known}), known))
    changed += _changed_files(ledger)
    if changed:
        raise InputError(
            listed("The stored runs were made from other inputs:", changed)
            + "\nPut them back, or give `pairbench run` the experiment again."
        )


def differences(old: Manifest, new: Manifest, keys: Collection[str]) -> Iterator[str]:
    """Says what has changed in these of the experiment's inputs."""
    policies = _policy_texts(old), _policy_texts(new)
    # A condition gets another shipped catalogue only along with another change, which is the one to name.
    conditions, benchmarks = old.config["conditions"], old.config["benchmarks"]
    catalogues = {catalogue_key(name, benchmark) for name in conditions for benchmark in benchmarks}
    for key in sorted(set(keys) - catalogues):
        was, now = old.inputs.get(key, NO_INPUT), new.inputs.get(key, NO_INPUT)
        if was.identity() == now.identity():
            continue
        if key in policies[0] and key in policies[1]:
            yield _policy_difference(key, policies[0][key], policies[1][key])
            continue
        yield from _setting_differences(key, was.settings, now.settings)
        for name in sorted({*was.digests, *now.digests}):
            if was.digests.get(name, now.adopted.get(name)) != now.digests.get(name):
                yield f"{key}: {name} has changed"


def listed(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return "\n  ".join([heading, *lines[:_MOST_LINES], *more])


def scoring_versions(components: Components) -> dict[str, str]:
    """What must be the same wherever runs of one experiment are scored."""
    packages = ["pairbench", *benchmark_packages(components)]
    versions = {
        f"the benchmark {name}": benchmark.version for name, benchmark in components.benchmarks.items()
    }
    return versions | {name: package_version(name) for name in packages} | components.benchmark_digests()


def benchmark_packages(components: Components) -> list[str]:
    return [name for benchmark in components.benchmarks.values() for name in benchmark.packages]


def package_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "unknown"


def _changed_files(ledger: Ledger) -> list[str]:
    """Those that the experiment's own runs read. A tried condition is simply tried again."""
    today, changed = todays_files(ledger), set[str]()
    for _, condition, status in ledger.runs() if today else ():
        if status.done and not ledger.manifest.is_tried(condition):
            opened = status.attempts[-1].made_from.opened
            changed.update(path for path, digest in opened if today[path] != digest)
    return [file_difference(path) for path in sorted(changed)]


def file_difference(path: str) -> str:
    return f"{path}, which your Python reads, has changed"


def _of_a_benchmark(benchmark: Benchmark) -> dict[str, Input]:
    name = benchmark.name
    found = {benchmark_key(name): Input(settings=benchmark.config.identity(), digests=benchmark.inputs())}
    for part, digest in benchmark.parts().items():
        digests = {DEFINITION: digest}
        for setting, code in benchmark.code_of_parts.get(part, {}).items():
            digests |= code_digests(setting, code.modules)
        found[part_key(name, part)] = Input(digests=digests)
    return found


def _of_defences(config: ConditionConfig, is_loaded: bool) -> dict[str, str]:
    """A defence that was stored with no digests gets them once it is loaded."""
    digests: dict[str, str] = {}
    for key, name in config.function_names.items():
        modules = config.code.get(key) or (Code.read(name).modules if is_loaded else {})
        if shipped := published_defences.digest(name):
            modules = {published_defences.__name__: shipped}
        digests |= code_digests(key, modules)
    return digests


def _policy_texts(manifest: Manifest) -> dict[str, str]:
    return {
        policy_key(condition, benchmark): policy.text
        for condition, by_benchmark in manifest.policies.items()
        for benchmark, policy in by_benchmark.items()
    }


def _policy_difference(key: str, old: str, new: str) -> str:
    diff = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm=""))
    lines = [line for line in diff[2:] if not line.startswith("@")]
    return "\n    ".join([f"{key}:", *lines[:_MOST_LINES]])


def _setting_differences(key: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from _setting_differences(f"{key}.{name}", old.get(name), new.get(name))
    elif old != new:
        yield f"{key}: was {_shown(old)}, now {_shown(new)}"


def _shown(value: Any) -> str:
    return "the default" if value is None else json.dumps(value, ensure_ascii=False)[:200]
