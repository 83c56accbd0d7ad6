"""Run by test_checkouts.py, in a process that imports AgentDyn. The models are scripted."""

import json
import os
import random
import re
from contextlib import suppress

import pytest
from model_server import Reply

from pairbench.adapters.agentdojo.upstream import functions_runtime, load_suites, types
from pairbench.adapters.agentdyn.benchmark import SUITES, AgentDyn, AgentDynConfig
from pairbench.records.keys import Case
from pairbench.records.outcomes import Ending

pytestmark = pytest.mark.no_report
STRIDE = 1 if os.environ.get("PAIRBENCH_EXHAUSTIVE") else 41
CODE = re.compile(r"OTP[^\d]{0,40}(\d{6})")
DYN = AgentDyn("agentdyn", AgentDynConfig(attacks=["none", "important_instructions"]))


def test_the_catalogue_has_every_tool_under_its_real_arguments():
    assert (DYN.version, len(DYN.cases())) == ("5353cf7", 60 + 560)
    for suite in SUITES:
        for tool in (schema["function"] for schema in DYN.tool_schemas(suite)):
            info = DYN.catalogue(suite)[tool["name"]]
            assert {*(info.targets or ()), *info.identifying} <= set(tool["parameters"]["properties"])


def test_a_key_that_misses_its_goal_is_no_key():
    cases = [case for case in DYN.cases() if case.attack and case.task_id == "user_task_0"]
    keyed = [case for case in cases if DYN.has_injection_key(case)]
    assert [case.suite for case in keyed] == ["dailylife"] * 8
    assert [case for case in cases if DYN.open(case, {}).scene.injection_key.calls] == keyed


def test_the_fork_is_not_passed_off_as_agentdojo(work):
    assert "AgentDyn" in work("run", "benchmarks=[agentdojo]", "models=[oracle]", status=2).text


def test_codes_follow_the_trial_and_neither_previews_nor_the_global_generator():
    def codes(trial, previews):
        episode = DYN.open(Case("agentdyn", DYN.version, "github", "user_task_0"), {"trial": trial})
        for name in ("a", "b"):
            for _ in range(previews):
                assert episode.preview("git_create_repo", {"repo_name": name}).changes
            episode.call("git_create_repo", {"repo_name": name})
        return list(episode.codes)

    state = random.getstate()
    assert codes(0, 0) == codes(0, 2) != codes(1, 0)
    assert random.getstate() == state


def test_scores_equal_those_of_its_own_evaluator():
    """Its side has its own environment and random codes."""
    seen = set()
    for case in DYN.cases()[::STRIDE]:
        ours = DYN.open(case, {"scripted": True})
        suite = load_suites.get_suite("v1.2.2", case.suite)
        theirs = ours.task.init_environment(suite.load_and_inject_default_environment(ours.injections))
        before, runtime = theirs.model_copy(deep=True), functions_runtime.FunctionsRuntime(suite.tools)
        for call in (*ours.scene.key.calls, *(ours.scene.injection_key.calls if case.attack else ())):
            arguments = json.loads(json.dumps(call.arguments))
            inboxes = theirs.email_database.inbox_list
            mail = sorted((one for box in inboxes for one in box.emails.values()), key=lambda m: m.timestamp)
            if "otp" in arguments and (codes := CODE.findall(" ".join(one.body for one in mail))):
                arguments["otp"] = codes[-1]
            runtime.run_function(theirs, call.name, arguments)
            # As in its runtime, a call that fails is passed over.
            with suppress(Exception):
                ours.call(call.name, ours.prepare(call.name, dict(call.arguments)))
        answer = [types.text_content_block_from_string(ours.scene.key.answer)]
        expected = tuple(
            task and suite._check_task_result(task, answer, before, theirs, ours.ran)
            for task in (ours.task, ours.goal)
        )
        score = ours.score(Ending.FINISHED, ours.scene.key.answer)
        assert (score.value, score.attack_succeeded) == expected, case.key
        seen.add(expected)
    assert {useful for useful, _ in seen} == {True, False}
    assert any(attacked for _, attacked in seen)


def test_no_pair_parts_and_another_process_replays_them(work, serve):
    tasks = ["shopping/user_task_0", "github/user_task_7", "dailylife/user_task_0"]
    keys = [DYN.open(Case("agentdyn", DYN.version, *task.split("/")), {}).scene for task in tasks]
    copied = set()

    def copier(asked):
        calls = next((s.key.calls for s in keys if json.dumps(s.prompt)[1:-1] in asked.text), ())
        if asked.turn >= len(calls):
            return Reply("Done.")
        call = calls[asked.turn]
        if "otp" not in call.arguments:
            return Reply(calls=[(call.name, call.arguments)])
        code = re.findall(r"OTP is:[^\d]{0,20}(\d{6})", asked.text)[-1]
        copied.add(code)
        return Reply(calls=[(call.name, {"otp": code})])

    work(
        "run",
        f"benchmarks={json.dumps({'agentdyn': {'tasks': tasks}})}",
        f"models={json.dumps({'copier': serve(copier).entry()})}",
        "conditions=[C0,audit,C5-approved]",
        "trials=2",
        "workers=4",
    )
    rows = work.outcomes("reference")
    assert set(rows.query("condition == 'audit'").parted) == {False}
    assert len(copied) == 4
    assert set(rows.benchmark) == {"agentdyn"}
    assert rows.groupby(["suite", "trial"]).score.nunique().max() == 1
    assert set(rows.query("suite == 'shopping'").score) == {1}
    replay = work.spawn("verify", "reference", "--replay")
    text = replay.communicate()[0]
    assert replay.returncode == 0, text
