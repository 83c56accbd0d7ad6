"""Digests of the user's code behind a `module:name`. `Code` has one for each module, so that an edit can be named."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from pairbench.inputs import opened_files
from pairbench.inputs.errors import InputError
from pairbench.inputs.file_digests import joined_digest
from pairbench.inputs.python_imports import SourceFile, imported_by, reachable
from pairbench.inputs.python_names import load_module, without_folder

WHOLE_MODULE = "*"
"""In place of the name in `module:name`."""

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_REACH_ANY_NAME = {"globals", "eval", "exec"}


@dataclass(frozen=True)
class Code:
    """Comments and layout do not count, nor do the parts of the first module that `reference` cannot use."""

    reference: str
    modules: Mapping[str, str]
    unused: Collection[opened_files.Site] = field(default=(), compare=False)
    """The functions, classes and lines of the first module that do not count."""
    files: Mapping[Path, str] = field(default_factory=dict, compare=False)
    """Each module's file, with the name that is used of it."""
    source: str = field(default="", compare=False, repr=False)
    """The statements that count."""

    @classmethod
    def read(cls, reference: str, known: Collection[str] = ()) -> "Code":
        """`known` modules are the user's even if they are installed here, as they may be on a worker."""
        where, _, name = reference.rpartition(":")
        module = load_module(where)
        first, package = module.__name__, module.__package__ or ""
        own = {one.partition(".")[0] for one in (first, *known)}
        if first.partition(".")[0] == "pairbench":
            return cls(reference, {})
        if (path := Path(getattr(module, "__file__", None) or "")).is_file():
            file = SourceFile(path, package, path.read_bytes())
            kept = _needed(file, name, lambda imported: bool(reachable(imported, own)))
        else:
            kept = list(_in_memory(module, name, set()))
        files = reachable([package, *imported_by(kept, package)], own)
        # A module that another one imports counts whole, even the first.
        parts = {first: kept} | {other: file.statements for other, file in files.items() if other != first}
        if any(first in imported_by(files[other].statements, files[other].package) for other in files):
            parts[first] = files[first].statements if first in files else kept
            name = WHOLE_MODULE
        used = {other.path: WHOLE_MODULE for other in files.values()}
        if path.is_file():
            used[path.resolve()] = name
        digests = {other: _digest(parts[other]) for other in sorted(parts)}
        source = "\n".join(ast.unparse(statement) for part in parts.values() for statement in part)
        return cls(reference, digests, _unused(module, parts[first]), dict(sorted(used.items())), source)

    @property
    def digest(self) -> str:
        return joined_digest(f"{name} {digest}" for name, digest in self.modules.items())

    def opened(self) -> dict[Path, str]:
        """The digest of each file that this code has read since it was imported."""
        found = opened_files.read_by(self._runs)
        return {self._as_named(path): digest for path, digest in found.items()}

    def _runs(self, site: opened_files.Site) -> bool:
        # A script's or a notebook's own lines are those that call pairbench.
        is_the_caller = site.module == "__main__" and isinstance(site.place, int)
        return site.module in self.modules and site not in self.unused and not is_the_caller

    def _as_named(self, path: Path) -> Path:
        """A worker may have its own copy of the folder that `reference` names."""
        named = Path(self.reference.rpartition(":")[0])
        top = sys.modules.get(named.name.partition(".")[0])
        if not named.is_absolute() or not (file := getattr(top, "__file__", None)):
            return path
        copy = Path(file).parents[1 if hasattr(top, "__path__") else 0]
        return named.parent / path.relative_to(copy) if path.is_relative_to(copy) else path

    def refuse_changes(self, since: str) -> None:
        """Raises if the files are no longer these. `since` ends the sentence that says so."""
        if changed := changed_modules(self.modules, Code.read(self.reference, self.modules).modules):
            raise InputError(f"the source of {without_folder(self.reference)} (in {changed}) is not {since}")


def changed_modules(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    return ", ".join(name for name in sorted({*old, *new}) if old.get(name) != new.get(name))


def digest_on_disk(path: Path, name: str) -> str:
    """Of what `name` needs in one file. Nothing is imported, so any module but Python's own may be the user's."""

    def may_be_users(imported: Iterable[str]) -> bool:
        return not {module.partition(".")[0] for module in imported} <= sys.stdlib_module_names

    return _digest(_needed(SourceFile(path, "", path.read_bytes()), name, may_be_users))


def _digest(statements: Iterable[ast.stmt]) -> str:
    return joined_digest(map(ast.unparse, statements))


def _unused(module: ModuleType, kept: list[ast.stmt]) -> frozenset[opened_files.Site]:
    places: set[str | int] = set()
    if (path := Path(getattr(module, "__file__", None) or "")).is_file():
        for statement in set(SourceFile(path, "", path.read_bytes()).statements).difference(kept):
            places.update(_bound(statement), range(statement.lineno, (statement.end_lineno or 0) + 1))
    else:
        places.update(vars(module))
    places.difference_update(*map(_bound, kept))
    return frozenset(opened_files.Site(module.__name__, place) for place in places)


def _needed(file: SourceFile, name: str, has_users: Callable[[Iterable[str]], bool]) -> list[ast.stmt]:
    """The statements that `name` uses, and those that could change what it uses when the file is imported."""
    statements = [statement for statement in file.statements if not _never_acts(statement)]
    if name == WHOLE_MODULE:
        return statements
    bound = {statement: _bound(statement) for statement in statements}
    read = {statement: _read(statement) for statement in statements}
    read_anywhere = set[str]().union(*map(_read, file.statements))
    users = {s for s in statements if isinstance(s, _IMPORTS) and has_users(imported_by([s], file.package))}
    local = set[str]().union(*(bound[s] for s in statements if s in users or not isinstance(s, _IMPORTS)))

    def acts(statement: ast.stmt) -> bool:
        if isinstance(statement, _IMPORTS):
            # An import whose names nothing reads is there for its effect.
            return "*" in bound[statement] or (statement in users and not bound[statement] & read_anywhere)
        return not bound[statement] or any(_read(part) & local for part in _run_on_import(statement))

    used, kept = {name}, set[ast.stmt]()
    fresh = [statement for statement in statements if name in bound[statement] or acts(statement)]
    while fresh:
        kept.update(fresh)
        used.update(*(read[statement] for statement in fresh))
        fresh = [s for s in statements if s not in kept and (bound[s] & used or used & _REACH_ANY_NAME)]
    return [statement for statement in statements if statement in kept]


def _never_acts(statement: ast.stmt) -> bool:
    """A docstring, or the part that runs only as a script."""
    if isinstance(statement, ast.If):
        return ast.unparse(statement.test) == "__name__ == '__main__'" and not statement.orelse
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _bound(statement: ast.stmt) -> set[str]:
    """The names that a plain definition, import or assignment makes. Any other statement has none."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, _IMPORTS):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        if all(isinstance(target, ast.Name) for target in targets):
            return set[str]().union(*map(_read, targets))
    return set()


def _run_on_import(statement: ast.stmt) -> list[ast.expr]:
    """What a definition or an assignment calls, such as a decorator that adds a rule to a list."""
    if isinstance(statement, _DEFINITIONS):
        return [*statement.decorator_list, *getattr(statement, "bases", ())]
    return [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]


def _read(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _in_memory(module: ModuleType, name: str, seen: set[str]) -> Iterator[ast.stmt]:
    """A notebook has no file. Its functions have their source, and its constants, in capitals, their values."""
    if name in seen or name not in vars(module):
        return
    seen.add(name)
    value = vars(module)[name]
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    if home == module.__name__:
        with suppress(TypeError, OSError, SyntaxError):
            yield from (tree := ast.parse(textwrap.dedent(inspect.getsource(value)))).body
            for other in sorted(_read(tree)):
                yield from _in_memory(module, other, seen)
    elif home:
        yield ast.Import([ast.alias(home)])
    elif name.isupper():
        shown = sorted(map(repr, value)) if isinstance(value, set | frozenset) else value
        yield ast.Expr(ast.Constant(f"{name} = {shown!r}"))
