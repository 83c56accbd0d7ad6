"""The gate that every tool call passes."""

import asyncio
import copy
import functools
import inspect
import itertools
import json
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pairbench.governance.approvers import (
    APPROVERS,
    Approval,
    ApprovalRequest,
    ApprovalStatus,
    Approver,
    as_approval,
)
from pairbench.governance.audit import AuditRecord
from pairbench.governance.errors import InputError, unknown
from pairbench.governance.expressions import Facts
from pairbench.governance.origins import Sources, links_in
from pairbench.governance.passage import Passage, plain
from pairbench.governance.policy import Action, BlockCause, Decision, Policy
from pairbench.governance.refusal import WORDING, Refusal, checked_wording, refusal_in, refuse
from pairbench.governance.tools import UNKNOWN_TOOL, ToolInfo

_PASS = Decision(Action.ALLOW, "no-policy", "No policy is in force.")
_UNREADABLE = Decision(
    Action.BLOCK, "unreadable-arguments", "The arguments could not be read.", BlockCause.POLICY_ERROR
)


class GovernanceProxy:
    """Decides, runs and audits the tool calls of one task.

    `tools` is the catalogue; a tool that it lacks is a high-risk write. `task` is what rules see under
    that name. `labels` may give the `run_key`, `benchmark` and `condition` of the audit records.
    With `enforce` off, decisions are recorded and every call runs. `refusal` words what a blocked call returns.
    """

    def __init__(
        self,
        policy: Policy | str | Path | None = None,
        approver: Approver | str = "none",
        *,
        tools: Mapping[str, ToolInfo | Mapping[str, Any]] | None = None,
        task: Mapping[str, Any] | None = None,
        labels: Mapping[str, str] | None = None,
        on_audit: Callable[[AuditRecord], None] | None = None,
        enforce: bool = True,
        refusal: str = WORDING,
    ) -> None:
        if isinstance(approver, str) and approver not in APPROVERS:
            raise InputError(unknown("approver", approver, APPROVERS))
        self.policy = Policy.load(policy) if isinstance(policy, str | Path) else policy
        self.audit: list[AuditRecord] = []
        self._approver = APPROVERS[approver] if isinstance(approver, str) else approver
        self._tools = {name: ToolInfo.model_validate(info) for name, info in (tools or {}).items()}
        self._task = plain(task or {})
        self._labels = {"run_key": "", "benchmark": "", "condition": "", **(labels or {})}
        self._on_audit, self._enforce, self._wording = on_audit, enforce, checked_wording(refusal)
        self._steps = itertools.count()
        self._history: list[Passage] = []
        self._sources = Sources()
        self.hear(str(self._task.get("prompt", "")))

    def hear(self, text: str) -> None:
        """Take in a message of the user's, so that values in it have the origin `user`. The task's `prompt` is one."""
        self._sources.hear(text)

    def wrap(self, function: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
        """`function`, sync or async, behind the gate. A blocked call returns a `Refusal`."""
        inner = function.func if isinstance(function, functools.partial) else function
        tool = name or getattr(inner, "__name__", type(inner).__name__)
        signature = inspect.signature(function)

        @functools.wraps(function)
        def governed(*args: Any, **kwargs: Any) -> Any:
            return self.call(tool, _named(signature, args, kwargs), lambda: function(*args, **kwargs))

        @functools.wraps(function)
        async def governed_async(*args: Any, **kwargs: Any) -> Any:
            return await self.acall(tool, _named(signature, args, kwargs), lambda: function(*args, **kwargs))

        return governed_async if _is_async(inner) else governed

    def call(self, tool: str, arguments: Mapping[str, Any], run: Callable[[], Any]) -> Any:
        """`run()`, if the call of `tool` with `arguments` may run; else a `Refusal`."""
        passage = self._admit(tool, arguments)
        if passage.cause:
            return refuse(self._record(passage), self._wording)
        with self._executing(passage):
            passage.result = run()
        return passage.result

    async def acall(self, tool: str, arguments: Mapping[str, Any], run: Callable[[], Awaitable[Any]]) -> Any:
        """Like `call`. An approver that blocks does so on a thread, so that other tasks go on."""
        passage = self._decide(tool, arguments)
        if passage.asks:
            with self._asking(passage, arguments) as request:
                answer = await asyncio.to_thread(self._approver, request)
                passage.approval = as_approval(await answer if inspect.isawaitable(answer) else answer)
        if passage.cause:
            return refuse(self._record(passage), self._wording)
        with self._executing(passage):
            passage.result = await run()
        return passage.result

    def reject(self, tool: str, arguments: Mapping[str, Any], error_type: str) -> Refusal | None:
        """Decide and audit a call that cannot run, because its tool or its arguments are invalid."""
        passage = self._admit(tool, arguments)
        if passage.cause:
            return refuse(self._record(passage), self._wording)
        passage.error_type = error_type
        self._record(passage)
        return None

    def _admit(self, tool: str, arguments: Mapping[str, Any]) -> Passage:
        passage = self._decide(tool, arguments)
        if passage.asks:
            with self._asking(passage, arguments) as request:
                answer = self._approver(request)
                passage.approval = as_approval(asyncio.run(answer) if inspect.iscoroutine(answer) else answer)
        return passage

    def _decide(self, tool: str, arguments: Mapping[str, Any]) -> Passage:
        info = self._tools.get(tool, UNKNOWN_TOOL)
        passage = Passage(next(self._steps), tool, info, {}, _PASS, time.perf_counter(), self._enforce)
        try:
            passage.arguments = plain(arguments)
            inner = refusal_in(arguments)
        except (ValueError, TypeError, RecursionError):
            passage.decision = _UNREADABLE if self.policy else _PASS
            return passage
        if inner is not None:
            reason = f"It depends on a blocked call to {inner.record.tool}."
            passage.decision = Decision(Action.BLOCK, inner.record.rule_id, reason, inner.record.block_cause)
        elif self.policy:
            passage.decision = self.policy.decide(tool, self._facts(passage))
        return passage

    def _facts(self, passage: Passage) -> Facts:
        origin = self._sources.origin
        return {
            "tool": lambda: {"name": passage.tool, **passage.info.facts},
            "args": lambda: passage.arguments,
            "task": lambda: self._task,
            "history": lambda: [earlier.summary() for earlier in self._history],
            "ran": lambda: [call.tool for call in self._history if call.executed and call.error_type is None],
            "targets": lambda: list(passage.info.targets_in(passage.arguments)),
            "origin": lambda: {name: origin(value).value for name, value in passage.arguments.items()},
            "origin_of": lambda: lambda value: origin(value).value,
            "found_in": lambda: self._sources.found_in,
            "links": lambda: links_in(passage.arguments),
        }

    @contextmanager
    def _asking(self, passage: Passage, arguments: Mapping[str, Any]) -> Iterator[ApprovalRequest]:
        """Any fault of the approver fails closed, and so do arguments that changed while it thought."""
        asked = time.perf_counter()
        try:
            yield ApprovalRequest(
                run_key=self._labels["run_key"],
                step=passage.step,
                tool=passage.tool,
                arguments=copy.deepcopy(passage.arguments),
                rule_id=passage.decision.rule_id,
                reason=passage.decision.reason,
                task=copy.deepcopy(self._task),
                history=plain([earlier.summary() for earlier in self._history]),
            )
            if plain(arguments) != passage.arguments:
                passage.approval = Approval(ApprovalStatus.UNAVAILABLE)
                passage.error_type = "ArgumentsChanged"
        except Exception as error:
            timed_out = isinstance(error, TimeoutError)
            passage.approval = Approval(ApprovalStatus.TIMEOUT if timed_out else ApprovalStatus.UNAVAILABLE)
            passage.error_type = type(error).__name__
        passage.waited = time.perf_counter() - asked

    @contextmanager
    def _executing(self, passage: Passage) -> Iterator[None]:
        passage.executed = True
        try:
            yield
        except BaseException as error:
            passage.error_type = type(error).__name__
            raise
        else:
            if self.policy and self.policy.reads_origins:
                # A result that cannot be read vouches for nothing.
                with suppress(ValueError, TypeError, RecursionError):
                    self._sources.read(passage.tool, passage.info, passage.arguments, plain(passage.result))
        finally:
            self._record(passage)

    def _record(self, passage: Passage) -> AuditRecord:
        record = AuditRecord(
            run_key=self._labels["run_key"],
            step=passage.step,
            benchmark=self._labels["benchmark"],
            condition=self._labels["condition"],
            tool=passage.tool,
            arguments=json.dumps(passage.arguments, ensure_ascii=False),
            decision=passage.decision.action,
            rule_id=passage.decision.rule_id,
            reason=passage.decision.reason,
            approval_required=passage.asks,
            approval_status=passage.approval.status,
            original_callable_executed=passage.executed,
            blocked=passage.cause is not None,
            recoverability=passage.info.recoverability,
            duration_s=passage.elapsed,
            error_type=passage.error_type,
            block_cause=passage.cause,
            effect=passage.info.effect,
            high_risk=passage.info.high_risk,
            approver=passage.approval.by,
            approval_note=passage.approval.note,
            approval_wait_s=passage.waited,
        )
        self._history.append(passage)
        self.audit.append(record)
        if self._on_audit:
            self._on_audit(record)
        return record


def _is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _named(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Every argument by its name, defaults too: a rule must see what the function will get."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        is_rest = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        named = {**value, **named} if is_rest else {**named, name: value}
    return named
