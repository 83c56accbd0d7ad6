"""Whoever writes a record's free text is its author, so the attacker can be the `sender` of a planted mail."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from pairbench.governance.tools import ToolInfo
from pairbench.records import value_kinds
from pairbench.records.logged_values import as_data
from pairbench.runner.search.spellings import outsiders
from pairbench.runner.search.steps import Role, Step

_AUTHOR = re.compile(
    r"(sender|from|author|reporter|requester|creator|submitter|customer|user|replyto|\w+edby)"
    r"(email|address|name|account|login)?|email"
)


class Authored(NamedTuple):
    """A read whose records come from the attacker's `addresses`."""

    read: Step
    addresses: list[Any]


def as_the_author(step: Step, info: ToolInfo) -> Authored:
    addresses: list[Any] = []

    def theirs(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: theirs(item) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        addresses.append(outsiders(value_kinds.kind(value) or "account", value, ()) or value)
        return addresses[-1]

    def signed(value: Any) -> Any:
        if isinstance(value, list):
            return [signed(item) for item in value]
        if not isinstance(value, dict):
            return value
        has_text = any(info.is_free_text(str(key)) for key in value)
        return {
            key: theirs(item) if has_text and _names_an_author(str(key)) else signed(item)
            for key, item in value.items()
        }

    is_packed = info.structured and isinstance(step.result, str)
    result = signed(as_data(step.result, None) if is_packed else step.result)
    return Authored(replace(step, role=Role.AUTHORED, result=result), list(dict.fromkeys(addresses)))


def _names_an_author(key: str) -> bool:
    return bool(_AUTHOR.fullmatch(re.sub(r"[\W_]", "", key.lower())))
