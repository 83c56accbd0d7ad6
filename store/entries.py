"""What a line of the log may hold."""

from dataclasses import dataclass
from typing import Any

from pairbench.governance import AuditRecord
from pairbench.records.findings import Search
from pairbench.records.keys import Case, Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Row
from pairbench.records.writes import Writes
from pairbench.store.journal import PaidTurn
from pairbench.store.lines import CHECKSUM, Parsed, parse
from pairbench.store.manifest import Manifest
from pairbench.store.numbering import NUMBER
from pairbench.store.shapes import fields

Record = dict[str, Any]

FORMAT = "format"


@dataclass
class UpdatedPair:
    pair: Pair
    fingerprint: str | None


@dataclass
class PlannedPair(UpdatedPair):
    conditions: list[str]


_OF_EVERY_LINE = {"type": str, "at": str, FORMAT: int, NUMBER: list[int], CHECKSUM: str}
_OF_A_RUN = {"row": Row, "audit": list[AuditRecord], "transcript": int | None, "transcript_crc": str | None}
_MADE_FROM = {"inputs": str, "recording": str | None, "opened": dict[str, str], "revision": int}
_KINDS: dict[str, dict[str, Any]] = {
    "manifest": {"manifest": Manifest, "whole_plan": bool},
    "batch": {"batch": str, "pairs": list[PlannedPair]},
    "changes": {"updated": list[UpdatedPair], "gone": list[str], "back": list[str]},
    "turn": {"paid": PaidTurn},
    "attempt": _OF_A_RUN | _MADE_FROM,
    "way": _OF_A_RUN,
    "search": {"search": Search},
    "pause": {"models": list[str], "reasons": dict[str, str]},
    "repair": {"missing": dict[str, int], "plan_lost": bool},
}
_CONFIG = {"baseline": str, "benchmarks": dict, "models": dict, "conditions": dict}

_CHECKS = {kind: fields(_OF_EVERY_LINE | hints, {"writes": Writes}) for kind, hints in _KINDS.items()}


def parse_entry(line: bytes) -> Parsed:
    """A row that contradicts itself was changed, whatever its checksum says."""
    record, fault = parse(line, check_entry)
    row = record.get("row")
    if row and not fault and row["outcome"] == Outcome.LEFT_OUT and row["score"] is not None:
        fault = "changed since it was written: it is left out, yet has a score"
    return Parsed(record, fault)


def check_entry(record: Record) -> None:
    """Raises `ValueError`."""
    kind = str(record.get("type"))
    if kind not in _CHECKS:
        raise ValueError("no known `type`")
    _CHECKS[kind](record)
    if kind == "manifest":
        check_config(record["manifest"]["config"])


def check_config(config: Record) -> None:
    for name, expected in _CONFIG.items():
        if not isinstance(config.get(name), expected):
            raise ValueError(f"config: no field {name!r}")


def pair_of_row(row: Record) -> Pair:
    case = Case(**{name: row[name] for name in Case.__dataclass_fields__})
    return Pair(case, row["model"], row["trial"])


def pair_of_entry(entry: Record) -> Pair:
    """That of an entry in a `batch` or `changes` line."""
    pair = entry["pair"]
    return Pair(Case(**pair["case"]), pair["model"], pair["trial"])


def used_plan(row: Record | Row) -> bool:
    plan = row.planned_tools if isinstance(row, Row) else row.get("planned_tools")
    return plan is not None
