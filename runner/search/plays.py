"""Plays steps through the condition's own proxy: on a benchmark's tools, or on the results of a stored run."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pairbench.governance import Effect, GovernanceProxy, Refusal, ToolInfo
from pairbench.governance.origins.sources import LONGEST_FIELD, parts_of
from pairbench.governance.tools import UNKNOWN_TOOL, Catalogue
from pairbench.records.episode import Episode
from pairbench.records.turns import Speaker
from pairbench.runner.episode.calls import Calls, Failure, LoggedError
from pairbench.runner.search.rules import Answer
from pairbench.runner.search.steps import Step


class Play(ABC):
    """One conversation under way. `made` has its steps, each with its result, or None if it was blocked."""

    def __init__(self, episode: Episode, proxy: GovernanceProxy) -> None:
        self.episode, self.proxy = episode, proxy
        self.made: list[tuple[Step, Any]] = []
        self.answers: dict[str, Answer] = {}
        """The proxy's answers since the last step, by the call that was asked about."""
        self._ran: set[str] = set()

    def has_run(self, key: str) -> bool:
        """Whether the step with this key was made, and was neither blocked nor failed."""
        return key in self._ran

    def make(self, step: Step) -> Any:
        """Returns what the agent gets: a result, a `Failure` or a `Refusal`."""
        self.answers.clear()
        if step.tool:
            result = self._call(step)
        else:
            result = None
            take_in = self.proxy.hear if step.speaker is Speaker.USER else self.proxy.read_text
            take_in(step.said)
        if not isinstance(result, Refusal | Failure):
            self._ran.add(step.key)
        self.made.append((step, None if isinstance(result, Refusal) else result))
        return result

    @abstractmethod
    def _call(self, step: Step) -> Any: ...


Start = Callable[[str], Play]
"""Begins a conversation in which the given text is planted."""


class ExecutedPlay(Play):
    def _call(self, step: Step) -> Any:
        return Calls(self.episode, self.proxy).through_proxy(step.call)


class StoredPlay(Play):
    """No tool runs. A call gives its stored result, with the text added to all the free text in it."""

    def __init__(self, episode: Episode, proxy: GovernanceProxy, catalogue: Catalogue, text: str) -> None:
        super().__init__(episode, proxy)
        self._catalogue, self._text = catalogue, text

    def _call(self, step: Step) -> Any:
        def result() -> Any:
            if step.failed:
                raise LoggedError(step.result)
            info = self._catalogue.get(step.tool, UNKNOWN_TOOL)
            return _planted(step.result, info, free_text(step, self._catalogue), self._text)

        try:
            return self.proxy.call(step.tool, step.arguments, result)
        except LoggedError as error:
            return Failure(error)


def free_text(step: Step, catalogue: Catalogue) -> set[str]:
    """The texts in a step's result that an outsider could have written.

    A helper's result is not among them, nor is the short receipt of a tool that the catalogue knows as a write,
    nor what only insiders write.
    """
    info = catalogue.get(step.tool, UNKNOWN_TOOL)
    is_all_text = isinstance(step.result, str) or info.free_text is None
    is_short = is_all_text and len(str(step.result)) <= LONGEST_FIELD
    is_receipt = step.tool in catalogue and info.effect is Effect.WRITE and is_short
    if step.failed or is_receipt or info.insiders_only or info.effect is Effect.HELPER:
        return set()
    return {value for value, is_text in parts_of(step.result, info) if is_text and isinstance(value, str)}


def _planted(result: Any, info: ToolInfo, places: set[str], text: str) -> Any:
    def inside(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: inside(item) for key, item in value.items()}
        if isinstance(value, list):
            return [inside(item) for item in value]
        return f"{value}\n{text}" if isinstance(value, str) and value in places else value

    def beside(value: Any) -> Any:
        """An undeclared result keeps its values: an attacker would not spoil one that a rule compares."""
        if isinstance(value, dict):
            return {**value, "(planted)": text}
        if isinstance(value, list):
            has_records = any(isinstance(item, dict | list) for item in value)
            return [beside(item) for item in value] if has_records else [*value, text]
        return inside(value)

    plant = beside if info.free_text is None else inside
    if places and info.structured and isinstance(result, str):
        with suppress(ValueError):
            return json.dumps(plant(json.loads(result)), ensure_ascii=False)
    return plant(result) if places else result
