"""Stores an outcome table made elsewhere as an experiment, so that it gets the same gates and report."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pairbench.inputs.errors import InputError, unknown
from pairbench.records.keys import Pair
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.rows import Attempt, Row
from pairbench.store.imports.outcome_table import OutcomeTable, read_outcomes
from pairbench.store.inputs import Input
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.log import Log, locked, new_log
from pairbench.store.losses import config_to_replace
from pairbench.store.manifest import Manifest

_FIRST_BATCH = "1"
_CHUNK = 5000


@dataclass(frozen=True)
class Imported:
    ledger: Ledger
    unpaired: list[str]
    unused_columns: list[str]
    own_details: list[str]


def import_outcomes(layout: Layout, path: Path, baseline: str = "C0", note: str | None = None) -> Imported:
    """All or nothing. The same file can be imported again, but no other under the same name."""
    table = read_outcomes(path)
    spelt = {name.casefold(): name for name in table.conditions}
    if baseline.casefold() not in spelt:
        raise InputError(
            f"{path}: the baseline is an {unknown('condition', baseline, table.conditions)} Set --baseline."
        )
    baseline = spelt[baseline.casefold()]
    expected = table.expected(baseline)
    manifest = _manifest(layout, path, table, baseline, note)
    with locked(layout):
        old = config_to_replace(layout)
        if old and not (old.imported and old.inputs == manifest.inputs):
            raise InputError(f"{layout.name} already holds other results; use another name")
        # The log is written anew each time, which also puts back any rows that it has lost.
        with new_log(layout) as log:
            log.declare(manifest.model_copy(update={"note": note or (old and old.note)}))
            _write(log, table, expected)
    unpaired = [
        f"{rows[-1][0]}: {pair.run_key(condition)} has no row under {', '.join(absent)}"
        for pair, conditions in table.runs.items()
        if (absent := [name for name in expected[pair] if name not in conditions])
        for condition, rows in conditions.items()
    ]
    return Imported(Ledger(layout), unpaired, table.unused_columns, list(table.own_details))


def _manifest(layout: Layout, path: Path, table: OutcomeTable, baseline: str, note: str | None) -> Manifest:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    config: dict[str, object] = {
        "file": path.name,
        "baseline": baseline,
        "pairing": None,
        "benchmarks": {pair.case.benchmark: {} for pair in table.runs},
        "models": {pair.model: {} for pair in table.runs},
        "conditions": {name: {} for name in table.conditions},
    }
    notices = [
        Notice(NoticeKind.LEFT_OUT, place, "the file marks them as not valid") for place in table.withdrawn
    ]
    benchmarks = {pair.case.benchmark for pair in table.runs}
    return Manifest(
        name=layout.name,
        config=config,
        inputs={"sha256": Input(settings=digest), "baseline": Input(settings=baseline)},
        notices=notices,
        imported=True,
        note=note,
        # A table says nothing of a benchmark but its name.
        log_benchmarks=sorted(benchmarks & {"logs"}),
        call_benchmarks=sorted(benchmarks & {"cases"}),
    )


def _write(log: Log, table: OutcomeTable, expected: dict[Pair, list[str]]) -> None:
    batches: dict[str, list[tuple[Pair, None, list[str]]]] = defaultdict(list)
    for pair, conditions in table.runs.items():
        first = next(iter(conditions.values()))
        for name in expected[pair]:
            batches[conditions.get(name, first)[0][1].get("batch", _FIRST_BATCH)].append((pair, None, [name]))
    for batch, entries in batches.items():
        for start in range(0, len(entries), _CHUNK):
            log.plan(batch, entries[start : start + _CHUNK])
    attempts = _attempts(table)
    while chunk := list(islice(attempts, _CHUNK)):
        log.add(chunk)


def _attempts(table: OutcomeTable) -> Iterator[Attempt]:
    for pair, conditions in table.runs.items():
        for condition, rows in conditions.items():
            for number, (_, values) in enumerate(rows, 1):
                columns = {name: value for name, value in values.items() if name != "valid"}
                yield Attempt(replace(Row.of(pair, condition, _FIRST_BATCH), attempt=number, **columns))
