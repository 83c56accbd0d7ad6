"""A table as one booktabs float that fits a two-column paper, and needs no other package."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pairbench.analysis.escaping import latex
from pairbench.analysis.report.table_fitting import Sheet, fitted
from pairbench.analysis.table import View

MACROS = r"""% Needs \usepackage{booktabs}. With graphicx, a table is scaled to fit a narrower page.
\providecommand{\pbchar}[2]{\ifdefined\Umathchar#1\else{[U+#2]}\fi}
\providecommand{\pbfit}[1]{\ifdefined\resizebox
  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}\else#1\fi}
"""


def table(view: View, label: str) -> str:
    """`label` says where the rows came from, if a reader must know."""
    title = view.table.title
    if not view.lines:
        return latex(f"{title}: none under the conditions that the report shows.") + "\n"
    sheet = fitted(view, label)
    kind = "table*" if sheet.is_wide else "table"
    lines = [
        f"\\begin{{{kind}}}[!htbp]",
        f"\\caption[{latex(title)}]{{{_breakable(sheet.caption)}}}{_anchor(view.table.name)}\\smallskip",
        f"\\centering\\{sheet.size.command}\\setlength{{\\tabcolsep}}{{{sheet.gap / 2:g}pt}}",
        r"\pbfit{\begin{tabular}{" + "".join(sheet.aligns) + "}",
        r"\toprule",
        _row(sheet.header, sheet.aligns, "b"),
        r"\midrule",
        *_body(sheet),
        r"\bottomrule",
        r"\end{tabular}}",
        f"\\end{{{kind}}}",
    ]
    return MACROS + "\n".join(lines) + "\n"


def written_in(folder: Path) -> set[str]:
    """The tables that some report wrote to the folder. A user's own file, or a renamed copy, is not among them."""
    texts = {path.stem: path.read_text("utf-8", "replace") for path in folder.glob("*.tex") if path.is_file()}
    return {name for name, text in texts.items() if _anchor(name) in text and r"\pbfit" in text}


def _anchor(name: str) -> str:
    return f"\\label{{tab:{name}}}"


def _breakable(text: str) -> str:
    """A model's name can be longer than a column is wide."""
    return re.sub(r"\\_|/", r"\g<0>\\allowbreak{}", latex(text))


def _body(sheet: Sheet) -> Iterator[str]:
    for place, row in enumerate(sheet.rows):
        if place and row.is_set_off:
            yield r"\addlinespace[3pt]"
        for text in row.heading:
            yield f"\\multicolumn{{{len(sheet.aligns)}}}{{l}}{{\\emph{{{latex(text)}}}}} \\\\"
        yield _row(row.cells, sheet.aligns, "t")


def _row(cells: Iterable[list[str]], aligns: list[str], anchor: str) -> str:
    return (
        " & ".join(_cell(lines, align, anchor) for lines, align in zip(cells, aligns, strict=True)) + r" \\"
    )


def _cell(lines: list[str], align: str, anchor: str) -> str:
    text = r"\\".join(map(latex, lines))
    return f"\\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{text}\\end{{tabular}}" if lines[1:] else text
