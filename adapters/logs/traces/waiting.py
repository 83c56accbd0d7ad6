"""Spans wait in a spool until every file is read, since a trace can be spread over all. A database indexes them."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import groupby
from operator import itemgetter

from pairbench.adapters.logs.traces.span import LogRecord, Span
from pairbench.inputs.spool import Spool

_LONGEST_CALL = 3600e9
"""An hour, in nanoseconds. With no limit, each look-up of a common text would go through all its calls."""

_Document = tuple[str, list[Span | LogRecord]]
"""A source, and its records of one trace."""


@dataclass(slots=True)
class Trace:
    """`spans` are in the order of the files."""

    id: str
    source: str
    spans: dict[str, Span] = field(default_factory=dict)


class Waiting:
    def __init__(self) -> None:
        self._spool = Spool[_Document]()
        # With no name, SQLite makes a private file and deletes it on closing.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "CREATE TABLE records (trace, position); CREATE INDEX by_trace ON records (trace);"
            "CREATE TABLE parts (conversation, trace, PRIMARY KEY (conversation, trace)) WITHOUT ROWID;"
            "CREATE TABLE arguments (text, trace, start, end); CREATE INDEX by_text ON arguments (text, end);"
        )

    def close(self) -> None:
        self._database.close()

    def add(self, records: Iterable[Span | LogRecord], source: str) -> None:
        """Adds all of the records, or none."""
        by_trace: dict[str, list[Span | LogRecord]] = {}
        for record in records:
            by_trace.setdefault(record.trace, []).append(record)
        rows = [(_key(trace), self._spool.put((source, found))) for trace, found in by_trace.items()]
        self._database.executemany("INSERT INTO records VALUES (?, ?)", rows)

    def add_arguments(self, span: Span, texts: Iterable[str]) -> None:
        rows = ((_digest(text), _key(span.trace), float(span.start), float(span.end)) for text in texts)
        self._database.executemany("INSERT INTO arguments VALUES (?, ?, ?, ?)", rows)

    def is_argument(self, text: str, starts: dict[str, int]) -> bool:
        """Whether a tool in some other trace was running with this argument as one of these traces started."""
        query = "SELECT trace, start, end FROM arguments WHERE text = ? AND end > ? AND end < ?"
        first, last = float(min(starts.values())), float(max(starts.values()))
        return any(
            trace.decode(errors="surrogatepass") not in starts
            and any(start < time < end for time in starts.values())
            for trace, start, end in self._database.execute(
                query, (_digest(text), first, last + _LONGEST_CALL)
            )
        )

    def traces(self) -> Iterator[Trace]:
        rows = self._database.execute("SELECT trace, position FROM records ORDER BY trace, rowid")
        return (self._read(found) for _, found in groupby(rows, itemgetter(0)))

    def join(self, conversation: str, trace: str) -> None:
        self._database.execute("INSERT OR IGNORE INTO parts VALUES (?, ?)", (_key(conversation), _key(trace)))

    def conversations(self) -> Iterator[tuple[str, list[Trace]]]:
        """The traces that were joined under each name."""
        parts = self._database.execute("SELECT conversation, trace FROM parts ORDER BY conversation, trace")
        query = "SELECT trace, position FROM records WHERE trace = ? ORDER BY rowid"
        for name, found in groupby(parts, itemgetter(0)):
            traces = [self._read(self._database.execute(query, (trace,))) for _, trace in found]
            yield name.decode(errors="surrogatepass"), traces

    def _read(self, rows: Iterable[tuple[bytes, int]]) -> Trace:
        return _trace([self._spool.get(offset) for _, offset in rows])


def _key(name: str) -> bytes:
    return name.encode(errors="surrogatepass")


def _digest(text: str) -> bytes:
    return sha256(_key(text.strip())).digest()


def _trace(documents: list[_Document]) -> Trace:
    """What was exported twice is kept once."""
    source, (first, *_) = documents[0]
    trace = Trace(first.trace, source)
    logs: list[LogRecord] = []
    for _, records in documents:
        logs += [record for record in records if isinstance(record, LogRecord) and record not in logs]
        for span in records:
            if isinstance(span, Span):
                earlier = trace.spans.get(span.id)
                trace.spans[span.id] = _merged(earlier, span) if earlier else span
    for record in sorted(logs, key=lambda record: record.time):
        if record.span in trace.spans:
            trace.spans[record.span].events.append(record.event)
    return trace


def _merged(earlier: Span, later: Span) -> Span:
    """An export can hold a span as it began and as it ended, in either order."""
    return Span(
        later.trace,
        later.id,
        later.parent or earlier.parent,
        later.name or earlier.name,
        later.start or earlier.start,
        later.end or earlier.end,
        earlier.attributes | later.attributes,
        earlier.error if later.error is None else later.error,
        later.events or earlier.events,
        earlier.is_update and later.is_update,
    )
