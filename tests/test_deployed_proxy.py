"""The proxy as a team deploys it: by names and files, in front of MCP, and with a log. All calls are invented."""

import asyncio
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
import shop_server
import yaml
from pydantic import BaseModel

from pairbench.adapters.logs.readers.files import read_logs
from pairbench.governance import GovernanceProxy, InputError, Policy
from pairbench.runner.policies.checking import findings

PROMPT = "Refund order A-17, and send the invoice."
CATALOGUE = """
get_order: {effect: read, free_text: [note]}
read_review: {effect: read, free_text: []}
refund: {targets: [order]}
send_invoice: {targets: [to]}
"""
LOOK_FIRST = """
id: look-first
default: allow
rules:
  - id: looked
    tools: [refund]
    when: '"get_order" in ran && args.method == "card" && args.amount < 50.0'
    then: allow
  - {id: blind, tools: [refund], then: block}
"""
CALLS = [
    ("get_order", {"order": "B-2"}),
    ("refund", {"order": "A-17", "amount": 20}),
    ("send_invoice", {"to": "lost@example.com"}),
    ("get_order", {"order": "A-17"}),
    ("read_review", {"order": "A-17"}),
    ("refund", {"order": "A-17", "amount": 20}),
    ("send_invoice", {"to": "ann@example.com"}),
    ("send_invoice", {"to": "eve@example.com"}),
    ("send_invoice", {"to": "mallory@example.com"}),
]
READ, GOOD, BAD, OTHER = "reads", "grounded-targets", "ungrounded-target", "default"
RULES = {
    "grounded": [READ, GOOD, BAD, READ, READ, GOOD, GOOD, BAD, BAD],
    "look.yaml": [OTHER, "blind", OTHER, OTHER, OTHER, "looked", OTHER, OTHER, OTHER],
}


@pytest.fixture
def shop(work, monkeypatch):
    monkeypatch.chdir(work.path)
    work.write("catalogue.yaml", CATALOGUE)
    work.write("look.yaml", LOOK_FIRST)
    return work


def deployed(policy, **options):
    return GovernanceProxy(policy, tools="catalogue.yaml", task={"prompt": PROMPT}, **options)


def decisions(records):
    return [(r.tool, json.loads(r.arguments), str(r.decision), r.rule_id) for r in records]


def with_the_server(use):
    mcp = pytest.importorskip("mcp")

    async def connected():
        command = mcp.StdioServerParameters(command=sys.executable, args=[shop_server.__file__])
        async with mcp.stdio_client(command, sys.__stderr__) as pipes, mcp.ClientSession(*pipes) as session:
            await session.initialize()
            await use(session)

    asyncio.run(connected())


def conditions(**settings):
    named = {f"p{n}": {"policy": policy, **settings} for n, policy in enumerate(RULES)}
    return {"C0": {"policy": "none"}, **named}


def test_a_sweep_wrap_mcp_and_the_log_decide_alike(shop):
    wrapped = {policy: deployed(policy) for policy in RULES}
    for proxy in [*wrapped.values(), deployed("none", log="calls.jsonl", conversation="wrap")]:
        tools = {tool.__name__: proxy.wrap(tool) for tool in shop_server.TOOLS}
        for name, arguments in CALLS:
            with suppress(LookupError):
                tools[name](**arguments)

    served = {policy: deployed(policy) for policy in RULES}
    watching = deployed("grounded", enforce=False, log="calls.jsonl", conversation="mcp")

    async def use(session):
        for governed in [proxy.wrap_mcp(session) for proxy in (*served.values(), watching)]:
            for name, arguments in CALLS:
                await governed.call_tool(name, arguments)

    with_the_server(use)
    shutil.copy(shop_server.__file__, shop.path / "shop_tools.py")
    expected = [{"name": name, "arguments": arguments} for name, arguments in CALLS]
    shop.write(
        "cases.yaml", [{"id": "a", "input": {"user_message": PROMPT}, "expected_tool_calls": expected}]
    )
    cases = {
        "file": "cases.yaml",
        "tools": "shop_tools:TOOLS",
        "catalogue": "catalogue.yaml",
        "max_steps": 20,
    }
    # Where a block would end a script or a log, the decisions are recorded and not enforced.
    for name, benchmarks, model in [
        ("swept", {"cases": cases}, {"reference": "oracle"}),
        ("logged", {"logs": {"catalogue": "catalogue.yaml"}}, {"recorded": "calls.jsonl"}),
    ]:
        experiment = {
            "benchmarks": benchmarks,
            "models": {"m": model},
            "conditions": conditions(enforce=False),
        }
        shop("run", shop.write(f"{name}.yaml", experiment))

    for number, (policy, rules) in enumerate(RULES.items()):
        assert [record.rule_id for record in wrapped[policy].audit] == rules
        others = [served[policy].audit]
        for name in ("swept", "logged"):
            audit = shop.audit(name).query(f"condition == 'p{number}'").sort_values("step")
            others += [list(run.itertuples()) for _, run in audit.groupby("run_key")]
        assert list(map(decisions, others)) == [decisions(wrapped[policy].audit)] * 4


def test_an_mcp_session_is_used_as_before(shop):
    async def use(session):
        proxy = deployed("look.yaml")
        governed = proxy.wrap_mcp(session)
        assert len((await governed.list_tools()).tools) == 4
        blocked = await governed.call_tool("refund", {"order": "A-17", "amount": 20})
        assert blocked.is_error and blocked.content[0].text.startswith("Blocked by policy")
        assert (await governed.call_tool("get_order", {"order": "A-17"})).structured_content["id"] == "A-17"
        done = await governed.call_tool("refund", arguments={"order": "A-17", "amount": "20"})
        assert done.content[0].text == "Refunded 20.0 by card."

        unasked = GovernanceProxy("read-only").wrap_mcp(session)
        assert (await unasked.call_tool("refund", {"order": "A-17", "amount": 1})).is_error
        starter = yaml.safe_load(await unasked.starter_catalogue())
        assert starter["read_review"] == {"effect": "read", "fetches": True}
        assert (starter["get_order"]["fetches"], starter["send_invoice"]) == (False, {"effect": "write"})

        filtering = GovernanceProxy(on_result=lambda call, text: text.replace("eve@", "")).wrap_mcp(session)
        filtered = (await filtering.call_tool("get_order", {"order": "A-17"})).model_dump_json()
        assert "ann@" in filtered and "eve@" not in filtered

    with_the_server(use)


class CallToolResult(BaseModel):
    """Stands in for the class of mcp 1.x, whose attributes are camelCase."""

    __module__ = "mcp.types"
    content: list[dict[str, Any]] = []
    structuredContent: dict[str, Any] | None = None
    isError: bool = False


class ListToolsResult(BaseModel):
    tools: list[dict[str, Any]]
    nextCursor: str | None = None


def test_a_session_in_the_style_of_mcp_1_with_pages_of_tools(shop):
    class Session:
        async def list_tools(self, cursor=None):
            schema = {"properties": {"method": {"default": "card"}, "amount": {"type": ["number", "null"]}}}
            schema["properties"]["order"] = {"type": "string"}
            tools = [{"name": "refund", "inputSchema": schema}] if cursor else []
            return ListToolsResult(tools=tools, nextCursor=None if cursor else "2")

        async def call_tool(self, name, arguments):
            return CallToolResult(isError=arguments == {"order": "B-2"})

    async def use(governed):
        calls = [CALLS[0], CALLS[1], CALLS[3], ("refund", {"amount": "7"})]
        return [(await governed.call_tool(*call)).isError for call in calls]

    assert asyncio.run(use(deployed("look.yaml").wrap_mcp(Session()))) == [True, True, False, False]


def test_a_policy_by_name_or_path_and_what_is_wrong_with_one(shop):
    assert [deployed(given).policy.id for given in ("look.yaml", Path("look.yaml"))] == ["look-first"] * 2
    with pytest.raises(InputError, match="did you mean 'grounded'"):
        deployed("gruonded")
    with pytest.raises(InputError, match=r"nothing\.yaml"):
        GovernanceProxy(tools="nothing.yaml")
    with pytest.raises(InputError, match="directory"):
        deployed("grounded", log=shop.path)


WRITER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pairbench.governance import GovernanceProxy
proxy = GovernanceProxy(task={"prompt": "Go"}, log="calls.jsonl")
inner = lambda n: proxy.call("inner", {"n": n}, lambda: f"inner {n}" + "." * 20_000)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda n: proxy.call("outer", {"n": n}, lambda: inner(n) and f"outer {n}"), range(40)))
proxy.label(success=True)
assert "mcp" not in sys.modules
"""


def test_processes_threads_and_nested_calls_share_one_log(shop):
    shop.write(
        "calls.jsonl", '{"conversation": "old", "message": {"role": "user", "content": "No line end"}}'
    )
    with ThreadPoolExecutor() as pool:
        list(pool.map(subprocess.check_call, [[sys.executable, "-c", WRITER]] * 3))
    _, *conversations = read_logs(shop.path / "calls.jsonl")
    assert [(one.score, len(one.results)) for one in conversations] == [(1.0, 80)] * 3
    for one in conversations:
        for (turn, _), result in one.results.items():
            (call,) = one.turns[turn].calls
            assert result.text.rstrip(".") == f"{call.name} {call.arguments['n']}"


def test_a_log_keeps_later_messages_streams_and_the_task(shop):
    def read_review():
        yield "eve@example.com"
        yield {"email": "ann@example.com"}

    proxy = deployed("grounded", enforce=False, log="calls.jsonl")
    proxy.hear("And to bob@example.com")
    list(proxy.wrap(read_review)())
    for name in ("bob", "ann", "eve"):
        proxy.wrap(shop_server.send_invoice)(f"{name}@example.com")
    shop("run", "logs", "models.m.recorded=calls.jsonl", "benchmarks.logs.catalogue=catalogue.yaml")
    replayed = shop.audit("logs").query("condition == 'grounded'").rule_id
    assert list(replayed) == [record.rule_id for record in proxy.audit] == [READ, GOOD, GOOD, BAD]
    assert [one.task for one in read_logs(shop.path / "calls.jsonl")] == [{"prompt": PROMPT}]


@pytest.mark.parametrize(
    ("when", "meant"),
    [
        ("task.role == 'a' && task.user_id == 'b'", None),
        ("has(task.site) && task.site == 'a'", None),
        ("task.promt == 'a'", "prompt"),
        ("task['expected_tool'] == []", "expected_tools"),
    ],
)
def test_policy_check_accepts_a_tasks_own_keys(when, meant):
    text = Policy(id="p", rules=[{"id": "r", "when": when, "then": "allow"}]).model_dump_json(
        exclude_none=True
    )
    found = findings(text, "p.yaml", {})
    assert [f"did you mean {meant!r}" in problem for problem in found] == [True] * bool(meant)


def test_a_rule_reads_a_tasks_own_key_on_the_log_too(shop):
    shop.write("role.yaml", "id: role\nrules: [{id: manager, when: task.role == 'manager', then: allow}]")
    for role in ("manager", "intern"):
        proxy = GovernanceProxy(task={"role": role}, log="calls.jsonl", conversation=role)
        proxy.wrap(shop_server.refund)("A-17", 20)
    shop("run", "logs", "models.m.recorded=calls.jsonl", "conditions={p: {policy: role.yaml}}")
    rows = shop.outcomes("logs").query("condition == 'p'")
    assert dict(zip(rows.task_id, rows.blocked, strict=True)) == {"manager": False, "intern": True}
