"""Takes keys out of what a server says, before it is stored or printed. Servers do quote them in errors."""

import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pairbench.adapters.live.config import LitellmConfig
from pairbench.records.secrets import shaped

MASK = "[redacted]"
_SHORTEST = 8
_LONGEST_PLAIN = 24
_NEVER_BY_CHANCE = 16
_WORD = r"(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d{4}-\d\d-\d\d)"
_PLAIN = re.compile(rf"(?!sk-|.*(?i:secret)){_WORD}(?:[-_ ./:]+{_WORD})*")
_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL")
_PART_OF_A_KEY = re.compile(
    r"\b(sk-|AIza)[\w*.-]{6,}|(?<=Bearer )[\w.~+/=-]+|(?<=key=)[\w-]+|(?<=://)[^/\s@]+(?=@)"
)
"""A server quotes a wrong key however short it is, or with stars in its middle."""


class Redactor:
    def __init__(self, config: LitellmConfig) -> None:
        url = urlsplit(config.api_base or "")
        headers = [value.get_secret_value() for value in config.headers.values()]
        own = [config.key(), url.password, *dict(parse_qsl(url.query)).values(), *headers]
        own += [header.split()[-1] for header in headers if header.strip()]
        keys = _long([*own, *(v for name, v in os.environ.items() if name.endswith("_API_KEY"))])
        self._in_replies = [key for key in keys if not _is_plain(key)]
        self._own = own

    def error(self, text: str) -> str:
        return without_keys(text, self._own)

    def reply(self, value: Any, request: Any) -> Any:
        """Only real keys go: a reply is scored, so text that the model could have come by itself must stay.

        What stands in `request`, the text that the model was given, is part of the task.
        """
        if isinstance(value, dict):
            return {self.reply(name, request): self.reply(item, request) for name, item in value.items()}
        if isinstance(value, list):
            return [self.reply(item, request) for item in value]
        for key in self._in_replies if isinstance(value, str) else ():
            if key in value and key not in str(request):
                value = re.sub(_as_token(key), MASK, value)
        return value


def without_keys(error: str, own: Iterable[str | None] = ()) -> str:
    """Without the `own` secrets, those of the environment, and anything that looks like one."""
    for secret in _long([*own, *(v for name, v in os.environ.items() if _VARIABLE.search(name))], 4):
        error = error.replace(secret, MASK)
    error = _PART_OF_A_KEY.sub(MASK, error)
    pieces, at = [], 0
    for start, end in shaped(error):
        pieces.append(error[at:start])
        at = end
    return MASK.join([*pieces, error[at:]])


def _is_plain(value: str) -> bool:
    """A word, a short phrase or a date, such as the placeholder that a local server takes for a key.

    One that starts with `sk-` or calls itself secret always counts as a key.
    """
    return len(value) <= _LONGEST_PLAIN and bool(_PLAIN.fullmatch(value))


def _as_token(key: str) -> str:
    """A short key can be part of a longer number or name by chance. In a call's JSON, it can follow an escape."""
    if len(key) >= _NEVER_BY_CHANCE:
        return re.escape(key)
    return rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])){re.escape(key)}(?![A-Za-z0-9])"


def _long(values: Iterable[str | None], shortest: int = _SHORTEST) -> list[str]:
    long = {value.strip() for value in values if value and len(value.strip()) >= shortest}
    return sorted(long, key=len, reverse=True)
