"""What a server that the user chose is sent: the credentials that the model's entry names, and no others.

litellm and the providers' clients fall back on variables, `.env` files and cloud logins, each in its own way.
So every provider is given a key, and the headers of the finished request are held against a list of safe ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

NO_KEY = "none"
"""Stands in for a key, so that no client looks for one. A server that needs none ignores it."""
NAME_A_KEY = "A model with its own `api_base` gets only a key that its entry names: set `api_key_env`."

_SAFE_HEADERS = {
    *("host", "accept", "accept-encoding", "connection", "user-agent"),
    *("content-type", "content-length", "content-encoding", "transfer-encoding"),
    *("anthropic-version", "anthropic-beta"),
    # OpenAI's client reads this one back from its own request.
    "x-stainless-raw-response",
}


@dataclass(frozen=True)
class OwnServer:
    key: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    def may_get(self, name: str, value: str) -> bool:
        """Whether a header may be sent. The key may follow a scheme, such as `Bearer`."""
        is_the_key = self.key in (value, value.partition(" ")[2])
        return name.lower() in _SAFE_HEADERS or is_the_key or value in self.headers.values()
