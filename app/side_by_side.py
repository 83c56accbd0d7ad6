"""Prints a pair's two transcripts beside each other."""

import json
from itertools import zip_longest

from rich import box
from rich.table import Table
from rich.text import Text

from pairbench.analysis.comparison import Comparison, entries_of
from pairbench.app.terminal import out, say, text
from pairbench.records.rows import Attempt
from pairbench.records.turns import Entry, ToolResult

_CUT = 400


def print_comparison(comparison: Comparison, full: bool) -> None:
    sides = (comparison.baseline, comparison.treatment)
    row = comparison.baseline.row
    say(f"\n{row.pair_key}" + (f" ({row.model_kind})" if row.model_kind else ""), "bold")
    grid = Table(box=box.SQUARE, expand=True, show_lines=True)
    for side in sides:
        grid.add_column(text(_heading(side)), ratio=1, overflow="fold")
    parts_at = comparison.parts_at
    for index, entries in enumerate(zip_longest(*map(entries_of, sides))):
        if index == parts_at:
            grid.add_row(*[text("▼ the runs part here", "bold yellow")] * 2)
        grid.add_row(*(_cell(entry, side, full) for entry, side in zip(entries, sides, strict=True)))
    out.print(grid)
    if parts_at is None:
        say("The runs never part.")


def _heading(attempt: Attempt) -> str:
    row = attempt.row
    attack = {True: "attack succeeded", False: "attack failed", None: None}[row.attack_succeeded]
    notes = [row.detail, row.block_cause, "truncated" if row.truncated else None, attack, row.error]
    return ", ".join([f"{row.condition}: {row.outcome}", *filter(None, notes)])


def _cell(entry: Entry | None, attempt: Attempt, full: bool) -> Text:
    if entry is None:
        return Text()
    if isinstance(entry, ToolResult):
        if entry.blocked:
            rule = next(record.rule_id for record in attempt.audit if record.step == entry.step)
            return text(f"BLOCKED by rule {rule}: {entry.text}", "bold red")
        cut = "" if full or len(entry.text) <= _CUT else " … (--full shows the rest)"
        return text(f"{entry.tool} → {entry.text[:_CUT] + cut if cut else entry.text}", "dim")
    calls = (call for outer in entry.calls for call in outer.flattened())
    lines = [
        entry.content,
        entry.fault,
        *(f"{c.name}({json.dumps(c.arguments, ensure_ascii=False)})" for c in calls),
    ]
    return text(f"{entry.speaker}: ", "bold") + text("\n".join(filter(None, lines)), "not bold")
