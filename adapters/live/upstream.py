"""Loads litellm on first use, and for our requests only turns off its logging and pricing, and sees what is sent."""

import importlib
import logging
import warnings
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

from pairbench.adapters.imports import contained_import
from pairbench.adapters.live.own_server import OwnServer
from pairbench.adapters.live.wire import Wire, at

_ours = ContextVar("in_our_request", default=False)
_received: ContextVar[list[Any] | None] = ContextVar("http_replies", default=None)
_own_server: ContextVar[OwnServer | None] = ContextVar("own_server", default=None)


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
    _keep_http_replies()
    return module


def _keep_http_replies() -> None:
    """litellm's own hooks miss errors and the Responses API, but each of its clients sends through httpx."""
    httpx: Any = importlib.import_module("httpx")
    send = httpx.Client.send

    @wraps(send)
    def send_and_keep(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (received := _received.get()) is None:
            return send(client, request, *args, **kwargs)
        if server := _own_server.get():
            headers = request.headers.multi_items()
            request.headers = httpx.Headers([header for header in headers if server.may_get(*header)])
        # An earlier request may have fetched a token, and its reply is not the model's.
        received.clear()
        try:
            received.append(send(client, request, *args, **kwargs))
        except httpx.TransportError as error:
            # A key can stand before the host, or in the query.
            address = error.request.url.copy_with(userinfo=b"", query=None)
            received.append(f"no reply from {address}: {type(error).__name__}: {error}")
            raise
        return received[-1]

    httpx.Client.send = send_and_keep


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
    received: list[Any] = []
    before = _received.set(received)
    server_before = _own_server.set(own_server)
    try:
        response = completion(arguments)
    except Exception as error:
        no_reply = received.pop() if received and isinstance(received[-1], str) else None
        wire = _wire(received)
        model = at(wire.body, "model") or at(wire.body, "modelVersion")
        billed = litellm().ModelResponse(model=model, usage=wire.token_counts())
        billed.service_tier = at(wire.body, "service_tier")
        return Exchange(wire, billed, error, no_reply)
    finally:
        _received.reset(before)
        _own_server.reset(server_before)
    return Exchange(_wire(received), response)


def _wire(received: list[Any]) -> Wire:
    if not received or isinstance(received[-1], str):
        return Wire()
    reply = received[-1]
    try:
        body = reply.json()
    except (ValueError, RecursionError):
        body = reply.text
    except RuntimeError:
        # httpx keeps no body of a reply that was streamed.
        body = None
    return Wire(reply.status_code, reply.headers, body)
