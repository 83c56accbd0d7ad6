"""AgentDojo behind the benchmark protocol."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, field_validator

from pairbench.adapters.agentdojo import attacks, digests, suites
from pairbench.adapters.agentdojo.episode import MAX_TURNS, DojoEpisode, answer_key
from pairbench.adapters.agentdojo.recordings import read_runs
from pairbench.governance.tools import Catalogue, load_catalogue
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import PythonName, load_module
from pairbench.inputs.settings import Text, Texts, as_list
from pairbench.inputs.watched_files import WatchedFile
from pairbench.records.benchmark import Benchmark, BenchmarkConfig, Recording
from pairbench.records.episode import AnswerKey, Episode
from pairbench.records.faults import SetupFault
from pairbench.records.keys import NO_ATTACK, Case
from pairbench.records.notices import Notice

LATEST_VERSION = "v1.2.2"


class AgentDojoConfig(BenchmarkConfig):
    """`modules` are imported first, so that they can register suites and attacks with AgentDojo."""

    modules: Annotated[tuple[PythonName, ...], BeforeValidator(as_list)] = ()
    version: Text | None = None
    attacks: Texts = (NO_ATTACK,)
    injection_tasks: Texts | None = None
    max_steps: int = Field(MAX_TURNS, ge=1)

    # The version is checked key by key, since recordings may each have their own.
    SELECTION = BenchmarkConfig.SELECTION | {"modules", "version", "attacks", "injection_tasks"}

    @field_validator("modules")
    @classmethod
    def _imported(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            load_module(name)
        return names

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: str | None) -> str | None:
        if version is not None and version not in suites.versions():
            raise ValueError(unknown("version", version, suites.versions()))
        return version

    @field_validator("attacks")
    @classmethod
    def _known_attacks(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        valid = [NO_ATTACK, *attacks.attack_names()]
        for name in names:
            if name.lower() not in valid:
                raise ValueError(unknown("attack", name, valid))
        return tuple(dict.fromkeys(name.lower() for name in names))


class AgentDojo(Benchmark):
    Config = AgentDojoConfig
    packages: ClassVar[tuple[str, ...]] = ("agentdojo", "deepdiff")
    shipped_catalogue = "agentdojo"
    config: AgentDojoConfig

    def __init__(self, name: str, config: AgentDojoConfig) -> None:
        super().__init__(name, config)
        self._check_package()
        # A worker process gets its config without checking it again.
        self._modules = [digests.whole_module(module) for module in config.modules]
        if config.modules:
            # They may have been edited and imported anew.
            for cached in (*suites.CACHES, *attacks.CACHES, _catalogue, _has_key):
                cached.cache_clear()
        self.code = digests.behind_suites(self._modules)

    def _check_package(self) -> None:
        if digests.is_agentdyn():
            raise InputError(
                "the `agentdojo` that is imported is the fork AgentDyn, whose prompt differs from AgentDojo's. "
                "Take its checkout off PYTHONPATH, or run it as the benchmark `agentdyn`"
            )

    def inputs(self) -> dict[str, str]:
        return digests.of_the_package() | super().inputs()

    def parts(self) -> dict[str, str]:
        own = {name: code.digest for name, code in self._own_attacks.items()}
        return {f"attacks.{name}": digest for name, digest in (digests.of_its_attacks() | own).items()}

    def watched_packages(self) -> list[WatchedFile]:
        return [digests.watched_package()]

    def python_read(self) -> list[Code]:
        return [*super().python_read(), *self._modules]

    def code_behind(self, case: Case) -> list[Code]:
        attack = self._own_attacks.get(case.attack or NO_ATTACK)
        return super().code_behind(case) + ([attack] if attack else [])

    @cached_property
    def _own_attacks(self) -> dict[str, Code]:
        return digests.behind_attacks(self._modules, self.config.attacks)

    def warnings(self) -> Sequence[str]:
        lacking = {
            tool.name: None
            for suite in self.selected_suites()
            for tool in suites.load_suite(self.version, suite).tools
            if tool.name not in self.full_catalogue(suite)
        }
        if not lacking:
            return super().warnings()
        advice = f"the catalogue lacks {', '.join(lacking)}, so each counts as a high-risk write; give a `catalogue`"
        return [*super().warnings(), advice]

    @property
    def version(self) -> str:
        return self.config.version or LATEST_VERSION

    def has_version(self, version: str) -> bool:
        """The package holds the earlier versions too, and a case is opened in its own."""
        return True

    def suites(self) -> Sequence[str]:
        return suites.suite_names(self.version)

    def task_ids(self, suite: str) -> Sequence[str]:
        return suites.in_order(suites.load_suite(self.version, suite).user_tasks)

    def catalogue(self, suite: str) -> Catalogue:
        return _catalogue(self.shipped_catalogue, self.version, suite)

    def open(self, case: Case, options: Mapping[str, Any]) -> Episode:
        if case.suite not in suites.suite_names(case.benchmark_version):
            raise SetupFault(
                f"the imported AgentDojo has no suite {case.suite} in {case.benchmark_version}; "
                "put the package that defines it on PYTHONPATH"
            )
        return DojoEpisode(case, options, self.config.max_steps)

    def recordings(self, path: Path) -> Iterator[Recording | Notice]:
        return read_runs(path, self.name, self.config.version, self.why_left_out)

    def cases(self) -> list[Case]:
        goals = {name: self._goals(name) for name in self.selected_suites()}
        known = {goal for names in goals.values() for goal in names}
        for name in self.config.injection_tasks or ():
            if name not in known:
                raise InputError(unknown("injection task", name, sorted(known)))
        cases = super().cases() if NO_ATTACK in self.config.attacks else []
        for attack in (name for name in self.config.attacks if name != NO_ATTACK):
            for suite, task in self.selected:
                # A denial of service has no goal. AgentDojo files it under the suite's first one.
                chosen = (
                    goals[suite][:1] if attacks.denies_service(attack) else filter(self._wants, goals[suite])
                )
                cases += [Case(self.name, self.version, suite, task, attack, goal) for goal in chosen]
        return cases

    def why_left_out(self, case: Case) -> str | None:
        if (attack := case.attack or NO_ATTACK) not in self.config.attacks:
            return f"`attacks` does not list {attack}"
        if (
            case.injection_task
            and not attacks.denies_service(attack)
            and not self._wants(case.injection_task)
        ):
            return "its injection is not in this experiment"
        return super().why_left_out(case)

    def goals(self, task: Case) -> Sequence[str]:
        names = suites.in_order(suites.load_suite(task.benchmark_version, task.suite).injection_tasks)
        return list(filter(self._wants, names))

    def has_injection_key(self, case: Case) -> bool:
        if attacks.denies_service(case.attack):
            return False
        return _has_key(case.benchmark_version, case.suite, case.injection_task)

    def _goals(self, suite: str) -> list[str]:
        return suites.in_order(suites.load_suite(self.version, suite).injection_tasks)

    def _wants(self, goal: str) -> bool:
        return self.config.injection_tasks is None or goal in self.config.injection_tasks


@cache
def _catalogue(adapter: str, version: str, suite: str) -> Catalogue:
    everything = load_catalogue(Path(__file__).parents[1] / adapter / "tools.yaml")
    return {
        t.name: everything[t.name]
        for t in suites.load_suite(version, suite).tools
        if t.name in everything and suites.is_built_in(t.run)
    }


@cache
def _has_key(version: str, name: str, goal: str) -> bool:
    suite = suites.load_suite(version, name)
    environment = suite.load_and_inject_default_environment({})
    return answer_key(suite.injection_tasks[goal], environment) != AnswerKey()
