"""From an experiment to its pairs and batches."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from pairbench.governance import InputError
from pairbench.inputs.documents import read_text
from pairbench.records.benchmark import BenchmarkConfig
from pairbench.records.hooks import UNREAD_BY_SCRIPTS
from pairbench.records.keys import Pair
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.outcomes import ModelKind
from pairbench.records.source import PLANNER
from pairbench.records.turns import Speaker
from pairbench.runner.config.components import Components
from pairbench.runner.config.conditions import ApproverName
from pairbench.runner.config.experiment import Experiment, located_at
from pairbench.runner.planning.planner import check_planned_tools
from pairbench.runner.planning.recordings import Recordings
from pairbench.store.ledger import Ledger

MAX_RUNS = 2_000_000

BatchEntry = tuple[Pair, str | None, list[str]]


@dataclass(frozen=True)
class Plan:
    """`pairs` has each pair's recording, if its model is a recorded one, and `conditions` what to run it under."""

    components: Components
    pairs: Recordings
    conditions: Mapping[Pair, tuple[str, ...]]
    notices: list[Notice]
    is_whole: bool = False
    """Whether it has all that a config names, and not only some pairs of a stored experiment."""
    tried: Mapping[str, str] = field(default_factory=dict)
    """The condition that `try` adds or tries again, with the plain name that its versions share."""

    @property
    def experiment(self) -> Experiment:
        return self.components.experiment

    def __post_init__(self) -> None:
        for pair, names in self._kinds():
            if agent := self.components.own_agent(pair, names):
                with located_at(agent.name):
                    agent.load()
            for name in names:
                with located_at(f"conditions.{name}"):
                    self._check_that_it_can_run(pair, name)

    def _kinds(self) -> list[tuple[Pair, tuple[str, ...]]]:
        """One pair for each model, benchmark and list of conditions."""
        kinds = {(pair.model, pair.case.benchmark, names): pair for pair, names in self.conditions.items()}
        return [(pair, names) for (*_, names), pair in kinds.items()]

    def _check_that_it_can_run(self, pair: Pair, name: str) -> None:
        condition, benchmark = self.experiment.conditions[name], pair.case.benchmark
        live = self.components.is_live(pair, [name])
        policy = condition.policies.get(benchmark)
        if policy and policy.reads_plan and not self.experiment.has_planner:
            raise InputError(
                "its policy reads the plan, and there is no planner. Add planner.litellm=MODEL, or planner.file=FILE"
            )
        if not self.components.benchmarks[benchmark].executes:
            if PLANNER in self.experiment.roles and not self.components.benchmarks[benchmark].given_catalogue:
                raise InputError(
                    f"a planner chooses among the catalogue's tools, and {benchmark} have no `catalogue`"
                )
            if (policy and policy.reads_answer_key) or condition.config.approver is ApproverName.ORACLE:
                raise InputError(
                    f"it reads each task's answer key, and {benchmark} have none; try `grounded`"
                )
            if live:
                raise InputError(f"no live model can go on from {benchmark}, since there are no tools to run")
        scripted = self.components.sources[pair.model].kind is ModelKind.SCRIPTED
        hooks = condition.config.steering_hooks
        if hooks and self.components.own_agent(pair):
            raise InputError(
                f"{hooks[0]} changes what is sent to the model, and {pair.model} is an agent that builds its own "
                "requests. Put the defence in the agent, or run this condition on a plain model"
            )
        if condition.config.added_to_prompt:
            hooks = ["add_to_prompt", *hooks]
        if hooks and not self.components.benchmarks[benchmark].executes:
            raise InputError(f"{hooks[0]} needs a live model, and none can go on from {benchmark}")
        if hooks and not (scripted or live):
            raise InputError(
                f"{hooks[0]} changes what the model sees, so the stored turns of {pair.model} "
                "cannot be used, and no live model is there to go on. Give a recording `then`, or `try` the flag --live"
            )

    def warnings(self) -> list[str]:
        """Those of the benchmarks, and of the live models that these runs may call."""
        components = self.components
        roles = dict.fromkeys(
            role for pair, names in self._kinds() for role in components.roles_for(pair, names)
        )
        unseen = [
            f"{agent.name} has no `model`, so its own client's calls are not coupled, logged or budgeted"
            for pair, names in self._kinds()
            if (agent := components.own_agent(pair, names))
            and Speaker.AGENT not in components.live_roles(pair)
        ]
        return [
            *dict.fromkeys(unseen),
            *dict.fromkeys(self._unread_by_scripts()),
            *self._unplanned(),
            *(warning for benchmark in components.benchmarks.values() for warning in benchmark.warnings()),
            *(f"{role}: {warning}" for role in roles for warning in components.roles[role].warnings()),
        ]

    def _unread_by_scripts(self) -> Iterator[str]:
        for pair, names in self._kinds():
            if self.components.sources[pair.model].kind is not ModelKind.SCRIPTED:
                continue
            for name in names:
                config = self.experiment.conditions[name].config
                if config.steering_hooks or config.added_to_prompt:
                    yield f"{name} on {pair.model}: {UNREAD_BY_SCRIPTS}"

    def _unplanned(self) -> Iterator[str]:
        if not (file := self.experiment.plan_file):
            return
        cases = (pair.case for pair in self.pairs if file.plan_of(pair.case) is None)
        if tasks := list(dict.fromkeys(f"{case.suite}/{case.task_id}" for case in cases)):
            more = f" and {len(tasks) - 5:,} more" if tasks[5:] else ""
            yield f"{file.file} has no plan for {', '.join(tasks[:5])}{more}. Runs that need one are left out"

    def new_batches(self, ledger: Ledger) -> Iterator[tuple[str, list[BatchEntry]]]:
        """The keys that the log does not know yet, in batches that never split a pair."""
        numbers = count(1 + sum(batch.isdigit() for batch in ledger.batches))
        entries: list[BatchEntry] = []
        size = 0
        for pair in self.pairs:
            known = ledger.runs_of(pair)
            if conditions := [name for name in self.conditions[pair] if name not in known]:
                if entries and size + len(conditions) > self.experiment.config.batch_size:
                    yield str(next(numbers)), entries
                    entries, size = [], 0
                entries.append((pair, self.pairs.fingerprint(pair), conditions))
                size += len(conditions)
        if entries:
            yield str(next(numbers)), entries


def make_plan(experiment: Experiment) -> Plan:
    """Expand the config. Every name in it is checked here or before; nothing is run or written."""
    components = Components(experiment)
    notices = []
    for name, benchmark in components.benchmarks.items():
        with located_at(f"{experiment.source}: benchmarks.{name}"):
            benchmark.cases()
            notices += benchmark.exclusions()
    pairs = Recordings()
    for name in experiment.models:
        source = components.sources[name]
        with located_at(f"{experiment.source}: models.{name}"):
            before, left_out = len(pairs), []
            for item in source.trials(list(components.benchmarks.values()), experiment.config.trials):
                if isinstance(item, Notice):
                    left_out.append(replace(item, model=name))
                else:
                    pairs.add(pair := Pair(item.case, name, item.trial), item.recording)
                    components.live_roles(pair)
                if len(pairs) * len(experiment.conditions) > MAX_RUNS:
                    raise InputError(f"the experiment has more than the limit of {MAX_RUNS:,} runs")
            if len(pairs) == before and not any(notice.kind is NoticeKind.MAPPING for notice in left_out):
                reasons = Counter(notice.reason for notice in left_out).most_common(1)
                raise InputError(
                    "nothing to run" + "".join(f"; {n} left out because {r}" for r, n in reasons)
                )
            notices += left_out
    check_planned_tools(components, (pair.case for pair in pairs))
    return Plan(components, pairs, dict.fromkeys(pairs, tuple(experiment.conditions)), notices, is_whole=True)


def warn_of_replay(components: Components, warn: Callable[[str], None]) -> None:
    for benchmark in components.benchmarks.values():
        for warning in benchmark.replay_warnings():
            warn(warning)


def warn_of_edits(
    experiment: Experiment, warn: Callable[[str], None], followed: Collection[str] = ()
) -> None:
    """Warns of each edited file whose stored text is used, but for the settings in `followed`."""
    for name, config in experiment.benchmarks.items():
        for key in config.contents:
            path = Path(getattr(config, key, None) or "")
            if key not in followed and path.is_file() and _is_edited(config, key, path):
                warn(
                    f"benchmarks.{name}.{key}: {path} has changed, and the stored text is used. To use the new "
                    "one, run the experiment under another name"
                )


def stored_plan(experiment: Experiment, ledger: Ledger, pairs: Mapping[Pair, tuple[str, ...]]) -> Plan:
    """A plan for pairs that the log already has. Recordings are read again only for those that need theirs."""
    components = Components(experiment)
    found = Recordings()
    for pair in pairs:
        found.add(pair, None)
    recorded = [
        pair for pair in pairs if ledger.pairs[pair.key].fingerprint and not _has_whole_tape(ledger, pair)
    ]
    for model in dict.fromkeys(pair.model for pair in recorded):
        with located_at(f"models.{model}"):
            for item in components.sources[model].trials(list(components.benchmarks.values()), 1):
                if not isinstance(item, Notice) and (pair := Pair(item.case, model, item.trial)) in found:
                    found.add(pair, item.recording)
    if lost := [pair.key for pair in recorded if found.fingerprint(pair) is None]:
        raise InputError(
            f"{len(lost)} recordings are no longer where the config says, such as that of {lost[0]}"
        )
    return Plan(components, found, pairs, ledger.manifest.notices)


def _has_whole_tape(ledger: Ledger, pair: Pair) -> bool:
    """A finished baseline with no policy has played all of its recording."""
    baseline = ledger.manifest.baseline
    return (
        not ledger.manifest.enforces(baseline, pair.case.benchmark)
        and not ledger.pairs[pair.key].runs[baseline].is_owed
    )


def _is_edited(config: BenchmarkConfig, key: str, path: Path) -> bool:
    """Comments and layout do not count."""
    try:
        now = config.model_copy(update={"contents": {**config.contents, key: read_text(path)}})
        return (now.identity(), now.parts()) != (config.identity(), config.parts())
    except InputError:
        return True
