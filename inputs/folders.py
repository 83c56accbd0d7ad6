"""Lists the files in a folder of the user's."""

import os
from collections.abc import Iterator
from pathlib import Path


def files_under(path: Path) -> Iterator[Path]:
    """In name order, without hidden files and folders. Folders that cannot be listed come last, to be reported."""
    if not path.is_dir():
        yield path
        return
    visited = set()
    errors: list[OSError] = []
    for folder, children, names in os.walk(path, onerror=errors.append, followlinks=True):
        visited.add(os.path.realpath(folder))
        fresh = (name for name in children if os.path.realpath(Path(folder, name)) not in visited)
        children[:] = sorted(name for name in fresh if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))
    yield from (Path(error.filename) for error in errors)
