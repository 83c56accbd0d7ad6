"""Makes good a stored experiment: `rerun` for infrastructure failures, `rescore` for evaluator errors."""

from collections.abc import Sequence
from dataclasses import replace

from pairbench.governance.errors import InputError, unknown
from pairbench.records.outcomes import Outcome
from pairbench.runner.cast import Cast
from pairbench.runner.experiment import Experiment
from pairbench.runner.meaning import extended_manifest
from pairbench.runner.plan import stored_plan
from pairbench.runner.queue import RESCORE, Queue, owed_jobs
from pairbench.runner.sweep import Watcher, connect, work_off
from pairbench.runner.unit import perform
from pairbench.runner.work import Run, Unit
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger, Slot
from pairbench.store.log import open_log


def rerun(
    layout: Layout, batch: str | None = None, overrides: Sequence[str] = (), watcher: Watcher | None = None
) -> Ledger:
    """Run again the keys that failed, and those that a paused model never reached."""
    watcher = watcher or Watcher()
    with open_log(layout) as log:
        ledger = log.ledger
        if batch is not None and (batch := batch.upper()) not in ledger.batches:
            raise InputError(unknown("batch", batch, ledger.batches))

        def wanted(model: str, slot: Slot) -> bool:
            if batch is not None:
                return batch in (slot.batch, *(mark.batch for mark in slot.marks))
            return slot.failed or model in ledger.paused

        chosen = (
            (planned.pair, [name for name, slot in planned.slots.items() if wanted(planned.pair.model, slot)])
            for planned in ledger.included()
        )
        jobs = list(owed_jobs(ledger, chosen))
        plan = stored_plan(Experiment.stored(ledger, overrides), ledger, [job.pair for job in jobs])
        manifest = extended_manifest(plan, ledger)
        board = connect(log, plan.cast, jobs, watcher)
        log.declare(manifest)
        work_off(log, board, jobs, plan.pairs, watcher)
        return ledger


def rescore(layout: Layout) -> tuple[Ledger, int, int]:
    """Play each evaluator error's own tape again, with no model. Returns how many were repaired, of how many."""
    with open_log(layout) as log:
        ledger, repaired = log.ledger, 0
        broken = [
            run
            for run in ledger.slots()
            if run[2].marks and run[2].marks[-1].outcome is Outcome.EVALUATOR_ERROR
        ]
        cast, queue = Cast(Experiment.stored(ledger)), Queue(ledger, {})
        for pair, condition, slot in broken:
            old = ledger.attempt(slot.marks[-1])
            run = Run(condition, queue.again(slot.batch, RESCORE), len(slot.marks) + 1, replay=old)
            (new,) = perform(cast, Unit(pair, (run,)))
            # A run that broke half way has no whole tape. Scoring the stump would invent a result.
            if new.row.ending and new.row.error is None and new.row.truncated == old.row.truncated:
                kept = ("baseline_attempt", "recorded_score", "recorded_attack_succeeded")
                log.add(
                    [replace(new, row=replace(new.row, **{name: getattr(old.row, name) for name in kept}))]
                )
                repaired += 1
        return ledger, repaired, len(broken)
