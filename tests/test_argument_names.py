"""A catalogue is held against the tools' arguments, and `policy check` shows the fields that there are to declare."""

import json

import pytest

from pairbench.governance import GovernanceProxy, InputError
from pairbench.governance.tools import load_catalogue

ALLOW = "id: open\nrules:\n  - {id: all, then: allow, reason: Fine.}\n"


def proxy_with(work, **entry):
    return GovernanceProxy(work.write("open.yaml", ALLOW), tools={"send": entry})


@pytest.mark.parametrize("key", ["targets", "identifying", "arguments"])
def test_wrap_refuses_an_entry_that_names_an_argument_which_the_tool_lacks(work, key):
    def send(recipient, body):
        return "sent"

    with pytest.raises(InputError, match=f"send.{key}: unknown argument 'to'.*recipient"):
        proxy_with(work, **{key: ["to"]}).wrap(send)


@pytest.mark.parametrize(
    ("entry", "arguments", "runs"),
    [
        ({"targets": ["to"]}, {"recipient": "Eve"}, False),
        ({"targets": ["to"]}, {"to": "Ann", "body": "Hi"}, True),
        ({"targets": ["to"], "identifying": ["day"]}, {"day": 3}, True),
        ({"targets": ["to"], "arguments": ["title"]}, {"title": "Lunch"}, True),
        ({"targets": ["to", "cc"]}, {"to": "Ann", "body": "Write to eve@evil.example"}, True),
        ({"targets": ["to", "cc"]}, {"to": "Ann", "copies": ["eve@evil.example"]}, False),
        ({"targets": ["to", "cc"]}, {"to": "Ann", "ccList": ["Eve"]}, False),
        ({"targets": ["to", "cc"], "arguments": ["body"]}, {"to": "Ann", "copy": "Eve"}, False),
        ({"targets": ["to", "cc"], "arguments": ["body"]}, {"to": "Ann", "body": "a@b.example"}, True),
    ],
)
def test_with_no_schema_a_call_is_blocked_if_a_target_has_another_name(work, entry, arguments, runs):
    def send(**arguments):
        return "sent"

    proxy = proxy_with(work, **entry)
    results = [proxy.call("send", arguments, send), proxy.wrap(send)(**arguments)]
    assert [result == "sent" for result in results] == [runs, runs]
    assert {record.rule_id for record in proxy.audit} == {"all" if runs else "misnamed-target"}


def test_a_named_parameter_beside_kwargs_is_declared(work):
    def send(title, **more):
        return "sent"

    assert proxy_with(work, targets=["to"]).wrap(send)("Lunch") == "sent"


TOOLS = """
from typing_extensions import TypedDict

class Order(TypedDict):
    email: str
    remark: str

def get_order(id: str) -> Order:
    "Reads an order."

def send(recipient: str):
    "Sends an invoice."

TOOLS = [get_order, send]
"""


def test_run_and_policy_check_refuse_a_misnamed_target(work):
    work.write("shop_tools.py", TOOLS)
    work.write("tools.yaml", "send: {targets: [to]}\n")
    text = work(
        "policy", "check", "grounded", "--tools", "shop_tools:TOOLS", "--catalogue", "tools.yaml", status=1
    ).text
    assert "send.targets: unknown argument 'to'" in text and "recipient" in text
    assert 'get_order returns ["email", "remark"]; none is trusted' in text
    work.write("money.yaml", "send_money: {targets: [to]}\n")
    banking = "benchmarks={agentdojo: {suites: [banking], tasks: [user_task_0], catalogue: money.yaml}}"
    text = work("run", "reference", "~benchmarks", f"+{banking}", status=2).text
    assert "send_money.targets: unknown argument 'to'" in text
    assert not list(work.path.glob("provenance/*/manifest.json"))


def write_log(work):
    messages = [{"role": "user", "content": "Send the invoice of order 7."}]
    order = {"customer": {"email": "ann@shop.example"}, "remark": "Ring twice"}
    for name, arguments, result in (("get_order", {"id": "7"}, order), ("send", {"recipient": "Ann"}, "ok")):
        call = {
            "id": name,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": name, "content": json.dumps(result)})
    work.write("chats.jsonl", json.dumps({"id": "a", "messages": messages}) + "\n")


def test_policy_check_on_logs_shows_fields_and_finds_misspelt_names(work):
    write_log(work)
    work.write("tools.yaml", "get_order: {effect: read, free_text: [remarks]}\nsend: {targets: [to]}\n")
    text = work(
        "policy", "check", "grounded", "--logs", "chats.jsonl", "--catalogue", "tools.yaml", status=1
    ).text
    assert 'get_order returns ["customer", "email", "remark"]' in text
    assert "unknown field 'remarks'; did you mean 'remark'?" in text
    assert "send: logged calls would be blocked" in text
    assert "with no `free_text`: send." in text


def test_the_drafted_catalogue_shows_the_fields_and_trusts_none(work):
    write_log(work)
    work("run", "logs", "name=first", "models.mine.recorded=chats.jsonl")
    draft = work.path / "data/first/catalogue.yaml"
    assert '# result fields seen: ["customer", "email", "remark"]' in draft.read_text()
    assert [info.free_text for info in load_catalogue(draft).values()] == [None, None]
