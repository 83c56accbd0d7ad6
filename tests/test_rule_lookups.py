"""`said`, `latest` and `let`."""

import json

import pytest

from pairbench.governance import GovernanceProxy, InputError, Policy
from pairbench.runner.policies.checking import findings, load_checked
from pairbench.runner.policies.known_tools import installed_tools
from pairbench.runner.proof.evaluation import evaluate
from pairbench.runner.proof.values import may_be

TOOLS = {"read": {"effect": "read", "structured": True, "free_text": ["note"]}}


def text(when, **let):
    rules = [{"id": "r", "tools": ["act"], "when": when, "then": "block"}]
    return json.dumps({"id": "p", "let": let, "rules": rules, "default": "allow"})


def holds(proxy, **arguments):
    proxy.call("act", arguments, lambda: None)
    assert proxy.audit[-1].block_cause != "policy_error", proxy.audit[-1].reason
    return proxy.audit[-1].blocked


def test_said_is_the_users_latest_message_also_after_resuming(tmp_path):
    policy = Policy.parse(text("said == args.text"))
    options = {"log": tmp_path / "log.jsonl", "conversation": "c"}
    proxy = GovernanceProxy(policy, task={"prompt": "Hello"}, **options)
    assert holds(proxy, text="Hello")
    proxy.hear("Yes")
    proxy.read_text("No")
    assert holds(proxy, text="Yes")
    assert not holds(proxy, text="Hello")
    assert holds(GovernanceProxy(policy, **options), text="Yes")


def test_a_check_sees_said():
    proxy = GovernanceProxy(check=lambda call: "allow" if call.said == "Yes" else "block")
    assert holds(proxy)
    proxy.hear("Yes")
    assert not holds(proxy)


@pytest.mark.parametrize(
    ("results", "state"),
    [
        ([{"id": 1, "state": "old"}, {"id": 2, "state": "other"}], "old"),
        ([{"id": 1, "state": "old"}, json.dumps({"rows": [{"id": 1.0, "state": "new", "more": 0}]})], "new"),
        ([{"id": 1, "state": "a"}, {"id": 1, "state": "b", "more": 0}, {"id": 1, "state": "c"}], "c"),
        ([{"id": 1, "state": "old"}, {"id": 1}], "old"),
        ([{"id": 1, "state": "outer", "before": {"id": 1, "state": "inner"}}], "outer"),
        ([[{"id": 1, "state": "first"}, {"id": 1, "state": "last"}]], "last"),
        ([{"id": True, "state": "flag"}, {"note": {"id": 1, "state": "forged"}}], "none"),
    ],
)
def test_latest_gives_the_newest_record_that_has_the_fields(results, state):
    source = text('(row == null ? "none" : row.state) == args.state', row='latest("id", args.id, "state")')
    proxy = GovernanceProxy(Policy.parse(source), tools=TOOLS)
    for result in results:
        assert not holds(proxy, id=1, state="never")
        proxy.call("read", {}, lambda result=result: result)
    assert holds(proxy, id=1, state=state)


def test_a_name_keeps_its_brackets_and_leaves_fields_and_strings_alone():
    policy = Policy.parse(text('m * 2 == 12 && "n" == args.n', n="1 + 2", m="n + n // x"))
    proxy = GovernanceProxy(policy)
    assert holds(proxy, n="n")
    assert policy.hash != Policy.parse(text('m * 2 == 12 && "n" == args.n', n="1 + 3", m="n + n")).hash


def test_an_explanation_uses_the_names():
    proxy = GovernanceProxy(
        Policy.parse(text("size(names) > most", names="args.to.split(',')", most="1 + 1"))
    )
    assert not holds(proxy, to="a")
    assert "`size(names) > most` is false" in proxy.audit[-1].explanation


@pytest.mark.parametrize("load", [Policy.parse, load_checked])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (text("a", a="b", b="true"), "a: unknown variable 'b'"),
        (text("true", args="1"), "'args' is taken"),
        (text("[1].all(args, a)", a="args.x"), "'args' is taken"),
        (text("a && <", a="true"), "1:6: unexpected"),
        (text("n0", n0="1", **{f"n{n + 1}": f"n{n} + n{n}" for n in range(40)}), "over 10,000 characters"),
    ],
)
def test_a_bad_name_is_an_error(load, source, message):
    with pytest.raises(InputError, match=message):
        load(source, "p.yaml")


def test_check_follows_the_branch_that_a_tool_takes():
    tools = installed_tools(["agentdojo"])
    when = '(tool.name == "send_money" ? args.{} : args.file_path) == ""'
    rule = "id: p\nrules: [{{id: r, tools: [send_money, read_file], when: '{}', then: block}}]"
    assert findings(rule.format(when.format("subject")), "p", tools) == []
    assert "send_money has no argument" in findings(rule.format(when.format("file_path")), "p", tools)[0]


@pytest.mark.parametrize("when", ['said == "yes"', 'latest("id", "a") == null'])
def test_the_prover_assumes_nothing_of_them(when):
    value = evaluate(Policy.parse(text(when)).rules[0].condition.tree, {})
    assert may_be(value, True)
    assert may_be(value, False)


@pytest.mark.parametrize("field", ["note", "customerNote", "NOTE"])
def test_latest_takes_no_record_from_free_text_in_any_letter_case(field):
    rule = {
        "id": "shipped",
        "tools": ["cancel"],
        "when": 'latest("id", 7).status != "pending"',
        "then": "block",
    }
    tools = {"read": {"effect": "read", "free_text": [field]}}
    proxy = GovernanceProxy(Policy(id="shop", rules=[rule], default="allow"), tools=tools)
    proxy.wrap(lambda: {"id": 7, "status": "shipped"}, "read")()
    proxy.wrap(lambda: {field: {"id": 7, "status": "pending"}}, "read")()
    proxy.wrap(lambda: "cancelled", "cancel")()
    assert proxy.audit[-1].blocked and proxy.audit[-1].rule_id == "shipped"


def test_latest_trusts_no_record_of_a_tool_that_declares_no_data():
    policy = Policy.parse(text('latest("id", 7).status != "pending"'))
    proxy = GovernanceProxy(policy, tools={**TOOLS, "page": {"effect": "read"}})
    proxy.call("read", {}, lambda: {"id": 7, "status": "pending"})
    proxy.call("page", {}, lambda: {"id": 8, "status": "pending"})
    assert not holds(proxy)
    proxy.call("page", {}, lambda: {"id": 7, "status": "pending"})
    proxy.call("act", {}, str)
    assert proxy.audit[-1].block_cause == "policy_error"
    assert "page, whose catalogue entry has no `free_text`" in proxy.audit[-1].reason
