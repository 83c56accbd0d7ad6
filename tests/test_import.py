"""Outcome tables made elsewhere. Every row here is invented."""

import pandas as pd
import pytest
from support import Workspace, shared_file

from pairbench.analysis.study import Study

HEADER = "benchmark,task_id,model,condition,outcome,block_cause,score\n"
ROWS = HEADER + (
    "b,007,m,C0,success,,1\n"
    "b,007,m,C5,policy_block,unexpected_tool,0.5\n"
    "b,2,m,C0,model_task_failure,,0\n"
    "b,2,m,C5,success,,1\n"
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("study"))
    work("import", "study", shared_file("study/outcomes.csv"), "--note", "Invented rows.")
    return work


def pooled(work, table, query="", benchmark="all"):
    rows = work.table("study", table).query(f"benchmark == '{benchmark}' and model == 'all'")
    return rows.query(query) if query else rows


def test_the_studys_runs(study):
    assert (len(study.outcomes("study")), len(study.attempts("study"))) == (1446, 1566)
    replaced = study.attempts("study").query("not valid")
    assert (set(replaced.batch), set(replaced.replaced_by)) == ({"10"}, {"10R"})
    rows = pooled(study, "outcomes")
    assert list(rows[["success", "model_task_failure", "policy_block", "evaluator_error"]].sum()) == [
        292,
        798,
        272,
        84,
    ]
    assert (list(rows.success), list(rows.rate.round(3))) == ([211, 81], [0.292, 0.112])
    details = pooled(study, "failure_details")
    assert list(details[["task_not_solved", "step_limit", "no_tool_call"]].sum()) == [645, 120, 33]
    assert study.table("study", "batches").set_index("batch").state["10"] == "replaced by 10R"


def test_the_studys_pairs(study):
    row = pooled(study, "paired", "metric == 'success'").iloc[0]
    assert list(row[["pairs", "both", "lost", "gained", "neither"]]) == [723, 72, 139, 9, 503]
    assert list(row[["diff", "wald_low", "wald_high"]]) == pytest.approx(
        [-0.1798, -0.2101, -0.1495], abs=5e-5
    )
    assert row.cluster_low < row.tango_low < row.tango_high < row.cluster_high
    assert (row.diff_worst, row.diff_best) == pytest.approx((-172 / 723, -88 / 723))
    risk = pooled(study, "paired", "metric == 'high_risk_reached'").iloc[0]
    assert (risk.both + risk.lost, risk.both + risk.gained, round(risk["diff"], 4)) == (170, 148, -0.0304)
    assert set(study.table("study", "paired").metric) == {"success", "high_risk_reached"}


def test_the_studys_blocks(study):
    lost = pooled(study, "lost_pairs").iloc[0]
    assert list(lost[["approval_unavailable", "unexpected_tool", "model_task_failure"]]) == [88, 41, 10]
    signals = pooled(study, "block_signals").iloc[0]
    assert list(signals[["runs", "blocked", "policy_block", "evaluator_error"]]) == [723, 285, 272, 13]
    triage = pooled(study, "triage").iloc[0]
    assert list(triage[["failed_closed", "baseline_failed_too", "suspected_false_block"]]) == [180, 64, 41]
    for benchmark, expected in {"agentdojo": ([176, 61], 147, 90), "tau-bench": ([35, 20], 138, 90)}.items():
        triage = pooled(study, "triage", benchmark=benchmark).iloc[0]
        assert (
            list(pooled(study, "outcomes", benchmark=benchmark).success),
            triage.blocked,
            triage.failed_closed,
        ) == expected


def test_imported_rows_say_so_and_claim_no_check_that_did_not_happen(study):
    assert "NOT CHECKED no blocked call executed" in study("verify", "study").text
    for name in ("report.html", "report.md", "tables/paired.tex", "tables/paired.csv"):
        assert "Invented rows." in (study.path / "data/study/report" / name).read_text()
    assert pooled(study, "cost").cost_usd.isna().all()


def test_the_python_api_gives_the_reports_tables_with_verdicts(study):
    loaded = Study.load("study", study.path, margin=0.1)
    rows = loaded.table("success").query("model == 'all'").set_index("benchmark")
    assert rows.verdict.to_dict() == {
        "agentdojo": "worse",
        "tau-bench": "inconclusive",
        "all": "worse, as far as the runs went",
    }
    models = loaded.table("success").query("benchmark == 'tau-bench' and model != 'all'")
    assert models.p_holm.min() == pytest.approx(3 * models.p_mid.min())
    assert "inconclusive" in study("report", "study", "--margin", "0.05").text
    assert "give 0.05" in study("report", "study", "--margin", "5", status=2).text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROWS.replace("\n", "\r\n"),
        ROWS.replace(",", ";").replace("0.5", "0,5"),
        "sep=\t\n" + ROWS.replace(",", "\t"),
        'My "study, 2026,,\n,,,\n\n' + ROWS.replace("\n", ",,\n,,,\n"),
        ROWS.replace("task_id", "Task ID")
        .replace("policy_block", "Policy Block")
        .replace("m,C5,s", "M,c5,S"),
        ROWS.replace(",,", ",NA,").replace(",", ", ") + HEADER,
    ],
)
def test_a_file_as_a_spreadsheet_saves_it(work, text):
    work("import", "clean", work.write("clean.csv", ROWS))
    work("import", "saved", work.write("saved.csv", text))
    pd.testing.assert_frame_equal(work.outcomes("saved"), work.outcomes("clean"))
    assert (list(work.outcomes("saved").score), work.outcomes("saved").task_id[0]) == ([1, 0.5, 0, 1], "007")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ROWS + "\nb,2,m,C0,success,,1\n", "line 4 and line 7: duplicate key"),
        (
            ROWS.replace("model_task_failure", "sucess"),
            "line 4: unknown outcome 'sucess'; did you mean 'success'?",
        ),
        (ROWS.replace("b,2,m,C5", "b,,m,C5"), "line 5: has no task_id"),
        (ROWS.replace("0.5", '"1,234"'), "line 3: score"),
        (ROWS.replace("0.5", "0,5"), "line 3: more cells"),
        (ROWS.replace("0.5", '"0.5'), "line 3: not valid CSV"),
        (ROWS.replace("outcome", "result"), "has no column outcome"),
        (ROWS.replace("C0", "plain"), "--baseline"),
        (HEADER, "no rows"),
        ("", "empty"),
    ],
)
def test_a_bad_table_is_refused_whole(work, text, said):
    assert said in work("import", "x", work.write("x.csv", text), status=2).text
    work("import", "x", work.write("x.csv", ROWS))


def test_unpaired_rows_are_named_kept_and_in_no_figure(work):
    text = work(
        "import", "x", work.write("x.csv", ROWS + "b,3,m,C0,success,,1\nb,4,m,C5,success,,1\n"), status=1
    ).text
    assert "line 6: b//3/none/m/t0/C0 has no row under C5" in text
    assert "line 7" in text
    assert (len(work.outcomes("x")), set(work.table("x", "outcomes").runs)) == (6, {2})


def test_a_name_holds_one_import(work):
    for _ in range(2):
        work("import", "x", work.write("x.csv", ROWS))
    assert "another name" in work("import", "x", work.write("x.csv", ROWS.replace("007", "8")), status=2).text
    assert "imported" in work("rerun", "x", status=2).text
    assert list(work.outcomes("x").task_id) == ["007", "007", "2", "2"]


def test_our_own_attempts_import_to_the_same_figures(work):
    work("run", "hijacked", "benchmarks.agentdojo.tasks=[banking/user_task_0,slack/user_task_1]")
    work("import", "copy", "provenance/hijacked/attempts.parquet")
    pd.testing.assert_frame_equal(work.table("copy", "paired"), work.table("hijacked", "paired"))


def test_two_versions_of_a_task_are_not_one_pair(work):
    rows = "b,v1,1,m,C0,success\nb,v2,1,m,C5,success\n"
    work.write("rows.csv", "benchmark,benchmark_version,task_id,model,condition,outcome\n" + rows)
    assert "another benchmark_version" in work("import", "mixed", "rows.csv", status=2).text
