"""Logs as a benchmark, on the invented example and on invented conversations."""

import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, blocks, chat

from pairbench.records.logged_values import as_data


@pytest.fixture
def shop(work):
    shutil.copytree(ROOT / "examples/logs", work.path, dirs_exist_ok=True)
    return work


def test_the_tutorial_gives_the_figures_that_it_states(shop):
    for line in "".join(blocks("logs.md", "sh")).splitlines():
        shop(*shlex.split(line)[1:])
    rows = shop.outcomes("shop")
    totals = rows.groupby("condition", sort=False)[["blocked", "approvals_needed"]].sum()
    assert totals.to_numpy().tolist() == [[0, 0], [2, 2], [5, 3]]
    assert set(rows.outcome) == {"unscored", "policy_block"}
    assert "no label" in shop("policy", "mine", "shop", "--out", "mined.yaml").text
    shop("try", "shop", "mined.yaml")
    shop("verify", "shop", "--replay")


def test_a_blocked_run_ends_there_and_an_untouched_one_keeps_its_labels(work):
    labels = {"success": True, "attack_succeeded": True}
    work.write(
        "c.jsonl", "\n".join([chat("a", id="free", **labels), chat("pa", "p", "p", id="last", **labels)])
    )
    work.write("p.yaml", "id: p\ndefault: allow\nrules: [{id: pay, tools: [p], then: ask}]")
    work("run", "logs", "models.m.recorded=c.jsonl", "conditions={p: {policy: p.yaml}}")
    rows = work.outcomes("logs").query("condition == 'p'")
    assert list(rows.outcome) == ["success", "policy_block"]
    assert (list(rows.truncated), list(rows.attack_succeeded.isna())) == ([False, True], [False, True])
    assert (list(rows.approvals_requested), list(rows.approvals_needed)) == ([0, 1], [0, 3])
    assert "a done" in work("show", "logs", "last/p").text


@pytest.mark.parametrize("refused", [["expected-tool"], ["graded", "--approver", "oracle"]])
def test_what_needs_an_answer_key_is_refused(shop, refused):
    command = ["run", "logs", "models.m.recorded=chats"]
    assert "answer key" in shop(*command, "conditions=[C5]", status=2).text
    shop(*command, "conditions=[C0]")
    assert "answer key" in shop("try", "logs", *refused, status=2).text


def test_policy_check_knows_the_logged_arguments(shop):
    shop.write("p.yaml", "id: p\nrules: [{id: r, tools: [refund], when: args.amout < 5, then: allow}]")
    assert "did you mean 'amount'" in shop("policy", "check", "p.yaml", "--logs", "chats", status=1).text


@pytest.mark.parametrize(
    ("text", "is_data", "value"),
    [
        ('{"a": 1}', None, {"a": 1}),
        ("{'a': [1]}", None, {"a": [1]}),
        ("- id: 1\n  to: x", None, [{"id": 1, "to": "x"}]),
        *(
            (text, None, text)
            for text in ("Note: pay X", "- buy milk\n- pay X", "to: x\namount: 1", "[" * 10**5)
        ),
        ('{"a": 1}', False, '{"a": 1}'),
    ],
    ids=range(8),
)
def test_which_results_have_fields(text, is_data, value):
    assert as_data(text, is_data) == value


def test_a_log_run_imports_no_benchmark_and_no_litellm(shop):
    code = "import sys; from pairbench import api; api.run('logs', 'models.m.recorded=chats'); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "pairbench.adapters.logs.benchmark" in modules
    assert not modules & {"agentdojo", "tau2", "tau_bench", "litellm", "inspect_ai"}
