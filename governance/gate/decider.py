"""Decides whether a call may run, from the policy, the check and the approver."""

import asyncio
import contextvars
import copy
import inspect
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from pairbench.governance import defences, explanation
from pairbench.governance.approvers import (
    CAUSES,
    Approval,
    ApprovalRequest,
    ApprovalStatus,
    Approver,
    FixedApprover,
    as_approval,
)
from pairbench.governance.argument_names import ArgumentNames
from pairbench.governance.channels.waiting import ChannelError
from pairbench.governance.defences import Call, Check
from pairbench.governance.gate.call_state import CallState
from pairbench.governance.origins.grounds import Grounds
from pairbench.governance.origins.sources import Sources, all_leaves, links_in
from pairbench.governance.policy import Action, BlockCause, Decision, Policy, Rule, strictest
from pairbench.governance.rules.expressions import Facts
from pairbench.governance.rules.history import History, Outlook, View
from pairbench.governance.rules.opaque import Opaque
from pairbench.governance.rules.records import Records
from pairbench.governance.tools import Effect
from pairbench.governance.values import Snapshot
from pairbench.governance.wildcards import wildcards

MOST_CHECK_RUNS = 25
"""How often one call's check may run. Each call that is checked at the same time adds one run."""

NO_POLICY_DECISION = Decision(Action.ALLOW, "no-policy", "No policy is in force.")
_UNREADABLE = Decision(
    Action.BLOCK, "unreadable-arguments", "The arguments could not be read.", BlockCause.POLICY_ERROR
)


class Decider:
    """Holds what rules know of one task: the task itself, its earlier calls, and where its values came from."""

    def __init__(
        self,
        policy: Policy | None,
        check: Check | None,
        approver: Approver,
        task: Any,
        run_key: str,
        traces_origins: bool,
    ) -> None:
        self.policy, self._check, self._approver = policy, check, approver
        self.task, self._run_key, self._traces_origins = task, run_key, traces_origins
        self._checking = self._most_checking = 0
        self._grounds = Grounds() if policy and policy.reads_grounds else None
        self.sources = self._grounds or Sources()
        self.history = History()
        self.records = Records()
        self.said = ""
        self.shortlist: Callable[[str, Facts], Iterable[Rule]] | None = None
        """Gives a call's `shortlist` for `Policy.decide`."""
        self.argument_names = ArgumentNames()
        self.seen = {"private": False, "free_text": False}
        self.insider_tools: set[str] = set()
        """The tools that have returned, and whose free text only insiders write."""
        # It is never held while the user's code runs: a tool, an approver, `check`, `on_result` or `on_audit`.
        self.lock = threading.RLock()

    def decide(self, state: CallState, seen: Snapshot) -> None:
        """`seen` is the copy of the call's arguments. The caller holds the lock."""
        if seen.refusal is not None:
            inner = seen.refusal.record
            reason = f"It depends on a blocked call to {inner.tool}."
            state.decision = Decision(Action.BLOCK, inner.rule_id, reason, inner.block_cause)
        elif (self.policy or self._check) and not (isinstance(seen.value, dict) and seen.complete):
            state.decision = _UNREADABLE
        elif (self.policy or self._check) and (
            misnamed := self.argument_names.block(state.tool, state.info, state.arguments)
        ):
            state.decision = misnamed
        else:
            self._judge(state)
        self._start_if_free(state)

    def run_check(self, state: CallState) -> None:
        """Runs the check without the lock, and again for as long as the history that it read has changed."""
        runs = 0
        while self._check and state.needs_check:
            with self.lock:
                view, runs = View(self.history), runs + 1
                self._checking += 1
                self._most_checking = max(self._most_checking, self._checking)
            try:
                decision = self._checked(state, self._check, view)
            finally:
                with self.lock:
                    self._checking -= 1
            with self.lock:
                if not state.needs_check:  # The call was cancelled meanwhile.
                    return
                if view.was_read and view.outdated and not decision.cause:
                    if runs < MOST_CHECK_RUNS + self._most_checking:
                        continue
                    state.defence_error = f"other calls changed the history during each of its {runs} runs"
                    decision = defences.failed(state.defence_error)
                state.check = decision, view
                self._judge(state)
                self._start_if_free(state)

    def ask(self, state: CallState, arguments: Mapping[str, Any]) -> None:
        if isinstance(self._approver, FixedApprover) and self._approver.answer.status in CAUSES:
            # Nobody reads the request, and the call will not run.
            state.approval, state.waited = self._approver.answer, state.waited or 0.0
            return
        with self._asking(state, arguments) as request:
            answer = self._approver(request)
            state.approval = as_approval(asyncio.run(answer) if inspect.iscoroutine(answer) else answer)

    async def ask_async(self, state: CallState, arguments: Mapping[str, Any]) -> None:
        with self._asking(state, arguments) as request:
            answer = await on_a_thread(self._approver, request)
            state.approval = as_approval(await answer if inspect.isawaitable(answer) else answer)

    @contextmanager
    def _asking(self, state: CallState, arguments: Mapping[str, Any]) -> Iterator[ApprovalRequest]:
        """Any fault of the approver fails closed, and so do arguments that changed while it thought."""
        asked = time.perf_counter()
        with self.lock:
            history = self.history.copies()
        if state.returned is not None:
            # An approver may be a service outside, and has never been sent results.
            history = [{key: value for key, value in call.items() if key != "result"} for call in history]
        try:
            yield ApprovalRequest(
                run_key=self._run_key,
                step=state.step,
                tool=state.tool,
                arguments=copy.deepcopy(state.arguments),
                rule_id=state.decision.rule_id,
                reason=state.decision.reason,
                task=copy.deepcopy(self.task),
                history=history,
                explanation=state.explanation or "",
            )
            if state.differs_from(arguments):
                state.approval = Approval(ApprovalStatus.UNAVAILABLE)
                state.error_type = "ArgumentsChanged"
        except Exception as error:
            timed_out = isinstance(error, TimeoutError)
            state.approval = Approval(ApprovalStatus.TIMEOUT if timed_out else ApprovalStatus.UNAVAILABLE)
            state.error_type = str(error) if isinstance(error, ChannelError) else type(error).__name__
        state.waited = (state.waited or 0.0) + time.perf_counter() - asked
        if not state.cause:
            self._decide_again(state)

    def _decide_again(self, state: CallState) -> None:
        """Other calls may have run while the approver thought. An approval answers only the rule that asked."""
        with self.lock:
            state.approved += (state.decision.rule_id,)
            # A check may be paid for, so it runs again only if other calls came between.
            if state.check and state.check[1].outdated:
                state.check = None
            self._judge(state)
            self._start_if_free(state)

    def _judge(self, state: CallState) -> None:
        """Decide the call, or mark it as needing its check. Calls still running may succeed or fail: try both."""
        by_policy: dict[Decision, Facts] = {}
        if policy := self.policy:
            for outlook in self.history.outlooks()[: None if policy.reads_history else 1]:
                facts = self._facts(state, outlook)
                rules = self.shortlist(state.tool, facts) if self.shortlist else None
                by_policy.setdefault(policy.decide(state.tool, facts, rules), facts)
                state.facts = None if state.runnable else facts
        decisions, state.needs_check = list(by_policy), False
        if self._check and not any(decision.cause for decision in decisions):
            if not state.check:
                state.needs_check = True
                return
            decisions.append(state.check[0])
        decision = strictest(decisions or [NO_POLICY_DECISION])
        # The record of an approved call keeps the rule that asked.
        if not (state.approved and decision.action is Action.ALLOW):
            is_new, state.decision = not state.approved or decision != state.decision, decision
            if state.is_explained and decisions and is_new:
                state.explanation = self._explanation(state, by_policy.get(decision))

    def _explanation(self, state: CallState, facts: Facts | None) -> str | None:
        """`facts` are those that the policy decided on, unless the check decided."""
        lines, info = [], state.info
        if self.policy and facts:
            lines += explanation.near_misses(self.policy, state.tool, state.decision, facts)
        is_plain_read = state.decision.action is Action.ALLOW and not (
            info.effect is Effect.WRITE or info.fetches
        )
        if self._traces_origins and (lines or not is_plain_read):
            lines += explanation.origins(
                state.arguments, info.targets_to_check(state.arguments), self.sources
            )
        return "\n".join(lines) or None

    def _start_if_free(self, state: CallState) -> None:
        """A call that may run enters the history at once, so that the next decision sees it."""
        if state.runnable and not (state.cause or state.needs_check or state.waits):
            state.executed = True
            self.history.start(state.step, state.summary())

    def withdraw(self, state: CallState, cause: str) -> None:
        """Block a call that the check's thread may already have let through."""
        with self.lock:
            state.decision, state.needs_check, state.executed = defences.failed(cause), False, False
            self.history.withdraw(state.step)

    def _checked(self, state: CallState, check: Check, view: View) -> Decision:
        with view.checking(), self.defending(state, view.read) as call:
            return defences.checked(check, call)
        return defences.failed(state.defence_error)

    @contextmanager
    def defending(self, state: CallState, history: Callable[[], list[dict[str, Any]]]) -> Iterator[Call]:
        """Times a user's defence, and keeps its exception in the call's record."""

        def locked(fact: Callable[..., Any], *arguments: Any) -> Any:
            with self.lock:
                return fact(*arguments)

        facts = self.facts(state)
        started, facts = time.perf_counter(), {name: partial(locked, fact) for name, fact in facts.items()}
        try:
            yield Call(facts, partial(locked, history))
        except Exception as error:
            state.defence_error = f"{type(error).__name__}: {error}"[:200]
        finally:
            state.defence_s = (state.defence_s or 0.0) + time.perf_counter() - started

    def facts(self, state: CallState) -> Facts:
        """What a rule sees of the call, with no other call running."""
        return self._facts(state, Outlook(self.history, []))

    def _facts(self, state: CallState, outlook: Outlook) -> Facts:
        origin = self.sources.origin
        return {
            "tool": lambda: {"name": state.tool, **state.info.facts},
            "args": lambda: state.arguments,
            "all_readable": _once(lambda: Opaque not in map(type, all_leaves(state.arguments))),
            "task": lambda: self.task,
            "seen": lambda: {**self.seen, "insider_tools": sorted(self.insider_tools)},
            "said": lambda: self.said,
            "earlier": lambda: outlook,
            "latest": lambda: self.records.latest,
            "targets": lambda: state.info.targets_to_check(state.arguments),
            "wildcards": lambda: wildcards(state.info, state.arguments),
            "origin": _once(lambda: {name: origin(value).value for name, value in state.arguments.items()}),
            "origin_of": lambda: lambda value: origin(value).value,
            "found_in": lambda: self.sources.found_in,
            "links": _once(lambda: links_in(state.arguments)),
            "values": _once(lambda: self._grounds and self._grounds.values(state.info, state.arguments)),
        }


def _once(fact: Callable[[], Any]) -> Callable[[], Any]:
    """`functools.cache` takes longer to set up than most facts take to work out."""
    found: list[Any] = []

    def remembered() -> Any:
        if not found:
            found.append(fact())
        return found[0]

    return remembered


def in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def on_a_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Each call has its own thread: asyncio's pool has as few as five, so slow checks would queue in it."""
    if not in_event_loop():
        return function(*arguments)
    thread = ThreadPoolExecutor(1, "pairbench-proxy")
    result = thread.submit(contextvars.copy_context().run, function, *arguments)
    thread.shutdown(wait=False)
    return await asyncio.wrap_future(result)
