"""`pairbench cases`: each case once a trial, with a sweep's loop, retries and budget, and nothing stored."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from joblib import Parallel, delayed

from pairbench.adapters.cases.benchmark import Cases
from pairbench.adapters.cases.checking import mismatch
from pairbench.analysis.cases.results import AGENT_ERROR, FAILED_CHECK, CaseResult, Trial
from pairbench.inputs.errors import InputError, unknown
from pairbench.inputs.settings import as_path
from pairbench.records.keys import Pair
from pairbench.records.masking import Secrets
from pairbench.records.outcomes import Detail, ModelKind, Outcome, PathFailure
from pairbench.records.roles import agent_role
from pairbench.records.rows import Attempt
from pairbench.records.turns import calls_of
from pairbench.runner.config.compose import SHIPPED
from pairbench.runner.config.document import COMMAND_LINE, Document
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.config.roles import Model, nested_key, split_off
from pairbench.runner.episode.pair import run_pair
from pairbench.runner.models.pool import ModelPool
from pairbench.runner.models.stop import Stop, Stopped
from pairbench.runner.planning.owed import OwedPair
from pairbench.runner.planning.plan import make_plan

EXAMPLE = SHIPPED / "support" / "cases.yaml"
_EXAMPLE_FILES = {
    "tools": "pairbench.experiments.support.shop:Shop",
    "system_prompt": "prompt.txt",
    "catalogue": "catalogue.yaml",
}
_OF_BENCHMARK = ("tools", "system_prompt", "catalogue", "max_steps", "tasks", "suites")
_OF_EXPERIMENT = ("judge", "trials", "workers", "retries", "max_cost_usd")
_OUTPUTS = ("junit", "json")
_CONDITION, _MODEL = "C0", "model"
_KEYS = (_MODEL, *_OUTPUTS, *_OF_BENCHMARK, *_OF_EXPERIMENT)


class Outputs(NamedTuple):
    junit: Path | None
    json: Path | None


class CaseRun:
    """`arguments` are `key=value`, and `outputs` can stand for two. All is checked here, before any model is called."""

    def __init__(self, file: str | Path, arguments: Sequence[str] = (), **outputs: Path | None) -> None:
        path = Path(file).expanduser()
        path = EXAMPLE if str(file) == EXAMPLE.parent.name and not path.is_file() else path
        document = Document(COMMAND_LINE)
        if path.resolve() == EXAMPLE.resolve():
            document.merge(_EXAMPLE_FILES, COMMAND_LINE, EXAMPLE.parent)
        for argument in arguments:
            document.override(argument, {})
        given = document.values
        for key in given.keys() - _KEYS:
            raise InputError(unknown("key", key, _KEYS))
        for key, example in (("model", "model.litellm=gpt-4.1"), ("tools", "tools=tools.json")):
            if key not in given:
                raise InputError(f"name the {key}, as in {example}")
        Model.parse(split_off(given[_MODEL], nested_key(given[_MODEL]))[0], document.place, [_MODEL])
        for key in filter(outputs.get, given):
            raise InputError(f"give --{key} or {key}=, not both")
        self.outputs = Outputs(*(as_path(outputs.get(key) or given.get(key)) for key in _OUTPUTS))
        document.values = {
            "name": "cases",
            "benchmarks": {
                "cases": {"file": str(path), **{key: given[key] for key in _OF_BENCHMARK if key in given}}
            },
            "models": {_MODEL: given[_MODEL]},
            "conditions": {_CONDITION: {"policy": None}},
            **{key: given[key] for key in _OF_EXPERIMENT if key in given},
        }
        with _in_its_own_keys():
            self.plan = make_plan(Experiment.checked(document, {}, None))
        benchmark = self.plan.components.benchmarks["cases"]
        assert isinstance(benchmark, Cases)
        self.benchmark = benchmark
        self.is_scripted = self.plan.components.sources[_MODEL].kind is ModelKind.SCRIPTED
        self._check_outputs()

    def _check_outputs(self) -> None:
        config = self.benchmark.config
        taken = {Path(getattr(config, key)).resolve(): key for key in config.contents}
        for key, path in self.outputs._asdict().items():
            if path is None:
                continue
            if not isinstance(path, Path) or path.is_dir():
                raise InputError(
                    f"{key}: name a file to write, as in {key}=results.{key.replace('junit', 'xml')}"
                )
            if (other := taken.setdefault(path.resolve(), key)) != key:
                raise InputError(f"{key}: {path} is also given as `{other}`, and would be overwritten")

    def run(self, stop: Stop | None = None, warn: Callable[[str], None] = lambda _: None) -> list[CaseResult]:
        """In the file's order. A trial that a stop kept from finishing is an error."""
        components, stop = self.plan.components, stop or Stop()
        pool = ModelPool(components, stop, lambda _: None, warn=warn)
        with _in_its_own_keys():
            pool.check_prices(pool.endpoints)

        def trial(pair: Pair) -> Trial:
            try:
                with suppress(Stopped):
                    (attempt,) = run_pair(components, OwedPair(pair, (_CONDITION,)), pool)
                    return self._trial(attempt)
            except InputError as error:
                stop.fail(error)
            return Trial(error=f"not run: {stop.reason}")

        pairs, trials = list(self.plan.pairs), defaultdict(list)
        done = Parallel(components.experiment.config.workers, backend="threading", batch_size=1)(
            map(delayed(trial), pairs)
        )
        if stop.error:
            raise stop.error
        for pair, found in zip(pairs, done, strict=True):
            trials[pair.case.task_id].append(found)
        cases = self.benchmark.file.cases.values()
        return [CaseResult(case.id, case.kind, trials[case.id]) for case in cases if case.id in trials]

    def _trial(self, attempt: Attempt) -> Trial:
        row, tape = attempt.row, attempt.transcript.tape if attempt.transcript else ()
        case = self.benchmark.file.cases[row.task_id]
        secrets = Secrets([attempt, case.key.calls])
        if row.outcome is Outcome.EVALUATOR_ERROR or not row.outcome.is_result:
            return Trial(error=secrets.mask(row.error) or row.outcome)
        found = mismatch(case, [turn.calls for turn in tape if turn.calls], self.benchmark.tools)
        failure: str | None
        failure, told = found or (None, "")
        if case.check and not found and row.outcome is not Outcome.SUCCESS:
            failure, told = FAILED_CHECK, f"{case.check} is false"
        fault, forbidden = tape[-1].fault if tape else None, failure is PathFailure.FORBIDDEN_TOOL
        if crashed := str(fault) == AGENT_ERROR:
            crash = f"the agent failed: {tape[-1].content}"
            told = f"{told}; then {crash}" if forbidden else crash
            tape = tape[:-1]
        elif fault and not forbidden:
            failure = (
                PathFailure.WRONG_ARGUMENTS if fault is Detail.MALFORMED_CALL else PathFailure.NOT_CALLED
            )
            told = f"the model gave no usable reply ({fault})"
        said = next(filter(None, ((turn.content or "").strip() for turn in reversed(tape))), "")
        kind = AGENT_ERROR if crashed and not forbidden else failure
        return secrets.mask(Trial(row, kind, told, said=said, calls=calls_of(tape)))


@contextmanager
def _in_its_own_keys() -> Iterator[None]:
    """An error names the keys that the user typed, not those of the experiment that they become."""
    try:
        yield
    except InputError as error:
        message = re.sub(rf"^{COMMAND_LINE}: benchmarks\.cases(: |\.)", "", str(error))
        raise InputError(message.replace(agent_role(_MODEL), _MODEL)) from None
