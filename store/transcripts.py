"""Finds an attempt's transcript, also where new line endings or damage have moved it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from pairbench.records.rows import Transcript
from pairbench.store.lines import CHECKSUM, bare, checksum, is_intact, parse, read_at, whole_lines
from pairbench.store.shapes import fields

_TRANSCRIPT = TypeAdapter(Transcript)
_CHECK = fields({"run_key": str, "transcript": Transcript, CHECKSUM: str}, {})


class Link(NamedTuple):
    """The offset of a transcript's line, and its checksum."""

    offset: int
    crc: str


@dataclass
class Index:
    """`places` has each run's whole transcripts. `faults` says, by offset, what is wrong with each other line."""

    size: int
    places: dict[str, list[Link]] = field(default_factory=lambda: defaultdict(list))
    faults: dict[int, str] = field(default_factory=dict)

    def find(self, run_key: str, link: Link) -> int | None:
        """Where the transcript is now, if anywhere."""
        return next((place.offset for place in self.places.get(run_key, ()) if place.crc == link.crc), None)


class Transcripts:
    """`name` is the file that messages name."""

    def __init__(self, path: Path, name: Path) -> None:
        self.path, self._name = path, name
        self._index: Index | None = None

    def index(self) -> Index:
        size = self.path.stat().st_size if self.path.exists() else 0
        if self._index is None or self._index.size != size:
            self._index = self._scan(size)
        return self._index

    def is_as_written(self, links: Iterable[Link]) -> bool:
        """Whether no line has changed and each link finds its own. This needs no index, which is large."""
        unseen = sorted(links, key=lambda link: -link.offset)
        for _, offset, raw in whole_lines(self.path):
            if not is_intact(text := bare(raw)):
                return False
            if unseen and unseen[-1] == Link(offset, checksum(text)):
                unseen.pop()
        return not unseen

    def read(self, run_key: str, link: Link) -> Transcript | None:
        """None if it is lost."""
        record = self._where_written(run_key, link)
        if record is None:
            if (offset := self.index().find(run_key, link)) is None:
                return None
            with self.path.open("rb") as file:
                record = read_at(file, offset)
        return _TRANSCRIPT.validate_python(record["transcript"])

    def _where_written(self, run_key: str, link: Link) -> dict[str, Any] | None:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(max(0, link.offset))
            text = bare(file.readline())
            if is_intact(text) and checksum(text) == link.crc and run_key_of(text) == run_key:
                return dict(json.loads(text))
        return None

    def _scan(self, size: int) -> Index:
        index = Index(size)
        for number, offset, raw in whole_lines(self.path):
            text = bare(raw)
            if is_intact(text):
                index.places[run_key_of(text)].append(Link(offset, checksum(text)))
            else:
                index.faults[offset] = f"{self._name}:{number}: {parse(raw, _CHECK).fault}"
        return index


def run_key_of(text: bytes) -> str:
    """That of an intact line. Most of its bytes need no parsing."""
    return str(json.loads(text[len(b'{"run_key":') : text.index(b',"transcript":')]))
