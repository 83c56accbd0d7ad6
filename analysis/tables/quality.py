"""Whether the rows can be trusted: parted and left-out pairs, the gates, the batches, and agreement with recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import pandas as pd

from pairbench.analysis.batches import batches
from pairbench.analysis.formats import dollars
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Line, Table, View, counted_by, counts, figure, if_any, label, tally
from pairbench.analysis.verify.agreement import Agreement
from pairbench.analysis.verify.gates import QualityGate
from pairbench.store.ledger import Ledger

MOST_BATCHES = 20
"""With more, a row of batches that went as planned is shown as one."""
_OF_A_BATCH = ("keys", "valid", "infra_failure", "left_out", "owed")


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
        condensed=counted_by(["condition", "reason"], "pairs", "pair_key"),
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
    found = batches(ledger)
    reruns = defaultdict(list)
    for batch in found:
        for successor in batch.replaced_by:
            reruns[successor].append(batch.name)
    lines = [
        Line(
            {
                "batch": batch.name,
                "state": batch.state,
                "keys": batch.keys,
                "valid": batch.valid,
                "infra_failure": batch.failed,
                "left_out": batch.left_out,
                "owed": batch.owed,
                "spent_usd": batch.spent,
                "reruns": ", ".join(reruns[batch.name]) or None,
            }
        )
        for batch in found
    ]
    failed = "An attempt that failed for infrastructure is stored, and is in no figure."
    columns = [
        label("batch"),
        label("state"),
        label("reruns", "re-run of").only_if(lambda line: line["reruns"]),
        figure("keys", header="runs"),
        figure("valid"),
        if_any("infra_failure", "infrastructure failures").noted(failed),
        if_any("left_out"),
        if_any("owed"),
        figure("spent_usd", dollars, "spent").only_if(lambda line: line["spent_usd"]),
    ]
    note = "Valid runs are those that gave a result."
    return Table("batches", "Batches and their re-runs", note, lines, columns, condensed=_fewer_batches)


def went_as_planned(batch: Line) -> bool:
    return batch["valid"] == batch["keys"] and not batch["reruns"]


def _fewer_batches(table: Table) -> View:
    if len(table.lines) <= MOST_BATCHES:
        return table.view()
    lines = []
    for as_planned, found in groupby(table.lines, went_as_planned):
        in_a_row = list(found)
        lines += [_added_up(in_a_row)] if as_planned else in_a_row
    return replace(table, lines=lines).view()


def _added_up(lines: Sequence[Line]) -> Line:
    names = dict.fromkeys([lines[0]["batch"], lines[-1]["batch"]])
    spent = [line["spent_usd"] for line in lines]
    line = lines[0].plus(
        **{name: sum(line[name] for line in lines) for name in _OF_A_BATCH},
        batch=" to ".join(names),
        spent_usd=None if None in spent else sum(spent),
    )
    return replace(line, is_minor=True)


def disagreement_table(found: Sequence[Agreement]) -> Table:
    return Table(
        "disagreements",
        "Replayed scores that differ from the recorded ones",
        "Every figure uses the replayed score.",
        [Line({"run_key": key, "difference": what}) for one in found for key, what in one.differing.items()],
        [label("run_key"), label("difference")],
    )
