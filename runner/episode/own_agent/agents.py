"""An own agent in a run: played from its stored conversation, or run."""

import time
from collections.abc import Sequence
from dataclasses import replace

from pairbench.adapters.live.secrets import without_keys
from pairbench.records.episode import Briefing, Episode
from pairbench.records.faults import InfraFault
from pairbench.records.rows import Attempt, PromptUse, Transcript
from pairbench.records.source import Chat, Request
from pairbench.records.turns import Entry, Speaker, ToolCall, Turn, calls_of
from pairbench.runner.episode.agent import Agent, Play
from pairbench.runner.episode.context import RunContext
from pairbench.runner.episode.loop import RunState
from pairbench.runner.episode.own_agent.model_requests import AgentsModel
from pairbench.runner.episode.own_agent.turns import AgentTurns
from pairbench.runner.episode.replies import Replies
from pairbench.runner.episode.tape import Tapes

MOST_STARTS = 4
"""An agent that gave up waiting for a reply is started again, with that reply ready, up to this many times in all."""


class StoredOwnAgent(Agent):
    """The agent does not run again, so its prompt and its model's replies are those stored with the tape."""

    def begin(self, episode: Episode) -> None:
        self.episode = episode

    def complete(self, attempt: Attempt) -> Attempt:
        old = self.context.taped or Transcript()
        assert attempt.transcript
        transcript = replace(attempt.transcript, system_prompt=old.system_prompt, prompt_use=old.prompt_use)
        attempt = super().complete(replace(attempt, transcript=transcript))
        return _with_replies(attempt, old.model_turns, self.context)


class OwnAgent(Agent):
    """Its own loop decides what happens next, so only its model's replies are used again."""

    turns: AgentTurns

    def __init__(self, context: RunContext) -> None:
        super().__init__(context, Tapes())

    def converse(self, play: Play) -> RunState:
        """What an agent does after its client timed out depends on the provider's speed, so it is never scored."""
        # A person must not be asked twice, so a run that asks one is not started again.
        for _ in range(1 if self.context.person else MOST_STARTS):
            self._prepare()
            try:
                state = super().converse(play)
                waited_for_all = self.turns.finish(state.entries)
            finally:
                self.turns.close()
                self.context.waited += self.turns.requests.waited + self.turns.worked
            if waited_for_all:
                self._note_parting(state.entries)
                state.parted = self.player.parted
                return state
        raise InfraFault(
            f"{self.context.source.name}: the agent gave up waiting for its model. Raise its client's timeout, or run "
            "again to go on from the replies that came late"
        )

    def new_replies(self) -> Replies:
        """An agent may send requests at once, so its baseline's replies are matched by digest and not by position."""
        taped = self.context.taped
        return Replies(self.context, taped.model_turns if taped else ())

    def begin(self, episode: Episode) -> None:
        self.episode = episode
        self.keep_prompt(self.briefing(Speaker.AGENT).system_prompt, PromptUse.OFFERED)

    def new_turn(self, speaker: Speaker, entries: Sequence[Entry], seen: str) -> Turn:
        if speaker is Speaker.AGENT:
            return self.turns.next_turn(self.briefing(speaker), entries)
        request = Request(self.briefing(speaker), tuple(entries), speaker, self.context.pair.trial)
        asked = time.perf_counter()
        turn = self._stored(seen) or self.replies.get(request, seen)
        if not self.turns.requests.busy:
            self.context.waited += time.perf_counter() - asked
        return turn

    def further_call(self, entries: Sequence[Entry]) -> ToolCall | None:
        return self.turns.further_call(entries)

    def complete(self, attempt: Attempt) -> Attempt:
        """Savings are counted by reply, since concurrent replies can fall to other turns than in the baseline."""
        taped = self.context.taped
        attempt = self.with_savings(attempt, self.replies.turns, taped.model_turns if taped else ())
        if failure := self.turns.failure:
            row = replace(attempt.row, error=attempt.row.error or failure.message)
            attempt = replace(attempt, row=row, traceback=failure.traceback)
        return _with_replies(attempt, self.replies.turns, self.context)

    def _prepare(self) -> None:
        context = self.context
        source, taped = context.components.own_agent(context.pair), context.taped or Transcript()
        assert source and context.pool
        model = AgentsModel(self._stored_reply, self._new_reply) if Speaker.AGENT in context.roles else None
        order = calls_of(taped.entries) if model else []
        self.turns = AgentTurns(source, model, order, context.benchmark.has_user, context.pool.stop)

    def _stored_reply(self, chat: Chat) -> Turn | None:
        if self.background.prompt_use is not PromptUse.SENT:
            self.keep_prompt(without_keys(chat.system_prompt), PromptUse.SENT)
        return self._stored(chat.digest)

    def _new_reply(self, chat: Chat) -> Turn:
        earlier = [turn for turn in self.replies.turns if turn.speaker is Speaker.AGENT]
        request = Request(Briefing("", chat.tools), earlier, Speaker.AGENT, self.context.pair.trial, chat)
        return self.replies.get(request, chat.digest)

    def _stored(self, seen: str) -> Turn | None:
        turn = self.replies.at_hand(seen)
        self._note_parting()
        return turn

    def _note_parting(self, whole: Sequence[Entry] | None = None) -> None:
        """It parts where it leaves a baseline that met no intervention, in a request or in the `whole` conversation."""
        baseline = self.context.baseline
        base = baseline.transcript if baseline and not baseline.row.own_client else None
        if not base or base.added_to_prompt or self.player.interventions:
            return
        if any(result.intervention for result in base.results.values()):
            return
        said_otherwise = whole is not None and _said(whole) != _said(base.entries)
        self.player.parted |= self.replies.left_baseline or said_otherwise


def _with_replies(attempt: Attempt, replies: Sequence[Turn], context: RunContext) -> Attempt:
    """Stores the model's replies. An agent that acted without any used its own client, at an unknown cost."""
    assert attempt.transcript
    transcript = replace(attempt.transcript, model_turns=tuple(replies))
    has_model = Speaker.AGENT in context.components.live_roles(context.pair)
    asked = any(turn.speaker is Speaker.AGENT for turn in replies)
    acted = any(turn.speaker is Speaker.AGENT and not turn.fault for turn in transcript.tape)
    row = replace(attempt.row, own_client=not has_model or (acted and not asked))
    if row.own_client:
        row = replace(row, input_tokens=None, output_tokens=None, cached_tokens=None, cache_write_tokens=None)
        row = replace(row, cost_usd=None, spent_usd=None, task_usd=None)
    return replace(attempt, row=row, transcript=transcript)


def _said(entries: Sequence[Entry]) -> list[object]:
    """Calls of concurrent replies can come in the same order and yet be split into turns otherwise."""
    turns = (entry for entry in entries if isinstance(entry, Turn))
    return [part for turn in turns for part in turn.calls or [turn.content]]
