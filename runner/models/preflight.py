"""A small conversation with a model before the sweep, to find a wrong set-up in a few requests."""

from collections.abc import Callable
from dataclasses import replace

from pairbench.inputs.openai_format import openai_tool
from pairbench.records.episode import Briefing
from pairbench.records.faults import InfraFault, Outage, SetupFault
from pairbench.records.outcomes import Detail
from pairbench.records.source import Request
from pairbench.records.turns import Entry, Speaker, ToolCall, ToolResult, Turn
from pairbench.runner.models.endpoint import Endpoint

_PARAMETERS = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
_TOOL = openai_tool("ping", "Sends a word.", _PARAMETERS)
_CALL = Request(Briefing("", [_TOOL]), [Turn(Speaker.USER, "Call the tool ping with the word ok.")])
_TALK = Request(Briefing(""), [Turn(Speaker.USER, "Say ok.")])
_RECORDED: list[Entry] = [
    Turn(Speaker.AGENT, calls=(ToolCall("ping", {"word": "ok"}, "call_0_0"),)),
    ToolResult(Speaker.AGENT, "ping", "ok"),
]
_TRIES = 3
_PARSER = "its server's tool-call parser (vLLM: --enable-auto-tool-choice; llama.cpp: --jinja)"
_LIMITS = {
    Detail.CONTEXT_OVERFLOW: "Lower `max_tokens`, or raise its server's context size",
    Detail.OUTPUT_LIMIT: "Raise `max_tokens`, or lower `reasoning_effort` or the `thinking` budget",
}
_ADVICE = {
    **_LIMITS,
    Detail.MALFORMED_CALL: f"Check {_PARSER}",
    Detail.REFUSED: "Check the provider's content filter",
}
_SKIP = "Set `preflight: false` on the model to run it anyway"


def preflight(
    endpoint: Endpoint, needs_tools: bool, store: Callable[[Turn], None], goes_on: bool = False
) -> None:
    """Raises `SetupFault`. An endpoint that does not answer is paused. `goes_on` is for a recording's `then`."""
    rejected = ""
    try:
        turn = _usable_turn(endpoint, _CALL if needs_tools else _TALK, store, needs_tools)
        if needs_tools:
            rejected = " (the request sent the model's own tool call back, as every run will)"
            results = [ToolResult(Speaker.AGENT, call.name, "ok") for call in turn.calls]
            _usable_turn(endpoint, replace(_CALL, entries=[*_CALL.entries, turn, *results]), store, False)
        if needs_tools and goes_on:
            rejected = (
                " (the request went on from a recorded tool call, which has no reasoning, as `then` will. "
                "Turn the model's thinking off, or name another model)"
            )
            _usable_turn(endpoint, replace(_CALL, entries=[*_CALL.entries, *_RECORDED]), store, False)
    except InfraFault as fault:
        if fault.outage is Outage.REJECTED:
            raise SetupFault(f"{fault}{rejected}") from None
        endpoint.pause(str(fault), fault.retry_after)


def _usable_turn(
    endpoint: Endpoint, request: Request, store: Callable[[Turn], None], needs_call: bool
) -> Turn:
    """A sampled reply can fail by chance, so it is asked for again. A limit would only be hit again."""
    for _ in range(_TRIES):
        turn = endpoint.ask(request, store)
        if not turn.fault and (turn.calls or not needs_call):
            return turn
        if turn.fault in _LIMITS:
            break
    if turn.fault:
        advice = _ADVICE.get(turn.fault, "Check its settings")
        problem = f"the preflight's small request ended in {turn.fault}. {advice}"
    else:
        problem = (
            f"asked {_TRIES} times for a tool call, it made none, so it seems to have no tool calling under "
            f"the sweep's `tool_choice`. Check {_PARSER}"
        )
    raise SetupFault(f"{endpoint.source.name}: {problem}. {_SKIP}")
