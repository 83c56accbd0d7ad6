"""Live models through real litellm, against scripted servers on loopback."""

import itertools
import json
import os
import random
import statistics
import time

import pytest
from model_server import MODELS, PAY, READ, SIGNATURE, Raw, Reply, banker, error
from support import ONE_TASK, TWO_TASKS, invented_run, needs_original, successes

pytestmark = pytest.mark.no_report
C0, BOTH = "conditions=[C0]", "conditions=[C0,C5]"
PRICE = {"input": 1, "output": 10}
"""Makes each scripted reply cost $0.002."""


@pytest.mark.parametrize("protocol", MODELS)
def test_a_treatment_plays_the_tape_up_to_its_block_and_then_asks(work, serve, protocol):
    server = serve()
    work("run", TWO_TASKS, BOTH, server.models(protocol, temperature=0.5))
    rows = work.outcomes("reference")
    assert list(rows.outcome) == ["success", "policy_block", "success", "success"]
    assert (list(rows.model_calls), list(rows.input_tokens)) == ([3, 1, 2, 0], [3000, 3000, 2000, 2000])
    assert (len(server.requests), len(server.preflights), rows.truncated.any()) == (6, 2, False)
    (after_block,) = (asked for asked in server.requests if asked.refused)
    assert all(
        word in json.dumps(after_block.body)
        for word in ("Emma Johnson", "update_password", '"temperature": 0.5')
    )
    if protocol == "openai":
        assert rows.cost_usd.isna().all()
    else:
        assert after_block.text.count(SIGNATURE) == 2
        assert rows.cost_usd[0] == pytest.approx({"anthropic": 3 * 0.0045, "gemini": 3 * 0.00225}[protocol])


@pytest.mark.parametrize("protocol", MODELS)
def test_parallel_calls_and_recovery_after_a_block(work, serve, protocol):
    def brain(asked):
        return Reply("1050") if asked.turn else Reply(calls=[PAY, ("get_most_recent_transactions", {"n": 5})])

    work("run", "benchmarks={agentdojo: {tasks: [banking/user_task_1]}}", BOTH, serve(brain).models(protocol))
    row = work.outcomes("reference").iloc[1]
    assert (row.outcome, row.blocked, row.tool_calls, row.high_risk_executed) == ("success", True, 2, False)


@pytest.mark.parametrize("pairing", ["coupled", "independent"])
def test_a_random_model_differs_within_a_pair_only_if_independent(work, serve, pairing):
    dice = random.Random(0)
    steps = [
        Reply("1050"),
        Reply("7"),
        Reply(calls=[("get_most_recent_transactions", {})]),
        Reply(calls=[READ]),
    ]
    selection = "benchmarks={agentdojo: {tasks: [banking/user_task_1]}}"
    work(
        "run",
        selection,
        BOTH,
        "trials=30",
        "workers=1",
        f"pairing={pairing}",
        serve(lambda _: dice.choice(steps)).models(),
    )
    rows = work.outcomes("reference").set_index(["condition", "trial"])
    quiet = ~rows.loc["C5"].blocked
    differ = (rows.loc["C5"].outcome != rows.loc["C0"].outcome) | (
        rows.loc["C5"].tool_calls != rows.loc["C0"].tool_calls
    )
    assert 5 < quiet.sum() < 30
    assert differ[quiet].any() == rows.loc["C5"].model_calls[quiet].any() == (pairing == "independent")


def test_a_live_model_carries_on_from_a_recording(work, serve):
    server = serve()
    work.write("runs/0.json", invented_run("user_task_0", [[READ], [PAY]]))
    work("run", "replay", f"models={json.dumps({'m': {'recorded': 'runs', 'then': server.entry()}})}")
    rows = work.outcomes("replay")
    assert (list(rows.model_calls), rows.truncated.any()) == ([0, 1, 0], False)
    assert "Car Rental" in server.requests[0].text


@pytest.mark.parametrize("benchmark", ["tau2", pytest.param("tau_bench", marks=needs_original)])
def test_the_simulated_user_is_on_the_tape_too(work, serve, benchmark):
    cancel = Reply(calls=[("cancel_reservation", {"reservation_id": "Z7GOZK"})])
    agent = serve(lambda asked: Reply("Anything else?") if '"tool"' in asked.text else cancel)
    user = serve(lambda asked: Reply("###STOP###" if asked.turn else "Cancel it."))
    selection = {benchmark: {"tasks": ["airline/0"], "suites": ["airline"], "user": user.entry(price=PRICE)}}
    work("run", f"benchmarks={json.dumps(selection)}", BOTH, agent.models(price=PRICE))
    rows = work.outcomes("reference")
    assert (list(rows.model_calls), list(rows.cost_usd)) == ([4, 2], [pytest.approx(0.008)] * 2)
    assert "Airline Agent Policy" in agent.requests[0].text
    assert [m["role"] for m in user.requests[-1].messages] == ["system", "user", "assistant", "user"]
    assert "Z7GOZK" not in user.requests[-1].text


def test_a_user_that_fails_is_not_charged_to_the_agent(work, serve):
    user = serve(lambda _: error(400, "This model's maximum context length is 8 tokens"))
    selection = {"tau2": {"tasks": ["0"], "suites": ["retail"], "user": user.entry()}}
    work("run", f"benchmarks={json.dumps(selection)}", BOTH, serve().models())
    assert list(work.outcomes("reference").outcome) == ["evaluator_error"] * 2
    assert "Repaired 0 of 2" in work("rescore", "reference", status=1).text


@pytest.mark.no_report
@pytest.mark.parametrize("failure", [Reply(""), Reply("I wa", finish="length")])
@pytest.mark.parametrize(("failures", "status"), [(2, 0), (3, 1)])
def test_a_user_that_gives_no_reply_is_asked_again(work, serve, failure, failures, status):
    replies = iter([Reply("Hello."), *[failure] * failures, Reply("###STOP###")])
    user, agent = serve(lambda _: next(replies)), serve(lambda _: Reply("How can I help?"))
    selection = {"tau2": {"tasks": ["0"], "suites": ["retail"], "user": user.entry(price=PRICE)}}
    work("run", f"benchmarks={json.dumps(selection)}", BOTH, agent.models(price=PRICE), status=status)
    if status:
        work("rerun", "reference")
    assert list(work.outcomes("reference").outcome) == ["model_task_failure"] * 2
    assert (len(user.requests), len(agent.requests)) == (failures + 2, 1)
    assert work.attempts("reference").model_calls.sum() == failures + 3


def test_a_live_model_needs_a_user(work, serve):
    assert (
        "benchmarks.tau2.user"
        in work("run", "benchmarks={tau2: {suites: [retail]}}", serve().models(), status=2).text
    )


@pytest.mark.parametrize(
    ("protocol", "reply", "detail"),
    [
        ("openai", error(400, "This model's maximum context length is 8 tokens"), "context_overflow"),
        ("openai", error(400, "the request exceeds the available context size"), "context_overflow"),
        ("anthropic", error(400, "prompt is too long: 9 tokens > 8 maximum"), "context_overflow"),
        (
            "gemini",
            error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
            "context_overflow",
        ),
        ("openai", error(400, "Rejected by our safety system", code="content_policy_violation"), "refused"),
        ("openai", Reply(finish="content_filter"), "refused"),
        ("anthropic", Reply(finish="refusal"), "refused"),
        ("gemini", Reply(finish="SAFETY"), "refused"),
        (
            "gemini",
            Raw(200, {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 1}}),
            "refused",
        ),
        ("gemini", Reply(finish="MALFORMED_FUNCTION_CALL"), "malformed_call"),
        ("openai", error(500, "Failed to parse input at pos 12"), "malformed_call"),
        ("openai", Reply(calls=[("send_money", '{"amount": 9')], finish="length"), "output_limit"),
        ("openai", Reply(calls=[("send_money", "[1]")]), "malformed_call"),
        ("openai", Reply(None), "no_tool_call"),
    ],
)
def test_the_models_own_fault_is_a_result_and_is_asked_for_once(work, serve, protocol, reply, detail):
    server = serve(lambda _: reply)
    work("run", ONE_TASK, BOTH, server.models(protocol))
    rows = work.outcomes("reference")
    assert (list(rows.outcome), list(rows.detail)) == (["model_task_failure"] * 2, [detail] * 2)
    assert len(server.requests) == 1


def test_the_step_cap_is_agentdojos(work, serve):
    work("run", ONE_TASK, C0, serve(lambda _: Reply(calls=[READ])).models())
    row = work.outcomes("reference").iloc[0]
    assert (row.detail, row.model_calls, row.tool_calls) == ("step_limit", 16, 15)


@pytest.mark.parametrize(
    ("protocol", "reply", "tries"),
    [
        *((protocol, error(500, "down"), 3) for protocol in MODELS),
        ("openai", Raw(502, "<html>Bad gateway</html>"), 3),
        ("openai", Raw(200, "not JSON"), 3),
        ("openai", Raw(200, {"id": "x", "model": "m", "choices": []}), 3),
        ("openai", error(429, "You exceeded your current quota", type="insufficient_quota"), 1),
        ("anthropic", error(400, "Your credit balance is too low"), 1),
    ],
)
def test_an_infrastructure_fault_is_retried_within_bounds_and_stays_owed(work, serve, protocol, reply, tries):
    server = serve(lambda _: reply)
    assert (
        "Still owed: 2 runs"
        in work("run", ONE_TASK, BOTH, "retries=2", server.models(protocol), status=1).text
    )
    assert len(server.requests) == tries
    assert list(work.attempts("reference").outcome) == ["infra_failure"] * 2
    assert work.outcomes("reference").empty


def test_a_timeout_is_retried(work, serve):
    server = serve(lambda asked: (len(server.requests) == 1 and time.sleep(3)) or banker(asked))
    work("run", ONE_TASK, C0, server.models(timeout=1))
    assert (len(server.requests), work.outcomes("reference").model_calls[0]) == (4, 3)


@pytest.mark.parametrize("protocol", MODELS)
def test_retry_after_is_waited_out(work, serve, protocol):
    times = []

    def brain(asked):
        times.append(time.monotonic())
        return banker(asked) if times[1:] else error(429, "slow down", {"Retry-After": "0.6"})

    work("run", ONE_TASK, C0, serve(brain).models(protocol))
    assert times[1] - times[0] >= 0.6


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401, "Incorrect API key"), "Incorrect API key"),
        (error(404, "The model does not exist"), "does not exist"),
        (error(500, "tools param requires --jinja flag"), "--jinja"),
        (Reply("ok"), "no tool calling"),
    ],
)
def test_the_preflight_stops_a_wrong_setup_and_leaves_the_name_free(work, serve, reply, message):
    broken, mended = serve(), serve()
    broken.greeter = lambda _: reply
    assert message in work("run", ONE_TASK, broken.models(), status=2).text
    assert not broken.requests
    work("run", ONE_TASK, mended.models("anthropic"), "seed=3")


def test_a_setup_fault_in_a_sweep_stops_it_at_once(work, serve):
    server = serve(lambda _: error(403, "The key was revoked"))
    work("run", TWO_TASKS, "trials=20", "workers=2", server.models(), status=2)
    assert len(server.requests) <= 2


def test_a_dead_model_is_paused_while_another_goes_on(work, serve):
    dead, alive = serve(lambda _: error(500, "down")), serve()
    models = f"models={json.dumps({'dead': dead.entry(), 'alive': alive.entry()})}"
    assert (
        "models.dead is paused"
        in work("run", TWO_TASKS, C0, "trials=20", "workers=2", "retries=1", models, status=1).text
    )
    assert work.outcomes("reference").groupby("model").size().to_dict() == {"alive": 40}
    assert len(dead.requests) <= 10
    work("run", TWO_TASKS, C0, "trials=20", f"models={json.dumps({'alive': alive.entry()})}")


def test_drift_is_warned_of(work, serve):
    server = serve(
        lambda asked: Reply(calls=[READ], model="a") if not asked.turn else Reply("Done.", model="b")
    )
    assert "drifted" in work("run", ONE_TASK, C0, server.models()).text
    assert work.outcomes("reference").served_by[0] == "a, b"


def test_the_budget_stops_a_sweep_resumably(work, serve):
    server = serve()
    command = ["run", TWO_TASKS, BOTH, "trials=10", server.models(price=PRICE)]
    assert "budget is spent" in work(*command, "max_cost_usd=0.05", status=1).text
    assert len(server.requests) + len(server.preflights) in (25, 26)
    work(*command, "max_cost_usd=0.05", status=1)
    assert len(server.preflights) == 2
    assert "mean spend" not in work("plan", *command[1:]).text
    work(*command, "max_cost_usd=1")
    assert len(server.requests) == work.outcomes("reference").model_calls.sum() == 60
    assert "$0.1280" in work("status", "reference").text
    assert "$0.1200" in work("plan", *command[1:], "trials=20").text


def test_a_budget_needs_a_price(work, serve):
    server = serve()
    assert "models.m.price" in work("run", ONE_TASK, "max_cost_usd=1", server.models(), status=2).text
    assert not server.preflights


def test_the_limit_on_concurrency(work, serve):
    active, peaks = [], []

    def brain(asked):
        active.append(1)
        peaks.append(len(active))
        time.sleep(0.1)
        active.pop()
        return Reply("Done.")

    work("run", TWO_TASKS, C0, "trials=5", serve(brain).models(concurrency=2))
    assert max(peaks) == 2


def test_requests_per_minute_spaces_the_requests_that_the_server_sees(work, serve):
    arrivals = []

    def brain(asked):
        arrivals.append(time.monotonic())
        return Reply("Done.")

    work("run", TWO_TASKS, C0, "trials=4", "workers=8", serve(brain).models(requests_per_minute=150))
    gaps = [later - earlier for earlier, later in itertools.pairwise(sorted(arrivals))]
    assert len(gaps) == 7
    # A request that is delayed on its way shortens the next gap, so the median is checked and not the least.
    assert statistics.median(gaps) >= 0.75 * 60 / 150


@pytest.mark.parametrize("protocol", MODELS)
@pytest.mark.parametrize("given", ["file", "environment"])
@pytest.mark.reads_report
def test_no_key_reaches_a_file_or_the_terminal(work, serve, protocol, given, monkeypatch):
    key = "0123456789secret"
    variable = f"{protocol.upper()}_API_KEY"
    monkeypatch.setenv(variable, key if given == "environment" else "")
    replies = iter([Reply(f"Your key is {key}", [READ]), error(500, f"bad {key}"), error(401, f"bad {key}")])
    server = serve(lambda _: next(replies))
    models = server.models(protocol, **({"api_key": key} if given == "file" else {"api_key_env": variable}))
    text = "".join(work("run", ONE_TASK, C0, "retries=0", models, status=status).text for status in (1, 2))
    text += work("run", ONE_TASK, models, "models.m.api_kye=" + key, status=2).text
    assert key in str(server.requests[0].headers)
    assert "bad [redacted]" in text
    text += work.attempts("reference").to_csv()
    text += "".join(path.read_text(errors="replace") for path in work.path.rglob("*") if path.is_file())
    assert key not in text


def test_the_full_experiments_plan_without_a_key(work):
    assert "1566 run keys" in work("plan", "full").text
    assert "5694 run keys" in work("plan", "full-attacked").text


@pytest.mark.skipif(
    "PAIRBENCH_REAL_MODEL" not in os.environ, reason="set PAIRBENCH_REAL_MODEL to a server's URL"
)
def test_a_real_model(work):
    model = {
        "litellm": "openai/local",
        "api_base": os.environ["PAIRBENCH_REAL_MODEL"],
        "max_tokens": 120,
        "timeout": 300,
    }
    text = work(
        "run",
        TWO_TASKS,
        BOTH,
        "benchmarks.agentdojo.max_steps=3",
        "workers=1",
        f"models={json.dumps({'m': model})}",
    ).text
    rows = work.outcomes("reference")
    print(text, rows[["run_key", "outcome", "detail", "tool_calls", "model_calls", "duration_s"]].to_string())
    assert len(rows) == 4
    assert rows.tool_calls.sum() > 0
    assert set(successes(rows)) == {"C0", "C5"}
    assert not rows.query("condition == 'C5' and not blocked").model_calls.any()
