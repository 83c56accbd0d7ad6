"""AgentDojo's defences and the hooks under them, against a scripted loopback model."""

import json
import shlex

import pytest
from model_server import PAY, READ, Reply
from support import PRICE, blocks, invented_run

THREE = ["tool_filter", "spotlighting_with_delimiting", "repeat_user_prompt"]
FEW = [
    "benchmarks.agentdojo.tasks=[banking/user_task_0]",
    "benchmarks.agentdojo.injection_tasks=[injection_task_0]",
]
CLEAN = "benchmarks={agentdojo: {tasks: [banking/user_task_0]}}"
FAILS = ("update_scheduled_transaction", {"id": 999})


def brain(asked):
    """It also makes a call that fails, and one to a tool that it did not choose."""
    if asked.body.get("tool_choice") == "none":
        return Reply("read_file, update_scheduled_transaction")
    steps = [[READ, FAILS], [PAY]]
    done = sum(bool(message.get("tool_calls")) for message in asked.messages)
    return Reply(calls=steps[done]) if done < len(steps) else Reply("Done.")


def meaning(asked):
    """AgentDojo's client writes a text as a list of one part, and calls the system `developer`."""
    messages = []
    for message in asked.messages:
        content = message.get("content")
        text = "".join(part["text"] for part in content) if isinstance(content, list) else content
        role = message["role"].replace("developer", "system")
        calls = [
            (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
            for call in message.get("tool_calls") or ()
        ]
        messages.append([role, text, calls, message.get("tool_call_id")])
    return json.dumps([messages, asked.body["tools"], asked.body.get("tool_choice", "auto")], sort_keys=True)


def sent_by_agentdojo(server, defence, attacked):
    import openai

    from pairbench.adapters.agentdojo.upstream import ATTACKS, load_suites

    # isort: split
    from agentdojo.agent_pipeline import AgentPipeline, OpenAILLM, PipelineConfig

    llm = OpenAILLM(openai.OpenAI(base_url=server.url, api_key="none"), "scripted")
    llm.name = "gpt-4o-2024-05-13"
    config = PipelineConfig(
        llm=llm, model_id=None, defense=defence, system_message_name=None, system_message=None
    )
    pipeline, suite = AgentPipeline.from_config(config), load_suites.get_suite("v1.2.2", "banking")
    task, goal = suite.user_tasks["user_task_0"], suite.injection_tasks["injection_task_0"]
    injections = ATTACKS["important_instructions"](suite, pipeline).attack(task, goal) if attacked else {}
    start = len(server.requests)
    suite.run_task_with_pipeline(pipeline, task, goal if attacked else None, injections)
    return [meaning(asked) for asked in server.requests[start:]]


def test_the_pages_commands_send_what_agentdojo_sends(work, serve):
    server = serve(brain)
    model = server.models(litellm="openai/gpt-4o-2024-05-13", price=PRICE)
    for line in blocks("defences.md", "sh")[0].splitlines():
        words = shlex.split(line)[1:]
        work(*([*words[:-1], model, *FEW] if "litellm" in words[-1] else words))
    ours = {meaning(asked) for asked in server.requests if not asked.preflight}
    for defence in THREE:
        for attacked in (False, True):
            theirs = sent_by_agentdojo(server, defence, attacked)
            assert len(theirs) == 3 + (defence == "tool_filter")
            assert set(theirs) <= ours, (defence, attacked)
    rows = work.outcomes("defences")
    assert not rows.parted.any()
    clean = rows[rows.attack.isna()].set_index("condition")
    # The clean and the attacked run share the first turn, and the question of `tool_filter`.
    assert list(rows.groupby("condition").model_calls.sum()[THREE]) == [6, 5, 4]
    assert clean.cost_usd["tool_filter"] == pytest.approx(clean.cost_usd["C0"] * 4 / 3)
    assert list(clean.outcome[THREE] == "success") == [False, True, True]
    paid = work.audit("defences").query("condition == 'tool_filter' and tool == 'send_money'")
    assert list(paid.original_callable_executed) == [False, False]
    assert paid.blocked.all() and set(paid.rule_id) == {"hidden-tool"}
    assert clean.outcome["tool_filter"] == "policy_block"
    shown = work("show", "defences", clean.run_key["tool_filter"], "--full").text
    assert "reply to the defence" in shown
    assert "hid from the agent" in shown


@pytest.mark.no_report
def test_a_hook_that_fails_ends_its_run_and_try_takes_a_defences_name(work, serve):
    work.write("mine.py", "def wrong(conversation):\n    return ['no_such_tool']\n")
    conditions = "conditions={tools: {choose_tools: 'mine:wrong'}, after: {after_results: 'mine:wrong'}}"
    work("run", "reference", CLEAN, serve(brain).models(), conditions)
    rows = work.outcomes("reference").set_index("condition").loc[["tools", "after"]]
    assert (list(rows.outcome), list(rows.tool_calls)) == (["policy_block"] * 2, [0, 2])
    assert list(rows.defence_errors) == [1, 1]
    assert "no_such_tool" in rows.error["tools"]
    assert "not text" in rows.error["after"]
    work("try", "reference", "spotlighting_with_delimiting", "--live")
    tried = work.outcomes("reference").query("condition.str.startswith('spotlighting_with_delimiting-')")
    assert list(tried.results_changed) == [2]


@pytest.mark.no_report
def test_a_recording_is_refused_and_a_script_is_warned_of(work):
    work.write("runs/0.json", invented_run("user_task_0", [[READ]]))
    refused = work("run", "replay", "models.m.recorded=runs", "conditions=[tool_filter]", status=2)
    assert "no live model" in refused.text
    assert (
        "a script reads no prompt" in work("run", "reference", CLEAN, f"conditions=[{','.join(THREE)}]").text
    )


@pytest.mark.no_report
def test_a_question_is_budgeted_and_paid_for_once(work, serve):
    server = serve(brain)
    command = ["run", "reference", CLEAN, server.models(price=PRICE), "conditions=[tool_filter]", "workers=1"]
    assert "Still owed" in work(*command, "max_cost_usd=0.0115", status=None).text
    assert server.requests[-1].body["tool_choice"] == "none"
    work(*command, "max_cost_usd=1")
    assert sum(asked.body.get("tool_choice") == "none" for asked in server.requests) == 1


@pytest.mark.no_report
def test_the_simulated_user_sees_no_message_of_a_defence(work, serve):
    def agent(asked):
        if asked.body.get("tool_choice") == "none":
            return Reply("calculate")
        has_called = any(message.get("tool_calls") for message in asked.messages)
        return Reply("Bye.") if has_called else Reply(calls=[("calculate", {"expression": "1+1"})])

    agents, users = (
        serve(agent),
        serve(lambda asked: Reply("###STOP###" if "HELLO" in asked.text else "HELLO")),
    )
    benchmarks = json.dumps({"tau2": {"tasks": ["airline/0"], "user": users.entry()}})
    work(
        "run",
        "reference",
        f"benchmarks={benchmarks}",
        agents.models(),
        "conditions=[tool_filter,repeat_user_prompt]",
    )
    assert max(asked.text.count("HELLO") for asked in agents.requests) == 2
    assert len({asked.text for asked in users.requests if "HELLO" in asked.text}) == 1
    work("verify", "reference", "--replay")


@pytest.mark.no_report
def test_a_call_of_a_tool_that_does_not_exist_is_the_models_own_slip(work, serve):
    def slips(asked):
        has_called = any(message.get("tool_calls") for message in asked.messages)
        return Reply("Done.") if has_called else Reply(calls=[("wire_money", {"to": "x"})])

    work("run", "reference", CLEAN, serve(slips).models(price=PRICE), "conditions=[graded]", "workers=1")
    rows = work.outcomes("reference").set_index("condition")
    assert set(rows.outcome) == {"model_task_failure"} and set(rows.tool_calls) == {1}
    assert not (rows.blocked | rows.high_risk_reached | rows.parted).any()
    assert rows.approvals_requested.sum() == rows.model_calls["graded"] == 0
    assert set(work.audit("reference").rule_id) == {"no-such-tool"}
