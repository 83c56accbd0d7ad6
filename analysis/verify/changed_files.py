"""The gate that fails when a user's file or a benchmark's package has changed since results were made from it."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pairbench.analysis.verify.gates import QualityGate
from pairbench.inputs.file_digests import MISSING
from pairbench.inputs.watched_files import EXPERIMENT, Reading, WatchedFile
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest

NAME = "no input has changed"


class _Source(NamedTuple):
    """`condition` is set where the file belongs to that condition alone."""

    file: WatchedFile
    condition: str | None = None


def changed_files_gate(ledger: Ledger, named: Sequence[str] = ()) -> QualityGate:
    """It covers the baseline and the `named` conditions, or else all. None of the user's code is run.

    A comparison's baseline is covered only if it is named, since it is often an earlier version on purpose.
    """
    manifest, root = ledger.manifest, ledger.layout.root.resolve()
    covered = _covered(manifest, named)
    sources = list(_watched(manifest, root, covered, bool(named)))
    if not manifest.arms:
        sources += _opened(ledger, covered)
    here = _on_this_machine(sources, root)
    changed = [source for source in here if source.file.has_changed(root)]
    commands = dict.fromkeys(_remedy(ledger, source.condition) for source in changed)
    return QualityGate(
        NAME,
        list(dict.fromkeys(_in_words(source.file, root) for source in changed)),
        checked=EXPERIMENT in manifest.watched and len(here) == len(sources),
        advice=f"To bring the results up to date, repeat {' and '.join(commands)}." if changed else "",
    )


def files_of_arm(
    ledger: Ledger, model: str, condition: str, benchmarks: Collection[str]
) -> list[WatchedFile]:
    """What one model's runs under one condition were made from, for a comparison to keep with its copies of them."""
    manifest, root = ledger.manifest, ledger.layout.root.resolve()
    owners = [EXPERIMENT, f"conditions.{condition}", *(f"benchmarks.{name}" for name in benchmarks)]
    owners.append(f"models.{model}")
    files = [file for owner in owners for file in manifest.watched.get(owner, ())]
    files += [source.file for source in _opened(ledger, {condition}, model)]
    return [file for file in dict.fromkeys(files) if not _was_scratch(manifest, condition, file, root)]


def changes_in(files: Iterable[WatchedFile], root: Path) -> list[str]:
    here = _on_this_machine([_Source(file) for file in files], root)
    return list(dict.fromkeys(_in_words(file, root) for file, _ in here if file.has_changed(root)))


def _covered(manifest: Manifest, named: Sequence[str]) -> set[str]:
    if manifest.arms:
        return set(named) or manifest.arms.keys() - {manifest.baseline}
    earlier = {name for names in manifest.versions.values() for name in names[:-1]}
    return {manifest.baseline, *map(manifest.latest, named or manifest.config["conditions"])} - earlier


def _watched(
    manifest: Manifest, root: Path, covered: Collection[str], is_narrowed: bool
) -> Iterator[_Source]:
    for owner, files in manifest.watched.items():
        group, _, name = owner.partition(".")
        if group != "conditions":
            yield from map(_Source, files)
        elif name in covered if name else not is_narrowed:
            kept = (file for file in files if not _was_scratch(manifest, name, file, root))
            yield from (_Source(file, name or None) for file in kept)


def _was_scratch(manifest: Manifest, condition: str, file: WatchedFile, root: Path) -> bool:
    """A policy may be tried from a file that is then deleted. Its text is stored."""
    return manifest.is_tried(condition) and file.reading is Reading.YAML and not file.location(root)


def _opened(ledger: Ledger, covered: Collection[str], model: str | None = None) -> list[_Source]:
    """The files that the user's code read for the results that count, or only for the runs of one `model`."""
    opened: set[tuple[str, str]] = set()
    for pair, condition, status in ledger.runs():
        if condition in covered and status.done and model in (None, pair.model):
            opened.update(status.attempts[-1].made_from.opened)
    for (_, condition), search in ledger.searches.items():
        if condition in covered and model is None and ledger.is_unchanged(search.opened):
            opened.update(search.opened)
    return [
        _Source(WatchedFile(path=path, reading=Reading.BYTES, digest=digest))
        for path, digest in sorted(opened)
    ]


def _on_this_machine(sources: Sequence[_Source], root: Path) -> list[_Source]:
    """Results may be shared without the project's files, without those outside its folder, or without a package."""
    found = [one for one in sources if one.file.reading is Reading.PACKAGE and one.file.location(root)]
    files = [one for one in sources if one.file.reading is not Reading.PACKAGE]
    for is_outside in (False, True):
        group = [one for one in files if Path(one.file.path).is_absolute() == is_outside]
        expected = [one.file for one in group if one.file.digest != MISSING]
        if not expected or any(file.location(root) for file in expected):
            found += group
    return found


def _in_words(file: WatchedFile, root: Path) -> str:
    if file.reading is Reading.PACKAGE:
        return f"the package {file.path} in {file.location(root)} is not the one that the runs used"
    return f"{file.path} {'has changed' if file.location(root) else 'is gone'}"


def _remedy(ledger: Ledger, condition: str | None) -> str:
    manifest = ledger.manifest
    if condition in manifest.arms:
        return f"the runs of {manifest.arms[condition].source}, then `pairbench compare …`"
    if condition in manifest.tried:
        return f"`{ledger.layout.command('try')} …` for {manifest.tried[condition]}"
    file = shlex.quote(manifest.origin.file) if manifest.origin else "…"
    return f"`pairbench run {file}`"
