"""Traces: one conversation for each conversation or session id, or else for each trace."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pairbench.adapters.logs.conversation import Conversation, Place
from pairbench.adapters.logs.dialects import text_calls
from pairbench.adapters.logs.dialects.message import LoggedCall, LoggedMessage, Role
from pairbench.adapters.logs.traces import payloads
from pairbench.adapters.logs.traces.documents import retrieved_lines
from pairbench.adapters.logs.traces.span import INPUT, OUTPUT, SESSION, Span
from pairbench.adapters.logs.traces.span_history import Entry, History, TracedCall, arguments_of
from pairbench.adapters.logs.traces.span_messages import (
    Said,
    has_content,
    is_model_call,
    is_tool,
    kind,
    messages,
    tool_call,
)
from pairbench.adapters.logs.traces.spans import records
from pairbench.adapters.logs.traces.waiting import Trace, Waiting
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.turns import ToolCall

NO_CONTENT = (
    "the trace was recorded without message content, so its calls and their arguments are unknown. Record it "
    "again with capture on: set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT (to SPAN_ONLY for Google's "
    "ADK), or include_content=True in Pydantic AI, or TRACELOOP_TRACE_CONTENT=true in OpenLLMetry "
    "(see docs/log-formats.md)"
)
_OTHER_CONVENTIONS = (
    "For spans in other conventions, such as MLflow's, name a function in "
    'benchmarks.logs.reader="module:function" (see docs/log-formats.md)'
)
_CONVERSATION = ("gen_ai.conversation.id", SESSION)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
_CALL_IN_TEXT = re.compile(
    r"""(?i)["'](tool_?calls?|function_?call|tool_?use|function|tool[_.]?name)["']: ?["'{\[](?![\]}])"""
    r"|tool_calls=\[\w|(ToolCall|ToolUseBlock)\(\w+="
)

_Key = tuple[str, str]


@dataclass(slots=True)
class _Step:
    """A span about an agent, a model or a tool. `above` holds the spans that enclose it, innermost first."""

    span: Span
    above: list[Span]
    trace: Trace
    conversation: str | None


def read(documents: Iterable[tuple[Any, str]]) -> Iterator[Conversation | Notice]:
    with closing(Waiting()) as waiting:
        for document, source in documents:
            try:
                found = list(records(document))
                waiting.add(found, source)
            except _MALFORMED as error:
                yield _unreadable(source, error)
                continue
            for span in found:
                if isinstance(span, Span):
                    waiting.add_arguments(span, _text_arguments(span))
        unrelated: Counter[str] = Counter()
        any_related = False
        for trace in waiting.traces():
            steps = _steps(trace)
            any_related = any_related or bool(steps)
            if not steps and any(map(kind, trace.spans.values())):
                reason = (
                    "it has no span of a model or tool call. Export the whole trace, with its inner spans. "
                    + _OTHER_CONVENTIONS
                )
                yield Notice(NoticeKind.UNREADABLE, f"{trace.source}, trace {trace.id}", reason)
            elif not steps:
                unrelated[trace.source] += 1
            elif steps[0].conversation is None:
                yield _read(trace.id, steps, waiting)
            for name in {step.conversation for step in steps if step.conversation is not None}:
                waiting.join(name, trace.id)
        for name, traces in waiting.conversations():
            yield _read(
                name,
                [step for trace in traces for step in _steps(trace) if step.conversation == name],
                waiting,
            )
    for source, count in unrelated.items():
        reason = f"{count} of its traces have no span of a model or tool call, in `gen_ai.*` or OpenInference"
        reason += f". {_OTHER_CONVENTIONS}"
        yield Notice(NoticeKind.LEFT_OUT if any_related else NoticeKind.UNREADABLE, source, reason)


def _text_arguments(span: Span) -> list[str]:
    """A malformed span is reported when its trace is read."""
    with suppress(*_MALFORMED):
        if call := tool_call(span):
            return [value for value in call.arguments.values() if isinstance(value, str)]
    return []


def _doubt_delegated(history: History, steps: list[_Step], waiting: Waiting) -> None:
    """A remote sub-agent has a conversation of its own, whose `user` is a tool that runs in another."""
    starts = {step.trace.id: step.span.start for step in reversed(steps)}
    for entry in history.entries:
        if entry.speaker is Role.USER and waiting.is_argument(entry.text, starts):
            entry.speaker = Role.OTHER


def _read(name: str, steps: list[_Step], waiting: Waiting) -> Conversation | Notice:
    steps.sort(key=lambda step: (step.span.start, len(step.above), step.span.end))
    source = steps[0].trace.source
    try:
        traces = {step.trace.id: step.trace for step in steps}.values()
        if any(span.is_update for trace in traces for span in trace.spans.values()):
            raise ValueError("it has the end of a run without its start, so a call may be missing")
        history = _history(steps)
        _doubt_delegated(history, steps, waiting)
        return _conversation(name, source, history)
    except _MALFORMED as error:
        return _unreadable(f"{source}, trace {steps[0].span.trace}", error)


def _unreadable(subject: str, error: Exception) -> Notice:
    reason = str(error) if isinstance(error, ValueError) else f"a span is malformed: {error!r}"
    return Notice(NoticeKind.UNREADABLE, subject, reason)


def _steps(trace: Trace) -> list[_Step]:
    """The outermost id names a step's conversation, since a sub-agent may have its own."""
    spans = sorted(trace.spans.values(), key=lambda span: span.start)
    first = next(filter(None, (span.first(*_CONVERSATION) for span in spans)), None)
    steps = []
    for span in list(filter(_is_step, spans)) or list(filter(_has_history, spans))[:1]:
        chain = {span.id: span}
        parent = trace.spans.get(span.parent)
        while parent and parent.id not in chain:
            chain[parent.id] = parent
            parent = trace.spans.get(parent.parent)
        name = next(filter(None, (outer.first(*_CONVERSATION) for outer in reversed(chain.values()))), first)
        steps.append(_Step(span, list(chain.values())[1:], trace, None if name is None else str(name)))
    return steps


def _is_step(span: Span) -> bool:
    has_messages = (
        span.first("gen_ai.operation.name") == "invoke_agent" or "gen_ai.input.messages" in span.attributes
    )
    return bool(has_messages or span.events or is_model_call(span) or is_tool(span))


def _has_history(span: Span) -> bool:
    """An export of root runs alone has no other span to read."""
    return not span.parent and bool(payloads.final_messages(span.first(OUTPUT)))


def _history(steps: list[_Step]) -> History:
    tools = {_key(step.span): call for step in steps if (call := tool_call(step.span))}
    said = _said([step for step in steps if not is_tool(step.span)], tools)
    outer_calls = {
        _key(step.span): next(filter(None, (tools.get(_key(outer)) for outer in step.above)), None)
        for step in steps
    }
    requests: dict[str, list[LoggedMessage]] = {}
    for key, (asked, _) in said.items():
        if outer_calls[key] is None:
            requests.setdefault(key[0], []).extend(asked)
    history = History()
    openings: dict[str, list[str]] = {}
    begun: set[str] = set()
    latest: tuple[Span, list[LoggedMessage]] | None = None
    longest_tool: Span | None = None
    traces = {step.trace.id: step.trace for step in steps}.values()
    unseen = sorted((span for trace in traces for span in trace.spans.values()), key=lambda span: -span.start)
    for step in steps:
        span, outer_call = step.span, outer_calls[_key(step.span)]
        while unseen and unseen[-1].start <= span.start:
            history.retrieved.update(retrieved_lines(unseen.pop()))
        # A sub-agent can have a trace of its own, which begins while the tool that started it runs.
        is_nested = bool(longest_tool and longest_tool.trace != span.trace and span.start < longest_tool.end)
        around, start = (
            [*step.above, *([longest_tool] if longest_tool and is_nested else [])],
            len(history.entries),
        )
        if span.trace not in openings:
            openings[span.trace] = (
                [] if is_nested or not _is_step(span) else _opening(step, requests.get(span.trace, []))
            )
            if not requests.get(span.trace):
                history.said(Role.USER, openings[span.trace])
                history.said(Role.OTHER, [] if openings[span.trace] else _inner_input(step))
        if call := tools.get(_key(span)):
            # A client and the server that it calls can each record a span of the same call.
            if not (outer_call and _is_repeat(call, outer_call)):
                history.tool_ran(call)
            longest_tool = span if not longest_tool or span.end > longest_tool.end else longest_tool
        elif _key(span) in said:
            asked, replies = said[_key(span)]
            if latest and span.start < latest[0].end and _same_calls(replies, latest[1]):
                continue
            in_tool = outer_call is not None or is_nested
            is_first = span.trace not in begun and not in_tool
            history.model_read(asked, new_trace=is_first, in_tool=in_tool, opening=openings[span.trace])
            history.model_replied(replies)
            begun.add(span.trace)
            latest = span, replies
        history.made_within([tools[_key(outer)] for outer in around if _key(outer) in tools], start)
    _check_replies(history, [said[_key(s.span)][1] for s in steps if _awaits_reply(s.span, said)])
    return history


def _awaits_reply(span: Span, said: dict[_Key, Said]) -> bool:
    return _key(span) in said and is_model_call(span) and span.error is None


def _check_replies(history: History, replies: list[list[LoggedMessage]]) -> None:
    """A conversation with no call is believed only if its replies show that there was none."""
    texts = [message.text for reply in replies for message in reply]
    unread = [text for text in texts if _CALL_IN_TEXT.search(text)]
    if any(entry.calls for entry in history.entries):
        # Of such a call, only one that has a span of its own is read.
        unread += [
            entry.text
            for entry, after in pairwise([*history.entries, Entry(Role.OTHER)])
            if entry.speaker is Role.AGENT
            and not (entry.calls or after.calls or entry.text in unread)
            and text_calls.is_call(entry.text)
        ]
        history.unknown.update("reply that may hold an unread call" for _ in unread)
    elif replies and not replies[-1]:
        raise ValueError("the model's reply was not recorded, so its calls are unknown")
    elif unread or any(map(text_calls.is_call, texts)):
        raise ValueError("a reply may hold a tool call, in a form that cannot be read")


def _opening(first: _Step, asked: list[LoggedMessage]) -> list[str]:
    """The user's words, from the input of a root span. If a model was asked, it must have read them."""
    for span in first.trace.spans.values():
        if not span.parent and _takes_request(span) and span.start <= first.span.start:
            texts = payloads.opening(span.first(INPUT))
            if texts and (not asked or all(any(text in message.text for message in asked) for text in texts)):
                return texts
    # Where the root has no input, a span below it can still show that the prompt was built from a template.
    prompts = [message.text for message in asked if message.speaker is Role.USER]
    texts = _inner_input(first)
    is_built = all(text not in prompts and any(text in prompt for prompt in prompts) for text in texts)
    return texts if is_built else []


def _inner_input(step: _Step) -> list[str]:
    """The request in the outermost span that has one. Below the root, a program may have written it."""
    spans = filter(_takes_request, [*reversed(step.above), step.span])
    return next(filter(None, (payloads.opening(span.first(INPUT)) for span in spans)), [])


def _takes_request(span: Span) -> bool:
    """The span of Claude's Agent SDK has both the request and the model's replies."""
    return kind(span) == "AGENT" or not (is_model_call(span) or is_tool(span))


def _key(span: Span) -> _Key:
    return span.trace, span.id


def _is_repeat(call: TracedCall, outer: TracedCall) -> bool:
    if call.id and outer.id:
        return (call.name, call.id) == (outer.name, outer.id)
    return call.name == outer.name and (
        None in (call.arguments, outer.arguments) or call.arguments == outer.arguments
    )


def _said(steps: list[_Step], tools: dict[_Key, TracedCall]) -> dict[_Key, Said]:
    """The messages of the innermost spans that have any. A framework's span repeats the client's span in it."""
    said, repeats, recorded_until = {}, set(), -1
    for step in steps:
        span = step.span
        asked, replies = (
            messages(span)
            if _is_step(span)
            else (payloads.request(payloads.final_messages(span.first(OUTPUT))), [])
        )
        if has_content(asked + replies):
            said[_key(span)] = asked, replies
            if is_model_call(span):
                recorded_until = max(recorded_until, span.start, span.end)
            for outer in step.above:
                if _key(outer) in tools:
                    break
                repeats.add(_key(outer))
    # A later request repeats the reply of a span that has no content. Nothing repeats the last one.
    models = (step.span for step in steps if is_model_call(step.span) and step.span.error is None)
    if not (said or tools) or any(span.start > recorded_until for span in models):
        raise ValueError(NO_CONTENT)
    return {key: found for key, found in said.items() if key not in repeats}


def _same_calls(replies: list[LoggedMessage], others: list[LoggedMessage]) -> bool:
    """Two instrumentations can record one request side by side, and one of them may omit the ids."""
    ours, theirs = ([call for message in side for call in message.calls] for side in (replies, others))
    return 0 < len(ours) == len(theirs) and all(
        (one.name, arguments_of(one.arguments)) == (other.name, arguments_of(other.arguments))
        and len({one.id, other.id} - {""}) == 1
        for one, other in zip(ours, theirs, strict=True)
    )


def _conversation(name: str, source: str, history: History) -> Conversation:
    conversation = Conversation(name, source, system_prompt=history.system_prompt, unknown=history.unknown)
    postponed: dict[int, list[Place]] = {}
    for number, entry in enumerate(history.entries):
        if entry.speaker is not Role.AGENT:
            (conversation.user if entry.speaker is Role.USER else conversation.other)(entry.text)
        else:
            _add_calls(conversation, entry)
        for index, call in enumerate(entry.calls):
            if call in history.last_inner:
                postponed.setdefault(history.last_inner[call], []).append(
                    (len(conversation.turns) - 1, index)
                )
        for place in postponed.pop(number, []):
            conversation.postpone(place)
    return conversation


def _add_calls(conversation: Conversation, entry: Entry) -> None:
    # Ids can be missing or repeated, and each result must reach its own call.
    unique = len({call.id for call in entry.calls} - {""}) == len(entry.calls)
    ids = [call.id if unique else f"call_{n}" for n, call in enumerate(entry.calls)]
    calls = list(zip(entry.calls, ids, strict=True))
    conversation.agent(entry.text or None, [_checked(call, call_id) for call, call_id in calls])
    for call, call_id in calls:
        _answer(conversation, call, call_id)


def _answer(conversation: Conversation, call: TracedCall, call_id: str) -> None:
    failed = call.error is not None
    if result := call.result:
        ran = result.ran and not call.awaits_approval
        failed = failed or result.failed or not ran
        conversation.result(result.text, call_id, failed=failed, ran=ran, is_data=result.is_data)
    elif call.has_span and not call.awaits_approval:
        conversation.result(call.error or "", call_id, failed=failed)


def _checked(call: TracedCall, call_id: str) -> ToolCall:
    if call.arguments is None:
        raise ValueError(NO_CONTENT)
    if isinstance(call.arguments, str):
        raise ValueError(f"the arguments of a call of {call.name!r} are not JSON, or were cut short")
    return LoggedCall(call.name, call_id, call.arguments).tool_call()
