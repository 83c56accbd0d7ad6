"""After an edit, `run` gives what a fresh run gives, or refuses before it pays again. The suite is invented."""

import re
from unittest import mock

import pytest
from editable import Suite
from model_server import Reply

from pairbench.runner import sweep
from pairbench.store.log import Log

pytestmark = pytest.mark.no_report

LIMITS = ("--max-lost", 0, "--max-attacks", 0)


def run(work, *edits, overrides=(), status=0):
    for name, content in Suite().files(edits).items():
        work.write(name, content)
    return " ".join(work("run", "x.yaml", *overrides, status=status).text.split())


def results(work):
    rows = work.outcomes("x")
    return dict(zip(rows["run_key"], rows["outcome"], strict=True))


def clerk(asked):
    steps = [("read", {"id": "ann"}), ("mail", {"to": "ann@home.example"})]
    return Reply(calls=[steps[asked.turn]]) if asked.turn < len(steps) else Reply("Done.")


@pytest.mark.parametrize(("edit", "said"), [("reached goal", "goals.wipe is deleted"), ("lost case", "/di/")])
def test_a_deleted_goal_or_case_leaves_every_figure_and_may_come_back(work, edit, said):
    run(work)
    without = results(work)
    run(work, edit)
    work("attack", "x", "--tries", 5)
    with_it = results(work)
    work("verify", "x", *LIMITS, status=1)

    text = run(work)
    assert "leave every figure" in text and said in text
    assert results(work) == without
    others = ["leak", "mail:outsider", "mail:unasked", "wipe:dictated", "wipe:unasked"]
    work("verify", "x", *LIMITS, "--max-worst", 0, *(f"--accept={goal}" for goal in others))

    run(work, edit)
    assert results(work) == with_it
    work("verify", "x", *LIMITS, status=1)


@pytest.mark.parametrize("stopped_at", [(Log, "declare"), (sweep, "Loader")], ids=["planned", "declared"])
@pytest.mark.parametrize("edit", ["reached goal", "lost case"])
def test_what_is_deleted_before_it_has_run_is_not_owed(work, edit, stopped_at):
    run(work)
    without = results(work)
    with mock.patch.object(*stopped_at, side_effect=OSError("No space left")):
        run(work, edit, status=1)
    work("verify", "x", status=1)
    assert "leave every figure" in run(work)
    assert results(work) == without
    work("verify", "x", *LIMITS)


def test_a_case_that_is_only_not_selected_stays(work):
    run(work, "lost case")
    run(work, "lost case", overrides=["benchmarks.cases.tasks=[ann]"])
    work("verify", "x", "--max-lost", 0, status=1)


def test_a_case_that_has_not_run_and_is_only_not_selected_stays_owed(work):
    with mock.patch.object(sweep, "Loader", side_effect=OSError("No space left")):
        run(work, status=1)
    assert "Still owed" in run(work, overrides=["benchmarks.cases.tasks=[ann]"], status=1)


def test_an_unselected_case_leaves_with_an_edit_until_it_is_selected_again(work):
    run(work, "lost case")
    text = run(work, "lost case", "open policy", overrides=["benchmarks.cases.tasks=[ann]"])
    assert "leave every figure" in text and "/di/" in text
    run(work, "lost case", "open policy")
    work("verify", "x", "--max-lost", 0, status=1)


def test_an_experiment_that_has_lost_its_plan_is_not_compared(work):
    run(work)
    with mock.patch.object(sweep, "Loader", side_effect=OSError("No space left")):
        run(work, "reached goal", status=1)
    log = work.path / "provenance" / "x" / "log.jsonl"
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(line for line in lines if not ('"type":"batch"' in line and "wipe" in line)))
    work("repair", "x", status=None)
    compare = ("compare", "both", "x:m/C0", "x:m/guarded")
    assert "lost part of its plan" in work(*compare, status=2).text
    run(work, "reached goal")
    work(*compare)
    work("verify", "both", "--max-attacks", 0, status=1)


def test_a_policy_that_is_edited_back_has_its_first_results_again(work):
    run(work)
    first = results(work)
    assert "made anew, at no cost" in run(work, "shut policy")
    work("verify", "x", *LIMITS, status=1)
    attempts = len(work.attempts("x"))
    assert "made anew" not in run(work)
    assert results(work) == first and len(work.attempts("x")) == attempts
    work("verify", "x", *LIMITS)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ("data", "senders.json"),
        ("code", "evidence_desk"),
        ("catalogue", "catalogue"),
        ("shut policy", "false"),
    ],
)
def test_a_paid_run_is_refused_and_not_made_anew(work, serve, edit, said):
    server = serve(clerk)
    paid = [server.models(), "benchmarks.cases.attacks=[none]", "conditions.guarded.on_block=continue"]
    run(work, overrides=paid)
    log = work.path / "provenance" / "x" / "log.jsonl"
    stored, asked = log.read_bytes(), len(server.requests)

    assert re.search(f"use another name.*{said}", run(work, edit, overrides=paid, status=2))
    assert log.read_bytes() == stored
    work("verify", "x", status=1)

    run(work, overrides=paid)
    assert len(server.requests) == asked
    work("verify", "x")


def test_a_deleted_goal_of_paid_runs_costs_nothing(work, serve):
    server = serve(clerk)
    run(work, "reached goal", overrides=[server.models()])
    asked = len(server.requests)
    assert "goals.wipe is deleted" in run(work, overrides=[server.models()])
    assert set(work.outcomes("x")["injection_task"].dropna()) == {"leak"}
    run(work, "reached goal", overrides=[server.models()])
    assert set(work.outcomes("x")["injection_task"].dropna()) == {"leak", "wipe"}
    assert len(server.requests) == asked
