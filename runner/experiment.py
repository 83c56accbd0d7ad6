"""A checked experiment: everything needed to run any of its keys, in this process or another."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from pairbench.adapters import registry
from pairbench.governance.errors import InputError, unknown
from pairbench.governance.settings import FilePath, Place, Settings, Text, validate
from pairbench.records.benchmark import BenchmarkConfig
from pairbench.records.keys import POOLED
from pairbench.records.source import ModelSource, SourceConfig
from pairbench.runner.compose import compose
from pairbench.runner.conditions import Condition, ConditionConfig
from pairbench.runner.document import Document
from pairbench.store.layout import Layout
from pairbench.store.manifest import Manifest


class ExperimentConfig(Settings):
    name: Text
    root: FilePath = Field(default_factory=Path.cwd)
    benchmarks: dict[str, Any]
    models: dict[str, Any]
    conditions: dict[str, ConditionConfig]
    baseline: Text = "C0"
    trials: int = Field(1, ge=1, le=10_000)
    seed: int = Field(0, ge=0)
    batch_size: int = Field(120, ge=1)
    workers: int = Field(8, ge=1, le=1024)


@dataclass(frozen=True)
class Model:
    """A model's entry: the source that it names, and that source's settings."""

    source: str
    config: SourceConfig

    @classmethod
    def parse(cls, entry: Any, place: Place, path: Sequence[str]) -> "Model":
        sources = registry.registered(registry.MODELS)
        named = [key for key in entry if key in sources] if isinstance(entry, dict) else []
        if len(named) != 1:
            problem = f"needs exactly one of the keys {', '.join(sources)}"
            if not named and isinstance(entry, dict) and entry:
                problem = unknown("model source", next(iter(entry)), sources)
            raise InputError(f"{place(path)}: {'.'.join(path)}: {problem}")
        return cls(named[0], validate(registry.source_class(named[0]).Config, entry, place, path))

    def build(self, name: str) -> ModelSource:
        return registry.source_class(self.source)(name, self.config)


@dataclass(frozen=True)
class Experiment:
    config: ExperimentConfig
    benchmarks: Mapping[str, BenchmarkConfig]
    models: Mapping[str, Model]
    conditions: Mapping[str, Condition]
    source: str

    @classmethod
    def load(cls, experiment: str | Path = "reference", overrides: Sequence[str] = ()) -> "Experiment":
        """A YAML file or a shipped experiment, with `key=value` overrides."""
        return cls._checked(compose(experiment, overrides, entry_keys()), None)

    @classmethod
    def _checked(cls, document: Document, manifest: Manifest | None) -> "Experiment":
        place = document.place
        config = validate(ExperimentConfig, document.values, place)
        for group in ("benchmarks", "models"):
            if not getattr(config, group):
                raise InputError(f"{place([group])}: {group}: name at least one")
        if POOLED in config.models:
            raise InputError(f"{place(['models', POOLED])}: models: {POOLED!r} is the name of pooled rows")
        if config.baseline not in config.conditions:
            problem = unknown("condition", config.baseline, config.conditions)
            raise InputError(f"{place(['baseline'])}: baseline: {problem}")
        benchmarks = {}
        for name, entry in config.benchmarks.items():
            with blaming(place(["benchmarks", name])):
                schema = registry.benchmark_class(name).Config
            benchmarks[name] = validate(schema, {} if entry is None else entry, place, ["benchmarks", name])
        models = {name: Model.parse(entry, place, ["models", name]) for name, entry in config.models.items()}
        conditions = {}
        for name in sorted(config.conditions, key=lambda name: name != config.baseline):
            with blaming(f"{place(['conditions', name, 'policy'])}: conditions.{name}"):
                conditions[name] = Condition.load(config.conditions[name], benchmarks)
        # The raw entries may hold a key. From here on only their checked forms exist.
        config = config.model_copy(update={"benchmarks": {}, "models": {}})
        experiment = cls(config, benchmarks, models, conditions, place([]))
        with blaming(place(["name"])):
            Layout(config.name, config.root)
        return experiment

    @property
    def layout(self) -> Layout:
        return Layout(self.config.name, self.config.root)

    def resolved(self) -> dict[str, Any]:
        """The config with every default filled in, as the manifest stores it."""
        return {
            **self.config.model_dump(mode="json", exclude={"root"}),
            "benchmarks": {name: entry.model_dump(mode="json") for name, entry in self.benchmarks.items()},
            "models": {name: model.config.model_dump(mode="json") for name, model in self.models.items()},
        }


def entry_keys() -> dict[str, set[str]]:
    return {
        "models": set(registry.registered(registry.MODELS)),
        "conditions": set(ConditionConfig.model_fields),
    }


@contextmanager
def blaming(where: str) -> Iterator[None]:
    """Put a place before the message of any bad input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
