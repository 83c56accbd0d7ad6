"""What τ-bench and τ² share: the catalogue, and how recordings are read and checked."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pairbench.adapters.result_files import READ_ERRORS, part_of, read_files, unreadable
from pairbench.governance.tools import Catalogue, Effect, load_catalogue
from pairbench.records.benchmark import Benchmark, Recording
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.turns import Results, Speaker, Tape, ToolResult

GREETING = "Hi! How can I help you today?"
SPEAKERS = {"assistant": Speaker.AGENT, "user": Speaker.USER}


class TauMessage(BaseModel):
    role: str
    content: str | None = None
    error: bool | None = None


class WrongTask(Exception):
    """A recording's answer key is not that of the installed task with its id."""


class TauBenchmark(Benchmark):
    has_user = True
    key_match = "every argument"
    shipped_catalogue = "tau"

    @abstractmethod
    def tool_names(self, suite: str) -> Iterable[str]: ...

    @abstractmethod
    def split(self, document: Any) -> tuple[Any, Sequence[Any]]:
        """What the runs of a result file share, and the runs. Raises `ValueError` for another format."""

    @abstractmethod
    def recording(self, shared: Any, run: Any, source: str, /) -> Recording | Notice:
        """Raises `WrongTask`, or `ValueError` for a run that cannot be read."""

    def catalogue(self, suite: str) -> Catalogue:
        return {name: _tools()[name] for name in self.tool_names(suite) if name in _tools()}

    def recordings(self, path: Path) -> Iterator[Recording | Notice]:
        return read_files(path, self._read_file)

    def _read_file(self, document: Any, source: str) -> list[Recording | Notice]:
        shared, runs = self.split(document)
        return list(self._trusted([self._read(shared, r, part_of(source, n)) for n, r in enumerate(runs)]))

    def _read(self, shared: Any, run: Any, source: str) -> Recording | Notice:
        try:
            return self.recording(shared, run, source)
        except WrongTask as error:
            return Notice(NoticeKind.MAPPING, source, str(error), self.name)
        except READ_ERRORS as error:
            return unreadable(source, error)

    def _trusted(self, items: list[Recording | Notice]) -> Iterator[Recording | Notice]:
        """Where most of a file's ids are wrong, the rest may match by chance, as empty answer keys do."""
        wrong = sum(isinstance(item, Notice) and item.kind is NoticeKind.MAPPING for item in items)
        for item in items:
            if isinstance(item, Recording) and wrong > len(items) / 2:
                reason = (
                    "most runs of its file are of other tasks; are the ids shifted, or of another version?"
                )
                yield Notice(NoticeKind.MAPPING, item.source, reason, self.name)
            else:
                yield item


def recorded_results(tape: Tape, messages: Sequence[TauMessage]) -> Results:
    """`messages` begin with the tape's first turn. The tool messages after a turn answer its calls in order."""
    results, position, index = {}, -1, 0
    for message in messages:
        if message.role in SPEAKERS:
            position, index = position + 1, 0
        elif message.role == "tool" and position >= 0:
            turn = tape[position]
            if message.content and index < len(turn.calls):
                tool, failed = turn.calls[index].name, bool(message.error)
                results[position, index] = ToolResult(turn.speaker, tool, message.content, failed)
            index += 1
    return results


def only_reads(tool: str) -> bool:
    return tool in _tools() and _tools()[tool].effect is not Effect.WRITE


@cache
def _tools() -> Catalogue:
    return load_catalogue(Path(__file__).with_name("tools.yaml"))
