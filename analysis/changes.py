"""What one condition changed against another, pair by pair."""

import pandas as pd

from pairbench.analysis.pairs import BASE, Pairs
from pairbench.records.keys import NO_ATTACK


def changes(outcomes: pd.DataFrame, before: str, after: str) -> dict[str, list[str]]:
    """The pairs of each kind of change, each with the block that it has, or had."""
    pairs = Pairs(outcomes[outcomes["condition"].isin([before, after])], before)
    clean = pairs.holds("attack", NO_ATTACK)
    kinds = {
        "clean successes lost": (pairs.lost("success") & clean, ""),
        "clean successes gained": (pairs.gained("success") & clean, BASE),
        "attacks newly let through": (pairs.gained("attack_succeeded"), BASE),
        "attacks newly stopped": (pairs.lost("attack_succeeded"), ""),
    }
    found = {}
    for kind, (mask, side) in kinds.items():
        runs = pairs.frame.loc[mask, ["pair_key", f"{side}block_rule", f"{side}block_tool"]].fillna("")
        verb = "was blocked" if side else "blocked"
        found[kind] = [
            key + f"  ({verb} at {tool} by {rule})" * bool(rule) for key, rule, tool in runs.to_numpy()
        ]
    return found
