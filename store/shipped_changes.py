"""Says where an experiment's conditions keep a shipped policy or catalogue that has changed since."""

from collections.abc import Iterable

from pairbench.governance.shipped import shipped_policy
from pairbench.store.manifest import Manifest


def shipped_changes(manifest: Manifest, conditions: Iterable[str] | None = None) -> list[str]:
    """One message, or none. With no `conditions`, it is about all but the earlier versions of a tried one."""
    if conditions is None:
        earlier = {name for names in manifest.versions.values() for name in names[:-1]}
        conditions = (name for name in manifest.config["conditions"] if name not in earlier)
    changes = {name: found for name in conditions if (found := _changes(manifest, name))}
    if not changes:
        return []
    changed = dict.fromkeys(change for found in changes.values() for change in found)
    text = (
        f"What pairbench ships has changed since the first run of {', '.join(changes)}: {', '.join(changed)}. "
        "Those conditions keep what they ran with."
    )
    if trusting := [name for name in changes if trusts_undeclared(manifest, name)]:
        text += (
            f" The results of {', '.join(trusting)} trust result fields that no `free_text` declared, "
            "which a proxy would not."
        )
    if manifest.arms:
        return [f"{text} For today's, run the arms under new names."]
    command = f"pairbench try {manifest.name} POLICY"
    return [f"{text} For today's, run the experiment under a new name, or use `{command}`."]


def trusts_undeclared(manifest: Manifest, condition: str) -> bool:
    """Whether its decisions may rest on fields that were trusted by default."""
    for benchmark, catalogue in manifest.catalogues_of(condition).items():
        stored = manifest.policies.get(condition, {}).get(benchmark)
        policy_reads = stored is not None and (stored.policy.reads_origins or stored.policy.reads_seen)
        if "free_text" in catalogue.defaults and (policy_reads or _has_functions(manifest, condition)):
            return True
    return False


def _has_functions(manifest: Manifest, condition: str) -> bool:
    return bool(manifest.setting(condition, "check") or manifest.setting(condition, "on_result"))


def _changes(manifest: Manifest, condition: str) -> list[str]:
    found, policies = [], manifest.policies.get(condition, {})
    references = manifest.setting(condition, "policy") or {}
    for benchmark, stored in policies.items():
        name = references.get(benchmark, references.get("default"))
        if (today := shipped_policy(name)) and today.hash != stored.hash:
            found.append(f"the policy {name}")
    for benchmark, catalogue in manifest.catalogues_of(condition).items():
        is_governed = benchmark in policies or _has_functions(manifest, condition)
        if is_governed and not catalogue.is_todays:
            found.append(f"the catalogue of {benchmark}" if catalogue.name else "a catalogue's defaults")
    return found
