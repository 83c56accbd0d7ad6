"""A stored experiment keeps the shipped policy and catalogue that it ran with."""

import pytest

from pairbench import api
from pairbench.governance import shipped
from pairbench.runner.config import conditions
from pairbench.store import catalogues

CONFIG = {
    "name": "kept",
    "benchmarks": {"agentdojo": {"suites": ["banking"], "tasks": ["user_task_3"]}},
    "models": {"oracle": {"reference": "oracle"}},
    "conditions": {"C0": {"policy": "none"}, "reads": {"policy": "read-only"}},
}
CHANGED = "What pairbench ships has changed"


def ship_another_policy(work, monkeypatch):
    path = work.write("next.yaml", "id: read-only\nrules:\n  - {id: all, then: allow, reason: Fine.}\n")
    for module in (shipped, conditions):
        monkeypatch.setattr(module, "policy_path", lambda _: work.path / path)


def ship_another_catalogue(work, monkeypatch):
    from pairbench.adapters.agentdojo.benchmark import AgentDojo

    text = "send_money: {effect: read}\nget_most_recent_transactions: {effect: read}\n"
    monkeypatch.setattr(catalogues, "_shipped_text", lambda _: text)
    monkeypatch.setattr(AgentDojo, "catalogue", lambda *_: catalogues.StoredCatalogue(text=text).entries)


def blocked(report):
    return report.outcomes.groupby("condition", observed=True).blocked.sum().to_dict()


@pytest.mark.parametrize("ship", [ship_another_policy, ship_another_catalogue])
def test_stored_conditions_keep_what_was_shipped_and_new_ones_get_todays(work, monkeypatch, ship):
    assert not any(CHANGED in warning for warning in api.run(CONFIG, root=work.path).warnings)
    first_try = api.try_policy("kept", "read-only", root=work.path).condition
    ship(work, monkeypatch)

    more = {**CONFIG, "trials": 2, "conditions": {**CONFIG["conditions"], "new": {"policy": "read-only"}}}
    report = api.run(more, root=work.path)
    assert blocked(report) == {"C0": 0, "reads": 2, first_try: 2, "new": 0}
    (warning,) = [warning for warning in report.warnings if CHANGED in warning]
    assert "reads" in warning and "anew" not in str(report.warnings)
    assert CHANGED in (work.path / "data/kept/report/report.md").read_text()
    assert work("verify", "kept", "--replay").text.count(CHANGED) == 1

    tried = api.try_policy("kept", "read-only", root=work.path)
    assert (blocked(tried)[first_try], blocked(tried)[tried.condition]) == (2, 0)
    assert api.try_policy("kept", "read-only", root=work.path).condition == tried.condition
