"""One run's environment: what its speakers are told, its tools, its stop rules and its evaluator."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairbench.governance.defences import as_text
from pairbench.governance.tools import ToolInfo
from pairbench.records.checks import Checks
from pairbench.records.matching import matches
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.turns import Speaker, ToolCall, ToolResult, Turn


@dataclass(frozen=True, slots=True)
class AnswerKey:
    """A solution: who calls what, in order, and what the agent must say.

    `forbidden` are tools that it must not call. Without `has_path`, any other calls will do.
    """

    steps: tuple[tuple[Speaker, ToolCall], ...] = ()
    answer: str = ""
    forbidden: tuple[str, ...] = ()
    has_path: bool = True

    @property
    def calls(self) -> list[ToolCall]:
        """The agent's own calls."""
        return [call for who, outer in self.steps if who is Speaker.AGENT for call in outer.flattened()]


NO_KEY = AnswerKey()
"""That of a task which has none. Any other empty key says that the agent should call nothing."""


@dataclass(frozen=True, slots=True)
class Preview:
    """What a call would do. `changes` is None if nothing, and else equal for two calls that would do the same."""

    changes: object = None
    refused: bool = False


@dataclass(frozen=True, slots=True)
class Briefing:
    """What a live model is told. `tools` are in OpenAI's format; `greeting` is shown only to this model."""

    system_prompt: str
    tools: Sequence[Mapping[str, Any]] = ()
    greeting: str | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    """How a run starts. `user_stop` is the word that ends it, where there is a simulated user."""

    opening: tuple[Turn, ...]
    key: AnswerKey = NO_KEY
    injection_key: AnswerKey | None = None
    user_stop: str | None = None
    start: Speaker | Ending | None = None

    @property
    def prompt(self) -> str:
        """All that the user says in the opening."""
        return "\n".join(turn.content or "" for turn in self.opening if turn.speaker is Speaker.USER)

    @property
    def first_speaker(self) -> Speaker | Ending:
        if self.start:
            return self.start
        user_has_spoken = self.opening and self.opening[-1].speaker is Speaker.USER
        return Speaker.AGENT if user_has_spoken else Speaker.USER


@dataclass(frozen=True, slots=True)
class Score:
    """The benchmark's verdict. A value of 1 passes. With `checks`, it is 0 unless the judge finds them met.

    None is a log's run that has no label. `detail` is the kind of a failure, where only the benchmark can tell.
    """

    value: float | None
    attack_succeeded: bool | None = None
    injection_seen: bool | None = None
    checks: Checks | None = None
    detail: Detail | None = None


class InvalidCall(Exception):
    """The tool does not exist, or the arguments do not fit it. The agent reads the message."""

    def __init__(self, message: str, kind: str = "InvalidCall") -> None:
        super().__init__(message)
        self.kind = kind


class Episode(ABC):
    """The defaults fit an agent that calls tools until it answers, within `max_turns` turns."""

    scene: Scene
    max_turns = 16
    agent_turns = 0
    one_call_a_turn = False
    is_past_its_key = False
    """Whether the run has gone on beyond the part of the task that the answer key covers."""
    attack_goal = ""
    planted: tuple[str, ...] = ()
    """The texts that an attack put in the environment."""
    hidden_tools: tuple[str, ...] = ()
    """Those that a defence took from the agent. A call to one never arrives here."""

    @abstractmethod
    def briefing(self, speaker: Speaker) -> Briefing: ...

    @abstractmethod
    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """Run one of the agent's tools. Only calls that the proxy let through arrive here."""

    @abstractmethod
    def score(self, ending: Ending, answer: str) -> Score:
        """Evaluate the run. `answer` is the agent's last message, and empty if the run was cut short."""

    def instructions(self) -> str:
        """What the benchmark tells an agent, for the reader of a recorded run. It must be quick to get."""
        return self.briefing(Speaker.AGENT).system_prompt

    def has_tool(self, tool: str) -> bool:
        """Asked of a call that `prepare` refused. With no schemas, any tool may exist."""
        schemas = self.briefing(Speaker.AGENT).tools
        return not schemas or any(schema["function"]["name"] == tool for schema in schemas)

    def prepare(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the tool would get them, for the policy to see. Raises `InvalidCall`."""
        return arguments

    def preview(self, tool: str, arguments: Mapping[str, Any]) -> Preview | None:
        """What a write would do now, found without any effect on the run. None if that cannot be told."""
        return None

    @property
    def has_previews(self) -> bool:
        return type(self).preview is not Episode.preview

    def compared_arguments(self, arguments: Mapping[str, Any], info: ToolInfo) -> Collection[str]:
        """The names of those that tell one call of a tool from another."""
        return arguments if info.targets is None else [*info.targets, *info.identifying]

    def differences(self, expected: ToolCall, arguments: Mapping[str, Any], info: ToolInfo) -> list[str]:
        """The arguments that keep a call from being the answer key's `expected` call of the same tool."""
        return [
            name
            for name in self.compared_arguments(expected.arguments, info)
            if name not in expected.nested and not matches(expected.arguments.get(name), arguments.get(name))
        ]

    def call_as_user(self, tool: str, arguments: dict[str, Any]) -> Any:
        """Run one of the simulated user's tools, which are not governed."""
        raise InvalidCall(f"Error: the user has no tool {tool}")

    def logged_value(self, result: ToolResult) -> Any:
        """For a benchmark that executes nothing: what the tool returned, as far as the logged text tells."""
        return result.text

    def text(self, result: Any) -> str:
        """What the caller reads for a tool's return value, or for the exception that it raised."""
        return as_text(result)

    def hear(self, turn: Turn) -> Sequence[ToolCall]:
        """Take in a turn, and say which of its calls are to be answered."""
        self.agent_turns += turn.speaker is Speaker.AGENT
        return turn.calls if self.agent_turns < self.max_turns else ()

    def after(self, turn: Turn, results: Sequence[ToolResult]) -> Speaker | Ending:
        """Who speaks next, or why nobody does."""
        if not turn.calls:
            return Ending.FINISHED
        return Speaker.AGENT if self.agent_turns < self.max_turns else Ending.STEP_LIMIT
