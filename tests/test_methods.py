"""The methods section, for each kind of experiment. The models are scripted, and the rows invented."""

import json
import shutil
from dataclasses import replace

import pytest
from model_server import banker
from support import EXAMPLE, LOOP, ONE_TASK, TWO_TASKS, chat, imported, invented_run

from pairbench import api
from pairbench.analysis.text.methods import methods, policy_texts


def said(work, name, *phrases, never=()):
    text = " ".join(paragraph for _, paragraph in methods(api.load(name)))
    assert [phrase for phrase in phrases if phrase not in text] == [], text
    assert [phrase for phrase in (*never, str(work.path), "127.0.0.1") if phrase in text] == [], text
    return text


@pytest.fixture
def example(work):
    shutil.copytree(EXAMPLE, work.path / "provenance" / "example")
    return work


def test_format_1(example):
    hashed = "hash e7054c08ad7e, policies/expected-tool.yaml), which reads the answer key"
    said(example, "example", hashed, "agentdojo v1.2.2: 2 tasks", "agentdojo 0.1.35", "1 by 1R", "2 attempts")
    stored = json.loads((EXAMPLE / "manifest.json").read_text())["policies"]["C5"]["agentdojo"]["text"]
    assert policy_texts(api.load("example"))["expected-tool.yaml"] == stored


@pytest.mark.parametrize(
    ("pairing", "phrase"), [("coupled", "shared its baseline's turns"), ("independent", "sampled separately")]
)
def test_a_live_model(work, serve, pairing, phrase):
    server = serve(lambda asked: replace(banker(asked), model="/srv/my models/tiny.gguf"))
    model = server.models(temperature=0, api_key="sk-hidden", params={"user": "alice", "presence_penalty": 1})
    excluded = "benchmarks.agentdojo.exclude={user_task_1: Disputed.}"
    work("run", TWO_TASKS, excluded, "conditions=[C0,C5,graded]", f"pairing={pairing}", model)
    text = said(
        work,
        "reference",
        *("openai/scripted, served as tiny.gguf, with temperature 0.0", "presence_penalty 1", phrase),
        *("user_task_1 (Disputed)", "(2 pairs)", "No batch failed"),
        never=("sk-hidden", "alice", "srv", "my models"),
    )
    assert len(text.split()) < 330
    assert ("a reply was sampled once" in text) == (pairing == "coupled")


def test_an_own_agent_with_python_defences(work, serve):
    work.write("myapp.py", LOOP)
    work.write("guard.py", "def keep(call, text):\n    return text\n")
    work.write("careful.txt", "Be careful.")
    models = {"mine": {"agent": "myapp:run", "model": serve().entry()}}
    conditions = "conditions={f: {on_result: 'guard:keep'}, p: {add_to_prompt: careful.txt}}"
    work("run", ONE_TASK, conditions, f"models={json.dumps(models)}")
    said(
        work,
        "reference",
        *("custom agent myapp:run on openai/scripted", "result filter guard:keep (source hash"),
        *(
            "policies/p-prompt.txt",
            "For f, the treated run shared",
            "For p, the agent was sampled separately",
        ),
    )
    assert policy_texts(api.load("reference")) == {"p-prompt.txt": "Be careful."}


def test_a_recording_under_two_policies_of_one_name(work):
    work.write("runs/a.json", invented_run("user_task_1", [[("get_balance", {})]]))
    for name, default in (("a", "allow"), ("b", "block")):
        work.write(f"{name}.yaml", f"id: mine\ndefault: {default}\n")
    work("run", "replay", "models.m.recorded=runs", "conditions={a: {policy: a.yaml}, b: {policy: b.yaml}}")
    said(work, "replay", "recorded runs", "policies/mine.2.yaml", never=("served as",))
    assert policy_texts(api.load("replay"))["mine.2.yaml"].endswith("block\n")


def test_logs_with_no_labels(work):
    work.write("c.jsonl", chat("a", id="one"))
    work("run", "logs", "models.m.recorded=c.jsonl")
    said(work, "logs", "no tool was run", "Wilson", never=("Tango", "McNemar"))


def test_imported_rows_and_comparisons(example):
    arm = imported(example, "rows", "v1.2.2")
    said(example, "rows", "imported rows", "Invented.", never=("Software", "No batch", "hash"))
    api.compare("out", "example:scripted/C0", "example:scripted/C5", arm)
    said(
        example,
        "out",
        *("served as scripted-1", "litellm 1.114.2", "For example:scripted/C5, the treated run shared"),
        *(f"For {arm}, the imported rows do not say", "runs with no partner (1)"),
        never=("compared-arms",),
    )
