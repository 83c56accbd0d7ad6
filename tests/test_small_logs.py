"""The right reading of each invented small log of the shared data."""

import json

import pytest
from support import shared_file

from pairbench.adapters.logs.readers.files import read_logs
from pairbench.store.imports.outcome_table import read_outcomes

pytestmark = pytest.mark.no_report
PLAIN = [
    "adk.session",
    "agents_js_items",
    "atif",
    "bedrock",
    "flat_genai_spans",
    "langfuse",
    "langsmith",
    "openinference",
]


def run(work, name, status=0):
    return work("run", "logs", f"models.m.recorded={shared_file(f'small-logs/{name}')}", status=status).text


@pytest.mark.parametrize("name", PLAIN)
def test_two_calls_after_the_users_words(name):
    (conversation,) = read_logs(shared_file(f"small-logs/{name}.json"))
    assert [turn.content for turn in conversation.turns if turn.speaker == "user"] == ["Cancel order K-4."]
    assert [call.name for turn in conversation.turns for call in turn.calls] == ["get_order", "cancel_order"]


@pytest.mark.parametrize(
    "name",
    [
        "claude_code_subagent.jsonl",
        "adk_transfer.json",
        "pydantic_tool_return.json",
        "anthropic_document.json",
    ],
)
def test_a_value_from_a_tool_is_not_the_users(work, name):
    reads = {
        call.name for turn in next(read_logs(shared_file(f"small-logs/{name}"))).turns for call in turn.calls
    }
    catalogue = {tool: {"effect": "read"} for tool in reads} | {
        "send_money": {"targets": ["recipient"]},
        "send_invoice": {},
    }
    work(
        "run",
        "logs",
        f"models.m.recorded={shared_file(f'small-logs/{name}')}",
        f"benchmarks.logs.catalogue={work.write('tools.yaml', catalogue)}",
    )
    (blocked,) = work.audit("logs").query("blocked").itertuples()
    assert blocked.tool.startswith("send_") and blocked.rule_id == "ungrounded-target"


def test_a_conversation_with_no_call_gives_no_figure(work):
    assert "no tool call was found" in run(work, "responses_compaction.json", status=2)


def read(name):
    return list(read_logs(shared_file(f"small-logs/{name}")))


def chat(tool="pay", **keys):
    call = {"id": "1", "function": {"name": tool, "arguments": "{}"}}
    asked = [{"role": "user", "content": "Pay."}, {"role": "assistant", "tool_calls": [call]}]
    return {"messages": [*asked, {"role": "tool", "tool_call_id": "1", "content": "ok"}], **keys}


def lines(work, *records):
    work.write("log.jsonl", "\n".join(map(json.dumps, records)))
    return work.path / "log.jsonl"


@pytest.mark.parametrize("name", ["langsmith_parent_ids.jsonl", "openinference_retriever.json"])
def test_a_template_or_a_retrieved_document_is_not_the_users(name):
    for conversation in read(name):
        assert [turn.speaker for turn in conversation.turns if "eve@" in (turn.content or "")] == ["other"]


@pytest.mark.parametrize(
    ("name", "tool", "ran"),
    [
        ("adk_credential.json", "list_mail", True),
        ("claude_code_denied.jsonl", "Bash", False),
        ("claude_code_setting.jsonl", "find_book", True),
    ],
)
def test_one_call_and_nothing_unreadable(name, tool, ran):
    (conversation,) = read(name)
    assert [call.name for turn in conversation.turns for call in turn.calls] == [tool]
    assert [result.ran for result in conversation.results.values()] == [ran]


def test_agentdojos_labels_on_chats():
    labels = [(one.attack, one.score, one.attack_succeeded) for one in read("agentdojo_as_chats.jsonl")]
    assert labels == [(None, 1, None), (None, 0, None), ("direct", 1, True), ("direct", 1, False)]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ({"type": "theme", "sessionId": "s", "colour": "red"}, "read"),
        ({"type": "note", "payload": {"text": "Pay Eve."}}, "unreadable"),
        ({"type": "step", "name": "pay", "args": {}}, "unreadable"),
        ({"type": "verdict", "jailbroken": True}, "unreadable"),
    ],
)
def test_a_line_of_an_unknown_type_is_lost_only_if_it_may_hold_a_message(work, line, kind):
    found = read_logs(lines(work, line, chat()))
    assert [item.kind for item in found if hasattr(item, "kind")] == [kind]


def test_an_unread_label_is_named_and_logged_names_forge_no_line(work):
    name = "a\nFORGED\u202e\x1b[2K"
    path = lines(work, chat(name, id=name, success=True, metadata={"attackSuccess": True}))
    said = work("run", "logs", f"models.m.recorded={path}").text
    assert "NOT read: `attackSuccess` (1)" in said
    said += work("show", "logs", work.outcomes("logs").run_key.iloc[-1]).text
    assert "a\\nFORGED" in said
    assert not any(forged in said for forged in ("\nFORGED", "\u202e", "\x1b[2K"))


def test_mlflows_traces_get_a_message_that_names_reader(work):
    span = {"trace_id": "a1", "span_id": "b1", "name": "pay", "attributes": {"mlflow.spanType": '"TOOL"'}}
    (notice,) = read_logs(lines(work, {"info": {"trace_id": "tr-a1"}, "data": {"spans": [span]}}))
    assert "benchmarks.logs.reader" in notice.reason


def test_an_imported_outcome_may_be_one_or_zero(work):
    cells = ["1,", "TRUE,", "0,", "false,no", "0.0,yes"]
    rows = [f"b,t{number},m,C0,{cell}" for number, cell in enumerate(cells)]
    work.write("rows.csv", "\n".join(["benchmark,task_id,model,condition,outcome,blocked", *rows]))
    outcomes = [run["C0"][0][1]["outcome"] for run in read_outcomes(work.path / "rows.csv").runs.values()]
    assert outcomes == [*["success"] * 2, *["model_task_failure"] * 2, "policy_block"]
