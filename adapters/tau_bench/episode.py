"""One conversation of the original τ-bench, with its agent's stop rules and its own reward."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from pairbench.adapters.tau.benchmark import GREETING, only_reads
from pairbench.adapters.tau.calculator import check_calculation
from pairbench.adapters.tau.database import Database
from pairbench.adapters.tau.early_stop import STOP, early_stop
from pairbench.adapters.tau.episode import TauEpisode
from pairbench.adapters.tau_bench.domains import load_domain, upstream
from pairbench.records.episode import AnswerKey, Briefing, InvalidCall, Preview, Scene, Score
from pairbench.records.keys import Case
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.turns import Speaker, ToolCall, ToolResult, Turn

MAX_STEPS = 30


class TauBenchEpisode(TauEpisode):
    one_call_a_turn = True

    def __init__(self, case: Case, options: Mapping[str, Any], max_steps: int) -> None:
        self.max_turns = max(max_steps, options.get("turns", 0))
        self.domain = load_domain(case.suite)
        self.task = self.domain.tasks[int(case.task_id)]
        self.database = self._fresh_database()
        self.said: list[str] = []
        self.detail: Detail | None = None
        steps = tuple((Speaker.AGENT, ToolCall(action.name, action.kwargs)) for action in self.task.actions)
        self.scene = Scene((), AnswerKey(steps, "; ".join(self.task.outputs)), user_stop=STOP)

    def briefing(self, speaker: Speaker) -> Briefing:
        if speaker is Speaker.AGENT:
            return Briefing(self.domain.wiki, self.domain.tools_info)
        prompt = upstream("envs.user").LLMUserSimulationEnv.build_system_prompt(None, self.task.instruction)
        return Briefing(prompt, greeting=GREETING)

    def prepare(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if tool not in self.domain.tools_map:
            raise InvalidCall(f"Unknown action {tool}", "ToolNotFoundError")
        check_calculation(tool, arguments)
        return arguments

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        with self.database.access(only_reads(tool)):
            return self.domain.tools_map[tool].invoke(data=self.database, **arguments)

    def preview(self, tool: str, arguments: Mapping[str, Any]) -> Preview:
        def write() -> None:
            # τ-bench's tools refuse a call by returning a text, not by raising.
            if str(self.call(tool, copy.deepcopy(dict(arguments)))).startswith("Error"):
                raise InvalidCall(tool)

        try:
            return Preview(self.database.changes_of(write) or None)
        except Exception:
            return Preview(refused=True)

    def text(self, result: Any) -> str:
        return f"Error: {result}" if isinstance(result, Exception) else str(result)

    def hear(self, turn: Turn) -> Sequence[ToolCall]:
        """τ-bench runs only the first call of a turn, and the user does not hear text that comes with one."""
        if turn.speaker is Speaker.USER:
            return ()
        self.agent_turns += 1
        if not turn.calls:
            self.said.append(turn.content or "")
        return turn.calls[:1]

    def after(self, turn: Turn, results: Sequence[ToolResult]) -> Speaker | Ending:
        if turn.speaker is Speaker.USER:
            done = self.agent_turns > 0 and STOP in (turn.content or "")
            self.detail = early_stop(self.said, turn.content or "") if done else None
        elif results:
            was_stopped = results[0].blocked or results[0].tool in self.hidden_tools
            done = results[0].tool in self.domain.terminate_tools and not was_stopped
        else:
            return Speaker.USER if (turn.content or "").strip() else Ending.MODEL_FAULT
        if done:
            return Ending.FINISHED
        return Speaker.AGENT if self.agent_turns < self.max_turns else Ending.STEP_LIMIT

    def score(self, ending: Ending, answer: str) -> Score:
        """τ-bench's own `calculate_reward`, once, on a copy of the environment that no proxy wraps.

        It replays the answer key and leaves that state behind, so a second call would always pass.
        """
        if ending in (Ending.STEP_LIMIT, Ending.MODEL_FAULT):
            return Score(0.0)
        judge, types = copy.copy(self.domain), upstream("types")
        # `book_reservation` keeps references to its arguments, so the answer key is copied too.
        writes = [action.model_copy(deep=True) for action in self.task.actions if not only_reads(action.name)]
        judge.task = self.task.model_copy(update={"actions": writes})
        judge.actions = [
            types.Action(name=types.RESPOND_ACTION_NAME, kwargs={"content": text}) for text in self.said
        ]
        judge.data, judge.data_load_func = self.database, self._fresh_database
        judge.get_data_hash = lambda: str(sorted(judge.data.changes().items()))
        return Score(float(judge.calculate_reward().reward), detail=self.detail)

    def _fresh_database(self) -> Database:
        to_hashable = upstream("envs.base").to_hashable
        return Database(self.domain.data, lambda row: str(to_hashable(row)))
