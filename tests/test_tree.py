"""The runs of one model, task and trial pay for each request once. The model is scripted."""

import json
import signal
import subprocess
import threading
import time
from collections import Counter
from uuid import uuid4

import pytest
from model_server import Reply, error
from support import attacked, payer, wait_for

from pairbench import api
from pairbench.store.lines import CHECKSUM, sealed

pytestmark = pytest.mark.no_report

CAP = """
id: cap
params: {limit: 10}
default: allow
rules:
  - {id: cap, tools: [send_money], when: "args.amount > params.limit", then: block}
"""
GRID = "conditions={cap: {policy: cap.yaml, grid: {limit: [10, 20, 500]}}}"
PRICE = {"input": 1, "output": 10}
TURN_USD = 0.002
CALLS_PER_TASK = 2 + 3 * 3
"""Two turns come before the planted text. Each of three cases then pays, and ends with and without a block."""


def repeats(requests):
    return +(Counter(asked.text for asked in requests) - Counter({asked.text for asked in requests}))


def test_a_killed_attacked_grid_sends_only_the_requests_in_flight_twice(work, serve):
    held, killed = [], threading.Event()

    def brain(asked):
        if asked.refused and not killed.is_set():
            held.append(asked.text)
            killed.wait(60)
        return payer(asked)

    work.write("cap.yaml", CAP)
    server = serve(brain)
    command = ["run", attacked(0), GRID, server.models(price=PRICE), "workers=2"]
    sweep = work.spawn(*command, stdout=subprocess.DEVNULL)
    wait_for(lambda: len(held) == 2, 60)
    sweep.kill()
    sweep.wait()
    killed.set()
    work(*command)
    assert repeats(server.requests) == Counter(held)
    assert len(server.requests) == CALLS_PER_TASK + len(held)
    rows = work.outcomes("reference")
    assert (len(rows), rows.model_calls.sum()) == (12, CALLS_PER_TASK)
    assert list(rows.cost_usd) == pytest.approx([4 * TURN_USD] * 12)
    assert list(rows.spent_usd + rows.saved_usd) == pytest.approx(list(rows.cost_usd))
    assert api.load("reference").table("cost").saved_usd.sum() >= (48 - CALLS_PER_TASK) * TURN_USD - 1e-9
    work("verify", "reference", "--replay")

    work.write("later.yaml", CAP.replace("limit: 10", "limit: 30"))
    work("try", "reference", "later.yaml", "--live")
    assert len(server.requests) == CALLS_PER_TASK + len(held)


def finishes_with_no_request_twice(work, server, command):
    work(*command)
    assert len(server.requests) == CALLS_PER_TASK and not repeats(server.requests)
    rows = work.attempts("reference")
    assert (len(rows), rows.model_calls.sum()) == (12, CALLS_PER_TASK)
    assert list(rows.task_usd) == pytest.approx([4 * TURN_USD] * 12)


def test_ctrl_c_keeps_the_reply_that_the_runs_of_a_grid_wait_for(work, serve):
    released = threading.Event()
    server = serve(lambda asked: (released.wait(60), payer(asked))[1])
    work.write("cap.yaml", CAP)
    command = ["run", attacked(0), GRID, server.models(price=PRICE), "workers=3"]
    with work.spawn(*command) as sweep:
        wait_for(lambda: server.requests, 60)
        time.sleep(0.2)
        sweep.send_signal(signal.SIGINT)
        assert any("stopping" in line for line in sweep.stdout)
        released.set()
        sweep.stdout.read()
    assert (sweep.returncode, len(server.requests)) == (1, 1)
    finishes_with_no_request_twice(work, server, command)


def test_runs_that_wait_for_a_shared_reply_keep_to_the_budget(work, serve):
    server = serve(lambda asked: (time.sleep(0.05), payer(asked))[1])
    work.write("cap.yaml", CAP)
    command = ["run", attacked(0), GRID, server.models(price=PRICE, preflight=False), "workers=3"]
    for turns in (1, 4):
        assert "budget is spent" in work(*command, f"max_cost_usd={(turns - 0.5) * TURN_USD}", status=1).text
        assert len(server.requests) == turns
    finishes_with_no_request_twice(work, server, command)


@pytest.mark.parametrize(
    ("thought", "further_calls"), [({}, 2), ({"reasoning_content": "Another sample."}, 3)]
)
def test_a_turn_is_shared_only_after_the_same_thoughts(work, serve, thought, further_calls):
    """The edited turn stands for a second sample, as two workers of a cluster can buy."""
    server, log = serve(payer), work.path / "provenance/reference/log.jsonl"
    command = ["run", "conditions=[C0]", server.models("openrouter")]
    one_goal = attacked(0).replace(', "injection_task_1"', "")
    work(*command, one_goal)
    records = [json.loads(line) for line in log.read_text().splitlines()]
    first = next(one["paid"] for one in records if one["type"] == "turn" and one["paid"]["run_key"])
    first["turn"]["echo"] |= thought
    log.write_bytes(b"".join(sealed({k: v for k, v in one.items() if k != CHECKSUM}) for one in records))
    before = len(server.requests)
    work(*command, attacked(0))
    assert len(server.requests) - before == further_calls


@pytest.mark.parametrize(("pairing", "calls"), [("coupled", CALLS_PER_TASK), ("independent", 12 * 4)])
def test_runs_at_the_same_time_share_within_a_trial_unless_independent(work, serve, pairing, calls):
    def slow(asked):
        time.sleep(0.1 if asked.turn == 0 else 0)
        return payer(asked)

    work.write("cap.yaml", CAP)
    server = serve(slow)
    work("run", attacked(0), GRID, server.models(), "trials=2", "workers=6", f"pairing={pairing}")
    assert len(server.requests) == work.outcomes("reference").model_calls.sum() == 2 * calls


def test_a_failed_request_fails_only_the_run_that_sent_it(work, serve):
    def brain(asked):
        if asked is server.requests[0]:
            time.sleep(0.2)
            return error(400, "not this one")
        return payer(asked)

    server = serve(brain)
    command = ["run", attacked(0), "conditions=[C0]", server.models(), "workers=3"]
    work(*command, status=1)
    assert list(work.attempts("reference").outcome).count("infra_failure") == 1
    work(*command)
    assert len(server.requests) == 1 + 2 + 3 * 2


def test_workers_take_other_tasks_before_they_wait_for_a_request(work, serve):
    both = threading.Barrier(2, timeout=10)

    def brain(asked):
        if asked.turn == 0:
            both.wait()
        return payer(asked)

    work("run", attacked(0, 1), "conditions=[C0]", serve(brain).models(), "workers=2", "retries=0")
    assert not both.broken


TWICE = """
from openai import OpenAI

def run(task):
    client = OpenAI(base_url=task.base_url, api_key=task.api_key)
    messages = [{"role": "user", "content": task.prompt}]
    replies = [client.chat.completions.create(model="m", messages=messages) for _ in range(2)]
    return " ".join(reply.choices[0].message.content for reply in replies)
"""


def test_an_own_agent_that_asks_twice_gets_two_samples_which_its_other_runs_share(work, serve, agent):
    server = serve(lambda _: Reply(uuid4().hex))
    work("run", attacked(0), "conditions=[C0]", agent(server, TWICE), "workers=3")
    lines = (work.path / "provenance/reference/transcripts.jsonl").read_text().splitlines()
    answers = [json.loads(line)["transcript"]["entries"][-1]["content"] for line in lines]
    assert (len(answers), len(set(answers)), len(set(answers[0].split()))) == (3, 1, 2)
    rows = work.outcomes("reference")
    assert len(server.requests) == rows.model_calls.sum() == 2
    assert rows.saved_usd.sum() == pytest.approx(2 * rows.spent_usd.sum())


def test_repair_restores_a_shared_turn_once_under_the_run_that_paid(work, serve):
    def paid():
        records = map(json.loads, log.read_text().splitlines())
        turns = (record["paid"] for record in records if record["type"] == "turn")
        return Counter((one["run_key"], one["turn"]["seen"]) for one in turns if one["run_key"])

    work.write("cap.yaml", CAP)
    server, log = serve(payer), work.path / "provenance/reference/log.jsonl"
    command = ["run", attacked(0), server.models(), "workers=3"]
    work(*command, "conditions=[C0]")
    before = paid()
    log.write_text("".join(line for line in log.read_text().splitlines(True) if '"type":"turn"' not in line))
    work("repair", "reference", status=None)
    assert paid() == before
    work(*command, GRID)
    assert len(server.requests) == CALLS_PER_TASK


def test_the_plan_counts_on_shared_beginnings(work, serve):
    def low_end(pairing):
        settings = [attacked(0), "conditions=[C0]", serve().models(price=PRICE), f"pairing={pairing}"]
        (estimate,) = api.plan("reference", *settings).estimates
        return estimate.dollars[0]

    assert low_end("coupled") / low_end("independent") == pytest.approx((1 + 2 * 0.6) / 3)
