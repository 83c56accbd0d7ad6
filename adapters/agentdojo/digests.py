"""Digests of AgentDojo as it is imported, and of the user's modules that register suites and attacks with it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from pairbench.adapters.agentdojo import suites
from pairbench.adapters.agentdojo.upstream import ATTACKS, load_suites, models
from pairbench.inputs import opened_files
from pairbench.inputs.file_digests import folder_digest, joined_digest
from pairbench.inputs.python_code import WHOLE_MODULE, Code
from pairbench.inputs.python_names import load_module, without_folder
from pairbench.inputs.watched_files import WatchedFile

_FOLDER = Path(models.__file__).parent
# A run uses none of the package's model clients, scripts or logging.
_CODE = (
    "default_suites/**/*.py",
    "task_suite/*.py",
    "agent_pipeline/tool_execution.py",
    "base_tasks.py",
    "functions_runtime.py",
    "yaml_loader.py",
)
_DATA = "data/suites/**/*.yaml"
# `models.py` has the names by which an attack addresses a model.
_ATTACKS = ("attacks/**/*.py", "models.py")
_ONLY_IN_AGENTDYN = "default_suites/v1/dailylife"


def is_agentdyn() -> bool:
    """That fork has the original's name and version number."""
    return (_FOLDER / _ONLY_IN_AGENTDYN).is_dir()


@cache
def of_the_package() -> dict[str, str]:
    name = "AgentDyn" if is_agentdyn() else "AgentDojo"
    return {
        f"{name}'s code": folder_digest(_FOLDER, *_CODE),
        f"{name}'s data": folder_digest(_FOLDER, _DATA),
        f"{name}'s system prompt": joined_digest([suites.system_prompt()]),
    }


def of_its_attacks() -> dict[str, str]:
    return {name: _attacks_digest() for name, kind in ATTACKS.items() if suites.is_built_in(kind)}


@cache
def _attacks_digest() -> str:
    return folder_digest(_FOLDER, *_ATTACKS)


@cache
def watched_package() -> WatchedFile:
    patterns = (*_CODE, _DATA, "data/system_messages.yaml", *_ATTACKS)
    return WatchedFile.of_package("agentdojo", patterns, _ONLY_IN_AGENTDYN if is_agentdyn() else "")


def whole_module(reference: str) -> Code:
    return Code.read(f"{reference}:{WHOLE_MODULE}")


def behind_suites(modules: Sequence[Code]) -> dict[str, Code]:
    """The modules that every run depends on. One that only brings attacks counts for their runs alone."""
    found = {}
    for code in modules:
        brought = [(suite, home) for suite, home in _suites_and_homes() if home in code.modules]
        for suite, home in brought:
            for file in _data_files(suite):
                opened_files.note_read(file, opened_files.Site(home, suite.name))
        if brought or not any(kind.__module__ in code.modules for kind in ATTACKS.values()):
            found[f"modules.{without_folder(code.reference).partition(':')[0]}"] = code
    return found


def behind_attacks(modules: Sequence[Code], selected: Collection[str]) -> dict[str, Code]:
    """By name, the code of each attack of the user's that is selected or that these modules bring."""
    found = {}
    for name, kind in list(ATTACKS.items()):
        home = kind.__module__
        if suites.is_built_in(kind) or not (name in selected or any(home in one.modules for one in modules)):
            continue
        # A class that a function makes has no name in its module.
        has_name = getattr(load_module(home), kind.__name__, None) is kind
        found[name] = Code.read(f"{home}:{kind.__name__}") if has_name else whole_module(home)
    return found


def _suites_and_homes() -> Iterator[tuple[Any, str]]:
    """Each suite, with each module outside AgentDojo that defines a task or a tool of it."""
    for version in suites.versions():
        for suite in load_suites.get_suites(version).values():
            tasks = (*suite.user_tasks.values(), *suite.injection_tasks.values())
            parts = (*tasks, *(tool.run for tool in suite.tools))
            for home in {part.__module__ for part in parts if not suites.is_built_in(part)}:
                yield suite, home


def _data_files(suite: Any) -> Iterator[Path]:
    if suite.data_path:
        for name in ("environment.yaml", "injection_vectors.yaml"):
            yield from _with_includes(Path(suite.data_path) / name)


def _with_includes(file: Path, depth: int = 20) -> Iterator[Path]:
    yield file
    if not (depth and file.is_file()):
        return
    # AgentDojo reports a file that is not valid.
    with suppress(yaml.YAMLError):
        for event in yaml.parse(file.read_bytes(), yaml.CSafeLoader):
            if isinstance(event, yaml.ScalarEvent) and event.tag == "!include":
                yield from _with_includes(file.parent / event.value, depth - 1)
