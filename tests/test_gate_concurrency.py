import asyncio
import gc
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import policy

from pairbench.governance import GovernanceProxy, Policy, Refusal
from pairbench.governance.rules.expressions import compiled
from pairbench.governance.rules.history import History

ONCE = [
    "history.exists(c, c.tool == tool.name && c.executed)",
    "history.exists(c, c.args == args && c.executed && !c.failed)",
    "tool.name in ran",
    "size(ran.filter(t, t == 'pay')) >= 1",
]


@pytest.mark.parametrize("default", ["allow", "ask"])
@pytest.mark.parametrize("when", ONCE)
def test_one_of_five_threads_passes_a_once_only_rule(when, default):
    thinking, others_ended, ran = threading.Barrier(5, timeout=5), threading.Semaphore(0), []
    proxy = GovernanceProxy(
        policy(when, default=default),
        lambda _: thinking.wait() >= 0,
        on_audit=lambda _: others_ended.release(),
    )

    @proxy.wrap
    def pay(amount):
        ran.append(all(others_ended.acquire(timeout=2) for _ in range(4)))

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(pay, [1] * 5))
    assert ran == [True]
    assert sorted(record.step for record in proxy.audit) == list(range(5))
    assert [record.block_cause for record in proxy.audit] == ["forbidden"] * 4 + [None]


@pytest.mark.parametrize("default", ["allow", "ask"])
@pytest.mark.parametrize("when", ONCE)
def test_one_of_five_tasks_passes_a_once_only_rule(when, default):
    @GovernanceProxy(policy(when, default=default), "always").wrap
    async def pay(amount):
        return await asyncio.sleep(0.01, "paid")

    async def five():
        return await asyncio.gather(*map(pay, [1] * 5))

    assert asyncio.run(five()).count("paid") == 1


def test_tools_run_side_by_side_and_may_call_each_other():
    proxy, together = GovernanceProxy(policy("size(history) > 99")), threading.Barrier(3, timeout=5)
    inner = proxy.wrap(together.wait)
    with ThreadPoolExecutor(3) as pool:
        assert proxy.call("outer", {}, lambda: sorted(pool.map(inner, [5] * 3))) == [0, 1, 2]


def test_a_running_call_is_not_yet_a_prerequisite():
    proxy = GovernanceProxy(policy("tool.name == 'pay' && !('verify' in ran)"))
    assert isinstance(proxy.call("verify", {}, lambda: proxy.call("pay", {}, int)), Refusal)
    assert proxy.call("pay", {}, int) == 0


def test_an_approval_answers_only_the_rule_that_asked():
    asked = []

    def approver(request):
        asked.append(request.rule_id)
        if len(asked) == 1:
            proxy.call("pay", {}, int)
        return request.rule_id == "default"

    proxy = GovernanceProxy(policy("'pay' in ran", "ask", "ask"), approver)
    assert proxy.call("pay", {}, pytest.fail).record.block_cause == "approval_denied"
    assert asked == ["default", "default", "rule"]


def test_a_request_holds_copies_of_the_history_as_it_was():
    requests = []
    proxy = GovernanceProxy(Policy(id="p", default="ask"), lambda request: not requests.append(request))
    for n in range(3):
        proxy.call("a", {"n": [n]}, int)
    assert [len(request.history) for request in requests] == [0, 1, 2]
    sent = json.loads(json.dumps(requests[2].history))
    requests[1].history[0]["args"]["n"].clear()
    assert proxy.audit[0].arguments == '{"n": [0]}'
    assert [call["args"] for call in sent] == [{"n": [0]}, {"n": [1]}]
    assert requests[2].history[1:] == sent[1:]


def test_no_result_is_kept_alive():
    proxy = GovernanceProxy(policy("origin_of(1) == 'text'"))
    result = weakref.ref(proxy.call("a", {}, threading.Event))
    gc.collect()
    assert result() is None


def test_a_failing_on_audit_loses_neither_result_nor_record(caplog):
    proxy = GovernanceProxy(on_audit=lambda _: 1 / 0)
    assert proxy.call("a", {}, lambda: "done") == "done"
    assert len(proxy.audit) == 1
    assert "ZeroDivisionError" in caplog.text


INDEXED = [
    *ONCE,
    "history.exists(c, c.tool == 'a' && c.args.x == args.x)",
    "history.exists(c, has(c.args.x) && args.x == c.args.x || c.failed)",
    "history.all(c, c.tool == tool.name && c.args.x > 0)",
    "history.exists_one(c, c.tool == tool.name)",
    "[{'x': 1}].exists(args, history.exists(c, c.args.x == args.x))",
    "history.exists(tool, tool.args.x == args.x && tool.tool != r'\\')",
    "history.filter(c, c.executed && c.args.x == args.x).size() == 2",
    "size(history.filter(c, c.tool.startsWith('a') // a comment )\n)) > 1",
    "history.exists(c, history.exists(d, d.tool == c.tool && d.args != c.args))",
    "history.exists(c, c['tool'] == 'a' && c.tool in ran)",
    "size(history) > 1 && history[size(history) - 2].tool == 'a'",
    "ran[ran.size() - 1] == 'a' || 'size(ran)' == tool.name",
]
ARGUMENTS = st.dictionaries(st.sampled_from("xy"), st.sampled_from([0, 1, 1.0, True, "1", [1], None]))
CALLS = st.fixed_dictionaries(
    {
        "tool": st.sampled_from(["a", "pay"]),
        "args": ARGUMENTS,
        "executed": st.booleans(),
        "failed": st.booleans(),
    }
)


def outcome(evaluate, argument):
    try:
        return evaluate(argument)
    except Exception:
        return "error"


@pytest.mark.parametrize("when", [*INDEXED, "size(history.filter(c, c.failed).map(c, c.tool)) == 1"])
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(CALLS, min_size=6, max_size=10))
def test_the_index_gives_what_cel_gives_on_the_whole_history(when, calls):
    history = History()
    for step, call in enumerate(calls):
        present = {"tool": {"name": call["tool"]}, "args": call["args"]}
        facts = {"tool": present["tool"].copy, "args": call["args"].copy, "earlier": history.outlooks().pop}
        ran = [c["tool"] for c in calls[:step] if c["executed"] and not c["failed"]]
        whole = {"tool": facts["tool"], "args": facts["args"], "history": calls[:step].copy, "ran": ran.copy}
        assert outcome(compiled(when).holds, facts) == outcome(compiled(when).holds, whole)
        history.end(step, call)


@pytest.mark.parametrize("when", INDEXED)
def test_usual_rules_never_need_the_whole_history(when, monkeypatch):
    monkeypatch.delattr("pairbench.governance.rules.history.Outlook.whole")
    proxy = GovernanceProxy(policy(when))
    proxy.call("a", {"x": 1}, int)
    assert "whole" not in proxy.audit[0].reason


def test_a_policy_decides_on_plain_lists_too():
    assert policy("'a' in ran").decide("b", {"ran": lambda: ["a"]}).cause == "forbidden"
