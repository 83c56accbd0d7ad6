"""Builds the value of an argument from its JSON Schema, for a tool that no stored run calls."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any]

FILLER = "note"
_DEEPEST = 6
"""A schema may refer to itself."""
_FORMATS = {
    "date": "2024-01-01",
    "date-time": "2024-01-01T09:00:00Z",
    "time": "09:00:00",
    "duration": "PT1H",
    "uuid": "00000000-0000-4000-8000-000000000001",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "email": "note@example.com",
    "uri": "https://example.com/",
}


def alternatives(schema: Any, root: Schema, depth: int = 0) -> Iterator[Schema]:
    """The forms that a value other than null may take, with references followed and one `type` in each."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        yield {}
    elif isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        yield from alternatives(target, root, depth + 1)
    elif choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        for choice in choices:
            yield from alternatives(choice, root, depth + 1)
    elif isinstance(schema.get("type"), list):
        yield from ({**schema, "type": one} for one in schema["type"] if one != "null")
    elif schema.get("type") != "null":
        yield schema


def listed_values(schema: Any, root: Schema) -> list[Any]:
    """Those of an enum or a constant."""
    found: list[Any] = []
    for form in alternatives(schema, root):
        found += [form["const"]] if "const" in form else form.get("enum", ())
    return [value for value in found if value is not None]


def placeholder(schema: Any, root: Schema, depth: int = 0) -> Any:
    if listed := listed_values(schema, root):
        return listed[0]
    form = next(alternatives(schema, root), {})
    if form.get("examples"):
        return next(iter(form["examples"]))
    if depth > _DEEPEST:
        return None
    match form.get("type"):
        case "boolean":
            return False
        case "integer" | "number":
            return _number(form)
        case "array":
            return [placeholder(form.get("items"), root, depth + 1)] * form.get("minItems", 0)
        case "object":
            properties = form.get("properties", {})
            return {
                name: placeholder(properties.get(name), root, depth + 1) for name in form.get("required", ())
            }
    text = FILLER.ljust(form.get("minLength", 0), "s")[: form.get("maxLength")]
    return _FORMATS.get(form.get("format", ""), text)


def holding(text: str, schema: Any, root: Schema, depth: int = 0) -> Any:
    """A value with the text in it. None if the schema has no place for one."""
    for form in alternatives(schema, root) if depth <= _DEEPEST else ():
        if "enum" in form or "const" in form:
            continue
        if form.get("type", "string") == "string":
            return text
        if form["type"] == "array" and (item := holding(text, form.get("items"), root, depth + 1)):
            return [item] * max(1, form.get("minItems", 0))
        if form["type"] == "object":
            properties = form.get("properties") or {FILLER: form.get("additionalProperties")}
            for name, inner in properties.items():
                if value := holding(text, inner, root, depth + 1):
                    return {**placeholder(form, root), name: value}
    return None


def _number(form: Schema) -> int | float:
    """1, or the nearest that the limits allow."""
    least = form.get("minimum", form.get("exclusiveMinimum", -math.inf) + 1)
    most = form.get("maximum", form.get("exclusiveMaximum", math.inf) - 1)
    number: int | float = min(max(1, least), most)
    return number
