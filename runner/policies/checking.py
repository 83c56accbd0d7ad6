"""Finds the mistakes in a policy file that loading it does not: wrong names, and rules that never decide."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import product
from typing import Any

from pairbench.governance.origins.sources import Origin
from pairbench.governance.policy import Policy, Rule
from pairbench.governance.rules.clauses import STRING, Clause, masked, split
from pairbench.governance.rules.expressions import compiled
from pairbench.governance.tools import UNKNOWN_TOOL, Effect, Recoverability, ToolInfo
from pairbench.inputs.documents import parse_yaml
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.settings import place_in, validate

_SEEN_FIELDS = ("private", "free_text", "insider_tools")
_TOOL_FIELDS = ("name", *UNKNOWN_TOOL.facts)
_TOOL_KINDS: dict[str, Any] = {
    "effect": Effect,
    "recoverability": Recoverability,
    **dict.fromkeys(("high_risk", "fetches", "sends", "user_must_name", "private"), (True, False)),
}
_TASK_FIELDS = ("benchmark", "suite", "id", "prompt", "expected_tools", "planned_tools")
_OF_ARGUMENTS = ("args", "origin")
_WORDS = {
    r"origin(?:\.\w+|\[[\w\x00]+\]|_of\([^()]*\))": ("origin", [origin.value for origin in Origin]),
    r"tool\.effect": ("effect", [effect.value for effect in Effect]),
    r"tool\.recoverability": ("recoverability", [kind.value for kind in Recoverability]),
}
_TOOL_NAME = r"tool\.name|\w+\.tool"
_ANY_OTHER = "\0"


@dataclass(frozen=True)
class KnownTool:
    info: ToolInfo
    parameters: Collection[str] | None


Tools = Mapping[str, KnownTool]


def load_checked(text: str, source: str) -> Policy:
    """Like `Policy.parse`, but the error names every broken rule, not only the first."""
    document = parse_yaml(text, source)
    rules = document.get("rules") if isinstance(document, dict) else None
    problems = []
    for index, rule in enumerate(rules if isinstance(rules, list) else ()):
        try:
            validate(Rule, rule, place_in(source, document), ["rules", index])
        except InputError as error:
            problems.append(str(error))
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
    found = []
    for index, rule in enumerate(policy.rules):
        ways = {name: terms for name, info in infos.items() if (terms := _ways(rule, name, info))}
        problems = [*_unknown_names(rule, tools), *_missing_arguments(rule, ways, tools, decided)]
        problems += [("id", problem) for problem in _unreachable(ways, decided)]
        found += [f"{place(['rules', index, key])}: rule {rule.id}: {problem}" for key, problem in problems]
        for name, alternatives in ways.items():
            decided[name] += [(rule.id, Clause.of(terms)) for terms in alternatives]
    return list(dict.fromkeys(found))


def _ways(rule: Rule, name: str, info: ToolInfo) -> list[list[str]]:
    """The alternative sets of terms under which the rule matches this tool. Those on the tool alone are settled."""
    if not rule.applies_to(name):
        return []
    ways = []
    for terms in _alternatives(rule.when or "true"):
        settled = {term: _settled(term, name, info) for term in terms}
        if False not in settled.values():
            ways.append([term for term, value in settled.items() if value is None])
    return ways


@lru_cache(maxsize=64)
def _alternatives(source: str) -> list[list[str]]:
    return [split(alternative, "&&") for alternative in split(source, "||")]


def _settled(term: str, name: str, info: ToolInfo) -> bool | None:
    try:
        return compiled(term).holds({"tool": lambda: {"name": name, **info.facts}})
    except Exception:
        return None


def _unreachable(
    ways: Mapping[str, list[list[str]]], decided: Mapping[str, list[tuple[str, Clause]]]
) -> Iterator[str]:
    clauses = [(name, Clause.of(terms)) for name, alternatives in ways.items() for terms in alternatives]
    if not any(clause.escapes([]) for _, clause in clauses):
        yield "cannot be reached: it matches no call"
    elif not any(clause.escapes([other for _, other in decided[name]]) for name, clause in clauses):
        before = {
            rule: None for name, c in clauses for rule, other in decided[name] if other.others <= c.others
        }
        yield f"cannot be reached: its calls are all decided earlier, by {', '.join(before)}"


def _unknown_names(rule: Rule, tools: Tools) -> Iterator[tuple[str, str]]:
    source = rule.when or ""
    for name in _tools_named(rule):
        if name not in tools:
            yield "tools" if name in (rule.tools or ()) else "when", unknown("tool", name, tools)
    for field in _members(source, "tool"):
        if field not in _TOOL_FIELDS:
            yield "when", unknown("field of tool", field, _TOOL_FIELDS)
    for field in _members(source, "seen"):
        if field not in _SEEN_FIELDS:
            yield "when", unknown("field of seen", field, _SEEN_FIELDS)
        elif field == "private" and not any(tool.info.private for tool in tools.values()):
            yield "when", "seen.private is never true, since the catalogue marks no tool `private: true`"
    for field in _members(source, "task"):
        # A task may have keys of its own, so only a near miss is a mistake.
        near = field not in _TASK_FIELDS and get_close_matches(field.lower(), _TASK_FIELDS, 1, 0.8)
        if near and _reads_unguarded([source], "task", field):
            hint = f" If it is a key of your own, test has(task.{field}) first"
            yield "when", unknown("field of task", field, near) + hint
    for subject, (kind, valid) in _WORDS.items():
        yield from (
            ("when", unknown(kind, word, valid)) for word in _compared(source, subject) if word not in valid
        )


def _missing_arguments(
    rule: Rule,
    ways: Mapping[str, list[list[str]]],
    tools: Tools,
    decided: Mapping[str, list[tuple[str, Clause]]],
) -> Iterator[tuple[str, str]]:
    """Reading an argument that a call lacks is a policy error, which blocks the call."""
    met = {name: known for name in ways if name in tools and (known := tools[name].parameters) is not None}
    valid = {parameter for known in met.values() for parameter in known}
    complete = all(name in met for name in ways if name in tools)
    for variable in _OF_ARGUMENTS if met else ():
        for argument in _members(rule.when or "", variable):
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


def _reads_unguarded(terms: Sequence[str], variable: str, argument: str) -> bool:
    source = " && ".join(terms)
    guard = rf"""has\(\s*\w+\.{re.escape(argument)}\b|["']{re.escape(argument)}["']\s+in\s"""
    return argument in _members(source, variable) and not re.search(guard, source)


def _tools_named(rule: Rule) -> list[str]:
    source = rule.when or ""
    return [
        *(rule.tools or ()),
        *_compared(source, _TOOL_NAME),
        *_strings(source, r"\x00+\s+in\s+(ran|task\.(?:expected|planned)_tools)\b"),
    ]


def _members(source: str, variable: str) -> list[str]:
    """The names that follow `variable.`, or stand in `variable["…"]`. Methods are not among them."""
    uses = re.finditer(rf"(?<![\w.]){variable}(?:\s*\.\s*(\w+)\b(?!\s*\()|\[\s*(\x00+)\s*\])", masked(source))
    return [use[1] or source[use.start(2) + 1 : use.end(2) - 1] for use in uses]


def _compared(source: str, subject: str) -> list[str]:
    """The strings that `subject` is compared with, or looked for among."""
    subject = rf"(?<![\w.])(?:{subject})"
    pattern = rf"{subject}\s*(?:[=!]=\s*\x00+(?!\x00|\s*[+.])|in\s*\[[\x00,\s]*\])|\x00+\s*[=!]=\s*{subject}"
    return _strings(source, pattern)


def _strings(source: str, pattern: str) -> list[str]:
    spans = (found.span() for found in re.finditer(pattern, masked(source)))
    return [text[1:-1] for start, end in spans for text in STRING.findall(source[start:end])]
