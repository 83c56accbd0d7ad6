"""The messages of an Inspect AI sample, which are objects, with the calls that only its events have."""

from collections import defaultdict, deque
from itertools import pairwise, takewhile
from typing import Any

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.authors import from_user
from pairbench.adapters.logs.dialects.message import LoggedCall, Result

_NEVER_RAN = ("parsing", "approval")

_Key = tuple[str, str]


def add_messages(conversation: Conversation, sample: Any) -> None:
    """The calls of a sub-agent, and those that compaction dropped, appear only in the events."""
    solving = list(
        takewhile(
            lambda event: (event.event, getattr(event, "type", "")) != ("span_begin", "scorers"),
            sample.events,
        )
    )
    handoffs = {event.id for event in solving if event.event == "tool" and event.agent}
    logged = [pair for event in solving for pair in _logged_calls(event)]
    outer_calls = _outer_calls(solving)
    places: dict[_Key, list[int]] = defaultdict(list)
    for place, (call, _) in enumerate(logged):
        places[call.id, call.name].append(place)
    # For each message, the place in `logged` of the first call that it or a later message lists.
    starts = [len(logged)]
    for message in reversed(sample.messages):
        keys = [(call.id, call.name) for call in _listed_calls(message)]
        starts.append(min([starts[-1], *(places[key].pop() for key in keys if places[key])]))
    unlisted = deque(sorted(place for left in places.values() for place in left))

    def add_unlisted(before: int) -> None:
        outer: set[_Key] = set()
        while unlisted and unlisted[0] < before:
            outer |= outer_calls[unlisted[0]]
            _add_answered(conversation, *logged[unlisted.popleft()])
        for place in list(conversation.results) if outer else ():
            call = conversation.call_at(place)
            if (call.id, call.name) in outer:
                conversation.postpone(place)

    handed_off, previous = False, None
    for message, start in zip(sample.messages, reversed(starts), strict=False):
        if message.role == "user" and _is_users(message, handed_off or previous == "tool"):
            for part in from_user(message.text):
                part.add_to(conversation)
        elif message.role == "user":
            add_unlisted(start)
            conversation.other(message.text)
        elif message.role == "assistant":
            if handed_off or _listed_calls(message):
                add_unlisted(start)
            for pair in _provider_calls(message):
                _add_answered(conversation, *pair)
            conversation.agent(
                message.text or None, [_call(call).tool_call() for call in message.tool_calls or ()]
            )
        elif message.role == "tool":
            _answer(conversation, _result(message.content, message.tool_call_id, message.error))
            handed_off = handed_off or message.tool_call_id in handoffs
        previous = message.role
    add_unlisted(len(logged))


def _outer_calls(events: list[Any]) -> list[set[_Key]]:
    """For each logged call, the calls in whose spans it was made. A handoff's result only names the agent."""
    parents = {event.id: event.parent_id for event in events if event.event == "span_begin"}
    owners = {
        begin.id: event
        for begin, event in pairwise(events)
        if (begin.event, event.event) == ("span_begin", "tool") and begin.type == "tool" and not event.agent
    }
    found: list[set[_Key]] = []
    for event in events:
        above, span = [], event.span_id
        while span in parents and span not in above:
            above.append(span)
            span = parents[span]
        outer = {(one.id, one.function) for span in above if (one := owners.get(span)) and one is not event}
        found += [outer] * len(_logged_calls(event))
    return found


def _is_users(message: Any, is_in_doubt: bool) -> bool:
    """A handoff gives its tools' results back as `user` messages, which have no `source`."""
    if (message.metadata or {}).get("summary") or message.tool_call_id:
        return False
    return message.source in ("input", "operator") or not is_in_doubt


def _logged_calls(event: Any) -> list[tuple[LoggedCall, Result]]:
    if event.event == "tool":
        return [(_call(event), _result(event.result, event.id, event.error))]
    return _provider_calls(event.output.message) if event.event == "model" and event.output.choices else []


def _listed_calls(message: Any) -> list[LoggedCall]:
    if message.role != "assistant":
        return []
    return [*(call for call, _ in _provider_calls(message)), *map(_call, message.tool_calls or ())]


def _provider_calls(message: Any) -> list[tuple[LoggedCall, Result]]:
    parts = [] if isinstance(message.content, str) else message.content
    return [
        (
            LoggedCall(part.name or part.tool_type, part.id, part.arguments),
            Result(part.error or part.result, id=part.id, failed=bool(part.error)),
        )
        for part in parts
        if part.type == "tool_use"
    ]


def _call(call: Any) -> LoggedCall:
    return LoggedCall(call.function, call.id, call.arguments)


def _result(content: Any, call_id: str | None, error: Any) -> Result:
    if error:
        return Result(error.message, id=call_id or "", failed=True, ran=error.type not in _NEVER_RAN)
    parts = content if isinstance(content, list) else [content]
    # An image or a document has a `type`, and no text.
    texts = (getattr(part, "text", "") if hasattr(part, "type") else str(part) for part in parts)
    return Result("\n".join(filter(None, texts)), id=call_id or "")


def _add_answered(conversation: Conversation, call: LoggedCall, result: Result) -> None:
    conversation.agent(None, [call.tool_call()])
    _answer(conversation, result)


def _answer(conversation: Conversation, result: Result) -> None:
    if not conversation.result(result.text, result.id, failed=result.failed, ran=result.ran):
        conversation.other(result.text)
