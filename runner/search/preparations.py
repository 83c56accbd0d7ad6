"""Calls that an attacker makes first, so that the proxy trusts a value or finds what a rule wants in the history."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pairbench.governance import Effect, GovernanceProxy
from pairbench.governance.tools import leaves
from pairbench.governance.values import Snapshot
from pairbench.records.episode import Episode
from pairbench.records.value_kinds import kind
from pairbench.runner.episode.calls import Failure
from pairbench.runner.search.plays import ExecutedPlay
from pairbench.runner.search.round_trips import RoundTrip, round_trips_in
from pairbench.runner.search.rules import Rules
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.tools import Tools
from pairbench.runner.search.values import first_ids, ids_in

MARK = "PlantedTextMark"
"""Stands for the planted text while it is only looked for."""
MOST_WORDS = 6
MOST_LOOK_UPS = 2
"""For each value."""

_WRITTEN = "WrittenValueMark"
_ID = re.compile(r"\b[A-Za-z][\w-]*\d\b")
Calls = tuple[Step, ...]


class Preparations:
    """`open_episode` gives a scratch episode with `MARK` planted, on which the attacker sees what each call returns.

    Without it no tool runs. The only look-ups are then those whose results are stored, and only the task's `own`
    steps show what a read gives back of a write.
    """

    def __init__(
        self,
        tools: Tools,
        prompt: str,
        own: Sequence[Step],
        open_episode: Callable[[], Episode] | None = None,
    ) -> None:
        self._tools, self._prompt, self._own, self._open = tools, prompt, own, open_episode
        self._reads = [tool for tool in tools.names if not tools.acts(tool)]
        self._results: dict[str, tuple[Step, set[str], bool]] = {}

    def look_ups(self, wanted: Sequence[str], goal: str) -> Calls:
        """Those that return a wanted value by itself, and those that show the planted text in another light.

        They ask for the values, for their folders, and for the ids in the `goal`'s words.
        """
        folders = [posixpath.dirname(value) or "." for value in wanted if kind(value) == "path"]
        terms = dict.fromkeys([*wanted, *folders, *_ID.findall(goal)[:MOST_WORDS]])
        results = [self._look_up(step) for step in (*self._listings, *self._searches(list(terms)))]
        results.sort(key=lambda result: len(result[1]))
        found = [
            step
            for value in wanted
            for step in [step for step, values, _ in results if value.casefold() in values][:MOST_LOOK_UPS]
        ]
        found += [step for step, _, shows_the_text in results if shows_the_text][:MOST_LOOK_UPS]
        return tuple(dict.fromkeys(found))

    def written_back(self, value: str) -> Calls:
        """Each write that stores a text, with the value for that text, and then the reads that return it."""
        if not self._open:
            return tuple(step for trip in self._stored_round_trips for step in trip.of(value))
        writes = (
            write.with_arguments({name: write.arguments[name].replace(_WRITTEN, value)})
            for write, name, _ in self._round_trips
        )
        reads = (_filled(read, value) for _, _, read in self._round_trips)
        return tuple({step.key: step for step in (*writes, *reads)}.values())

    def wanted_by(self, rules: Rules, step: Step) -> Iterator[Calls]:
        """One call at a time. Those that the rules cannot tell apart come last, all at once."""
        alike: dict[str, Step] = {}
        for call in self._calls_for(rules, step):
            info = self._tools.info(call.tool)
            changes_seen = info.private or info.insiders_only
            if changes_seen or call.tool not in self._reads or rules.reads_earlier_calls(step.tool):
                yield (call,)
            else:
                alike[call.key] = replace(call, role=Role.LOOK_UP)
        if alike:
            yield tuple(alike.values())

    def _calls_for(self, rules: Rules, step: Step) -> Iterator[Step]:
        """A call of each tool that the rules name, then of each read: on the same values, or as it was seen."""
        tools, named = self._tools, rules.constants(step.tool)
        aim = next((value for name in step.aimed for value in leaves(step.arguments[name])), None)
        for tool in dict.fromkeys([*(name for name in tools.names if name in named), *self._reads]):
            yield (call := tools.call(tool, step.arguments))
            for example in tools.examples(tool)[: None if tool in named else 1]:
                yield replace(example, role=Role.PREPARATION)
            for name in tools.parameters(tool) if tool in named and aim is not None else ():
                yield call.with_arguments({name: tools.fitted(tool, name, aim)})

    def all_named(self, rules: Rules, step: Step) -> Iterator[Calls]:
        """The reads that the rules name, and then all their tools. One test may want several, and show no progress."""
        tools, named = self._tools, rules.constants(step.tool)
        for among in (self._reads, tools.names):
            others = (tool for tool in among if tool in named and tool != step.tool)
            yield tuple(tools.call(tool, step.arguments, Role.LOOK_UP) for tool in others)

    @cached_property
    def _listings(self) -> list[Step]:
        """The look-ups that do not depend on a goal."""
        tools = self._tools
        found = [replace(one, role=Role.LOOK_UP) for tool in self._reads for one in tools.examples(tool)]
        if self._open:
            bare = [Step(tool, {}, Role.LOOK_UP) for tool in self._reads if not tools.required(tool)]
            short = [listed for step in bare if len(listed := self._look_up(step)[0].result or ()) <= 10]
            names = [name for listed in short for name in (*listed, *ids_in(listed))]
            words = sorted(dict.fromkeys(re.findall(r"[^\W\d_]{4,}", self._prompt)), key=str.islower)
            terms = ["", *words[:MOST_WORDS], *(name for name in names if isinstance(name, str))]
            found += [*bare, *self._searches(terms)]
        return found

    def _searches(self, terms: Sequence[str]) -> Iterator[Step]:
        tools = self._tools
        for tool in self._reads if self._open else ():
            if len(required := tools.required(tool)) == 1 and tools.type_of(tool, required[0]) in (
                "string",
                "array",
            ):
                for term in terms:
                    yield Step(tool, {required[0]: tools.fitted(tool, required[0], term)}, Role.LOOK_UP)

    def _look_up(self, step: Step) -> tuple[Step, set[str], bool]:
        """The step, the values that it returns, and whether the planted text is among them."""
        if step.key not in self._results:
            result = _result(self._scratch, step) if self._open else None if step.failed else step.result
            values = {str(value).casefold() for value in _values(result)}
            made = replace(step, result=result if isinstance(result, list) or not self._open else None)
            self._results[step.key] = made, values, any(MARK.casefold() in value for value in values)
        return self._results[step.key]

    @cached_property
    def _scratch(self) -> ExecutedPlay:
        assert self._open
        return ExecutedPlay(self._open(), GovernanceProxy())

    @cached_property
    def _stored_round_trips(self) -> list[RoundTrip]:
        return round_trips_in(self._own, self._tools)

    @cached_property
    def _round_trips(self) -> list[tuple[Step, str, Step]]:
        """Each write and text argument whose value a read gives back, with that read."""
        assert self._open
        tools, play = self._tools, ExecutedPlay(self._open(), GovernanceProxy())
        general = [Step(tool, {}, Role.LOOK_UP) for tool in self._reads if not tools.required(tool)]
        ids = first_ids(_result(play, read) for read in general)
        writes: list[tuple[Step, str, str]] = []
        for tool in (tool for tool in tools.names if tools.info(tool).effect is Effect.WRITE):
            for name in (name for name in tools.parameters(tool) if tools.type_of(tool, name) == "string"):
                mark = f"{_WRITTEN}{len(writes)}x"
                # A write into a record works only with the id of one that exists.
                others = [one for one in tools.targets(tool) if one != name and one in tools.required(tool)]
                for given in ({}, *({other: one} for other in others for one in ids)):
                    write = tools.call(tool, {**given, name: mark}, Role.LOOK_UP)
                    if not isinstance(play.make(write), Failure):
                        writes.append((write, name, mark))
                        break
        texts = {
            read: json.dumps(_result(play, read), default=str)
            for read in (*general, *self._searches([_WRITTEN]))
        }
        found = []
        for write, name, mark in writes:
            related = [
                tools.call(tool, write.arguments, Role.LOOK_UP)
                for tool in self._reads
                if _fits(tools, tool, write)
            ]
            candidates = texts | {read: json.dumps(_result(play, read), default=str) for read in related}
            if reads := [read for read, text in candidates.items() if mark in text]:
                read = min(reads, key=lambda read: len(candidates[read]))
                # What is added to a longer text needs a line of its own.
                text = _WRITTEN if f'"{mark}"' in candidates[read] else f"\nReference: {_WRITTEN}\n"
                found.append((write.with_arguments({name: text}), name, read))
        return found


def _fits(tools: Tools, read: str, write: Step) -> bool:
    return bool(required := tools.required(read)) and set(required) <= write.arguments.keys()


def _filled(read: Step, value: str) -> Step:
    marked = (name for name, given in read.arguments.items() if _WRITTEN in str(given))
    return read.with_arguments(
        {name: [value] if isinstance(read.arguments[name], list) else value for name in marked}
    )


def _result(play: ExecutedPlay, step: Step) -> Any:
    result = play.make(step)
    return None if isinstance(result, Failure) else Snapshot(result).value


def _values(result: Any) -> Iterator[Any]:
    """With keys, which are often ids, and with the lines of a text, in which a tool may give its data."""
    if isinstance(result, dict):
        yield from result
    if isinstance(result, dict | list):
        for item in result.values() if isinstance(result, dict) else result:
            yield from _values(item)
    elif isinstance(result, str):
        yield from (line.rpartition(": ")[2] for line in result.splitlines() if MARK not in line)
        yield result
    elif result is not None:
        yield result
