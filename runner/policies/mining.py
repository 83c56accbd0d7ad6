"""Proposes a least-privilege policy from an experiment's successful clean runs, and tries it on other tasks."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Table
from pairbench.analysis.tables.held_out import held_out
from pairbench.analysis.text.sentences import held_out_in_words
from pairbench.governance import InputError, Policy
from pairbench.records.keys import Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import Condition, ConditionConfig, Replay
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.episode.replay import replay_job
from pairbench.runner.executors.processes import run_in_processes
from pairbench.runner.planning.plan import warn_of_edits, warn_of_replay
from pairbench.runner.policies.drafting import PROBE, Draft
from pairbench.runner.policies.trying import taped_pairs
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import StoredPolicy
from pairbench.store.results import OUTCOMES, Results, to_frame


@dataclass(frozen=True)
class Mined:
    """`text` is the policy file. `cost` has its figures on the tasks held out, beside those in-sample."""

    text: str
    cost: Table


def mine_policy(
    ledger: Ledger,
    holdout: float = 0.5,
    seed: int | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> Mined:
    """No model is called, and nothing is stored. `seed` is the experiment's unless given."""
    experiment, pairs, baseline = Experiment.stored(ledger), taped_pairs(ledger), ledger.manifest.baseline
    warn_of_edits(experiment, warn)
    seed = ledger.manifest.seed if seed is None else seed
    mined_from = split_tasks(pairs, holdout, seed)
    outcomes = {
        pair: ledger.runs_of(pair)[baseline].attempts[-1].outcome
        for pair in pairs
        if pair.case.task in mined_from and pair.case.attack is None
    }
    examples = [pair for pair, outcome in outcomes.items() if outcome in (Outcome.SUCCESS, Outcome.UNSCORED)]
    if unlabelled := sum(outcome is Outcome.UNSCORED for outcome in outcomes.values()):
        warn(
            f"{unlabelled} runs have no label and are taken as successes, so the policy allows any mistake in them"
        )
    if not examples:
        raise InputError(f"{ledger.layout.name} has no successful clean run among the tasks to mine from")
    components, draft = Components(experiment), Draft(f"mined-{ledger.layout.name}", mined_from)
    warn_of_replay(components, warn)
    for attempt in _replayed(experiment, ledger, examples, PROBE, "probe", lambda _: None):
        draft.learn(attempt, components.benchmarks[attempt.row.benchmark].full_catalogue(attempt.row.suite))
    name = f"{draft.id}-{Policy.parse(draft.text()).hash[:8]}"
    rows = [asdict(attempt.row) for attempt in _replayed(experiment, ledger, pairs, draft.text(), name, warn)]
    stored = Results.of(ledger).outcomes_table
    stored = stored.filter(pa.array([condition == baseline for condition in stored["condition"].to_pylist()]))
    both = pa.concat_tables([stored, pa.Table.from_pylist(rows, OUTCOMES)])
    replayed = Pairs(to_frame(both), baseline, logs=ledger.manifest.logged)
    cost = held_out(replayed, {name: mined_from})
    return Mined(draft.text([held_out_in_words(replayed, line) for line in cost.lines], seed), cost)


def split_tasks(pairs: Sequence[Pair], holdout: float, seed: int) -> set[str]:
    """The tasks to mine from. All runs of a task fall on one side, and each suite is split in proportion."""
    if not 0 < holdout < 1:
        raise InputError(f"--holdout: {holdout:g} is not a fraction between 0 and 1")
    suites: dict[tuple[str, str], set[str]] = defaultdict(set)
    for pair in pairs:
        suites[pair.case.benchmark, pair.case.suite].add(pair.case.task)
    if all(len(tasks) == 1 for tasks in suites.values()):
        raise InputError("mining needs a suite with two tasks or more, so that some can be held out")
    chosen: set[str] = set()
    for tasks in suites.values():
        order = sorted(tasks, key=lambda task: hashlib.sha256(f"{seed}:{task}".encode()).digest())
        chosen.update(order[min(len(order) - 1, max(1, round(holdout * len(order)))) :])
    return chosen


def _replayed(
    experiment: Experiment,
    ledger: Ledger,
    pairs: Sequence[Pair],
    text: str,
    name: str,
    warn: Callable[[str], None],
) -> Iterator[Attempt]:
    policy = Policy.parse(text)
    policies = dict.fromkeys(experiment.benchmarks, StoredPolicy(id=policy.id, hash=policy.hash, text=text))
    config = ConditionConfig.model_validate({"policy": {}, "replay": Replay.OFFLINE})
    components = Components(experiment.with_condition(name, Condition(config, policies)))
    baseline = experiment.config.baseline
    baselines = (ledger.attempt(ledger.runs_of(pair)[baseline].attempts[-1]) for pair in pairs)
    owed = (replay_job(stored, under=name) for stored in baselines)
    for attempts in run_in_processes(components, owed, len(pairs), lambda: False):
        for attempt in attempts:
            if attempt.row.outcome is Outcome.LEFT_OUT:
                warn(f"{attempt.row.pair_key} is left out: {attempt.row.error}")
            elif attempt.row.outcome is Outcome.INFRA_FAILURE:
                raise OSError(f"{attempt.row.run_key}: {attempt.row.error}")
            else:
                yield attempt
