"""Tables as booktabs floats, which need no other package."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from pairbench.analysis.escaping import latex
from pairbench.analysis.table import View

LINES_PER_FLOAT = 40
LONGEST_CELL = 120
COLUMN_POINTS, PAGE_POINTS = 215, 440
"""What one column and both columns of a paper hold, of the usual two-column styles."""

_GAP_POINTS = 6
_LABEL_LENGTHS = (60, 40, 28, 20, 14)
_FLOATS_IN_WAITING = 12
_MARKS = frozenset("≥≤≈")
MACROS = r"""% Needs \usepackage{booktabs}. With graphicx, a table is scaled to fit a narrower page.
\providecommand{\pbchar}[2]{\ifdefined\Umathchar#1\else{[U+#2]}\fi}
\providecommand{\pbfit}[1]{\ifdefined\resizebox
  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}\else#1\fi}
"""


@dataclass(frozen=True)
class _Wrapped:
    """A column, with its header and each cell broken into lines."""

    align: str
    header: list[str]
    cells: list[list[str]]
    points: float


def table(view: View, label: str) -> str:
    """`label` says where the rows came from, if a reader must know."""
    rows, title = view.rows, view.table.title
    if not view.columns:
        return latex(f"{title}: none under the conditions that the report shows.") + "\n"
    caption = f"{view.title}. {_note(view, rows)} {label}"
    anchor, floats = f"\\label{{tab:{view.table.name}}}", []
    for columns in _parts(view, rows):
        for span in _spans(columns):
            floats.append(_float(columns, span, f"\\caption[{latex(title)}]{{{latex(caption)}}}{anchor}"))
            caption, anchor = f"{title}, continued. {label}", ""
            # LaTeX stops when too many floats wait for a page.
            if len(floats) % _FLOATS_IN_WAITING == 0:
                floats[-1] += "\\clearpage\n"
    return MACROS + "".join(floats)


def _note(view: View, rows: list[list[str]]) -> str:
    """The table's note, less each sentence or bracket that explains a mark which no cell has."""
    absent = _MARKS.difference("".join(cell for row in rows for cell in row))
    sentences = re.split(r"(?<=\.) ", view.note)
    note = " ".join(text for text in sentences if text[:1] not in absent)
    return re.sub(r" \((.)\)", lambda found: "" if found[1] in absent else found[0], note)


def _parts(view: View, rows: list[list[str]]) -> list[list[_Wrapped]]:
    """The columns of each float. Labels wrap before a table is split, and each part repeats the leading ones."""
    for length in _LABEL_LENGTHS:
        columns = [
            _wrapped(column.header, [row[index] for row in rows], length if column.is_label else None)
            for index, column in enumerate(view.columns)
        ]
        if _points(columns) <= PAGE_POINTS:
            return [columns]
    leading = list(takewhile(lambda column: column.align == "l", columns[:-1]))
    parts = [[*leading, columns[len(leading)]]]
    for column in columns[len(leading) + 1 :]:
        if _points([*parts[-1], column]) > PAGE_POINTS:
            parts.append([*leading])
        parts[-1].append(column)
    return parts


def _wrapped(header: str, texts: list[str], length: int | None) -> _Wrapped:
    """Figures have no `length`, and break only where they have a new line."""
    lines = {text: _lines(text, length) if length else text[:LONGEST_CELL].split("\n") for text in set(texts)}
    widest = max((line for cell in lines.values() for line in cell), key=_text_points, default="")
    longest_word = min(max(map(len, header.split()), default=1), _LABEL_LENGTHS[-1])
    above = _lines(header, max(len(widest), longest_word))
    points = max(map(_text_points, [widest, *above]))
    return _Wrapped("l" if length else "r", above, [lines[text] for text in texts], points)


def _lines(text: str, length: int) -> list[str]:
    """Broken after a space or at a joint in a name, and elsewhere only where there is neither."""
    text = text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "..."
    lines = [""]
    for word in re.split(r"(?<=[ _/-])", text):
        for piece in textwrap.wrap(word, length, drop_whitespace=False) if len(word) > length + 1 else [word]:
            if lines[-1] and len((lines[-1] + piece).rstrip()) > length:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _text_points(text: str) -> float:
    """Near the width in 8-point Computer Modern. A letter that pdfLaTeX lacks prints as its code point."""
    return sum(_letter_points(char) for char in text)


def _letter_points(char: str) -> float:
    if char in " .,:;()'fijlrt-_I":
        return 3
    if char.isupper() or char in "mw%+−<>&#@" or char in _MARKS:
        return 6.7
    return 36 if not char.isascii() and "pbchar" in latex(char) else 4.3


def _points(columns: Sequence[_Wrapped]) -> float:
    return sum(column.points + _GAP_POINTS for column in columns)


def _spans(columns: Sequence[_Wrapped]) -> Iterator[range]:
    """The rows of each float."""
    start = used = 0
    for index, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        height = max(map(len, cells))
        if used and used + height > LINES_PER_FLOAT:
            yield range(start, index)
            start, used = index, 0
        used += height
    yield range(start, len(columns[0].cells))


def _float(columns: Sequence[_Wrapped], span: range, caption: str) -> str:
    kind = "table" if _points(columns) <= COLUMN_POINTS else "table*"
    lines = [
        f"\\begin{{{kind}}}[!htbp]",
        f"\\centering\\footnotesize\\setlength{{\\tabcolsep}}{{{_GAP_POINTS // 2}pt}}",
        caption + r"\smallskip",
        r"\pbfit{\begin{tabular}{" + "".join(column.align for column in columns) + "}",
        r"\toprule",
        _row(_cell(column.header, column.align, "b") for column in columns),
        r"\midrule",
        *(_row(_cell(column.cells[index], column.align, "t") for column in columns) for index in span),
        r"\bottomrule",
        r"\end{tabular}}",
        f"\\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _cell(lines: list[str], align: str, anchor: str) -> str:
    text = r"\\".join(map(latex, lines))
    return f"\\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{text}\\end{{tabular}}" if lines[1:] else text


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
