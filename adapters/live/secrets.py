"""Takes keys out of what a server says, before it is stored or printed. Servers do quote them in errors."""

import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pairbench.adapters.live.config import LitellmConfig

MASK = "[redacted]"
_SHORTEST = 8
_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL")
_KEY_SHAPED = re.compile(
    r"\b(sk-|AIza)[\w*.-]{6,}|(?<=Bearer )[\w.~+/=-]+|(?<=key=)[\w-]+|(?<=://)[^/\s@]+(?=@)"
)


class Redactor:
    def __init__(self, config: LitellmConfig) -> None:
        url = urlsplit(config.api_base or "")
        headers = [value.get_secret_value() for value in config.headers.values()]
        own = [config.key(), url.password, *dict(parse_qsl(url.query)).values(), *headers]
        own += [header.split()[-1] for header in headers if header.strip()]
        self._in_replies = _long([*own, *(v for name, v in os.environ.items() if name.endswith("_API_KEY"))])
        self._in_errors = _long([*own, *(v for name, v in os.environ.items() if _VARIABLE.search(name))], 4)

    def error(self, text: str) -> str:
        return _KEY_SHAPED.sub(MASK, _masked(text, self._in_errors))

    def reply(self, value: Any) -> Any:
        """Only real keys go: a reply is scored, so text that merely looks like a key must stay."""
        if isinstance(value, dict):
            return {self.reply(name): self.reply(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.reply(item) for item in value]
        return _masked(value, self._in_replies) if isinstance(value, str) else value


def _long(values: Iterable[str | None], shortest: int = _SHORTEST) -> list[str]:
    return sorted({value.strip() for value in values if value and len(value.strip()) >= shortest}, key=len)[
        ::-1
    ]


def _masked(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text
