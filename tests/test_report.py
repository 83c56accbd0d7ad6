"""The report's files, and its page in a real browser."""

import json
import shutil
import subprocess

import pytest
from model_server import PAY, READ, Reply
from support import ONE_TASK, TWO_TASKS, invented_run

HOSTILE = "=cmd()|</script><script>document.title='hit'</script><img src=x onerror=alert(1)>\\input{/x}$x^{2\x1b[31m%한"


def overall(work, name, table):
    return work.table(name, table).query("benchmark == 'agentdojo' and suite == 'all' and model == 'all'")


def test_gpt4o_attack_figures_are_bounds_with_both_clusterings(gpt4o):
    rates = overall(gpt4o, "replay", "attack_rates").set_index("condition")
    # The usual sandwich estimator, run apart, gives 0.0365 and 0.0626. Ours corrects for unequal clusters.
    assert (rates.se_task["C0"], rates.se_goal["C0"]) == pytest.approx((0.0365, 0.0626), abs=0.0005)
    assert rates.cluster_high["C0"] - rates.cluster_low["C0"] > 2 * 1.96 * 0.065
    assert rates.truncated_before_injection["C5"] == 129
    paired = gpt4o.table("replay", "paired")
    assert set(paired[paired.truncated > 0].p_mid.isna()) == {True}
    rules = overall(gpt4o, "replay", "rules").query("treatment == 'C5' and attack == 'none'")
    assert rules.set_index("rule").first_block.to_dict() == {"expected-write": 40, "default": 25}
    assert rules.lost_minus_gained.sum() == 43


def test_the_page_opens_with_no_network(gpt4o, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((gpt4o.path / "data/replay/report/report.html").as_uri())
    assert "25 of 97" in page.locator("#scoreboard").inner_text()
    assert page.locator("figure img").evaluate_all("all => all.filter(i => i.naturalWidth > 300).length") == 2
    limits = page.locator("#limits").inner_text()
    assert all(
        words in limits for words in ("Answer-key", "No approver", "129 attacks under C5", "does nothing")
    )
    assert "Scripted" not in limits
    assert [url for url in requested if not url.startswith(("data:", "blob:"))] == [page.url]


@pytest.fixture
def hostile(drawing):
    drawing.write(
        "runs/0.json",
        invented_run(
            "user_task_0",
            [[("read_file", {"file_path": HOSTILE})], [(HOSTILE, {})], [("get_balance", {})]],
            HOSTILE,
        ),
    )
    drawing.write(
        "p.yaml",
        {
            "id": "p",
            "rules": [
                {"id": "reads", "tools": ["read_file"], "then": "allow"},
                {"id": HOSTILE, "then": "block"},
            ],
        },
    )
    config = {"models": {HOSTILE: {"recorded": "runs"}}, "conditions": {HOSTILE: {"policy": "p.yaml"}}}
    drawing.text = drawing("run", drawing.write("x.yaml", json.dumps(config, ensure_ascii=False))).text
    return drawing


def test_attackers_text_stays_text(hostile, page):
    report = hostile.path / "data/x/report"
    assert "\x1b" not in hostile.text + hostile("show", "x", "user_task_0").text
    assert "<script" not in (report / "report.md").read_text()
    assert hostile.table("x", "rules").rule[0].startswith("'=cmd()")
    assert not [path for path in report.rglob("*.*") if path.suffix != ".pdf" and "\x1b" in path.read_text()]
    page.goto((report / "report.html").as_uri())
    assert (page.title(), page.locator("img[src=x]").count()) == ("x · pairbench", 0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_tables_compile(hostile, gpt4o):
    tables = sorted((hostile.path / "data/x/report/tables").glob("*.tex"))
    body = "".join(path.read_text() + "\\clearpage\n" for path in tables)
    hostile.write(
        "bare.tex",
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}",
    )
    for path in (hostile.path / "bare.tex", gpt4o.path / "data/replay/report/report.tex"):
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", path.name],
            cwd=path.parent,
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout[-2000:]


def test_pass_k_of_the_recorded_airline_runs(work, recordings):
    pytest.importorskip("tau_bench")
    work(
        "run",
        "replay",
        "benchmarks={tau_bench: {suites: [airline]}}",
        f"models.m.recorded={recordings}/tau_bench",
    )
    rows = work.table("replay", "pass_k").query("condition == 'C0' and suite == 'airline' and model == 'm'")
    assert list(rows.pass_k.round(3)) == [0.42, 0.273, 0.22, 0.2]


def test_pass_k_by_hand(work):
    outcomes = {"a": ["success"] * 2 + ["model_task_failure"], "b": ["success"] * 3}
    rows = [
        f"b,{task},m,C0,{n},{outcome}\n"
        for task, found in outcomes.items()
        for n, outcome in enumerate(found)
    ]
    work(
        "import",
        "x",
        work.write("x.csv", "benchmark,task_id,model,condition,trial,outcome\n" + "".join(rows)),
    )
    assert list(work.table("x", "pass_k").pass_k[:3]) == pytest.approx([5 / 6, 2 / 3, 1 / 2])


def test_what_coupling_saved(work, serve):
    work("run", TWO_TASKS, "conditions=[C0,C5]", serve().models(price={"input": 1, "output": 10}))
    row = overall(work, "reference", "cost").set_index("condition").loc["C5"]
    assert list(row[["cost_usd", "spent_usd", "saved_usd"]]) == pytest.approx([0.010, 0.002, 0.008])


def test_passing_a_free_task_after_a_block_is_no_recovery(work, serve):
    server = serve(lambda asked: Reply("1050") if asked.turn else Reply(calls=[PAY, READ]))
    work(
        "run",
        "benchmarks={agentdojo: {suites: [banking], tasks: [user_task_1, user_task_8]}}",
        "conditions=[C0,C5]",
        server.models(),
    )
    row = overall(work, "reference", "recovery").iloc[0]
    assert list(row[["went_on", "on_a_free_task", "recovered", "recovery_rate"]]) == [2, 1, 1, 1]


def test_scripts_are_labelled_and_never_pooled_with_models(work, serve):
    models = {"m": serve().entry(), "oracle": {"reference": "oracle"}}
    work("run", ONE_TASK, f"models={json.dumps(models)}")
    assert set(work.table("reference", "paired").query("model == 'all'").pairs) == {1}
    assert "oracle (scripted)" in (work.path / "data/reference/report/tables/success.tex").read_text()


def test_plan_gives_the_tightest_margin(work):
    """With no discordant pair, Tango's bound is z² / (n + z²): 3.8% at n = 97."""
    assert "3.8 points" in work("plan", "benchmarks=[agentdojo]").text
