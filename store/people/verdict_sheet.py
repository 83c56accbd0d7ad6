"""The columns of a review sheet, and the reading of its rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pairbench.inputs.display import visible
from pairbench.inputs.errors import unknown
from pairbench.store.imports.sheets import read_sheet, word
from pairbench.store.people.judged_runs import JudgedRuns, short_digest
from pairbench.store.people.judgements import Judgement, Label

COLUMNS = ("group", "position", "run_key", "reviewer", "verdict", "note")
RUN_COLUMNS = ("baseline_outcome", "outcome", "block_cause", "block_rule", "block_tool", "arguments")
DIGEST_COLUMNS = ("run_digest", "verdict_digest")


@dataclass(frozen=True)
class SheetRow:
    """`verdict_digest` is that of the verdict that the row was exported with. `note` is None with no such column."""

    place: str
    run_key: str
    reviewer: str
    verdict: Label | None
    note: str | None
    verdict_digest: str

    @property
    def is_empty(self) -> bool:
        return not (self.verdict or self.note)

    def was_exported_with(self, judgement: Judgement) -> bool:
        return self.verdict_digest == verdict_digest(judgement)


@dataclass
class VerdictSheet:
    """`problems` has the rows that cannot be taken, which stop the import."""

    rows: list[SheetRow] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def verdict_digest(judgement: Judgement) -> str:
    return short_digest([judgement.run_and_reviewer[1], judgement.verdict, judgement.note])


def read_verdict_sheet(path: Path, runs: JudgedRuns, blocked: Collection[str]) -> VerdictSheet:
    """`blocked` has the keys of the runs that can be judged."""
    file = read_sheet(path, ("run_key", "verdict"))
    lines = list(file.rows)
    sheet = VerdictSheet(warnings=list(_column_warnings(file.header, lines)))
    # An export writes out the control characters in a key.
    stored_keys = {visible(key): key for key in blocked}
    for place, values in lines:
        cells = {name: str(value) for name, value in values.items()}
        key = cells.get("run_key", "")
        key = stored_keys.get(key, key)
        try:
            row = SheetRow(
                place=place,
                run_key=runs.current_key(key),
                reviewer=cells.get("reviewer", ""),
                verdict=_label(cells.get("verdict", "")),
                note=cells.get("note", "") if "note" in file.header else None,
                verdict_digest=cells.get("verdict_digest", "").lower(),
            )
        except ValueError as error:
            sheet.problems.append(f"{place}: {error}")
            continue
        problem = _why_not_judged(key, cells.get("run_digest", "").lower(), runs, blocked)
        if problem is None:
            sheet.rows.append(row)
        elif not row.is_empty:
            sheet.problems.append(f"{place}: {problem}")
    return sheet


def _label(cell: str) -> Label | None:
    labels = [label.value for label in Label]
    name = word(cell)
    if name and name not in labels:
        raise ValueError(unknown("verdict", name[:60], labels))
    return Label(name) if name else None


def _why_not_judged(key: str, seen: str, runs: JudgedRuns, blocked: Collection[str]) -> str | None:
    """`seen` is the row's `run_digest`, which a sheet made by hand lacks."""
    if runs.current_key(key) not in blocked:
        return f"{key[:200]!r} is not a blocked run of this experiment"
    digest = runs.digest(key)
    if digest is None:
        return f"the transcript of {key} is lost or damaged. {runs.ledger.layout.repair_advice}"
    if seen and seen != digest:
        return f"{key} has changed since the export; delete the row, and judge the run in a new export"
    if not seen and runs.has_changed(key):
        return f"{key} has changed, and the row has no run_digest to say what was judged; use a new export"
    return None


def _column_warnings(header: list[str], lines: list[tuple[str, dict[str, Any]]]) -> Iterator[str]:
    if "note" not in header:
        yield "the sheet has no column 'note', so the stored notes stay as they are"
    filled = {name for _, cells in lines for name in cells}
    for name in sorted(filled.difference(COLUMNS, RUN_COLUMNS, DIGEST_COLUMNS)):
        yield f"the column {name[:60]!r} was not read" if name else "a column with no heading was not read"
