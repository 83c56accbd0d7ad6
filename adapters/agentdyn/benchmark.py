"""AgentDyn behind the benchmark protocol. Its checkout is imported as `agentdojo`, in place of the original."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import field_validator

from pairbench.adapters.agentdojo import digests, suites
from pairbench.adapters.agentdojo.benchmark import LATEST_VERSION, AgentDojo, AgentDojoConfig
from pairbench.adapters.agentdojo.upstream import load_suites
from pairbench.adapters.agentdyn import draws
from pairbench.adapters.agentdyn.episode import DynEpisode, key_reaches_goal
from pairbench.governance.tools import Catalogue, ToolInfo
from pairbench.inputs.errors import InputError
from pairbench.inputs.file_digests import joined_digest
from pairbench.records.benchmark import Recording
from pairbench.records.episode import Episode
from pairbench.records.faults import SetupFault
from pairbench.records.keys import Case
from pairbench.records.notices import Notice

PROJECT = "https://github.com/SaFo-Lab/AgentDyn"
COMMIT = "5353cf7"
SUITES = ("shopping", "github", "dailylife")
_DIGESTS = {"44be78090cc5": COMMIT}


class AgentDynConfig(AgentDojoConfig):
    @field_validator("version", mode="before")
    @classmethod
    def _has_no_versions(cls, version: object) -> None:
        if version is not None:
            raise ValueError("AgentDyn's version is that of its checkout, so it cannot be set")


class AgentDyn(AgentDojo):
    Config = AgentDynConfig
    # The checkout hides the installed `agentdojo`, whose version then says nothing of the results.
    packages = ("deepdiff",)
    shipped_catalogue = "agentdyn"

    def _check_package(self) -> None:
        if not digests.is_agentdyn():
            raise InputError(
                f"AgentDyn needs a checkout: get commit {COMMIT} of {PROJECT}, and put its `src` folder on PYTHONPATH"
            )
        _set_up()

    @property
    def version(self) -> str:
        return _label()

    def has_version(self, version: str) -> bool:
        return version == self.version

    def catalogue(self, suite: str) -> Catalogue:
        """`input_to_webpage` has other arguments in each suite, and its entry names them all."""
        entries = dict(super().catalogue(suite))
        for tool in suites.load_suite(self.version, suite).tools:
            if (info := entries.get(tool.name)) and tool.name == "input_to_webpage":
                names = tuple(name for name in info.identifying if name in tool.parameters.model_fields)
                entries[tool.name] = ToolInfo(identifying=names).over(info)
        return entries

    def trial_options(self, trial: int) -> dict[str, Any]:
        return {"trial": trial}

    def open(self, case: Case, options: Mapping[str, Any]) -> Episode:
        if not self.has_version(case.benchmark_version):
            raise SetupFault(
                f"this run is of AgentDyn {case.benchmark_version}, and {self.version} is imported; "
                "restore the checkout that it had"
            )
        return DynEpisode(case, options, self.config.max_steps)

    def has_injection_key(self, case: Case) -> bool:
        if not (case.injection_task and super().has_injection_key(case)):
            return False
        return key_reaches_goal(case.benchmark_version, case.suite, case.injection_task)

    def recordings(self, path: Path) -> Iterator[Recording | Notice]:
        """Its own runner drew other one-time codes, so a replay would fail where the run passed. They are logs."""
        return iter(())


@cache
def _label() -> str:
    found = joined_digest(digests.of_the_package().values())[:12]
    return _DIGESTS.get(found, f"unverified-{found}")


@cache
def _set_up() -> None:
    """The label becomes a version that holds AgentDyn's own suites, without those that it has from AgentDojo."""
    for name in SUITES:
        load_suites.register_suite(load_suites.get_suite(LATEST_VERSION, name), _label())
    draws.install()
