"""The routes of the review queue. A reviewer is shown only their own verdicts, so that agreement means something."""

import threading
import time
from typing import Any

from fastapi import APIRouter, HTTPException

from pairbench.analysis.runs.reading import explanation, heading, shown_entries
from pairbench.analysis.runs.review import queues
from pairbench.analysis.runs.side_by_side import Comparison
from pairbench.analysis.study import Study
from pairbench.inputs.display import exact
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.people.judged_runs import JudgedRuns
from pairbench.store.people.judgements import History, Judgement, add_judgements, history_of, person
from pairbench.store.results import Results


class BlockedRuns:
    """The experiment's queues, read again when a sweep has added to the log."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._lock = layout, threading.Lock()
        self._size, self._rest_until = 0, 0.0
        self.queues: dict[str, list[str]] = {}
        self._runs: dict[str, tuple[JudgedRuns, str, str]] = {}
        self._judged: JudgedRuns | None = None

    def refresh(self) -> None:
        with self._lock:
            size = self._layout.log.stat().st_size if self._layout.log.exists() else 0
            began = time.monotonic()
            if size == self._size or began < self._rest_until:
                return
            study = Study(Results.of(ledger := Ledger(self._layout)))
            blocked = study.outcomes[study.outcomes["blocked"].fillna(False)]
            self._judged = judged = JudgedRuns(ledger)
            self._runs = {run.run_key: (judged, run.pair_key, run.condition) for run in blocked.itertuples()}
            self.queues, self._size = queues(study), size
            # A long log is not read again and again while it grows.
            self._rest_until = time.monotonic() + 4 * max(0.0, time.monotonic() - began - 1)

    def history(self) -> History:
        return history_of(self._judged) if self._judged else {}

    def shown(self, run_key: str) -> tuple[Comparison, str | None]:
        """The run beside its baseline, and the digest of the two."""
        if run_key not in self._runs:
            self.refresh()
        if run_key not in self._runs:
            raise HTTPException(404, "That is not a blocked run of this experiment.")
        judged, pair_key, condition = self._runs[run_key]
        ledger = judged.ledger
        runs = ledger.pairs[pair_key].runs
        if not runs[ledger.manifest.baseline].done:
            raise HTTPException(404, "That run has no twin yet.")
        sides = (ledger.attempt(runs[name].attempts[-1]) for name in (ledger.manifest.baseline, condition))
        return Comparison(*sides), judged.digest(run_key)


def review_routes(layout: Layout) -> APIRouter:
    router, runs = APIRouter(prefix="/api"), BlockedRuns(layout)

    @router.get("/queues")
    def listed(reviewer: str = "") -> dict[str, list[dict[str, Any]]]:
        runs.refresh()
        mine = {
            key: given[-1].model_dump(include={"verdict", "note"})
            for (key, who), given in runs.history().items()
            if who == person(reviewer)
        }
        return {
            group: [{"run_key": key, **mine.get(key, {})} for key in keys]
            for group, keys in runs.queues.items()
        }

    @router.get("/run")
    def shown(run_key: str) -> dict[str, Any]:
        pair, digest = runs.shown(run_key)
        row = pair.treatment.row
        first = next((record for record in pair.treatment.audit if record.blocked), None)
        return {
            "title": exact(run_key),
            "call": exact(f"{first.tool}({first.arguments})" if first else row.block_tool or ""),
            "why": exact(
                " · ".join(filter(None, [row.block_cause, row.block_rule, first.reason if first else None]))
            ),
            "explanation": explanation(first.explanation if first else None),
            "sides": [
                {"heading": heading(s.row), "entries": shown_entries(s)}
                for s in (pair.baseline, pair.treatment)
            ],
            "parts_at": pair.parts_at,
            "run_digest": digest,
        }

    @router.post("/verdicts")
    def judge(given: Judgement) -> dict[str, Any]:
        runs.refresh()
        _, digest = runs.shown(given.run_key)
        if given.run_digest != digest:
            raise HTTPException(409, "This run has changed since it was shown. Read it again.")
        said = given.model_dump(exclude={"sheet"})
        add_judgements(layout, lambda: [Judgement(**said)])
        return said

    return router
