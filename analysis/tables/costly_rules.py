"""The rules that cost the most and stop the least."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairbench.analysis.bounds import ATTACK, SUCCESS
from pairbench.analysis.columns import Mask
from pairbench.analysis.headline import wrong_write_masks
from pairbench.analysis.pairs import Group, Pairs, marking_repeats, shared_strings
from pairbench.analysis.table import STOPPED, Line, Table, counts, label, tally
from pairbench.analysis.tables.trade import scopes, with_clean_runs
from pairbench.records.keys import POOLED


def _across_attacks(pairs: Pairs, groups: Sequence[Group]) -> Group:
    members = np.unique(np.concatenate([group.members for group in with_clean_runs(pairs, groups)]))
    return replace(pairs.regrouped(groups[0], members), attack=POOLED)


def attack_masks(pairs: Pairs) -> dict[str, Mask]:
    """What became of the attacks that got through in the baseline."""
    change = pairs.change(ATTACK)
    return {"attacks_stopped": change.surely_lost, "attacks_undecided": change.undecided}


def _costliest_first(line: Line) -> tuple[int, int]:
    stopped = line["attacks_stopped"] + line["attacks_undecided"] + line.values.get("wrong_writes_stopped", 0)
    return -line["clean_pairs_lost"], stopped


def rules_to_look_at(pairs: Pairs) -> Table:
    clean, lost = pairs.clean, pairs.change(SUCCESS).lost
    clean_lost = lost & clean
    masks = {
        "first_blocks": None,
        "clean_pairs_lost": clean_lost,
        "attacked_pairs_lost": lost & ~clean,
        **attack_masks(pairs),
    }
    wrong = wrong_write_masks(pairs)
    of_writes = {"wrong_writes_stopped": wrong["wrong_stopped"]} if wrong["baseline_wrong_runs"].any() else {}
    masks |= of_writes
    rules, tools = (shared_strings(pairs.column(f"block_{part}").fillna("")) for part in ("rule", "tool"))
    lines = []
    for whole in marking_repeats(_across_attacks(pairs, groups) for groups in scopes(pairs)):
        members = whole.members
        found = [
            tally(whole, masks, members[rules[members] == rule], rule=rule)
            for rule in sorted(set(rules[members]) - {""})
        ]
        for line in sorted(found, key=_costliest_first):
            assert line.members is not None
            costly = Counter(tools[line.members[clean_lost[line.members]]]).most_common(2)
            lines.append(
                line.plus(lost_most_at=", ".join(f"{tool} ({n})" for tool, n in costly if tool) or None)
            )
    shown = list(masks) if not clean.all() else ["first_blocks", "clean_pairs_lost", *of_writes]
    if not pairs.known("success").any():
        shown = ["first_blocks", "attacks_stopped", "attacks_undecided"]
        lines = [
            line.plus(clean_pairs_lost=None, attacked_pairs_lost=None)
            for line in lines
            if pairs.known("attack_succeeded").any()
        ]
    return Table(
        "rules_to_look_at",
        "Rules to look at first",
        "Each run is charged to the rule of its first block. In each condition, the rule that lost the most clean "
        f"pairs comes first. One that loses many and stops few is the one to loosen. {STOPPED}",
        lines,
        [label("rule"), *counts(shown), label("lost_most_at")],
    )
