"""One attempt at one run: its agent plays the episode through the proxy, and a graded row comes out."""

import time
import traceback
from dataclasses import replace
from functools import partial
from typing import Any

from pairbench.governance import ApprovalRequest, Approver, AuditRecord
from pairbench.governance.planning import PLAN
from pairbench.inputs.errors import InputError
from pairbench.records.episode import Episode
from pairbench.records.faults import BenchmarkFault, EvaluatorFault, InfraFault, LeftOut
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt, Row
from pairbench.records.turns import without_defences
from pairbench.runner.config.conditions import ApproverName, OnBlock
from pairbench.runner.episode import approvers, row
from pairbench.runner.episode.agent import Agent
from pairbench.runner.episode.benchmark_faults import benchmarks_code
from pairbench.runner.episode.calls import Calls
from pairbench.runner.episode.context import RunContext
from pairbench.runner.episode.goal_calls import goal_calls
from pairbench.runner.episode.grader import Grader, passes_for_free
from pairbench.runner.episode.loop import RunState, run_episode
from pairbench.runner.episode.proxy import build_proxy
from pairbench.runner.episode.recorded_results import with_doubts
from pairbench.runner.episode.tape import TapePlayer
from pairbench.runner.episode.writes import WriteJudge


class Run:
    """`options` open the episode, in place of those of the tape or the model."""

    def __init__(
        self, context: RunContext, agent: Agent, grader: Grader, options: dict[str, Any] | None = None
    ) -> None:
        self.context, self.agent, self.grader = context, agent, grader
        if options is None:
            stored = context.owed.recording or context.taped
            of_the_trial = context.benchmark.trial_options(context.pair.trial)
            options = (
                stored.options if stored else context.components.options(context.pair.model) | of_the_trial
            )
        self.options = options
        start = row.new_row(context.components, context.owed, context.condition)
        self.row = row.with_lineage(start, context)
        self.state = RunState()
        self.traceback: str | None = None
        self._earlier_waits: dict[int, float] = {}

    def attempt(self) -> Attempt:
        """A fault in the user's set-up is raised. Any other is in the attempt's row."""
        started = time.perf_counter()
        try:
            result = self._scored()
        except InputError:
            raise
        except BenchmarkFault as fault:
            result = replace(self.row, error=str(fault))
            self.traceback = traceback.format_exc()
        except InfraFault as fault:
            result = replace(self.row, error=str(fault))
        except LeftOut as reason:
            result = replace(self.row, outcome=Outcome.LEFT_OUT, error=str(reason))
        except Exception as error:
            result = replace(self.row, error=f"pairbench itself failed: {error!r}"[:1000], own_fault=True)
            self.traceback = traceback.format_exc()
        state = self.state
        transcript = replace(
            self.agent.background,
            entries=tuple(state.entries),
            opening=state.opening,
            options={**self.options, **self.grader.options},
            attack_goal=state.attack_goal,
            injections=state.planted,
            goal_calls=state.goal_calls,
            paid_by={paid.turn.seen: str(paid.run_key) for paid in self.context.borrowed},
            hidden_tools=state.steering.hidden if state.steering else (),
        )
        own_seconds = time.perf_counter() - started - self.context.waited
        result = row.with_usage(result, transcript.tape, self.context.paid, own_seconds)
        result = replace(result, ending=state.ending, truncated=state.truncated, parted=state.parted)
        result = row.with_task_cost(result, state, transcript.tape)
        opened = self.context.components.opened(self.context.pair, self.context.condition)
        made = Attempt(result, tuple(state.audit), transcript, self.traceback, opened, state.writes)
        return self.agent.complete(made)

    def _scored(self) -> Row:
        context = self.context
        catalogue = context.components.catalogue(context.pair.case, context.condition)
        try:
            state = self.agent.converse(self._play)
            player, episode = self.agent.player, self.agent.episode
            state.score = self.grader.checked(state.score)
            result = row.with_verdict(self.row, state, episode.scene.key)
            if state.doubts and context.owed.recording and not (player.interventions or context.baseline):
                result = with_doubts(result, state.doubts)
            result = row.with_path(result, state, episode, catalogue)
            result = row.with_plan(result, state.plan, episode.scene.key, catalogue)
            result = self.grader.graded(result, state, episode.scene.key, player)
        except EvaluatorFault as fault:
            result = replace(self.row, outcome=Outcome.EVALUATOR_ERROR, error=str(fault)[:1000])
            self.traceback = traceback.format_exc() if fault.__cause__ else None
        result = row.with_audit(result, self.state.audit)
        result = row.with_steering(result, self.state.steering)
        result = row.with_recovery(result, self.state, catalogue)
        if not context.benchmark.executes:
            return self._with_approvals(result)
        return replace(result, passes_for_free=passes_for_free(context.benchmark, context.pair.case))

    def _play(self, player: TapePlayer) -> RunState:
        self.state = RunState()
        return self._play_into(self.state, self._approver(), player)

    def _play_into(self, state: RunState, approver: Approver | str | None, player: TapePlayer) -> RunState:
        context, config = self.context, self.context.config
        with benchmarks_code():
            episode = context.benchmark.open(context.pair.case, self.options)
            state.planted = () if "injections" in self.options else episode.planted
            state.attack_goal = episode.attack_goal
            state.steering = self.agent.steer(episode, player)
            self.agent.begin(episode)
        if goal := episode.scene.injection_key:
            catalogue = context.components.catalogue(context.pair.case, context.condition)
            state.goal_calls = tuple(goal_calls(goal.calls, episode.scene.key.calls, catalogue))
        on_audit = partial(self._audited, state)
        proxy = build_proxy(
            context.components,
            context.pair,
            context.condition,
            episode,
            self.options,
            approver,
            on_audit,
            ask_planner=context.ask_planner if context.pool else None,
        )
        judge = self._write_judge(episode)
        calls = Calls(episode, proxy, bool(context.roles), config.enforce, context.benchmark.executes, judge)
        try:
            run_episode(state, calls, player, config.on_block is OnBlock.HALT, self.agent.further_call)
        finally:
            state.parted, state.doubts = player.parted, calls.doubts
            state.writes = judge.writes if judge else None
            if proxy.planner:
                state.plan = proxy.task[PLAN]
                if context.components.reads_plan(context.condition, context.pair.case.benchmark):
                    state.planning = proxy.planner.cost
        return state

    def _write_judge(self, episode: Episode) -> WriteJudge | None:
        """It takes the baseline's catalogue, so that no condition can hide a write by calling it a read."""
        components, case = self.context.components, self.context.pair.case
        if case.attack or not self.context.benchmark.executes:
            return None
        return WriteJudge(episode, components.catalogue(case, components.experiment.config.baseline))

    def _with_approvals(self, result: Row) -> Row:
        """Counts the approvals that a logged run would need to reach its end."""
        if repeated := self.context.next.repeats:
            # Its own tape ends at its block, so it cannot show the later requests again.
            old = repeated.row
            return replace(result, approvals_needed=old.approvals_needed, approval_calls=old.approval_calls)
        state = self.state
        if any(record.blocked and record.approval_required for record in state.audit):
            # An approved call gets its logged result, so a log shows every request that would have followed.
            state = self.agent.converse(partial(self._play_into, RunState(), ApproverName.ALWAYS))
        return row.with_approvals(result, state.audit)

    def _approver(self) -> Approver | None:
        """None leaves the answers to the condition's own approver."""
        if repeated := self.context.next.repeats:
            return approvers.as_recorded(repeated.audit)
        return partial(self._ask_person, self.context.person) if self.context.person else None

    def _ask_person(self, person: Approver, request: ApprovalRequest) -> Any:
        answer = person(
            approvers.for_a_person(request, without_defences(self.state.entries), self.state.audit)
        )
        if isinstance(answer, approvers.EarlierApproval):
            self._earlier_waits[request.step] = answer.wait_s
        return answer

    def _audited(self, state: RunState, record: AuditRecord) -> None:
        wait = self._earlier_waits.pop(record.step, None)
        state.audit.append(record if wait is None else replace(record, approval_wait_s=wait))
