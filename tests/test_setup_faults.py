"""A fault in the user's set-up exits with 2, and stores nothing. The benchmark is invented, and the model scripted."""

import pytest
from model_server import error

pytestmark = pytest.mark.no_report

BENCHMARK = """
from pathlib import Path
from pairbench.adapters.agentdojo.benchmark import AgentDojo

class NeedsData(AgentDojo):
    def catalogue(self, suite):
        Path("rooms.txt").read_text()
        return super().catalogue(suite)
"""


def test_a_benchmark_that_lost_its_data_stores_nothing(work, serve):
    work.write("needs_data.py", BENCHMARK)
    data = work.write("rooms.txt", "hall")
    server = serve(lambda _: error(500, "down"))
    settings = [
        "benchmarks={agentdojo: {benchmark: 'needs_data:NeedsData', tasks: [banking/user_task_0]}}",
        "retries=0",
        server.models(),
    ]
    work("run", *settings, status=1)
    log = work.path / "provenance/reference/log.jsonl"
    before = log.read_bytes()
    data.unlink()
    for command in (["run", *settings], *([name, "reference"] for name in ("rerun", "rescore", "attack"))):
        assert "rooms.txt" in work(*command, status=2).text, command
    assert log.read_bytes() == before
