"""The user's files that an experiment's config names, by owner: the path in the config that each belongs to."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pairbench.governance.shipped import NO_POLICY
from pairbench.inputs.python_code import Code
from pairbench.inputs.settings import Located, Settings, as_list, as_path
from pairbench.inputs.watched_files import EXPERIMENT, GROUPS, Reading, WatchedFile, settings_in
from pairbench.records.roles import USER
from pairbench.records.source import PLANNER
from pairbench.runner.config.compose import SHIPPED
from pairbench.runner.config.conditions import ConditionConfig
from pairbench.runner.config.document import Document
from pairbench.runner.config.edits import run_time_keys

_NO_BEARING_ON_RESULTS = ("name", "root", "batch_size")


@dataclass(frozen=True)
class FilesRead:
    """`written` has the owners that the experiment's files name, even if an override has left them out."""

    by_owner: dict[str, list[WatchedFile]] = field(default_factory=dict)
    written: frozenset[str] = frozenset()

    @property
    def is_whole(self) -> bool:
        """Whether the whole experiment was read, and not only a condition to try."""
        return EXPERIMENT in self.by_owner


def files_read(
    document: Document, top: type[Settings], conditions: Mapping[str, ConditionConfig], root: Path
) -> FilesRead:
    """All but Python files, which are known once they are imported."""
    values = document.values
    parts = [(), *((group,) for group in GROUPS), *((group, n) for group in GROUPS for n in values[group])]
    found: dict[str, list[WatchedFile]] = {_owner(part): [] for part in parts}
    written: set[str] = set()
    grids: dict[tuple[str, ...], tuple[str, ...]] = {
        ("conditions", name): ("conditions", one.point_of) for name, one in conditions.items() if one.point_of
    }
    for file, under in document.files:
        if SHIPPED in file.parents:
            continue
        settings = settings_in(file, under)
        entries = [(group, name) for group in GROUPS for name in settings[group]]
        written.update(map(_owner, entries))
        written.update(_owner(point) for point, grid in grids.items() if grid in entries)
        for part in parts:
            entry = grids.get(part, part)
            if len(part) == 2 and entry not in entries:
                continue
            ignored = [*run_time_keys(values, top, part), *(() if part else _NO_BEARING_ON_RESULTS)]
            if part in grids:
                # A point's name says its values, so the grid's other points have no bearing on it.
                ignored.append("grid")
            how = {"part": entry, "under": under, "ignored": ignored}
            found[_owner(part)].append(WatchedFile.read(file.resolve(), root, Reading.SETTINGS, **how))
    found[EXPERIMENT] += [_document(path, root) for path in _files_in(_setting(values.get(PLANNER), "file"))]
    catalogues: list[Path] = []
    for name, entry in values["benchmarks"].items():
        # `try` may replace a catalogue, so it belongs to the conditions.
        catalogues += _files_in(_setting(entry, "catalogue"))
        others = [value for key, value in (entry or {}).items() if key not in ("catalogue", USER)]
        named = (path for value in others for path in _files_in(value) if path.suffix != ".py")
        found[f"benchmarks.{name}"] += [_document(path, root) for path in named]
    for name, entry in values["models"].items():
        if isinstance(path := as_path(_setting(entry, "recorded")), Path):
            found[f"models.{name}"].append(WatchedFile.read(path, root, Reading.RECORDINGS))
    for name, config in conditions.items():
        found[f"conditions.{name}"] += of_a_condition(config, [], root)
    watched = [_document(path, root) for path in catalogues]
    baseline = values.get("baseline", "C0")
    for owner in ("conditions", *(f"conditions.{name}" for name in conditions if name != baseline)):
        found[owner] += watched
    return FilesRead(found, frozenset(written))


def of_a_condition(config: ConditionConfig, catalogues: Iterable[Path], root: Path) -> list[WatchedFile]:
    policies = [Path(name) for name in dict.fromkeys(config.policy.values()) if name != NO_POLICY]
    documents = [*(path for path in policies if path.is_absolute()), *catalogues]
    found = [WatchedFile.read(path, root, Reading.YAML) for path in documents]
    if isinstance(config.add_to_prompt, Path):
        found.append(WatchedFile.read(config.add_to_prompt, root, Reading.TEXT))
    elif config.add_to_prompt:
        found += of_python(Code.read(config.add_to_prompt), root)
    for reference in config.function_names.values():
        found += of_python(Code.read(reference), root)
    return found


def of_python(code: Code, root: Path) -> list[WatchedFile]:
    return [WatchedFile.read(path, root, Reading.PYTHON, part=[name]) for path, name in code.files.items()]


def _owner(part: tuple[str, ...]) -> str:
    return ".".join(part) or EXPERIMENT


def _setting(entry: Any, key: str) -> Any:
    return entry.get(key) if isinstance(entry, dict) else None


def _files_in(value: Any) -> Iterator[Path]:
    """Any benchmark may have settings that name files, so every text that names one is taken."""
    for text in as_list(value):
        if isinstance(text, Located) and os.path.isfile(text.folder / os.path.expanduser(text)):
            yield as_path(text)


def _document(path: Path, root: Path) -> WatchedFile:
    is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json")
    return WatchedFile.read(path, root, Reading.YAML if is_yaml else Reading.TEXT)
