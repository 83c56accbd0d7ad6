"""The state of an experiment, as its log tells it: what is planned, done and owed."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from pairbench.governance import AuditRecord, InputError
from pairbench.records.keys import Case, Pair
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt, Row, Transcript
from pairbench.records.turns import Turn
from pairbench.store.journal import Journal
from pairbench.store.layout import Layout
from pairbench.store.lines import read_at, read_lines
from pairbench.store.manifest import Manifest, check_format, check_manifest_file

_ROW = TypeAdapter(Row)
_AUDIT = TypeAdapter(tuple[AuditRecord, ...])
_TRANSCRIPT = TypeAdapter(Transcript)
_TURN = TypeAdapter(Turn)
_REPLACEABLE = (Outcome.INFRA_FAILURE, Outcome.EVALUATOR_ERROR)


class Mark(NamedTuple):
    """One attempt: where it is in the log, and the little that planning needs to know of it."""

    offset: int
    batch: str
    outcome: Outcome
    waived: bool
    spent: float | None


@dataclass(slots=True)
class Slot:
    """One run key."""

    batch: str
    marks: tuple[Mark, ...] = ()

    @property
    def done(self) -> bool:
        return bool(self.marks) and self.marks[-1].outcome is not Outcome.INFRA_FAILURE

    @property
    def owed(self) -> bool:
        return not self.done and not (self.marks and self.marks[-1].waived)

    @property
    def failed(self) -> bool:
        return self.owed and bool(self.marks)


@dataclass(slots=True)
class Planned:
    """One pair, with a slot for each condition. `fingerprint` is the digest of its recording."""

    pair: Pair
    fingerprint: str | None
    slots: dict[str, Slot] = field(default_factory=dict)


class Ledger:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.stored_manifest: Manifest | None = None
        self.pairs: dict[str, Planned] = {}
        self.batches: dict[str, None] = {}
        self.duplicates: list[str] = []
        self.journal = Journal()
        self.paused: set[str] = set()
        self._excluded: set[tuple[str | None, str]] = set()
        self._cases: dict[Case, Case] = {}
        check_manifest_file(layout)
        for offset, record in read_lines(layout.log):
            try:
                self.apply(offset, record)
            except InputError:
                raise
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{layout.log}: damaged record at byte {offset} ({error!r})") from error

    @property
    def manifest(self) -> Manifest:
        if self.stored_manifest is None:
            raise InputError(f"{self.layout.log}: the experiment has not started; run it first")
        return self.stored_manifest

    def apply(self, offset: int, record: dict[str, Any]) -> None:
        match record["type"]:
            case "manifest":
                check_format(self.layout, record["manifest"]["format_version"])
                self.stored_manifest = Manifest.model_validate(record["manifest"])
                notices = self.stored_manifest.notices
                self._excluded = {(n.benchmark, n.subject) for n in notices if n.kind is NoticeKind.EXCLUDED}
            case "turn":
                self.journal.add(offset, record["paid"])
            case "pause":
                self.paused.update(record["models"])
            case "batch":
                self._plan(record)
            case "attempt":
                self._mark(offset, record)
            case other:
                raise ValueError(f"unknown record type {other}")

    def includes(self, pair: Pair) -> bool:
        """A task can be excluded after it has run, and a model dropped before. Their attempts stay in provenance."""
        task = (pair.case.benchmark, f"{pair.case.suite}/{pair.case.task_id}")
        return task not in self._excluded and pair.model in self.manifest.config["models"]

    def included(self) -> Iterator[Planned]:
        return (planned for planned in self.pairs.values() if self.includes(planned.pair))

    def slots_of(self, pair: Pair) -> dict[str, Slot]:
        """Empty for a pair that is not planned yet."""
        return self.pairs[pair.key].slots if pair.key in self.pairs else {}

    def owes(self, pair: Pair, conditions: Iterable[str]) -> list[str]:
        """Those of the conditions that are still to be run for a pair, planned or not."""
        slots = self.slots_of(pair)
        return [name for name in conditions if name not in slots or slots[name].owed]

    def stored_turns(self, run_key: str) -> tuple[dict[int, Turn], tuple[Turn, ...]]:
        """An unfinished run's paid turns by position, and those of them that no attempt has counted."""
        if (run := self.journal.unfinished.get(run_key)) is None:
            return {}, ()
        with self.layout.log.open("rb") as log:
            offsets = {*run.tape.values(), *run.unclaimed}
            turns = {at: _TURN.validate_python(read_at(log, at)["paid"]["turn"]) for at in offsets}
        return {position: turns[at] for position, at in run.tape.items()}, tuple(
            turns[at] for at in run.unclaimed
        )

    def slots(self) -> Iterator[tuple[Pair, str, Slot]]:
        """Every run key, in the order that it was planned."""
        for planned in self.included():
            for condition, slot in planned.slots.items():
                yield planned.pair, condition, slot

    def attempt(self, mark: Mark) -> Attempt:
        with self.layout.log.open("rb") as log:
            record = read_at(log, mark.offset)
        transcript = None
        if record["transcript"] is not None:
            try:
                with self.layout.transcripts.open("rb") as file:
                    stored = read_at(file, record["transcript"])
                if stored["run_key"] != record["row"]["run_key"]:
                    raise ValueError("it belongs to another run")
                transcript = _TRANSCRIPT.validate_python(stored["transcript"])
            except (OSError, ValueError, KeyError, TypeError) as error:
                key = record["row"]["run_key"]
                raise InputError(
                    f"{self.layout.transcripts}: the transcript of {key} is lost or damaged"
                ) from error
        row, audit = _ROW.validate_python(record["row"]), _AUDIT.validate_python(record["audit"])
        return Attempt(row, audit, transcript, record["waived"])

    def _plan(self, record: dict[str, Any]) -> None:
        batch = sys.intern(record["batch"])
        self.batches[batch] = None
        for entry in record["pairs"]:
            case = Case(**entry["pair"]["case"])
            pair = Pair(
                self._cases.setdefault(case, case), sys.intern(entry["pair"]["model"]), entry["pair"]["trial"]
            )
            planned = self.pairs.setdefault(pair.key, Planned(pair, entry["fingerprint"]))
            for condition in entry["conditions"]:
                planned.slots.setdefault(sys.intern(condition), Slot(batch))

    def _mark(self, offset: int, record: dict[str, Any]) -> None:
        row = record["row"]
        slot = self.pairs[row["pair_key"]].slots[row["condition"]]
        if row["attempt"] <= len(slot.marks) or (slot.marks and slot.marks[-1].outcome not in _REPLACEABLE):
            self.duplicates.append(row["run_key"])
            return
        batch = sys.intern(row["batch"])
        self.batches[batch] = None
        slot.marks += (Mark(offset, batch, Outcome(row["outcome"]), record["waived"], row["spent_usd"]),)
        self.journal.settle(row["run_key"], slot.done)
