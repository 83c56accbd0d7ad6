"""The gate that fails when a file of the user's has changed since the results were made from it."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pairbench.analysis.verify.gates import QualityGate
from pairbench.inputs.file_digests import MISSING, file_digest
from pairbench.inputs.watched_files import EXPERIMENT, Reading
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest

NAME = "no input has changed"


class _File(NamedTuple):
    """`tried` is the tried condition that it defines, which only `try` reads again."""

    path: str
    existed: bool
    has_changed: bool
    tried: str | None = None


def changed_files_gate(ledger: Ledger, named: Sequence[str] = ()) -> QualityGate:
    """It covers the baseline and the `named` conditions, or else all. None of the user's code is run."""
    manifest, root = ledger.manifest, ledger.layout.root.resolve()
    earlier = {name for names in manifest.versions.values() for name in names[:-1]}
    covered = {manifest.baseline, *map(manifest.latest, named or manifest.config["conditions"])} - earlier
    files = [*_watched(manifest, root, covered, bool(named)), *_opened(ledger, root, covered)]
    here = _on_this_machine(files, root)
    changed = [file for file in here if file.has_changed]
    lines = [f"{file.path} {'has changed' if (root / file.path).exists() else 'is gone'}" for file in changed]
    commands = dict.fromkeys(_remedy(ledger, file.tried) for file in changed)
    return QualityGate(
        NAME,
        list(dict.fromkeys(lines)),
        checked=EXPERIMENT in manifest.watched and len(here) == len(files),
        advice=f"To bring the results up to date, repeat {' and '.join(commands)}." if changed else "",
    )


def _watched(manifest: Manifest, root: Path, covered: Collection[str], is_narrowed: bool) -> Iterator[_File]:
    for owner, files in manifest.watched.items():
        group, _, name = owner.partition(".")
        is_covered = name in covered if name else not is_narrowed
        if group == "conditions" and not is_covered:
            continue
        tried = name if group == "conditions" and name in manifest.tried else None
        for file in files:
            # A policy may be tried from a scratch file. Its text is stored.
            if not (tried and file.reading is Reading.YAML and not (root / file.path).exists()):
                yield _File(file.path, file.digest != MISSING, file.has_changed(root), tried)


def _opened(ledger: Ledger, root: Path, covered: Collection[str]) -> Iterator[_File]:
    """The files that the user's code read for the results that count."""
    opened: set[tuple[str, str]] = set()
    for _, condition, status in ledger.runs():
        if condition in covered and status.done:
            opened.update(status.attempts[-1].made_from.opened)
    for (_, condition), search in ledger.searches.items():
        if condition in covered and ledger.is_unchanged(search.opened):
            opened.update(search.opened)
    for path, digest in sorted(opened):
        yield _File(path, digest != MISSING, file_digest(root / path) != digest)


def _on_this_machine(files: Sequence[_File], root: Path) -> list[_File]:
    """Results may be shared without the project's files, or without those outside its folder."""
    found = []
    for is_outside in (False, True):
        group = [file for file in files if Path(file.path).is_absolute() == is_outside]
        expected = {root / file.path for file in group if file.existed}
        if not expected or any(path.exists() for path in expected):
            found += group
    return found


def _remedy(ledger: Ledger, tried: str | None) -> str:
    manifest = ledger.manifest
    if tried:
        return f"`{ledger.layout.command('try')} …` for {manifest.tried[tried]}"
    file = shlex.quote(manifest.origin.file) if manifest.origin else "…"
    return f"`pairbench run {file}`"
