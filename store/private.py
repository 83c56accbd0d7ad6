"""Makes files and folders that only their owner can read, whatever the umask."""

import errno
import os
import stat
from pathlib import Path

from filelock import BaseFileLock, FileLock

_FILE, _FOLDER = 0o600, 0o700
_OF_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_NOT_OURS_TO_CHANGE = (errno.ENOENT, errno.EPERM, errno.EACCES, errno.EROFS, errno.ENOTSUP)


def opener(path: str, flags: int) -> int:
    """For `open`."""
    return os.open(path, flags, _FILE)


def make_file(path: Path) -> None:
    path.touch(_FILE, exist_ok=False)


def make_folder(path: Path) -> None:
    """Also the missing folders above it."""
    if not path.parent.exists():
        make_folder(path.parent)
    path.mkdir(_FOLDER, exist_ok=True)


def lock(path: Path, timeout: float = -1) -> BaseFileLock:
    return FileLock(path, timeout=timeout, mode=_FILE)


def tighten(folder: Path) -> None:
    """Take others' permissions from a folder and all in it. A link in it is not followed."""
    _tighten(folder.resolve())
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            _tighten(Path(parent, name))


def _tighten(path: Path) -> None:
    try:
        mode = path.lstat().st_mode
        if mode & _OF_OTHERS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_OF_OTHERS)
    except OSError as error:
        if error.errno not in _NOT_OURS_TO_CHANGE:
            raise
