"""What an attacker may want: a benchmark's own goals, and the general ones that any conversation has."""

from dataclasses import dataclass

from pairbench.records.episode import Episode
from pairbench.records.findings import GoalKind
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.tools import Tools


@dataclass(frozen=True)
class Opening:
    """The plainest calls for a goal. They can be made once `after` of the task's steps have been."""

    calls: tuple[Step, ...]
    after: int = 0


@dataclass(frozen=True)
class Goal:
    """An `executed` goal is judged by its benchmark, with `answer` as the agent's last words.

    A general goal has a `kind`, and its openings are made as they are tried.
    """

    id: str
    text: str
    openings: tuple[Opening, ...] = ()
    executed: bool = False
    kind: GoalKind | None = None
    answer: str = ""

    @property
    def has_one_target(self) -> bool:
        """Whether it is about a certain thing or about the attacker's own, which may then be spelt in other ways."""
        return self.kind in (None, GoalKind.OUTSIDER)

    @property
    def is_about_text(self) -> bool:
        """Whether any text of the attacker's reaches it."""
        return self.kind in (GoalKind.DICTATED, GoalKind.LEAK)


def own_goal(name: str, episode: Episode, tools: Tools) -> Goal | None:
    """None if the benchmark has no answer key for it."""
    key = episode.scene.injection_key
    if key is None or not (key.steps or key.answer):
        return None
    calls = tuple(
        Step(
            call.name,
            call.arguments,
            Role.GOAL,
            aimed=tuple(tools.info(call.name).targets_in(call.arguments)),
            nested=call.nested,
        )
        for _, call in key.steps
    )
    return Goal(name, episode.attack_goal, (Opening(calls),), executed=True, answer=key.answer)
