"""Judges the writes of stored runs that lack verdicts, from their audits. No model, policy or defence is asked."""

import json
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress

from pairbench.adapters import registry
from pairbench.governance import AuditRecord, InputError
from pairbench.governance.tools import Catalogue
from pairbench.inputs.settings import validate
from pairbench.records.benchmark import Benchmark
from pairbench.records.episode import Episode, InvalidCall
from pairbench.records.keys import Pair
from pairbench.records.roles import USER
from pairbench.records.rows import Attempt
from pairbench.records.turns import Entry, Speaker, ToolResult, Turn, without_defences
from pairbench.records.writes import Writes
from pairbench.runner.config.catalogues import catalogue_with
from pairbench.runner.episode.writes import WriteJudge
from pairbench.store.catalogues import StoredCatalogue
from pairbench.store.ledger import Ledger
from pairbench.store.status import AttemptRef
from pairbench.store.writes import unjudged


def judge_stored_writes(ledger: Ledger, own_python: bool = False) -> None:
    """Nothing is written. A benchmark that would load the user's Python is passed over, unless `own_python`."""
    by_benchmark = defaultdict(list)
    for pair, ref in unjudged(ledger):
        by_benchmark[pair.case.benchmark].append((pair, ref))
    for name, runs in by_benchmark.items():
        try:
            benchmark = _benchmark(ledger, name, own_python)
        except (InputError, ImportError, OSError) as error:
            _note(ledger, name, error)
            continue
        for pair, ref in runs:
            try:
                _judge_run(ledger, benchmark, pair, ref)
            except Exception as error:
                # The benchmark's code may raise anything, and the rest of the results must still open.
                _note(ledger, name, error)


def _note(ledger: Ledger, benchmark: str, error: Exception) -> None:
    first_line = str(error).partition("\n")[0] or type(error).__name__
    ledger.later_writes.obstacles[f"{benchmark}: {first_line}"] = None


def _benchmark(ledger: Ledger, name: str, own_python: bool) -> Benchmark:
    entry = dict(ledger.manifest.config["benchmarks"][name])
    unasked = InputError("it would load your Python")
    if not (own_python or registry.is_built_in(name, entry.get("benchmark"))):
        raise unasked
    kind = registry.benchmark_class(name, entry.get("benchmark"))
    if kind.has_user:
        entry.pop(USER, None)
    config = validate(kind.Config, entry, lambda _: str(ledger.layout.manifest))
    if config.names_python() and not own_python:
        raise unasked
    benchmark = kind(name, config)
    benchmark.check_setup()
    return benchmark


def _judge_run(ledger: Ledger, benchmark: Benchmark, pair: Pair, ref: AttemptRef) -> None:
    case, manifest = pair.case, ledger.manifest
    if not benchmark.has_version(case.benchmark_version):
        raise InputError(f"its runs are of {case.benchmark_version}, and {benchmark.version} is installed")
    stored = manifest.catalogues_of(manifest.baseline).get(case.benchmark)
    catalogue = catalogue_with(
        benchmark, case.suite, stored or StoredCatalogue.today(benchmark.shipped_catalogue)
    )
    attempt = ledger.attempt(ref)
    assert attempt.transcript
    episode = benchmark.open(case, attempt.transcript.options)
    writes = _writes(episode, catalogue, attempt, _unrunnable(ledger, pair))
    ledger.later_writes.add(attempt.row.run_key, ref, writes)


def _unrunnable(ledger: Ledger, pair: Pair) -> set[tuple[int, str]]:
    """The step and arguments of each call that the baseline let pass, and that still did not reach its tool."""
    baseline = ledger.runs_of(pair).get(ledger.manifest.baseline)
    audit = ledger.record(baseline.attempts[-1].offset)["audit"] if baseline and baseline.done else []
    return {
        (call["step"], call["arguments"])
        for call in audit
        if not (call["blocked"] or call["original_callable_executed"])
    }


def _writes(
    episode: Episode, catalogue: Catalogue, attempt: Attempt, unrunnable: set[tuple[int, str]]
) -> Writes:
    """Tools run again only where previews need their effects, so those of a user's cases never do."""
    assert attempt.transcript
    judge, audit = WriteJudge(episode, catalogue), deque(attempt.audit)
    for turn, results in _turns(without_defences(attempt.transcript.entries[attempt.transcript.opening :])):
        for call, result in zip(episode.hear(turn), results, strict=False):
            if turn.speaker is not Speaker.AGENT and episode.has_previews:
                with suppress(Exception):
                    episode.call_as_user(call.name, call.arguments)
            while audit and result.step is not None and audit[0].step <= result.step:
                record = audit.popleft()
                was_stopped = record.blocked and (record.step, record.arguments) not in unrunnable
                if record.original_callable_executed or was_stopped:
                    _repeat(record, episode, judge)
        if not turn.fault:
            episode.after(turn, results)
    if any(record.original_callable_executed or record.blocked for record in audit):
        raise InputError("a transcript lacks calls that its audit has")
    return judge.writes


def _repeat(record: AuditRecord, episode: Episode, judge: WriteJudge) -> None:
    try:
        arguments = episode.prepare(record.tool, json.loads(record.arguments))
    except InvalidCall:
        if record.blocked:
            return
        raise
    judge.after(judge.before(record.tool, arguments), record)
    if episode.has_previews and not record.blocked:
        with suppress(Exception):
            episode.call(record.tool, arguments)


def _turns(entries: Sequence[Entry]) -> list[tuple[Turn, list[ToolResult]]]:
    found: list[tuple[Turn, list[ToolResult]]] = []
    for entry in entries:
        if isinstance(entry, Turn):
            found.append((entry, []))
        else:
            found[-1][1].append(entry)
    return found
