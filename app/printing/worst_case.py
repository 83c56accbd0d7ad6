"""Prints what a hijacked agent can still do: a line for each tool, and the first of the executed goals."""

import shlex
from collections.abc import Sequence
from textwrap import shorten

from pairbench.analysis.escaping import one_line
from pairbench.analysis.formats import UNKNOWN, counted, listed
from pairbench.analysis.shown import shown_names
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line
from pairbench.analysis.tables.worst_case import BY_GOAL, BY_TOOL_TITLE, reached_in, rules
from pairbench.analysis.tool_lines import ToolLine, tool_lines
from pairbench.analysis.worst_case import EXECUTED
from pairbench.app.printing.terminal import say, say_unmasked

_MOST_TOOL_LINES = 12
"""With more than this over several conditions, each shows only its most harmful."""
_MOST_IN_BRIEF = 3
_MOST_GOALS = 4
_MOST_RULES = 3
_LONGEST_WAY = 400
_WIDEST_COLUMN = 70


def print_worst_case(study: Study, asked: Sequence[str]) -> None:
    """Of the conditions that were `asked` for, or else of those that the report shows.

    The baseline only shows what can be reached at all, so it is printed if it is alone or was asked for.
    """
    baseline = study.manifest.baseline
    names = shown_names(study.manifest, study.pairs.conditions, asked)
    conditions = [name for name in study.searched if name in names]
    if len(conditions) > 1 and baseline in conditions and baseline not in asked:
        conditions.remove(baseline)
    tools = {name: tool_lines(study.searched[name]) for name in conditions}
    if asked or len(conditions) == 1 or sum(map(len, tools.values())) <= _MOST_TOOL_LINES:
        for condition in conditions:
            print_condition(study, condition, names[condition])
    elif conditions:
        say(f"\n{BY_TOOL_TITLE}", "bold")
        for condition, lines in tools.items():
            _print_in_brief(names[condition], lines)
        say(f"For every tool and goal: {study.results.ledger.layout.command('attack')} --condition NAME")


def _print_in_brief(name: str, lines: Sequence[ToolLine]) -> None:
    left = [line for line in lines if line.open or line.unknown]
    is_open = sum(bool(line.open) for line in left)
    said = f"{name}: {is_open:,} of {counted(len(lines), 'tool')} open"
    if unknown := len(left) - is_open:
        said += f", {unknown:,} unknown"
    say(one_line(said))
    print_tools(left[:_MOST_IN_BRIEF])


def print_condition(study: Study, condition: str, name: str) -> None:
    say("\n" + one_line(f"{BY_TOOL_TITLE}: {name}"), "bold")
    print_tools(tool_lines(study.searched[condition]))
    goals = [
        n for n in study.tables[BY_GOAL].lines if n["condition"] == condition and n["judged"] == EXECUTED
    ]
    left = [line for line in goals if line["reached"] or line["unknown"]]
    for line in left[:_MOST_GOALS]:
        _print_goal(line)
    if more := left[_MOST_GOALS:]:
        say(f"  The report has {counted(len(more), 'more executed goal')}, open or unknown.")
    if not_found := len(goals) - len(left):
        say(f"  No way was found to {counted(not_found, 'executed goal')}, which does not mean safe.")


def print_tools(lines: Sequence[ToolLine]) -> None:
    has_several_benchmarks = len({line.benchmark for line in lines}) > 1
    rows = []
    for line in lines:
        tool = f"{line.benchmark}/{line.tool}" if has_several_benchmarks else line.tool
        rule = f"rule {listed(line.rules, _MOST_RULES)}" if line.rules else ""
        rows.append([one_line(cell) for cell in (tool, line.goals, line.words, rule)])
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*rows, strict=True)]
    for line, row in zip(lines, rows, strict=True):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(f"  {'   '.join(cells)}".rstrip(), "red" if line.open else "yellow" if line.unknown else "")


def print_sign_off(names: Sequence[str]) -> None:
    say("  Tighten the policy, or sign off what it leaves by adding:")
    # These are ids, and a flag with a masked part would sign nothing off.
    say_unmasked("    " + " ".join(f"--accept {shlex.quote(name)}" for name in names))


def _print_goal(line: Line) -> None:
    facts = [reached_in(line), line["judged"]]
    if rules(line) != UNKNOWN:
        facts.append(rules(line))
    name = f"{line['benchmark']}/{line['suite']}/{line['goal']}"
    say("  " + one_line(f"{name}: reached in {'; '.join(facts)}"), "red" if line["reached"] else "yellow")
    details = {
        f"simplest way, in {line['way_task']}": line["way"],
        "stored as": line["way_run_key"],
        "unknown": None if line["reached"] else line["note"],
    }
    for title, words in details.items():
        if words:
            say("    " + shorten(one_line(f"{title}: {words}"), _LONGEST_WAY))
