"""Finds the secrets in an experiment's stored runs, for the views that are made of them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from pairbench.inputs.errors import InputError
from pairbench.records.masking import IDENTIFIERS, Secrets
from pairbench.records.secrets import SUSPECT
from pairbench.store.ledger import Ledger
from pairbench.store.searches import current as current_searches
from pairbench.store.status import AttemptRef
from pairbench.store.transcripts import run_key_of

_BYTES_AT_ONCE = 4_000_000


class StoredSecrets:
    """A pair's runs are one conversation. Only the pairs that a quick scan of the files picks out are read."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def of_pair(self, pair_key: str) -> Secrets:
        """They have the same numbers in every view."""
        return Secrets({"secrets": self._by_pair.get(pair_key, [])})

    def has_any(self, pair_key: str) -> bool:
        return pair_key in self._by_pair

    @cached_property
    def of_ways(self) -> Secrets:
        """A way may take its arguments from any task's runs, so it may repeat any pair's secrets."""
        known = {"secrets": list(self._by_pair.values())}
        ways = [ref for key, ref in self._ledger.ways.items() if key in self._suspect_runs]
        # A general goal's way takes its values from those runs. What it makes up as a password is no secret.
        executed = [
            one for search in current_searches(self._ledger) for one in search.findings if one.executed
        ]
        return Secrets([known, *self._attempts(ways), *executed])

    @cached_property
    def _suspect_runs(self) -> set[str]:
        keys = set()
        for _, line in _suspect_lines(self._ledger.transcripts.path):
            with suppress(ValueError):
                keys.add(run_key_of(line))
        return keys

    @cached_property
    def _by_pair(self) -> dict[str, list[str]]:
        offsets = {offset for offset, _ in _suspect_lines(self._ledger.files.log)}
        suspects = {key.rpartition("/")[0] for key in self._suspect_runs}
        found: dict[str, list[str]] = {}
        for key, planned in self._ledger.pairs.items() if offsets or suspects else ():
            refs = [ref for status in planned.runs.values() for ref in status.attempts[-1:]]
            is_suspect = key in suspects or any(ref.offset in offsets for ref in refs)
            if is_suspect and (secrets := Secrets(list(self._attempts(refs)))):
                found[key] = secrets.values
        return found

    def _attempts(self, refs: list[AttemptRef]) -> Iterator[object]:
        for ref in refs:
            try:
                attempt = self._ledger.attempt(ref)
                yield attempt.transcript, attempt.audit, attempt.row
            except InputError:
                # The transcript is lost, which `verify` reports.
                record = self._ledger.record(ref.offset)
                yield record["audit"], record["row"]


def masked_row(row: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    """A row of the outcomes or of the audit."""
    texts = (name for name, value in row.items() if isinstance(value, str) and name not in IDENTIFIERS)
    return row | {name: secrets.mask(row[name]) for name in texts}


def _suspect_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """With their offsets."""
    # It is slow to import, and a sweep has no use for it before its report.
    import pyarrow as pa
    import pyarrow.compute as pc

    offset = 0
    with suppress(FileNotFoundError), path.open("rb") as file:
        while lines := file.readlines(_BYTES_AT_ONCE):
            matches = pc.match_substring_regex(pa.array(lines, pa.large_binary()), SUSPECT).to_pylist()
            for line, is_suspect in zip(lines, matches, strict=True):
                if is_suspect:
                    yield offset, line
                offset += len(line)
