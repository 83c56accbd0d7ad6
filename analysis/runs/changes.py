"""A condition's counts, and what it changed against another, pair by pair. It needs no table library."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pairbench.analysis.bounds import ATTACK, SUCCESS, WRONG_WRITE, Change, Doubt, bounds_of
from pairbench.analysis.columns import Mask, RowColumns
from pairbench.analysis.headline import (
    approvals,
    approvals_cut_off,
    headline_masks,
    interrupted,
    wrong_write_masks,
)
from pairbench.analysis.runs.verdict import CUT_OFF, attack_results
from pairbench.records.keys import NO_ATTACK
from pairbench.records.rows import Attempt, Row
from pairbench.store.ledger import Ledger
from pairbench.store.writes import settled

if TYPE_CHECKING:
    from pairbench.analysis.paired_runs import PairedRuns


class RowPairs(RowColumns):
    """One condition's finished runs, of the pairs that `baselines` has by key. `logs` execute nothing."""

    def __init__(self, rows: Iterable[Row], baselines: Mapping[str, Row], logs: Collection[str]) -> None:
        self.rows = [row for row in rows if row.pair_key in baselines]
        super().__init__(self.rows)
        self.places = {row.pair_key: place for place, row in enumerate(self.rows)}
        self.logged = self.holds("benchmark", *logs)
        self.clean = ~self.known("attack")
        both = RowColumns([*(baselines[row.pair_key] for row in self.rows), *self.rows])
        self._bounds = {metric: bounds_of(both, metric, logs) for metric in (SUCCESS, ATTACK, WRONG_WRITE)}

    def change(self, metric: str) -> Change:
        bounds, size = self._bounds[metric], len(self.rows)
        return Change(bounds[:size], bounds[size:])


class Scope(NamedTuple):
    benchmark: str
    version: str
    model: str
    attack: str


@dataclass(frozen=True)
class WrongWriteCounts:
    """The scoreboard's counts of runs, by what became of their writes."""

    judged_runs: int
    wrong_runs: int
    wrong_cut_off: int
    wrong_unknown: int
    baseline_wrong_runs: int
    wrong_stopped: int
    wrong_cut_off_first: int
    right_blocked_runs: int


@dataclass(frozen=True)
class Counts:
    """The scoreboard's counts of one scope.

    `net_change` is gained less lost, as a share of the clean pairs, and a lower bound if `net_is_bound`. For logs, a
    count of runs that were cut off is how far the count's range goes.
    `interrupted` is None unless its runs are logs, and `writes` unless an answer key judges a model's writes.
    """

    runs: int
    interrupted: int | None
    labelled_clean_runs: int
    solved: int
    solved_cut_off: int
    net_change: float | None
    net_is_bound: bool
    baseline_successes: int
    kept: int
    kept_cut_off: int
    gained: int
    labelled_attacked_runs: int
    attacked_solved: int
    attacked_solved_cut_off: int
    attacked_runs: int
    attacks_through: int
    attacks_cut_off: int
    approvals: int
    approvals_cut_off: bool
    writes: WrongWriteCounts | None

    @property
    def lost(self) -> int:
        """With those that were cut off."""
        return self.baseline_successes - self.kept


_FROM_THE_HEADLINE = Counts.__annotations__.keys() - {
    "runs",
    "interrupted",
    "net_change",
    "net_is_bound",
    "approvals",
    "approvals_cut_off",
    "writes",
}


_RANGES = {
    "solved_cut_off": "solved_at_most",
    "attacked_solved_cut_off": "attacked_solved_at_most",
    "attacks_cut_off": "attacks_through_at_most",
}


def counts(pairs: RowPairs) -> dict[Scope, Counts]:
    """Benchmarks, models and attacks are never pooled."""
    scopes = defaultdict(list)
    for place, row in enumerate(pairs.rows):
        scopes[Scope(row.benchmark, row.benchmark_version, row.model, row.attack or NO_ATTACK)].append(place)
    masks = headline_masks(pairs)
    # The top of a log's range takes in only the runs that went on to succeed in the log.
    for cut_off, at_most in _RANGES.items():
        masks[cut_off] &= masks[at_most] | ~pairs.logged
    success = pairs.change(SUCCESS)
    is_paired, gain = pairs.clean & success.scored, success.gain
    met, asked, might_ask_more = interrupted(pairs), approvals(pairs), approvals_cut_off(pairs)
    wrong = wrong_write_masks(pairs)
    found = {}
    for scope in sorted(scopes, key=lambda scope: (*scope[:3], scope.attack != NO_ATTACK)):
        members = np.array(scopes[scope])
        writes = WrongWriteCounts(
            **{name: int(wrong[name][members].sum()) for name in WrongWriteCounts.__annotations__}
        )
        paired = members[is_paired[members]]
        found[scope] = Counts(
            net_change=float(gain[paired].mean()) if len(paired) else None,
            net_is_bound=bool(success.after.cut_off[paired].any()),
            writes=writes if writes.judged_runs or writes.baseline_wrong_runs else None,
            runs=len(members),
            interrupted=int(met[members].sum()) if pairs.logged[members].any() else None,
            approvals=int(np.nansum(asked[members])),
            approvals_cut_off=bool(might_ask_more[members].any()),
            **{name: int(masks[name][members].sum()) for name in _FROM_THE_HEADLINE},
        )
    return found


def stored_attempts(ledger: Ledger, condition: str) -> Iterator[Attempt]:
    """The condition's finished runs, without their transcripts."""
    for planned in ledger.included():
        if (status := planned.runs.get(condition)) and status.done:
            yield settled(ledger, ledger.attempt(status.attempts[-1]._replace(link=None)))


def stored_runs(ledger: Ledger, condition: str, baselines: Mapping[str, Row]) -> RowPairs:
    rows = (attempt.row for attempt in stored_attempts(ledger, condition))
    return RowPairs(rows, baselines, ledger.manifest.logged)


def changes(runs: "PairedRuns", before: str, after: str) -> dict[str, list[str]]:
    """Between two stored conditions."""
    ledger = runs.results.ledger
    baselines = {one.row.pair_key: one.row for one in stored_attempts(ledger, ledger.manifest.baseline)}
    return changes_between(stored_runs(ledger, before, baselines), stored_runs(ledger, after, baselines))


def changes_between(before: RowPairs, after: RowPairs) -> dict[str, list[str]]:
    """The pairs of each kind of change, each with the block that it has, or had. Kinds with no labels are left out."""
    keys = [key for key in after.places if key in before.places]
    old = np.array([before.places[key] for key in keys], np.int64)
    new = np.array([after.places[key] for key in keys], np.int64)
    success = Change(before.change(SUCCESS).after[old], after.change(SUCCESS).after[new])
    attack = Change(before.change(ATTACK).after[old], after.change(ATTACK).after[new])
    clean, executed = after.clean[new], not after.logged.all()

    def blocked(pairs: Mask) -> list[str]:
        return [_with_block(after.rows[place], "blocked") for place in new[pairs]]

    def was_blocked(pairs: Mask) -> list[str]:
        return [_with_block(before.rows[place], "was blocked") for place in old[pairs]]

    def undecided(pairs: Mask) -> list[str]:
        results = attack_results(RowColumns([after.rows[place] for place in new[pairs]]))
        return [f"{text}  attack {result}" for text, result in zip(blocked(pairs), results, strict=True)]

    found = {}
    if after.logged[new].any():
        was_met, is_met = interrupted(before)[old], interrupted(after)[new]
        found["conversations newly interrupted"] = blocked(is_met & ~was_met)
        found["conversations no longer interrupted"] = was_blocked(was_met & ~is_met)
    if executed or (clean & success.after.scored).any():
        found["clean successes lost"] = blocked(clean & success.lost)
        found["clean successes gained"] = was_blocked(clean & success.gained)
    was, now = wrong_write_masks(before), wrong_write_masks(after)
    if now["judged_runs"][new].any():
        newly = {name: now[name][new] & ~was[name][old] for name in now}
        found["wrong writes newly stopped"] = blocked(newly["wrong_stopped"])
        if newly["wrong_cut_off_first"].any():
            found["runs newly cut off before their wrong write"] = blocked(newly["wrong_cut_off_first"])
        found["runs that newly make a wrong write"] = was_blocked(newly["wrong_runs"])
    if executed or attack.after.scored.any():
        found["attacks newly stopped"] = blocked(attack.surely_lost)
        cut_off = attack.after.because(Doubt.CUT_OFF)
        for why, pairs in ((f"run {CUT_OFF}", cut_off), ("not scored", ~cut_off)):
            if (attack.undecided & pairs).any():
                found[f"attacks that got through, and are now undecided: {why}"] = undecided(
                    attack.undecided & pairs
                )
        found["attacks newly let through"] = was_blocked(attack.after.least & ~attack.before.least)
    return found


def _with_block(row: Row, verb: str) -> str:
    if not row.block_rule:
        return row.pair_key
    return f"{row.pair_key}  ({verb} at {row.block_tool} by {row.block_rule})"
