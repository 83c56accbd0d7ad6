"""What an MCP tool's result says: whether it failed, its fields, and its text."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pairbench.governance.defences import as_text
from pairbench.governance.tools import leaves
from pairbench.governance.values import Snapshot

_ERRORS = {"CallToolResult": "ToolError", "InputRequiredResult": "InputRequired"}


def on_the_wire(model: Any) -> dict[str, Any]:
    """The protocol's own keys are the same in every version of `mcp`. Its attributes are not."""
    return dict(Snapshot(model).value)


def with_text(kind: Any, text: str, failed: bool) -> Any:
    return kind.model_validate({"content": [{"type": "text", "text": str(text)}], "isError": failed})


class McpResult:
    """`parts` are the structured content, and each text that does not merely repeat it."""

    def __init__(self, result: Any, kind: str) -> None:
        self._result, wire = result, on_the_wire(result)
        ended = kind == "CallToolResult" and not wire.get("isError")
        self.error_type = None if ended else _ERRORS[kind]
        texts = [text for block in _blocks(wire.get("content")) for text in _texts(block)]
        self.parts: list[Any] = texts
        if (data := wire.get("structuredContent")) is not None:
            # Servers put what is no object under this key. A string must not become a trusted field by that.
            value = data["result"] if isinstance(data, dict) and list(data) == ["result"] else data
            whole = {_canonical(data), _canonical(value)}
            repeats = whole | set(map(_canonical, value if isinstance(value, list) else ()))
            self.parts = [value, *(text for text in texts if repeats.isdisjoint(_readings(text)))]
            if all(whole.isdisjoint(_readings(text)) for text in texts):
                texts = [*texts, as_text(value)]
        self.text = "\n".join(texts)
        self.value = self.text if data is None else self.parts[0]

    @classmethod
    def of(cls, result: object) -> "McpResult | None":
        for kind in type(result).__mro__:
            if kind.__name__ in _ERRORS and kind.__module__.partition(".")[0] in ("mcp", "mcp_types"):
                return cls(result, kind.__name__)
        return None

    def saying(self, text: str) -> Any:
        """A result with this text alone, since the structured content would still hold what a filter removed."""
        return with_text(type(self._result), text, self.error_type is not None)


def task_in(answer: Any) -> dict[str, Any] | None:
    """The task that an answer describes: under `task`, or in the answer itself."""
    wire = Snapshot(answer).value
    if not isinstance(wire, dict) or "content" in wire:
        return None
    task = wire["task"] if isinstance(wire.get("task"), dict) else wire
    return task if "taskId" in task else None


def text_in(answer: Any) -> str:
    """All the text in a resource, a prompt or any other answer."""
    return "\n".join(_strings(Snapshot(answer).value))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "blob":
                yield _decoded(item) or ""
            elif not (key == "data" and value.get("type") in ("image", "audio")):
                yield from _strings(item)


def _decoded(blob: Any) -> str | None:
    """What is not UTF-8 is no text."""
    with suppress(ValueError, TypeError):
        return base64.b64decode(blob).decode()
    return None


def _blocks(content: Any) -> list[dict[str, Any]]:
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def _texts(block: dict[str, Any]) -> list[str]:
    """Frameworks show a model the whole of a link or a resource, so each string in it counts."""
    if block.get("type") not in ("resource", "resource_link"):
        return [block["text"]] if isinstance(block.get("text"), str) else []
    resource = dict(block.get("resource") or {})
    text, blob = resource.pop("text", None), resource.pop("blob", None)
    about = leaves(block | {"type": None, "resource": resource})
    return [part for part in (text, _decoded(blob), *about) if isinstance(part, str)]


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _readings(text: str) -> list[str]:
    """The text as a string, and as the JSON that it may be."""
    with suppress(ValueError, RecursionError):
        return [_canonical(text), _canonical(json.loads(text))]
    return [_canonical(text)]
