"""A model's entry in a config, and the model that may be nested in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pairbench.adapters import registry
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.settings import Place, validate
from pairbench.records.roles import AGENTS_MODEL, SUCCESSOR
from pairbench.records.source import LiveSource, ModelSource, SourceConfig

OWN_AGENT = "agent"


def nested_key(entry: Any) -> str:
    """The key under which a model's entry may hold another. A plug-in may have a setting called `model`."""
    return AGENTS_MODEL if OWN_AGENT in sources_in(entry) else SUCCESSOR


@dataclass(frozen=True)
class Model:
    """A model's entry: the source that it names, and that source's settings."""

    source: str
    config: SourceConfig

    @classmethod
    def parse(cls, entry: Any, place: Place, path: Sequence[str], live: bool = False) -> "Model":
        where, sources = f"{place(path)}: {'.'.join(path)}", registry.registered(registry.MODELS)
        named = sources_in(entry)
        if not named and isinstance(entry, dict) and entry:
            raise InputError(f"{where}: {unknown('model source', next(iter(entry)), sources)}")
        if len(named) != 1:
            raise InputError(f"{where}: needs exactly one of the keys {', '.join(sources)}")
        source = registry.source_class(named[0])
        if live and not issubclass(source, LiveSource):
            raise InputError(f"{where}: must be a live model, such as {{litellm: gpt-5.4}}")
        return cls(named[0], validate(source.Config, entry, place, path))

    @property
    def has_secrets(self) -> bool:
        """Whether something of it is left out when it is stored."""
        return type(self.config).model_validate(self.stored()) != self.config

    def build(self, role: str) -> ModelSource:
        return registry.source_class(self.source)(role, self.config)

    def stored(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", exclude_none=True)


def sources_in(entry: Any) -> list[str]:
    """The keys of a model's entry that name a source. A valid entry has exactly one."""
    keys = entry if isinstance(entry, dict) else ()
    return [key for key in keys if key in registry.registered(registry.MODELS)]


def split_off(entry: Any, key: str) -> tuple[Any, Any]:
    """An entry without the model nested in it under `key`, and that model's entry."""
    if not isinstance(entry, dict):
        return entry, None
    return {name: value for name, value in entry.items() if name != key}, entry.get(key)
