"""Says why a call got its decision, for people. The agent never reads this."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from pairbench.governance.origins.sources import MESSAGE, Origin, Sources
from pairbench.governance.policy import DEFAULT_RULE, Action, BlockCause, Decision, Policy, Rule
from pairbench.governance.rules.clauses import alternatives, partial_searches
from pairbench.governance.rules.definitions import Definitions
from pairbench.governance.rules.expressions import Facts, compiled
from pairbench.governance.rules.parameters import parameters_in, with_parameter_names
from pairbench.governance.rules.syntax import parse
from pairbench.governance.rules.tree import Call, Node, path_of
from pairbench.governance.tools import leaves

MOST_RULES = 5
MOST_VALUES = 8

_LONGEST_VALUE = 80
_LONGEST_TERM = 240
_SHOWN_VARIABLES = ("args", "origin", "task", "seen")
_SHOWN_FUNCTIONS = ("host", "argv", "origin_of")
_SAID = {Action.ALLOW: "allow it", Action.ASK: "ask", Action.BLOCK: "block it"}


def near_misses(policy: Policy, tool: str, decision: Decision, facts: Facts) -> list[str]:
    """The earlier rules that are meant for this tool and would have decided otherwise, the nearest first."""
    earlier = takewhile(lambda rule: rule.id != decision.rule_id, policy.rules)
    rivals = [rule for rule in earlier if rule.applies_to(tool) and rule.then is not decision.action]
    missed = [(rule, false) for rule in rivals if (false := _false_terms(rule, facts))]
    names = policy.definitions
    lines = []
    for rule, terms in sorted(missed, key=lambda miss: len(miss[1]))[:MOST_RULES]:
        told = "; and ".join(_told(term, facts, names) for term in terms)
        lines.append(f"Rule {rule.id} would {_SAID[rule.then]}, but {told}.")
    if not lines and decision.rule_id == DEFAULT_RULE:
        return [f"No rule that would decide otherwise is meant for {_name(tool)}."]
    if decision.cause is BlockCause.POLICY_ERROR:
        failed = next(rule for rule in policy.rules if rule.id == decision.rule_id)
        terms = [term for terms in _alternatives(failed.when or "") for term in terms]
        term = next((term for term in terms if _value(term, facts) is None), terms[0])
        lines.append(
            f"Rule {failed.id} could not judge `{_short(term, names)}`{_operands(term, facts, names)}."
        )
    return lines


def origins(arguments: Mapping[str, Any], first: Sequence[str], sources: Sources) -> Iterator[str]:
    """Where the values came from, those of the arguments in `first` before the others."""
    names = dict.fromkeys([*first, *arguments])
    values = (
        (name, leaf) for name in names for leaf in leaves(arguments[name]) if not isinstance(leaf, bool)
    )
    for name, value in islice(values, MOST_VALUES):
        if name in first or len(str(value)) <= _LONGEST_VALUE:
            yield f"{_name(name)} {_shown(value)} {_source(value, sources)}."


def _source(value: Any, sources: Sources) -> str:
    origin = sources.origin(value)
    if origin is Origin.USER:
        return "is in the user's words"
    if origin is Origin.NOWHERE or not (holder := sources.holder(value)):
        return "is in no message of the user's, and in no result that vouches for it"
    step, tool = holder
    if tool == MESSAGE:
        return "is only in a message that is not known to be the user's"
    where = "a field" if origin is Origin.FIELD else "only in free text"
    return f"is {where} of the result of call {step + 1}, {_name(tool)}"


def _false_terms(rule: Rule, facts: Facts) -> list[str]:
    """Those of the nearest alternative. One that fails on the kind of tool alone is not meant for this call."""
    found = []
    for terms in _alternatives(rule.when or ""):
        of_the_tool = [term for term in terms if compiled(term).variables <= {"tool"}]
        if all(_value(term, facts) for term in of_the_tool):
            others = [term for term in terms if term not in of_the_tool]
            # The rule did not match, so a term that stands alone is known to be false.
            found.append(others if len(others) == 1 else [t for t in others if _value(t, facts) is False])
    return min(filter(None, found), key=len, default=[])


@lru_cache(maxsize=4096)
def _alternatives(source: str) -> list[list[str]]:
    return [[term.text for term in terms] for terms in alternatives(compiled(source).tree)]


def _told(term: str, facts: Facts, names: Definitions) -> str:
    for search, met, missed in _partial_searches(term):
        if _value(search, facts):
            lacking = f"`{_short(missed, names)}`{_operands(missed, facts, names)}"
            return f"no earlier call with `{_short(met, names)}` has {lacking}"
    return f"`{_short(term, names)}` is false{_operands(term, facts, names)}"


@lru_cache(maxsize=4096)
def _partial_searches(term: str) -> list[tuple[str, str, str]]:
    """The longest first."""
    return [
        (search, " && ".join(part.text for part in met), missed.text)
        for search, met, missed in partial_searches(compiled(term).tree)
    ][::-1]


@lru_cache(maxsize=4096)
def _operand_sources(term: str) -> list[str]:
    return list(dict.fromkeys(node.text for node in _shown_parts(parse(term))))


def _shown_parts(node: Node) -> Iterator[Node]:
    """The parts whose values help to read a term, such as `args.amount` or `host(args.url)`."""
    match node:
        case Call(function, (argument,)) if function in _SHOWN_FUNCTIONS:
            path = path_of(argument)
        case _:
            path = path_of(node)
    if len(path) > 1 and path[0] in _SHOWN_VARIABLES:
        yield node
        return
    for child in node.children:
        yield from _shown_parts(child)


def _operands(term: str, facts: Facts, names: Definitions) -> str:
    values = {
        with_parameter_names(name, names.params): _value(name, facts) for name in _operand_sources(term)
    }
    values |= {f"params.{name}": value for name, value in parameters_in(term, names.params).items()}
    said = [f"{name} is {_shown(value)}" for name, value in values.items() if value is not None]
    return f" ({', '.join(said)})" if said else ""


def _value(source: str, facts: Facts) -> Any:
    """None if it cannot be worked out."""
    try:
        return compiled(source).value(facts)
    except Exception:
        return None


def _name(name: str) -> str:
    """A model chooses the names in its calls, and must not be able to write a line of the explanation."""
    return name if re.fullmatch(r"[\w.-]{1,80}", name) else _shown(name)


def _short(term: str, names: Definitions) -> str:
    return _cut(" ".join(names.with_names(term).split()), _LONGEST_TERM)


def _shown(value: Any) -> str:
    value = value[: _LONGEST_VALUE + 1] if isinstance(value, str | list) else value
    return _cut(json.dumps(value, ensure_ascii=False, default=str), _LONGEST_VALUE)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
