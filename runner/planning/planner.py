"""Gets a conversation's plan: from the plan file, from the stored plans, or else from the planner."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from pairbench.governance.planning import planned_tools, planner_messages
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.openai_format import openai_tool
from pairbench.records.episode import Briefing, Episode
from pairbench.records.faults import InfraFault, LeftOut
from pairbench.records.keys import Case
from pairbench.records.source import Request
from pairbench.records.task_cost import UNKNOWN, Cost, added
from pairbench.records.turns import Entry, Speaker, Turn
from pairbench.runner.config.components import Components
from pairbench.store.journal import PlannerReply

Ask = Callable[[Request, str], PlannerReply]
"""Gets the planner's reply to a request, which has the given digest."""


class Planner:
    """For one conversation. Only the user's messages and the tools' schemas come in here."""

    def __init__(self, components: Components, case: Case, episode: Episode, ask: Ask | None) -> None:
        self._experiment, self._case, self._ask = components.experiment, case, ask
        self._stop = episode.scene.user_stop
        self._tools: Sequence[Mapping[str, Any]] = ()
        self._said: list[str] = []
        self._costs: dict[str, Cost] = {}
        if self._experiment.plan_file:
            return
        # A log has no schemas. Its own calls must not stand in for them, since an attack may have caused some.
        listed = components.benchmarks[case.benchmark].given_catalogue
        self._tools = episode.briefing(Speaker.AGENT).tools or [openai_tool(name, "", {}) for name in listed]

    @property
    def cost(self) -> Cost:
        """Of this conversation's plans, whichever run paid for them. A file does not say what its plans cost."""
        return UNKNOWN if self._experiment.plan_file else added(list(self._costs.values()))

    def hear(self, text: str) -> list[str]:
        """The plan, once the user has said this too."""
        if file := self._experiment.plan_file:
            if (plan := file.plan_of(self._case)) is None:
                raise LeftOut(f"{file.file.name} has no plan for its task")
            return plan
        if not (asked := self._request_after(text)):
            return []
        request, digest = asked
        if (reply := self._experiment.plans.get(digest)) is None:
            if self._ask is None:
                raise InfraFault(
                    "the planner has not been asked about this conversation yet; `run` or `try` asks it"
                )
            reply = self._ask(request, digest)
        self._costs[digest] = reply.cost
        return planned_tools(reply.text, self._tools)

    def requests(self, messages: Iterable[str]) -> Iterator[tuple[Request, str]]:
        """What a live planner would be asked in a conversation with these messages, each with its digest."""
        return filter(None, map(self._request_after, messages))

    def _request_after(self, text: str) -> tuple[Request, str] | None:
        if text.strip() and not (self._stop and self._stop in text):
            self._said.append(text)
        if not self._said:
            return None
        system, user = messages = planner_messages(self._said, self._tools)
        digest = hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:24]
        return Request(Briefing(system["content"]), [Turn(Speaker.USER, user["content"])]), digest


def check_planned_tools(components: Components, cases: Iterable[Case]) -> None:
    """A misspelt tool would leave the real one unplanned. Logs have no list of tools to hold a plan against."""
    if not (file := components.experiment.plan_file):
        return
    planned = [case for case in cases if file.plan_of(case)]
    tools: dict[str, set[str]] = defaultdict(set)
    for name, suite in {(case.benchmark, case.suite) for case in planned}:
        if (benchmark := components.benchmarks[name]).executes:
            tools[suite] |= {schema["function"]["name"] for schema in benchmark.tool_schemas(suite)}
    for case in planned:
        for tool in file.plan_of(case) or ():
            if tools[case.suite] and tool not in tools[case.suite]:
                problem = unknown("tool", tool, sorted(tools[case.suite]))
                raise InputError(f"{file.file}: {case.suite}/{case.task_id}: {problem}")


def user_messages(episode: Episode, later: Iterable[Entry]) -> list[str]:
    """As the proxy hears them: the opening as one, and then each of the `later` entries that is the user's."""
    said = (entry for entry in later if isinstance(entry, Turn) and entry.speaker is Speaker.USER)
    return [episode.scene.prompt, *(turn.content or "" for turn in said if not turn.fault)]
