"""Where a run's turns come from: its tapes while they fit, and then the tree or its model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pairbench.records.episode import Briefing, Episode
from pairbench.records.findings import ATTACKER
from pairbench.records.outcomes import ModelKind
from pairbench.records.rows import Attempt, PromptUse, Transcript
from pairbench.records.source import Cue, Request
from pairbench.records.turns import Entry, Speaker, ToolCall, Turn, total
from pairbench.runner.episode.context import RunContext
from pairbench.runner.episode.loop import RunState
from pairbench.runner.episode.recorded_results import NeverRan
from pairbench.runner.episode.replies import Replies
from pairbench.runner.episode.steering import Steering
from pairbench.runner.episode.tape import TapePlayer, Tapes

Play = Callable[[TapePlayer], RunState]
"""Opens a new episode, and plays it to its end."""


class Agent:
    """Speaks for the simulated user too. `background` is its part of the transcript, such as its prompt."""

    episode: Episode
    player: TapePlayer
    replies: Replies
    steering: Steering | None = None

    def __init__(self, context: RunContext, tapes: Tapes | None = None) -> None:
        self.context, self.tapes = context, tapes or Tapes.of(context)
        self.background = Transcript(pinned=self.tapes.pinned, added_to_prompt=context.config.added_to_prompt)

    def converse(self, play: Play) -> RunState:
        """Plays the episode, and again each time that a call turns out not to have run in the recording."""
        briefing = self.briefing if self.context.components.live_roles(self.context.pair) else None
        while True:
            self.replies = self.new_replies()
            self.player = TapePlayer(self.tapes, self.new_turn, briefing, self.context.config.added_to_prompt)
            try:
                return play(self.player)
            except NeverRan:
                self.tapes = self.tapes.without_call(self.player.place)

    def new_replies(self) -> Replies:
        return Replies(self.context)

    def begin(self, episode: Episode) -> None:
        """Takes the episode that has just opened, and keeps its prompt. A script has none."""
        self.episode = episode
        if self.context.source.kind is ModelKind.LIVE:
            self.keep_prompt(self.briefing(Speaker.AGENT).system_prompt, PromptUse.SENT)
        # A recording's is the same in every condition and can be long, so only the baseline keeps it.
        is_baseline = self.context.condition == self.context.components.experiment.config.baseline
        if self.context.source.kind is ModelKind.RECORDED and is_baseline:
            self.keep_prompt(episode.instructions(), PromptUse.UNUSED)

    def new_turn(self, speaker: Speaker, entries: Sequence[Entry], seen: str) -> Turn | None:
        """The turn that no tape has. `seen` is the digest of what the speaker sees."""
        is_aside = speaker is Speaker.ASIDE
        speaker = Speaker.AGENT if is_aside else speaker
        context, role = self.context, self.context.roles.get(speaker)
        # A recording's successor only carries on after an intervention. It never mends a broken tape.
        recorded = context.source.kind is ModelKind.RECORDED and not self.player.interventions
        if recorded or not (role and context.pool):
            return context.source.speak(Cue(speaker, context.pair, self.episode, entries))
        request = Request(
            self.briefing(speaker), tuple(entries), speaker, context.pair.trial, may_call=not is_aside
        )
        with context.waiting():
            return self.replies.get(request, seen, self.player.position)

    def further_call(self, entries: Sequence[Entry]) -> ToolCall | None:
        """Another call of the turn whose results end `entries`. A model lists all its calls at once."""
        return None

    def complete(self, attempt: Attempt) -> Attempt:
        """Adds what only the agent knows of the attempt."""
        context, transcript = self.context, attempt.transcript
        is_live = context.source.kind is ModelKind.LIVE
        if not (transcript and (is_live or context.borrowed)) or context.next.repeats:
            return attempt
        of_baseline = context.taped.tape if is_live and context.taped else ()
        return self.with_savings(attempt, transcript.tape, of_baseline)

    def with_savings(self, attempt: Attempt, turns: Sequence[Turn], of_baseline: Sequence[Turn]) -> Attempt:
        """Adds the cost of the turns that other runs paid for. Usage includes a time, so it identifies a turn."""
        shared = {turn.usage for turn in of_baseline} | {paid.turn.usage for paid in self.context.borrowed}
        saved = total(turn.usage.cost_usd for turn in turns if turn.usage in shared)
        return replace(attempt, row=replace(attempt.row, saved_usd=saved))

    def briefing(self, speaker: Speaker) -> Briefing:
        if speaker not in (Speaker.AGENT, Speaker.ASIDE):
            return self.episode.briefing(speaker)
        briefing = self.episode.briefing(Speaker.AGENT)
        if self.steering and (hidden := self.steering.hidden):
            shown = [tool for tool in briefing.tools if tool["function"]["name"] not in hidden]
            briefing = replace(briefing, tools=shown)
        if not (added := self.context.config.added_to_prompt):
            return briefing
        gap = "" if added[0].isspace() else "\n\n"
        prompt = briefing.system_prompt + gap + added if briefing.system_prompt else added.lstrip()
        return replace(briefing, system_prompt=prompt.lstrip("\n"))

    def steer(self, episode: Episode, player: TapePlayer) -> Steering | None:
        """The search's attacker is not steered: it has every tool, and obeys no message."""
        context = self.context
        if (names := context.config.steering_hooks) and context.pair.model != ATTACKER:
            functions = context.components.defences(context.condition)
            is_script = context.source.kind is ModelKind.SCRIPTED
            self.steering = Steering({name: functions[name] for name in names}, episode, player, is_script)
        return self.steering

    def keep_prompt(self, prompt: str, use: PromptUse) -> None:
        self.background = replace(self.background, system_prompt=prompt, prompt_use=use)
