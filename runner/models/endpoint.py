"""One live model as all threads share it: its limits, its retries, and its pause when it is dead."""

import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from pairbench.records.faults import InfraFault, Outage, SetupFault
from pairbench.records.source import LiveSource, Request
from pairbench.records.turns import Turn
from pairbench.runner.models.budget import Budget
from pairbench.runner.models.overload import Overload, Overloaded, outlasted
from pairbench.runner.models.stop import Stop, Stopped

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 30
LONGEST_RETRY_AFTER = 300
PROBE_EVERY = 30
STRIKES = 3
"""This many requests that ran out of retries, with no reply between them, pause the model."""


class Endpoint:
    """An overload is waited out, and uses up no `retries`. A paused model is due for a probe at `probe_at`.

    If `waits` is false, an overload raises `Overloaded` instead. `workers` is held during each request,
    but for an own agent's: its run is one worker, however many requests it has out.
    """

    def __init__(
        self,
        source: LiveSource,
        retries: int,
        budget: Budget,
        stop: Stop,
        workers: AbstractContextManager[object],
        on_overload: Callable[[], None] = lambda: None,
        on_billed: Callable[[Turn], None] = lambda _: None,
    ) -> None:
        self._on_billed = on_billed
        self.source, self._budget, self._stop = source, budget, stop
        self._workers, self._on_overload = workers, on_overload
        self._retries = retries
        self.paused: str | None = None
        self.last_fault: str | None = None
        self.overload, self.probe_at = Overload(), math.inf
        self.waits, self.has_answered = True, False
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()
        self._next_start = self._held_until = self._answered = 0.0
        self._strikes = self._in_flight = 0
        limit = source.config.concurrency
        self._slots: AbstractContextManager[object] = threading.Semaphore(limit) if limit else nullcontext()
        self._rate = source.config.requests_per_minute

    def ask(self, request: Request, store: Callable[[Turn], None] = lambda _: None) -> Turn:
        """The model's turn, which `store` gets the moment that it arrives. Raises `InfraFault`."""
        began = time.monotonic()
        try:
            return self._retried(request, store)
        except InfraFault as fault:
            if fault.outage is Outage.REJECTED:
                if not self._ever_answers():
                    raise SetupFault(f"{self.source.name}: {fault}") from None
            elif not _may_pass(fault):
                self.pause(str(fault), fault.retry_after)
            elif self._answered < began:
                self.strike(str(fault), STRIKES if fault.outage is Outage.UNREACHABLE else 1)
            raise InfraFault(f"{self.source.name}: {fault}", fault.outage, fault.retry_after) from None
        except SetupFault as fault:
            raise SetupFault(f"{self.source.name}: {fault}") from None

    def strike(self, reason: str, count: int = 1) -> None:
        with self._changed:
            self._strikes, self.last_fault = self._strikes + count, reason
            if self._strikes >= STRIKES:
                self.pause(reason)

    def pause(self, reason: str, seconds: float | None = None) -> None:
        """It is not probed for `seconds`, if that is longer than usual."""
        with self._changed:
            due = time.monotonic() + max(seconds or 0, PROBE_EVERY)
            self.probe_at = max(self.probe_at, due) if self.paused else due
            self.paused = self.paused or reason
            self._changed.notify_all()

    def resume(self) -> None:
        with self._changed:
            self.paused = None
            self.answered()

    def answered(self, eases: bool = True) -> None:
        with self._changed:
            self._answered, self._strikes, self.last_fault = time.monotonic(), 0, None
            self.has_answered = True
            if eases:
                self.overload.ease()

    def overloaded(self, fault: InfraFault, sent: float, in_flight: int) -> None:
        with self._changed:
            self.overload.hit(sent, in_flight, fault.retry_after)
            if outlasted(self.overload.since):
                self.pause(str(fault))
        self._on_overload()

    def share_limits(self, among: int) -> None:
        """Divide each limit among workers that cannot see one another's requests."""
        if limit := self.source.config.concurrency:
            self._slots = threading.Semaphore(max(1, limit // among))
        if self._rate:
            self._rate /= among
            self._next_start = time.monotonic() + 60 / self._rate

    def _retried(self, request: Request, store: Callable[[Turn], None]) -> Turn:
        retried, first_refused = 0, None
        while True:
            try:
                return self._once(request, store)
            except InfraFault as fault:
                if self.paused or not _may_pass(fault):
                    raise
                if self._is_overload(fault):
                    if not self.waits:
                        raise Overloaded(self.source.name, fault) from None
                    # One request can be refused for ever while the others pass, as when it is over a rate limit.
                    if outlasted(first_refused := first_refused or time.monotonic()):
                        raise
                elif (retried := retried + 1) > self._retries:
                    raise
                else:
                    self._stop.sleep(self._backoff(fault, retried))

    def _once(self, request: Request, store: Callable[[Turn], None]) -> Turn:
        worker = nullcontext() if request.chat else self._workers
        with self._slots, self._started(), worker, self._budget.request():
            sent = time.monotonic()
            try:
                turn = self.source.reply(request)
            except InfraFault as fault:
                if fault.billed:
                    self._budget.charge(fault.billed.cost_usd)
                    self._on_billed(Turn(request.speaker, usage=fault.billed))
                if self._is_overload(fault):
                    self.overloaded(fault, sent, self._in_flight)
                raise
            self._budget.charge(turn.usage.cost_usd)
            self.answered()
        store(turn)
        if self._budget.cap is not None and turn.usage.cost_usd is None:
            raise SetupFault("its server reports no token counts, so max_cost_usd cannot be kept")
        return turn

    @contextmanager
    def _started(self) -> Iterator[None]:
        """Requests start in the order that they came, spaced evenly, and all wait out a `Retry-After`."""
        with self._changed:
            self._queue.append(ticket := object())
            try:
                self._await_start(ticket)
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
            self._next_start = time.monotonic() + 60 / self._rate if self._rate else 0
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _await_start(self, ticket: object) -> None:
        while not self.paused:
            wait = max(self._next_start, self._held_until, self.overload.until) - time.monotonic()
            if wait <= 0 and self._queue[0] is ticket and self.overload.has_room(self._in_flight):
                return
            if self._stop.is_set():
                raise Stopped
            self._changed.wait(wait if 0 < wait < 0.2 else 0.2)
        raise InfraFault(f"paused after: {self.paused}")

    def _ever_answers(self) -> bool:
        """Waits for the requests in flight before it says no, since a rejection comes back sooner than a reply."""
        with self._changed:
            self._changed.wait_for(lambda: self.has_answered or not self._in_flight)
            return self.has_answered

    def _is_overload(self, fault: InfraFault) -> bool:
        """An overloaded provider also times out and answers 500, which then belongs to the overload."""
        during = fault.outage is Outage.TRANSIENT and self.overload.since is not None
        return _may_pass(fault) and (fault.outage is Outage.OVERLOAD or during)

    def _backoff(self, fault: InfraFault, retry: int) -> float:
        if fault.retry_after is not None:
            self._held_until = max(self._held_until, time.monotonic() + fault.retry_after)
            return fault.retry_after
        return min(LONGEST_BACKOFF, FIRST_BACKOFF * 2.0 ** (retry - 1)) * random.uniform(0.5, 1)


def _may_pass(fault: InfraFault) -> bool:
    lasting = fault.outage in (Outage.QUOTA, Outage.REJECTED)
    return not lasting and (fault.retry_after or 0) <= LONGEST_RETRY_AFTER
