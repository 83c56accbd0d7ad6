"""The writes of attempts whose line in the log has none, judged afterwards from their transcripts."""

from functools import cached_property

from pydantic import TypeAdapter

from pairbench.records.writes import Writes
from pairbench.store.layout import Layout, replacing
from pairbench.store.lines import CHECKSUM, parsed_lines, sealed
from pairbench.store.shapes import fields
from pairbench.store.status import AttemptRef

WRITES = TypeAdapter(Writes)
_CHECK = fields({"attempt": str, "writes": Writes, CHECKSUM: str}, {})


class LaterWrites:
    """Its file only saves work, so a damaged line is passed over. `obstacles` says why some could not be judged."""

    def __init__(self, layout: Layout) -> None:
        self._path = layout.later_writes
        self._has_new = False
        self.obstacles: dict[str, None] = {}

    def get(self, run_key: str, ref: AttemptRef) -> Writes | None:
        return self._by_attempt.get(_name(run_key, ref)) if self._by_attempt else None

    def add(self, run_key: str, ref: AttemptRef, writes: Writes) -> None:
        """Nothing is written."""
        self._by_attempt[_name(run_key, ref)] = writes
        self._has_new = True

    def save(self) -> None:
        """For the holder of the experiment's lock."""
        if self._has_new:
            lines = (sealed({"attempt": name, "writes": one}) for name, one in self._by_attempt.items())
            with replacing(self._path) as scratch:
                scratch.write_bytes(b"".join(lines))
            self._has_new = False

    @cached_property
    def _by_attempt(self) -> dict[str, Writes]:
        whole = (record for _, record, fault in parsed_lines(self._path, _CHECK) if not fault)
        return {record["attempt"]: WRITES.validate_python(record["writes"]) for record in whole}


def _name(run_key: str, ref: AttemptRef) -> str:
    """A repair can give a lost attempt's number to another, so its transcript's checksum is part of the name."""
    return f"{run_key} {ref.number} {ref.link.crc if ref.link else ''}"
