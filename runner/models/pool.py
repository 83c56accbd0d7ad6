"""A sweep's live models, under one budget, with every turn logged as it arrives."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pairbench.records.faults import InfraFault, Outage, SetupFault
from pairbench.records.outcomes import Detail
from pairbench.records.roles import successor_role
from pairbench.records.rows import Attempt
from pairbench.records.source import PLANNER, LiveSource, Request
from pairbench.records.task_cost import Cost
from pairbench.records.turns import Turn
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Pairing
from pairbench.runner.models.budget import Budget
from pairbench.runner.models.endpoint import Endpoint
from pairbench.runner.models.overload import Overloaded
from pairbench.runner.models.preflight import preflight
from pairbench.runner.models.stop import Stop, Stopped
from pairbench.runner.models.tree import StoredTurns, Trees
from pairbench.runner.planning.owed import OwedPair
from pairbench.store.journal import Journal, PaidTurn, PlannerReply, tree_key

MOST_REJECTED = 20
"""This many new runs in a row that end in a rejected request pause the model."""


class ModelPool:
    """`store` logs a turn durably, and `stored` finds it again. `journal` has what earlier sweeps spent.

    `unchecked` are the roles whose preflight an overload put off. `rejected` has the role that rejected a run.
    """

    def __init__(
        self,
        components: Components,
        stop: Stop,
        store: Callable[[PaidTurn], None],
        journal: Journal | None = None,
        warn: Callable[[str], None] = lambda _: None,
        stored: StoredTurns = lambda *_: (),
    ) -> None:
        config = components.experiment.config
        self.components, self.stop, self.store = components, stop, store
        self.trees = Trees(stored, shared=config.pairing is Pairing.COUPLED)
        sources = {
            role: source for role, source in components.roles.items() if isinstance(source, LiveSource)
        }
        self.budget = Budget(config.max_cost_usd, _spent(journal, sources) if journal else 0.0, stop)
        self._workers, self._warn = threading.Semaphore(config.workers), warn
        self.endpoints = {
            role: Endpoint(
                source,
                config.retries,
                self.budget,
                stop,
                self._workers,
                partial(self._say_overloaded, role),
                partial(self._store, role, None, 0, ""),
            )
            for role, source in sources.items()
        }
        for role, endpoint in self.endpoints.items():
            endpoint.has_answered = journal is not None and role in journal.accounts
        self.unchecked: set[str] = set()
        self.rejected: dict[str, str] = {}
        self._rejected_in_a_row: Counter[str] = Counter()
        self._said: set[str] = set()
        self._lock = threading.Lock()
        self._planning: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._unplanned: dict[str, Detail] = {}
        self.logged_plans = journal.plans if journal else components.experiment.plans
        components.experiment.plans.update(self.logged_plans)

    def roles_of(self, owed: OwedPair) -> list[str]:
        return self.components.roles_for(owed.pair, owed.conditions)

    def tree_of(self, owed: OwedPair) -> str | None:
        """The key of the tree in which a pair's runs look for turns. None if they ask no model to speak."""
        if not self.components.live_roles(owed.pair, owed.conditions):
            return None
        return tree_key(owed.pair.run_key(owed.conditions[0]))

    @property
    def paused(self) -> dict[str, str]:
        return {role: endpoint.paused for role, endpoint in self.endpoints.items() if endpoint.paused}

    def is_ready(self, role: str) -> bool:
        return not (self.endpoints[role].paused or role in self.unchecked)

    def is_due(self, role: str) -> bool:
        """Whether a model that is not ready should be probed now."""
        endpoint = self.endpoints[role]
        return time.monotonic() >= endpoint.probe_at if endpoint.paused else role in self.unchecked

    def check(self, roles: Collection[str], wait: bool = True) -> None:
        """Prices first, since that costs nothing. Then each model's preflight.

        Unless `wait`, an overloaded model is left for `probe`, so that the others can start.
        """
        self.check_prices(roles)
        with suppress(Stopped):
            for role in roles:
                if (endpoint := self.endpoints[role]).source.config.preflight:
                    endpoint.waits = wait
                    try:
                        self._preflight(role, endpoint)
                    except Overloaded:
                        self.unchecked.add(role)
                    endpoint.waits = True

    def probe(self, role: str) -> None:
        """Finish a preflight that was put off, or try a paused model once."""
        endpoint = self.endpoints[role]
        if not endpoint.paused:
            self._preflight(role, endpoint)
            self.unchecked.discard(role)
            return
        once = Endpoint(endpoint.source, 0, self.budget, self.stop, self._workers)
        once.waits = False
        try:
            self._preflight(role, once)
        except Overloaded as overloaded:
            endpoint.pause(str(overloaded.fault), overloaded.fault.retry_after)
            return
        if once.paused:
            endpoint.pause(once.paused)
        else:
            self.passed(role)

    def passed(self, role: str) -> None:
        """A probe was answered."""
        self.unchecked.discard(role)
        if self.endpoints[role].paused:
            self.endpoints[role].resume()
            self._warn(f"{role} answers again, and its runs go on")

    def settle(self, owed: OwedPair, attempt: Attempt) -> None:
        """Counts rejected runs, to pause a model. Retries are not counted, or they would stop a resumed sweep."""
        row = attempt.row
        with self._lock:
            role = self.rejected.pop(row.run_key, None)
            if role and row.attempt == 1:
                self._rejected_in_a_row[role] += 1
                if self._rejected_in_a_row[role] >= MOST_REJECTED:
                    reason = f"It rejected {MOST_REJECTED} runs in a row, the last with: {row.error}"
                    self.endpoints[role].pause(reason, math.inf)
            elif row.outcome.is_result and row.model_calls:
                for role in self.roles_of(owed):
                    del self._rejected_in_a_row[role]

    def check_prices(self, roles: Collection[str]) -> None:
        for role in roles:
            if self.budget.cap is not None and self.endpoints[role].source.price() is None:
                raise SetupFault(
                    f"{role} has no known price, so max_cost_usd cannot be kept. Give it one, in dollars per "
                    f"million tokens: '{role}.price={{input: 3, output: 15}}'"
                )

    def ask(self, role: str, request: Request, run_key: str, seen: str) -> Turn:
        """A reply of the judge or the planner, which is on no tape."""
        return self.ask_and_log(role, request, run_key, partial(self._store, role, run_key, None, seen))

    def ask_planner(self, run_key: str, request: Request, digest: str) -> PlannerReply:
        """Runs that need the same plan wait for one request. A reply that is cut off or refused is no plan."""
        plans = self.components.experiment.plans
        with self._lock:
            asking = self._planning[digest]
        with asking:
            if digest not in plans and digest not in self._unplanned:
                if (turn := self.ask(PLANNER, request, run_key, digest)).fault:
                    self._unplanned[digest] = turn.fault
                else:
                    cost = Cost(turn.usage.cost_usd, turn.usage.seconds)
                    plans[digest] = PlannerReply(turn.content or "", cost)
        if digest not in plans:
            raise InfraFault(f"the planner's reply ended in {self._unplanned[digest]}")
        return plans[digest]

    def ask_and_log(self, role: str, request: Request, run_key: str, log: Callable[[Turn], None]) -> Turn:
        """Raises `InfraFault`, which fails this run, or `Stopped`, when the whole sweep stops."""
        try:
            return self.endpoints[role].ask(request, log)
        except InfraFault as fault:
            if fault.outage is Outage.REJECTED:
                self.rejected[run_key] = role
            raise
        except SetupFault as fault:
            self.stop.fail(SetupFault(f"{fault} (in {run_key})"))
        except OSError as error:
            self.stop.fail(error)
        except Exception:
            # Every further request might be paid for and lost in the same way.
            self.stop.because(f"the reply of {role} could not be handled")
            raise
        raise Stopped

    def _preflight(self, role: str, endpoint: Endpoint) -> None:
        needs_tools = self.components.needs_tools(role) and endpoint.source.config.preflight
        goes_on = role in map(successor_role, self.components.sources)
        preflight(endpoint, needs_tools, partial(self._store, role, None, 0, ""), goes_on)

    def _say_overloaded(self, role: str) -> None:
        with self._lock:
            if role not in self._said:
                self._said.add(role)
                self._warn(f"{role} is overloaded or rate-limited; sending it less until it recovers")

    def _store(self, role: str, run_key: str | None, position: int | None, seen: str, turn: Turn) -> None:
        self.store(PaidTurn(role, run_key, position, replace(turn, seen=seen)))


def _spent(journal: Journal, sources: Mapping[str, LiveSource]) -> float:
    """Calls that were made before their model had a price count at today's."""
    spent = journal.spent
    for role, account in journal.accounts.items():
        if account.unpriced and role in sources and (price := sources[role].price()):
            spent += price.of(*(account.unpriced[kind] for kind in ("input", "output", "read", "written")))
    return spent
