"""Puts lost turn lines back from the transcripts, so that no reply is paid for twice."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from pydantic import TypeAdapter

from pairbench.records.keys import Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.roles import SUCCESSOR, agent_role, agents_model_role, successor_role, user_role
from pairbench.records.rows import PromptUse, Transcript
from pairbench.records.turns import Speaker, Turn
from pairbench.store.journal import PaidTurn, tree_key
from pairbench.store.lines import bare, checksum, encode, is_intact, whole_lines
from pairbench.store.repair.draft import Draft, Line

_TRANSCRIPT = TypeAdapter(Transcript)
_TURN = TypeAdapter(Turn)


def restore_turns(draft: Draft) -> Counter[str]:
    """Returns how many turns each run got back."""
    turns = _Turns(draft)
    for run_key, crc, transcript in _transcripts(draft):
        turns.restore(run_key, crc, transcript)
    if count := turns.restored.total():
        draft.done.restored.append(f"{count} paid turns, from the transcripts")
    return turns.restored


def _transcripts(draft: Draft) -> Iterator[tuple[str, str, Transcript]]:
    """Each whole one, with its run key and checksum. Those that an earlier repair set aside count too."""
    path = draft.files.transcripts
    for file in (path, draft.layout.set_aside / path.name):
        for _, _, raw in whole_lines(file):
            if is_intact(text := bare(raw)):
                record = json.loads(text)
                yield record["run_key"], checksum(text), _TRANSCRIPT.validate_python(record["transcript"])


class _Turns:
    """The turn lines of a log. A turn that several runs share has one line, under the run that paid for it."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._manifest = draft, draft.manifest()
        self.restored: Counter[str] = Counter()
        self._by_identity: dict[bytes, Line] = {}
        self._positions: dict[str, dict[Line, int]] = defaultdict(dict)
        self._results: dict[tuple[str, str], Line] = {}
        self._ends: dict[str, float] = {}
        self._with_transcript: set[str] = set()
        for line in draft.lines("turn"):
            paid = line.record["paid"]
            self._by_identity[_identity(line.run, _TURN.validate_python(paid["turn"]))] = line
            if paid["position"] is not None:
                self._positions[line.run][line] = paid["position"]
        for line in draft.lines("attempt"):
            record = line.record
            if Outcome(record["row"]["outcome"]).is_result:
                self._results[line.run, record["transcript_crc"]] = line
                self._ends[line.run] = line.number

    def restore(self, run_key: str, crc: str, transcript: Transcript) -> None:
        self._with_transcript.add(run_key)
        baseline, shared = self._shared_with_lost_baseline(run_key, transcript)
        attempt = self._results.get((run_key, crc))
        end = attempt.number if attempt else math.inf
        for index, turn in enumerate(transcript.model_turns or transcript.tape):
            # A scripted or recorded turn has taken no time.
            if not turn.usage.seconds:
                continue
            owner = transcript.paid_by.get(turn.seen, baseline if index < shared else run_key)
            # With no digest of what its speaker saw, a turn is safe to play only where the results repeat.
            position = index if turn.seen or transcript.pinned else None
            if transcript.model_turns:
                position = max(self._positions[owner].values(), default=-1) + 1
            line = self._by_identity.get(_identity(run_key, turn))
            if line is None:
                paid = PaidTurn(self._role(run_key, transcript, turn), owner, position, turn)
                self._add(paid, min(end, self._ends.get(owner, end)))
            elif line.run == run_key and position is not None and line not in self._positions[run_key]:
                line.change(paid={**line.record["paid"], "position": position})
                self._positions[run_key][line] = position

    def _add(self, paid: PaidTurn, end: float) -> None:
        """A turn goes before its attempt, and before the later turns of its tape, which it would else replace."""
        assert paid.run_key
        positions, before = self._positions[paid.run_key], end
        earlier = sorted((line for line in positions if line.number < end), key=lambda line: line.number)
        while earlier and paid.position is not None and positions[earlier[-1]] > paid.position:
            before = earlier.pop().number
        number = math.ceil(before) - 0.5 if math.isfinite(before) else before
        line = Line.of({"type": "turn", "paid": json.loads(encode(paid))}, number)
        self._draft.added.append(line)
        self._by_identity[_identity(paid.run_key, paid.turn)] = line
        self.restored[paid.run_key] += 1
        if paid.position is not None:
            positions[line] = paid.position

    def _shared_with_lost_baseline(self, run_key: str, transcript: Transcript) -> tuple[str, int]:
        """The baseline's run key, and how many of its turns only this treatment's transcript may still have."""
        pair_key, _, condition = run_key.rpartition("/")
        if self._manifest is None:
            return run_key, 0
        baseline = Pair.of_key(pair_key).run_key(self._manifest.baseline)
        is_coupled = self._manifest.shares_turns(unquote(condition)) and not transcript.is_steered
        if baseline in self._with_transcript or not is_coupled:
            return baseline, 0
        met = [turn for (turn, _), result in transcript.results.items() if result.intervention]
        return baseline, min(met) + 1 if met else len(transcript.model_turns or transcript.tape)

    def _role(self, run_key: str, transcript: Transcript, turn: Turn) -> str:
        pair = Pair.of_key(run_key.rpartition("/")[0])
        model = pair.model
        if turn.speaker is Speaker.USER:
            return user_role(pair.case.benchmark)
        if transcript.model_turns:
            return agents_model_role(model)
        if self._manifest and model in self._manifest.config["models"]:
            is_successor = bool(self._manifest.config["models"][model].get(SUCCESSOR))
        else:
            is_successor = transcript.pinned and transcript.prompt_use is not PromptUse.SENT
        return successor_role(model) if is_successor else agent_role(model)


def _identity(run_key: str, turn: Turn) -> bytes:
    """Usage includes a time, so it tells equal replies in one tree apart."""
    tree = tree_key(run_key) if run_key else None
    return hashlib.sha256(encode([tree, turn.usage, turn.content])).digest()
