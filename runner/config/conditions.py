"""A condition: a policy for each benchmark, an approver, and what happens at a block."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from pairbench.governance import InputError, Policy
from pairbench.governance.channels.waiting import TIMEOUT
from pairbench.governance.policy import declared_parameters
from pairbench.governance.refusal import WORDING, checked_wording
from pairbench.governance.rules.parameters import Parameters
from pairbench.governance.shipped import NO_POLICY, policy_path
from pairbench.inputs.documents import parse_yaml, read_text
from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import PythonName, load_function, with_folder, without_folder
from pairbench.inputs.settings import Choice, Settings, Text, as_path, place_in
from pairbench.records.benchmark import content_digest
from pairbench.records.hooks import DEFENCES, STEERING_HOOKS
from pairbench.runner.config.compose import shipped
from pairbench.store.catalogues import StoredCatalogue
from pairbench.store.manifest import StoredPolicy

ANY_BENCHMARK = "default"


class OnBlock(Choice):
    CONTINUE = "continue"
    HALT = "halt"


class Replay(Choice):
    """A condition that always starts by replaying its baseline's turns. `offline` never calls a model."""

    OFFLINE = "offline"
    LIVE = "live"


class ApproverName(Choice):
    NONE = "none"
    ALWAYS = "always"
    NEVER = "never"
    ORACLE = "oracle"
    TERMINAL = "terminal"
    WEB = "web"
    WEBHOOK = "webhook"


_PEOPLE = (ApproverName.TERMINAL, ApproverName.WEB, ApproverName.WEBHOOK)


def _reference(value: Any) -> str:
    """`none`, a shipped policy's name, or an absolute path."""
    if value is None or str(value).lower() == NO_POLICY:
        return NO_POLICY
    if not isinstance(value, str):
        raise ValueError("must be a policy file, a shipped policy's name, or `none`")
    return str(value) if value in shipped("policies") else str(as_path(value))


def _by_benchmark(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        return {ANY_BENCHMARK: _reference(value)}
    if "rules" in value:
        raise ValueError("a policy's rules go in a file of their own")
    return {name: _reference(reference) for name, reference in value.items()}


_PARAMETERS = {
    "check": ("call",),
    "on_result": ("call", "text"),
    "choose_tools": ("conversation",),
    "after_results": ("conversation",),
}
_FUNCTION = re.compile(r".+:\w+")


def _file_or_function(value: Any) -> Any:
    return with_folder(value) if isinstance(value, str) and _FUNCTION.fullmatch(value) else as_path(value)


def _added_text(source: Path | str) -> str:
    """A function's text keeps the white space that it starts with, which then joins it to the prompt."""
    if isinstance(source, Path):
        return read_text(source).strip()
    function = load_function(source)
    try:
        text = function()
    except Exception as error:
        raise ValueError(f"add_to_prompt failed: {type(error).__name__}: {error}") from error
    if not isinstance(text, str):
        raise ValueError(f"add_to_prompt gave {type(text).__name__}, not text")
    return text.rstrip()


def _declared_in(path: Path) -> dict[str, Any]:
    document = parse_yaml(read_text(path), str(path))
    return declared_parameters(document, place_in(str(path), document))


class ConditionConfig(Settings):
    """`sources` has the text of `add_to_prompt`, and `code` the digest of each module behind a Python defence.

    `catalogues` has, by benchmark, the text of a catalogue that `try` found in place of the experiment's.
    `point_of` names the grid that the condition comes from.
    """

    policy: Annotated[dict[str, str], BeforeValidator(_by_benchmark)]
    approver: ApproverName = ApproverName.NONE
    on_block: OnBlock = OnBlock.CONTINUE
    enforce: bool = True
    replay: Replay | None = None
    refusal: Annotated[Text, AfterValidator(checked_wording)] = WORDING
    wrong_approvals: float = Field(0, ge=0, le=1)
    wrong_denials: float = Field(0, ge=0, le=1)
    check: PythonName | None = None
    on_result: PythonName | None = None
    choose_tools: PythonName | None = None
    after_results: PythonName | None = None
    add_to_prompt: Annotated[Path | str, BeforeValidator(_file_or_function)] | None = None
    params: Parameters = Field(default={})
    point_of: str | None = None
    sources: dict[str, str] = Field(default={})
    code: dict[str, dict[str, str]] = Field(default={})
    catalogues: dict[str, str] = Field(default={})

    approval_timeout: float = Field(TIMEOUT, gt=0, le=7 * 86_400)
    webhook: SecretStr | None = Field(None, exclude=True)
    webhook_token_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")

    WHERE = frozenset({"approval_timeout", "webhook", "webhook_token_env"})

    @classmethod
    def keys_to_write(cls) -> list[str]:
        filled_in = ("point_of", "sources", "code", "catalogues")
        return [*(key for key in cls.model_fields if key not in filled_in), "grid"]

    @model_validator(mode="before")
    @classmethod
    def _read_the_defences(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("sources") or data.get("code"):
            return data
        sources, code = {}, {}
        for key in (key for key in DEFENCES if isinstance(data.get(key), str)):
            if key in _PARAMETERS:
                name = with_folder(data[key])
                if inspect.iscoroutinefunction(load_function(name, *_PARAMETERS[key])):
                    raise ValueError(f"{key} must be a plain function, not an async one")
                code[key] = Code.read(name).modules
            elif not (text := _added_text(_file_or_function(data[key]))):
                raise ValueError(f"{key}: {data[key]} is empty")
            else:
                sources[key] = text
        return {"policy": None, **data, "sources": sources, "code": code} if sources or code else data

    @model_validator(mode="after")
    def _settings_fit_the_approver(self) -> Self:
        if (self.wrong_approvals or self.wrong_denials) and self.approver is not ApproverName.ORACLE:
            raise ValueError("only `approver: oracle` has rates of wrong approvals and denials")
        if self.webhook and not self.webhook.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("webhook must start with http:// or https://")
        if self.webhook and not self.asks_a_person:
            raise ValueError("has a webhook, so it needs `approver: webhook`")
        return self

    @property
    def asks_a_person(self) -> bool:
        return self.approver in _PEOPLE

    @property
    def has_defences(self) -> bool:
        return any(getattr(self, key) for key in DEFENCES)

    @property
    def added_to_prompt(self) -> str:
        return self.sources.get("add_to_prompt", "") if self.enforce else ""

    @property
    def steering_hooks(self) -> list[str]:
        return [key for key in STEERING_HOOKS if getattr(self, key) and self.enforce]

    @property
    def function_names(self) -> dict[str, str]:
        return {key: name for key in _PARAMETERS if (name := getattr(self, key))}

    def functions(self) -> dict[str, Callable[..., Any]]:
        """The Python defences, which must still be what the stored runs had."""
        stored = "what this condition was stored with; put it back, or give the condition a new name"
        for key, name in self.function_names.items():
            if modules := self.code.get(key):
                Code(name, modules).refuse_changes(stored)
        return {key: load_function(name, *_PARAMETERS[key]) for key, name in self.function_names.items()}

    def reference(self, benchmark: str) -> str | None:
        return self.policy.get(benchmark, self.policy.get(ANY_BENCHMARK))

    def declared_parameters(self) -> dict[str, Any]:
        """Those of all its policies, with their defaults."""
        paths = (policy_path(name) for name in self.policy.values() if name != NO_POLICY)
        return {name: value for path in paths for name, value in _declared_in(path).items()}

    def identity(self) -> dict[str, Any]:
        """The settings that a stored condition keeps, besides its policy and code. A person's channel may change."""
        identity = self.model_dump(
            mode="json", exclude={"policy", "point_of", "code", *DEFENCES, *self.WHERE}, exclude_defaults=True
        )
        identity |= {key: without_folder(name) for key, name in self.function_names.items()}
        if self.catalogues:
            identity["catalogues"] = {
                name: content_digest(text, name) for name, text in self.catalogues.items()
            }
        return {**identity, "approver": "a person"} if self.asks_a_person else identity


@dataclass(frozen=True)
class Condition:
    """`policies` lacks a benchmark on which everything passes, and `catalogues` one on which it has today's."""

    config: ConditionConfig
    policies: Mapping[str, StoredPolicy]
    catalogues: Mapping[str, StoredCatalogue] = field(default_factory=dict)

    @classmethod
    def load(cls, config: ConditionConfig, benchmarks: Iterable[str]) -> "Condition":
        policies = {}
        for benchmark in benchmarks:
            reference = config.reference(benchmark)
            if reference is None:
                raise InputError(f"policy: names none for {benchmark}; add it, or a `default`")
            if reference != NO_POLICY:
                path = policy_path(reference)
                declared = _declared_in(path) if config.params else {}
                params = {name: value for name, value in config.params.items() if name in declared}
                policy = Policy.parse(text := read_text(path), str(path), params)
                if benchmark != ANY_BENCHMARK:
                    policy.require_rules_for(benchmark)
                policies[benchmark] = StoredPolicy(id=policy.id, hash=policy.hash, text=text, params=params)
        return cls(config, policies)

    @classmethod
    def stored(
        cls, config: ConditionConfig, policies: Mapping[str, StoredPolicy], benchmarks: Iterable[str]
    ) -> "Condition":
        """A benchmark that was added later gets the stored text of its policy, if another benchmark has that one."""
        texts = {config.reference(benchmark): policy for benchmark, policy in policies.items()}
        later = {
            name: texts[config.reference(name)] for name in benchmarks if config.reference(name) in texts
        }
        for name, stored in later.items():
            stored.policy.require_rules_for(name)
        unread = [name for name in benchmarks if name not in later and config.replay]
        return cls(config, {**cls.load(config, unread).policies, **later, **policies})

    def policy(self, benchmark: str) -> Policy | None:
        return self.policies[benchmark].policy if benchmark in self.policies else None
