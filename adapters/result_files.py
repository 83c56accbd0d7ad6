"""Finding and reading the JSON files that benchmarks write."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pairbench.inputs.folders import files_under
from pairbench.records.benchmark import Recording
from pairbench.records.notices import Notice, NoticeKind

MAX_BYTES = 2_000_000_000

READ_ERRORS = (OSError, ValueError, RecursionError)


def read_files(
    path: Path, read: Callable[[Any, str], Sequence[Recording | Notice]]
) -> Iterator[Recording | Notice]:
    """What `read` makes of each JSON file at or under `path`, in name order, or a notice that it cannot be read."""
    parts: set[Path] = set()
    for file in files_under(path):
        if file in parts or not (file == path or file.is_dir() or is_named_json(file)):
            continue
        try:
            if file != path and file.is_file() and file.suffix.lower() != ".json":
                raise ValueError("only plain .json files are replayed; unpack, rename or remove it")
            document = load(file)
            parts.update(add_run_files(file, document))
            items = read(document, str(file))
        except READ_ERRORS as error:
            items = [unreadable(str(file), error)]
        yield from items


def load(file: Path) -> Any:
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES:,} bytes")
    return json.loads(file.read_bytes())


def part_of(source: str, index: int) -> str:
    """Names one run of a file that holds many."""
    return f"{source}[{index}]"


def file_of(source: str) -> str:
    return re.sub(r"(:\d+)?(\[\d+\])?$", "", source)


def unreadable(source: str, error: Exception) -> Notice:
    reason = str(error)
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        reason = f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
    elif isinstance(error, json.JSONDecodeError):
        reason = f"not valid JSON: {error}"
    return Notice(NoticeKind.UNREADABLE, source, reason[:300])


def add_run_files(file: Path, document: Any) -> list[Path]:
    """τ²'s folder form keeps each run in a file of its own. Their paths become the document's `simulations`.

    They are returned too, so that no benchmark reads them again as files. One that the index lists may be missing.
    """
    if not (isinstance(document, dict) and "info" in document) or document.get("simulations"):
        return []
    folder, index = file.parent / "simulations", document.get("simulation_index")
    listed = (
        [entry.get("id") for entry in index if isinstance(entry, dict)] if isinstance(index, list) else []
    )
    found = [one for one in files_under(folder) if one.suffix.lower() == ".json"]
    if runs := sorted({*found, *(folder / Path(f"{name}.json").name for name in listed)}):
        document["simulations"] = runs
    return runs


def is_named_json(file: Path) -> bool:
    """Such as `runs.json`, `runs.jsonl` or `runs.json.gz`."""
    return any(suffix.lower() in (".json", ".jsonl", ".ndjson") for suffix in file.suffixes)
