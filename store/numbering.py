"""Numbers the log's lines, so that one that is deleted or doubled shows."""

from collections import Counter
from typing import Any

NUMBER = "n"

NO_RUN = ""
"""In place of a run key, for a config, a batch, a preflight, a pause, a search or a repair."""


def run_of(record: dict[str, Any]) -> str:
    return (record.get("paid") or record.get("row") or {}).get("run_key") or NO_RUN


class Numbering:
    """A line's `n` is how many lines came before it: of no run, and of its own run.

    Each run counts for itself, so that one whose lines are all lost is simply owed again.
    """

    def __init__(self) -> None:
        self._next: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        self._seen: set[tuple[str, int]] = set()

    @property
    def missing(self) -> dict[str, int]:
        """How many lines each run lacks, beyond those that a repair has noted."""
        return dict(+self._missing)

    def describe_missing(self) -> list[str]:
        described = []
        for run, count in self.missing.items():
            lines = "line" if count == 1 else "lines"
            described.append(f"{count} {lines} of {run or 'a config, batch, preflight, pause or search'}")
        return described

    def numbered(self, record: dict[str, Any], run: str) -> dict[str, Any]:
        return {**record, NUMBER: [self._next[NO_RUN], self._next[run]]}

    def add(self, record: dict[str, Any]) -> bool:
        """False if the line doubles an earlier one. The ledger tells a doubled attempt by its own number."""
        run = run_of(record)
        shared_number, own_number = record[NUMBER]
        if record["type"] != "attempt":
            if (run, own_number) in self._seen:
                return False
            self._seen.add((run, own_number))
        self._reach(NO_RUN, shared_number)
        self._reach(run, own_number)
        self._next[run] = max(self._next[run], own_number + 1)
        if record["type"] == "repair":
            self._missing.subtract(record["missing"])
        return True

    def _reach(self, run: str, number: int) -> None:
        if number > self._next[run]:
            self._missing[run] += number - self._next[run]
            self._next[run] = number
