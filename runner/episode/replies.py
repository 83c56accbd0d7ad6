"""Gets a run its model's replies: from the tree where some run has paid for them, and else from the model."""

import hashlib
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pairbench.records.source import Request
from pairbench.records.turns import Speaker, Turn
from pairbench.runner.episode.context import RunContext
from pairbench.runner.episode.simulated_user import is_asked_again, usable_turn
from pairbench.store.journal import PaidTurn
from pairbench.store.lines import encode


class Replies:
    """For one play of an episode, from any thread. `turns` are the replies that it has had.

    Each is used once, so a request that is sent twice gets two samples. `left_baseline` is set by the first request
    that `of_baseline` has no reply to.
    """

    def __init__(self, context: RunContext, of_baseline: Sequence[Turn] = ()) -> None:
        self._context, self._of_baseline = context, of_baseline
        self._asked: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.turns: list[Turn] = []
        self.left_baseline = False

    def at_hand(self, seen: str) -> Turn | None:
        """The baseline's reply, or one that this attempt has paid for. It never waits."""
        with self._lock:
            turn = self._take(self._of_baseline, seen)
            self.left_baseline |= turn is None
            turn = turn or self._take(self._context.paid, seen)
            self._asked[seen] += turn is not None
            return turn

    def get(self, request: Request, seen: str, position: int | None = None) -> Turn:
        """`position` is the turn's place on the tape. An own agent's reply has none, and is logged by its sample."""
        context = self._context
        assert context.pool
        trees = context.pool.trees
        with self._lock:
            sample = self._asked[seen]
            self._asked[seen] += 1
        echoes = _echoes_in(request)
        with trees.request_lock(context.key, seen, sample):
            for paid in trees.samples(context.key, seen):
                # Two samples can say the same after other thoughts. A run that resumes has had its own.
                if paid.turn.echoes_seen != echoes and paid.run_key != context.key:
                    continue
                with self._lock:
                    turn = self._take([paid.turn], seen)
                if turn:
                    context.note_payer(paid)
                    return turn
            return usable_turn(lambda: self._buy(request, seen, sample if position is None else position))

    def _take(self, turns: Sequence[Turn], seen: str) -> Turn | None:
        """Usage includes a time, so it tells equal replies apart."""
        for turn in turns:
            if turn.seen == seen and not is_asked_again(turn) and not self._has_had(turn):
                self.turns.append(turn)
                return turn
        return None

    def _has_had(self, turn: Turn) -> bool:
        return any(had.seen == turn.seen and had.usage == turn.usage for had in self.turns)

    def _buy(self, request: Request, seen: str, position: int) -> Turn:
        context, pool = self._context, self._context.pool
        assert pool
        role = context.roles[request.speaker]

        def log(reply: Turn) -> None:
            turn = replace(reply, seen=seen, echoes_seen=_echoes_in(request))
            # Under the lock, so that another request of this run cannot take it from the log.
            with self._lock:
                pool.store(PaidTurn(role, context.key, position, turn))
                context.paid.append(turn)
                if not is_asked_again(turn):
                    self.turns.append(turn)

        return pool.ask_and_log(role, request, context.key, log)


def _echoes_in(request: Request) -> str:
    """A digest of what the speaker gets back of its earlier turns besides their text and calls, such as thinking."""
    own = (Speaker.AGENT, Speaker.ASIDE) if request.speaker is Speaker.AGENT else (request.speaker,)
    turns = [
        entry for entry in request.entries if isinstance(entry, Turn) and entry.speaker in own and entry.echo
    ]
    if request.chat:
        # An own agent's request has the replies whose calls it quotes, and those came in any order.
        quoted = {call["id"] for message in request.chat.messages for call in message.get("tool_calls") or ()}
        turns = [turn for turn in turns if any(call.id in quoted for call in turn.calls)]
    echoes = sorted(encode(turn.echo) for turn in turns)
    return hashlib.sha256(b"".join(echoes)).hexdigest()[:16] if echoes else ""
