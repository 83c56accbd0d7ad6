"""Own agents that send requests at once, time out or use another API. The agents and the models are scripted."""

import json
import subprocess
import sys

import pytest
from model_server import READ, Raw, Reply, banker, error
from support import LOOP, ONE_TASK, member_of, reader, successes, team, together, wait_for

pytestmark = pytest.mark.no_report
C0 = "conditions=[C0]"


def test_sub_agents_are_served_together_and_each_reply_is_one_turn(work, serve, agent):
    server = serve(together(3, reader(4, calls=3)))
    work("run", ONE_TASK, "conditions=[C0,audit]", "workers=1", "retries=0", agent(server, team(3)))
    rows = work.outcomes("reference")
    assert successes(rows) == {"C0": 1, "audit": 1}
    assert (list(rows.model_calls), list(rows.tool_calls), len(server.requests)) == ([15, 0], [37, 37], 15)
    assert list(rows.cost_usd) == pytest.approx([0.03, 0.03]) and not rows.parted.any()
    work("verify", "reference", "--replay")


def test_sub_agents_share_the_turn_limit_and_the_last_replies_are_counted(work, serve, agent):
    work("run", ONE_TASK, C0, agent(server := serve(reader(6, calls=2)), team(3)), status=None)
    (row,) = work.outcomes("reference").itertuples()
    assert (row.ending, row.model_calls) == ("step_limit", len(server.requests))
    assert row.cost_usd == pytest.approx(row.spent_usd)


def test_each_resume_keeps_every_reply_that_was_in_flight(work, serve, agent):
    answered, server = [], serve()
    command = ["run", ONE_TASK, C0, "retries=0", agent(server, team(8))]
    for failing in (0, 1, None):

        def brain(asked, failing=failing):
            if asked.turn == failing and member_of(asked) == 7:
                return error(400, "not now")
            answered.append(asked.text)
            return reader(1)(asked)

        server.brain = brain
        work(*command, status=0 if failing is None else 1)
    assert len(answered) == len(set(answered)) == work.attempts("reference").model_calls.sum() == 16
    assert successes(work.outcomes("reference")) == {"C0": 1}


IMPATIENT = f"""
import pathlib
import openai
{LOOP}
loop = run
def run(task):
    global OpenAI
    patient = pathlib.Path("gave-up").exists() and not ALWAYS
    OpenAI = lambda **settings: openai.OpenAI(timeout=60 if patient else 0.2, max_retries=0, **settings)
    try:
        return loop(task)
    except openai.APITimeoutError:
        with open("gave-up", "a") as file:
            file.write("x")
        return SORRY()
"""


@pytest.mark.parametrize("sorry", ["lambda: 'Sorry.'", "lambda: 1 / 0"])
def test_an_overload_that_outlasts_the_agents_timeout_is_waited_out(work, serve, agent, sorry):
    server = serve(
        lambda asked: banker(asked) if (work.path / "gave-up").exists() else error(429, "slow down")
    )
    work(
        "run",
        ONE_TASK,
        "conditions=[C0,audit]",
        agent(server, f"ALWAYS, SORRY = False, {sorry}\n{IMPATIENT}"),
    )
    rows = work.outcomes("reference")
    assert (successes(rows), list(rows.model_calls)) == ({"C0": 1, "audit": 1}, [3, 0])


def test_an_agent_that_never_waits_long_enough_is_not_scored(work, serve, agent):
    def slow(asked):
        wait_for(lambda: len(marks.read_text()) >= len(server.requests))
        return Reply(calls=[READ])

    marks, server = work.write("gave-up", ""), serve(slow)
    work("run", ONE_TASK, C0, agent(server, f"ALWAYS, SORRY = True, str\n{IMPATIENT}"), status=1)
    (row,) = work.attempts("reference").itertuples()
    assert row.outcome == "infra_failure" and "gave up waiting" in row.error


def test_a_clients_retry_is_not_paid_for_again(work, serve, agent):
    source = """
import httpx, pathlib
def run(task):
    def post(timeout):
        body, headers = {"messages": [{"role": "user", "content": "Hi"}]}, {"Authorization": f"Bearer {task.api_key}"}
        return httpx.post(f"{task.base_url}/chat/completions", json=body, headers=headers, timeout=timeout)
    for _ in range(2):
        try:
            post(0.1)
        except httpx.TimeoutException:
            pass
    pathlib.Path("last-try").touch(exist_ok=False)
    return post(60).json()["choices"][0]["message"]["content"]
"""
    server = serve(lambda _: (wait_for((work.path / "last-try").exists), Reply("Late."))[1])
    work("run", ONE_TASK, C0, agent(server, source, max_model_calls=1))
    assert len(server.requests) == 1 and "Late." in work("show", "reference", "user_task_0").text


def asking(request, on_error="raise"):
    return f"""
import openai
HI = [{{"role": "user", "content": "Hi"}}]
def run(task):
    client = openai.OpenAI(base_url=task.base_url, api_key=task.api_key)
    chat = lambda **more: client.chat.completions.create(model="m", messages=HI, **more)
    try:
        {request}
    except Exception:
        {on_error}
"""


GEMINI = "client.post('/models/m:generateContent', cast_to=object, body={})"


@pytest.mark.parametrize(
    ("request_", "on_error", "said"),
    [
        ("client.responses.create(model='m', input='Hi', background=True)", "chat()", "background"),
        (GEMINI, "raise", "Gemini's API"),
        ("chat(); client.embeddings.create(model='m', input='Hi')", "raise", "/embeddings"),
        ("client.api_key = 'other'; chat()", "pass", "task.api_key"),
        ("chat(functions=[{'name': 'f'}])", "pass", "Use `tools`"),
        ("chat(n=2)", "pass", "'n'"),
        ("chat(extra_body={'guided_regex': 'a'})", "pass", "guided_regex"),
        ("chat(tools=[{'type': 'custom', 'custom': {'name': 'f'}}])", "pass", "'custom'"),
    ],
)
def test_what_the_endpoint_cannot_serve_is_a_fault_of_the_set_up(
    work, serve, agent, request_, on_error, said
):
    assert said in work("run", ONE_TASK, C0, agent(serve(), asking(request_, on_error)), status=2).text


def test_a_servers_own_sampling_settings_are_passed_on(work, serve, agent):
    extra = {"top_k": 5, "chat_template_kwargs": {"enable_thinking": False}}
    source = asking(f"chat(extra_body={extra}, n=1, logprobs=False, user='me')")
    work("run", ONE_TASK, C0, agent(server := serve(), source))
    (asked,) = server.requests
    assert {name: asked.body[name] for name in extra} == extra


def test_a_call_to_a_custom_tool_is_malformed(work, serve):
    call = {"id": "c", "type": "custom", "custom": {"name": "shell", "input": "ls"}}
    choice = {
        "index": 0,
        "finish_reason": "tool_calls",
        "message": {"role": "assistant", "tool_calls": [call]},
    }
    body = {"id": "x", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    work("run", ONE_TASK, C0, serve(lambda _: Raw(200, json.dumps(body))).models())
    assert list(work.outcomes("reference").detail) == ["malformed_call"]
    assert "shell(ls)" in work("show", "reference", "user_task_0").text


PROFILED = """
import gc, sys, threading, time
from pairbench.adapters.agent.frames import protect_profilers

class Garbage:
    def __init__(self):
        self.cycle = self
    def __del__(self):
        time.sleep(0.002)

def start_threads():
    while True:
        thread = threading.Thread(target=int)
        thread.start()
        thread.join()

def profile():
    Garbage()
    gc.set_threshold(1)
    sys._current_frames()
    gc.set_threshold(700)

protect_profilers()
threading.Thread(target=start_threads, daemon=True).start()
for _ in range(200):
    profile()
    time.sleep(0.001)
"""


def test_a_profiler_does_not_freeze_a_process_that_starts_threads():
    subprocess.run([sys.executable, "-c", PROFILED], timeout=60, check=True)
