"""Loads litellm on first use, and for our requests only turns off its logging and pricing, and sees what is sent."""

import importlib
import logging
import warnings
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from pairbench.adapters.imports import contained_import
from pairbench.adapters.live.own_server import OwnServer
from pairbench.adapters.live.wire import Wire, at

_ours = ContextVar("in_our_request", default=False)
_DEFAULT_TIMEOUT = 600


@cache
def litellm() -> Any:
    module: Any = contained_import("litellm")
    # These have no setting per request. Without them, litellm prints a banner at every retried error,
    # and pydantic warns about litellm's own types.
    module.suppress_debug_info = True
    warnings.filterwarnings("ignore", ".*ReadOnly.*qualifier", UserWarning)
    warnings.filterwarnings("ignore", r"(?s)Pydantic serializer.*field_name='content'", UserWarning)
    # Its log lines quote requests and errors, keys included.
    logging.getLogger("LiteLLM").addFilter(lambda _: not _ours.get())
    utils: Any = importlib.import_module("litellm.utils")
    price_reply = utils.update_response_metadata

    def price_unless_ours(*args: Any, **kwargs: Any) -> None:
        if not _ours.get():
            price_reply(*args, **kwargs)

    utils.update_response_metadata = price_unless_ours
    _client().watch_handlers(module)
    return module


def _client() -> Any:
    """Loaded with litellm, since httpx would slow the start of every command."""
    return importlib.import_module("pairbench.adapters.live.client")


def completion(arguments: dict[str, Any]) -> Any:
    """Pricing and logging a reply is a third of litellm's CPU time, which is what limits 64 threads.

    We do both ourselves. litellm logs no reply to an internal call, but has no setting that skips the pricing.
    """
    internal = litellm().utils.is_internal_call
    was_internal, was_ours = internal.set(True), _ours.set(True)
    try:
        return litellm().completion(**arguments)
    finally:
        internal.reset(was_internal)
        _ours.reset(was_ours)


@dataclass(frozen=True, slots=True)
class Exchange:
    """What the provider sent, and litellm's reading of it. After an `error`, `response` has only the usage."""

    wire: Wire
    response: Any
    error: Exception | None = None
    no_reply: str | None = None
    """The address and the cause, if the connection failed. litellm's error has neither."""

    def choice(self) -> Any:
        choices = () if self.error else self.response.choices
        return choices[0].model_dump(warnings=False) if choices else None

    def counted(self) -> bool:
        return bool(getattr(getattr(self.response, "usage", None), "prompt_tokens", 0))


def exchange(arguments: dict[str, Any], own_server: OwnServer | None = None) -> Exchange:
    client = _client()
    client.watch_session(litellm())
    watch = client.Watch(arguments.get("timeout", _DEFAULT_TIMEOUT), own_server)
    before = client.watching.set(watch)
    try:
        response = completion(arguments)
    except Exception as error:
        wire = _wire(watch.reply)
        model = at(wire.body, "model") or at(wire.body, "modelVersion")
        billed = litellm().ModelResponse(model=model, usage=wire.token_counts())
        billed.service_tier = at(wire.body, "service_tier")
        return Exchange(wire, billed, error, watch.no_reply)
    finally:
        client.watching.reset(before)
    return Exchange(_wire(watch.reply), response)


def _wire(reply: Any) -> Wire:
    if reply is None:
        return Wire()
    try:
        body = reply.json()
    except (ValueError, RecursionError):
        body = reply.text
    return Wire(reply.status_code, reply.headers, body)
