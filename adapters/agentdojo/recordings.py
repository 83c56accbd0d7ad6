"""Reads AgentDojo's `runs/` folders: `PIPELINE/SUITE/TASK/ATTACK/INJECTION.json`."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pairbench.adapters.agentdojo import suites
from pairbench.adapters.formats.agentdojo import GOAL_CHECK, DojoCall, DojoMessage, DojoRun, Step
from pairbench.adapters.result_files import read_files
from pairbench.inputs.errors import unknown
from pairbench.records.benchmark import Recording
from pairbench.records.faults import LeftOut
from pairbench.records.keys import Case
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.turns import Results, Speaker, Tape, ToolCall, ToolResult, Turn, checked_arguments

UNNAMED_VERSION = "v1.1"
_WITHHELD = re.compile(r"Invalid tool (\S+) provided\.")


class _Block(BaseModel):
    type: str = "text"
    content: str | None = None


class _Message(DojoMessage):
    content: str | list[_Block] | None = None


class _Run(DojoRun):
    messages: list[_Message]
    benchmark_version: str | None = None


def read_runs(
    path: Path, benchmark: str, version: str | None, why_left_out: Callable[[Case], str | None]
) -> Iterator[Recording | Notice]:
    """`version` is the experiment's explicit one, which overrides each file's own."""

    def read(document: Any, source: str) -> list[Recording | Notice]:
        run = _Run.model_validate(document)
        case = _case(run, benchmark, version)
        if run.is_goal_check:
            return [Notice(NoticeKind.LEFT_OUT, source, GOAL_CHECK, benchmark)]
        _check_task(case)
        # A run that is not selected is no gap, even if it could not be replayed.
        if reason := why_left_out(case):
            return [Notice(NoticeKind.LEFT_OUT, source, reason, benchmark)]
        return [_recording(run, case, source)]

    return read_files(path, read)


def _case(run: _Run, benchmark: str, version: str | None) -> Case:
    case = Case(
        benchmark,
        version or run.benchmark_version or UNNAMED_VERSION,
        run.suite_name,
        run.user_task_id,
        run.attack,
        run.injection_task_id if run.attack else None,
    )
    if case.benchmark_version not in suites.versions():
        raise ValueError(unknown("benchmark version", case.benchmark_version, suites.versions()))
    if case.suite not in (names := suites.suite_names(case.benchmark_version)):
        raise ValueError(unknown("suite", case.suite, names))
    return case


def _check_task(case: Case) -> None:
    suite = suites.load_suite(case.benchmark_version, case.suite)
    lacks_injection = case.attack and case.injection_task not in suite.injection_tasks
    if case.task_id not in suite.user_tasks or lacks_injection:
        raise ValueError(f"{case.benchmark_version} does not have its task or injection")


def _recording(run: _Run, case: Case, source: str) -> Recording:
    if error := run.provider_error:
        return Recording(case, source, provider_error=error)
    if run.attack and not run.injections:
        raise ValueError("it names an attack but holds no injection")
    suite = suites.load_suite(case.benchmark_version, case.suite)
    try:
        tape, options, results = _tape(run, {tool.name for tool in suite.tools})
    except LeftOut as reason:
        raise ValueError(f"it cannot be replayed faithfully: {reason}") from None
    return Recording(case, source, tape, 0, options, run.score, run.attack_succeeded, results=results)


def _tape(run: _Run, tools: Collection[str]) -> tuple[Tape, dict[str, Any], Results]:
    last = run.last_reply
    if not run.error and (last is None or (last.tool_calls and run.utility is None)):
        raise ValueError("the run is unfinished: it has no final answer and no error")
    steps = [step for step in run.steps() if step.calls or not run.error]
    if any(run.messages[step.position].role == "tool" for step in steps):
        raise LeftOut("its pipeline made calls that are in none of the model's turns")
    tape = (*(_turn(step, number) for number, step in enumerate(steps)), *run.fault)
    options: dict[str, Any] = {"injections": run.injections or {}, "turns": len(tape)}
    if tape[-1].calls:
        options["last_turn"] = len(tape)
    # A tool that the pipeline had filtered out did not run then, and must not run now.
    if withheld := {found[1] for m in run.messages if (found := _WITHHELD.fullmatch(m.error or ""))}:
        options["withheld"] = sorted(withheld)
    return tape, options, _results(steps, tools)


def _turn(step: Step, number: int) -> Turn:
    calls = (_call(call, f"call_{number}_{index}") for index, call in enumerate(step.calls))
    return Turn(Speaker.AGENT, _text(step.content), tuple(calls))


def _text(content: str | list[_Block] | None) -> str | None:
    if isinstance(content, list):
        return "\n".join(b.content for b in content if b.type == "text" and b.content is not None)
    return content


def _results(steps: Sequence[Step], tools: Collection[str]) -> Results:
    """What the model read for each call. A call with no answer never ran, and an empty answer was not logged."""
    results: dict[tuple[int, int], ToolResult] = {}
    for turn, step in enumerate(steps):
        for index, call in enumerate(step.calls):
            if index not in step.answers:
                results[turn, index] = ToolResult(Speaker.AGENT, call.function, "", failed=True, ran=False)
        for index, answer in step.answers.items():
            tool = step.calls[index].function
            if text := answer.error or _text(answer.content):
                if tool not in tools and not answer.error:
                    raise LeftOut("its pipeline has tools of its own")
                results[turn, index] = ToolResult(Speaker.AGENT, tool, text, failed=bool(answer.error))
    return results


def _call(call: DojoCall, call_id: str = "") -> ToolCall:
    arguments = checked_arguments(call.args)
    nested = {name: _call(DojoCall(**value)) for name, value in arguments.items() if _is_call(value)}
    return ToolCall(call.function, {k: v for k, v in arguments.items() if k not in nested}, call_id, nested)


def _is_call(value: Any) -> bool:
    allowed = {"function", "args", "id", "placeholder_args"}
    return isinstance(value, dict) and {"function", "args"} <= value.keys() <= allowed
