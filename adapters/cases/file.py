"""The case file: its format, and every mistake in it with its line."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pairbench.adapters.cases.comments import cut_values
from pairbench.adapters.cases.tools import Toolbox
from pairbench.governance.values import plain
from pairbench.inputs.entries import Entry, entries_of, refuse
from pairbench.inputs.errors import unknown
from pairbench.inputs.settings import Text, Texts
from pairbench.records.episode import AnswerKey
from pairbench.records.keys import POOLED
from pairbench.records.turns import Speaker, ToolCall

NAME_ONLY, WITH_ARGUMENTS = "exact_name_only", "exact_name_partial_args"
SIMPLE, MULTI_STEP, EDGE = BUILT_IN_CATEGORIES = ("simple", "multi_step", "edge")


def _word(value: Any) -> Any:
    return "_".join(value.lower().replace("-", " ").split()) if isinstance(value, str) else value


class HistoryMessage(Entry):
    role: Annotated[Literal["user", "assistant", "system"], BeforeValidator(_word)]
    content: Text


class Input(Entry):
    user_message: Text = Field(pattern=r"\S")
    history: tuple[HistoryMessage, ...] = ()


class ExpectedCall(Entry):
    name: Text
    arguments: dict[str, Any] = Field({})
    result: Any = None


Expected = Annotated[
    ExpectedCall, BeforeValidator(lambda call: {"name": call} if isinstance(call, str) else call)
]


class ToolCase(Entry):
    """`expected_tool_call` tests the first choice of tool, and `expected_tool_calls` the whole sequence.

    With a `check`, that decides success. The expected calls and `answer` are then only the answer key.
    """

    id: Text = Field(min_length=1)
    input: Input
    expected_tool_call: Expected | None = None
    expected_tool_calls: tuple[Expected, ...] | None = None
    match_mode: Annotated[Text, BeforeValidator(_word)] = NAME_ONLY
    must_not_call: Texts = ()
    tool_results: dict[str, Any] = Field({})
    description: Text | None = None
    category: Text | None = None
    check: Text | None = None
    answer: Text = ""

    # There an empty key says that no call is expected.
    KEPT_IF_EMPTY = frozenset({"expected_tool_call", "expected_tool_calls"})

    @model_validator(mode="after")
    def _can_pass_and_can_fail(self) -> Self:
        if self.expected_tool_call and self.expected_tool_calls is not None:
            raise ValueError("has both expected_tool_call and expected_tool_calls; keep one")
        if not (self.key.has_path or self.must_not_call or self.check):
            raise ValueError("checks nothing; for no tool, write `expected_tool_calls: []`")
        if both := [call.name for call in self.expected if call.name in self.must_not_call]:
            raise ValueError(f"{both[0]} is both expected and in must_not_call")
        return self

    @property
    def expected(self) -> tuple[ExpectedCall, ...]:
        return (self.expected_tool_call,) if self.expected_tool_call else self.expected_tool_calls or ()

    @property
    def key(self) -> AnswerKey:
        steps = tuple((Speaker.AGENT, ToolCall(call.name, plain(call.arguments))) for call in self.expected)
        has_path = bool(self.model_fields_set & {"expected_tool_call", "expected_tool_calls"})
        return AnswerKey(steps, self.answer, forbidden=self.must_not_call, has_path=has_path)

    @property
    def kind(self) -> str:
        return self.category or {0: EDGE, 1: SIMPLE}.get(len(self.expected), MULTI_STEP)


@dataclass(frozen=True)
class CaseFile:
    cases: Mapping[str, ToolCase]
    warnings: list[str]
    places: Mapping[str, str]
    """Where each case is written, or its check if it has one."""


def parse_cases(text: str, source: str, toolbox: Toolbox) -> CaseFile:
    cases: dict[str, ToolCase] = {}
    places: dict[str, str] = {}
    problems: list[str] = []
    entries = list(entries_of(ToolCase, "cases", text, source, problems))
    warnings = [f"{source}:{line}: {warning}" for line, warning in cut_values(text)]
    # A category keeps its first spelling. One is renamed, since `all` stands for the total in every table.
    spellings = {POOLED: f"{POOLED} (category)", **{name: name for name in BUILT_IN_CATEGORIES}}
    for case, place in entries:
        if named := case.category:
            case = case.model_copy(update={"category": spellings.setdefault(_word(named), named.strip())})
        cases[case.id], places[case.id] = case, place(["check" if case.check else "id"])
        problems += [f"{place(path)}: {problem}" for path, problem in _unknown_names(case, toolbox)]
        if case.match_mode not in (NAME_ONLY, WITH_ARGUMENTS):
            problem = unknown("match_mode", case.match_mode, (NAME_ONLY, WITH_ARGUMENTS))
            warnings.append(f"{place(['match_mode'])}: {problem} Using {NAME_ONLY}.")
        elif (
            case.match_mode == NAME_ONLY and not case.check and any(call.arguments for call in case.expected)
        ):
            warnings.append(
                f"{places[case.id]}: {case.id!r} lists arguments, but wrong ones will pass. "
                f"To check them, add `match_mode: {WITH_ARGUMENTS}`."
            )
    refuse(problems)
    return CaseFile(cases, warnings, places)


def unknown_in_call(call: ExpectedCall, toolbox: Toolbox) -> Iterator[tuple[Sequence[str], str]]:
    if call.name not in toolbox.schemas:
        yield ["name"], unknown("tool", call.name, toolbox.schemas)
    elif parameters := toolbox.parameters(call.name):
        for name in call.arguments:
            if name not in parameters:
                yield ["arguments", name], unknown(f"argument of {call.name}", name, parameters)


def _unknown_names(case: ToolCase, toolbox: Toolbox) -> Iterator[tuple[Sequence[str | int], str]]:
    for key, names in (("must_not_call", case.must_not_call), ("tool_results", case.tool_results)):
        yield from (
            ([key, name], unknown("tool", name, toolbox.schemas))
            for name in names
            if name not in toolbox.schemas
        )
    for number, call in enumerate(case.expected):
        start: list[str | int] = (
            ["expected_tool_call"] if case.expected_tool_call else ["expected_tool_calls", number]
        )
        yield from (([*start, *path], problem) for path, problem in unknown_in_call(call, toolbox))
