"""Completes a stored experiment: `rerun` for infrastructure failures, `rescore` for evaluator errors."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pairbench.inputs.errors import InputError, unknown
from pairbench.records.keys import Pair
from pairbench.records.outcomes import Outcome
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.episode.replay import replay
from pairbench.runner.episode.stored_writes import judge_stored_writes
from pairbench.runner.planning.inputs import refuse_changed_inputs
from pairbench.runner.planning.owed import Loader
from pairbench.runner.planning.plan import Plan, stored_plan, warn_of_edits, warn_of_replay
from pairbench.store.ledger import RESCORE, Ledger
from pairbench.store.log import Log
from pairbench.store.shipped_changes import shipped_changes
from pairbench.store.status import RunStatus
from pairbench.store.writes import unjudged


def rerun_plan(
    ledger: Ledger, batch: str | None, overrides: Sequence[str], warn: Callable[[str], None]
) -> Plan:
    """The runs that failed or lost their baseline, and those that a paused model or a `try` left."""
    if batch is not None and (batch := batch.upper()) not in ledger.batches:
        raise InputError(unknown("batch", batch, ledger.batches))

    conditions: dict[Pair, tuple[str, ...]] = {}

    def wanted(pair: Pair, condition: str, status: RunStatus) -> bool:
        if batch is not None:
            return batch in (status.batch, *(ref.batch for ref in status.attempts))
        if status.history or pair.model in ledger.paused:
            return True
        # A tried condition must not start a baseline that the sweep has not come to.
        has_tape = pair in conditions or not ledger.owed(pair, [ledger.manifest.baseline])
        return has_tape and ledger.manifest.is_tried(condition)

    for pair, condition, status in ledger.runs():
        if status.is_owed and wanted(pair, condition, status):
            conditions[pair] = (*conditions.get(pair, ()), condition)
    if not conditions:
        where = f"batch {batch}" if batch else ledger.layout.name
        warn(f"{where} has no failed run to run again")
    experiment = Experiment.stored(ledger, overrides)
    warn_of_edits(experiment, warn)
    return stored_plan(experiment, ledger, conditions)


def rescore(log: Log, warn: Callable[[str], None]) -> tuple[int, int]:
    """Play each evaluator error's own tape again, with no model. Returns how many were repaired, of how many."""
    ledger, repaired = log.ledger, 0
    broken = [
        (condition, status)
        for _, condition, status in ledger.runs()
        if status.outcome is Outcome.EVALUATOR_ERROR
    ]
    components, loader = Components(Experiment.stored(ledger)), Loader(ledger, {})
    if broken or any(unjudged(ledger)):
        for condition, _ in broken:
            components.defences(condition)
        refuse_changed_inputs(components, ledger)
    if broken:
        warn_of_replay(components, warn)
    for message in shipped_changes(ledger.manifest):
        warn(message)
    for _, status in broken:
        old = ledger.attempt(status.attempts[-1])
        new = replay(components, old)
        # A run that broke half way has no whole tape. Scoring its start would invent a result.
        if new.row.ending and new.row.error is None and new.row.truncated == old.row.truncated:
            batch = loader.repeat_name(status.batch, RESCORE)
            row = replace(
                new.row, batch=batch, attempt=status.next_number, baseline_attempt=old.row.baseline_attempt
            )
            log.add([replace(new, row=row, opened=old.opened | new.opened)])
            repaired += 1
        elif new.traceback:
            log.note_error(new)
    judge_stored_writes(ledger, own_python=True)
    ledger.later_writes.save()
    return repaired, len(broken)
