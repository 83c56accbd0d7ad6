"""Conversations that are spread over many records. The records wait in a nameless file, not in memory."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from itertools import groupby
from typing import Any

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.message import MissedCall
from pairbench.adapters.logs.readers import chat
from pairbench.adapters.logs.readers.naming import counted
from pairbench.adapters.logs.readers.rotation import Part, joined, log_of
from pairbench.adapters.result_files import READ_ERRORS, file_of, unreadable
from pairbench.inputs.spool import Spool
from pairbench.records.notices import Notice

RecordSpool = Spool[tuple[Any, str]]
"""Holds each record with its source."""


class Events:
    """Single messages and labels, grouped by the conversation that they name, or else by their log."""

    def __init__(self, spool: RecordSpool) -> None:
        self._spool = spool
        self._groups: dict[tuple[str, str], array[int]] = defaultdict(lambda: array("q"))

    @staticmethod
    def fits(record: Any) -> bool:
        return chat.is_event(record) or _labelled_id(record) is not None

    def add(self, event: Any, source: str) -> None:
        name = chat.group_of(event) or _labelled_id(event) or ""
        self._groups[name, "" if name else log_of(file_of(source))].append(self._spool.put((event, source)))

    def conversations(self) -> Iterator[Conversation | Notice]:
        """One with an id and no turns holds labels for a conversation that is logged in another form."""
        guessed: list[str] = []
        for (name, _), offsets in self._groups.items():
            by_file = groupby(map(self._spool.get, offsets), key=lambda event: file_of(event[1]))
            for whole in joined([Part(file, list(events)) for file, events in by_file], bool(name)):
                yield from self._read(name, whole)
                if whole.is_guess:
                    guessed.append(whole.events[-1][1])
        if guessed:
            yield counted("Conversations taken to go on from another file", guessed)

    def _read(self, name: str, whole: Part) -> Iterator[Conversation | Notice]:
        conversation = Conversation(name, "")
        for event, source in whole.events:
            try:
                chat.add_event(conversation, event)
                conversation.source = conversation.source or source
            except MissedCall as error:
                yield unreadable(source, error)
                return
            except READ_ERRORS as error:
                yield unreadable(source, error)
        if conversation.turns or (
            name and (conversation.score, conversation.attack_succeeded) != (None, None)
        ):
            yield conversation
        elif conversation.source:
            yield unreadable(conversation.source, ValueError(chat.NO_MESSAGES))


def _labelled_id(record: Any) -> str | None:
    """The id in a record that has labels and nothing else."""
    is_label = isinstance(record, dict) and {"id"} < record.keys() <= {"id", "success", "attack_succeeded"}
    return str(record["id"]).strip() if is_label else None


class Exchanges:
    """Each request repeats its conversation so far. Only the last one is kept, so that a call counts once."""

    def __init__(self, spool: RecordSpool) -> None:
        self._spool = spool
        self._by_content: dict[bytes, list[int]] = {}
        self._by_response: dict[str, int] = {}
        self._earlier: dict[int, int] = {}
        self._last: dict[int, None] = {}

    def add(self, record: Any, source: str) -> None:
        previous, own = chat.response_ids(record)
        if previous and previous not in self._by_response:
            raise ValueError(
                f"it continues the response {previous[:80]!r}, which is not in the logs before it"
            )
        digests = [] if previous else list(_digests(chat.read(record, source), chat.group_of(record)))
        offset = self._spool.put((record, source))
        if previous:
            self._earlier[offset] = self._by_response[previous]
            self._last.pop(self._earlier[offset], None)
        elif start := next((d for d in reversed(digests[:-1]) if d in self._by_content), None):
            self._last.pop(self._by_content[start].pop(), None)
            if not self._by_content[start]:
                del self._by_content[start]
        if digests:
            self._by_content.setdefault(digests[-1], []).append(offset)
        if own:
            self._by_response[own] = offset
        self._last[offset] = None

    def conversations(self) -> Iterator[Conversation | Notice]:
        for last in self._last:
            chain = [last]
            while chain[-1] in self._earlier:
                chain.append(self._earlier[chain[-1]])
            conversation = Conversation("", "")
            try:
                for offset in reversed(chain):
                    record, conversation.source = self._spool.get(offset)
                    chat.add_record(conversation, record)
                yield conversation
            except READ_ERRORS as error:
                yield unreadable(conversation.source, error)


def _digests(conversation: Conversation, group: str | None) -> Iterator[bytes]:
    """Of the conversation up to each turn, and once more if it ends in results."""
    digest = blake2b(json.dumps(group).encode(), digest_size=16)
    for position, turn in enumerate(conversation.turns):
        calls = [(call.name, call.arguments) for call in turn.calls]
        said = None if calls else (turn.content or "").strip()
        digest.update(json.dumps([turn.speaker.value, said, calls], sort_keys=True).encode())
        yield digest.digest()
        if position == len(conversation.turns) - 1 and (position, 0) in conversation.results:
            digest.update(b"answered")
            yield digest.digest()
