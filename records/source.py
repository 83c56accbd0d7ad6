"""The protocol of a model source: which runs it can make, and the next turn of one."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import Field

from pairbench.inputs.settings import Settings
from pairbench.records.benchmark import Benchmark, Recording
from pairbench.records.episode import Briefing, Episode
from pairbench.records.keys import Case, Pair
from pairbench.records.notices import Notice
from pairbench.records.outcomes import ModelKind
from pairbench.records.turns import Entry, Speaker, Turn

SAMPLING = (
    *("temperature", "top_p", "max_tokens", "seed", "stop"),
    *("reasoning_effort", "thinking", "parallel_tool_calls"),
)
"""The settings of a live model that change what it samples."""
PLANNER = "planner"
"""The role of the model that says which tools a request needs."""


class SourceConfig(Settings):
    def identity(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(self.WHERE), exclude_defaults=True)


class Price(Settings):
    """Dollars per million tokens. With no rate of its own, a cached token costs what other input does."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)

    def of(self, input_tokens: int, output_tokens: int, read: int = 0, written: int = 0) -> float:
        """`input_tokens` includes those `read` from the provider's cache, and those `written` to it."""
        return (
            self.input * max(input_tokens - read - written, 0)
            + (self.input if self.cache_read is None else self.cache_read) * read
            + (self.input if self.cache_write is None else self.cache_write) * written
            + self.output * output_tokens
        ) / 1e6


class LiveConfig(SourceConfig):
    concurrency: int | None = Field(None, ge=1)
    requests_per_minute: float | None = Field(None, gt=0)
    price: Price | None = None
    preflight: bool = True

    WHERE = frozenset({"concurrency", "requests_per_minute", "price", "preflight"})


@dataclass(frozen=True, slots=True)
class Trial:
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


@dataclass(frozen=True, slots=True)
class Chat:
    """An own agent's request, in OpenAI's format."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    params: dict[str, Any]

    @property
    def system_prompt(self) -> str:
        given = (m.get("content") for m in self.messages if m.get("role") in ("system", "developer"))
        parts = (part for one in given for part in (one if isinstance(one, list) else [one]))
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        return "\n\n".join(text for text in texts if isinstance(text, str))

    @property
    def digest(self) -> str:
        parts = json.dumps([self.messages, self.tools, self.params], sort_keys=True)
        return hashlib.sha256(parts.encode()).hexdigest()[:24]


@dataclass(frozen=True, slots=True)
class Request:
    """What a live model gets: no answer key, and nothing of the environment.

    With a `chat`, that is what to send, and `entries` are the model's earlier replies in the run.
    """

    briefing: Briefing
    entries: Sequence[Entry]
    speaker: Speaker = Speaker.AGENT
    trial: int = 0
    chat: Chat | None = None
    may_call: bool = True
    """If not, the model sees its tools and must answer in words."""


class ModelSource(ABC):
    """Registered under the entry-point group `pairbench.models`, by the key that selects it in a config."""

    Config: ClassVar[type[SourceConfig]] = SourceConfig
    kind: ClassVar[ModelKind]
    packages: ClassVar[tuple[str, ...]] = ()

    def __init__(self, name: str, config: Any) -> None:
        self.name, self.config = name, config

    def options(self) -> dict[str, Any]:
        """What a benchmark is told of this source when it opens an episode."""
        return {}

    def warnings(self) -> Sequence[str]:
        """What the user should hear before this source is asked for anything."""
        return ()

    @abstractmethod
    def speak(self, cue: Cue) -> Turn | None:
        """The next turn, or None if this source cannot go on, which ends the run at its block."""

    def trials(self, benchmarks: Sequence[Benchmark], trials: int) -> Iterator[Trial | Notice]:
        """The runs that this source can make, and a notice for each that it leaves out."""
        for benchmark in benchmarks:
            cases = benchmark.cases()
            yield from (Trial(case, trial) for trial in range(trials) for case in cases)


class LiveSource(ModelSource):
    """A model that is asked for each turn. The runner adds limits, retries, the budget and the log."""

    Config: ClassVar[type[SourceConfig]] = LiveConfig
    kind = ModelKind.LIVE
    takes_chat: ClassVar[bool] = False
    """Whether it sends a request's `chat`, and so can be an own agent's model."""

    @abstractmethod
    def reply(self, request: Request) -> Turn:
        """One request, not retried. Raises `InfraFault` or `SetupFault`; its own failure is a turn's `fault`."""

    def price(self) -> Price | None:
        price: Price | None = self.config.price
        return price

    def speak(self, cue: Cue) -> None:
        """Outside a sweep's budget and log, as in a rescore, a live model is never called."""
