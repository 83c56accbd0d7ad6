"""What a stored experiment takes from later edits to its file (secrets and `WHERE` settings), and from overrides."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pairbench.adapters import registry
from pairbench.inputs.errors import InputError
from pairbench.inputs.python_names import without_folder
from pairbench.inputs.settings import Settings, as_path
from pairbench.inputs.watched_files import GROUPS
from pairbench.records.hooks import FUNCTION_HOOKS
from pairbench.records.roles import JUDGE, USER
from pairbench.records.source import PLANNER
from pairbench.runner.config.compose import SHIPPED, compose
from pairbench.runner.config.conditions import ConditionConfig
from pairbench.runner.config.document import Document
from pairbench.runner.config.roles import nested_key, sources_in, split_off
from pairbench.store.manifest import Origin

_USE_RUN = "this command only uses the stored runs; `pairbench run` changes which there are"
_TOP = {"name": "the first argument names the experiment", "root": "use --root", "trials": _USE_RUN}
_FILES = ("system_prompt", "contents")
_OF_A_CONDITION = ("policy", "params", "point_of", "add_to_prompt", "sources", "code", "catalogues")

Classes = dict[tuple[str, ...], type[Settings]]
"""The config class of each part of an experiment, by the part's path."""


def origin_of(file: Path, values: Mapping[str, Any], top: type[Settings]) -> Origin | None:
    """What the file says now, as digests. `values` is the experiment with its overrides; `top` is its class."""
    if SHIPPED in file.parents:
        return None
    written = _read(file)
    settings = _settings(written, _classes(written, top) | _classes(values, top))
    marks = {".".join(path): mark for path, _, mark in settings if mark}
    return Origin(file=str(file.resolve()), marks=marks)


def follow_edits(document: Document, origin: Origin, top: type[Settings]) -> None:
    """Take from the file what has changed in it since the launch, and the secrets, which are never stored."""
    file = Path(origin.file)
    for path, value, mark in _settings(_read(file), _classes(document.values, top)):
        if mark is None or mark != origin.marks.get(".".join(path)):
            document.merge({path[-1]: value}, origin.file, file.parent, path[:-1])


def run_time_keys(values: Mapping[str, Any], top: type[Settings], part: tuple[str, ...]) -> list[str]:
    """The keys in this part of an experiment that change no result."""
    configs = (config for path, config in _classes(values, top).items() if path[: len(part)] == part)
    return sorted({key for config in configs for key in config.model_fields if _is_run_time(config, key)})


def _is_run_time(config: type[Settings], key: str) -> bool:
    return bool(config.model_fields[key].exclude) or key in config.WHERE


def catalogue_in(origin: Origin | None, benchmark: str) -> Path | None:
    """The catalogue that the experiment's file names now."""
    entry = _read(Path(origin.file)).get("benchmarks", {}).get(benchmark) if origin else None
    path = as_path(entry.get("catalogue")) if isinstance(entry, dict) else None
    return path if isinstance(path, Path) else None


def refuse_unused(before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    """Refuses an override that a command on a stored experiment would ignore."""
    for key in _changed(before, after):
        if key in _TOP:
            raise InputError(f"{key}: {_TOP[key]}")
    if "plans" in (before.get(PLANNER) or {}) and before[PLANNER] != after.get(PLANNER):
        raise InputError(
            f"{PLANNER}: the stored runs keep their plans; run another planner under another name"
        )
    for group in GROUPS:
        entries = after.get(group)
        if not isinstance(entries, dict) or entries.keys() != before[group].keys():
            raise InputError(f"{group}: {_USE_RUN}. It has {', '.join(before[group])}")
        for name, old in before[group].items():
            new = entries[name] if isinstance(entries[name], dict) else {}
            for key in _changed(old, new):
                if group == "benchmarks" and (reason := _of_a_benchmark(name, key, old)):
                    raise InputError(f"{group}.{name}.{key}: {reason}")
                if group == "conditions" and _is_kept(key, old.get(key), new.get(key)):
                    raise InputError(f"{group}.{name}.{key}: a stored condition keeps its {key}")


def _read(file: Path) -> dict[str, Any]:
    try:
        return compose(file).values
    except InputError:
        # The file needed its overrides to be whole, or is now broken or gone. The manifest has the rest.
        return {}


def _classes(values: Mapping[str, Any], top: type[Settings]) -> Classes:
    classes: Classes = {(): top}
    classes |= {("conditions", name): ConditionConfig for name in values.get("conditions", ())}
    models: dict[tuple[str, ...], Any] = {(role,): values.get(role) for role in (JUDGE, PLANNER)}
    for group in ("models", "benchmarks"):
        for name, entry in values.get(group, {}).items():
            inner = nested_key(entry) if group == "models" else USER
            models[group, name], models[group, name, inner] = split_off(entry, inner)
    for path, entry in models.items():
        for source in sources_in(entry):
            classes[path] = registry.source_class(source).Config
    return classes


def _settings(
    written: Mapping[str, Any], classes: Classes
) -> Iterator[tuple[tuple[str, ...], Any, str | None]]:
    """Each run-time setting in a file, with its value and digest. One that may hold a secret has no digest."""
    for path, config in classes.items():
        entry: Any = written
        for key in path:
            entry = entry.get(key) if isinstance(entry, dict) else None
        for key, field in config.model_fields.items():
            if isinstance(entry, dict) and key in entry and _is_run_time(config, key):
                text = json.dumps(entry[key])
                secret = field.exclude or "@" in text or "?" in text  # A URL may carry credentials.
                mark = None if secret else hashlib.sha256(text.encode()).hexdigest()[:12]
                yield (*path, key), entry[key], mark


def _of_a_benchmark(name: str, key: str, stored: Mapping[str, Any]) -> str | None:
    if key == "catalogue":
        return f"only `try` takes another catalogue, as benchmarks.{name}.catalogue=FILE"
    if key in _FILES or key in stored.get("contents", ()):
        return "the stored runs keep the text that they were made with; run a new file under another name"
    # `modules` are imported again, so they may have moved.
    return (
        _USE_RUN
        if key in registry.benchmark_class(name, stored.get("benchmark")).Config.SELECTION - {"modules"}
        else None
    )


def _is_kept(key: str, old: Any, new: Any) -> bool:
    """Whether the change is to something that a stored condition keeps. A function's folder may change."""
    if key in FUNCTION_HOOKS:
        return without_folder(str(old)) != without_folder(str(new))
    return key in _OF_A_CONDITION


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [key for key in {**new, **old} if old.get(key) != new.get(key)]
