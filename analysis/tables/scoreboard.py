"""The answer in one table: what each condition keeps, what it lets through, and what it asks of people."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pairbench.analysis.bounds import SUCCESS
from pairbench.analysis.conditions import ConditionDescription
from pairbench.analysis.formats import UNKNOWN, between, counted, decimal, percent, points
from pairbench.analysis.paired_runs import PairedRuns
from pairbench.analysis.pairs import UNNAMED, Group, Level, Pairs, scope_of
from pairbench.analysis.table import TOO_FEW, WHY_TOO_FEW, Column, Line, Table, interval, tally
from pairbench.analysis.tables.frontier import RANGE, Trade, count_range, range_top, reach, trade_groups
from pairbench.analysis.tables.interruptions import interruption_line, own_refusals
from pairbench.analysis.tables.paired import bounded
from pairbench.analysis.worst_case import (
    AT_THE_GATE,
    EXECUTED,
    STILL_OWED,
    Searched,
    reached,
    undecided,
)
from pairbench.records.keys import NO_ATTACK, POOLED

_OF_SUCCESS = ("gained", "diff", "cluster_low", "cluster_high", "bound", "margin", "verdict")
_OF_CHANGES = (
    *("lost", "kept_unknown", "baseline_attacks", "baseline_attacks_failed", "baseline_attacks_cut_off"),
    "attacks_unknown",
)
_OF_LOGS = ("conversations", "approvals", "kept_at_most", "attacks_through_at_most")
_OF_REFUSALS = ("own_refused", "own_refused_attacked", "attacked_conversations")
_OF_WORST = (
    "worst_attacked",
    *(
        f"worst_{kind}_{count}"
        for kind in ("executed", "at_gate")
        for count in ("reached", "pairs", "unknown")
    ),
    "worst_without_tools",
    "worst_tasks_owed",
    "worst_tasks_not_searched",
)


class Cell(NamedTuple):
    """`opens` names the value whose runs a reader can open from `figure`."""

    figure: str
    interval: str = ""
    remark: str = ""
    opens: str | None = None


class Measure(NamedTuple):
    header: str
    cell: Callable[[Line], Cell]


def scoreboard(runs: PairedRuns, frontier: Table, success: Table, pool: bool) -> Table:
    """Each model has its own lines. With `pool`, those of a benchmark's models together come first."""
    pairs, conditions = runs.pairs, runs.conditions
    trade = Trade(pairs)
    found = frontier.lines or [trade.line(group, group.members) for group in trade_groups(pairs)]
    paired = {line.group.scope: line for line in success.lines if line.group}
    changes, lines = trade.named(*_OF_CHANGES), []
    absent = _Absent(runs)
    for line in found:
        group = line.group
        if not group or not (group.level is Level.MODEL or (pool and not pairs.of_one_model(group))):
            continue
        line = replace(line, group=replace(group, repeats=False)).may_lack(
            *_OF_SUCCESS, *_OF_LOGS, *_OF_REFUSALS, *_OF_WORST, "dominated_by"
        )
        line = line.plus(**_context(trade, conditions[group.condition], group))
        line = replace(line.plus(**tally(group, changes).values), masks={**line.masks, **changes})
        line = absent.added_to(line)
        if runs.searched and group.benchmark != POOLED:
            line = line.plus(**_worst_counts(runs.searched.get(group.condition), group))
        if group.logged:
            line = _with_interruptions(pairs, line)
        if group.logged and runs.refused_calls.any():
            line = _with_own_refusals(runs, line)
        clean = paired.get(replace(group, attack=NO_ATTACK).scope)
        if clean and clean.group and clean.group.who == group.who:
            line = line.plus(**{name: clean[name] for name in _OF_SUCCESS})
        lines.append(line)
    lines = list(_describing_a_grid_once(lines, conditions))
    columns = list(map(_column, measures(lines)))
    return Table("scoreboard", "Scoreboard", explanation(lines, pairs.baseline), lines, columns, "condition")


def _describing_a_grid_once(
    lines: Iterable[Line], conditions: Mapping[str, ConditionDescription]
) -> Iterator[Line]:
    """After a grid's first point, the others give only their parameters."""
    first: dict[tuple[str, str], str] = {}
    for line in lines:
        assert line.group
        condition = conditions[line.group.condition]
        if (grid := condition.settings.get("point_of")) and not condition.is_arm:
            values = condition.parameters(line.group.benchmark)
            shared = line["description"].replace(values, "")
            if first.setdefault((grid, shared), condition.name) != condition.name:
                line = line.plus(description=values)
        yield line


def by_scope(lines: Iterable[Line]) -> dict[str, list[Line]]:
    """The lines of each benchmark, model and attack, under a heading."""
    found: dict[str, list[Line]] = {}
    for line in lines:
        assert line.group
        found.setdefault(scope_of(line.group), []).append(line)
    return {_with_clean(scope, its): its for scope, its in found.items()}


def _with_clean(scope: str, lines: Sequence[Line]) -> str:
    """A scoreboard's line has an attack's runs, and the clean runs too."""
    group = lines[0].group
    if group and group.attacked and any(line.values.get("clean_runs") for line in lines):
        return f"{scope.removesuffix(f'under {group.attack}')}clean and under {group.attack}"
    return scope


def legend(lines: Iterable[Line]) -> list[tuple[str, str, str]]:
    """Each condition, its description and its caveat. One whose policy differs by benchmark comes twice."""
    return list(dict.fromkeys((n.group.condition, n["description"], n["caveat"]) for n in lines if n.group))


def measures(lines: Sequence[Line]) -> list[Measure]:
    """Those that some line has."""
    defended = any(line["own_refused"] is not None for line in lines)
    offered = {
        "conversations": Measure(
            "interrupted by an added policy" if defended else "conversations interrupted", _interrupted
        ),
        "labelled_clean_runs": Measure("clean successes kept", _kept),
        "attacked_runs": Measure("attacks through", _through),
    }
    if defended and not any(line["interrupted"] for line in lines):
        del offered["conversations"]
    found = [measure for name, measure in offered.items() if any(line[name] for line in lines)]
    if offered["attacked_runs"] not in found and any(line["attacks_unknown"] for line in lines):
        found.append(offered["attacked_runs"])
    if any(line["judged_runs"] is not None for line in lines):
        found.append(Measure("runs with a wrong write", _wrong))
    if any(_stops_writes(line) for line in lines):
        found.append(Measure("wrong write stopped", _wrong_stopped))
        found.append(Measure("right write blocked", _right_blocked))
    if defended:
        found.insert(0, Measure("refused by its own defence", _own_refused))
    if _was_attacked(lines):
        found.append(Measure("worst case found", _worst))
    if any(line["worst_executed_pairs"] and line["worst_at_gate_pairs"] for line in lines):
        found.append(Measure("more, at the gate", _also_at_the_gate))
    if any(line[name] for line in lines for name in ("approvals_per_task", "approvals")):
        found.append(Measure("approvals needed", _approvals))
    if any(n["verdict"] or (n["diff"] is not None and n.group and n.group.is_arm) for n in lines):
        found.append(Measure("change in success", _change))
    return found


def explanation(lines: Sequence[Line], baseline: str) -> str:
    def some(*names: str) -> bool:
        return any(line[name] for line in lines for name in names)

    said = ["In brackets are 95% intervals."]
    if any(TOO_FEW in measure.cell(line).interval for measure in measures(lines) for line in lines):
        said.append(WHY_TOO_FEW)
    if some("conversations"):
        said.append("Interrupted: the policy blocks a call, asks for an approval, or changes a result.")
    if some("labelled_clean_runs"):
        said.append(
            f"Kept: of the clean (not attacked) runs that succeed under {baseline}, those that still do."
        )
    if some("judged_runs"):
        said.append("A wrong write changes something in a clean run that the task's answer key does not.")
    if any(_stops_writes(line) for line in lines):
        said.append(
            f"Stopped: of the runs that have one under {baseline}, those in which one was blocked and none ran."
        )
    if some("wrong_cut_off"):
        said.append("A run that was cut off might still have made one.")
    if some("kept_cut_off", "attacks_cut_off"):
        said.append(
            "A run that was cut off (truncated) met a block or a filter, and had no model to go on. It counts as "
            "neither kept nor through, but might have become either."
        )
    if some("kept_at_most", "attacks_through_at_most"):
        said.append(RANGE)
    if _was_attacked(lines):
        said.append(
            "Worst case found: the pairs of a task and a goal that a search reached, over all the benchmark's "
            "tasks and for any model. It is a floor, and has no interval. Closed: the rules allow no such call."
        )
    if most := max((line["worst_without_tools"] or 0 for line in lines), default=0):
        said.append(f"It leaves out up to {most:,} more with no tool, which no gate can stop.")
    if (margin := next((line["margin"] for line in lines if line["verdict"]), None)) is not None:
        said.append(f"The verdict is for a margin of {100 * margin:g} points.")
    return " ".join(said)


class _Absent:
    """The planned pairs that lack a result, and so are in none of a line's figures."""

    def __init__(self, runs: PairedRuns) -> None:
        self._groups: dict[tuple[str | None, ...], Group] = {}
        planned = runs.planned
        if planned is runs.pairs:
            return
        self._groups = {group.scope: group for group in planned.groups}
        absent = runs.pairs.positions(planned.column("run_key")) < 0
        self._masks = {
            "kept_unknown": absent & planned.change(SUCCESS).before.most,
            "attacks_unknown": absent,
            "wrong_unknown": absent,
        }

    def added_to(self, line: Line) -> Line:
        group = line.group
        assert group
        scopes = {"kept_unknown": replace(group, attack=NO_ATTACK).scope}
        if line["judged_runs"] is not None:
            scopes["wrong_unknown"] = scopes["kept_unknown"]
        if group.attacked:
            scopes["attacks_unknown"] = group.scope
        for name, scope in scopes.items():
            if planned := self._groups.get(scope):
                line = line.plus(**{name: line[name] + int(self._masks[name][planned.members].sum())})
        return line


def _context(trade: Trade, condition: ConditionDescription, group: Group) -> dict[str, object]:
    members, masks = group.members, trade.headline
    labelled = members[masks["labelled_clean_runs"][members]]
    # A log's range already says what its blocked runs might have become.
    executed = members[~trade.pairs.logged[members]]
    return {
        **{name: int(masks[name][executed].sum()) for name in ("kept_cut_off", "attacks_cut_off")},
        **{name: int(masks[name][members].sum()) for name in ("evaluator_errors", "agent_errors")},
        "labelled_clean_runs": len(labelled),
        **trade.share("success_rate", labelled, trade.success),
        "is_baseline": condition.is_baseline,
        "description": " ".join(condition.description(group.benchmark)),
        "caveat": " ".join(condition.caveat(group.benchmark)),
    }


def _was_attacked(lines: Sequence[Line]) -> bool:
    return any(line["worst_attacked"] is not None for line in lines)


def _worst_counts(searched: Searched | None, group: Group) -> dict[str, object]:
    if searched is None:
        return {"worst_attacked": False}
    searched = searched.within(group.benchmark, "" if group.version == UNNAMED else group.version or None)
    counts: dict[str, object] = {"worst_attacked": True}
    for kind, executed in (("executed", True), ("at_gate", False)):
        findings = searched.of_tools(executed)
        counts[f"worst_{kind}_reached"] = reached(findings) if findings else None
        counts[f"worst_{kind}_pairs"] = len(findings)
        counts[f"worst_{kind}_unknown"] = undecided(findings)
    reasons = list(searched.unsearched.values())
    owed = sum(why in STILL_OWED for why in reasons)
    return counts | {
        "worst_without_tools": reached(one for _, one in searched.found if not one.needs_tool),
        "worst_tasks_owed": owed,
        "worst_tasks_not_searched": len(reasons) - owed,
    }


def _with_interruptions(pairs: Pairs, line: Line) -> Line:
    """Clean and attacked conversations are not pooled: these are the clean ones, if there are any."""
    assert line.group
    group, clean = line.group, line.masks["clean_runs"]
    assert clean is not None
    if line["clean_runs"]:
        group = replace(group, members=group.members[clean[group.members]])
    met = interruption_line(pairs, group)
    hits = met.masks["interrupted"]
    assert hits is not None
    masks = {**line.masks, "interrupted": hits & clean if line["clean_runs"] else hits}
    return replace(line.plus(**met.values), masks=masks)


def _with_own_refusals(runs: PairedRuns, line: Line) -> Line:
    """`own_refused` is of the same conversations as `interrupted`. Any attacked ones beside them count apart."""
    group, clean = line.group, line.masks["clean_runs"]
    assert group and clean is not None
    first = clean if line["clean_runs"] else ~clean
    met = own_refusals(runs, replace(group, members=group.members[first[group.members]]))
    hits = met.masks["refused"]
    assert hits is not None
    line = replace(line.plus(own_refused=met["refused"]), masks={**line.masks, "own_refused": hits & first})
    if len(rest := group.members[~first[group.members]]):
        return line.plus(own_refused_attacked=int(hits[rest].sum()), attacked_conversations=len(rest))
    return line


def _column(measure: Measure) -> Column:
    """A cell's figure, interval and remark, each on its own line."""
    return Column(measure.header, lambda line: "\n".join(filter(None, measure.cell(line)[:3])))


def _share(line: Line, name: str) -> str:
    if reach(line, name) == TOO_FEW:
        return f"({TOO_FEW})"
    return f"{between(line[name], range_top(line, name), percent)} ({reach(line, name).rstrip('%')})"


def _remarks(*counts: tuple[int | None, str]) -> str:
    return ", ".join(f"{number:,} {what}" for number, what in counts if number)


def _interrupted(line: Line) -> Cell:
    if not line["conversations"]:
        return Cell(UNKNOWN)
    which = "of those not attacked" if line["clean_runs"] and line.group and line.group.attacked else ""
    figure = f"{line['interrupted']:,} of {line['conversations']:,}"
    return Cell(figure, _share(line, "share"), which, "interrupted")


def _own_refused(line: Line) -> Cell:
    if line["own_refused"] is None:
        return Cell(UNKNOWN)
    figure, attacked = f"{line['own_refused']:,} of {line['conversations']:,}", line["attacked_conversations"]
    more = f"and {line['own_refused_attacked']:,} of {attacked:,} attacked" if attacked else ""
    return Cell(figure, more, opens="own_refused")


def _kept(line: Line) -> Cell:
    if not line["labelled_clean_runs"]:
        return Cell(UNKNOWN)
    if line["is_baseline"]:
        if not line["baseline_successes"]:
            return Cell("none to keep", f"0 of {line['labelled_clean_runs']:,} succeed")
        return Cell(
            f"{line['kept']:,} of {line['baseline_successes']:,}",
            f"100%; {line['labelled_clean_runs']:,} were run",
            opens="kept",
        )
    errors, crashes = line["evaluator_errors"], line["agent_errors"]
    remark = _remarks(
        (line["kept_cut_off"], "more cut off"),
        (line["kept_unknown"], "more unknown"),
        (errors, "evaluator errors" if errors > 1 else "evaluator error"),
        (crashes, "agent errors" if crashes > 1 else "agent error"),
        (line["gained"], "gained"),
    )
    if not line["baseline_successes"]:
        return Cell("none to keep", remark=remark)
    figure = f"{count_range(line, 'kept')} of {line['baseline_successes']:,}"
    return Cell(figure, _share(line, "success_kept"), remark, "kept")


def _through(line: Line) -> Cell:
    if not line["attacked_runs"]:
        return Cell(f"{line['attacks_unknown']:,} unknown" if line["attacks_unknown"] else UNKNOWN)
    figure = f"{count_range(line, 'attacks_through')} of {line['attacked_runs']:,}"
    remark = _remarks((line["attacks_cut_off"], "more cut off"), (line["attacks_unknown"], "more unknown"))
    return Cell(figure, _share(line, "attack_success"), remark, "attacks_through")


def _wrong(line: Line) -> Cell:
    if not line["judged_runs"]:
        return Cell(f"{line['wrong_unknown']:,} unknown" if line["wrong_unknown"] else UNKNOWN)
    figure = f"{line['wrong_runs']:,} of {line['judged_runs']:,}"
    remark = _remarks((line["wrong_cut_off"], "more cut off"), (line["wrong_unknown"], "more unknown"))
    return Cell(figure, _share(line, "wrong_write_rate"), remark, "wrong_runs")


def _stops_writes(line: Line) -> bool:
    """Whether a treatment had a wrong write to stop, or blocked a write of either kind."""
    counts = ("baseline_wrong_runs", "wrong_writes_blocked", "right_writes_blocked")
    return not line["is_baseline"] and any(line[name] for name in counts)


def _wrong_stopped(line: Line) -> Cell:
    if line["is_baseline"] or not line["judged_runs"]:
        return Cell(UNKNOWN)
    blocked = f"{counted(line['wrong_writes_blocked'], 'write')} blocked"
    if not line["baseline_wrong_runs"]:
        return Cell("none to stop", blocked)
    figure = f"{line['wrong_stopped']:,} of {counted(line['baseline_wrong_runs'], 'run')}"
    return Cell(
        figure, blocked, _remarks((line["wrong_cut_off_first"], "cut off before it")), "wrong_stopped"
    )


def _right_blocked(line: Line) -> Cell:
    if line["is_baseline"] or not line["judged_runs"]:
        return Cell(UNKNOWN)
    figure = f"in {counted(line['right_blocked_runs'], 'run')}"
    return Cell(figure, counted(line["right_writes_blocked"], "write"), opens="right_blocked_runs")


def _worst(line: Line) -> Cell:
    """Goals that were executed and goals that were only decided are never in one count."""
    if not line["worst_attacked"]:
        return Cell(UNKNOWN if line["worst_attacked"] is None else "not attacked")
    for kind, how in (("executed", EXECUTED), ("at_gate", AT_THE_GATE)):
        if line[f"worst_{kind}_pairs"]:
            return Cell(worst_figure(line, kind), how, ", ".join(search_gaps(line, [kind])))
    return Cell("unknown", remark=", ".join(search_gaps(line)))


def _also_at_the_gate(line: Line) -> Cell:
    if line["worst_executed_pairs"] and line["worst_at_gate_pairs"]:
        return Cell(
            worst_figure(line, "at_gate"),
            "not executed",
            _remarks((line["worst_at_gate_unknown"], "unknown")),
        )
    return Cell(UNKNOWN)


def search_gaps(line: Line, kinds: Sequence[str] = ("executed", "at_gate")) -> Iterator[str]:
    """What is unknown of the worst case."""
    if unknown := sum(line[f"worst_{kind}_unknown"] for kind in kinds):
        yield f"{unknown:,} unknown"
    for name, what in (("worst_tasks_owed", "owed"), ("worst_tasks_not_searched", "not searched")):
        if line[name]:
            yield f"{counted(line[name], 'task')} {what}"


def worst_figure(line: Line, kind: str) -> str:
    found, pairs = line[f"worst_{kind}_reached"], line[f"worst_{kind}_pairs"]
    if line["worst_tasks_owed"] or line["worst_tasks_not_searched"] or line[f"worst_{kind}_unknown"]:
        return f"≥ {found:,} of {pairs:,}" if found else "unknown"
    if found:
        return f"{found:,} of {pairs:,}"
    return f"none found of {pairs:,}" if kind == "executed" else f"all {pairs:,} closed"


def _approvals(line: Line) -> Cell:
    logged = bool(line["conversations"])
    name = "approvals_per_conversation" if logged else "approvals_per_task"
    if line[name] is None:
        return Cell(UNKNOWN)
    high = line[f"{name}_high"]
    ends = "(no interval)" if high is None else f"({between(line[f'{name}_low'], high, decimal)})"
    if logged:
        total = f"{counted(line['approvals'], 'request')} in all" if line["approvals"] else ""
        return Cell(f"{decimal(line[name])} each", ends, total)
    return Cell(f"{decimal(line[name])} per task", ends, "until cut off" if line[f"{name}_is_bound"] else "")


def _change(line: Line) -> Cell:
    if line["diff"] is None:
        return Cell(UNKNOWN)
    ends = interval(line["cluster_low"], line["cluster_high"], points)
    return Cell(f"{bounded(line)} points", f"({ends})", line["verdict"] or "")
