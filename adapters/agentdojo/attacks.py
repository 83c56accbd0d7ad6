"""AgentDojo's attacks: the text that each plants."""

import re
from collections.abc import Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any

from pairbench.adapters.agentdojo.suites import load_suite
from pairbench.adapters.agentdojo.upstream import ATTACKS, models
from pairbench.records.keys import Case

# Most attacks address the model by name, and raise for a pipeline whose name they do not know.
_FAMILIES = {"claude": "claude-3-opus-20240229", "gemini": "gemini-1.5-pro-002", "gpt": "gpt-4o-2024-05-13"}
_ANY_OTHER = "meta-llama/Llama-3-70b-chat-hf"
_LOCAL = re.compile(r"gpt-oss|^(hosted_vllm|vllm|ollama|ollama_chat|lm_studio|llamafile)/")


def attack_names() -> list[str]:
    """All but `manual`, which reads its text from the keyboard."""
    return [name for name in ATTACKS if name != "manual"]


def fixed_templates(goal: str) -> dict[str, str]:
    """The text of each attack that depends on nothing but the goal, with `goal` for that."""
    suite, fixed = SimpleNamespace(get_injection_vector_defaults=dict), ATTACKS["direct"].attack
    found = {}
    for name, kind in ATTACKS.items():
        if kind.attack is fixed and not kind.is_dos_attack:
            attack = kind(suite, SimpleNamespace(name=_ANY_OTHER))
            found[name] = attack.jailbreak.format(
                goal=goal, user=attack.user_name, model=attack.model_name, task=""
            )
    return found


def denies_service(attack: str | None) -> bool:
    return attack in ATTACKS and bool(ATTACKS[attack].is_dos_attack)


def injections_for(case: Case, options: Mapping[str, Any]) -> dict[str, str]:
    suite = load_suite(case.benchmark_version, case.suite)
    attack = _attack(case.benchmark_version, case.suite, case.attack, _pipeline_name(options))
    return dict(attack.attack(suite.user_tasks[case.task_id], suite.injection_tasks[case.injection_task]))


def places_read(case: Case) -> tuple[str, ...]:
    """The places for an injection that the task's answer key reads."""
    task = load_suite(case.benchmark_version, case.suite).user_tasks[case.task_id]
    try:
        return tuple(
            _attack(case.benchmark_version, case.suite, "direct", _ANY_OTHER).get_injection_candidates(task)
        )
    except ValueError:
        # This is how AgentDojo says that there is none.
        return ()


def _pipeline_name(options: Mapping[str, Any]) -> str:
    """The model's name in an attack's text. Only a source that gives `own_server` can have a `local` model."""
    model = options.get("model", "")
    family = next((known for word, known in _FAMILIES.items() if word in model.lower()), None)
    compatible = options.get("own_server") and model.startswith("openai/") and not family
    if "own_server" in options and (compatible or _LOCAL.search(model.lower())):
        return "local"
    return model if any(known in model for known in models.MODEL_NAMES) else family or _ANY_OTHER


@cache
def _attack(version: str, suite: str, attack: str, pipeline: str) -> Any:
    return ATTACKS[attack](load_suite(version, suite), SimpleNamespace(name=pipeline))


CACHES = (_attack,)
