"""One conversation's lines in a log that threads and processes share, and that may be rotated at any time."""

import itertools
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pairbench.governance.gate.log_index import (
    LogIndex,
    Position,
    conversation_of,
    inode_of,
    size_of,
    whole_lines,
)

if sys.platform != "win32":
    import fcntl

_owner_only = partial(os.open, mode=0o600)


class LogFile:
    """A conversation that `is_new` has no lines yet, so the log is not searched for any."""

    def __init__(self, path: Path, conversation: str, is_new: bool) -> None:
        self.path, self._conversation = path, conversation.strip()
        self._position: Position | None = None
        # Lines are counted by their hash: those that this proxy wrote or was given, and those before `_position`.
        self._known: Counter[int] = Counter()
        self._passed: Counter[int] = Counter()
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with self._open() as file:
            if is_new:
                self._position = Position.at(file, size_of(file))

    def append(self, lines: list[bytes]) -> None:
        """One write, so that the lines of threads and processes never mix."""
        self._known.update(map(hash, lines))
        with open(self.path, "a+b", buffering=0, opener=_owner_only) as file:
            # A line that a crash or an editor left open must not swallow these.
            data = (b"\n" if _ends_in_open_line(file) else b"") + b"".join(lines)
            if file.write(data) != len(data):
                raise OSError("only a part of the line was written")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """While it is held, no other proxy on this log decides a call."""
        with self._open() as file:
            if sys.platform == "win32":
                yield
                return
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # Closing is not enough if a child process has inherited the file.
                fcntl.flock(file, fcntl.LOCK_UN)

    def new_lines(self) -> list[bytes]:
        """The conversation's lines that other proxies wrote, each given once."""
        with self._open() as file:
            if _ends_in_open_line(file):
                file.write(b"\n")
                file.flush()
            if self._position and self._position.holds_in(file):
                lines, end = self._search(file, self._position.offset)
            else:
                lines, end = self._search_every_file(file)
                self._passed.clear()
            self._position = Position.at(file, end)
        new = []
        for line in lines:
            key = hash(line)
            self._passed[key] += 1
            if self._passed[key] > self._known[key]:
                self._known[key] += 1
                new.append(line)
        return new

    def _search(self, file: BinaryIO, start: int) -> tuple[list[bytes], int]:
        """The conversation's lines from `start` on, and where the search ended."""
        lines, end = [], start
        for line in whole_lines(file, start):
            end += len(line)
            if conversation_of(line) == self._conversation:
                lines.append(line)
        return lines, end

    def _search_every_file(self, current: BinaryIO) -> tuple[list[bytes], int]:
        index = LogIndex(self.path)
        lines: list[bytes] = []
        with ExitStack() as stack:
            files = [*self._rotated(stack), current]
            by_inode = {inode_of(file): file for file in files}
            for file in by_inode.values():
                indexed, end = index.lines(file, self._conversation, by_inode.keys())
                rest, end = self._search(file, end)
                lines += indexed + rest
        return lines, end

    def _rotated(self, stack: ExitStack) -> list[BinaryIO]:
        """`calls.jsonl.2` and `calls.jsonl.1`, the oldest first. While they are renamed, one may be missing."""
        files: list[BinaryIO] = []
        for number in itertools.count():
            with suppress(FileNotFoundError):
                files.append(stack.enter_context(open(f"{self.path}.{number}", "rb")))  # noqa: SIM115
            if number > len(files) + 1:
                break
        return files[::-1]

    def _open(self) -> BinaryIO:
        return open(self.path, "a+b", opener=_owner_only)


def _ends_in_open_line(file: BinaryIO) -> bool:
    if not (size := size_of(file)):
        return False
    file.seek(size - 1)
    return file.read(1) != b"\n"
