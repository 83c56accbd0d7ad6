"""Reads a table that a person or a spreadsheet saved, and remembers the line of each row."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pairbench.inputs.display import unbroken
from pairbench.inputs.documents import read_text
from pairbench.inputs.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_SHOWN = 15


@dataclass(frozen=True)
class Sheet:
    """`rows` gives each row's place, such as `line 7`, and its cells. An empty cell is left out."""

    header: list[str]
    rows: Iterator[tuple[str, dict[str, Any]]]
    separator: str | None = None


def word(text: str) -> str:
    """`Task ID`, `task-id` and `task_id` are one word."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def refusal(path: Path, problems: Sequence[str]) -> InputError:
    more = [f"and {len(problems) - _SHOWN:,} more"] if len(problems) > _SHOWN else []
    return InputError(
        "\n  ".join([f"{path}: nothing was imported:", *map(unbroken, problems[:_SHOWN]), *more])
    )


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save the workbook as CSV first")
    sheet = _parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _csv(path, required)
    if absent := [name for name in required if name not in sheet.header]:
        raise InputError(f"{path}: has no column {', '.join(absent)}; it needs {', '.join(required)}")
    if twice := {name for name in sheet.header if name and sheet.header.count(name) > 1}:
        raise InputError(f"{path}: has the column {min(twice)} twice")
    return sheet


def _parquet(path: Path) -> Sheet:
    try:
        file = pq.ParquetFile(path)
        if file.metadata.num_rows > MAX_ROWS:
            raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
        table = file.read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from error
    header = [word(name) for name in table.column_names]
    records = (row for batch in table.rename_columns(header).to_batches(10_000) for row in batch.to_pylist())
    cells = (
        {name: value for name, value in row.items() if value == value and value not in (None, "")}
        for row in records
    )
    return Sheet(header, ((f"row {number}", row) for number, row in enumerate(cells, 1) if row))


def _csv(path: Path, required: Sequence[str]) -> Sheet:
    """The header is the line near the top that, under some separator, has most of the required names."""
    text = read_text(path, MAX_BYTES)
    csv.field_size_limit(MAX_BYTES)
    file = io.StringIO(text)
    candidates = [
        (number, separator, [word(cell.strip().strip('"')) for cell in line.split(separator)])
        for number, line in enumerate(islice(file, TITLE_LINES), 1)
        for separator in _SEPARATORS
    ]
    if not candidates:
        raise InputError(f"{path}: is empty")
    start, separator, _ = max(candidates, key=lambda found: len(set(required).intersection(found[2])))

    def from_the_top() -> Sheet:
        file.seek(0)
        records = _records(path, islice(file, start - 1, None), separator, start)
        header = [word(name) for name in next(records)[1]]
        return Sheet(header, _rows(path, records, header), separator)

    # A title, an empty line or a line break in a cell is no row, so a file near the limit is counted first.
    if text.count("\n") > MAX_ROWS and next(islice(from_the_top().rows, MAX_ROWS, None), None):
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    return from_the_top()


def _records(path: Path, lines: Iterator[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), start
    try:
        for cells in reader:
            yield number, [_unguarded(cell.strip()) for cell in cells]
            number = start + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}: line {number}: not valid CSV ({error}); is a quote left open?") from error


def _rows(
    path: Path, records: Iterator[tuple[int, list[str]]], header: list[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, cells in records:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}: line {number}: more cells than the header has; is a separator not quoted?"
            )
        if any(cells) and not (word(cells[0]) == header[0] and list(map(word, cells)) == header):
            yield f"line {number}", {name: cell for name, cell in zip(header, cells, strict=False) if cell}


def _unguarded(cell: str) -> str:
    """Our own files put an apostrophe before text that a spreadsheet would run as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
