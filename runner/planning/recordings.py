"""A plan's recordings, kept in a temporary file so that memory does not grow with them."""

import hashlib
from collections.abc import Iterator, Mapping

from pairbench.inputs.spool import Spool
from pairbench.records.benchmark import Recording
from pairbench.records.keys import Pair
from pairbench.store.lines import encode

_DIGITS = 16


class Recordings(Mapping[Pair, Recording | None]):
    """Every pair of a plan, with its recording if it has one."""

    def __init__(self) -> None:
        self._offsets: dict[Pair, int | None] = {}
        self._fingerprints: dict[Pair, str] = {}
        self._spool = Spool[Recording]()

    def add(self, pair: Pair, recording: Recording | None) -> None:
        if recording is None:
            self._offsets[pair] = None
            self._fingerprints.pop(pair, None)
        else:
            self._offsets[pair] = self._spool.put(recording)
            self._fingerprints[pair] = _fingerprint(recording)

    def fingerprint(self, pair: Pair) -> str | None:
        return self._fingerprints.get(pair)

    def __getitem__(self, pair: Pair) -> Recording | None:
        offset = self._offsets[pair]
        return None if offset is None else self._spool.get(offset)

    def __contains__(self, pair: object) -> bool:
        return pair in self._offsets

    def __iter__(self) -> Iterator[Pair]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)


def _fingerprint(recording: Recording) -> str:
    """A digest of what was said and done in a recording, wherever its file is."""
    turns = []
    for turn in recording.tape:
        calls = [(call.name, call.arguments) for outer in turn.calls for call in outer.flattened()]
        turns.append((turn.speaker, turn.content, turn.fault, calls))
    results = [result.text for result in recording.results.values()]
    # A log's `detail` follows from its turns.
    options = {name: value for name, value in recording.options.items() if name != "detail"}
    states = [(one.failed, one.ran, one.is_data) for one in recording.results.values()]
    parts = ([turns, options, recording.provider_error], results, states)
    return "".join(hashlib.sha256(encode(part)).hexdigest()[:_DIGITS] for part in parts)
