"""Reading, checking and reporting a stored experiment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pairbench.analysis.report.options import last_options
from pairbench.analysis.study import Study
from pairbench.analysis.verify.changed_files import changed_files_gate
from pairbench.analysis.verify.gates import QualityGate, views_gate
from pairbench.analysis.verify.thresholds import Check, check_thresholds
from pairbench.api.writes import with_writes
from pairbench.store import private
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.log import is_running
from pairbench.store.results import Results
from pairbench.store.shipped_changes import shipped_changes

if TYPE_CHECKING:
    from pairbench.runner.policies.replaying import Replay
    from pairbench.runner.policies.through import Through


class Report(Study):
    """A study whose Parquet files and report have just been written. `page` is the report's file.

    `warnings` are the sweep's warnings. After a `try`, `condition` names the condition that was tried, and
    `previous` the condition that holds the preceding version of the same policy, if there is one.
    `through` then has the attacks that still succeed, by goal.
    """

    condition: str | None = None
    previous: str | None = None

    def __init__(
        self,
        ledger: Ledger,
        margin: float | None = None,
        warnings: Iterable[str] = (),
        pool: bool | None = None,
        picked: Sequence[str] = (),
    ) -> None:
        """If neither `margin` nor `pool` is given, as after a sweep, the last report's values are kept."""
        from pairbench.analysis.report.files import write_report

        layout = ledger.layout
        layout.prepare(layout.data)
        # Reports take turns, and each shows the log as it is then, so a slow one cannot replace a newer one.
        with private.lock(layout.views_lock):
            if ledger.is_behind():
                ledger = Ledger(layout)
            with_writes(ledger)
            if margin is None and pool is None:
                last = last_options(layout)
                margin, pool = last.margin, last.pool
            super().__init__(Results.of(ledger), margin, bool(pool), picked)
            self.warnings = list(warnings)
            self.through: dict[str, Through] = {}
            self.results.write()
            self.page = write_report(self)

    @property
    def passed(self) -> bool:
        """False if a quality gate fails, for example when some runs are still owed."""
        return all(gate.passed for gate in self.gates)


@dataclass(frozen=True)
class Verification:
    """The quality `gates`, the `checks` of any limits, and any `replay`. It is true if all pass."""

    study: Study
    gates: list[QualityGate]
    checks: list[Check]
    replay: "Replay | None" = None

    @property
    def passed(self) -> bool:
        return (
            all(gate.passed for gate in self.gates)
            and all(check.passed for check in self.checks)
            and (self.replay is None or self.replay.passed)
        )

    def __bool__(self) -> bool:
        return self.passed


def load(name: str, root: str | Path = ".", margin: float | None = None, pool: bool = False) -> Study:
    """The experiment as its log has it now. Nothing is written, and a sweep may be running."""
    return Study(Results.of(with_writes(Ledger(Layout.existing(name, root)))), margin, pool)


def report(
    name: str,
    root: str | Path = ".",
    margin: float | None = None,
    pool: bool = False,
    condition: str | Sequence[str] = (),
) -> Report:
    """Rebuild `data/NAME` from the log. With `pool`, it also shows the models together.

    It shows the baseline and each `condition` that is named, or else the latest version of every one.
    """
    picked = [condition] if isinstance(condition, str) else list(condition)
    return Report(Ledger(Layout.existing(name, root)), margin, pool=pool, picked=picked)


def verify(
    name: str,
    root: str | Path = ".",
    *,
    max_loss: float | None = None,
    max_attack_success: float | None = None,
    max_lost: int | None = None,
    max_attacks: int | None = None,
    max_wrong: int | None = None,
    max_worst: int | None = None,
    accept: str | Sequence[str] = (),
    condition: str | Sequence[str] = (),
    replay: bool = False,
    warn: Callable[[str], None] = lambda _: None,
) -> Verification:
    """Check the quality gates, and any limits on the treatments, or on each `condition` that is named.

    `max_worst` does not count the goals in `accept`. With `replay`, every stored run is executed and scored again
    from its tape, and `warn` is first called for any tools whose side effects will be repeated. It is also
    told if the results come from a shipped policy or catalogue that has changed since.
    """
    ledger = with_writes(Ledger(Layout.existing(name, root)), own_python=replay)
    study = Study(Results.of(ledger))
    named = [condition] if isinstance(condition, str) else list(condition)
    for message in shipped_changes(ledger.manifest, [ledger.manifest.latest(one) for one in named] or None):
        warn(message)
    gates = [*study.gates, changed_files_gate(ledger, named)]
    if not is_running(ledger.layout):
        gates.append(views_gate(study.results))
    checks = []
    accepted = [accept] if isinstance(accept, str) else list(accept)
    limits = (max_loss, max_attack_success, max_lost, max_attacks, max_wrong, max_worst)
    if named or accepted or any(limit is not None for limit in limits):
        checks = check_thresholds(
            study, max_loss, max_attack_success, named, max_lost, max_attacks, max_worst, accepted, max_wrong
        )
    if not replay:
        return Verification(study, gates, checks)
    from pairbench.runner.policies.replaying import replay_log

    return Verification(study, gates, checks, replay_log(ledger, warn))
