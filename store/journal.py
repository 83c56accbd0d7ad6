"""Tracks paid model turns: their cost, and where runs can find them again."""

import zlib
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from pairbench.records.roles import JUDGE, agents_model_role
from pairbench.records.source import PLANNER
from pairbench.records.task_cost import Cost
from pairbench.records.turns import DROPPED, THINKING_OFF, Turn


@dataclass(frozen=True, slots=True)
class PaidTurn:
    """`seat` is the stored key for the model's role: its place in the config, such as `models.sonnet`.

    A preflight has no run key, and a judge's or planner's turn no position.
    """

    seat: str
    run_key: str | None
    position: int | None
    turn: Turn


@dataclass(frozen=True, slots=True)
class PlannerReply:
    text: str
    cost: Cost


def tree_key(run_key: str) -> str:
    """The task, model and trial of a run. The runs that have them in common share one tree of turns."""
    benchmark, suite, task_id, *_, model, trial, _condition = run_key.split("/")
    return "/".join([benchmark, suite, task_id, model, trial])


@dataclass(slots=True)
class Unfinished:
    """Offsets in the log. `unclaimed` are the turns that no attempt's row counts yet, as after a kill.

    `tape` has its turns with no digest, by position. `grades` are the judge's replies, by the digest of what it was
    shown.
    """

    tape: dict[int, int] = field(default_factory=dict)
    grades: dict[str, int] = field(default_factory=dict)
    unclaimed: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Account:
    """One role's requests. `unpriced` counts the calls and tokens whose cost is unknown."""

    calls: int = 0
    thinking_off: int = 0
    dropped: set[str] = field(default_factory=set)
    unpriced: Counter[str] = field(default_factory=Counter)
    served_by: Counter[str] = field(default_factory=Counter)


class Journal:
    """`plans` has the planner's replies, by the digest of what it was shown."""

    def __init__(self) -> None:
        self.plans: dict[str, PlannerReply] = {}
        self.accounts: dict[str, Account] = defaultdict(Account)
        self.unfinished: dict[str, Unfinished] = {}
        self.spent = 0.0
        self._trees: dict[str, array[int]] = {}

    @property
    def unpriced_calls(self) -> int:
        return sum(account.unpriced["calls"] for account in list(self.accounts.values()))

    def drifting(self) -> dict[str, Counter[str]]:
        """The roles whose replies came from more than one model id."""
        accounts = list(self.accounts.items())  # Other threads add to it.
        return {role: account.served_by for role, account in accounts if len(account.served_by) > 1}

    def dropped_for(self, agent: str) -> list[str]:
        """The settings of an own agent that its model was not sent."""
        account = self.accounts.get(agents_model_role(agent))
        return sorted(account.dropped) if account else []

    def offsets(self, tree: str, seen: str | None = None) -> list[int]:
        """Where a tree's turns are in the log. With `seen`, only those that may have this digest."""
        index = self._trees.get(tree, array("q"))[:]
        wanted = None if seen is None else zlib.crc32(seen.encode())
        return [offset for crc, offset in zip(index[::2], index[1::2], strict=True) if wanted in (None, crc)]

    def add(self, offset: int, paid: dict[str, Any]) -> None:
        account, usage = self.accounts[paid["seat"]], paid["turn"]["usage"]
        if usage["cost_usd"] is None:
            account.unpriced.update(
                calls=1,
                input=usage["input_tokens"] or 0,
                output=usage["output_tokens"] or 0,
                read=usage.get("cached_tokens") or 0,
                written=usage.get("cache_write_tokens") or 0,
            )
        else:
            self.spent += usage["cost_usd"]
        if paid["run_key"] is None:
            return
        account.calls += 1
        echo = paid["turn"].get("echo") or {}
        account.thinking_off += THINKING_OFF in echo
        account.dropped.update(echo.get(DROPPED, ()))
        if paid["turn"]["served_by"]:
            account.served_by[paid["turn"]["served_by"]] += 1
        if paid["seat"] == PLANNER and paid["turn"]["seen"] and not paid["turn"]["fault"]:
            reply = PlannerReply(paid["turn"]["content"] or "", Cost(usage["cost_usd"], usage["seconds"]))
            self.plans.setdefault(paid["turn"]["seen"], reply)
        if paid["seat"] == JUDGE and paid["turn"]["seen"]:
            self.unfinished.setdefault(paid["run_key"], Unfinished()).grades[paid["turn"]["seen"]] = offset
        if paid["position"] is None:
            return
        run = self.unfinished.setdefault(paid["run_key"], Unfinished())
        run.unclaimed.append(offset)
        run.tape = {position: at for position, at in run.tape.items() if position < paid["position"]}
        if seen := paid["turn"].get("seen"):
            # Two numbers for each turn, since a sweep can have millions.
            index = self._trees.setdefault(tree_key(paid["run_key"]), array("q"))
            index.extend((zlib.crc32(seen.encode()), offset))
        else:
            run.tape[paid["position"]] = offset

    def settle(self, run_key: str, done: bool) -> None:
        if done:
            self.unfinished.pop(run_key, None)
        elif run_key in self.unfinished:
            self.unfinished[run_key].unclaimed = []
