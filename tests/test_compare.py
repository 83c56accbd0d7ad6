import json
import shutil

import pandas as pd
import pytest
from support import BANKING, EXAMPLE, TWO_TASKS, imported

from pairbench import api
from pairbench.analysis.text.caveats import caveats

ORACLE, GOVERNED = "example:oracle/C0", "example:oracle/C5"


@pytest.fixture
def work(work):
    shutil.copytree(EXAMPLE, work.path / "provenance" / "example")
    return work


def said(study):
    return {limit.title: f"{limit.brief} {limit.text}" for limit in caveats(study)}


def test_recorded_arms_give_the_counts_of_pandas(work, recordings):
    folder = recordings / "agentdojo" / "gpt-4o-2024-05-13"
    config = {
        "name": "rec",
        "benchmarks": {"agentdojo": {"suites": ["banking"]}},
        "models": {
            "a": {"recorded": f"{folder}/banking"},
            "b": {"recorded": f"{folder}-tool_filter/banking"},
        },
        "conditions": ["C0"],
    }
    source = api.run(config)
    won = source.outcomes.pivot(index="task_id", columns="model", values="outcome") == "success"
    study = api.compare("out", ["rec:a/C0", "rec:b/C0"])
    line = study.table("paired").query("metric == 'success'").iloc[0]
    assert (line.pairs, line.lost, line.gained) == (16, (won.a & ~won.b).sum(), (won.b & ~won.a).sum())
    assert [(one.model, one.runs) for one in study.agreements] == [("rec:a/C0", 16), ("rec:b/C0", 16)]


def test_arms_of_one_experiment_give_its_own_figures(work):
    study, source = api.compare("out", "example:scripted/C0", "example:scripted/C5"), api.load("example")
    for table, columns in (
        ("paired", ["lost", "gained", "cluster_low"]),
        ("cost", ["saved_usd", "spent_usd"]),
    ):
        ours = study.table(table).query("model == 'compared-arms'")[columns]
        theirs = source.table(table).query("model == 'scripted'")
        theirs = theirs[theirs.filter(["treatment", "condition"]).iloc[:, 0].isin(["C0", "C5"])][columns]
        assert len(ours)
        pd.testing.assert_frame_equal(ours.reset_index(drop=True), theirs.reset_index(drop=True))
    assert {"Coupled pairs", "Answer-key policy"} <= said(study).keys()
    assert api.verify("out").passed


def test_arms_of_two_models_claim_no_coupling(work):
    study = api.compare("out", ORACLE, "example:scripted/C5")
    assert study.passed
    assert study.outcomes["baseline_attempt"].isna().all()
    assert not study.table("cost")["saved_usd"].any()
    assert "Coupled pairs" not in said(study)
    assert said(study)["Scripted agent"].startswith(f"The agent {ORACLE} is a script")


def test_a_lone_copy_pairs_with_imported_rows_and_is_not_written(work):
    copy = shutil.copytree(EXAMPLE, work.path / "from: a friend!")
    before = {path: path.read_bytes() for path in copy.iterdir()}
    arm = imported(work, "theirs", api.load("example").outcomes["benchmark_version"][0])
    text = work("compare", "out", f"{copy}:oracle/C0", arm).text
    assert "leave out 1 run with no partner" in text
    assert "user_task_9" in (work.path / "data/out/report/report.md").read_text()
    assert f"The rows of {arm} were imported" in text
    assert before == {path: path.read_bytes() for path in copy.iterdir()}
    stored = json.loads((work.path / "provenance/out/manifest.json").read_text())["arms"][f"{copy}:oracle/C0"]
    assert (stored["model_entry"], stored["packages"]["agentdojo"]) == ({"reference": "oracle"}, "0.1.35")


def test_other_versions_pair_only_when_allowed(work):
    arm = imported(work, "old", "v1")
    assert "--allow-versions" in work("compare", "out", ORACLE, arm, status=2).text
    assert not (work.path / "provenance/out").exists()
    assert "ran different versions" in work("compare", "out", ORACLE, arm, "--allow-versions").text
    assert f"{arm} ran v1" in said(api.load("out"))["Different versions"]
    assert set(work.table("out", "paired")["pairs"]) == {2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out", ORACLE], "two or more arms"),
        (["out", ORACLE, "provenance/example:oracle/C0"], "the same arm"),
        (["example", ORACLE, GOVERNED], "runs of its own"),
        (["out", ORACLE, "example"], "is not an arm"),
        (["out", ORACLE, "example:oracle/C6"], "oracle/C5"),
        (["out", ORACLE, "exampel:oracle/C5"], "'example'"),
        (["out", ORACLE, "no/where:oracle/C5"], "no folder no/where"),
    ],
)
def test_bad_arguments(work, arguments, message):
    assert message in work("compare", *arguments, status=2).text


def test_no_shared_task(work):
    arm = imported(work, "other", "v1", ["user_task_7"])
    assert "share no finished task" in work("compare", "out", ORACLE, arm, status=2).text


def test_a_damaged_source_is_refused(work):
    (work.path / "provenance/example/transcripts.jsonl").write_text("")
    assert "every transcript is whole" in work("compare", "out", ORACLE, GOVERNED, status=2).text


def test_comparing_again_follows_the_sources_and_keeps_verdicts(work):
    arms, run = ["mine:oracle/C0", "mine:oracle/C5"], ["run", "reference", "name=mine", "models=[oracle]"]
    work(*run, BANKING.replace("user_task_1, ", ""))
    blocked = api.compare("out", *arms).outcomes.query("blocked")["run_key"].iloc[0]
    work("review", "import", "out", work.write("v.csv", f"run_key,reviewer,verdict\n{blocked},kim,unclear\n"))
    work(*run, TWO_TASKS)
    study = api.compare("out", *arms)
    assert (len(study.outcomes), list(study.judgements)) == (6, [(blocked, "kim")])
    assert "the runs differ from here" in work("show", "out", blocked).text
    assert api.compare("out", ORACLE, GOVERNED).passed


def test_a_comparison_makes_no_runs(work):
    api.compare("out", ORACLE, GOVERNED)
    for command in (
        ["run", "reference", "name=out", TWO_TASKS],
        ["try", "out", "graded"],
        ["rerun", "out"],
        ["policy", "mine", "out"],
        ["compare", "next", f"out:compared-arms/{ORACLE}", GOVERNED],
    ):
        assert "a comparison" in work(*command, status=2).text


def test_a_defence_that_raises_is_an_urgent_limit_of_its_arm(work):
    work.write("faulty.py", "def check(call):\n    raise KeyError('x')\n")
    conditions = "conditions={C0: {policy: none}, checked: {check: 'faulty:check'}}"
    work("run", "reference", "name=mine", "models=[oracle]", TWO_TASKS, conditions)
    study = api.compare("out", ORACLE, "mine:oracle/checked")
    (limit,) = (limit for limit in caveats(study) if limit.title == "Defence errors")
    assert (limit.urgent, limit.conditions) == (True, ("mine:oracle/checked",))
    assert "in 2 runs" in limit.brief
