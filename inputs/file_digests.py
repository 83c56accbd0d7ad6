"""Digests of files. They are the same in another folder, on another machine and with Windows line ends."""

import hashlib
import time
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pairbench.inputs.listings import is_pattern, names_matching

MISSING = "missing"
_CLOCK_TICK = 2
"""Seconds. A file's times may not show a second edit that follows the first this closely."""


def file_digest(path: Path) -> str:
    """`MISSING` for anything but a regular file that can be read, or a pattern that matches some."""
    try:
        if is_pattern(path):
            return joined_digest(names) if (names := names_matching(path)) else MISSING
        if not path.is_file():
            return MISSING
        status = path.stat()
        if time.time() - status.st_ctime < _CLOCK_TICK:
            return _read_digest(path)
        return _remembered_digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return MISSING


def folder_digest(folder: Path, *patterns: str) -> str:
    """Of the names and contents of the files that match."""
    files = {path.relative_to(folder).as_posix(): path for one in patterns for path in folder.glob(one)}
    return joined_digest(f"{name} {file_digest(files[name])}" for name in sorted(files))


def joined_digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="surrogatepass")).hexdigest()[:16]


def stored_path(path: Path, root: Path) -> str:
    """Relative to `root` if it is under it, so that a project can move. `root / stored` is the path again."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


@lru_cache(maxsize=100_000)
def _remembered_digest(path: Path, *status: int) -> str:
    return _read_digest(path)


def _read_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            if chunk.endswith(b"\r"):
                chunk += file.read(1)
            digest.update(chunk.replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]
