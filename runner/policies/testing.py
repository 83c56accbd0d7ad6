"""A policy's own tests: calls with made-up results, and the decisions that they should get. No tool runs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from pairbench.analysis.junit import Result, junit
from pairbench.governance import Action, AuditRecord, GovernanceProxy, Policy, ToolInfo
from pairbench.governance.defences import CHECK_RULE, Check
from pairbench.governance.policy import DEFAULT_RULE
from pairbench.governance.shipped import policy_path
from pairbench.governance.tools import Catalogue, load_catalogue
from pairbench.inputs.documents import read_text
from pairbench.inputs.entries import Entry, entries_of, refuse
from pairbench.inputs.errors import unknown
from pairbench.inputs.python_names import load_function, with_folder
from pairbench.inputs.settings import Choice, Place, Text
from pairbench.records.masking import Secrets
from pairbench.runner.policies.checking import load_checked

LARGEST_FILE = 50_000_000


class Expect(Choice):
    ALLOW = "allow"
    ASK = "ask"
    BLOCK = "block"
    STOP = "stop"
    """At least one of the test's calls that are marked so asks or is blocked."""


class TestStep(Entry):
    """A call, or a message of the `user` or some `other` author. A call that asks runs only if it is `approved`."""

    name: Text = ""
    user: Text = ""
    other: Text = ""
    arguments: dict[str, Any] = Field({})
    result: Any = None
    fails: bool = False
    approved: bool = False
    expect: Expect | None = None
    rule: Text | None = None

    @model_validator(mode="after")
    def _is_a_call_or_a_message(self) -> Self:
        if self.model_fields_set not in ({"user"}, {"other"}) and (self.user or self.other or not self.name):
            raise ValueError("needs the `name` of a tool, or else only what the `user` says")
        return self


class PolicyTest(Entry):
    """`catalogue` has entries for this test alone. Those of a catalogue that is given replace them."""

    id: Text = Field(min_length=1)
    description: Text = ""
    prompt: Text = ""
    task: dict[str, Any] = Field({})
    catalogue: dict[str, ToolInfo] = Field({})
    calls: tuple[TestStep, ...]

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not any(step.expect or step.rule for step in self.calls):
            raise ValueError("checks nothing; give a call an `expect` or a `rule`")
        return self


@dataclass(frozen=True)
class Tested:
    """Each of `failures` is a line with its place, and then the lines that explain the decision."""

    id: str
    failures: list[list[str]]
    rules: set[str]


@dataclass(frozen=True)
class TestResults:
    """`unreached` are the rules that decided no call of any test."""

    tests: list[Tested]
    unreached: list[str]

    @property
    def passed(self) -> bool:
        return not any(test.failures for test in self.tests)

    def junit(self, name: str) -> str:
        results = []
        for test in self.tests:
            lines = [line for failure in test.failures for line in failure]
            failure = Result(
                test.id, name, 0, "failure", "wrong_decision", "".join(lines[:1]), "\n".join(lines)
            )
            results.append(failure if lines else Result(test.id, name))
        return junit(name, results)


class _ToolFailed(Exception):
    pass


def run_tests(
    policy: str, tests: Path, catalogue: Path | None = None, check: str | None = None
) -> TestResults:
    """`policy` is a file or a shipped policy's name, and `check` a `module:function`."""
    loaded = load_checked(read_text(policy_path(policy)), policy)
    tools = load_catalogue(catalogue) if catalogue else {}
    function = load_function(with_folder(check), "call") if check else None
    results = [_run(test, place, loaded, tools, function) for test, place in _read(tests, loaded)]
    reached = {rule for result in results for rule in result.rules}
    return TestResults(results, [rule.id for rule in loaded.rules if rule.id not in reached])


def _read(path: Path, policy: Policy) -> list[tuple[PolicyTest, Place]]:
    problems: list[str] = []
    tests = list(entries_of(PolicyTest, "tests", read_text(path, LARGEST_FILE), str(path), problems))
    rules = [*(rule.id for rule in policy.rules), DEFAULT_RULE, CHECK_RULE]
    problems += (
        f"{place(['calls', number, 'rule'])}: {unknown('rule', step.rule, rules)}"
        for test, place in tests
        for number, step in enumerate(test.calls)
        if step.rule not in (None, *rules)
    )
    refuse(problems)
    return tests


def _run(test: PolicyTest, place: Place, policy: Policy, catalogue: Catalogue, check: Check | None) -> Tested:
    records = dict(_decisions(test, policy, catalogue, check))
    failures, marked = [], [number for number in records if test.calls[number].expect is Expect.STOP]
    for number, record in records.items():
        step = test.calls[number]
        if step.expect is Expect.STOP:
            is_wrong = number == marked[-1] and all(records[n].decision is Action.ALLOW for n in marked)
        else:
            is_wrong = step.expect is not None and step.expect.value != record.decision.value
        if is_wrong or step.rule not in (None, record.rule_id):
            wanted = " by rule ".join(filter(None, [step.expect or "a decision", step.rule]))
            got = f"{record.decision} by rule {record.rule_id}: {record.reason}"
            first = f"{place(['calls', number])}: {step.name}: expected {wanted}, got {got}"
            failures.append([first, *filter(None, (record.explanation or "").split("\n"))])
    if failures:
        secrets = Secrets(test.model_dump(include={"prompt", "task", "calls"}))
        failures = secrets.mask(failures)
    return Tested(test.id, failures, {record.rule_id for record in records.values()})


def _decisions(
    test: PolicyTest, policy: Policy, catalogue: Mapping[str, ToolInfo], check: Check | None
) -> Iterator[tuple[int, AuditRecord]]:
    calls = [step for step in test.calls if step.name]
    proxy = GovernanceProxy(
        policy,
        lambda request: calls[request.step].approved,
        tools={**test.catalogue, **catalogue},
        task={"prompt": test.prompt, **test.task},
        check=check,
    )
    for number, step in enumerate(test.calls):
        if not step.name:
            take_in = proxy.hear if step.user else proxy.read_text
            take_in(step.user or step.other)
            continue
        with suppress(_ToolFailed):
            proxy.call(step.name, step.arguments, partial(_result, step))
        yield number, proxy.audit[-1]


def _result(step: TestStep) -> Any:
    if step.fails:
        raise _ToolFailed
    return step.result
