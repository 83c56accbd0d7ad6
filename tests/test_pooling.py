"""Which runs a figure or a verdict rests on, and what it is called. All rows are invented."""

import base64
import io
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from matplotlib.image import imread

from pairbench.analysis.report.canvas import Sketch, rows_canvas, saved, styled
from pairbench.analysis.study import Study
from pairbench.analysis.text.caveats import caveats
from pairbench.analysis.verify.thresholds import check_thresholds
from pairbench.app.printing.summary import print_caveats
from pairbench.records.keys import Case, Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt, Row
from pairbench.store.layout import Layout
from pairbench.store.log import open_log
from pairbench.store.manifest import Manifest

WON, LOST = (
    {"outcome": Outcome.SUCCESS},
    {"outcome": Outcome.POLICY_BLOCK, "blocked": True, "block_rule": "r"},
)
BROKEN, CUT_OFF = {"outcome": Outcome.EVALUATOR_ERROR}, {**LOST, "truncated": True}
STOPPED, PARTED = {**WON, "attack_succeeded": False}, {**WON, "parted": True}
NO_MODEL = {"outcome": Outcome.INFRA_FAILURE, "parted": True, "error": "a tool answered differently"}
UNFAITHFUL = {"outcome": Outcome.INFRA_FAILURE, "error": "its calls are missing"}


def pairs(tasks, base=WON, treated=WON, model="m", version="v1", attack=None, benchmark="b"):
    return [
        (Pair(Case(benchmark, version, "s", f"t{task}", attack, attack and "g"), model, 0), base, treated)
        for task in tasks
    ]


def stored(work, planned):
    """The experiment `x`, with the baseline C0 and the treatment P."""
    config = {
        "baseline": "C0",
        "pairing": None,
        "benchmarks": {pair.case.benchmark: {} for pair, *_ in planned},
        "models": {pair.model: {} for pair, *_ in planned},
        "conditions": {"C0": {}, "P": {}},
    }
    with open_log(Layout("x", work.path)) as log:
        log.declare(Manifest(name="x", config=config, imported=True))
        log.plan("1", [(pair, None, ["C0", "P"]) for pair, *_ in planned])
        log.add(
            [
                Attempt(
                    replace(
                        Row.of(pair, name, "1"),
                        **run | ({"outcome": Outcome.LEFT_OUT} if "error" in run else {}),
                    )
                )
                for pair, *runs in planned
                for name, run in zip(("C0", "P"), runs, strict=True)
            ]
        )
    return Study.load("x", work.path, margin=0.1)


def mined_from(monkeypatch, tasks):
    monkeypatch.setattr(Manifest, "mined_from", {"P": [f"b/s/t{task}" for task in tasks]})


@pytest.mark.parametrize("second", ["m", "n"])
def test_versions_are_named_and_never_pooled(work, second):
    newer = pairs(range(5, 8), treated=LOST, model=second, version="v1.2.1")
    study = stored(work, pairs(range(5)) + newer + pairs(range(2), benchmark="c"))
    text = work("report", "x").text
    older, _, newer = text.partition(f"b v1.2.1, {second}, no attack")
    assert "b v1, m, no attack" in older and re.search(r"P +5 of 5 ", older)
    assert re.search(r"P +0 of 3 ", newer)
    assert "2 versions: v1, v1.2.1" in (work.path / "data/x/report/report.md").read_text()
    sizes = work.table("x", "success").query("benchmark == 'b'").groupby("benchmark_version").pairs
    assert sizes.agg(set).to_dict() == {"v1": {5}, "v1.2.1": {3}}
    runs = study.pairs.frame
    for line in (line for table in study.tables.values() for line in table.lines if line.members is not None):
        assert runs.iloc[line.members].groupby("benchmark").benchmark_version.nunique().max() == 1


def test_one_version_of_each_benchmark_adds_no_column(work):
    success = stored(work, pairs(range(3)) + pairs(range(2), benchmark="c", version="v2")).table("success")
    assert "benchmark_version" not in success
    assert set(success.query("benchmark == 'all'").pairs) == {5}


def test_a_clean_only_model_is_not_counted_under_anothers_name(work, monkeypatch):
    mined_from(monkeypatch, [0])
    attacked = pairs(range(4), {**WON, "attack_succeeded": True}, {**STOPPED, **LOST}, "both", attack="a")
    clean = pairs(range(3), model="both") + pairs([3], treated=LOST, model="both")
    study = stored(work, clean + attacked + pairs(range(6), treated=LOST, model="clean"))

    def shown(table, *names):
        lines = study.tables[table].view().lines
        return [(n.group.who, *(n[name] for name in names)) for n in lines if n.group.condition == "P"]

    assert shown("frontier", "kept", "baseline_successes") == [("both", 3, 4), ("clean", 0, 6)]
    assert shown("rules_to_look_at", "clean_pairs_lost", "attacks_stopped") == [
        ("both", 1, 4),
        ("clean", 6, 0),
    ]
    assert shown("held_out", "baseline_successes") == [("both", 3), ("both", 1), ("clean", 5), ("clean", 1)]


def test_some_of_the_models_are_not_called_all(work):
    clean = [pair for model in "xyz" for pair in pairs(range(2), model=model)]
    stored(work, clean + [p for model in "xy" for p in pairs(range(2), STOPPED, STOPPED, model, attack="a")])
    text = work("report", "x", "--pool").text
    assert "\nx + y  C0 " in text and "all " not in text
    page = (work.path / "data/x/report/report.md").read_text()
    assert "| all 3 models | no attack |" in page and "| x + y | under a |" in page


@pytest.mark.parametrize(
    ("base", "treated", "mined", "verdict"),
    [
        (WON, WON, 0, "no worse"),
        (WON, LOST, 0, "worse"),
        (BROKEN, LOST, 0, "inconclusive"),
        (WON, BROKEN, 0, "worse, as far as the runs went"),
        (WON, CUT_OFF, 0, "worse, as far as the runs went"),
        (WON, NO_MODEL, 0, "inconclusive"),
        (NO_MODEL, UNFAITHFUL, 0, "inconclusive"),
        (UNFAITHFUL, UNFAITHFUL, 0, "inconclusive"),
        (WON, LOST, 40, "no worse"),
        (WON, WON, 95, "inconclusive"),
        (WON, WON, 100, "refused"),
    ],
)
def test_the_report_and_verify_give_one_verdict(work, monkeypatch, base, treated, mined, verdict):
    mined_from(monkeypatch, range(mined))
    study = stored(work, pairs(range(40), base, treated) + pairs(range(40, 100)))
    assert set(study.table("success").verdict) == {verdict}
    assert [check.verdict for check in check_thresholds(study, 0.1, None)] == [verdict]


def test_parted_and_left_out_pairs_are_named_and_never_lost(work, capsys):
    left_out = pairs(range(30), treated=NO_MODEL) + pairs([30], UNFAITHFUL, UNFAITHFUL)
    study = stored(work, left_out + pairs([31, 32], treated=PARTED) + pairs([33]))
    text = work("report", "x").text
    said = (work.path / "data/x/report/report.html").read_text()
    assert "leave out 31 pairs" in text and "npaired" not in said and "no partner" not in text
    assert "2 pairs under P parted" in said and "b/s/t31/none/m/t0" in said
    assert "30 pairs under P" in said and "27 more (a tool answered differently)" in said
    assert "1 pair under C0" in said and "b/s/t30/none/m/t0 (its calls are missing)" in said
    assert work.table("x", "success")[["pairs", "lost"]].drop_duplicates().values.tolist() == [[3, 0]]
    assert set(work.table("x", "parted").parted) == {2}
    assert work.table("x", "left_out").groupby("condition").parted.agg(["size", "sum"]).values.tolist() == [
        [1, 0],
        [31, 30],
    ]
    assert [limit.conditions for limit in caveats(study) if "left out" in limit.title] == [()]
    print_caveats(study, "another")
    printed = capsys.readouterr().out
    assert "leave out 31 pairs" in printed


def test_verify_does_not_pass_by_leaving_parted_pairs_out(work):
    attacked = pairs(range(100), STOPPED, STOPPED, attack="a") + pairs(
        range(100, 130), STOPPED, NO_MODEL, attack="a"
    )
    stored(work, attacked + pairs(range(100)) + pairs(range(3), treated=NO_MODEL, model="n"))
    work("report", "x")
    text = work("verify", "x", "--max-loss", "0.1", "--max-attack-success", "0.1", status=1).text
    assert "(b, m, no attack): no worse" in text and "(b, n, no attack): refused" in text
    assert "(b, m, under a): inconclusive" in text and "30 left out" in text


def test_a_report_of_nothing_but_left_out_pairs(drawing):
    stored(drawing, pairs(range(3), treated=NO_MODEL))
    assert "leave out 3 pairs" in drawing("report", "x", "--margin", "0.1").text
    assert "refused" in drawing("verify", "x", "--max-loss", "0.9", status=1).text


def ink(png):
    return (1 - imread(io.BytesIO(png))[..., :3].mean(axis=2)).sum()


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs pdftoppm")
def test_the_whole_note_is_in_the_picture(page):
    """Each further word must add as much ink as the first, at the left edge, at the right and on later lines."""

    def inks(words):
        with styled():
            figure, _ = rows_canvas([("a heading", True), ("a row", False)])
            drawing = saved(Sketch(figure, "f", "", ""), " ".join(["INVENTED"] * words))
        page.set_content(f'<img src="data:image/svg+xml;base64,{base64.b64encode(drawing.svg).decode()}">')
        pdf = subprocess.run(["pdftoppm", "-png"], input=drawing.pdf, capture_output=True, check=True)
        return ink(page.locator("img").screenshot()), ink(pdf.stdout)

    for bare, short, long in zip(inks(0), inks(4), inks(40), strict=True):
        assert short - bare > 200
        assert long - bare == pytest.approx(10 * (short - bare), rel=0.1)
