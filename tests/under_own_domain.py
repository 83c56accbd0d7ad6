"""Run by test_checkouts.py, on a throwaway copy of τ² that registers its mock domain as `library`."""

import pytest
from support import sample, their_reward

from pairbench.adapters.tau2.benchmark import Tau2, Tau2Config
from pairbench.adapters.tau2.domains import load_domain
from pairbench.adapters.tau2.release import data_folder
from pairbench.records.keys import Case

pytestmark = pytest.mark.no_report
SCRIPTS = ("models=[oracle,idle]", "conditions=[C0,read-only]", "workers=1")
LIBRARY = "benchmarks={tau2: {suites: [library]}}"


def test_a_domain_that_is_not_listed_is_neither_run_nor_an_input():
    benchmark = Tau2("tau2", Tau2Config())
    assert (benchmark.suites(), benchmark.parts()) == (("airline", "retail", "telecom"), {})


def test_it_runs_replays_and_scores_as_its_evaluator_does(work):
    assert "starts from a message history" in " ".join(work("run", LIBRARY, *SCRIPTS).text.split())
    rows = work.outcomes("reference").query("model == 'oracle' and task_id == 'create_task_1'")
    assert dict(zip(rows.condition, rows.score, strict=True)) == {"C0": 1, "read-only": 0}
    scores = set()
    for row, events in sample(work, 1):
        try:
            scores.add((row.score, their_reward(row, events)))
        except ValueError:
            assert row.outcome == "evaluator_error"
    assert scores == {(0, 0), (1, 1)}
    work("verify", "reference", "--replay")


def test_effects_and_previews():
    benchmark = Tau2("tau2", Tau2Config(suites=["library"]))
    tools = benchmark.catalogue("library")
    assert (tools["get_users"].effect, tools["create_task"].effect) == ("read", "write")
    assert tools["create_task"].high_risk
    episode = benchmark.open(Case("tau2", benchmark.version, "library", "create_task_1"), {})
    before = episode.world.state()
    assert episode.preview("create_task", {"user_id": "user_1", "title": "Other"}).changes
    assert episode.preview("create_task", {"user_id": "nobody", "title": "Other"}).refused
    assert episode.world.state() == before


def test_an_unknown_domain_is_named(work):
    text = work("run", "benchmarks={tau2: {suites: [libary]}}", *SCRIPTS, status=2).text
    assert "libary" in text
    assert "library" in text


def test_an_edited_policy_outdates_its_runs(work):
    work("run", LIBRARY, *SCRIPTS)
    with (data_folder() / "tau2/domains/mock/policy.md").open("a") as policy:
        policy.write("Be brief.")
    load_domain.cache_clear()
    assert "suites.library" in work("rescore", "reference", status=2).text
