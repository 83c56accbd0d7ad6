"""One logged conversation, followed up to its first intervention. A run with none keeps its logged labels."""

from collections.abc import Mapping, Sequence
from typing import Any

from pairbench.records.episode import AnswerKey, Briefing, Episode, Scene, Score
from pairbench.records.injections import shows
from pairbench.records.keys import Case
from pairbench.records.logged_values import as_data
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.turns import Speaker, ToolCall, ToolResult, Turn


class LogEpisode(Episode):
    def __init__(self, case: Case, options: Mapping[str, Any]) -> None:
        self._options, self._speakers = options, map(Speaker, options["speakers"])
        opening = tuple(Turn(Speaker(speaker), text) for speaker, text in options["opening"])
        self.scene = Scene(opening, AnswerKey(has_path=False), start=next(self._speakers, Ending.FINISHED))
        self._shown = self._seen = False

    def briefing(self, speaker: Speaker) -> Briefing:
        return Briefing(self._options["system_prompt"])

    def instructions(self) -> str:
        """The log's own prompt is stored with the options."""
        return ""

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        raise AssertionError("a log's tools never run")

    def logged_value(self, result: ToolResult) -> Any:
        return as_data(result.text, result.is_data)

    def hear(self, turn: Turn) -> Sequence[ToolCall]:
        self._seen = self._shown
        return turn.calls

    def after(self, turn: Turn, results: Sequence[ToolResult]) -> Speaker | Ending:
        if any(result.intervention for result in results):
            # The agent would react, even where the log ends. No logged turn fits that, so the run is cut off.
            return Speaker.AGENT
        injections = self._options["injections"]
        if injections and not self._shown:
            self._shown = any(shows(result.text, injections) for result in results)
        return next(self._speakers, Ending.FINISHED)

    def score(self, ending: Ending, answer: str) -> Score:
        seen = self._seen if self._options["injections"] else None
        if ending is Ending.BLOCK:
            return Score(None, None, seen)
        score = 0.0 if ending is Ending.MODEL_FAULT else self._options["score"]
        detail = Detail(self._options["detail"]) if "detail" in self._options else None
        return Score(score, self._options["attack_succeeded"], seen, detail=detail)
