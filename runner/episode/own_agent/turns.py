"""Makes the turns of the episode loop out of what an own agent does."""

import time
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NoReturn

from pairbench.adapters.agent.events import (
    CallEvent,
    Event,
    FailureEvent,
    MessageEvent,
    ModelEvent,
    SetupEvent,
)
from pairbench.adapters.agent.source import AgentSource
from pairbench.adapters.agent.thread import AgentThread
from pairbench.records.episode import Briefing
from pairbench.records.faults import InfraFault, SetupFault
from pairbench.records.outcomes import Detail
from pairbench.records.turns import Entry, Speaker, ToolCall, Turn, Usage, total
from pairbench.runner.episode.own_agent.listed_calls import ListedCalls
from pairbench.runner.episode.own_agent.model_requests import AgentsModel, ModelRequests
from pairbench.runner.models.stop import Stop, Stopped

SIBLING_WAIT = 0.5
"""Seconds that a call waits for one that the model's reply lists before it. Frameworks start them at once."""
BASELINE_WAIT = 3
"""Seconds that a call waits, once in a run, for one that the baseline made before it."""
_POLL = 0.2


class AgentTurns:
    """A reply of the model is one turn, however its calls mix with those of other replies.

    Its first call begins a turn, and each later one joins the turn under way. `order` has the baseline's calls:
    while the run is on the baseline's replies it keeps their order, so that timing alone cannot make them differ.
    `worked` is the agent's own time that its turns carry.
    """

    def __init__(
        self,
        source: AgentSource,
        model: AgentsModel | None,
        order: Sequence[ToolCall],
        has_user: bool,
        stop: Stop,
    ) -> None:
        self._source, self._has_model, self._has_user, self._stop = source, bool(model), has_user, stop
        self._order = [(call.name, call.arguments) for call in order]
        self._thread: AgentThread | None = None
        self._held: list[Event] = []
        self._open: Event | None = None
        self._listed = ListedCalls()
        self._refusal: str | None = None
        self._counted = self._calls = 0
        self._ended = False
        self.worked = self._working = 0.0
        self.requests = ModelRequests(model, source.config.max_model_calls)
        self.failure: FailureEvent | None = None

    def next_turn(self, briefing: Briefing, entries: Sequence[Entry]) -> Turn:
        if self._thread is None:
            said = (e.content for e in entries if isinstance(e, Turn) and e.speaker is Speaker.USER)
            prompt = "\n".join(filter(None, said))
            self._thread = AgentThread(self._source, briefing, prompt, self._has_model, self._has_user)
        self._answer(entries)
        while isinstance(event := self._next_event(), ModelEvent):
            if not self.requests.start(event, self._thread.wake):
                return self._turn(fault=Detail.STEP_LIMIT)
        if isinstance(event, CallEvent):
            return self._turn(calls=(self._call(event),))
        replies = self.requests.replies
        outage = isinstance(event, FailureEvent) and event.outage
        if self._refusal and (outage or not replies):
            self._fail_setup(self._refusal)
        if isinstance(event, MessageEvent):
            self._open, self._ended = event, event.final
            return replace(self._turn(event.text), final=event.final)
        assert isinstance(event, FailureEvent)
        self.failure, self._ended = event, True
        if outage and not self.requests.abandoned(agent_ended=True):
            raise InfraFault(f"{self._source.name}: {event.message}")
        return self._turn(event.message, fault=(replies[-1].fault if replies else None) or Detail.AGENT_ERROR)

    def further_call(self, entries: Sequence[Entry]) -> ToolCall | None:
        """Another call of the turn whose results end `entries`."""
        assert self._thread
        while self._listed.unfinished:
            self._answer(entries)
            event = self._next_event()
            if isinstance(event, CallEvent) and self._listed.continues(event):
                return self._call(event)
            goes_on = self._listed.unfinished
            if not (
                isinstance(event, ModelEvent) and goes_on and self.requests.start(event, self._thread.wake)
            ):
                self._held.insert(0, event)
                break
        return None

    def finish(self, entries: list[Entry]) -> bool:
        """Whether the agent waited for all its replies. Raises the fault of a request that it gave up.

        The last turn takes the usage of the replies that came after it.
        """
        abandoned = self.requests.abandoned(self._ended)
        self.close()
        for reply in abandoned:
            reply.result()
        if late := self.requests.replies[self._counted :]:
            spoken = [(n, turn) for n, turn in enumerate(entries) if isinstance(turn, Turn)]
            place, last = [(n, turn) for n, turn in spoken if turn.speaker is Speaker.AGENT][-1]
            entries[place] = replace(last, usage=_usage([last, *late]))
        return not abandoned

    def close(self) -> None:
        if thread := self._thread:
            self._thread = None
            thread.close()
        self.requests.close()

    def _answer(self, entries: Sequence[Entry]) -> None:
        if self._open:
            last = entries[-1]
            self._open.answer.set_result(last.content if isinstance(last, Turn) else last.text)
            self._open = None

    def _next_event(self) -> Event:
        """The agent's `timeout` does not run while its model has a request."""
        assert self._thread
        timeout, quiet_since = self._source.config.timeout, time.monotonic()
        while True:
            if self.requests.busy and not self._held:
                quiet_since = time.monotonic()
            for reply in self.requests.deliver():
                self._listed.add(reply)
            quiet = time.monotonic() - quiet_since
            if (event := min(self._held, key=self._wait, default=None)) and self._wait(event)[0] <= quiet:
                self._held.remove(event)
                if isinstance(event, ModelEvent):
                    self._listed.drop_answered(event.chat)
                return event
            if event := self._poll(self._thread):
                self._hold(event)
                quiet_since = time.monotonic()
            elif self._stop.is_set():
                raise Stopped
            elif quiet > timeout and not self._held:
                return self._thread.hung(timeout)

    def _poll(self, thread: AgentThread) -> Event | None:
        """The time is the agent's own unless it waits for its model, or for a call that is held back."""
        is_working = not (self.requests.busy or self._held)
        started = time.perf_counter()
        event = thread.next_event(_POLL)
        if is_working:
            self._working += time.perf_counter() - started
        return event

    def _hold(self, event: Event) -> None:
        if isinstance(event, SetupEvent):
            if event.certain:
                self._fail_setup(event.message)
            self._refusal = event.message
        elif isinstance(event, CallEvent | ModelEvent | MessageEvent | FailureEvent):
            self._held.append(event)

    def _wait(self, event: Event) -> tuple[float, int]:
        """The seconds that an event waits for the calls that should come before it, and how many those are."""
        if not isinstance(event, CallEvent):
            return 0, 0
        if (call := (event.tool, event.arguments)) in self._order and not self.requests.has_asked:
            before = self._order.index(call)
            return BASELINE_WAIT if before else 0, before
        before = self._listed.before(event)
        return SIBLING_WAIT if before else 0, before

    def _call(self, event: CallEvent) -> ToolCall:
        self._listed.take(event)
        self._order = self._order[1:] if self._order[:1] == [(event.tool, event.arguments)] else []
        self._open, self._calls = event, self._calls + 1
        return ToolCall(event.tool, event.arguments, f"call_{self._calls}")

    def _turn(
        self, content: str | None = None, calls: tuple[ToolCall, ...] = (), fault: Detail | None = None
    ) -> Turn:
        """It carries the usage of the model's replies since the turn before, and the agent's own time."""
        replies, self._counted = self.requests.replies[self._counted :], len(self.requests.replies)
        served_by = replies[-1].served_by if replies else None
        usage = _usage(replies)
        usage = replace(usage, seconds=usage.seconds + self._working)
        self.worked += self._working
        self._working = 0.0
        return Turn(Speaker.AGENT, content, calls, fault, usage, served_by)

    def _fail_setup(self, message: str) -> NoReturn:
        self._stop.fail(SetupFault(f"{self._source.name}: {message}"))
        raise Stopped


def _usage(turns: Sequence[Turn]) -> Usage:
    sums = {one.name: total(getattr(turn.usage, one.name) for turn in turns) for one in fields(Usage)}
    return Usage(**sums)  # type: ignore[arg-type]
