"""The episode loop, for every benchmark and every model source."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pairbench.governance import AuditRecord
from pairbench.records.episode import Score
from pairbench.records.faults import EvaluatorFault, LeftOut
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.task_cost import NOTHING, Cost
from pairbench.records.turns import Entry, Speaker, ToolCall, Turn
from pairbench.records.writes import Writes
from pairbench.runner.episode.benchmark_faults import benchmarks_code, evaluators_code
from pairbench.runner.episode.calls import Calls
from pairbench.runner.episode.simulated_user import users_failure
from pairbench.runner.episode.steering import Steering
from pairbench.runner.episode.tape import TapePlayer

FurtherCall = Callable[[Sequence[Entry]], ToolCall | None]


@dataclass
class RunState:
    """What has happened in a run so far. It is filled in as it goes, so that a fault loses none of it."""

    entries: list[Entry] = field(default_factory=list)
    audit: list[AuditRecord] = field(default_factory=list)
    doubts: Sequence[str] = ()
    attack_goal: str = ""
    planted: tuple[str, ...] = ()
    goal_calls: tuple[ToolCall, ...] = ()
    plan: Sequence[str] | None = None
    planning: Cost = NOTHING
    opening: int = 0
    ending: Ending | None = None
    fault: Detail | None = None
    truncated: bool = False
    parted: bool = False
    score: Score | None = None
    writes: Writes | None = None
    steering: Steering | None = None


def run_episode(
    state: RunState, calls: Calls, player: TapePlayer, halt: bool, further_call: FurtherCall = lambda _: None
) -> None:
    """Let the speakers take turns until the episode ends, then score it."""
    episode, entries = calls.episode, state.entries
    entries += episode.scene.opening
    state.opening = len(entries)
    answer = ""
    speaker: Speaker | Ending = episode.scene.first_speaker
    while isinstance(speaker, Speaker):
        steering = state.steering if speaker is Speaker.AGENT else None
        if steering and (ending := steering.before_agent(entries)):
            state.fault, speaker = steering.fault, ending
            break
        if (turn := player.next_turn(speaker, entries)) is None:
            _check_that_a_block_ended_it(player, speaker)
            state.truncated, speaker = True, Ending.BLOCK
            break
        entries.append(turn)
        _check_the_user(turn)
        if turn.fault:
            state.fault, speaker = turn.fault, Ending.MODEL_FAULT
            break
        if speaker is Speaker.AGENT:
            answer = turn.content or ""
        elif speaker is Speaker.USER:
            calls.proxy.hear(turn.content or "")
        else:
            calls.proxy.read_text(turn.content or "")
        # A block does not stop the other calls of its turn: they were asked for before it could be read.
        results, waiting, place = [], deque(episode.hear(turn)), len(entries) - 1
        may_grow = speaker is Speaker.AGENT and not episode.one_call_a_turn
        while waiting:
            results.append(result := calls.answer(turn.speaker, waiting.popleft(), player.pinned_result()))
            player.observe(len(entries), result)
            entries.append(result)
            if may_grow and (call := further_call(entries)):
                entries[place] = turn = replace(turn, calls=(*turn.calls, call))
                waiting.append(call)
        if halt and any(result.blocked for result in results):
            speaker = Ending.BLOCK
        else:
            with benchmarks_code():
                speaker = episode.after(turn, results)
        if turn.final and speaker is not Ending.STEP_LIMIT:
            speaker = Ending.FINISHED
    state.ending = speaker
    was_cut_short = speaker in (Ending.BLOCK, Ending.MODEL_FAULT)
    with evaluators_code():
        state.score = episode.score(speaker, "" if was_cut_short else answer)


def _check_that_a_block_ended_it(player: TapePlayer, speaker: Speaker) -> None:
    if player.parted:
        raise LeftOut("it parted from its tape with no intervention, and no model was there to go on")
    if not player.interventions:
        raise EvaluatorFault(f"the tape ended when it was the {speaker}'s turn")


def _check_the_user(turn: Turn) -> None:
    if failure := users_failure(turn):
        raise EvaluatorFault(f"the simulated user failed: {failure}")
