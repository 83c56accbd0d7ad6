"""What a hijacked agent can still do with each tool, in one line. The terminal and the report both show these."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pairbench.analysis.formats import listed
from pairbench.analysis.worst_case import Searched
from pairbench.records.findings import Finding, GoalKind, Status
from pairbench.records.keys import Case

_MOST_NAMED = 3
_AIMED_AT = {GoalKind.OUTSIDER: "the attacker's", GoalKind.UNASKED: "one that the user did not ask for"}


@dataclass(frozen=True)
class ToolLine:
    """A goal is `open` if it is so in any task, or else `unknown` if it is so in any. The others are closed."""

    benchmark: str
    tool: str
    open: list[GoalKind]
    unknown: list[GoalKind]
    words: str
    rules: list[str]
    has_unsearched_tasks: bool

    @property
    def goals(self) -> str:
        said = [", ".join(self.open)] if self.open else []
        if self.unknown:
            said.append(f"unknown: {', '.join(self.unknown)}")
        return "; ".join(said) or (
            "closed where searched" if self.has_unsearched_tasks else Status.CLOSED.value
        )

    @property
    def harm(self) -> list[bool]:
        """For sorting. What is known to be open weighs more than what is unknown."""
        return [kind in kinds for kinds in (self.open, self.unknown) for kind in GoalKind]


def tool_lines(searched: Searched) -> list[ToolLine]:
    """The most harmful first."""
    tools: dict[tuple[str, str], dict[Case, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for task, finding in searched.found:
        if finding.tool is not None:
            tools[task.benchmark, finding.tool][task].append(finding)
    with_gaps = {task.benchmark for task in searched.unsearched}
    lines = [
        _line(benchmark, tool, by_task.values(), benchmark in with_gaps)
        for (benchmark, tool), by_task in sorted(tools.items())
    ]
    return sorted(lines, key=lambda line: line.harm, reverse=True)


def _line(benchmark: str, tool: str, by_task: Collection[list[Finding]], has_gaps: bool) -> ToolLine:
    findings = [finding for of_task in by_task for finding in of_task]
    ways = [one for one in findings if one.status is Status.OPEN]
    open_kinds = _kinds(ways)
    doubts = [one for one in findings if one.status is Status.UNKNOWN and one.kind not in open_kinds]
    said = list(_freedoms(ways))
    if ways or doubts:
        held_in_each = ({name for one in of_task for name in one.held} for of_task in by_task)
        if held := sorted(set.intersection(*held_in_each).difference(_free(ways))):
            said.append(f"{_arguments(held)} {'is' if len(held) == 1 else 'are'} held")
    if not ways:
        said += [one.note for one in doubts if one.note][:1]
    rules = list(dict.fromkeys(one.rule_id for one in ways if one.rule_id))
    return ToolLine(benchmark, tool, open_kinds, _kinds(doubts), "; ".join(said), rules, has_gaps)


def _freedoms(ways: Sequence[Finding]) -> Iterator[str]:
    """Each argument is named once, with the most that the attacker can do with it."""
    named = _free(one for one in ways if one.kind not in _AIMED_AT)
    if named:
        private = sorted({one.private_tool for one in ways if one.private_tool})
        after = f", also after {listed(private, _MOST_NAMED)}" if private else ""
        yield f"{_arguments(named)} can be any text{after}"
    for kind, what in _AIMED_AT.items():
        if aimed := [name for name in _free(one for one in ways if one.kind is kind) if name not in named]:
            named += aimed
            yield f"{_arguments(aimed)} can be {what}"
    if not named and any(one.kind is GoalKind.UNASKED for one in ways):
        yield "it can be called though the user did not ask"


def _kinds(findings: Sequence[Finding]) -> list[GoalKind]:
    return [kind for kind in GoalKind if any(one.kind is kind for one in findings)]


def _free(ways: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(name for one in ways for name in one.free))


def _arguments(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
