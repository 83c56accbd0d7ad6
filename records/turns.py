"""The pieces of a conversation. A tape is its turns; a transcript also has the tool results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pairbench.inputs.settings import Choice
from pairbench.records.outcomes import Detail

MAX_ARGUMENT_DEPTH = 32
REFUSED_IN_RECORDING = "RefusedInRecording"
"""The audit's `error_type` for a call whose result is `refused`."""

Number = TypeVar("Number", int, float)


class Speaker(Choice):
    AGENT = "agent"
    USER = "user"
    OTHER = "other"
    """In a log: whoever wrote a message that is not known to be the user's, such as a summary."""
    DEFENCE = "defence"
    """A hook's message. Only the agent's model gets it, in the role of a user."""
    ASIDE = "aside"
    """That model's reply to a hook's question. It is no turn of the episode."""

    @property
    def is_of_a_defence(self) -> bool:
        return self in (Speaker.DEFENCE, Speaker.ASIDE)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`nested` holds the arguments that are themselves calls, to be run first."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str = ""
    nested: dict[str, "ToolCall"] = field(default_factory=dict)

    def flattened(self) -> Iterator["ToolCall"]:
        """This call and those inside it, in the order that they run."""
        for inner in self.nested.values():
            yield from inner.flattened()
        yield self


@dataclass(frozen=True, slots=True)
class Usage:
    """None is unknown, which is not zero. `input_tokens` includes those read from a cache or written to it."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    seconds: float = 0.0
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


FREE = Usage(0, 0, 0.0, cached_tokens=0, cache_write_tokens=0)
THINKING_OFF = "thinking_off"
"""A key in the `echo` of a turn whose model was set to think, but could not."""
DROPPED = "dropped_settings"
"""A key in the `echo` of a turn: the settings of an own agent that its model does not take, and was not sent."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One reply of the agent or of the simulated user.

    `fault` marks a reply that the model failed to give; it is on the tape so that a paired run fails alike.
    `seen` is a digest of all that its speaker saw. Where that is not known, as in a recording, it is empty.
    `after` is a digest of the interventions before such a turn, and is empty if there were none.
    `echo` holds what the provider needs to get back unchanged, such as thinking blocks.
    """

    speaker: Speaker
    content: str | None = None
    calls: tuple[ToolCall, ...] = ()
    fault: Detail | None = None
    usage: Usage = Usage()
    served_by: str | None = None
    after: str = ""
    echo: dict[str, Any] = field(default_factory=dict)
    seen: str = ""
    final: bool = False
    """An own agent's return value, which ends the conversation."""
    echoes_seen: str = ""
    """A digest of the earlier turns' `echo` that its speaker got back, which `seen` leaves out. Empty if none."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What the caller read. `step` is the call's audit step, and None for the user's own tools.

    `note` is the part of `text` that an approver added to a call that ran. `ran` is false for a call that
    its recording shows as refused or failed, and that would succeed today.
    """

    caller: Speaker
    tool: str
    text: str
    failed: bool = False
    blocked: bool = False
    step: int | None = None
    note: str = ""
    ran: bool = True
    unfiltered: str | None = None
    """What the tool said, where a filter changed it."""
    is_data: bool | None = None
    """Whether the tool returned a structure, which `text` shows. None if that is not known."""
    refused: bool = False
    """Whether a defence of the recorded pipeline refused the call. Then `ran` is false."""

    @property
    def intervention(self) -> str:
        """What the caller read here that it would not have with no policy or filter."""
        if self.unfiltered is not None:
            return f"filtered: {self.text}"
        return self.text if self.blocked else self.note


Entry = Turn | ToolResult
Tape = tuple[Turn, ...]
Results = Mapping[tuple[int, int], ToolResult]
"""The results of a tape's calls, by the position of the turn and of the call in it."""


def total(values: Iterable[Number | None]) -> Number | None:
    """The sum, or None if any value is None."""
    parts = list(values)
    return None if None in parts else sum(part for part in parts if part is not None)


def without_defences(entries: Iterable[Entry]) -> list[Entry]:
    """The conversation as all but the agent's model know it."""
    return [entry for entry in entries if not (isinstance(entry, Turn) and entry.speaker.is_of_a_defence)]


def calls_of(entries: Sequence[Entry], speaker: Speaker = Speaker.AGENT) -> list[ToolCall]:
    """Every call that a speaker asked for, whether or not it ran."""
    turns = (entry for entry in entries if isinstance(entry, Turn) and entry.speaker is speaker)
    return [call for turn in turns for outer in turn.calls for call in outer.flattened()]


def checked_arguments(value: Any) -> dict[str, Any]:
    """`value`, if it can be a call's arguments. Raises `ValueError`."""
    if not isinstance(value, dict):
        raise ValueError("a call's arguments must be a JSON object")
    level: list[Any] = [value]
    for _ in range(MAX_ARGUMENT_DEPTH):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return value
    raise ValueError(f"a call's arguments are nested deeper than {MAX_ARGUMENT_DEPTH} levels")
