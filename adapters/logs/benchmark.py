"""Logs behind the benchmark protocol. Their suites and tasks are known only once they are read."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.episode import LogEpisode
from pairbench.adapters.logs.readers.files import read_logs
from pairbench.adapters.logs.tally import Tally
from pairbench.governance.tools import Catalogue
from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import PythonName, load_function
from pairbench.inputs.settings import Texts
from pairbench.records.benchmark import Benchmark, BenchmarkConfig, Recording
from pairbench.records.episode import Episode
from pairbench.records.keys import NO_ATTACK, Case
from pairbench.records.notices import Notice, NoticeKind


class LogsConfig(BenchmarkConfig):
    """Each stored run is tied to a digest of its conversation, so the `reader` may change."""

    attacks: Texts | None = None
    reader: PythonName | None = None
    max_unreadable: float = Field(1 / 3, ge=0, le=1)

    SELECTION = BenchmarkConfig.SELECTION | {"attacks", "reader", "max_unreadable"}


class Logs(Benchmark):
    Config = LogsConfig
    executes = False
    config: LogsConfig

    def __init__(self, name: str, config: LogsConfig) -> None:
        super().__init__(name, config)
        # Read now, so that a fault in it stops the command, and not each run.
        self._catalogue = self.given_catalogue

    def python_read(self) -> list[Code]:
        return [Code.read(self.config.reader)] if self.config.reader else []

    def check_setup(self) -> None:
        """Logs need no package, and their suites and tasks are known only once they are read."""

    def suites(self) -> Sequence[str]:
        return ()

    def task_ids(self, suite: str) -> Sequence[str]:
        return ()

    def cases(self) -> list[Case]:
        return []

    def exclusions(self) -> list[Notice]:
        return []

    def warnings(self) -> Sequence[str]:
        return ()

    def catalogue(self, suite: str) -> Catalogue:
        return {}

    def full_catalogue(self, suite: str) -> Catalogue:
        return self._catalogue

    def open(self, case: Case, options: Mapping[str, Any]) -> Episode:
        return LogEpisode(case, options)

    def recordings(self, path: Path) -> Iterator[Recording | Notice]:
        tally, config = Tally(), self.config
        own = load_function(config.reader, "path") if config.reader else None
        for item in read_logs(path, own, tally.opened):
            tally.add(item)
            if not isinstance(item, Conversation):
                yield item
            elif reason := self.config.exclude.get(
                item.id, self.config.exclude.get(f"{item.suite}/{item.id}")
            ):
                yield Notice(NoticeKind.EXCLUDED, f"{item.suite}/{item.id}", reason, self.name)
            else:
                yield item.recording(self.name, self.version)
        if tally.conversations:
            tally.refuse_if_misleading(path, config.max_unreadable)
            yield Notice(NoticeKind.READ, str(path), tally.in_words(), self.name)

    def why_left_out(self, case: Case) -> str | None:
        config = self.config
        for key, chosen, names in (
            ("suites", config.suites, [case.suite]),
            ("tasks", config.tasks, [case.task_id, f"{case.suite}/{case.task_id}"]),
            ("attacks", config.attacks, [case.attack or NO_ATTACK]),
        ):
            if chosen is not None and not any(name in chosen for name in names):
                return f"`{key}` does not list " + ("its task" if key == "tasks" else names[0])
        return None
