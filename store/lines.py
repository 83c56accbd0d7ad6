"""Append-only files of JSON lines, which survive a kill at any moment.

A line counts once its newline is on disk. Readers ignore a last line without one, and the next writer
moves it to a `.torn` file before it appends.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from pairbench.governance.errors import InputError


def _fields(value: Any) -> Any:
    names = getattr(value, "__dataclass_fields__", None)
    return str(value) if names is None else {name: getattr(value, name) for name in names}


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_fields)


def encode(record: Any) -> bytes:
    """Half a surrogate pair, which models do emit and Parquet cannot hold, becomes '?'."""
    return _ENCODER.encode(record).encode("utf-8", "replace") + b"\n"


def read_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each whole record, with its offset."""
    if not path.exists():
        return
    offset = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                record = json.loads(line)
                if not isinstance(record, dict):
                    raise ValueError("not an object")
            except ValueError as error:
                raise InputError(
                    f"{path}:{number}: damaged record ({error}); restore it from a copy"
                ) from error
            yield offset, record
            offset += len(line)


def read_at(file: IO[bytes], offset: int) -> Any:
    file.seek(offset)
    return json.loads(file.readline())


class Appender:
    """The one writer of a file. Its caller holds the lock."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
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
            with path.with_suffix(".torn").open("ab") as torn:
                torn.write(self._file.read() + b"\n")
            self._file.truncate(self._size)

    def append(self, line: bytes) -> int:
        """Returns the line's offset. After a failed write, nothing more goes behind its stump."""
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
