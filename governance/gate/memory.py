"""Turns messages and results into what rules know: origins, `seen` and `history`."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pairbench.governance.gate.call_state import CallState
from pairbench.governance.gate.decider import NO_POLICY_DECISION, Decider
from pairbench.governance.origins.sources import MESSAGE, parts_of
from pairbench.governance.tools import UNKNOWN_TOOL, Effect, ToolInfo
from pairbench.governance.values import Snapshot

_A_READ = ToolInfo(effect=Effect.READ)


class Memory:
    """It keeps only what the policy reads, or everything if a defence is `in_python`. The caller holds the lock."""

    def __init__(self, decider: Decider, info: Callable[[str], ToolInfo], in_python: bool) -> None:
        self._decider, self._info = decider, info
        policy = decider.policy
        self._traces_origins = in_python or bool(policy and policy.reads_origins)
        self._keeps_results = in_python or bool(policy and policy.reads_results)
        self._notes_free_text = in_python or bool(policy and policy.reads_seen)
        self.reads_results = self._traces_origins or self._keeps_results or self._notes_free_text
        self.steps = 0

    def next_step(self) -> int:
        self.steps += 1
        return self.steps - 1

    def new_state(self, step: int, tool: str, arguments: Mapping[str, Any]) -> CallState:
        info = self._info(tool)
        state = CallState(step, tool, info, arguments, NO_POLICY_DECISION, time.perf_counter())
        state.returned = [] if self._keeps_results else None
        return state

    def hear(self, text: str) -> None:
        self._decider.sources.hear(text)
        # A turn in which the user only calls a tool has no text, and neither has a task with no prompt.
        if text:
            self._decider.said = text

    def read_text(self, text: str) -> None:
        self._read_free_text(text, MESSAGE, self.steps)

    def read_part(self, state: CallState, part: Any) -> None:
        """A copy of a result, of an item of a stream, or of a part of an MCP result."""
        seen = self._decider.seen
        if self._notes_free_text and not seen["free_text"]:
            seen["free_text"] = _holds_free_text(part, state.info)
        if state.info.insiders_only:
            self._decider.insider_tools.add(state.tool)
        self._trace(state.tool, state.info, state.arguments, part, state.step)

    def keep_value(self, state: CallState, value: Any) -> None:
        """What rules see as the call's `result`."""
        self.note_private(state)
        if state.returned is None:
            return
        if state.info.structured and isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = Snapshot(json.loads(value)).value
        state.returned.append(value)

    def start(self, state: CallState) -> None:
        self._decider.history.start(state.step, state.summary())

    def end(self, state: CallState) -> None:
        if state.executed:
            self.note_private(state)
            if state.error_type is not None:
                self.assume_the_worst(state)
            elif state.returned:
                self._decider.records.add(state.tool, state.returned, state.info.free_text)
        self._decider.history.end(state.step, state.summary())

    def end_unrun(self, state: CallState, blocked: bool) -> None:
        """Ends a logged call that its own proxy did not run."""
        self._decider.history.withdraw(state.step)
        self._decider.history.end(state.step, state.summary() | {"blocked": blocked})

    def assume_the_worst(self, state: CallState) -> None:
        """A call that failed, or whose end is unknown, may have written its arguments and quoted anything."""
        self.note_private(state)
        if state.info.effect is Effect.WRITE:
            self._trace(state.tool, UNKNOWN_TOOL, state.arguments, None, state.step)
        self._read_free_text(state.output.error or "", state.tool, state.step)

    def note_private(self, state: CallState) -> None:
        if state.info.private:
            self._decider.seen["private"] = True

    def _read_free_text(self, text: str, source: str, step: int) -> None:
        self._decider.seen["free_text"] = True
        # With its line break it is no field, and in a list it is no document that the user pointed to.
        self._trace(source, _A_READ, {}, [f"{text}\n"], step)

    def _trace(self, tool: str, info: ToolInfo, arguments: Mapping[str, Any], result: Any, step: int) -> None:
        if self._traces_origins:
            try:
                self._decider.sources.read(tool, info, arguments, result, step)
            except (ValueError, TypeError, RecursionError):
                # A result that cannot be read gives no later argument an origin, and may have said anything.
                self._decider.sources.has_read_free_text = True


def _holds_free_text(result: Any, info: ToolInfo) -> bool:
    try:
        return any(is_text and value != "" for value, is_text in parts_of(result, info))
    except RecursionError:
        return True
