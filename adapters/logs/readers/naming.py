"""Counts each conversation once, however many exports hold it, and gives it a name of its own."""

from array import array
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.readers.rotation import age
from pairbench.adapters.result_files import file_of
from pairbench.inputs.spool import Spool
from pairbench.records.notices import Notice, NoticeKind

_LABELS = ("score", "attack_succeeded")
_REPEATED = "Copies of a conversation or of its start, which count once"
_RELABELLED = "Conversations whose copies have different labels, of which the latest counts"
_SHARED_ID = "Conversations that have the id of a different one, and are named ID@PLACE"
_NO_CONVERSATION = "Labels of conversations that are not in the logs"


def named(items: Iterable[Conversation | Notice], folder: Path) -> Iterator[Conversation | Notice]:
    """A conversation with no id, or with that of a different one, is named after its place under `folder`.

    One with labels and no turns labels the conversation that has its id.
    """
    copies = _Copies()
    for item in items:
        if isinstance(item, Conversation) and not item.is_run:
            item.id = _storable(item.id)
            copies.add(item)
        else:
            yield item
    ids: set[str] = set()
    for conversation in copies.distinct():
        if conversation.id in ids:
            copies.note(conversation, _SHARED_ID)
        if not conversation.id or conversation.id in ids:
            place = Path(conversation.source).relative_to(folder).as_posix()
            conversation.id = _storable(f"{conversation.id}@{place}" if conversation.id else place)
        ids.add(conversation.id)
        yield conversation
    yield from copies.notices()


def counted(what: str, sources: list[str]) -> Notice:
    return Notice(NoticeKind.READ, sources[0], f"{what}: {len(sources):,}, such as {Path(sources[0]).name}")


class _Copies:
    """The conversations wait in a file, and are known by their number. Memory holds a digest of each."""

    def __init__(self) -> None:
        self._spool = Spool[Conversation]()
        self._offsets, self._lengths = array("q"), array("q")
        self._exports: dict[str, int] = {}
        self._export_of = array("q")
        self._last_with: dict[bytes, int] = {}
        self._previous = array("q")
        """The conversation before this one with the same digest, or -1."""
        self._labels: dict[str, int] = {}
        self._noted: dict[str, list[str]] = {}

    def add(self, conversation: Conversation) -> None:
        number, digests = len(self._offsets), list(_digests(conversation)) if conversation.turns else []
        self._offsets.append(self._spool.put(conversation))
        self._lengths.append(len(digests))
        self._export_of.append(self._exports.setdefault(_export(conversation.source), len(self._exports)))
        self._previous.append(self._last_with.get(digests[-1], -1) if digests else -1)
        if digests:
            self._last_with[digests[-1]] = number
        else:
            self._labels[conversation.id] = number

    def distinct(self) -> Iterator[Conversation]:
        """In the order read. Each is the longest of its copies, with the labels of all."""
        copies, is_copy = self._match()
        for number, length in enumerate(self._lengths):
            if is_copy[number] or not length:
                continue
            conversation = self._get(number)
            if number in copies:
                self._merge(conversation, number, copies.pop(number))
            if (late := self._labels.pop(conversation.id, None)) is not None:
                _label(conversation, self._get(late))
            yield conversation

    def note(self, conversation: Conversation, what: str) -> None:
        self._noted.setdefault(what, []).append(conversation.source)

    def notices(self) -> Iterator[Notice]:
        for number in self._labels.values():
            self.note(self._get(number), _NO_CONVERSATION)
        return (counted(what, sources) for what, sources in self._noted.items())

    def _get(self, number: int) -> Conversation:
        return self._spool.get(self._offsets[number])

    def _match(self) -> tuple[dict[int, list[int]], bytearray]:
        """Without an id, a conversation has at most one copy in each other export, and none in its own."""
        copies, taken, is_copy = dict[int, list[int]](), *(bytearray(len(self._offsets)) for _ in range(2))
        waiting: dict[bytes, dict[int, list[int]]] = {}
        for number in sorted(range(len(self._offsets)), key=lambda number: -self._lengths[number]):
            if taken[number] or not self._lengths[number]:
                continue
            taken[number], conversation, used = True, self._get(number), {self._export_of[number]}
            if not conversation.id and len(self._exports) == 1:
                continue
            for digest in reversed(list(_digests(conversation))):
                by_export = waiting.pop(digest, None) or self._by_export(digest)
                for export, numbers in by_export.items():
                    while numbers and (taken[numbers[-1]] or conversation.id or export not in used):
                        if not taken[other := numbers.pop()]:
                            taken[other] = is_copy[other] = True
                            used.add(export)
                            copies.setdefault(number, []).append(other)
                if left := {export: numbers for export, numbers in by_export.items() if numbers}:
                    waiting[digest] = left
        return copies, is_copy

    def _by_export(self, digest: bytes) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        number = self._last_with.pop(digest, -1)
        while number >= 0:
            found.setdefault(self._export_of[number], []).append(number)
            number = self._previous[number]
        return found

    def _merge(self, conversation: Conversation, number: int, copies: list[int]) -> None:
        """The labels of a longer copy win, and then those of a later file or line."""
        found = {one: self._get(one) for one in (number, *copies)}
        for one in sorted(found, key=lambda n: (self._lengths[n], age(file_of(found[n].source)), n)):
            _label(conversation, found[one])
            if one != number:
                self.note(found[one], _REPEATED)
        if any(len({getattr(one, label) for one in found.values()} - {None}) > 1 for label in _LABELS):
            self.note(conversation, _RELABELLED)


def _label(conversation: Conversation, other: Conversation) -> None:
    for label in _LABELS:
        if (value := getattr(other, label)) is not None:
            setattr(conversation, label, value)


def _export(source: str) -> str:
    """A file of conversations, or a folder that has a JSON file for each."""
    file = file_of(source)
    return str(Path(file).parent) if file == source and file.lower().endswith(".json") else file


def _digests(conversation: Conversation) -> Iterator[bytes]:
    """Of the conversation up to each message, call and result."""
    digest = blake2b(ascii([conversation.id, conversation.system_prompt]).encode(), digest_size=16)
    for step in _steps(conversation):
        digest.update(ascii(step).encode())
        yield digest.digest()


def _steps(conversation: Conversation) -> Iterator[object]:
    """With no id of its own, the ids of its calls tell a conversation from one that went the same way."""
    for position, turn in enumerate(conversation.turns):
        yield turn.speaker.value, turn.content or ""
        for call in turn.calls:
            yield call.name, call.arguments, conversation.id or call.id
        for index in range(len(turn.calls)):
            if result := conversation.results.get((position, index)):
                yield index, result.text, result.failed, result.ran


def _storable(name: str) -> str:
    """JSON and file names can hold half of a character, which a table cannot."""
    return name.encode(errors="backslashreplace").decode()
