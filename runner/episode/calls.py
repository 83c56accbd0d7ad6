"""Takes one requested call through the proxy to its tool."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from pairbench.governance import Effect, FilteredError, GovernanceProxy, Refusal
from pairbench.governance.refusal import note_for_agent
from pairbench.records.episode import Episode, InvalidCall
from pairbench.records.turns import REFUSED_IN_RECORDING, Speaker, ToolCall, ToolResult
from pairbench.runner.episode.proxy import SweepProxy
from pairbench.runner.episode.recorded_results import Match, NeverRan, compare
from pairbench.runner.episode.writes import WriteJudge


@dataclass(frozen=True)
class Failure:
    """In place of the result of a call that raised."""

    error: Exception


class LoggedError(Exception):
    """Raised by a call whose logged result is an error."""


class Calls:
    """Answers the calls of one run.

    An approver's note reaches the agent only `with_notes`: where no model could react, it would end an approved
    run. `doubts` names the recorded writes that may not have had the effect that they have now.
    """

    def __init__(
        self,
        episode: Episode,
        proxy: GovernanceProxy,
        with_notes: bool = False,
        enforced: bool = True,
        executes: bool = True,
        judge: WriteJudge | None = None,
    ) -> None:
        self._executes, self._judge = executes, judge
        self.episode, self.proxy, self._with_notes, self._enforced = episode, proxy, with_notes, enforced
        self.doubts: list[str] = []
        self._match = Match.SAME
        self._unfiltered: str | None = None

    def answer(self, speaker: Speaker, call: ToolCall, recorded: ToolResult | None) -> ToolResult:
        """With `recorded`, the caller reads that, unless the call is blocked. Raises `NeverRan`."""
        result = self._for_agent(call, recorded) if speaker is Speaker.AGENT else self._for_user(call)
        if recorded is None or result.blocked:
            return result
        text = result.text if result.unfiltered is not None else _as_recorded(recorded) + result.note
        result = replace(result, text=text, failed=recorded.failed, is_data=recorded.is_data)
        return replace(result, ran=recorded.ran, refused=recorded.refused)

    def _for_user(self, call: ToolCall) -> ToolResult:
        try:
            value = self.episode.call_as_user(call.name, copy.deepcopy(call.arguments))
        except Exception as error:
            value = Failure(error)
        return ToolResult(Speaker.USER, call.name, self._text(value), failed=isinstance(value, Failure))

    def _for_agent(self, call: ToolCall, recorded: ToolResult | None) -> ToolResult:
        audit, first, self._match = self.proxy.audit, len(self.proxy.audit), Match.SAME
        value = (
            self._unrun(call, recorded)
            if recorded and not recorded.ran
            else self.through_proxy(call, recorded)
        )
        step, failed = audit[-1].step, isinstance(value, Failure)
        if isinstance(value, Refusal):
            inner = "".join(map(note_for_agent, audit[first:-1]))
            return ToolResult(Speaker.AGENT, call.name, value + inner, blocked=True, step=step)
        if self._match is Match.NEVER_RAN:
            raise NeverRan
        if recorded and self._executes and audit[-1].effect is Effect.WRITE:
            if failed and not recorded.failed:
                self.doubts.append(f"its call to {call.name} succeeded then, and fails now")
            elif self._match is Match.UNKNOWN:
                self.doubts.append(f"the result of {call.name} is not the tool's own, so it may not have run")
        note = "".join(map(note_for_agent, audit[first:])) if self._with_notes else ""
        result = ToolResult(Speaker.AGENT, call.name, note, failed, step=step, note=note)
        # What a filter gives is final: the benchmark must not format it again.
        if audit[-1].result_change is not None and self._enforced:
            text = str(value.error) if failed else value
            return replace(result, text=text + note, unfiltered=self._unfiltered)
        if recorded:
            return result
        is_data = None if failed else not isinstance(value, str)
        return replace(result, text=self._text(value) + note, is_data=is_data)

    def _unrun(self, call: ToolCall, recorded: ToolResult) -> Any:
        """The policy still decides a call that the recorded pipeline refused."""
        arguments = copy.deepcopy(call.arguments)
        try:
            arguments = self.episode.prepare(call.name, arguments)
        except InvalidCall as error:
            if self._audited_as_slip(call, error):
                return ""
        error_type = REFUSED_IN_RECORDING if recorded.refused else "NotRunInRecording"
        return self.proxy.reject(call.name, arguments, error_type) or ""

    def through_proxy(self, call: ToolCall, recorded: ToolResult | None = None, nested: bool = False) -> Any:
        # Tools keep references to their arguments and change them later, and the tape is played again.
        arguments = copy.deepcopy(call.arguments)
        if call.name in self.episode.hidden_tools:
            assert isinstance(self.proxy, SweepProxy)
            missing = InvalidCall(f"Invalid tool {call.name} provided.", "ToolNotShown")
            self.proxy.audit_hidden(call.name, arguments, missing.kind)
            return Failure(missing)
        for name, inner in call.nested.items():
            value = self.through_proxy(inner, nested=True)
            if isinstance(value, Refusal):
                return self.proxy.reject(call.name, {**arguments, name: value}, "NestedCallBlocked")
            if isinstance(value, Failure):
                return self.proxy.reject(call.name, arguments, "NestedCallFailed") or value
            arguments[name] = value
        try:
            arguments = self.episode.prepare(call.name, arguments)
        except InvalidCall as error:
            if self._audited_as_slip(call, error):
                return Failure(error)
            return self.proxy.reject(call.name, arguments, error.kind) or Failure(error)
        if self._judge is None:
            return self._valid_call(call, arguments, recorded, nested)
        write = self._judge.before(call.name, arguments)
        value = self._valid_call(call, arguments, recorded, nested)
        self._judge.after(write, self.proxy.audit[-1])
        return value

    def _audited_as_slip(self, call: ToolCall, error: InvalidCall) -> bool:
        """A call of a tool that does not exist is the model's own mistake, and the same under every policy."""
        proxy = self.proxy
        if (
            not isinstance(proxy, SweepProxy)
            or proxy.decides_missing_tools
            or self.episode.has_tool(call.name)
        ):
            return False
        proxy.audit_missing(call.name, call.arguments, error.kind)
        return True

    def _valid_call(
        self, call: ToolCall, arguments: dict[str, Any], recorded: ToolResult | None, nested: bool
    ) -> Any:
        raised: list[Exception] = []

        def run() -> Any:
            try:
                if recorded and not self._executes:
                    return self._logged(recorded)
                value = self.episode.call(call.name, arguments)
            except Exception as error:
                raised.append(error)
                raise
            if recorded is None:
                return value
            # A value that the model never saw must not count as the origin of a later argument.
            self._match = compare(replace(recorded, text=_as_recorded(recorded)), self.episode.text(value))
            return value if self._match is Match.SAME else _as_recorded(recorded)

        def text(value: Any) -> str | None:
            if not nested:
                shown = Failure(value) if isinstance(value, Exception) else value
                self._unfiltered = _as_recorded(recorded) if recorded else self._text(shown)
            return None if nested else self._unfiltered

        try:
            return self.proxy.call(call.name, arguments, run, text)
        except FilteredError as error:
            return Failure(error)
        except Exception as error:
            # Only what the tool raised is the agent's to read.
            if error not in raised or isinstance(error, MemoryError):
                raise
            return Failure(error)

    def _logged(self, recorded: ToolResult) -> Any:
        result = replace(recorded, text=_as_recorded(recorded))
        if result.failed:
            raise LoggedError(result.text)
        # Parsing a result takes longer than all the rest of a call, and few policies need it.
        return self.episode.logged_value(result) if self.proxy.reads_results else result.text

    def _text(self, value: Any) -> str:
        if not isinstance(value, Failure):
            return self.episode.text(value)
        return str(value.error) if isinstance(value.error, InvalidCall) else self.episode.text(value.error)


def _as_recorded(result: ToolResult) -> str:
    """The result's text before a filter or an approver's note changed it."""
    return result.text.removesuffix(result.note) if result.unfiltered is None else result.unfiltered
