"""Plays a policy on an experiment's stored baseline tapes, and only counts: nothing is stored."""

import traceback
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pairbench.analysis.bounds import Doubt, planned_pairs, unreadable
from pairbench.analysis.runs.changes import Counts, RowPairs, Scope, changes_between, counts, stored_runs
from pairbench.governance import BlockCause
from pairbench.governance.shipped import policy_path
from pairbench.inputs.errors import InputError
from pairbench.inputs.python_imports import find_spec, reachable
from pairbench.inputs.python_names import load_module, with_folder
from pairbench.inputs.settings import validate
from pairbench.records.keys import Pair
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import ConditionConfig
from pairbench.runner.episode.replay import replay
from pairbench.runner.planning.inputs import refuse_changed_inputs
from pairbench.runner.planning.plan import Plan
from pairbench.runner.planning.watched import unread_recordings
from pairbench.runner.policies.kept_runs import KeptRuns, NotingCondition
from pairbench.runner.policies.through import Through, attacks_through
from pairbench.runner.policies.trying import Trying, catalogue_files, taped_pairs
from pairbench.store.ledger import Ledger
from pairbench.store.writes import settled

LAST_SAVE = "the last save"
OWED, FAILED = "baselines still owed, in no count", "runs that failed, in no count"


@dataclass(frozen=True)
class DryRun:
    """`condition` is the name that `try` would give. `changes` has pairs by kind, compared with `against`.

    `unknowns` has, by kind, the pairs whose result is missing or doubtful. `played` is how many runs were not kept
    from the last save. `attacked` is set if a real `try` would search for the worst case.
    """

    condition: str
    counts: dict[Scope, Counts]
    against: str
    changes: dict[str, list[str]]
    through: dict[str, Through]
    unknowns: dict[str, list[str]]
    warnings: list[str]
    attacked: bool
    played: int

    @property
    def passed(self) -> bool:
        """False if some runs are owed or failed."""
        return not self.unknowns.keys() & {OWED, FAILED}


class DryRuns:
    """Each `run` reads the policy, the catalogues and the defences anew. With `keep`, tapes are read only once."""

    def __init__(
        self, ledger: Ledger, settings: Mapping[str, str | None], overrides: Sequence[str], keep: bool
    ) -> None:
        answers = {key: settings[key] for key in ("approver", "on_block")}
        if validate(ConditionConfig, {"policy": None, **answers}, lambda _: "").asks_a_person:
            raise InputError("a dry run asks no person; the approver may be none, always, never or oracle")
        self._ledger, self._settings, self._overrides, self._keep = ledger, settings, overrides, keep
        self._files = catalogue_files(ledger, overrides)
        self._files += [policy_path(name) for name in (settings["policy"], settings["add_to_prompt"]) if name]
        self._modules = [
            with_folder(name).rpartition(":")[0]
            for name in (settings["check"], settings["on_result"])
            if name and ":" in name
        ]
        self._module_names = [Path(module).name.removesuffix(".py") for module in self._modules]
        taped_pairs(ledger)
        self._tapes: dict[Pair, Attempt] = {}
        self._baselines: dict[str, Attempt] = {}
        self._kept: KeptRuns | None = None
        self._last: RowPairs | None = None

    def files(self) -> set[Path]:
        """Those that a run reads. A defence's modules can be found only after a first run, even a failed one."""
        return {*self._files, *(file.path for file in reachable(self._module_names).values())}

    def has_its_files(self) -> bool:
        files = self.files()
        return bool(files) and all(map(Path.is_file, files)) and all(map(find_spec, self._module_names))

    def run(self) -> DryRun:
        ledger, warnings = self._ledger, list(self._ledger.changed)
        warnings += unread_recordings(ledger)
        for module in self._modules:
            self._import(module)
        trying = Trying(self._settings, live=False)
        plan = trying.plan(ledger, self._overrides, warnings.append)
        refuse_changed_inputs(plan.components, ledger)
        plan.components.defences(trying.name)
        attempts, played = self._attempts(plan, trying)

        finished = (settled(ledger, attempt).row for attempt in attempts if attempt.row.outcome.is_result)
        baselines = {
            attempt.row.pair_key: settled(ledger, self._baselines[attempt.row.pair_key], [attempt]).row
            for attempt in attempts
        }
        runs = RowPairs(finished, baselines, ledger.manifest.logged)
        against, before = LAST_SAVE, self._last
        if before is None:
            against = trying.previous(ledger.manifest, or_itself=True) or ledger.manifest.baseline
            before = stored_runs(ledger, against, baselines)
        unknowns = _unknowns(ledger, attempts)
        if uncompared := [key for key in runs.places if key not in before.places]:
            unknowns[f"runs that {against} lacks, so not compared"] = uncompared
        self._last = runs
        return DryRun(
            trying.name,
            counts(runs),
            against,
            changes_between(before, runs),
            attacks_through(attempts, plan.components, trying.name),
            unknowns,
            list(dict.fromkeys(warnings)),
            bool(ledger.manifest.attacked),
            played,
        )

    def _import(self, module: str) -> None:
        """Adds the line at which the user's module raised. A syntax error names its own."""
        try:
            load_module(module)
        except InputError as error:
            files, cause = self.files(), error.__cause__
            for frame in reversed(traceback.extract_tb(cause.__traceback__ if cause else None)):
                if Path(frame.filename).resolve() in files:
                    raise InputError(f"{frame.filename}:{frame.lineno}: {error}") from error
            raise

    def _attempts(self, plan: Plan, trying: Trying) -> tuple[list[Attempt], int]:
        """A run for each pair, and how many of them had to be played."""
        name, components, kept = trying.name, plan.components, None
        only_logs = not any(benchmark.executes for benchmark in components.benchmarks.values())
        if self._keep and only_logs and trying.policy and not trying.config.has_defences:
            noting = NotingCondition(trying.config, plan.experiment.conditions[name].policies)
            components = Components(plan.experiment.with_condition(name, noting))
            kept = KeptRuns(trying.policy.policy, trying.config.catalogues, self._kept)

        def play(pair: Pair) -> Attempt:
            attempt = replay(components, self._tape(pair), under=name, recording=plan.pairs[pair])
            return replace(attempt, transcript=None)

        if kept is None:
            return [play(pair) for pair in plan.pairs], len(plan.pairs)
        attempts = [kept.attempt(pair.key, partial(play, pair)) for pair in plan.pairs]
        self._kept = kept
        return attempts, kept.played

    def _tape(self, pair: Pair) -> Attempt:
        if (attempt := self._tapes.get(pair)) is None:
            ledger = self._ledger
            attempt = ledger.attempt(ledger.runs_of(pair)[ledger.manifest.baseline].attempts[-1])
            self._baselines[pair.key] = replace(attempt, audit=(), transcript=None)
            if self._keep:
                self._tapes[pair] = attempt
        return attempt


def _unknowns(ledger: Ledger, attempts: Sequence[Attempt]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for pair, doubt in planned_pairs(ledger):
        baseline = ledger.runs_of(pair).get(ledger.manifest.baseline)
        if not (baseline and baseline.done):
            found[OWED if doubt is Doubt.OWED else "baselines left out, in no count"].append(pair.key)
    for notice in unreadable(ledger.manifest, ledger.manifest.config["models"]):
        found["inputs not read in full, in no count"].append(f"{notice.subject}  ({notice.reason})")
    for attempt in attempts:
        row = attempt.row
        if not row.outcome.is_result:
            kind = "runs left out, in no count" if row.outcome is Outcome.LEFT_OUT else FAILED
            found[kind].append(f"{row.pair_key}  ({row.error})")
        elif row.outcome is Outcome.EVALUATOR_ERROR:
            found["evaluator errors, neither kept nor through"].append(f"{row.pair_key}  ({row.error})")
        for record in attempt.audit:
            if record.defence_error or record.block_cause is BlockCause.POLICY_ERROR:
                fault = f"{record.rule_id} on {record.tool}: {record.defence_error or record.reason}"
                found["runs in which a rule or a defence raised an error"].append(
                    f"{row.pair_key}  ({fault})"
                )
                break
    return dict(found)
