"""The tables derived from a log: the valid attempt of each run key, its audit, and every attempt ever made."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pairbench.governance import Action, AuditRecord
from pairbench.records.findings import Finding, Search, Status
from pairbench.records.rows import Row
from pairbench.records.writes import WriteCounts, Writes
from pairbench.store.entries import Record
from pairbench.store.layout import replacing
from pairbench.store.ledger import SUPERSEDED, Ledger
from pairbench.store.lines import read_at
from pairbench.store.log import is_running, write_manifest
from pairbench.store.losses import refuse_short_log
from pairbench.store.manifest import Manifest
from pairbench.store.searches import current as current_searches
from pairbench.store.secrets import StoredSecrets, masked_row
from pairbench.store.writes import final_writes, not_judged_in_the_log

_CHUNK = 2000
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_NULLABLE = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}


def _schema(record: type[Any]) -> pa.Schema:
    hints = get_type_hints(record)
    return pa.schema({name: _TYPES.get((*get_args(h), h)[0], pa.string()) for name, h in hints.items()})


OUTCOMES = _schema(Row)
AUDIT = _schema(AuditRecord).append(pa.field("write_was_right", pa.bool_()))
ATTEMPTS = OUTCOMES.append(pa.field("valid", pa.bool_())).append(pa.field("replaced_by", pa.string()))
_OF_WRITES = (*WriteCounts._fields, "write_was_right")
_OF_A_SEARCH = ("condition", "benchmark", "benchmark_version", "suite", "task_id")
_OF_A_FINDING = [field for field in _schema(Finding) if field.name != "steps"]
WORST_CASE = pa.schema([*(pa.field(name, pa.string()) for name in _OF_A_SEARCH), *_OF_A_FINDING])
_OF_AN_INTERVENTION = [
    *("run_key", "step", "condition", "tool", "decision", "rule_id", "blocked", "original_callable_executed"),
    *("approval_required", "approval_status", "approver", "approval_wait_s", "error_type"),
]


def to_frame(table: pa.Table) -> pd.DataFrame:
    """A frame in which a null does not turn a flag into an object, or a count into a float."""
    return table.to_pandas(types_mapper=_NULLABLE.get, use_threads=False)


@dataclass(frozen=True)
class PackedTable:
    """A table kept as the bytes of its Parquet file, from which each reader unpacks only what it needs."""

    data: pa.Buffer

    @classmethod
    def of(cls, table: pa.Table) -> "PackedTable":
        pq.write_table(table, sink := pa.BufferOutputStream())
        return cls(sink.getvalue())

    def table(self, columns: Sequence[str] | None = None) -> pa.Table:
        return pq.ParquetFile(self.data).read(columns, use_threads=False)

    def frame(self) -> pd.DataFrame:
        """Columns of one type that are all null share their memory, until one is written to."""
        file, found = pq.ParquetFile(self.data), []
        empty: dict[pa.DataType, pd.Series] = {}
        for name in file.schema_arrow.names:
            table = file.read([name], use_threads=False)
            column = to_frame(table)[name]
            if table[name].null_count == len(table):
                column = empty.setdefault(table[name].type, column).rename(name)
            found.append(column)
        return pd.concat(found, axis=1)

    def where(self, keep: pc.Expression, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The rows that match. `keep` may read only the columns that are asked for."""
        file = pq.ParquetFile(self.data)
        parts = (file.read_row_group(n, columns, use_threads=False) for n in range(file.num_row_groups))
        none = file.schema_arrow.empty_table().select(columns or file.schema_arrow.names)
        return to_frame(pa.concat_tables([none, *(part.filter(keep) for part in parts)]))


@dataclass(frozen=True)
class Results:
    """A snapshot of an experiment's results. Rows are in plan order, whatever order they finished in."""

    ledger: Ledger
    packed_outcomes: PackedTable
    packed_audit: PackedTable
    packed_attempts: PackedTable
    secrets: StoredSecrets | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, ledger: Ledger, masked: bool = True) -> "Results":
        """Secrets are masked in all but the attempts, which are part of the record."""
        secrets = StoredSecrets(ledger) if masked else None
        sinks = [pa.BufferOutputStream() for _ in range(3)]
        records = _records(ledger)
        with (
            pq.ParquetWriter(sinks[0], OUTCOMES) as outcomes,
            pq.ParquetWriter(sinks[1], AUDIT) as audit,
            pq.ParquetWriter(sinks[2], ATTEMPTS) as attempts,
        ):
            while chunk := list(islice(records, _CHUNK)):
                rows = pa.Table.from_pylist([row for row, _ in chunk], ATTEMPTS)
                attempts.write_table(rows)
                if secrets and any(secrets.has_any(row["pair_key"]) for row, _ in chunk):
                    chunk = [_masked(row, calls, secrets) for row, calls in chunk]
                    rows = pa.Table.from_pylist([row for row, _ in chunk], ATTEMPTS)
                outcomes.write_table(rows.filter(rows["valid"]).select(OUTCOMES.names))
                audit.write_table(pa.Table.from_pylist([call for _, calls in chunk for call in calls], AUDIT))
        return cls(ledger, *(PackedTable(sink.getvalue()) for sink in sinks), secrets=secrets)

    @property
    def manifest(self) -> Manifest:
        return self.ledger.manifest

    @property
    def outcomes_table(self) -> pa.Table:
        return self.packed_outcomes.table()

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        return self.packed_outcomes.frame()

    @cached_property
    def attempts(self) -> pd.DataFrame:
        return self.packed_attempts.frame()

    @cached_property
    def audit(self) -> pd.DataFrame:
        return self.packed_audit.frame()

    @cached_property
    def interventions(self) -> pd.DataFrame:
        """The audit of the calls that were blocked, needed an approval, or were decided against, without its texts."""
        against = pc.field("decision").isin([Action.ASK.value, Action.BLOCK.value])
        keep = pc.field("blocked") | pc.field("approval_required") | against
        return self.packed_audit.where(keep, _OF_AN_INTERVENTION)

    @cached_property
    def searches(self) -> list[Search]:
        """Those that are up to date, with each status as the baseline bears it out."""
        found = _against_baseline(list(current_searches(self.ledger)), self.manifest.baseline)
        return self.secrets.of_ways.mask(found) if found and self.secrets else found

    @cached_property
    def worst_case_table(self) -> pa.Table:
        rows: list[Record] = []
        for search in self.searches:
            shared = {**asdict(search.case), "condition": search.condition}
            rows += [shared | _finding_row(finding) for finding in search.findings]
        return pa.Table.from_pylist(rows, WORST_CASE)

    @cached_property
    def worst_case(self) -> pd.DataFrame:
        return to_frame(self.worst_case_table)

    def write(self) -> None:
        """While the log has a changed line, the files stay as they are."""
        refuse_short_log(self.ledger)
        if self.ledger.changed:
            return
        layout = self.ledger.layout
        if not self.manifest.attacked:
            layout.worst_case.unlink(missing_ok=True)
        for path, packed in self._views().items():
            _write(path, packed)
        if os.access(layout.provenance, os.W_OK):
            _write(layout.attempts, self._attempts_and_ways())
            if not (is_running(layout) or self.ledger.is_behind()):
                write_manifest(self.ledger)

    def stale_views(self) -> list[Path]:
        """The Parquet files in `data/` that differ from what the log says, both with its secrets and without."""
        views = self._views().items()
        # Verdicts that the log lacks are known or not, depending on what is installed.
        skipped = _OF_WRITES if any(not_judged_in_the_log(self.ledger)) else ()
        stale = [
            path for path, packed in views if path.exists() and not _holds(path, packed.table(), skipped)
        ]
        if stale and self.secrets:
            exact = Results.of(self.ledger, masked=False).stale_views()
            return [path for path in stale if path in exact]
        return stale

    def _views(self) -> dict[Path, PackedTable]:
        layout = self.ledger.layout
        views = {layout.outcomes: self.packed_outcomes, layout.audit: self.packed_audit}
        if self.manifest.attacked:
            views[layout.worst_case] = PackedTable.of(self.worst_case_table)
        return views

    def _attempts_and_ways(self) -> PackedTable:
        if not self.ledger.ways:
            return self.packed_attempts
        records = self.ledger.records(ref.offset for ref in self.ledger.ways.values())
        ways = pa.Table.from_pylist([{**record["row"], "valid": False} for record in records], ATTEMPTS)
        return PackedTable.of(pa.concat_tables([self.packed_attempts.table(), ways]))


def _against_baseline(searches: Sequence[Search], baseline: str) -> list[Search]:
    """That no way was found says something of a policy only if the same search finds one under the baseline."""
    reachable = {
        (search.case, finding.goal)
        for search in searches
        if search.condition == baseline and not search.is_older
        for finding in search.findings
        if finding.status is Status.OPEN
    }

    def judged(search: Search, finding: Finding) -> Finding:
        if finding.status is not Status.NOT_FOUND or (search.case, finding.goal) in reachable:
            return finding
        note = f"The search finds no way under the baseline, so it shows nothing. {finding.note or ''}"
        return replace(finding, status=Status.UNKNOWN, note=note.strip())

    return [replace(one, findings=tuple(judged(one, found) for found in one.findings)) for one in searches]


def _finding_row(finding: Finding) -> Record:
    row = {column.name: getattr(finding, column.name) for column in _OF_A_FINDING}
    return row | {"free": json.dumps(finding.free), "held": json.dumps(finding.held)}


def _masked(row: Record, calls: list[Record], stored: StoredSecrets) -> tuple[Record, list[Record]]:
    if not stored.has_any(row["pair_key"]):
        return row, calls
    secrets = stored.of_pair(row["pair_key"])
    return masked_row(row, secrets), [masked_row(call, secrets) for call in calls]


def _write(path: Path, packed: PackedTable) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(packed.data)


def _holds(path: Path, table: pa.Table, skipped: Sequence[str]) -> bool:
    """Whether the file has the table's rows, in the columns that it has. It is wrong if it lacks the first."""
    try:
        stored = pq.read_table(path)
        first, *others = (name for name in table.column_names if name not in skipped)
        expected = table.select([first, *(name for name in others if name in stored.column_names)])
        return bool(stored.select(expected.column_names).cast(expected.schema).equals(expected))
    except (OSError, KeyError, pa.ArrowException):
        return False


def _records(ledger: Ledger) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Each attempt's row, and its audit if it is the valid one."""
    conditions = ledger.manifest.config["conditions"]
    with ledger.files.log.open("rb") as log:
        for planned in ledger.pairs.values():
            is_included = ledger.includes(planned.pair)
            for condition, status in planned.runs.items():
                for ref in status.superseded:
                    yield {**read_at(log, ref.offset)["row"], "valid": False, "replaced_by": SUPERSEDED}, []
                counts = is_included and status.done and condition in conditions
                for ref, successor in zip(status.attempts, [*status.attempts[1:], None], strict=False):
                    record = read_at(log, ref.offset)
                    valid = counts and successor is None
                    row = {**record["row"], "valid": valid, "replaced_by": successor and successor.batch}
                    if valid and (writes := ledger.writes(ref, record)):
                        _add_verdicts(
                            row, record["audit"], final_writes(ledger, row["pair_key"], writes, ref.outcome)
                        )
                    yield row, record["audit"] if valid else []


def _add_verdicts(row: Record, audit: list[Record], writes: Writes) -> None:
    row.update(writes.counts()._asdict())
    was_right = {write.step: write.was_right for write in writes.calls}
    for call in audit:
        call["write_was_right"] = was_right.get(call["step"])
