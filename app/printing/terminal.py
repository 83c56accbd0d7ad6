"""Everything that is printed passes through here, as plain text with its secrets masked."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pairbench.inputs.display import unbroken, visible
from pairbench.records.masking import masked_prose

out = Console(highlight=False, markup=False, emoji=False)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)
_UNBOUNDED = 10_000
GAP = 2
"""The space between two columns of a table."""


def text(value: object, style: str = "") -> Text:
    """Always one line, whatever an id or an error in it holds."""
    return Text(unbroken(_masked(value)), style)


def passage(value: object, style: str = "", indent: str = "") -> Text:
    """Keeps its line breaks. Outside a box, `indent` keeps its later lines from passing for the program's own."""
    return Text(re.sub(r"\n(?! )", f"\n{indent}", visible(_masked(value))), style)


def _masked(value: object) -> str:
    return masked_prose(str(value)).replace("−", "-")


def say(message: str = "", style: str = "") -> None:
    """One line. A line break at its start gives an empty line before it."""
    if message.startswith("\n"):
        out.print()
    out.print(text(message.removeprefix("\n"), style), soft_wrap=True)


def say_passage(message: str) -> None:
    out.print(passage(message), soft_wrap=True)


def say_unmasked(*lines: str) -> None:
    """For what the person at the terminal must copy exactly."""
    for line in lines:
        out.print(Text(unbroken(line)), soft_wrap=True)


def warn(message: str) -> None:
    """One line, and then any that the message indents under it."""
    for line in re.split(r"\n(?=  )", f"WARNING: {message}"):
        err.print(text(line, "bold yellow"), soft_wrap=True)


def listing(items: Sequence[str], limit: int = 10) -> None:
    for item in items[:limit]:
        say(f"  {item}")
    if len(items) > limit:
        say(f"  and {len(items) - limit:,} more")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """The first `labels` columns are text, the rest numbers. No cell is ever cut to fit, but headers are folded."""
    cells = [[text(value) for value in row] for row in rows]
    grid = _grid([text(name) for name in header], cells, labels)
    if grid.width and grid.width > out.width:
        widths = (max((len(row[place]) for row in cells), default=1) for place in range(len(header)))
        grid = _grid(list(map(_folded, header, widths)), cells, labels)
    say()
    if title:
        say(title, "bold")
    out.print(grid, crop=False)


def _folded(header: str, width: int) -> Text:
    words = text(header).plain
    width = max(width, *map(len, words.split()), 1)
    return Text("\n".join(textwrap.wrap(words, width, break_on_hyphens=False)))


def _grid(header: Sequence[Text], rows: Sequence[Sequence[Text]], labels: int) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        grid.add_column(name, justify="left" if index < labels else "right", no_wrap=True)
    for row in rows:
        grid.add_row(*row)
    grid.width = out.measure(grid, options=out.options.update_width(_UNBOUNDED)).maximum
    return grid
