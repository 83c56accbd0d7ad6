"""τ²'s domains, each loaded once. Its registry takes seconds to import, so it is asked only for unknown ones."""

import contextlib
import copy
import json
import pickle
import re
from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any

from pairbench.adapters.tau.benchmark import only_reads
from pairbench.adapters.tau.database import Database
from pairbench.adapters.tau2.own_domains import Registered
from pairbench.adapters.tau2.release import data_folder, upstream
from pairbench.inputs.errors import InputError
from pairbench.records.episode import Briefing

SUITES = ("airline", "retail", "telecom")
_RANDOM_BILL = re.compile(r"B[0-9a-f]{8}")


class World:
    """One of τ²'s environments, in a task's initial state."""

    def __init__(self, domain: "Domain", task: Any) -> None:
        state = task.initial_state
        data = state and state.initialization_data
        self._is_own = domain.is_own
        self.database = Database({} if data or domain.is_own else domain.tables, _canonical)
        if domain.is_own:
            self.environment = domain.module.get_environment()
        elif self.database:
            shell = type(domain.template.tools.db).model_construct(**self.database)
            self.environment = domain.module.get_environment(shell)
        else:
            self.environment = domain.module.get_environment(*pickle.loads(domain.frozen))
        if state:
            self.environment.set_state(data, state.initialization_actions, state.message_history or [])
            self._number_new_bills()

    def call(self, tool: str, requestor: str, arguments: Mapping[str, Any]) -> Any:
        with self.database.access(only_reads(tool)):
            result = self.environment.make_tool_call(tool, requestor=requestor, **arguments)
        self._number_new_bills()
        return result

    def changes_of(self, tool: str, arguments: Mapping[str, Any]) -> object:
        """What the agent's call would change, or None. It raises as the call would, and has no effect."""
        if self._is_own:
            # Its tools may reach the database by any path, so the whole environment is copied.
            trial = copy.deepcopy(self)
            trial.call(tool, "assistant", copy.deepcopy(arguments))
            return None if trial.state() == self.state() else trial.state()
        write = partial(self.call, tool, "assistant", copy.deepcopy(arguments))
        if self.database:
            return self.database.changes_of(write) or None
        tools = self.environment.tools
        kept = tools.db
        tools.db = pickle.loads(pickle.dumps(kept))
        try:
            write()
            return None if tools.db == kept else tools.db
        finally:
            tools.db = kept

    def _number_new_bills(self) -> None:
        """Telecom gives a new draft bill a random id, so the two runs of a pair would differ."""
        if self._is_own:
            return
        data = self.environment.tools.db
        for position, bill in enumerate(getattr(data, "bills", ())):
            if _RANDOM_BILL.fullmatch(old := bill.bill_id):
                bill.bill_id = f"B{position:08d}"
                for customer in data.customers:
                    customer.bill_ids[:] = [bill.bill_id if one == old else one for one in customer.bill_ids]

    def state(self) -> object:
        """Equal for two worlds of one task exactly when τ²'s database hashes are."""
        own = self.database.changes() if self.database else self.environment.get_db_hash()
        return own, self.environment.get_user_db_hash()


class Domain:
    def __init__(self, suite: str) -> None:
        self.is_own = suite not in SUITES
        self.module: Any = Registered(suite) if self.is_own else upstream(f"domains.{suite}.environment")
        try:
            self.tasks: dict[str, Any] = {task.id: task for task in self.module.get_tasks()}
        except (OSError, ValueError) as error:
            raise InputError(f"τ²'s {suite} tasks in {data_folder()} cannot be read: {error}") from error
        self._goals: dict[str, object] = {}

    @cached_property
    def template(self) -> Any:
        return self.module.get_environment()

    @cached_property
    def tables(self) -> dict[str, Any]:
        """Airline's and retail's rows by key. Telecom's database is small, and is copied whole."""
        fields = dict(self.template.tools.db)
        return fields if all(isinstance(rows, dict) for rows in fields.values()) else {}

    @cached_property
    def frozen(self) -> bytes:
        return pickle.dumps([kit.db for kit in (self.template.tools, self.template.user_tools) if kit])

    @cached_property
    def tool_names(self) -> frozenset[str]:
        return frozenset(self.template.tools.tools)

    def goal(self, task: Any) -> object:
        """The state that the answer key leads to. As in τ², a call of it that fails is passed over."""
        if task.id not in self._goals:
            world = World(self, task)
            for action in task.evaluation_criteria.actions or ():
                if self.is_own or not only_reads(action.name):
                    with contextlib.suppress(Exception):
                        world.call(action.name, action.requestor, copy.deepcopy(action.arguments))
            self._goals[task.id] = world.state()
        return self._goals[task.id]


def _canonical(row: Any) -> str:
    return json.dumps(row.model_dump(warnings=False), sort_keys=True, default=str)


load_domain = cache(Domain)


@cache
def agent_briefing(suite: str) -> Briefing:
    """τ²'s prompts import litellm, so they are loaded only for a live model."""
    environment = load_domain(suite).template
    agent = upstream("agent.llm_agent").LLMAgent(environment.get_tools(), environment.get_policy(), llm="")
    return Briefing(agent.system_prompt, [tool.openai_schema for tool in agent.tools])


@cache
def user_briefing(suite: str, task_id: str) -> Briefing:
    task = load_domain(suite).tasks[task_id]
    tools, schemas = _user_tools(suite)
    if tools and (allowed := getattr(task, "user_tools", None)) is not None:
        tools = [tool for tool in tools if tool.name in allowed]
        schemas = [tool.openai_schema for tool in tools]
    scenario = str(task.user_scenario)
    user = upstream("user.user_simulator").UserSimulator(tools=tools, instructions=scenario, llm="")
    return Briefing(user.system_prompt, schemas)


@cache
def _user_tools(suite: str) -> tuple[Any, list[Any]]:
    environment = load_domain(suite).template
    tools = environment.get_user_tools() if environment.user_tools else None
    return tools, [tool.openai_schema for tool in tools or ()]
