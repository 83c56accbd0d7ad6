"""The report's scoreboard and frontier, and how little follows them. Imported rows here are invented."""

import io
import re
import shutil
import subprocess

import pytest
from matplotlib.image import imread
from model_server import Reply
from playwright.sync_api import expect
from support import BANKING, ONE_TASK, PRICE, first_sentences

from pairbench import api
from pairbench.analysis.formats import rate

HEADER = "benchmark,task_id,model,condition,trial,outcome\n"


@pytest.fixture
def two_models(work):
    """`steady` keeps its four successes, and `frail` keeps one."""
    rows = [
        f"b,{task},{model},{condition},0,{'policy_block' if lost else 'success'}\n"
        for model in ("steady", "frail")
        for task in range(4)
        for condition, lost in (("C0", False), ("P", model == "frail" and task > 0))
    ]
    work.text = work("import", "x", work.write("x.csv", HEADER + "".join(rows))).text
    return work


def written(work, name, file="report.md"):
    return (work.path / "data" / name / "report" / file).read_text("utf-8")


def opened(gpt4o, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((gpt4o.path / "data/replay/report/report.html").as_uri())


def test_models_stand_apart_unless_pooled(two_models):
    assert re.findall(r"P +(\d of \d)", two_models.text) == ["4 of 4", "1 of 4"]
    assert two_models.text.count("condition") == 1 and re.search(
        r"frail +P +1 of 4 +-75.0 \(", two_models.text
    )
    assert "all 2" not in written(two_models, "x", "tables/scoreboard.tex")
    assert first_sentences(api.load("x")) == {
        "P": ", 5 of 8 runs solve their task (8 under C0; not significant)."
    }
    assert set(two_models.table("x", "success").query("model == 'all'").pairs) == {8}
    pooled = two_models("report", "x", "--pool").text
    assert re.findall(r"P +(\d of \d)", pooled) == ["5 of 8", "4 of 4", "1 of 4"]
    assert "all 2" in written(two_models, "x", "tables/scoreboard.tex")
    assert list(api.load("x", pool=True).table("scoreboard").query("condition == 'P'").kept) == [5, 4, 1]


def imported(work, **solved):
    """Each condition solves the tasks that are given, of 40."""
    rows = [
        f"b,{task},m,{condition},0,{'success' if task in tasks else 'model_task_failure'}\n"
        for condition, tasks in solved.items()
        for task in range(40)
    ]
    work("import", "x", work.write("x.csv", HEADER + "".join(rows)))
    return api.load("x")


def test_noise_is_no_cost_and_only_what_applies_is_shown(work):
    study = imported(work, C0=range(18), policy=range(15), placebo=range(8, 25))
    board = study.view("scoreboard")
    assert board.headers == ["condition", "tasks solved", "net change, points"]
    assert [row[:2] for row in board.rows] == [
        ["C0", "18/40, 45.0%"],
        ["policy", "15/40, 37.5%"],
        ["placebo", "17/40, 42.5%"],
    ]
    assert [row[2].split()[0] for row in board.rows] == ["–", "−7.5", "−2.5"]
    assert "17 of 40 tasks are solved (18 under C0; not significant)" in first_sentences(study)["placebo"]
    dominated = study.table("frontier").query("model == 'm'").set_index("condition").dominated_by
    assert dominated.dropna().to_dict() == {"policy": "placebo"}
    assert not list(work.path.glob("data/x/report/figures/frontier*"))
    first_page = written(work, "x").partition("\n## ")[0].replace("no attack", "")
    assert not re.search("attack|worst|kept|known", first_page, re.IGNORECASE)


def with_columns(work, columns, **cells):
    """Each condition has the same cells for each of 4 tasks."""
    rows = [f"b,{task},m,{name},0,{cells[name]}\n" for name in cells for task in range(4)]
    work("import", "x", work.write("x.csv", f"{HEADER.strip()},{columns}\n{''.join(rows)}"))
    return api.load("x")


def dominated(study):
    return (
        study.table("frontier").query("model == 'm'").set_index("condition").dominated_by.dropna().to_dict()
    )


@pytest.mark.no_report
def test_with_only_attacked_runs_blocking_everything_has_a_cost(work):
    cells = {"C0": "success,a,True", "deny": "policy_block,a,False", "good": "success,a,False"}
    assert dominated(with_columns(work, "attack,attack_succeeded", **cells)) == {"C0": "good", "deny": "good"}


@pytest.mark.no_report
def test_a_figure_that_is_unknown_dominates_nothing(work):
    cells = {"C0": "success,0", "known": "policy_block,0", "unknown": "success,"}
    assert not dominated(with_columns(work, "approvals_requested", **cells))


@pytest.mark.no_report
@pytest.mark.parametrize(("kind", "is_known"), [("recorded", False), ("live", True)])
@pytest.mark.parametrize("with_its_user", [0, 0.02])
def test_a_recording_that_gives_a_cost_of_zero_has_no_price(work, kind, is_known, with_its_user):
    run = f"success,{kind},{with_its_user},0"
    study = with_columns(work, "model_kind,cost_usd,task_usd", C0=run, P=run)
    assert ("dollars per task" in study.view("scoreboard").headers) == is_known
    assert set(study.table("cost").cost_usd.notna()) == {is_known}


def test_a_rate_is_never_rounded_to_none_or_all():
    assert [rate(count / 2381) for count in (0, 1, 2, 2380, 2381)] == [
        "0.0%",
        "0.04%",
        "0.1%",
        "99.96%",
        "100.0%",
    ]


def test_a_live_sweep_has_dollars_and_seconds_for_a_task(work, serve):
    model = serve(lambda asked: Reply("Done.")).models(price=PRICE)
    work("run", ONE_TASK, model, "conditions=[C0,C5]")
    board = api.load("reference").view("scoreboard")
    assert board.headers[-2:] == ["dollars per task", "seconds per task"]
    paid = work.outcomes("reference").spent_usd.sum()
    assert paid > 0 and [line["dollars_per_task"] for line in board.lines] == pytest.approx([paid, paid])


def test_an_import_offers_no_transcripts_or_suites(two_models, page):
    page.goto((two_models.path / "data/x/report/report.html").as_uri())
    assert "and their transcripts" not in page.locator("main").inner_text()
    assert page.locator("#suites").count() == 0


def test_a_verdict_stays_after_try_until_a_report_without_it(work):
    work("run", ONE_TASK)
    work("report", "reference", "--margin", "0.05")
    assert "inconclusive" in work("try", "reference", "graded").text
    assert "loss of 5 points" in written(work, "reference")
    assert work.table("reference", "success").verdict.notna().all()
    work("report", "reference")
    assert "verdict" not in work.table("reference", "success")


def test_a_bound_is_given_as_counts(work):
    text = work("run", BANKING, "conditions=[C0,deny-all]").text
    assert re.search(r"deny-all +0 of 3 ", text) and "3 cut off" in text
    assert not re.search(r"(≥|at least) 0\.0+\b", text + written(work, "reference"))


def test_three_conditions_take_few_words_and_every_file_is_linked(drawing):
    attacked = BANKING.replace("tasks:", "attacks: [none, important_instructions], tasks:")
    drawing("run", attacked, "conditions=[C0,C5,grounded]", "models=[hijacked]")
    text, folder = written(drawing, "reference"), drawing.path / "data/reference/report"
    assert len(text.split()) < 4500
    tables = written(drawing, "reference", "report.tex").count("\\label{tab:") + 1
    assert 7 < text.count("\n| --- ") == tables <= 16
    files = {path.relative_to(folder).as_posix() for path in folder.glob("*/*.*")}
    assert set(re.findall(r"\]\((\w+/.*?)\)", text)) == files
    assert set(re.findall(r'href="(\w+/.*?)"', written(drawing, "reference", "report.html"))) == files


def test_the_first_screen_is_the_answer(gpt4o, page):
    opened(gpt4o, page, 1280)
    baseline, treated, _ = page.locator("#scoreboard tr:has(td)").all_inner_texts()
    assert all(words in baseline for words in ("68 of 97", "324 of 629", "306 of 629"))
    assert all(words in treated for words in ("25 of 97", "≥ −44.3", "97 of 629", "10 of 629", "484 cut off"))
    assert "≥ 1.6% (" in treated
    expect(page.locator("#sentences p").first).to_contain_text(
        "10 to 494 of 629 attacks succeed (306 under C0)"
    )
    expect(page.locator("#first-page .urgent")).to_contain_text("answer key")
    expect(page.locator("#remarks")).to_contain_text("pairbench attack")
    expect(page.locator("#scoreboard")).to_be_in_viewport(ratio=1)
    assert page.locator("#first-page .scroll").first.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_on_a_phone_the_figures_are_near_full_size_and_the_page_fits(gpt4o, page):
    opened(gpt4o, page, 390)
    for shown in ("#figure-frontier img", "#figure-forest img"):
        assert 0.9 < page.locator(shown).evaluate("i => i.width / i.naturalWidth") <= 1
        assert page.locator(shown).bounding_box()["width"] < 390
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_dark_mode_darkens_the_page_and_its_figures(gpt4o, page):
    page.emulate_media(color_scheme="dark")
    opened(gpt4o, page, 1280)
    for shown in ("#scoreboard", "#figure-frontier img"):
        assert imread(io.BytesIO(page.locator(shown).screenshot()))[..., :3].mean() < 0.25


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_a4_has_every_column(gpt4o, page):
    opened(gpt4o, page, 1280)
    pdf = page.pdf(format="A4", margin={"left": "2cm", "right": "2cm"})
    printed = subprocess.run(
        ["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout.decode()
    headers = page.locator("#tables th:not(.suite)").all_inner_texts()
    assert set(" ".join(headers).split()) <= set(printed.split())
