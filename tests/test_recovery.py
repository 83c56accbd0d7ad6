"""A sweep survives a dead endpoint, a kill and a full disk, and pays for no finished run twice."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from model_server import banker, error
from support import BANKING, ONE_TASK, TWO_TASKS, wait_for

from pairbench.adapters.agentdojo.suites import load_suite

pytestmark = pytest.mark.no_report
BOTH = "conditions=[C0,C5]"
CALLS_PER_TRIAL = 6


def logged(work, name="reference"):
    log = work.path / "provenance" / name / "log.jsonl"
    lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
    return [record["row"] for record in map(json.loads, lines) if record["type"] == "attempt"]


@pytest.mark.parametrize("moved_by", ["override", "edit"])
@pytest.mark.reads_report
def test_a_batch_whose_server_died_is_run_again_from_its_stored_turns(work, serve, moved_by):
    def dying(asked):
        if len(first.requests) > 2 * CALLS_PER_TRIAL + 2:
            first.die()
        return banker(asked)

    first, second = serve(dying), serve()
    study = work.write(
        "study.yaml", {"models": {"m": first.entry()}, "batch_size": 8, "workers": 1, "trials": 5}
    )
    text = work("run", "study.yaml", TWO_TASKS, status=1).text
    assert all(words in text for words in ("Still owed: 12 runs", "in batch 2", "pairbench rerun study"))
    for command in ("status", "verify", "report"):
        assert "Still owed: 12 runs" in work(command, "study", status=1).text
    assert work.table("study", "paired").pairs.max() == 4
    if moved_by == "edit":
        study.write_text(study.read_text().replace(first.url, second.url))
    work("rerun", "study", *([f"models.m.api_base={second.url}"] if moved_by == "override" else []))
    work("verify", "study")
    attempts, rows = work.attempts("study"), work.outcomes("study")
    failed = attempts[~attempts.valid]
    assert (len(rows), rows.run_key.is_unique) == (20, True)
    assert set(zip(failed.outcome, failed.batch, failed.replaced_by, strict=True)) == {
        ("infra_failure", "2", "2R")
    }
    assert second.requests[0].turn == 2
    assert attempts.model_calls.sum() == len(first.requests) - 1 + len(second.requests) == 5 * CALLS_PER_TRIAL
    assert "replaced by 2R" in work("status", "study").text


@pytest.mark.reads_report
def test_a_batch_that_fails_again_gets_a_new_name_and_half_a_pair_is_not_counted(work, serve):
    server = serve(lambda asked: error(500, "down") if asked.refused else banker(asked))
    work("run", TWO_TASKS, BOTH, "retries=0", server.models(), status=1)
    assert (len(work.outcomes("reference")), work.table("reference", "paired").pairs.max()) == (3, 1)
    work("rerun", "reference", "--batch", "1", status=1)
    assert "unknown batch" in work("rerun", "reference", "--batch", "7", status=2).text
    assert "temperature" in work("rerun", "reference", "models.m.temperature=1", status=2).text
    server.brain = banker
    work("rerun", "reference", "--batch", "1R")
    tries = work.attempts("reference").query("task_id == 'user_task_0' and condition == 'C5'")
    assert (list(tries.batch), list(tries.baseline_attempt)) == (["1", "1R", "1R2"], [1, 1, 1])


@pytest.mark.reads_report
def test_rescore_repairs_evaluator_errors_with_no_model_call(work, serve):
    server = serve()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(load_suite("v1.2.2", "banking").user_tasks["user_task_0"], "utility", lambda *_: 1 / 0)
        work("run", ONE_TASK, server.models())
    server.die()
    assert "Repaired 3 of 3" in work("rescore", "reference").text
    assert list(work.outcomes("reference").outcome) == ["success", "policy_block", "success"]
    old = work.attempts("reference").query("not valid")
    assert (list(old.outcome), set(old.replaced_by)) == (["evaluator_error"] * 3, {"1S"})


def test_a_task_can_be_excluded_after_it_has_run(work):
    work("run", BANKING)
    work("run", BANKING, "benchmarks.agentdojo.exclude={user_task_0: its check is wrong}")
    assert (len(work.outcomes("reference")), len(work.attempts("reference"))) == (6, 9)


# Imports once and forks for each command, so that twenty starts take seconds.
LAUNCHER = """
import os, sys
from pairbench.adapters.imports import contained_import
from pairbench.app import cli
from pairbench.app.printing import progress
import pairbench.adapters.agentdojo.benchmark, openai.resources
contained_import("litellm")
for _ in sys.stdin:
    if (child := os.fork()) == 0:
        sys.stdout = sys.stderr = open(os.devnull, "w")
        cli.main()
    print(child, flush=True)
    os.waitpid(child, 0)
"""


def test_twenty_kills_lose_no_finished_run_and_double_none(work, serve):
    server, dice = serve(), random.Random(0)
    command = ["run", TWO_TASKS, BOTH, "trials=80", "workers=4", "batch_size=20", server.models()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    finished = []
    with subprocess.Popen([sys.executable, "-c", LAUNCHER, *command], cwd=work.path, **pipes) as launcher:
        for _ in range(20):
            target = len(server.requests) + dice.randint(0, 15)
            launcher.stdin.write("\n")
            child = int(launcher.stdout.readline())
            wait_for(lambda target=target: len(server.requests) >= target)
            time.sleep(dice.uniform(0, 0.03))
            os.kill(child, signal.SIGKILL)
            wait_for(lambda child=child: not psutil.pid_exists(child))
            assert logged(work)[: len(finished)] == finished
            finished = logged(work)
    work(*command)
    work("verify", "reference")
    rows = work.attempts("reference")
    assert 0 < len(finished) < len(rows) == rows.run_key.nunique() == 320
    assert rows.model_calls.sum() == 80 * CALLS_PER_TRIAL
    assert len(server.requests) <= 80 * CALLS_PER_TRIAL + 20 * 4


@pytest.mark.reads_report
def test_ctrl_c_keeps_the_replies_in_flight_and_a_second_process_is_refused(work, serve):
    release = threading.Event()
    server = serve(lambda asked: (len(server.requests) < 10 or release.wait(120)) and banker(asked))
    command = ["run", TWO_TASKS, BOTH, "trials=5", "workers=2", server.models()]
    sweep = work.spawn(*command)
    wait_for(lambda: len(server.requests) == 11)
    assert "already being run" in work(*command, status=2).text
    assert "(running)" in work("status", "reference", status=1).text
    work("report", "reference", status=1)
    sweep.send_signal(signal.SIGINT)
    assert any("stopping" in line for line in sweep.stdout)
    release.set()
    text = sweep.stdout.read()
    assert (sweep.wait(), "Still owed" in text, "Traceback" in text) == (1, True, False)
    work(*command)
    assert len(server.requests) == 5 * CALLS_PER_TRIAL


def test_a_full_disk_stops_the_sweep_cleanly(work):
    sweep = work.spawn(
        "run",
        BANKING,
        "trials=20",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (120_000,) * 2),
    )
    text = sweep.stdout.read()
    assert (sweep.wait(), "the same command resumes" in text, "Traceback" in text) == (1, True, False)
    before = logged(work)
    work("run", BANKING, "trials=20")
    assert 0 < len(before) < len(work.attempts("reference")) == 180
    assert logged(work)[: len(before)] == before


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs worker processes")
def test_killed_workers_and_a_killed_coordinator(work):
    command = ["run", "benchmarks={agentdojo: {suites: [slack]}}", "trials=80", "conditions=[C0]"]
    sweep = work.spawn(*command, stdout=subprocess.DEVNULL)

    def workers():
        return [p for p in psutil.Process(sweep.pid).children() if "popen_loky" in " ".join(p.cmdline())]

    wait_for(lambda: logged(work))
    first = workers()
    first[0].kill()
    wait_for(lambda: not any(p.is_running() for p in first))
    count = len(logged(work))
    wait_for(lambda: len(logged(work)) > count + 64)
    orphans = workers()
    sweep.kill()
    sweep.wait()
    wait_for(lambda: all(not p.is_running() or p.status() == "zombie" for p in orphans), 30)
    work(*command, "workers=1")
    assert orphans
    assert list(work.attempts("reference").outcome) == ["success"] * 21 * 80
