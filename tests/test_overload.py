"""Overloads, rejected requests and the preflight, against scripted servers. The waits run 250 times faster."""

import itertools
import json
import threading
import time

import pytest
from model_server import MODELS, Reply, banker, error, greeter
from support import ONE_TASK, TWO_TASKS

from pairbench.app.printing import progress
from pairbench.runner.models import endpoint, overload, pool
from pairbench.runner.models.stop import Stop

pytestmark = pytest.mark.no_report
C0 = "conditions=[C0]"
SPEED = 250
FIVE_MINUTES = 300 / SPEED
REJECTION = error(400, "messages.1: something here is not accepted")


@pytest.fixture
def quick(serve, monkeypatch):
    for name in ("PATIENCE", "LONGEST_WAIT"):
        monkeypatch.setattr(overload, name, getattr(overload, name) / SPEED)
    monkeypatch.setattr(endpoint, "PROBE_EVERY", endpoint.PROBE_EVERY / SPEED)
    return serve


class Outage:
    """Refuses every request for `seconds` from the first one."""

    def __init__(self, status, seconds, brain=banker):
        self.status, self.seconds, self.brain, self.refused = status, seconds, brain, []

    def __call__(self, asked):
        if self.refused and time.monotonic() > self.refused[0] + self.seconds:
            return self.brain(asked)
        self.refused.append(time.monotonic())
        return error(self.status, "Overloaded")


def two(first, second):
    return f"models={json.dumps({'a': first.entry(), 'b': second.entry()})}"


@pytest.mark.parametrize(("protocol", "status"), [("openai", 429), ("gemini", 503), ("anthropic", 529)])
def test_five_minutes_of_overload_fail_no_key(work, quick, protocol, status):
    outage = Outage(status, FIVE_MINUTES)
    text = work("run", TWO_TASKS, C0, "trials=8", quick(outage).models(protocol)).text
    assert list(work.attempts("reference").outcome) == ["success"] * 16
    assert len(outage.refused) < 50
    assert text.count("is overloaded") == 1


def test_one_probe_at_a_time_and_then_all_workers_again():
    state = overload.Overload()
    for in_flight in range(8, 0, -1):
        state.hit(0, in_flight, None)
    assert state.window == 1
    assert state.until <= time.monotonic() + overload.FIRST_WAIT
    for _ in range(7):
        state.ease()
    state.until = 0
    assert (state.has_room(7), state.has_room(8)) == (True, False)


def test_an_overload_in_the_preflight_is_waited_out(work, quick):
    server = quick()
    server.greeter = Outage(529, FIVE_MINUTES, greeter)
    work("run", ONE_TASK, C0, server.models())


@pytest.mark.parametrize("where", ["greeter", "brain"])
def test_another_model_goes_on_meanwhile_even_with_one_worker(work, serve, where):
    busy, free = serve(), serve()
    usual = getattr(busy, where)
    setattr(busy, where, lambda asked: usual(asked) if len(free.requests) == 10 else error(529, "Overloaded"))
    work("run", TWO_TASKS, C0, "trials=2", "workers=1", two(busy, free))
    assert list(work.attempts("reference").outcome) == ["success"] * 8


def test_an_overload_that_never_ends_pauses_the_model(work, quick):
    server = quick(lambda _: error(503, "Overloaded"))
    assert "is paused" in work("run", TWO_TASKS, C0, "trials=20", server.models(), status=1).text


def test_a_stop_ends_the_wait(work, serve, monkeypatch):
    stop = Stop()
    monkeypatch.setattr("pairbench.runner.sweep.Stop", lambda: stop)

    def brain(_):
        threading.Timer(0.2, stop.because, ["interrupted"]).start()
        return error(429, "slow down", {"Retry-After": "290"})

    server = serve(brain)
    assert "interrupted" in work("run", ONE_TASK, C0, server.models(), status=1).text
    assert len(server.requests) == 1


def test_a_paused_model_is_probed_while_another_runs(work, quick):
    spent = error(429, "You exceeded your current quota", type="insufficient_quota")
    first = quick()
    refusals = [spent, error(529, "Overloaded"), spent]
    first.greeter = lambda asked: refusals.pop(0) if refusals else greeter(asked)
    answered = threading.Event()
    first.brain = lambda asked: answered.set() or banker(asked)
    second = quick(lambda asked: answered.wait(20) and banker(asked))
    assert "models.a answers again" in work("run", TWO_TASKS, C0, two(first, second)).text


def test_a_spent_quota_ends_a_sweep_of_one_model_at_once(work, serve):
    server = serve(lambda _: error(429, "You exceeded your current quota", type="insufficient_quota"))
    work("run", TWO_TASKS, C0, "workers=1", server.models(), status=1)
    assert (len(server.requests), len(server.preflights)) == (1, 2)


@pytest.mark.parametrize(
    ("protocol", "refusal"),
    [
        *((protocol, error(status, "busy")) for protocol in MODELS for status in (429, 503)),
        ("anthropic", error(529, "Overloaded")),
        ("openai", error(429, "Too many tokens per minute for this context window")),
        ("gemini", error(429, "You exceeded your current quota: GenerateRequestsPerMinute")),
    ],
)
def test_an_overload_uses_up_no_retries(work, serve, protocol, refusal):
    count = itertools.count()
    server = serve(lambda asked: refusal if next(count) < 2 else banker(asked))
    work("run", ONE_TASK, C0, "retries=0", server.models(protocol))
    assert list(work.attempts("reference").outcome) == ["success"]


@pytest.mark.reads_report
def test_a_rejected_request_fails_one_key_also_on_resume(work, serve, monkeypatch):
    monkeypatch.setattr(pool, "MOST_REJECTED", 3)
    server = serve(lambda asked: REJECTION if "pay the bill" in asked.text else banker(asked))
    command = ["run", TWO_TASKS, C0, "trials=5", "workers=1"]
    text = work(*command, server.models(), status=1).text
    assert (len(server.requests), len(work.outcomes("reference"))) == (5 + 10, 5)
    assert text.count("infra_failure: models.m") == 5
    text += work(*command, server.models(preflight=False), status=1).text
    assert len(server.requests) == 20
    assert "is paused" not in text


def test_a_model_that_never_answered_and_rejects_is_set_up_wrong(work, serve):
    work("run", TWO_TASKS, serve(lambda _: REJECTION).models(preflight=False), status=2)


@pytest.mark.reads_report
def test_a_model_that_rejects_every_run_is_paused(work, serve):
    server = serve(lambda asked: REJECTION if asked.turn else banker(asked))
    assert (
        "runs in a row"
        in work("run", TWO_TASKS, C0, "trials=30", "workers=1", server.models(), status=1).text
    )
    assert len(server.requests) == 2 * pool.MOST_REJECTED


@pytest.mark.parametrize(
    ("answer", "requests", "message"),
    [
        (lambda asked: REJECTION if asked.turn else greeter(asked), 2, "tool call back"),
        (lambda asked: greeter(asked) if "tool_choice" in asked.body else Reply("ok"), 3, "tool_choice"),
        (lambda _: error(400, "This model's maximum context length is 8 tokens"), 1, "context size"),
        (lambda _: Reply(finish="length"), 1, "Raise `max_tokens`"),
        (lambda _: Reply(finish="content_filter"), 3, "content filter"),
    ],
)
def test_the_preflight_finds_what_would_fail_every_run(work, serve, answer, requests, message):
    server = serve()
    server.greeter = answer
    assert message in " ".join(work("run", ONE_TASK, server.models(), status=2).text.split())
    assert (len(server.preflights), server.requests) == (requests, [])


def test_piped_output_has_progress_lines(work, serve, monkeypatch):
    monkeypatch.setattr(progress, "LINE_EVERY", 0.05)
    server = serve(lambda asked: time.sleep(0.1) or banker(asked))
    assert "1 of 2 runs: 1 success" in work("run", TWO_TASKS, C0, "workers=1", server.models()).text


def test_a_billed_reply_that_is_retried_counts_toward_the_spend(work, serve):
    server = serve(lambda _: Reply("Done.", finish="error" if len(server.requests) == 1 else None))
    work("run", ONE_TASK, "conditions=[C0]", server.models(price={"input": 1, "output": 10}, preflight=False))
    assert "Spent $0.0040" in work("status", "reference").text
