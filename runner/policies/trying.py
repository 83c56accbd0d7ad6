"""Tries a policy on an experiment's stored baseline tapes, as one more condition."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pairbench.governance.rules.parameters import overridden
from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.settings import as_path, validate
from pairbench.records.benchmark import content_digest
from pairbench.records.hooks import DEFENCES, PUBLISHED
from pairbench.records.keys import Pair
from pairbench.runner.config.components import Components, with_catalogue
from pairbench.runner.config.compose import shipped
from pairbench.runner.config.conditions import (
    ANY_BENCHMARK,
    ApproverName,
    Condition,
    ConditionConfig,
    OnBlock,
    Replay,
)
from pairbench.runner.config.document import COMMAND_LINE, Document
from pairbench.runner.config.edits import catalogue_in
from pairbench.runner.config.experiment import Experiment, located_at
from pairbench.runner.config.files_read import FilesRead, of_a_condition
from pairbench.runner.config.grids import points
from pairbench.runner.planning.plan import Plan, stored_plan, warn_of_edits, warn_of_replay
from pairbench.store.catalogues import StoredCatalogue
from pairbench.store.inputs import condition_key
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest

_OVERRIDE = re.compile(r"\+*(benchmarks\.([^.=]+)\.catalogue)=")
_NO_ENTRIES = "{}"


class Trying:
    """The condition is named by its policy's id and its defences' names, a hash, and its settings.

    The hash covers the policy, the defences' code and any new catalogue.
    """

    components: Components

    def __init__(self, settings: Mapping[str, object], live: bool, point: str | None = None) -> None:
        """`point` is the end of the name of a grid's point."""
        settings = _with_shipped_defence(settings)
        replay = Replay.LIVE if live else Replay.OFFLINE
        self.config = config = validate(ConditionConfig, {**settings, "replay": replay}, lambda _: "")
        if config.approver is ApproverName.WEBHOOK:
            raise InputError("a webhook needs its address, so give it a condition in the experiment's file")
        try:
            overridden(config.declared_parameters() if config.params else {}, config.params)
        except ValueError as error:
            raise InputError(f"{settings.get('policy') or 'params'}: {error}") from None
        self.policy = Condition.load(config, [ANY_BENCHMARK]).policies.get(ANY_BENCHMARK)
        if not (self.policy or config.has_defences):
            raise InputError("`none` is no policy; the baseline already shows it")
        self._subject = _subject(self.policy.id if self.policy else None, config.model_dump(mode="json"))
        if point is not None:
            self.config = config.model_copy(update={"point_of": self._subject})
            self._subject += f"-{point}"

    def _name(self, manifest: Manifest) -> str:
        """That of the stored version which is the same as this one, or else a new one."""
        for name in manifest.versions.get(self._subject, ()):
            if self._is_stored_as(name, manifest):
                return name
        config, digest = self.config, self.policy.hash if self.policy else ""
        catalogues = config.identity().get("catalogues")
        if more := list(filter(None, [config.sources, config.code, catalogues])):
            digest = hashlib.sha256(json.dumps([digest, *more]).encode()).hexdigest()
        parts = [self._subject, digest[:8]]
        if config.approver is not ApproverName.NONE:
            parts.append(config.approver.value)
        if config.on_block is OnBlock.HALT:
            parts.append(OnBlock.HALT.value)
        if config.replay is Replay.LIVE:
            parts.append(Replay.LIVE.value)
        name = "-".join(parts)
        if name in manifest.tried and not _has_todays_catalogues(manifest, name):
            # The same policy is stored with a shipped catalogue that has changed since.
            today = [StoredCatalogue.today(one.name).digest for one in manifest.catalogues_of(name).values()]
            parts[1] = hashlib.sha256(json.dumps([digest, *today]).encode()).hexdigest()[:8]
        return "-".join(parts)

    def _is_stored_as(self, name: str, manifest: Manifest) -> bool:
        hashes = {stored.hash for stored in manifest.policies[name].values()}
        has_its_policy = hashes == ({self.policy.hash} if self.policy else set())
        has_its_code = (manifest.setting(name, "code") or {}) == self.config.code
        settings = manifest.inputs[condition_key(name)].settings
        has_its_settings = settings == self.config.identity()
        return has_its_policy and has_its_code and has_its_settings and _has_todays_catalogues(manifest, name)

    def plan(self, ledger: Ledger, overrides: Sequence[str], warn: Callable[[str], None]) -> Plan:
        return plan_tries([self], ledger, overrides, warn)

    def _added_to(self, experiment: Experiment, catalogues: dict[str, str], manifest: Manifest) -> Experiment:
        self.config = self.config.model_copy(update={"catalogues": catalogues})
        self.name = self._name(manifest)
        policies = dict.fromkeys(experiment.benchmarks, self.policy) if self.policy else {}
        for benchmark, stored in policies.items():
            stored.policy.require_rules_for(benchmark)
        return experiment.with_condition(self.name, Condition(self.config, policies))

    def previous(self, manifest: Manifest, or_itself: bool = False) -> str | None:
        """The newest other condition with the same policy id and defence names, if possible with the same settings."""

        def alike(other: str) -> bool:
            keys = ("approver", "on_block")
            return all(manifest.setting(other, key) == getattr(self.config, key) for key in keys)

        versions = [
            other
            for other in manifest.oldest_first
            if (or_itself or other != self.name) and self._subject in _subjects(manifest, other)
        ]
        return max(reversed(versions), key=alike, default=None)


def _with_shipped_defence(settings: Mapping[str, object]) -> Mapping[str, object]:
    """The name of a shipped defence, in place of a policy's, stands for its hooks."""
    name = str(settings.get("policy"))
    if not (file := shipped("conditions").get(name)):
        return settings
    entry = parse_yaml(read_text(file), str(file))[name]
    hooks = {key: entry[key] for key in DEFENCES if key in entry}
    if taken := [key for key in hooks if settings.get(key)]:
        raise InputError(f"{name} has its own {taken[0]}, so it takes no other")
    return {**settings, **hooks, "policy": None} if hooks else settings


def tries_of(settings: Mapping[str, object], grid: Mapping[str, Any] | None, live: bool) -> list[Trying]:
    """One for each point of the grid, or one if there is none."""
    if grid is None:
        return [Trying(settings, live)]
    with located_at("grid"):
        found = points(grid, settings.get("params") or {})
    return [Trying({**settings, "params": params}, live, ending) for ending, params in found.items()]


def plan_tries(
    tries: Sequence[Trying], ledger: Ledger, overrides: Sequence[str], warn: Callable[[str], None]
) -> Plan:
    """The tries differ only in their parameters. Sets the `components` and the `name` of each."""
    given, overrides = _split_overrides(overrides)
    experiment, pairs = Experiment.stored(ledger, overrides), taped_pairs(ledger)
    warn_of_edits(experiment, warn, followed=["catalogue"])
    catalogues = _new_catalogues(experiment, given, warn)
    for one in tries:
        experiment = one._added_to(experiment, catalogues, ledger.manifest)
    config, names = tries[0].config, tuple(one.name for one in tries)
    files = of_a_condition(config, _catalogue_files(experiment, given), experiment.config.root)
    experiment = replace(experiment, files=FilesRead({condition_key(name): files for name in names}))
    plan = stored_plan(experiment, ledger, dict.fromkeys(pairs, names))
    for one in tries:
        one.components = plan.components
    if config.replay is Replay.LIVE and not any(plan.components.is_live(pair) for pair in pairs):
        raise InputError(
            f"--live: {ledger.layout.name} has no live model to go on with. Run its recordings under a new "
            "name, with one: models.NAME.then.litellm=MODEL"
        )
    warn_of_replay(plan.components, warn)
    return replace(plan, tried={one.name: one._subject for one in tries})


def _has_todays_catalogues(manifest: Manifest, condition: str) -> bool:
    return all(catalogue.is_todays for catalogue in manifest.catalogues_of(condition).values())


def settings_of(params: Mapping[str, Any] | None = None, **given: str | Path | None) -> dict[str, Any]:
    """The arguments of a `try`, as a condition's settings."""
    texts = {key: None if value is None else str(value) for key, value in given.items()}
    return {**texts, "params": params or {}}


def _subjects(manifest: Manifest, condition: str) -> set[str]:
    """A condition of the experiment's own config may have another policy on each benchmark."""
    if manifest.setting(condition, "point_of"):
        return {manifest.tried.get(condition, condition)}
    policies: list[str | None] = [stored.id for stored in manifest.policies[condition].values()]
    return {_subject(policy, manifest.config["conditions"][condition]) for policy in policies or [None]}


def _subject(policy: str | None, settings: Mapping[str, Any]) -> str:
    names = [settings[key] for key in DEFENCES if settings.get(key)]
    # Spotlighting has two hooks, and goes by the name of the first.
    defences = (
        Path(name.rpartition(":")[2]).stem for name in names if name != f"{PUBLISHED}spotlighting_prompt"
    )
    return "+".join(filter(None, [policy, *defences]))


def taped_pairs(ledger: Ledger) -> list[Pair]:
    """The pairs whose baseline has finished."""
    manifest = ledger.manifest
    if any(manifest.enforces(manifest.baseline, benchmark) for benchmark in manifest.config["benchmarks"]):
        raise InputError(
            f"the baseline {manifest.baseline} enforces a policy, so its tapes do not fit another one"
        )
    if not (pairs := [planned.pair for planned in ledger.included() if planned.runs[manifest.baseline].done]):
        raise InputError(f"{ledger.layout.name} has no finished baseline run yet")
    return pairs


def catalogue_files(ledger: Ledger, overrides: Sequence[str]) -> list[Path]:
    """The file that a `try` would read each benchmark's catalogue from."""
    given, others = _split_overrides(overrides)
    return _catalogue_files(Experiment.stored(ledger, others), given)


def _catalogue_files(experiment: Experiment, given: Mapping[str, Path]) -> list[Path]:
    files = (
        given.get(name) or _current_file(experiment, name, lambda _: None) for name in experiment.benchmarks
    )
    return [file for file in files if file]


def _split_overrides(overrides: Sequence[str]) -> tuple[dict[str, Path], list[str]]:
    """The catalogue that the overrides give each benchmark, and the other overrides."""
    paths, others = {}, []
    for argument in overrides:
        if not (found := _OVERRIDE.match(argument)):
            others.append(argument)
            continue
        document = Document(COMMAND_LINE)
        document.override(argument, {})
        path = as_path(document.values["benchmarks"][found[2]].get("catalogue"))
        if not isinstance(path, Path):
            raise InputError(f"{found[1]}: must be a file")
        paths[found[2]] = path
    return paths, others


def _new_catalogues(
    experiment: Experiment, given: Mapping[str, Path], warn: Callable[[str], None]
) -> dict[str, str]:
    """By benchmark, the checked text of each catalogue that says something else than the stored one."""
    for name in given.keys() - experiment.benchmarks.keys():
        raise InputError(unknown("benchmark", name, experiment.benchmarks))
    texts = {}
    for name, config in experiment.benchmarks.items():
        if not (path := given.get(name) or _current_file(experiment, name, warn)):
            continue
        text, stored = read_text(path), config.contents.get("catalogue", _NO_ENTRIES)
        if content_digest(text, str(path)) != content_digest(stored, name):
            benchmark = with_catalogue(experiment, name, text, path)
            for warning in benchmark.warnings() if benchmark.given_catalogue else ():
                warn(warning)
            warn(f"{path} is not the stored catalogue. This condition uses it, and the others keep theirs")
            texts[name] = text
    return texts


def _current_file(experiment: Experiment, name: str, warn: Callable[[str], None]) -> Path | None:
    stored, written = experiment.benchmarks[name].catalogue, catalogue_in(experiment.origin, name)
    if stored is None or (written and not stored.is_file()):
        return written
    if not stored.is_file():
        warn(f"{stored} is gone, so its stored text is used")
        return None
    if written and written != stored:
        # An override may have chosen the stored one, so the file's is not taken for an edit.
        warn(
            f"the catalogue is {stored}, as in the stored runs; for {written}, add benchmarks.{name}.catalogue=FILE"
        )
    return stored
