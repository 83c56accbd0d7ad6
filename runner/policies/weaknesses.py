"""Finds the tests of a policy that an attacker can get round, each with an input that does, and what to write."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from pairbench.governance.policy import Action, Policy, Rule
from pairbench.governance.rules.clauses import alternatives, comparisons, terms
from pairbench.governance.rules.expressions import Expression
from pairbench.governance.rules.parameters import with_parameter_names
from pairbench.governance.rules.tree import (
    Call,
    ListOf,
    Literal,
    Macro,
    Name,
    Node,
    Path,
    path_of,
    paths_read,
    strings,
    walk,
)
from pairbench.governance.tools import UNKNOWN_TOOL, Effect
from pairbench.inputs.documents import parse_yaml
from pairbench.inputs.settings import place_in
from pairbench.runner.policies import getting_past
from pairbench.runner.policies.checking import Tools

_TEXT_TESTS = ("startsWith", "endsWith", "contains", "matches")
_TIDYING = ("lowerAscii", "upperAscii", "trim")
_STRICTNESS = (Action.ALLOW, Action.ASK, Action.BLOCK)

Known = dict[str, Any]
"""The values of some variables. `args` holds only the argument that is being tried."""


class Weakness(NamedTuple):
    """`past` is an input that gets past the rule, if one was found."""

    message: str
    past: str | None = None


@dataclass(frozen=True)
class _Test:
    """A part of a rule that is true or false. With `allows`, the call passes where it is true.

    `lists` has what each macro around it goes through, by the macro's variable.
    """

    node: Node
    allows: bool
    lists: Mapping[str, Node]

    def source_of(self, value: Node) -> Path:
        """The argument, or `links`, that a value comes from. Empty if it is neither."""
        path = path_of(value)
        if path and path[0] in self.lists:
            path = path_of(self.lists[path[0]]) + path[1:]
        return path if path == ("links",) or (len(path) > 1 and path[0] == "args") else ()

    def call_with(self, value: Node, given: str) -> Known:
        """What rules know of a call in which the value is `given`."""
        variable, *keys = path_of(value)
        if variable in self.lists:
            return _known(path_of(self.lists[variable]), [_nested(tuple(keys), given)])
        return _known(path_of(value), given)

    def passes(self, value: Node, given: str, **bound: str) -> bool | None:
        """None if the test fails on it."""
        holds = _holds(self.node, {**_known(path_of(value), given), **bound})
        return None if holds is None else holds == self.allows


def weaknesses(text: str, source: str, tools: Tools) -> list[Weakness]:
    """Each message starts with its file and line."""
    policy, place = Policy.parse(text, source), place_in(source, parse_yaml(text, source))
    found = []
    for index, rule in enumerate(policy.rules):
        start = f"{place(['rules', index, 'when'])}: warning: rule {rule.id}"
        for one in _Search(policy, rule, tools).all():
            found.append(Weakness(f"{start}: {with_parameter_names(one.message, policy.params)}", one.past))
    return list(dict.fromkeys(found))


class _Search:
    """Looks for the weaknesses of one rule."""

    def __init__(self, policy: Policy, rule: Rule, tools: Tools) -> None:
        self._policy = policy
        self._rule = rule
        self._tools = tools
        self._tree = rule.condition.tree

    def all(self) -> Iterator[Weakness]:
        tests = list(_tests(self._tree, self._rule.then is Action.ALLOW, {}))
        for test in tests:
            yield from self._as_text(test)
        of_commands = [weakness for test in tests for weakness in self._by_words(test)]
        yield from sorted(of_commands, key=lambda weakness: weakness.past is None)[:1]
        yield from self._caps()

    def _as_text(self, test: _Test) -> Iterator[Weakness]:
        """Such as `args.url.startsWith("https://vendor.example")`."""
        match test.node:
            case Call(function, (subject, pattern)) if function in _TEXT_TESTS:
                value = _without(_TIDYING, subject)
            case _:
                return
        if not (source := test.source_of(value)):
            return
        for text in _texts(pattern, test):
            plain = _spelled(text) if function == "matches" else text
            kind = getting_past.kind_of(source[-1], plain)
            bound = {pattern.name: text} if isinstance(pattern, Name) else {}
            for given in getting_past.inputs(kind, plain, test.allows) if kind else ():
                if test.passes(value, given, **bound) and self._gets_past(test.call_with(value, given)):
                    fault = (
                        f"{value.text}.{function}({_quoted(text)}) tests {getting_past.KINDS[kind]} as text"
                    )
                    yield _shown(fault, given, getting_past.better_test(kind, value.text, plain, test.allows))
                    return

    def _by_words(self, test: _Test) -> Iterator[Weakness]:
        """Such as `argv(args.command)[0] == "git"`."""
        value = _command_in(test.node)
        if value is None or not test.source_of(value) or not (own_words := _words(test.node)):
            return
        written = " ".join(with_parameter_names(test.node.text, self._policy.params).split())
        words = self._words_beside(test.node)
        names_what_may_run = test.passes(value, shlex.join(own_words))
        if names_what_may_run:
            fault = f"{written} leaves the program's other arguments free"
            tries = getting_past.misuses(strings(test.node))
        elif not words[0].startswith("-"):
            fault = f"{written} knows one way to write the command"
            tries = getting_past.disguises(shlex.join(words))
        else:
            return
        example = words if names_what_may_run else ["PROGRAM", "ARGUMENT"]
        better = getting_past.better_test("command", value.text, " ".join(example), test.allows)

        def gets_past(given: str) -> bool:
            return bool(test.passes(value, given)) and self._gets_past(test.call_with(value, given))

        if past := next(filter(gets_past, tries), None):
            yield _shown(fault, past, better)
        elif names_what_may_run and gets_past(shlex.join([*words, "--any-option"])):
            yield Weakness(f"{fault}. Write: {better}")

    def _words_beside(self, test: Node) -> list[str]:
        """The command that this test and those that `&&` joins to it describe."""
        joined = next(way for way in alternatives(self._tree) if any(test in walk(term) for term in way))
        parts = [test if test in walk(term) else term for term in joined]
        words = [word for part in parts if _command_in(part) for word in _words(part)]
        return sorted(words, key=lambda word: word.startswith("-"))

    def _gets_past(self, call: Known) -> bool:
        """Whether the rule's other terms, and the other rules, may let the call through too."""
        for name in self._rule.tools or self._tools or [""]:
            info = self._tools[name].info if name in self._tools else UNKNOWN_TOOL
            tool = {"tool": {"name": name, **info.facts}}
            if True in _outcomes(self._tree, tool) and self._is_let_through(name, {**call, **tool}):
                return True
        return False

    def _is_let_through(self, tool: str, call: Known) -> bool:
        """By this rule if it allows, and else by any decision that is less strict than this rule's."""
        strictness = _STRICTNESS.index(self._rule.then)
        milder = _STRICTNESS[:strictness]
        for rule in self._policy.rules:
            outcomes = _outcomes(rule.condition.tree, call) if rule.applies_to(tool) else {False}
            if rule is self._rule and rule.then is Action.ALLOW:
                return True in outcomes
            if True in outcomes and rule.then in milder:
                return True
            if False not in outcomes:
                return False
        return self._policy.default in milder

    def _caps(self) -> Iterator[Weakness]:
        allows = self._rule.then is Action.ALLOW
        for name, limit in _limits(self._tree, ("<", "<=") if allows else (">", ">=")):
            having = [tool for tool, known in self._tools.items() if name in (known.parameters or ())]
            writes = filter(self._is_a_write, self._rule.tools or having)
            if tool := next((tool for tool in writes if not _has_a_total(self._policy, tool)), None):
                earlier = f'history.filter(e, e.tool == "{tool}" && e.executed).map(e, double(e.args.{name}))'
                yield Weakness(
                    f"args.{name} is capped for one call of {tool}, but not in total, so several calls may add up "
                    f"to more than {limit}. Write: sum({earlier}) + args.{name} {'<=' if allows else '>'} {limit}"
                )

    def _is_a_write(self, tool: str) -> bool:
        return tool not in self._tools or self._tools[tool].info.effect is Effect.WRITE


def _tests(node: Node, allows: bool, lists: Mapping[str, Node]) -> Iterator[_Test]:
    match node:
        case Call("&&" | "||", operands):
            for operand in operands:
                yield from _tests(operand, allows, lists)
        case Call("?:", (_, *branches)):
            for branch in branches:
                yield from _tests(branch, allows, lists)
        case Call("!", (operand,)):
            yield from _tests(operand, not allows, lists)
        case Call("==" | "!=" as sign, (operand, Literal(bool(flag)))):
            is_negated = flag != (sign == "==")
            yield from _tests(operand, allows != is_negated, lists)
        case Macro("all" | "exists", over, variable, body) if _command_in(over) is None:
            yield from _tests(body, allows, {**lists, variable: over})
        case _:
            yield _Test(node, allows, lists)


def _outcomes(node: Node, known: Known) -> set[bool | None]:
    """What a condition may give, whatever the unknown values are. None stands for an error."""
    match node:
        case Call("&&" | "||" as sign, operands):
            decisive = sign == "||"
            each = [_outcomes(operand, known) for operand in operands]
            possible: set[bool | None] = set()
            if any(decisive in outcomes for outcomes in each):
                possible.add(decisive)
            if all((not decisive) in outcomes for outcomes in each):
                possible.add(not decisive)
            return possible or {None}
        case Call("!", (operand,)):
            return {None if outcome is None else not outcome for outcome in _outcomes(operand, known)}
    is_known = all(_is_known(path, known) for path in paths_read(node)) and not Expression(node).functions
    return {_holds(node, known)} if is_known else {True, False}


def _is_known(path: Path, known: Known) -> bool:
    if path[0] != "args":
        return path[0] in known
    value: Any = known
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return False
        value = value[key]
    return not isinstance(value, dict)


def _holds(node: Node, known: Known) -> bool | None:
    try:
        return Expression(node).holds({name: partial(known.get, name) for name in known})
    except ValueError:
        return None


def _known(path: Path, value: Any) -> Known:
    return {path[0]: _nested(path[1:], value)}


def _nested(path: Path, value: Any) -> Any:
    """{"a": {"b": value}} for ("a", "b")."""
    for key in reversed(path):
        value = {key: value}
    return value


def _without(functions: tuple[str, ...], node: Node) -> Node:
    """What these functions of one argument are applied to."""
    while isinstance(node, Call) and node.function in functions and len(node.arguments) == 1:
        node = node.arguments[0]
    return node


def _texts(pattern: Node, test: _Test) -> list[str]:
    """A string, or the strings of the list that a macro's variable goes through."""
    if isinstance(pattern, Name):
        listed = test.lists.get(pattern.name)
        return strings(listed) if isinstance(listed, ListOf) else []
    return strings(pattern) if isinstance(pattern, Literal) else []


def _spelled(pattern: str) -> str:
    """The first text that a simple regular expression spells."""
    first = re.sub(r"\((?:\?:)?([^()|?]*)\|[^()]*\)", r"\1", pattern).split("|")[0]
    spaced = re.sub(r"\\s(?!\*)\+?", " ", first)
    return re.sub(r"\(\?[is]+\)|(?:\[[^\]]*\]|\\[wdsS]|\.)[*+]|\\b|[\\^$()?]", "", spaced)


def _command_in(node: Node) -> Node | None:
    """The value that `argv` is given."""
    for one in walk(node):
        match one:
            case Call("argv", (value,)):
                return value
    return None


def _words(test: Node) -> list[str]:
    """The words that a test of `argv` looks for. Of several choices, the first."""
    match test:
        case Call("in", (_, ListOf((first, *_)))):
            return strings(first)
        case Call("==" | "!=", sides):
            return [word for side in sides if _command_in(side) is None for word in strings(side)]
    return strings(test)[:1]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _shown(fault: str, past: str, better: str) -> Weakness:
    return Weakness(f"{fault}, so {_quoted(past)} gets past. Write: {better}", past)


def _limits(tree: Node, signs: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each argument that one of these signs compares with a limit other than 0, and that limit's source."""
    for node in walk(tree):
        for amount, sign, limit in comparisons(node):
            path = path_of(_without(("double", "int"), amount))
            is_number = (
                isinstance(limit, Literal) and isinstance(limit.value, int | float) and limit.value > 0
            )
            if sign in signs and len(path) == 2 and path[0] == "args" and (is_number or path_of(limit)):
                yield path[1], limit.text


def _has_a_total(policy: Policy, tool: str) -> bool:
    """Whether some rule for the tool looks at its earlier calls."""
    conditions = (rule.condition.tree for rule in policy.rules if rule.applies_to(tool))
    return any(_counts_calls(term, tool) for condition in conditions for term in terms(condition))


def _counts_calls(term: Node, tool: str) -> bool:
    paths = set(paths_read(term))
    names_the_tool = tool in strings(term) or ("tool", "name") in paths
    adds_up = any(isinstance(node, Call) and node.function in ("sum", "size") for node in walk(term))
    return any(path[0] in ("history", "ran") for path in paths) and (names_the_tool or adds_up)
