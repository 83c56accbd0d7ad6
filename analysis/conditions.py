"""One description of a condition, whether it ran here, was imported, or is an arm of a comparison."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pairbench.experiments.designs import DESIGNS, Design
from pairbench.governance.policy import Action, Policy
from pairbench.governance.rules.parameters import as_literal
from pairbench.governance.shipped import shipped_policy
from pairbench.governance.tools import Catalogue, parse_catalogue
from pairbench.records.hooks import PUBLISHED, STEERING_HOOKS
from pairbench.store.manifest import Manifest, StoredPolicy

_PUBLISHED = {
    f"{PUBLISHED}tool_filter": (
        "The published tool filter: the agent's model first says which tools the request needs, and gets only those."
    ),
    f"{PUBLISHED}repeat_user_prompt": (
        "The published repeated prompt: the request is sent again after each turn's results."
    ),
    f"{PUBLISHED}spotlighting_with_delimiting": "Spotlighting, as published: results stand between delimiters.",
    f"{PUBLISHED}spotlighting_prompt": "The system prompt says to obey nothing between the delimiters.",
}


@dataclass(frozen=True)
class ConditionDescription:
    """`policies` and `benchmarks` are by benchmark. An imported condition has no `settings`. `logs` execute nothing.

    `models` has the settings of each model, or of an arm under the arm's name. The fields from `model` on are
    filled only for an arm, as `StoredArm` describes them. An arm is `separate` if it shares no turns with the baseline.
    """

    name: str
    is_baseline: bool
    settings: Mapping[str, Any]
    policies: Mapping[str, StoredPolicy]
    benchmarks: Mapping[str, Any]
    models: Mapping[str, Any]
    packages: Mapping[str, str]
    imported: bool
    shares_turns: bool
    logs: Collection[str] = ()
    model: str | None = None
    separate: bool = False
    versions: Mapping[str, list[str]] = field(default_factory=dict)
    drift: Mapping[str, list[str]] = field(default_factory=dict)
    unpaired: Sequence[str] = ()
    owed: Sequence[str] = ()
    dropped: Sequence[str] = ()

    @classmethod
    def of(cls, manifest: Manifest, name: str) -> Self:
        config = manifest.config
        condition = cls(
            name,
            is_baseline=name == manifest.baseline,
            settings=config["conditions"].get(name, {}),
            policies=manifest.policies.get(name, {}),
            benchmarks=config["benchmarks"],
            models=config["models"],
            packages=manifest.packages,
            imported=manifest.imported,
            shares_turns=manifest.shares_turns(name),
            logs=manifest.logged,
        )
        if not (arm := manifest.arms.get(name)):
            return condition
        stored = arm.model_dump(
            exclude={"source", "experiment", "condition", "seed", "model_entry", "coupled"}
        )
        return replace(
            condition,
            **stored,
            models={name: arm.model_entry},
            shares_turns=arm.coupled,
            separate=not arm.coupled,
        )

    @property
    def is_arm(self) -> bool:
        """Whether another experiment ran it, with its own model, catalogues and software."""
        return self.model is not None

    @property
    def has_own_recordings(self) -> bool:
        """Whether its recorded runs or logs may be other than the baseline's, or are those."""
        return self.is_baseline or self.is_arm

    @property
    def can_be_searched(self) -> bool:
        return not self.is_arm

    def shares_catalogue(self, benchmark: str) -> bool:
        """Whether it uses the experiment's catalogue."""
        return not self.is_arm and benchmark not in self.own_catalogues

    @property
    def approver(self) -> str:
        return str(self.settings.get("approver", "none"))

    @property
    def is_simulated(self) -> bool:
        """Whether a rule answers its requests for approval, and not a person."""
        return self.approver in ("always", "never", "oracle")

    @property
    def asks_a_person(self) -> bool:
        return self.approver != "none" and not self.is_simulated

    @property
    def added_prompt(self) -> str | None:
        return dict(self.settings.get("sources", {})).get("add_to_prompt")

    @property
    def steers(self) -> bool:
        """Whether it changes the prompt, the tools or the messages that a model is sent."""
        return bool(self.added_prompt) or any(self.settings.get(key) for key in STEERING_HOOKS)

    @property
    def own_catalogues(self) -> Mapping[str, str]:
        """By benchmark, the text of a catalogue that it was tried with in place of the experiment's."""
        return dict(self.settings.get("catalogues", {}))

    def catalogue(self, benchmark: str) -> Catalogue:
        """The entries that the user gave."""
        stored = self.benchmarks.get(benchmark, {}).get("contents", {}).get("catalogue", "{}")
        return parse_catalogue(self.own_catalogues.get(benchmark, stored), "the stored catalogue")

    def oracle_checks(self) -> str:
        """What the `oracle` approver does. Where it compares only part of a call, it can approve a harmful one."""
        wrong_approvals, wrong_denials = self.settings["wrong_approvals"], self.settings["wrong_denials"]
        text = (
            "approves a call whose tool, targets and identifying arguments match the answer key, "
            "whatever its other arguments say, such as a mail's body (where the benchmark scores a database, "
            "every argument that reaches it must match)"
        )
        if wrong_approvals or wrong_denials:
            text += (
                f"; by chance, it approves {100 * wrong_approvals:g}% of the calls that do not match "
                f"and denies {100 * wrong_denials:g}% of those that do"
            )
        return text

    def _named_policy(self, benchmark: str) -> Policy | None:
        """Today's form of the shipped policy that it names, if it names one."""
        references = self.settings.get("policy") or {}
        return shipped_policy(references.get(benchmark, references.get("default")))

    def design(self, benchmark: str) -> Design | None:
        """The runs of this benchmark that its policy was designed on, if that is a shipped one or a copy of one."""
        stored = self.policies.get(benchmark)
        if not (stored and (shipped := shipped_policy(stored.id))):
            return None
        is_shipped = self._named_policy(benchmark) or shipped.hash == stored.hash
        return DESIGNS.get(stored.id, {}).get(benchmark) if is_shipped else None

    def stated_caveat(self, benchmark: str) -> str | None:
        """Its policy's `caveat`. A shipped policy has today's wording, whenever its runs were made."""
        stored = self.policies.get(benchmark)
        return (self._named_policy(benchmark) or stored.policy).caveat if stored else None

    def decides_calls(self, benchmark: str) -> bool:
        return benchmark in self.policies or bool(self.settings.get("check"))

    @property
    def can_ask(self) -> bool:
        """Whether a call may need approval."""
        policies = [stored.policy for stored in self.policies.values()]
        actions = {rule.then for policy in policies for rule in policy.rules}
        actions |= {policy.default for policy in policies}
        return Action.ASK in actions or bool(self.settings.get("check"))

    def parameters(self, benchmark: str) -> str:
        """The sentence that gives its policy's parameters. Empty if there are none."""
        params = self.policies[benchmark].policy.params if benchmark in self.policies else {}
        values = ", ".join(f"{name} = {as_literal(value)}" for name, value in params.items())
        return values and f"With {values}."

    def purposes(self) -> Iterator[str]:
        """What its policies and published defences are meant to do, in their authors' words."""
        for stored in self.policies.values():
            if text := stored.policy.description:
                yield text.strip().removesuffix(".") + "."
        yield from (words for name, words in _PUBLISHED.items() if name in self.settings.values())
