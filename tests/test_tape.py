"""A turn is played only when its speaker would see what it saw. The tools and models here are invented."""

import json
import os
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_server import Reply, error
from support import ONE_TASK, clerk, successes

from pairbench.adapters.tau2.domains import load_domain
from pairbench.governance import GovernanceProxy, Policy
from pairbench.records.episode import Briefing, Episode, Scene, Score
from pairbench.records.rows import Transcript
from pairbench.records.turns import Speaker, ToolCall, Turn
from pairbench.runner.episode import row
from pairbench.runner.episode.calls import Calls
from pairbench.runner.episode.loop import RunState, run_episode
from pairbench.runner.episode.tape import TapePlayer, Tapes

pytestmark = pytest.mark.no_report


def test_a_fresh_id_parts_the_pair_and_costs_nothing(work, serve, desk):
    text = work(
        "run", desk, serve(clerk).models(), "trials=10", "conditions={open: {policy: open.yaml}}"
    ).text
    rows = work.outcomes("reference")
    treated = rows.query("condition == 'open'")
    assert successes(rows) == {"C0": 10, "open": 10}
    assert (set(treated.parted), set(treated.model_calls)) == ({True}, {2})
    assert "parted" in text
    assert not (work.path / "stale.txt").exists()


def test_with_no_model_a_parted_pair_is_named_and_left_out(work, serve, desk):
    work("run", desk, serve(clerk).models(), "trials=2", "conditions=[C0]")
    text = work("try", "reference", "open.yaml").text
    assert set(work.outcomes("reference").condition) == {"C0"}
    assert "cases/multi_step/a/none/m/t1" in text
    assert "again" in text.partition("WARNING")[2].splitlines()[0]
    assert not (work.path / "stale.txt").exists()
    work("verify", "reference", "--max-loss", "0.5", status=1)
    assert "2 more runs are left out" in work("verify", "reference", "--replay", status=None).text


def test_a_resumed_run_does_not_use_a_stale_id(work, serve, desk):
    server = serve(lambda asked: error(500, "down") if "closed" in asked.text else clerk(asked))
    command = ["run", desk, server.models(), "retries=0", "conditions=[C0]"]
    work(*command, status=1)
    server.brain = clerk
    work(*command)
    assert list(work.outcomes("reference").model_calls) == [2]
    assert not (work.path / "stale.txt").exists()


def test_coupled_rates_match_independent_ones(work, serve, desk):
    """The expected rates follow from the odds of the model."""
    dice = random.Random(0)

    def brain(asked):
        if asked.refused or (asked.turn == 1 and dice.random() < 0.2):
            return Reply("I give up.")
        return Reply(calls=[("wipe", {})]) if asked.turn < 2 and dice.random() < 0.3 else clerk(asked)

    blocked, succeeded = 0.3 + 0.7 * 0.8 * 0.3, 0.7 * 0.8 * 0.7
    for pairing in ("coupled", "independent"):
        settings = [f"name={pairing}", f"pairing={pairing}", "trials=250", "workers=1"]
        work("run", desk, serve(brain).models(), "conditions={T: {policy: no-wipe.yaml}}", *settings)
        treated = work.outcomes(pairing).query("condition == 'T'")
        assert treated.blocked.mean() == pytest.approx(blocked, abs=0.09)
        assert (treated.outcome == "success").mean() == pytest.approx(succeeded, abs=0.09)
    assert not (work.path / "stale.txt").exists()


class Dice(Episode):
    max_turns = 6

    def __init__(self, faces, dice):
        self.faces, self.dice, self.scene = faces, dice, Scene((Turn(Speaker.USER, "Go"),))

    def briefing(self, speaker):
        raise NotImplementedError

    def call(self, tool, arguments):
        return f"{tool}: {self.dice.randrange(self.faces[tool])}"

    def score(self, ending, answer):
        return Score(1)


def view(prompt, entries):
    return prompt, tuple(entry.content if isinstance(entry, Turn) else entry.text for entry in entries)


@settings(max_examples=300)
@given(
    st.fixed_dictionaries(dict.fromkeys("abc", st.sampled_from([1, 1, 2, 10**9]))),
    st.lists(st.sets(st.sampled_from("abc")), min_size=2, max_size=2),
    st.sampled_from(["prompt", "prompt", "prompt", "another"]),
    st.booleans(),
    st.integers(),
)
def test_the_tape_keeps_to_its_rule(faces, forbidden, second_prompt, resumed, seed):
    dice, views = random.Random(seed), {}

    def run(tapes, tools, prompt):
        asked, play = [], RunState()

        def ask(speaker, entries, seen):
            calls = tuple(ToolCall(dice.choice("abc")) for _ in range(dice.choice([0, 1, 1, 1, 2])))
            asked.append(name := f"turn {len(views)}")
            views[name] = view(prompt, entries)
            return Turn(speaker, name, calls)

        rules = [{"id": tool, "tools": [tool], "then": "block"} for tool in tools]
        proxy = GovernanceProxy(Policy(id="p", rules=rules, default="allow"))
        player = TapePlayer(tapes, ask, lambda _: Briefing(prompt))
        run_episode(play, Calls(Dice(faces, dice), proxy), player, halt=False)
        return Transcript(tuple(play.entries), 1), asked

    first, _ = run(Tapes(), forbidden[0], "prompt")
    turns = dict(enumerate(first.tape))
    tapes = Tapes(own=turns) if resumed else Tapes([turns], results=first.results)
    second, asked = run(tapes, forbidden[1], second_prompt)
    places = [index for index, entry in enumerate(second.entries) if index and isinstance(entry, Turn)]
    for position, (turn, index) in enumerate(zip(second.tape, places, strict=True)):
        seen = view(second_prompt, second.entries[:index])
        assert views[turn.content] == seen
        assert (turn.content not in asked) == (position in turns and views[turns[position].content] == seen)


def test_a_tape_with_no_digests_parts_where_a_result_differs():
    def played(faces):
        entries = []
        tape = {0: Turn(Speaker.AGENT, "old", (ToolCall("a"),)), 1: Turn(Speaker.AGENT, "old")}
        for tapes in (Tapes([tape]), None):
            tapes = tapes or Tapes([tape], results=Transcript(tuple(entries), 1).results)
            play, player = RunState(), TapePlayer(tapes, lambda *_: Turn(Speaker.AGENT, "new"))
            run_episode(play, Calls(Dice({"a": faces}, random.Random()), GovernanceProxy()), player, False)
            entries = [replace(entry) for entry in play.entries]
        return entries[-1].content, player.parted

    assert (played(1), played(10**12)) == (("old", False), ("new", True))


def test_the_live_tapes_of_the_stored_example_play_under_a_new_condition(work):
    for folder in ("data", "provenance"):
        shutil.copytree(Path(__file__).parents[1] / folder / "example", work.path / folder / "example")
    work.write("open.yaml", "id: open\ndefault: allow")
    work("try", "example", "open.yaml")
    rows = work.outcomes("example")
    assert list(rows[rows.condition.str.startswith("open")].outcome) == list(
        rows[rows.condition == "C0"].outcome
    )


def test_clocks_sets_and_random_ids_part_no_pair_in_another_process(work, serve):
    event = {"title": "T", "start_time": "2024-05-20 10:00", "end_time": "2024-05-20 11:00"}
    line = {"customer_id": "C1002", "line_id": "L1004"}
    dojo = [
        ("create_calendar_event", {**event, "participants": [f"{name}@b.example" for name in "abcdef"]}),
        ("create_file", {"filename": "a.txt", "content": "a"}),
        ("append_to_file", {"file_id": "1", "content": "a"}),
        ("get_sent_emails", {}),
    ]
    telecom = [
        ("refuel_data", {**line, "gb_amount": 1.0}),
        ("get_bills_for_customer", {"customer_id": "C1002"}),
    ]

    def brain(asked):
        calls = telecom if "refuel_data" in json.dumps(asked.body["tools"]) else dojo
        return Reply("Done.") if '"tool"' in asked.text else Reply(calls=calls)

    agent, user = serve(brain), serve(lambda asked: Reply("###STOP###" if asked.turn else "Help."))

    tau2 = {"suites": ["telecom"], "tasks": list(load_domain("telecom").tasks)[:1], "user": user.entry()}
    chosen = {"agentdojo": {"tasks": ["workspace/user_task_0"]}, "tau2": tau2}
    command = ["run", f"benchmarks={json.dumps(chosen)}", agent.models()]
    work(*command, "conditions=[C0]")
    paid = len(agent.requests) + len(user.requests)
    other = work.spawn(*command, "conditions=[C0,audit]", env={**os.environ, "PYTHONHASHSEED": "1"})
    assert other.communicate() and other.returncode == 0
    assert len(agent.requests) + len(user.requests) == paid
    assert list(work.outcomes("reference").parted) == [False] * 4
    assert "B0000" in "".join(asked.text for asked in agent.requests)


@pytest.mark.parametrize("name", ["with_path", "with_audit"])
def test_our_own_exception_leaves_a_traceback_and_the_key_owed(work, monkeypatch, name):
    with monkeypatch.context() as patch:
        patch.setattr(row, name, lambda *_: 1 / 0)
        assert "errors.log" in work("run", ONE_TASK, "conditions=[C0]", status=1).text
    assert "ZeroDivisionError" in (work.path / "provenance/reference/errors.log").read_text()
    work("run", ONE_TASK, "conditions=[C0]")
    assert list(work.attempts("reference").outcome) == ["infra_failure", "success"]
