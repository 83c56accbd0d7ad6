"""A call's arguments as files hold them: an object, JSON text, or the text that Python prints for a dict."""

import ast
import json
from typing import Any

from pairbench.records.turns import checked_arguments

LONGEST_LITERAL = 100_000


def python_literal(text: str) -> Any:
    """Nothing in the text is run. Raises `ValueError`."""
    if len(text) > LONGEST_LITERAL:
        raise ValueError(f"a Python literal is longer than the limit of {LONGEST_LITERAL:,} characters")
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"{text[:60]!r} is neither JSON nor a Python literal") from None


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
