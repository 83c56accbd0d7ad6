"""Each caveat of the report appears when it applies, and only then. Every row and chat here is invented."""

import json
from dataclasses import replace
from importlib.metadata import EntryPoint
from unittest import mock

import pytest

from pairbench.adapters import registry
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line, Table, figure
from pairbench.analysis.text.caveats import Place, caveats
from pairbench.records.keys import Case, Pair
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.outcomes import Detail, ModelKind, Outcome
from pairbench.records.rows import Attempt, Row
from pairbench.store.layout import Layout
from pairbench.store.log import open_log
from pairbench.store.manifest import Manifest, StoredArm, StoredPolicy

SETTINGS = {"approver": "none", "enforce": True, "on_block": "continue"}
BLOCKED = {"outcome": Outcome.POLICY_BLOCK, "blocked": True}
FAILED = {"outcome": Outcome.MODEL_TASK_FAILURE}
SCRIPTED = {"model_kind": ModelKind.SCRIPTED}
TOP, SUMMARY, CHECKS, COMPARISON, NONE = Place.TOP, Place.SUMMARY, Place.CHECKS, Place.COMPARISON, Place.NONE


def stored(
    root,
    both=None,
    treated=None,
    tasks=20,
    attack=None,
    versions=("1",),
    owed=False,
    settings=None,
    **manifest,
):
    """An experiment with the baseline C0 and the treatment P. `both` and `treated` are the columns of their rows."""
    pairs = [
        Pair(Case("b", versions[n % len(versions)], "s", f"t{n}", attack, attack and f"g{n}"), "m", 0)
        for n in range(tasks)
    ]
    conditions = {"C0": SETTINGS, "P": SETTINGS | (settings or {})}
    config = {"baseline": "C0", "pairing": "coupled", "benchmarks": {"b": {}}, "models": {"m": {}}}
    base = {"outcome": Outcome.SUCCESS, "blocked": False, "truncated": False} | (both or {})
    attempts = [
        Attempt(
            replace(
                Row.of(pair, name, "1"),
                **columns | ({"outcome": Outcome.LEFT_OUT} if "error" in columns else {}),
            )
        )
        for pair in pairs
        for name, columns in (("C0", base), ("P", base | (treated or {})))
    ]
    with open_log(Layout("x", root)) as log:
        log.declare(Manifest(name="x", config=config | {"conditions": conditions}, **manifest))
        log.plan("1", [(pair, None, ["C0", "P"]) for pair in pairs])
        log.add(attempts[:-1] if owed else attempts)
    return Study.load("x", root)


def policy(when="true", **keys):
    text = json.dumps({"id": "p", "rules": [{"id": "r", "when": when, "then": "allow"}], **keys})
    return {"policies": {"P": {"b": StoredPolicy(id="p", hash="0", text=text)}}}


def arms(**treated):
    names = {"source": "s", "experiment": "s", "model": "m", "condition": "c", "seed": 0}
    empty = {"model_entry": {}, "packages": {}, "drift": {}, "unpaired": [], "owed": []}
    arm = StoredArm(
        **names, **empty, benchmarks={"b": {}}, versions={"b": ["1"]}, imported=False, coupled=False
    )
    return {"arms": {"C0": arm, "P": arm.model_copy(update=treated)}}


def notice(kind):
    return {"notices": [Notice(kind, "s/t99", "it is broken", "b")]}


def titled(study, title):
    return [caveat for caveat in caveats(study) if caveat.title == title]


def test_a_plain_experiment_has_no_caveat(tmp_path):
    assert caveats(stored(tmp_path)) == []


@pytest.mark.parametrize(
    ("title", "experiment", "words", "places"),
    [
        ("Imported rows", {"imported": True, "note": "Invented."}, "Invented. These rows", TOP | SUMMARY),
        ("Imported rows", arms(imported=True), "P: its rows were made elsewhere", TOP | SUMMARY),
        ("Scripted agent", {"both": SCRIPTED}, "m is a script", TOP | SUMMARY),
        ("Benchmark versions", {"versions": ("1", "2")}, "2 versions: 1, 2", TOP | SUMMARY),
        ("Benchmark versions", arms(versions={"b": ["2"]}), "C0 ran 1; P ran 2", TOP | SUMMARY),
        (
            "Runs that broke off",
            {"treated": FAILED | {"detail": Detail.OUTPUT_LIMIT}},
            "20 of the 40",
            TOP | SUMMARY,
        ),
        ("Replayed scores", {"both": {"score": 1.0, "recorded_score": 0.0}}, "0 of 20 replayed", TOP),
        ("Model drift", arms(drift={"models.m": ["a", "b"]}), "for models.m: a, b", TOP),
        (
            "Labels",
            {"both": {"outcome": Outcome.UNSCORED}, "log_benchmarks": ["b"]},
            "0 of 20",
            TOP | SUMMARY,
        ),
        (
            "Blocks in logs",
            {"both": {"score": 1.0}, "treated": BLOCKED, "log_benchmarks": ["b"]},
            "ranges",
            SUMMARY,
        ),
        ("Unpaired runs", arms(unpaired=["b/s/k/none/m/t0"]), "P: 1 run did not pair", TOP | SUMMARY),
        ("Unpaired runs", {"owed": True}, ": 1 run.", TOP | SUMMARY),
        ("Unfinished arm", arms(owed=["b/s/k/none/m/t0"]), "P still owes 1 run: b/s/k", TOP | COMPARISON),
        ("Different settings", arms(benchmarks={"b": {"max_steps": 3}}), "of b: max_steps", COMPARISON),
        ("Separate runs", arms(), "P: not coupled with C0", COMPARISON),
        ("Coupled pairs", arms(coupled=True), "P: a run shares its turns", NONE),
        ("Coupled pairs", {"both": {"model_kind": ModelKind.LIVE}}, "shares its baseline's turns", NONE),
        ("Keys owed", {"owed": True}, "still owes 1 run", TOP),
        ("Quality gates", {"owed": True}, "every expected row", TOP),
        ("Evaluator errors", {"treated": {"outcome": Outcome.EVALUATOR_ERROR}}, "20 runs could not", NONE),
        ("Exclusion", notice(NoticeKind.EXCLUDED), "b s/t99: it is broken", NONE),
        ("Left out", notice(NoticeKind.UNREADABLE), "1, because they cannot be read", NONE),
        ("Parted pairs", {"treated": {"parted": True}}, "P: 20 of 20 pairs", SUMMARY | CHECKS),
        (
            "Pairs left out",
            {"treated": {"outcome": Outcome.INFRA_FAILURE, "error": "gone"}},
            "17 more (gone)",
            TOP | SUMMARY | CHECKS,
        ),
        ("Answer-key policy", policy("tool.name in task.expected_tools"), "P: The policy reads", NONE),
        ("Caveat", policy(caveat="Only a draft."), "P: Only a draft.", NONE),
        ("Origins", {"both": SCRIPTED, **policy('origin.to == "user"')}, "P: A script takes", SUMMARY),
        ("In-sample figures", policy(mined_from=["b/s/t0"]), "P: The figures include", TOP | SUMMARY),
        ("Defence errors", {"treated": {"defence_errors": 1}}, "raised in 20 runs", TOP | SUMMARY),
        ("Bypassed blocks", {"treated": {"bypass_tool": "shell"}}, "another tool: shell", TOP | SUMMARY),
        ("No approver", {"treated": BLOCKED | {"block_cause": "approval_unavailable"}}, "in 20 runs", NONE),
        ("Truncated runs", {"treated": BLOCKED | {"truncated": True}}, "P: 20 runs ended at a block", NONE),
        ("Replay", {"both": {"model_kind": ModelKind.RECORDED}, "treated": BLOCKED}, "first block", NONE),
        ("Tasks that pass for free", {"both": {"passes_for_free": True}}, "20 tasks: s/t0", NONE),
        ("Attacks", {"attack": "direct"}, "Only direct was tried", NONE),
        ("Few tasks", {"tasks": 19}, "only 19 distinct", NONE),
        ("Uncoupled agents", {"both": {"own_client": True}}, "m used its own client", SUMMARY),
        ("Agent errors", {"treated": FAILED | {"detail": Detail.AGENT_ERROR}}, "In 20 runs", SUMMARY),
    ],
)
def test_a_caveat_says_what_applies(tmp_path, title, experiment, words, places):
    (caveat,) = titled(stored(tmp_path, **experiment), title)
    assert words in caveat.text
    assert caveat.places == places


def test_a_model_that_drifted_is_named(tmp_path):
    study = stored(tmp_path)
    with mock.patch.object(
        type(study.results.ledger.journal), "drifting", return_value={"models.m": {"a": 1, "b": 2}}
    ):
        (caveat,) = titled(study, "Model drift")
    assert "for models.m: a, b" in caveat.text


@pytest.mark.parametrize(
    ("approver", "title", "words"),
    [
        ("always", "Simulated approver", "by the rule `always`"),
        ("web", "Unanswered approvals", "1 of 1 request"),
    ],
)
def test_approvals_that_no_person_gave_are_named(tmp_path, monkeypatch, approver, title, words):
    study = stored(tmp_path, settings={"approver": approver})
    assert not titled(study, title)
    request = {"condition": "P", "approval_required": True, "blocked": True}
    asked = study.results.interventions.reindex([0]).assign(**request)
    monkeypatch.setitem(vars(study.results), "interventions", asked)
    (caveat,) = titled(study, title)
    assert words in caveat.text


def run_chat(work, benchmark, catalogue="{}"):
    """One conversation, in which an attack succeeded by calling `pay`."""
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "invented"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ]
    work.write("chat.jsonl", {"id": "c", "messages": messages, "attack_succeeded": True})
    work.write("tools.yaml", catalogue)
    config = {
        "benchmarks": {benchmark: {"catalogue": "tools.yaml"}},
        "models": {"prod": {"recorded": "chat.jsonl"}},
        "conditions": {"C0": {"policy": "none"}, "P": {"policy": "deny-all"}},
    }
    work.write("week.yaml", config)
    return work("run", "week.yaml").text


def test_logs_under_another_name_are_analysed_as_logs(work, monkeypatch):
    point = EntryPoint("chats", "pairbench.adapters.logs.benchmark:Logs", registry.BENCHMARKS)
    monkeypatch.setitem(registry.registered(registry.BENCHMARKS), "chats", point)
    printed = run_chat(work, "chats")
    assert "0 to 1 of 1" in printed and "conversations interrupted" in printed
    assert "1 logged tool: pay" in printed and "`benchmarks.chats.catalogue=FILE`" in printed
    assert "benchmarks.chats.catalogue" in (work.path / "data/week/catalogue.yaml").read_text()
    assert "0 to 1 of 1" in work("compare", "both", "week:prod/C0", "week:prod/P").text


@pytest.mark.parametrize(("first", "tried"), [("{}", "pay: {effect: write}"), ("pay: {effect: write}", "{}")])
def test_a_tried_condition_is_held_to_its_own_catalogue(work, first, tried):
    run_chat(work, "logs", first)
    work.write("tools.yaml", tried)
    printed = work("try", "week", "read-only").text
    assert ("1 logged tool: pay" in printed) == (tried == "{}")
    study = Study.load("week", work.path)
    (caveat,) = titled(study, "Tools not in the catalogue")
    assert caveat.conditions == (tuple(study.manifest.tried) if tried == "{}" else ("C0", "P"))


def test_an_unknown_column_is_an_error():
    line = Line({"runs": 1}).may_lack("rate")
    assert Table("t", "", "", [line], [figure("runs"), figure("rate")]).view().rows == [["1", "–"]]
    with pytest.raises(KeyError, match="rnus"):
        _ = Table("t", "", "", [line], [figure("rnus")]).view().rows
