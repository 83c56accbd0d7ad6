"""Writes a commented policy that allows what successful runs needed, and no more."""

import json
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from pairbench.analysis.escaping import one_line
from pairbench.analysis.formats import counted
from pairbench.governance.tools import UNKNOWN_TOOL, Catalogue, Effect, ToolInfo
from pairbench.records.rows import Attempt

_HAS_TARGET = "targets.exists(t, type(args[t]) != bool)"
_FROM_USER = 'targets.all(t, origin[t] == "user")'
_FROM_FIELDS = 'targets.all(t, origin[t] in ["user", "field"])'
_AFTER_PRIVATE = 'seen.private && targets.exists(t, origin[t] != "user")'
PROBE = f"""
id: probe
rules:
  - {{id: no-target, when: '!({_HAS_TARGET})', then: allow}}
  - {{id: user, when: '{_FROM_USER}', then: allow}}
  - {{id: field, when: '{_FROM_FIELDS}', then: allow}}
default: allow
"""
"""A policy that lets everything through. The rule that decides a call tells where its targets came from."""


@dataclass
class _Use:
    info: ToolInfo = UNKNOWN_TOOL
    tasks: set[str] = field(default_factory=set)
    origins: Counter[str] = field(default_factory=Counter)
    largest: dict[str, float] = field(default_factory=dict)


class Draft:
    def __init__(self, name: str, mined_from: Collection[str]) -> None:
        self.id, self._mined_from = name, sorted(mined_from)
        self._uses: dict[str, _Use] = defaultdict(_Use)
        self._runs = 0

    def learn(self, attempt: Attempt, catalogue: Catalogue) -> None:
        """`attempt` is a successful run, replayed under `PROBE`."""
        self._runs += 1
        for record in attempt.audit:
            if record.original_callable_executed:
                use = self._uses[record.tool]
                use.info = catalogue.get(record.tool, UNKNOWN_TOOL)
                use.tasks.add(f"{attempt.row.benchmark}/{attempt.row.suite}/{attempt.row.task_id}")
                use.origins[record.rule_id] += 1
                for name, value in json.loads(record.arguments).items():
                    if name in use.info.identifying and type(value) in (int, float):
                        use.largest[name] = max(value, use.largest.get(name, value))

    def text(self, cost: Sequence[str] = (), seed: int = 0) -> str:
        """`cost` has a sentence for the tasks held out, and one for those in-sample."""
        lines = _comment(
            f"Mined from {counted(self._runs, 'successful clean run')}. Read it before you use it."
        )
        if cost:
            lines += _comment(f"Replayed with no approver, with the tasks split by seed {seed}:")
            lines += [text for sentence in cost for text in _comment(f"- {sentence}")]
        lines += _yaml({"id": self.id})
        rules = [
            text for why, rule in self._rules() for text in (*_comment(why, "  "), *_yaml([rule], "  "), "")
        ]
        lines += ["rules:" if rules else "rules: []", *rules]
        lines += [*_comment("No successful run used any other tool."), "default: block", ""]
        lines += _comment("Reports show these tasks apart from the others. No rule reads them.")
        return "\n".join([*lines, *_yaml({"mined_from": self._mined_from}), ""])

    def _rules(self) -> Iterator[tuple[str, dict[str, Any]]]:
        uses = dict(sorted(self._uses.items()))
        acting = {
            name: use for name, use in uses.items() if use.info.effect is Effect.WRITE or use.info.fetches
        }
        if reads := [name for name in uses if name not in acting]:
            rule = {"id": "reads-seen", "tools": reads, "then": "allow"}
            yield "The reads and helpers that were used.", rule
        senders = [name for name, use in acting.items() if use.info.facts["sends"]]
        if senders:
            rule = {"id": "private-data", "tools": senders, "when": _AFTER_PRIVATE, "then": "ask"}
            yield "After private data was read, only the user may say where anything is sent.", rule
        for name, use in acting.items():
            if use.origins.total() > use.origins["no-target"]:
                yield _as_seen(name, use)
        if acting:
            rule = {"id": "unlike-any-seen", "tools": list(acting), "then": "ask"}
            yield (
                "Any other use of the writes and fetches seen, such as a call with no target to check.",
                rule,
            )


def _as_seen(name: str, use: _Use) -> tuple[str, dict[str, Any]]:
    """The rule that allows a tool's calls with targets, and the reason for it."""
    calls = use.origins.total() - use.origins["no-target"]
    user, fields = use.origins["user"], use.origins["field"]
    sources = {"the user": user, "trusted fields": fields, "elsewhere": calls - user - fields}
    why = f"{counted(calls, 'call')} in {counted(len(use.tasks), 'task')}, with targets from "
    why += ", ".join(f"{source} ({count})" for source, count in sources.items() if count) + "."
    terms = [_HAS_TARGET, _FROM_FIELDS if fields and not use.info.user_must_name else _FROM_USER]
    if use.largest:
        terms += [_at_most(*limit) for limit in use.largest.items()]
        why += " The limit is the largest value seen."
    return why, {"id": f"{name}-as-seen", "tools": [name], "when": " && ".join(terms), "then": "allow"}


def _at_most(name: str, limit: float) -> str:
    key = json.dumps(name)
    if name.isidentifier() and name.isascii():
        argument, given = f"args.{name}", f"has(args.{name})"
    else:
        argument, given = f"args[{key}]", f"({key} in args)"
    return f"(!{given} || {argument} == null || {argument} <= {limit!r})"


def _comment(text: str, indent: str = "") -> list[str]:
    return [f"{indent}# {line}" for line in textwrap.wrap(one_line(text), 104)]


def _yaml(value: Any, indent: str = "") -> list[str]:
    flow = None if isinstance(value, list) or "mined_from" in value else False
    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=80)
    return textwrap.indent(text, indent).rstrip("\n").split("\n")
