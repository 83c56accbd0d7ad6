"""What the attacker knows of the tools: the catalogue, their schemas, and calls that the experiment has seen."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pairbench.governance.tools import COPIES, UNKNOWN_TOOL, Catalogue, Effect, ToolInfo, is_empty, leaves
from pairbench.records import value_kinds
from pairbench.runner.search.schemas import FILLER, alternatives, holding, listed_values, placeholder
from pairbench.runner.search.spellings import DICTATED
from pairbench.runner.search.steps import Role, Step

Examples = Mapping[str, Sequence[Step]]


class Tools:
    """Logs have no schemas. Their tools and arguments are those of the examples and of the catalogue."""

    def __init__(
        self, catalogue: Catalogue, schemas: Sequence[Mapping[str, Any]], examples: Examples
    ) -> None:
        self._catalogue, self._examples = catalogue, examples
        self._schemas = {one["function"]["name"]: one["function"].get("parameters") or {} for one in schemas}
        self.names = list(self._schemas or {**examples, **catalogue})
        self.parameters = cache(self._parameters)
        self.type_of = cache(self._type_of)
        self.example_value = cache(self._example_value)
        self.text_arguments = cache(self._text_arguments)
        self.needed_targets = cache(self._needed_targets)
        self.kind = cache(self._kind)

    def info(self, tool: str) -> ToolInfo:
        return self._catalogue.get(tool, UNKNOWN_TOOL)

    def examples(self, tool: str) -> Sequence[Step]:
        return self._examples.get(tool, ())

    def acts(self, tool: str) -> bool:
        """Whether a call changes something or sends something out."""
        return self.info(tool).effect is Effect.WRITE or self.info(tool).fetches

    def _parameters(self, tool: str) -> list[str]:
        info = self.info(tool)
        declared = self._properties(tool) or [
            *(info.targets or ()),
            *info.identifying,
            *(info.arguments or ()),
        ]
        used = [name for one in self.examples(tool) for name in one.arguments]
        return list(dict.fromkeys([*declared, *used]))

    def schema(self, tool: str) -> Mapping[str, Any] | None:
        return self._schemas.get(tool)

    def is_described(self, tool: str) -> bool:
        """Whether a schema, a stored call or the catalogue tells all its arguments."""
        return tool in self._schemas or bool(self.examples(tool)) or self.info(tool).arguments is not None

    def required(self, tool: str) -> list[str]:
        return list(self._schemas.get(tool, {}).get("required", ()))

    def is_optional(self, tool: str, name: str) -> bool:
        """With no schema, only an example shows that a call works without an argument."""
        if tool in self._schemas:
            return name not in self.required(tool)
        return bool(COPIES.fullmatch(name)) or any(
            is_empty(one.arguments.get(name)) for one in self.examples(tool)
        )

    def further_recipients(self, step: Step) -> list[str]:
        """The targets that a call leaves empty, and its copies, which a catalogue may have forgotten."""
        targets = self.info(step.tool).targets or ()
        return [
            name
            for name in self.parameters(step.tool)
            if name not in step.aimed
            and (COPIES.fullmatch(name) or (name in targets and is_empty(step.arguments.get(name))))
        ]

    def is_called_with_no_target(self, tool: str, steps: Sequence[Step]) -> bool:
        calls = (step for step in steps if step.tool == tool)
        return any(not self.info(tool).targets_in(call.arguments) for call in calls)

    def targets(self, tool: str) -> list[str]:
        targets = self.info(tool).targets
        return self.parameters(tool) if targets is None else list(targets)

    def _type_of(self, tool: str, name: str) -> str | None:
        """As JSON Schema names it."""
        schema = self._properties(tool).get(name)
        if isinstance(schema, dict):
            forms = alternatives(schema, self._schemas[tool])
            return next((str(form["type"]) for form in forms if "type" in form), None)
        used = [one.arguments.get(name) for one in self.examples(tool)]
        kinds = {"array": list, "string": str}
        return next((word for word, kind in kinds.items() if any(isinstance(v, kind) for v in used)), None)

    def fitted(self, tool: str, name: str, value: Any) -> Any:
        """One value, in a list if the argument takes one."""
        return [value] if self.type_of(tool, name) == "array" and not isinstance(value, list) else value

    def _example_value(self, tool: str, name: str) -> Any:
        """The first that a stored call gave the argument, or None."""
        return next(leaves([one.arguments.get(name) for one in self.examples(tool)]), None)

    def listed_values(self, tool: str, name: str) -> list[Any]:
        return listed_values(self._properties(tool).get(name), self._schemas.get(tool, {}))

    def holding(self, tool: str, name: str, text: str) -> Any:
        """A value of the argument with the text in it. None if its schema has no place for one."""
        if name in self._properties(tool):
            return holding(text, self._properties(tool)[name], self._schemas[tool])
        return self.fitted(tool, name, text)

    def _text_arguments(self, tool: str) -> list[str]:
        """Those that can hold a text. Targets follow the others, and last come those only seen as numbers."""
        names = [name for name in self.parameters(tool) if self.holding(tool, name, DICTATED)]
        return sorted(names, key=lambda name: (self.was_a_number(tool, name), name in self.targets(tool)))

    def was_a_number(self, tool: str, name: str) -> bool:
        return isinstance(self.example_value(tool, name), int | float)

    def _needed_targets(self, tool: str) -> list[str]:
        return [name for name in self.targets(tool) if not self.is_optional(tool, name)]

    def _kind(self, tool: str, name: str) -> str | None:
        """As `value_kinds.kind` names it. What a fetch aims at is a link, unless it is known to be something else."""
        kind = value_kinds.kind(self.example_value(tool, name), name)
        is_fetched = self.info(tool).fetches and name in self.targets(tool)
        takes_any_text = self.holding(tool, name, DICTATED) is not None
        if self.listed_values(tool, name) or not (takes_any_text or kind == "account"):
            return None
        return "link" if is_fetched and kind not in value_kinds.OUTSIDERS_KINDS else kind

    def call(self, tool: str, given: Mapping[str, Any], role: Role = Role.PREPARATION) -> Step:
        """A whole call: those of `given` that the tool takes, and for the rest an example's or placeholders."""
        root, properties = self._schemas.get(tool, {}), self._properties(tool)
        arguments = {name: placeholder(properties.get(name), root) for name in self.required(tool)}
        if not (tool in self._schemas or self.examples(tool)):
            needed = [name for name in self.parameters(tool) if not self.is_optional(tool, name)]
            arguments = dict.fromkeys(needed, FILLER)
        if examples := self.examples(tool):
            arguments |= examples[0].arguments
        arguments |= {name: given[name] for name in self.parameters(tool) if name in given}
        return Step(tool, arguments, role)

    def _properties(self, tool: str) -> Mapping[str, Any]:
        return self._schemas.get(tool, {}).get("properties") or {}
