"""The review queues, their export to a spreadsheet, and the import of its verdicts."""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd

from pairbench.analysis.columns import BASE
from pairbench.analysis.escaping import to_csv
from pairbench.analysis.study import Study
from pairbench.analysis.tables.blocks.causes import triage_masks
from pairbench.store.people.judged_runs import JudgedRuns
from pairbench.store.people.judgements import history_of, person
from pairbench.store.people.sheet_import import Imported, ImportOptions, import_verdicts
from pairbench.store.people.verdict_sheet import COLUMNS, DIGEST_COLUMNS, RUN_COLUMNS, verdict_digest


def queues(study: Study) -> dict[str, list[str]]:
    """Each triage group's run keys, in a seeded order that runs added later do not disturb."""
    keys = study.pairs.column("run_key")
    treated = ~study.pairs.holds("condition", study.manifest.baseline)

    def lot(key: str) -> bytes:
        return hashlib.sha256(f"{study.manifest.seed}:{key}".encode()).digest()

    found = {
        group: sorted(keys[mask & treated], key=lot) for group, mask in triage_masks(study.pairs).items()
    }
    return {group: runs for group, runs in found.items() if runs}


def export_sheet(study: Study, reviewer: str | None = None) -> str:
    """A row for each verdict, and an empty one for each run with none. With `reviewer`, only theirs."""
    judged = JudgedRuns(study.results.ledger)
    given: dict[str, list[dict[str, Any]]] = {}
    for (key, who), (*_, last) in history_of(judged).items():
        if reviewer is None or who == person(reviewer):
            cells = last.model_dump(mode="json", include={"reviewer", "verdict", "note"})
            given.setdefault(key, []).append({**cells, "verdict_digest": verdict_digest(last)})
    rows = []
    for group, keys in queues(study).items():
        for position, key in enumerate(keys, 1):
            run = {"group": group, "position": position, "run_key": key, "run_digest": judged.digest(key)}
            rows += [run | verdict for verdict in given.get(key, [{"reviewer": reviewer}])]
    sheet = pd.DataFrame(rows, columns=[*COLUMNS, *DIGEST_COLUMNS])
    runs = study.pairs.frame.rename(columns={BASE + "outcome": "baseline_outcome"}).set_index("run_key")
    blocks = (
        study.audit[study.audit["blocked"].to_numpy(bool)].drop_duplicates("run_key").set_index("run_key")
    )
    runs["arguments"] = blocks["arguments"].str.slice(0, 2000)
    sheet = sheet.join(runs[list(RUN_COLUMNS)], on="run_key")
    return to_csv(sheet[[*COLUMNS, *RUN_COLUMNS, *DIGEST_COLUMNS]])


def import_sheet(study: Study, path: Path, options: ImportOptions) -> Imported:
    blocked = {key for keys in queues(study).values() for key in keys}
    return import_verdicts(JudgedRuns(study.results.ledger), blocked, path, options)
