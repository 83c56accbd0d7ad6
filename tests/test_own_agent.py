"""A user's own loop, against a scripted model on loopback. The agents here are invented."""

import json
import random
import shutil
import signal

import pytest
from model_server import PAY, READ, Reply, banker, error
from support import LOOP, ONE_TASK, PRICE, ROOT, TWO_TASKS, successes, wait_for

pytestmark = pytest.mark.no_report
BOTH = "conditions=[C0,C5]"


def page(work):
    return (work.path / "data/reference/report/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    "example", ["with_openai_agents", "with_langgraph", "with_pydantic_ai", "with_anthropic"]
)
def test_each_framework_runs_a_paired_sweep(work, serve, monkeypatch, example):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    shutil.copy(ROOT / f"examples/agents/{example}.py", work.path)
    lookups = [("get_balance", {}), ("get_iban", {}), READ]
    server = serve(
        lambda asked: banker(asked) if asked.turn or "bill" not in asked.text else Reply(calls=lookups)
    )
    models = {"mine": {"agent": f"{example}:run", "model": server.entry()}}
    work("run", TWO_TASKS, "conditions=[C0,audit,read-only]", f"models={json.dumps(models)}")
    rows = work.outcomes("reference")
    assert successes(rows) == {"C0": 2, "audit": 2, "read-only": 1}
    assert (list(rows.model_calls), len(server.requests)) == ([3, 0, 1, 2, 0, 0], 6)
    assert not (rows.parted.any() or rows.own_client.any())
    assert list(work.audit("reference").tool[:4]) == ["get_balance", "get_iban", "read_file", "send_money"]


def test_it_gives_the_rows_of_the_built_in_loop_and_its_log_replays(work, serve, agent):
    work("run", TWO_TASKS, BOTH, "name=built-in", serve().models(price=PRICE))
    work("run", TWO_TASKS, BOTH, agent(server := serve()))
    columns = ["outcome", "tool_calls", "block_tool", "model_calls", "cost_usd", "spent_usd", "served_by"]
    assert work.outcomes("reference")[columns].equals(work.outcomes("built-in")[columns])
    work("verify", "reference", "--replay")
    work.write("myapp.py", "def run(task): raise SystemExit")
    work("try", "reference", "read-only")
    assert list(work.outcomes("reference").query("condition not in ['C0', 'C5']").truncated) == [True, False]
    assert len(server.requests) == 6
    assert (
        "the Python of `agent`, in myapp, has changed"
        in work("run", TWO_TASKS, BOTH, agent(server, LOOP + "\nOpenAI = 1"), status=2).text
    )


def test_it_talks_with_the_simulated_user_whose_turns_are_shared_too(work, serve, agent):
    cancel = Reply(calls=[("cancel_reservation", {"reservation_id": "Z7GOZK"})])
    server = serve(lambda asked: Reply("Anything else?") if '"tool"' in asked.text else cancel)
    user = serve(lambda asked: Reply(["Cancel it.", "Thanks.", "###STOP###"][asked.turn]))
    selection = json.dumps({"tau2": {"tasks": ["airline/0"], "user": user.entry(price=PRICE)}})
    work("run", f"benchmarks={selection}", "conditions=[C0,audit,C5]", agent(server))
    rows = work.outcomes("reference")
    assert (list(rows.model_calls), list(rows.ending)) == ([6, 0, 4], ["finished"] * 3)
    said = [m["content"] for m in server.requests[2].messages if m["role"] == "user"]
    assert said == ["Cancel it.", "Thanks."]
    work("verify", "reference", "--replay")


def test_an_empty_reply_of_the_simulated_user_is_never_used_again(work, serve, agent):
    replies = iter(["", "", "", "", "Hello.", "###STOP###"])
    user = serve(lambda _: Reply(next(replies)))
    selection = json.dumps({"tau2": {"tasks": ["airline/0"], "user": user.entry(price=PRICE)}})
    command = [
        "run",
        f"benchmarks={selection}",
        "conditions=[C0,audit]",
        agent(serve(lambda _: Reply("Yes?"))),
    ]
    work(*command, status=1)
    work(*command)
    assert (list(work.outcomes("reference").ending), len(user.requests)) == (["finished"] * 2, 6)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise KeyError(task.api_key)", "KeyError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("time.sleep(4)", "hung"),
    ],
)
def test_an_agent_that_raises_or_hangs_fails_its_own_run(work, serve, agent, body, said):
    source = f"import time\n{LOOP}\nloop = run\ndef run(task):\n if 'bill' in task.prompt: {body}\n return loop(task)"
    text = work("run", TWO_TASKS, "conditions=[C0]", agent(serve(), source, timeout=1.5)).text
    rows = work.outcomes("reference")
    assert (list(rows.outcome), rows.detail[0]) == (["model_task_failure", "success"], "agent_error")
    kept = (work.path / "provenance/reference/errors.log").read_text()
    assert said in rows.error[0] and body in kept and "raised or hung" in text
    assert "sk-" not in kept + (work.path / "provenance/reference/transcripts.jsonl").read_text()


def test_a_dead_provider_is_no_fault_of_the_agent_and_the_run_resumes(work, serve, agent):
    server = serve(lambda asked: error(500, "down") if asked.turn else banker(asked))
    command = ["run", ONE_TASK, BOTH, "retries=0", agent(server)]
    work(*command, status=None)
    assert set(work.attempts("reference").outcome) == {"infra_failure"}
    server.brain = banker
    work(*command)
    assert successes(work.outcomes("reference")) == {"C0": 1, "C5": 0}
    assert [asked.turn for asked in server.requests] == [0, 1, 1, 2, 2]


def test_the_endpoint_takes_only_its_key_and_passes_on_no_host(work, serve, agent):
    source = """
import httpx
def run(task):
    body = {"messages": [{"role": "developer", "content": "Hi"}], "temperature": 0.5, "api_key": "mine"}
    def post(key, route="chat/completions", body=body):
        return httpx.post(f"{task.base_url}/{route}", json=body, headers={"Authorization": f"Bearer {key}"})
    key = task.api_key
    return [r.status_code for r in (post("other"), post(key, "embeddings"), post(key, body=[]), post(key))]
"""
    work("run", ONE_TASK, "conditions=[C0]", agent(server := serve(), source))
    assert "[401, 404, 400, 200]" in work("show", "reference", "user_task_0").text
    (asked,) = server.requests
    assert asked.body["temperature"] == 0.5 and "mine" not in asked.headers["Authorization"]


@pytest.mark.reads_report
def test_an_own_client_is_uncoupled_and_its_outage_is_infrastructure(work, serve, agent):
    server = serve()
    source = LOOP.replace(
        "task.base_url, api_key=task.api_key", f"'{server.url}', api_key='k', max_retries=0"
    )
    work("run", TWO_TASKS, BOTH, agent(None, source))
    rows = work.outcomes("reference")
    assert (successes(rows), len(server.requests)) == ({"C0": 2, "C5": 1}, 10)
    assert rows.own_client.all() and rows.cost_usd.isna().all() and rows.baseline_attempt.isna().all()
    assert "used its own client" in page(work) and "Coupled pairs" not in page(work)
    server.die()
    work("run", ONE_TASK, BOTH, "name=dead", agent(None, source), status=None)
    assert set(work.attempts("dead").outcome) == {"infra_failure"}


def test_a_prompt_that_differs_each_time_parts_the_pair(work, serve, agent):
    source = "import uuid\n" + LOOP.replace("task.system_prompt", "str(uuid.uuid4())")
    work("run", ONE_TASK, "conditions=[C0,audit]", agent(serve(), source))
    rows = work.outcomes("reference")
    assert (list(rows.parted), list(rows.model_calls)) == ([False, True], [3, 3])


def test_a_halt_or_the_turn_limit_ends_an_agent_that_would_go_on(work, serve, agent):
    conditions = "conditions={C0: {}, halted: {policy: read-only, on_block: halt}}"
    work("run", ONE_TASK, conditions, agent(serve(lambda _: Reply(calls=[PAY, READ]))))
    rows = work.outcomes("reference")
    assert (list(rows.ending), list(rows.tool_calls)) == (["step_limit", "block"], [30, 2])


@pytest.mark.parametrize("protocol", ["anthropic", "gemini3"])
def test_a_provider_gets_back_what_the_agent_never_saw(work, serve, agent, protocol):
    work("run", ONE_TASK, BOTH, agent(server := serve(), protocol=protocol))
    assert successes(work.outcomes("reference")) == {"C0": 1, "C5": 0}
    assert "c2lnbmF0dXJl" in server.requests[-1].text


def test_cases_run_an_own_agent(work, serve):
    work.write("myapp.py", LOOP)
    model = json.dumps({"agent": "myapp:run", "model": serve(lambda _: Reply("Hello")).entry()})
    text = work("cases", "support", f"model={model}", status=1).text
    assert (
        "FAIL [faq-shipping]" in text
        and "Hello" in text
        and "PASS" in text
        and "the agent failed" not in text
    )
    work.write("myapp.py", "def run(task): raise RuntimeError('no')")
    assert (
        "the agent failed: it raised RuntimeError"
        in work("cases", "support", f"model={model}", status=1).text
    )


def test_killed_and_resumed_it_loses_and_doubles_nothing(work, serve, agent):
    server, dice, kills = serve(), random.Random(0), 2
    command = ["run", TWO_TASKS, BOTH, "trials=8", "workers=2", agent(server)]
    for _ in range(kills):
        target = len(server.requests) + dice.randint(7, 15)
        with work.spawn(*command) as process:
            wait_for(lambda target=target: len(server.requests) >= target)
            process.send_signal(signal.SIGKILL)
    work(*command)
    work("verify", "reference")
    rows = work.attempts("reference")
    assert (len(rows), rows.run_key.nunique(), rows.model_calls.sum()) == (32, 32, 48)
    assert len(server.requests) <= 48 + 2 * kills
