"""Imports a review sheet whole, or refuses it if it would overwrite, withdraw or double a verdict unasked."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from pairbench.inputs.display import visible
from pairbench.store.imports.sheets import refusal
from pairbench.store.people.judged_runs import JudgedRuns
from pairbench.store.people.judgements import Judgement, add_judgements, history_of, person
from pairbench.store.people.verdict_sheet import SheetRow, VerdictSheet, read_verdict_sheet


@dataclass(frozen=True)
class ImportOptions:
    """The options of `pairbench review import`."""

    reviewer: str = ""
    replace: bool = False
    second_opinion: bool = False
    renamed_from: str = ""


@dataclass
class Imported:
    """`changes` names each stored verdict or note that was replaced."""

    added: int = 0
    withdrawn: int = 0
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_verdicts(
    runs: JudgedRuns, blocked: Collection[str], path: Path, options: ImportOptions
) -> Imported:
    """`blocked` has the keys of the runs that can be judged."""
    layout = runs.ledger.layout
    sheet = read_verdict_sheet(path, runs, blocked)
    file = os.path.relpath(path.resolve(), layout.root.resolve())
    done = Imported(warnings=sheet.warnings)

    def choose() -> list[Judgement]:
        plan = _Plan(runs, file, options, done)
        plan.take(sheet)
        if plan.problems:
            raise refusal(path, plan.problems)
        return plan.chosen

    add_judgements(layout, choose)
    return done


class _Plan:
    """Compares a sheet with the stored verdicts. `chosen` has the lines to store, if there are no `problems`."""

    def __init__(self, runs: JudgedRuns, file: str, options: ImportOptions, done: Imported) -> None:
        self._runs = runs
        self._file = file
        self._options = options
        self._done = done
        self._stored: dict[str, dict[str, Judgement]] = {}
        for (key, who), history in history_of(runs).items():
            self._stored.setdefault(key, {})[who] = history[-1]
        self._rows: dict[tuple[str, str], SheetRow] = {}
        self._added: list[tuple[SheetRow, Judgement]] = []
        self.chosen: list[Judgement] = []
        self.problems: list[str] = []

    def take(self, sheet: VerdictSheet) -> None:
        self.problems += sheet.problems
        # An empty row says nothing about a verdict that another row has, so the empty ones go last.
        for row in sorted(sheet.rows, key=lambda row: row.is_empty):
            try:
                self._take_row(row)
            except ValidationError as error:
                first = error.errors()[0]
                self.problems.append(f"{row.place}: {first['loc'][0]}: {first['msg']}")
            except ValueError as error:
                self.problems.append(f"{row.place}: {error}")
        self._check_for_doubles()
        if others := sorted({new.reviewer for _, new in self._added if self._is_someone_else(new)}):
            self._done.warnings.append(
                f"rows that name {', '.join(others)} were stored as theirs, and not as {self._options.reviewer}'s"
            )

    def _take_row(self, row: SheetRow) -> None:
        reviewer = self._reviewer_of(row)
        first = self._rows.setdefault((row.run_key, person(reviewer)), row)
        if first is not row:
            if not row.is_empty and (first.verdict, first.note) != (row.verdict, row.note):
                raise ValueError(f"{reviewer} gives this run another verdict on {first.place}")
            return
        old = self._on_run(row).get(person(reviewer))
        if row.is_empty and not (old and row.verdict_digest):
            self._warn_of_kept(row, reviewer)
            return
        if not reviewer:
            raise ValueError("names no reviewer; fill the column in, or give --reviewer")
        under_former_name = self._on_run(row).get(person(self._options.renamed_from))
        new = Judgement(
            run_key=row.run_key,
            reviewer=reviewer,
            verdict=row.verdict,
            note=_note(row, old or under_former_name),
            run_digest=self._runs.digest(row.run_key),
            sheet=self._file,
        )
        if old is None:
            self._add(row, new)
        elif _said(new) != _said(old):
            self._check_change(row, old, new)
            self._change(row, old, new)

    def _on_run(self, row: SheetRow) -> dict[str, Judgement]:
        return self._stored.get(row.run_key, {})

    def _reviewer_of(self, row: SheetRow) -> str:
        """A row that was emptied of its name too still stands for the verdict that it was exported with."""
        if row.is_empty and not row.reviewer:
            for old in self._on_run(row).values():
                if row.was_exported_with(old):
                    return old.reviewer
        return row.reviewer or self._options.reviewer

    def _is_someone_else(self, judgement: Judgement) -> bool:
        importer = person(self._options.reviewer)
        return bool(importer) and importer != person(judgement.reviewer)

    def _warn_of_kept(self, row: SheetRow, reviewer: str) -> None:
        for who, old in self._on_run(row).items():
            is_meant = who == person(reviewer) or (not reviewer and old.sheet == self._file)
            if old.verdict and is_meant:
                self._done.warnings.append(
                    f"{row.place}: {old.reviewer} has judged this run {old.verdict}, which stays; "
                    "to withdraw it, empty it in a new export"
                )

    def _add(self, row: SheetRow, new: Judgement) -> None:
        if not new.verdict:
            raise ValueError("has a note but no verdict")
        self._added.append((row, new))
        self.chosen.append(new)
        self._done.added += 1

    def _check_change(self, row: SheetRow, old: Judgement, new: Judgement) -> None:
        change = f"would change {_described(old, new)}"
        if self._is_someone_else(old):
            me = self._options.reviewer
            raise ValueError(
                f"{change}, but you are {me}. For a sheet of your own, export with --reviewer. "
                f"To change it for {old.reviewer}, import with --replace and no --reviewer"
            )
        is_current = row.was_exported_with(old)
        is_own_edit = is_current and bool(self._options.reviewer)
        keeps_verdict = new.verdict == old.verdict or (is_current and old.verdict is None)
        keeps_note = old.note in ("", new.note)
        if not (self._options.replace or is_own_edit or (keeps_verdict and keeps_note)):
            raise ValueError(f"{change}; if you mean to, add --replace")

    def _change(self, row: SheetRow, old: Judgement, new: Judgement) -> None:
        self.chosen.append(new)
        self._done.changes.append(f"{row.place}: changed {_described(old, new)}")
        if new.verdict and not old.verdict:
            self._added.append((row, new))
        if new.verdict:
            self._done.added += 1
        elif old.verdict:
            self._done.withdrawn += 1

    def _check_for_doubles(self) -> None:
        """A new verdict may be a stored one under another name, unless the sheet has a row for that one too."""
        overlaps: dict[tuple[str, str], list[tuple[SheetRow, Judgement, Judgement]]] = {}
        for row, new in self._added:
            for who, old in self._on_run(row).items():
                if old.verdict and not self._has_row(old):
                    overlaps.setdefault((who, person(new.reviewer)), []).append((row, old, new))
        renamed = person(self._options.renamed_from)
        for (who, _), overlap in overlaps.items():
            if who == renamed:
                self._move(overlap)
            elif not self._options.second_opinion:
                self._refuse_copies(overlap)

    def _has_row(self, old: Judgement) -> bool:
        row = self._rows.get(old.run_and_reviewer)
        return row is not None and bool(row.verdict or row.verdict_digest)

    def _move(self, overlap: list[tuple[SheetRow, Judgement, Judgement]]) -> None:
        for row, old, _ in overlap:
            self._change(row, old, old.model_copy(update={"verdict": None, "sheet": self._file}))

    def _refuse_copies(self, overlap: list[tuple[SheetRow, Judgement, Judgement]]) -> None:
        all_agree = all(old.verdict == new.verdict for _, old, new in overlap)
        for row, old, new in overlap:
            if row.was_exported_with(old):
                sign = "was exported with"
            elif old.sheet == self._file:
                sign = "is in the file that gave"
            elif all_agree or (old.note and _said(old) == _said(new)):
                sign = "repeats"
            else:
                continue
            self.problems.append(
                f"{row.place}: {new.reviewer}'s row {sign} {old.reviewer}'s verdict. If they are two people, "
                f"add --second-opinion. If the name was corrected, add --renamed-from {old.reviewer!r}"
            )


def _note(row: SheetRow, old: Judgement | None) -> str:
    """An empty cell erases a note only in a row that was exported with a verdict."""
    if old is None:
        return row.note or ""
    if row.note is None or not (row.note or row.verdict_digest):
        return old.note
    # An export writes out control characters, which is no edit.
    return old.note if visible(row.note) == visible(old.note) else row.note


def _said(judgement: Judgement) -> tuple[str | None, str]:
    return judgement.verdict, judgement.note


def _described(old: Judgement, new: Judgement) -> str:
    parts = []
    if old.verdict != new.verdict:
        parts.append(f"verdict from {old.verdict or 'withdrawn'} to {new.verdict or 'withdrawn'}")
    if old.note != new.note:
        parts.append(f"note from {old.note[:200]!r} to {new.note[:200]!r}")
    return f"{old.reviewer}'s {' and '.join(parts)} on {old.run_key}"
