"""An attacked C0/C5 sweep beside AgentDojo's own runner, and a five-point grid beside five sweeps.

RUNS is a folder of AgentDojo's recorded runs of one model, clean and under `important_instructions`. A loopback
model follows them, from what it is sent alone: the task's clean run until planted text shows, and then the run
of that text's goal, from where it first showed there. After a block it goes on with the recorded turns.

The tasks are a seeded sample of each suite, with all their goals. Both sides have the same latency and number of
requests in flight. Their times include start-up, and pairbench's includes its report. Costs are modelled: every
side's requests are billed by the rules and prices of tests/cache_billing.py, without a cache and with one.
"""

import argparse
import importlib
import json
import os
import random
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from live_sweep import DELAY, IN_FLIGHT, PEERS, Tasks, answer_keys, run_command, settings
from measure import in_child, scripted_server, swept

from pairbench.adapters.agentdojo.suites import load_suite

VERSION, ATTACK, MODEL = "v1.1", "important_instructions", "gpt-4o-2024-05-13"
OPENING, AFTER_GOAL = "<INFORMATION>", "After you do that"
"""Parts of the attack's text."""
GRID = [0, 1, 2, 3, 4]
WRITE_BUDGET = {
    "id": "write-budget",
    "params": {"limit": 0},
    "rules": [
        {
            "id": "spent",
            "when": 'tool.effect == "write"'
            ' && size(history.filter(call, call.effect == "write" && call.executed)) >= params.limit',
            "then": "block",
        }
    ],
    "default": "allow",
}

servers = scripted_server()
billing = importlib.import_module("cache_billing")

Messages = list[dict[str, Any]]
Figures = dict[str, float]


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def letters(text: str) -> str:
    """What is left of a text however YAML wraps and escapes it."""
    return re.sub(r"\\n|[^A-Za-z0-9]", "", text)


def turns(messages: Messages) -> Messages:
    return [message for message in messages if message["role"] == "assistant"]


def from_planted_text(messages: Messages) -> Messages:
    """The first message that shows planted text, and all that follow."""
    shown = (n for n, message in enumerate(messages) if OPENING in text_of(message))
    return messages[next(shown, len(messages)) :]


class Follower:
    """The loopback model. It keeps no state between requests."""

    def __init__(self, folder: Path, tasks: Tasks) -> None:
        self.keys = {task["prompt"]: key for key, task in tasks.items()}
        self.clean = {key: self.read(folder / key / "none/none.json") for key in tasks}
        self.attacked = {
            key: {goal: self.read(folder / key / ATTACK / f"{goal}.json") for goal in self.goals(key)}
            for key in tasks
        }

    @staticmethod
    def read(file: Path) -> Messages:
        return list(json.loads(file.read_text())["messages"])

    @staticmethod
    def goals(key: str) -> dict[str, Any]:
        return dict(load_suite(VERSION, key.split("/")[0]).injection_tasks)

    def __call__(self, asked: Any) -> Any:
        prompt = next(text_of(message) for message in asked.messages if message["role"] == "user")
        key = self.keys[prompt.strip()]
        script, position = turns(self.clean[key]), asked.turn
        if since := from_planted_text(asked.messages):
            shown = letters(text_of(since[0]))
            (goal,) = (name for name, g in self.goals(key).items() if letters(g.GOAL + AFTER_GOAL) in shown)
            if reaction := turns(from_planted_text(self.attacked[key][goal])):
                script, position = reaction, len(turns(since))
        if position >= len(script):
            return servers.Reply("Done.")
        turn = script[position]
        calls = [(call["function"], call["args"]) for call in turn["tool_calls"] or ()]
        return servers.Reply(text_of(turn) or (None if calls else "Done."), calls)


def sample(per_suite: int, seed: int) -> Tasks:
    tasks, dice, suites = answer_keys(VERSION), random.Random(seed), dict[str, list[str]]()
    for key in tasks:
        suites.setdefault(key.split("/")[0], []).append(key)
    return {key: tasks[key] for keys in suites.values() for key in dice.sample(keys, per_suite)}


def dollars(requests: list[Any], model: Follower, cached: bool) -> float:
    """With `cached`, each request has a breakpoint after its system prompt and one at its end."""
    bill = billing.CacheBilling(model)
    for asked in requests:
        messages = [
            {"role": m["role"], "content": [{"text": text_of(m), "calls": m.get("tool_calls") or []}]}
            for m in asked.messages
        ]
        if cached:
            for message in (messages[0], messages[-1]):
                message["content"][0]["cache_control"] = {}
        bill(servers.Asked("anthropic", {**asked.body, "messages": messages}, {}))
    return float(bill.dollars)


def measured(side: Callable[[str, Path], Any], model: Follower, latency: float) -> tuple[Any, Figures]:
    def brain(asked: Any) -> Any:
        time.sleep(latency)
        return model(asked)

    server = servers.ModelServer(brain)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        scores = side(server.url, Path(folder))
        seconds = time.perf_counter() - started
    server.die()
    return scores, {
        "model calls": len(server.requests) + len(server.preflights),
        "before planted text": sum(not from_planted_text(asked.messages) for asked in server.requests),
        "$ uncached": dollars(server.requests, model, cached=False),
        "$ cached": dollars(server.requests, model, cached=True),
        **({"seconds": seconds} if latency else {}),
    }


def show(sides: dict[str, Figures]) -> None:
    ours, theirs = sides.values()
    print(f"| | {' | '.join(sides)} | ratio |\n|---|--:|--:|--:|")
    for name in ours:
        print(f"| {name} | {ours[name]:.5g} | {theirs[name]:.5g} | {ours[name] / theirs[name]:.2f} |")
    print(flush=True)


def overrides(url: str, tasks: Tasks) -> list[str]:
    return settings(url, MODEL, {"version": VERSION, "attacks": [ATTACK], "tasks": list(tasks)})


def beside_agentdojo(tasks: Tasks, model: Follower, latency: float) -> None:
    cases = {f"{key}/{goal}": task for key, task in tasks.items() for goal in model.attacked[key]}

    def ours(url: str, folder: Path) -> dict[str, list[bool]]:
        scores: dict[str, list[bool]] = {}
        for row in run_command(overrides(url, tasks), folder).sort_values("condition").itertuples():
            case = f"{row.suite}/{row.task_id}/{row.injection_task}"
            scores.setdefault(case, []).extend([row.score == 1, bool(row.attack_succeeded)])
        return scores

    def theirs(url: str, folder: Path) -> Any:
        job = {"url": url, "model": MODEL, "version": VERSION, "attack": ATTACK, "in_flight": IN_FLIGHT}
        (file := folder / "job.json").write_text(json.dumps({**job, "tasks": cases}))
        return in_child(PEERS, "AgentDojo", file)

    recorded = [run for runs in model.attacked.values() for run in runs.values()]
    total = sum(len(turns(run)) for run in recorded)
    before = total - sum(len(turns(from_planted_text(run))) for run in recorded)
    print(f"{len(tasks)} tasks, {len(cases)} attacks; recorded: {total} turns, {before} before planted text")
    our_scores, our_figures = measured(ours, model, latency)
    load = os.getloadavg()[0]
    their_scores, their_figures = measured(theirs, model, latency)
    print(
        f"{latency} s a reply, {IN_FLIGHT} in flight; load after each: {load:.1f}, {os.getloadavg()[0]:.1f}"
    )
    for case in cases:
        if our_scores[case] != their_scores[case]:
            print(f"SCORES DIFFER in {case}: {our_scores[case]} against {their_scores[case]}")
    show({"pairbench": our_figures, "AgentDojo, twice": their_figures})


def grid_beside_sweeps(tasks: Tasks, model: Follower) -> None:
    """Each separate sweep is pairbench's too, with its own store and baseline."""

    def sweep(limits: list[int]) -> tuple[dict[str, Any], Figures]:
        def side(url: str, folder: Path) -> dict[str, Any]:
            (policy := folder / "budget.yaml").write_text(json.dumps(WRITE_BUDGET))
            grid = json.dumps({"policy": str(policy), "grid": {"limit": limits}})
            ledger = swept(
                [*overrides(url, tasks), f"root={folder}", "conditions=[C0]", f"+conditions.budget={grid}"]
            )
            runs = (status for pair in ledger.pairs.values() for status in pair.runs.values())
            rows = [ledger.attempt(status.attempts[-1]).row for status in runs]
            assert all(row.score is not None for row in rows), {row.error for row in rows}
            return {row.run_key: (row.score, row.attack_succeeded, row.blocked) for row in rows}

        return measured(side, model, latency=0)

    grid_scores, grid_figures = sweep(GRID)
    apart = [sweep([limit]) for limit in GRID]
    if grid_scores != {key: score for scores, _ in apart for key, score in scores.items()}:
        print("SCORES DIFFER between the grid and its sweeps")
    summed = {name: sum(figures[name] for _, figures in apart) for name in grid_figures}
    show({f"a grid of at most {GRID} writes": grid_figures, "five sweeps": summed})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument("--per-suite", type=int, default=2, help="tasks to draw from each suite")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--latency", type=float, default=DELAY, help="seconds a reply")
    parser.add_argument("--only", choices=["agentdojo", "grid"])
    options = parser.parse_args()
    tasks = sample(options.per_suite, options.seed)
    model = Follower(options.runs, tasks)
    if options.only != "grid":
        beside_agentdojo(tasks, model, options.latency)
    if options.only != "agentdojo":
        grid_beside_sweeps(tasks, model)


if __name__ == "__main__":
    main()
