"""Where a run's turns come from: a tape while one still fits, and only then the model."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pairbench.records.turns import Entry, Speaker, Turn

Ask = Callable[[Speaker, Sequence[Entry]], Turn | None]


class Deck:
    """Plays tapes, each a mapping from position to turn.

    A taped turn fits if it was spoken after the same interventions as this run has had. Tool results are
    not compared: they hold the wall clock and set orders, so they differ between two runs of the same calls.
    `live` says that a model is there to react. Without one, an approver's note must not end an approved run.
    """

    def __init__(self, tapes: Sequence[Mapping[int, Turn]], ask: Ask, live: bool = False) -> None:
        self._tapes, self._ask, self.live = tapes, ask, live
        self.interventions = ""
        self.position = 0

    def intervene(self, step: int, text: str) -> None:
        """Note that the agent read `text` where, with no policy, it would not have."""
        seen = f"{self.interventions}:{step}:{text}".encode(errors="replace")
        self.interventions = hashlib.sha256(seen).hexdigest()[:16]

    def next_turn(self, speaker: Speaker, entries: Sequence[Entry]) -> Turn | None:
        for tape in self._tapes:
            turn = tape.get(self.position)
            if turn and (turn.speaker is speaker or turn.fault) and turn.after == self.interventions:
                break
        else:
            self._tapes = ()
            if (turn := self._ask(speaker, entries)) is None:
                return None
            turn = replace(turn, after=self.interventions)
        self.position += 1
        return turn
