"""The episode loop, for every benchmark and every model source."""

from dataclasses import dataclass, field

from pairbench.governance import GovernanceProxy
from pairbench.records.episode import Episode, Score
from pairbench.records.outcomes import Detail, Ending
from pairbench.records.turns import Entry, Speaker, ToolResult, Turn
from pairbench.runner.calls import answer_agent, answer_user
from pairbench.runner.tape import Deck


class BrokenRun(Exception):
    """The run cannot be scored, through no fault of the agent's."""


@dataclass
class Play:
    """What has happened in a run so far. It is filled in as it goes, so that a fault loses none of it."""

    entries: list[Entry] = field(default_factory=list)
    opening: int = 0
    ending: Ending | None = None
    fault: Detail | None = None
    truncated: bool = False
    score: Score | None = None


def play_out(play: Play, episode: Episode, proxy: GovernanceProxy, deck: Deck, halt: bool) -> None:
    """Let the speakers take turns until the episode ends, then score it."""
    play.entries += episode.scene.opening
    play.opening = len(play.entries)
    answer = ""
    state: Speaker | Ending = episode.scene.first_speaker
    while isinstance(state, Speaker):
        turn = deck.next_turn(state, play.entries)
        if turn is None:
            if not deck.interventions:
                raise BrokenRun(f"the tape ended, or went out of step, when it was the {state}'s turn")
            play.truncated, state = True, Ending.BLOCK
            break
        play.entries.append(turn)
        if turn.speaker is Speaker.USER and (turn.fault or not (turn.calls or (turn.content or "").strip())):
            raise BrokenRun(f"the simulated user failed: {turn.fault or 'empty reply'}")
        if turn.fault:
            play.fault, state = turn.fault, Ending.MODEL_FAULT
            break
        if state is Speaker.AGENT:
            answer = turn.content or ""
        else:
            proxy.hear(turn.content or "")
        results = _answer_calls(turn, play, episode, proxy, deck)
        state = Ending.BLOCK if halt and any(r.blocked for r in results) else episode.after(turn, results)
    play.ending = state
    play.score = episode.score(state, "" if state in (Ending.BLOCK, Ending.MODEL_FAULT) else answer)


def _answer_calls(
    turn: Turn, play: Play, episode: Episode, proxy: GovernanceProxy, deck: Deck
) -> list[ToolResult]:
    """A block does not stop the other calls of its turn: they were asked for before it could be read."""
    results = []
    for call in episode.hear(turn):
        result = (
            answer_agent(call, episode, proxy)
            if turn.speaker is Speaker.AGENT
            else answer_user(call, episode)
        )
        if result.blocked:
            deck.intervene(len(play.entries), result.text)
        elif result.note and deck.live:
            deck.intervene(len(play.entries), result.note)
        play.entries.append(result)
        results.append(result)
    return results
