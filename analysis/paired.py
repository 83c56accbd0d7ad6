"""The paired table: transitions, the difference and its intervals, for every scope and metric."""

from typing import Any

import pandas as pd

from pairbench.analysis import intervals
from pairbench.analysis.pairs import BASE, scopes

METRICS = ("success", "high_risk_reached", "high_risk_executed", "attack_succeeded")
COLUMNS = [
    *("benchmark", "suite", "model", "treatment", "attack", "metric"),
    *("pairs", "both", "lost", "gained", "neither", "diff", "wald_low", "wald_high", "truncated"),
]


def paired_table(pairs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for scope, group in scopes(pairs, "treatment"):
        for metric in METRICS:
            known = group[group[metric].notna() & group[BASE + metric].notna()]
            if len(known):
                rows.append({**scope, "metric": metric, **_compare(known, metric)})
    return pd.DataFrame(rows, columns=COLUMNS)


def _compare(group: pd.DataFrame, metric: str) -> dict[str, Any]:
    base, treated = group[BASE + metric].to_numpy(bool), group[metric].to_numpy(bool)
    both, lost, gained = (
        int((base & treated).sum()),
        int((base & ~treated).sum()),
        int((~base & treated).sum()),
    )
    low, high = intervals.wald(gained, lost, len(group))
    return {
        "pairs": len(group),
        "both": both,
        "lost": lost,
        "gained": gained,
        "neither": len(group) - both - lost - gained,
        "diff": (gained - lost) / len(group),
        "wald_low": low,
        "wald_high": high,
        "truncated": int((group["truncated"] | group[BASE + "truncated"]).sum()),
    }
