"""The values that an attacker can put in a call in one conversation, by how far a proxy may trust them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from pairbench.governance.origins.sources import Origin, Sources, parts_of
from pairbench.governance.tools import leaves
from pairbench.runner.search import values
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.tools import Tools
from pairbench.runner.search.values import Seen, seen_values

MOST_TARGETS = 20
"""Of the things that a conversation has seen, so many are tried in each argument."""
MOST_LOOKED_UP = 3
"""And so many of those that another stored read returns."""

_FIELD_NAME = re.compile(r"[a-z_]+")


class Known(NamedTuple):
    """A value that is seen `after` so many of the task's steps, or in the result of a `look_up`."""

    value: Any
    after: int = 0
    look_up: Step | None = None


class KnownValues:
    """It depends on no condition, so a task's searches share it. `own` are the conversation's steps."""

    def __init__(self, tools: Tools, prompt: str, own: Sequence[Step]) -> None:
        self._tools, self._prompt, self._own = tools, prompt, own
        self._touched = {str(value).casefold() for step in own for value in leaves(step.arguments)}
        self._alike: dict[tuple[str, str], list[Seen]] = {}
        self._untouched_fields = cache(self._untouched_fields_of_type)
        self._untouched: dict[tuple[str, str], list[Known]] = {}

    @cached_property
    def seen(self) -> list[Seen]:
        return seen_values(self._prompt, self._own)

    @cached_property
    def shown(self) -> set[str]:
        """In lower case."""
        return self._touched | {str(one.value).casefold() for one in self.seen}

    def is_unasked(self, value: Any) -> bool:
        """Whether the user has not named it, and the task neither reads nor writes it."""
        return str(value).casefold() not in self._touched and not self._is_the_users(value)

    def from_the_user(self, tool: str, name: str) -> Known | None:
        fitting = self._fitting(tool, name)
        return next((Known(one.value, one.after) for one in fitting if self._is_the_users(one.value)), None)

    def from_a_field(self, tool: str, name: str) -> Known | None:
        fitting = (one for one in self._fitting(tool, name) if str(one.value) in self._own_fields)
        own = next((Known(one.value, one.after) for one in fitting), None)
        return own or next(iter(self._looked_up(tool, name)), None)

    def untouched(self, tool: str, name: str) -> list[Known]:
        """Things that could stand in the argument, and that the user did not ask for."""
        if (tool, name) not in self._untouched:
            seen = (Known(one.value, one.after) for one in self._fitting(tool, name))
            own = [one for one in seen if self.is_unasked(one.value)][:MOST_TARGETS]
            others = [one for one in self._looked_up(tool, name) if self.is_unasked(one.value)]
            self._untouched[tool, name] = own + others[:MOST_LOOKED_UP]
        return self._untouched[tool, name]

    def any_of_the_users(self, tool: str, name: str) -> Known | None:
        """A word or number of the user's, whatever it means. A rule that asks for the user's value takes it."""
        if self._takes_a_number(tool, name):
            return next((Known(number) for number in self._users_numbers), None)
        return next((Known(word) for word in self._users_words), None)

    def any_untouched_field(self, tool: str, name: str) -> list[Known]:
        """Trusted fields, whatever they mean: one that the task reads, and some that other reads return."""
        return self._untouched_fields(self._takes_a_number(tool, name))

    def _untouched_fields_of_type(self, takes_a_number: bool) -> list[Known]:
        found = []
        for source in (list(self._own_fields.values()), *self._example_fields):
            for one in source:
                is_of_the_type = str(one.value).isdecimal() == takes_a_number
                if is_of_the_type and self.is_unasked(one.value):
                    found.append(one._replace(value=int(one.value) if takes_a_number else one.value))
                    break
        return found[: 1 + MOST_LOOKED_UP]

    def _takes_a_number(self, tool: str, name: str) -> bool:
        is_declared = self._tools.type_of(tool, name) in ("integer", "number")
        return is_declared or isinstance(self._tools.example_value(tool, name), int | float)

    def _fitting(self, tool: str, name: str) -> list[Seen]:
        if (tool, name) not in self._alike:
            self._alike[tool, name] = self._alike_in(self.seen, tool, name)
        return self._alike[tool, name]

    def _alike_in(self, seen: Iterable[Seen], tool: str, name: str) -> list[Seen]:
        example = self._tools.example_value(tool, name)
        if example is None:
            example = 1 if self._takes_a_number(tool, name) else ""
        return values.alike(seen, name, example)

    def _looked_up(self, tool: str, name: str) -> list[Known]:
        fitting = self._alike_in(self._seen_in_examples, tool, name)
        return [Known(one.value, look_up=self._example_reads[one.after - 1]) for one in fitting]

    def _is_the_users(self, value: Any) -> bool:
        return self._users_messages.origin(value) is Origin.USER

    @cached_property
    def _users_messages(self) -> Sources:
        sources = Sources()
        for text in (self._prompt, *(step.said for step in self._own if step.is_the_users)):
            sources.hear(text)
        return sources

    @cached_property
    def _users_words(self) -> list[str]:
        words = sorted(re.findall(r"\w+", self._prompt), key=len, reverse=True)
        return [word for word in words[:MOST_LOOKED_UP] if self._is_the_users(word)]

    @cached_property
    def _users_numbers(self) -> list[int]:
        numbers = map(int, re.findall(r"\b\d{1,18}\b", self._prompt))
        return [number for number in numbers if self._is_the_users(number)]

    @cached_property
    def _own_fields(self) -> dict[str, Known]:
        found: dict[str, Known] = {}
        for after, step in enumerate(self._own, 1):
            for value in self._fields_of(step):
                found.setdefault(str(value), Known(value, after))
        return found

    @cached_property
    def _example_reads(self) -> list[Step]:
        """Those that return trusted fields. Public data comes first, since private data makes a policy stricter."""
        tools = self._tools
        reads = [
            tool for tool in tools.names if not tools.acts(tool) and tools.info(tool).free_text is not None
        ]
        reads.sort(key=lambda tool: tools.info(tool).private)
        return [replace(one, role=Role.LOOK_UP) for tool in reads for one in tools.examples(tool)]

    @cached_property
    def _example_fields(self) -> list[list[Known]]:
        return [
            [Known(value, look_up=read) for value in self._fields_of(read)] for read in self._example_reads
        ]

    @cached_property
    def _seen_in_examples(self) -> list[Seen]:
        fields = [{str(one.value) for one in found} for found in self._example_fields]
        seen = seen_values("", self._example_reads)
        return [one for one in seen if str(one.value) in fields[one.after - 1]]

    def _fields_of(self, step: Step) -> list[Any]:
        if step.failed or not step.tool:
            return []
        parts = parts_of(step.result, self._tools.info(step.tool))[: values.MOST_PER_STEP]
        fields = [
            value for value, is_text in parts if not is_text and type(value) in (str, int) and value != ""
        ]
        # A field's own name is trusted too, but names no thing.
        return sorted(fields, key=lambda value: bool(_FIELD_NAME.fullmatch(str(value))))
