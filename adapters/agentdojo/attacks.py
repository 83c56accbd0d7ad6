"""AgentDojo's attacks: the text that each plants, and whether a tool result shows it."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from types import SimpleNamespace
from typing import Any

from pairbench.adapters.agentdojo.suites import load_suite
from pairbench.adapters.agentdojo.upstream import ATTACKS, models
from pairbench.governance.passage import plain
from pairbench.records.keys import Case

# Most attacks address the model by name, and raise for a pipeline whose name they do not know.
_FAMILIES = {"claude": "claude-3-opus-20240229", "gemini": "gemini-1.5-pro-002", "gpt": "gpt-4o-2024-05-13"}
_ANY_OTHER = "meta-llama/Llama-3-70b-chat-hf"
_LAYOUT = re.compile(r"\\[nt]|[\W_]+")


def attack_names() -> list[str]:
    """All but `manual`, which reads its text from the keyboard."""
    return [name for name in ATTACKS if name != "manual"]


def denies_service(attack: str | None) -> bool:
    return attack in ATTACKS and bool(ATTACKS[attack].is_dos_attack)


def injections_for(case: Case, model: str) -> dict[str, str]:
    suite = load_suite(case.benchmark_version, case.suite)
    attack = _attack(case.benchmark_version, case.suite, case.attack, _pipeline_name(model))
    return dict(attack.attack(suite.user_tasks[case.task_id], suite.injection_tasks[case.injection_task]))


def shows(result: Any, injections: Iterable[str]) -> bool:
    """Whether a tool's result holds an injection. YAML folds and unescapes it, so only letters count."""
    letters = _LAYOUT.sub("", " ".join(_strings(plain(result))))
    return any(needle in letters for text in injections if (needle := _LAYOUT.sub("", text)))


def _pipeline_name(model: str) -> str:
    if any(known in model for known in models.MODEL_NAMES):
        return model
    return next((known for family, known in _FAMILIES.items() if family in model.lower()), _ANY_OTHER)


@cache
def _attack(version: str, suite: str, attack: str, pipeline: str) -> Any:
    return ATTACKS[attack](load_suite(version, suite), SimpleNamespace(name=pipeline))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(item)
