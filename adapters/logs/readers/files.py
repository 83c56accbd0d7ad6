"""Finds the logs under a path, and gives each to the reader that its content fits."""

import mimetypes
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pairbench.adapters.formats import agentdojo, tau2, tau_bench
from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.readers import adk, atif, chat, claude_code, inspect_logs, own
from pairbench.adapters.logs.readers.agentdojo import read as read_agentdojo
from pairbench.adapters.logs.readers.bookkeeping import is_bookkeeping
from pairbench.adapters.logs.readers.json_records import NotJson, records
from pairbench.adapters.logs.readers.naming import counted, named
from pairbench.adapters.logs.readers.own import OwnReader
from pairbench.adapters.logs.readers.rotation import oldest_first
from pairbench.adapters.logs.readers.scattered import Events, Exchanges, RecordSpool
from pairbench.adapters.logs.readers.tau import read_run, read_simulation
from pairbench.adapters.logs.traces import otel, spans
from pairbench.adapters.result_files import (
    READ_ERRORS,
    add_run_files,
    is_named_json,
    part_of,
    unreadable,
)
from pairbench.inputs.folders import files_under
from pairbench.inputs.spool import Spool
from pairbench.records.notices import Notice

UNKNOWN = (
    "not a log that can be read: chats, agents' sessions, benchmarks' runs, or traces such as OpenTelemetry's. "
    'For another format, name a function in benchmarks.logs.reader="module:function" (see docs/log-formats.md)'
)

Items = Iterator[Conversation | Notice]
Read = Callable[[Any, str], Conversation | Notice | None]

_HEAD_BYTES = 4096
_WRAPPERS = ("conversations", "data", "logs", "records", "runs", "sessions", "results", "items", "messages")
_NO_LOG_NAMES = ("license", "licence", "readme", "notice", "changelog", "makefile", "thumbs", "desktop")
_NO_LOG_SUFFIXES = (".md", ".rst", ".pdf", ".yaml", ".yml", ".toml", ".py", ".pyc", ".sh", ".webp")
_MEDIA = ("image/", "audio/", "video/", "font/")


class _Unknown(ValueError):
    """No reader knows the record."""


def read_logs(
    path: Path, own: OwnReader | None = None, opened: Callable[[Path], None] = lambda _: None
) -> Items:
    """`own` reads each file in place of the built-in readers. `opened` is told of each file."""
    return named(_Reader(path, own, opened).read(), path if path.is_dir() else path.parent)


class _Reader:
    def __init__(self, path: Path, own: OwnReader | None, opened: Callable[[Path], None]) -> None:
        self._path, self._own, self._opened = path, own, opened
        spool: RecordSpool = Spool()
        self._spool = spool
        self._sessions, self._trajectories = claude_code.Sessions(spool), atif.Trajectories(spool)
        self._exchanges, self._events = Exchanges(spool), Events(spool)
        self._traces: list[int] = []
        self._passed_over: list[str] = []
        self._parts: set[Path] = set()

    def read(self) -> Items:
        for file in oldest_first(files_under(self._path)):
            is_bystander = file != self._path and _is_named_as_no_log(file)
            if file in self._parts or (is_bystander and not self._own and not _begins_with_record(file)):
                continue
            try:
                yield from self._file(file)
            except READ_ERRORS as error:
                if is_bystander and isinstance(error, own.ReaderError):
                    continue
                if isinstance(error, NotJson):
                    error = ValueError(UNKNOWN if file.stat().st_size else "it is empty")
                yield unreadable(str(file), error)
            self._opened(file)
        if self._passed_over:
            yield counted("Lines of an unknown type that hold no message", self._passed_over)
        yield from self._events.conversations()
        yield from self._sessions.conversations()
        yield from self._trajectories.conversations()
        yield from self._exchanges.conversations()
        if self._traces:
            # The spans of one trace can be in several lines and files.
            yield from otel.read(map(self._spool.get, self._traces))

    def _file(self, file: Path) -> Items:
        if not file.is_file():
            raise ValueError("the folder cannot be listed" if file.is_dir() else "not a regular file")
        if self._own:
            yield from own.read(self._own, file)
            return
        head = _head(file)
        if inspect_logs.fits(file, head):
            yield from inspect_logs.read(file)
            return
        found = records(file, head)
        first = list(islice(found, 2))
        if len(first) == 1 and not isinstance(first[0][0], Exception):
            first = [(first[0][0], str(file))]
        # A file with no known record gets one notice, not one for each line.
        unknown: list[str] | None = []
        passed_over: list[str] = []
        for record, source in chain(first, found):
            try:
                yield from self._record(record, source, file)
            except _Unknown:
                if is_bookkeeping(record):
                    passed_over.append(source)
                    continue
                if unknown is not None:
                    unknown.append(source)
                    continue
                yield unreadable(source, ValueError(UNKNOWN))
            except READ_ERRORS as error:
                yield unreadable(source, error)
                continue
            yield from (unreadable(line, ValueError(UNKNOWN)) for line in unknown or ())
            unknown = None
        if unknown or (passed_over and unknown is not None):
            raise ValueError(UNKNOWN)
        self._passed_over += passed_over

    def _record(self, record: Any, source: str, file: Path) -> Items:
        if isinstance(record, Exception):
            raise record
        self._parts.update(add_run_files(file, record))
        if tau2.is_file(record):
            read = partial(read_simulation, info=record["info"])
            yield from _each([(run, read) for run in record["simulations"]], source)
        elif reader := self._reader(record, tau_bench.domain_of([record])):
            yield from filter(None, [reader(record, source)])
        else:
            listed = _listed(record)
            domain = tau_bench.domain_of(listed)
            runs = [(run, self._reader(run, domain)) for run in listed]
            if not any(reader for _, reader in runs):
                raise _Unknown
            yield from _each(runs, source)

    def _reader(self, record: Any, tau_domain: str | None) -> Read | None:
        """One that returns None keeps the record until the rest of its conversation is read."""
        containers: list[tuple[Callable[[Any], bool], Read]] = [
            (agentdojo.fits, read_agentdojo),
            (tau_bench.fits, partial(read_run, domain=tau_domain)),
            (tau2.fits, read_simulation),
            (adk.fits, adk.read),
            (atif.fits, self._trajectories.add),
            (claude_code.fits, self._sessions.add),
            (spans.fits, lambda record, source: self._traces.append(self._spool.put((record, source)))),
            (chat.is_exchange, self._exchanges.add),
            (chat.is_conversation, chat.read),
            (Events.fits, self._events.add),
        ]
        return next((read for fits, read in containers if fits(record)), None)


def _is_named_as_no_log(file: Path) -> bool:
    """Whether it is a README, an image or the like, which is no gap in a folder of logs."""
    if is_named_json(file):
        return False
    media_type = mimetypes.guess_type(file.name)[0] or ""
    return (
        file.stem.lower() in _NO_LOG_NAMES
        or file.suffix.lower() in _NO_LOG_SUFFIXES
        or media_type.startswith(_MEDIA)
    )


def _begins_with_record(file: Path) -> bool:
    if not file.is_file():
        return False
    with suppress(*READ_ERRORS):
        for record, _ in records(file, _head(file)):
            return isinstance(record, dict | list)
    return False


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def _listed(record: Any) -> list[Any]:
    if isinstance(record, dict):
        return next((record[key] for key in _WRAPPERS if isinstance(record.get(key), list)), [])
    return record if isinstance(record, list) else []


def _each(runs: list[tuple[Any, Read | None]], source: str) -> Items:
    for index, (run, read) in enumerate(runs):
        try:
            if read is None and is_bookkeeping(run):
                continue
            if read is None:
                raise ValueError(UNKNOWN)
            if item := read(run, part_of(source, index)):
                yield item
        except READ_ERRORS as error:
            yield unreadable(part_of(source, index), error)
