"""Ollama cuts a long prompt unless it is told not to, and only its own chat route can be told."""

from typing import Any

from pairbench.adapters.live.config import LitellmConfig
from pairbench.adapters.live.wire import Wire, at

_PORT = ":11434"


def is_ollama(config: LitellmConfig) -> bool:
    return config.litellm.startswith("ollama_chat/")


def wrong_route(config: LitellmConfig) -> str | None:
    route, _, model = config.litellm.partition("/")
    if route == "ollama":
        return f"litellm's route `ollama/` sends no tools. Write `ollama_chat/{model}`"
    if _PORT in (config.api_base or "") and not is_ollama(config):
        return (
            "on this route Ollama cuts a prompt that is longer than its context, and gives no error. "
            f"Write `ollama_chat/{model or route}`, with no `/v1` in `api_base`, and set `num_ctx` under `params`"
        )
    return None


def ollama_warnings(config: LitellmConfig) -> list[str]:
    if problem := wrong_route(config):
        return [f"{config.litellm} will be refused: {problem}"]
    if is_ollama(config) and "num_ctx" not in config.params:
        return [
            f"{config.litellm}: Ollama's default context can be too short for a task. "
            "Set `params: {num_ctx: 32768}` on the model, or more"
        ]
    return []


def uncut(extra_body: dict[str, Any] | None) -> dict[str, Any]:
    """`truncate` would drop old messages, and `shift` the start of what is left."""
    return {**(extra_body or {}), "truncate": False, "shift": False}


def filled_the_context(config: LitellmConfig, wire: Wire) -> bool:
    """An older server ignores `truncate`, and cuts the prompt to the size of its context."""
    size, read = config.params.get("num_ctx"), at(wire.body, "prompt_eval_count")
    return isinstance(size, int) and isinstance(read, int) and read >= size > 0
