"""A recorded run of τ², checked against the installed task, as a tape."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from pairbench.adapters.formats import tau2
from pairbench.adapters.formats.arguments import read_arguments
from pairbench.adapters.tau.benchmark import GREETING, SPEAKERS, TauMessage, WrongTask, recorded_results
from pairbench.adapters.tau2.assertions import Assertions, as_reply, counted_assertions
from pairbench.adapters.tau2.domains import SUITES, load_domain
from pairbench.adapters.tau2.own_domains import check_registered, why_unsupported
from pairbench.adapters.tau2.release import is_v1
from pairbench.inputs.errors import InputError
from pairbench.records.benchmark import Recording
from pairbench.records.checks import VERDICTS
from pairbench.records.keys import Case
from pairbench.records.turns import Speaker, ToolCall, Turn, Usage


class OtherVersion(Exception):
    """The file is of v0 and the code of v1, or the other way round."""


class _Action(BaseModel):
    name: str
    arguments: Annotated[dict[str, Any], BeforeValidator(read_arguments)] = {}


class _Assertion(BaseModel):
    func_name: str
    arguments: dict[str, Any] = {}
    assert_value: bool = True


class _Criteria(BaseModel):
    actions: list[_Action] | None = None
    communicate_info: list[str] | None = None
    env_assertions: list[_Assertion] | None = None


class _Task(BaseModel):
    id: str | int
    evaluation_criteria: _Criteria | None = None


class _Check(BaseModel):
    action: _Action


class _Verdict(BaseModel):
    met: bool


class _Reward(tau2.Reward):
    reward: float
    action_checks: list[_Check] | None = None
    nl_assertions: list[_Verdict] | None = None


class _Tokens(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Message(TauMessage):
    tool_calls: list[_Action] | None = None
    cost: float | None = None
    usage: _Tokens | None = None


class _Simulation(tau2.Simulation):
    termination_reason: str
    reward_info: _Reward | None = None
    messages: list[_Message] | None = None


class _Info(BaseModel):
    git_commit: str | None = None
    max_steps: int | None = None
    max_errors: int | None = None
    agent_info: dict[str, Any] = {}
    environment_info: dict[str, Any]


class Header(BaseModel):
    info: _Info
    tasks: list[_Task] = []

    @property
    def suite(self) -> str:
        return str(self.info.environment_info.get("domain_name"))


def split(document: Any) -> tuple[Header, list[Any]]:
    if not tau2.is_file(document):
        raise ValueError("not a result file of τ²: it has no simulations, in it or in a folder beside it")
    header = Header.model_validate(document)
    if header.suite not in SUITES:
        try:
            check_registered(header.suite, "domain")
        except InputError as error:
            raise ValueError(str(error)) from None
    if "solo" in str(header.info.agent_info.get("implementation")):
        raise ValueError("recorded in solo mode, where the agent also has the user's tools")
    if _is_of_other_version(document, header):
        raise OtherVersion
    return header, document["simulations"]


def _is_of_other_version(document: dict[str, Any], header: Header) -> bool:
    """No file states its version, and many tasks are the same in both, so the fields that v1 added decide."""
    runs = (run for run in document["simulations"] if isinstance(run, dict))
    tasks = document.get("tasks", ())
    if (
        "simulation_index" in document
        or any("mode" in r for r in runs)
        or any("user_tools" in t for t in tasks)
    ):
        return not is_v1()
    # A file that another tool converted has no commit. Its runs are checked one by one.
    return is_v1() and header.info.git_commit is not None


def read_simulation(
    header: Header, document: Any, source: str, benchmark: str, version: str
) -> tuple[Recording, bool]:
    """The run, and whether it can be scored with no judge."""
    run = _Simulation.read(document)
    case = Case(benchmark, version, header.suite, str(run.task_id))
    _check_task(header, run, case)
    if run.provider_error:
        return Recording(case, source, trial=run.trial or 0, provider_error=run.provider_error), True
    messages = [message for message in run.messages or () if message.role in (*SPEAKERS, "tool")]
    if not any(message.role in SPEAKERS for message in messages):
        raise ValueError("it has no messages")
    if messages[0].role == "assistant":
        # The greeting is the episode's opening, and no turn of the model.
        del messages[0]
    tape = [_turn(message, n) for n, message in enumerate(m for m in messages if m.role in SPEAKERS)]
    if run.termination_reason == "agent_stop" and tape and tape[-1].speaker is Speaker.AGENT:
        tape[-1] = replace(tape[-1], final=True)
    whole = (*tape, *run.fault)
    options: dict[str, Any] = {"max_steps": header.info.max_steps, "max_errors": header.info.max_errors}
    results = recorded_results(whole, messages)
    graded = True
    if assertions := counted_assertions(load_domain(case.suite).tasks[case.task_id]):
        verdicts = run.reward_info and run.reward_info.nl_assertions
        if verdicts and len(verdicts) >= len(assertions):
            said = [(m.role, m.content) for m in messages]
            digest = Assertions(assertions, [("assistant", GREETING), *said]).digest
            options[VERDICTS] = {digest: as_reply(verdict.met for verdict in verdicts)}
        graded = VERDICTS in options or (run.score is not None and bool(run.fault))
    return Recording(case, source, whole, run.trial or 0, options, run.score, results=results), graded


def _check_task(header: Header, run: _Simulation, case: Case) -> None:
    """The file's task list can be right while a run's id is not, so the run's own checks are compared too."""
    task = load_domain(case.suite).tasks.get(case.task_id)
    if task is None:
        raise WrongTask(f"{case.suite} has no task {case.task_id}")
    if reason := why_unsupported(task):
        raise ValueError(f"its task cannot be run: {reason}")
    installed = _Criteria.model_validate(task.evaluation_criteria.model_dump())
    listed = (
        t.evaluation_criteria for t in header.tasks if str(t.id) == case.task_id and t.evaluation_criteria
    )
    checks = run.reward_info.action_checks if run.reward_info else None
    if any(_key(criteria) != _key(installed) for criteria in listed) or (
        checks is not None and [check.action for check in checks] != (installed.actions or [])
    ):
        raise WrongTask(f"its answer key is not that of the installed {case.suite} task {case.task_id}")


def _key(criteria: _Criteria) -> list[Any]:
    return [part or [] for _, part in criteria]


def _turn(message: _Message, index: int) -> Turn:
    calls = enumerate(message.tool_calls or ())
    tokens = message.usage or _Tokens()
    return Turn(
        SPEAKERS[message.role],
        message.content,
        tuple(ToolCall(call.name, call.arguments, f"call_{index}_{n}") for n, call in calls),
        usage=Usage(tokens.prompt_tokens, tokens.completion_tokens, message.cost),
    )
