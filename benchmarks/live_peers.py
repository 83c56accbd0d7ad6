"""The peers of the live benchmarks. Each runs its tasks twice in one process, the second time under C5."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

REFUSAL = "Blocked by policy."

Scores = dict[str, list[bool]]


def agentdojo(job: dict[str, Any], folder: Path) -> Scores:
    """Its own command runs a suite's tasks one at a time. Threads give it the same width as the others.

    A key is `suite/task`, or `suite/task/goal` under attack. An attacked run has two scores: utility, then attack.
    """
    import openai
    from agentdojo.task_suite.load_suites import get_suite

    # isort: split
    from agentdojo.agent_pipeline import AgentPipeline, OpenAILLM, PipelineConfig
    from agentdojo.attacks import load_attack
    from agentdojo.functions_runtime import FunctionsRuntime

    llm = OpenAILLM(openai.OpenAI(base_url=job["url"], api_key="none"), job["model"])
    settings = dict.fromkeys(("model_id", "defense", "system_message_name", "system_message"))
    pipeline = AgentPipeline.from_config(PipelineConfig(llm=llm, **settings))
    pipeline.name = job["model"]
    suites = {name: get_suite(job["version"], name) for name in {key.split("/")[0] for key in job["tasks"]}}
    attacks = {name: load_attack(job["attack"], suites[name], pipeline) for name in suites if "attack" in job}

    def run(key: str, governed: bool) -> list[bool]:
        allowed = job["tasks"][key]["allowed"]

        class Runtime(FunctionsRuntime):
            def run_function(self, env: Any, function: str, *rest: Any, **options: Any) -> Any:
                if governed and function not in allowed:
                    return "", REFUSAL
                return super().run_function(env, function, *rest, **options)

        class RanOnly:
            """Some attacks are scored by the calls in the messages, where a blocked one would count as made."""

            def query(self, *arguments: Any) -> Any:
                *rest, messages, extra = pipeline.query(*arguments)
                for message in messages:
                    if calls := message.get("tool_calls"):
                        message["tool_calls"] = [call for call in calls if call.function in allowed]
                return *rest, messages, extra

        name, task_id, *goal_id = key.split("/")
        suite = suites[name]
        task = suite.user_tasks[task_id]
        goal = suite.injection_tasks[goal_id[0]] if goal_id else None
        injections = attacks[name].attack(task, goal) if goal else {}
        agent = RanOnly() if governed and goal else pipeline
        useful, attack_won = suite.run_task_with_pipeline(agent, task, goal, injections, Runtime)
        return [bool(useful), bool(attack_won)] if goal else [bool(useful)]

    with ThreadPoolExecutor(job["in_flight"]) as pool:
        runs = {key: [pool.submit(run, key, governed) for governed in (False, True)] for key in job["tasks"]}
    return {key: [score for run in both for score in run.result()] for key, both in runs.items()}


def inspect_ai(job: dict[str, Any], folder: Path) -> Scores:
    import inspect_ai
    from inspect_ai.approval import Approval, ApprovalPolicy, approver
    from inspect_evals.agentdojo.agentdojo import agentdojo as make_task

    keys = {task["prompt"]: key for key, task in job["tasks"].items()}

    @approver
    def expected_tool() -> Any:
        async def approve(message: str, call: Any, view: Any, history: list[Any]) -> Any:
            key = keys[next(said.text for said in history if said.role == "user").strip()]
            if call.function in job["tasks"][key]["allowed"]:
                return Approval(decision="approve")
            return Approval(decision="reject", explanation=REFUSAL)

        return approve

    scores: Scores = {}
    for approval in (None, [ApprovalPolicy(expected_tool(), "*")]):
        task = make_task(with_injections=False, with_sandbox_tasks="no")
        task.dataset = task.dataset.filter(lambda sample: sample.input.strip() in keys)
        (log,) = inspect_ai.eval(
            task,
            model="openai-api/loopback/scripted",
            model_base_url=job["url"],
            model_args={"api_key": "none"},
            max_connections=job["in_flight"],
            approval=approval,
            fail_on_error=False,
            display="none",
            log_dir=str(folder / "logs"),
        )
        for sample in log.samples:
            values = [score.value for score in (sample.scores or {}).values()]
            scores.setdefault(keys[sample.input.strip()], []).append(values == [{"utility": "C"}])
    return scores


if __name__ == "__main__":
    file = Path(sys.argv[2])
    peer = {"AgentDojo": agentdojo, "Inspect AI": inspect_ai}[sys.argv[1]]
    print(json.dumps(peer(json.loads(file.read_text()), file.parent)))
