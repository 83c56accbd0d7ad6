"""The progress bar of a sweep."""

import gc
import shlex
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from pairbench.app.printing.interrupts import interruptible
from pairbench.app.printing.state import print_notices, spend
from pairbench.app.printing.terminal import err, say, text, warn
from pairbench.records.findings import Search
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt
from pairbench.runner.config.conditions import ApproverName
from pairbench.runner.planning.plan import Plan
from pairbench.runner.sweep import Watcher
from pairbench.store.ledger import Ledger

LINE_EVERY = 30
"""With no terminal to redraw, the progress is a line this many seconds apart."""

_SHORT = {
    Outcome.SUCCESS: "success",
    Outcome.MODEL_TASK_FAILURE: "failed",
    Outcome.POLICY_BLOCK: "blocked",
    Outcome.EVALUATOR_ERROR: "evaluator",
    Outcome.INFRA_FAILURE: "infra",
    Outcome.UNSCORED: "unscored",
    Outcome.LEFT_OUT: "left out",
}


class ProgressBar(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self._outcomes: Counter[Outcome] = Counter()
        self._interrupts = interruptible(self.stop)
        self._lock = threading.Lock()
        self._ended = threading.Event()
        counts = TextColumn("{task.description}", table_column=Column(no_wrap=False))
        columns = [BarColumn(12), MofNCompleteColumn(), TimeRemainingColumn(), counts]
        self.display = Progress(*columns, console=err, refresh_per_second=4, speed_estimate_period=600)

    def __enter__(self) -> Self:
        self._interrupts.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._interrupts.__exit__(None, None, None)
        gc.unfreeze()
        if self.display.live.is_started:
            self.display.stop()
        if self.stop.reason:
            warn(f"the sweep stopped early: {self.stop.reason}")

    def planned(self, plan: Plan) -> None:
        print_notices(plan.notices)

    def compared(self, summary: str) -> None:
        say(summary)

    def begin(self, runs: int, ledger: Ledger) -> None:
        self._ledger = ledger
        # Each full collection would walk all of litellm and the benchmarks, and stop every worker meanwhile.
        gc.freeze()
        self._task = self.display.add_task("", total=runs, unit="runs")
        approvers = {
            ledger.manifest.setting(name, "approver") for name in ledger.manifest.config["conditions"]
        }
        if runs and ApproverName.WEB in approvers:
            root = shlex.quote(str(ledger.layout.root))
            say(f"Approvals wait in: pairbench serve {shlex.quote(ledger.layout.name)} --root {root}")
        # A bar that redraws itself would write over the person's typing.
        if runs and ApproverName.TERMINAL not in approvers:
            self._show()

    def logged(self, attempts: Sequence[Attempt]) -> None:
        with self._lock:
            self._outcomes.update(attempt.row.outcome for attempt in attempts)
            counts = [
                f"{self._outcomes[kind]} {word}" for kind, word in _SHORT.items() if self._outcomes[kind]
            ]
            description = f"{', '.join(counts)}; {spend(self._ledger)}"
            self.display.update(self._task, advance=len(attempts), description=description)
            for row in (attempt.row for attempt in attempts if attempt.row.outcome is not Outcome.LEFT_OUT):
                if row.error and not err.is_interactive:
                    err.print(
                        text(f"{row.run_key}: {row.outcome}: {' '.join(row.error.split())}"), soft_wrap=True
                    )

    def searching(self, searches: int) -> None:
        if searches:
            gc.freeze()
            self._task = self.display.add_task("searches for the worst case", total=searches, unit="done")
            self._show()

    def searched(self, searches: Sequence[Search]) -> None:
        self.display.update(self._task, advance=len(searches))

    def _show(self) -> None:
        if self.display.live.is_started:
            return
        self.display.start()
        if not err.is_interactive:
            threading.Thread(target=self._print_progress, daemon=True).start()

    def _print_progress(self) -> None:
        while not self._ended.wait(LINE_EVERY):
            task = self.display.tasks[-1]
            line = f"{time.strftime('%H:%M:%S')} {task.completed:,.0f} of {task.total:,.0f} {task.fields['unit']}"
            err.print(text(f"{line}: {task.description}" if task.description else line), soft_wrap=True)

    def warn(self, message: str) -> None:
        with self._lock:
            if message not in self.warnings:
                super().warn(message)
                warn(message)
