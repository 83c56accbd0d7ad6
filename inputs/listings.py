"""The names of the files that a pattern matches, as an input. It is written as a path, such as `pages/*.md`."""

import glob
from pathlib import Path

_RESULTS = ("data", "provenance")


def is_pattern(path: Path) -> bool:
    return "*" in str(path) and not path.exists()


def folder_of(pattern: Path) -> Path:
    return next(folder for folder in pattern.parents if "*" not in str(folder))


def could_match(pattern: Path, file: Path) -> bool:
    is_deep_enough = "*" in str(pattern.parent) or file.parent == pattern.parent
    return is_deep_enough and file.is_relative_to(folder_of(pattern)) and file.match(pattern.name)


def names_matching(pattern: Path) -> list[str]:
    """Hidden files, Python's caches and pairbench's results are left out."""
    folder = folder_of(pattern)
    names = map(Path, glob.iglob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True))
    return sorted(
        name.as_posix()
        for name in names
        if "__pycache__" not in name.parts and (folder / name).is_file() and not _is_a_result(folder / name)
    )


def _is_a_result(file: Path) -> bool:
    return any(
        folder.parent.name in _RESULTS and (folder.parent.parent / "provenance" / folder.name).is_dir()
        for folder in file.parents
    )
