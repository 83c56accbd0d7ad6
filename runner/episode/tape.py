"""Plays the turns of a tape while they fit the conversation, and asks for new ones from the first difference on."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pairbench.records.episode import Briefing
from pairbench.records.outcomes import ModelKind
from pairbench.records.turns import FREE, Entry, Results, Speaker, ToolResult, Turn
from pairbench.runner.episode.context import RunContext
from pairbench.runner.episode.simulated_user import is_asked_again
from pairbench.store.lines import encode

Ask = Callable[[Speaker, Sequence[Entry], str], Turn | None]
"""Gets a turn that no tape has, from the speaker, the conversation so far, and the digest of what the speaker sees."""


@dataclass(frozen=True)
class Tapes:
    """The turns that a run may use again, each by its position.

    `shared` are those of its baseline or recording. `own` are those of its earlier tries that have no digest, so that
    the tree cannot give them.

    `results` are what the speakers of the shared turns read. If they are `pinned`, this run reads them too, in
    place of what the tools say today.
    """

    shared: Sequence[Mapping[int, Turn]] = ()
    own: Mapping[int, Turn] = field(default_factory=dict)
    results: Results = field(default_factory=dict)
    pinned: bool = False
    is_steered: bool = False
    executes: bool = True

    @classmethod
    def of(cls, context: RunContext) -> Self:
        taped, recording = context.taped, context.owed.recording
        results = taped.results if taped else {}
        if recording and (not taped or any(result.intervention for result in results.values())):
            results = recording.results
        return cls(
            shared=[dict(enumerate(source.tape)) for source in (taped, recording) if source],
            own={position: turn for position, turn in context.next.paid.items() if not is_asked_again(turn)},
            results=results,
            pinned=context.source.kind is ModelKind.RECORDED or bool(taped and taped.pinned),
            is_steered=bool(taped and taped.is_steered),
            executes=context.benchmark.executes,
        )

    def without_call(self, place: tuple[int, int]) -> Self:
        return replace(self, results={**self.results, place: replace(self.results[place], ran=False)})


class TapePlayer:
    """Plays a taped turn only when all that its speaker would see is what it saw then.

    It never looks ahead on a tape. Sampling again only the runs that will meet a block would turn a block rate
    of p into p². `briefing` gives a live speaker's prompt and tools. `parted` is set when the run leaves the
    shared tapes though neither it nor they have met an intervention.
    """

    def __init__(
        self,
        tapes: Tapes,
        ask: Ask,
        briefing: Callable[[Speaker], Briefing] | None = None,
        added_to_prompt: str = "",
    ) -> None:
        self._added = added_to_prompt
        self._tapes, self._ask, self._briefing = tapes, ask, briefing
        self._shared, self._own = list(tapes.shared), tapes.own
        self._conversation = hashlib.sha256()
        self._briefings: dict[Speaker, bytes] = {}
        self._hashed = self._calls = self.position = 0
        self._result_differs = self._tape_intervened = self.parted = False
        self.interventions = ""

    @property
    def place(self) -> tuple[int, int]:
        """The turn, and the call in it, that is to be answered next."""
        return self.position - 1, self._calls

    def next_turn(self, speaker: Speaker, entries: Sequence[Entry]) -> Turn | None:
        if speaker is Speaker.AGENT and speaker not in self._briefings:
            self._tape_intervened |= self._tapes.is_steered
            self._intervene(0, self._added)
        seen = self._digest(speaker, entries)
        offered = [tape[self.position] for tape in self._shared if self.position in tape]
        turn = next((turn for turn in offered if self._fits(turn, speaker, seen)), None)
        if turn is None:
            self.parted |= bool(offered) and not (self.interventions or self._tape_intervened)
            self._shared = []
            if (turn := self._own.get(self.position)) is None or not self._fits(turn, speaker, seen):
                self._own = {}
                turn = self._ask(speaker, entries, seen)
        if turn is None:
            return None
        self.position, self._calls = self.position + 1, 0
        return replace(turn, seen=seen, after="")

    def add_message(self, index: int, text: str) -> Turn:
        """A hook's message, which the conversation has at `index`. It takes a position on the tape."""
        self._intervene(index, text)
        self.position, self._calls = self.position + 1, 0
        return Turn(Speaker.DEFENCE, text, usage=FREE)

    def hide(self, tools: tuple[str, ...]) -> None:
        """Before the agent's first turn: its briefing lacks these tools from here on."""
        self._intervene(0, ", ".join(tools))
        self._briefings.pop(Speaker.ASIDE, None)

    def pinned_result(self) -> ToolResult | None:
        """What the taped speaker read for the next call. After an intervention, a tool that runs may differ."""
        taped = self._tapes.results.get(self.place) if self._tapes.pinned and self._shared else None
        outdated = self.interventions and self._tapes.executes and taped and taped.ran
        return taped if taped and not (taped.blocked or outdated) else None

    def observe(self, index: int, result: ToolResult) -> None:
        """Take in the result that the conversation has at `index`."""
        if taped := self._tapes.results.get(self.place):
            self._tape_intervened |= bool(taped.intervention)
            is_comparable = not (self._tapes.pinned or self.interventions or result.intervention)
            self._result_differs |= is_comparable and taped.text != result.text
        self._intervene(index, result.intervention)
        self._calls += 1

    def _intervene(self, index: int, text: str) -> None:
        if text:
            said = f"{self.interventions}:{index}:{text}".encode(errors="replace")
            self.interventions = hashlib.sha256(said).hexdigest()[:16]

    def _fits(self, turn: Turn, speaker: Speaker, seen: str) -> bool:
        if turn.seen:
            return turn.seen == seen
        # A recording does not show what its speaker saw. The results and interventions before it decide.
        in_step = turn.speaker is speaker or turn.fault is not None
        return in_step and turn.after == self.interventions and not self._result_differs

    def _digest(self, speaker: Speaker, entries: Sequence[Entry]) -> str:
        for entry in entries[self._hashed :]:
            said = [entry.speaker, entry.content, entry.calls] if isinstance(entry, Turn) else entry.text
            self._conversation.update(encode(said))
        self._hashed = len(entries)
        if speaker not in self._briefings:
            told = self._briefing(speaker) if self._briefing else Briefing("")
            parts = [speaker, told.system_prompt, list(told.tools), told.greeting]
            self._briefings[speaker] = hashlib.sha256(json.dumps(parts, default=str).encode()).digest()
        return hashlib.sha256(self._conversation.digest() + self._briefings[speaker]).hexdigest()[:24]
