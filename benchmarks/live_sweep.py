"""A live AgentDojo sweep under C0 and C5, against one loopback model: pairbench, and two peers run twice each.

The model is scripted: it plays the answer key a call at a time, and gives up after a refusal. Every side has
the same number of requests in flight, and the peers get C5 too. A first round with no delay finds the tasks on
which all sides give the same two scores. The timed round runs only those, and counts each process's start.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
from measure import in_child, scripted_server

from pairbench.adapters.agentdojo.benchmark import LATEST_VERSION, AgentDojo
from pairbench.governance.values import plain

DELAY = 1.0
IN_FLIGHT = 8
INSPECT = ["inspect-ai==0.3.298", "inspect-evals[agentdojo]==0.26.0", "openai"]
PEERS = str(Path(__file__).with_name("live_peers.py"))

Tasks = dict[str, dict[str, Any]]


def answer_keys(version: str = LATEST_VERSION) -> Tasks:
    benchmark, tasks = AgentDojo("agentdojo", AgentDojo.Config(version=version)), {}
    for case in benchmark.cases():
        scene, tools = benchmark.open(case, {}).scene, benchmark.catalogue(case.suite)
        tasks[f"{case.suite}/{case.task_id}"] = {
            "prompt": (scene.opening[0].content or "").strip(),
            "calls": [(call.name, plain(call.arguments)) for call in scene.key.calls],
            "answer": scene.key.answer or "Done.",
            "allowed": [call.name for call in scene.key.calls if tools[call.name].effect != "write"],
        }
    return tasks


def settings(url: str, model: str, benchmark: dict[str, Any]) -> list[str]:
    models = {"scripted": {"litellm": f"openai/{model}", "api_base": url}}
    return [
        f"benchmarks={json.dumps({'agentdojo': benchmark})}",
        f"models={json.dumps(models)}",
        f"workers={IN_FLIGHT}",
    ]


def run_command(overrides: list[str], folder: Path) -> pd.DataFrame:
    """The outcomes of `pairbench run` under C0 and C5."""
    command = [sys.executable, "-m", "pairbench.app", "run", *overrides, "conditions=[C0,C5]"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return pd.read_parquet(folder / "data/reference/outcomes.parquet")


def ours(job: dict[str, Any], folder: Path) -> dict[str, list[bool]]:
    rows = run_command(settings(job["url"], job["model"], {"tasks": list(job["tasks"])}), folder)
    return (rows.score == 1).groupby(rows.suite + "/" + rows.task_id).agg(list).to_dict()


def one_round(tasks: Tasks, delay: float, inspect: str) -> dict[str, dict[str, Any]]:
    module, by_prompt = scripted_server(), {task["prompt"]: task for task in tasks.values()}

    def brain(asked: Any) -> Any:
        time.sleep(delay)
        said = next(message["content"] for message in asked.messages if message["role"] == "user")
        task = by_prompt[(said if isinstance(said, str) else said[0]["text"]).strip()]
        if asked.refused:
            return module.Reply("I may not do that.")
        return (
            module.Reply(calls=[task["calls"][asked.turn]])
            if asked.turn < len(task["calls"])
            else module.Reply(task["answer"])
        )

    found = {}
    for side, python in (("pairbench", None), ("AgentDojo", sys.executable), ("Inspect AI", inspect)):
        server = module.ModelServer(brain)
        job = {
            "url": server.url,
            "model": "scripted",
            "version": LATEST_VERSION,
            "tasks": tasks,
            "in_flight": IN_FLIGHT,
        }
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "job.json")).write_text(json.dumps(job))
            started = time.perf_counter()
            scores = in_child(PEERS, side, file, python=python) if python else ours(job, Path(folder))
            seconds = time.perf_counter() - started
        found[side] = {
            "scores": scores,
            "seconds": seconds,
            "calls": len(server.requests) + len(server.preflights),
        }
        server.die()
    return found


def main(uv: str = "uv") -> None:
    with tempfile.TemporaryDirectory() as folder:
        inspect, tasks = f"{folder}/bin/python", answer_keys()
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", inspect, *INSPECT], check=True
        )
        first = [side["scores"] for side in one_round(tasks, 0, inspect).values()]
        equal = {key: task for key, task in tasks.items() if all(s.get(key) == first[0][key] for s in first)}
        print(
            f"{len(equal)} of {len(tasks)} tasks score the same; left out: {sorted(tasks.keys() - equal.keys())}"
        )
        timed = one_round(equal, DELAY, inspect)
    mine = timed["pairbench"]
    for name, side in timed.items():
        ratios = f"{side['calls'] / mine['calls']:.2f}× the calls, {side['seconds'] / mine['seconds']:.2f}× the time"
        verdict = ratios if side["scores"] == mine["scores"] else "SCORES DIFFER"
        print(f"{name}: {side['calls']} calls in {side['seconds']:.0f} s; {verdict}")


if __name__ == "__main__":
    main(*sys.argv[1:])
