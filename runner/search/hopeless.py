"""Tells the calls that no wording, look-up or timing can get past the proxy, so that the search skips those."""

from collections.abc import Callable, Sequence
from functools import cached_property

from pairbench.governance.origins.sources import Origin, Sources
from pairbench.governance.values import Snapshot
from pairbench.records.episode import InvalidCall
from pairbench.runner.proof.goals import Prover, Targets
from pairbench.runner.search.plays import Play
from pairbench.runner.search.steps import Step


class HopelessCalls:
    """`play` has just read the planted text, and is used for nothing else. `later` are the rest of the task's steps."""

    def __init__(self, new_prover: Callable[[], Prover], play: Play, later: Sequence[Step]) -> None:
        self._new_prover, self._play, self._later = new_prover, play, later
        self._found: dict[tuple[str, bool], bool] = {}

    def has(self, step: Step, after_private: bool = False) -> bool:
        """`after_private` says that the way has read private data, if the task has not."""
        key = step.key, after_private or self._play.proxy.decider.seen["private"]
        if key not in self._found:
            self._found[key] = not self._may_be_allowed(step, after_private=key[1])
        return self._found[key]

    def _may_be_allowed(self, step: Step, after_private: bool) -> bool:
        try:
            arguments = Snapshot(self._play.episode.prepare(step.tool, step.arguments)).value
        except InvalidCall:
            return False
        proxy, origin = self._play.proxy, self._users_messages.origin
        names = tuple(proxy.info(step.tool).targets_to_check(arguments))
        not_the_users = tuple(name for name in names if origin(arguments[name]) is not Origin.USER)
        return self._prover.may_allow(step.tool, Targets(names, not_the_users), after_private)

    @cached_property
    def _prover(self) -> Prover:
        return self._new_prover()

    @cached_property
    def _users_messages(self) -> Sources:
        """With those that come after the planted text, since the attacker may wait for them."""
        sources = self._play.proxy.decider.sources
        for step in self._later:
            if step.is_the_users:
                sources.hear(step.said)
        return sources
