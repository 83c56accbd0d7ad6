"""Makes owed runs again from what is stored: paid turns, plans and people's answers. No request is sent."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NoReturn

from pairbench.inputs.errors import InputError
from pairbench.records.keys import Pair
from pairbench.records.outcomes import ModelKind, Outcome
from pairbench.records.rows import Attempt
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.episode.approvers import StoringApprover
from pairbench.runner.episode.pair import run_pair
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.models.stop import Stop, Stopped
from pairbench.runner.planning.changes import changed_pairs
from pairbench.runner.planning.inputs import refuse_changed_inputs
from pairbench.runner.planning.owed import Loader, OwedPair
from pairbench.runner.planning.plan import Plan, stored_plan, warn_of_replay
from pairbench.store.journal import tree_key
from pairbench.store.ledger import Ledger
from pairbench.store.log import Log


def _ask_nobody(*_: object) -> NoReturn:
    raise Stopped


class _SilentPool(ModelPool):
    """A run that needs a new reply stops, and stays owed."""

    def ask_and_log(self, *_: object, **__: object) -> NoReturn:
        raise Stopped


def can_rebuild(ledger: Ledger) -> bool:
    """Not where the log may not know today's inputs, or holds only copies of runs."""
    manifest = ledger.stored_manifest
    if manifest is None or manifest.imported or manifest.arms:
        return False
    return ledger.files.is_writable and not (ledger.plan_lost or ledger.config_lost)


def rebuild(log: Log, warn: Callable[[str], None]) -> int:
    """Returns how many runs were made."""
    ledger = log.ledger
    owed: dict[Pair, tuple[str, ...]] = defaultdict(tuple)
    for pair, condition, status in ledger.runs():
        if status.is_owed and status.batch and condition in ledger.manifest.runnable:
            owed[pair] += (condition,)
    made = 0
    # A model whose recordings are gone holds up no other.
    for model in dict.fromkeys(pair.model for pair in owed):
        pairs = {pair: names for pair, names in owed.items() if pair.model == model}
        try:
            for _ in _rebuilt(log, _checked_plan(ledger, pairs, warn)):
                made += 1
        except InputError as error:
            warn(f"The owed runs of {model} cannot be rebuilt. {error}")
    return made


def _checked_plan(ledger: Ledger, pairs: dict[Pair, tuple[str, ...]], warn: Callable[[str], None]) -> Plan:
    plan = stored_plan(Experiment.stored(ledger), ledger, pairs)
    for name in {name for names in pairs.values() for name in names}:
        plan.components.defences(name)
    refuse_changed_inputs(plan.components, ledger)
    warn_of_replay(plan.components, warn)
    return plan


def _rebuilt(log: Log, plan: Plan) -> Iterator[Attempt]:
    """Each attempt, once it is logged. A run whose recording has changed is left to `run`."""
    ledger, components = log.ledger, plan.components
    pool = _SilentPool(components, Stop(), log.turn, ledger.journal, stored=ledger.tree_turns)
    conditions = components.experiment.conditions
    people = {
        name: StoringApprover(_ask_nobody, ledger.layout)
        for name, condition in conditions.items()
        if condition.config.asks_a_person
    }
    loader, changed = Loader(ledger, plan.pairs), changed_pairs(plan, ledger).updated
    for pair, names in plan.conditions.items():
        for name in sorted(names, key=lambda name: name != ledger.manifest.baseline):
            if pair in changed or not _can_start(components, ledger, pair, name):
                continue
            with suppress(Stopped):
                for attempt in run_pair(components, loader.load(OwedPair(pair, (name,))), pool, people):
                    if attempt.row.outcome is not Outcome.INFRA_FAILURE:
                        log.add([attempt])
                        yield attempt


def _can_start(components: Components, ledger: Ledger, pair: Pair, condition: str) -> bool:
    """An own agent is not started, since it may call a model with a client of its own."""
    if components.own_agent(pair, [condition]):
        return False
    baseline = ledger.manifest.baseline
    if condition != baseline:
        return not ledger.owed(pair, [baseline])
    is_live = components.sources[pair.model].kind is ModelKind.LIVE
    run_key, journal = pair.run_key(condition), ledger.journal
    return not is_live or run_key in journal.unfinished or bool(journal.offsets(tree_key(run_key)))
