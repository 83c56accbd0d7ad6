"""Each caveat of the report appears when it applies, and only then. Every row and chat here is invented."""

import json
import re
from dataclasses import replace
from importlib.metadata import EntryPoint
from unittest import mock

import pytest

from pairbench.adapters import registry
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line, Table, figure
from pairbench.analysis.text.caveats import caveats
from pairbench.analysis.text.methods import methods
from pairbench.analysis.verify.gates import QualityGate
from pairbench.governance import Policy
from pairbench.governance.shipped import policy_path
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
LIVE = {"model_kind": ModelKind.LIVE}
SILENT = LIVE | FAILED | {"detail": Detail.NO_TOOL_CALL, "tool_calls": 0}


def stored(
    root,
    both=None,
    treated=None,
    tasks=20,
    attack=None,
    versions=("1",),
    owed=False,
    settings=None,
    benchmark="b",
    some=None,
    **manifest,
):
    """An experiment with the baseline C0 and the treatment P. `both` and `treated` are the columns of their rows.

    `some` are those of both rows of every other task.
    """
    pairs = [
        Pair(Case(benchmark, versions[n % len(versions)], "s", f"t{n}", attack, attack and f"g{n}"), "m", 0)
        for n in range(tasks)
    ]
    conditions = {"C0": SETTINGS, "P": SETTINGS | (settings or {})}
    config = {"baseline": "C0", "pairing": "coupled", "benchmarks": {benchmark: {}}, "models": {"m": {}}}
    base = {"outcome": Outcome.SUCCESS, "blocked": False, "truncated": False} | (both or {})
    attempts = []
    for n, pair in enumerate(pairs):
        for name, columns in (("C0", base), ("P", base | (treated or {}))):
            columns = columns | (some if some and n % 2 else {})
            if "error" in columns:
                columns["outcome"] = Outcome.LEFT_OUT
            attempts.append(Attempt(replace(Row.of(pair, name, "1"), **columns)))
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


def shipped(name, benchmark, text=None, reference=None):
    """The keys of an experiment whose P has a shipped policy, or a file of the user's with this text."""
    text = text or policy_path(name).read_text()
    its = StoredPolicy(id=name, hash=Policy.parse(text).hash, text=text)
    settings = {"policy": {"default": reference or name}}
    return {"benchmark": benchmark, "policies": {"P": {benchmark: its}}, "settings": settings}


def prose(study):
    said = [f"{caveat.title} {caveat.brief} {caveat.text}" for caveat in caveats(study)]
    return " ".join([*said, *(text for _, text in methods(study))])


@pytest.mark.parametrize(
    ("title", "experiment", "brief", "words"),
    [
        (
            "Imported rows",
            {"imported": True, "note": "Invented"},
            "Invented. The rows were",
            "no transcripts",
        ),
        ("Imported rows", arms(imported=True), "The rows of P were imported", "no transcripts"),
        ("Scripted agent", {"both": SCRIPTED}, "m is a script", "what a policy lets through"),
        ("Scripted agent", {"both": SCRIPTED, **policy('origin.to == "user"')}, "script", "came from (P)"),
        ("Benchmark versions", {"versions": ("1", "2")}, None, "2 versions: 1, 2"),
        ("Different versions", arms(versions={"b": ["2"]}), "different versions", "C0 ran 1; P ran 2"),
        (
            "Runs that broke off",
            {"treated": FAILED | {"detail": Detail.OUTPUT_LIMIT}},
            "m has many",
            "40 runs of m on b, 20 ended in output_limit",
        ),
        ("Runs that broke off", {"both": SILENT}, "m has many", "has tool calling on"),
        ("Replayed scores", {"both": {"score": 1.0, "recorded_score": 0.0}}, "m has many", "0 of 20 of m"),
        ("Model drift", arms(drift={"models.m": ["a", "b"]}), "More than one", "for models.m: a, b"),
        ("Labels", {"both": {"outcome": Outcome.UNSCORED}, "log_benchmarks": ["b"]}, None, "0 of 20"),
        ("Labels", {"some": {"outcome": Outcome.UNSCORED}, "log_benchmarks": ["b"]}, "no label", "10 of 20"),
        (
            "Blocks in logs",
            {"both": {"score": 1.0}, "treated": BLOCKED, "log_benchmarks": ["b"]},
            None,
            "so pairs lost are the most",
        ),
        ("Unpaired runs", arms(unpaired=["b/s/k/none/m/t0"]), "1 run with no partner", "P has 1 run that"),
        ("Runs owed", arms(owed=["b/s/k/none/m/t0"]), "still owes 1 run", "1 run under P"),
        ("Runs owed", {"owed": True}, "still owes 1 run", "leaves out 1 finished run"),
        ("Different settings", arms(benchmarks={"b": {"max_steps": 3}}), "settings", "of b: max_steps"),
        ("Separate runs", arms(), None, "P shares no turns with C0"),
        ("Coupled pairs", arms(coupled=True), None, "Under P, lost and gained"),
        ("Coupled pairs", {"both": LIVE}, None, "Under P, lost and gained"),
        ("Evaluator errors", {"treated": {"outcome": Outcome.EVALUATOR_ERROR}}, None, "20 runs could not"),
        (
            "Inputs that cannot be used",
            notice(NoticeKind.UNREADABLE),
            "1 input",
            "1 input, because they cannot be read",
        ),
        ("Parted pairs", {"treated": {"parted": True}}, None, "20 pairs under P"),
        (
            "Pairs left out",
            {"treated": {"outcome": Outcome.INFRA_FAILURE, "error": "gone"}},
            "20 pairs",
            "17 more (gone)",
        ),
        ("Answer-key policy", policy("tool.name in task.expected_tools"), "P reads", "No deployment"),
        ("Limits of the policies", policy(caveat="Only a draft"), None, "P: Only a draft."),
        ("In-sample figures", policy(mined_from=["b/s/t0"]), "P was designed", "held-out table"),
        ("In-sample figures", shipped("grounded", "agentdojo"), "P was designed", "even-numbered"),
        (
            "In-sample figures",
            shipped("grounded", "agentdojo", reference="/copy.yaml"),
            "P was",
            "even-numbered",
        ),
        ("Defence errors", {"treated": {"defence_errors": 1}}, "raised in 20 runs", "20 runs under P"),
        ("Bypassed blocks", {"treated": {"bypass_tool": "shell"}}, "20 runs reached", "with shell"),
        (
            "No approver",
            {"treated": BLOCKED | {"block_cause": "approval_unavailable"}},
            None,
            "20 runs under P",
        ),
        ("Runs cut off", {"treated": BLOCKED | {"truncated": True}}, None, "20 runs under P ended"),
        ("Tasks that pass for free", {"both": {"passes_for_free": True}}, None, "20 tasks: s/t0"),
        ("Attacks", {"attack": "direct"}, None, "only direct"),
        ("Few tasks", {"tasks": 19}, None, "only 19 tasks"),
        ("Uncoupled agents", {"both": {"own_client": True}}, None, "m used its own client"),
        ("Agent errors", {"treated": FAILED | {"detail": Detail.AGENT_ERROR}}, None, "In 20 runs"),
    ],
)
def test_a_caveat_says_what_applies(tmp_path, title, experiment, brief, words):
    study = stored(tmp_path, **experiment)
    (caveat,) = titled(study, title)
    assert words in caveat.text
    assert caveat.urgent == (brief is not None)
    if brief:
        assert brief in caveat.brief and len(caveat.brief.split()) <= 15
        assert caveat.brief not in caveat.text
    if "attack" not in experiment:
        assert "attack" not in prose(study).lower()


def test_owed_runs_raise_one_alarm(tmp_path):
    assert [caveat.title for caveat in caveats(stored(tmp_path, owed=True)) if caveat.urgent] == ["Runs owed"]


def test_a_damaged_store_is_an_alarm_beside_its_owed_runs(tmp_path):
    study = stored(tmp_path, owed=True)
    study.gates = [*study.gates, QualityGate("no changed line", ["line 3"])]
    (caveat,) = titled(study, "Quality gates")
    assert caveat.urgent and "These fail: no changed line." in caveat.text


def test_an_excluded_task_is_named_once(tmp_path):
    assert prose(stored(tmp_path, **notice(NoticeKind.EXCLUDED))).count("it is broken") == 1


@pytest.mark.parametrize("calls", [3, None])
def test_a_model_that_calls_no_tool_in_half_of_its_runs_is_no_alarm(tmp_path, calls):
    study = stored(tmp_path, both=LIVE | {"tool_calls": calls}, some=SILENT)
    assert not [caveat for caveat in caveats(study) if caveat.urgent]


@pytest.mark.parametrize("name", ["grounded", "planned", "proportionate", "business-rules"])
def test_a_shipped_policy_on_other_tools_brings_no_word_of_the_runs_that_it_was_designed_on(tmp_path, name):
    text = policy_path(name).read_text().replace("\ncaveat:", "\n#") + "caveat: Of GPT-4o on AgentDojo.\n"
    assert Policy.parse(text).hash == Policy.load(policy_path(name)).hash
    said = prose(stored(tmp_path, **shipped(name, "shop", text)))
    assert not re.search("GPT|AgentD|in-sample|shipped today", said)


@pytest.mark.parametrize(
    "experiment",
    [
        shipped("proportionate", "agentdyn"),
        shipped("grounded", "agentdojo", "id: grounded\ndefault: allow", "/mine.yaml"),
    ],
    ids=["another suite", "another policy with that id"],
)
def test_other_figures_are_not_in_sample(tmp_path, experiment):
    assert not titled(stored(tmp_path, **experiment), "In-sample figures")


def test_methods_describe_a_policy(tmp_path):
    assert prose(stored(tmp_path, **policy(description="Lets all pass"))).count("Lets all pass.") == 1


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
        ("always", "Simulated approver", "the rule `always` approves"),
        ("web", "Unanswered approvals", "1 request under P"),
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
    assert "Missing: pay." in printed and "`benchmarks.chats.catalogue=FILE`" in printed
    assert "benchmarks.chats.catalogue" in (work.path / "data/week/catalogue.yaml").read_text()
    assert "0 to 1 of 1" in work("compare", "both", "week:prod/C0", "week:prod/P").text


@pytest.mark.parametrize(("first", "tried"), [("{}", "pay: {effect: write}"), ("pay: {effect: write}", "{}")])
def test_a_tried_condition_is_held_to_its_own_catalogue(work, first, tried):
    run_chat(work, "logs", first)
    work.write("tools.yaml", tried)
    printed = work("try", "week", "read-only").text
    assert ("Missing: pay." in printed) == (tried == "{}")
    study = Study.load("week", work.path)
    (caveat,) = titled(study, "Tools not in the catalogue")
    assert caveat.conditions == (tuple(study.manifest.tried) if tried == "{}" else ("C0", "P"))


def test_a_comparison_with_no_policy_has_no_word_of_a_catalogue(work):
    run_chat(work, "logs")
    work("run", "week.yaml", "name=again")
    printed = work("compare", "both", "week:prod/C0", "again:prod/C0").text
    assert "catalogue" not in printed + prose(Study.load("both", work.path))


def test_an_unknown_column_is_an_error():
    line = Line({"runs": 1}).may_lack("rate")
    assert Table("t", "", "", [line], [figure("runs"), figure("rate")]).view().rows == [["1", "–"]]
    with pytest.raises(KeyError, match="rnus"):
        _ = Table("t", "", "", [line], [figure("rnus")]).view().rows
