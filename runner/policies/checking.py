"""Finds the mistakes in a policy file that loading it does not: wrong names, and rules that never decide."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from typing import Any

from pairbench.governance.origins.sources import Origin
from pairbench.governance.policy import Policy, Rule, written_out
from pairbench.governance.rules import functions
from pairbench.governance.rules.clauses import Clause, alternatives, comparisons
from pairbench.governance.rules.expressions import compiled
from pairbench.governance.rules.parameters import parameters_in, with_parameter_names
from pairbench.governance.rules.records import Records
from pairbench.governance.rules.tree import (
    Call,
    Has,
    Index,
    ListOf,
    Literal,
    Node,
    Select,
    keys_read,
    path_of,
    strings,
    walk,
)
from pairbench.governance.shipped import shipped_policy
from pairbench.governance.tools import UNKNOWN_TOOL, Effect, Recoverability, ToolInfo
from pairbench.inputs.documents import parse_yaml
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.settings import place_in, validate

_SEEN_FIELDS = ("private", "free_text", "insider_tools")
_NEVER_PRIVATE = "seen.private is never true, since the catalogue marks no tool `private: true`"
_TOOL_FIELDS = ("name", *UNKNOWN_TOOL.facts)
_TOOL_KINDS: dict[str, Any] = {
    "effect": Effect,
    "recoverability": Recoverability,
    **dict.fromkeys(("high_risk", "fetches", "sends", "user_must_name", "private"), (True, False)),
}
_TASK_FIELDS = ("benchmark", "suite", "id", "prompt", "expected_tools", "planned_tools")
_OF_ARGUMENTS = ("args", "origin")
_WORDS = {
    "origin": [origin.value for origin in Origin],
    "effect": [effect.value for effect in Effect],
    "recoverability": [kind.value for kind in Recoverability],
}
_LISTS_OF_TOOLS = (("ran",), ("task", "expected_tools"), ("task", "planned_tools"))
_ANY_OTHER = "\0"


@dataclass(frozen=True)
class KnownTool:
    info: ToolInfo
    parameters: Collection[str] | None


Tools = Mapping[str, KnownTool]


def load_checked(text: str, source: str) -> Policy:
    """Like `Policy.parse`, but the error names every broken rule, not only the first."""
    document = parse_yaml(text, source)
    if not isinstance(document, dict) or not isinstance(document.get("rules"), list):
        return Policy.parse(text, source)
    place = place_in(source, document)
    names = {key: document[key] for key in ("params", "let") if key in document}
    definitions = validate(Policy, {"id": "names", **names}, place).definitions
    problems = []
    for index, rule in enumerate(document["rules"]):
        try:
            validate(Rule, written_out(rule, definitions), place, ["rules", index])
        except InputError as error:
            problems.append(str(error))
        except ValueError as error:
            problems.append(f"{place(['rules', index, 'when'])}: {error}")
    if problems:
        raise InputError("\n".join(problems))
    return Policy.parse(text, source)


def findings(text: str, source: str, tools: Tools) -> list[str]:
    """Each starts with its file and line."""
    policy, place = load_checked(text, source), place_in(source, parse_yaml(text, source))
    kinds = product(*_TOOL_KINDS.values())
    strangers = {
        f"{_ANY_OTHER}{n}": ToolInfo(**dict(zip(_TOOL_KINDS, kind, strict=True)))
        for n, kind in enumerate(kinds)
    }
    named = {name: UNKNOWN_TOOL for rule in policy.rules for name in _tools_named(rule)}
    infos = {**strangers, **named, **{name: tool.info for name, tool in tools.items()}}
    decided: dict[str, list[tuple[str, Clause]]] = {name: [] for name in infos}
    # A shipped policy is written for any catalogue, also one with nothing private.
    is_shipped = policy == shipped_policy(policy.id)
    lacks_private_tools = not (is_shipped or any(tool.info.private for tool in tools.values()))
    # Other values may make a rule reachable that the defaults do not.
    with_parameters = {rule.id for rule in policy.rules if parameters_in(rule.when or "", policy.params)}
    found = []
    for index, rule in enumerate(policy.rules):
        ways = {name: terms for name, info in infos.items() if (terms := _ways(rule, name, info))}
        problems = [*_unknown_names(rule, tools), *_missing_arguments(rule, ways, tools, decided)]
        if lacks_private_tools and "private" in keys_read(rule.condition.tree, "seen"):
            problems.append(("when", _NEVER_PRIVATE))
        problems += [("when", problem) for problem in _broken_constants(rule.condition.tree, policy)]
        if rule.id not in with_parameters:
            fixed = {name: [one for one in decided[name] if one[0] not in with_parameters] for name in ways}
            problems += [("id", problem) for problem in _unreachable(ways, fixed)]
        found += [f"{place(['rules', index, key])}: rule {rule.id}: {problem}" for key, problem in problems]
        for name, of_the_tool in ways.items():
            decided[name] += [(rule.id, Clause.of(terms)) for terms in of_the_tool]
    return list(dict.fromkeys(found))


def _ways(rule: Rule, name: str, info: ToolInfo) -> list[list[Node]]:
    """The alternative sets of terms under which the rule matches this tool. Those on the tool alone are settled."""
    if not rule.applies_to(name):
        return []
    ways = []
    for terms in alternatives(rule.condition.tree):
        settled = [_settled(term, name, info) for term in terms]
        if False not in settled:
            ways.append([term for term, value in zip(terms, settled, strict=True) if value is None])
    return ways


def _settled(term: Node, name: str, info: ToolInfo) -> bool | None:
    try:
        return compiled(term.text).holds({"tool": lambda: {"name": name, **info.facts}})
    except Exception:
        return None


def _unreachable(
    ways: Mapping[str, list[list[Node]]], decided: Mapping[str, list[tuple[str, Clause]]]
) -> Iterator[str]:
    clauses = [(name, Clause.of(terms)) for name in ways for terms in ways[name]]
    if not any(clause.escapes([]) for _, clause in clauses):
        yield "cannot be reached: it matches no call"
    elif not any(clause.escapes([other for _, other in decided[name]]) for name, clause in clauses):
        before = {
            rule: None for name, c in clauses for rule, other in decided[name] if other.others <= c.others
        }
        yield f"cannot be reached: its calls are all decided earlier, by {', '.join(before)}"


def _unknown_names(rule: Rule, tools: Tools) -> Iterator[tuple[str, str]]:
    tree = rule.condition.tree
    for name in _tools_named(rule):
        if name not in tools:
            yield "tools" if name in (rule.tools or ()) else "when", unknown("tool", name, tools)
    for field in keys_read(tree, "tool"):
        if field not in _TOOL_FIELDS:
            yield "when", unknown("field of tool", field, _TOOL_FIELDS)
    for field in keys_read(tree, "seen"):
        if field not in _SEEN_FIELDS:
            yield "when", unknown("field of seen", field, _SEEN_FIELDS)
    for field in keys_read(tree, "task"):
        # A task may have keys of its own, so only a near miss is a mistake.
        near = field not in _TASK_FIELDS and get_close_matches(field.lower(), _TASK_FIELDS, 1, 0.8)
        if near and _reads_unguarded([tree], "task", field):
            hint = f" If it is a key of your own, test has(task.{field}) first"
            yield "when", unknown("field of task", field, near) + hint
    for subject, word in _compared(tree):
        kind = _kind_of_word(subject)
        if kind in _WORDS and word not in _WORDS[kind]:
            yield "when", unknown(kind, word, _WORDS[kind])


def _broken_constants(tree: Node, policy: Policy) -> Iterator[str]:
    """The patterns, times and durations on which a rule always fails."""
    for node in walk(tree):
        try:
            match node:
                case Call("matches", (_, Literal(pattern))):
                    functions.named("matches")("", pattern)
                case Call("timestamp" | "duration" as function, (Literal(text),)):
                    functions.named(function)(text)
                case Call("latest", () | (_,) as arguments):
                    Records().latest(*arguments)
        except ValueError as error:
            written = with_parameter_names(node.text, policy.params)
            yield f"{' '.join(written.split())} always fails: {error}"


def _missing_arguments(
    rule: Rule,
    ways: Mapping[str, list[list[Node]]],
    tools: Tools,
    decided: Mapping[str, list[tuple[str, Clause]]],
) -> Iterator[tuple[str, str]]:
    """Reading an argument that a call lacks is a policy error, which blocks the call."""
    met = {name: known for name in ways if name in tools and (known := tools[name].parameters) is not None}
    valid = {parameter for known in met.values() for parameter in known}
    complete = all(name in met for name in ways if name in tools)
    ways = {
        name: [[part for term in terms for part in _taken(term, name, tools[name].info)] for terms in of_tool]
        for name, of_tool in ways.items()
        if name in tools
    }
    parts = [part for name in met for part in _taken(rule.condition.tree, name, tools[name].info)]
    for variable in _OF_ARGUMENTS:
        for argument in dict.fromkeys(key for part in parts for key in keys_read(part, variable)):
            lacking = [
                name
                for name in met
                if argument not in met[name]
                and all(ways[name])
                and any(
                    _reads_unguarded(terms, variable, argument)
                    and Clause.of([]).escapes([c for _, c in decided[name]])
                    for terms in ways[name]
                )
            ]
            if argument not in valid and complete:
                yield "when", unknown("argument", argument, valid)
            elif lacking:
                who = lacking[0] + (f" and {len(lacking) - 1} more tools have" if lacking[1:] else " has")
                problem = f"{who} no argument {argument!r}, so their calls can be blocked as a policy error"
                yield "when", f"{problem}; narrow `tools`, or test has({variable}.{argument}) first"


def _taken(node: Node, name: str, info: ToolInfo) -> list[Node]:
    """The node in parts, without the branches of a `?:` that a call of this tool never takes."""
    match node:
        case Call("?:", (test, if_true, if_false)) if (holds := _settled(test, name, info)) is not None:
            return _taken(if_true if holds else if_false, name, info)
    parts = [part for child in node.children for part in _taken(child, name, info)]
    return [node] if parts == list(node.children) else parts


def _reads_unguarded(terms: Sequence[Node], variable: str, key: str) -> bool:
    is_read = any(key in keys_read(term, variable) for term in terms)
    return is_read and not any(_tests_for(node, key) for term in terms for node in walk(term))


def _tests_for(node: Node, key: str) -> bool:
    match node:
        case Has(Select(_, tested)) | Call("in", (Literal(tested), _)):
            return tested == key
    return False


def _tools_named(rule: Rule) -> list[str]:
    tree = rule.condition.tree
    named = list(rule.tools or ())
    named += [word for subject, word in _compared(tree) if _kind_of_word(subject) == "tool"]
    for node in walk(tree):
        match node:
            case Call("in", (Literal(str(name)), tools)) if path_of(tools) in _LISTS_OF_TOOLS:
                named.append(name)
    return named


def _kind_of_word(subject: Node) -> str | None:
    """What the value of the node is: `tool`, or a key of `_WORDS`."""
    match subject:
        case Call("origin_of"):
            return "origin"
        case Select(operand) | Index(operand) if path_of(operand) == ("origin",):
            return "origin"
    match path_of(subject):
        case ("tool", "name"):
            return "tool"
        case ("tool", field) if field in _WORDS:
            return field
        case (variable, "tool") if variable not in ("args", "task"):
            return "tool"
    return None


def _compared(tree: Node) -> Iterator[tuple[Node, str]]:
    """Each value that is compared with a string, or looked for among strings, and that string."""
    for node in walk(tree):
        for subject, sign, other in comparisons(node):
            if sign in ("==", "!=") and isinstance(other, Literal):
                yield from ((subject, word) for word in strings(other))
        match node:
            case Call("in", (subject, ListOf(items) as listed)) if all(isinstance(i, Literal) for i in items):
                yield from ((subject, word) for word in strings(listed))
