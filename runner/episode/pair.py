"""Makes the runs of one pair, each treatment from its baseline."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pairbench.governance import Approver
from pairbench.records.faults import EvaluatorFault, InfraFault
from pairbench.records.outcomes import ModelKind, Outcome
from pairbench.records.rows import Attempt
from pairbench.records.source import PLANNER
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Pairing
from pairbench.runner.episode import row
from pairbench.runner.episode.agent import Agent
from pairbench.runner.episode.attempt import Run
from pairbench.runner.episode.benchmark_faults import benchmarks_code
from pairbench.runner.episode.context import RunContext
from pairbench.runner.episode.grader import Grader
from pairbench.runner.episode.own_agent.agents import OwnAgent, StoredOwnAgent
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.planning.owed import OwedPair
from pairbench.runner.planning.planner import Planner, user_messages


def run_pair(
    components: Components,
    owed: OwedPair,
    pool: ModelPool | None = None,
    people: Mapping[str, Approver] | None = None,
) -> Iterator[Attempt]:
    """An attempt for each condition, the baseline first. Only a fault in the set-up is raised.

    With no `pool`, no live model is called, and pairs are coupled, since a tape is all that there is.
    `people` has the channel of each condition that asks a person.
    """
    baseline = owed.baseline
    for name in owed.conditions:
        taped = baseline if baseline and _shares_turns(components, name, baseline, pool) else None
        attempt = _without_a_tape(components, owed, name, taped)
        if attempt is None:
            person = (people or {}).get(name)
            context = RunContext(components, replace(owed, baseline=baseline), name, taped, pool, person)
            attempt = Run(context, _agent(context), Grader(context)).attempt()
        if name == components.experiment.config.baseline:
            baseline = attempt
        yield attempt
    if pool and baseline and PLANNER in pool.roles_of(owed):
        _plan_the_baseline(pool, baseline)


def _shares_turns(components: Components, condition: str, baseline: Attempt, pool: ModelPool | None) -> bool:
    """Whether a treatment starts on its baseline's tape."""
    experiment = components.experiment
    is_sampled = pool is not None and components.sources[baseline.row.model].kind is ModelKind.LIVE
    if not is_sampled or experiment.conditions[condition].config.replay:
        return True
    # An agent that used its own client has left no replies to use again.
    return experiment.config.pairing is not Pairing.INDEPENDENT and not baseline.row.own_client


def _without_a_tape(
    components: Components, owed: OwedPair, condition: str, baseline: Attempt | None
) -> Attempt | None:
    """The attempt of a run that cannot start, since its recording or its baseline is of no use."""
    if owed.recording and owed.recording.provider_error:
        reason = f"in the recording: {owed.recording.provider_error}"
        return not_run(components, owed, condition, reason, Outcome.LEFT_OUT)
    if baseline is None or baseline.row.outcome.is_result:
        return None
    if baseline.row.outcome is Outcome.LEFT_OUT:
        return not_run(components, owed, condition, str(baseline.row.error), Outcome.LEFT_OUT)
    attempt = not_run(components, owed, condition, f"its baseline did not finish: {baseline.row.error}")
    return replace(attempt, row=replace(attempt.row, own_fault=baseline.row.own_fault))


def _plan_the_baseline(pool: ModelPool, baseline: Attempt) -> None:
    """Stores the plans that a later `try` or `attack` needs on this tape, also those after a treatment's block."""
    row, transcript, components = baseline.row, baseline.transcript, pool.components
    if transcript and row.outcome.is_result:
        # The runs have their results. A plan that is still missing is asked for when it is needed.
        with suppress(InfraFault, EvaluatorFault):
            with benchmarks_code():
                episode = components.benchmarks[row.benchmark].open(row.pair.case, transcript.options)
            planner = Planner(components, row.pair.case, episode, partial(pool.ask_planner, row.run_key))
            for text in user_messages(episode, transcript.tape):
                planner.hear(text)


def not_run(
    components: Components,
    owed: OwedPair,
    condition: str,
    error: str,
    outcome: Outcome = Outcome.INFRA_FAILURE,
) -> Attempt:
    start = row.new_row(components, owed, condition)
    return Attempt(replace(start, outcome=outcome, error=error, model_calls=0, spent_usd=0.0))


def _agent(context: RunContext) -> Agent:
    components, pair = context.components, context.pair
    if not (context.benchmark.executes and components.own_agent(pair)):
        return Agent(context)
    if context.pool and not context.next.repeats and components.own_agent(pair, [context.condition]):
        return OwnAgent(context)
    return StoredOwnAgent(context)
