"""Fits the settings of an own agent's requests to its model, which need not be the one that they name."""

import logging
from functools import cached_property
from typing import Any

from pairbench.adapters.live.config import LitellmConfig
from pairbench.adapters.live.upstream import litellm

_OPENAI_SERVERS = ("openai/", "hosted_vllm/")
_SENT_UNASKED = {"verbosity": "low", "reasoning_effort": "none"}
"""The Agents SDK's defaults. litellm refuses each for a model that it does not know to take it."""


class AgentsParams:
    def __init__(self, config: LitellmConfig) -> None:
        self._config = config
        self._warned: set[str] = set()

    def fitted(self, given: dict[str, Any]) -> dict[str, Any]:
        config, params = self._config, dict(given)
        if config.max_tokens:
            # The model's own settings win, also where a setting has two names.
            params.pop("max_completion_tokens", None)
        if "verbosity" in params and config.has_own_server and config.litellm.startswith(_OPENAI_SERVERS):
            params["allowed_openai_params"] = ["verbosity"]
        allowed = config.params.get("allowed_openai_params", params.get("allowed_openai_params", ()))
        for name, default in _SENT_UNASKED.items():
            if params.get(name) == default and name not in allowed and name in self._refused:
                del params[name]
        return params

    def dropped(self, given: dict[str, Any]) -> list[str]:
        """What `fitted` takes out and the model's own settings do not replace. Each is warned of once."""
        sent = {*self.fitted(given), *self._config.sampling(0)}
        settings = [f"{name}: {given[name]}" for name in _SENT_UNASKED if name in given and name not in sent]
        for setting in settings:
            if setting not in self._warned:
                self._warned.add(setting)
                logging.getLogger("pairbench").warning(
                    "WARNING: %s does not take the agent's `%s`, so it runs without it",
                    self._config.litellm,
                    setting,
                )
        return settings

    @cached_property
    def _refused(self) -> set[str]:
        model, provider, *_ = litellm().get_llm_provider(self._config.litellm, api_base=self._config.api_base)
        refused = set()
        for name, default in _SENT_UNASKED.items():
            try:
                litellm().get_optional_params(
                    model.removeprefix("responses/"), custom_llm_provider=provider, **{name: default}
                )
            except litellm().UnsupportedParamsError:
                refused.add(name)
        return refused
