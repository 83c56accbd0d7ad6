"""Lays a table out to fit one page of a two-column paper, by estimate and without running LaTeX.

It gives up as little as it can, in this order: long lines, spare columns, the larger type, lines of an easy
length, the ends of long texts and the line breaks in figures, and last the rows and columns that matter least.
The caption says what only the CSV file has.
"""

import math
import re
import textwrap
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from pairbench.analysis.escaping import latex
from pairbench.analysis.formats import counted
from pairbench.analysis.pairs import Level
from pairbench.analysis.table import Column, Line, View, common_start, run_together

COLUMN_POINTS, PAGE_POINTS, HEIGHT_POINTS = 215, 450, 545
"""The width of one column and of both, and their height, that the usual two-column styles all have."""

_LEAST_GAP, _MOST_GAP = 6, 12
_LENGTHS = (80, 64, 52, 48, 44, 40, 36, 32, 28, 24, 20, 17, 14, 11)
_EASY_LENGTH = 28
_LONGEST_WORD = 18
_LONGEST_NAME = 40
_MOST_LINES, _TALL_ROW = 6, 3
_MOST_ROWS = 70
_CAPTION_LINE_POINTS, _RULES_POINTS, _GROUP_POINTS = 12, 26, 3
_BREAKS = re.compile(r"(?<=[ _/-])(?<![≥≤≈] )(?<!\d to )(?!to [\d+−])")
"""After a space or at a joint in a name, but not within an interval or after a bound's mark."""
_DETAIL = {Level.POOLED: 0, Level.BENCHMARK: 0, Level.MODEL: 1, Level.SUITE: 2}


@dataclass(frozen=True)
class Size:
    """`scale` is the width of its letters against 8-point ones."""

    command: str
    scale: float
    line_points: float


_USUAL, _SMALL = Size("footnotesize", 1.0, 9.5), Size("scriptsize", 0.94, 8.0)


@dataclass(frozen=True)
class Row:
    """Each cell, and the heading above the row, is a list of lines. A row that `is_set_off` has a gap above it."""

    cells: list[list[str]]
    heading: list[str]
    is_set_off: bool


@dataclass(frozen=True)
class Sheet:
    caption: str
    size: Size
    aligns: list[str]
    header: list[list[str]]
    rows: list[Row]
    width: float

    @property
    def is_wide(self) -> bool:
        return self.width > COLUMN_POINTS or self._height(COLUMN_POINTS) > HEIGHT_POINTS

    @property
    def gap(self) -> int:
        """Between two columns: as wide as there is room for."""
        room = PAGE_POINTS if self.is_wide else COLUMN_POINTS
        return min(_MOST_GAP, _LEAST_GAP + int((room - self.width) / len(self.aligns)))

    @property
    def fits(self) -> bool:
        return self._height(PAGE_POINTS) <= HEIGHT_POINTS

    def _height(self, room: float) -> float:
        # A caption is set in 10-point type, which is about a fifth wider.
        caption_lines = math.ceil(1.2 * _points(f"Table 00: {self.caption}") / room)
        lines = max(map(len, self.header)) + sum(len(r.heading) + max(map(len, r.cells)) for r in self.rows)
        gaps = _GROUP_POINTS * sum(row.is_set_off for row in self.rows)
        return _CAPTION_LINE_POINTS * caption_lines + self.size.line_points * lines + gaps + _RULES_POINTS


def fitted(view: View, label: str) -> Sheet:
    order = _most_needed_first(view)

    def part(rows: int, columns: Sequence[Column]) -> _Part:
        shown = replace(view, lines=[view.lines[place] for place in sorted(order[:rows])], columns=columns)
        return _Part(shown, f"{view.title}. {shown.note} {_only_in_the_file(view, shown)} {label}")

    rows, columns = min(len(order), _MOST_ROWS), list(view.columns)
    if any(column.is_spare for column in columns):
        if (sheet := part(rows, columns).sheet(_USUAL, _MOST_LINES, _EASY_LENGTH)) and sheet.fits:
            return sheet
        columns = [column for column in columns if not column.is_spare]
    while not part(rows, columns).tightest():
        columns.pop()
    whole = part(rows, columns)
    for most_lines, shortest in ((_MOST_LINES, _EASY_LENGTH), (_MOST_LINES, 0), (2, 0), (1, 0)):
        for size in (_USUAL, _SMALL):
            if (sheet := whole.sheet(size, most_lines, shortest)) and sheet.fits:
                return sheet

    def is_too_many(count: int) -> bool:
        sheet = part(count, columns).tightest()
        return not (sheet and sheet.fits)

    most_that_fit = bisect_left(range(1, rows), True, key=is_too_many)
    sheet = part(max(1, most_that_fit), columns).tightest()
    assert sheet
    return sheet


def _most_needed_first(view: View) -> list[int]:
    """The places of the lines. The whole comes before its parts, and each group's first line before any second."""
    seen: Counter[object] = Counter()

    def rank(line: Line) -> tuple[bool, int, int]:
        group = line.group.scope if line.group else tuple(c.text(line) for c in view.columns if c.is_heading)
        seen[group] += 1
        return line.is_minor, _DETAIL[line.group.level] if line.group else 0, seen[group]

    ranks = [rank(line) for line in view.lines]
    return sorted(range(len(ranks)), key=ranks.__getitem__)


def _only_in_the_file(whole: View, shown: View) -> str:
    rows = len(whole.lines) - len(shown.lines)
    columns = sum(not c.is_spare for c in whole.columns) - sum(not c.is_spare for c in shown.columns)
    more = [
        counted(number, f"more {noun}") for number, noun in ((rows, "row"), (columns, "column")) if number
    ]
    return f"The CSV file has what does not fit: {' and '.join(more)}." if more else ""


class _Part:
    """The rows and columns that are to be printed."""

    def __init__(self, view: View, caption: str) -> None:
        self.columns, self.texts, self.caption = view.columns, view.rows, caption
        self.headings = [place for place, column in enumerate(self.columns) if column.is_heading]
        self._labels = [frozenset(column) for column in zip(*self.texts, strict=True)]

    def sheet(self, size: Size, most_lines: int, shortest: int = 0) -> Sheet | None:
        """With the longest lines that the page's width allows. None if no length down to `shortest` does.

        As few headings as will do leave their columns for rows of their own.
        """
        for length in (length for length in _LENGTHS if length >= shortest):
            for depth in range(len(self.headings) + 1):
                sheet = self._laid_out(size, length, most_lines, self.headings[:depth])
                if sheet.width <= PAGE_POINTS:
                    return sheet
        return None

    def tightest(self) -> Sheet | None:
        """Each cell's figures are run together, unless that makes the table too wide."""
        return self.sheet(_SMALL, 1) or self.sheet(_SMALL, 2)

    def _laid_out(self, size: Size, length: int, most_lines: int, above: list[int]) -> Sheet:
        places = [place for place in range(len(self.columns)) if place not in above]
        by_column = {place: list(self._cells(place, length, most_lines)) for place in places}
        header = {place: _header(self.columns[place].header, by_column[place]) for place in places}
        rows = []
        for number, starts_group in enumerate(self._group_starts(above)):
            heading = ", ".join(self.texts[number][place] for place in above)
            is_new = above and not self._repeats(number, above[-1])
            cells = [by_column[place][number] for place in places]
            over = _lines(heading, _LENGTHS[0], _MOST_LINES) if is_new else []
            is_tall = max(map(len, cells)) >= _TALL_ROW
            is_stacked = most_lines == _MOST_LINES and "\n" in "".join(self.texts[number])
            rows.append(Row(cells, over, is_set_off=starts_group or is_tall or is_stacked))
        widths = [size.scale * _widest([header[place], *by_column[place]]) + _LEAST_GAP for place in places]
        width = max(sum(widths), size.scale * _widest([row.heading for row in rows]) + _LEAST_GAP)
        aligns = ["l" if self.columns[place].is_label else "r" for place in places]
        return Sheet(self.caption, size, aligns, list(header.values()), rows, width)

    def _repeats(self, number: int, place: int) -> bool:
        """Whether a row begins as the one before it does, up to and with a column."""
        return number > 0 and self.texts[number][: place + 1] == self.texts[number - 1][: place + 1]

    def _group_starts(self, above: list[int]) -> list[bool]:
        """By the last heading that some rows share, and at least by those that stand `above` the rows."""
        for place in reversed(self.headings):
            starts = [not self._repeats(number, place) for number in range(len(self.texts))]
            if place in above or not all(starts):
                return starts
        return [False] * len(self.texts)

    def _cells(self, place: int, length: int, most_lines: int) -> Iterator[list[str]]:
        column = self.columns[place]
        for number, row in enumerate(self.texts):
            text = row[place]
            if column.is_heading and self._repeats(number, place):
                yield [""]
            elif column.is_label:
                is_prose = len(text) > _LONGEST_NAME and " " in text
                if is_prose and len(text) > length * most_lines:
                    text = _without_a_common_start(text, self._labels[place], length * most_lines // 2)
                yield _lines(text, length, most_lines if is_prose else _MOST_LINES)
            else:
                parts = text.split("\n") if most_lines > 1 else [run_together(text)]
                yield [line for part in parts for line in _figure_lines(part, length)]


@lru_cache(maxsize=4096)
def _without_a_common_start(text: str, among: frozenset[str], longest: int) -> str:
    """Texts that begin alike for more than `longest` letters would look the same once their ends are gone."""
    words = text.split()
    common = max((common_start(words[:-1], other.split()) for other in among - {text}), default=0)
    if common < 2 or len(" ".join(words[:common])) <= longest:
        return text
    return " ".join([words[0], "...", *words[common:]])


@lru_cache(maxsize=4096)
def _figure_lines(text: str, length: int) -> list[str]:
    """A number or an interval is never broken, however narrow the column."""
    longest = max(len(word.rstrip()) for word in _BREAKS.split(text))
    return _lines(text, max(length, min(longest, _LONGEST_NAME)), _MOST_LINES)


def _header(text: str, cells: Sequence[list[str]]) -> list[str]:
    """No wider than its column's cells, or than its own longest word."""
    longest_word = min(max(len(word.rstrip()) for word in _BREAKS.split(text)), _LONGEST_WORD) or 1
    return _lines(text, max(longest_word, *(len(line) for cell in cells for line in cell)), _MOST_LINES)


@lru_cache(maxsize=4096)
def _lines(text: str, length: int, most: int) -> list[str]:
    """Only a very long word is broken. A text of more than `most` lines ends in dots."""
    lines = [""]
    for word in _BREAKS.split(" ".join(text[: 2 * length * (most + 1)].split())):
        pieces = [word]
        if len(word.rstrip()) > length + 2:
            pieces = textwrap.wrap(
                word, length, drop_whitespace=False, break_long_words=len(word) > _LONGEST_WORD
            )
        for piece in pieces:
            if lines[-1] and len((lines[-1] + piece).rstrip()) > length:
                lines.append("")
            lines[-1] += piece
    if len(lines) > most:
        lines[most - 1 :] = ["".join(lines[most - 1 :])[: length - 2].rstrip() + "..."]
    return [line.strip() for line in lines]


def _widest(cells: Sequence[list[str]]) -> float:
    return max((_points(line) for cell in cells for line in cell), default=0.0)


@lru_cache(maxsize=4096)
def _points(text: str) -> float:
    """Near the width in 8-point Computer Modern. A letter that pdfLaTeX lacks prints as its code point."""
    return sum(map(_letter_points, text))


def _letter_points(char: str) -> float:
    if char in " .,:;()'fijlrt-_I":
        return 3
    if char in "WMm%":
        return 8.8 if char == "W" else 7.4
    if char.isupper() or char in "w+−<>&#@≥≤≈":
        return 6.7
    return 36 if not char.isascii() and "pbchar" in latex(char) else 4.3
