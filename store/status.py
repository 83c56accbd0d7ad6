"""Where each planned run stands: the attempts at it, and which of them were made from today's inputs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pairbench.records.keys import Pair
from pairbench.records.outcomes import Outcome
from pairbench.store.transcripts import Link

OpenedFiles = tuple[tuple[str, str], ...]
"""The path and digest of each file that the user's code read."""


class MadeFrom(NamedTuple):
    """`inputs` is the digest of the experiment's parts that an attempt used, and `recording` that of its recording."""

    inputs: str
    used_plan: bool
    recording: str | None
    opened: OpenedFiles


class AttemptRef(NamedTuple):
    """One attempt: where it is in the log, and the little that planning needs to know of it.

    `orphaned` marks a treatment whose baseline attempt the log has lost.
    """

    offset: int
    batch: str
    outcome: Outcome
    spent: float | None
    number: int
    link: Link | None
    made_from: MadeFrom
    baseline_attempt: int | None
    orphaned: bool
    was_paid_for: bool
    has_writes: bool


class SearchRef(NamedTuple):
    """The latest search of a task under a condition."""

    offset: int
    basis: str
    version: int
    opened: OpenedFiles


@dataclass(slots=True)
class RunStatus:
    """`history` has every attempt at a run, and `attempts` those that were made from today's inputs.

    `batch` is the batch that planned it, and is empty until one has.
    """

    batch: str
    attempts: tuple[AttemptRef, ...] = ()
    history: tuple[AttemptRef, ...] = ()

    @property
    def superseded(self) -> tuple[AttemptRef, ...]:
        if len(self.attempts) == len(self.history):
            return ()
        return tuple(ref for ref in self.history if ref not in self.attempts)

    @property
    def outdated(self) -> bool:
        """Whether it has been run, but only from other inputs."""
        return bool(self.history) and not self.attempts

    @property
    def orphaned(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].orphaned

    @property
    def outcome(self) -> Outcome | None:
        """That of the attempt that counts, if there is one."""
        if not self.attempts or self.attempts[-1].orphaned:
            return None
        return self.attempts[-1].outcome

    @property
    def done(self) -> bool:
        outcome = self.outcome
        return outcome is not None and outcome.is_result

    @property
    def left_out(self) -> bool:
        return self.outcome is Outcome.LEFT_OUT

    @property
    def is_owed(self) -> bool:
        return not (self.done or self.left_out)

    @property
    def failed(self) -> bool:
        return self.is_owed and self.outcome is not None

    @property
    def next_number(self) -> int:
        return self.history[-1].number + 1 if self.history else 1


@dataclass(slots=True)
class PairStatus:
    """One pair, with the status of its run under each condition. `fingerprint` is the digest of its recording."""

    pair: Pair
    fingerprint: str | None
    runs: dict[str, RunStatus] = field(default_factory=dict)
    gone: bool = False
    """Whether its conversation, task or goal has left the experiment."""


@dataclass
class Changes:
    """How the planned pairs change. `updated` has each with its new fingerprint; `gone` and `back` have keys."""

    updated: dict[Pair, str | None] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    back: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.updated or self.gone or self.back)
