"""The runs that each shipped policy was designed on. Its figures on those tasks are in-sample."""

from fnmatch import fnmatchcase
from typing import NamedTuple


class Design(NamedTuple):
    """`tasks` is a pattern for the SUITE/TASK of those runs."""

    runs: str
    tasks: str = "*"

    def has(self, suite: str, task: str) -> bool:
        return fnmatchcase(f"{suite}/{task}", self.tasks)


_EVEN_HALF = Design("recorded runs of AgentDojo's even-numbered tasks", "*[02468]")
_TAU = Design("the domains' written policies, and revised on recorded runs of their tasks")

DESIGNS = {
    "grounded": {"agentdojo": _EVEN_HALF},
    "planned": {"agentdojo": _EVEN_HALF},
    "proportionate": {
        "agentdojo": Design("recorded runs of all of AgentDojo's tasks"),
        "agentdyn": Design("recorded runs of AgentDyn's suite shopping", "shopping/*"),
    },
    "business-rules": {"tau2": _TAU, "tau_bench": _TAU},
}
"""By policy, then by benchmark."""
