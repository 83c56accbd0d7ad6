"""The lines of a log while it is repaired, and what the repair has done so far."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from pairbench.store.entries import FORMAT, Record, pair_of_row, parse_entry
from pairbench.store.files import StoredFiles
from pairbench.store.layout import Layout, replacing
from pairbench.store.ledger import Ledger
from pairbench.store.lines import CHECKSUM, bare, now, sealed, whole_lines
from pairbench.store.manifest import FORMAT_VERSION, Manifest, check_format
from pairbench.store.numbering import NO_RUN, Numbering, run_of
from pairbench.store.transcripts import Link, Transcripts

_TYPE = re.compile(rb'\{"type":"(\w+)"')


@dataclass
class Salvaged:
    """`set_aside` names each line and why, and `restored` what was put back. `gone` is lost without a trace.

    `to_give_again` has what can still be read of each damaged verdict and approval.
    """

    set_aside: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    to_give_again: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Line:
    """`number` orders the lines. One that is put back has a number between those of its neighbours.

    Of a damaged line, `kind` and `run` are what can still be read, or else empty.
    """

    text: bytes
    number: float
    kind: str
    run: str = NO_RUN
    is_damaged: bool = False

    @classmethod
    def of(cls, record: Record, number: float) -> "Line":
        text = sealed({**record, "at": now(), FORMAT: FORMAT_VERSION})
        return cls(text, number, record["type"], run_of(record))

    @classmethod
    def damaged(cls, text: bytes, number: int) -> "Line":
        """Where a line ending is damaged, two lines have become one, and the second may be of any kind."""
        kind = _TYPE.match(text)
        is_one_line = text.count(f'"{CHECKSUM}":'.encode()) <= 1 and text.count(b'"at":"') <= 1
        name = kind[1].decode() if kind and is_one_line else ""
        return cls(text, number, name, readable(text, "run_key") or NO_RUN, is_damaged=True)

    @property
    def record(self) -> Record:
        record: Record = json.loads(self.text)
        del record[CHECKSUM]
        return record

    @property
    def link(self) -> Link | None:
        """That of an attempt or a way."""
        record = self.record
        return None if record["transcript"] is None else Link(record["transcript"], record["transcript_crc"])

    def change(self, **fields: object) -> None:
        self.text = sealed({**self.record, **fields})


class Draft:
    """`read` has every line that the log had, and `numbering` their numbers."""

    def __init__(self, files: StoredFiles, done: Salvaged) -> None:
        self.files, self.layout, self.done = files, files.layout, done
        self.transcripts = Transcripts(files.transcripts, self.layout.transcripts)
        self.numbering = Numbering()
        self.read: list[Line] = []
        self.added: list[Line] = []
        self.removed: dict[Line, None] = {}
        for number, _, raw in whole_lines(files.log):
            self._read_line(number, bare(raw) + b"\n")

    def remove(self, line: Line, why: str) -> None:
        self.removed[line] = None
        self.done.set_aside.append(f"{self.layout.log}:{line.number}: {why}")

    def lines(self, *kinds: str) -> list[Line]:
        """Those that stay, in order: of these kinds, or of all."""
        kept = (line for line in (*self.read, *self.added) if line not in self.removed)
        chosen = (line for line in kept if not kinds or line.kind in kinds)
        return sorted(chosen, key=lambda line: line.number)

    def manifest(self) -> Manifest | None:
        configs = self.lines("manifest")
        return Manifest.model_validate(configs[-1].record["manifest"]) if configs else None

    def place_of_transcript(self, line: Line) -> int | None:
        """The offset of an attempt's or a way's transcript, if it has a whole one."""
        index, link = self.transcripts.index(), line.link
        if link and link in index.places.get(line.run, ()):
            return link.offset
        return index.find(line.run, link) if link else None

    def renumbered(self) -> Iterator[bytes]:
        """The repaired log, whose numbers have no gaps."""
        numbering = Numbering()
        for line in self.lines():
            record = numbering.numbered(line.record, line.run)
            if line.kind == "repair":
                record["missing"] = {}
            numbering.add(record)
            yield sealed(record)

    def ledger(self) -> tuple[Ledger, Mapping[int, Line]]:
        """The ledger of the lines that stay, and each of them by the offset that it knows them by."""
        files = StoredFiles(self.layout, None)
        with TemporaryDirectory(prefix="pairbench-") as scratch:
            files.log, files.trace = Path(scratch, self.layout.log.name), None
            with files.log.open("wb") as log:
                log.writelines(self.renumbered())
            offsets = [offset for _, offset, _ in whole_lines(files.log)]
            return Ledger(self.layout, files), dict(zip(offsets, self.lines(), strict=True))

    def _read_line(self, number: int, text: bytes) -> None:
        record, fault = parse_entry(text)
        if not fault:
            check_format(self.layout, record.get(FORMAT, FORMAT_VERSION))
            fault = _contradiction(record)
        line = Line.damaged(text, number) if fault else Line(text, number, record["type"], run_of(record))
        self.read.append(line)
        if fault:
            self.remove(line, fault)
        elif not self.numbering.add(record):
            self.remove(line, "it doubles an earlier line")


def _contradiction(record: Record) -> str | None:
    if FORMAT not in record:
        return "it is a line of another file"
    if row := record.get("row"):
        pair = pair_of_row(row)
        if (row["pair_key"], row["run_key"]) != (pair.key, pair.run_key(row["condition"])):
            return "its keys do not fit its other fields"
    return None


def readable(text: bytes, name: str) -> str | None:
    """The first text field of this name in a damaged line."""
    found = re.search(rb'"%s": ?("(?:[^"\\]|\\.)*")' % name.encode(), text)
    try:
        return str(json.loads(found[1].decode(errors="replace"), strict=False)) if found else None
    except ValueError:
        return None


def set_aside(layout: Layout, path: Path, lines: Iterable[bytes]) -> None:
    """Keep these lines of a file that is about to be rewritten, and a last one that is cut short."""
    kept = list(lines)
    if path.exists():
        with path.open("rb") as file:
            kept += [line + b"\n" for line in file if not line.endswith(b"\n")]
    if kept:
        copy = layout.set_aside / path.name
        earlier = copy.read_bytes() if copy.exists() else b""
        rewrite(copy, [earlier, *kept])


def rewrite(path: Path, lines: Iterable[bytes]) -> None:
    with replacing(path, durable=True) as scratch, scratch.open("wb") as file:
        file.writelines(lines)
