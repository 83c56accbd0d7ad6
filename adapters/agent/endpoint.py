"""One run's endpoint on loopback, for OpenAI's and Anthropic's clients."""

import json
import re
import secrets
import selectors
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from pairbench.adapters.agent.anthropic_messages import Messages
from pairbench.adapters.agent.api import Api, Unsupported
from pairbench.adapters.agent.completions import Completions, completion, read_chat, rejection
from pairbench.adapters.agent.events import Event, ModelEvent, RunOver, SetupEvent
from pairbench.adapters.agent.responses import Responses

MAX_REQUEST_BYTES = 50_000_000
_POLL = 0.02
_APIS: dict[str, Api] = {
    "/chat/completions": Completions(),
    "/responses": Responses(),
    "/messages": Messages(),
}
_ROUTES = (
    "pairbench serves only OpenAI's Chat Completions and Responses, and Anthropic's Messages. "
    "Each reaches a `model` of any provider"
)
_WRONG_KEY = "the agent sent its endpoint another key than this run's. Give its client `task.api_key`"


class ChatEndpoint(ThreadingTCPServer):
    """`send` waits for the loop's answer to an event, and `tell` does not."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, send: Callable[[Event], Any], tell: Callable[[Event], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.send, self.tell, self.key = send, tell, f"sk-{secrets.token_hex(24)}"
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        threading.Thread(target=self.serve_forever, args=[_POLL], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ChatEndpoint
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if not self._is_ours():
            self._refuse_setup(401, _WRONG_KEY, certain=False)
        elif self._route == "/models":
            self._write(200, json.dumps({"object": "list", "data": [{"id": "model", "object": "model"}]}))
        else:
            self._refuse_setup(404, f"the agent asked for {self._route!r:.80}, but {_ROUTES}", certain=False)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self._refuse(413, f"a request needs a Content-Length of at most {MAX_REQUEST_BYTES:,}")
        raw = self.rfile.read(int(length))
        if self._is_ours() and self._route.lower().endswith("generatecontent"):
            return self._refuse_setup(404, f"the agent uses Gemini's API, but {_ROUTES}")
        if not self._is_ours() or self._route not in _APIS:
            return self.do_GET()
        try:
            body = json.loads(raw)
            chat = read_chat(self._api.request(body))
        except Unsupported as error:
            return self._refuse_setup(400, str(error))
        except Exception as error:
            # litellm's converters raise errors of any kind at a malformed request.
            return self._refuse(
                400, f"this is not a request for {self._route}: {type(error).__name__}: {error}"
            )
        try:
            turn = self.server.send(ModelEvent(chat, self._client_left))
        except RunOver:
            return self._refuse(410, "the run is over")
        if rejected := rejection(turn):
            self._refuse(400, *rejected)
        elif body.get("stream"):
            self._write(200, self._api.stream(completion(chat, turn), body), "text/event-stream")
        else:
            self._write(200, json.dumps(self._api.reply(completion(chat, turn), body)))

    def log_message(self, *_: Any) -> None:
        """Requests are not logged to the terminal."""

    @property
    def _route(self) -> str:
        """Anthropic's clients add a `/v1` of their own to the base URL."""
        return re.sub("^(/v1)+", "", self.path.partition("?")[0]).rstrip("/")

    @property
    def _api(self) -> Api:
        if self._route.startswith("/messages"):
            return Messages()
        return _APIS.get(self._route, Completions())

    def _is_ours(self) -> bool:
        """Anthropic's and Google's clients send their key in headers of their own."""
        headers = (self.headers.get(name, "") for name in ("Authorization", "X-Api-Key", "X-Goog-Api-Key"))
        keys = (header.removeprefix("Bearer ").encode() for header in headers)
        return any(secrets.compare_digest(key, self.server.key.encode()) for key in keys)

    def _client_left(self) -> bool:
        """The whole request has been read, so a readable socket means that the client closed it."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            return bool(selector.select(0))

    def _refuse_setup(self, status: int, message: str, certain: bool = True) -> None:
        """The episode loop is told too, since the agent may swallow the error."""
        self.server.tell(SetupEvent(message, certain))
        self._refuse(status, message)

    def _refuse(self, status: int, message: str, code: str | None = None) -> None:
        self._write(status, json.dumps(self._api.error(status, message, code)))

    def _write(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body := text.encode())))
        self.end_headers()
        self.wfile.write(body)
