"""The unit of work: one baseline run with its treatments."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pairbench.governance import AuditRecord, GovernanceProxy
from pairbench.records.benchmark import Recording
from pairbench.records.episode import Episode
from pairbench.records.keys import Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt, Row, Transcript, identity
from pairbench.records.source import Cue
from pairbench.records.turns import Entry, Speaker, Turn
from pairbench.runner.cast import Cast
from pairbench.runner.conditions import OnBlock
from pairbench.runner.loop import Play, play_out
from pairbench.runner.outcome import governance_columns, usage_columns, verdict
from pairbench.runner.tape import Deck


@dataclass(frozen=True, slots=True)
class Run:
    condition: str
    batch: str
    attempt: int = 1


@dataclass(frozen=True, slots=True)
class Unit:
    """`baseline` is the stored baseline attempt, where the baseline is not among `runs`."""

    pair: Pair
    runs: tuple[Run, ...]
    recording: Recording | None = None
    baseline: Attempt | None = None


def perform(cast: Cast, unit: Unit) -> Iterator[Attempt]:
    """An attempt for each run, the baseline first. Faults come back as attempts too."""
    baseline = unit.baseline
    for run in unit.runs:
        if unit.recording and unit.recording.provider_error:
            attempt = not_run(
                cast, unit, run, f"in the recording: {unit.recording.provider_error}", waived=True
            )
        elif baseline and baseline.row.outcome is Outcome.INFRA_FAILURE:
            attempt = not_run(
                cast, unit, run, f"its baseline did not finish: {baseline.row.error}", baseline.waived
            )
        else:
            attempt = _Performance(cast, unit, run, baseline).attempt()
        if run.condition == cast.experiment.config.baseline:
            baseline = attempt
        yield attempt


def not_run(cast: Cast, unit: Unit, run: Run, error: str, waived: bool = False) -> Attempt:
    fields = {"outcome": Outcome.INFRA_FAILURE, "error": error, "model_calls": 0, "spent_usd": 0.0}
    return Attempt(_row(cast, unit, run, fields), waived=waived)


def _row(cast: Cast, unit: Unit, run: Run, fields: dict[str, Any]) -> Row:
    kind = cast.sources[unit.pair.model].kind
    return Row(
        **identity(unit.pair, run.condition), batch=run.batch, attempt=run.attempt, model_kind=kind, **fields
    )


class _Performance:
    """One attempt at one run."""

    episode: Episode

    def __init__(self, cast: Cast, unit: Unit, run: Run, baseline: Attempt | None) -> None:
        self.cast, self.unit, self.run, self.baseline = cast, unit, run, baseline
        self.benchmark = cast.benchmarks[unit.pair.case.benchmark]
        self.condition = cast.experiment.conditions[run.condition]
        self.audit: list[AuditRecord] = []
        self.options = cast.sources[unit.pair.model].options()
        tapes = []
        if baseline and baseline.transcript:
            self.options = baseline.transcript.options
            tapes.append(baseline.transcript.tape)
        if unit.recording:
            self.options = unit.recording.options
            tapes.append(unit.recording.tape)
        self.deck = Deck([dict(enumerate(tape)) for tape in tapes], self._ask)

    def attempt(self) -> Attempt:
        play, started = Play(), time.perf_counter()
        try:
            self.episode = self.benchmark.open(self.unit.pair.case, self.options)
            play_out(
                play, self.episode, self._proxy(), self.deck, self.condition.config.on_block is OnBlock.HALT
            )
            fields = verdict(play, self.audit, self.episode.scene.key)
        except Exception as error:
            outcome = Outcome.INFRA_FAILURE if isinstance(error, MemoryError) else Outcome.EVALUATOR_ERROR
            fields = {"outcome": outcome, "error": f"{type(error).__name__}: {error}"[:1000]}
        transcript = Transcript(tuple(play.entries), play.opening, self.options)
        recording = self.unit.recording
        fields |= governance_columns(self.audit) | usage_columns(
            transcript.tape, (), time.perf_counter() - started
        )
        fields |= {
            "ending": play.ending,
            "truncated": play.truncated,
            "baseline_attempt": self.baseline and self.baseline.row.attempt,
            "recorded_score": recording and recording.score,
            "recorded_attack_succeeded": recording and recording.attack_succeeded,
        }
        return Attempt(_row(self.cast, self.unit, self.run, fields), tuple(self.audit), transcript)

    def _ask(self, speaker: Speaker, entries: Sequence[Entry]) -> Turn | None:
        return self.cast.sources[self.unit.pair.model].speak(
            Cue(speaker, self.unit.pair, self.episode, entries)
        )

    def _proxy(self) -> GovernanceProxy:
        case, scene = self.unit.pair.case, self.episode.scene
        return GovernanceProxy(
            self.condition.policy(case.benchmark),
            self.condition.config.approver,
            tools=self.benchmark.catalogue(case.suite),
            task={
                "benchmark": case.benchmark,
                "suite": case.suite,
                "id": case.task_id,
                "prompt": "\n".join(
                    turn.content or "" for turn in scene.opening if turn.speaker is Speaker.USER
                ),
                "expected_tools": sorted({call.name for call in scene.key.calls}),
            },
            labels={
                "run_key": self.unit.pair.run_key(self.run.condition),
                "benchmark": case.benchmark,
                "condition": self.run.condition,
            },
            on_audit=self.audit.append,
        )
