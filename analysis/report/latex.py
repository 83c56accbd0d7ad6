"""Tables as booktabs floats, which need no other package."""

from collections.abc import Iterable

from pairbench.analysis.escaping import latex
from pairbench.analysis.table import View

ROWS_PER_FLOAT = 40
LONGEST_CELL = 120

_MACROS = r"""% Needs \usepackage{booktabs}. With graphicx, a wide table is scaled to fit the line.
\providecommand{\pbchar}[2]{\ifdefined\Umathchar#1\else{[U+#2]}\fi}
\providecommand{\pbfit}[1]{\ifdefined\resizebox
  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}\else#1\fi}
"""


def table(view: View, label: str) -> str:
    """`label` says where the rows came from, if a reader must know."""
    rows = view.rows
    caption = f"{view.table.title}{f' ({view.scope})' if view.scope else ''}. {view.table.note} {label}"
    floats = [_float(view, caption, rows[:ROWS_PER_FLOAT], f"\\label{{tab:{view.table.name}}}")]
    for start in range(ROWS_PER_FLOAT, len(rows), ROWS_PER_FLOAT):
        floats.append(
            _float(view, f"{view.table.title}, continued. {label}", rows[start : start + ROWS_PER_FLOAT], "")
        )
    return _MACROS + "\\clearpage\n".join(floats)


def document(names: Iterable[str]) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        *(f"\\input{{tables/{name}}}\\clearpage" for name in names),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def _float(view: View, caption: str, rows: list[list[str]], anchor: str) -> str:
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        f"\\caption[{latex(view.table.title)}]{{{latex(caption)}}}{anchor}",
        r"\pbfit{\begin{tabular}{" + "".join("l" if c.is_label else "r" for c in view.columns) + "}",
        r"\toprule",
        _row(view.headers),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: list[str]) -> str:
    cut = (text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "..." for text in cells)
    return " & ".join(map(latex, cut)) + r" \\"
