"""Imports the Python that a config names, as `module`, `module:name` or `file.py:name`."""

import importlib
import inspect
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import BeforeValidator

from pairbench.inputs import opened_files
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.exiting import keep_last_collection
from pairbench.inputs.python_imports import SourceFile, find_spec, imported_by, is_installed, reachable

_lock = threading.RLock()
_loaded: dict[str, SourceFile] = {}
"""Each user's module that a loaded one imports or may import, with its file's content at that time."""
_STARTED = time.time()


def with_folder(reference: Any) -> Any:
    """A module beside the file that names it is found again from any folder, and in any process."""
    if not isinstance(reference, str):
        return reference
    return in_folder(reference, getattr(reference, "folder", Path()).resolve())


def in_folder(reference: str, folder: Path) -> str:
    if Path(reference).is_absolute():
        return reference
    top = reference.partition(":")[0].removesuffix(".py").partition(".")[0]
    beside = (folder / top).is_dir() or (folder / f"{top}.py").is_file()
    return str(folder / reference) if beside else str(reference)


PythonName = Annotated[str, BeforeValidator(with_folder)]


def without_folder(reference: str) -> str:
    return Path(reference).name


def load_module(reference: str) -> ModuleType:
    """Import the module. If its file, or a user's file that it imports or has read, has changed, import it anew."""
    path = Path(reference)
    name = path.name.removesuffix(".py")
    keep_last_collection()
    with _lock:
        try:
            importlib.invalidate_caches()
            if path.is_absolute():
                _look_in(path.parent, name)
            _forget_edited(name)
            opened_files.watch([name, *_loaded])
            module = importlib.import_module(name)
            # It may have added to `sys.path`, and so made more of its imports findable.
            _loaded.update(_files_of(name) | _loaded)
            opened_files.watch(_loaded)
            return module
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{name}: {type(error).__name__}: {error}".splitlines()[0]) from error


def _look_in(folder: Path, name: str) -> None:
    """The folder comes after what is installed, and before the folders of earlier experiments."""
    place = 1 + max((n for n, entry in enumerate(sys.path) if is_installed(Path(entry))), default=-1)
    if str(folder) not in sys.path[:place]:
        sys.path[place:] = [str(folder), *(entry for entry in sys.path[place:] if entry != str(folder))]
    if (file := folder / f"{name}.py").is_file():
        # A worker may have its own copy of the file, which Python finds first.
        found = Path(getattr(find_spec(name), "origin", None) or "")
        if not found.is_file() or found.read_bytes() != file.read_bytes():
            raise InputError(f"another module is called {name} too; rename {file.name}")


def _files_of(name: str) -> dict[str, SourceFile]:
    names = [name]
    if name == "__main__":
        script = sys.modules[name]
        if (path := Path(getattr(script, "__file__", ""))).is_file():
            names += imported_by(SourceFile(path, "", path.read_bytes()).statements, script.__package__ or "")
        else:
            for value in list(vars(script).values()):
                home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
                names.append(str(home))
    return reachable(names)


def _forget_edited(name: str) -> None:
    """After any edit all are imported anew, since one module may hold what it took from another."""
    now = reachable(_loaded) | _files_of(name)
    edited = [other for other, file in _loaded.items() if now.get(other) != file]
    if name == "__main__" and (held := sorted(_files_of(name).keys() & edited)):
        raise InputError(
            f"{', '.join(held)} has changed since this program imported it; restart it, or put the function in "
            "a module"
        )
    first_seen = now.keys() - _loaded.keys()
    is_stale = name != "__main__" and any(_may_be_stale(other, now[other]) for other in first_seen)
    if edited:
        opened_files.forget(_loaded)
    if opened_files.forget_changed(_loaded) or edited or is_stale:
        _unimport({*_loaded, *now})
        _loaded.clear()
    for other in now.keys() - _loaded.keys():
        # Python trusts its bytecode after an edit that keeps the file's size, made within the same second.
        with suppress(OSError):
            Path(cache_from_source(str(now[other].path))).unlink()
        _loaded[other] = now[other]


def _unimport(names: set[str]) -> None:
    for name in names:
        module, (package, _, last) = sys.modules.pop(name, None), name.rpartition(".")
        # A package with no `__init__.py` stays, and `from package import name` would find the old module in it.
        if module and package not in names and getattr(sys.modules.get(package), last, None) is module:
            delattr(sys.modules[package], last)


def _may_be_stale(name: str, file: SourceFile) -> bool:
    """Whether the caller has imported the module already, from another file or perhaps before an edit."""
    if (module := sys.modules.get(name)) is None:
        return False
    if Path(getattr(module, "__file__", None) or "").resolve() != file.path:
        return True
    cache = Path(cache_from_source(str(file.path)))
    compiled = cache.stat().st_mtime if cache.is_file() else _STARTED
    return file.path.stat().st_mtime > min(compiled, _STARTED)


def load_object(reference: str) -> Any:
    where, colon, name = reference.rpartition(":")
    if not colon:
        raise InputError(f"{without_folder(reference)!r} is not of the form module:name")
    if not hasattr(module := load_module(where), name):
        public = [known for known in vars(module) if known[0] != "_"]
        raise InputError(f"{module.__name__}: {unknown('name', name, public)}")
    return getattr(module, name)


def load_function(reference: str, *parameters: str) -> Callable[..., Any]:
    function, name = load_object(reference), without_folder(reference)
    try:
        inspect.signature(function).bind(*parameters)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a function of ({', '.join(parameters)})") from None
    return function  # type: ignore[no-any-return]
