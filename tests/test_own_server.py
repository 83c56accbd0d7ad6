"""A server of the user's choice gets only the credentials that its entry names. All of them are invented."""

import socket

import pytest
from model_server import PROVIDERS, Reply, error
from support import ONE_TASK

from pairbench.adapters.live.config import LitellmConfig
from pairbench.adapters.live.source import LitellmSource
from pairbench.adapters.live.upstream import exchange

pytestmark = pytest.mark.no_report
OTHERS = [
    "azure/m",
    "azure_ai/m",
    "groq/m",
    "deepseek/m",
    "together_ai/m",
    "litellm_proxy/m",
    "xai/m",
    "gpt-4o",
]
VARIABLES = [
    *(f"{name}_API_KEY" for name in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "AZURE", "AZURE_OPENAI")),
    *(f"{name}_API_KEY" for name in ("AZURE_AI", "OPENROUTER", "MISTRAL", "HOSTED_VLLM", "GROQ", "DEEPSEEK")),
    *("TOGETHER_API_KEY", "LITELLM_PROXY_API_KEY", "XAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_AD_TOKEN"),
    *("AZURE_OPENAI_AD_TOKEN", "OPENAI_ORGANIZATION", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OR_SITE_URL"),
]


@pytest.fixture(autouse=True)
def ambient_credentials(monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, f"ambient-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ambient-header")
    look_up = socket.getaddrinfo

    def loopback_only(host, *rest, **named):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.mark.parametrize("model", [*PROVIDERS.values(), *OTHERS])
def test_no_provider_falls_back_on_the_environment(serve, model):
    server = serve(lambda _: Reply("Hello"))
    for named in ({}, {"api_key": "named-key", "headers": {"X-Team": "named-header"}}):
        source = LitellmSource("m", LitellmConfig(litellm=model, api_base=server.url, **named))
        request = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_retries": 0}
        assert exchange(request | source._connection, source._own_server).error is None
        asked = (server.preflights + server.requests)[-1]
        sent = f"{asked.path} {asked.headers} {asked.body}"
        assert "ambient" not in sent
        assert ("named-key" in sent, "named-header" in sent) == (bool(named), bool(named))


def test_a_refusal_says_to_name_a_key(work, serve):
    server = serve(lambda _: error(401, "Unauthorized"))
    assert "set `api_key_env`" in work("run", ONE_TASK, "conditions=[C0]", server.models(), status=2).text
    assert not any("ambient" in str(asked.headers) for asked in server.preflights + server.requests)


def test_an_address_in_the_params_is_an_own_server_too():
    params = {"aws_bedrock_runtime_endpoint": "http://127.0.0.1:1"}
    assert LitellmConfig(litellm="bedrock/m", params=params).has_own_server
    assert not LitellmConfig(litellm="openai/m").has_own_server
