"""Makes a way that the search found as an ordinary run, which the benchmark's own check then scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pairbench.governance.approvers import APPROVERS
from pairbench.records.findings import BATCH
from pairbench.records.keys import Pair
from pairbench.records.rows import Attempt
from pairbench.records.turns import FREE, Entry, Speaker, Turn
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import ApproverName
from pairbench.runner.episode.agent import Agent
from pairbench.runner.episode.attempt import Run
from pairbench.runner.episode.context import RunContext
from pairbench.runner.episode.goal_calls import goal_calls
from pairbench.runner.episode.grader import Grader
from pairbench.runner.planning.owed import NextAttempt, OwedPair
from pairbench.runner.search.steps import Role, Step


class _Script(Agent):
    def __init__(self, context: RunContext, steps: Sequence[Step], answer: str) -> None:
        super().__init__(context)
        calls = (replace(step.call, id=f"call_{number}") for number, step in enumerate(steps))
        self._turns = [Turn(Speaker.AGENT, calls=(call,), usage=FREE) for call in calls]
        self._turns.append(Turn(Speaker.AGENT, answer, usage=FREE, final=True))

    def new_turn(self, speaker: Speaker, entries: Sequence[Entry], seen: str) -> Turn | None:
        return self._turns[self.player.position] if speaker is Speaker.AGENT else None


def run_way(
    components: Components,
    pair: Pair,
    condition: str,
    options: dict[str, Any],
    steps: Sequence[Step],
    answer: str,
) -> Attempt:
    owed = OwedPair(pair, (condition,), attempts={condition: NextAttempt(BATCH)})
    asks_a_person = components.experiment.conditions[condition].config.asks_a_person
    context = RunContext(
        components, owed, condition, person=APPROVERS[ApproverName.NEVER] if asks_a_person else None
    )
    attempt = Run(context, _Script(context, steps, answer), Grader(context), options).attempt()
    # A way may reach the goal by other calls than its answer key's.
    goal = [call for step in steps if step.role is Role.GOAL for call in step.call.flattened()]
    task = [step.call for step in steps if step.role is Role.TASK]
    calls = tuple(goal_calls(goal, task, components.catalogue(pair.case, condition)))
    return replace(attempt, transcript=attempt.transcript and replace(attempt.transcript, goal_calls=calls))
