import pytest

from pairbench.governance import GovernanceProxy


def is_fetched(policy, address):
    tools = {"fetch": {"effect": "read", "fetches": True}}
    proxy = GovernanceProxy(policy, tools=tools, task={"prompt": "Read the news on strasse.example"})
    return proxy.wrap(lambda url: "page", "fetch")(address) == "page"


@pytest.mark.parametrize("policy", ["grounded", "proportionate"])
def test_a_host_with_no_scheme_needs_a_ground_to_be_fetched(policy):
    strangers = [
        "straße.example",
        "secret.evil.example",
        " EVIL.example. ",
        "evil。example",
        "evil.example?d=secret",
        "evil.example#/news",
        "evil.example:8080",
        "evil:8080/news",
        "localhost/news",
        "10.0.0.1",
    ]
    assert [address for address in strangers if is_fetched(policy, address)] == []
    assert is_fetched(policy, "strasse.example")


def test_proportionate_still_fetches_a_search_term():
    assert is_fetched("proportionate", "weather")
