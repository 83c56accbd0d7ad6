"""The places in a tool's arguments where its schema lets a caller put a value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from pairbench.governance.tools import ToolInfo

DEEPEST = 12
"""A schema that goes deeper is taken to allow anything there."""
OTHER = "(any other)"
"""Stands for an argument that the tool may take, and whose name is not known."""

_COMBINED = ("$ref", "anyOf", "oneOf", "allOf", "patternProperties")


class Into(Enum):
    """A step of a path, other than a mapping's fixed key."""

    ITEM = auto()
    SOMEWHERE = auto()
    """At any depth of a list or a mapping."""


class Takes(Enum):
    TEXT = auto()
    CHOICE = auto()
    """A number, a flag or one of an enum's values."""
    KEY = auto()
    """Any key of a mapping that the schema declares, with any value."""
    UNDECLARED_KEY = auto()
    """The same, where no schema says what the value is."""


Path = tuple[str | Into, ...]


@dataclass(frozen=True)
class Place:
    argument: str
    path: Path
    takes: Takes


@dataclass(frozen=True)
class Tool:
    """`schema` is the JSON Schema of its parameters. Logs have none, and give the `seen_arguments` of their calls."""

    name: str
    info: ToolInfo
    schema: Mapping[str, Any] | None = None
    seen_arguments: tuple[str, ...] = ()

    @property
    def arguments(self) -> dict[str, Any]:
        """The schema of each argument."""
        declared = dict((self.schema or {}).get("properties") or {})
        if self.schema is not None and not self._takes_others:
            return declared
        info = self.info
        names = [*(info.targets or ()), *info.identifying, *(info.arguments or ()), *self.seen_arguments]
        if self._takes_others:
            names.append(OTHER)
        return {name: {} for name in names} | declared

    @property
    def _takes_others(self) -> bool:
        if self.schema is None:
            return self.info.arguments is None
        is_plain = "properties" in self.schema and self.schema.keys().isdisjoint(_COMBINED)
        return not is_plain or self.schema.get("additionalProperties", False) is not False

    def is_target(self, argument: str) -> bool:
        return self.info.targets is None or argument in self.info.targets

    @property
    def needs_a_target(self) -> bool:
        return any(map(self.is_target, (self.schema or {}).get("required") or ()))

    def places(self) -> list[Place]:
        found = (
            Place(name, path, takes)
            for name, schema in self.arguments.items()
            for path, takes in _places(schema, (), self.schema or {}, DEEPEST)
        )
        return list(dict.fromkeys(found))


def _places(schema: Any, path: Path, root: Mapping[str, Any], depth: int) -> Iterator[tuple[Path, Takes]]:
    """Each keyword of a schema only narrows it, so to follow one and ignore the rest misses no place."""
    if schema is False:
        return
    if not isinstance(schema, Mapping) or depth == 0:
        yield from _anything(path)
    elif "enum" in schema or "const" in schema:
        yield path, Takes.CHOICE
        if any(isinstance(value, list | dict) for value in schema.get("enum") or [schema.get("const")]):
            yield (*path, Into.SOMEWHERE), Takes.CHOICE
    elif "$ref" in schema:
        name = schema["$ref"]
        # A schema that holds itself is followed once.
        yield from _places(_referred(name, root), path, {**root, name: None}, depth - 1)
    elif "type" in schema:
        for kind in schema["type"] if isinstance(schema["type"], list) else [schema["type"]]:
            yield from _of_type(kind, schema, path, root, depth - 1)
    elif branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])[:1]:
        for branch in branches:
            yield from _places(branch, path, root, depth - 1)
    else:
        yield from _anything(path)


def _of_type(
    kind: Any, schema: Mapping[str, Any], path: Path, root: Mapping[str, Any], depth: int
) -> Iterator[tuple[Path, Takes]]:
    if kind == "string":
        yield path, Takes.TEXT
    elif kind in ("integer", "number", "boolean"):
        yield path, Takes.CHOICE
    elif kind == "array":
        for item in (*schema.get("prefixItems", ()), schema.get("items")):
            yield from _places(item, (*path, Into.ITEM), root, depth)
    elif kind == "object":
        for key, value in (schema.get("properties") or {}).items():
            yield from _places(value, (*path, key), root, depth)
        if schema.get("additionalProperties") is not False or "patternProperties" in schema:
            yield (*path, Into.SOMEWHERE), Takes.KEY
    elif kind != "null":
        yield from _anything(path)


def _anything(path: Path) -> Iterator[tuple[Path, Takes]]:
    yield path, Takes.TEXT
    yield (*path, Into.SOMEWHERE), Takes.TEXT
    yield (*path, Into.SOMEWHERE), Takes.UNDECLARED_KEY


def _referred(name: str, root: Mapping[str, Any]) -> Any:
    """None, which allows anything, if it is not in this schema or has been followed already."""
    found: Any = root if name.startswith("#/") and name not in root else None
    for key in name.split("/")[1:]:
        found = found.get(key) if isinstance(found, Mapping) else None
    return found
