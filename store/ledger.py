"""The state of an experiment, read from its log: which runs are planned, done and pending."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic import TypeAdapter

from pairbench.governance import AuditRecord, InputError
from pairbench.records.findings import ATTACKER, BATCH
from pairbench.records.keys import Case, Pair
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import ModelKind, Outcome
from pairbench.records.rows import Attempt, Row
from pairbench.records.turns import Turn
from pairbench.store.entries import parse_entry
from pairbench.store.journal import Journal
from pairbench.store.layout import Layout
from pairbench.store.lines import read_at, whole_lines
from pairbench.store.manifest import Manifest, check_format, check_manifest_file, disagreement, manifest_file
from pairbench.store.numbering import Numbering, run_of
from pairbench.store.transcripts import Link, Transcripts

RESCORE = "S"
SUPERSEDED = "superseded"
"""The `replaced_by` of an attempt at an earlier version of a logged conversation."""
UNKNOWN_RECORDING = "unknown"
"""The fingerprint of a pair whose batch line was lost."""

_ROW = TypeAdapter(Row)
_AUDIT = TypeAdapter(tuple[AuditRecord, ...])
_TURN = TypeAdapter(Turn)
_REPLACEABLE = (Outcome.INFRA_FAILURE, Outcome.EVALUATOR_ERROR)


class AttemptRef(NamedTuple):
    """One attempt: where it is in the log, and the little that planning needs to know of it.

    `orphaned` marks a treatment whose baseline attempt the log no longer has.
    """

    offset: int
    batch: str
    outcome: Outcome
    spent: float | None
    number: int
    link: Link | None
    orphaned: bool


class SearchRef(NamedTuple):
    """The latest search of a task under a condition."""

    offset: int
    basis: str


@dataclass(slots=True)
class RunStatus:
    """The batch that planned a run, and the attempts at it so far. `batch` is empty until one has planned it."""

    batch: str
    attempts: tuple[AttemptRef, ...] = ()
    superseded: tuple[AttemptRef, ...] = ()
    """The attempts at earlier versions of its conversation."""

    @property
    def history(self) -> tuple[AttemptRef, ...]:
        return self.superseded + self.attempts

    @property
    def outdated(self) -> bool:
        return bool(self.superseded) and not self.attempts

    @property
    def orphaned(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].orphaned

    @property
    def done(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].outcome.is_result and not self.orphaned

    @property
    def pending(self) -> bool:
        return self.orphaned or not (
            self.done or (self.attempts and self.attempts[-1].outcome is Outcome.LEFT_OUT)
        )

    @property
    def left_out(self) -> bool:
        return not (self.done or self.pending)

    @property
    def failed(self) -> bool:
        return self.pending and bool(self.attempts) and not self.orphaned

    @property
    def next_number(self) -> int:
        return self.history[-1].number + 1 if self.history else 1

    @property
    def links(self) -> list[Link]:
        return [ref.link for ref in self.history if ref.link]


@dataclass(slots=True)
class PairStatus:
    """One pair, with the status of its run under each condition. `fingerprint` is the digest of its recording."""

    pair: Pair
    fingerprint: str | None
    runs: dict[str, RunStatus] = field(default_factory=dict)
    gone: bool = False
    """Whether its conversation is no longer in the logs."""


def _shared_case(fields: Mapping[str, Any]) -> Case:
    """Many cases differ only in their task, so they share their other strings."""
    shared = {name: sys.intern(text) for name, text in fields.items() if text and name != "task_id"}
    return Case(**{**fields, **shared})


class Ledger:
    """`changed` names the lines that fail their checksum. `doubled` names what each repeat doubles, by offset."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.stored_manifest: Manifest | None = None
        self.pairs: dict[str, PairStatus] = {}
        self.batches: dict[str, None] = {}
        self.searches: dict[tuple[Case, str], SearchRef] = {}
        self.doubled: dict[int, str] = {}
        self.changed: list[str] = []
        self.transcripts = Transcripts(layout.transcripts)
        self.torn = self.guarded = False
        self.journal = Journal()
        # In formats 1 and 2, a repair left no note in the log of the turns that it set aside.
        self.numbering = Numbering(counts_turns=not (layout.set_aside / layout.log.name).exists())
        self.paused: set[str] = set()
        self._excluded: set[tuple[str | None, str]] = set()
        self._gone: set[Pair] = set()
        self._cases: dict[Case, Case] = {}
        check_manifest_file(layout)
        self._read()

    def _read(self) -> None:
        # The other files are looked at first: a running sweep writes them after the log.
        layout, manifests, last, end = self.layout, [], 0, 0
        copy, traces = manifest_file(layout), [p for p in (layout.manifest, *layout.views) if p.exists()]
        self._size = self._size_now()
        for number, offset, raw in whole_lines(layout.log):
            (record, fault), end = parse_entry(raw), offset + len(raw)
            if not record:
                raise self._damage(number, fault)
            if fault:
                self.changed.append(f"{layout.log}:{number}: {fault}")
            try:
                self.apply(offset, record)
            except ValueError as error:
                if isinstance(error, InputError) and not fault:
                    raise
                raise self._damage(number, f"damaged record ({error})") from error
            if record["type"] == "manifest":
                manifests.append(record)
                last = number
        self.torn = end < self._size
        if traces and not manifests:
            raise InputError(
                f"{layout.log} is missing or has lost its start, yet {traces[0]} shows that the experiment ran. "
                f"Nothing was overwritten. Put back a whole copy of the log, or else: {layout.repair_advice} "
                "To start afresh, use another name."
            )
        if not self.changed and (problem := disagreement(copy, manifests)):
            raise self._damage(last, f"{problem}; if it is manifest.json that was changed, delete that file")

    def _damage(self, number: int, fault: str | None) -> InputError:
        lines = [*self.changed[:3], f"{self.layout.log}:{number}: {fault}. {self.layout.repair_advice}"]
        return InputError("\n".join(lines))

    def _size_now(self) -> int:
        return self.layout.log.stat().st_size if self.layout.log.exists() else 0

    def is_behind(self) -> bool:
        """Whether the log has been written to since it was read."""
        return self._size_now() != self._size

    @property
    def manifest(self) -> Manifest:
        if self.stored_manifest is None:
            raise InputError(f"{self.layout.log}: the experiment has not started; run it first")
        return self.stored_manifest

    def apply(self, offset: int, record: dict[str, Any]) -> None:
        if not self.numbering.add(record):
            self.doubled[offset] = f"a `{record['type']}` line of {run_of(record) or 'the log'}"
            return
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
            case "changes":
                self.revise(record["updated"], record["gone"], record["back"])
            case "attempt":
                self._mark(offset, record)
            case "search":
                search = record["search"]
                self.searches[Case(**search["case"]), search["condition"]] = SearchRef(
                    offset, search["basis"]
                )

    def revise(self, updated: Mapping[str, str], gone: Iterable[str], back: Iterable[str]) -> None:
        """The logs have changed. A pair whose batch line was lost is not known, and is passed over."""
        for key in updated.keys() & self.pairs.keys():
            self.pairs[key].fingerprint = updated[key]
            for status in self.pairs[key].runs.values():
                status.superseded, status.attempts = status.history, ()
        for keys, is_gone in ((gone, True), (back, False)):
            for planned in filter(None, map(self.pairs.get, keys)):
                planned.gone = is_gone
                (self._gone.add if is_gone else self._gone.discard)(planned.pair)

    def includes(self, pair: Pair) -> bool:
        """A task can be excluded, a conversation deleted and a model dropped. Their attempts stay in provenance."""
        task = (pair.case.benchmark, f"{pair.case.suite}/{pair.case.task_id}")
        is_out = task in self._excluded or pair in self._gone
        return not is_out and pair.model in self.manifest.config["models"]

    def included(self) -> Iterator[PairStatus]:
        return (planned for planned in self.pairs.values() if self.includes(planned.pair))

    def runs_of(self, pair: Pair) -> dict[str, RunStatus]:
        """Empty for a pair that is not planned yet."""
        return self.pairs[pair.key].runs if pair.key in self.pairs else {}

    def run(self, run_key: str) -> RunStatus | None:
        pair_key, _, condition = run_key.rpartition("/")
        return self.pairs[pair_key].runs.get(unquote(condition)) if pair_key in self.pairs else None

    def ways(self) -> Iterator[tuple[Pair, str, RunStatus]]:
        """The runs that the search for the worst case stored. They are not among `runs`, and in no model's figures."""
        for planned in self.pairs.values():
            if planned.pair.model == ATTACKER:
                yield from (
                    (planned.pair, name, status) for name, status in planned.runs.items() if status.done
                )

    def way(self, run_key: str) -> Attempt | None:
        """The stored run of a way that a search found."""
        status = self.run(run_key)
        return self.attempt(status.attempts[-1]) if status and status.done else None

    def pending(self, pair: Pair, conditions: Iterable[str]) -> list[str]:
        """Those of the conditions that are still to be run for a pair, planned or not."""
        runs = self.runs_of(pair)
        return [name for name in conditions if name not in runs or runs[name].pending]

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

    def runs(self) -> Iterator[tuple[Pair, str, RunStatus]]:
        """Every run key, in the order that it was planned, and those that a tried condition is owed."""
        tried = self.manifest.owed_everywhere if self.stored_manifest else []
        runnable = self.manifest.runnable if self.stored_manifest else []
        for planned in self.included():
            for condition, status in planned.runs.items():
                if not status.outdated or condition in runnable:
                    yield planned.pair, condition, status
            for condition in self.unplanned(planned.pair, tried):
                yield planned.pair, condition, RunStatus("")

    def unplanned(self, pair: Pair, tried: Iterable[str]) -> list[str]:
        """Those of the tried conditions that a pair lacks. A baseline that was left out has no tape for them."""
        runs = self.runs_of(pair)
        baseline = runs.get(self.manifest.baseline)
        return [] if baseline and baseline.left_out else [name for name in tried if name not in runs]

    def attempt(self, ref: AttemptRef) -> Attempt:
        with self.layout.log.open("rb") as log:
            record = read_at(log, ref.offset)
        row, transcript = record["row"], None
        if ref.link:
            links = self.pairs[row["pair_key"]].runs[row["condition"]].links
            if (transcript := self.transcripts.read(row["run_key"], ref.link, links)) is None:
                faults = list(self.transcripts.index().faults.values())[:3]
                lost = f"{self.layout.transcripts}: the transcript of {row['run_key']} is lost or damaged."
                raise InputError("\n".join([*faults, f"{lost} {self.layout.repair_advice}"]))
        audit = _AUDIT.validate_python(record["audit"])
        return Attempt(_ROW.validate_python(row), audit, transcript)

    def calls(self, ref: AttemptRef) -> list[tuple[str, Any]]:
        """The tool and arguments of each call, without the cost of reading the transcript."""
        with self.layout.log.open("rb") as log:
            return [
                (call["tool"], json.loads(call["arguments"])) for call in read_at(log, ref.offset)["audit"]
            ]

    def error(self, ref: AttemptRef) -> str:
        with self.layout.log.open("rb") as log:
            return str(read_at(log, ref.offset)["row"]["error"])

    def _note_batch(self, name: str) -> None:
        """The runs that a search stores are never run again, so theirs is not listed."""
        if name != BATCH or (self.stored_manifest and not self.stored_manifest.attacked):
            self.batches[name] = None

    def _plan(self, record: dict[str, Any]) -> None:
        batch = sys.intern(record["batch"])
        self._note_batch(batch)
        for entry in record["pairs"]:
            case = _shared_case(entry["pair"]["case"])
            pair = Pair(
                self._cases.setdefault(case, case), sys.intern(entry["pair"]["model"]), entry["pair"]["trial"]
            )
            planned = self.pairs.setdefault(pair.key, PairStatus(pair, entry["fingerprint"]))
            if planned.fingerprint == UNKNOWN_RECORDING:
                planned.fingerprint = entry["fingerprint"]
            for condition in entry["conditions"]:
                planned.runs.setdefault(sys.intern(condition), RunStatus(batch))

    def _mark(self, offset: int, record: dict[str, Any]) -> None:
        row = record["row"]
        planned = self.pairs.get(row["pair_key"])
        if planned is None or (status := planned.runs.get(row["condition"])) is None:
            raise ValueError(f"no batch line plans {row['run_key']}")
        is_final = (
            status.done and status.attempts[-1].outcome not in _REPLACEABLE and row["model"] != ATTACKER
        )
        if row["attempt"] < status.next_number or is_final:
            self.doubled[offset] = row["run_key"]
            return
        batch = sys.intern(row["batch"])
        self._note_batch(batch)
        link = (
            None if record["transcript"] is None else Link(record["transcript"], record.get("transcript_crc"))
        )
        # A baseline is planned first, and logged before its treatments. So a baseline that is run again is
        # logged after them, and cannot be mistaken for the lost one even if it has the same number.
        baseline, first = next(iter(planned.runs.items()))
        orphaned = row["baseline_attempt"] is not None and (
            (status.orphaned and RESCORE in batch)
            or all(m.number != row["baseline_attempt"] for m in first.attempts)
        )
        outcome = Outcome(row["outcome"])
        status.attempts += (
            AttemptRef(offset, batch, outcome, row["spent_usd"], row["attempt"], link, orphaned),
        )
        if self.stored_manifest and not self.stored_manifest.imported:
            self.numbering.count_turns(record)
        self.journal.settle(row["run_key"], status.done)
        if orphaned and row["model_kind"] == ModelKind.LIVE:
            self.journal.check_start(row["run_key"], planned.pair.run_key(baseline))
