"""Puts lost lines back into a log, from manifest.json, the Parquet files and the log's other lines."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pairbench.records.findings import ATTACKER
from pairbench.records.keys import Case, Pair
from pairbench.records.outcomes import ModelKind
from pairbench.store.entries import check_entry
from pairbench.store.files import manifest_file
from pairbench.store.ledger import SUPERSEDED, UNKNOWN_RECORDING
from pairbench.store.lines import CHECKSUM
from pairbench.store.manifest import disagreement
from pairbench.store.repair.draft import RUN_AGAIN, Draft, Line, Record, pair_of

_KEY_COLUMNS = {*Case.__dataclass_fields__, "run_key", "model", "model_kind", "trial", "condition", "batch"}


def restore_manifest(draft: Draft) -> None:
    logged, copy = list(draft.of_type("manifest")), manifest_file(draft.layout)
    records = [record for _, record in logged]
    if copy is None or copy in [record["manifest"] for record in records]:
        return
    line = Line.of({"type": "manifest", "manifest": copy})
    try:
        check_entry(line.record)
    except ValueError:
        return
    differs = disagreement(copy, records)
    if differs and CHECKSUM not in records[-1]:
        draft.lines.remove(logged[-1][0])
        draft.remove(logged[-1][0], differs)
    if differs or not logged or any(b'"meanings"' in lost.text for lost in draft.removed):
        draft.lines.insert(len(draft.lines) if logged else 0, line)
        draft.done.restored.append(f"the config, from {draft.layout.manifest}")


def restore_attempts(draft: Draft) -> None:
    """Copy lost attempts from Parquet, each before those that depend on it, if its transcript and audit remain."""
    logged = {(r["row"]["run_key"], r["row"]["attempt"]) for _, r in draft.of_type("attempt")}
    every = _rows(draft.layout.attempts)
    rows = [row for row in every if (row.get("run_key"), row.get("attempt")) not in logged]
    played = Counter(row.get("run_key") for row in every if row.get("tool_calls") is not None)
    if not rows:
        return
    audit = defaultdict(list)
    for call in _rows(draft.layout.audit):
        audit[call.get("run_key")].append(call)
    waiting: dict[str, list[Line]] = defaultdict(list)
    for row in rows:
        if line := _attempt(draft, row, audit, played[row.get("run_key")]):
            waiting[row["pair_key"]].append(line)
        elif row.keys() >= _KEY_COLUMNS and row["model"] != ATTACKER:
            draft.lost_rows.append(row)
    if count := sum(map(len, waiting.values())):
        draft.done.restored.append(f"{count} attempts, from {draft.layout.attempts}")
    lines = []
    for line in draft.lines:
        if (row := line.record.get("row", {})).get("pair_key") in waiting:
            for earlier in [one for one in waiting[row["pair_key"]] if _leads_to(one.record["row"], row)]:
                waiting[row["pair_key"]].remove(earlier)
                lines.append(earlier)
        lines.append(line)
    draft.lines = lines + [line for rest in waiting.values() for line in rest]


def _attempt(draft: Draft, row: Record, audit: dict[Any, list[Record]], played: int) -> Line | None:
    """`played` counts the attempts at its run that had a transcript."""
    valid, replaced = row.pop("valid", None), row.pop("replaced_by", None)
    record = {"type": "attempt", "row": row, "audit": [], "waived": False, "transcript": None}
    if not draft.imported and not valid and replaced in (None, SUPERSEDED):
        return None
    if valid and not draft.imported:
        index = draft.transcripts.index()
        places, record["audit"] = index.places.get(row["run_key"]), audit[row["run_key"]]
        # With fewer transcripts than attempts, the last one may be that of an earlier attempt.
        if not places or len(places) < played or (row["tool_calls"] and not record["audit"]):
            return None
        record |= {"transcript": places[-1].offset, "transcript_crc": next(iter(places[-1].crcs), None)}
    try:
        check_entry((line := Line.of(record)).record)
    except ValueError:
        return None
    return line


def restore_plans(draft: Draft) -> None:
    """Plan again the keys of attempts whose batch line is lost, where that line stood."""
    planned, batches, first = set[str](), defaultdict(list), None
    baseline = next((r["manifest"]["config"]["baseline"] for _, r in draft.of_type("manifest")), None)
    for place, line in enumerate(draft.lines):
        record = line.record
        planned.update(_planned_keys(record))
        if (row := record.get("row")) and row["run_key"] not in planned:
            pair, first = pair_of(row), place if first is None else first
            names = list(dict.fromkeys([baseline or row["condition"], row["condition"]]))
            planned |= {pair.run_key(name) for name in names}
            batches[row["batch"]].append(_plan_entry(row, names))
    if first is None:
        return
    gap = min((line.number for line in draft.removed if b'"fingerprint"' in line.text), default=None)
    at = next((n for n, line in enumerate(draft.lines[:first]) if gap and line.number > gap), first)
    draft.lines[at:at] = [Line.of({"type": "batch", "batch": b, "pairs": p}) for b, p in batches.items()]
    draft.done.restored.append(
        f"batch {', '.join(batches)}, from its attempts; the same `pairbench run` plans any other keys again"
    )


def plan_lost_rows(draft: Draft) -> None:
    """Plan again each attempt that cannot be put back, if the line that planned it is lost too."""
    if not draft.lost_rows:
        return
    configs = [record["manifest"]["config"] for _, record in draft.of_type("manifest")]
    planned = {key for _, record in draft.of_type("batch") for key in _planned_keys(record)}
    batches, lost = defaultdict(list), defaultdict(list)
    for row in draft.lost_rows:
        condition = row["condition"]
        known = configs and condition in configs[-1]["conditions"] and row["model"] in configs[-1]["models"]
        lost[condition, "" if known else f". Their config is lost too. {RUN_AGAIN}"].append(row["run_key"])
        if known and row["run_key"] not in planned:
            planned.add(row["run_key"])
            names = list(dict.fromkeys([configs[-1]["baseline"], condition]))
            batches[row["batch"]].append(_plan_entry(row, names))
    draft.lines += [Line.of({"type": "batch", "batch": b, "pairs": p}) for b, p in batches.items()]
    if batches:
        draft.done.restored.append(f"the plan of batch {', '.join(batches)}, from {draft.layout.attempts}")
    draft.done.gone += [
        f"{len(keys)} attempts of {condition}, such as {keys[0]}{advice}"
        for (condition, advice), keys in lost.items()
    ]


def _plan_entry(row: Record, conditions: list[str]) -> Record:
    fingerprint = UNKNOWN_RECORDING if row["model_kind"] == ModelKind.RECORDED else None
    return {"pair": pair_of(row), "fingerprint": fingerprint, "conditions": conditions}


def _planned_keys(record: Record) -> Iterator[str]:
    for entry in record.get("pairs", ()):
        pair = Pair(**{**entry["pair"], "case": Case(**entry["pair"]["case"])})
        yield from map(pair.run_key, entry["conditions"])


def _leads_to(earlier: Record, row: Record) -> bool:
    if earlier["run_key"] == row["run_key"]:
        return bool(earlier["attempt"] < row["attempt"])
    return earlier["baseline_attempt"] is None and earlier["attempt"] <= (row["baseline_attempt"] or 0)


def _rows(path: Path) -> list[Record]:
    try:
        return list(pq.read_table(path).to_pylist())
    except (OSError, pa.ArrowException):
        return []
