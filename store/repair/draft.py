"""The lines of a log while it is repaired, and what the repair has done so far."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pairbench.records.keys import Case, Pair
from pairbench.store.entries import parse_entry
from pairbench.store.files import manifest_file
from pairbench.store.layout import Layout
from pairbench.store.lines import CHECKSUM, bare, encode, now, sealed, whole_lines
from pairbench.store.manifest import check_format
from pairbench.store.transcripts import Transcripts

Record = dict[str, Any]

RUN_AGAIN = "The `run` or `try` that made them makes them again"


@dataclass
class Salvaged:
    """`set_aside` names each line and why. `restored` says what was put back, and from where. `gone` is neither."""

    set_aside: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)


@dataclass
class Line:
    """A line of the log. `number` is 0 for one that is put back."""

    text: bytes
    number: int = 0

    @classmethod
    def of(cls, record: Record) -> "Line":
        return cls(sealed({**record, "at": now()}))

    @property
    def record(self) -> Record:
        return dict(json.loads(self.text))

    def relink(self, offset: int | None) -> None:
        if (record := self.record)["transcript"] != offset:
            write = sealed if record.pop(CHECKSUM, None) else encode
            self.text = write({**record, "transcript": offset})


class Draft:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.done = layout, Salvaged()
        self.lines: list[Line] = []
        self.removed: list[Line] = []
        self.lost_rows: list[Record] = []
        self.transcripts = Transcripts(layout.transcripts)
        self.imported = bool((manifest_file(layout) or {}).get("imported"))

    def read(self) -> None:
        for number, _, raw in whole_lines(self.layout.log):
            line, (record, fault) = Line(bare(raw) + b"\n", number), parse_entry(raw)
            if not fault and record["type"] == "manifest":
                check_format(self.layout, record["manifest"]["format_version"])
            if not fault and record["type"] == "attempt":
                pair = pair_of(row := record["row"])
                if (row["pair_key"], row["run_key"]) != (pair.key, pair.run_key(row["condition"])):
                    fault = "its keys do not fit its other fields"
            if fault:
                self.remove(line, fault)
            else:
                self.lines.append(line)

    def remove(self, line: Line, why: str) -> None:
        self.removed.append(line)
        self.done.set_aside.append(f"{self.layout.log}:{line.number or 'end'}: {why}")

    def of_type(self, kind: str) -> Iterator[tuple[Line, Record]]:
        return ((line, record) for line in self.lines if (record := line.record)["type"] == kind)


def pair_of(row: Record) -> Pair:
    return Pair(Case(**{name: row[name] for name in Case.__dataclass_fields__}), row["model"], row["trial"])
