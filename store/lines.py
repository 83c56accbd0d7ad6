"""Append-only files of JSON lines, which survive a kill at any moment.

A line counts once its newline is on disk. Readers ignore a last line without one, and the next writer
moves it to a `.torn` file before it appends. Each line ends with a checksum of the rest.
"""

import json
import os
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from pairbench.store import private
from pairbench.store.shapes import Check

CHECKSUM = "crc"
_ENDING = b',"crc":"%s"}'
_ENDING_SIZE = len(_ENDING % b"00000000")


class Parsed(NamedTuple):
    """A damaged line has a fault and no record. One that only fails its checksum has both."""

    record: dict[str, Any]
    fault: str | None = None


def _fields(value: Any) -> Any:
    names = getattr(value, "__dataclass_fields__", None)
    return str(value) if names is None else {name: getattr(value, name) for name in names}


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_fields)


def encode(record: Any) -> bytes:
    """Half a surrogate pair, which models do emit and Parquet cannot hold, becomes '?'."""
    return _ENCODER.encode(record).encode("utf-8", "replace") + b"\n"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def sealed(record: dict[str, Any]) -> bytes:
    """The record's line, with its checksum."""
    body = encode(record)[:-2]
    return body + _ENDING % (b"%08x" % zlib.crc32(body)) + b"\n"


def bare(line: bytes) -> bytes:
    """A line without what git or an editor may add to it."""
    return line.removeprefix(BOM_UTF8).rstrip(b"\r\n")


def checksum(text: bytes) -> str:
    """The expected checksum of a line that `bare` has cleaned."""
    return f"{zlib.crc32(text[:-_ENDING_SIZE]):08x}"


def is_intact(text: bytes) -> bool:
    return text.endswith(b'"}') and text.endswith(_ENDING % checksum(text).encode())


def whole_lines(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """The number, offset and bytes of each line that is whole and not empty."""
    if not path.exists():
        return
    offset = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            if not line.isspace():
                yield number, offset, line
            offset += len(line)


def parse(line: bytes, check: Check) -> Parsed:
    """A line whose checksum holds is as we wrote it, so only the others are checked against their types."""
    text = bare(line)
    try:
        record = json.loads(text.decode())
        if is_intact(text):
            return Parsed(record)
        if not isinstance(record, dict):
            raise ValueError("not an object")
        check(record)
    except (ValueError, RecursionError) as error:
        return Parsed({}, f"damaged record ({error})")
    return Parsed(record, "changed since it was written" if CHECKSUM in record else None)


def parsed_lines(path: Path, check: Check) -> Iterator[tuple[bytes, dict[str, Any], str | None]]:
    """Each whole line, its record, and its fault with the file and line."""
    for number, _, raw in whole_lines(path):
        record, fault = parse(raw, check)
        yield raw, record, fault and f"{path}:{number}: {fault}"


def read_at(file: IO[bytes], offset: int) -> Any:
    file.seek(offset)
    return json.loads(file.readline())


class Appender:
    """The one writer of a file. Its caller holds the lock."""

    def __init__(self, path: Path) -> None:
        self._file = open(path, "a+b", buffering=0, opener=private.opener)  # noqa: SIM115
        self._failure: OSError | None = None
        self._size = end = self._file.seek(0, os.SEEK_END)
        while self._size:
            start = self._file.seek(max(0, self._size - 65536))
            newline = self._file.read(self._size - start).rfind(b"\n")
            self._size = start + newline + 1
            if newline >= 0:
                break
        if self._size < end:
            self._file.seek(self._size)
            with open(path.with_suffix(".torn"), "ab", opener=private.opener) as torn:
                torn.write(self._file.read() + b"\n")
            self._file.truncate(self._size)

    def append(self, line: bytes) -> int:
        """Returns the line's offset. After a failed write, nothing is appended to the partial line."""
        if self._failure:
            raise self._failure
        offset, rest = self._size, memoryview(line)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._failure = OSError(error.errno, error.strerror, self._file.name)
            raise self._failure from error
        self._size += len(line)
        return offset

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
