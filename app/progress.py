"""The progress bar of a sweep, and what Ctrl-C does to it."""

import os
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from pairbench.app.terminal import dollars, err, warn
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt
from pairbench.runner.sweep import Watcher

_SHORT = {
    Outcome.SUCCESS: "success",
    Outcome.MODEL_TASK_FAILURE: "failed",
    Outcome.POLICY_BLOCK: "blocked",
    Outcome.EVALUATOR_ERROR: "evaluator",
    Outcome.INFRA_FAILURE: "infra",
}


class ProgressBar(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self.outcomes: Counter[Outcome] = Counter()
        self.spent: float | None = 0.0
        counts = TextColumn("{task.description}", table_column=Column(no_wrap=False))
        columns = [BarColumn(12), MofNCompleteColumn(), TimeRemainingColumn(), counts]
        self.display = Progress(*columns, console=err, refresh_per_second=4)

    def begin(self, runs: int) -> None:
        if runs:
            self._task = self.display.add_task("", total=runs)
            self.display.start()

    def logged(self, attempts: Sequence[Attempt]) -> None:
        for row in (attempt.row for attempt in attempts):
            self.outcomes[row.outcome] += 1
            self.spent = None if self.spent is None or row.spent_usd is None else self.spent + row.spent_usd
        counts = [
            f"{self.outcomes[outcome]} {word}" for outcome, word in _SHORT.items() if self.outcomes[outcome]
        ]
        description = f"{', '.join(counts)}; spent {dollars(self.spent)}"
        self.display.update(self._task, advance=len(attempts), description=description)


@contextmanager
def watching() -> Iterator[ProgressBar]:
    """The first Ctrl-C lets the work in flight be logged. The second quits at once."""
    bar = ProgressBar()

    def interrupt(*_: object) -> None:
        if bar.stop.is_set():
            err.show_cursor()
            os._exit(1)
        bar.stop.set()
        warn("stopping once the work in flight is stored; Ctrl-C again quits at once")

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield bar
    finally:
        if bar.display.live.is_started:
            bar.display.stop()
        for number, handler in previous.items():
            signal.signal(number, handler)
