"""A caveat, and the ways to name what it is about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import pandas as pd

from pairbench.analysis.formats import counted, listed

named = partial(listed, most=12)
examples = partial(listed, most=3)


@dataclass(frozen=True)
class Caveat:
    """One that would make a reader misquote the scoreboard has a `brief`: a short sentence for the first page.

    `detail` adds to the brief, and `advice` says what the user can do. `conditions` is empty if it is about all.
    `verify` prints those that are `of_checks` beside its limits. One that is `of_state` tells of what is owed or
    damaged, which the terminal says in its own words.
    """

    title: str
    detail: str
    brief: str = ""
    advice: str = ""
    conditions: tuple[str, ...] = ()
    of_checks: bool = False
    of_state: bool = False

    @property
    def urgent(self) -> bool:
        return bool(self.brief)

    @property
    def text(self) -> str:
        """Its entry under "Limits"."""
        return f"{self.detail} {self.advice}".strip()


def subject(names: Iterable[str], one: str, several: str) -> str:
    """The names, and the verb that agrees with them: "a is", or "a and b are"."""
    *first, last = dict.fromkeys(names)
    if not first:
        return f"{last} {one}"
    if len(first) < 3:
        return f"{', '.join(first)} and {last} {several}"
    return f"{listed([*first, last], 2)} {several}"


def by_condition(runs: pd.DataFrame) -> dict[str, int]:
    """How many of these runs each condition has."""
    return {str(name): len(its) for name, its in runs.groupby("condition", sort=False)}


def counts_under(counts: Mapping[str, int], noun: str) -> str:
    """Such as "3 runs under a, 1 run under b"."""
    return named(f"{counted(count, noun)} under {name}" for name, count in counts.items())


def sentence(text: str) -> str:
    """A user's words may lack a full stop, and would then run into the sentence after them."""
    words = text.strip()
    return words if words.endswith((".", "!", "?")) else f"{words}."
