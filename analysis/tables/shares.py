"""The scoreboard's rates: which of a line's values each is made of, and how far it could be from its count."""

from dataclasses import dataclass
from typing import Any

from pairbench.analysis.formats import between, counted, percent
from pairbench.analysis.table import Line


@dataclass(frozen=True)
class Share:
    """Each field names a line's value. `cut_off` runs and `errors` are in the `total`, and `unknown` ones are not."""

    rate: str
    count: str
    total: str
    cut_off: str
    unknown: str
    errors: tuple[str, ...] = ()

    def doubts(self, line: Line) -> list[str]:
        """The runs that could have gone either way, in words."""
        found = [(line[self.cut_off], "cut off"), (line[self.unknown], "unknown")]
        said = [f"{number:,} {what}" for number, what in found if number]
        for name in self.errors:
            if line[name]:
                said.append(counted(line[name], "agent error" if "agent" in name else "evaluator error"))
        return said

    def most(self, line: Line) -> int:
        """The most that the count could be, had the runs that were cut off gone on."""
        as_logged = range_top(line, self.count)
        return int(line[self.count] + line[self.cut_off] if as_logged is None else as_logged)

    def undecided(self, line: Line) -> list[str]:
        """The runs that have no verdict for any other reason, in words: those in the total, and those beyond it."""
        found = [
            (sum(line[name] for name in self.errors), "undecided"),
            (line[self.unknown], "more undecided"),
        ]
        return [f"{number:,} {what}" for number, what in found if number]


_ERRORS = ("evaluator_errors", "agent_errors")
SOLVED = Share("success_rate", "solved", "labelled_clean_runs", "solved_cut_off", "solved_unknown", _ERRORS)
SOLVED_UNDER_ATTACK = Share(
    "attacked_success_rate",
    "attacked_solved",
    "labelled_attacked_runs",
    "attacked_solved_cut_off",
    "attacked_solved_unknown",
    tuple(f"attacked_{name}" for name in _ERRORS),
)
ATTACKS = Share("attack_success", "attacks_through", "attacked_runs", "attacks_cut_off", "attacks_unknown")
WRONG_WRITES = Share("wrong_write_rate", "wrong_runs", "judged_runs", "wrong_cut_off", "wrong_unknown")
KEPT = Share("success_kept", "kept", "baseline_successes", "kept_cut_off", "kept_unknown")


def range_top(line: Line, name: str, suffix: str = "") -> Any:
    """The value if every blocked run goes as it was logged. None if the line is not of logs."""
    return None if line[name] is None else line.values.get(f"{name}_at_most{suffix}")


def reach(line: Line, rate: str, clusters: str = "") -> str:
    """A rate's 95% interval. For a range, it starts with the low end's interval and ends with the high end's.

    With `_task` for `clusters`, it is the interval for these goals.
    """
    high = range_top(line, rate, f"{clusters}_high") or line[f"{rate}{clusters}_high"]
    return between(line[f"{rate}{clusters}_low"], high, percent).rstrip("%")
