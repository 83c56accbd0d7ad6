"""A call's arguments as files hold them: an object, JSON text, or the text that Python prints for a dict."""

import json
from typing import Any

from pairbench.records.logged_values import python_literal
from pairbench.records.turns import checked_arguments


def decoded(value: Any) -> Any:
    """What a text stands for, as JSON's types, or None if it is blank. Some loggers encode a value twice."""
    while isinstance(value, str):
        if not value.strip():
            return None
        try:
            value = json.loads(value)
        except ValueError:
            value = _as_json(python_literal(value))
    return value


def read_arguments(value: Any) -> dict[str, Any]:
    """Raises `ValueError`."""
    try:
        arguments = decoded(value)
    except ValueError as error:
        raise ValueError(f"a call's arguments cannot be read: {error}") from None
    return checked_arguments({} if arguments is None else arguments)


def _as_json(literal: Any) -> Any:
    try:
        return json.loads(json.dumps(literal))
    except TypeError as error:
        raise ValueError(f"a Python literal holds what JSON cannot: {error}") from None
