"""The domains of τ²'s registry besides the three that we know. Nothing is assumed of their tools or data."""

import inspect
import json
from functools import cached_property
from pathlib import Path
from typing import Any

from pairbench.adapters.tau2.release import upstream
from pairbench.governance.tools import Catalogue, Effect, ToolInfo
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.file_digests import folder_digest, joined_digest

_EFFECTS = {"read": Effect.READ, "think": Effect.HELPER, "generic": Effect.HELPER}


def check_registered(suite: str, kind: str = "suite") -> None:
    registry = upstream("registry").registry
    names = [name for name in registry.get_domains() if name in registry.get_task_sets()]
    if suite not in names:
        raise InputError(
            f"{unknown(kind, suite, names)} "
            "(a domain of your own needs `register_domain` and `register_tasks` in τ²'s registry.py)"
        )


class Registered:
    """A registered domain, with the three functions that the module of a known one has."""

    def __init__(self, suite: str) -> None:
        check_registered(suite)
        registry = upstream("registry").registry
        self._suite = suite
        self._constructor = registry.get_env_constructor(suite)
        self.get_tasks = registry.get_tasks_loader(suite)
        self.get_tasks_split = registry.get_task_splits_loader(suite) or dict

    def get_environment(self) -> Any:
        try:
            return self._constructor()
        except Exception as error:
            raise InputError(
                f"τ²'s domain {self._suite} cannot be built: {type(error).__name__}: {error}"
            ) from error

    @cached_property
    def catalogue(self) -> Catalogue:
        """A write has the defaults of an unknown tool: high-risk, irreversible, and every argument a target."""
        kit = self.get_environment().tools
        return {name: ToolInfo(effect=_effect(kit, name)) for name in kit.tools}

    @cached_property
    def digest(self) -> str:
        """Of its tasks, policy and databases as they load, and of the Python beside its toolkits."""
        environment = self.get_environment()
        kits = [kit for kit in (environment.tools, environment.user_tools) if kit]
        folders = dict.fromkeys(Path(inspect.getfile(type(kit))).parent for kit in kits)
        tasks = json.dumps([task.model_dump(mode="json") for task in self.get_tasks()], sort_keys=True)
        databases = (str(environment.get_db_hash()), str(environment.get_user_db_hash()))
        code = (folder_digest(folder, "*.py") for folder in folders)
        return joined_digest([tasks, environment.get_policy(), *databases, *code])


def why_unsupported(task: Any) -> str | None:
    if task.evaluation_criteria is None:
        return "it has no evaluation criteria"
    if task.initial_state and task.initial_state.message_history:
        return "it starts from a message history, which pairbench does not play"
    return None


def _effect(kit: Any, tool: str) -> Effect:
    # Only v1 has `mutates_state`.
    if hasattr(kit, "tool_mutates_state") and kit.tool_mutates_state(tool):
        return Effect.WRITE
    return _EFFECTS.get(kit.tool_type(tool).value, Effect.WRITE)
