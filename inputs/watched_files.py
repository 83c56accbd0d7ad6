"""The user's files as a command read them. Telling whether one has changed since imports and runs nothing."""

import importlib.util
import json
from collections.abc import Collection, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.errors import InputError
from pairbench.inputs.file_digests import MISSING, file_digest, folder_digest, joined_digest, stored_path
from pairbench.inputs.folders import files_under
from pairbench.inputs.listings import folder_of, is_pattern
from pairbench.inputs.python_code import digest_on_disk
from pairbench.inputs.settings import as_list

GROUPS = ("benchmarks", "models", "conditions")
EXPERIMENT = "experiment"
"""The owner of the files that belong to no one benchmark, model or condition."""

_UNREADABLE = "unreadable"
_NO_RECORDINGS = (".md", ".yaml", ".yml", ".toml", ".py", ".pyc", ".sh")


class Reading(StrEnum):
    """How a file is read, and so which edits count."""

    BYTES = "bytes"
    TEXT = "text"
    YAML = "yaml"
    PYTHON = "python"
    SETTINGS = "settings"
    RECORDINGS = "recordings"
    PACKAGE = "package"


class WatchedFile(BaseModel, frozen=True):
    """`part` is the name that is used of a Python file, or the keys of the settings that count.

    A file of settings is merged into the experiment `under` some keys, and the keys in `ignored` may change.
    `stamp` stands for the sizes and times of recordings, so that they need not be read again.

    A benchmark's package has its import name as `path`, and the patterns of its files as `part`. Where a checkout
    takes the name of an installed package, `marker` is a path in it that tells the two apart.
    """

    path: str
    reading: Reading
    digest: str = ""
    part: tuple[str, ...] = ()
    under: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    stamp: str = ""
    marker: str = ""

    @classmethod
    def read(cls, path: Path, root: Path, reading: Reading, **how: Any) -> Self:
        file = cls(path=stored_path(path, root), reading=reading, **how)
        stamp = _stamp(path, root) if reading is Reading.RECORDINGS else ""
        return file.model_copy(update={"stamp": stamp, "digest": file._digest_now(root)})

    @classmethod
    def of_package(cls, name: str, patterns: Sequence[str], marker: str = "") -> Self:
        file = cls(path=name, reading=Reading.PACKAGE, part=tuple(patterns), marker=marker)
        return file.model_copy(update={"digest": file._digest_now(Path())})

    def location(self, root: Path) -> Path | None:
        """None if it is not there. A package is where Python would import it from."""
        if self.reading is not Reading.PACKAGE:
            path = root / self.path
            return path if (folder_of(path) if is_pattern(path) else path).exists() else None
        spec = importlib.util.find_spec(self.path)
        if spec is None or spec.origin is None:
            return None
        folder = Path(spec.origin).parent
        return folder if (folder / self.marker).exists() else None

    def moved(self, old_root: Path, new_root: Path) -> Self:
        """The same file, as an experiment under another root names it."""
        if self.reading is Reading.PACKAGE:
            return self
        return self.model_copy(update={"path": stored_path(old_root / self.path, new_root)})

    def has_changed(self, root: Path) -> bool:
        path = root / self.path
        if self.stamp and self.stamp == _stamp(path, root):
            return False
        now = self._digest_now(root)
        # An entry that is taken out of the experiment's file stays in the experiment as it was.
        is_taken_out = self.reading is Reading.SETTINGS and now == MISSING and path.exists()
        return now != self.digest and not is_taken_out

    def _digest_now(self, root: Path) -> str:
        try:
            if (path := self.location(root)) is None:
                return MISSING
            if self.reading is Reading.PACKAGE:
                return folder_digest(path, *self.part)
            if self.reading is Reading.BYTES:
                return file_digest(path)
            if self.reading is Reading.RECORDINGS:
                files = _recordings(path, root)
                return joined_digest(f"{stored_path(file, path)} {file_digest(file)}" for file in files)
            if self.reading is Reading.PYTHON:
                return digest_on_disk(path, *self.part)
            if self.reading is Reading.TEXT:
                return joined_digest([read_text(path).strip()])
            if self.reading is Reading.YAML:
                return joined_digest([json.dumps(parse_yaml(read_text(path), str(path)))])
            return _settings_digest(settings_in(path, self.under), self.part, self.ignored)
        except (InputError, OSError):
            return _UNREADABLE


def settings_in(file: Path, under: Sequence[str]) -> dict[str, Any]:
    """What a file says, with the keys that it has in the whole experiment. Each group maps names to entries."""
    values = parse_yaml(read_text(file), str(file)) or {}
    for key in reversed(under):
        values = {key: values}
    if not isinstance(values, dict):
        raise InputError(f"{file}: must be a mapping of keys to values")
    return {**values, **{group: _entries(values.get(group) or {}) for group in GROUPS}}


def _entries(group: Any) -> dict[str, Any]:
    return group if isinstance(group, dict) else dict.fromkeys(map(str, as_list(group)))


def _settings_digest(values: dict[str, Any], part: Sequence[str], ignored: Collection[str]) -> str:
    """Of one entry, of a group's names and grids, or, with no `part`, of everything outside the groups."""
    found: Any
    if not part:
        found = {key: value for key, value in values.items() if key not in GROUPS}
    elif len(part) == 1:
        entries = values[part[0]]
        grids = {name: grid for name, entry in entries.items() if (grid := _grid_of(entry))}
        found = [*sorted(entries), grids] if grids else sorted(entries)
    elif part[1] in values[part[0]]:
        found = values[part[0]][part[1]]
        if grid := _grid_of(found):
            # A point's name says its values, but not which parameters take them.
            found = {**found, "parameters of the grid": list(grid)}
    else:
        return MISSING
    return joined_digest([json.dumps(_without(found, ignored), sort_keys=True)])


def _grid_of(entry: Any) -> dict[str, Any]:
    grid = entry.get("grid") if isinstance(entry, dict) else None
    return grid if isinstance(grid, dict) else {}


def _without(value: Any, keys: Collection[str]) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without(inner, keys) for key, inner in value.items() if key not in keys}


def _recordings(path: Path, root: Path) -> list[Path]:
    """A folder may also hold the project's other files, and pairbench's results."""
    if not path.is_dir():
        return [path]
    experiments = [folder.name for folder in (root / "provenance").glob("*")]
    results = tuple(f"{root / kind / name}/" for kind in ("data", "provenance") for name in experiments)
    return [
        file
        for file in files_under(path)
        if file.suffix.lower() not in _NO_RECORDINGS and not file.as_posix().startswith(results)
    ]


def _stamp(path: Path, root: Path) -> str:
    try:
        statuses = ((file, file.stat()) for file in _recordings(path, root))
        return joined_digest(f"{file} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" for file, s in statuses)
    except OSError:
        return ""
