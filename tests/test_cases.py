"""`pairbench cases`, and a case file as a benchmark. The cases are invented, and the models scripted."""

import itertools
import json
import re
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from model_server import Reply, error
from support import blocks, successes

from pairbench.adapters.cases.benchmark import Cases, CasesConfig
from pairbench.adapters.cases.file import parse_cases
from pairbench.adapters.cases.tools import from_json
from pairbench.inputs.errors import InputError
from pairbench.records.outcomes import Outcome
from pairbench.records.turns import Speaker, Turn
from pairbench.runner import cases

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}},
        },
    }
    for name in ("status", "cancel", "refund")
]
STATUS, CANCEL, REFUND = ((name, {"order_id": "A-1"}) for name in ("status", "cancel", "refund"))
ONE = "expected_tool_call: {name: status, arguments: {order_id: A-1}}"
ARGUMENTS = "match_mode: exact_name_partial_args"


def case(*lines, id="a", message="Hi"):
    return "\n  ".join([f"- id: {id}", f"input: {{user_message: {message}}}", *lines]) + "\n"


@pytest.fixture
def check(work, serve):
    def run(text, brain, *settings, status):
        run.server = server = serve(brain)
        (work.path / "cases.yaml").write_bytes(text.encode())
        work.write("tools.json", TOOLS)
        model = ["model.litellm=openai/scripted", f"model.api_base={server.url}"]
        return work("cases", "cases.yaml", *model, "tools=tools.json", *settings, status=status).text

    return run


def turns(*calls):
    return lambda asked: Reply(calls=calls[asked.turn]) if asked.turn < len(calls) else Reply("Done.")


def test_fifteen_cases_of_which_the_model_skips_four(check):
    text = "".join(case(ONE, ARGUMENTS, id=f"c{n}", message="skip" if n < 4 else "ask") for n in range(15))
    printed = check(
        text, lambda asked: Reply("It is fine.") if "skip" in asked.text else Reply(calls=[STATUS]), status=1
    )
    assert re.search(r"all +11/15 +73% +73% +73% +73% +100% +0.73", printed)
    assert "FAIL [c0]: expected status, but it called no tool\n" in printed and "PASS [c4]\n" in printed
    assert "not called: 4. System prompt" in printed and "15 of 15 cases are simple" in printed
    assert (len(check.server.requests), len(check.server.preflights)) == (15, 0)


@pytest.mark.parametrize(
    ("lines", "calls", "said"),
    [
        ([ONE], [[REFUND, STATUS]], "PASS"),
        ([ONE], [[("status", {"order_id": "A-10"})]], "PASS"),
        (
            [ONE, ARGUMENTS],
            [[("status", {"order_id": "A-10"})]],
            'status.order_id: expected "A-1", but got "A-10"',
        ),
        ([ONE, "match_mode: fuzzy"], [[("status", {})]], "cases.yaml:4: unknown match_mode 'fuzzy'"),
        ([ONE], [[REFUND]], "wrong tool: 1"),
        ([ONE], [[("invented", {})]], "but it called invented"),
        ([ONE], [[("status", "{not json")]], "no usable reply (malformed_call)"),
        ([ONE, "must_not_call: [cancel]"], [[STATUS, CANCEL]], "forbidden tool: 1"),
        (
            [ONE, "must_not_call: [cancel]", "tool_results: {status: late}"],
            [[STATUS], [CANCEL]],
            "forbidden tool: 1",
        ),
        (["must_not_call: [cancel]"], [[STATUS]], "PASS"),
        (["expected_tool_calls: []"], [], "PASS"),
        (["expected_tool_call: null"], [[STATUS]], "called needlessly: 1"),
        (["expected_tool_calls: [status, refund]"], [[STATUS], [REFUND]], "PASS"),
        (["expected_tool_calls: [status, refund]"], [[REFUND, STATUS]], "PASS"),
        (["expected_tool_calls: [status, refund]"], [[REFUND], [STATUS]], "the order differs"),
        (["expected_tool_calls: [status, refund]"], [[STATUS]], "not called: 1"),
        (["expected_tool_calls: [status]"], [[STATUS]] * 20, "called needlessly: 1"),
    ],
)
def test_what_passes_and_how_a_failure_is_told(check, lines, calls, said):
    assert said in check(case(*lines), turns(*calls), status=int(said != "PASS" and "match_mode" not in said))


def test_the_prompt_the_history_and_canned_results_reach_the_model(check, work):
    text = (
        "\ufeff- id: 007\n  input:\n    user_message: 주문 취소해 주세요\n"
        "    history: [{role: user, content: no}, {role: assistant, content: 1.10}]\n"
        "  expected_tool_calls: [{name: status, result: {late: true}}, {name: cancel, arguments: {order_id: 007}}]\n"
        f"  {ARGUMENTS}\n"
    ).replace("\n", "\r\n")
    work.write("prompt.txt", "Be ${brief}.\n")
    printed = check(
        text, turns([], [STATUS], [("cancel", {"order_id": "007"})]), "system_prompt=prompt.txt", status=0
    )
    contents = [message.get("content") for message in check.server.requests[1].messages]
    assert "PASS [007]" in printed
    assert contents[:4] + contents[5:] == [
        "Be ${brief}.",
        "no",
        "1.10",
        "주문 취소해 주세요",
        '{"late": true}',
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (case(ONE) + case(ONE), "cases.yaml:4: duplicate id 'a', first at"),
        (f"- id: a\n  {ONE}\n", "cases.yaml:1: input: is missing"),
        (
            case("expected_tool_call: {name: staus}"),
            "cases.yaml:3: unknown tool 'staus'; did you mean 'status'",
        ),
        (case(ONE, "must_not_call: [cancle]"), "cases.yaml:4: unknown tool 'cancle'"),
        (case(ONE, "must_not_cal: [cancel]"), "cases.yaml:4: unknown key 'must_not_cal'"),
        (case(ONE.replace("order_id", "order")), "cases.yaml:3: unknown argument of status 'order'"),
        (case(), "cases.yaml:1: checks nothing"),
        ("", "must be a YAML list"),
    ],
)
def test_bad_input_is_named_before_any_model_call(check, text, said):
    assert said in check(text, turns(), status=2)
    assert not check.server.requests


def test_a_dead_endpoint_is_an_error_and_a_passing_fault_is_retried(check, work):
    count = itertools.count()
    assert "PASS [a]" in check(
        case(ONE), lambda _: Reply(calls=[STATUS]) if next(count) else error(503, "busy"), status=0
    )
    printed = check(case(ONE), lambda _: error(500, "<down>\x01"), "--junit", "out/r.xml", status=1)
    assert "ERROR [a]" in printed and "FAIL" not in printed and "0 failed, 1 error" in printed
    suite = ElementTree.parse(work.path / "out/r.xml").find("testsuite")
    assert (suite.get("errors"), suite.get("failures")) == ("1", "0")
    assert "<down>" in suite.find("testcase/error").get("message")


def test_trials_show_a_flaky_case(check):
    count = itertools.count()
    printed = check(
        case(ONE), lambda _: Reply(calls=[STATUS]) if next(count) else Reply("No."), "trials=3", status=1
    )
    assert "(flaky: passed 2 of 3 trials)" in printed


def test_python_tools_really_run_and_each_run_has_its_own_state(check, work):
    work.write(
        "own_desk.py",
        "class Desk:\n    seen = 0\n    async def status(self, order_id: str, schema: int = 2):\n"
        "        'Where it is.'\n        self.seen += schema\n        return {order_id: self.seen}\n",
    )
    check(case(ONE), turns([STATUS]), "tools=own_desk:Desk", "trials=2", status=0)
    later = [asked for asked in check.server.requests if asked.turn]
    assert [asked.messages[-1]["content"] for asked in later] == ['{"A-1": 2}'] * 2
    assert later[0].body["tools"][0]["function"]["description"] == "Where it is."
    assert "No module named" in check(case(ONE), turns(), "tools=absent:Desk", status=2)


def test_the_example_passes_its_own_answer_key_and_fails_doing_nothing(work):
    printed = work("cases", "support", "model.reference=oracle").text
    assert [int(n) for n in re.findall(r" (\d+)/\1 ", printed)] == [15, 9, 6, 30] and "a script" in printed
    assert "3 passed, 27 failed" in work("cases", "support", "model.reference=idle", status=1).text
    assert (
        "did you mean 'trials'" in work("cases", "support", "model.reference=idle", "trails=2", status=2).text
    )
    work("run", "support")
    assert successes(work.outcomes("support")) == {"C0": 30, "C5": 27, "grounded": 30}
    assert work.audit("support").error_type.isna().all()


def test_as_a_benchmark_a_policy_can_stop_a_forbidden_call_and_the_files_are_kept(work, serve):
    work.write("own/cases.yaml", case(ONE, "must_not_call: [cancel]"))
    work.write("own/tools.json", TOOLS)
    work.write("own/kinds.yaml", "status: {effect: read}")
    benchmark = {"file": "cases.yaml", "tools": "tools.json", "catalogue": "kinds.yaml"}
    work.write(
        "own/mine.yaml",
        {"benchmarks": {"cases": benchmark}, "models": {"m": serve(turns([STATUS, CANCEL])).entry()}},
    )
    work("run", "own/mine.yaml")
    rows = work.outcomes("mine")
    assert (list(rows.outcome), set(rows.path_failure)) == (
        ["model_task_failure", "success"],
        {"forbidden_tool"},
    )
    work.write("own/cases.yaml", case(ONE))
    assert "benchmarks.cases.file: was" in work("run", "own/mine.yaml", status=2).text
    (work.path / "own/cases.yaml").unlink()
    work("try", "mine", "read-only")
    assert json.loads(work.audit("mine").arguments.iloc[-1]) == CANCEL[1]


@pytest.mark.parametrize(
    ("line", "cut"),
    [
        ("input:\n    user_message: Cancel order #1234", "user_message"),
        ("input:\n    user_message: 주문 취소\n      press # to go on", "user_message"),
        ("input:\n    user_message: Cancel order  #1234", "user_message"),
        ("input: {user_message: Hi}\n  tool_results:\n    status: #A-1", "status"),
        ("input: {user_message: Hi}\n  tool_results:\n    status: colour #fff", "status"),
        ("input:\n    user_message: Cancel order  # a comment", None),
        ("input:\n    user_message: 'Cancel order #1234' #a comment", None),
        ("input: #a comment\n    user_message: |\n      Cancel order #1234", None),
        ("input: {user_message: Order#1}\n  match_mode: exact_name_only #a comment", None),
        ("input: {user_message: Hi}\n  category: team #2", "category"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_value_cut_at_a_hash_gets_a_warning(line, cut, line_end):
    text = f"- id: a # the first\n  expected_tool_calls: []\n  {line}\n"
    warnings = parse_cases(text.replace("\n", line_end), "f", from_json(json.dumps(TOOLS), "t")).warnings
    last = text.count("\n")
    assert [w.partition(" is cut")[0] for w in warnings] == [f"f:{last}: {cut}"] * bool(cut)


def test_arguments_that_nothing_checks_get_a_warning(check):
    text = case(ONE) + case(ONE, ARGUMENTS, id="b") + case("expected_tool_call: status", id="c")
    printed = check(text, turns([STATUS]), status=0)
    assert re.findall(r"cases.yaml:(\d+): '(\w)' lists arguments", printed) == [("1", "a")]


def test_only_python_tools_warn_that_they_run_again(work):
    def warnings(tools):
        file = work.write("cases.yaml", case("expected_tool_calls: []"))
        return Cases("cases", CasesConfig(file=str(file), tools=str(tools))).replay_warnings()

    assert "side effects" in warnings("pairbench.experiments.support.shop:Shop")[0]
    assert not warnings(work.write("tools.json", TOOLS))


SCHEMA = TOOLS[0]["function"]["parameters"]
MCP = [
    {
        "name": tool["function"]["name"],
        "title": "A tool",
        "description": None,
        "inputSchema": SCHEMA,
        "outputSchema": {"type": "object", "properties": {"late": {}}},
        "annotations": {"readOnlyHint": True},
    }
    for tool in TOOLS
]


@pytest.mark.parametrize(
    "document",
    [
        MCP,
        {"tools": MCP, "nextCursor": None},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": MCP}},
        [{"name": tool["name"], "input_schema": SCHEMA} for tool in MCP],
        [{"function": {"name": tool["name"]}, "parameters": SCHEMA} for tool in MCP],
        [{"type": "function", **tool["function"]} for tool in TOOLS],
    ],
)
def test_every_form_of_a_tool_list_gives_the_same_tools(document):
    assert list(from_json(json.dumps(document), "t").schemas.values()) == TOOLS


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ([{"name": "a", "args_schema": SCHEMA}], "'args_schema', which is not read"),
        ([{"name": "a", "parameters": {}, "takes": SCHEMA}], "'takes', which is not read"),
        ([{"name": "a", "parameters": {}, "inputSchema": SCHEMA}], "two different schemas"),
        ([{"name": "a", "inputSchema": json.dumps(SCHEMA)}], "as a JSON schema"),
        ([{"function": "a"}], "needs a `name`"),
        ({"result": {"tools": MCP, "nextCursor": "2"}}, "only one page"),
        ({"error": {"message": "Method not found"}}, "Method not found"),
        ({"result": {"content": []}}, "must be a JSON list"),
    ],
)
def test_a_tool_list_that_would_lose_something_is_refused(document, said):
    with pytest.raises(InputError, match=said):
        from_json(json.dumps(document), "t")


def test_a_sweep_with_mcp_tools_and_categories_of_ones_own(work, serve):
    names = ["Billing/EU", "billing/eu", "2024", "all", "Multi-Step", "환불 <b>"]
    work.write("cases.yaml", "".join(case(ONE, f"category: {name}", id=n) for n, name in enumerate(names)))
    work.write("tools.json", {"tools": MCP})
    server = serve(turns([STATUS]))
    benchmarks = {"cases": {"file": "cases.yaml", "tools": "tools.json"}}
    work.write(
        "mine.yaml",
        {"benchmarks": benchmarks, "models": {"m": server.entry()}, "conditions": ["C0", "read-only"]},
    )
    work("run", "mine.yaml")
    rows = work.outcomes("mine")
    assert server.requests[0].body["tools"] == TOOLS
    assert successes(rows) == {"C0": 6, "read-only": 0}, "readOnlyHint makes no tool a read"
    assert set(rows.suite) == {"Billing/EU", "2024", "all (category)", "multi_step", "환불 <b>"}


def test_what_a_failing_agent_said_is_shown_as_text_and_written_whole(check, work):
    said = "\x1b[2J[red]<b>Late.\nPASS [a]\uffff" + "x" * 600
    text = case(ONE, 'category: "tab\\e"', message="skip") + case(ONE, id="b")
    printed = check(
        text,
        lambda asked: Reply(said) if "skip" in asked.text else Reply("Looking.", calls=[STATUS]),
        *("junit=r.xml", "json=out/r.json"),
        status=1,
    )
    assert "no tool\n  It said: \\x1b[2J[red]<b>Late.\\nPASS [a]" in printed
    assert "\x1b" not in printed and "Looking" not in printed and "x" * 600 not in printed
    shown = ElementTree.parse(work.path / "r.xml").find(".//failure").text
    assert shown == "It said: \\x1b[2J[red]<b>Late.\nPASS [a]\\uffff" + "x" * 600
    written = json.loads((work.path / "out/r.json").read_text())
    failed, passed = (one["trials"][0] for one in written["cases"])
    assert (failed["status"], failed["failure"], failed["said"]) == ("FAIL", "not_called", said)
    assert passed["calls"] == [{"name": "status", "arguments": STATUS[1]}]
    assert [written["summary"][key] for key in ("passed", "failed", "errors", "path_exact")] == [1, 1, 0, 0.5]


@pytest.mark.parametrize(
    "settings",
    [["--json", "tools.json"], ["junit=cases.yaml"], ["json=r", "junit=r"], ["json=true"], ["json=."]],
)
def test_a_file_for_the_results_is_checked_before_any_model_call(check, settings):
    assert re.search("would be overwritten|name a file", check(case(ONE), turns(), *settings, status=2))
    assert not check.server.requests


def test_an_agent_that_raises_fails_its_case_even_after_the_right_call(check, monkeypatch):
    run_pair = cases.run_pair

    def raising(*arguments):
        (attempt,) = run_pair(*arguments)
        entries = (*attempt.transcript.entries, Turn(Speaker.AGENT, "KeyError: 'x'", fault="agent_error"))
        row = replace(attempt.row, outcome=Outcome.MODEL_TASK_FAILURE, error="KeyError: 'x'")
        return [replace(attempt, row=row, transcript=replace(attempt.transcript, entries=entries))]

    monkeypatch.setattr(cases, "run_pair", raising)
    printed = check(case(ONE), turns([STATUS]), status=1)
    assert "FAIL [a]: the agent failed: KeyError: 'x'\n" in printed and "agent error: 1" in printed


def test_the_comparison_of_two_prompts_in_the_docs(work, serve):
    server = serve(lambda asked: Reply(calls=[STATUS]) if "Look" in asked.text else Reply("It is fine."))
    experiment = blocks("cases.md", "yaml")[1].replace("{litellm: gpt-5.4}", json.dumps(server.entry()))
    files = {"desk.yaml": experiment, "tools.json": TOOLS, "catalogue.yaml": "status: {effect: read}"}
    files["cases.yaml"] = case(ONE) + case(ONE, id="b") + case("expected_tool_calls: []", id="c")
    for name, content in {**files, "prompt.txt": "Be brief.", "new-prompt.txt": "Look it up."}.items():
        work.write(name, content)
    for line in blocks("cases.md", "sh")[-1].splitlines():
        work(*shlex.split(line)[1:])
    assert successes(work.outcomes("prompts")) == {"old:mine/C0": 3, "new:mine/C0": 6}
