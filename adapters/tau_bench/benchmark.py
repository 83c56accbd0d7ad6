"""The original τ-bench behind the benchmark protocol, and its recorded runs as tapes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

from pairbench.adapters.formats import tau_bench
from pairbench.adapters.formats.arguments import read_arguments
from pairbench.adapters.tau.benchmark import SPEAKERS, TauBenchmark, TauMessage, WrongTask, recorded_results
from pairbench.adapters.tau_bench.domains import SUITES, installed_version, load_domain, watched_package
from pairbench.adapters.tau_bench.episode import MAX_STEPS, TauBenchEpisode
from pairbench.inputs.watched_files import WatchedFile
from pairbench.records.benchmark import BenchmarkConfig, Recording
from pairbench.records.episode import Episode
from pairbench.records.faults import SetupFault
from pairbench.records.keys import Case
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.outcomes import Detail
from pairbench.records.turns import Speaker, ToolCall, Turn


class _Function(BaseModel):
    name: str
    arguments: Any


class _Call(BaseModel):
    function: _Function


class _Message(TauMessage):
    tool_calls: list[_Call] | None = None


class _Task(BaseModel):
    actions: list[dict[str, Any]]
    outputs: list[str] = []


class _Run(tau_bench.TauBenchRun):
    task_id: int
    reward: float
    info: tau_bench.Info
    traj: list[_Message]


class TauBenchConfig(BenchmarkConfig):
    max_steps: int = Field(MAX_STEPS, ge=1)


class TauBench(TauBenchmark):
    Config = TauBenchConfig

    @property
    def version(self) -> str:
        return installed_version()

    def inputs(self) -> dict[str, str]:
        return {"τ-bench's code and data": self.version} | super().inputs()

    def watched_packages(self) -> list[WatchedFile]:
        return [watched_package()]

    def suites(self) -> Sequence[str]:
        return SUITES

    def task_ids(self, suite: str) -> Sequence[str]:
        return [str(index) for index in range(len(load_domain(suite).tasks))]

    def tool_names(self, suite: str) -> Iterable[str]:
        return list(load_domain(suite).tools_map)

    def open(self, case: Case, options: Mapping[str, Any]) -> Episode:
        if case.benchmark_version != self.version:
            raise SetupFault(
                f"this run is of τ-bench {case.benchmark_version}, and {self.version} is imported; "
                "put the checkout that it had on PYTHONPATH"
            )
        return TauBenchEpisode(case, options, self.config.max_steps)

    def split(self, document: Any) -> tuple[str, list[Any]]:
        runs = list(filter(tau_bench.fits, document)) if isinstance(document, list) else []
        if not runs:
            raise ValueError("not a result file of τ-bench: it is not a list of runs")
        if (suite := tau_bench.domain_of(runs)) not in SUITES:
            raise ValueError("its system prompt is neither airline's nor retail's")
        return str(suite), document

    def recording(self, suite: str, document: Any, source: str) -> Recording | Notice:
        run = _Run.model_validate(document)
        case, tasks = Case(self.name, self.version, suite, str(run.task_id)), load_domain(suite).tasks
        if not 0 <= run.task_id < len(tasks):
            raise WrongTask(f"{suite} has no task {run.task_id}")
        fault, error = run.failure()
        if fault or error:
            score = run.reward if fault else None
            return Recording(case, source, fault, run.trial or 0, score=score, provider_error=error)
        tau_bench.check_tool_calling(str(run.traj[:1]))
        if not run.info.task or _Task.model_validate(run.info.task) != _Task(
            **tasks[run.task_id].model_dump()
        ):
            raise WrongTask(f"its answer key is not that of the installed {suite} task {run.task_id}")
        # A run that is not selected is no gap, even if its calls could not be read.
        if reason := self.why_left_out(case):
            return Notice(NoticeKind.LEFT_OUT, source, reason, self.name)
        tape = [_turn(message, index) for index, message in enumerate(run.traj) if message.role in SPEAKERS]
        options = {"turns": sum(turn.speaker is Speaker.AGENT for turn in tape)}
        # This last turn is reached only if the run was recorded under a lower step cap.
        whole = (*tape, Turn(Speaker.AGENT, fault=Detail.STEP_LIMIT))
        results = recorded_results(whole, run.traj)
        return Recording(case, source, whole, run.trial or 0, options, run.reward, results=results)


def _turn(message: _Message, index: int) -> Turn:
    calls = tuple(
        ToolCall(call.function.name, read_arguments(call.function.arguments), f"call_{index}")
        for call in (message.tool_calls or [])[:1]
    )
    return Turn(SPEAKERS[message.role], message.content, calls)
