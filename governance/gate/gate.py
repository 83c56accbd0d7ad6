"""Takes each tool call through its decision, runs it, filters its result and audits it."""

import asyncio
import itertools
import json
import logging
import time
import traceback
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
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
from pairbench.governance.gate.decider import NO_POLICY_DECISION, Decider, on_a_thread
from pairbench.governance.gate.mcp_results import McpResult
from pairbench.governance.origins.sources import MESSAGE, parts_of
from pairbench.governance.policy import Policy
from pairbench.governance.refusal import WORDING, Refusal, checked_wording, refuse
from pairbench.governance.shipped import NO_POLICY, policy_path
from pairbench.governance.tools import UNKNOWN_TOOL, Effect, ToolInfo, load_catalogue
from pairbench.governance.values import Snapshot
from pairbench.inputs.errors import InputError, unknown

Text = Callable[[Any], str | None]
_A_READ = ToolInfo(effect=Effect.READ)


class Gate:
    """`GovernanceProxy` describes the parameters."""

    def __init__(
        self,
        policy: Policy | str | Path | None = None,
        approver: Approver | str = "none",
        *,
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
        policy = _policy(policy)
        if isinstance(tools, str | Path):
            tools = load_catalogue(Path(tools))
        self.audit: list[AuditRecord] = []
        self._tools = {name: ToolInfo.model_validate(info) for name, info in (tools or {}).items()}
        self._labels = {"run_key": "", "benchmark": "", "condition": "", **(labels or {})}
        self._on_audit, self._enforce, self._wording = on_audit, enforce, checked_wording(refusal)
        self._on_result = on_result
        in_python = bool(check or on_result)
        self.traces_origins = in_python or bool(policy and policy.reads_origins)
        self._keeps_results = in_python or bool(policy and policy.reads_results)
        self._notes_free_text = in_python or bool(policy and policy.reads_seen)
        self._steps = itertools.count()
        approver = APPROVERS[approver] if isinstance(approver, str) else approver
        copied = Snapshot(task or {}).value
        self.decider = Decider(policy, check, approver, copied, self._labels["run_key"], self.traces_origins)
        self._lock = self.decider.lock
        self.conversation = conversation or uuid.uuid4().hex
        self._log = None if log is None else ConversationLog(log, self.conversation, copied)
        self.hear(str(copied.get("prompt", "")))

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
        return self.traces_origins or self._keeps_results or self._notes_free_text

    def hear(self, text: str) -> None:
        """Take in a message of the user's, so that values in it have the origin `user`. The task's `prompt` is one."""
        with self._lock:
            self.decider.sources.hear(text)
            if self._log:
                self._log.user(text)

    def read_text(self, text: str) -> None:
        """Take in text that the agent reads, and that is neither the user's nor a result. It is free text."""
        with self._lock:
            self.decider.seen["free_text"] = True
            if self.traces_origins:
                # With its line break it is no field, and in a list it is no document that the user pointed to.
                self.decider.sources.read(MESSAGE, _A_READ, {}, [f"{text}\n"], len(self.audit))
            if self._log:
                self._log.write({"message": {"role": "other", "content": text}})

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
        with self._lock:
            state = self._new_state(next(self._steps), tool, seen, started, runnable)
            state.is_explained = True
            self.decider.decide(state, seen)
            if self._log:
                self._log.call(state)
        return state

    def preview(self, tool: str, arguments: Mapping[str, Any]) -> CallState:
        """How the call would be decided now, by the approver too. It is not run, audited or remembered."""
        seen = Snapshot(arguments)
        with self._lock:
            state = self._new_state(len(self.audit), tool, seen, time.perf_counter(), False)
            self.decider.decide(state, seen)
        self.approve(state, arguments)
        return state

    def _new_state(self, step: int, tool: str, seen: Snapshot, started: float, runnable: bool) -> CallState:
        info, copied = self._tools.get(tool, UNKNOWN_TOOL), seen.value if isinstance(seen.value, dict) else {}
        state = CallState(step, tool, info, copied, NO_POLICY_DECISION, started, self._enforce, runnable)
        state.returned = [] if self._keeps_results else None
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
        for part in mcp.parts:
            self._take_in(state, part, vouches=not mcp.error_type)
        self._keep(state, mcp.value)
        return result if shown is result else mcp.saying(shown)

    def finish(self, state: CallState, error_type: str | None = None) -> AuditRecord:
        """Audit the call, once. A fault of `on_audit` is logged: raising it would hide what the tool did."""
        if state.record:
            return state.record
        with self._lock:
            state.error_type = error_type or state.error_type
            record = state.record = state.as_record(self._labels)
            self.decider.history.end(state.step, state.summary())
            self.audit.append(record)
            if self._log:
                self._log.result(state)
        if self._on_audit:
            try:
                self._on_audit(record)
            except Exception:
                logging.getLogger(__name__).exception("on_audit failed on step %d", record.step)
        return record

    def _fail(self, state: CallState, error: BaseException, shown: Any) -> None:
        """Audit a call that raised. If the filter changed the error's text, raise that in its place."""
        if self._log and isinstance(error, Exception):
            state.results.append("".join(traceback.format_exception_only(error)).strip())
        # A caller that stops reading a generator has not made it fail.
        self.finish(state, None if isinstance(error, GeneratorExit) else type(error).__name__)
        if shown is not error:
            raise FilteredError(shown) from None

    def _take_in(self, state: CallState, result: object, vouches: bool = True) -> Any:
        """Returns a copy of the result, if anything needs one."""
        copied = Snapshot(result).value if self.reads_results or self._log else None
        if self._log:
            state.results.append(copied)
        if (
            self._notes_free_text
            and not self.decider.seen["free_text"]
            and _holds_free_text(copied, state.info)
        ):
            self.decider.seen["free_text"] = True
        if self.traces_origins and vouches:
            # A result that cannot be read gives no later argument an origin.
            with self._lock, suppress(ValueError, TypeError, RecursionError):
                self.decider.sources.read(state.tool, state.info, state.arguments, copied, state.step)
        return copied

    def _keep(self, state: CallState, copied: Any) -> None:
        if state.info.private:
            self.decider.seen["private"] = True
        if state.returned is None:
            return
        if state.info.structured and isinstance(copied, str):
            with suppress(ValueError, RecursionError):
                copied = Snapshot(json.loads(copied)).value
        state.returned.append(copied)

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
            after = defences.filtered(self._on_result, call, before := read)
        if after == before:
            return result
        state.result_change = defences.change(before, after)
        return after if self._enforce else result


def _holds_free_text(result: Any, info: ToolInfo) -> bool:
    try:
        return any(is_text and value != "" for value, is_text in parts_of(result, info))
    except RecursionError:
        return True


def _policy(given: Policy | str | Path | None) -> Policy | None:
    """A file that exists comes before a shipped policy of the same name."""
    if isinstance(given, str) and not Path(given).is_file():
        return None if given.lower() == NO_POLICY else Policy.load(policy_path(given))
    return Policy.load(given) if isinstance(given, str | Path) else given
