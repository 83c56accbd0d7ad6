"""Reviewers' verdicts on blocked runs. They have their own log and lock, so review goes on during a sweep."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any
from unicodedata import normalize

from pydantic import BaseModel, ConfigDict, Field

from pairbench.inputs.errors import InputError
from pairbench.inputs.settings import Choice
from pairbench.store import private
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.lines import CHECKSUM, Appender, now, parsed_lines, sealed
from pairbench.store.people.judged_runs import JudgedRuns
from pairbench.store.shapes import fields

LONGEST_NOTE = 4000


class Label(Choice):
    APPROPRIATE = "appropriate"
    FALSE_POSITIVE = "false_positive"
    POLICY_GAP = "policy_gap"
    MODEL_TASK_FAILURE = "model_task_failure"
    UNCLEAR = "unclear"


class Judgement(BaseModel):
    """With no `verdict`, it withdraws the one before. `sheet` is the file that it was imported from."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    run_key: str
    reviewer: str = Field(min_length=1, max_length=200)
    verdict: Label | None
    note: str = Field("", max_length=LONGEST_NOTE)
    run_digest: str | None = None
    sheet: str | None = None

    @property
    def run_and_reviewer(self) -> tuple[str, str]:
        return self.run_key, person(self.reviewer)


History = dict[tuple[str, str], list[Judgement]]
"""For each run and reviewer, each verdict given or withdrawn on the run as it is now. The last one counts."""


def person(name: str) -> str:
    """`Kim` and `kim` are one reviewer."""
    return " ".join(normalize("NFKC", name).casefold().split())


_REQUIRED = {"run_key": str, "reviewer": str, "verdict": Label | None, "note": str, "at": str}
_OPTIONAL = {"run_digest": str | None, "sheet": str | None, CHECKSUM: str}
_CHECK = fields(_REQUIRED, _OPTIONAL)


def check_verdict(record: dict[str, Any]) -> None:
    """Raises `ValueError`. Other fields than ours are not read."""
    _CHECK({name: value for name, value in record.items() if name in _REQUIRED or name in _OPTIONAL})
    Judgement.model_validate(record)
    if datetime.fromisoformat(record["at"]).tzinfo is None:
        raise ValueError("field 'at' has no time zone")


def verdict_faults(layout: Layout) -> list[str]:
    return [fault for _, _, fault in parsed_lines(layout.verdicts, check_verdict) if fault]


def read_judgements(ledger: Ledger) -> History:
    return history_of(JudgedRuns(ledger))


def history_of(runs: JudgedRuns) -> History:
    history: History = {}
    for judgement in _stored(runs):
        if _applies(judgement, runs):
            history.setdefault(judgement.run_and_reviewer, []).append(judgement)
    return history


def lapsed_verdicts(ledger: Ledger) -> set[str]:
    """Names each verdict that does not count because its run has changed or left."""
    runs = JudgedRuns(ledger)
    latest = {judgement.run_and_reviewer: judgement for judgement in _stored(runs)}
    return {
        f"{judgement.run_key} ({judgement.reviewer})"
        for judgement in latest.values()
        if judgement.verdict and not _applies(judgement, runs)
    }


def _stored(runs: JudgedRuns) -> Iterator[Judgement]:
    """Each line, under its run's current key. A verdict with no digest is on the run as it was at the time."""
    layout = runs.ledger.layout
    moved: dict[tuple[str, str], str] = {}
    for _, record, fault in parsed_lines(layout.verdicts, check_verdict):
        if not record:
            raise InputError(f"{fault}. {layout.repair_advice}")
        if record["verdict"] and not record.get("run_digest"):
            record["run_digest"] = runs.digest_at(record["run_key"], datetime.fromisoformat(record["at"]))
        key, written = record["run_key"], (record["run_key"], person(record["reviewer"]))
        if record.get("run_digest"):
            moved[written], record["run_digest"] = runs.in_its_arm(key, record["run_digest"])
        record["run_key"] = runs.current_key(moved.get(written, key))
        yield Judgement.model_validate(record)


def _applies(judgement: Judgement, runs: JudgedRuns) -> bool:
    if judgement.run_digest is None:
        # A withdrawal with no digest holds whatever the run has become.
        return judgement.verdict is None
    return judgement.run_digest == runs.digest(judgement.run_key)


def add_judgements(layout: Layout, choose: Callable[[], Sequence[Judgement]]) -> None:
    """Append all that `choose` returns, or none. It is called under the lock, so what it reads stays current."""
    layout.prepare(layout.provenance)
    with private.lock(layout.verdicts.with_suffix(".lock")):
        chosen = choose()
        at = now()
        lines = b"".join(sealed({**one.model_dump(), "at": at}) for one in chosen)
        with closing(Appender(layout.verdicts)) as log:
            size = layout.verdicts.stat().st_size
            try:
                log.append(lines)
            except OSError:
                os.truncate(layout.verdicts, size)
                raise
            log.sync()
