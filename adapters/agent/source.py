"""The model source `agent`: a Python function with its own loop."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import Field

from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import PythonName, load_function, without_folder
from pairbench.records.outcomes import ModelKind
from pairbench.records.source import Cue, ModelSource, SourceConfig


class AgentConfig(SourceConfig):
    """`timeout` is how many seconds the agent may take between one request, tool call or reply and the next."""

    agent: PythonName
    timeout: float = Field(300, gt=0)
    max_model_calls: int = Field(200, ge=1)

    WHERE = frozenset({"timeout"})

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "agent": without_folder(self.agent)}


class AgentSource(ModelSource):
    Config = AgentConfig
    kind = ModelKind.LIVE
    config: AgentConfig
    code: Code | None = None
    """Set once the function is loaded."""

    @cached_property
    def function(self) -> Callable[..., Any]:
        return self.load()

    def load(self) -> Callable[..., Any]:
        """Raises `InputError` unless the config names a function that takes a task."""
        function = load_function(self.config.agent, "task")
        self.code = Code.read(self.config.agent)
        return function

    def options(self) -> dict[str, Any]:
        """For an agent with no `model`. Each of its calls then counts as a turn, so AgentDojo's cap is raised."""
        return {"turns": 64}

    def speak(self, cue: Cue) -> None:
        """Outside a sweep, as in a rescore, the agent is never run."""
