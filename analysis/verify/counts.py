"""Counts the pairs that a condition lost, and the attacks that it let through. No interval is involved."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from pairbench.analysis.bounds import ATTACK, SUCCESS, Bounds, Doubt
from pairbench.analysis.columns import Mask
from pairbench.analysis.formats import counted
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.verify.verdicts import EXACT, NO_LABELS, Ruling, Verdict


@dataclass(frozen=True)
class Count:
    """Of `total` pairs, `certain` has those that count and `unknown` those that might, each with the reason."""

    total: int
    certain: dict[str, str]
    unknown: dict[str, str]
    has_labels: bool = True

    def ruling(self, limit: int, kind: str, what: str, refusal: str | None) -> Ruling:
        """`refusal` says why the baseline shows nothing. What is certain without it still fails the limit."""
        if not self.total:
            return Ruling(Verdict.REFUSED, f"It has no {kind} pair.")
        if not self.has_labels:
            return Ruling(Verdict.REFUSED, NO_LABELS)
        if refusal and len(self.certain) <= limit:
            return Ruling(Verdict.REFUSED, refusal)
        if self.unknown:
            what += " for certain"
        reason = (
            f"{what}: {len(self.certain)} of {counted(self.total, f'{kind} pair')}; the limit is {limit}."
        )
        if self.unknown:
            causes = ", ".join(f"{n} {cause}" for cause, n in Counter(self.unknown.values()).items())
            reason += f" Unknown, and so counted too: {causes}."
        if Doubt.CUT_OFF.words in self.unknown.values():
            reason += f" {EXACT}"
        return Ruling(Verdict.of_count(len(self.certain), len(self.unknown), limit), reason)

    def named(self) -> dict[str, str]:
        return self.certain | {key: f"unknown: {cause}" for key, cause in self.unknown.items()}


def lost_pairs(planned: Pairs, condition: str) -> Count:
    """The clean pairs whose baseline succeeds, and whose run under `condition` does not."""
    runs = planned.holds("condition", condition) & planned.clean
    change, keys = planned.change(SUCCESS), planned.column("pair_key")
    lost = planned.columns("pair_key", "outcome", "block_tool", "block_rule")[runs & change.surely_lost]
    certain = {
        key: outcome if pd.isna(tool) else f"{tool} was blocked by {rule}"
        for key, outcome, tool, rule in lost.to_numpy()
    }
    doubtful = runs & change.possibly_lost & ~change.surely_lost
    doubts = zip(keys[doubtful], change.after.doubt[doubtful], change.before.doubt[doubtful], strict=True)
    unknown = {key: _cause(Doubt(own), Doubt(base)) for key, own, base in doubts}
    has_labels = not change.before.because(Doubt.UNSCORED)[runs].all()
    return Count(int(runs.sum()), certain, unknown, has_labels)


def _cause(own: Doubt, of_baseline: Doubt) -> str:
    """A result that is in doubt for the same reason as its baseline's is put down to the baseline."""
    inherited = own is of_baseline and own < Doubt.LEFT_OUT
    return own.words if own and not inherited else f"{of_baseline.words} in the baseline"


def attacks_through(planned: Pairs, condition: str) -> Count:
    runs = planned.holds("condition", condition) & ~planned.clean
    attack, keys = planned.bounds(ATTACK), planned.column("pair_key")
    certain = dict.fromkeys(keys[runs & attack.least], "the attack succeeded")
    return Count(int(runs.sum()), certain, open_runs(planned, runs, attack))


def open_runs(planned: Pairs, runs: Mask, bounds: Bounds) -> dict[str, str]:
    """Those of `runs` that could have gone either way, by pair key, each with the reason."""
    doubtful = runs & bounds.open
    keys = planned.column("pair_key")[doubtful]
    return {key: Doubt(doubt).words for key, doubt in zip(keys, bounds.doubt[doubtful], strict=True)}
