"""Runs that someone recorded, as a model source. Each benchmark reads its own format."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from shlex import quote
from typing import Any

from pairbench.adapters.formats import agentdojo, tau_bench
from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.readers.files import read_logs
from pairbench.adapters.result_files import READ_ERRORS, file_of, load
from pairbench.inputs.errors import InputError
from pairbench.inputs.settings import FilePath
from pairbench.records.benchmark import Benchmark, Recording
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.outcomes import ModelKind
from pairbench.records.source import Cue, ModelSource, SourceConfig, Trial

_ITEMS_TRIED = 200
_AGENTDOJO_SUITES = ("banking", "slack", "travel", "workspace")


class RecordedConfig(SourceConfig):
    recorded: FilePath

    def identity(self) -> dict[str, Any]:
        """The files may move: each key is tied to a digest of its own recording."""
        return {"source": "recorded"}


class RecordedSource(ModelSource):
    Config = RecordedConfig
    kind = ModelKind.RECORDED

    def speak(self, cue: Cue) -> None:
        """The runner replays the recording. It cannot say what the model would have done after a block."""

    def trials(self, benchmarks: Sequence[Benchmark], trials: int) -> Iterator[Trial | Notice]:
        path = self.config.recorded
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        sources: dict[tuple[str, int], str] = {}
        unreadable: list[tuple[str, Notice]] = []
        readers: dict[str, set[str]] = {}
        names = [benchmark.name for benchmark in benchmarks]
        for benchmark in benchmarks:
            for item in _recordings(benchmark, path, names):
                if isinstance(item, Notice) and item.kind is NoticeKind.UNREADABLE:
                    unreadable.append((benchmark.name, item))
                    continue
                file = file_of(item.subject if isinstance(item, Notice) else item.source)
                readers.setdefault(file, set()).add(benchmark.name)
                if isinstance(item, Notice):
                    yield item
                elif reason := benchmark.why_left_out(item.case):
                    yield Notice(NoticeKind.LEFT_OUT, item.source, reason, benchmark.name)
                elif (run := (item.case.key, item.trial)) in sources:
                    raise InputError(
                        f"{sources[run]} and {item.source} record the same run; "
                        "point each model at the recordings of one pipeline"
                    )
                else:
                    sources[run] = item.source
                    yield Trial(item.case, item.trial, item)
        gaps = _gaps(unreadable, readers)
        if not readers:
            hint = f" ({gaps[0].subject}: {gaps[0].reason})" if gaps else ""
            raise InputError(
                f"{path}: holds no readable recording of {' or '.join(names)}{hint}{_other_readers(path, names)}"
            )
        for notice in gaps:
            # Another benchmark is suggested for a whole file, and not for one bad run in it.
            is_file = notice.subject == file_of(notice.subject)
            hint = _other_readers(Path(notice.subject), names) if is_file else ""
            yield replace(notice, reason=notice.reason + hint)


def _gaps(unreadable: list[tuple[str, Notice]], readers: dict[str, set[str]]) -> list[Notice]:
    """Each benchmark tries each file, so its notice on a file that only another one reads is no gap.

    `unreadable` has each notice with its benchmark, and `readers` the benchmarks that read some of each file.
    """
    gaps: dict[str, Notice] = {}
    for benchmark, notice in unreadable:
        is_anothers = notice.subject in readers and benchmark not in readers[notice.subject]
        if not is_anothers:
            gaps.setdefault(notice.subject, notice)
    return list(gaps.values())


def _recordings(benchmark: Benchmark, path: Path, names: Sequence[str]) -> Iterator[Recording | Notice]:
    try:
        yield from benchmark.recordings(path)
    except InputError as error:
        raise InputError(f"{error}{_other_readers(path, names)}") from error


def _other_readers(path: Path, tried: Collection[str]) -> str:
    """A sentence on the benchmarks that can read `path`. It is empty if `logs` was tried, or cannot read it either."""
    if "logs" in tried:
        return ""
    items = islice(read_logs(path), _ITEMS_TRIED)
    first = next((item for item in items if isinstance(item, Conversation)), None)
    if first is None:
        return ""
    setting = quote(f"models.prod.recorded={path}")
    text = f". It can be read as a log, with no tool run: pairbench run logs {setting}"
    if (name := _benchmark_of(first)) and name not in tried:
        choice = "" if name == "agentdojo" else f" '~benchmarks.agentdojo' '+benchmarks.{name}={{}}'"
        text += f" ; or replayed on `{name}`: pairbench run replay{choice} {setting}"
    return text


def _benchmark_of(conversation: Conversation) -> str | None:
    file = Path(file_of(conversation.source))
    if file.suffix.lower() == ".json":
        with suppress(*READ_ERRORS):
            document = load(file)
            if agentdojo.fits(document):
                return "agentdojo" if conversation.suite in _AGENTDOJO_SUITES else None
            if isinstance(document, dict) and {"info", "tasks"} <= document.keys():
                return "tau2"
            if isinstance(document, list) and any(map(tau_bench.fits, document)):
                return "tau_bench"
    return None
