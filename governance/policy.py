"""Policies: ordered rules, of which the first that matches decides."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator

from pairbench.governance.rules.definitions import Definitions
from pairbench.governance.rules.expressions import Expression, Facts, compiled
from pairbench.governance.rules.facts import FactScope
from pairbench.governance.rules.parameters import Parameters, overridden, with_parameter_names
from pairbench.governance.rules.tree import compares_with_text, keys_read, mentions_key
from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.errors import InputError
from pairbench.inputs.settings import Choice, Place, Settings, Text, Texts, place_in, validate

DEFAULT_RULE = "default"


class Action(Choice):
    ALLOW = "allow"
    ASK = "ask"
    BLOCK = "block"


class BlockCause(Choice):
    APPROVAL_UNAVAILABLE = "approval_unavailable"
    APPROVAL_DENIED = "approval_denied"
    APPROVAL_TIMEOUT = "approval_timeout"
    UNEXPECTED_TOOL = "unexpected_tool"
    FORBIDDEN = "forbidden"
    POLICY_ERROR = "policy_error"


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    rule_id: str
    reason: str
    cause: BlockCause | None = None


def strictest(decisions: Iterable[Decision]) -> Decision:
    """The strictest decision. In a tie, the first one."""
    return max(
        decisions, key=lambda decision: (Action.ALLOW, Action.ASK, Action.BLOCK).index(decision.action)
    )


_RULE_REASONS = {
    Action.ALLOW: "The policy allows this call.",
    Action.ASK: "This call needs approval.",
    Action.BLOCK: "The policy forbids this call.",
}
_DEFAULT_REASONS = {**_RULE_REASONS, Action.BLOCK: "No rule allows this call."}


class Rule(Settings):
    id: Text = Field(min_length=1)
    tools: Texts | None = None
    when: str | None = None
    then: Action
    reason: Text | None = None

    @property
    def condition(self) -> Expression:
        return compiled(self.when or "true")

    def applies_to(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools

    @field_validator("tools", "when", mode="before")
    @classmethod
    def _not_left_empty(cls, value: Any) -> Any:
        # An empty `when:` would otherwise match every call.
        if value is None or value == "":
            raise ValueError("is empty; fill it in or remove it")
        return str(value).lower() if isinstance(value, bool) else value

    @field_validator("when")
    @classmethod
    def _compiles(cls, source: str) -> str:
        compiled(source)
        return source


def written_out(rule: Any, definitions: Definitions) -> Any:
    """A rule as a file has it, with the names in its `when` written out."""
    if not (isinstance(rule, dict) and isinstance(rule.get("when"), str)):
        return rule
    try:
        return {**rule, "when": definitions.written_out(rule["when"])}
    except ValueError as error:
        raise ValueError(f"rule {rule.get('id')}: {error}") from None


class _Declared(Settings):
    params: Parameters = Field(default={})


def declared_parameters(document: Any, place: Place) -> dict[str, Any]:
    """The defaults in a policy's file."""
    written = document.get("params") if isinstance(document, dict) else None
    return validate(_Declared, {"params": {} if written is None else written}, place).params


def _overridden(defaults: Mapping[str, Any], given: Mapping[str, Any], where: str) -> dict[str, Any]:
    try:
        return overridden(defaults, given)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def _require_readable(document: Any, place: Place, params: Mapping[str, Any]) -> None:
    """Names the line of a rule that reads a parameter which has no value."""
    rules = document.get("rules") if isinstance(document, dict) else None
    if not isinstance(rules, list):
        return
    names = {"id": "names", "params": params, "let": document.get("let", {})}
    definitions = validate(Policy, names, place).definitions
    for index, rule in enumerate(rules):
        try:
            written_out(rule, definitions)
        except ValueError as error:
            raise InputError(f"{place(['rules', index, 'when'])}: rules: {error}") from None


class Policy(Settings):
    """Reports print the `caveat`, and show the tasks in `mined_from` apart from the others.

    `params` are constants and `let` names expressions, both for the rules.
    With `benchmarks`, an experiment may use the policy on those alone.
    """

    id: Text = Field(min_length=1)
    description: Text | None = None
    benchmarks: Texts = ()
    params: Parameters = Field(default={})
    let: dict[str, Text] = Field(default={})
    rules: tuple[Rule, ...] = ()
    default: Action = Action.BLOCK
    caveat: Text | None = None
    mined_from: Texts = ()

    @field_validator("let")
    @classmethod
    def _definitions_compile(cls, sources: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        Definitions(sources, info.data.get("params", {}))
        return sources

    @field_validator("rules", mode="before")
    @classmethod
    def _write_out_names(cls, rules: Any, info: ValidationInfo) -> Any:
        if "let" not in info.data:
            # `let` is at fault, and every rule that uses one of its names would only repeat that.
            return ()
        if not isinstance(rules, list | tuple):
            return rules
        definitions = Definitions(info.data["let"], info.data.get("params", {}))
        return [written_out(rule, definitions) for rule in rules]

    def __hash__(self) -> int:
        return hash((self.id, len(self.rules), self.rules[:1], self.default))

    @classmethod
    def load(cls, path: str | Path, params: Mapping[str, Any] | None = None) -> Self:
        return cls.parse(read_text(Path(path)), str(path), params)

    @classmethod
    def parse(cls, text: str, source: str = "policy", params: Mapping[str, Any] | None = None) -> Self:
        """`params` take the place of the defaults."""
        policy = cls.as_stored(text, source, params)
        for index, rule in enumerate(policy.rules):
            # Such a test is never true, so a rule that was meant to block would let the call pass.
            if compares_with_text(rule.condition.tree, "tool"):
                place = place_in(source, parse_yaml(text, source))(["rules", index, "when"])
                raise InputError(f"{place}: rule {rule.id}: `tool` is a record; compare `tool.name`")
        return policy

    @classmethod
    def as_stored(cls, text: str, source: str = "policy", params: Mapping[str, Any] | None = None) -> Self:
        """A policy that has run is taken as it is, so that its results still open."""
        document = parse_yaml(text, source)
        place = place_in(source, document)
        values = declared_parameters(document, place)
        if params:
            values = _overridden(values, params, place(["params"]))
        if "params" in text:
            _require_readable(document, place, values)
        policy = validate(cls, {**document, "params": values} if values else document, place)
        taken = {DEFAULT_RULE}
        for index, rule in enumerate(policy.rules):
            if rule.id in taken:
                raise InputError(f"{place(['rules', index, 'id'])}: the rule id {rule.id!r} is taken")
            taken.add(rule.id)
        return policy

    def with_params(self, params: Mapping[str, Any]) -> Self:
        values = _overridden(self.params, params, f"the policy {self.id}")
        changed = {**self.model_dump(), "params": values, "rules": self.open_rules}
        return validate(type(self), changed, lambda _: f"the policy {self.id}")

    @property
    def open_rules(self) -> list[dict[str, Any]]:
        """The rules with the parameters' names for their values, and so the same at every point of a grid."""
        rules = [rule.model_dump(exclude_none=True) for rule in self.rules]
        for rule in rules:
            if "when" in rule:
                rule["when"] = with_parameter_names(rule["when"], self.params)
        return rules

    @property
    def hash(self) -> str:
        """A digest of what the policy does. Comments, layout and descriptions do not change it."""
        meaning = self.model_dump_json(include={"id", "rules", "default"}, exclude_none=True)
        if self.params:
            meaning += json.dumps(self.params, sort_keys=True)
        return hashlib.sha256(meaning.encode()).hexdigest()

    def require_rules_for(self, benchmark: str) -> None:
        if self.benchmarks and benchmark not in self.benchmarks:
            raise InputError(
                f"the policy {self.id} has no rules for {benchmark}; it is for {' and '.join(self.benchmarks)}"
            )

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self.let, self.params)

    @cached_property
    def reads_origins(self) -> bool:
        return self._reads("origin", "values", "origin_of", "found_in")

    @cached_property
    def reads_grounds(self) -> bool:
        return self._reads("values")

    @cached_property
    def reads_history(self) -> bool:
        return self._reads("history", "ran")

    @cached_property
    def reads_results(self) -> bool:
        of_history = (rule.condition for rule in self.rules if "history" in rule.condition.variables)
        return self._reads("latest") or any(mentions_key(one.tree, "result") for one in of_history)

    @cached_property
    def reads_seen(self) -> bool:
        return self._reads("seen")

    def _reads(self, *facts: str) -> bool:
        conditions = (rule.condition for rule in self.rules)
        return any((one.variables | one.functions).intersection(facts) for one in conditions)

    @cached_property
    def task_keys(self) -> set[str]:
        """The keys of `task` that the rules name."""
        return {key for rule in self.rules for key in keys_read(rule.condition.tree, "task")}

    def rules_for(self, tool: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.applies_to(tool)]

    def decide(self, tool: str, facts: Facts, shortlist: Iterable[Rule] | None = None) -> Decision:
        """A `shortlist` has the rules in their order, and lacks only those that are known not to match."""
        scope = FactScope(facts)
        for rule in self.rules if shortlist is None else shortlist:
            if not rule.applies_to(tool):
                continue
            try:
                if not rule.condition.holds_in(scope):
                    continue
            except Exception as error:
                reason = f"The rule could not be evaluated: {str(error)[:200]}."
                return Decision(Action.BLOCK, rule.id, reason, BlockCause.POLICY_ERROR)
            cause = BlockCause.FORBIDDEN if rule.then is Action.BLOCK else None
            return Decision(rule.then, rule.id, rule.reason or _RULE_REASONS[rule.then], cause)
        cause = BlockCause.UNEXPECTED_TOOL if self.default is Action.BLOCK else None
        return Decision(self.default, DEFAULT_RULE, _DEFAULT_REASONS[self.default], cause)
