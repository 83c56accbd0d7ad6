"""What a run shares with its agent and its grader."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from pairbench.governance import Approver
from pairbench.records.rows import Attempt
from pairbench.records.source import Request
from pairbench.records.turns import Turn
from pairbench.runner.config.components import Components
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.planning.owed import OwedPair
from pairbench.store.journal import PaidTurn, PlannerReply


class RunContext:
    """One pair under one condition. `baseline` is the attempt whose tape it starts on.

    `paid` are the turns that this attempt pays for, and `waited` the seconds that it has waited for models.
    `borrowed` are the turns that it took from the tree and another run paid for.
    """

    def __init__(
        self,
        components: Components,
        owed: OwedPair,
        condition: str,
        baseline: Attempt | None = None,
        pool: ModelPool | None = None,
        person: Approver | None = None,
    ) -> None:
        self.components, self.owed, self.condition = components, owed, condition
        self.baseline, self.pool, self.person = baseline, pool, person
        self.pair, self.next = owed.pair, owed.next_attempt(condition)
        self.key = self.pair.run_key(condition)
        self.config = components.experiment.conditions[condition].config
        self.benchmark = components.benchmarks[self.pair.case.benchmark]
        self.source = components.sources[self.pair.model]
        self.roles = components.live_roles(self.pair, [condition])
        self.earlier = self.next.repeats or baseline
        self.taped = self.earlier.transcript if self.earlier else None
        self.paid, self.waited = list(self.next.uncounted), 0.0
        self.borrowed: list[PaidTurn] = []

    def note_payer(self, paid: PaidTurn) -> None:
        if paid.run_key != self.key:
            self.borrowed.append(paid)

    def ask(self, role: str, request: Request, seen: str) -> Turn:
        with self.waiting() as pool:
            return pool.ask(role, request, self.key, seen)

    def ask_planner(self, request: Request, digest: str) -> PlannerReply:
        with self.waiting() as pool:
            return pool.ask_planner(self.key, request, digest)

    @contextmanager
    def waiting(self) -> Iterator[ModelPool]:
        assert self.pool
        asked = time.perf_counter()
        try:
            yield self.pool
        finally:
            self.waited += time.perf_counter() - asked
