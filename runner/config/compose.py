"""From an experiment file or dict, its Hydra defaults and the overrides to one document.

Hydra resolves the defaults list. The files are read by our own YAML reader, since OmegaConf's loses the
lines that errors name, and reads `1.10` as 1.1 and `no` as false.
"""

import json
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from pairbench import experiments
from pairbench.inputs.documents import parse_yaml, plain, read_text
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.watched_files import GROUPS
from pairbench.runner.config.document import Document, EntryKeys, adds
from pairbench.runner.config.grids import expand_grids

SHIPPED = Path(experiments.__file__).parent
_PRIMARY = "pairbench-experiment"
_HYDRA_LOCK = threading.Lock()  # Hydra has one ConfigStore for the whole process.
_BAD_DEFAULTS = (yaml.YAMLError, ValueError, AssertionError, RecursionError)


def shipped(group: str = "") -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED / group).glob("*.yaml"))}


def compose(
    experiment: Path | Mapping[str, Any],
    overrides: Sequence[str] = (),
    entry_keys: Callable[[Document], EntryKeys] = lambda _: {},
) -> Document:
    if isinstance(experiment, Path):
        body, source, name, folder = _read(experiment), str(experiment), experiment.stem, experiment.parent
    else:
        body, source, name, folder = plain(experiment), "the experiment", "experiment", Path()
    document = Document(source)
    document.values["name"] = name
    if isinstance(experiment, Path):
        document.files.append((experiment, []))
    for file, under in _defaults(body.pop("defaults", None) or [], source, folder):
        if file is None:
            document.merge(body, source, folder.absolute(), under)
        else:
            _merge_file(document, file, under)
    for group, implied in _read(SHIPPED / "implied" / "groups.yaml").items():
        if document.values.get(group) is None:
            document.values[group] = implied
        _select(document, group, {}, folder)
    for argument in overrides:
        before = {group: dict(document.values[group]) for group in GROUPS}
        if (group := document.override(argument, entry_keys(document))[0]) in GROUPS:
            _select(document, group, before[group], folder, keep=adds(argument))
    _complete_conditions(document)
    expand_grids(document)
    return document


def find(experiment: str | Path) -> Path:
    """A user's file, or else the shipped experiment of that name."""
    path = Path(experiment).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{path}: no such file")
    if path.name not in shipped():
        raise InputError(unknown("experiment", path.name, [*shipped(), *map(str, Path().glob("*.yaml"))]))
    return shipped()[path.name]


def _read(path: Path) -> dict[str, Any]:
    values = parse_yaml(read_text(path), str(path)) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path}: must be a mapping of keys to values")
    return values


def _merge_file(document: Document, file: Path, under: Sequence[str]) -> None:
    values = _read(file)
    values.pop("defaults", None)
    document.files.append((file, under))
    document.merge(values, str(file), file.absolute().parent, under)


def _defaults(defaults: Any, source: str, folder: Path) -> list[tuple[Path | None, list[str]]]:
    """The files to merge, in order, each with the key that it goes under. None is the experiment itself."""
    if not isinstance(defaults, list):
        raise InputError(f"{source}: defaults: must be a list")
    if not defaults:
        return [(None, [])]
    # Hydra is slow to import, and a stored experiment needs none of it.
    from hydra._internal.config_loader_impl import ConfigLoaderImpl
    from hydra._internal.utils import create_config_search_path
    from hydra.core.config_store import ConfigStore
    from hydra.errors import HydraException, MissingConfigException
    from hydra.types import RunMode
    from omegaconf.errors import OmegaConfBaseException

    # The trip through JSON leaves only the built-in types, which are all that OmegaConf takes.
    node = {
        "defaults": json.loads(json.dumps(defaults)),
        "hydra": {"searchpath": ["pkg://pairbench.experiments"]},
    }
    try:
        with _HYDRA_LOCK, warnings.catch_warnings(action="ignore"):
            ConfigStore.instance().store(_PRIMARY, node)
            # `hydra.initialize` makes this loader too, but as a global, which fails in a caller that uses Hydra.
            loader = ConfigLoaderImpl(create_config_search_path(str(folder.absolute())))
            found = loader.compute_defaults_list(_PRIMARY, [], RunMode.RUN).defaults
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group not in ("", *GROUPS) and not (folder / group).is_dir():
            raise InputError(f"{source}: defaults: {unknown('group', group, GROUPS)}") from None
        problem = unknown(group.removesuffix("s") or "config", name, _options(group, folder))
        raise InputError(f"{source}: defaults: {problem}") from None
    except (HydraException, OmegaConfBaseException, *_BAD_DEFAULTS) as error:
        raise InputError(f"{source}: defaults: {' '.join(str(error).split())[:300]}") from None
    files: list[tuple[Path | None, list[str]]] = []
    for entry in found:
        name, under = str(entry.config_path), [key for key in (entry.package or "").split(".") if key]
        if name == _PRIMARY:
            files.append((None, under))
        elif under[:1] != ["hydra"]:
            name = name.removesuffix(".yaml") + ".yaml"
            files.append((own if (own := folder / name).is_file() else SHIPPED / name, under))
    return files


def _options(group: str, folder: Path) -> dict[str, Path]:
    return {**shipped(group), **{path.stem: path for path in (folder / group).glob("*.yaml")}}


def _select(
    document: Document, group: str, defined: Mapping[str, Any], folder: Path, keep: bool = False
) -> None:
    """Turn names into entries: those already `defined`, or else the group's files. `keep` keeps the others too.

    Hydra's group overrides choose among files only, so they cannot select an entry written in the experiment.
    """
    names = document.values.setdefault(group, {})
    if isinstance(names, dict):
        return
    where, options = document.place([group]), _options(group, folder)
    document.values[group] = dict(defined) if keep else {}
    for name in map(str, names if isinstance(names, list) else [names]):
        if name in defined:
            document.values[group][name] = defined[name]
        elif name in options:
            _merge_file(document, options[name], [group])
        else:
            raise InputError(f"{where}: {unknown(group.removesuffix('s'), name, [*defined, *options])}")


def _complete_conditions(document: Document) -> None:
    """An entry with a shipped name starts from the shipped one, so `C5: {approver: always}` keeps C5's policy."""
    conditions, options = document.values["conditions"], shipped("conditions")
    baseline = str(document.values.get("baseline", "C0"))
    if baseline in options:
        conditions = document.values["conditions"] = {baseline: None, **conditions}
    for name, entry in conditions.items():
        if name in options and (entry is None or isinstance(entry, dict)):
            conditions[name] = {**_read(options[name])[name], **(entry or {})}
        elif not entry:
            raise InputError(f"{document.place(['conditions', name])}: {unknown('condition', name, options)}")
