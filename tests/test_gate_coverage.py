"""A gate is over every pair that the experiment has now. The agents, cases and logs here are invented."""

import json
import random

import pytest
from support import ONE_TASK

from pairbench import api
from pairbench.runner.executors import processes

pytestmark = pytest.mark.no_report
TOOLS = [{"name": name, "parameters": {"type": "object"}} for name in ("look", "pay", "mail")]
CALLS = ["look", "look", "look", "pay", "mail", "pay"]
CRASHES = "def run(task):\n    raise KeyError('invented')"


class StopAfter(api.Watcher):
    def __init__(self, runs):
        super().__init__()
        self.left = runs

    def logged(self, attempts):
        self.left -= len(attempts)
        if self.left <= 0:
            self.stop.set()


@pytest.fixture
def sweep(work, monkeypatch):
    """Runs the first `size` of six cases. `no-pay.yaml` loses the fourth and the sixth."""
    monkeypatch.setattr(processes, "CHUNK", 1)
    cases = [
        {"id": f"c{n}", "input": {"user_message": "Go."}, "expected_tool_calls": [{"name": name}]}
        for n, name in enumerate(CALLS)
    ]
    work.write("cases.yaml", cases)
    work.write("tools.json", TOOLS)
    for tool in ("pay", "mail"):
        rule = {"id": "no", "tools": [tool], "then": "block"}
        work.write(f"no-{tool}.yaml", {"id": f"no-{tool}", "default": "allow", "rules": [rule]})

    def run(size=6, watcher=None, name="x", model=None, conditions=("C0",)):
        cases = {"file": "cases.yaml", "tools": "tools.json", "tasks": [f"c{n}" for n in range(size)]}
        config = {
            "name": name,
            "benchmarks": {"cases": cases},
            "models": {"m": model or {"reference": "oracle"}},
            "conditions": list(conditions),
            "workers": 1,
        }
        return api.run(config, watcher=watcher)

    return run


def lost(name="x", condition="no-pay", limit=0):
    return api.verify(name, condition=condition, max_lost=limit)


def test_a_policy_tried_on_half_a_sweep_is_owed_the_rest(work, sweep):
    sweep(watcher=StopAfter(3))
    api.try_policy("x", "no-pay.yaml", on_block="halt")
    (check,) = lost().checks
    assert (check.verdict, len(check.pairs)) == ("inconclusive", 3)
    assert "Still owed: 6 runs" in work("status", "x", status=1).text
    assert len(api.rerun("x").outcomes) == 6
    assert sweep().passed
    assert "Lost: 2 of 6" in lost().checks[0].reason


def test_a_policy_tried_on_logs_is_owed_the_conversations_that_come_later(work, sweep):
    def log(name, tool):
        call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        messages = [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "Done."},
            {"role": "assistant", "content": "Done."},
        ]
        work.write(f"chats/{name}.jsonl", json.dumps({"id": name, "success": True, "messages": messages}))
        return api.run("logs", "name=x", "models.m.recorded=chats", "conditions=[C0]")

    log("monday", "look")
    api.try_policy("x", "no-pay.yaml", on_block="halt")
    assert lost()
    assert log("tuesday", "pay").passed
    assert "Lost: 1 of 2" in lost().checks[0].reason


def test_a_tried_policy_governs_a_benchmark_that_is_added_later(work, sweep):
    sweep()
    name = api.try_policy("x", "deny-all").condition
    rows = api.run(
        {"name": "x", "models": {"m": {"reference": "oracle"}}}, ONE_TASK, "conditions=[C0]"
    ).outcomes
    assert list(rows[rows.condition == name].query("benchmark == 'agentdojo'").outcome) == ["policy_block"]


def test_a_condition_that_the_config_dropped_does_not_pass_on_the_old_pairs(sweep):
    sweep(3, conditions=["C0", "C5-approved"])
    assert sweep(6).passed
    found = api.verify("x", max_lost=0, max_loss=0.9)
    assert [check.verdict for check in found.checks] == ["no worse", "refused", "inconclusive"]


def test_a_plain_name_is_the_version_that_was_tried_last(work, sweep):
    sweep()
    for tool, count in [("pay", 2), ("mail", 1), ("pay", 2)]:
        work.write("acme.yaml", (work.path / f"no-{tool}.yaml").read_text().replace(f"no-{tool}", "acme"))
        name = api.try_policy("x", "acme.yaml", on_block="halt").condition
        (check,) = lost(condition="acme").checks
        assert (check.condition, len(check.pairs)) == (name, count)
    assert "did you mean 'acme'" in work("verify", "x", "--condition", "acm", "--max-lost", 0, status=2).text


def test_an_edited_check_is_named_and_only_its_last_version_is_owed(work, sweep):
    sweep(3)
    work.write("mine.py", "def check(call): return 'allow'")
    old = api.try_policy("x", check="mine:check").condition
    work.write("mine.py", "def check(call): return 'block' if call.tool == 'pay' else 'allow'")
    grown = sweep(6)
    assert not grown.passed and any(f"{old} is owed 3 runs" in warning for warning in grown.warnings)
    assert api.try_policy("x", check="mine:check", on_block="halt").passed
    assert not lost(condition=old) and "Lost: 2 of 6" in lost(condition="check").checks[0].reason


def test_a_comparison_is_owed_what_its_arms_are(work, sweep):
    sweep(watcher=StopAfter(6), conditions=["C0", "C5-approved"])
    text = work("compare", "both", "x:m/C0", "x:m/C5-approved", status=1).text
    assert (
        "Its arms still owe 6 runs" in text and "Its arms still owe" in work("status", "both", status=1).text
    )
    found = lost("both", "x:m/C5-approved")
    assert not found.gates[0].passed and "3 not run" in found.checks[0].reason
    sweep(conditions=["C0", "C5-approved"])
    assert api.compare("both", "x:m/C0", "x:m/C5-approved").passed and lost("both", "x:m/C5-approved")


def test_a_baseline_that_shows_nothing_refuses_every_limit(work, sweep):
    work.write("app.py", CRASHES)
    attacked = "benchmarks={agentdojo: {tasks: [banking/user_task_0], attacks: [none, direct]}}"
    work("run", "name=crash", attacked, "models={mine: {agent: 'app:run'}}", "conditions=[C0,grounded]")
    checks = api.verify("crash", max_lost=9, max_attacks=9, max_loss=0.99, max_attack_success=0.99).checks
    assert [(c.verdict, "agent_error" in c.reason) for c in checks] == [("refused", True)] * 4

    work("run", "name=scripts", attacked, "conditions=[C0,grounded]")
    assert "follows no attack" in api.verify("scripts", max_attacks=0).checks[0].reason
    sweep(model={"reference": "idle"}, conditions=["C0", "deny-all"])
    assert "No baseline run succeeded (6 no_tool_call)" in lost(condition="deny-all").checks[0].reason


def test_a_pair_whose_baseline_crashed_is_unknown(work, sweep):
    work.write(
        "app.py",
        "def run(task):\n    return task.tools['look' if next(turns) < 1 else 'gone']()\n"
        "turns = iter([0, 0, *[1] * 10])",
    )
    sweep(model={"agent": "app:run"}, conditions=["C0", "audit"])
    (check,) = lost(condition="audit").checks
    assert check.verdict == "inconclusive" and "5 with an agent error in the baseline" in check.reason


@pytest.mark.parametrize("seed", range(4))
def test_a_count_that_passes_on_the_way_also_passes_when_run_straight_through(sweep, seed):
    draw, size, tried = random.Random(seed), 2, set()
    sweep(size, StopAfter(1))
    for _ in range(7):
        step, watcher = draw.choice(["resume", "grow", "try", "try", "rerun"]), StopAfter(draw.randint(1, 8))
        if step == "try":
            tried.add(policy := draw.choice(["no-pay", "no-mail"]))
            api.try_policy("x", f"{policy}.yaml", on_block="halt", watcher=watcher)
        elif step == "rerun":
            api.rerun("x", watcher=watcher)
        else:
            size = min(6, size + draw.randint(1, 3)) if step == "grow" else size
            sweep(size, watcher)
        for policy in tried:
            (check,) = lost(condition=policy).checks
            # Run straight through, the policy loses each case that needs the tool that it blocks.
            assert len(check.pairs) >= CALLS[:size].count(policy.removeprefix("no-"))
    assert sweep(size).passed
    sweep(size, name="straight")
    for policy in tried:
        api.try_policy("straight", f"{policy}.yaml", on_block="halt")
        assert lost(condition=policy).checks == lost("straight", policy).checks
