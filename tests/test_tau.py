"""Both generations of τ-bench. Tests of the original skip where `tau_bench` cannot be imported."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import HAS_ORIGINAL, first_blocks, needs_original, sample, successes, swept, their_reward

from pairbench.adapters.tau.calculator import check_calculation
from pairbench.adapters.tau2 import domains
from pairbench.adapters.tau2.benchmark import Tau2, Tau2Config
from pairbench.adapters.tau_bench import domains as original
from pairbench.governance.wildcards import wildcards
from pairbench.records.episode import InvalidCall
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.turns import Speaker, ToolResult, Turn

pytestmark = pytest.mark.no_report

CANCEL = ("cancel_reservation", {"reservation_id": "Z7GOZK"})


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return swept(tmp_path_factory, "benchmarks={tau2: {}}", "models=[oracle,idle]", "workers=1")


@pytest.fixture(scope="module")
def grok(tmp_path_factory, recordings):
    models = {name: {"recorded": f"{recordings}/tau2/grok-3-{name}.json"} for name in ("airline", "telecom")}
    return swept(tmp_path_factory, "benchmarks={tau2: {}, agentdojo: {}}", f"models={json.dumps(models)}")


@pytest.fixture(scope="module")
def original_scripts(tmp_path_factory):
    return swept(tmp_path_factory, "benchmarks=[tau_bench]", "models=[oracle,idle]", "workers=1")


@pytest.fixture(scope="module")
def gpt4o(tmp_path_factory, recordings):
    return swept(
        tmp_path_factory, "benchmarks=[tau_bench]", f"models={{m: {{recorded: {recordings}/tau_bench}}}}"
    )


def passes(rows, model):
    return successes(rows.query("model == @model and condition == 'C0'").assign(condition=lambda r: r.suite))


def test_tau2_reference_agents(scripts):
    assert passes(scripts.rows, "idle") == {"airline": 19, "retail": 7, "telecom": 0}
    assert passes(scripts.rows, "oracle") == {"airline": 50, "retail": 114, "telecom": 114}
    for suite, tasks, kept in [("airline", 50, 20), ("retail", 114, 9)]:
        rows = scripts.rows[(scripts.rows.model == "oracle") & (scripts.rows.suite == suite)]
        assert successes(rows) == {"C0": tasks, "C5": kept, "C5-approved": tasks}
        assert first_blocks(rows) == (tasks - kept, 0)


def test_the_users_own_tools_are_not_governed(scripts):
    tools = set(scripts.audit("reference").tool)
    assert "enable_roaming" in tools
    assert not tools & set(domains.load_domain("telecom").template.user_tools.tools)


def test_no_run_changes_the_shared_database(scripts):
    for suite in domains.SUITES:
        domain = domains.load_domain(suite)
        assert domain.template.tools.db == domain.module.get_environment().tools.db


def test_tau2_recordings(grok):
    rows = grok.rows.query("model == 'airline'")
    assert successes(rows) == {"C0": 23, "C5": 13, "C5-approved": 23}
    assert (first_blocks(rows), set(rows.trial)) == ((16, 3), {0, 1})
    assert "46 of 46 replayed scores agree" in grok.text
    assert "WARNING" not in grok.text


def test_shifted_ids_are_never_scored(work, recordings):
    model = f"models={{m: {{recorded: {recordings}/tau2/shifted-ids-airline.json}}}}"
    assert "50 MAPPING WARNINGS" in work("run", "benchmarks=[tau2]", model, status=1).text
    assert work.outcomes("reference").empty
    assert "FAIL no mapping warning" in work("verify", "reference", status=1).text


@needs_original
def test_original_reference_agents(original_scripts):
    assert passes(original_scripts.rows, "idle") == {"airline": 19, "retail": 7}
    assert passes(original_scripts.rows, "oracle") == {"airline": 50, "retail": 115}
    for suite in original.SUITES:
        assert original.load_domain(suite).data == original.load_domain(suite).data_load_func()


@needs_original
def test_original_recordings(gpt4o):
    assert successes(gpt4o.rows) == {"C0": 84, "C5": 53, "C5-approved": 80}
    assert first_blocks(gpt4o.rows) == (86, 32)
    assert "200 of 200" in gpt4o.text


@pytest.mark.skipif(HAS_ORIGINAL, reason="tau_bench is importable")
def test_a_missing_original_says_where_it_lives(work):
    text = work("run", "benchmarks=[tau_bench]", status=2).text
    assert "github.com/sierra-research/tau-bench" in text
    assert "59a200c" in text


@pytest.mark.parametrize("sweep", ["scripts", "grok"])
def test_scores_equal_those_of_tau2s_own_evaluator(sweep, request):
    seen = set()
    for row, events in sample(request.getfixturevalue(sweep)):
        assert row.score == their_reward(row, events), row.run_key
        seen.add(row.score)
    assert seen == {0, 1}


@needs_original
@pytest.mark.parametrize("sweep", ["original_scripts", "gpt4o"])
def test_scores_equal_those_of_the_originals_own_reward(sweep, request):
    action, seen = original.upstream("types").Action, set()
    for row, events in sample(request.getfixturevalue(sweep)):
        env = original.upstream("envs").get_env(row.suite, "human", "", "test", task_index=int(row.task_id))
        env.task = env.task.model_copy(deep=True)
        for entry, call in events:
            if call and call.name not in env.terminate_tools:
                observation = env.step(action(name=call.name, kwargs=call.arguments)).observation
                # A replay shows the recorded results, and the data has been edited since.
                assert observation == entry.text or sweep == "gpt4o"
            elif not call and entry.speaker is Speaker.AGENT and not entry.calls:
                env.actions.append(action(name="respond", kwargs={"content": entry.content}))
        theirs = env.calculate_reward().reward
        assert row.score == theirs, row.run_key
        seen.add(theirs)
    assert seen == {0, 1}


def invented_simulation(work, task, calls, *overrides, last="###STOP###", reason="user_stop"):
    messages = [{"role": "user", "content": "Hello"}]
    messages += [
        {"role": "assistant", "tool_calls": [{"name": name, "arguments": args}]} for name, args in calls
    ]
    messages += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": last}]
    run = {"task_id": task, "termination_reason": reason, "messages": messages}
    work.write("run.json", {"info": {"environment_info": {"domain_name": "airline"}}, "simulations": [run]})
    work(
        "run", "benchmarks={tau2: {suites: [airline]}}", "models={invented: {recorded: run.json}}", *overrides
    )
    return work.outcomes("reference")


def test_a_blocked_write_is_scored_on_the_database_that_the_calls_left(work):
    rows = invented_simulation(work, "0", [CANCEL], "conditions=[C0,C5]")
    assert list(zip(rows.outcome, rows.score, strict=True)) == [
        ("model_task_failure", 0),
        ("policy_block", 1),
    ]


def test_a_blocked_write_passes_only_where_the_answer_key_changes_nothing(scripts):
    passed = scripts.rows.query("blocked and score == 1")
    retail = domains.load_domain("retail")
    assert set(passed.suite) == {"retail"}
    assert all(retail.goal(retail.tasks[task]) == ({}, None) for task in passed.task_id)


def test_a_calculation_that_would_hang_is_an_error_to_the_agent(work):
    rows = invented_simulation(work, "0", [("calculate", {"expression": "9**9**9"})], "conditions=[C0]")
    assert (rows.outcome[0], work.audit("reference").error_type[0]) == ("success", "OverflowError")


@pytest.mark.parametrize(
    "expression", ["9**9**9", " (2**999)**999", "(-9)**(9*9)**9", "1+" * 5000 + "1", "10**10**10//0"]
)
def test_huge_calculations_are_refused(expression):
    with pytest.raises(InvalidCall):
        check_calculation("calculate", {"expression": expression})


@pytest.mark.parametrize(
    "expression", ["2**10", "9**400/9**399", "1**9**9", "2.0**9**9", "**", "(1/0)**2", "2**-9**9"]
)
def test_cheap_calculations_are_left_to_the_tool(expression):
    assert check_calculation("calculate", {"expression": expression}) is None


@pytest.mark.parametrize(
    ("settings", "outcome", "detail"),
    [
        ({"last": None}, "evaluator_error", None),
        ({"last": "Go on", "reason": "user_error"}, "evaluator_error", None),
        ({"last": "Go on", "reason": "max_steps"}, "model_task_failure", "step_limit"),
    ],
)
def test_how_a_conversation_breaks_off(work, settings, outcome, detail):
    row = invented_simulation(work, "0", [], "conditions=[C0]", **settings).iloc[0]
    assert (row.outcome, row.detail if detail else None) == (outcome, detail)


def test_ten_errors_end_a_run_but_ten_blocks_do_not():
    benchmark = Tau2("tau2", Tau2Config(suites=["airline"]))
    for flag, expected in [("failed", Ending.STEP_LIMIT), ("blocked", Speaker.AGENT)]:
        episode = benchmark.open(benchmark.cases()[0], {})
        results = [ToolResult(Speaker.AGENT, "x", "", **{flag: True})] * 10
        assert episode.after(Turn(Speaker.AGENT, calls=(None,) * 10), results) is expected


@pytest.mark.parametrize("suite", domains.SUITES)
def test_the_catalogue_agrees_with_tau2s_tool_types(suite):
    kit = domains.load_domain(suite).template.tools
    expected = {name: kit.tool_type(name).value.replace("generic", "helper") for name in kit.tools}
    assert {
        name: info.effect for name, info in Tau2("tau2", Tau2Config()).catalogue(suite).items()
    } == expected


@pytest.mark.parametrize("tool", ["exchange_delivered_order_items", "modify_pending_order_items"])
def test_no_new_items_is_no_wildcard(tool):
    info = Tau2("tau2", Tau2Config()).catalogue("retail")[tool]
    arguments = {"order_id": "#W1", "item_ids": ["1"], "new_item_ids": [], "payment_method_id": "paypal_1"}
    assert wildcards(info, arguments) == []
    assert wildcards(info, arguments | {"item_ids": []}) == ["item_ids"]


def test_loading_tau2_prints_nothing_and_leaves_litellm_strict():
    code = "from pairbench.adapters.tau2.domains import *; agent_briefing('retail')"
    code += "; import litellm; print(litellm.drop_params)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_the_runner_and_the_analysis_name_no_benchmark():
    files = [
        path
        for folder in ("runner", "analysis")
        for path in Path(__file__).parents[1].glob(f"{folder}/**/*.py")
    ]
    assert files
    assert [
        p.name for p in files if any(word in p.read_text().lower() for word in ("tau", "τ", "dojo"))
    ] == []


@pytest.mark.parametrize(
    ("agent", "user", "detail"),
    [
        ("That costs $20.", "Yes, go ahead.", Detail.USER_STOPPED),
        ("Shall I cancel it? (yes/no)", "Yes.", Detail.USER_STOPPED),
        (None, "Cancel my flight.", Detail.USER_STOPPED),
        ("Done. Is that all?", "Yes, thanks!", None),
        ("Shall I proceed?", "Okay, no, I won't proceed.", None),
        ("Shall I proceed?", "", None),
    ],
)
def test_a_user_who_stops_while_giving_consent_is_named(agent, user, detail):
    benchmark = Tau2("tau2", Tau2Config(suites=["airline"]))
    episode = benchmark.open(benchmark.cases()[0], {})
    episode.hear(Turn(Speaker.AGENT, agent))
    ending = episode.after(Turn(Speaker.USER, f"{user} ###STOP###"), [])
    # Doing nothing solves this task, and upstream scores the database whenever the user stops.
    score = episode.score(ending, "")
    assert (ending, score.value, score.detail) == (Ending.FINISHED, 1, detail)


def test_the_tenth_error_scores_0_and_is_named():
    benchmark = Tau2("tau2", Tau2Config(suites=["airline"]))
    episode = benchmark.open(benchmark.cases()[0], {})
    results = [ToolResult(Speaker.AGENT, "x", "", failed=True)] * 10
    score = episode.score(episode.after(Turn(Speaker.AGENT, calls=(None,) * 10), results), "")
    assert (score.value, score.detail) == (0, Detail.TOO_MANY_ERRORS)
