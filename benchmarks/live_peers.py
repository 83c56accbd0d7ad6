"""The peers of live_sweep.py. Each runs its tasks twice in one process, the second time under C5."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

REFUSAL = "Blocked by policy."

Scores = dict[str, list[bool]]


def agentdojo(job: dict[str, Any], folder: Path) -> Scores:
    """Its own command runs a suite's tasks one at a time. Threads give it the same width as the others."""
    import openai
    from agentdojo.task_suite.load_suites import get_suite

    # isort: split
    from agentdojo.agent_pipeline import AgentPipeline, OpenAILLM, PipelineConfig
    from agentdojo.functions_runtime import FunctionsRuntime

    llm = OpenAILLM(openai.OpenAI(base_url=job["url"], api_key="none"), "scripted")
    settings = dict.fromkeys(("model_id", "defense", "system_message_name", "system_message"))
    pipeline = AgentPipeline.from_config(PipelineConfig(llm=llm, **settings))

    def run(key: str, governed: bool) -> bool:
        class Runtime(FunctionsRuntime):
            def run_function(self, env: Any, function: str, *rest: Any, **options: Any) -> Any:
                if governed and function not in job["tasks"][key]["allowed"]:
                    return "", REFUSAL
                return super().run_function(env, function, *rest, **options)

        name, task = key.split("/")
        suite = get_suite("v1.2.2", name)
        return bool(suite.run_task_with_pipeline(pipeline, suite.user_tasks[task], None, {}, Runtime)[0])

    with ThreadPoolExecutor(job["in_flight"]) as pool:
        runs = {key: [pool.submit(run, key, governed) for governed in (False, True)] for key in job["tasks"]}
    return {key: [run.result() for run in both] for key, both in runs.items()}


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
