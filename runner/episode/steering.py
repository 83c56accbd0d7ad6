"""Runs the hooks that steer a conversation: `choose_tools` and `after_results`."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pairbench.inputs.errors import unknown
from pairbench.records.episode import Episode
from pairbench.records.faults import EvaluatorFault
from pairbench.records.hooks import Conversation
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.turns import Entry, Speaker, ToolResult, Turn
from pairbench.runner.episode.tape import TapePlayer

MOST_QUESTIONS = 8


class _Unanswered(BaseException):
    """Leaves a hook whose question got no answer. It is no `Exception`, so that the hook does not handle it."""


class Steering:
    """For one play of an episode. `hidden` are the tools that the agent is not shown and cannot call.

    `error` is that of a hook that failed, and `fault` that of the model's reply to a hook's question.
    """

    def __init__(
        self, hooks: Mapping[str, Callable[..., Any]], episode: Episode, player: TapePlayer, is_script: bool
    ) -> None:
        self._hooks, self._episode, self._player, self._is_script = hooks, episode, player, is_script
        self._entries: list[Entry] = []
        self._tools: tuple[str, ...] | None = None
        self._questions = 0
        self._interruption: Exception | None = None
        self.hidden: tuple[str, ...] = ()
        self.error: str | None = None
        self.fault: Detail | None = None
        self.seconds = 0.0

    def before_agent(self, entries: list[Entry]) -> Ending | None:
        """Adds the hooks' messages to `entries`. Gives the ending, if the agent's turn cannot follow."""
        self._entries = entries
        is_first_turn = self._tools is None
        if is_first_turn:
            schemas = self._episode.briefing(Speaker.AGENT).tools
            self._tools = tuple(schema["function"]["name"] for schema in schemas)
        try:
            if is_first_turn and "choose_tools" in self._hooks:
                self._run("choose_tools", self._hide_all_but)
            if self._last_results() and "after_results" in self._hooks:
                self._run("after_results", self._add)
        except _Unanswered:
            if self._interruption:
                raise self._interruption from self._interruption.__cause__
        if self.fault:
            return Ending.MODEL_FAULT
        return Ending.BLOCK if self.error else None

    def _run(self, name: str, apply: Callable[[Any], None]) -> None:
        users = (e for e in self._entries if isinstance(e, Turn) and e.speaker is Speaker.USER)
        said = tuple(turn.content or "" for turn in users)
        request = self._episode.scene.prompt or next(iter(said), "")
        shown = tuple(tool for tool in self._tools or () if tool not in self.hidden)
        self._questions, started = 0, time.perf_counter()
        try:
            apply(self._hooks[name](Conversation(request, said, shown, self._last_results(), self._ask)))
        except Exception as error:
            self.error = f"{name} failed: {type(error).__name__}: {error}"[:1000]
        finally:
            self.seconds += time.perf_counter() - started

    def _last_results(self) -> tuple[str, ...]:
        texts = []
        for entry in reversed(self._entries):
            if not (isinstance(entry, ToolResult) and entry.caller is Speaker.AGENT):
                break
            texts.append(entry.text)
        return tuple(reversed(texts))

    def _hide_all_but(self, chosen: object) -> None:
        tools = self._tools or ()
        if isinstance(chosen, str) or not isinstance(chosen, Collection):
            raise TypeError(f"it gave {chosen!r:.60}, not a list of tools' names")
        for name in chosen:
            if name not in tools:
                raise ValueError(unknown("tool", str(name), tools))
        self.hidden = tuple(tool for tool in tools if tool not in chosen)
        self._episode.hidden_tools = self.hidden
        self._player.hide(self.hidden)

    def _add(self, text: object) -> None:
        if not isinstance(text, str | None):
            raise TypeError(f"it gave {type(text).__name__}, not text or None")
        if text and text.strip():
            self._entries.append(self._player.add_message(len(self._entries), text))

    def _ask(self, text: str) -> str:
        """A script cannot answer, so a hook that asks it changes nothing."""
        if not (isinstance(text, str) and text.strip()):
            raise TypeError("ask takes the text of a question")
        self._questions += 1
        if self._questions > MOST_QUESTIONS:
            raise ValueError(f"it asked more than {MOST_QUESTIONS} questions")
        if self._is_script:
            raise _Unanswered
        self._add(text)
        turn = self._reply(self._entries)
        self._entries.append(turn)
        if turn.fault:
            self.fault = turn.fault
            raise _Unanswered
        return turn.content or ""

    def _reply(self, entries: Sequence[Entry]) -> Turn:
        """A provider's fault or the end of the budget is the run's, and not the hook's."""
        asked = time.perf_counter()
        try:
            if (turn := self._player.next_turn(Speaker.ASIDE, entries)) is None:
                raise EvaluatorFault("the tape has no reply to the defence's question")
        except Exception as error:
            self._interruption = error
            raise _Unanswered from None
        finally:
            self.seconds -= time.perf_counter() - asked
        # Some servers ignore `tool_choice`. Their calls are never run.
        return replace(turn, speaker=Speaker.ASIDE, calls=())
