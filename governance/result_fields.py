"""The names of the fields in a tool's results, from which a user chooses its `free_text`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

MOST_SHOWN = 40

Fields = Counter[str]
"""How many results had each field, at any depth."""


def fields_in_result(result: Any) -> Fields:
    """A text that holds JSON counts as its value, since a `structured` tool is read so."""
    if isinstance(result, str):
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
    return Counter({str(key) for mapping in mappings_in(result) for key in mapping})


def fields_in_schema(schema: Mapping[str, Any]) -> Fields:
    """Those that a JSON schema of the result names."""
    found, waiting = set[str](), [schema]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, Mapping):
            for key, inner in part.items():
                if key == "properties" and isinstance(inner, Mapping):
                    found.update(inner)
                    waiting += inner.values()
                else:
                    waiting.append(inner)
    return Counter(found)


def shown(fields: Fields) -> str:
    """The commonest, since a mapping may have a key for each record. As JSON, no name can leave its line."""
    commonest = sorted(fields, key=lambda name: (-fields[name], name))[:MOST_SHOWN]
    more = f" and {len(fields) - MOST_SHOWN:,} rarer ones" if len(fields) > MOST_SHOWN else ""
    return json.dumps(sorted(commonest)) + more


def fields_comment(fields: Fields) -> str:
    """A line for the tool's entry in a drafted catalogue."""
    return f"  # result fields seen: {shown(fields)}\n" if fields else ""


def mappings_in(value: Any) -> Iterator[dict[Any, Any]]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            yield item
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item
