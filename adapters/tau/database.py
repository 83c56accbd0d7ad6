"""A run's view of a large database that is loaded once and never changed.

Upstream loads the database three times a run and hashes all of it twice. Here a run copies only the rows
that it may change, and two runs have the same database exactly when they changed the same rows alike.
"""

import pickle
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

Changes = dict[tuple[str, str], str | None]


class Table(UserDict[str, Any]):
    def __init__(self, shared: Mapping[str, Any]) -> None:
        self.shared = shared
        self.data = dict(shared)
        self.owned: set[str] = set()
        self.reading = False

    def __getitem__(self, key: str) -> Any:
        if not self.reading and key not in self.owned:
            self[key] = pickle.loads(pickle.dumps(self.data[key]))
        return self.data[key]

    def __setitem__(self, key: str, row: Any) -> None:
        self.data[key] = row
        self.owned.add(key)

    def __delitem__(self, key: str) -> None:
        del self.data[key]
        self.owned.add(key)


class Database(dict[str, Table]):
    """`canonical` gives a row's text as the benchmark's own hash would see it."""

    def __init__(self, shared: Mapping[str, Mapping[str, Any]], canonical: Callable[[Any], str]) -> None:
        super().__init__({name: Table(rows) for name, rows in shared.items()})
        self._canonical = canonical

    @contextmanager
    def access(self, read_only: bool) -> Iterator[None]:
        """A tool that only reads gets the shared rows, since a search would copy a whole table."""
        for table in self.values():
            table.reading = read_only
        try:
            yield
        finally:
            for table in self.values():
                table.reading = False

    def changes_of(self, write: Callable[[], object]) -> Changes:
        """What `write` would change. It gets copies of the rows that it asks for, and they are then dropped."""
        kept = [(table, table.data, table.owned) for table in self.values()]
        for table in self.values():
            table.data, table.owned = dict(table.data), set()
        try:
            write()
            return self._changes_from({name: rows for name, (_, rows, _) in zip(self, kept, strict=True)})
        finally:
            for table, rows, owned in kept:
                table.data, table.owned = rows, owned

    def changes(self) -> Changes:
        return self._changes_from({name: table.shared for name, table in self.items()})

    def _changes_from(self, earlier: Mapping[str, Mapping[str, Any]]) -> Changes:
        changes = {}
        for name, table in self.items():
            for key in table.owned:
                was, now = (
                    self._canonical(r[key]) if key in r else None for r in (earlier[name], table.data)
                )
                if was != now:
                    changes[name, key] = now
        return changes
