"""AgentDyn, and a τ² domain of one's own. Each checkout hides an installed package, so it gets its own process."""

import os
import shutil
from pathlib import Path

import pytest
from test_tau2_v1 import python

REGISTER = """
registry.register_domain(mock_domain_get_environment, "library")
registry.register_tasks(mock_domain_get_tasks, "library")
"""


def checkout(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs a checkout; set {variable} to its folder")
    return Path(os.environ[variable]).resolve()


def passes(folder, tests):
    done = python(folder, "-m", "pytest", "-q", "--tb=short", str(Path(__file__).with_name(tests)))
    assert done.returncode == 0, done.stdout + done.stderr


def test_under_agentdyn():
    passes(checkout("PAIRBENCH_AGENTDYN"), "under_agentdyn.py")


def test_under_a_tau2_with_another_domain(tmp_path):
    original = checkout("PAIRBENCH_TAU2")
    for part in ("src", "data/tau2/domains/mock", "data/tau2/domains/airline", "data/tau2/user_simulator"):
        shutil.copytree(original / part, tmp_path / part)
    with (tmp_path / "src/tau2/registry.py").open("a") as registry:
        registry.write(REGISTER)
    passes(tmp_path, "under_own_domain.py")


def test_agentdyn_with_no_checkout_says_where_to_get_one(work):
    text = work("run", "benchmarks=[agentdyn]", "models=[oracle]", status=2).text
    assert "github.com/SaFo-Lab/AgentDyn" in text
    assert not list(work.path.iterdir())
