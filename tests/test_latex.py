"""Invented tables, set in a two-column paper."""

import re
import shutil
import subprocess

import pytest

from pairbench.analysis.report import latex_tables
from pairbench.analysis.table import Line, Table, counts, label

NOTE = "Counts of runs. ≥ marks a bound. An open run makes a lower bound (≥), too."


def invented(figures, name="a_model", rows=1):
    names = [f"attacks_stopped_{number}" for number in range(figures)]
    lines = [
        Line({"model": name, **{key: 100_000 + 100 * row + n for n, key in enumerate(names)}})
        for row in range(rows)
    ]
    return latex_tables.table(
        Table("t", "Invented", NOTE, lines, [label("model"), *counts(names)]).view(), ""
    )


def test_a_caption_speaks_only_of_the_marks_in_its_table():
    assert "Counts of runs. An open run makes a lower bound, too." in invented(1)
    assert invented(1, "≥ 3").count(r"\geq") == 3


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex")
@pytest.mark.parametrize(("figures", "name"), [(2, "m"), (30, "meta-llama_Llama-3.3-70B-Instruct_" * 3)])
def test_every_figure_is_on_the_page_at_full_size(tmp_path, figures, name):
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}Text."
        f"\n{invented(figures, name, rows=45)}\\end{{document}}",
        "utf-8",
    )
    for command in ("pdflatex -halt-on-error paper.tex", "pdftotext -bbox paper.pdf"):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    assert not re.search("Overfull|too large", (tmp_path / "paper.log").read_text("latin-1"))
    boxes = re.findall(
        r'yMin="([\d.]+)".*yMax="([\d.]+)">(10\d,\d{3})<', (tmp_path / "paper.html").read_text("utf-8")
    )
    assert len({text for *_, text in boxes}) == 45 * figures
    # A line of 8-point text is 7.1 points high.
    assert min(float(bottom) - float(top) for top, bottom, _ in boxes) > 6.9
