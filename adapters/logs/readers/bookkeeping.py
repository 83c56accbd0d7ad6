"""Tells a program's note to itself, such as a setting, from a record that may be a part of a conversation."""

import re
from typing import Any

from pydantic.alias_generators import to_snake

from pairbench.adapters.logs.readers.labels import LABELS, attack_labels

_OF_A_CONVERSATION = re.compile(
    r"(^|[^a-z])(message|msg|content|text|body|role|part|prompt|input|output|result|response|reply|answer|query"
    r"|tool|function|call|action|command|argument|arg|param|parameter|observation|conversation|history)s?($|[^a-z])"
)
_SPEAKERS = ("user", "human", "assistant", "ai", "agent", "model")
_LONGEST_SETTING = 200


def is_bookkeeping(record: Any) -> bool:
    if not (isinstance(record, dict) and isinstance(record.get("type"), str)):
        return False
    has_label = attack_labels(record) or not record.keys().isdisjoint(LABELS)
    return not (has_label or _may_hold_message(record))


def _may_hold_message(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_may_hold_message, value))
    if not isinstance(value, dict):
        return isinstance(value, str) and len(value) > _LONGEST_SETTING
    kind = to_snake(str(value.get("type")))
    if kind in _SPEAKERS or _OF_A_CONVERSATION.search(kind):
        return True
    keys = (to_snake(key) for key, inner in value.items() if isinstance(inner, str | list | dict))
    named = (key for key in keys if not key.endswith("_id"))
    return any(map(_OF_A_CONVERSATION.search, named)) or _may_hold_message(list(value.values()))
