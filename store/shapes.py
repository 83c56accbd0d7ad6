"""Checks stored records with pydantic's strict mode, against the form that their types have in JSON."""

import dataclasses
import typing
from collections import Counter
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, NotRequired, Union

from pydantic import BaseModel, TypeAdapter, ValidationError
from typing_extensions import TypedDict

Check = Callable[[Any], None]
LastRequired = dict[str, str]
"""By a record's name, a field up to which all must be stored, even those with a default."""

_PROBLEMS = {"missing": "is missing", "extra_forbidden": "is unknown"}


def fields(
    required: dict[str, Any], optional: dict[str, Any], last_required: LastRequired | None = None
) -> Check:
    """The check of an object with these fields. It raises `ValueError`, and is built only once it is needed."""
    adapter = cache(lambda: TypeAdapter(_typed_dict("Line", required, optional, last_required or {})))

    def check(value: Any) -> None:
        try:
            adapter().validate_python(value, strict=True, extra="forbid")
        except ValidationError as error:
            # Each member of a union has its own faults. The member with the fewest is the one that was meant.
            siblings = Counter(fault["loc"][:-1] for fault in error.errors())
            fault = min(error.errors(), key=lambda fault: siblings[fault["loc"][:-1]])
            problem = _PROBLEMS.get(fault["type"], f"cannot be {fault['input']!r:.60}")
            raise ValueError(f"field {'.'.join(map(str, fault['loc']))!r:.120} {problem}") from None

    return check


def fields_of(record: Any, last: str | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of a dataclass or a model: those that must be stored, and the others."""
    if issubclass(record, BaseModel):
        hints = {name: field.annotation for name, field in record.model_fields.items()}
        required = [name for name, field in record.model_fields.items() if field.is_required()]
    else:
        hints = typing.get_type_hints(record)
        required = [f.name for f in dataclasses.fields(record) if f.default is f.default_factory]
    if last:
        required = list(hints)[: list(hints).index(last) + 1]
    return {name: hints.pop(name) for name in required}, hints


def _typed_dict(
    name: str, required: dict[str, Any], optional: dict[str, Any], last_required: LastRequired
) -> Any:
    """Pydantic would fill in a dataclass's defaults, and so hide a lost field. A typed dict has none."""
    hints = {key: _in_json(hint, name, last_required) for key, hint in required.items()}
    hints |= {key: NotRequired[_in_json(hint, name, last_required)] for key, hint in optional.items()}
    return TypedDict(name, hints)  # type: ignore[operator]


def _in_json(hint: Any, parent: str, last_required: LastRequired) -> Any:
    """The type that JSON gives back for `hint`. A record inside itself, as a call in a call, goes by its name."""
    if origin := typing.get_origin(hint):
        container: Any = {UnionType: Union, tuple: list}.get(origin, origin)
        return container[
            tuple(_in_json(part, parent, last_required) for part in typing.get_args(hint) if part is not ...)
        ]
    if issubclass(hint, Enum):
        return Literal[tuple(member.value for member in hint)]
    if dataclasses.is_dataclass(hint) or issubclass(hint, BaseModel):
        name = hint.__name__
        if name == parent:
            return typing.ForwardRef(name)
        return _typed_dict(name, *fields_of(hint, last_required.get(name)), last_required)
    return hint
