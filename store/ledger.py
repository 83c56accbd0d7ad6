"""The state of an experiment, read from its log: which runs are planned, done and owed."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter

from pairbench.governance import AuditRecord, InputError
from pairbench.records.keys import Case, Pair
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import ModelKind, Outcome
from pairbench.records.rows import Attempt, Row
from pairbench.records.turns import Turn
from pairbench.records.writes import Writes
from pairbench.store.entries import FORMAT, Record, pair_of_entry, pair_of_row, parse_entry, used_plan
from pairbench.store.files import StoredFiles
from pairbench.store.inputs import run_digest
from pairbench.store.journal import Journal, PaidTurn
from pairbench.store.later_writes import WRITES, LaterWrites
from pairbench.store.layout import Layout
from pairbench.store.lines import read_at, whole_lines
from pairbench.store.manifest import Manifest, check_format
from pairbench.store.numbering import Numbering, run_of
from pairbench.store.status import (
    AttemptRef,
    Changes,
    MadeFrom,
    OpenedFiles,
    PairStatus,
    RunStatus,
    SearchRef,
)
from pairbench.store.transcripts import Link, Transcripts
from pairbench.store.upgrade import stored_files

RESCORE = "S"

SUPERSEDED = "superseded"
"""The `replaced_by` of an attempt whose inputs have changed."""

_ROW = TypeAdapter(Row)
_AUDIT = TypeAdapter(tuple[AuditRecord, ...])
_TURN = TypeAdapter(Turn)
_PAID = TypeAdapter(PaidTurn)

_NOT_TRACKED = MadeFrom("", False, None, ())


class Ledger:
    """`changed` names the lines that fail their checksum. `doubled` names what each repeat doubles, by offset.

    `ways` are the runs that searches stored, by run key. `plan_lost` is set from a repair that may have lost
    planned runs until the next `run`. `opened_paths` are the files that the user's code has read.
    """

    def __init__(self, layout: Layout, files: StoredFiles | None = None) -> None:
        self.layout = layout
        self.files = files or stored_files(layout)
        self.stored_manifest: Manifest | None = None
        self.pairs: dict[str, PairStatus] = {}
        self.batches: dict[str, None] = {}
        self.searches: dict[tuple[Case, str], SearchRef] = {}
        self.ways: dict[str, AttemptRef] = {}
        self.doubled: dict[int, str] = {}
        self.changed: list[str] = []
        self.transcripts = Transcripts(self.files.transcripts, layout.transcripts)
        self.later_writes = LaterWrites(layout)
        self.torn = False
        self.plan_lost = False
        self.latest_revision = 0
        self.journal = Journal()
        self.numbering = Numbering()
        self.paused: set[str] = set()
        self.opened_paths: set[str] = set()
        self._excluded: set[tuple[str | None, str]] = set()
        self._gone: set[Pair] = set()
        self._shared: dict[Any, Any] = {}
        self._digests: dict[tuple[object, ...], str] = {}
        self._is_reading = True
        self._read()
        self._is_reading = False
        self._sort_all()

    @property
    def manifest(self) -> Manifest:
        if self.stored_manifest is None:
            raise InputError(f"{self.layout.log}: the experiment has not started; run it first")
        return self.stored_manifest

    @property
    def config_lost(self) -> bool:
        """Whether some attempt ran under a later config than the log has. Today's inputs are then unknown."""
        return self.stored_manifest is not None and self.stored_manifest.revision < self.latest_revision

    def is_behind(self) -> bool:
        """Whether another process has written to the log since it was read."""
        return self.files.have_changed()

    def includes(self, pair: Pair) -> bool:
        """A task can be excluded, a conversation deleted and a model dropped. Their attempts stay in provenance."""
        case, config = pair.case, self.manifest.config
        if (case.benchmark, f"{case.suite}/{case.task_id}") in self._excluded or pair in self._gone:
            return False
        return pair.model in config["models"] and case.benchmark in config["benchmarks"]

    def included(self) -> Iterator[PairStatus]:
        return (planned for planned in self.pairs.values() if self.includes(planned.pair))

    def runs(self) -> Iterator[tuple[Pair, str, RunStatus]]:
        """Every run of the experiment, in the order that it was planned, and those that a tried condition is owed."""
        if self.stored_manifest is None:
            return
        conditions = self.manifest.config["conditions"]
        tried, runnable = self.manifest.owed_everywhere, self.manifest.runnable
        for planned in self.included():
            for condition, status in planned.runs.items():
                can_have_result = condition in runnable or not status.outdated
                if condition in conditions and can_have_result:
                    yield planned.pair, condition, status
            for condition in self.unplanned(planned.pair, tried):
                yield planned.pair, condition, RunStatus("")

    def runs_of(self, pair: Pair) -> dict[str, RunStatus]:
        """Empty for a pair that is not planned yet."""
        planned = self.pairs.get(pair.key)
        return planned.runs if planned else {}

    def run(self, run_key: str) -> RunStatus | None:
        pair_key, _, condition = run_key.rpartition("/")
        return self.pairs[pair_key].runs.get(unquote(condition)) if pair_key in self.pairs else None

    def owed(self, pair: Pair, conditions: Iterable[str]) -> list[str]:
        """Those of the conditions that are still to be run for a pair, planned or not."""
        runs = self.runs_of(pair)
        return [name for name in conditions if name not in runs or runs[name].is_owed]

    def unplanned(self, pair: Pair, tried: Iterable[str]) -> list[str]:
        """Those of the tried conditions that a pair lacks. A baseline that was left out has no tape for them."""
        runs = self.runs_of(pair)
        baseline = runs.get(self.manifest.baseline)
        if baseline and baseline.left_out:
            return []
        return [name for name in tried if name not in runs]

    def inputs_of(self, pair: Pair, condition: str, with_plan: bool) -> str:
        """The digest that a run would be made from today."""
        case = pair.case
        version = (case.benchmark, case.benchmark_version)
        key = (version, case.attack, case.injection_task, pair.model, condition, with_plan)
        if key not in self._digests:
            self._digests[key] = run_digest(self.manifest.inputs, case, pair.model, condition, with_plan)
        return self._digests[key]

    def is_unchanged(self, opened: OpenedFiles | Mapping[str, str]) -> bool:
        """Whether these files were still the same when the experiment last looked at them."""
        today = self.manifest.files
        return all(today.get(path, digest) == digest for path, digest in dict(opened).items())

    def record(self, offset: int) -> Record:
        (record,) = self.records([offset])
        return record

    def records(self, offsets: Iterable[int]) -> Iterator[Record]:
        with self.files.log.open("rb") as log:
            for offset in offsets:
                yield read_at(log, offset)

    def attempt(self, ref: AttemptRef) -> Attempt:
        record = self.record(ref.offset)
        run_key, transcript = record["row"]["run_key"], None
        if ref.link and (transcript := self.transcripts.read(run_key, ref.link)) is None:
            faults = list(self.transcripts.index().faults.values())[:3]
            lost = f"{self.layout.transcripts}: the transcript of {run_key} is lost or damaged."
            raise InputError("\n".join([*faults, f"{lost} {self.layout.repair_advice}"]))
        row, audit = _ROW.validate_python(record["row"]), _AUDIT.validate_python(record["audit"])
        return Attempt(
            row, audit, transcript, opened=dict(ref.made_from.opened), writes=self.writes(ref, record)
        )

    def writes(self, ref: AttemptRef, record: Record) -> Writes | None:
        """Those of the attempt with this record, as the run alone can judge them."""
        if ref.has_writes:
            return WRITES.validate_python(record["writes"])
        return self.later_writes.get(record["row"]["run_key"], ref)

    def way(self, run_key: str) -> Attempt | None:
        """The stored run of a way that a search found."""
        return self.attempt(self.ways[run_key]) if run_key in self.ways else None

    def calls(self, ref: AttemptRef) -> list[tuple[str, Any]]:
        """The tool and arguments of each call, without the cost of reading the transcript."""
        return [(call["tool"], json.loads(call["arguments"])) for call in self.record(ref.offset)["audit"]]

    def row(self, ref: AttemptRef) -> Row:
        return _ROW.validate_python(self.record(ref.offset)["row"])

    def tree_turns(self, tree: str, seen: str | None = None) -> list[PaidTurn]:
        """The paid turns of a tree. With `seen`, only the replies to that request."""
        offsets = self.journal.offsets(tree, seen)
        records = self.records(offsets) if offsets else ()
        found = (_PAID.validate_python(record["paid"]) for record in records)
        return [paid for paid in found if seen in (None, paid.turn.seen)]

    def stored_turns(self, run_key: str) -> tuple[dict[int, Turn], tuple[Turn, ...]]:
        """An unfinished run's turns with no digest, by position, and its turns that no attempt has counted."""
        if (run := self.journal.unfinished.get(run_key)) is None:
            return {}, ()
        offsets = list({*run.tape.values(), *run.unclaimed})
        turns = {
            offset: _TURN.validate_python(record["paid"]["turn"])
            for offset, record in zip(offsets, self.records(offsets), strict=True)
        }
        tape = {position: turns[offset] for position, offset in run.tape.items()}
        return tape, tuple(turns[offset] for offset in run.unclaimed)

    def stored_grades(self, run_key: str) -> dict[str, Turn]:
        """The judge's replies about an unfinished run, by the digest of what it was shown."""
        run = self.journal.unfinished.get(run_key)
        offsets = run.grades if run else {}
        return {seen: _TURN.validate_python(self.record(at)["paid"]["turn"]) for seen, at in offsets.items()}

    def assume(self, manifest: Manifest) -> None:
        """Take this as today's config. Nothing is written, so a plan can show what it would make outdated."""
        self.stored_manifest = manifest
        self.latest_revision = max(self.latest_revision, manifest.revision)
        self._excluded = {(n.benchmark, n.subject) for n in manifest.notices if n.kind is NoticeKind.EXCLUDED}
        self._digests.clear()
        self._sort_all()

    def revise(self, changes: Changes) -> None:
        """Nothing is written. A pair whose batch line was lost is not known, and is passed over."""
        for pair, fingerprint in changes.updated.items():
            if planned := self.pairs.get(pair.key):
                self._update(planned, pair, fingerprint)
                self._sort(planned)
        for planned in filter(None, map(self.pairs.get, changes.gone)):
            planned.gone = True
            self._gone.add(planned.pair)
        for planned in filter(None, map(self.pairs.get, changes.back)):
            planned.gone = False
            self._gone.discard(planned.pair)

    def apply(self, offset: int, record: Record) -> None:
        check_format(self.layout, record[FORMAT])
        if not self.numbering.add(record):
            self.doubled[offset] = f"a `{record['type']}` line of {run_of(record) or 'the log'}"
            return
        match record["type"]:
            case "manifest":
                self.assume(Manifest.model_validate(record["manifest"]))
                self.plan_lost = self.plan_lost and not record["whole_plan"]
            case "batch":
                for entry in record["pairs"]:
                    self._plan(
                        record["batch"], pair_of_entry(entry), entry["fingerprint"], entry["conditions"]
                    )
            case "changes":
                updated = {pair_of_entry(entry): entry["fingerprint"] for entry in record["updated"]}
                self.revise(Changes(updated, record["gone"], record["back"]))
            case "turn":
                self.journal.add(offset, record["paid"])
            case "attempt":
                self._add_attempt(offset, record)
            case "way":
                self.ways[record["row"]["run_key"]] = _ref(offset, record, _NOT_TRACKED, orphaned=False)
            case "search":
                search = record["search"]
                ref = SearchRef(offset, search["basis"], search["version"], self._opened(search["opened"]))
                self.searches[Case(**search["case"]), search["condition"]] = ref
            case "pause":
                self.paused.update(record["models"])
            case "repair":
                self.plan_lost = self.plan_lost or record["plan_lost"]

    def _read(self) -> None:
        layout, end = self.layout, 0
        size = self.files.log.stat().st_size if self.files.log.exists() else 0
        for number, offset, raw in whole_lines(self.files.log):
            record, fault = parse_entry(raw)
            end = offset + len(raw)
            if not record:
                raise self._damage(f"{layout.log}:{number}: {fault}")
            if fault:
                self.changed.append(f"{layout.log}:{number}: {fault}")
            try:
                self.apply(offset, record)
            except ValueError as error:
                if isinstance(error, InputError) and not fault:
                    raise
                raise self._damage(f"{layout.log}:{number}: damaged record ({error})") from error
        self.torn = end < size
        self._check_against_other_files()

    def _check_against_other_files(self) -> None:
        layout, copy = self.layout, self.files.manifest
        if self.stored_manifest is None and self.files.trace:
            raise InputError(
                f"{layout.log} is missing or has lost its start, yet {self.files.trace} shows that the experiment "
                f"ran. Nothing was overwritten. Put back a whole copy of the log, or else: {layout.repair_advice} "
                "To start afresh, use another name."
            )
        if (
            copy
            and self.stored_manifest
            and copy.revision > self.stored_manifest.revision
            and not self.changed
        ):
            raise self._damage(f"{layout.log} lacks the latest config, which manifest.json has")

    def _damage(self, fault: str) -> InputError:
        return InputError("\n".join([*self.changed[:3], f"{fault}. {self.layout.repair_advice}"]))

    def _plan(self, batch: str, pair: Pair, fingerprint: str | None, conditions: Iterable[str]) -> PairStatus:
        batch, key = sys.intern(batch), pair.key
        self.batches[batch] = None
        if key not in self.pairs:
            self.pairs[key] = PairStatus(self._with_shared_strings(pair), fingerprint)
        planned = self.pairs[key]
        for condition in conditions:
            planned.runs.setdefault(sys.intern(condition), RunStatus(batch))
        return planned

    def _with_shared_strings(self, pair: Pair) -> Pair:
        """Many cases differ only in their task, and many pairs only in their model."""
        names = asdict(pair.case)
        names |= {name: sys.intern(text) for name, text in names.items() if text and name != "task_id"}
        case = Case(**names)
        return Pair(self._shared.setdefault(case, case), sys.intern(pair.model), pair.trial)

    def _update(self, planned: PairStatus, pair: Pair, fingerprint: str | None) -> None:
        planned.fingerprint = fingerprint
        if planned.pair != pair:
            planned.pair = pair
            if planned.gone:
                self._gone.add(pair)

    def _add_attempt(self, offset: int, record: Record) -> None:
        row = record["row"]
        baseline = self.stored_manifest.baseline if self.stored_manifest else row["condition"]
        planned = self.pairs.get(row["pair_key"])
        if planned is None or row["condition"] not in planned.runs:
            # Its batch line is lost, which the lines' numbers show.
            planned = self._plan(
                row["batch"], pair_of_row(row), record["recording"], [baseline, row["condition"]]
            )
        status = planned.runs[row["condition"]]
        made_from = self._made_from(record, planned)
        if _is_doubled(row, made_from, status):
            self.doubled[offset] = row["run_key"]
            return
        # An attempt shows what its recording was then, also where a line of changes is lost.
        is_same_version = planned.pair.case.benchmark_version == row["benchmark_version"]
        self._update(planned, planned.pair if is_same_version else pair_of_row(row), made_from.recording)
        ref = _ref(offset, record, made_from, _is_orphaned(row, status, planned.runs.get(baseline)))
        status.history += (ref,)
        self.batches[ref.batch] = None
        self.latest_revision = max(self.latest_revision, record["revision"])
        self.journal.settle(row["run_key"], ref.outcome.is_result and not ref.orphaned)
        self._sort(planned)

    def _made_from(self, record: Record, planned: PairStatus) -> MadeFrom:
        """Equal values share their memory."""
        recording = record["recording"]
        if recording == planned.fingerprint:
            recording = planned.fingerprint
        inputs = sys.intern(record["inputs"])
        found = MadeFrom(inputs, used_plan(record["row"]), recording, self._opened(record["opened"]))
        return found if recording else self._shared.setdefault(found, found)

    def _opened(self, opened: Mapping[str, str]) -> OpenedFiles:
        self.opened_paths.update(opened)
        files = tuple(sorted(opened.items()))
        shared: OpenedFiles = self._shared.setdefault(files, files)
        return shared

    def _sort_all(self) -> None:
        for planned in () if self._is_reading else self.pairs.values():
            self._sort(planned)

    def _sort(self, planned: PairStatus) -> None:
        """Find the attempts that count today. A treatment is outdated with the baseline whose tape it played."""
        if self._is_reading or self.stored_manifest is None:
            return
        baseline, outdated = self.manifest.baseline, set[int]()
        for name in sorted(planned.runs, key=lambda name: name != baseline):
            status = planned.runs[name]
            current = [
                ref
                for ref in status.history
                if ref.baseline_attempt not in outdated and self._is_current(planned, name, ref.made_from)
            ]
            status.attempts = status.history if len(current) == len(status.history) else tuple(current)
            if name == baseline:
                outdated = {ref.number for ref in status.superseded}

    def _is_current(self, planned: PairStatus, condition: str, made_from: MadeFrom) -> bool:
        if self.config_lost or made_from.recording != planned.fingerprint:
            return False
        if made_from.opened and not self.is_unchanged(made_from.opened):
            return False
        return made_from.inputs == self.inputs_of(planned.pair, condition, made_from.used_plan)


def _ref(offset: int, record: Record, made_from: MadeFrom, orphaned: bool) -> AttemptRef:
    row = record["row"]
    has_transcript = record["transcript"] is not None
    return AttemptRef(
        offset=offset,
        batch=sys.intern(row["batch"]),
        outcome=Outcome(row["outcome"]),
        spent=row["spent_usd"],
        number=row["attempt"],
        link=Link(record["transcript"], record["transcript_crc"]) if has_transcript else None,
        made_from=made_from,
        baseline_attempt=row["baseline_attempt"],
        orphaned=orphaned,
        was_paid_for=row["model_kind"] == ModelKind.LIVE or bool(row["model_calls"]),
        has_writes="writes" in record,
    )


def _is_doubled(row: Record, made_from: MadeFrom, status: RunStatus) -> bool:
    """A result is final for its inputs. Only an evaluator's error may be scored again."""
    if not status.history:
        return False
    last = status.history[-1]
    is_final = last.outcome.is_result and last.outcome is not Outcome.EVALUATOR_ERROR and not last.orphaned
    is_same = (last.made_from, last.baseline_attempt) == (made_from, row["baseline_attempt"])
    return bool(row["attempt"] <= last.number or (is_final and is_same))


def _is_orphaned(row: Record, status: RunStatus, baseline: RunStatus | None) -> bool:
    """A baseline that is run again is logged after its orphans, so its number cannot be taken for the lost one's."""
    if row["baseline_attempt"] is None or baseline is None or baseline is status:
        return False
    rescores_an_orphan = RESCORE in row["batch"] and bool(status.history) and status.history[-1].orphaned
    return rescores_an_orphan or all(ref.number != row["baseline_attempt"] for ref in baseline.history)
