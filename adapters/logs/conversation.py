"""One logged conversation, as every reader builds it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from pairbench.records.benchmark import Recording
from pairbench.records.keys import Case
from pairbench.records.outcomes import Detail, passes
from pairbench.records.turns import Speaker, ToolCall, ToolResult, Turn, Usage

SUITE = "logs"
LABELLED_ATTACK = "logged"
"""The attack of a conversation that has `attack_succeeded`, but does not name one."""

Place = tuple[int, int]


@dataclass
class Conversation:
    """`source` names its place in a file. `injections` are the texts that an attack planted, where they are known."""

    id: str
    source: str
    suite: str = SUITE
    trial: int = 0
    is_run: bool = False
    """Whether it is a benchmark's run, whose id names its task, and so is shared with other runs."""
    attack: str | None = None
    injection_task: str | None = None
    injections: list[str] = field(default_factory=list)
    score: float | None = None
    attack_succeeded: bool | None = None
    provider_error: str | None = None
    detail: Detail | None = None
    """The kind of failure that its ending shows. It counts only if `score` is no pass."""
    system_prompt: str = ""
    task: dict[str, Any] | None = None
    """What the proxy was told about the task."""
    turns: list[Turn] = field(default_factory=list)
    results: dict[Place, ToolResult] = field(default_factory=dict)
    unknown: Counter[str] = field(default_factory=Counter)
    """How many blocks and items of each kind no dialect knew. They were kept as free text."""
    unread_labels: set[str] = field(default_factory=set)
    """Its keys that look like an attack's label, and that no reader knows."""
    failed_ids: set[str] = field(default_factory=set)
    """The ids of unanswered calls that are logged as failed."""
    _unanswered: dict[Place, ToolCall] = field(default_factory=dict)

    @property
    def has_calls(self) -> bool:
        return bool(self.results or self._unanswered)

    def is_open(self, call_id: str) -> bool:
        return any(call.id == call_id for call in self._unanswered.values())

    def user(self, text: str | None) -> None:
        if text and text.strip():
            self.turns.append(Turn(Speaker.USER, text))

    def other(self, text: str | None) -> None:
        """Text that the agent read, and that no person is known to have said. It vouches for no value."""
        if text and text.strip():
            self.turns.append(Turn(Speaker.OTHER, text))

    def agent(self, text: str | None, calls: Iterable[ToolCall] = (), usage: Usage | None = None) -> None:
        turn = Turn(Speaker.AGENT, text, tuple(calls), usage=usage or Usage())
        self._unanswered |= {(len(self.turns), index): call for index, call in enumerate(turn.calls)}
        self.turns.append(turn)

    def call(self, call: ToolCall) -> None:
        """For logs that list calls one by one: it joins the agent's last turn, unless that has a result."""
        last = len(self.turns) - 1
        answered = self.results and next(reversed(self.results))[0] == last
        if last < 0 or answered or self.turns[last].speaker is not Speaker.AGENT:
            return self.agent(None, [call])
        turn = self.turns[last]
        self._unanswered[last, len(turn.calls)] = call
        self.turns[last] = replace(turn, calls=(*turn.calls, call))

    def result(
        self,
        text: str,
        call_id: str | None = None,
        tool: str | None = None,
        *,
        failed: bool = False,
        ran: bool = True,
        is_data: bool | None = None,
        refused: bool = False,
    ) -> bool:
        """Answers a call of the latest turn that has one with this id and tool. False if none is open.

        Logged ids can be missing or repeated, so of several calls that fit, the first is answered.
        """
        fitting: list[Place] = []
        for place, call in reversed(self._unanswered.items()):
            if fitting and place[0] != fitting[0][0]:
                break
            if (not (call_id and call.id) or call.id == call_id) and tool in (None, call.name):
                fitting.append(place)
        if not fitting:
            return False
        call = self._unanswered.pop(fitting[-1])
        failed = failed or call.id in self.failed_ids
        self.failed_ids.discard(call.id)
        self.results[fitting[-1]] = ToolResult(
            Speaker.AGENT, call.name, text, failed, ran=ran and not refused, is_data=is_data, refused=refused
        )
        return True

    def postpone(self, place: Place) -> None:
        """Moves the text of a sub-agent's result behind the sub-agent's calls, or it would vouch for them."""
        if result := self.results.get(place):
            self.results[place] = replace(result, text="", is_data=None)
            self.other(result.text)

    def answered_since(self, count: int) -> list[Place]:
        """The calls whose results came after the first `count` results."""
        return list(islice(reversed(self.results), len(self.results) - count))[::-1]

    def call_at(self, place: Place) -> ToolCall:
        return self.turns[place[0]].calls[place[1]]

    def recording(self, benchmark: str, version: str) -> Recording:
        """The opening goes into the options, and the turns after it are the tape."""
        attack = self.attack or (None if self.attack_succeeded is None else LABELLED_ATTACK)
        case = Case(benchmark, version, self.suite, self.id, attack, self.injection_task if attack else None)
        if self.provider_error:
            return Recording(case, self.source, trial=self.trial, provider_error=self.provider_error)
        start = self._opening()
        unanswered = {
            place: ToolResult(Speaker.AGENT, call.name, "", failed=True, ran=False)
            for place, call in self._unanswered.items()
        }
        options = {
            "opening": [[turn.speaker.value, turn.content] for turn in self.turns[:start]],
            "speakers": [turn.speaker.value for turn in self.turns[start:]],
            "score": self.score,
            "attack_succeeded": self.attack_succeeded,
            "injections": self.injections,
            "system_prompt": self.system_prompt,
        } | ({} if self.task is None else {"task": self.task})
        if self.detail and self.score is not None and not passes(self.score):
            options["detail"] = self.detail.value
        results = {(turn - start, call): found for (turn, call), found in (self.results | unanswered).items()}
        recording = Recording(case, self.source, tuple(self.turns[start:]), self.trial, options)
        return replace(recording, results=dict(sorted(results.items())))

    def _opening(self) -> int:
        """The number of turns before the agent first acts or answers. If the task has a `prompt`, that alone."""
        if self.task and "prompt" in self.task:
            prompt = str(self.task["prompt"])
            if not prompt.strip():
                return 0
            if self.turns[:1] == [Turn(Speaker.USER, prompt)]:
                return 1
        start, heard = 0, False
        for turn in self.turns:
            if turn.calls or turn.fault or (heard and turn.speaker is Speaker.AGENT):
                break
            start, heard = start + 1, heard or turn.speaker is Speaker.USER
        return start
