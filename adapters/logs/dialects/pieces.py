"""What a dialect makes of a message, and how that becomes one `Message` for each author."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pairbench.adapters.logs.dialects.authors import from_user
from pairbench.adapters.logs.dialects.message import LoggedCall, LoggedMessage, Result, Role


@dataclass(frozen=True, slots=True)
class Quoted:
    """Text that the message's author did not write. `unknown` is its block's kind, if no dialect knows that."""

    text: str
    unknown: str | None = None


Piece = str | Quoted | LoggedCall | Result
"""A string is the author's own text."""


@dataclass(frozen=True, slots=True)
class Draft:
    """`content` is text, or a list of pieces and of blocks in any dialect. `calls` are listed beside it."""

    speaker: Role
    content: Any
    calls: Sequence[LoggedCall] = ()
    is_item: bool = False


def messages_of(draft: Draft, pieces: list[Piece]) -> list[LoggedMessage]:
    # Some clients log a call both as a block and in the list. After streaming, only the list has its arguments.
    listed = {call.id: call for call in draft.calls if call.id}
    in_blocks = {piece.id for piece in pieces if isinstance(piece, LoggedCall) and piece.id}
    pieces = [listed.get(piece.id, piece) if isinstance(piece, LoggedCall) else piece for piece in pieces]
    pieces += [call for call in draft.calls if call.id not in in_blocks]
    if draft.speaker is Role.AGENT:
        return _of_agent(pieces, draft.is_item)
    texts = [piece for piece in pieces if isinstance(piece, str) and piece]
    results = [piece for piece in pieces if isinstance(piece, Result)]
    quoted = [_quoted(piece) for piece in pieces if isinstance(piece, Quoted)]
    if results:
        # Frameworks put a tool's extra content and their own remarks beside the results.
        return [LoggedMessage(Role.OTHER, "\n".join(texts), results=results), *quoted]
    if draft.speaker is Role.USER:
        return from_user(*texts) + quoted
    return [LoggedMessage(draft.speaker, "\n".join(texts)), *quoted]


def _of_agent(pieces: list[Piece], is_item: bool) -> list[LoggedMessage]:
    """A tool that the provider runs is called and answered in one message."""
    found: list[LoggedMessage] = []
    for piece in filter(None, pieces):
        if isinstance(piece, Result):
            found.append(LoggedMessage(Role.OTHER, results=[piece]))
        elif isinstance(piece, Quoted):
            found.append(_quoted(piece))
        else:
            if not found or found[-1].speaker is not Role.AGENT:
                found.append(LoggedMessage(Role.AGENT, is_item=is_item))
            if isinstance(piece, LoggedCall):
                found[-1].calls.append(piece)
            else:
                found[-1].text = "\n".join(filter(None, [found[-1].text, piece]))
    return found


def _quoted(piece: Quoted) -> LoggedMessage:
    return LoggedMessage(Role.OTHER, piece.text, unknown=[piece.unknown] if piece.unknown else [])
