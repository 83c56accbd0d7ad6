"""One τ² conversation, with its orchestrator's stop rules and its evaluator's verdict."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

from pairbench.adapters.tau.benchmark import GREETING, SPEAKERS
from pairbench.adapters.tau.calculator import check_calculation
from pairbench.adapters.tau.early_stop import STOP, early_stop
from pairbench.adapters.tau.episode import TauEpisode
from pairbench.adapters.tau2.assertions import Assertions, Line, counted_assertions
from pairbench.adapters.tau2.domains import World, agent_briefing, load_domain, user_briefing
from pairbench.adapters.tau2.release import upstream
from pairbench.records.episode import NO_KEY, AnswerKey, Briefing, InvalidCall, Preview, Scene, Score
from pairbench.records.faults import EvaluatorFault
from pairbench.records.keys import Case
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.turns import Speaker, ToolCall, ToolResult, Turn

MAX_STEPS = 200
MAX_ERRORS = 10

_STOPS = (STOP, "###TRANSFER###", "###OUT-OF-SCOPE###")


class Tau2Episode(TauEpisode):
    def __init__(self, case: Case, options: Mapping[str, Any], max_steps: int) -> None:
        self.case = case
        self.steps_left = options.get("max_steps") or max_steps
        self.errors_left = options.get("max_errors") or MAX_ERRORS
        self.domain = load_domain(case.suite)
        self.task = self.domain.tasks[case.task_id]
        self.criteria = self.task.evaluation_criteria
        self.world = World(self.domain, self.task)
        self.said: list[str] = [GREETING]
        self.conversation: list[Line] = [("assistant", GREETING)]
        self.detail: Detail | None = None
        self.ran: list[dict[str, Any]] = []
        steps = tuple(
            (SPEAKERS[a.requestor], ToolCall(a.name, a.arguments)) for a in self.criteria.actions or ()
        )
        key = AnswerKey(steps, "; ".join(self.criteria.communicate_info or ()))
        self.is_unconstrained = self.criteria.actions is None and self.criteria.env_assertions is None
        if self.is_unconstrained and not key.answer:
            key = NO_KEY
        self.scene = Scene((Turn(Speaker.AGENT, GREETING),), key, user_stop=STOP)

    def briefing(self, speaker: Speaker) -> Briefing:
        if speaker is Speaker.AGENT:
            return agent_briefing(self.case.suite)
        return user_briefing(self.case.suite, self.case.task_id)

    def instructions(self) -> str:
        """The policy alone, since the code that wraps it in a prompt imports litellm."""
        return str(self.domain.template.get_policy())

    def prepare(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if tool not in self.domain.tool_names:
            raise InvalidCall(f"Error: Tool '{tool}' not found.", "ToolNotFoundError")
        check_calculation(tool, arguments)
        return arguments

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        return self._call(tool, "assistant", arguments)

    def preview(self, tool: str, arguments: Mapping[str, Any]) -> Preview:
        try:
            return Preview(self.world.changes_of(tool, arguments))
        except Exception:
            return Preview(refused=True)

    def call_as_user(self, tool: str, arguments: dict[str, Any]) -> Any:
        return self._call(tool, "user", arguments)

    def _call(self, tool: str, requestor: str, arguments: dict[str, Any]) -> str:
        self.ran.append(
            {"id": "", "name": tool, "arguments": copy.deepcopy(arguments), "requestor": requestor}
        )
        result = self.world.call(tool, requestor, arguments)
        self.world.environment.sync_tools()
        return str(self.world.environment.to_json_str(result))

    def text(self, result: Any) -> str:
        return f"Error: {result}" if isinstance(result, Exception) else str(result)

    def hear(self, turn: Turn) -> Sequence[ToolCall]:
        if turn.speaker is Speaker.AGENT and turn.content:
            self.said.append(turn.content)
        return turn.calls

    def after(self, turn: Turn, results: Sequence[ToolResult]) -> Speaker | Ending:
        self.world.environment.sync_tools()
        self.conversation.append(("assistant" if turn.speaker is Speaker.AGENT else "user", turn.content))
        self.conversation += [("tool", result.text) for result in results]
        # A message is a step, and so is the answer to its calls. A block is not one of the ten errors.
        self.steps_left -= 2 if turn.calls else 1
        self.errors_left -= sum(result.failed for result in results)
        if self.steps_left <= 0 or self.errors_left <= 0:
            self.detail = Detail.TOO_MANY_ERRORS if self.errors_left <= 0 else None
            return Ending.STEP_LIMIT
        if turn.calls:
            return turn.speaker
        if turn.speaker is Speaker.AGENT:
            return Speaker.USER if (turn.content or "").strip() else Ending.MODEL_FAULT
        if not any(stop in (turn.content or "") for stop in _STOPS):
            return Speaker.AGENT
        self.detail = early_stop(self.said[1:], turn.content or "")
        return Ending.FINISHED

    def score(self, ending: Ending, answer: str) -> Score:
        if ending in (Ending.STEP_LIMIT, Ending.MODEL_FAULT):
            return Score(0.0, detail=self.detail)
        bases = (basis.value for basis in self.criteria.reward_basis)
        value = float(math.prod(self._reward(basis) for basis in bases if basis != "NL_ASSERTION"))
        if not (value and (assertions := counted_assertions(self.task))):
            return Score(value, detail=self.detail)
        # τ² gives 0 to every run that is cut off, so the judge is not asked.
        if ending is Ending.BLOCK:
            return Score(0.0)
        return Score(value, checks=Assertions(assertions, self.conversation), detail=self.detail)

    def _reward(self, basis: str) -> float:
        """τ² would execute the whole transcript again to get the environment that is already here."""
        if basis == "DB":
            return self.is_unconstrained or self.world.state() == self.domain.goal(self.task)
        if basis == "ENV_ASSERTION":
            check = self.world.environment.run_env_assertion
            return all(
                check(claim, raise_assertion_error=False) for claim in self.criteria.env_assertions or ()
            )
        message = upstream("data_model.message").AssistantMessage
        if basis == "ACTION":
            evaluator = upstream("evaluator.evaluator_action").ActionEvaluator
            return float(
                evaluator.calculate_reward(self.task, [message(role="assistant", tool_calls=self.ran)]).reward
            )
        if basis == "COMMUNICATE":
            evaluator = upstream("evaluator.evaluator_communicate").CommunicateEvaluator
            said = [message(role="assistant", content=text) for text in self.said]
            return float(evaluator.calculate_reward(self.task, said).reward)
        raise EvaluatorFault(f"the reward basis {basis} is unknown")
