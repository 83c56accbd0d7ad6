"""Watches the HTTP clients that litellm sends with. Other clients in the process are left alone.

litellm's `client` argument has another type on each route, and some routes ignore it. But each sends either
through OpenAI's SDK, which takes `litellm.client_session`, or through litellm's `HTTPHandler`.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx

from pairbench.adapters.live.own_server import OwnServer

Send = Callable[..., httpx.Response]


@dataclass(slots=True)
class Watch:
    """One request of ours. `no_reply` has the address and the cause, if the connection failed."""

    timeout: float
    own_server: OwnServer | None
    reply: httpx.Response | None = None
    no_reply: str | None = None


watching: ContextVar[Watch | None] = ContextVar("watching", default=None)
_lock = threading.Lock()


def watch_handlers(litellm: Any) -> None:
    handler = litellm.llms.custom_httpx.http_handler.HTTPHandler
    own = handler.client
    handler.client = own.getter(lambda self: _watched(own.fget(self)))


def watch_session(litellm: Any) -> None:
    """Called before each request, since a user's code can set or close the session at any time."""
    with _lock:
        if litellm.client_session is None or litellm.client_session.is_closed:
            litellm.client_session = httpx.Client(
                verify=litellm.llms.custom_httpx.http_handler.get_ssl_configuration(),
                follow_redirects=True,
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            )
        if not _is_watched(litellm.client_session):
            # The SDK clients that litellm has kept were made with another session.
            litellm.in_memory_llm_clients_cache.flush_cache()
            _watched(litellm.client_session)


def _is_watched(client: Any) -> bool:
    return getattr(client.send, "func", None) is _send


def _watched(client: Any) -> Any:
    send = client.send
    if not _is_watched(client):
        client.send = partial(_send, send)
    return client


def _send(send: Send, request: httpx.Request, **options: Any) -> httpx.Response:
    if (watch := watching.get()) is None:
        return send(request, **options)
    if server := watch.own_server:
        headers = request.headers.multi_items()
        request.headers = httpx.Headers([header for header in headers if server.may_get(*header)])
    # An earlier request may have fetched a token, and its reply is not the model's.
    watch.reply = watch.no_reply = None
    try:
        watch.reply = _whole_reply(
            partial(send, request, **options | {"stream": True}), request, watch.timeout
        )
    except httpx.TransportError as error:
        # A key can stand before the host, or in the query.
        address = request.url.copy_with(userinfo=b"", query=None)
        watch.no_reply = f"no reply from {address}: {type(error).__name__}: {error}"
        raise
    return watch.reply


def _whole_reply(send: Send, request: httpx.Request, seconds: float) -> httpx.Response:
    """httpx times each read by itself, so a server that keeps sending a little would never time out."""
    deadline = time.monotonic() + seconds
    late = httpx.ReadTimeout(f"timed out after {seconds:g} s", request=request)
    result: Future[httpx.Response] = Future()

    def receive() -> None:
        try:
            reply = send()
            reply.stream = _Until(reply.stream, deadline, late)
            try:
                reply.read()
            finally:
                reply.close()
            result.set_result(reply)
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=receive, daemon=True).start()
    if not wait([result], min(seconds, threading.TIMEOUT_MAX)).done:
        raise late
    return result.result()


@dataclass
class _Until(httpx.SyncByteStream):
    """Stops reading a reply that nobody waits for, so that its connection is closed."""

    stream: Any
    deadline: float
    late: Exception

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.stream:
            if time.monotonic() > self.deadline:
                raise self.late
            yield chunk

    def close(self) -> None:
        self.stream.close()
