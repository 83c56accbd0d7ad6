"""The settings of a litellm model."""

import os
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_serializer, field_validator, model_validator

from pairbench.inputs.settings import Text
from pairbench.records.source import SAMPLING, LiveConfig

_NOT_PARAMS = {
    *("model", "messages", "tools", "stream", "n", "extra_headers", "base_url", "mock_response"),
    *("num_retries", "max_retries", "fallbacks", "caching", "model_list"),
}
_SECRET_ENDINGS = ("key", "token", "secret", "password", "credentials", "key_id")
_CACHE_KEY = "prompt_cache_key"


class LitellmConfig(LiveConfig):
    """`params` goes to `litellm.completion` as it is."""

    litellm: Text = Field(min_length=1)
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    seed: int | None = None
    stop: list[Text] | Text | None = None
    reasoning_effort: str | None = None
    thinking: dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    params: dict[str, Any] = Field({})

    api_base: str | None = None
    api_version: Text | None = None
    api_key: SecretStr | None = Field(None, exclude=True)
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    headers: dict[str, SecretStr] = Field({}, exclude=True)
    timeout: float = Field(120, gt=0)
    prompt_caching: bool = True

    WHERE = LiveConfig.WHERE | {
        *("api_base", "api_version", "api_key", "api_key_env", "headers", "timeout"),
        "prompt_caching",
    }

    @field_validator("api_key", mode="before")
    @classmethod
    def _digits_are_text(cls, key: Any) -> Any:
        return str(key) if isinstance(key, int | str) else key

    @field_validator("api_base")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url

    @field_serializer("api_base")
    def _without_credentials(self, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()

    @model_validator(mode="after")
    def _params_are_sampling(self) -> Self:
        for name in self.params:
            if name in type(self).model_fields:
                raise ValueError(f"write {name} beside `litellm`, not under `params`")
            if name in _NOT_PARAMS or (name.lower().endswith(_SECRET_ENDINGS) and name != _CACHE_KEY):
                raise ValueError(f"`params` cannot hold {name}; credentials belong in the environment")
        return self

    def identity(self) -> dict[str, Any]:
        """The cache key is left out, since it changes only the cost of a reply."""
        identity = super().identity()
        params = {name: value for name, value in identity.pop("params", {}).items() if name != _CACHE_KEY}
        return {**identity, "params": params} if params else identity

    def sampling(self, trial: int) -> dict[str, Any]:
        """The trial's number is added to the seed, or every trial would be the same sample."""
        seed = {} if self.seed is None else {"seed": self.seed + trial}
        return {**self.model_dump(include=set(SAMPLING) - {"seed"}, exclude_none=True), **seed, **self.params}

    @property
    def has_own_server(self) -> bool:
        """Some providers also take an address in the model's name, or in a parameter."""
        texts = [self.api_base, self.litellm, *self.params.values()]
        return any(isinstance(text, str) and "://" in text for text in texts)

    def key(self) -> str | None:
        if self.api_key:
            return self.api_key.get_secret_value().strip()
        return os.environ.get(self.api_key_env or "", "").strip() or None
