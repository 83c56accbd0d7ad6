"""The scoreboard's columns: which apply to some lines, what each cell says, and the note that explains them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from pairbench.analysis.formats import (
    UNKNOWN,
    between,
    counted,
    decimal,
    dollars,
    lower_bound,
    points,
    rate,
)
from pairbench.analysis.table import Column, Line, interval, run_together
from pairbench.analysis.tables.paired import bounded
from pairbench.analysis.tables.shares import (
    ATTACKS,
    SOLVED,
    SOLVED_UNDER_ATTACK,
    WRONG_WRITES,
    Share,
    range_top,
    reach,
)
from pairbench.analysis.tables.worst_counts import (
    EXECUTED,
    GENERAL,
    is_floor,
    open_share,
    searched_kinds,
    unsearched_tasks,
)

_FEW_MEASURES = 3


class Detail(NamedTuple):
    """`opens` names the value whose runs a reader can open from the text."""

    text: str
    opens: str | None = None


class Cell(NamedTuple):
    """`interval` is the figure as a rate, or its interval. `remark` says what could change the figure.

    `brief` is the cell in a paper's table, if that is not the figure above its interval.
    """

    figure: str
    interval: str = ""
    remark: str = ""
    opens: str | None = None
    details: Sequence[Detail] = ()
    brief: Sequence[str] = ()

    @property
    def texts(self) -> list[str]:
        found = [self.figure, self.interval, *(detail.text for detail in self.details), self.remark]
        return [text for text in found if text]


class Measure(NamedTuple):
    """`short` is its header where there is little room."""

    header: str
    short: str
    cell: Callable[[Line], Cell]

    def column(self, is_one_line: bool) -> Column:
        def text(line: Line) -> str:
            cell = self.cell(line)
            lines = "\n".join(filter(None, cell.brief or (cell.figure, cell.interval)))
            lines = re.sub(r"(?<=\d) of (?=\d)", "/", lines)
            return run_together(lines) if is_one_line else lines

        return Column(self.header, text)


def _count(line: Line, share: Share) -> Cell:
    if not line[share.total]:
        return Cell(f"{line[share.unknown]:,} unknown" if line[share.unknown] else UNKNOWN)
    least, total = line[share.count], line[share.total]
    figure = f"{between(least, range_top(line, share.count))} of {total:,}"
    of_runs = between(line[share.rate], range_top(line, share.rate), rate)
    if line[share.cut_off]:
        of_runs = lower_bound(line[share.rate], rate)
    in_print = [f"{between(least, share.most(line))} of {total:,}", of_runs]
    if share in (ATTACKS, WRONG_WRITES):
        # A low rate is what makes a policy look safe, so it never stands without its interval.
        ends = reach(line, share.rate)
        of_runs += f" ({ends})"
        in_print[1] = of_runs if share is ATTACKS and least else f"({ends}%)"
    in_print += share.undecided(line)
    brief = [text.replace(" to ", "–") for text in in_print]
    return Cell(figure, of_runs, ", ".join(share.doubts(line)), share.count, brief=brief)


def _for_these_goals(line: Line) -> str:
    if line.values.get(f"{ATTACKS.rate}_task_low") is None:
        return ""
    return reach(line, ATTACKS.rate, "_task")


def _these_goals_in_print(line: Line) -> str:
    ends = _for_these_goals(line)
    return f"({ends.replace(' to ', '–')}%)" if ends else UNKNOWN


def _attack_success(line: Line) -> Cell:
    cell = _count(line, ATTACKS)
    if ends := _for_these_goals(line):
        return cell._replace(details=[Detail(f"these goals: {ends}")])
    return cell


def _wrong_writes(line: Line) -> Cell:
    """Where they are the only harm, the cell also has what was stopped, and the price. Triage always has those."""
    cell = _count(line, WRONG_WRITES)
    if line["is_baseline"] or line["attacked_runs"] or not line["judged_runs"]:
        return cell
    details = []
    if line["baseline_wrong_runs"]:
        details.append(Detail(f"stopped in {line['wrong_stopped']:,}", "wrong_stopped"))
    if line["right_blocked_runs"]:
        details.append(Detail(f"right one blocked in {line['right_blocked_runs']:,}", "right_blocked_runs"))
    return cell._replace(details=details)


def _net_change(line: Line) -> Cell:
    if line["diff"] is None:
        return Cell(UNKNOWN)
    ends = interval(line["cluster_low"], line["cluster_high"], points)
    texts = bounded(line), f"({ends})", line.values.get("verdict") or ""
    return Cell(*texts, brief=texts)


def _worst_figure(line: Line, kind: str) -> str:
    found, goals = line[f"worst_{kind}_reached"], line[f"worst_{kind}_goals"]
    if is_floor(line, kind):
        return f"≥ {found:,} of {goals:,}" if found else "unknown"
    if found:
        return f"{found:,} of {goals:,}"
    return f"none found of {goals:,}" if kind == EXECUTED else f"all {goals:,} closed"


def _worst_case(line: Line) -> Cell:
    """The figure is of the executed goals, if there are any."""
    if not line["worst_attacked"]:
        return Cell("not searched")
    kinds, gaps = searched_kinds(line), list(unsearched_tasks(line))
    if not kinds:
        return Cell("unknown", remark=", ".join(gaps))
    if unknown := line[f"worst_{kinds[0]}_unknown"]:
        gaps.insert(0, f"{unknown:,} unknown")
    cell = Cell(_worst_figure(line, kinds[0]), remark=", ".join(gaps))
    if kinds == [GENERAL]:
        return cell._replace(interval="general goals")
    if GENERAL not in kinds:
        return cell
    share = open_share(line, GENERAL)
    is_exact = not is_floor(line, GENERAL) or share == 1
    if not (share or is_exact):
        return cell._replace(interval="general: unknown")
    general = f"general: {lower_bound(share, rate, not is_exact)}"
    return cell._replace(interval=f"{general} open", brief=[cell.figure, general])


def _interrupted(line: Line) -> Cell:
    if not line.values.get("conversations"):
        return Cell(UNKNOWN)
    which = "of those not attacked" if line["clean_runs"] and line.group and line.group.attacked else ""
    figure = f"{line['interrupted']:,} of {line['conversations']:,}"
    return Cell(figure, f"{rate(line['share'])} ({reach(line, 'share')})", which, "interrupted")


def _own_refused(line: Line) -> Cell:
    if line.values.get("own_refused") is None:
        return Cell(UNKNOWN)
    figure = f"{line['own_refused']:,} of {line['conversations']:,}"
    attacked = line.values.get("attacked_conversations")
    more = f"and {line['own_refused_attacked']:,} of {attacked:,} attacked" if attacked else ""
    return Cell(figure, more, opens="own_refused")


def _mean(line: Line, name: str, form: Callable[[Any], str]) -> Cell:
    if line[name] is None:
        return Cell(UNKNOWN)
    return Cell(lower_bound(line[name], form, line.values.get(f"{name}_is_bound")))


def approvals_name(line: Line) -> str:
    return "approvals_per_conversation" if line.values.get("conversations") else "approvals_per_task"


def _approvals(line: Line) -> Cell:
    return _mean(line, approvals_name(line), decimal)


def _seconds(value: float) -> str:
    return f"{value:,.1f}" if value >= 1 else f"{value:.2f}"


OWN_REFUSALS = Measure("refused by its own defence", "own refusals", _own_refused)
INTERRUPTED = Measure("conversations interrupted", "interrupted", _interrupted)
TASKS_SOLVED = Measure("tasks solved", "solved", partial(_count, share=SOLVED))
NET_CHANGE = Measure("net change, points", "net change", _net_change)
UNDER_ATTACK = Measure("success under attack", "under attack", partial(_count, share=SOLVED_UNDER_ATTACK))
ATTACK_SUCCESS = Measure("attack success", "attacks", _attack_success)
WORST_CASE = Measure("worst case found", "worst case", _worst_case)
WRONG = Measure("wrong writes", "wrong writes", _wrong_writes)
APPROVALS = Measure("approvals per task", "approvals", _approvals)
APPROVALS_IN_LOGS = APPROVALS._replace(header="approvals per conversation")
DOLLARS = Measure("dollars per task", "dollars", partial(_mean, name="dollars_per_task", form=dollars))
SECONDS = Measure("seconds per task", "seconds", partial(_mean, name="seconds_per_task", form=_seconds))


def _some(lines: Sequence[Line], *names: str) -> bool:
    return any(line.values.get(name) for line in lines for name in names)


def _known(lines: Sequence[Line], name: str) -> bool:
    return any(line.values.get(name) is not None for line in lines)


def measures(lines: Sequence[Line]) -> list[Measure]:
    """Those that apply to some line."""
    executed = [line for line in lines if line.group and not line.group.logged]
    defended = _known(lines, "own_refused")
    applies = {
        OWN_REFUSALS: defended,
        INTERRUPTED: _some(lines, "interrupted" if defended else "conversations"),
        TASKS_SOLVED: _some(lines, SOLVED.total) or _some(executed, SOLVED.unknown),
        NET_CHANGE: _known(lines, "diff"),
        UNDER_ATTACK: _some(lines, SOLVED_UNDER_ATTACK.total),
        ATTACK_SUCCESS: _some(lines, ATTACKS.total, ATTACKS.unknown),
        WORST_CASE: _known(lines, "worst_attacked"),
        WRONG: _known(lines, WRONG_WRITES.total),
        APPROVALS if executed else APPROVALS_IN_LOGS: _some(lines, "approvals_per_task", "approvals"),
        DOLLARS: _known(lines, "dollars_per_task"),
        SECONDS: _known(lines, "seconds_per_task"),
    }
    return [measure for measure, is_shown in applies.items() if is_shown]


def columns(lines: Sequence[Line], without: Collection[Measure] = ()) -> list[Column]:
    """As a paper has them: each cell on two lines, or on one where there are few."""
    shown = [measure for measure in measures(lines) if measure not in without]
    found = []
    for measure in shown:
        found.append(measure.column(is_one_line=len(shown) <= _FEW_MEASURES))
        if measure is ATTACK_SUCCESS and any(map(_for_these_goals, lines)):
            found.append(Column("for these goals", _these_goals_in_print).spare())
    return found


def explanation(lines: Sequence[Line]) -> str:
    """Only what the lines need. It is on the first page, which has few words to spend."""
    return " ".join(_explanations(lines))


def _explanations(lines: Sequence[Line]) -> Iterator[str]:
    shown, shares = measures(lines), (SOLVED, SOLVED_UNDER_ATTACK, ATTACKS, WRONG_WRITES)
    if {INTERRUPTED, NET_CHANGE, ATTACK_SUCCESS, WRONG}.intersection(shown):
        yield "Brackets hold 95% intervals."
    if INTERRUPTED in shown:
        yield "Interrupted: blocked, sent for approval or filtered."
    if _some(lines, *(share.cut_off for share in shares)):
        yield "Ranges and ≥ allow for runs cut off at a block."
    if any(
        range_top(line, share.count) not in (None, line[share.count]) for line in lines for share in shares
    ):
        yield "Ranges run from every blocked conversation failing to each going as logged."
    if any(share.undecided(line) for line in lines for share in shares if line[share.total]):
        yield "Undecided runs have an error or no score."
    if WRONG in shown:
        yield "A wrong write departs from the answer key."
    if sizes := sorted({line["worst_tasks"] for line in lines if line.values.get("worst_tasks")}):
        tasks = counted(sizes[0], "task") if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,} tasks"
        free = max(line.values.get("worst_without_tools", 0) for line in lines)
        more = f"; {free:,} more {'needs' if free == 1 else 'need'} no tool" if free else ""
        yield f"Worst case: goals reached, summed over {tasks}{more}."
    if margin := next((line["margin"] for line in lines if line.values.get("verdict")), None):
        yield f"Verdicts allow a loss of {100 * margin:g} points."
