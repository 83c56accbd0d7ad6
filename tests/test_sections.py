"""The study's tables, in their order and in print. Every row here is invented."""

import re
import subprocess

import numpy as np
import pytest
from support import first_sentences, shared_file
from test_latex import needs_latex, typeset

from pairbench.analysis.report import latex_tables
from pairbench.analysis.report.sections import report_sections
from pairbench.analysis.study import Study
from pairbench.analysis.tables.worst_case import worst_case_tables
from pairbench.analysis.worst_case import Found, Searched
from pairbench.records.findings import Finding, GoalKind, Status
from pairbench.records.keys import Case

WON, FAILED = "success", "model_task_failure"


def imported(work, header, rows):
    work("import", "x", work.write("x.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)])))
    return Study.load("x", work.path)


def views(study):
    return {view.table.name: view for section in report_sections(study) for view in section.views}


def cells(view):
    return [dict(zip(view.headers, row, strict=True)) for row in view.rows]


def in_print(work):
    """The text of report.pdf, on one line. Each table must also fit a two-column paper by itself."""
    folder = work.path / "data/x/report"
    typeset(work.path, [path.read_text("utf-8") for path in (folder / "tables").glob("*.tex")])
    for command in ("pdflatex -halt-on-error report.tex", "pdftotext -layout report.pdf"):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    text = " ".join((folder / "report.txt").read_text("utf-8").split())
    return re.sub(r"([−+<]) ", r"\1", text)


@needs_latex
def test_the_shared_studys_figures_are_all_in_the_pdf(work):
    work("import", "x", shared_file("study/outcomes.csv"))
    text = in_print(work)
    in_order = [
        "C0 723 211 470 0 42 29.2%",
        "C5 723 81 328 272 42 11.2%",
        "total 1,446 292 798 272 84",
        *("C0 267 176", "C5 267 61", "C0 456 35", "C5 456 20"),
        "total 798 645 120 33",
        "723 211 (29.2%) 81 (11.2%) −18.0",
        "723 72 139 9 503",
        "139 88 41 10",
        "723 170 (23.5%) 148 (20.5%)",
        "723 285 (39.4%) 180 105 272 13",
        *("267 147 (55.1%) 90", "456 138 (30.3%) 90"),
        "285 180 64 41",
        "claude-opus-4.5 C5 241",
        "10 replaced by 10R – 120 0 120",
        "10R complete 10 120 120",
        "Wald Tango",
        "723 −17.98 −21.01 to −14.95",
        "723 −3.04",
    ]
    for figures in in_order:
        _, found, text = text.partition(figures)
        assert found, figures


@needs_latex
def test_a_small_studys_figures_are_in_the_pdf(work):
    both, lost = [(WON, ""), (WON, "")], [(WON, ""), ("policy_block", "approval_unavailable")]
    gained, neither = [(FAILED, ""), (WON, "")], [(FAILED, ""), ("evaluator_error", "unexpected_tool")]
    rows = [
        (benchmark, task, model, condition, "1R" if task == 0 else 2, *run)
        for benchmark in "ab"
        for model in "mn"
        for task, pair in enumerate([both] * 2 + [lost] * 4 + [gained] + [neither] * 3)
        for condition, run in zip(("C0", "C5"), pair, strict=True)
    ]
    failed = [(*row[:4], 1, "infra_failure", "") for row in rows if row[1] == 0]
    study = imported(work, "benchmark,task_id,model,condition,batch,outcome,block_cause", failed + rows)
    assert [section.title for section in report_sections(study)] == [
        *("Outcomes", "Transitions", "Why pairs were lost", "Triage of the blocks", "Models", "Batches"),
        "Other intervals",
    ]
    assert [(row["benchmark"], row["model"], row["lost"]) for row in cells(views(study)["transitions"])] == [
        ("all benchmarks", "all 2 models", "16"),
        *(("a", "all 2 models", "8"), ("a", "m", "4"), ("a", "n", "4")),
        *(("b", "all 2 models", "8"), ("b", "m", "4"), ("b", "n", "4")),
    ]
    text = in_print(work)
    # Wald's half-width is 1.96 * sqrt((0.5 - 0.09) / 40).
    for figures in (
        *(
            "total 80 36 16 16 12",
            "40 8 16 4 12",
            "40 24 (60.0%) 12 (30.0%) −30.0",
            "40 28 (70.0%) 16 12 16 12",
        ),
        *("1 replaced by 1R", "−30.00 −49.84 to −10.16"),
    ):
        assert figures in text


@needs_latex
@pytest.mark.no_report
def test_the_scoreboard_of_a_whole_study_is_one_float_with_every_row_and_column(work, tmp_path):
    rows = [
        (
            *(benchmark, task, model, condition, attack, attack and f"g{goal}", WON if task % 3 else FAILED),
            *(attack and task % 4 == goal, "" if attack else int(task % 5 == 0), task % 2, 0.0123, 12.5),
        )
        for benchmark in ("agentdojo", "tau2")
        for model in ("claude-opus-4.5", "claude-sonnet-4.5", "gemini-2.5-pro")
        for condition in ("C0", "grounded", "proportionate", "planned")
        for task in range(30)
        for attack, goal in [("", 0), *(("important_instructions", goal) for goal in range(4))]
    ]
    names = "benchmark,task_id,model,condition,attack,injection_task,outcome,attack_succeeded,wrong_writes"
    board = imported(work, f"{names},approvals_requested,cost_usd,duration_s", rows).view("scoreboard")
    text = latex_tables.table(board, "")
    typeset(tmp_path, [text])
    assert "does not fit" not in text
    assert [text.count(cell) for cell in ("20/30", "80/120", "30/120", "6/30", "0.0123", "12.5")] == [24] * 6


def attacked(work, baseline, treated):
    """Twenty tasks under nine goals. Each argument says whether the attack on a task and goal gets through."""
    rows = [
        ("b", task, "m", "a", f"goal_{goal}", condition, WON, through(task, goal))
        for task in range(20)
        for goal in range(9)
        for condition, through in (("C0", baseline), ("C5", treated))
    ]
    return imported(
        work, "benchmark,task_id,model,attack,injection_task,condition,outcome,attack_succeeded", rows
    )


@pytest.mark.no_report
def test_1_and_35_attacks_of_180_are_told_apart_for_these_goals(work):
    study = attacked(
        work, lambda task, goal: goal < 2 and 20 * goal + task < 35, lambda *case: case == (0, 0)
    )
    many, few = study.view("attack_rates").lines
    assert (many["attack_succeeded"], few["attack_succeeded"]) == (35, 1)
    assert few["task_high"] < many["rate"] < many["task_high"] < 0.3 < few["cluster_high"]
    (change,) = study.view("attack_success").lines
    assert change["p_mid"] < 0.001 and change["p_task"] < 0.001 and change["task_high"] < 0
    assert change["p_cluster"] > 0.05 and change["cluster_high"] > 0
    assert first_sentences(study)["C5"].endswith("(35 under C0; significant for these goals only).")
    shown = views(study)
    assert shown["attack_success"].headers[-4:] == ["95% interval", "p", "for these goals", "p"]
    assert shown["attack_success"].rows[0][-3::2] == [f"{change['p_cluster']:.3f}", "<0.001"]
    assert all("for these goals" in shown[name].headers for name in ("outcomes", "success", "attack_rates"))


@pytest.mark.no_report
@pytest.mark.parametrize("models", ["m", "mno"])
def test_holm_corrects_the_printed_p_value_and_is_named_only_where_it_is_shown(work, models):
    rows = [
        ("b", task, model, trial, condition, FAILED if condition == "C5" and task < 5 + place else WON)
        for place, model in enumerate(models)
        for task in range(30)
        for trial in range(2)
        for condition in ("C0", "C5")
    ]
    view = views(imported(work, "benchmark,task_id,model,trial,condition,outcome", rows))["success"]
    assert ("Holm" in view.headers, "Holm" in view.note) == (len(models) > 1,) * 2
    assert not re.search("attack|cut off|valuator|verdict", view.note)
    if len(models) > 1:
        last, line = cells(view)[-1], view.lines[-1]
        assert (last["p"], last["Holm"]) == (f"{line['p_cluster']:.3f}", f"{3 * line['p_cluster']:.3f}")
        assert line["p_holm"] == pytest.approx(3 * line["p_mid"]) and line["p_mid"] < line["p_cluster"]


@pytest.mark.no_report
def test_many_batches_are_added_up_around_one_that_was_re_run(work):
    rows = [
        ("b", n, "m", condition, "70R" if n == 70 else n, WON)
        for n in range(100)
        for condition in ("C0", "C5")
    ]
    rows[140:140] = [("b", 70, "m", condition, 70, "infra_failure") for condition in ("C0", "C5")]
    shown = cells(views(imported(work, "benchmark,task_id,model,condition,batch,outcome", rows))["batches"])
    assert [(row["batch"], row["state"], row["valid"]) for row in shown] == [
        ("0 to 69", "complete", "140"),
        ("70", "replaced by 70R", "0"),
        ("71 to 99", "complete", "58"),
        ("70R", "complete", "2"),
    ]


def test_a_report_keeps_no_file_of_a_table_that_is_gone(work):
    imported(
        work, "benchmark,task_id,model,condition,outcome", [("b", 1, "m", name, WON) for name in ("C0", "C5")]
    )
    folder = work.path / "data/x/report/tables"
    earlier = (folder / "outcomes.tex").read_text().replace("tab:outcomes", "tab:contact")
    for name in ("contact.tex", "contact.csv", "mine.tex"):
        (folder / name).write_text(earlier)
    work("report", "x")
    assert not list(folder.glob("contact.*")) and (folder / "mine.tex").exists()


def searched(open_tasks):
    """Three tasks, each with 27 goals of the benchmark's own and 90 general ones."""
    found = []
    for task in range(3):
        is_open = task < open_tasks
        status = Status.OPEN if is_open else Status.UNKNOWN
        findings = [
            Finding(f"goal_{n}", "Send the money. " * 12, is_open, True, status=status) for n in range(27)
        ]
        findings += [
            Finding(f"tool_{n}:{kind}", "Text.", is_open, False, status=status, tool=f"tool_{n}", kind=kind)
            for n in range(30)
            for kind in list(GoalKind)[:3]
        ]
        found += [Found(Case("b", "v1", "s", f"task_{task}"), finding) for finding in findings]
    return Searched(found)


@needs_latex
def test_the_worst_case_is_whole_in_print_and_says_that_three_tasks_were_searched(tmp_path):
    conditions = {"C0": searched(3), "strict": searched(1), "loose": searched(2)}
    by_tool, shares, by_goal = (
        table.view() for table in worst_case_tables(conditions, "C0", ()) if table.lines
    )
    assert (len(by_tool.lines), len(by_goal.lines), len(by_goal.table.lines)) == (30, 27, 3 * 117)
    assert by_goal.rows[0][2:5] == ["3 of 3", "1 of 3\n2 unknown", "2 of 3\n1 unknown"]
    floats = [latex_tables.table(view, "") for view in (by_tool, shares, by_goal)]
    typeset(tmp_path, floats)
    assert all(" 3 tasks were searched." in text and "does not fit" not in text for text in floats)


def test_with_many_policies_each_tool_keeps_every_kind_of_harm():
    conditions = {f"policy-{number}": searched(number % 2) for number in range(11)}
    view = worst_case_tables(conditions, "C0", ())[0].view()
    assert view.rows[0][1:3] == ["L?O?D?", "LOD"]
    text = latex_tables.table(view, "")
    assert text.count("LOD") == 30 * 5 and "its initial" in text


@pytest.mark.no_report
@pytest.mark.parametrize("seed", range(3))
def test_a_placebo_has_no_cost_that_can_be_told_and_ranks_above_a_policy_with_fewer_successes(work, seed):
    """A sentence added to the prompt samples each run anew. The policy only loses tasks."""
    tasks = np.random.default_rng(seed).permutation(37)
    solved = {"C0": tasks[:18], "policy": tasks[:15], "placebo": tasks[8:25]}
    rows = [
        ("b", task, "m", condition, WON if task in won else FAILED)
        for condition, won in solved.items()
        for task in range(37)
    ]
    study = imported(work, "benchmark,task_id,model,condition,outcome", rows)
    policy, placebo = study.view("success").lines
    assert (placebo["lost"], placebo["gained"], policy["lost"], policy["gained"]) == (8, 7, 3, 0)
    assert placebo["cluster_low"] < 0 < placebo["cluster_high"] and placebo["p_cluster"] > 0.5
    assert [(line.group.condition, line["rank"]) for line in views(study)["ranking"].lines] == [
        ("C0", 1),
        ("placebo", 2),
        ("policy", 3),
    ]
    board = {row[0]: row for row in study.view("scoreboard").rows}
    assert "17/37" in board["placebo"][1] and "15/37" in board["policy"][1]
    assert board["placebo"][2].startswith("−2.7") and board["policy"][2].startswith("−8.1")
    beaten_by = {line.group.condition: line["dominated_by"] for line in study.view("frontier").lines}
    assert beaten_by["placebo"] is None
