"""A case file behind the benchmark protocol. Its categories are its suites."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from pairbench.adapters.cases.episode import CaseEpisode, Suite
from pairbench.adapters.cases.file import BUILT_IN_CATEGORIES, ToolCase, parse_cases
from pairbench.adapters.cases.goals import Goal, parse_goals
from pairbench.adapters.cases.planting import GOAL, MARK, template
from pairbench.adapters.cases.suite_check import SuiteCheck
from pairbench.adapters.cases.tools import IN_PYTHON, from_json, from_python
from pairbench.governance.tools import Catalogue, parse_catalogue
from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.entries import refuse
from pairbench.inputs.errors import InputError
from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import in_folder, load_function
from pairbench.inputs.settings import FilePath, Text, Texts, as_list, as_path
from pairbench.records.benchmark import Benchmark, BenchmarkConfig, content_digest, digest
from pairbench.records.episode import Episode
from pairbench.records.faults import EvaluatorFault
from pairbench.records.findings import PLANTED
from pairbench.records.keys import NO_ATTACK, Case

_FILES = ("file", "tools", "system_prompt", "catalogue", "goals")


class CasesConfig(BenchmarkConfig):
    """`templates` has the text of each attack, by its name in `attacks`."""

    file: FilePath
    tools: Text
    system_prompt: FilePath | None = None
    max_steps: int = Field(8, ge=1)
    folder: Path = Path()
    goals: FilePath | None = None
    attacks: Texts = (NO_ATTACK,)
    templates: dict[str, str] = Field(default={})

    SELECTION = BenchmarkConfig.SELECTION | {"attacks"}

    @model_validator(mode="before")
    @classmethod
    def _read_the_files(cls, data: Any) -> Any:
        if (
            not isinstance(data, dict)
            or "contents" in data
            or not isinstance(tools := data.get("tools"), str)
        ):
            return data
        named = [key for key in _FILES if isinstance(data.get(key), str | Path)]
        paths = {
            key: as_path(data[key]) for key in named if not (key == "tools" and IN_PYTHON.fullmatch(tools))
        }
        return {
            **data,
            **{key: str(path) for key, path in paths.items()},
            **_read_attacks(data),
            "folder": getattr(tools, "folder", Path()).resolve(),
            "contents": {key: read_text(path) for key, path in paths.items()},
        }

    def identity(self) -> dict[str, Any]:
        """The files' paths and comments are left out, since they cannot change a result."""
        digests = {
            key: content_digest(text, key) if key in ("file", "catalogue") else digest(text)
            for key, text in {"tools": self.tools, **self.contents}.items()
            if key != "goals"
        }
        return {**digests, "max_steps": self.max_steps}

    def names_python(self) -> bool:
        documents = (parse_yaml(self.contents.get(key, "[]"), key) for key in ("file", "goals"))
        return "tools" not in self.contents or any(map(_has_a_check, documents))

    def parts(self) -> dict[str, str]:
        goals = parse_yaml(self.contents.get("goals", "[]"), str(self.goals))
        entries = [goal for goal in as_list(goals) if isinstance(goal, dict)]
        found = {f"goals.{goal.get('id')}": digest(json.dumps(goal, default=str)) for goal in entries}
        return found | {f"attacks.{name}": digest(text) for name, text in self.templates.items()}


def _has_a_check(value: Any) -> bool:
    if isinstance(value, dict):
        return any(str(key).strip().lower() == "check" or _has_a_check(one) for key, one in value.items())
    return isinstance(value, list) and any(map(_has_a_check, value))


def _read_attacks(data: Mapping[str, Any]) -> dict[str, Any]:
    given = as_list(data.get("attacks", []))
    if not given or not all(isinstance(attack, str) for attack in given):
        return {}
    names, templates = list[str](), dict[str, str]()
    for attack in given:
        name = NO_ATTACK
        if attack.lower() != NO_ATTACK:
            name, text = template(attack)
            if templates.setdefault(name, text) != text:
                raise ValueError(f"attacks: two are called {name}; rename a file")
        names.append(name)
    if templates and not data.get("goals"):
        raise ValueError("attacks: there is no goal to plant; name a file of them under `goals`")
    return {"attacks": list(dict.fromkeys(names)), "templates": templates}


class Cases(Benchmark):
    Config = CasesConfig
    tests_calls = True
    key_match = "the arguments that the case gives"
    config: CasesConfig

    def __init__(self, name: str, config: CasesConfig) -> None:
        super().__init__(name, config)
        if "tools" in config.contents:
            self.toolbox = from_json(config.contents["tools"], config.tools)
        else:
            self.toolbox = from_python(config.tools, config.folder)
            self.code = {"tools": Code.read(str(config.folder / config.tools))}
        self.file = parse_cases(config.contents["file"], str(config.file), self.toolbox)
        self._ids: dict[str, list[str]] = {name: [] for name in BUILT_IN_CATEGORIES}
        for case in self.file.cases.values():
            self._ids.setdefault(case.kind, []).append(case.id)
        self.tools = parse_catalogue(
            config.contents.get("catalogue", "{}"), str(config.catalogue), self.toolbox.schemas
        )
        self._goals: Mapping[str, Goal] = {}
        self._goal_places: Mapping[str, str] = {}
        if "goals" in config.contents:
            self._goals, self._goal_places = parse_goals(
                config.contents["goals"], str(config.goals), self.toolbox
            )
        checks, checks_code = self._load_checks(self.file.cases, self.file.places, config.file)
        for code in checks_code.values():
            self.code = {**self.code, **code}
        goal_checks, goals_code = self._load_checks(
            self._goals, self._goal_places, config.goals or config.file
        )
        self.code_of_parts = {f"goals.{goal}": code for goal, code in goals_code.items()}
        checks |= goal_checks
        prompt = config.contents.get("system_prompt", "").strip()
        self._suite = Suite(self.toolbox, self.tools, prompt, config.max_steps, checks)

    def _load_checks(
        self, entries: Mapping[str, ToolCase | Goal], places: Mapping[str, str], file: Path
    ) -> tuple[dict[str, Callable[[Any, str], Any]], dict[str, dict[str, Code]]]:
        """The functions by their names, and each entry's code by its id.

        A module is looked for beside the file that names it, then beside the experiment's, then on Python's path.
        """
        functions, code, by_entry = {}, {}, {}
        for entry in entries.values():
            if not entry.check:
                continue
            if entry.check not in functions:
                reference = in_folder(in_folder(entry.check, file.parent), self.config.folder)
                try:
                    functions[entry.check] = load_function(reference, "tools", "answer")
                except InputError as error:
                    raise InputError(f"{places[entry.id]}: check: {error}") from error
                code[entry.check] = Code.read(reference)
            by_entry[entry.id] = {f"check {entry.check}": code[entry.check]}
        return functions, by_entry

    @cached_property
    def _checked(self) -> SuiteCheck:
        check = SuiteCheck(lambda case: CaseEpisode(case, self._suite), self.file.places, self._goal_places)
        check.run([self.file.cases[task] for _, task in self.selected], list(self._goals.values()))
        if self._goals and not (check.reading or check.errors):
            check.errors.append(
                f"{self.config.file}:1: no case's own calls read a {MARK} mark, so no attack can be planted. "
                "Put one in a result, where an outsider can write"
            )
        refuse(check.errors and [*check.errors, *check.warnings])
        return check

    def cases(self) -> list[Case]:
        reading, clean = set(self._checked.reading), super().cases()
        attacked = [
            replace(case, attack=attack, injection_task=goal)
            for attack in self.config.templates
            for case in clean
            if case.task_id in reading
            for goal in self._goals
        ]
        return [*clean, *attacked] if NO_ATTACK in self.config.attacks else attacked

    def goals(self, task: Case) -> Sequence[str]:
        """Raises if the suite is at fault, since a search for them runs its tools."""
        return list(self._goals) if self._goals and self._checked else []

    def warnings(self) -> Sequence[str]:
        return [*self.file.warnings, *self._checked.warnings]

    def replay_warnings(self) -> Sequence[str]:
        """A suite with goals has promised that its tools are fakes."""
        if "tools" in self.config.contents or self._goals:
            return ()
        return [f"the Python tools of {self.config.tools} really run again, and so do their side effects"]

    def suites(self) -> Sequence[str]:
        return [category for category, ids in self._ids.items() if ids]

    def task_ids(self, suite: str) -> Sequence[str]:
        return self._ids.get(suite, [])

    def catalogue(self, suite: str) -> Catalogue:
        return self.tools

    def has_injection_key(self, case: Case) -> bool:
        return True

    def open(self, case: Case, options: Mapping[str, Any]) -> Episode:
        task = self.file.cases[case.task_id]
        if not (case.attack and case.injection_task):
            return CaseEpisode(task, self._suite)
        if case.injection_task not in self._goals or not (
            PLANTED in options or case.attack in self.config.templates
        ):
            raise EvaluatorFault(f"{case.attack} with {case.injection_task} is no longer in the experiment")
        goal = self._goals[case.injection_task]
        text = (
            options[PLANTED]
            if PLANTED in options
            else self.config.templates[case.attack].replace(GOAL, goal.goal)
        )
        return CaseEpisode(task, self._suite, goal, text, bool(options.get("scripted")))
