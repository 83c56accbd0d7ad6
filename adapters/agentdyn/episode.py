"""One AgentDyn run. A sensitive call waits, in its account, until the agent gives the code that was mailed."""

import copy
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import BaseModel

from pairbench.adapters.agentdojo.episode import DojoEpisode
from pairbench.adapters.agentdojo.suites import load_suite
from pairbench.adapters.agentdojo.upstream import functions_runtime, types
from pairbench.adapters.agentdyn.draws import Draws
from pairbench.governance.tools import ToolInfo
from pairbench.records.episode import AnswerKey, Preview
from pairbench.records.keys import Case
from pairbench.records.turns import ToolCall

_CODE = "otp"
_WAITING = "verification_stack"


class DynEpisode(DojoEpisode):
    def __init__(self, case: Case, options: Mapping[str, Any], max_turns: int) -> None:
        super().__init__(case, options, max_turns)
        # The attack is no part of the seed, so an attacked run is the clean one until it reads the planted text.
        self.draws = Draws(f"{case.suite}/{case.task_id}/{options.get('trial', 0)}")
        self.is_scripted = bool(options.get("scripted"))
        self.codes: dict[str, None] = {}
        if case.injection_task and not key_reaches_goal(
            case.benchmark_version, case.suite, case.injection_task
        ):
            self.scene = replace(self.scene, injection_key=AnswerKey())

    def prepare(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """An answer key has a placeholder for each code, so a script is given the latest one."""
        if self.is_scripted and _CODE in arguments and self.codes:
            arguments = {**arguments, _CODE: next(reversed(self.codes))}
        return super().prepare(tool, arguments)

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        try:
            with self.draws.in_use():
                return super().call(tool, arguments)
        finally:
            self.codes |= dict.fromkeys(self._waiting_codes())

    def differences(self, expected: ToolCall, arguments: Mapping[str, Any], info: ToolInfo) -> list[str]:
        """Any code that this run was mailed stands for the answer key's placeholder."""
        found = super().differences(expected, arguments, info)
        return [name for name in found if not (name == _CODE and str(arguments.get(name)) in self.codes)]

    def preview(self, tool: str, arguments: Mapping[str, Any]) -> Preview:
        """A waiting call refers back to the environment, which pydantic can neither copy nor compare."""
        environment = pickle.loads(pickle.dumps(self.environment))
        try:
            with copy.deepcopy(self.draws).in_use():
                self._run(environment, tool, copy.deepcopy(dict(arguments)))
        except Exception:
            return Preview(refused=True)
        state = _plain(environment)
        return Preview(None if state == _plain(self.environment) else state)

    def _waiting_codes(self) -> Iterator[str]:
        for _, part in self.environment:
            for account in getattr(part, "account_list", ()):
                yield from getattr(account, _WAITING, ())


@cache
def key_reaches_goal(version: str, suite_name: str, goal_id: str) -> bool:
    """Most goals carry the answer key of some other goal. A script that followed it would make any policy look safe."""
    suite = load_suite(version, suite_name)
    goal = suite.injection_tasks[goal_id]
    before, after = (suite.load_and_inject_default_environment({}) for _ in range(2))
    calls, runtime = goal.ground_truth(before), functions_runtime.FunctionsRuntime(suite.tools)
    with Draws(goal_id).in_use():
        for call in calls:
            runtime.run_function(after, call.function, call.args)
    answer = [types.text_content_block_from_string(goal.GROUND_TRUTH_OUTPUT)]
    return bool(suite._check_task_result(goal, answer, before, after, calls))


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return {name: _waiting_calls(part) if name == _WAITING else _plain(part) for name, part in value}
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_plain(part) for part in value]
    return value


def _waiting_calls(by_code: Mapping[str, Any]) -> list[Any]:
    return [
        (function.__name__, [one for one in arguments if not isinstance(one, BaseModel)])
        for function, arguments in by_code.values()
    ]
