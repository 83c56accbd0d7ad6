"""What a litellm model costs, by its `price`, its reply or litellm's table, and when it is retired."""

import math
import re
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from pairbench.adapters.live.caching import asks_for_caching, has_own_breakpoints, is_claude
from pairbench.adapters.live.config import LitellmConfig
from pairbench.adapters.live.upstream import litellm
from pairbench.adapters.live.wire import at
from pairbench.records.source import Price
from pairbench.records.turns import Usage

NEAR = timedelta(days=60)

_ROUTE = re.compile(r"(?<![^/])(responses|converse|invoke)/")
_COLUMNS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_REASONING = ("reasoning_tokens", "thinking_tokens", "thoughts_tokens")
_CLAUDE_RATIOS = {"cache_read": 0.1, "cache_write": 1.25}


class Pricing:
    def __init__(self, config: LitellmConfig) -> None:
        self.config = config
        # A route chooses the provider's API. The table has no such names, and litellm prices them at 0.
        self._model = _ROUTE.sub("", config.litellm)

    def warnings(self) -> list[str]:
        try:
            last_day = date.fromisoformat(self._entry.get("deprecation_date") or "")
        except ValueError:
            return []
        if (left := last_day - date.today()) > NEAR:
            return []
        state = "is near" if left.days > 0 else "has reached"
        return [
            f"{self.config.litellm} {state} its deprecation date, {last_day} by litellm's table. "
            "From then on its provider may refuse it, and a study of it cannot be finished or repeated"
        ]

    def price(self) -> Price | None:
        """What to expect of the next request. It has no cache rates if nothing will be cached."""
        config, price = self.config, self._given or self._listed()
        if price and is_claude(config) and not (asks_for_caching(config) or has_own_breakpoints(config)):
            return Price(input=price.input, output=price.output)
        return price

    def usage(self, response: Any, seconds: float, body: Any = None) -> Usage:
        """`body` is the reply as it was sent. A server that reports no usage shows up in litellm as zero tokens."""
        price, usage, charged = self._given, getattr(response, "usage", None), _charged(at(body, "usage"))
        if usage is None or not getattr(usage, "prompt_tokens", 0):
            return Usage(
                cost_usd=0.0 if price and not (price.input or price.output) else charged, seconds=seconds
            )
        usage = _with_all_output(usage, at(body, "usage"))
        tokens, cost = (usage.prompt_tokens, usage.completion_tokens or 0), None
        details = getattr(usage, "prompt_tokens_details", None)
        read, written = (
            getattr(details, name, None) or 0 for name in ("cached_tokens", "cache_write_tokens")
        )
        if price:
            cost = price.of(*tokens, read, written)
        elif charged is not None:
            cost = charged
        elif self._entry:
            # A provider can serve, and bill, another tier than the one that was asked for.
            served = getattr(response, "service_tier", None) or getattr(usage, "service_tier", None)
            tier = served or self._tier
            cost = sum(litellm().cost_per_token(self._model, *tokens, usage_object=usage, service_tier=tier))
        return Usage(*tokens, cost, seconds, read, written)

    @property
    def _tier(self) -> str | None:
        return self.config.params.get("service_tier")

    @cached_property
    def _given(self) -> Price | None:
        """The config's price. A cache rate that it lacks keeps the ratio to input that the model is known to have."""
        if (price := self.config.price) is None:
            return None
        ratios = dict(_CLAUDE_RATIOS) if is_claude(self.config) else {}
        if (listed := self._listed()) and listed.input:
            rates = listed.model_dump(include=set(_CLAUDE_RATIOS), exclude_none=True)
            ratios |= {name: rate / listed.input for name, rate in rates.items()}
        implied = {name: ratio * price.input for name, ratio in ratios.items()}
        return Price(**implied | price.model_dump(exclude_none=True))

    def _listed(self) -> Price | None:
        if not (entry := self._entry):
            return None
        rates = {name: entry.get(f"{key}_{self._tier}", entry.get(key)) for name, key in _COLUMNS.items()}
        # The table has 0 for a cache rate that does not apply.
        return Price(**{"input": 0, "output": 0} | {name: rate * 1e6 for name, rate in rates.items() if rate})

    @cached_property
    def _entry(self) -> dict[str, Any]:
        """The model's line in litellm's table, or nothing. Its own look-up can give 0 for an unknown model."""
        provider, _, bare = self._model.partition("/")
        for name in (self._model, bare):
            entry: dict[str, Any] = litellm().model_cost.get(name, {})
            if "input_cost_per_token" in entry and (
                name != bare or provider in entry.get("litellm_provider", "")
            ):
                return entry
        return {}


def _with_all_output(usage: Any, sent: Any) -> Any:
    """litellm's usage, with the reasoning that the server counted beside the completion and not in it."""
    answer = _count(sent, "completion_tokens") or _count(sent, "output_tokens")
    output = answer + _reasoning_beside(sent, answer)
    if output <= (usage.completion_tokens or 0):
        return usage
    details = litellm().types.utils.CompletionTokensDetailsWrapper(
        text_tokens=answer, reasoning_tokens=output - answer
    )
    counts = {"completion_tokens": output, "total_tokens": usage.prompt_tokens + output}
    return usage.model_copy(update={**counts, "completion_tokens_details": details})


def _reasoning_beside(usage: Any, answer: int) -> int:
    """Reasoning is outside the completion if it is the larger of the two, or if the total has room for it."""
    holders = (at(usage, "completion_tokens_details"), at(usage, "output_tokens_details"), usage)
    reasoning = max(_count(holder, name) for holder in holders for name in _REASONING)
    prompt = _count(usage, "prompt_tokens") or _count(usage, "input_tokens")
    room = _count(usage, "total_tokens") - prompt - answer
    if reasoning > answer or reasoning == room:
        return reasoning
    # Gemini's OpenAI route shows thoughts only in the total. Other gateways add cached input to it.
    cached = sum(_count(usage, name) for name in ("cache_read_input_tokens", "cache_creation_input_tokens"))
    if not prompt or room == _count(at(usage, "prompt_tokens_details"), "cached_tokens"):
        return 0
    return max(0, room - cached)


def _count(holder: Any, name: str) -> int:
    count = at(holder, name)
    return int(count) if type(count) in (int, float) and 0 <= count < math.inf else 0


def _charged(usage: Any) -> float | None:
    """The dollars that a gateway such as OpenRouter reports. With the user's own key, `cost` is only its fee."""
    amounts = [at(usage, "cost")]
    if at(usage, "is_byok"):
        amounts.append(at(usage, "cost_details", "upstream_inference_cost"))
    known = all(type(amount) in (int, float) and 0 <= amount < math.inf for amount in amounts)
    return float(sum(amounts)) if known else None
