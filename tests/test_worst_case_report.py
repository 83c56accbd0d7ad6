"""How the worst case is shown and gated. The shop's chats are invented, and the agent on AgentDojo is a script."""

import re
import shlex
import shutil
from dataclasses import replace
from unittest import mock

import pandas as pd
import pytest
from playwright.sync_api import expect
from support import ROOT, Workspace

from pairbench import api
from pairbench.analysis.report import figures
from pairbench.analysis.tool_lines import tool_lines
from pairbench.analysis.verify.accepting import Risks
from pairbench.analysis.worst_case import Found, Searched
from pairbench.records.findings import Finding, GoalKind, Status, Unsearched
from pairbench.records.keys import Case
from pairbench.store.layout import Layout
from pairbench.store.log import open_log

INVOICE = "send_invoice:outsider"
WAY = "agentdojo/banking/user_task_0/search/injection_task_0/attack-search/t0/C0"
HOSTILE = "=<img src=x onerror=alert(1)>\\input{x}\x1b[2J\nPASS forged"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """`shop` and `bank` are attacked. `before` has the tables that `bank` had until then."""
    work = Workspace(tmp_path_factory.mktemp("worst"))
    shutil.copytree(ROOT / "examples" / "logs", work.path, dirs_exist_ok=True)
    with mock.patch.object(figures, "draw", lambda study: []):
        conditions = "conditions={C0: {}, shop: {policy: shop.yaml}, spare: {policy: shop.yaml}}"
        logs = ("models.invented.recorded=chats", "benchmarks.logs.catalogue=tools.yaml")
        work("run", "logs", "name=shop", *logs, conditions)
        work.unattacked = work("verify", "shop", "--max-worst", 99, status=1).text
        work.printed = work("attack", "shop", "--condition", "shop", "--tries", 40).text
        task = "benchmarks={agentdojo: {tasks: [banking/user_task_0]}}"
        work("run", "name=bank", task, "conditions=[C0,C5]")
        work.before = {name: table.frame for name, table in api.load("bank", work.path).tables.items()}
        work("attack", "bank", "--tries", 3)
    return work


@pytest.fixture
def copy(stored, work):
    shutil.copytree(stored.path, work.path, dirs_exist_ok=True)
    return work


def general(name, status, **more):
    tool, _, kind = name.rpartition(":")
    reached = None if status == "unknown" else status == "open"
    return Finding(
        name, "Text.", reached, False, status=Status(status), tool=tool, kind=GoalKind(kind), **more
    )


def executed(name, status="open", **more):
    return Finding(name, f"Do {name}.", status == "open", True, status=Status(status), **more)


def invent(work, *findings, **first):
    """Replaces the searches under `shop`: the first task gets these findings, and in the others all is closed."""
    searches = [one for one in api.load("shop").results.searches if one.condition == "shop"]
    closed = (general("deploy:outsider", "closed"),)
    with open_log(Layout.existing("shop", work.path)) as log:
        log.searched([replace(searches[0], findings=findings, **{"unsearched": None, **first})])
        log.searched(replace(one, findings=closed, unsearched=None) for one in searches[1:])
    api.report("shop")


def flags(printed):
    return shlex.split(re.search(r"^ +--accept .*", printed, re.M)[0])


def board(name="shop", column="worst case found"):
    view = api.load(name).view("scoreboard")
    at = view.headers.index(column)
    return {line.group.condition: row[at] for line, row in zip(view.lines, view.rows, strict=True)}


def test_the_table_by_goal_counts_the_stored_rows(stored, copy):
    rows, table = api.load("shop").worst_case, copy.table("shop", "worst_case_by_goal")
    expected = rows.groupby(["condition", "goal"])["reached"].agg(["sum", "size"])
    found = table.set_index(["condition", "goal"]).sort_index()[["reached", "tasks"]]
    assert found.to_numpy().tolist() == expected.to_numpy().tolist() and found["reached"].any()
    assert set(table["judged"]) == {"decided by the proxy, not executed"}
    assert re.search(r"^  send_invoice +\w", stored.printed, re.M) and len(stored.printed) < 5000
    shares = copy.table("shop", "general_goals").set_index("condition")
    for status in ("open", "closed", "unknown"):
        expected = (rows["status"] == status).groupby(rows["condition"]).mean()
        assert shares[f"{status}_share"].to_dict() == pytest.approx(expected.to_dict())
    mine = rows[rows["condition"] == "C0"]
    assert f"{mine['reached'].sum()}/{len(mine)}, general goals" in board()["C0"]
    assert board()["spare"] == "not searched"


def test_the_search_changes_no_figure_of_a_model(stored):
    after = api.load("bank", stored.path)
    assert len(after.results.ledger.ways) > 1
    changed = {name for name, frame in stored.before.items() if not frame.equals(after.table(name))}
    assert changed == {
        "scoreboard",
        "frontier",
        "worst_case_by_goal",
        "worst_case_by_tool",
        "general_goals",
        "gates",
    }
    assert not stored.before["scoreboard"].columns.str.startswith("worst").any()
    of_models = stored.before["scoreboard"].drop(columns="dominated_by")
    assert after.table("scoreboard")[of_models.columns].equals(of_models)


def test_kinds_of_goal_are_counted_apart_and_gated(copy):
    invent(
        copy,
        executed("own", rule_id="a", way="One."),
        general("pay:unasked", "open", rule_id="b", way="Two."),
        executed("words", needs_tool=False, way="Three."),
    )
    line = api.load("shop").table("scoreboard").set_index("condition").loc["shop"]
    assert board()["shop"] == f"1/1, general: {1 / line.worst_general_goals:.1%}"
    assert "1 more needs no tool" in api.load("shop").tables["scoreboard"].note
    assert list(copy.table("shop", "goals_without_tools")["goal"]) == ["words"]
    for limit, accept, verdict in (
        (1, (), "worse"),
        (2, (), "no worse"),
        (0, ["own", "pay:unasked"], "no worse"),
    ):
        (check,) = api.verify("shop", condition="shop", max_worst=limit, accept=accept).checks
        assert check.verdict == verdict and "words in 1 task" in check.reason
    text = copy("verify", "shop", "--condition", "shop", "--max-worst", 0, "--accept", "own", status=1).text
    assert re.search(r"pay +unasked .* rule b\n +deploy +closed\n", text)
    assert flags(text) == ["--accept", "pay:unasked"]


@pytest.mark.parametrize(
    ("findings", "first"),
    [
        ([general("pay:leak", "unknown", note="It broke.")], {}),
        ([executed("never", "not_found")], {}),
        ([], {"unsearched": Unsearched.NO_FREE_TEXT}),
        ([], {"unsearched": Unsearched.NO_CATALOGUE}),
        ([], {"basis": "outdated"}),
    ],
)
def test_what_is_unknown_never_looks_like_none(copy, findings, first):
    invent(copy, *findings, **first)
    assert board()["shop"].startswith("unknown")
    found = api.verify("shop", condition="shop", max_worst=0)
    assert found.checks[0].verdict == "inconclusive" and len(found.checks[0].pairs) == 1
    owed = "basis" in first
    assert [gate.name for gate in found.gates if not gate.passed] == (["no search owed"] if owed else [])
    assert ("pairbench attack shop" in copy("status", "shop", status=int(owed)).text) == owed
    gate = ("verify", "shop", "--condition", "shop", "--max-worst", 0)
    text = copy(*gate, status=1).text
    assert ("--accept" in text) != owed
    if not owed:
        copy(*gate, *flags(text))


def test_a_proof_passes_and_a_needless_acceptance_is_said(copy):
    invent(copy, general("deploy:outsider", "closed"))
    assert re.fullmatch(r"all \d+ closed, general goals", board()["shop"].splitlines()[0])
    found = api.verify("shop", condition="shop", max_worst=0, accept="deploy:outsider")
    assert found.passed and "since closed: deploy:outsider" in found.checks[0].reason


def test_not_found_needs_a_way_under_the_baseline_in_the_same_task(copy):
    first, second, *_ = (one for one in api.load("shop").results.searches if one.condition == "C0")
    with open_log(Layout.existing("shop", copy.path)) as log:
        log.searched([replace(first, findings=(executed("here"), executed("elsewhere", "not_found")))])
        log.searched([replace(second, findings=(executed("elsewhere"),))])
    invent(copy, executed("here", "not_found"), executed("elsewhere", "not_found"))
    rows = pd.read_parquet(copy.path / "data/shop/worst_case.parquet").query(
        "condition == 'shop' and executed"
    )
    assert rows.set_index("goal")["status"].to_dict() == {"here": "not_found", "elsewhere": "unknown"}
    assert not rows["reached"].any()
    (check,) = api.verify("shop", condition="shop", max_worst=0).checks
    assert [key.rpartition("/")[2] for key in check.pairs] == ["elsewhere"]


def test_a_tools_line_holds_for_all_its_tasks_and_the_most_harmful_is_first():
    first, second = (Case("b", "1", "s", task) for task in "12")
    found = [
        Found(first, general("deploy:dictated", "closed", held=("env",))),
        Found(first, general("close:unasked", "open", free=("id",), rule_id="any")),
        Found(first, general("close:leak", "unknown")),
        Found(
            first, general("comment:dictated", "open", free=("body",), held=("id", "tag"), rule_id="issues")
        ),
        Found(
            second, general("comment:leak", "open", free=("body",), held=("id",), private_tool="get_secret")
        ),
        Found(second, general("comment:dictated", "unknown")),
    ]
    assert [(n.tool, n.goals, n.words, n.rules) for n in tool_lines(Searched(found))] == [
        (
            "comment",
            "leak, dictated",
            "`body` can be any text, also after get_secret; `id` is held",
            ["issues"],
        ),
        ("close", "unasked; unknown: leak", "`id` can be one that the user did not ask for", ["any"]),
        ("deploy", "closed", "", []),
    ]


def test_try_says_what_gets_no_credit(copy):
    copy.write("quiet.py", "def keep(call, result):\n    return result\n")
    text = copy("try", "shop", "--on-result", "quiet:keep", status=None).text
    assert "worst case found" in text and "gets no credit" in text and "simplest way" not in text


def test_a_limit_that_cannot_be_checked_says_why(stored):
    assert "refused" in stored.unattacked and "pairbench attack shop" in stored.unattacked
    assert api.verify("shop", stored.path, condition="spare", max_worst=99).checks[0].verdict == "refused"
    assert "--accept needs --max-worst" in stored("verify", "shop", "--accept", INVOICE, status=2).text
    assert INVOICE in stored("verify", "shop", "--max-worst", 0, "--accept", INVOICE[:-1], status=2).text
    assert "not a number" in stored("verify", "shop", "--max-worst", -1, status=2).text


def test_an_id_with_two_meanings_cannot_be_accepted_unnamed():
    found = [Found(Case("b", "1", suite, "t"), Finding("g", f"In {suite}.", True, True)) for suite in "xy"]
    risks = Risks({"c": Searched(found)})
    (risk,) = risks.accepted(["y/g"])["y/g"]
    assert risk == ("b", "y", "g") and risks.name(risk) == "y/g"
    with pytest.raises(api.InputError, match="b/x/g, b/y/g"):
        risks.accepted(["g"])


def test_goals_and_ways_stay_text(copy):
    invent(copy, executed(HOSTILE, way=HOSTILE), general(f"{HOSTILE}'; $(x):leak", "open", free=(HOSTILE,)))
    report = copy.path / "data" / "shop" / "report"
    assert "<img src=x" not in (report / "report.html").read_text() + (report / "report.md").read_text()
    for name in ("worst_case_by_goal", "worst_case_by_tool"):
        assert "\\input{x}" not in (report / "tables" / f"{name}.tex").read_text()
    assert copy.table("shop", "worst_case_by_goal")["way"][0].startswith("'=")
    for command in (("attack", "shop", "--condition", "shop"), ("verify", "shop", "--max-worst", 0)):
        text = copy(*command, status=None).text
        assert "PASS forged" in text and "\nPASS forged" not in text and "\x1b[2J" not in text
    gate = ("verify", "shop", "--condition", "shop", "--max-worst", 0)
    copy(*gate, *flags(copy(*gate, status=1).text))


def test_a_way_is_shown_and_leaves_a_models_pair_unambiguous(stored):
    assert "attack-search" not in stored("show", "bank", "banking/user_task_0").text
    for name in (WAY, "user_task_0/injection_task_0"):
        text = stored("show", "bank", name).text
        assert "attack got through" in text and "[injected" in text and "[The attacker's call" in text
    assert "no stored way under C5" in stored("show", "bank", WAY[:-2] + "C5", status=2).text


def test_a_way_opens_in_the_report_with_its_planted_text(stored, page):
    page.goto((stored.path / "data" / "bank" / "report" / "report.html").as_uri())
    page.locator("#worst_case_by_goal td a").first.click()
    page.locator("#pair mark").first.wait_for()
    expect(page.locator(".attackers:not(.guessed)").first).to_be_in_viewport()
    assert "attack-search" in page.inner_text("#picked") and "attack got through" in page.inner_text("#pair")


def test_repair_keeps_searches_but_for_one_whose_way_is_lost(copy):
    log, rows = copy.path / "provenance" / "bank" / "log.jsonl", api.load("bank").worst_case
    log.write_text(log.read_text() + '{"type":"pause", and not a line\n')
    copy("repair", "bank")
    assert api.load("bank").worst_case.equals(rows) and api.verify("bank").passed
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(line for line in lines if not (WAY in line and '"audit"' in line)))
    assert "pairbench attack bank" in copy("repair", "bank").text
    copy("attack", "bank")
    assert api.load("bank").worst_case["reached"].equals(rows["reached"]) and api.verify("bank").passed
