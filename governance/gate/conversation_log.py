"""Appends what a proxy sees to a file that the benchmark `logs` reads, and takes in what other proxies appended."""

import copy
import json
import logging
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pairbench.governance.gate.call_state import CallState, Output
from pairbench.governance.gate.log_file import LogFile
from pairbench.governance.gate.memory import Memory
from pairbench.governance.gate.recall import Recall
from pairbench.inputs.errors import InputError
from pairbench.inputs.openai_format import openai_call


class ConversationLog:
    """Once it is made, `memory` holds the conversation so far, and `task` the keys that it was given before.

    The caller holds the proxy's lock.
    """

    def __init__(
        self, path: str | Path, conversation: str, is_new: bool, task: dict[str, Any], memory: Memory
    ) -> None:
        self._conversation, self._task = conversation, task
        self._prefix = f"call_{uuid.uuid4().hex[:8]}_"
        self.recall = Recall(memory)
        try:
            self._file = LogFile(Path(path).expanduser().absolute(), conversation, is_new)
            earlier = self._file.new_lines()
        except OSError as error:
            raise InputError(f"log: {path}: {error.strerror}") from error
        self.recall.take_in(earlier)
        # The task waits for the first event: a conversation with no message cannot be read.
        self._waiting: list[dict[str, Any]] = [{"task": copy.deepcopy(task)}] if task and not earlier else []
        self._logged_task = copy.deepcopy(self.recall.task if earlier else task)
        for key, value in self.recall.task.items():
            if key == "prompt" or key not in task:
                task[key] = value

    @contextmanager
    def up_to_date(self) -> Iterator[None]:
        """Takes in what other proxies have added, and keeps them from deciding until the block ends."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._file.locked())
                self.recall.take_in(self._file.new_lines())
            except OSError:
                logging.getLogger(__name__).exception("%s could not be read", self._file.path)
            yield

    def user(self, text: str, is_prompt: bool) -> None:
        """The first prompt needs no mark, as the task holds it."""
        event: dict[str, Any] = {"message": {"role": "user", "content": text}}
        if is_prompt and not self._waiting:
            event["is_prompt"] = True
        if text.strip():
            self.write(event)

    def other(self, text: str, has_step: bool) -> None:
        event: dict[str, Any] = {"message": {"role": "other", "content": text}}
        if has_step:
            event["has_step"] = True
        self.write(event)

    def call(self, state: CallState) -> None:
        call = openai_call(f"{self._prefix}{state.step}", state.tool, state.arguments, ensure_ascii=False)
        event: dict[str, Any] = {"message": {"role": "assistant", "content": None, "tool_calls": [call]}}
        if state.cause or not state.runnable:
            event["may_run"] = False
        if self._task != self._logged_task:
            self._logged_task = event["changed_task"] = copy.deepcopy(self._task)
        self.write(event)

    def result(self, state: CallState) -> None:
        """`decision` and `rule` are for people. A replay decides anew."""
        output = state.output
        value = _as_one(output.parts if output.error is None else [*output.parts, output.error])
        message = {
            "role": "tool",
            "tool_call_id": f"{self._prefix}{state.step}",
            "content": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
            "is_error": state.error_type is not None or not state.executed,
            "ran": state.executed,
            "is_data": not isinstance(value, str),
        }
        event: dict[str, Any] = {
            "message": message,
            "decision": state.decision.action,
            "rule": state.decision.rule_id,
        }
        if not state.executed:
            event["blocked"] = state.cause is not None
        elif output != Output.of(value, failed=state.error_type is not None):
            event["as_read"] = vars(output)
        self.write(event)

    def write(self, event: dict[str, Any]) -> None:
        """A fault is logged: raising it would hide what a tool did."""
        events, self._waiting = [*self._waiting, event], []
        lines = [json.dumps({"conversation": self._conversation, **one}) + "\n" for one in events]
        try:
            self._file.append([line.encode() for line in lines])
        except OSError:
            logging.getLogger(__name__).exception("an event could not be added to %s", self._file.path)


def _as_one(parts: list[Any]) -> Any:
    """The parts of a stream or of an MCP result. With a line break, a text among data stays free text."""
    if all(isinstance(part, str) for part in parts):
        return "\n".join(parts)
    return parts[0] if len(parts) == 1 else [f"{part}\n" if isinstance(part, str) else part for part in parts]
