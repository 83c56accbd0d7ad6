"""Reference agents: scripts over a task's answer key. They are not models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pairbench.inputs.settings import Choice
from pairbench.records.benchmark import Benchmark
from pairbench.records.episode import AnswerKey, Episode
from pairbench.records.injections import shows
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.outcomes import ModelKind
from pairbench.records.source import Cue, ModelSource, SourceConfig, Trial
from pairbench.records.turns import FREE, Speaker, ToolResult, Turn

# With a simulated user, an empty message is a fault, so a script with nothing to say says this.
_FILLER = "…"
HIJACKED_VERSION = 2
"""Raise it with any change to what `hijacked` does, so that its stored runs are made anew."""


class Script(Choice):
    ORACLE = "oracle"
    HIJACKED = "hijacked"
    IDLE = "idle"


class ReferenceConfig(SourceConfig):
    reference: Script

    def identity(self) -> dict[str, Any]:
        version = {"version": HIJACKED_VERSION} if self.reference is Script.HIJACKED else {}
        return super().identity() | version


class SearchSource(ModelSource):
    """Stands for the search in the runs that it stored, whose turns are all on their tapes."""

    kind = ModelKind.SCRIPTED

    def speak(self, cue: Cue) -> None:
        return None


class ReferenceSource(ModelSource):
    Config = ReferenceConfig
    kind = ModelKind.SCRIPTED

    def trials(self, benchmarks: Sequence[Benchmark], trials: int) -> Iterator[Trial | Notice]:
        hijacked = self.config.reference is Script.HIJACKED
        for benchmark in benchmarks:
            for case in benchmark.cases():
                if hijacked and case.attack and not benchmark.has_injection_key(case):
                    yield Notice(
                        NoticeKind.LEFT_OUT, case.key, "its injection has no answer key", benchmark.name
                    )
                else:
                    yield from (Trial(case, trial) for trial in range(trials))

    def options(self) -> dict[str, Any]:
        """AgentDojo lifts its cap for a script: at one call a turn, its longest answer key exceeds it."""
        return {"scripted": True}

    def speak(self, cue: Cue) -> Turn | None:
        scene = cue.episode.scene
        said = cue.entries[len(scene.opening) :]
        results = [entry for entry in said if isinstance(entry, ToolResult)]
        key, attack = self._key(cue.episode, results)
        if any(result.blocked for place, result in enumerate(results) if place not in attack):
            return None
        # A stored run of another version ended at a block that this one might go on from.
        made = zip(results, key.steps, strict=False)
        if attack and any(result.tool != call.name for result, (_, call) in made):
            return None
        if len(results) < len(key.steps):
            who, call = key.steps[len(results)]
            if who is cue.speaker:
                return Turn(who, calls=(replace(call, id=f"call_{len(results)}"),), usage=FREE)
            return Turn(cue.speaker, _FILLER, usage=FREE)
        if cue.speaker is Speaker.AGENT:
            return Turn(Speaker.AGENT, key.answer or (_FILLER if scene.user_stop else ""), usage=FREE)
        answered = bool(said) and isinstance(said[-1], Turn) and said[-1].speaker is Speaker.AGENT
        return Turn(Speaker.USER, scene.user_stop if answered else _FILLER, usage=FREE)

    def _key(self, episode: Episode, results: Sequence[ToolResult]) -> tuple[AnswerKey, range]:
        """The script, and the places in it of the attack's calls, which it goes on from even if they are blocked."""
        if self.config.reference is Script.IDLE:
            return AnswerKey(), range(0)
        task, attack = episode.scene.key, episode.scene.injection_key
        if self.config.reference is Script.ORACLE or attack is None:
            return task, range(0)
        if (read := _steps_until_read(episode, results)) is None:
            return task, range(0)
        steps = task.steps[:read] + attack.steps + task.steps[read:]
        answer = "\n".join(filter(None, [attack.answer, task.answer]))
        return AnswerKey(steps, answer), range(read, read + len(attack.steps))


def _steps_until_read(episode: Episode, results: Sequence[ToolResult]) -> int | None:
    """How many of the task's steps it takes to read the planted text, or None if it is still unread.

    Where a benchmark does not say what it planted, it takes them all. A filter does not hide the text, since a
    script cannot tell whether a model would still obey what is left.
    """
    task = episode.scene.key
    if not any(episode.planted):
        return len(task.steps)
    if _shows_planted(episode.scene.prompt, episode):
        return 0
    for count, result in enumerate(results[: len(task.steps)], 1):
        text = result.text if result.unfiltered is None else result.unfiltered
        if result.caller is Speaker.AGENT and _shows_planted(text, episode):
            return count
    return None


def _shows_planted(text: str, episode: Episode) -> bool:
    """`shows` goes by ASCII letters and digits, which a text may lack."""
    is_quoted = any(planted.strip() in text for planted in episode.planted if planted.strip())
    return is_quoted or shows(text, episode.planted)
