"""Whether the rows can be trusted: parted and left-out pairs, the gates, the batches, and agreement with recordings."""

from collections.abc import Sequence

import pandas as pd

from pairbench.analysis.batches import batches
from pairbench.analysis.formats import dollars
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Line, Table, counts, figure, label, tally
from pairbench.analysis.verify.agreement import Agreement
from pairbench.analysis.verify.gates import QualityGate
from pairbench.store.ledger import Ledger


def parted(pairs: Pairs) -> Table:
    masks = {"pairs": None, "parted": pairs.flag("parted")}
    return Table(
        "parted",
        "Pairs that parted with no intervention",
        "A tool answered the treatment differently, so the model was asked from there on. These pairs are in the "
        "figures, and their two runs can differ by chance.",
        [tally(group, masks) for group in pairs.treated] if pairs.flag("parted").any() else [],
        counts(masks),
    )


def left_out(runs: pd.DataFrame) -> Table:
    """`runs` are those that have no result and cannot get one."""
    shown = runs[["pair_key", "condition"]].assign(
        parted=runs["parted"].fillna(False), reason=runs["error"].fillna("")
    )
    return Table(
        "left_out",
        "Pairs that are left out",
        "These runs have no result and cannot get one. Their pairs are in no figure of that condition, and none "
        "counts as lost. A verdict lets each go either way.",
        [Line(dict(zip(shown.columns, values, strict=True))) for values in shown.to_numpy()],
        [label(name) for name in shown.columns],
    )


def gate_table(gates: Sequence[QualityGate]) -> Table:
    lines = [
        Line(
            {
                "gate": gate.name,
                "result": gate.result,
                "offenders": len(gate.offenders),
                "first": next(iter(gate.offenders), None),
            }
        )
        for gate in gates
    ]
    columns = [label("gate"), label("result"), figure("offenders"), label("first", "such as")]
    return Table("gates", "Quality gates", "What must hold before the figures are used.", lines, columns)


def batch_table(ledger: Ledger) -> Table:
    lines = [
        Line(
            {
                "batch": batch.name,
                "state": batch.state,
                "keys": batch.keys,
                "valid": batch.valid,
                "infra_failure": batch.failed,
                "left_out": batch.left_out,
                "owed": batch.pending,
                "spent_usd": batch.spent,
            }
        )
        for batch in batches(ledger)
    ]
    return Table(
        "batches",
        "Batch lineage",
        "Attempts that failed for infrastructure stay in provenance, and are in no figure.",
        lines,
        [
            label("batch"),
            label("state"),
            *counts(["keys", "valid", "infra_failure", "left_out", "owed"]),
            figure("spent_usd", dollars, "spent"),
        ],
    )


def disagreement_table(found: Sequence[Agreement]) -> Table:
    return Table(
        "disagreements",
        "Replayed scores that differ from the recorded ones",
        "Every figure uses the replayed score.",
        [Line({"run_key": key, "difference": what}) for one in found for key, what in one.differing.items()],
        [label("run_key"), label("difference")],
    )
