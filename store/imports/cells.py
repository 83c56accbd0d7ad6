"""From the cells of an imported row to the typed columns of a run."""

import math
import re
import typing
from contextlib import suppress
from enum import Enum
from typing import Any

from pairbench.inputs.errors import unknown
from pairbench.records.rows import Row
from pairbench.store.imports.sheets import word

_DERIVED = ("run_key", "pair_key", "attempt", "baseline_attempt")
KINDS: dict[str, type] = {
    name: (*typing.get_args(hint), hint)[0]
    for name, hint in typing.get_type_hints(Row).items()
    if name not in _DERIVED
} | {"valid": bool}
IGNORED = (*_DERIVED, "replaced_by", "")

_NAMES = ("benchmark", "task_id", "model", "condition")
_NULLS = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "–", "\\n"}
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}
_WHOLE = re.compile(r"([0-9]{1,15})([.,]00?)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([, '\u00a0\u202f][0-9]{3}){1,4}")


def flag(cell: Any) -> bool | None:
    """None for a cell that is neither true nor false."""
    return _FLAGS.get(re.sub(r"[.,]0+$", "", str(cell).strip().lower()))


def is_null(cell: Any) -> bool:
    return str(cell).strip().lower() in ("", *_NULLS)


def typed(name: str, cell: Any, separator: str | None) -> Any:
    """Raises `ValueError`. Where a number could be read in two ways, it is not guessed at."""
    kind = KINDS[name]
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    if name not in _NAMES and text and is_null(text):
        return None
    if kind is str:
        return text
    if kind is bool:
        if flag(text) is None:
            raise ValueError(f"{name}: {text[:60]!r} is neither true nor false")
        return flag(text)
    if issubclass(kind, Enum):
        try:
            return kind(word(text))
        except ValueError:
            raise ValueError(unknown(name, text[:60], [member.value for member in kind])) from None
    return _whole(name, text, separator) if kind is int else _decimal(name, text, separator)


def _whole(name: str, text: str, separator: str | None) -> int:
    if found := _WHOLE.fullmatch(text):
        return int(found[1])
    if _GROUPED.fullmatch(text) and not ("," in text and separator == ";"):
        return int(re.sub(r"\D", "", text))
    raise ValueError(f"{name}: {text[:60]!r} is not a plain whole number")


def _decimal(name: str, text: str, separator: str | None) -> float:
    plain = text.removeprefix("$")
    if "," in plain and "." not in plain and (separator == ";" or not _GROUPED.fullmatch(plain)):
        plain = plain.replace(",", ".")
    with suppress(ValueError):
        if math.isfinite(value := float(plain)):
            return value
    raise ValueError(f"{name}: {text[:60]!r} is not a plain number, such as 1234.5")
