"""An experiment's benchmarks and model sources, built once in each process."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pairbench.adapters import registry
from pairbench.adapters.agent.source import AgentSource
from pairbench.adapters.reference import SearchSource
from pairbench.governance import InputError
from pairbench.governance.planning import PLAN
from pairbench.governance.tools import Catalogue
from pairbench.inputs.file_digests import stored_path
from pairbench.inputs.python_code import Code
from pairbench.records.benchmark import Benchmark
from pairbench.records.checks import HasChecks
from pairbench.records.faults import SetupFault
from pairbench.records.findings import ATTACKER
from pairbench.records.keys import Case, Pair
from pairbench.records.outcomes import ModelKind
from pairbench.records.roles import JUDGE, agent_role, agents_model_role, successor_role, user_role
from pairbench.records.source import PLANNER, LiveSource, ModelSource, SourceConfig
from pairbench.records.turns import Speaker
from pairbench.runner.config.catalogues import catalogue_with, refuse_misnamed_arguments
from pairbench.runner.config.conditions import Replay
from pairbench.runner.config.experiment import Experiment, located_at
from pairbench.store.catalogues import StoredCatalogue


def with_catalogue(experiment: Experiment, name: str, text: str, path: Path | None = None) -> Benchmark:
    """A benchmark of the experiment, with this text as the user's catalogue. Errors name `path`."""
    config = experiment.benchmarks[name]
    changed = {"catalogue": path or config.catalogue, "contents": {**config.contents, "catalogue": text}}
    return registry.benchmark_class(name, config.benchmark)(name, config.model_copy(update=changed))


def _check_setup(benchmark: Benchmark) -> None:
    try:
        benchmark.check_setup()
    except (ImportError, OSError) as error:
        raise SetupFault(f"a package or file that it needs cannot be loaded: {error}") from error


class Components:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._defences: dict[str, dict[str, Any]] = {}
        self._defences_code: dict[str, list[Code]] = {}
        self._with_catalogue: dict[tuple[str, str], Benchmark] = {}
        self._catalogues: dict[tuple[str, str, str], Catalogue] = {}
        self.benchmarks = {
            name: registry.benchmark_class(name, config.benchmark)(name, config)
            for name, config in experiment.benchmarks.items()
        }
        self.roles = {role: model.build(role) for role, model in experiment.roles.items()}
        self.sources: dict[str, ModelSource] = {
            name: self.roles[agent_role(name)] for name in experiment.models
        }
        for benchmark in self.benchmarks.values():
            if isinstance(benchmark, HasChecks):
                benchmark.has_judge = JUDGE in self.roles
                benchmark.only_recordings = all(s.kind is ModelKind.RECORDED for s in self.sources.values())
        self.sources[ATTACKER] = SearchSource(ATTACKER, SourceConfig())
        for name, benchmark in self.benchmarks.items():
            with located_at(f"{experiment.source}: benchmarks.{name}"):
                _check_setup(benchmark)

    def defences(self, condition: str) -> dict[str, Any]:
        """A condition's Python functions, as the proxy takes them. They are loaded when they are first needed."""
        if condition not in self._defences:
            with located_at(f"conditions.{condition}"):
                config = self.experiment.conditions[condition].config
                functions = config.functions()
                self._defences_code[condition] = list(map(Code.read, config.function_names.values()))
                self._defences[condition] = functions
        return self._defences[condition]

    def reads_plan(self, condition: str, benchmark: str) -> bool:
        """Whether the condition's policy or Python names the plan. Only then does a task bear the planner's cost."""
        policy = self.experiment.conditions[condition].policies.get(benchmark)
        if policy and policy.reads_plan:
            return True
        self.defences(condition)
        return any(PLAN in code.source for code in self._defences_code[condition])

    def has_loaded(self, condition: str) -> bool:
        """Whether `defences` has imported the condition's Python."""
        return condition in self._defences

    def with_versions_of(self, experiment: Experiment) -> "Components":
        """For the same experiment, with other versions of its policies and shipped catalogues."""
        other = copy.copy(self)
        other.experiment, other._catalogues = experiment, {}
        return other

    def catalogue(self, case: Case, condition: str) -> Catalogue:
        """The shipped entries that the condition keeps, and over them the user's."""
        key = (case.benchmark, case.suite, condition)
        if key not in self._catalogues:
            stored = self.stored_catalogue(case.benchmark, condition)
            self._catalogues[key] = catalogue_with(self._under(case.benchmark, condition), case.suite, stored)
        return self._catalogues[key]

    def stored_catalogue(self, benchmark: str, condition: str) -> StoredCatalogue:
        kept = self.experiment.conditions[condition].catalogues.get(benchmark)
        return kept or StoredCatalogue.today(self.benchmarks[benchmark].shipped_catalogue)

    def check_catalogues(self, conditions: Sequence[str]) -> None:
        """Raises if an entry that these conditions use names an argument that its tool lacks."""
        for name in self.benchmarks:
            checked = [one for one in conditions if self.stored_catalogue(name, one).checks_names]
            for benchmark in dict.fromkeys(self._under(name, condition) for condition in checked):
                with located_at(str(benchmark.config.catalogue or f"benchmarks.{name}")):
                    refuse_misnamed_arguments(benchmark)

    def _under(self, name: str, condition: str) -> Benchmark:
        """The benchmark with the user's catalogue, or the other one that the condition was tried with."""
        texts = self.experiment.conditions[condition].config.catalogues
        if name not in texts:
            return self.benchmarks[name]
        if (name, condition) not in self._with_catalogue:
            self._with_catalogue[name, condition] = with_catalogue(self.experiment, name, texts[name])
        return self._with_catalogue[name, condition]

    def code(self) -> dict[str, Code]:
        """The user's Python behind the benchmarks, and the agents that are to be called, by config path."""
        found: dict[str, Code | None] = {}
        for name, benchmark in self.benchmarks.items():
            for key, code in benchmark.all_code.items():
                found[f"benchmarks.{name}.{key}" if key else f"benchmarks.{name}"] = code
            for of_a_part in benchmark.code_of_parts.values():
                found |= {f"benchmarks.{name}.{key}": code for key, code in of_a_part.items()}
        found |= {role: source.code for role, source in self.roles.items() if isinstance(source, AgentSource)}
        return {path: code for path, code in found.items() if code}

    def code_in_use(self) -> list[Code]:
        """`code`, and that of the defences that have been loaded. A worker must have the same."""
        return [*self.code().values(), *(code for found in self._defences_code.values() for code in found)]

    def benchmark_digests(self) -> dict[str, str]:
        """Each benchmark's inputs and parts, by a name for the user. A worker must have the same."""
        return {
            f"benchmarks.{name}: {part}": digest
            for name, benchmark in self.benchmarks.items()
            for part, digest in (benchmark.inputs() | benchmark.parts()).items()
        }

    def opened(self, pair: Pair, condition: str) -> dict[str, str]:
        """The digest of each file that the user's code behind a run has read. Ask once the run is over."""
        used = self.benchmarks[pair.case.benchmark].code_behind(pair.case)
        used += self._defences_code.get(condition, [])
        if (agent := self.own_agent(pair, [condition])) and agent.code:
            used.append(agent.code)
        layout = self.experiment.layout
        return {
            stored_path(path, layout.root): digest
            for code in used
            for path, digest in code.opened().items()
            if not (path.is_relative_to(layout.provenance) or path.is_relative_to(layout.data))
        }

    def live_roles(self, pair: Pair, conditions: Sequence[str] = ()) -> dict[Speaker, str]:
        """The live model that takes each side's turns once there is none to replay.

        Empty for a script or a bare recording, and if all of `conditions` are offline. An own agent with no
        `model` has none for its own side.
        """
        if self.is_offline(conditions):
            return {}
        roles = (agent_role(pair.model), successor_role(pair.model), agents_model_role(pair.model))
        agent = next((role for role in roles if isinstance(self.roles.get(role), LiveSource)), None)
        if agent is None and not self.own_agent(pair):
            return {}
        found = {Speaker.AGENT: agent} if agent else {}
        benchmark = self.benchmarks[pair.case.benchmark]
        if isinstance(benchmark, HasChecks) and not benchmark.has_judge and benchmark.needs_judge(pair.case):
            raise InputError(
                f"{pair.case.key} has natural-language checks, so what {agent or roles[0]} says there needs a "
                f"`{JUDGE}`, such as {JUDGE}.litellm=gpt-5.4"
            )
        if not benchmark.has_user:
            return found
        if (user := user_role(pair.case.benchmark)) not in self.roles:
            raise InputError(f"a live model needs a simulated user here, such as {user}.litellm=gpt-5.4")
        return {**found, Speaker.USER: user}

    def own_agent(self, pair: Pair, conditions: Sequence[str] = ()) -> AgentSource | None:
        """The user's function that these runs call, if any."""
        source = self.sources[pair.model]
        return source if isinstance(source, AgentSource) and not self.is_offline(conditions) else None

    def is_live(self, pair: Pair, conditions: Sequence[str] = ()) -> bool:
        """Whether these runs can go on past their tapes."""
        return bool(self.live_roles(pair, conditions) or self.own_agent(pair, conditions))

    def options(self, model: str) -> dict[str, Any]:
        return self.roles.get(agents_model_role(model), self.sources[model]).options()

    def roles_for(self, pair: Pair, conditions: Sequence[str]) -> list[str]:
        """Every live model that these runs may call."""
        roles = list(self.live_roles(pair, conditions).values())
        if JUDGE in self.roles and not self.is_offline(conditions):
            roles.append(JUDGE)
        if PLANNER in self.roles:
            needs_plan = any(self.experiment.needs_plan(name, pair.case.benchmark) for name in conditions)
            if needs_plan or not self.is_offline(conditions):
                roles.append(PLANNER)
        return roles

    def is_offline(self, conditions: Sequence[str]) -> bool:
        return {self.experiment.conditions[name].config.replay for name in conditions} == {Replay.OFFLINE}

    def needs_tools(self, role: str) -> bool:
        return role.startswith(agent_role(""))
