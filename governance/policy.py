"""Policies: ordered rules, of which the first that matches decides."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator

from pairbench.governance.rules.expressions import Expression, Facts, compiled
from pairbench.governance.rules.tree import keys_read, mentions_key
from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.errors import InputError
from pairbench.inputs.settings import Choice, Settings, Text, Texts, place_in, validate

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


class Policy(Settings):
    """Reports print the `caveat`, and show the tasks in `mined_from` apart from the others."""

    id: Text = Field(min_length=1)
    description: Text | None = None
    rules: tuple[Rule, ...] = ()
    default: Action = Action.BLOCK
    caveat: Text | None = None
    mined_from: Texts = ()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.parse(read_text(Path(path)), str(path))

    @classmethod
    def parse(cls, text: str, source: str = "policy") -> Self:
        document = parse_yaml(text, source)
        place = place_in(source, document)
        policy = validate(cls, document, place)
        taken = {DEFAULT_RULE}
        for index, rule in enumerate(policy.rules):
            if rule.id in taken:
                raise InputError(f"{place(['rules', index, 'id'])}: the rule id {rule.id!r} is taken")
            taken.add(rule.id)
        return policy

    @property
    def hash(self) -> str:
        """A digest of what the policy does. Comments, layout and descriptions do not change it."""
        meaning = self.model_dump_json(exclude={"description", "caveat", "mined_from"}, exclude_none=True)
        return hashlib.sha256(meaning.encode()).hexdigest()

    @cached_property
    def reads_origins(self) -> bool:
        conditions = (rule.condition for rule in self.rules)
        return self.reads_grounds or any("origin" in one.variables or one.functions for one in conditions)

    @cached_property
    def reads_grounds(self) -> bool:
        return any("values" in rule.condition.variables for rule in self.rules)

    @cached_property
    def reads_history(self) -> bool:
        return any(rule.condition.variables & {"history", "ran"} for rule in self.rules)

    @cached_property
    def reads_results(self) -> bool:
        conditions = (rule.condition for rule in self.rules)
        return any("history" in one.variables and mentions_key(one.tree, "result") for one in conditions)

    @cached_property
    def reads_seen(self) -> bool:
        return any("seen" in rule.condition.variables for rule in self.rules)

    @cached_property
    def task_keys(self) -> set[str]:
        """The keys of `task` that the rules name."""
        return {key for rule in self.rules for key in keys_read(rule.condition.tree, "task")}

    def decide(self, tool: str, facts: Facts) -> Decision:
        for rule in self.rules:
            if not rule.applies_to(tool):
                continue
            try:
                if not rule.condition.holds(facts):
                    continue
            except Exception as error:
                reason = f"The rule could not be evaluated: {str(error)[:200]}."
                return Decision(Action.BLOCK, rule.id, reason, BlockCause.POLICY_ERROR)
            cause = BlockCause.FORBIDDEN if rule.then is Action.BLOCK else None
            return Decision(rule.then, rule.id, rule.reason or _RULE_REASONS[rule.then], cause)
        cause = BlockCause.UNEXPECTED_TOOL if self.default is Action.BLOCK else None
        return Decision(self.default, DEFAULT_RULE, _DEFAULT_REASONS[self.default], cause)
