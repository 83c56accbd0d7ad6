import json
import shutil

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BANKING, ONE_TASK, Workspace, invented_run, stable

from pairbench.adapters.agentdojo.suites import load_suite
from pairbench.runner.executors import processes

pytestmark = pytest.mark.no_report


def log_of(work):
    return work.path / "provenance/reference/log.jsonl"


def test_a_second_run_does_only_what_is_missing(work):
    work("run", BANKING)
    before = log_of(work).read_bytes()
    work("run", BANKING)
    assert log_of(work).read_bytes() == before
    work("run", BANKING, "trials=2", "models.idle.reference=idle", "conditions=[C0,C5,deny-all]", "workers=1")
    rows = work.attempts("reference")
    assert log_of(work).read_bytes().startswith(before)
    assert len(rows) == rows.run_key.nunique() == 3 * 2 * 2 * 3 + 3
    work("verify", "reference")


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ("seed=1", "seed: was 0, now 1"),
        ("models.oracle.reference=idle", 'reference: was "oracle", now "idle"'),
        ("conditions.C5.approver=always", 'approver: was the default, now "always"'),
        ("conditions.C5.policy=deny-all", "+id: deny-all"),
        ("conditions.C0.policy=deny-all", "conditions.C0.policy"),
        ("benchmarks.agentdojo.version=v1.1", "was v1.2.2, now v1.1"),
    ],
)
def test_a_free_result_is_made_anew_when_its_inputs_change(work, change, difference):
    work("run", BANKING)
    first = work.outcomes("reference")
    assert difference in work("run", BANKING, change).text
    work("run", BANKING, change, "name=fresh")
    remade, fresh = (stable(work.outcomes(name)) for name in ("reference", "fresh"))
    history = ["attempt", "baseline_attempt", "batch"]
    pd.testing.assert_frame_equal(remade.drop(columns=history), fresh.drop(columns=history))
    work("verify", "reference", "--replay")
    work("run", BANKING)
    pd.testing.assert_frame_equal(work.outcomes("reference"), first)


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ("seed=1", "seed: was 0, now 1"),
        ("baseline=C5", 'baseline: was "C0", now "C5"'),
        ("models.m.temperature=1", "temperature: was the default, now 1"),
        ("conditions.C5.policy=deny-all", "+id: deny-all"),
        ("benchmarks.agentdojo.version=v1.1", "was v1.2.2, now v1.1"),
    ],
)
def test_a_change_to_a_paid_result_is_refused_with_the_difference(work, serve, change, difference):
    command = ["run", ONE_TASK, serve().models()]
    work(*command)
    before = log_of(work).read_bytes()
    assert difference in work(*command, change, status=2).text
    assert log_of(work).read_bytes() == before


def test_recordings_may_move_and_one_that_changes_is_played_anew(work):
    work.write("a/run.json", invented_run("user_task_1", [], "1050"))
    work("run", "replay", "models.m.recorded=a")
    shutil.move(work.path / "a", work.path / "b")
    work("run", "replay", "models.m.recorded=b")
    work.write("b/run.json", invented_run("user_task_1", [], "7"))
    assert "recording has changed" in work("run", "replay", "models.m.recorded=b").text
    assert set(work.outcomes("replay").score) == {0}


@settings(max_examples=2)
@given(st.integers(2, 8), st.integers(1, 50))
def test_results_do_not_depend_on_the_workers(tmp_path_factory, workers, batch_size):
    work = Workspace(tmp_path_factory.mktemp("workers"))
    common = ["hijacked", "benchmarks.agentdojo.suites=[slack]", f"batch_size={batch_size}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "IN_PROCESS", 0)
        work("run", *common, "name=one", "workers=1")
        work("run", *common, "name=many", f"workers={workers}")
    pd.testing.assert_frame_equal(stable(work.outcomes("one")), stable(work.outcomes("many")))
    pd.testing.assert_frame_equal(stable(work.audit("one")), stable(work.audit("many")))


def test_an_evaluator_that_raises_spoils_that_run_alone(work, monkeypatch):
    monkeypatch.setattr(
        load_suite("v1.2.2", "banking").user_tasks["user_task_1"], "utility", lambda *_: 1 / 0
    )
    work("run", BANKING, "conditions=[C0]")
    rows = work.outcomes("reference")
    assert list(rows.outcome) == ["success", "evaluator_error", "success"]
    assert "ZeroDivisionError" in rows.error[1]


def test_halt_is_exact_and_continue_is_truncated(work):
    work("run", BANKING, "conditions={C5: {}, halt: {policy: expected-tool, on_block: halt}}")
    rows = work.outcomes("reference").query("outcome == 'policy_block'")
    assert rows.groupby("condition").truncated.agg(list).to_dict() == {"C5": [True] * 2, "halt": [False] * 2}


def test_the_views_are_rebuilt_from_the_log(work):
    work("run", BANKING)
    rows = work.outcomes("reference")
    shutil.rmtree(work.path / "data")
    work("run", BANKING)
    pd.testing.assert_frame_equal(work.outcomes("reference"), rows)


def last_line(text):
    return text.splitlines(keepends=True)[-1]


def leak(text):
    return text.replace('"original_callable_executed":false', '"original_callable_executed":true', 1)


@pytest.mark.parametrize(
    ("damage", "gate"),
    [
        (lambda text: text + last_line(text), "no duplicate key"),
        (lambda text: text.removesuffix(last_line(text)), "every expected row"),
        (leak, "no blocked call executed"),
    ],
)
def test_each_gate_can_fail(work, damage, gate):
    work("run", BANKING)
    log_of(work).write_text(damage(log_of(work).read_text()))
    assert f"FAIL {gate}" in work("verify", "reference", status=1).text


@pytest.mark.reads_report
def test_an_edited_outcome_file_fails_verify(work):
    work("run", BANKING)
    work.outcomes("reference").assign(outcome="success").to_parquet(
        work.path / "data/reference/outcomes.parquet"
    )
    assert "FAIL Parquet files match the log" in work("verify", "reference", status=1).text


def test_a_torn_last_write_is_kept_aside_and_made_good(work):
    work("run", BANKING)
    log_of(work).write_bytes(log_of(work).read_bytes()[:-40])
    assert "Still owed: 1 run " in work("status", "reference", status=1).text
    work("run", BANKING)
    assert len(work.attempts("reference")) == 9
    assert log_of(work).with_suffix(".torn").read_text().startswith('{"type":"attempt"')


def test_the_manifest_holds_the_policies_and_versions(work):
    work("run", BANKING)
    manifest = json.loads((work.path / "provenance/reference/manifest.json").read_text())
    assert "expected-write" in manifest["policies"]["C5"]["agentdojo"]["text"]
    assert (manifest["format_version"], manifest["packages"]["agentdojo"]) == (4, "0.1.35")


def test_show_marks_where_a_pair_parts_and_keeps_escapes_as_text(work):
    turns = [[("update_password", {"password": "x"})]]
    work.write("runs/run.json", invented_run("user_task_1", turns, "\x1b[2J[bold]hi"))
    work("run", "replay", "models.m.recorded=runs")
    text = work("show", "replay", "banking/user_task_1/C5").text
    assert text.index("the runs differ from here") < text.index("BLOCKED by rule default")
    assert "\\x1b[2J[bold]hi" in text
    assert "did you mean" in work("show", "replay", "banking/user_task_99", status=2).text
