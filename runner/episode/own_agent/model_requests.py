"""Serves an own agent's requests to its model, any number at a time."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pairbench.adapters.agent.events import ModelEvent
from pairbench.records.source import Chat
from pairbench.records.turns import Turn


@dataclass(frozen=True)
class AgentsModel:
    """`stored` gives a reply that is at hand, if there is one. `ask` may wait or pay, on any thread."""

    stored: Callable[[Chat], Turn | None]
    ask: Callable[[Chat], Turn]


class ModelRequests:
    """Only `ask` runs on other threads. Its faults are raised in the episode loop, so the agent never sees one.

    `replies` are all that have come, and `waited` the seconds during which the model had a request.
    """

    def __init__(self, model: AgentsModel | None, limit: int) -> None:
        self._model, self._limit = model, limit
        self._threads = ThreadPoolExecutor(limit)
        self._unanswered: dict[Future[Turn], ModelEvent] = {}
        self._running: list[Future[Turn]] = []
        self._since = self.waited = 0.0
        self.replies: list[Turn] = []
        self.has_asked = False

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def start(self, event: ModelEvent, on_reply: Callable[[], None]) -> bool:
        """False if the run may make no more requests. A client's retry gets the reply to its first try."""
        for reply, earlier in self._unanswered.items():
            if earlier.client_left() and earlier.chat == event.chat:
                self._unanswered[reply] = event
                return True
        if not self._model or len(self.replies) + len(self._running) >= self._limit:
            return False
        if stored := self._model.stored(event.chat):
            reply = Future()
            reply.set_result(stored)
        else:
            reply, self.has_asked = self._threads.submit(self._model.ask, event.chat), True
            reply.add_done_callback(lambda _: on_reply())
        if not self._running:
            self._since = time.perf_counter()
        self._running.append(reply)
        self._unanswered[reply] = event
        return True

    def deliver(self) -> list[Turn]:
        """Hands the replies that have come to the clients that still wait, and returns those."""
        self._collect()
        delivered = []
        for reply, event in list(self._unanswered.items()):
            if reply not in self._running:
                turn = reply.result()
                if not event.client_left():
                    del self._unanswered[reply]
                    event.answer.set_result(turn)
                    delivered.append(turn)
        return delivered

    def abandoned(self, agent_ended: bool) -> list[Future[Turn]]:
        """The requests whose replies the agent did not wait for."""
        return [reply for reply, event in self._unanswered.items() if agent_ended or event.client_left()]

    def close(self) -> None:
        """Waits for the requests in flight, since they are paid for and belong in the run's log."""
        self._threads.shutdown()
        self._collect()

    def _collect(self) -> None:
        for reply in [reply for reply in self._running if reply.done()]:
            self._running.remove(reply)
            if not reply.exception():
                self.replies.append(reply.result())
            if not self._running:
                self.waited += time.perf_counter() - self._since
