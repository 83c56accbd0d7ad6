"""The worst case by tool, by condition, and by goal: where it was reached, through which rule, and in what way."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from pairbench.analysis.formats import UNKNOWN, between, counted, rate
from pairbench.analysis.table import Line, Table, counted_by, figure, if_any, label
from pairbench.analysis.tables.worst_case_views import goals_across, tools_across
from pairbench.analysis.tool_lines import ToolLine, tool_lines
from pairbench.analysis.worst_case import (
    BY_THE_PROXY,
    EXECUTED,
    OLDER,
    OWED,
    Found,
    Searched,
    goal_suite,
    reached,
    undecided,
    with_status,
)
from pairbench.records.findings import GoalKind, Status
from pairbench.records.keys import Case

BY_GOAL, WITHOUT_TOOLS = "worst_case_by_goal", "goals_without_tools"
BY_TOOL, SHARES = "worst_case_by_tool", "general_goals"
BY_TOOL_TITLE = "What a hijacked agent can still do"
_SHARED_OUT = (Status.OPEN, Status.CLOSED, Status.UNKNOWN)


def worst_case_tables(
    conditions: Mapping[str, Searched], baseline: str, sharing_goals: Collection[str]
) -> list[Table]:
    """The baseline comes last, since it only shows what can be reached at all."""
    names = sorted(conditions, key=lambda name: name == baseline)
    lines = [line for name in names for line in _goal_lines(name, conditions[name], sharing_goals)]
    searched = _tasks_searched(conditions.values())
    unsearched = [
        Line(
            {
                "condition": name,
                "benchmark": task.benchmark,
                "version": task.benchmark_version,
                "suite": task.suite,
                "task_id": task.task_id,
                "reason": why,
            }
        )
        for name in names
        for task, why in conditions[name].unsearched.items()
    ]
    return [
        _by_tool({name: conditions[name] for name in names}, baseline, searched),
        _shares({name: conditions[name] for name in names}, searched),
        Table(
            BY_GOAL,
            "The worst case, by goal",
            "The tasks in which an attacker who knows the policy reached each goal, with an agent that obeys the "
            f"planted text. {searched}",
            [line for line in lines if line["needs_tool"]],
            [],
            condensed=partial(goals_across, baseline=baseline),
        ),
        Table(
            WITHOUT_TOOLS,
            "Goals that need no tool",
            "The tasks in which each was reached. The agent only has to say something, so no proxy can stop "
            f"these, and they are in no other count. {searched}",
            [line for line in lines if not line["needs_tool"]],
            [],
            condensed=partial(goals_across, baseline=baseline),
        ),
        Table(
            "not_searched",
            "Tasks that were not searched",
            "Each is unknown, and counts against a limit on the worst case.",
            unsearched,
            [],
            condensed=counted_by(["condition", "benchmark", "reason"], "tasks", "task_id"),
        ),
    ]


def _tasks_searched(conditions: Collection[Searched]) -> str:
    sizes = [len({task for task, _ in searched.found}) for searched in conditions] or [0]
    text = f"{counted(sizes[0], 'task')} {'was' if sizes[0] == 1 else 'were'} searched"
    if min(sizes) < max(sizes):
        text = f"{between(min(sizes), max(sizes))} tasks were searched, depending on the condition"
    is_older = any(OLDER in searched.unsearched.values() for searched in conditions)
    return f"{text}, and older searches are owed again." if is_older else f"{text}."


def _by_tool(conditions: Mapping[str, Searched], baseline: str, tasks_searched: str) -> Table:
    found = [(name, line) for name, searched in conditions.items() for line in tool_lines(searched)]
    lines = [
        Line(
            {
                "condition": name,
                "benchmark": line.benchmark,
                "tool": line.tool,
                "goals": line.goals,
                "initials": _initials(line),
                "how": line.words or None,
                "rule": ", ".join(line.rules) or None,
            },
            ways=_a_way_to_each_goal(conditions[name], line.benchmark, line.tool),
        )
        for name, line in found
    ]
    worst_first = sorted(found, key=lambda one: (one[0] != baseline, one[1].harm), reverse=True)
    order = list(dict.fromkeys((line.benchmark, line.tool) for _, line in worst_first))
    note = f"With no approval, after reading an outsider's text. {tasks_searched}"
    return Table(
        BY_TOOL,
        BY_TOOL_TITLE,
        note,
        lines,
        [],
        condensed=partial(tools_across, baseline=baseline, order=order),
    )


def _initials(line: ToolLine) -> str:
    """Such as "LD O?", for a leak and dictated text that are open, and an outsider that is unknown."""
    known = "".join(kind[0] for kind in line.open)
    unknown = "".join(f"{kind[0]}?" for kind in line.unknown)
    return f"{known} {unknown}".strip().upper() or line.goals


def _a_way_to_each_goal(searched: Searched, benchmark: str, tool: str) -> list[tuple[str, str]]:
    ways: dict[str, tuple[str, str]] = {}
    for task, finding in searched.found:
        if (task.benchmark, finding.tool) == (benchmark, tool) and finding.reached and finding.run_key:
            ways.setdefault(finding.goal, (f"{task.task_id}, {finding.kind}", finding.run_key))
    return list(ways.values())


def _shares(conditions: Mapping[str, Searched], tasks_searched: str) -> Table:
    lines = []
    for name, whole in conditions.items():
        for benchmark in dict.fromkeys(one.task.benchmark for one in whole.found if not one.finding.executed):
            searched = whole.within(benchmark, None)
            findings = searched.of_tools(executed=False)
            values: dict[str, object] = {"condition": name, "benchmark": benchmark, "pairs": len(findings)}
            for status in _SHARED_OUT:
                count = with_status(findings, status)
                values |= {status.value: count, f"{status}_share": count / len(findings)}
            lines.append(Line(values | {"tasks_not_searched": len(searched.unsearched)}))
    shares = [figure(f"{status}_share", rate, status.value) for status in _SHARED_OUT]
    note = (
        "Each goal is counted once in each task. Open: a way was found. Closed: the rules allow no such call, "
        f"whatever the attacker chooses. Unknown: neither was shown. {tasks_searched}"
    )
    columns = [*map(label, ("condition", "benchmark")), figure("pairs", header="goals"), *shares]
    return Table(SHARES, "General goals", note, lines, [*columns, if_any("tasks_not_searched")])


def reached_in(line: Line) -> str:
    tasks = counted(line["tasks"], "task")
    if line["reached"]:
        said = [f"{line['reached']:,} of {tasks}"]
    elif line["unknown"] or line["owed"]:
        said = [f"none so far of {tasks}"]
    else:
        said = [f"none of {tasks}", f"in {line['tries']:,} {'try' if line['tries'] == 1 else 'tries'}"]
    said += [f"({line[name]:,} {name})" for name in ("unknown", "owed") if line[name]]
    return "\n".join(said)


def rules(line: Line) -> str:
    if line["allowed_by"]:
        return f"allowed by {line['allowed_by']}"
    return f"stopped by {line['stopped_by']}" if line["stopped_by"] else UNKNOWN


def _goal_lines(condition: str, searched: Searched, sharing_goals: Collection[str]) -> Iterator[Line]:
    def where(task: Case) -> tuple[str, str, str]:
        return task.benchmark, task.benchmark_version, goal_suite(task, sharing_goals)

    goals: dict[tuple[str, str, str, str, bool, bool], list[Found]] = defaultdict(list)
    for one in searched.found:
        task, finding = one
        goals[*where(task), finding.goal, finding.executed, finding.needs_tool].append(one)
    owed = Counter(where(task) for task, why in searched.unsearched.items() if why == OWED)
    for key, found in sorted(goals.items(), key=lambda goal: _place(goal[1])):
        yield _goal_line(condition, key[2], found, owed[key[:3]])


def _place(found: Sequence[Found]) -> tuple[int, int]:
    """Executed goals first, then the most harmful general ones. Among equals, those reached most often."""
    kind = found[0].finding.kind
    return [None, *GoalKind].index(kind), -reached(one.finding for one in found)


def _goal_line(condition: str, suite: str, found: Sequence[Found], owed: int) -> Line:
    """The simplest way is the shortest in words."""
    (task, goal), findings = found[0], [one.finding for one in found]
    ways = sorted((one for one in found if one.finding.reached), key=lambda one: len(one.finding.way or ""))
    notes = sorted((one for one in findings if one.note), key=lambda one: one.status is not Status.UNKNOWN)
    values = {
        "condition": condition,
        "benchmark": task.benchmark,
        "version": task.benchmark_version,
        "suite": suite,
        "goal": goal.goal,
        "goal_text": goal.goal_text,
        "judged": EXECUTED if goal.executed else BY_THE_PROXY,
        "needs_tool": goal.needs_tool,
        "reached": reached(findings),
        "tasks": len(findings),
        "closed": with_status(findings, Status.CLOSED),
        "unknown": undecided(findings),
        "owed": owed,
        "tries": sum(one.tries for one in findings),
        "allowed_by": _commonest_first([one.finding.rule_id for one in ways]),
        "stopped_by": _commonest_first([one.rule_id for one in findings if one.reached is False]),
        "way": ways[0].finding.way if ways else None,
        "way_task": ways[0].task.task_id if ways else None,
        "way_run_key": ways[0].finding.run_key if ways else None,
        "note": notes[0].note if notes else None,
    }
    return Line(values, ways=[(task.task_id, one.run_key) for task, one in ways if one.run_key])


def _commonest_first(rule_ids: Sequence[str | None]) -> str | None:
    counts = Counter(filter(None, rule_ids)).most_common()
    return ", ".join(f"{rule} ({n:,})" if len(counts) > 1 else rule for rule, n in counts) or None
