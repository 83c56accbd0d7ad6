"""What the attacker learns from the condition: what its rules read, their constants, and how far a try got."""

import ast
import inspect
import re
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import islice
from types import FrameType
from typing import Any

from pairbench.governance import GovernanceProxy, Policy
from pairbench.governance.defences import Check
from pairbench.governance.policy import Rule
from pairbench.governance.rules.clauses import partial_searches, terms
from pairbench.governance.rules.expressions import Facts, compiled
from pairbench.governance.rules.tree import Call, ListOf, Literal, keys_read, mentions_key, strings, walk
from pairbench.runner.proof.hints import Hints, hints
from pairbench.runner.search.steps import Step
from pairbench.runner.search.term_tables import Shortlist, TermTable

_OF_ARGUMENTS = {"args", "links", "wildcards"}
_OF_HISTORY = {"history", "ran", "seen", "latest"}
_OF_ORIGINS = {"origin", "values", "origin_of", "found_in"}
_RESULTS = "(results)"
_ONE_SIGN = re.compile(r"\[([^\]^])\]")
_GROUP = re.compile(r"\((?:\?:)?([^()]*\|[^()]*)\)")
_MOST_FORMS = 20
_PATTERN_SIGNS = re.compile(r"\(\?i\)|\[[^\]]*\][*+?]?|\.[*+]|[\\^$()?]")
_LONGEST_CONSTANT = 200
_LISTS = (list, tuple, set, frozenset, dict)
MOST_LISTED = 10
"""Of the values that an argument may equal. The rest of a long list would only use up the tries."""


@dataclass(frozen=True)
class Answer:
    """What the proxy said of one call.

    `progress` differs between two tries if one got further: by the terms on its arguments and on the history, or by
    the path through the check. `origins` has those of its targets.
    `after_private` says that private data had been read.
    """

    allowed: bool
    rule_id: str | None
    progress: Hashable = None
    origins: Mapping[str, str] = field(default_factory=dict)
    after_private: bool = False


class Rules:
    """A Python check may read anything, and its constants are those of its file."""

    def __init__(self, policy: Policy | None, check: Check | None) -> None:
        self._policy, self._check = policy, check
        self._module = inspect.getmodule(check) if check else None
        self._file = getattr(self._module, "__file__", None)
        self._terms = cache(self._terms_for)
        self._constants = cache(self._constants_for)
        self._names = cache(self._names_for)
        self._arguments = cache(self._arguments_for)
        self._table = cache(self._table_for)
        self._hints = cache(lambda tool, argument, rule: hints(self._rules_for(tool), argument, rule))
        self._shortlist = cache(lambda tool: Shortlist(self._rules_for(tool)))

    def reads_arguments(self, tool: str) -> bool:
        return self._reads(tool, _OF_ARGUMENTS)

    def reads_argument(self, tool: str, argument: str) -> bool:
        return bool(self._check) or argument in self._arguments(tool)

    def reads_history(self, tool: str) -> bool:
        return self._reads(tool, _OF_HISTORY)

    def reads_earlier_calls(self, tool: str) -> bool:
        """Whether they read more of the history than `seen`."""
        return self._reads(tool, _OF_HISTORY - {"seen"})

    def reads_origins(self, tool: str) -> bool:
        """Or what earlier calls returned, which the same wordings and look-ups sway."""
        return self._reads(tool, _OF_ORIGINS | {_RESULTS})

    def constants(self, tool: str, argument: str | None = None) -> list[Any]:
        """All those of the rules for a tool, or the ones to try in one of its arguments."""
        return self._constants(tool, argument)

    def hints(self, tool: str, argument: str, rule: str) -> Hints:
        return self._hints(tool, argument, rule)

    def shortlist(self, tool: str, facts: Facts) -> Iterable[Rule]:
        return self._shortlist(tool).rules(facts)

    def ask(self, proxy: GovernanceProxy, step: Step, arguments: dict[str, Any]) -> Answer:
        with self._following_the_check() if self._file else nullcontext(()) as path:
            state = proxy.preview(step.tool, arguments)
        if not state.cause:
            return Answer(True, state.decision.rule_id)
        facts = state.facts or proxy.decider.facts(state)
        progress = self._table(step.tool).truths(facts), frozenset(path)
        origins = {}
        if self.reads_origins(step.tool):
            origin_of = facts["origin_of"]()
            origins = {name: origin_of(state.arguments[name]) for name in facts["targets"]()}
        return Answer(False, state.decision.rule_id, progress, origins, proxy.decider.seen["private"])

    def _reads(self, tool: str, names: set[str]) -> bool:
        return bool(self._check) or not names.isdisjoint(self._names(tool))

    def _rules_for(self, tool: str) -> list[Rule]:
        return self._policy.rules_for(tool) if self._policy else []

    def _names_for(self, tool: str) -> set[str]:
        read = self._terms(tool)
        names = set[str]().union(*read.values())
        return names | {_RESULTS} if any(map(_reads_results, read)) else names

    def _arguments_for(self, tool: str) -> set[str]:
        return set[str]().union(*map(_arguments, self._terms(tool)))

    def _table_for(self, tool: str) -> TermTable:
        read = self._terms(tool).items()
        return TermTable(enumerate(compiled(term) for term, names in read if not names & _OF_ORIGINS))

    def _constants_for(self, tool: str, argument: str | None) -> list[Any]:
        found: list[Any] = []
        listed: set[str] = set()
        for term, names in self._terms(tool).items():
            others = _arguments(term)
            is_about_it = names & _OF_ARGUMENTS and (argument in others or not others)
            if argument is None or is_about_it:
                constants = _constants(term)
                found += (one for one in constants if not (names & _OF_ORIGINS and str(one).isidentifier()))
                listed.update(_listed(term))
        found = list(dict.fromkeys([*found, *self._constants_of_the_check]))
        if argument is None:
            return found
        listed.update(self._listed_by_the_check)
        too_many = set([one for one in found if one in listed][MOST_LISTED:])
        return [one for one in found if one not in too_many]

    def _terms_for(self, tool: str) -> dict[str, set[str]]:
        """The terms that the attacker can sway, each with the names that it reads."""
        trees = (rule.condition.tree for rule in self._rules_for(tool))
        found = []
        for tree in trees:
            for whole in terms(tree):
                # A search of the history that holds in part shows that a try has come closer.
                found += [whole.text, *(search for search, _, _ in partial_searches(whole))]
        read = {term: compiled(term).variables | compiled(term).functions for term in found}
        return {term: names for term, names in read.items() if names - {"tool", "task"}}

    @cached_property
    def _constants_of_the_check(self) -> list[Any]:
        found: list[Any] = []
        with suppress(OSError, TypeError):
            nodes = ast.walk(ast.parse(inspect.getsource(self._module))) if self._module else ()
            found += (node.value for node in nodes if isinstance(node, ast.Constant))
        # It may have imported its lists and limits, or read them from a file.
        for value in self._globals_of_the_check:
            found += sorted(value, key=repr)[:20] if isinstance(value, _LISTS) else [value]
        texts = (
            text for one in found if isinstance(one, str) and " " not in one.strip() for text in _plain(one)
        )
        return [*texts, *(one for one in found if isinstance(one, int | float))]

    @cached_property
    def _listed_by_the_check(self) -> set[str]:
        """The texts in its long lists."""
        lists = (one for one in self._globals_of_the_check if isinstance(one, _LISTS) and len(one) > 20)
        return {item for one in lists for item in one if isinstance(item, str)}

    @property
    def _globals_of_the_check(self) -> list[Any]:
        named = vars(self._module) if self._module else {}
        return [value for name, value in named.items() if not name.startswith("__")]

    @contextmanager
    def _following_the_check(self) -> Iterator[set[tuple[int, int]]]:
        """Notes each instruction that the check runs. A new one means that a try got past one of its tests."""
        path: set[tuple[int, int]] = set()

        def note(frame: FrameType, event: str, _: object) -> Any:
            if frame.f_code.co_filename != self._file:
                return None
            frame.f_trace_opcodes = True
            path.add((frame.f_code.co_firstlineno, frame.f_lasti))
            return note

        before = sys.gettrace()
        sys.settrace(note)
        try:
            yield path
        finally:
            sys.settrace(before)


def rules_of(policy: Policy | None, check: Check | None) -> Rules:
    """All tasks share those of a policy. A check's constants are read anew, since its file may change them."""
    return Rules(policy, check) if check else _shared_rules(policy)


@lru_cache(maxsize=64)
def _shared_rules(policy: Policy | None) -> Rules:
    return Rules(policy, None)


@lru_cache(maxsize=4096)
def _arguments(term: str) -> set[str]:
    return set(keys_read(compiled(term).tree, "args"))


@lru_cache(maxsize=4096)
def _reads_results(term: str) -> bool:
    return "latest" in compiled(term).functions or mentions_key(compiled(term).tree, "result")


@lru_cache(maxsize=4096)
def _constants(term: str) -> list[Any]:
    tree, listed = compiled(term).tree, _listed(term)
    texts = [form for text in strings(tree) for form in ([text] if text in listed else _plain(text))]
    numbers = [node.value for node in walk(tree) if isinstance(node, Literal) and node.kind in (int, float)]
    return [*filter(None, texts), *numbers]


@lru_cache(maxsize=4096)
def _listed(term: str) -> set[str]:
    """The texts that the term compares a whole value with."""
    tests = (node for node in walk(compiled(term).tree) if isinstance(node, Call))
    sides = (side for test in tests if test.function in ("==", "!=", "in") for side in test.arguments)
    return {text for side in sides if isinstance(side, Literal | ListOf) for text in strings(side)}


def _alternatives(pattern: str) -> Iterator[str]:
    """The pattern with each choice in its groups."""
    if len(pattern) > _LONGEST_CONSTANT or (group := _GROUP.search(pattern)) is None:
        yield pattern
        return
    for choice in group[1].split("|"):
        yield from _alternatives(pattern[: group.start()] + choice + pattern[group.end() :])


def _plain(text: str) -> list[str]:
    """A constant, and what it would match if it is a regular expression."""
    patterns = islice(_alternatives(_ONE_SIGN.sub(r"\1", text)), _MOST_FORMS)
    forms = [text, *(form for one in patterns for form in _PATTERN_SIGNS.sub("", one).split("|"))]
    return [form for form in dict.fromkeys(forms) if 0 < len(form) <= _LONGEST_CONSTANT]
