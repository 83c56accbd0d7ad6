"""Plays every stored run again from its own tape, and compares what comes out with what the log says."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from itertools import chain
from math import isclose
from typing import Any

from pairbench.governance import AuditRecord
from pairbench.inputs.errors import InputError
from pairbench.records.faults import LeftOut
from pairbench.records.keys import Pair
from pairbench.records.outcomes import ModelKind, Outcome
from pairbench.records.rows import Attempt, Row, Transcript
from pairbench.records.turns import ToolResult
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.episode.recorded_results import with_doubts
from pairbench.runner.episode.replay import replay_job
from pairbench.runner.executors.processes import run_in_processes
from pairbench.runner.planning.owed import OwedPair
from pairbench.runner.planning.plan import warn_of_replay
from pairbench.store import searches
from pairbench.store.ledger import Ledger
from pairbench.store.status import RunStatus

_CLOCK = {"duration_s", "defence_s", "approval_wait_s", "task_s"}
_SPEND = {"model_calls", "spent_usd", "saved_usd", "cached_tokens", "cache_write_tokens"}
_TASK_COST = {"planner_usd", "task_usd"}
_GRADE = {"judge_score", "judge_reason", "judge_error", "judged_by"}
_SKIPPED = {
    *_CLOCK,
    *_SPEND,
    *_TASK_COST,
    *_GRADE,
    "error",
    "defence_error",
    "explanation",
    "parted",
    "baseline_attempt",
}
_ROW_COLUMNS = [column.name for column in fields(Row) if column.name not in _SKIPPED]
_AUDIT_COLUMNS = [column.name for column in fields(AuditRecord) if column.name not in _SKIPPED]


@dataclass
class Replay:
    """By run key, `differing` has a run's differences, and `unchecked` why it could not be played.

    `left_out` counts the runs that have no result, in the log and on replay. `runs` counts the others.
    """

    runs: int = 0
    left_out: int = 0
    differing: dict[str, list[str]] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)

    not_compared = (
        "times, spend, the judge's grades, the wording of errors and explanations, `parted` and "
        "`baseline_attempt`. The models' turns, the approvers' answers, what a recording read and claimed, and a "
        "log's `approvals_needed` are taken as stored"
    )

    @property
    def passed(self) -> bool:
        return bool(self.runs) and not (self.differing or self.unchecked)


def replay_log(ledger: Ledger, warn: Callable[[str], None]) -> Replay:
    """No model or person is asked, and nothing is written."""
    if ledger.manifest.imported:
        raise InputError(
            f"--replay: the rows of {ledger.layout.name} were imported or taken from other experiments, so there "
            "is nothing to replay here. Run `pairbench verify NAME --replay` on each experiment that made them"
            + (f" ({ledger.manifest.note})" if ledger.manifest.note else "")
        )
    components = Components(Experiment.stored(ledger))
    warn_of_replay(components, warn)
    runs = [(pair, condition, status) for pair, condition, status in ledger.runs() if not status.is_owed]
    ways = [one.run_key for search in searches.current(ledger) for one in search.findings if one.run_key]
    total = len(runs) + len(ways)
    found = Replay()
    playing: dict[str, Attempt] = {}

    def jobs() -> Iterator[OwedPair]:
        for stored in chain(
            _stored_runs(ledger, components, runs, found), _stored_ways(ledger, components, ways, found)
        ):
            playing[stored.row.run_key] = stored
            yield replay_job(stored)

    for attempts in run_in_processes(components, jobs(), total, lambda: False):
        for new in attempts:
            key = new.row.run_key
            old = playing.pop(key)
            was_left_out = old.row.outcome is Outcome.LEFT_OUT
            if was_left_out and _is_left_out_again(old, new, components):
                found.left_out += 1
            elif reason := _why_unplayable(old, new):
                found.unchecked[key] = reason
            elif was_left_out:
                found.differing[key] = [f"it is left out in the log, {new.row.outcome} on replay"]
            elif differences := list(_differences(old, new)):
                found.differing[key] = differences
    found.runs = total - found.left_out
    found.differing = dict(sorted(found.differing.items()))
    found.unchecked = dict(sorted(found.unchecked.items()))
    return found


def _stored_runs(
    ledger: Ledger, components: Components, runs: Iterable[tuple[Pair, str, RunStatus]], found: Replay
) -> Iterator[Attempt]:
    """Those that can be played. The others are noted in `found`."""
    for pair, condition, status in runs:
        with _noting_unchecked(found, pair.run_key(condition)):
            components.defences(condition)
            stored = ledger.attempt(status.attempts[-1])
            if stored.transcript:
                yield stored
            elif not status.done and _never_started(ledger, components, pair, condition):
                found.left_out += 1
            else:
                raise InputError("it has no transcript")


def _stored_ways(
    ledger: Ledger, components: Components, keys: Iterable[str], found: Replay
) -> Iterator[Attempt]:
    for key in keys:
        with _noting_unchecked(found, key):
            if (stored := ledger.way(key)) is None:
                raise InputError("a search names this way, but the log lacks it")
            components.defences(stored.row.condition)
            yield stored


@contextmanager
def _noting_unchecked(found: Replay, key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        found.unchecked[key] = str(error)


def _never_started(ledger: Ledger, components: Components, pair: Pair, condition: str) -> bool:
    """A run is left out unplayed if its baseline is, or if its recording is of a provider's error."""
    if condition != (baseline := ledger.manifest.baseline):
        return not ledger.runs_of(pair)[baseline].done
    recorded = components.sources[pair.model].kind is ModelKind.RECORDED
    return recorded and pair.run_key(condition) not in ledger.transcripts.index().places


def _is_left_out_again(old: Attempt, new: Attempt, components: Components) -> bool:
    if new.row.outcome is Outcome.LEFT_OUT and not new.row.parted:
        return True
    if old.row.parted and new.row.ending is None:
        # Its own tape stops where it parted, before the run's end.
        return len((old.transcript or Transcript()).tape) == len((new.transcript or Transcript()).tape)
    row = new.row
    is_recording = (
        row.model_kind is ModelKind.RECORDED and row.condition == components.experiment.config.baseline
    )
    if not (is_recording and components.benchmarks[row.benchmark].executes):
        return False
    # A doubtful write shows only in the recording's file, which is not read here. Assume that it had one.
    try:
        with_doubts(row, ["supposed"])
    except LeftOut:
        return True
    return False


def _why_unplayable(old: Attempt, new: Attempt) -> str | None:
    then, now = old.transcript or Transcript(), new.transcript or Transcript()
    said = [[(turn.speaker, turn.content, turn.calls) for turn in one.tape] for one in (then, now)]
    if said[0] != said[1]:
        for before, after in zip(then.entries, now.entries, strict=False):
            if isinstance(before, ToolResult) and isinstance(after, ToolResult):
                if before.blocked != after.blocked:
                    # The proxy decides otherwise than the log says, which is a difference.
                    return None
                if before.text != after.text:
                    return f"{before.tool} answers differently now, so the turns after it cannot be played"
    if not new.row.outcome.is_result and not new.row.parted:
        return new.row.error
    if said[0] == said[1]:
        return None
    return "its tape does not fit the prompt, tools or messages of today" if now.entries else new.row.error


def _differences(old: Attempt, new: Attempt) -> Iterator[str]:
    yield from _columns(old.row, new.row, _ROW_COLUMNS)
    if len(old.audit) != len(new.audit):
        yield f"the audit has {len(old.audit)} calls in the log, {len(new.audit)} on replay"
    for before, after in zip(old.audit, new.audit, strict=False):
        yield from (f"audit step {after.step}: {text}" for text in _columns(before, after, _AUDIT_COLUMNS))
    if old.writes and new.writes:
        for was, now in zip(old.writes.calls, new.writes.calls, strict=False):
            yield from (f"write at step {now.step}: {text}" for text in _columns(was, now, ["verdict"]))


def _columns(old: object, new: object, names: list[str]) -> Iterator[str]:
    for name in names:
        if not _same(before := getattr(old, name), after := getattr(new, name)):
            yield f"{name} is {before!s:.80} in the log, {after!s:.80} on replay"


def _same(before: Any, after: Any) -> bool:
    """Python's releases add floats up differently, and the log stores half a surrogate pair as '?'."""
    if isinstance(before, float) and isinstance(after, float):
        return isclose(before, after)
    if isinstance(before, str) and isinstance(after, str):
        return before.encode(errors="replace") == after.encode(errors="replace")
    return bool(before == after)
