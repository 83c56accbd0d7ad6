"""One attempt at one run: its tapes, its proxy and its approver, played out and turned into a row."""

import time
from collections.abc import Sequence
from typing import Any

from pairbench.governance import Approval, Approver, AuditRecord, GovernanceProxy
from pairbench.governance.tools import Catalogue
from pairbench.records.episode import Episode
from pairbench.records.faults import InfraFault
from pairbench.records.outcomes import Ending, ModelKind, Outcome
from pairbench.records.rows import Attempt, Transcript
from pairbench.records.source import Cue, Request
from pairbench.records.turns import Entry, Speaker, Turn
from pairbench.runner import judge
from pairbench.runner.cast import Cast
from pairbench.runner.conditions import ApproverName, OnBlock
from pairbench.runner.free_tasks import passes_for_free
from pairbench.runner.loop import Play, play_out
from pairbench.runner.outcome import governance_columns, path_columns, usage_columns, verdict
from pairbench.runner.people import for_a_person
from pairbench.runner.recovery import recovery_columns
from pairbench.runner.seats import JUDGE
from pairbench.runner.simulated_approver import OracleApprover
from pairbench.runner.switchboard import Spot, Switchboard
from pairbench.runner.tape import Deck
from pairbench.runner.work import Run, Unit, row_of


class Performance:
    episode: Episode

    def __init__(
        self, cast: Cast, unit: Unit, run: Run, baseline: Attempt | None, board: Switchboard | None
    ) -> None:
        self.cast, self.unit, self.run, self.baseline, self.board = cast, unit, run, baseline, board
        self.benchmark = cast.benchmarks[unit.pair.case.benchmark]
        self.source = cast.sources[unit.pair.model]
        self.condition = cast.experiment.conditions[run.condition]
        self.seats = cast.live_seats(unit.pair, [run.condition])
        self.audit: list[AuditRecord] = []
        self.paid = list(run.unclaimed)
        self.waited = 0.0
        self.options = self.source.options()
        tapes = []
        if (earlier := run.replay or baseline) and earlier.transcript:
            self.options = earlier.transcript.options
            tapes.append(earlier.transcript.tape)
        if unit.recording:
            self.options = unit.recording.options
            tapes.append(unit.recording.tape)
        self.deck = Deck(
            [*(dict(enumerate(tape)) for tape in tapes), run.resume], self._ask, bool(self.seats)
        )
        self.play = Play()

    def attempt(self, person: Approver | None) -> Attempt:
        play, started = self.play, time.perf_counter()
        catalogue = self.benchmark.catalogue(self.unit.pair.case.suite)
        try:
            self.episode = self.benchmark.open(self.unit.pair.case, self.options)
            play_out(
                play,
                self.episode,
                self._proxy(catalogue, person),
                self.deck,
                self.condition.config.on_block is OnBlock.HALT,
            )
            fields = verdict(play, self.audit, self.episode.scene.key)
            fields |= path_columns(play, self.episode, catalogue) | self._judgement()
        except InfraFault as fault:
            fields = {"outcome": Outcome.INFRA_FAILURE, "error": str(fault)}
        except Exception as error:
            outcome = Outcome.INFRA_FAILURE if isinstance(error, MemoryError) else Outcome.EVALUATOR_ERROR
            fields = {"outcome": outcome, "error": f"{type(error).__name__}: {error}"[:1000]}
        transcript = Transcript(tuple(play.entries), play.opening, self.options)
        fields |= usage_columns(transcript.tape, self.paid, time.perf_counter() - started - self.waited)
        fields |= governance_columns(self.audit) | recovery_columns(play.entries, self.audit, catalogue)
        fields |= {"ending": play.ending, "truncated": play.truncated, **self._lineage()}
        fields["passes_for_free"] = passes_for_free(self.benchmark, self.unit.pair.case)
        return Attempt(row_of(self.cast, self.unit, self.run, fields), tuple(self.audit), transcript)

    def _judgement(self) -> dict[str, Any]:
        """A run that is its baseline over again shares its grade, so that the judge's noise parts no pair."""
        if (
            self.baseline
            and self.baseline.row.judged_by
            and not (self.deck.interventions or self.baseline.row.blocked)
        ):
            return {name: getattr(self.baseline.row, name) for name in judge.COLUMNS}
        wanted = JUDGE in self.cast.seats_for(self.unit.pair, [self.run.condition])
        if not (wanted and self.board) or self.play.ending is Ending.BLOCK:
            return {}
        request = judge.judge_request(self.episode.scene.key, self.play.entries)
        return judge.judge_columns(self._call(self.board, JUDGE, request, None), JUDGE)

    def _call(self, board: Switchboard, seat: str, request: Request, position: int | None) -> Turn:
        asked = time.perf_counter()
        try:
            return board.ask(
                seat,
                request,
                Spot(self.unit.pair.run_key(self.run.condition), position, self.deck.interventions),
            )
        finally:
            self.waited += time.perf_counter() - asked

    def _lineage(self) -> dict[str, Any]:
        recording, base = self.unit.recording, self.baseline and self.baseline.row
        return {
            "baseline_attempt": base and base.attempt,
            "recorded_score": recording.score if recording else base and base.recorded_score,
            "recorded_attack_succeeded": recording.attack_succeeded
            if recording
            else base and base.recorded_attack_succeeded,
        }

    def _ask(self, speaker: Speaker, entries: Sequence[Entry]) -> Turn | None:
        pair, deck = self.unit.pair, self.deck
        seat = self.seats.get(speaker)
        # A recording's successor only carries on after an intervention. It never patches a broken tape.
        if not (seat and self.board) or (self.source.kind is ModelKind.RECORDED and not deck.interventions):
            return self.source.speak(Cue(speaker, pair, self.episode, entries))
        request = Request(self.episode.briefing(speaker), tuple(entries), speaker, pair.trial)
        self.paid.append(turn := self._call(self.board, seat, request, deck.position))
        return turn

    def _approver(self, catalogue: Catalogue, person: Approver | None) -> Approver | str:
        config = self.condition.config
        if self.run.replay:
            given = {
                (r.step, r.tool): Approval(r.approval_status, r.approver, r.approval_note)
                for r in self.run.replay.audit
            }
            return lambda request: given[request.step, request.tool]
        if person:
            return lambda request: person(for_a_person(request, self.play.entries, self.audit))
        if config.approver is ApproverName.ORACLE:
            seed = f"{self.cast.experiment.config.seed}:{self.unit.pair.key}"
            return OracleApprover(self.episode.scene.key, catalogue, config, seed)
        return config.approver

    def _proxy(self, catalogue: Catalogue, person: Approver | None) -> GovernanceProxy:
        case, scene = self.unit.pair.case, self.episode.scene
        return GovernanceProxy(
            self.condition.policy(case.benchmark),
            self._approver(catalogue, person),
            tools=catalogue,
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
            enforce=self.condition.config.enforce,
            refusal=self.condition.config.refusal,
        )
