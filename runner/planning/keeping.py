"""A stored condition keeps the shipped policy and catalogue that it ran with, whatever is shipped today."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pairbench.governance.shipped import shipped_policy
from pairbench.records.benchmark import content_digest
from pairbench.runner.config.conditions import Condition, ConditionConfig
from pairbench.runner.config.experiment import Experiment
from pairbench.store.manifest import Manifest


def with_stored_versions(experiment: Experiment, stored: Manifest) -> Experiment:
    """A condition gets today's catalogue once its policy or the user's catalogue is another."""
    conditions = dict(experiment.conditions)
    for name in conditions.keys() & stored.config["conditions"].keys():
        conditions[name] = _kept(experiment, name, stored)
    return replace(experiment, conditions=conditions)


def has_same_catalogue(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether the `contents` of two configs of a benchmark have the same catalogue of the user's."""
    first, second = (content_digest(one.get("catalogue", "{}"), "a catalogue") for one in (old, new))
    return first == second


def _kept(experiment: Experiment, name: str, stored: Manifest) -> Condition:
    condition, old_policies = experiment.conditions[name], stored.policies.get(name, {})
    old_config = ConditionConfig.model_construct(policy=stored.setting(name, "policy"))
    policies, catalogues = dict(condition.policies), {}
    for benchmark, old in old_policies.items():
        reference = condition.config.reference(benchmark)
        if benchmark in policies and reference == old_config.reference(benchmark):
            today = shipped_policy(reference)
            if today and today.hash != old.hash:
                policies[benchmark] = old
    for benchmark, catalogue in stored.catalogues_of(name).items():
        if benchmark not in experiment.benchmarks:
            continue
        was, now = old_policies.get(benchmark), policies.get(benchmark)
        has_same_policy = (was and was.hash) == (now and now.hash)
        old_contents = stored.config["benchmarks"][benchmark].get("contents", {})
        if has_same_policy and has_same_catalogue(old_contents, experiment.benchmarks[benchmark].contents):
            catalogues[benchmark] = catalogue
    return replace(condition, policies=policies, catalogues=catalogues)
