"""The base of everything that a user writes in a file: strict keys, and errors with a place."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from pairbench.inputs.documents import Numeral, line_of
from pairbench.inputs.errors import InputError, unknown

Place = Callable[[Sequence[str | int]], str]
"""Says where the value at a path was written, such as `study.yaml:12`."""


def _as_typed(value: Any) -> Any:
    if isinstance(value, Numeral):
        return value.text
    return str(value) if type(value) is int else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class Located(str):
    """Text that knows the folder of the file that it was written in."""

    folder: Path


def as_path(value: Any) -> Any:
    if not isinstance(value := _as_typed(value), str):
        return value
    return (getattr(value, "folder", Path()) / Path(value).expanduser()).resolve()


FilePath = Annotated[Path, BeforeValidator(as_path)]
"""A path, relative to the file that names it."""
Text = Annotated[str, BeforeValidator(_as_typed)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]


class Choice(StrEnum):
    """A closed set of words, read in any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member.value == str(value).strip().lower()), None)


class Settings(BaseModel):
    """Frozen settings that refuse an unknown key and name the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())

    WHERE: ClassVar[frozenset[str]] = frozenset()
    """The settings that say where and how fast a run runs. They may change, and `rerun` follows them."""

    @classmethod
    def keys_to_write(cls) -> list[str]:
        """Those that an error offers to the user."""
        return list(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                context = {"key": key, "problem": unknown("key", key, cls.keys_to_write())}
                raise PydanticCustomError("unknown_key", "{problem}", context)
        return data


S = TypeVar("S", bound=BaseModel)


def place_in(source: str, document: Any) -> Place:
    return lambda path: f"{source}:{line}" if (line := line_of(document, path)) else source


def validate(model: type[S], data: Any, place: Place, under: Sequence[str | int] = ()) -> S:
    """`data` as a `model`, or an `InputError` for its first fault. `under` is its path in the file."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        path = [*under, *(step for step in fault["loc"] if "[" not in str(step))]
        problem = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            problem = "is missing"
        elif fault["type"] in ("model_type", "dict_type"):
            problem = "must be a mapping of keys to values"
        elif fault["type"] in ("enum", "literal_error"):
            problem += f", not {str(fault['input'])[:60]!r}"
        where = place([*path, fault["ctx"]["key"]] if fault["type"] == "unknown_key" else path)
        raise InputError(": ".join(filter(None, [where, ".".join(map(str, path)), problem]))) from None
