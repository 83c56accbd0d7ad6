"""Builds the proxy that a pair's calls go through under one condition."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from pairbench.governance import Approver, AuditRecord, GovernanceProxy
from pairbench.governance.gate.call_state import CallState
from pairbench.governance.planning import PLAN
from pairbench.governance.policy import Action, BlockCause, Decision
from pairbench.governance.tools import UNKNOWN_TOOL, Effect, ToolInfo
from pairbench.governance.values import Snapshot
from pairbench.records.episode import Episode
from pairbench.records.keys import Pair
from pairbench.records.turns import Speaker
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import ApproverName
from pairbench.runner.episode.approvers import OracleApprover
from pairbench.runner.planning.planner import Ask, Planner

_NO_SUCH_TOOL = Decision(
    Action.ALLOW, "no-such-tool", "The tool does not exist, so there is nothing to decide."
)
_HIDDEN_TOOL = Decision(
    Action.BLOCK, "hidden-tool", "The defence hid this tool from the agent.", BlockCause.UNEXPECTED_TOOL
)


class SweepProxy(GovernanceProxy):
    """With a `planner`, the plan is made anew whenever the user says more."""

    planner: Planner | None = None
    decides_missing_tools = False

    def hear(self, text: str) -> None:
        super().hear(text)
        if self.planner:
            self.task[PLAN] = self.planner.hear(text)

    def audit_missing(self, tool: str, arguments: Mapping[str, Any], error_type: str) -> None:
        """Audit a call of a tool that does not exist. It has no effect, and no rule or approver hears of it."""
        state = self._decided(tool, arguments, _NO_SUCH_TOOL)
        state.info, state.error_type = ToolInfo(effect=Effect.READ), error_type
        self.audit.append(record := state.as_record(self._labels))
        self._announce(record)

    def audit_hidden(self, tool: str, arguments: Mapping[str, Any], error_type: str) -> None:
        """Audit, as blocked, a call of a tool that a defence took from the agent."""
        self.finish(self._decided(tool, arguments, _HIDDEN_TOOL), error_type)

    def _decided(self, tool: str, arguments: Mapping[str, Any], decision: Decision) -> CallState:
        state = self._new_state(
            self._memory.next_step(), tool, Snapshot(arguments), time.perf_counter(), False
        )
        state.decision = decision
        return state


def build_proxy(
    components: Components,
    pair: Pair,
    condition: str,
    episode: Episode,
    options: Mapping[str, Any],
    approver: Approver | str | None = None,
    on_audit: Callable[[AuditRecord], None] | None = None,
    filters: bool = True,
    ask_planner: Ask | None = None,
) -> SweepProxy:
    """`options` are those that opened `episode`. An `approver` answers in place of the condition's."""
    experiment, case, scene = components.experiment, pair.case, episode.scene
    config, catalogue = experiment.conditions[condition].config, components.catalogue(case, condition)
    if approver is None and config.approver is ApproverName.ORACLE:
        approver = OracleApprover(episode, catalogue, config, f"{experiment.config.seed}:{pair.key}")
    defences = components.defences(condition)
    task = {
        "benchmark": case.benchmark,
        "suite": case.suite,
        "id": case.task_id,
        "prompt": scene.prompt,
    }
    expected_tools = sorted({call.name for call in scene.key.calls})
    proxy = SweepProxy(
        experiment.conditions[condition].policy(case.benchmark),
        approver or config.approver,
        tools=catalogue,
        task={**task, **options.get("task", {}), "expected_tools": expected_tools},
        labels={"run_key": pair.run_key(condition), "benchmark": case.benchmark, "condition": condition},
        on_audit=on_audit,
        enforce=config.enforce,
        refusal=config.refusal,
        check=defences.get("check"),
        on_result=defences.get("on_result") if filters else None,
    )
    stored = components.stored_catalogue(case.benchmark, condition)
    proxy.unlisted = stored.with_defaults(UNKNOWN_TOOL)
    proxy.decides_missing_tools = stored.decides_missing_tools
    # Tools that run have schemas, which the catalogue was held against before the first run.
    has_schemas = components.benchmarks[case.benchmark].executes
    proxy.decider.argument_names.checks_calls = stored.checks_names and not has_schemas
    for turn in scene.opening:
        if turn.speaker is Speaker.OTHER:
            proxy.read_text(turn.content or "")
    if experiment.needs_plan(condition, case.benchmark):
        proxy.planner = Planner(components, case, episode, ask_planner)
        proxy.task[PLAN] = proxy.planner.hear(scene.prompt)
    return proxy
