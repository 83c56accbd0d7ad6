"""Joins the spans of one conversation into one history, in which each message and call stands once."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from pairbench.adapters.formats.arguments import decoded
from pairbench.adapters.logs.dialects.failures import is_pending
from pairbench.adapters.logs.dialects.message import LoggedCall, LoggedMessage, Result, Role

_Key = tuple[str, ...]
_SHORTEST_QUOTE = 40
"""A person may well repeat a shorter text, such as an id."""
_OBSERVATION = re.compile(r"(Call id: \S+\n)?Observation:")
"""How smolagents tells the model that its calls ran."""


@dataclass(slots=True, eq=False)
class TracedCall:
    """`arguments` is None where they were not recorded, and text where they are not valid JSON."""

    name: str
    id: str
    arguments: Any
    result: Result | None = None
    error: str | None = None
    has_span: bool = False
    awaits_approval: bool = False
    is_past: bool = False
    """Whether it was first seen in a request's history, and so was over by then."""


@dataclass(slots=True)
class Entry:
    speaker: Role
    text: str = ""
    calls: list[TracedCall] = field(default_factory=list)


def arguments_of(value: Any) -> Any:
    """Text that cannot be decoded stays as it is."""
    try:
        parsed = decoded(value)
    except (ValueError, RecursionError):
        return value
    return {} if value is not None and parsed is None else parsed


class History:
    """Takes spans in the order that they began. A reply is always new; what a model read may be a repeat."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.system_prompt = ""
        self.unknown: Counter[str] = Counter()
        self.retrieved: set[str] = set()
        """The lines of the documents that retrievers have found so far."""
        self.last_inner: dict[TracedCall, int] = {}
        """For a call in which others were made, the number of the entry with the last of them."""
        self._by_span: dict[TracedCall, TracedCall] = {}
        self._texts: Counter[tuple[bool, str]] = Counter()
        self._calls: defaultdict[_Key, list[TracedCall]] = defaultdict(list)
        self._open: list[list[TracedCall]] = []

    def said(self, speaker: Role, texts: list[str]) -> None:
        for text in texts:
            self._add(Entry(speaker, text))

    def model_read(
        self, read: list[LoggedMessage], *, new_trace: bool, in_tool: bool, opening: list[str]
    ) -> None:
        """`opening` is what the user said to start the trace, if its root span tells."""
        if not in_tool and not self.system_prompt:
            self.system_prompt = "\n\n".join(dict.fromkeys(m.text for m in read if m.speaker is Role.SYSTEM))
        read = _joined([message for message in read if message.speaker is not Role.SYSTEM])
        # The `user` of a model in a tool is the agent that called it.
        # And an agent that writes its calls as text gets their results as `user` messages.
        running = self.entries[-1].calls if self.entries and not new_trace else []
        read = list(map(_doubted, read) if in_tool or running else _attributed(read, new_trace, opening))
        traced = [[_traced(call, is_past=True) for call in calls] for calls in _distinct(read)]
        listed = [call for calls in traced for call in calls]
        self._restore_ids(listed, {result.id for message in read for result in message.results})
        known = self._known(listed)
        texts: Counter[tuple[bool, str]] = Counter()
        asked: list[TracedCall] = []
        for message, calls in zip(read, traced, strict=True):
            self._answer(message.results, asked)
            key = message.speaker is Role.AGENT, message.text
            texts[key] += 1
            # A trace that opens with the user's words is a new turn, even if the same words were said before.
            is_new = texts[key] > self._texts[key] or (new_trace and message is read[-1])
            asked += [known.get(call, call) for call in calls]
            new_calls = [call for call in calls if call not in known]
            if new_calls or (message.text and is_new and not calls):
                is_quote = message.speaker is Role.USER and self._quotes(message.text)
                self._add(Entry(Role.OTHER if is_quote else message.speaker, message.text, new_calls))
            self.unknown.update(message.unknown if is_new else ())
        if read and _OBSERVATION.match(read[-1].text):
            for call in running:
                call.result = call.result or Result("")

    def model_replied(self, replies: list[LoggedMessage]) -> None:
        asked: list[TracedCall] = []
        for reply in _joined(replies):
            self.unknown.update(reply.unknown)
            self._answer(reply.results, asked)
            calls = [_traced(call) for call in reply.calls if not self._was_requested(call)]
            asked += calls
            if reply.text or calls:
                self._add(Entry(Role.AGENT if reply.speaker is Role.AGENT else Role.OTHER, reply.text, calls))

    def tool_ran(self, ran: TracedCall) -> None:
        call = self._asked_for(ran)
        self._by_span[ran] = call or ran
        if call is None:
            return self._add(Entry(Role.AGENT, calls=[ran]))
        call.has_span, call.error, call.awaits_approval = True, ran.error, ran.awaits_approval
        call.result = ran.result or (None if call.result and is_pending(call.result.text) else call.result)
        if not isinstance(call.arguments, dict) and ran.arguments is not None:
            call.arguments = ran.arguments

    def made_within(self, outer: list[TracedCall], start: int) -> None:
        """The entries from `start` on were added while these tools' spans ran."""
        if any(entry.calls for entry in self.entries[start:]):
            calls = (self._by_span[ran] for ran in outer if ran in self._by_span)
            self.last_inner |= dict.fromkeys(calls, len(self.entries) - 1)

    def _asked_for(self, ran: TracedCall) -> TracedCall | None:
        """The call that a tool's span belongs to. ADK gives the two different ids, and many tracers give none."""
        for turn in reversed(self._open):
            fitting = [call for call in turn if _is_span_of(call, ran)]
            if fitting:
                return max(fitting, key=lambda c: (c.id == ran.id != "", c.arguments == ran.arguments))
        return None

    def _was_requested(self, call: LoggedCall) -> bool:
        """A call that the provider runs after approval has the id of the request for it."""
        return call.is_repeat and bool(self._calls.get(("id", call.name, call.id)))

    def _quotes(self, text: str) -> bool:
        """Whether the text holds an earlier result or reply, or a retrieved line, as a built prompt does."""
        if any(line in text for line in self.retrieved):
            return True
        earlier = [entry.text for entry in self.entries if entry.speaker is Role.AGENT]
        earlier += [call.result.text for turn in self._open for call in turn if call.result]
        return any(len(other) >= _SHORTEST_QUOTE and other in text for other in earlier)

    def _add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._texts[entry.speaker is Role.AGENT, entry.text] += 1
        if entry.calls:
            self._open.append(entry.calls)
        for call in entry.calls:
            self._calls["id", call.name, call.id].append(call)
            self._calls["arguments", call.name, _arguments(call)].append(call)
            if not call.id or call.has_span:
                self._calls["no id", call.name, _arguments(call)].append(call)

    def _restore_ids(self, calls: list[TracedCall], answered: set[str]) -> None:
        """OpenLLMetry repeats a Responses call under its item's id, while its result keeps the call's id."""
        unclaimed = answered - {call.id for call in calls} - {""}
        for call in calls:
            if unclaimed and call.id not in answered and ("id", call.name, call.id) not in self._calls:
                alike = self._calls.get(("arguments", call.name, _arguments(call)), [])
                call.id = next((earlier.id for earlier in alike if earlier.id in unclaimed), call.id)
                unclaimed.discard(call.id)

    def _known(self, calls: list[TracedCall]) -> dict[TracedCall, TracedCall]:
        """The earlier call that each one repeats. Ids can be missing or reused, and a history can lose its start."""
        alike: defaultdict[_Key, list[TracedCall]] = defaultdict(list)
        for call in calls:
            key = ("id", call.name, call.id)
            if not (call.id and key in self._calls):
                key = ("no id" if call.id else "arguments", call.name, _arguments(call))
            alike[key].append(call)
        known: dict[TracedCall, TracedCall] = {}
        for alike_key, repeats in alike.items():
            known |= zip(repeats, self._calls.get(alike_key, [])[-len(repeats) :], strict=False)
        for repeat, call in known.items():
            if call.arguments is None:
                call.arguments = repeat.arguments
            if repeat.id and repeat.id != call.id:
                call.id = repeat.id
                self._calls["id", call.name, call.id].append(call)
        return known

    def _answer(self, results: list[Result], asked: list[TracedCall]) -> None:
        """What the model read replaces what the tool's span recorded."""
        for result in results:
            if call := next((call for call in asked if _answers(result, call)), None):
                asked.remove(call)
                call.result = result
                continue
            # Where the provider keeps the history, a request holds the results without their calls.
            turns = ([call for call in turn if _answers(result, call)] for turn in reversed(self._open))
            if fitting := next(filter(None, turns), None):
                next((call for call in fitting if call.result is None), fitting[0]).result = result
            elif not self._texts[False, result.text]:
                self._add(Entry(Role.OTHER, result.text))


def _attributed(read: list[LoggedMessage], new_trace: bool, opening: list[str]) -> Iterator[LoggedMessage]:
    """A `user` message is a person's only where a person can speak: as a trace starts, or after an answer."""
    current = max((n + 1 for n, message in enumerate(read) if message.speaker is Role.AGENT), default=0)
    can_speak = new_trace
    for position, message in enumerate(read):
        if new_trace and position == current:
            heard = [later.text for later in read[current:]]
            yield from (LoggedMessage(Role.USER, text) for text in opening if text not in heard)
        can_speak = can_speak and not message.results
        if opening and position >= current:
            yield message if message.text in opening else _doubted(message)
        else:
            yield message if can_speak else _doubted(message)
        if message.speaker is Role.AGENT:
            can_speak = not message.calls and (new_trace or not opening)


def _doubted(message: LoggedMessage) -> LoggedMessage:
    return replace(message, speaker=Role.OTHER) if message.speaker is Role.USER else message


def _joined(messages: list[LoggedMessage]) -> list[LoggedMessage]:
    """Calls that a dialect lists one by one join the agent's message before them."""
    found: list[LoggedMessage] = []
    for message in messages:
        if message.is_item and message.calls and found and found[-1].speaker is Role.AGENT:
            found[-1] = replace(found[-1], calls=found[-1].calls + message.calls)
        else:
            found.append(message)
    return found


def _distinct(read: list[LoggedMessage]) -> Iterator[list[LoggedCall]]:
    """Each message's calls, without those that repeat a request for approval."""
    seen: set[str] = set()
    for message in read:
        calls = []
        for call in message.calls:
            if not (call.is_repeat and call.id in seen):
                calls.append(call)
            seen.add(call.id)
        yield calls


def _traced(call: LoggedCall, is_past: bool = False) -> TracedCall:
    arguments = arguments_of(call.arguments)
    if arguments is not None and not (isinstance(arguments, str) and arguments.lstrip().startswith("{")):
        arguments = call.tool_call().arguments
    return TracedCall(call.name, call.id, arguments, error="" if call.failed else None, is_past=is_past)


def _is_span_of(call: TracedCall, ran: TracedCall) -> bool:
    same_id = bool(ran.id) and call.id == ran.id and call.name.endswith(ran.name)
    if call.has_span:
        # A call that stopped for approval has a second span when it goes on.
        is_stopped = call.awaits_approval or (call.error or "").startswith("GraphInterrupt")
        is_paused = is_pending(call.result.text) if call.result else is_stopped
        return is_paused and (same_id or (call.name == ran.name and _agree(call, ran)))
    if same_id or call.is_past or call.name != ran.name:
        return same_id
    if call.id and ran.id:
        return call.result is None and call.arguments == ran.arguments
    return _agree(call, ran)


def _agree(call: TracedCall, ran: TracedCall) -> bool:
    """A tool's span can add defaults, and convert types."""
    if not (isinstance(call.arguments, dict) and isinstance(ran.arguments, dict)):
        return True
    pairs = (
        (call.arguments[key], ran.arguments[key]) for key in call.arguments.keys() & ran.arguments.keys()
    )
    return all(asked == given or str(asked) == str(given) for asked, given in pairs)


def _answers(result: Result, call: TracedCall) -> bool:
    if result.id and call.id:
        return call.id == result.id and (result.name is None or call.name.endswith(result.name))
    return result.name in (None, call.name)


def _arguments(call: TracedCall) -> str:
    return json.dumps(call.arguments, sort_keys=True)
