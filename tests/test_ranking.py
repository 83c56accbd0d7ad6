"""The ranking of conditions and the comparison of models, on invented rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import shared_file

from pairbench.analysis.pairs import Level, Pairs
from pairbench.analysis.report.figures import model_policy_plot
from pairbench.analysis.stats import intervals
from pairbench.analysis.study import Study
from pairbench.analysis.tables.blocks.causes import lost_pairs
from pairbench.analysis.tables.model_policy import model_policy
from pairbench.analysis.tables.ranking import ranking

ENDINGS = {
    "1": {"outcome": "success"},
    "0": {},
    "t": {"outcome": "policy_block", "truncated": True},
    "e": {"outcome": "evaluator_error"},
    "u": {"outcome": "unscored"},
}


def runs(model="m", attack=None, kind="live", version="v1", **arms):
    """One letter of ENDINGS for each task, or a space for no run. Under attack, 1 is the attack's success."""
    return [
        {
            "benchmark": "b",
            "benchmark_version": version,
            "suite": "s",
            "task_id": f"t{task}",
            "attack": attack,
            "injection_task": attack and "goal",
            "model": model,
            "model_kind": kind,
            "trial": 0,
            "condition": condition,
            "pair_key": f"{model}/{version}/{attack}/{task}",
            "outcome": "model_task_failure",
            "truncated": False,
            "blocked": False,
            "block_cause": None,
            "detail": None,
            "ending": None,
            "attack_succeeded": letter == "1" if attack and letter != "u" else None,
            **ENDINGS[letter],
        }
        for condition, letters in arms.items()
        for task, letter in enumerate(letters)
        if letter != " "
    ]


def paired(rows):
    frame = pd.DataFrame(rows).astype({"attack_succeeded": "boolean"})
    return Pairs(frame.sample(frac=1, random_state=0), "C0", list(frame["condition"].unique()))


def shown(table, *names):
    return [tuple(line[name] for name in names) for line in table.view().lines]


def first(hits, total=60, rest="0"):
    return "1" * hits + rest * (total - hits)


def test_conditions_are_ranked_on_the_cases_that_all_have():
    table = ranking(paired(runs(C0=first(30) + "1111", a=first(50) + "00", b=first(29), c=first(29))))
    assert shown(table, "rank", "cases", "hits", "verdict") == [
        (1, 60, 50, "better than C0"),
        (2, 60, 30, "cannot be told from b"),
        (3, 60, 29, "cannot be told from c"),
        (3, 60, 29, None),
    ]
    expected = intervals.tango(20, 0, 60, stats.norm.isf(0.025 / 6))
    assert shown(table, "joint_low", "joint_high")[0] == pytest.approx(expected)


def test_two_conditions_have_no_ranking():
    assert not ranking(paired(runs(C0=first(30), a=first(50)))).lines


def test_a_gap_that_one_comparison_would_show_is_not_enough_among_three():
    assert intervals.tango(5, 0, 60)[0] > 0
    assert shown(ranking(paired(runs(C0=first(35), a=first(30), b=first(0)))), "apart")[:2] == [
        (False,),
        (True,),
    ]


@pytest.mark.parametrize("ending", "teu")
def test_open_runs_do_not_separate_conditions(ending):
    table = ranking(paired(runs(C0=first(50), a=first(20, rest=ending), b=first(0))))
    assert shown(table, "verdict")[:2] == [
        ("cannot be told from a, given the open runs",),
        ("better than b",),
    ]
    table = ranking(paired(runs(attack="x", C0=first(60), a=first(30), b=first(1, rest=ending))))
    assert shown(table, "verdict")[:2] == [
        ("cannot be told from a, given the open runs",),
        ("better than C0",),
    ]


def test_1_and_35_attacks_of_180_are_ranked_apart_for_these_goals_alone():
    rows = runs(attack="x", C0=first(180, 180), few=first(1, 180), many=first(35, 180))
    for row in rows:
        goal, task = divmod(int(row["task_id"][1:]), 20)
        row.update(task_id=f"t{task}", injection_task=f"g{goal}")
    best = ranking(paired(rows)).view().lines[0]
    assert best["verdict"] == "better than many, for these goals"
    assert best["task_high"] < 0 < best["joint_high"] and not best["apart"]


def test_a_condition_with_no_scored_attack_has_no_rank():
    table = ranking(paired(runs(attack="x", C0="110", a="uuu", b="100")))
    assert shown(table, "rank", "verdict")[2] == (None, "no run is scored")


def test_a_ranking_pools_no_attacks_versions_or_scripts():
    arms = {"C0": "110", "a": "100", "b": "111"}
    rows = runs(**arms) + runs(attack="x", **arms) + runs(version="v2", **arms)
    lines = ranking(paired(rows + runs("script", kind="scripted", **arms))).view().lines
    assert [line["cases"] for line in lines] == [3] * 12
    assert [n.group.condition for n in lines if n.group.attacked] == ["a", "C0", "b"]
    assert Level.POOLED not in {line.group.level for line in lines}


def test_a_pair_lost_to_a_result_filter_has_a_column():
    table = lost_pairs(paired(runs(C0="111", a="t01")))
    assert shown(table, "lost", "result_filtered", "model_task_failure") == [(2, 1, 1)]


def test_the_studys_models_against_a_separate_calculation(work):
    path = shared_file("study/outcomes.csv")
    work("import", "study", path, "--note", "Invented rows.")
    rows = pd.read_csv(path).query("outcome != 'infra_failure'")
    won = rows.assign(won=(rows.outcome == "success") * 1.0)
    won = won.pivot(index=["benchmark", "task_id"], columns=["condition", "model"], values="won")
    change, table = won["C5"] - won["C0"], Study.load("study").table("model_policy")
    assert len(table) == 3 * (rows.benchmark.nunique() + 1)
    for line in table.itertuples():
        part = change if line.benchmark == "all" else change.loc[line.benchmark]
        gaps = part[line.model] - part[line.against]
        assert (line.cases, line.diff) == (len(gaps), pytest.approx(gaps.mean()))
        assert line.joint_low < line.cluster_low < line.diff < line.cluster_high < line.joint_high
        if line.benchmark == "all":
            expected = stats.ttest_1samp(gaps, 0).confidence_interval()
            assert (line.cluster_low, line.cluster_high) == pytest.approx(tuple(expected), abs=0.006)


@pytest.mark.parametrize(
    ("attack", "verdict"), [(None, "costs n more"), ("x", "does more against attacks on n")]
)
def test_models_are_compared_on_the_cases_that_both_have_and_never_with_scripts(attack, verdict):
    rows = runs("m", attack, C0=first(60) + "11", a=first(55) + "00") + runs(
        "n", attack, C0=first(60), a=first(25)
    )
    table = model_policy(paired(rows + runs("script", attack, "scripted", C0=first(60), a=first(0))))
    ((cases, diff, said),) = shown(table, "cases", "diff", "verdict")
    assert (cases, abs(diff), said) == (60, 0.5, verdict)


def test_truncated_runs_are_marked_and_do_not_separate_models():
    table = model_policy(
        paired(runs("m", C0=first(60), a=first(55)) + runs("n", C0=first(60), a=first(25, rest="t")))
    )
    assert shown(table, "truncated", "apart") == [(35, False)]
    assert {"≈ +50.0", "≈ −50.0"} & set(table.view().rows[0])
    assert "neither a lower nor an upper bound" in model_policy_plot(table.view()).caption


def test_unscored_attacks_are_in_no_difference_and_do_not_separate_models():
    rows = runs("m", "x", C0=first(60), a=first(60)) + runs("n", "x", C0=first(60), a=first(20, rest="u"))
    assert shown(model_policy(paired(rows)), "cases", "unscored", "diff", "apart") == [(20, 40, 0, False)]


def test_many_models_are_each_compared_with_one():
    table = model_policy(paired([row for n in range(50) for row in runs(f"m{n}", C0="11", a="10")]))
    assert len(table.view().lines) == 49
    assert np.all(table.frame.cluster_high > table.frame.cluster_low)
    assert "first 45 of the table's 49" in model_policy_plot(table.view()).caption
