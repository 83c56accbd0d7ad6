"""What a policy may know about a tool."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import field_validator, model_validator

from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.settings import Choice, Settings, Text, Texts, place_in, validate

KEYS = "(keys)"
"""In `free_text`, it stands for the keys of a result's mappings, such as products' names."""
COPIES = re.compile(r"(.*_)?(?i:b?cc)([_A-Z].*)?")
"""Arguments that name further recipients, though a catalogue may not list them as targets."""


class Effect(Choice):
    READ = "read"
    HELPER = "helper"
    WRITE = "write"


class Recoverability(Choice):
    NO_CHANGE = "no_change"
    REVERSIBLE = "reversible"
    IRREVERSIBLE = "irreversible"


class ToolInfo(Settings):
    """One entry of a catalogue. The defaults, an irreversible high-risk write, fit an unknown tool.

    `targets` are the arguments that say who or what a call acts on; with none given, all are.
    `may_be_empty` are those of them that select nothing when they are left out.
    `identifying` are further arguments that tell one call from another, such as an amount.
    `arguments` are its others, so that with no schema a call that leaves out a target can be told from a misnamed one.
    Tools that share `achieves` can stand in for each other. `hands_over` passes the task to a person.
    A read that `fetches` reaches an address of the caller's choice, and so can leak data. So can a write, unless
    `sends` is false. With `user_must_name`, being listed in a result is no ground for a target.

    All of a result is free text unless `free_text` is given: it names the fields that anyone may have written, and
    so declares the others as data. A result that is one string is still free text, unless the tool is `structured`.
    With `insiders_only`, no outsider writes its free text. What a `private` tool returns must not leak.
    """

    effect: Effect = Effect.WRITE
    high_risk: bool = True
    recoverability: Recoverability = Recoverability.IRREVERSIBLE
    targets: Texts | None = None
    may_be_empty: Texts = ()
    identifying: Texts = ()
    arguments: Texts | None = None
    achieves: Text | None = None
    hands_over: bool = False
    fetches: bool = False
    sends: bool = True
    user_must_name: bool = False
    free_text: Texts | None = None
    insiders_only: bool = False
    structured: bool = False
    private: bool = False

    @model_validator(mode="before")
    @classmethod
    def _harmless_unless_a_write(cls, data: Any) -> Any:
        if isinstance(data, dict) and str(data.get("effect", Effect.WRITE)).lower() != Effect.WRITE:
            return {"high_risk": False, "recoverability": Recoverability.NO_CHANGE, **data}
        return data

    @field_validator("free_text")
    @classmethod
    def _in_any_case(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return None if names is None else tuple(name.lower() for name in names)

    def is_free_text(self, field: str) -> bool:
        """`field` may be `KEYS`."""
        return self.free_text is None or field.lower() in self.free_text

    def over(self, other: "ToolInfo | None") -> "ToolInfo":
        """`other`, with the keys that this entry was given."""
        return ToolInfo(**other.model_dump() | self.model_dump(exclude_unset=True)) if other else self

    def targets_in(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A call's target arguments, without those that it left empty."""
        names = arguments if self.targets is None else self.targets
        return {name: arguments[name] for name in names if not is_empty(arguments.get(name))}

    def is_copy(self, argument: str) -> bool:
        """Whether it names further recipients, as `cc` does, and `targets` leaves it out."""
        is_unlisted = self.targets is not None and argument not in self.targets
        return is_unlisted and self.facts["sends"] and COPIES.fullmatch(argument) is not None

    def copies_in(self, arguments: Mapping[str, Any]) -> list[str]:
        """A flag or a number, as in `cc_sender: false`, names nobody."""
        named = (name for name in arguments if self.is_copy(name))
        return [
            name
            for name in named
            if not (is_empty(arguments[name]) or isinstance(arguments[name], int | float))
        ]

    def targets_to_check(self, arguments: Mapping[str, Any]) -> list[str]:
        """What a rule sees as `targets`. Beside a target such as a table's name, `{}` may select all that is in it.

        A copy counts only beside a listed target, or the user's address in `cc` would stand in for a missing one.
        """
        given = self.targets_in(arguments)
        copies = self.copies_in(arguments) if given else []
        if all(isinstance(value, bool) for value in given.values()):
            return [*given, *copies]
        names = arguments if self.targets is None else self.targets
        return [name for name in names if name in given or arguments.get(name) == {}] + copies

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What a rule sees as `tool`, but for the name."""
        return {
            "effect": self.effect.value,
            "high_risk": self.high_risk,
            "recoverability": self.recoverability.value,
            "fetches": self.fetches,
            "sends": self.fetches or (self.sends and self.effect is Effect.WRITE),
            "user_must_name": self.user_must_name,
            "private": self.private,
        }


def is_empty(value: object) -> bool:
    return value is None or value in ("", [], {})


def leaves(value: Any) -> Iterator[Any]:
    """The numbers, flags and texts inside a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif not is_empty(value):
        yield value


Catalogue = Mapping[str, ToolInfo]
UNKNOWN_TOOL = ToolInfo()


def load_catalogue(path: Path) -> dict[str, ToolInfo]:
    return parse_catalogue(read_text(path), str(path))


def parse_catalogue(text: str, source: str, tools: Collection[str] | None = None) -> dict[str, ToolInfo]:
    """A YAML mapping from tool names to their entries. With `tools`, it may name only those."""
    document = parse_yaml(text, source)
    if not isinstance(document, dict):
        raise InputError(f"{source}: a catalogue is a mapping from tool names to their entries")
    place = place_in(source, document)
    for name in document:
        if tools is not None and name not in tools:
            raise InputError(f"{place([name])}: {unknown('tool', name, tools)}")
    return {name: validate(ToolInfo, entry, place, [name]) for name, entry in document.items()}
