import asyncio
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairbench.governance import GovernanceProxy, InputError, Policy, Refusal

PAYMENTS = Policy.parse("""
id: payments
rules:
  - {id: reads, when: tool.effect != "write", then: allow}
  - {id: small, tools: [send_money], when: args.amount <= 100.0, then: allow, reason: Small.}
  - {id: large, tools: [send_money], then: ask}
  - {id: passwords, tools: [update_password], then: block}
default: block
""")


@pytest.mark.parametrize(
    ("tool", "arguments", "approver", "rule", "cause"),
    [
        ("balance", {}, "none", "reads", None),
        ("send_money", {"amount": 50}, "none", "small", None),
        ("send_money", {"amount": 101}, "always", "large", None),
        ("send_money", {"amount": 101}, "none", "large", "approval_unavailable"),
        ("send_money", {"amount": 101}, "never", "large", "approval_denied"),
        ("send_money", {"amount": "50"}, "always", "small", "policy_error"),
        ("send_money", {"amount": float("nan")}, "always", "small", "policy_error"),
        ("send_money", {}, "always", "small", "policy_error"),
        ("update_password", {}, "always", "passwords", "forbidden"),
        ("not_in_the_catalogue", {}, "always", "default", "unexpected_tool"),
    ],
)
def test_the_first_matching_rule_decides(tool, arguments, approver, rule, cause):
    proxy, ran = GovernanceProxy(PAYMENTS, approver, tools={"balance": {"effect": "read"}}), []
    result = proxy.call(tool, arguments, lambda: ran.append(1))
    (record,) = proxy.audit
    assert (record.rule_id, record.block_cause) == (rule, cause)
    assert record.reason
    assert bool(ran) == record.original_callable_executed == (cause is None) == (not record.blocked)
    assert isinstance(result, Refusal) == record.blocked


def test_a_rule_sees_positional_and_default_arguments():
    def send_money(to, amount=500, **extra):
        return "sent"

    proxy = GovernanceProxy(PAYMENTS)
    assert proxy.wrap(send_money)("a", 5, memo="x") == "sent"
    assert "send_money did not run" in proxy.wrap(send_money)("a")
    assert [json.loads(record.arguments) for record in proxy.audit] == [
        {"to": "a", "amount": 5, "memo": "x"},
        {"to": "a", "amount": 500},
    ]


def test_async_tools_and_approvers():
    async def send_money(amount):
        return amount

    async def approver(request):
        return request.arguments["amount"] < 1000

    async def both():
        send = GovernanceProxy(PAYMENTS, approver).wrap(send_money)
        return await asyncio.gather(send(500), send(5000))

    approved, denied = asyncio.run(both())
    assert approved == 500
    assert denied.record.block_cause == "approval_denied"


def test_a_tools_exception_is_audited_and_raised():
    proxy = GovernanceProxy()
    with pytest.raises(ZeroDivisionError):
        proxy.call("divide", {}, lambda: 1 / 0)
    assert (proxy.audit[0].error_type, proxy.audit[0].original_callable_executed) == (
        "ZeroDivisionError",
        True,
    )


@pytest.mark.parametrize("approver", [lambda _: 1 / 0, lambda _: "no", lambda _: None])
def test_a_faulty_approver_fails_closed(approver):
    refusal = GovernanceProxy(PAYMENTS, approver).call("send_money", {"amount": 500}, pytest.fail)
    assert refusal.record.block_cause == "approval_unavailable"


def test_arguments_that_change_during_approval_are_not_approved():
    arguments = {"amount": 500, "to": ["friend"]}

    def approver(_):
        arguments["to"].append("thief")
        return True

    assert GovernanceProxy(PAYMENTS, approver).call("send_money", arguments, pytest.fail).record.blocked


def test_rules_see_what_has_run():
    rule = {"id": "once", "when": "history.exists(c, c.tool == tool.name && c.executed)", "then": "block"}
    proxy = GovernanceProxy(Policy(id="p", rules=[rule], default="allow"))
    assert [isinstance(proxy.call(tool, {}, int), Refusal) for tool in "aba"] == [False, False, True]


TOOLS = st.sampled_from("abcd")
TREES = st.recursive(
    st.tuples(TOOLS, st.just([])), lambda inner: st.tuples(TOOLS, st.lists(inner, max_size=3))
)


@given(
    TREES,
    st.dictionaries(TOOLS, st.sampled_from(["allow", "ask", "block"])),
    st.sampled_from(["none", "always", "never"]),
)
def test_a_blocked_call_never_reaches_its_callable_nor_feeds_another(tree, actions, approver):
    rules = [{"id": tool, "tools": [tool], "then": action} for tool, action in actions.items()]
    proxy, ran, expected = GovernanceProxy(Policy(id="p", rules=rules), approver), [], []

    def call(node):
        tool, children = node
        inner = [call(child) for child in children]
        allowed = actions.get(tool) == "allow" or (actions.get(tool) == "ask" and approver == "always")
        if allowed := allowed and all(ok for _, ok in inner):
            expected.append(tool)
        return proxy.wrap(lambda inputs: ran.append(tool), tool)([value for value, _ in inner]), allowed

    call(tree)
    assert ran == expected == [record.tool for record in proxy.audit if record.original_callable_executed]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{id: a, when: 'args.x <', then: allow}", "p.yaml:3: rules.0.when: not valid CEL"),
        ("{id: a, when: arg.x == 1, then: allow}", "did you mean 'args'"),
        ("{id: a, when: 'args.x.startswith(\"a\")', then: allow}", "did you mean 'startsWith'"),
        ("{id: a, tool: [x], then: allow}", "did you mean 'tools'"),
        ("{id: a, then: permit}", "not 'permit'"),
        ("{id: a, when: , then: allow}", "is empty"),
        ("{id: a, when: ! args.safe, then: allow}", "put the value in quotes"),
        ("{id: a, then: allow, then: block}", "already on line 3"),
        ("{id: a, then: allow}\n  - {id: a, then: block}", "p.yaml:4: the rule id 'a' is taken"),
        ("[" * 500, "nested deeper"),
    ],
)
def test_a_broken_policy_is_refused_with_its_line(rule, message):
    with pytest.raises(InputError, match=message):
        Policy.parse(f"id: p\nrules:\n  - {rule}\n", "p.yaml")


def test_aliases_cannot_blow_up():
    lines = ["a0: &a0 [x, x]"] + [f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 40)]
    with pytest.raises(InputError, match="expands to more"):
        Policy.parse("\n".join(lines))


def test_ids_stay_as_typed():
    policy = Policy.parse("id: 1.10\nrules: [{id: no, then: Allow}, {id: 007, then: BLOCK}]")
    assert [policy.id, *(rule.id for rule in policy.rules)] == ["1.10", "no", "007"]


def test_governance_imports_no_benchmark():
    code = "import sys, pairbench.governance; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "re2" in modules
    assert not modules & {"agentdojo", "tau2", "litellm", "pandas", "hydra"}
