"""What a condition costs and stops, for any of its runs. The scoreboard, the frontier and held-out tasks use it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import BASE, Mask
from pairbench.analysis.headline import approvals_cut_off, headline_masks, wrong_write_masks
from pairbench.analysis.pairs import Group, Level, Pairs, marking_repeats
from pairbench.analysis.stats.clustering import Codes
from pairbench.analysis.table import Line, ends, tally
from pairbench.analysis.tables.cost import task_dollars, task_seconds
from pairbench.analysis.tables.paired import Metric
from pairbench.analysis.tables.shares import ATTACKS, KEPT, SOLVED, SOLVED_UNDER_ATTACK, Share

_SHARES = (SOLVED, SOLVED_UNDER_ATTACK, ATTACKS, KEPT)
_OF_THE_CHANGE = ("diff", "cluster_low", "cluster_high", "bound")
_OF_WRITES = ("wrong_writes_blocked", "right_writes_blocked")
_WRONG_RATES = {"wrong_write_rate": "wrong_runs", "wrong_left_rate": "wrong_left"}


def scopes(pairs: Pairs) -> Iterator[list[Group]]:
    """For each benchmark, model and condition: its clean runs and its runs under each attack."""
    found: dict[tuple[str | None, ...], list[Group]] = defaultdict(list)
    for group in pairs.groups:
        if group.level in (Level.BENCHMARK, Level.MODEL):
            found[group.benchmark, group.version, group.model, group.condition].append(group)
    return iter(found.values())


def with_clean_runs(pairs: Pairs, groups: Sequence[Group]) -> Iterator[Group]:
    """Each attack's group, with the clean runs added. With no attack, the clean group alone.

    Cost and risk must be those of the same models, so a pooled group keeps only the models that have both.
    """
    clean = next((group.members for group in groups if not group.attacked), groups[0].members[:0])
    for group in [group for group in groups if group.attacked] or groups:
        members = group.members
        if both := set(pairs.models[members]) & set(pairs.models[clean]):
            members = np.union1d(members, clean)
            members = members[[model in both for model in pairs.models[members]]]
        yield pairs.regrouped(group, members)


def trade_groups(pairs: Pairs) -> Iterator[Group]:
    """The runs behind each line of the scoreboard, and each point of the frontier."""
    return marking_repeats(group for groups in scopes(pairs) for group in with_clean_runs(pairs, groups))


class Trade:
    """A line has every count of `headline_masks`, each rate with its interval, and the net change in success."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, self.success = pairs, Metric(pairs, SUCCESS)
        self.masks = headline_masks(pairs)
        for share in _SHARES:
            # A log's range already says what its blocked runs might have become.
            self.masks[share.cut_off] = self.masks[share.cut_off] & ~pairs.logged
        self._cut_off = {
            share: pairs.bounds(ATTACK if share is ATTACKS else SUCCESS).cut_off for share in _SHARES
        }
        self._wrong = wrong_write_masks(pairs)
        self._has_key = pairs.known("wrong_writes") | pairs.known(BASE + "wrong_writes")
        self._has_key &= self._wrong["judged_runs"] | self._wrong["wrong_unknown"]
        self._writes = {name: pairs.numbers(name) for name in _OF_WRITES}
        self._asked_more = approvals_cut_off(pairs)
        self._spent = {"dollars_per_task": task_dollars(pairs), "seconds_per_task": task_seconds(pairs)}

    def line(self, group: Group, members: Codes, **values: Any) -> Line:
        masks = {name: mask for name, mask in self.masks.items() if group.logged or "_at_most" not in name}
        line = tally(group, masks, members, **values, is_baseline=group.condition == self.pairs.baseline)
        clean = members[self.pairs.clean[members]]
        for share in _SHARES:
            line = line.plus(**self._share(share, members, group.logged))
        line = line.plus(
            **self._net_change(group, clean),
            **self._approvals(clean),
            **self._spending(clean if len(clean) else members),
        )
        return self._with_wrong_writes(line, group, members)

    def _share(self, share: Share, members: Codes, logged: bool) -> dict[str, Any]:
        runs = members[self.masks[share.total][members]]
        values = self._rate(share.rate, runs, self.masks[share.count])
        values[f"{share.rate}_is_bound"] = bool(self._cut_off[share][runs].any())
        if logged:
            values |= self._rate(f"{share.rate}_at_most", runs, self.masks[f"{share.count}_at_most"])
        return values

    def _rate(self, name: str, runs: Codes, hits: Mask) -> dict[str, Any]:
        """Where the runs have several goals, `NAME_task` is the interval for these goals."""
        if not len(runs):
            return {name: None, **ends(name, (None, None))}
        values, clusters = hits[runs].astype(float), self.pairs.clusters(runs)
        found = {name: float(values.mean()), **ends(name, clusters.rate(values))}
        if clusters.goals:
            found |= ends(f"{name}_task", clusters.for_these_goals().rate(values))
        return found

    def _net_change(self, group: Group, clean: Codes) -> dict[str, Any]:
        paired = None if group.condition == self.pairs.baseline else self.success.line(group, clean)
        return {name: paired[name] if paired else None for name in _OF_THE_CHANGE}

    def _approvals(self, clean: Codes) -> dict[str, Any]:
        name, asked = "approvals_per_task", self.pairs.approvals[clean]
        known = len(clean) and not np.isnan(asked).any()
        return {
            name: float(asked.mean()) if known else None,
            **ends(name, self.pairs.clusters(clean).mean_count(asked) if known else (None, None)),
            f"{name}_is_bound": bool(self._asked_more[clean].any()),
        }

    def _spending(self, runs: Codes) -> dict[str, Any]:
        """One run whose cost is unknown makes the mean unknown."""
        found: dict[str, Any] = {}
        for name, values in self._spent.items():
            known = len(runs) and not np.isnan(values[runs]).any()
            found[name] = float(values[runs].mean()) if known else None
        return found

    def _with_wrong_writes(self, line: Line, group: Group, members: Codes) -> Line:
        """The line lacks these values where no answer key judges a model's writes."""
        line = line.may_lack(*self._wrong, *_OF_WRITES, *_WRONG_RATES)
        if not self._has_key[members].any():
            return line
        values = tally(group, self._wrong, members).values
        judged = members[self._wrong["judged_runs"][members]]
        for name, count in _WRONG_RATES.items():
            values |= self._rate(name, judged, self._wrong[count])
        for name, counts in self._writes.items():
            values[name] = int(np.nansum(counts[members[self._has_key[members]]]))
        values["wrong_left_rate_is_bound"] = bool(values["wrong_cut_off"])
        return replace(line.plus(**values), masks={**line.masks, **self._wrong})
