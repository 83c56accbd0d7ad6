"""Notes the files that the user's code opens or lists, and where in that code.

A note lasts until its file or its modules change, and belongs to no one run or thread. A module may keep what it
read, so every later run that uses that code depends on the file too.
"""

import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from pairbench.inputs.file_digests import file_digest
from pairbench.inputs.listings import could_match, is_pattern
from pairbench.inputs.python_imports import is_installed

_OF_ONE_FOLDER = ("os.listdir", "os.scandir")
_LISTINGS = (*_OF_ONE_FOLDER, "os.walk", "glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob")
_EVENTS = frozenset({"open", "sqlite3.connect", "os.rename", "os.remove", *_LISTINGS})
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib", sysconfig.get_path("scripts"))
_KEY_FILES = (".env", ".env.*", "*.env", ".netrc", "*.pem", "*.key", "*.crt")
# These read on their own account: modules to import, lines for a traceback, and keys.
_NOT_FOR_THE_CALLER = ("importlib._bootstrap", "_frozen_importlib", "linecache", "dotenv")
# The user's code may call these as it would any library.
_OUR_READERS = ("pairbench.inputs.documents", "pairbench.governance")


class Site(NamedTuple):
    """`place` is the name of a module's function or class, or else a line that runs when it is imported."""

    module: str
    place: str | int


class _Use(Enum):
    READ = auto()
    WRITE = auto()
    EITHER = auto()


@dataclass(frozen=True)
class _Opening:
    """`sites` are the user's functions that were running."""

    path: Path
    sites: frozenset[Site]

    def is_within(self, modules: Collection[str]) -> bool:
        return all(site.module in modules for site in self.sites)


_packages: set[str] = set()
_read: dict[_Opening, str] = {}
_maybe_written: set[_Opening] = set()
_written: set[_Opening] = set()
_hook = threading.local()


def watch(modules: Iterable[str]) -> None:
    """From here on, the packages of these modules count as the user's code."""
    packages = {name.partition(".")[0] for name in modules} - {"pairbench"}
    if packages and not _packages:
        sys.addaudithook(_on_event)
    _packages.update(packages)


def note_read(path: Path, site: Site) -> None:
    """For a file that a library reads on behalf of the user's code."""
    _note(path, _Use.READ, frozenset({site}))


def read_by(is_used: Callable[[Site], bool]) -> dict[Path, str]:
    """The digest of each file as that code read it. A file that it also writes is its state, and is left out."""
    for opening in _maybe_written.copy() - _written:
        if file_digest(opening.path) != _read.get(opening):
            _written.add(opening)
    written = {opening.path for opening in _written.copy() if any(map(is_used, opening.sites))}
    found: dict[Path, str] = {}
    for opening, digest in _read.copy().items():
        if not any(map(is_used, opening.sites)) or _is_state(opening.path, written):
            continue
        # If two versions were read, the one that is out of date counts.
        if opening.path not in found or digest != file_digest(opening.path):
            found[opening.path] = digest
    return found


def forget_changed(modules: Collection[str]) -> bool:
    """Drops the notes of files that something else has changed since these modules read them, and says if any."""
    written = {opening.path for opening in _written.copy()}
    changed = [
        opening
        for opening, digest in _read.copy().items()
        if opening.is_within(modules)
        and not _is_state(opening.path, written)
        and file_digest(opening.path) != digest
    ]
    _drop(changed)
    return bool(changed)


def forget(modules: Collection[str]) -> None:
    """For modules that were edited, and may read other files from now on."""
    _drop([opening for opening in {*_read.copy(), *_written.copy()} if opening.is_within(modules)])


def _is_state(path: Path, written: Collection[Path]) -> bool:
    return path in written or (is_pattern(path) and any(could_match(path, file) for file in written))


def _drop(openings: Iterable[_Opening]) -> None:
    for opening in openings:
        _maybe_written.discard(opening)
        _written.discard(opening)
        _read.pop(opening, None)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or getattr(_hook, "is_busy", False):
        return
    _hook.is_busy = True
    try:
        # An error here would be raised in the code that opens the file.
        with suppress(OSError, TypeError, ValueError):
            caller = sys._getframe(1)
            if event in _OF_ONE_FOLDER and not _wants_every_name(caller):
                return
            if sites := _users_sites(caller):
                name, use = _name_and_use(event, arguments)
                _note(Path(os.fsdecode(name)), use, sites)
    finally:
        _hook.is_busy = False


def _wants_every_name(caller: FrameType) -> bool:
    """A library, such as `glob` or Python's search for a module, lists a folder to pick from it."""
    package = str(caller.f_globals.get("__name__")).partition(".")[0]
    return package in _packages or caller.f_code.co_qualname == "Path.iterdir"


def _users_sites(frame: FrameType | None) -> frozenset[Site]:
    """From the innermost call outwards, up to where pairbench called the user's code."""
    sites = set()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package in _packages:
            name = frame.f_code.co_qualname.partition(".")[0]
            sites.add(Site(module, frame.f_lineno if name.startswith("<") else name))
        is_ours = package == "pairbench" and not module.startswith(_OUR_READERS)
        if is_ours or (not sites and module.startswith(_NOT_FOR_THE_CALLER)):
            break
        frame = frame.f_back
    return frozenset(sites)


def _name_and_use(event: str, arguments: tuple[Any, ...]) -> tuple[Any, _Use]:
    if event in _LISTINGS:
        return _pattern(event, arguments), _Use.READ
    if event == "os.rename":
        return arguments[1], _Use.WRITE
    if event == "os.remove":
        return arguments[0], _Use.WRITE
    if event == "sqlite3.connect":
        name = os.fsdecode(arguments[0])
        return unquote(urlsplit(name).path) if name.startswith("file:") else name, _Use.EITHER
    name, _, flags = arguments
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        return name, _Use.WRITE
    return name, _Use.EITHER if flags & os.O_RDWR else _Use.READ


def _pattern(event: str, arguments: tuple[Any, ...]) -> Path:
    first = Path(os.fsdecode(arguments[0] or "."))
    if event == "glob.glob/2":
        _, is_recursive, folder, _ = arguments
        return Path(folder or ".", first if is_recursive else str(first).replace("**", "*"))
    if event == "pathlib.Path.glob":
        return first / str(arguments[1])
    if event == "pathlib.Path.rglob":
        return first / "**" / str(arguments[1])
    return first / ("**/*" if event == "os.walk" else "*")


def _note(path: Path, use: _Use, sites: frozenset[Site]) -> None:
    opening = _Opening(Path(os.path.abspath(path)), sites)
    if not _may_be_input(opening.path):
        return
    if use is _Use.WRITE or (use is _Use.EITHER and not path.exists()):
        _written.add(opening)
    elif use is _Use.EITHER:
        _read.setdefault(opening, file_digest(opening.path))
        _maybe_written.add(opening)
    else:
        _read[opening] = file_digest(opening.path)


def _may_be_input(path: Path) -> bool:
    """A file that is not there may be one: the code may do something else once it is."""
    if path.exists() and not path.is_file():
        return False
    if is_installed(path) or any(map(path.is_relative_to, _SYSTEM)) or any(map(path.match, _KEY_FILES)):
        return False
    # Libraries keep their keys and caches in hidden folders of the home folder.
    hidden = os.path.join(os.path.expanduser("~"), ".")
    return not str(path).startswith(hidden) or os.getcwd().startswith(hidden)
