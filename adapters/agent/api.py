"""What the endpoint needs of each API that it serves. Inside pairbench, all are Chat Completions."""

import importlib
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

from pairbench.adapters.live.upstream import litellm

Json = dict[str, Any]


class Unsupported(Exception):
    """A request that cannot be served as the agent means it."""


class Api(ABC):
    @abstractmethod
    def request(self, body: Json) -> Json:
        """The request in Chat Completions. Raises `Unsupported` for what would be lost on the way."""

    @abstractmethod
    def reply(self, completion: Json, body: Json) -> Json:
        """The same completion must give the same reply, since the agent sends parts of it back."""

    @abstractmethod
    def stream(self, completion: Json, body: Json) -> str:
        """The reply as server-sent events."""

    def error(self, status: int, message: str, code: str | None) -> Json:
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


def from_litellm(module: str, name: str) -> Any:
    litellm()
    return getattr(importlib.import_module(f"litellm.{module}"), name)


def server_event(data: Json) -> str:
    return f"event: {data['type']}\ndata: {json.dumps(data)}\n\n"


def check_fields(
    fields: Mapping[str, Any] | None,
    served: Collection[str],
    defaults: Mapping[str, Any] | None = None,
    within: str = "",
) -> None:
    """Refuses a field that is not served, unless it is empty or has its default."""
    for name, value in (fields or {}).items():
        asks_nothing = value is False or value in (None, [], {}, (defaults or {}).get(name))
        if name not in served and not asks_nothing:
            raise Unsupported(
                f"the agent sent {within + name!r:.80}, which is not passed on to its model. Take it out of "
                "the request; a provider's own setting can go under the model's `params`"
            )


def check_type(what: str, kind: Any, served: Collection[str]) -> None:
    if kind not in served:
        raise Unsupported(
            f"the agent sent {what} of the type {kind!r:.80}, which is not passed on to its model. "
            f"Use {' or '.join(f'`{one}`' for one in served)}"
        )


def parts_of(content: Any) -> list[Json]:
    """Content is either plain text or a list of typed parts."""
    return content if isinstance(content, list) else []
