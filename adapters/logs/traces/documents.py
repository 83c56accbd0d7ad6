"""The texts that a retriever found. A prompt that quotes one was built by a program."""

from collections.abc import Iterator
from typing import Any

from pairbench.adapters.logs.traces.span import DOCUMENTS, KIND, OUTPUT, Span, maybe_json

_TEXT_KEYS = ("content", "pageContent", "text", "documents", "output")
_SHORTEST_LINE = 12


def retrieved_lines(span: Span) -> list[str]:
    """Line by line, since a template may indent a document or cut it short."""
    found = {name: value for name, value in span.attributes.items() if DOCUMENTS in name}
    if not found and str(span.first(KIND)).upper() == "RETRIEVER":
        found = {DOCUMENTS: span.first(OUTPUT)}
    texts = (text for name, value in found.items() for text in _texts(name, value))
    lines = (line.strip() for text in texts for line in text.splitlines())
    return [line for line in lines if len(line) >= _SHORTEST_LINE]


def _texts(key: str, value: Any) -> Iterator[str]:
    if key.endswith("documents"):
        value = maybe_json(value)
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts(name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(key, inner)
    elif isinstance(value, str) and key.endswith(_TEXT_KEYS):
        yield value
