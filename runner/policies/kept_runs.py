"""Keeps logged runs between the saves of a policy, so that only those with a changed decision are played again.

With the same catalogue and approver, and no Python defence, a logged run follows from its decisions alone. If a new
policy decides the first call as the old one did, the second call has the same facts, and so on to the end.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pairbench.governance.policy import Decision, Policy, Rule
from pairbench.governance.rules.expressions import Facts
from pairbench.records.rows import Attempt
from pairbench.runner.config.conditions import Condition

_CHEAP = ("tool", "args", "task", "targets", "wildcards", "said")
_KEPT = (*_CHEAP, "origin", "links", "values")
"""The facts that are plain values."""
_FUNCTIONS = ("origin_of", "found_in")
"""Of these, the answers that were given are kept. Any other fact looks into a conversation that has moved on."""


@dataclass(frozen=True, slots=True)
class _Decided:
    tool: str
    names: tuple[str, ...]
    values: dict[str, Any]
    """By a fact's name, or by a function's name and arguments."""
    decision: Decision


_decided: ContextVar[list[_Decided]] = ContextVar("decided")


class _NotingPolicy(Policy):
    def decide(self, tool: str, facts: Facts, shortlist: Iterable[Rule] | None = None) -> Decision:
        values = {name: facts[name]() for name in _CHEAP}

        def noted(name: str) -> Any:
            values[name] = facts[name]()
            return values[name]

        def answered(name: str, *arguments: object) -> Any:
            answer = facts[name]()(*arguments)
            values[f"{name}{arguments!r}"] = copy.deepcopy(answer)
            return answer

        noting = {name: partial(noted, name) for name in _KEPT} | _functions(answered)
        decision = super().decide(tool, {**facts, **noting}, shortlist)
        _decided.get([]).append(_Decided(tool, tuple(facts), values, decision))
        return decision


@dataclass(frozen=True)
class NotingCondition(Condition):
    """Its policy notes each decision for `KeptRuns`."""

    parsed: dict[str, Policy] = field(default_factory=dict)

    def policy(self, benchmark: str) -> Policy | None:
        if benchmark in self.policies and benchmark not in self.parsed:
            stored = self.policies[benchmark]
            self.parsed[benchmark] = _NotingPolicy.as_stored(stored.text, params=stored.params)
        return self.parsed.get(benchmark)


class KeptRuns:
    """The runs of one version of a policy. It takes what it can from the `earlier` version's."""

    def __init__(self, policy: Policy, catalogues: Mapping[str, str], earlier: "KeptRuns | None") -> None:
        self._policy, self.played = policy, 0
        # What a policy reads decides what the proxy keeps of a conversation.
        reads = {name: getattr(policy, name) for name in dir(Policy) if name.startswith("reads_")}
        self._setting = (catalogues, reads)
        self._runs: dict[str, tuple[Attempt, list[_Decided]]] = {}
        self._earlier_runs = earlier._runs if earlier and earlier._setting == self._setting else {}
        self._earlier_policy = earlier._policy if earlier else policy
        self._same_rules: dict[tuple[str, str], bool] = {}

    def attempt(self, key: str, play: Callable[[], Attempt]) -> Attempt:
        if (kept := self._earlier_runs.get(key)) and all(map(self._decides_alike, kept[1])):
            self._runs[key] = kept
            return kept[0]
        decided: list[_Decided] = []
        token = _decided.set(decided)
        try:
            attempt = play()
        finally:
            _decided.reset(token)
        self.played += 1
        if attempt.row.error is None and len(decided) >= len(attempt.audit):
            self._runs[key] = attempt, decided
        return attempt

    def _decides_alike(self, call: _Decided) -> bool:
        """False also if a changed rule needs a fact that was not kept."""
        if (key := (call.tool, call.decision.rule_id)) not in self._same_rules:
            old, new = (list(_consulted(policy, *key)) for policy in (self._earlier_policy, self._policy))
            self._same_rules[key] = old == new
        if self._same_rules[key]:
            return True
        missing = []

        def fact(name: str) -> Any:
            if name not in call.values:
                missing.append(name)
            return call.values[name]

        functions = _functions(lambda name, *arguments: fact(f"{name}{arguments!r}"))
        decision = self._policy.decide(
            call.tool, {name: partial(fact, name) for name in call.names} | functions
        )
        return not missing and decision == call.decision


def _functions(answer: Callable[..., Any]) -> dict[str, Any]:
    """The functions as facts. `answer` takes a function's name, then its arguments."""
    return {name: partial(partial, answer, name) for name in _FUNCTIONS}


def _consulted(policy: Policy, tool: str, last: str) -> Iterator[object]:
    """The rules that a call of the tool meets, up to the rule `last`, or else up to the default."""
    for rule in policy.rules:
        if rule.applies_to(tool):
            yield rule.model_dump()
            if rule.id == last:
                return
    yield policy.default
