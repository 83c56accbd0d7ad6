"""Finds the targets that may select more than a call names, such as `filter=None` or `{"$ne": "orders"}`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pairbench.governance.tools import COPIES, ToolInfo, leaves

_RECIPIENTS = re.compile(r"reply_?to|recipients?|attendees|participants|invitees|guests", re.IGNORECASE)
_FILTERS = frozenset(("filter", "filters", "where", "query", "selector", "condition", "conditions", "ids"))
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_OPERATOR_SIGNS = re.compile(r"^\$|[<>!=~*^%]")
_NARROWING = frozenset(("$eq", "$in", "$and", "$set"))
_OPERATOR_WORDS = frozenset(
    (
        *("not", "ne", "neq", "nin", "nor", "exclude", "excluding", "except"),
        *("gt", "gte", "ge", "lt", "lte", "le"),
        *("like", "ilike", "regex", "contains", "startswith", "endswith"),
    )
)


def wildcards(info: ToolInfo, arguments: Mapping[str, Any]) -> list[str]:
    """What a rule sees under that name. A call with no target at all has none."""
    if not info.targets_in(arguments):
        return []
    found = []
    for name in arguments if info.targets is None else info.targets:
        value = arguments.get(name)
        is_blank = next(leaves(value), None) is None
        if has_operator(value) or (is_blank and _may_mean_all(info, name, value)):
            found.append(name)
    return found


def has_operator(value: Any) -> bool:
    """Whether a key inside it negates or compares, so that its values do not say what it selects."""
    if isinstance(value, dict):
        return any(_is_operator(str(key)) or has_operator(item) for key, item in value.items())
    return isinstance(value, list) and any(
        has_operator(one) for one in value if isinstance(one, (dict, list))
    )


@lru_cache(maxsize=4096)
def _is_operator(key: str) -> bool:
    is_an_address = "@" in key or "://" in key
    if is_an_address or key in _NARROWING:
        return False
    return bool(_OPERATOR_SIGNS.search(key)) or not _OPERATOR_WORDS.isdisjoint(_words(key))


def _may_mean_all(info: ToolInfo, name: str, blank: Any) -> bool:
    """No recipient means nobody. With no `targets`, every optional argument would count, so only a filter does."""
    if name in info.may_be_empty or COPIES.fullmatch(name) or _RECIPIENTS.fullmatch(name):
        return False
    return info.targets is not None or isinstance(blank, dict) or not _FILTERS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]
