"""The values that a log holds as text."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from pairbench.inputs.documents import parse_yaml

LONGEST_LITERAL = 100_000
_YAML_START = re.compile(r"- |[a-z_][a-z0-9_]*:[ \n]")
_ERRORS = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def python_literal(text: str) -> Any:
    """Nothing in the text is run. Raises `ValueError`."""
    if len(text) > LONGEST_LITERAL:
        raise ValueError(f"a Python literal is longer than the limit of {LONGEST_LITERAL:,} characters")
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"{text[:60]!r} is neither JSON nor a Python literal") from None


def as_data(text: str, is_data: bool | None) -> Any:
    """The value that a tool returned: a list or mapping in JSON, Python or dumped YAML. Anything else stays text.

    `is_data` is None where the log does not say whether the tool returned text.
    """
    if is_data is False:
        return text
    with suppress(*_ERRORS):
        if is_data or text.lstrip().startswith(("{", "[")):
            return _literal(text)
        if _YAML_START.match(text):
            return _records(text)
    return text


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return python_literal(text)


def _records(text: str) -> Any:
    """A dump sorts its keys. Prose with a colon, or a bulleted list, parses too, and must stay free text."""
    value = parse_yaml(text, "a result")
    items = value if isinstance(value, list) else [value]
    dumped = all(
        list(item) == sorted(item) and all(key.isidentifier() and key.islower() for key in item)
        if isinstance(item, dict)
        else isinstance(item, str) and len(item.split()) == 1
        for item in items
    )
    return value if dumped else text
