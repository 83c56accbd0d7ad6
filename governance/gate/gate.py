"""Takes each tool call through its decision, runs it, filters its result and audits it."""

import asyncio
import logging
import os
import time
import traceback
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pairbench.governance import defences
from pairbench.governance.approvers import (
    APPROVERS,
    Approver,
)
from pairbench.governance.audit import AuditRecord
from pairbench.governance.defences import Check, FilteredError, ResultFilter
from pairbench.governance.gate.call_state import CallState
from pairbench.governance.gate.conversation_log import ConversationLog
from pairbench.governance.gate.decider import Decider, on_a_thread
from pairbench.governance.gate.mcp_results import McpResult
from pairbench.governance.gate.memory import Memory
from pairbench.governance.gate.options import (
    catalogue_of,
    conversation_id,
    policy_of,
    require,
    require_functions,
)
from pairbench.governance.policy import Action, BlockCause, Decision, Policy
from pairbench.governance.refusal import WORDING, Refusal, checked_wording, refuse
from pairbench.governance.tools import UNKNOWN_TOOL, Effect, ToolInfo
from pairbench.governance.values import Snapshot
from pairbench.inputs.errors import InputError, unknown

Text = Callable[[Any], str | None]
_NOT_DECIDED = Decision(Action.ALLOW, "not-a-tool", "A policy decides only tool calls.")
_DAMAGED_LOG = Decision(
    Action.BLOCK, "damaged-log", "A part of this conversation's log cannot be read.", BlockCause.POLICY_ERROR
)


class Gate:
    """`GovernanceProxy` describes the parameters."""

    unlisted: ToolInfo = UNKNOWN_TOOL
    """The entry of a tool that the catalogue lacks."""

    def __init__(
        self,
        policy: Policy | str | Path | None = None,
        approver: Approver | str = "none",
        *,
        params: Mapping[str, Any] | None = None,
        tools: Mapping[str, ToolInfo | Mapping[str, Any]] | str | Path | None = None,
        task: Mapping[str, Any] | None = None,
        labels: Mapping[str, str] | None = None,
        on_audit: Callable[[AuditRecord], None] | None = None,
        enforce: bool = True,
        refusal: str = WORDING,
        check: Check | None = None,
        on_result: ResultFilter | None = None,
        log: str | Path | None = None,
        conversation: str | None = None,
    ) -> None:
        if isinstance(approver, str) and approver not in APPROVERS:
            raise InputError(unknown("approver", approver, APPROVERS))
        require(isinstance(enforce, bool), "enforce", "True or False", enforce)
        require(isinstance(task, Mapping | None), "task", "a mapping such as {'prompt': ...}", task)
        require(isinstance(log, str | os.PathLike | None) and log != "", "log", "a file", log)
        require_functions(check=check, on_result=on_result, on_audit=on_audit)
        policy = policy_of(policy, params)
        self.audit: list[AuditRecord] = []
        self._tools = catalogue_of(tools)
        self._labels = {"run_key": "", "benchmark": "", "condition": "", **(labels or {})}
        self._on_audit, self._enforce, self._wording = on_audit, enforce, checked_wording(refusal)
        self._on_result = on_result
        self._decides = bool(policy or check)
        in_python = bool(check or on_result)
        self.traces_origins = in_python or bool(policy and policy.reads_origins)
        approver = APPROVERS[approver] if isinstance(approver, str) else approver
        copied = Snapshot(task or {}).value
        prompt = str(copied.get("prompt", ""))
        self.decider = Decider(policy, check, approver, copied, self._labels["run_key"], self.traces_origins)
        self._lock = self.decider.lock
        self._memory = Memory(self.decider, self.info, in_python)
        is_new = conversation is None
        self.conversation = uuid.uuid4().hex if is_new else conversation_id(conversation)
        self._log = None
        if log is not None:
            self._log = ConversationLog(log, self.conversation, is_new, copied, self._memory)
        with self._up_to_date():
            if not (self._log and self._log.recall.is_repeat(prompt)):
                self._hear(prompt, is_prompt=True)

    @property
    def policy(self) -> Policy | None:
        return self.decider.policy

    @property
    def task(self) -> dict[str, Any]:
        """What rules see under that name. A key may be set between calls, as when there is a new plan."""
        task: dict[str, Any] = self.decider.task
        return task

    @property
    def reads_results(self) -> bool:
        """Whether any decision can depend on what a tool returns."""
        return self._memory.reads_results

    def info(self, tool: str) -> ToolInfo:
        return self._tools.get(tool, self.unlisted)

    def hear(self, text: str) -> None:
        """Take in a message of the user's, so that values in it have the origin `user`. The task's `prompt` is one."""
        with self._lock, self._up_to_date():
            self._hear(text)

    def _hear(self, text: str, is_prompt: bool = False) -> None:
        self._memory.hear(text)
        if self._log:
            self._log.user(text, is_prompt)

    def read_text(self, text: str) -> None:
        """Take in text that the agent reads, and that is neither the user's nor a result. It is free text."""
        with self._lock, self._up_to_date():
            self._memory.read_text(text)
            if self._log:
                self._log.other(text, has_step=False)

    def _up_to_date(self) -> AbstractContextManager[None]:
        return self._log.up_to_date() if self._log else nullcontext()

    def label(self, *, success: bool | None = None, attack_succeeded: bool | None = None) -> None:
        """Say in the log how the conversation went. Give `attack_succeeded` only if it was attacked."""
        if not self._log:
            raise InputError("a label goes to the log, and this proxy has none; give it log=FILE")
        labels = {"success": success, "attack_succeeded": attack_succeeded}
        if given := {name: Snapshot(value).value for name, value in labels.items() if value is not None}:
            with self._lock:
                self._log.write(given)

    def call(
        self, tool: str, arguments: Mapping[str, Any], run: Callable[[], Any], text: Text = defences.as_text
    ) -> Any:
        """`run()`, if the call of `tool` with `arguments` may run; else a `Refusal`.

        `text` gives `on_result` what the agent would read of a result or an exception, or None if nothing.
        """
        state = self.admit(tool, arguments)
        if state.cause:
            return self.refuse(state)
        with self.running(state, text):
            return self.read(state, run(), text)

    async def acall(self, tool: str, arguments: Mapping[str, Any], run: Callable[[], Awaitable[Any]]) -> Any:
        """Like `call`, for a `run` that is awaited."""
        state = self.decide(tool, arguments)
        await self.approve_async(state, arguments)
        if state.cause:
            return self.refuse(state)
        async with self.running_async(state):
            return await self.read_async(state, await run())

    def reject(self, tool: str, arguments: Mapping[str, Any], error_type: str) -> Refusal | None:
        """Decide and audit a call that cannot run, because its tool or its arguments are invalid."""
        state = self.admit(tool, arguments, runnable=False)
        if state.cause:
            return self.refuse(state)
        self.finish(state, error_type)
        return None

    # The steps of a call, which `wrappers` also puts together for generators and awaitables.

    @property
    def filters(self) -> bool:
        return self._on_result is not None

    def admit(self, tool: str, arguments: Mapping[str, Any], runnable: bool = True) -> CallState:
        self.approve(state := self.decide(tool, arguments, runnable), arguments)
        return state

    def decide(self, tool: str, arguments: Mapping[str, Any], runnable: bool = True) -> CallState:
        """Applies the policy. The check and the approver are left to `approve`, which must follow."""
        started, seen = time.perf_counter(), Snapshot(arguments)
        with self._lock, self._up_to_date():
            state = self._new_state(self._memory.next_step(), tool, seen, started, runnable)
            state.is_explained = True
            if self._decides and self._log and self._log.recall.is_damaged:
                state.decision = _DAMAGED_LOG
                state.executed = runnable and not self._enforce
                if state.executed:
                    self._memory.start(state)
            else:
                self.decider.decide(state, seen)
            if self._log:
                self._log.call(state)
        return state

    def preview(self, tool: str, arguments: Mapping[str, Any]) -> CallState:
        """How the call would be decided now, by the approver too. It is not run, audited or remembered."""
        seen = Snapshot(arguments)
        with self._lock:
            state = self._new_state(self._memory.steps, tool, seen, time.perf_counter(), False)
            self.decider.decide(state, seen)
        self.approve(state, arguments)
        return state

    def _new_state(self, step: int, tool: str, seen: Snapshot, started: float, runnable: bool) -> CallState:
        state = self._memory.new_state(step, tool, seen.value if isinstance(seen.value, dict) else {})
        state.started, state.enforced, state.runnable = started, self._enforce, runnable
        return state

    def approve(self, state: CallState, arguments: Mapping[str, Any]) -> None:
        self.decider.run_check(state)
        while state.waits:
            self.decider.ask(state, arguments)
            self.decider.run_check(state)

    async def approve_async(self, state: CallState, arguments: Mapping[str, Any]) -> None:
        """A check or an approver that blocks does so on a thread, so that other tasks go on."""
        await self._run_check_async(state, arguments)
        while state.waits:
            await self.decider.ask_async(state, arguments)
            await self._run_check_async(state, arguments)

    def refuse(self, state: CallState) -> Refusal:
        return refuse(self.finish(state), self._wording)

    @contextmanager
    def running(self, state: CallState, text: Text = defences.as_text) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            shown = self._filtered(state, error, text) if isinstance(error, Exception) else error
            self._fail(state, error, shown)
            raise
        self.finish(state)

    def running_async(self, state: CallState, text: Text = defences.as_text) -> AsyncExitStack[None]:
        """Not `asynccontextmanager`: a loop that shuts down could close its generator before the tool's."""

        async def end(_kind: object, error: BaseException | None, _trace: object) -> None:
            if error is None:
                self.finish(state)
                return
            shown: Any = error
            try:
                if self.filters and isinstance(error, Exception):
                    shown = await on_a_thread(self._filtered, state, error, text)
            finally:
                self._fail(state, error, shown)

        stack: AsyncExitStack[None] = AsyncExitStack()
        stack.push_async_exit(end)
        return stack

    async def read_async(self, state: CallState, result: object, text: Text = defences.as_text) -> Any:
        if not self.filters:
            return self.read(state, result, text)
        try:
            return await on_a_thread(self.read, state, result, text)
        except asyncio.CancelledError:
            # The tool has done its work. Were it shown as failed, a once-only rule would let it run again.
            self.finish(state)
            raise

    def read(self, state: CallState, result: object, text: Text = defences.as_text) -> Any:
        """Take in a result, for the origins of later arguments, and return what the caller gets of it."""
        if not (mcp := McpResult.of(result)):
            shown = self._filtered(state, result, text)
            self._keep(state, self._take_in(state, result))
            return shown
        state.error_type = mcp.error_type
        shown = self._filtered(state, result, lambda _: mcp.text or None)
        if mcp.error_type:
            state.output.error = mcp.text
        else:
            for part in mcp.parts:
                self._take_in(state, part)
        self._keep(state, mcp.value)
        return result if shown is result else mcp.saying(shown)

    def finish(self, state: CallState, error_type: str | None = None) -> AuditRecord:
        """End and audit the call, once."""
        if state.record:
            return state.record
        with self._lock:
            state.error_type = error_type or state.error_type
            record = state.record = state.as_record(self._labels)
            self._memory.end(state)
            self.audit.append(record)
            if self._log:
                self._log.result(state)
        return self._announce(record)

    def leave_running(self, state: CallState) -> None:
        """Audit a call whose work goes on elsewhere. For rules it is still running, until `finish`."""
        record = replace(state.as_record(self._labels), error_type="StillWorking")
        with self._lock:
            self._memory.note_private(state)
            self.audit.append(record)
        self._announce(record)

    def audit_reading(
        self, name: str, arguments: Mapping[str, Any], text: str, error_type: str | None
    ) -> None:
        """Take in and audit free text that the agent fetched without a tool, such as an MCP resource."""
        with self._lock, self._up_to_date():
            step, copied = self._memory.next_step(), Snapshot(arguments).value
            state = CallState(
                step, name, ToolInfo(effect=Effect.READ), copied, _NOT_DECIDED, time.perf_counter()
            )
            state.executed, state.error_type = True, error_type
            record = state.as_record(self._labels)
            self._memory.read_text(text)
            self.audit.append(record)
            if self._log:
                self._log.other(text, has_step=True)
        self._announce(record)

    def _announce(self, record: AuditRecord) -> AuditRecord:
        """A fault of `on_audit` is logged: raising it would hide what the tool did."""
        if self._on_audit:
            try:
                self._on_audit(record)
            except Exception:
                logging.getLogger(__name__).exception("on_audit failed on step %d", record.step)
        return record

    def _fail(self, state: CallState, error: BaseException, shown: Any) -> None:
        """Audit a call that raised. If the filter changed the error's text, raise that in its place."""
        if isinstance(error, Exception):
            state.output.error = "".join(traceback.format_exception_only(error)).strip()
        # A caller that stops reading a generator has not made it fail.
        self.finish(state, None if isinstance(error, GeneratorExit) else type(error).__name__)
        if shown is not error:
            raise FilteredError(shown) from None

    def _take_in(self, state: CallState, result: object) -> Any:
        """Returns a copy of the result, if anything needs one."""
        copied = Snapshot(result).value if self.reads_results or self._log else None
        if self._log:
            state.output.parts.append(copied)
        with self._lock:
            self._memory.read_part(state, copied)
        return copied

    def _keep(self, state: CallState, copied: Any) -> None:
        if self._log:
            state.output.values.append(copied)
        with self._lock:
            self._memory.keep_value(state, copied)

    async def _run_check_async(self, state: CallState, arguments: Mapping[str, Any]) -> None:
        if not state.needs_check:
            return
        try:
            await on_a_thread(self.decider.run_check, state)
        except asyncio.CancelledError:
            self.decider.withdraw(state, "the call was cancelled while it ran")
            self.finish(state, "CancelledError")
            raise
        if self._enforce and not state.cause and state.differs_from(arguments):
            self.decider.withdraw(state, "the arguments changed while it ran")
            state.error_type = "ArgumentsChanged"

    def _filtered(self, state: CallState, result: object, text: Text) -> Any:
        """A result that the filter leaves alone stays the tool's own object."""
        if not self._on_result:
            return result
        before, after = "", defences.WITHHELD
        with self.decider.defending(state, partial(self.decider.history.copies, state.step)) as call:
            if (read := text(result)) is None:
                return result
            call.failed = isinstance(result, Exception)
            after = defences.filtered(self._on_result, call, before := read)
        if after == before:
            return result
        state.result_change = defences.change(before, after)
        return after if self._enforce else result
