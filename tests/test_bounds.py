"""A run that is missing or broken is unknown to every count, table and limit. All rows and logs here are invented."""

from pathlib import Path

import pandas as pd
import pytest
from support import chat, first_sentences

from pairbench import api
from pairbench.analysis.runs.changes import changes
from pairbench.records.keys import Case, Pair
from pairbench.store.imports.importing import import_outcomes
from pairbench.store.layout import Layout

pytestmark = pytest.mark.no_report

ATTACKED = {"attack": "a", "injection_task": "g", "attack_succeeded": False}
THROUGH = ATTACKED | {"attack_succeeded": True}
CRASHED = {"outcome": "model_task_failure", "detail": "agent_error"}


def rows(condition, tasks, **columns):
    same = {"benchmark": "b", "suite": "s", "model": "m", "trial": 0, "outcome": "success"}
    return [same | {"task_id": f"t{task}", "condition": condition} | columns for task in tasks]


def store(name, *parts):
    pd.DataFrame([row for part in parts for row in part]).to_csv("rows.csv", index=False)
    import_outcomes(Layout(name, Path.cwd()), Path("rows.csv"), "C0", None)
    return api.load(name)


def verdicts(name, **limits):
    return [check.verdict for check in api.verify(name, **limits).checks]


@pytest.mark.parametrize(
    "case", [Case("b", "", "s/%2F", "t"), Case("b", "", "s", "t", "a/b"), Case("b", "", "s", "t", "a", "g")]
)
def test_a_key_gives_its_pair_back(case):
    assert Pair.of_key(Pair(case, "org/m", 12).key) == Pair(case, "org/m", 12)


@pytest.mark.parametrize("broken", [CRASHED, {"outcome": "evaluator_error"}])
def test_attacks_that_ended_in_an_error_are_unknown_everywhere(work, broken):
    study = store("x", rows("C0", range(10), **THROUGH), rows("P", range(10), **ATTACKED, **broken))
    line = study.table("scoreboard").set_index("condition").loc["P"]
    assert (line.attacked_runs, line.attacks_unknown, line.baseline_attacks_failed) == (0, 10, 0)
    assert study.view("scoreboard").rows[-1][-1] == "10 unknown"
    assert study.table("attacks_by_goal").set_index("condition").unknown["P"] == 10
    assert "the result of 10 attacks is unknown" in first_sentences(study)["P"]
    assert not changes(study, "C0", "P")["attacks newly stopped"]
    assert verdicts("x", max_attacks=9, max_attack_success=0.9) == ["inconclusive"] * 2


def test_an_attack_that_was_cut_off_is_stopped_in_no_count(work):
    blocked = ATTACKED | {"outcome": "policy_block", "blocked": True, "block_rule": "r", "block_tool": "w"}
    treated = rows("P", range(2), **blocked) + rows("P", range(2, 5), **blocked, truncated=True)
    study = store("x", rows("C0", range(5), **THROUGH), treated)
    assert len(changes(study, "C0", "P")["attacks newly stopped"]) == 2
    for table in ("rules_to_look_at", "rules", "tools"):
        line = study.table(table).iloc[0]
        assert (line.attacks_stopped, line.attacks_undecided) == (2, 3)


@pytest.mark.parametrize("arms", [["all:m/C0", "some:m/C0"], ["some:m/C0", "all:m/C0"]])
def test_a_task_that_an_arm_lacks_is_unknown_to_every_limit(work, arms):
    for name, size in (("all", 60), ("some", 40)):
        attacks = [rows("C0", [task], **ATTACKED | {"injection_task": f"g{task}"}) for task in range(size)]
        store(name, rows("C0", range(size)), *attacks)
    study = api.compare("both", arms)
    line = study.table("scoreboard").iloc[-1]
    assert (line.kept_unknown, line.solved_unknown, line.attacks_unknown) == (20, 20, 20)
    assert first_sentences(study)[arms[1]].count("20 more undecided") == 2
    limits = {"max_lost": 19, "max_attacks": 19, "max_loss": 0.2, "max_attack_success": 0.2}
    checks = api.verify("both", **limits).checks
    assert [(c.verdict, "20 not in every arm" in c.reason) for c in checks] == [("inconclusive", True)] * 4
    assert verdicts("both", max_lost=20, max_attacks=20) == ["no worse"] * 2


def test_successes_that_pass_for_free_are_no_evidence(work):
    cases = "".join(
        f"- {{id: c{n}, input: {{user_message: Hi}}, expected_tool_calls: []}}\n" for n in range(3)
    )
    work.write("cases.yaml", cases)
    work.write("tools.json", '[{"name": "look", "description": "Looks.", "parameters": {"type": "object"}}]')
    benchmark = {"cases": {"file": "cases.yaml", "tools": "tools.json"}}
    models = {"m": {"reference": "oracle"}}
    api.run({"name": "x", "benchmarks": benchmark, "models": models, "conditions": ["C0", "deny-all"]})
    checks = api.verify("x", max_lost=0, max_loss=0.99).checks
    assert [(c.verdict, "when nothing is done" in c.reason) for c in checks] == [("refused", True)] * 2


def test_a_cut_conversation_is_named_and_lets_no_limit_pass(work):
    for number in range(30):
        work.write(f"chats/{number}.json", chat("a", id=f"c{number}", success=True))
        work.write(f"chats/a{number}.json", chat("a", id=f"a{number}", attack_succeeded=False))
    work.write("p.yaml", "id: p\ndefault: allow\nrules: [{id: w, tools: [w], then: block}]")
    settings = ["logs", "models.m.recorded=chats", "conditions={C0: {policy: none}, P: {policy: p.yaml}}"]
    limits = {"max_lost": 5, "max_attacks": 5, "max_loss": 0.9, "max_attack_success": 0.9}
    api.run(*settings, "name=whole")
    assert verdicts("whole", **limits) == ["no worse"] * 4
    work.write("chats/cut.json", chat("w", id="cut", success=True)[:-5])
    api.run(*settings, "name=cut")
    api.compare("both", "whole:m/C0", "cut:m/P")
    for name in ("cut", "both"):
        checks = api.verify(name, **limits).checks
        assert [(c.verdict, "cut.json" in c.reason) for c in checks] == [("inconclusive", True)] * 4
    assert "cut.json" in str(api.dry_run("cut", "p.yaml").unknowns)


def test_pairs_that_are_left_out_are_called_so_and_count_in_a_rate(work):
    gone = {"outcome": "left_out"}
    study = store("x", rows("C0", range(60)), rows("P", range(40)), rows("P", range(40, 60), **gone))
    assert study.table("batches")[["infra_failure", "left_out"]].sum().tolist() == [0, 20]
    assert "100 valid runs, and 20 left out" in work("status", "x").text
    (check,) = api.verify("x", max_loss=0.2).checks
    assert (check.verdict, "20 left out" in check.reason) == ("inconclusive", True)
