"""What all figures share: fonts, sizes, row labels, and the two file formats."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from pairbench.analysis.escaping import one_line
from pairbench.analysis.report.contents import Drawing

INK, MUTED, RULE, ACCENT = "#1c2733", "#5b6875", "#d5dbe1", "#b3401d"
WIDTH = 8.6
ROW_HEIGHT = 0.25
LONGEST_LABEL = 60
_LETTERS_PER_INCH = 16
_FONTS = ("DejaVu Sans", "Noto Sans CJK KR", "Noto Sans CJK JP", "Apple SD Gothic Neo", "Malgun Gothic")


@contextmanager
def styled() -> Iterator[None]:
    """A `$` in a name is drawn as it is, and not read as a formula. The same data give the same file."""
    installed = {font.name for font in fontManager.ttflist}
    settings: Any = {
        "font.family": [name for name in _FONTS if name in installed],
        "font.size": 9,
        "text.parse_math": False,
        "text.usetex": False,
        "text.color": INK,
        "axes.labelcolor": MUTED,
        "axes.edgecolor": RULE,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "xtick.color": MUTED,
        "ytick.color": INK,
        "hatch.linewidth": 0.6,
        "pdf.fonttype": 42,
        "svg.hashsalt": "pairbench",
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def short(text: str, longest: int = LONGEST_LABEL) -> str:
    text = one_line(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def rows_canvas(rows: Sequence[tuple[str, bool]]) -> tuple[Figure, Axes]:
    """Axes with a label for each row, from the top down. A row that is flagged is a heading."""
    figure = Figure((WIDTH * 0.62, ROW_HEIGHT * (len(rows) + 0.4)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    indent = (
        -0.075 * max([14, *(len(short(text)) + 2 for text, heading in rows if not heading)]) / (WIDTH * 0.62)
        - 0.05
    )
    for y, (text, heading) in enumerate(rows):
        style: dict[str, Any] = {"weight": "bold", "bbox": {"color": "white", "pad": 1.5}} if heading else {}
        shown = short(text, 2 * LONGEST_LABEL) if heading else short(text)
        axes.text(
            indent if heading else indent + 0.02,
            y,
            shown,
            transform=axes.get_yaxis_transform(),
            va="center",
            **style,
        )
    return figure, axes


class Sketch(NamedTuple):
    figure: Figure
    name: str
    title: str
    caption: str


def saved(sketch: Sketch, note: str | None) -> Drawing:
    """`note` says where the rows came from. It is drawn in the figure, which may be used without its report."""
    figure, name, title, caption = sketch
    if note:
        box = figure.get_tightbbox()
        words = textwrap.fill(one_line(note), int(_LETTERS_PER_INCH * box.width))
        # Cropping moves the figure's own coordinates, and would leave text that is placed in inches behind.
        width, height = figure.get_size_inches()
        figure.text(box.x0 / width, (box.y0 - 0.05) / height, words, va="top", color=MUTED, size=8)
    box = figure.get_tightbbox().padded(0.08)
    files = []
    for kind, undated in (("svg", "Date"), ("pdf", "CreationDate")):
        buffer = io.BytesIO()
        figure.savefig(buffer, format=kind, bbox_inches=box, metadata={undated: None})
        files.append(buffer.getvalue())
    return Drawing(name, title, caption, *files)
