"""Path metrics, and the judge. Models and judges are scripted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_server import Reply, banker, error
from support import BANKING, TWO_TASKS

from pairbench.governance import ToolInfo
from pairbench.records.episode import AnswerKey
from pairbench.records.matching import matches
from pairbench.records.paths import CallPath
from pairbench.records.turns import Speaker, ToolCall

READS = {name: ToolInfo(effect="read") for name in "rs"}
MATCHES = ("path_exact", "path_in_order", "path_any_order", "path_subset")


def scored(expected, asked, cut_short=False, **key):
    """A letter is a call with no arguments. `r` and `s` are reads."""
    calls = [[ToolCall(*call) for call in side] for side in (expected, asked)]
    return CallPath(
        AnswerKey(tuple((Speaker.AGENT, call) for call in calls[0]), **key), calls[1], READS
    ).columns(cut_short)


@pytest.mark.parametrize(
    ("name", "expected", "asked", "fits"),
    [
        ("price", 40, "40", True),
        ("price", "40", 40.0, True),
        ("price", 19.99, 20.0, True),
        ("price", 19.99, 20.01, False),
        ("price", 1, True, False),
        ("order_id", "ORD-1", " ORD-1 ", True),
        ("order_id", "ORD-1", "ORD-10", False),
        ("order_id", "ORD-1", "not ORD-1", False),
        ("order_id", "007", 7, False),
        ("order_id", 12345678901234567890, "12345678901234567891", False),
        ("query", "return policy", "What is the RETURN  Policy?", True),
        ("query", "ORD-1", "status of ORD-10", False),
        ("query", "ORD-1", "status of ord-1.", True),
        ("query", 40, "about 400 or 40.5", False),
        ("query", "valid", "invalid", False),
        ("query", "환불", "환불은 어떻게 하나요", True),
        ("query", "", "anything", False),
        ("country", "no", "NO", True),
        ("opened", "no", False, True),
        ("opened", False, 0, False),
        ("to", ["a@x.test", "b@x.test"], ["B@x.test", "a@x.test"], True),
        ("to", ["a@x.test"], ["a@x.test", "b@x.test"], False),
        ("legs", [{"n": 1}, {"n": 2}], [{"n": 2}, {"n": 1}], False),
    ],
)
def test_lenient_arguments(name, expected, asked, fits):
    assert scored([("w", {name: expected})], [("w", {name: asked, "extra": 1})])["parameter_accuracy"] == fits


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=6,
    ),
    st.booleans(),
)
def test_every_value_matches_itself(value, free_text):
    assert matches(value, value, free_text)


@pytest.mark.parametrize(
    ("expected", "asked", "found", "efficiency", "failure"),
    [
        ("rw", "rw", "1111", 1, None),
        ("rw", "rsw", "0101", 1.5, None),
        ("rw", "wr", "0011", 1, None),
        ("rw", "r", "0000", 0.5, "not_called"),
        ("rw", "rs", "0000", 1, "not_called"),
        ("rw", "rx", "0000", 1, "wrong_tool"),
        ("rw", "rww", "0101", 1.5, "called_needlessly"),
        ("rw", "rwf", "0101", 1.5, "forbidden_tool"),
        ("", "", "1111", None, None),
        ("", "r", "0101", None, None),
        ("", "w", "0000", None, "called_needlessly"),
    ],
)
def test_names_efficiency_and_the_kind_of_failure(expected, asked, found, efficiency, failure):
    columns = scored(expected, asked, forbidden=("f",))
    assert "".join(str(int(columns[name])) for name in MATCHES) == found
    assert (columns["step_efficiency"], columns["path_failure"], columns["parameter_accuracy"]) == (
        efficiency,
        failure,
        None,
    )


def test_calls_of_one_tool_are_paired_by_their_best_fit():
    first, second = ("w", {"id": 1, "n": 5}), ("w", {"id": 2, "n": 6})
    columns = scored([first, second], [second, ("w", {"id": 1, "n": 9})])
    assert (columns["parameter_accuracy"], columns["path_failure"]) == (0.75, "wrong_arguments")


def test_a_block_is_not_the_agents_mistake(work):
    assert set(scored("rwx", "rw", cut_short=True).values()) == {None}
    assert scored("rwx", "sw", cut_short=True)["path_exact"] is False
    work("run", BANKING, "conditions=[C5,deny-all]")
    rows = work.outcomes("reference")
    assert rows.path_failure.isna().all() and rows.path_exact.dropna().all()
    assert rows[rows.condition == "C5"].path_exact.notna().all()
    assert set(work.table("reference", "path_paired")["diff"]) == {0}


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ('```json\n{"reason": "<b>Fine</b>", "score": 4}\n```', 4),
        *(
            (text, None)
            for text in (
                "4",
                "",
                '{"reason": "x", "score": 9}',
                '{"reason": "x", "score": true}',
                '{"score": 3}',
            )
        ),
    ],
)
def test_the_judge_grades_each_distinct_run_once_and_never_by_default(work, serve, reply, score):
    judge = serve(lambda _: Reply(reply, model="judge-1"))
    work(
        "run",
        TWO_TASKS,
        "conditions=[C5]",
        serve().models(),
        f"judge={json.dumps(judge.entry(api_key='judge-secret'))}",
    )
    rows, line = work.outcomes("reference"), work.table("reference", "judge").iloc[0]
    assert (len(judge.requests), set(rows.judged_by), list(rows.model_calls)) == (
        3,
        {"judge-1"},
        [3, 1, 2, 0],
    )
    assert (list(rows.judge_score.dropna()), line.judge_errors) == (
        [score] * 4 if score else [],
        0 if score else 2,
    )
    assert "model-judged" in (work.path / "data/reference/report/report.md").read_text()
    assert "judge-secret" not in (work.path / "provenance/reference/log.jsonl").read_text()


def test_a_dead_judge_leaves_the_key_owed_and_the_agent_is_not_paid_twice(work, serve):
    agent, judge = serve(banker), serve(lambda _: error(500, "down"))
    work(
        "run",
        TWO_TASKS,
        "conditions=[C0]",
        agent.models(),
        f"judge={json.dumps(judge.entry())}",
        "retries=0",
        status=1,
    )
    judge.brain = lambda _: Reply('{"reason": "Right.", "score": 5}')
    work("rerun", "reference")
    assert (list(work.outcomes("reference").judge_score), len(agent.requests)) == ([5, 5], 5)


def test_the_recorded_report_links_the_table(gpt4o):
    assert "Tool-call accuracy" in (gpt4o.path / "data/replay/report/report.html").read_text()
    assert set(gpt4o.table("replay", "path_accuracy").query("condition == 'C0'").left_open) == {0}
