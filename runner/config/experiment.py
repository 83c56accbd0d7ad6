"""A checked experiment: everything needed to make any of its runs, in this process or another."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from pairbench.adapters import registry
from pairbench.governance.rules.parameters import overridden
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.settings import Choice, FilePath, Place, Settings, Text, validate
from pairbench.records.benchmark import BenchmarkConfig
from pairbench.records.findings import ATTACKER
from pairbench.records.keys import POOLED
from pairbench.records.outcomes import ModelKind
from pairbench.records.roles import (
    AGENTS_MODEL,
    JUDGE,
    SUCCESSOR,
    USER,
    agent_role,
    agents_model_role,
    successor_role,
    user_role,
)
from pairbench.records.source import PLANNER
from pairbench.runner.config.compose import compose, find
from pairbench.runner.config.conditions import ANY_BENCHMARK, Condition, ConditionConfig
from pairbench.runner.config.document import Document, EntryKeys
from pairbench.runner.config.edits import follow_edits, origin_of, refuse_unused
from pairbench.runner.config.files_read import FilesRead, files_read
from pairbench.runner.config.plan_file import PlanFile
from pairbench.runner.config.roles import OWN_AGENT, Model, nested_key, split_off
from pairbench.store.catalogues import StoredCatalogue
from pairbench.store.journal import PlannerReply
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Origin, StoredPolicy, refuse_comparison


class Pairing(Choice):
    COUPLED = "coupled"
    INDEPENDENT = "independent"


class Backend(Choice):
    LOCAL = "local"
    DASK = "dask"


class ExperimentConfig(Settings):
    name: Text
    root: FilePath = Field(default_factory=Path.cwd)
    benchmarks: dict[str, Any]
    models: dict[str, Any]
    conditions: dict[str, ConditionConfig]
    judge: dict[str, Any] | None = None
    planner: dict[str, Any] | None = None
    baseline: Text = "C0"
    pairing: Pairing = Pairing.COUPLED
    trials: int = Field(1, ge=1, le=10_000)
    seed: int = Field(0, ge=0)
    batch_size: int = Field(120, ge=1)
    workers: int = Field(8, ge=1, le=1024)
    backend: Backend = Backend.LOCAL
    scheduler: str | None = None
    retries: int = Field(4, ge=0, le=100)
    max_cost_usd: float | None = Field(None, ge=0)

    WHERE = frozenset({"workers", "backend", "scheduler", "retries", "max_cost_usd"})


@dataclass(frozen=True)
class Experiment:
    """`roles` holds every model by its path in the config. `source` names the config in errors.

    `plans` has a live planner's replies so far, by the digest of what it was shown. `files` are those that this
    command has read, and so none for a stored experiment.
    """

    config: ExperimentConfig
    benchmarks: Mapping[str, BenchmarkConfig]
    models: tuple[str, ...]
    roles: Mapping[str, Model]
    conditions: Mapping[str, Condition]
    source: str
    origin: Origin | None
    plan_file: PlanFile | None = None
    plans: dict[str, PlannerReply] = field(default_factory=dict)
    files: FilesRead = field(default_factory=FilesRead)

    @classmethod
    def load(
        cls,
        experiment: str | Path | Mapping[str, Any] = "reference",
        overrides: Sequence[str] = (),
        root: str | Path | None = None,
    ) -> "Experiment":
        """A YAML file, its content as a dict, or a shipped experiment. The `key=value` overrides come last."""
        given = experiment if isinstance(experiment, Mapping) else find(experiment)
        rooted = overrides if root is None else [f"root={Path(root).expanduser().absolute()}", *overrides]
        document = compose(given, rooted, lambda document: _entry_keys(document, overrides))
        origin = origin_of(given, document.values, ExperimentConfig) if isinstance(given, Path) else None
        loaded = cls.checked(document, {}, origin)
        config = loaded.config
        return replace(loaded, files=files_read(document, ExperimentConfig, config.conditions, config.root))

    @classmethod
    def stored(cls, ledger: Ledger, overrides: Sequence[str] = ()) -> "Experiment":
        """An experiment as its manifest has it, with the policies and catalogues that it ran under."""
        layout, manifest = ledger.layout, ledger.manifest
        refuse_comparison(layout, manifest)
        if manifest.imported:
            raise InputError(f"{layout.name} was imported, so it has no runs to play")
        document = Document(str(layout.manifest))
        document.values.update(copy.deepcopy(manifest.config))
        if origin := manifest.origin:
            follow_edits(document, origin, ExperimentConfig)
            origin = origin_of(Path(origin.file), manifest.config, ExperimentConfig)
        document.values.update(name=layout.name, root=str(layout.root))
        for argument in overrides:
            before = copy.deepcopy(document.values)
            document.override(argument, _entry_keys(document, overrides))
            refuse_unused(before, document.values)
        experiment = cls.checked(document, manifest.policies, origin)
        catalogues = {name: manifest.catalogues_of(name) for name in experiment.conditions}
        return replace(experiment.with_catalogues(catalogues), plans=dict(ledger.journal.plans))

    @classmethod
    def checked(
        cls, document: Document, policies: Mapping[str, Mapping[str, StoredPolicy]], origin: Origin | None
    ) -> "Experiment":
        place = document.place
        config = validate(ExperimentConfig, document.values, place)
        _check_names(config, place)
        benchmarks, roles = _benchmarks(config.benchmarks, place)
        roles |= _models(config.models, place)
        if config.judge is not None:
            roles[JUDGE] = Model.parse(config.judge, place, [JUDGE], live=True)
        plan_file = None
        if config.planner is not None and "file" in config.planner:
            plan_file = validate(PlanFile, config.planner, place, [PLANNER])
        elif config.planner is not None:
            roles[PLANNER] = Model.parse(config.planner, place, [PLANNER], live=True)
        conditions = {}
        for name in sorted(config.conditions, key=lambda name: name != config.baseline):
            settings = config.conditions[name]
            if name not in policies:
                _check_parameters(name, settings, place)
            with located_at(f"{place(['conditions', name, 'policy'])}: conditions.{name}"):
                if name in policies:
                    conditions[name] = Condition.stored(settings, policies[name], benchmarks)
                else:
                    conditions[name] = Condition.load(settings, benchmarks)
        # The raw entries may hold an API key. From here on only their checked forms exist.
        bare = config.model_copy(update={"benchmarks": {}, "models": {}, JUDGE: None, PLANNER: None})
        return cls(bare, benchmarks, tuple(config.models), roles, conditions, place([]), origin, plan_file)

    def with_condition(self, name: str, condition: Condition) -> "Experiment":
        config = self.config.model_copy(
            update={"conditions": {**self.config.conditions, name: condition.config}}
        )
        return replace(self, config=config, conditions={**self.conditions, name: condition})

    def with_catalogues(self, catalogues: Mapping[str, Mapping[str, StoredCatalogue]]) -> "Experiment":
        """`catalogues` is by condition, then benchmark."""
        conditions = {
            name: replace(one, catalogues=catalogues[name]) for name, one in self.conditions.items()
        }
        return replace(self, conditions=conditions)

    def with_planner_of(self, other: "Experiment") -> "Experiment":
        roles = {name: role for name, role in other.roles.items() if name == PLANNER}
        return replace(self, roles={**self.roles, **roles}, plan_file=other.plan_file, plans=other.plans)

    @property
    def has_planner(self) -> bool:
        return PLANNER in self.roles or self.plan_file is not None

    def needs_plan(self, condition: str, benchmark: str) -> bool:
        """A Python check or filter may read the plan too, so it gets one if there is a planner."""
        found = self.conditions[condition]
        policy = found.policies.get(benchmark)
        has_functions = found.config.check or found.config.on_result
        return self.has_planner and bool(has_functions or (policy and policy.reads_plan))

    @property
    def layout(self) -> Layout:
        return Layout(self.config.name, self.config.root)

    def resolved(self) -> dict[str, Any]:
        """The config with every default filled in and no secret, as the manifest stores it."""

        def with_role(key: str, role: str) -> dict[str, Any]:
            return {key: self.roles[role].stored()} if role in self.roles else {}

        return {
            **self.config.model_dump(mode="json", exclude={"root", PLANNER}),
            **with_role(JUDGE, JUDGE),
            **with_role(PLANNER, PLANNER),
            **({PLANNER: self.plan_file.model_dump(mode="json")} if self.plan_file else {}),
            "benchmarks": {
                name: entry.model_dump(mode="json") | with_role(USER, user_role(name))
                for name, entry in self.benchmarks.items()
            },
            "models": {
                name: self.roles[agent_role(name)].stored()
                | with_role(SUCCESSOR, successor_role(name))
                | with_role(AGENTS_MODEL, agents_model_role(name))
                for name in self.models
            },
        }


def _check_names(config: ExperimentConfig, place: Place) -> None:
    with located_at(place(["name"])):
        Layout(config.name, config.root)
    for group in ("benchmarks", "models"):
        if not getattr(config, group):
            raise InputError(f"{place([group])}: {group}: name at least one")
    if config.backend is Backend.DASK and not config.scheduler:
        raise InputError(f"{place(['backend'])}: backend: dask needs `scheduler: ADDRESS`")
    if config.scheduler and "backend" not in config.model_fields_set:
        raise InputError(f"{place(['scheduler'])}: scheduler: needs `backend: dask`")
    if POOLED in config.models:
        raise InputError(f"{place(['models', POOLED])}: models: {POOLED!r} is the name of pooled rows")
    valid = [ANY_BENCHMARK, *registry.registered(registry.BENCHMARKS), *config.benchmarks]
    for condition, settings in config.conditions.items():
        for name in settings.policy.keys() - valid:
            raise InputError(
                f"{place(['conditions', condition, 'policy'])}: conditions.{condition}.policy: "
                f"{unknown('benchmark', name, dict.fromkeys(valid))}; a policy's rules go in a file of their own"
            )
    if ATTACKER in config.models:
        raise InputError(
            f"{place(['models', ATTACKER])}: models: {ATTACKER!r} names the runs that `attack` makes"
        )
    if config.baseline not in config.conditions:
        raise InputError(
            f"{place(['baseline'])}: baseline: {unknown('condition', config.baseline, config.conditions)}"
        )
    if config.conditions[config.baseline].replay:
        raise InputError(f"{place(['conditions', config.baseline])}: the baseline has no tape to replay")


def _check_parameters(name: str, settings: ConditionConfig, place: Place) -> None:
    if not settings.params:
        return
    with located_at(f"{place(['conditions', name, 'policy'])}: conditions.{name}"):
        defaults = settings.declared_parameters()
    for key, value in settings.params.items():
        try:
            overridden(defaults, {key: value})
        except ValueError as error:
            where = place(["conditions", name, "params", key])
            raise InputError(f"{where}: conditions.{settings.point_of or name}: {error}") from None


def _benchmarks(
    entries: Mapping[str, Any], place: Place
) -> tuple[dict[str, BenchmarkConfig], dict[str, Model]]:
    configs, users = {}, {}
    for name, whole in entries.items():
        path = ["benchmarks", name]
        with located_at(place(path)):
            benchmark = registry.benchmark_class(
                name, whole.get("benchmark") if isinstance(whole, dict) else None
            )
        entry, user = split_off(whole, USER) if benchmark.has_user else (whole, None)
        configs[name] = validate(benchmark.Config, {} if entry is None else entry, place, path)
        if user is not None:
            users[user_role(name)] = Model.parse(user, place, [*path, USER], live=True)
    return configs, users


def _models(entries: Mapping[str, Any], place: Place) -> dict[str, Model]:
    roles = {}
    for name, whole in entries.items():
        path = ["models", name]
        entry, nested = split_off(whole, key := nested_key(whole))
        model = roles[agent_role(name)] = Model.parse(entry, place, path)
        if nested is not None and model.source == OWN_AGENT:
            inner = roles[agents_model_role(name)] = Model.parse(nested, place, [*path, key], live=True)
            if not getattr(registry.source_class(inner.source), "takes_chat", False):
                raise InputError(
                    f"{place([*path, key])}: models.{name}: {inner.source} cannot serve an agent"
                )
        elif nested is not None:
            if registry.source_class(model.source).kind is not ModelKind.RECORDED:
                raise InputError(f"{place([*path, SUCCESSOR])}: models.{name}: only a recording takes `then`")
            roles[successor_role(name)] = Model.parse(nested, place, [*path, SUCCESSOR], live=True)
    return roles


def _entry_keys(document: Document, overrides: Sequence[str]) -> EntryKeys:
    """Only a source that the models or overrides mention is asked for its settings, as that imports it."""
    sources = registry.registered(registry.MODELS)
    mentioned = sources.keys() & re.findall(r"[\w-]+", f"{document.values.get('models')} {overrides}")
    settings = (key for source in mentioned for key in registry.source_class(source).Config.model_fields)
    nested = {SUCCESSOR, AGENTS_MODEL} if OWN_AGENT in mentioned else {SUCCESSOR}
    return {"models": {*sources, *nested, *settings}, "conditions": {*ConditionConfig.model_fields, "grid"}}


@contextmanager
def located_at(where: str) -> Iterator[None]:
    """Put a place before the message of any bad input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
