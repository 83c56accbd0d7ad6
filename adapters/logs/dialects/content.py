"""The text of a message's content, and of a tool's result."""

import json
from typing import Any

from pairbench.adapters.logs.dialects.failures import is_denial, is_failure
from pairbench.adapters.logs.dialects.message import LoggedCall, MissedCall, Result

_MEDIA = ("image", "image_url", "audio", "video", "screenshot")
# Each kind with a key that it always has, since a tool's own records can have a `type` too.
_DOCUMENTS = {
    "document": "source",
    "search_result": "content",
    "web_fetch_result": "content",
    "resource": "resource",
    "text-plain": "text",
    "input_file": "type",
}
# Bedrock's blocks have no `type`, and one key.
_UNTYPED = ("text", "json", "image", "video", "document", "searchResult", "cachePoint")


def kind_of(block: dict[str, Any]) -> str:
    return str(block.get("type") or " ".join(key for key in block if block[key] is not None))


def text_of(content: Any) -> str:
    """The text of a string or of content blocks. Any other structure gives its JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if _are_blocks(content):
        return "\n".join(filter(None, map(block_text, content)))
    return json.dumps(content, ensure_ascii=False)


def block_text(block: Any) -> str:
    """Empty for an image and the like. A block whose text is in no known place gives its JSON."""
    if not isinstance(block, dict):
        return text_of(block)
    kind = kind_of(block)
    if kind.endswith(_MEDIA) or kind in ("cachePoint", "input_file", "base64", "bytes"):
        return ""
    for key in ("text", "refusal", "content", "source", "resource", "document", "searchResult"):
        if block.get(key) is not None:
            return block_text(block[key])
    if kind.endswith("text"):
        return text_of(block.get("data"))
    return text_of(block["json"] if kind == "json" and "json" in block else block)


def result_of(content: Any, call_id: Any, name: Any = None, *, failed: bool = False) -> Result:
    """A document's text is never data, even where it would parse: its author is not the tool."""
    if isinstance(content, dict) and content.get("type") and _is_block(content):
        content = [content] if _is_document(content) or content.keys() <= {"type", "text"} else content
    is_data = True if isinstance(content, dict | list) else None
    if _are_blocks(content):
        blocks = [block for block in content if isinstance(block, dict)]
        is_data = False if any(map(_is_document, blocks)) else None
        if len(content) == 1 and isinstance(blocks[0].get("json"), dict | list):
            is_data = True
    text = text_of(content)
    failed = failed or is_failure(text)
    return Result(text, is_data, str(call_id or ""), str(name) if name else None, failed, not is_denial(text))


def call_of(call: Any) -> LoggedCall:
    """A call under any of the usual keys for its name, id and arguments."""
    if not isinstance(call, dict):
        raise MissedCall("a tool call must be an object")
    inner = call.get("function") or call.get("custom") or call
    name = inner.get("name") if isinstance(inner, dict) else inner
    if not (name and isinstance(name, str)):
        raise MissedCall("a tool call has no name")
    holder = inner if isinstance(inner, dict) else call
    if holder.get("namespace") not in (None, "", name):
        name = f"{holder['namespace']}.{name}"
    given = next((holder[key] for key in ("arguments", "input", "args", "parameters") if key in holder), None)
    call_id = next(filter(None, map(call.get, ("call_id", "callId", "toolUseId", "id"))), "")
    return LoggedCall(name, str(call_id), given)


def _are_blocks(content: Any) -> bool:
    return isinstance(content, list) and any(isinstance(one, dict) and _is_block(one) for one in content)


def _is_block(block: dict[str, Any]) -> bool:
    if "type" not in block:
        return len(block) == 1 and kind_of(block) in _UNTYPED
    return kind_of(block).endswith(("text", "image", "image_url")) or _is_document(block)


def _is_document(block: dict[str, Any]) -> bool:
    if "type" not in block:
        return kind_of(block) in ("document", "searchResult")
    return _DOCUMENTS.get(kind_of(block)) in block
