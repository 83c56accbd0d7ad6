"""What runs on a cluster's worker. It reads no file of the coordinator's, and takes keys from its own environment."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pairbench.governance.errors import InputError
from pairbench.records.rows import Attempt
from pairbench.runner.cast import Cast
from pairbench.runner.document import Document
from pairbench.runner.experiment import Experiment
from pairbench.runner.meaning import scoring_versions
from pairbench.runner.stopping import Halted, Stop
from pairbench.runner.switchboard import Switchboard
from pairbench.runner.unit import perform
from pairbench.runner.work import Unit
from pairbench.store.journal import PaidTurn
from pairbench.store.manifest import StoredPolicy


@dataclass(frozen=True)
class Brief:
    """An experiment as a manifest has it, and so without secrets. `sharers` is how many chunks run at once."""

    token: str
    config: dict[str, Any]
    policies: dict[str, dict[str, StoredPolicy]]
    versions: dict[str, str]
    sharers: int


@dataclass
class Returned:
    """Faults are data, since an exception would cost the turns that were paid for before it."""

    allowance: float | None
    attempts: list[Attempt] = field(default_factory=list)
    paid: list[PaidTurn] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    paused: dict[str, str] = field(default_factory=dict)
    error: Exception | None = None


_casts: dict[str, Cast] = {}
_lock = threading.Lock()


def work(brief: Brief, units: Sequence[Unit], allowance: float | None, check: Sequence[str] = ()) -> Returned:
    """Preflight the seats in `check`, then run the units, until `allowance` dollars are spent."""
    returned, stop = Returned(allowance), Stop()
    try:
        board = Switchboard(_cast(brief), 0.0, stop, returned.paid.append)
        board.budget.cap = allowance
        board.check(check)
        for endpoint in board.endpoints.values():
            endpoint.share_rate(brief.sharers)
        with suppress(Halted):
            for unit in units:
                for attempt in perform(board.cast, unit, board):
                    returned.attempts.append(attempt)
        returned.paused = board.paused
        returned.faults = {seat: e.last_fault for seat, e in board.endpoints.items() if e.last_fault}
    except Exception as error:
        stop.fail(error)
    if stop.error:
        kind = InputError if isinstance(stop.error, InputError) else OSError
        returned.error = kind(f"on a worker: {stop.error if kind is InputError else repr(stop.error)}")
    return returned


def _cast(brief: Brief) -> Cast:
    with _lock:
        if brief.token not in _casts:
            document = Document("the coordinator's config")
            document.values.update(brief.config, root=str(Path.cwd()))
            cast = Cast(Experiment.checked(document, brief.policies, None))
            for name, version in scoring_versions(cast).items():
                if version != brief.versions.get(name):
                    raise InputError(
                        f"{name} is {version}, but {brief.versions.get(name)} on the coordinator"
                    )
            _casts.clear()
            _casts[brief.token] = cast
        return _casts[brief.token]
