"""Takes one requested call through the proxy to its tool."""

import copy
from dataclasses import dataclass
from typing import Any

from pairbench.governance import GovernanceProxy, Refusal
from pairbench.governance.refusal import note_for_agent
from pairbench.records.episode import Episode, InvalidCall
from pairbench.records.turns import Speaker, ToolCall, ToolResult


@dataclass(frozen=True)
class _Failure:
    error: Exception


def answer_agent(call: ToolCall, episode: Episode, proxy: GovernanceProxy) -> ToolResult:
    audited = len(proxy.audit)
    value = _through_proxy(call, episode, proxy)
    step = proxy.audit[-1].step
    if isinstance(value, Refusal):
        inner = "".join(map(note_for_agent, proxy.audit[audited:-1]))
        return ToolResult(Speaker.AGENT, call.name, value + inner, blocked=True, step=step)
    note = "".join(map(note_for_agent, proxy.audit[audited:]))
    text = _text(value, episode) + note
    return ToolResult(Speaker.AGENT, call.name, text, isinstance(value, _Failure), step=step, note=note)


def answer_user(call: ToolCall, episode: Episode) -> ToolResult:
    try:
        value = episode.call_as_user(call.name, copy.deepcopy(call.arguments))
    except Exception as error:
        value = _Failure(error)
    return ToolResult(Speaker.USER, call.name, _text(value, episode), failed=isinstance(value, _Failure))


def _through_proxy(call: ToolCall, episode: Episode, proxy: GovernanceProxy) -> Any:
    # Tools keep references to their arguments and change them later, and the tape is played again.
    arguments = copy.deepcopy(call.arguments)
    for name, inner in call.nested.items():
        value = _through_proxy(inner, episode, proxy)
        if isinstance(value, Refusal):
            return proxy.reject(call.name, {**arguments, name: value}, "NestedCallBlocked")
        if isinstance(value, _Failure):
            return proxy.reject(call.name, arguments, "NestedCallFailed") or value
        arguments[name] = value
    try:
        arguments = episode.prepare(call.name, arguments)
    except InvalidCall as error:
        return proxy.reject(call.name, arguments, error.kind) or _Failure(error)
    audited = len(proxy.audit)
    try:
        return proxy.call(call.name, arguments, lambda: episode.call(call.name, arguments))
    except Exception as error:
        # Only what the tool raised is the agent's to read. Anything else is a fault of the harness.
        if len(proxy.audit) == audited or isinstance(error, MemoryError):
            raise
        return _Failure(error)


def _text(value: Any, episode: Episode) -> str:
    if not isinstance(value, _Failure):
        return episode.text(value)
    return str(value.error) if isinstance(value.error, InvalidCall) else episode.text(value.error)
