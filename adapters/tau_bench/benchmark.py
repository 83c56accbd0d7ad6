"""The original τ-bench behind the benchmark protocol."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field

from pairbench.adapters.tau.benchmark import TauBenchmark
from pairbench.adapters.tau_bench import recordings
from pairbench.adapters.tau_bench.domains import SUITES, installed_version, load_domain
from pairbench.adapters.tau_bench.episode import MAX_STEPS, TauBenchEpisode
from pairbench.records.benchmark import BenchmarkConfig, Recording
from pairbench.records.episode import Episode
from pairbench.records.keys import Case


class TauBenchConfig(BenchmarkConfig):
    max_steps: int = Field(MAX_STEPS, ge=1)


class TauBench(TauBenchmark):
    Config = TauBenchConfig

    @property
    def version(self) -> str:
        return installed_version()

    def suites(self) -> Sequence[str]:
        return SUITES

    def task_ids(self, suite: str) -> Sequence[str]:
        return [str(index) for index in range(len(load_domain(suite).tasks))]

    def tool_names(self, suite: str) -> Iterable[str]:
        return list(load_domain(suite).tools_map)

    def open(self, case: Case, options: Mapping[str, Any]) -> Episode:
        return TauBenchEpisode(case, options, self.config.max_steps)

    def split(self, document: Any) -> tuple[Any, Sequence[Any]]:
        return recordings.split(document)

    def recording(self, shared: Any, run: Any, source: str) -> Recording:
        return recordings.read_run(shared, run, source, self.name, self.version)
