"""What runs on a cluster's worker. It reads no file of the coordinator's, and takes keys from its own environment."""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pairbench.adapters.agent.frames import protect_profilers
from pairbench.inputs.errors import InputError
from pairbench.inputs.python_code import Code
from pairbench.runner.config.components import Components
from pairbench.runner.config.document import Document
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.executors.jobs import Job, Result, run_job
from pairbench.runner.models.overload import Overloaded
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.models.stop import Stop, Stopped
from pairbench.runner.planning.inputs import scoring_versions
from pairbench.store.catalogues import StoredCatalogue
from pairbench.store.journal import PaidTurn, PlannerReply, tree_key
from pairbench.store.manifest import StoredPolicy


@dataclass(frozen=True)
class Setup:
    """An experiment as a manifest has it, and so without secrets. `sharers` is how many chunks run at once.

    `root` is the coordinator's folder, from which the paths of opened files are stored. `turns` are those that
    the chunk's tree has so far.
    """

    token: str
    root: str
    config: dict[str, Any]
    policies: dict[str, dict[str, StoredPolicy]]
    catalogues: dict[str, dict[str, StoredCatalogue]]
    versions: dict[str, str]
    sharers: int
    code: Sequence[Code] = ()
    plans: dict[str, PlannerReply] = field(default_factory=dict)
    turns: Sequence[PaidTurn] = ()


@dataclass
class Returned:
    """Faults are returned, since raising one would lose the turns that were paid for before it.

    `results` has those of each job, as far as it got.
    `paused` and `overloaded` have each role's reason, and the seconds to leave it alone.
    """

    allowance: float | None
    results: list[list[Result]] = field(default_factory=list)
    paid: list[PaidTurn] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    paused: dict[str, tuple[str, float]] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)
    overloaded: dict[str, tuple[str, float | None]] = field(default_factory=dict)
    error: Exception | None = None


_components: dict[str, Components] = {}
_lock = threading.Lock()


def run_chunk(
    setup: Setup,
    jobs: Sequence[Job],
    allowance: float | None,
    answered: Collection[str],
    check: str | None = None,
) -> Returned:
    """Preflight the role `check`, or run the jobs, until `allowance` dollars are spent.

    An overload ends the chunk, since only the coordinator can hold back all the workers. `answered` are the
    roles that have ever answered.
    """
    protect_profilers()
    returned = Returned(allowance, results=[[] for _ in jobs])
    stop = Stop()

    def stored(tree: str, seen: str | None) -> list[PaidTurn]:
        replies = (paid for paid in (*setup.turns, *returned.paid) if seen in (None, paid.turn.seen))
        return [paid for paid in replies if paid.run_key and tree_key(paid.run_key) == tree]

    try:
        pool = ModelPool(_components_of(setup), stop, returned.paid.append, stored=stored)
        pool.budget.cap = allowance
        pool.components.experiment.plans.update(setup.plans)
        for role, endpoint in pool.endpoints.items():
            endpoint.waits, endpoint.has_answered = False, role in answered
        try:
            with suppress(Stopped):
                if check:
                    pool.probe(check)
                for endpoint in pool.endpoints.values():
                    endpoint.share_limits(setup.sharers)
                for job, results in zip(jobs, returned.results, strict=True):
                    for result in run_job(pool.components, job, pool):
                        results.append(result)
        except Overloaded as overloaded:
            returned.overloaded[overloaded.role] = str(overloaded.fault), overloaded.fault.retry_after
        returned.rejected = pool.rejected
        returned.paused = {
            role: (reason, pool.endpoints[role].probe_at - time.monotonic())
            for role, reason in pool.paused.items()
        }
        returned.faults = {role: e.last_fault for role, e in pool.endpoints.items() if e.last_fault}
    except Exception as error:
        stop.fail(error)
    if stop.error:
        kind = InputError if isinstance(stop.error, InputError) else OSError
        returned.error = kind(f"on a worker: {stop.error if kind is InputError else repr(stop.error)}")
    return returned


def _components_of(setup: Setup) -> Components:
    with _lock:
        if setup.token not in _components:
            for code in setup.code:
                code.refuse_changes("what the coordinator has")
            document = Document("the coordinator's config")
            document.values.update(setup.config, root=setup.root)
            experiment = Experiment.checked(document, setup.policies, None)
            components = Components(experiment.with_catalogues(setup.catalogues))
            for name, version in scoring_versions(components).items():
                if version != setup.versions.get(name):
                    raise InputError(
                        f"{name} is {version}, but {setup.versions.get(name)} on the coordinator"
                    )
            _components.clear()
            _components[setup.token] = components
        return _components[setup.token]
