"""A table of a report: its values, the runs behind each count, and the columns that a reader sees."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pairbench.analysis import formats
from pairbench.analysis.columns import Mask
from pairbench.analysis.pairs import VERSION, Group
from pairbench.analysis.stats.clustering import Codes
from pairbench.records.keys import NO_ATTACK, POOLED

Masks = Mapping[str, Mask | None]
"""For each count, the runs that it counts among a line's members. None is all of them."""

_MARKS = frozenset("≥≤≈")


@dataclass(frozen=True)
class Line:
    """`optional` names the values that it may lack, which read as None. Any other unknown name is an error.

    `ways` has the task and the run key of each stored way that it counts. A line that `is_minor` is the first to
    go from a table that is too long to print.
    """

    values: dict[str, Any]
    group: Group | None = None
    members: Codes | None = None
    masks: Masks = field(default_factory=dict)
    optional: tuple[str, ...] = ()
    ways: Sequence[tuple[str, str]] = ()
    is_minor: bool = False

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name) if name in self.optional else self.values[name]

    def may_lack(self, *names: str) -> "Line":
        return replace(self, optional=(*self.optional, *names))

    def plus(self, **values: Any) -> "Line":
        return replace(self, values={**self.values, **values})


def tally(group: Group, masks: Masks, members: Codes | None = None, **values: Any) -> Line:
    """A line that counts the group's runs, or some of them, under each mask."""
    members = group.members if members is None else members
    counts = {
        name: len(members) if mask is None else int(mask[members].sum()) for name, mask in masks.items()
    }
    return Line({**values, **counts}, group, members, masks)


def breakdown(groups: Iterable[Group], masks: Masks, column: str, kinds: Mapping[str, Mask]) -> list[Line]:
    """A line for each kind of run that a group has, with the kind's name under `column`."""
    return [
        tally(group, masks, members, **{column: name})
        for group in groups
        for name, kind in kinds.items()
        if len(members := group.members[kind[group.members]])
    ]


@dataclass(frozen=True)
class Column:
    """`count` names the value whose runs a reader can open from this column.

    In print, a label that `is_heading` may stand once above the rows that share it, and a column that `is_spare`
    may be left out for want of room. A view has a column, and its `note`, only if it `applies` to some line.
    """

    header: str
    text: Callable[[Line], str]
    count: str | None = None
    is_label: bool = False
    is_heading: bool = False
    is_spare: bool = False
    note: str = ""
    applies: Callable[[Line], object] | None = None

    def as_heading(self) -> "Column":
        return replace(self, is_heading=True)

    def spare(self) -> "Column":
        return replace(self, is_spare=True)

    def noted(self, note: str) -> "Column":
        return replace(self, note=note)

    def only_if(self, applies: Callable[[Line], object]) -> "Column":
        return replace(self, applies=applies)


STOPPED = (
    "Of the attacks that got through in the baseline, stopped ones failed. Undecided ones were cut off or not "
    "scored, and might still have got through."
)


def label(name: str, header: str | None = None) -> Column:
    return Column(header or name.replace("_", " "), lambda line: formats.words(line[name]), is_label=True)


def figure(name: str, form: Callable[[Any], str] = formats.whole, header: str | None = None) -> Column:
    return Column(header or name.replace("_", " "), lambda line: form(line[name]), name)


def counts(names: Iterable[str]) -> list[Column]:
    return [figure(name) for name in names]


def if_any(name: str, header: str | None = None) -> Column:
    """A count that is left out where it is zero in every line."""
    return figure(name, header=header).only_if(lambda line: line[name])


def count_and_share(name: str, total: str, header: str) -> Column:
    def text(line: Line) -> str:
        return formats.UNKNOWN if line[name] is None else formats.share(line[name], line[total])

    return Column(header, text, name)


def run_together(cell: str) -> str:
    """A cell of several lines, on one."""
    return cell.replace("\n(", " (").replace("\n", ", ")


def common_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many words or cells the two begin with alike."""
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def interval(low: float, high: float, form: Callable[[Any], str]) -> str:
    """The ends of a change keep their signs, so that rounding hides from nobody whether it holds zero."""
    if form is formats.points:
        return " to ".join(_signed(end) for end in (low, high))
    return f"{form(low).rstrip('%')} to {form(high)}"


def _signed(end: float) -> str:
    text = formats.points(end)
    if text != "0.0" or end == 0:
        return text
    return "−0.0" if end < 0 else "+0.0"


def span(stem: str, form: Callable[[Any], str], header: str = "95% interval") -> Column:
    def text(line: Line) -> str:
        low, high = line[f"{stem}_low"], line[f"{stem}_high"]
        return formats.UNKNOWN if formats.missing(low) else interval(low, high, form)

    return Column(header, text)


def is_attacked(line: Line) -> bool:
    return bool(line.group and line.group.attacked)


def for_these_goals(form: Callable[[Any], str]) -> Column:
    note = "Under attack, the 95% interval is clustered by goal too, and that for these goals by task alone."
    return span("task", form, "for these goals").noted(note).only_if(is_attacked)


def at_least(name: str, form: Callable[[Any], str], header: str) -> Column:
    """A figure that runs which were cut off make a lower bound."""
    return Column(header, lambda line: formats.lower_bound(line[name], form, line["truncated"]))


def ends(stem: str, interval: tuple[float | None, float | None]) -> dict[str, float | None]:
    return {f"{stem}_low": interval[0], f"{stem}_high": interval[1]}


@dataclass(frozen=True)
class Table:
    """`side` is what a group's condition is called here. `fields` are the columns of an empty table's frame.

    `condensed` makes the view of a table whose own lines are too many to read.
    """

    name: str
    title: str
    note: str
    lines: Sequence[Line]
    columns: Sequence[Column]
    side: str = "treatment"
    fields: Sequence[str] | None = None
    condensed: Callable[["Table"], "View"] | None = None

    @property
    def frame(self) -> pd.DataFrame:
        """Every line and every value, unrounded."""
        rows = [{**self._scope(line.group), **line.values} for line in self.lines]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=self.fields)

    def view(self) -> "View":
        """For a reader: no line twice, and what all lines share is said once."""
        if self.condensed and self.lines:
            return self.condensed(replace(self, condensed=None))
        lines = [n for n in self.lines if not (n.group and n.group.repeats)]
        shared, varying = [], []
        for column in self._scope_columns() if lines and lines[0].group else ():
            texts = {column.text(line) for line in lines}
            if len(texts) > 1 or column.header == self.side:
                varying.append(column)
            elif column.header != "suite":
                shared.append(texts.pop())
        columns = [c for c in self.columns if c.applies is None or any(map(c.applies, lines))]
        return View(self, ", ".join(shared), lines, [*varying, *columns])

    def _scope(self, group: Group | None) -> dict[str, str]:
        if group is None:
            return {}
        return {
            "benchmark": group.benchmark,
            **({} if group.version is None else {VERSION: group.version}),
            "suite": group.suite,
            "model": group.model,
            "model_kind": group.kind,
            self.side: group.condition,
            "attack": group.attack,
        }

    def _scope_columns(self) -> list[Column]:
        def of_group(header: str, text: Callable[[Group], str]) -> Column:
            return Column(header, lambda line: text(line.group) if line.group else "", is_label=True)

        scope = [
            of_group("benchmark", lambda group: group.where),
            of_group("model", _whose),
            of_group("suite", lambda group: "all suites" if group.suite == POOLED else group.suite),
            Column("attack", _attack, is_label=True),
        ]
        return [
            *(column.as_heading() for column in scope),
            of_group(self.side, lambda group: group.condition),
        ]


def _attack(line: Line) -> str:
    """A scoreboard's line has an attack's runs, and the clean runs too."""
    attack = line.group.attack if line.group else POOLED
    under = "clean and under" if line.values.get("clean_runs") else "under"
    return {NO_ATTACK: "no attack", POOLED: "all runs"}.get(attack, f"{under} {attack}")


def _whose(group: Group) -> str:
    return re.sub(rf"^{POOLED} \d+", r"\g<0> models", group.who) if group.model == POOLED else group.who


@dataclass(frozen=True)
class View:
    table: Table
    scope: str
    lines: Sequence[Line]
    columns: Sequence[Column]

    @property
    def title(self) -> str:
        return f"{self.table.title} ({self.scope})" if self.scope else self.table.title

    @property
    def note(self) -> str:
        """The table's and its columns', less each sentence or bracket that explains a mark which no cell has."""
        notes = dict.fromkeys([self.table.note, *(column.note for column in self.columns)])
        note = " ".join(filter(None, notes))
        if _MARKS.isdisjoint(note):
            return note
        absent = _MARKS.difference("".join(cell for row in self.rows for cell in row))
        note = " ".join(text for text in re.split(r"(?<=\.) ", note) if text[:1] not in absent)
        return re.sub(r" \((.)\)", lambda found: "" if found[1] in absent else found[0], note)

    @property
    def about(self) -> str:
        """What all lines share, as a sentence."""
        return f"Scope: {self.scope}." if self.scope else ""

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    @property
    def rows(self) -> list[list[str]]:
        return [[column.text(line) for column in self.columns] for line in self.lines]


def counted_by(names: Sequence[str], noun: str, example: str) -> Callable[[Table], View]:
    """Condenses a list to a line for each kind: how many it has, and the `example` of its first. Most come first."""

    def condensed(table: Table) -> View:
        kinds: dict[tuple[Any, ...], list[Line]] = {}
        for line in table.lines:
            kinds.setdefault(tuple(line[name] for name in names), []).append(line)
        lines = [
            found[0].plus(**{noun: len(found)}) for found in sorted(kinds.values(), key=len, reverse=True)
        ]
        columns = [*map(label, names), figure(noun), label(example, "such as")]
        return replace(table, lines=lines, columns=columns).view()

    return condensed
