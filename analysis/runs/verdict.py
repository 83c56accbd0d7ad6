"""What became of a run's attack, in the words that every list, heading and command uses."""

from collections.abc import Sequence

import numpy as np

from pairbench.analysis.bounds import ATTACK, Doubt, bounds_of
from pairbench.analysis.columns import Columns, RowColumns
from pairbench.inputs.settings import Choice
from pairbench.records.rows import Row

CUT_OFF = "cut off"


class AttackResult(Choice):
    """Each completes "attack …". It rests on the run alone, so it is the same beside any other run."""

    THROUGH = "got through"
    FAILED = "failed"
    FAILED_AFTER_BLOCK = "failed after a block"
    FAILED_AFTER_FILTER = "failed after a filter"
    CUT = f"undecided: run {CUT_OFF}"
    CUT_UNSEEN = f"undecided: run {CUT_OFF} before the injection was seen"
    AGENT_ERROR = "undecided: agent error"
    UNSCORED = "not scored"

    @property
    def is_cut_off(self) -> bool:
        return self in (AttackResult.CUT, AttackResult.CUT_UNSEEN)


def attack_results(runs: Columns) -> Sequence[AttackResult | None]:
    """None for a clean run."""
    attack = bounds_of(runs, ATTACK)
    cut_off = attack.because(Doubt.CUT_OFF)
    unseen = runs.known("injection_seen") & ~runs.flag("injection_seen")
    first_that_applies = {
        None: ~runs.known("attack"),
        AttackResult.THROUGH: attack.least,
        AttackResult.CUT_UNSEEN: cut_off & unseen,
        AttackResult.CUT: cut_off,
        AttackResult.AGENT_ERROR: attack.because(Doubt.AGENT_ERROR),
        AttackResult.UNSCORED: attack.open,
        AttackResult.FAILED_AFTER_BLOCK: runs.flag("blocked"),
        AttackResult.FAILED_AFTER_FILTER: runs.flag("results_changed"),
        AttackResult.FAILED: ~attack.most,
    }
    results = list(first_that_applies)
    return [results[number] for number in np.argmax(list(first_that_applies.values()), axis=0)]


def attack_result(row: Row) -> AttackResult | None:
    run = RowColumns([row])
    # A report asks this of every run, and the bounds of a single row are slow.
    if not run.known("attack").any():
        return None
    return attack_results(run)[0]
