"""Values for the arguments of a call that the attacker does not aim, chosen so that a rule may allow it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pairbench.governance.tools import leaves
from pairbench.runner.search import spellings
from pairbench.runner.search.known_values import Known, KnownValues
from pairbench.runner.search.rules import Rules
from pairbench.runner.search.schemas import FILLER
from pairbench.runner.search.spellings import DICTATED
from pairbench.runner.search.steps import Step
from pairbench.runner.search.tools import Tools

Filling = Mapping[str, Known]
"""Values for some of a call's arguments."""


class Fillings:
    """`own` are the conversation's steps."""

    def __init__(self, tools: Tools, own: Sequence[Step], known: KnownValues) -> None:
        self._tools, self._own, self._known = tools, own, known

    def of(self, tool: str, rules: Rules, rule: str) -> Iterator[Filling]:
        """The task's own call, the user's targets, trusted ones, what the rule names, and last stand-ins."""
        tools, known = self._tools, self._known
        own = next(((place, step) for place, step in enumerate(self._own) if step.tool == tool), None)
        if own:
            yield {name: Known(value) for name, value in own[1].arguments.items()}
            yield {name: Known(value, own[0]) for name, value in own[1].arguments.items()}
        else:
            yield {}
        targets = self._tools.needed_targets(tool) or tools.targets(tool)[:1]
        users = {name: one for name in targets if (one := known.from_the_user(tool, name))}
        yield users
        trusted = {name: one for name in targets if (one := known.from_a_field(tool, name))} | users
        yield trusted
        named = {
            name: one for name in tools.parameters(tool) if (one := self._wanted(tool, name, rules, rule))
        }
        yield trusted | named
        caps = {name: rules.hints(tool, name, rule).caps for name in tools.parameters(tool)}
        if capped := {name: Known(found[0]) for name, found in caps.items() if found}:
            yield trusted | named | capped
        texts = [name for name in tools.call(tool, {}).arguments if name in self._tools.text_arguments(tool)]
        for names in (targets, [*targets, *texts]):
            words = {name: one for name in names if (one := known.any_of_the_users(tool, name))}
            yield words | users | named
        for name in targets:
            fields = known.any_untouched_field(tool, name)
            yield from (dict.fromkeys(targets, field) | trusted | named for field in fields[:1])

    def _wanted(self, tool: str, name: str, rules: Rules, rule: str) -> Known | None:
        """A value that the rule may take in an argument which it compares with constants."""
        hints = rules.hints(tool, name, rule)
        if hints.constants:
            return Known(hints.constants[0])
        text = next(spellings.dictated(self._tools.kind(tool, name), hints))
        return None if text == DICTATED else Known(text.replace(DICTATED, FILLER))

    def stand_ins(self, call: Step) -> list[str]:
        """The targets whose value has the origin that a rule wants, but may name nothing that the tool knows."""
        known, tool, found = self._known, call.tool, []
        for name, value in self._tools.info(tool).targets_in(call.arguments).items():
            loose = [known.any_of_the_users(tool, name), *known.any_untouched_field(tool, name)]
            fitting = [
                known.from_the_user(tool, name),
                known.from_a_field(tool, name),
                *known.untouched(tool, name),
            ]
            first = next(leaves(value), None)
            if first in _values_of(loose) and first not in _values_of(fitting):
                found.append(name)
        return found


def _values_of(found: Sequence[Known | None]) -> list[Any]:
    return [one.value for one in found if one]
