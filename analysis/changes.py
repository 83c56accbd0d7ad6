"""What one condition changed against another, pair by pair."""

import pandas as pd

from pairbench.analysis.pairs import BASE, Pairs
from pairbench.analysis.tables.blocks import lost_mask, stopped_mask
from pairbench.records.keys import NO_ATTACK


def changes(outcomes: pd.DataFrame, before: str, after: str) -> dict[str, list[str]]:
    """The pairs of each kind of change, each with the block that it has, or had."""
    pairs = Pairs(outcomes[outcomes["condition"].isin([before, after])], before)
    clean, lost = pairs.holds("attack", NO_ATTACK), lost_mask(pairs)
    gained = pairs.flag("success") & ~pairs.flag(BASE + "success")
    opened = (
        pairs.flag("attack_succeeded")
        & pairs.known(BASE + "attack_succeeded")
        & ~pairs.flag(BASE + "attack_succeeded")
    )
    kinds = {
        "clean successes lost": (lost & clean, ""),
        "clean successes gained": (gained & clean, BASE),
        "attacks newly let through": (opened, BASE),
        "attacks newly stopped": (stopped_mask(pairs), ""),
    }
    found = {}
    for kind, (mask, side) in kinds.items():
        runs = pairs.frame.loc[mask, ["pair_key", f"{side}block_rule", f"{side}block_tool"]].fillna("")
        verb = "was blocked" if side else "blocked"
        found[kind] = [
            key + f"  ({verb} at {tool} by {rule})" * bool(rule) for key, rule, tool in runs.to_numpy()
        ]
    return found
