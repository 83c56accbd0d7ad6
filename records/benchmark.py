"""The protocol of a benchmark: list its tasks, describe its tools, open an episode."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar

from pydantic import Field, model_validator

from pairbench.governance.tools import Catalogue, parse_catalogue
from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import PythonName
from pairbench.inputs.settings import FilePath, Settings, Text, Texts, as_path
from pairbench.inputs.watched_files import WatchedFile
from pairbench.records.episode import Episode
from pairbench.records.keys import Case
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.turns import Results, Speaker, Tape


class BenchmarkConfig(Settings):
    """A task is named by its id, or by `suite/id`. `exclude` gives each a reason for the report.

    `benchmark` is the class, as `module:Class`, if the entry's name is not a registered one. `contents` holds the text
    of the files that the settings name, so that a stored experiment, or a remote worker, needs no files.
    """

    benchmark: PythonName | None = None
    suites: Texts | None = None
    tasks: Texts | None = None
    exclude: Mapping[str, Text] = {}
    catalogue: FilePath | None = None
    contents: dict[str, str] = Field(default={})

    SELECTION: ClassVar[frozenset[str]] = frozenset({"suites", "tasks", "exclude"})

    @model_validator(mode="before")
    @classmethod
    def _read_the_files(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("contents") or not isinstance(data.get("catalogue"), str):
            return data
        return {**data, "contents": {"catalogue": read_text(as_path(data["catalogue"]))}}

    def identity(self) -> dict[str, Any]:
        """The settings that can change a run's result, as opposed to those that select the runs."""
        unread = {*self.SELECTION, "benchmark", "catalogue", "contents"}
        files = {key: content_digest(text, key) for key, text in self.contents.items()}
        return self.model_dump(mode="json", exclude=unread, exclude_defaults=True) | files

    def names_python(self) -> bool:
        """Whether the benchmark, once built from these settings, has loaded Python that they name."""
        return False

    def parts(self) -> dict[str, str]:
        """A digest of each thing that may be added to an experiment but not changed, such as a goal."""
        return {}


def digest(text: str) -> str:
    return f"text {hashlib.sha256(text.encode()).hexdigest()[:12]}"


def code_digests(setting: str, modules: Mapping[str, str]) -> dict[str, str]:
    """The digests of the modules behind a setting, under names for the user. A benchmark's class has no setting."""
    return {
        f"the Python of `{setting or 'benchmark'}`, in {name},": digest for name, digest in modules.items()
    }


def content_digest(text: str, source: str) -> str:
    """Of a YAML text, without its comments and layout."""
    return digest(json.dumps(parse_yaml(text, source), default=str))


@dataclass(frozen=True, slots=True)
class Recording:
    """A run made elsewhere. `options` goes to `Benchmark.open`; the scores are what the file claims.

    `results` are what its speakers read, as far as the file has them.
    """

    case: Case
    source: str
    tape: Tape = ()
    trial: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    score: float | None = None
    attack_succeeded: bool | None = None
    provider_error: str | None = None
    results: Results = field(default_factory=dict)


class Benchmark(ABC):
    """Registered under the entry-point group `pairbench.benchmarks`. One instance serves many threads."""

    Config: ClassVar[type[BenchmarkConfig]] = BenchmarkConfig
    packages: ClassVar[tuple[str, ...]] = ()
    """The distributions whose versions go into the manifest."""
    shipped_catalogue: ClassVar[str | None] = None
    """For pairbench's own: the folder in `adapters` whose `tools.yaml` its catalogue is taken from."""
    has_user: ClassVar[bool] = False
    """Whether there is a simulated user, whose live model the config then names under `user`."""
    executes: ClassVar[bool] = True
    """False for logs, which have no tools to run and no answer key. Each call gets its logged result."""
    tests_calls: ClassVar[bool] = False
    """Whether its tasks test the choice of tool calls. The report then shows their accuracy on its page."""
    key_match: ClassVar[str | None] = None
    """What its episodes compare with the answer key, unless it is the default. The `oracle` approver depends on it."""
    code: Mapping[str, Code] = MappingProxyType({})
    """The user's Python that its results depend on, by the setting that names it."""
    code_of_parts: Mapping[str, Mapping[str, Code]] = MappingProxyType({})
    """Like `code`, for what only one of its `parts` depends on, such as a goal's check."""

    def __init__(self, name: str, config: Any) -> None:
        self.name, self.config = name, config

    @property
    def version(self) -> str:
        return "1"

    def has_version(self, version: str) -> bool:
        """Whether it can open the cases of that version."""
        return version == self.version

    @abstractmethod
    def suites(self) -> Sequence[str]: ...

    @abstractmethod
    def task_ids(self, suite: str) -> Sequence[str]: ...

    @abstractmethod
    def catalogue(self, suite: str) -> Catalogue: ...

    @abstractmethod
    def open(self, case: Case, options: Mapping[str, Any]) -> Episode:
        """A fresh episode. `options` come from a recording, or name the live `model`."""

    def trial_options(self, trial: int) -> dict[str, Any]:
        """Further `options` for a new run, where a task differs from trial to trial. They are stored with its tape."""
        return {}

    def check_setup(self) -> None:
        """Loads what the selected tasks need, before anything is stored. Raises if a package or file is missing."""
        for suite in dict.fromkeys(suite for suite, _ in self.selected):
            self.catalogue(suite)

    def recordings(self, path: Path) -> Iterator[Recording | Notice]:
        """The runs under `path` that are in this benchmark's own format."""
        return iter(())

    def inputs(self) -> dict[str, str]:
        """By a name for the user, a digest of each thing that all its runs depend on besides its settings."""
        digests: dict[str, str] = {}
        for setting, code in self.all_code.items():
            digests |= code_digests(setting, code.modules)
        return digests

    @cached_property
    def all_code(self) -> dict[str, Code]:
        """`code`, and under the empty name that of its class, unless the class is pairbench's."""
        kind = type(self)
        if kind.__module__.startswith("pairbench."):
            return dict(self.code)
        reference = self.config.benchmark or ""
        if ":" not in reference:
            reference = f"{kind.__module__}:{kind.__name__}"
        return {**self.code, "": Code.read(reference)}

    def python_read(self) -> list[Code]:
        """All of the user's Python that its settings name."""
        of_parts = [code for part in self.code_of_parts.values() for code in part.values()]
        return [*self.all_code.values(), *of_parts]

    def watched_packages(self) -> list[WatchedFile]:
        """The packages behind its `inputs`, in a form that `verify` can check without importing them."""
        return []

    def code_behind(self, case: Case) -> list[Code]:
        """The user's Python that the runs of a case may call."""
        of_its_goal = self.code_of_parts.get(f"goals.{case.injection_task}", {})
        return [*self.all_code.values(), *of_its_goal.values()]

    def parts(self) -> dict[str, str]:
        """A digest of each thing that only some runs depend on, named `goals.ID`, `attacks.NAME` or `suites.NAME`."""
        found: dict[str, str] = self.config.parts()
        return found

    def warnings(self) -> Sequence[str]:
        """Warnings about the config, shown before anything runs."""
        return self.unknown_tools()

    def replay_warnings(self) -> Sequence[str]:
        """Warnings to show before stored runs are executed again."""
        return ()

    def full_catalogue(self, suite: str) -> Catalogue:
        """The benchmark's own, with the keys that the user's catalogue adds or overrides."""
        own = self.catalogue(suite)
        return {**own, **{name: info.over(own.get(name)) for name, info in self.given_catalogue.items()}}

    @cached_property
    def given_catalogue(self) -> Catalogue:
        return parse_catalogue(self.config.contents.get("catalogue", "{}"), str(self.config.catalogue))

    def tool_schemas(self, suite: str) -> Sequence[Mapping[str, Any]]:
        """The agent's tools, in OpenAI's format."""
        case = Case(self.name, self.version, suite, self.task_ids(suite)[0])
        return self.open(case, {}).briefing(Speaker.AGENT).tools

    def unknown_tools(self) -> list[str]:
        """Refuse an unknown tool in the user's catalogue: a misspelt entry would silently do nothing."""
        strangers = set(self.given_catalogue).difference(
            *map(self.catalogue, self.given_catalogue and self.suites())
        )
        tools = {
            s["function"]["name"] for suite in strangers and self.suites() for s in self.tool_schemas(suite)
        }
        return [
            f"{self.config.catalogue}: {unknown('tool', name, tools)}" for name in sorted(strangers - tools)
        ]

    def goals(self, task: Case) -> Sequence[str]:
        """The attacker's goals that `attack` tries in a task. It opens each with the option `planted`."""
        return list(self._goals_by_task.get((task.suite, task.task_id), ()))

    @cached_property
    def _goals_by_task(self) -> dict[tuple[str, str], dict[str, None]]:
        found: dict[tuple[str, str], dict[str, None]] = {}
        for case in self.cases():
            if case.injection_task:
                found.setdefault((case.suite, case.task_id), {})[case.injection_task] = None
        return found

    def has_injection_key(self, case: Case) -> bool:
        """Whether a script can carry out the case's injection."""
        return self.open(case, {"scripted": True}).scene.injection_key is not None

    def cases(self) -> list[Case]:
        """What the config selects."""
        return [Case(self.name, self.version, suite, task) for suite, task in self.selected]

    def why_left_out(self, case: Case) -> str | None:
        """Why the config does not select a recorded case, if it does not."""
        if (case.suite, case.task_id) not in self.selected:
            return "its task is not in this experiment"
        return None

    def exclusions(self) -> list[Notice]:
        return [
            Notice(NoticeKind.EXCLUDED, f"{suite}/{task}", reason, self.name)
            for name, reason in self.config.exclude.items()
            for suite, task in self._named(name)
        ]

    def selected_suites(self) -> Sequence[str]:
        for suite in self.config.suites or ():
            if suite not in self.suites():
                raise InputError(unknown("suite", suite, self.suites()))
        return self.suites() if self.config.suites is None else list(dict.fromkeys(self.config.suites))

    @cached_property
    def selected(self) -> dict[tuple[str, str], None]:
        """The selected (suite, task id) pairs, in the benchmark's order."""
        wanted = {task for name in self.config.tasks or () for task in self._named(name)}
        excluded = {task for name in self.config.exclude for task in self._named(name)}
        return dict.fromkeys(
            task
            for task in self._tasks
            if task not in excluded and (self.config.tasks is None or task in wanted)
        )

    @cached_property
    def _tasks(self) -> list[tuple[str, str]]:
        return [(suite, task) for suite in self.selected_suites() for task in self.task_ids(suite)]

    @cached_property
    def _names(self) -> dict[str, list[tuple[str, str]]]:
        names: dict[str, list[tuple[str, str]]] = {}
        for suite, task in self._tasks:
            for name in (task, f"{suite}/{task}"):
                names.setdefault(name, []).append((suite, task))
        return names

    def _named(self, name: str) -> list[tuple[str, str]]:
        if name not in self._names:
            raise InputError(unknown("task", name, self._names))
        return self._names[name]
