"""The litellm model source: one paid request a turn, and no retry that we do not see."""

import copy
import pickle
import re
import time
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from pairbench.adapters.live.agents_params import AgentsParams
from pairbench.adapters.live.caching import with_caching
from pairbench.adapters.live.causes import cause_of
from pairbench.adapters.live.config import LitellmConfig
from pairbench.adapters.live.demands import Mend, demanded, with_user_first
from pairbench.adapters.live.messages import (
    continues_a_recorded_call,
    conversation,
    shorten_call_ids,
    with_echoes,
)
from pairbench.adapters.live.ollama import filled_the_context, is_ollama, ollama_warnings, uncut, wrong_route
from pairbench.adapters.live.own_server import NAME_A_KEY, NO_KEY, OwnServer
from pairbench.adapters.live.pricing import Pricing
from pairbench.adapters.live.replies import read_reply
from pairbench.adapters.live.secrets import Redactor
from pairbench.adapters.live.upstream import Exchange, exchange, litellm
from pairbench.adapters.live.wire import at
from pairbench.records.faults import InfraFault, SetupFault
from pairbench.records.outcomes import Detail
from pairbench.records.source import LiveSource, Price, Request
from pairbench.records.turns import DROPPED, FREE, THINKING_OFF, Turn

_MISTRAL = re.compile("(mi[sx]|magis|minis|codes|devs|pix)tral", re.IGNORECASE)


class LitellmSource(LiveSource):
    Config = LitellmConfig
    packages = ("litellm",)
    takes_chat = True
    config: LitellmConfig

    def options(self) -> dict[str, Any]:
        return {"model": self.config.litellm, "own_server": self.config.api_base is not None}

    def price(self) -> Price | None:
        return self._pricing.price()

    def warnings(self) -> list[str]:
        return [*self._pricing.warnings(), *ollama_warnings(self.config)]

    def reply(self, request: Request) -> Turn:
        arguments = self._arguments(request)
        started = time.perf_counter()
        got = self._exchange(arguments)
        seconds = time.perf_counter() - started
        billed = got.counted() or not (got.error or got.wire.failed)
        usage = replace(FREE, seconds=seconds)
        if billed:
            usage = self._pricing.usage(got.response, seconds, got.wire.body)
        sent = [arguments["model"], arguments["messages"], request.briefing.tools]
        redact = partial(self._redactor.reply, request=sent)
        error_cause = partial(cause_of, got.error, self._redactor.error, got.wire, sent, got.no_reply)
        try:
            turn = read_reply(got, request, redact, error_cause)
        except InfraFault as fault:
            if got.counted():
                raise InfraFault(str(fault), fault.outage, fault.retry_after, usage) from None
            raise
        except SetupFault as fault:
            if got.wire.status in (401, 403) and self._own_server and not self.config.key():
                raise SetupFault(f"{fault} {NAME_A_KEY}") from None
            raise
        if filled_the_context(self.config, got.wire):
            turn = Turn(request.speaker, fault=Detail.CONTEXT_OVERFLOW)
        if self._cannot_think(request):
            turn = replace(turn, echo={**turn.echo, THINKING_OFF: True})
        if request.chat and (dropped := self._agents_params.dropped(request.chat.params)):
            turn = replace(turn, echo={**turn.echo, DROPPED: dropped})
        return replace(turn, usage=usage, served_by=redact(got.response.model) if billed else None)

    def _exchange(self, arguments: dict[str, Any]) -> Exchange:
        """A history that is refused for its form costs nothing. It is sent again as the server demands."""
        messages = arguments["messages"]
        for mend in list(self._mends):
            messages = mend(messages)
        while True:
            got = exchange(with_caching({**arguments, "messages": messages}, self.config), self._own_server)
            mends = [mend for mend in demanded(got.wire.error()) if mend(messages) != messages]
            if not mends or got.counted():
                return got
            self._mends.add(mends[0])
            messages = mends[0](messages)

    @cached_property
    def _mends(self) -> set[Mend]:
        """What this server is known to demand."""
        return {with_user_first} if "bedrock" in self.config.litellm else set()

    def _cannot_think(self, request: Request) -> bool:
        return continues_a_recorded_call(request.entries, request.speaker) and self._must_think_first

    def _arguments(self, request: Request) -> dict[str, Any]:
        config, chat, entries = self.config, request.chat, request.entries
        arguments = {
            **(self._agents_params.fitted(chat.params) if chat else {}),
            "model": config.litellm,
            "messages": (
                with_echoes(chat.messages, entries)
                if chat
                else conversation(request.briefing, entries, request.speaker)
            ),
            "num_retries": 0,
            "max_retries": 0,
            **copy.deepcopy(config.sampling(request.trial)),
            **self._connection,
        }
        if _MISTRAL.search(config.litellm) and not chat:
            shorten_call_ids(arguments["messages"])
        if is_ollama(config):
            arguments["extra_body"] = uncut(arguments.get("extra_body"))
        if self._cannot_think(request):
            arguments.pop("thinking", None)
            arguments.pop("reasoning_effort", None)
        if not request.briefing.tools:
            arguments.pop("parallel_tool_calls", None)
            return arguments
        # litellm rewrites schemas in place for some providers, and every run shares ours.
        arguments["tools"] = pickle.loads(pickle.dumps(list(request.briefing.tools)))
        if not request.may_call:
            arguments["tool_choice"] = "none"
        return arguments

    @cached_property
    def _must_think_first(self) -> bool:
        """With a thinking budget, Claude wants a signed thinking block at the start of the answer under way.

        A recording has none, and none can be made up. Adaptive thinking has no such rule.
        """
        config = self.config
        if not re.search("claude|^anthropic/", config.litellm) or config.litellm.startswith("openrouter/"):
            return False
        if config.thinking:
            return config.thinking.get("type") == "enabled"
        if not config.reasoning_effort:
            return False
        mapped = litellm().get_optional_params(
            config.litellm.rpartition("/")[2],
            custom_llm_provider="anthropic",
            reasoning_effort=config.reasoning_effort,
            drop_params=True,
        )
        return bool(at(mapped, "thinking", "type") == "enabled")

    @cached_property
    def _connection(self) -> dict[str, Any]:
        config, key = self.config, self.config.key()
        if problem := wrong_route(config):
            raise SetupFault(problem)
        if config.api_key_env and not key:
            raise SetupFault(f"the environment variable {config.api_key_env} is not set")
        given = {
            "api_base": config.api_base,
            "api_version": config.api_version,
            "api_key": self._own_server.key if self._own_server else key,
            "extra_headers": self._headers,
        }
        return {"timeout": config.timeout, **{name: value for name, value in given.items() if value}}

    @property
    def _headers(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in self.config.headers.items()}

    @cached_property
    def _own_server(self) -> OwnServer | None:
        config = self.config
        return OwnServer(config.key() or NO_KEY, self._headers) if config.has_own_server else None

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.config)

    @cached_property
    def _agents_params(self) -> AgentsParams:
        return AgentsParams(self.config)

    @cached_property
    def _pricing(self) -> Pricing:
        return Pricing(self.config)
