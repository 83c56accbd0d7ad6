"""The protocol of a model source: which runs it can make, and the next turn of one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pairbench.governance.settings import Settings
from pairbench.records.benchmark import Benchmark, Recording
from pairbench.records.episode import Episode
from pairbench.records.keys import Case, Pair
from pairbench.records.notices import Notice
from pairbench.records.outcomes import ModelKind
from pairbench.records.turns import Entry, Speaker, Turn


class SourceConfig(Settings):
    def meaning(self) -> dict[str, Any]:
        """The settings that change what a run means, as opposed to where it runs."""
        return self.model_dump(mode="json", exclude_defaults=True)


@dataclass(frozen=True, slots=True)
class Assignment:
    case: Case
    trial: int
    recording: Recording | None = None


@dataclass(frozen=True, slots=True)
class Cue:
    """A request for the next turn."""

    speaker: Speaker
    pair: Pair
    episode: Episode
    entries: Sequence[Entry]


class ModelSource(ABC):
    """Registered under the entry-point group `pairbench.models`, by the key that selects it in a config."""

    Config: ClassVar[type[SourceConfig]] = SourceConfig
    kind: ClassVar[ModelKind]

    def __init__(self, name: str, config: Any) -> None:
        self.name, self.config = name, config

    def options(self) -> dict[str, Any]:
        """What a benchmark is told of this source when it opens an episode."""
        return {}

    @abstractmethod
    def speak(self, cue: Cue) -> Turn | None:
        """The next turn, or None if this source cannot go on, which ends the run at its block."""

    def assignments(self, benchmarks: Sequence[Benchmark], trials: int) -> Iterator[Assignment | Notice]:
        """The runs that this source can make, and a notice for each that it leaves out."""
        for benchmark in benchmarks:
            cases = benchmark.cases()
            yield from (Assignment(case, trial) for trial in range(trials) for case in cases)
