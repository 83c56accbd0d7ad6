"""A config while it is put together from files and the command line, with where each key was written.

Overrides look like Hydra's but are parsed here. Its grammar refuses an unquoted `=`, bracket, `~/x` or
non-ASCII letter, splits `gpt-4.1` at the dot, and reads `1.10` as 1.1. OmegaConf cannot hold the values:
it takes any `${…}` in a prompt for an interpolation, and forgets which folder a path is relative to.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pairbench.inputs.documents import parse_yaml, scalar
from pairbench.inputs.errors import InputError
from pairbench.inputs.settings import Located

COMMAND_LINE = "command line"
_ENVIRONMENT = re.compile(r"\$\{oc\.env:(\w+)(?:,([^}]*))?\}")
_TOKEN = re.compile(
    r"""
    (?P<space>\s+) | (?P<mark>[][{},]) | "(?:\\.|[^"\\])*" | '(?:''|[^'])*' | (?P<colon>:)
    | (?:[^][{},:]|:(?=//))+
    """,
    re.VERBOSE | re.DOTALL,
)
_SPACED_LATER = re.compile(r"[\w.-]+:\s")  # The first colon of {llama3:8b: …} is part of the key.

EntryKeys = Mapping[str, set[str]]
"""For each group whose entries may have a dot in their names, the keys that can follow such a name."""


def adds(argument: str) -> bool:
    """`+key=` adds to the entries that are there. `key=` and `++key=` replace them."""
    return argument.startswith("+") and not argument.startswith("++")


class Document:
    def __init__(self, source: str) -> None:
        self.values: dict[str, Any] = {}
        self.files: list[tuple[Path, Sequence[str]]] = []
        """The files that were merged, each with the keys that it went under."""
        self._places: dict[tuple[str | int, ...], str] = {(): source}

    def place(self, path: Sequence[str | int]) -> str:
        """Where the deepest key along `path` was written."""
        return next(found for n in range(len(path), -1, -1) if (found := self._places.get(tuple(path[:n]))))

    def copy_places(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        """The keys under `new` were written where those under `old` were."""
        under = {path[len(old) :]: where for path, where in self._places.items() if path[: len(old)] == old}
        self._places |= {(*new, *rest): where for rest, where in under.items()}

    def merge(self, values: Mapping[str, Any], source: str, folder: Path, under: Sequence[str] = ()) -> None:
        """Merge `values` into what is there. Paths in them are relative to `folder`."""
        target = self._mapping(under)
        for key, value in values.items():
            line = getattr(values, "lines", {}).get(key) if source != COMMAND_LINE else None
            where = self._places[(*under, key)] = f"{source}:{line}" if line else source
            if isinstance(value, dict):
                self.merge(value, source, folder, (*under, key))
            elif value is not None or not isinstance(target.get(key), dict):
                target[key] = _located(value, folder, where)

    def override(self, argument: str, entry_keys: EntryKeys) -> tuple[str, ...]:
        """Apply `key=value`, `+key=value` or `~key`, and return the key's path."""
        key, equals, text = argument.lstrip("+~").partition("=")
        removal = argument.startswith("~")
        if not (equals or removal) or "" in key.split("."):
            raise InputError(f"{COMMAND_LINE}: {argument[:80]!r} is not of the form key=value")
        *parents, last = path = self._path(key.split("."), entry_keys)
        if removal and last not in self._mapping(parents):
            raise InputError(f"{COMMAND_LINE}: there is no {key} to remove")
        value = None if removal else _value(key, text)
        if value is None or not adds(argument):
            self._mapping(parents).pop(last, None)
        if value is not None:
            self.merge({last: value}, COMMAND_LINE, Path.cwd(), parents)
        return path

    def _mapping(self, path: Sequence[str]) -> dict[str, Any]:
        target = self.values
        for key in path:
            if not isinstance(target.get(key), dict):
                target[key] = {}
            target = target[key]
        return target

    def _path(self, parts: list[str], entry_keys: EntryKeys) -> tuple[str, ...]:
        """In `models.gpt-4.1.temperature`, the model's name is `gpt-4.1`."""
        if parts[0] not in entry_keys or len(parts) < 3:
            return tuple(parts)
        present = self._mapping(parts[:1])
        ends = range(2, len(parts) + 1)
        candidates = [
            *(n for n in ends if n < len(parts) and parts[n] in entry_keys[parts[0]]),
            *(n for n in reversed(ends) if ".".join(parts[1:n]) in present),
            len(parts) if parts[-1][0].isdigit() else len(parts) - 1,
        ]
        return (parts[0], ".".join(parts[1 : candidates[0]]), *parts[candidates[0] :])


def _value(key: str, text: str) -> Any:
    if not text.startswith(("[", "{", '"', "'")):
        return scalar(text)
    return parse_yaml(_with_spaced_keys(text), f"{COMMAND_LINE}: {key}")


def _with_spaced_keys(text: str) -> str:
    """Hydra's grammar allows {a:1}, which YAML reads as one word. A colon in a value stays as it is."""
    brackets, parts, in_key = list[str](), [], False
    for token in _TOKEN.finditer(text):
        parts.append(token[0])
        if mark := token["mark"]:
            if mark in "[{":
                brackets.append(mark)
            elif mark != "," and brackets:
                brackets.pop()
            in_key = mark in "{," and brackets[-1:] == ["{"]
        elif token["colon"] and in_key and not _SPACED_LATER.match(text, token.end()):
            parts.append(" ")
            in_key = False
    return "".join(parts)


def _located(value: Any, folder: Path, where: str) -> Any:
    """`${oc.env:NAME}` is the one interpolation. Any other `${…}`, as in a prompt, stays text."""
    if isinstance(value, list):
        return [_located(item, folder, where) for item in value]
    if not isinstance(value, str):
        return value

    def from_environment(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1], match[2])) is None:
            raise InputError(f"{where}: the environment variable {match[1]} is not set")
        return str(found)

    text = Located(_ENVIRONMENT.sub(from_environment, value))
    text.folder = folder
    return text
