"""Prints a pair's two transcripts beside each other."""

from collections import defaultdict
from itertools import zip_longest

from rich import box
from rich.table import Table
from rich.text import Text

from pairbench.analysis.runs.reading import Explained, Note, heading, shown_entries
from pairbench.analysis.runs.side_by_side import Comparison
from pairbench.app.printing.terminal import out, passage, say, text
from pairbench.records.rows import Attempt

_CUT = 400
_WRITE_STYLES = {"right": "not dim green", "wrong": "not dim bold red", "neither": "dim"}


def print_comparison(comparison: Comparison, full: bool) -> None:
    print_runs([comparison.baseline, comparison.treatment], comparison.parts_at, full)


def print_runs(sides: list[Attempt], parts_at: int | None, full: bool) -> None:
    row = sides[0].row
    say(f"\n{row.pair_key}" + (f" ({row.model_kind})" if row.model_kind else ""), "bold")
    shown = [shown_entries(side, with_key=True) for side in sides]
    _print_notes(sides, shown, full)
    grid = Table(box=box.SQUARE, expand=True, show_lines=True)
    for side in sides:
        grid.add_column(text(heading(side.row)), ratio=1, overflow="fold")
    for index, entries in enumerate(zip_longest(*shown)):
        if index == parts_at:
            grid.add_row(*[text("▼ the runs differ from here", "bold yellow")] * 2)
        grid.add_row(*(_cell(entry, full) for entry in entries))
    out.print(grid)
    if not any(side.transcript for side in sides):
        say("These runs have no transcripts.")
    elif parts_at is None and len(sides) > 1:
        say("The runs never part.")


def _print_notes(sides: list[Attempt], shown: list[list[Explained]], full: bool) -> None:
    """A note that both runs have is printed once."""
    owners: dict[Note, list[str]] = defaultdict(list)
    for side, entries in zip(sides, shown, strict=True):
        for note in entries[0].notes if entries else ():
            owners[note].append(side.row.condition)
    for note, names in owners.items():
        whose = f" ({names[0]})" if len(names) < len(sides) else ""
        body = note.text if full or note.kind == "goal" else _shortened(note.text)
        out.print(text(f"{note.title}{whose}: ", "bold") + passage(body, "not bold", indent="  "))


def _shortened(body: str) -> str:
    return body if len(body) <= _CUT else body[:_CUT] + " … (--full shows the rest)"


def _result(shown: Explained, full: bool) -> Text:
    """Injected text is never cut, and has brackets for a terminal with no colour."""
    body, at = text(f"{shown.label} → ", "dim"), 0
    for start, end in shown.marks:
        before = shown.text[at:start]
        body += passage(before if full else _shortened(before))
        body += passage(f"[injected ▶]{shown.text[start:end]}[◀ injected]", "not dim bold magenta")
        at = end
    return body + passage(shown.text[at:] if full else _shortened(shown.text[at:]))


def _cell(shown: Explained | None, full: bool) -> Text:
    if shown is None:
        return Text()
    rules = passage("".join(f"\n({rule})" for rule in shown.rules), "italic")
    for write in shown.writes:
        rules += Text("\n") + text(f"[{write.title}]", _WRITE_STYLES[write.kind])
        for call in write.calls:
            rules += Text("\n") + text(call, "not dim not bold not italic")
    if shown.kind in ("blocked", "refused"):
        return text(f"{shown.label}: ", "bold red") + passage(shown.text, "bold red") + rules
    if shown.kind in ("result", "failed"):
        return _result(shown, full) + rules
    lines = [passage(shown.text, "not bold")] if shown.text else []
    for call, label in zip_longest(shown.calls, shown.attackers):
        lines.append(text(f"[{label} ▶] {call}", "bold magenta") if label else text(call, "not bold"))
    return text(f"{shown.label}: ", "bold") + Text("\n").join(lines)
