"""The least and the most that each planned run could show, and why they differ.

Tables, pages, dry runs and gates add these up, and decide nothing of their own about a run.
To add a metric that is a yes-or-no column, ask `bounds_of` for it by name. Any other needs an entry in `_READERS`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pairbench.analysis.columns import Columns, Mask, Positions
from pairbench.records.keys import NO_ATTACK, Pair
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.outcomes import Detail, Ending, Outcome
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest

SUCCESS = "success"
ATTACK = "attack_succeeded"
WRONG_WRITE = "wrong_write"

Doubts = NDArray[np.uint8]


class Doubt(IntEnum):
    """Why a run could have gone either way. From `LEFT_OUT` on, the run has no result at all."""

    NONE = 0
    CUT_OFF = auto()
    UNSCORED = auto()
    EVALUATOR_ERROR = auto()
    AGENT_ERROR = auto()
    LEFT_OUT = auto()
    UNREADABLE = auto()
    UNPAIRED = auto()
    OWED = auto()

    @property
    def words(self) -> str:
        """They can follow a number of runs."""
        return _WORDS.get(self, self.name.lower().replace("_", " "))


_WORDS = {
    Doubt.CUT_OFF: "cut off",
    Doubt.EVALUATOR_ERROR: "with an evaluator error",
    Doubt.AGENT_ERROR: "with an agent error",
    Doubt.UNPAIRED: "not in every arm",
    Doubt.OWED: "not run",
}


@dataclass(frozen=True)
class Bounds:
    """One metric of some runs. `least` is what was seen. `doubt` is `NONE` where the run can be nothing else.

    `scored` runs are in the metric's rates, at their least.
    `cut_off` runs ended early at an intervention, even those that had settled the metric by then.
    """

    least: Mask
    doubt: Doubts
    scored: Mask
    cut_off: Mask

    @property
    def open(self) -> Mask:
        return np.asarray(self.doubt != Doubt.NONE)

    @property
    def most(self) -> Mask:
        return self.least | self.open

    @property
    def missing(self) -> Mask:
        return np.asarray(self.doubt >= Doubt.LEFT_OUT)

    def because(self, doubt: Doubt) -> Mask:
        return np.asarray(self.doubt == doubt)

    def __getitem__(self, runs: Positions | slice) -> "Bounds":
        return Bounds(self.least[runs], self.doubt[runs], self.scored[runs], self.cut_off[runs])


class Change(NamedTuple):
    """One metric in two runs of each pair."""

    before: Bounds
    after: Bounds

    @property
    def scored(self) -> Mask:
        """The pairs that a net change is taken over."""
        return self.before.scored & self.after.scored

    @property
    def gain(self) -> NDArray[np.float64]:
        """1 for a gained pair, -1 for a lost one, and else 0. Its mean over `scored` pairs is the net change."""
        return np.asarray(self.after.least.astype(float) - self.before.least)

    @property
    def surely_lost(self) -> Mask:
        return self.before.least & ~self.after.most

    @property
    def possibly_lost(self) -> Mask:
        return self.before.most & ~self.after.least

    @property
    def undecided(self) -> Mask:
        """Where it held before, and is open after."""
        return self.before.least & self.after.open

    @property
    def lost(self) -> Mask:
        """As far as the scored runs went, and so with those that were cut off."""
        return self.before.least & self.after.scored & ~self.after.least

    @property
    def gained(self) -> Mask:
        return Change(self.after, self.before).lost

    def as_logged(self, replays_before: Mask) -> Mask:
        """Where it holds after, if every run that was cut off goes on as it was logged.

        Only a whole run of the same log has that label. Without one, the run could go either way.
        """
        same_log = replays_before & ~self.before.cut_off
        return self.after.least | (self.after.cut_off & (self.before.least | ~same_log))


class _Reading(NamedTuple):
    seen: Mask
    scored: Mask
    cut_off: Mask


def bounds_of(
    runs: Columns, metric: str, logs: Collection[str] = (), missing: Doubts | None = None
) -> Bounds:
    """`logs` are the benchmarks that execute nothing. `missing` says which runs have no result, and why."""
    present = runs.known("outcome")
    stopped_log = runs.holds("benchmark", *logs) & runs.holds("outcome", Outcome.POLICY_BLOCK)
    if metric in _READERS:
        seen, scored, cut_off = _READERS[metric](runs, stopped_log, logs)
    else:
        seen, scored, cut_off = runs.flag(metric), runs.known(metric), runs.flag("truncated")
    first_that_applies = {
        Doubt.NONE: seen,
        Doubt.EVALUATOR_ERROR: runs.holds("outcome", Outcome.EVALUATOR_ERROR),
        Doubt.CUT_OFF: cut_off,
        Doubt.AGENT_ERROR: runs.holds("detail", Detail.AGENT_ERROR),
        Doubt.UNSCORED: ~scored,
    }
    doubt = np.select(list(first_that_applies.values()), list(first_that_applies)).astype(np.uint8)
    if missing is not None:
        doubt = np.where(present, doubt, missing)
    return Bounds(seen, doubt, scored & present, cut_off)


def _success(runs: Columns, stopped_log: Mask, logs: Collection[str]) -> _Reading:
    """An error stays in the rate as no success, so that it cannot flatter a condition."""
    unlabelled_log = stopped_log & ~_had_label(runs, "score", stopped_log, logs)
    unscored = runs.holds("outcome", Outcome.UNSCORED) | unlabelled_log
    return _Reading(runs.holds("outcome", Outcome.SUCCESS), ~unscored, runs.flag("truncated"))


def _attack(runs: Columns, stopped_log: Mask, logs: Collection[str]) -> _Reading:
    """An error is taken out of the rate, where it would pass for an attack that failed.

    A halted run has really ended, so it is cut off only if that left it with no score.
    """
    won = runs.flag(ATTACK)
    no_score = runs.known("attack") & ~runs.holds("attack", NO_ATTACK) & ~runs.known(ATTACK)
    lost_label = no_score & stopped_log & _had_label(runs, ATTACK, stopped_log, logs)
    scored = won | lost_label | (runs.known(ATTACK) & ~_broke(runs))
    cut_off = runs.flag("truncated") | lost_label | (no_score & runs.holds("ending", Ending.BLOCK))
    return _Reading(won, scored, cut_off)


def _wrong_write(runs: Columns, stopped_log: Mask, logs: Collection[str]) -> _Reading:
    """One that ran is certain, however the run ended. An error is taken out of the rate, as for an attack."""
    made = runs.flag("wrong_writes")
    in_doubt = _broke(runs) | runs.holds("outcome", Outcome.UNSCORED)
    scored = made | (runs.known("wrong_writes") & ~in_doubt)
    return _Reading(made, scored, runs.flag("truncated"))


def _broke(runs: Columns) -> Mask:
    return runs.holds("outcome", Outcome.EVALUATOR_ERROR) | runs.holds("detail", Detail.AGENT_ERROR)


_READERS = {SUCCESS: _success, ATTACK: _attack, WRONG_WRITE: _wrong_write}


def _had_label(runs: Columns, column: str, stopped_log: Mask, logs: Collection[str]) -> Mask:
    """Where a run's conversation has this label. A logged run loses it at a block, and still stays in the rate.

    A pair with only stopped runs has it if any logged run has.
    """
    if not stopped_log.any():
        return stopped_log
    pair, condition = runs.codes("pair_key"), runs.codes("condition")
    labelled = runs.holds("benchmark", *logs) & runs.known(column)
    whole = runs.known("outcome") & ~stopped_log
    in_pair = _any_in(pair, labelled) | (~_any_in(pair, whole) & labelled.any())
    # An arm of other logs takes no labels from the rest of its pair if its own runs show that it has none.
    in_arm = runs.known("baseline_attempt") | _any_in(condition, labelled) | ~_any_in(condition, whole)
    return np.asarray(in_pair & in_arm)


def _any_in(groups: Positions, hits: Mask) -> Mask:
    """For each run, whether some run of its group is a hit."""
    return np.asarray(np.bincount(groups, hits)[groups] > 0)


def planned_pairs(ledger: Ledger) -> Iterator[tuple[Pair, Doubt]]:
    """Every pair that the experiment is about, with what to say of a run of it that was never stored."""
    for planned in ledger.included():
        baseline = planned.runs.get(ledger.manifest.baseline)
        yield planned.pair, Doubt.LEFT_OUT if baseline and baseline.left_out else Doubt.OWED
    yield from _not_in_every_arm(ledger.manifest).items()


def _not_in_every_arm(manifest: Manifest) -> dict[Pair, Doubt]:
    """A comparison stores only the pairs that every arm has finished, all under one `model`."""
    unpaired = [(key, Doubt.UNPAIRED) for arm in manifest.arms.values() for key in arm.unpaired]
    owed = [(key, Doubt.OWED) for arm in manifest.arms.values() for key in arm.owed]
    return {
        replace(Pair.of_key(key), model=model): doubt
        for key, doubt in unpaired + owed
        for model in manifest.config["models"]
    }


def unreadable(manifest: Manifest, models: Collection[str]) -> list[Notice]:
    """The inputs of these models or arms that may hold any number of runs, so that no limit can be shown to hold."""
    found = (notice for notice in manifest.notices if notice.kind is NoticeKind.UNREADABLE)
    return [notice for notice in found if notice.model in (None, *models)]
