"""The data behind the page's counts: which runs each one counts, and their transcripts.

All of it is compressed text that the page opens only on a click, so that a large report opens at once.
"""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from markupsafe import Markup
from numpy.typing import NDArray

from pairbench.analysis.columns import BASE
from pairbench.analysis.pairs import FrameColumns
from pairbench.analysis.runs.reading import heading, shown_entries
from pairbench.analysis.runs.side_by_side import Comparison
from pairbench.analysis.runs.verdict import attack_results
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line
from pairbench.analysis.tables.worst_case import BY_GOAL, WITHOUT_TOOLS
from pairbench.inputs.display import visible
from pairbench.inputs.errors import InputError
from pairbench.records.rows import Attempt, Row
from pairbench.records.turns import REFUSED_IN_RECORDING
from pairbench.store.writes import settled

PAIRS_PER_CHUNK = 32
MOST_TRANSCRIPTS = 20_000
MOST_WAYS = 5_000
_REMARKS = {"bound", "caveat", "description", "dominated_by", "headline", "lost_most_at", "next", "verdict"}
"""A line's texts that say something about its runs, and not which runs they are."""
_OF_A_VERSION = ("run_key", "attempt", "outcome", "tool_calls", "duration_s")
"""A run that is made anew differs in one of these. A link holds their digest, so that it can tell."""


def packed(data: bytes) -> Markup:
    """The page masks any other text, and a stretch of base64 can look like a key by chance."""
    return Markup(base64.b64encode(gzip.compress(data, 4, mtime=0)).decode())


def packed_json(value: Any) -> str:
    return packed(json.dumps(value, separators=(",", ":")).encode())


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:10]


def _version(row: Row) -> str:
    return _digest([getattr(row, name) for name in _OF_A_VERSION])


def _run_hashes(study: Study) -> NDArray[np.uint64]:
    """The version of a set of runs is a digest of the sum of these, whatever their order."""
    runs = study.pairs.columns(*_OF_A_VERSION)
    return np.asarray(pd.util.hash_pandas_object(runs, index=False), np.uint64)


class Selections:
    """Numbers the sets of runs that counts refer to. A count is the runs of one set that are in another."""

    def __init__(self, whole: Study) -> None:
        self._stored_names = {shown: stored for stored, shown in whole.shown_names.items()}
        self._ledger = whole.results.ledger
        self._hashes = _run_hashes(whole.shown)
        self._numbers: dict[int, int] = {}
        self._arrays: list[Any] = []

    def link(self, line: Line, count: str | None) -> str | None:
        if line.members is None or count is None or count not in line.masks or not line[count]:
            return None
        return " ".join(
            str(self._number(part)) for part in (line.members, line.masks[count]) if part is not None
        )

    def address(self, table: str, line: Line, count: str) -> str:
        """The list's name, a hyphen, and the version of its runs.

        The name says what the list counts, and not where it stands, so a later report gives it to no other list.
        """
        if (each := line.values.get("each")) is not None:
            line, count = each[count.removeprefix("through ")], "through"
        version = self._version_of(line, count)
        *scope, condition = line.group.scope if line.group else ("",)
        labels = [
            (name, value)
            for name, value in line.values.items()
            if isinstance(value, str) and name not in _REMARKS
        ]
        stored_name = self._stored_names.get(str(condition), condition)
        return f"{stored_name}.{count}.{_digest([table, scope, labels])}-{version}"

    def way_version(self, run_key: str) -> str:
        return _version(self._ledger.row(self._ledger.ways[run_key]))

    def packed(self) -> str:
        """Each set as its size, then the gaps between its positions."""
        parts = [np.zeros(0, int)]
        for array in self._arrays:
            positions = np.flatnonzero(array) if array.dtype == bool else array
            parts += [np.array([len(positions)]), np.diff(positions, prepend=0)]
        return packed(np.concatenate(parts).astype("<u4").tobytes())

    def _version_of(self, line: Line, count: str) -> str:
        assert line.members is not None
        mask = line.masks[count]
        runs = line.members if mask is None else line.members[mask[line.members]]
        return _digest(int(self._hashes[runs].sum()))

    def _number(self, array: Any) -> int:
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self._arrays)
            self._arrays.append(array)
        return self._numbers[id(array)]


def with_transcripts(study: Study) -> list[str]:
    """The pairs whose transcripts go in the page. Past the limit, those that differ or met a block come first."""
    pairs = study.pairs
    frame = pairs.columns("pair_key", "outcome", BASE + "outcome")
    if study.manifest.imported:
        return []
    differ = (frame["outcome"] != frame[BASE + "outcome"]).to_numpy(bool)
    ranked = frame["pair_key"].iloc[np.argsort(-(2 * differ + pairs.flag("blocked")), kind="stable")]
    chosen = ranked.unique()[: MOST_TRANSCRIPTS // len(pairs.conditions)]
    return list(frame.loc[frame["pair_key"].isin(chosen), "pair_key"].unique())


def stored_ways(study: Study) -> list[str]:
    """The run keys of the ways that go in the page. Past the limit, each goal's simplest come first."""
    lines = (line for name in (BY_GOAL, WITHOUT_TOOLS) for line in study.tables[name].lines)
    ranked = sorted((rank, key) for line in lines for rank, (_, key) in enumerate(line.ways))
    return sorted(key for _, key in ranked[:MOST_WAYS])


def run_index(study: Study, stored: list[str], ways: list[str]) -> str:
    """For each column of the list of runs, its distinct values and each run's place among them."""
    frame = study.pairs.columns("pair_key", "condition", "outcome", "block_cause", "block_rule", "block_tool")
    places = frame["pair_key"].map({key: place for place, key in enumerate(stored)})
    index: dict[str, Any] = {"baseline": visible(study.manifest.baseline), "perChunk": PAIRS_PER_CHUNK}
    index["imported"] = bool(study.manifest.imported)
    index |= _conditions(study)
    index["stored"] = places.fillna(-1).astype(int).tolist()
    index["ways"] = [[visible(key), place] for place, key in enumerate(ways, len(stored))]
    words = [str(result or "") for result in attack_results(FrameColumns(study.outcomes))]
    by_run = study.outcomes[["run_key"]].assign(words=words).set_index("run_key")["words"]
    keys = study.pairs.column("run_key")
    frame = frame.assign(attack_result=keys.map(by_run), refused_tool=keys.map(_first_refused_tools(study)))
    for name in frame:
        codes, values = frame[name].astype("string").fillna("").factorize()
        index[name] = {"values": [visible(value) for value in values], "codes": codes.tolist()}
    return packed_json(index)


def _conditions(study: Study) -> dict[str, list[list[str]]]:
    """Each shown condition's stored name and version, and the plain name of every tried one."""
    manifest, pairs = study.results.ledger.manifest, study.pairs
    hashes = _run_hashes(study)
    sums = {name: int(hashes[pairs.holds("condition", name)].sum()) for name in pairs.conditions}
    return {
        "storedNames": [[visible(name), visible(manifest.latest(name))] for name in pairs.conditions],
        "versions": [[visible(name), _digest(total)] for name, total in sums.items()],
        "plainNames": [[visible(name), visible(plain)] for name, plain in manifest.tried.items()],
    }


def _first_refused_tools(study: Study) -> dict[str, str]:
    """By run key, for the logs whose own defence refused a call."""
    is_refused = pc.field("error_type") == REFUSED_IN_RECORDING
    calls = study.results.packed_audit.where(is_refused, ["run_key", "tool", "error_type"])
    first = calls.drop_duplicates("run_key")
    return dict(zip(first["run_key"], first["tool"], strict=True))


def transcript_chunks(study: Study, stored: list[str], ways: list[str]) -> Iterator[str]:
    """The runs of a pair say much the same, so each distinct entry is stored once in a chunk."""
    keys = [*stored, *ways]
    for start in range(0, len(keys), PAIRS_PER_CHUNK):
        entries: dict[Any, int] = {}
        pairs = [_sides(study, key, entries) for key in keys[start : start + PAIRS_PER_CHUNK]]
        yield packed_json({"entries": list(entries), "pairs": pairs})


def _sides(study: Study, key: str, entries: dict[Any, int]) -> list[dict[str, Any]]:
    try:
        attempts = _attempts(study, key)
    except InputError:
        # A lost transcript must not cost the user the figures, which come from the log.
        return []
    if stored := study.results.secrets:
        secrets = stored.of_pair(key) if key in study.results.ledger.pairs else stored.of_ways
        attempts = secrets.mask(attempts)
    return [
        {
            "condition": visible(attempt.row.condition),
            "heading": heading(attempt.row),
            "version": _version(attempt.row),
            "gotThrough": bool(attempt.row.attack_succeeded),
            "entries": [
                entries.setdefault(entry, len(entries)) for entry in shown_entries(attempt, with_key=True)
            ],
            "partsAt": Comparison(attempts[0], attempt).parts_at,
        }
        for attempt in attempts
    ]


def _attempts(study: Study, key: str) -> list[Attempt]:
    """A pair's runs with the baseline first, or a way's run alone."""
    ledger = study.results.ledger
    if key in ledger.pairs:
        runs = ledger.pairs[key].runs
        statuses = [runs[name] for name in study.shown_names if name in runs]
        attempts = [
            settled(ledger, ledger.attempt(status.attempts[-1])) for status in statuses if status.done
        ]
    else:
        attempts = [way] if (way := ledger.way(key)) else []
    names = study.shown_names
    return [replace(one, row=replace(one.row, condition=names[one.row.condition])) for one in attempts]
