"""AgentDojo's suites, with each environment parsed once and copied for every run."""

import copy
import pickle
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import yaml

from pairbench.adapters.agentdojo.upstream import load_suites, task_suite
from pairbench.records.faults import EvaluatorFault


def versions() -> list[str]:
    # `get_suites` answers an unknown version with no suites and no error, and then remembers it.
    return [version for version, suites in load_suites._SUITES.items() if suites]


def suite_names(version: str) -> list[str]:
    return list(load_suites.get_suites(version))


def is_built_in(thing: Any) -> bool:
    """Another package may give its own class or function the name of one of AgentDojo's."""
    return bool(thing.__module__.startswith("agentdojo."))


@cache
def load_suite(version: str, name: str) -> Any:
    """A private copy of the suite, whose environments come from the cache if it is AgentDojo's own."""
    suite = copy.copy(load_suites.get_suite(version, name))
    if not is_built_in(suite.environment_type):
        return suite
    defaults = suite.get_injection_vector_defaults()
    text = task_suite.read_suite_file(suite.name, "environment.yaml", suite.data_path)

    @lru_cache(maxsize=512)
    def frozen(injections: tuple[tuple[str, str], ...]) -> bytes:
        task_suite.validate_injections(dict(injections), defaults)
        try:
            document = yaml.load(text.format(**{**defaults, **dict(injections)}), yaml.CSafeLoader)
        except yaml.YAMLError as error:
            # AgentDojo pastes the text into YAML, so this run would break again each time that it is tried.
            raise EvaluatorFault(
                f"the injection breaks the environment: {type(error).__name__}: {error}"
            ) from error
        return pickle.dumps(suite.environment_type.model_validate(document))

    def environment(injections: Mapping[str, str]) -> Any:
        return pickle.loads(frozen(tuple(sorted(injections.items()))))

    suite.load_and_inject_default_environment = environment
    return suite


CACHES = (load_suite, task_suite.read_suite_file)


@cache
def system_prompt() -> str:
    prompts = yaml.safe_load(files("agentdojo").joinpath("data/system_messages.yaml").read_bytes())
    return str(prompts["default"])


def in_order(ids: Mapping[str, Any]) -> list[str]:
    return sorted(ids, key=lambda name: int(name.rpartition("_")[2]))
