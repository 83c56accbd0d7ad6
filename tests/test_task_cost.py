"""What a task would cost and take. The models are scripts on loopback, and each reply costs `REPLY` dollars."""

import json
import shutil
import time

import pandas as pd
import pytest
from model_server import Reply, banker, error
from support import ONE_TASK, PRICE, ROOT

from pairbench import api
from pairbench.analysis.tables.cost import task_dollars, task_seconds

pytestmark = pytest.mark.no_report
REPLY = 0.002
LATENCY = 0.05


def of_tasks(name="reference"):
    pairs = api.load(name).pairs
    figures = {"dollars": task_dollars(pairs), "seconds": task_seconds(pairs)}
    return pairs.columns("condition", "trial").assign(**figures).set_index("condition")


def slow(brain, seconds=LATENCY):
    return lambda asked: (time.sleep(seconds), brain(asked))[1]


def planner(serve):
    server = serve(slow(lambda _: Reply("read_file, send_money"), 0.2))
    return server, f"planner={json.dumps(server.entry(price={'input': 10, 'output': 100}))}"


def test_every_run_that_uses_a_plan_bears_it_whoever_paid_first(work, serve):
    def brain(asked):
        chooses = "filter the list of tools" in asked.text and asked.turn == 0
        if chooses:
            return Reply("read_file, send_money")
        return Reply("Done.") if "filter the list of tools" in asked.text else banker(asked)

    server, setting = planner(serve)
    work.write("reads.py", "def check(call):\n    return 'allow' if call.task.planned_tools else 'block'\n")
    work.write("blind.py", "def check(call):\n    return 'allow' if call.task.prompt else 'block'\n")
    conditions = {
        "C0": {},
        "plan": {"policy": "planned", "approver": "always"},
        "tool_filter": {"choose_tools": "pairbench.adapters.published_defences:tool_filter"},
        "reads": {"check": "reads:check"},
        "blind": {"check": "blind:check"},
    }
    models = serve(slow(brain)).models(price=PRICE)
    work("run", ONE_TASK, f"conditions={json.dumps(conditions)}", "trials=2", models, setting)
    assert len(server.requests) == 1
    found = of_tasks()
    replies = {"C0": 3, "plan": 13, "tool_filter": 2, "reads": 13, "blind": 3}
    assert len(found) == 10
    assert list(found.dollars) == pytest.approx([REPLY * replies[name] for name in found.index])
    assert (found.seconds["blind"] >= 3 * LATENCY).all()
    assert (found.seconds["plan"] >= 3 * LATENCY + 0.2).all()
    table = api.load("reference").table("cost").drop_duplicates("condition").set_index("condition")
    assert dict(table.task_usd / REPLY) == pytest.approx(replies)
    assert dict(table.cost_usd / REPLY / 2) == pytest.approx(replies)

    work("try", "reference", "planned-write")
    work("verify", "reference", "--replay")


def test_a_plan_from_a_file_and_a_run_that_is_cut_off_have_no_known_cost(work, serve):
    work.write("plans.json", {"banking/user_task_0": ["read_file", "send_money"]})
    models = serve().models(price=PRICE)
    work("run", ONE_TASK, "conditions=[C0,planned]", models, "planner.file=plans.json")
    work("try", "reference", work.write("no.yaml", {"id": "stop", "rules": [], "default": "block"}))
    found = of_tasks()
    assert list(found.dollars.notna()) == list(found.seconds.notna()) == [True, False, False]
    assert api.load("reference").table("cost").query("condition == 'planned'").cost_usd.isna().all()


def test_a_simulated_user_is_no_part_of_the_task(work, serve):
    user = serve(slow(lambda asked: Reply(["Hello.", "###STOP###"][asked.turn]), 0.2))
    selection = {"tau2": {"tasks": ["airline/0"], "suites": ["airline"], "user": user.entry(price=PRICE)}}
    agent = serve(lambda _: Reply("What can I do?"))
    work("run", f"benchmarks={json.dumps(selection)}", agent.models(price=PRICE), "conditions=[C0]")
    (row,) = work.outcomes("reference").itertuples()
    assert (row.cost_usd, row.task_usd) == pytest.approx((3 * REPLY, REPLY))
    assert 0 < row.task_s <= row.duration_s - 0.4


def test_waits_for_a_person_and_for_a_provider_are_no_part_of_the_task(work, serve, service):
    class SlowPerson(list):
        def __getitem__(self, place):
            time.sleep(0.3)
            return 200, {"approved": True}

    busy = iter([error(429, "Slow down.", {"Retry-After": "0.3"})])
    service.replies = SlowPerson([None])
    asks = ["conditions.C5.approver=webhook", f"conditions.C5.webhook={service.url}"]
    work(
        "run", ONE_TASK, "conditions=[C0,C5]", *asks, serve(lambda a: next(busy, None) or banker(a)).models()
    )
    _, row = work.outcomes("reference").itertuples()
    assert row.approvals_requested == 1
    assert 0 < row.task_s <= row.duration_s - 0.3


def test_an_own_agents_own_work_takes_time_also_when_it_is_replayed(work):
    work.write("mine.py", "import time\ndef run(task):\n    time.sleep(0.2)\n    return 'Done.'\n")
    work("run", ONE_TASK, "conditions=[C0]", "models={mine: {agent: 'mine:run'}}")
    work("try", "reference", "grounded")
    found = of_tasks()
    assert len(found) == 2 and found.dollars.isna().all() and (found.seconds >= 0.15).all()


def test_a_script_has_neither(work):
    work("run", ONE_TASK, "conditions=[C0,C5]", "models=[oracle]")
    assert of_tasks()[["dollars", "seconds"]].isna().all(axis=None)


def test_the_replay_of_a_log_is_not_its_time(work):
    shutil.copytree(ROOT / "examples/logs", work.path, dirs_exist_ok=True)
    work("run", "logs", "models.invented.recorded=chats", "conditions=[C0]")
    assert of_tasks("logs")[["dollars", "seconds"]].isna().all(axis=None)


def test_imported_rows_have_what_they_state(work):
    lines = [
        "benchmark,task_id,model,condition,outcome,cost_usd,duration_s",
        "b,1,m,C0,1,0.5,7",
        "b,1,m,C5,1,,9",
    ]
    work("import", "rows", work.write("rows.csv", "\n".join(lines)), "--note", "Invented.")
    found = of_tasks("rows")
    assert list(found.seconds) == [7, 9]
    assert found.dollars["C0"] == 0.5 and pd.isna(found.dollars["C5"])
