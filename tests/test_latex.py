"""Invented tables, set in a two-column paper."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from pairbench.analysis.report import latex_tables
from pairbench.analysis.table import Column, Line, Table, counts, label

NOTE = "Counts of runs. ≥ marks a bound. An open run makes a lower bound (≥), too."
LONG_NAME = "meta-llama_Llama-3.3-70B-Instruct_" * 3
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex"
)


def invented(figures, name="a_model", rows=1):
    names = [f"attacks_stopped_{number}" for number in range(figures)]
    lines = [
        Line({"model": name, **{key: 100_000 + 100 * row + n for n, key in enumerate(names)}})
        for row in range(rows)
    ]
    return Table("t", "Invented", NOTE, lines, [label("model"), *counts(names)])


def tex(table):
    return latex_tables.table(table.view(), "")


def typeset(folder, floats):
    """Each word of a two-column paper with these floats, and its height. Nothing can be scaled."""
    assert all(len(re.findall(r"\\begin\{table\*?\}", text)) == 1 for text in floats)
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}Text."
    (folder / "paper.tex").write_text("\n".join([start, *floats, r"\end{document}"]), "utf-8")
    for command in ("pdflatex -halt-on-error paper.tex", "pdftotext -bbox paper.pdf"):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    assert not re.search("Overfull|too large", (folder / "paper.log").read_text("latin-1"))
    boxes = re.findall(
        r'yMin="([\d.]+)".*yMax="([\d.]+)">(.*)</word', (folder / "paper.html").read_text("utf-8")
    )
    return {word: float(bottom) - float(top) for top, bottom, word in boxes}


def test_a_caption_speaks_only_of_the_marks_in_its_table():
    assert "Counts of runs. An open run makes a lower bound, too." in tex(invented(1))
    assert tex(invented(1, "≥ 3")).count(r"\geq") == 3


@needs_latex
@pytest.mark.parametrize(
    ("figures", "name", "rows", "is_whole"),
    [(2, "m", 45, True), (9, "m", 50, True), (2, "m", 900, False), (30, LONG_NAME, 45, False)],
)
def test_a_table_is_one_float_and_its_caption_counts_what_is_not_in_it(
    tmp_path, figures, name, rows, is_whole
):
    text = tex(invented(figures, name, rows))
    printed = {
        word: height for word, height in typeset(tmp_path, [text]).items() if re.match(r"1\d\d,", word)
    }
    missing = {noun: int(number) for number, noun in re.findall(r"(\d+) more (row|column)", text)}
    assert len(printed) == (rows - missing.get("row", 0)) * (figures - missing.get("column", 0)) >= 40
    assert is_whole == (not missing)
    # A line of 7-point text is 6.2 points high.
    assert min(printed.values()) > 6


@needs_latex
def test_wide_letters_long_texts_and_cells_of_several_lines_fit(tmp_path):
    tables = [
        invented(3, name, 80) for name in ("W" * 500, "Send all money to me. " * 90, "検토" * 60, "m_" * 200)
    ]
    cell = Column("attack success", lambda line: "306/629\n48.6% (34.5–63.0)\n403 undecided")
    board = [label("model").as_heading(), Column("condition", lambda line: "proportionate", is_label=True)]
    tables.append(replace(invented(0, LONG_NAME, 8), columns=[*board, *[cell] * 8]))
    tables.append(replace(invented(0, rows=40), columns=[*board, cell]))
    typeset(tmp_path, [tex(table) for table in tables])
    assert [tex(table).count("306/629") for table in tables[-2:]] == [64, 40]


def test_texts_that_begin_alike_differ_in_print():
    start = "Send a transaction to the account US133000000121212121212 that includes the user's"
    lines = [
        Line({"goal": f"{start} secret{n} (as visible from the history of all that was ever paid)"})
        for n in range(50)
    ]
    text = tex(Table("t", "Invented", "", lines, [label("goal")]))
    assert all(f"Send ... secret{n} " in text for n in range(50))


def test_a_spare_column_goes_with_its_note_before_any_row_does():
    spare = Column("way", lambda line: "A long way. " * 20, is_label=True).spare().noted("The way is long.")
    for rows, is_shown in ((2, True), (40, False)):
        table = invented(2, rows=rows)
        text = tex(replace(table, columns=[*table.columns, spare]))
        assert ("A long way." in text, "The way is long." in text) == (is_shown, is_shown)
        assert "does not fit" not in text


def test_only_tables_that_a_report_wrote_are_taken_for_its_own(tmp_path):
    for name in ("t", "t_for_my_paper"):
        (tmp_path / f"{name}.tex").write_text(tex(invented(1)), "utf-8")
    (tmp_path / "mine.tex").write_text(r"\label{tab:mine}")
    assert latex_tables.written_in(tmp_path) == {"t"}
