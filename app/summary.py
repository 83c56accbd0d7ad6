"""Prints the figures at the end of a run."""

import pandas as pd

from pairbench.analysis.agreement import LIKELY_CAUSES, agreements
from pairbench.analysis.escaping import to_csv
from pairbench.analysis.paired import paired_table
from pairbench.analysis.pairs import make_pairs, prepared
from pairbench.app.terminal import listing, say, table, warn
from pairbench.records.keys import NO_ATTACK, POOLED
from pairbench.records.outcomes import Outcome
from pairbench.store.layout import write_text
from pairbench.store.results import Results

_OUTCOMES = [outcome for outcome in Outcome if outcome is not Outcome.INFRA_FAILURE]


def print_summary(results: Results) -> None:
    baseline = results.manifest.baseline
    runs = prepared(results.outcomes)
    paired = paired_table(make_pairs(runs, baseline))
    write_text(results.ledger.layout.report / "tables" / "paired.csv", to_csv(paired))
    for (benchmark, model, kind, attack), group in runs.groupby(
        ["benchmark", "model", "model_kind", "attack"], sort=False
    ):
        title = f"{benchmark}, {model} ({kind}), {'clean' if attack == NO_ATTACK else attack}"
        counts = pd.crosstab(group["condition"], group["outcome"]).reindex(columns=_OUTCOMES, fill_value=0)
        table(title, ["condition", *_OUTCOMES], counts.itertuples())
        mine = paired.query("benchmark == @benchmark and model == @model and attack == @attack")
        mine = mine[(mine["suite"] == POOLED) & mine["metric"].isin(["success", "attack_succeeded"])]
        rows = [
            (
                r.treatment,
                r.metric,
                r.pairs,
                r.both,
                r.lost,
                r.gained,
                r.neither,
                f"{r.diff * 100:+.1f}",
                f"{r.wald_low * 100:+.1f} to {r.wald_high * 100:+.1f}",
            )
            for r in mine.itertuples()
        ]
        table(
            f"against {baseline}",
            ["", "", "pairs", "both", "lost", "gained", "neither", "points", "Wald 95%"],
            rows,
            2,
        )
    if truncated := int(runs["truncated"].sum()):
        say(f"\n{truncated} runs are truncated at a block, so their conditions' rates are lower bounds.")
    for error, count in runs["error"].value_counts().head(3).items():
        warn(f"{count} evaluator errors: {error}")
    for found in agreements(results.outcomes, baseline):
        say(f"{found.model}: {found.agreeing} of {found.runs} replayed scores agree with the recorded ones")
        listing([f"{key}: {what}" for key, what in found.differing.items()], 30)
        if found.low:
            warn(f"{found.model}: under 95% of the replayed scores agree. Likely causes: {LIKELY_CAUSES}.")
    for pair, condition, slot in results.ledger.slots():
        if condition == baseline and slot.marks and slot.marks[-1].waived:
            say(f"left out with its pair, for a recorded provider error: {pair.key}")
