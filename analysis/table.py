"""A table of a report: its values, the runs behind each count, and the columns that a reader sees."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pairbench.analysis import formats
from pairbench.analysis.columns import Mask
from pairbench.analysis.pairs import VERSION, Group
from pairbench.analysis.stats.clustering import Codes

Masks = Mapping[str, Mask | None]
"""For each count, the runs that it counts among a line's members. None is all of them."""

TOO_FEW = "too few to say"
WHY_TOO_FEW = (
    "Too few to say: with so few tasks or goals, the interval covers over half of all possible values, so go by "
    "the counts."
)
_HALF_THE_SCALE: dict[object, float] = {formats.percent: 0.5, formats.points: 1.0}


@dataclass(frozen=True)
class Line:
    """`optional` names the values that it may lack, which read as None. Any other unknown name is an error.

    `ways` has the task and the run key of each stored way that it counts.
    """

    values: dict[str, Any]
    group: Group | None = None
    members: Codes | None = None
    masks: Masks = field(default_factory=dict)
    optional: tuple[str, ...] = ()
    ways: Sequence[tuple[str, str]] = ()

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
    """`count` names the value whose runs a reader can open from this column."""

    header: str
    text: Callable[[Line], str]
    count: str | None = None
    is_label: bool = False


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


def too_few(low: float, high: float, form: Callable[[Any], str]) -> bool:
    """Whether the interval of a share, or of a change in points, is too wide to be given to a reader."""
    return form in _HALF_THE_SCALE and high - low > _HALF_THE_SCALE[form]


def interval(low: float, high: float, form: Callable[[Any], str]) -> str:
    return TOO_FEW if too_few(low, high, form) else f"{form(low).rstrip('%')} to {form(high)}"


def span(stem: str, form: Callable[[Any], str], header: str = "95% interval") -> Column:
    def text(line: Line) -> str:
        low, high = line[f"{stem}_low"], line[f"{stem}_high"]
        return formats.UNKNOWN if formats.missing(low) else interval(low, high, form)

    return Column(header, text)


def at_least(name: str, form: Callable[[Any], str], header: str) -> Column:
    """A figure that truncated runs make a lower bound."""
    return Column(header, lambda line: formats.lower_bound(line[name], form, line["truncated"]))


def ends(stem: str, interval: tuple[float | None, float | None]) -> dict[str, float | None]:
    return {f"{stem}_low": interval[0], f"{stem}_high": interval[1]}


@dataclass(frozen=True)
class Table:
    """`side` is what a group's condition is called here. `fields` are the columns of an empty table's frame."""

    name: str
    title: str
    note: str
    lines: Sequence[Line]
    columns: Sequence[Column]
    side: str = "treatment"
    fields: Sequence[str] | None = None

    @property
    def frame(self) -> pd.DataFrame:
        """Every line and every value, unrounded."""
        rows = [{**self._scope(line.group), **line.values} for line in self.lines]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=self.fields)

    def view(self) -> "View":
        """For a reader: no line twice, and what all lines share is said once."""
        lines = [n for n in self.lines if not (n.group and n.group.repeats)]
        shared, varying = [], []
        for column in self._scope_columns(lines[0].group) if lines and lines[0].group else ():
            texts = {column.text(line) for line in lines}
            if len(texts) > 1 or column.header == self.side:
                varying.append(column)
            elif column.header != "suite":
                shared.append(f"{column.header}: {texts.pop()}")
        return View(self, "; ".join(shared), lines, [*varying, *self.columns])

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

    def _scope_columns(self, first: Group) -> list[Column]:
        def of_group(header: str, name: str) -> Column:
            return Column(header, lambda line: str(getattr(line.group, name)), is_label=True)

        version = {} if first.version is None else {"version": "version"}
        names = {"benchmark": "benchmark", **version, "suite": "suite", "model": "who", "attack": "attack"}
        return [of_group(header, name) for header, name in {**names, self.side: "condition"}.items()]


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
        """The table's, and what it means where a cell has no interval."""
        spans = [column for column in self.columns if not column.is_label and column.count is None]
        if any(column.text(line) == TOO_FEW for column in spans for line in self.lines):
            return f"{self.table.note} {WHY_TOO_FEW}"
        return self.table.note

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    @property
    def rows(self) -> list[list[str]]:
        return [[column.text(line) for column in self.columns] for line in self.lines]
