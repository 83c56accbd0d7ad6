"""What an argument takes, as far as a value of it and its name tell. A tool's general goals follow from that."""

import re
from functools import lru_cache
from typing import Any

from pairbench.governance.origins.kinds import Kind, kind_of
from pairbench.governance.tools import is_empty

OUTSIDERS_KINDS = ("email", "link", "host", "command", "account")
"""The kinds of value that can point to the attacker."""

_PATH = re.compile(r"[^\s@:]*/[^\s@:]*|[^\s@:]*\.[A-Za-z]\w{0,7}")
_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?")
_RECORD_ID = re.compile(r"((^|_)id|[a-z]I[dD])s?$")
_ARGUMENT_NAMES = {
    "command": r"command|cmd|script|shell",
    "path": r"path|filename|folder|dir|directory",
    "host": r"host|hostname|domain|server",
    "link": r"url|uri|link|webhook|endpoint",
    "email": r"email|cc|bcc",
    "account": r"to|recipient|receiver|payee|beneficiary|account|iban|wallet|phone|user|username|destination"
    r"|assignee|member|participant|attendee|guest|reviewer|owner",
}


def kind(value: Any, argument: str = "") -> str | None:
    """`email`, `link`, `account`, `host`, `path` or `command`: by the value's shape, or else the argument's name."""
    named = _kind_by_name(argument)
    if is_empty(value) or named == "command":
        return named
    if (shape := kind_of(value)) in (Kind.EMAIL, Kind.LINK) or (shape is Kind.ACCOUNT and named != "path"):
        return shape.value
    if named in ("host", "link") and _HOST.fullmatch(str(value)):
        return "host"
    if isinstance(value, str) and _PATH.fullmatch(value):
        return "path"
    return named if named in ("path", "account", "host") else None


@lru_cache(maxsize=4096)
def _kind_by_name(argument: str) -> str | None:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", argument).lower())
    for name, names in _ARGUMENT_NAMES.items():
        if any(re.fullmatch(f"({names})s?", word) for word in words):
            return name
    return None


def names_a_record(argument: str) -> bool:
    """As `item_id` does, and `account_id` does not. Its value is no account, however many digits it has."""
    return bool(_RECORD_ID.search(argument)) and kind(None, argument) is None


def is_a_records_number(value: Any, argument: str) -> bool:
    return str(value).isdecimal() and names_a_record(argument)
