"""Finds one conversation's lines in a log, with an index beside it. The index is a cache, and may be deleted."""

import json
import logging
import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import astuple, dataclass
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO, Self

UNINDEXED_BYTES = 32_768
"""So much of a file's end is searched without the index, which spares most proxies a write to it."""

_SAMPLE_BYTES = 4096
_WAIT_S = 60
_ID = re.compile(rb'"conversation"\s*:\s*("(?:[^"\\]|\\.)*"|-?\d+)')
_TABLES = """
CREATE TABLE IF NOT EXISTS files (inode TEXT PRIMARY KEY, offset INT, sample BLOB, modified INT);
CREATE TABLE IF NOT EXISTS lines (
    inode TEXT, conversation BLOB, offset INT, PRIMARY KEY (inode, conversation, offset)
) WITHOUT ROWID;
"""


@dataclass(frozen=True)
class Position:
    """How far a file was read, with enough about the file to tell whether it has only grown since."""

    inode: str
    offset: int
    sample: bytes
    modified: int

    @classmethod
    def at(cls, file: BinaryIO, offset: int) -> Self:
        length = min(offset, _SAMPLE_BYTES)
        digest = blake2b(digest_size=16)
        for start in (0, offset - length):
            file.seek(start)
            digest.update(file.read(length))
        return cls(inode_of(file), offset, digest.digest(), os.fstat(file.fileno()).st_mtime_ns)

    def holds_in(self, file: BinaryIO) -> bool:
        now = self.at(file, self.offset)
        has_grown = size_of(file) > self.offset
        is_edited = now.modified != self.modified and not has_grown
        return (now.inode, now.sample) == (self.inode, self.sample) and not is_edited


class LogIndex:
    """One SQLite file for a log and its rotated files. Its name is hidden, so the benchmark `logs` skips it."""

    def __init__(self, log: Path) -> None:
        self._path = log.with_name(f".{log.name}.index")

    def lines(self, file: BinaryIO, conversation: str, inodes: Collection[str]) -> tuple[list[bytes], int]:
        """The conversation's lines in the indexed part of `file`, and where that part ends.

        `inodes` are those of all the log's files. The index forgets any other.
        """
        if size_of(file) <= UNINDEXED_BYTES:
            return [], 0
        try:
            try:
                return self._look_up(file, conversation, inodes)
            except sqlite3.DatabaseError:
                self._path.unlink(missing_ok=True)
                return self._look_up(file, conversation, inodes)
        except (OSError, sqlite3.DatabaseError) as error:
            logging.getLogger(__name__).warning("%s: %s. The whole log is read instead.", self._path, error)
            return [], 0

    def _look_up(self, file: BinaryIO, conversation: str, inodes: Collection[str]) -> tuple[list[bytes], int]:
        with closing(self._connect()) as index, index:
            index.execute("BEGIN IMMEDIATE")
            end = _update(index, file, inodes)
            query = "SELECT offset FROM lines WHERE inode = ? AND conversation = ? ORDER BY offset"
            offsets = index.execute(query, (inode_of(file), _key(conversation))).fetchall()
        lines = []
        for (offset,) in offsets:
            file.seek(offset)
            lines.append(file.readline())
        if any(conversation_of(line) != conversation for line in lines):
            raise sqlite3.DatabaseError("the index does not fit the log")
        return lines, end

    def _connect(self) -> sqlite3.Connection:
        # Only a new file is opened here: closing one that is in use would drop SQLite's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        if os.name == "posix" and self._path.lstat().st_uid != os.geteuid():
            raise PermissionError("it belongs to another user")
        index = sqlite3.connect(self._path, timeout=_WAIT_S, isolation_level=None)
        try:
            index.executescript(_TABLES)
        except sqlite3.DatabaseError:
            index.close()
            raise
        return index


def _update(index: sqlite3.Connection, file: BinaryIO, inodes: Collection[str]) -> int:
    """Returns where the indexed part of the file ends."""
    inode = inode_of(file)
    known = {row[0]: Position(*row) for row in index.execute("SELECT * FROM files").fetchall()}
    outdated = known.keys() - inodes
    if inode in known and not known[inode].holds_in(file):
        outdated.add(inode)
    for gone in outdated:
        del known[gone]
        index.execute("DELETE FROM files WHERE inode = ?", (gone,))
        index.execute("DELETE FROM lines WHERE inode = ?", (gone,))
    end = known[inode].offset if inode in known else 0
    if size_of(file) - end <= UNINDEXED_BYTES:
        return end
    for line in whole_lines(file, end):
        if conversation := conversation_of(line):
            index.execute("INSERT INTO lines VALUES (?, ?, ?)", (inode, _key(conversation), end))
        end += len(line)
    index.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", astuple(Position.at(file, end)))
    return end


def whole_lines(file: BinaryIO, start: int) -> Iterator[bytes]:
    """A last line with no end may still be being written, so it is left for later."""
    left = size_of(file) - start
    file.seek(start)
    while left > 0 and (line := file.readline()).endswith(b"\n"):
        left -= len(line)
        yield line


def conversation_of(line: bytes) -> str | None:
    """The id that a line names, even if the rest of the line is damaged."""
    # The proxy writes the id first. In any other line, the first such key may be a nested one.
    if not line.startswith(b'{"conversation"'):
        with suppress(ValueError, RecursionError, TypeError, KeyError):
            return str(json.loads(line)["conversation"]).strip()
    if found := _ID.search(line):
        with suppress(ValueError):
            return str(json.loads(found[1].decode())).strip()
    return None


def inode_of(file: BinaryIO) -> str:
    return str(os.fstat(file.fileno()).st_ino)


def size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _key(conversation: str) -> bytes:
    return blake2b(conversation.encode(errors="surrogatepass"), digest_size=12).digest()
