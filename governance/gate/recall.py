"""Takes the events that other proxies logged into this proxy's memory. No call is decided again."""

import json
from typing import Any

from pairbench.governance.gate.call_state import CallState, Output
from pairbench.governance.gate.memory import Memory
from pairbench.governance.policy import Action


class Recall:
    """`task` is the logged task. `is_damaged` says that an event was lost."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.task: dict[str, Any] = {}
        self._last_prompt: str | None = None
        self._last_said: str | None = None
        self.is_damaged = False
        self._unanswered: dict[str, CallState] = {}

    def is_repeat(self, prompt: str) -> bool:
        """Whether a new proxy's prompt is no new message. An older one is new: a user can say "no" twice."""
        return prompt in (self._last_said, self._last_prompt or self.task.get("prompt"))

    def take_in(self, lines: list[bytes]) -> None:
        for line in lines:
            try:
                self._event(json.loads(line))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                self.is_damaged = True
        for state in self._unanswered.values() if lines else ():
            if state.executed:
                self._memory.assume_the_worst(state)

    def _event(self, event: dict[str, Any]) -> None:
        if task := event.get("task") or event.get("changed_task"):
            first_prompt = {"prompt": self.task["prompt"]} if "prompt" in self.task else {}
            self.task = task | first_prompt
        if "message" not in event and event.keys() & {"task", "success", "attack_succeeded"}:
            return
        message = event["message"]
        match message["role"]:
            case "user":
                self._last_said = message["content"]
                if event.get("is_prompt"):
                    self._last_prompt = message["content"]
                self._memory.hear(message["content"])
            case "other":
                if event.get("has_step"):
                    self._memory.next_step()
                self._memory.read_text(message["content"])
            case "assistant":
                for call in message["tool_calls"]:
                    self._call(call, event.get("may_run", True))
            case "tool":
                self._result(message, event)
            case role:
                raise ValueError(f"the proxy writes no message with the role {role!r}")

    def _call(self, call: dict[str, Any], may_run: bool) -> None:
        """Until its result is logged, a call counts as running: it may have succeeded, and it may have failed."""
        function = call["function"]
        arguments = dict(json.loads(function["arguments"]))
        state = self._memory.new_state(self._memory.next_step(), function["name"], arguments)
        self._unanswered[call["id"]] = state
        if may_run:
            state.executed = True
            self._memory.start(state)

    def _result(self, message: dict[str, Any], event: dict[str, Any]) -> None:
        state = self._unanswered.pop(message["tool_call_id"])
        state.executed = message["ran"]
        if not state.executed:
            self._memory.end_unrun(state, blocked=event.get("blocked", event["decision"] != Action.ALLOW))
            return
        content, failed = message["content"], message["is_error"]
        if "as_read" in event:
            output = Output(**event["as_read"])
        else:
            output = Output.of(json.loads(content) if message["is_data"] and not failed else content, failed)
        for part in output.parts:
            self._memory.read_part(state, part)
        for value in output.values:
            self._memory.keep_value(state, value)
        state.output.error = output.error
        state.error_type = "LoggedError" if failed else None
        self._memory.end(state)
