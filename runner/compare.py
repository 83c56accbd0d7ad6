"""Stores arms of any experiments as the conditions of a new one, so that the one analysis compares them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from pairbench.adapters.result_files import file_of
from pairbench.analysis.formats import listed
from pairbench.analysis.pairs import UNNAMED
from pairbench.analysis.verify.changed_files import changes_in, files_of_arm
from pairbench.analysis.verify.gates import PLAN_LOST, quality_gates
from pairbench.inputs.display import unbroken
from pairbench.inputs.errors import InputError
from pairbench.inputs.watched_files import EXPERIMENT, WatchedFile
from pairbench.records.keys import Pair
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt
from pairbench.runner.episode.stored_writes import judge_stored_writes
from pairbench.store.imports.arms import ARMS, Arm
from pairbench.store.inputs import Input, catalogue_key
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.log import Log, locked, new_log
from pairbench.store.losses import config_to_replace
from pairbench.store.manifest import Manifest, StoredArm
from pairbench.store.results import Results
from pairbench.store.upgrade import is_same_recording

_CHUNK = 500
_LOG_FILE = re.compile(r"\.(jsonl?|ndjson|log|txt)\b", re.IGNORECASE)


def store_comparison(layout: Layout, arms: Sequence[Arm], allow_versions: bool) -> Ledger:
    """The first arm is the baseline. An earlier comparison of this name is replaced, but for its verdicts."""
    _check_replaceable(layout)
    for ledger, source in {arm.ledger: arm.source for arm in arms}.items():
        _check_integrity(ledger, source)
    pairs = _shared_pairs(arms, allow_versions)
    for arm in arms:
        judge_stored_writes(arm.ledger)
    with locked(layout):
        # A sweep may have taken the name while the sources were read.
        _check_replaceable(layout)
        with new_log(layout) as log:
            log.declare(_manifest(layout, arms, pairs))
            for number, arm in enumerate(arms, 1):
                _write(log, str(number), arm, arms[0], pairs)
        return Ledger(layout)


def outdated_arms(comparison: Ledger) -> Iterator[str]:
    """A warning for each arm whose files have changed. It is no error, since earlier runs are compared on purpose."""
    manifest, root = comparison.manifest, comparison.layout.root.resolve()
    for name in manifest.arms:
        if changes := changes_in(manifest.watched[f"conditions.{name}"], root):
            yield f"{name} was run on earlier inputs: {listed(changes, 3)}"


def _check_replaceable(layout: Layout) -> None:
    if (stored := config_to_replace(layout)) and not stored.arms:
        raise InputError(
            f"{layout.name} is an experiment with runs of its own; give the comparison a new name"
        )


def _check_integrity(ledger: Ledger, source: str) -> None:
    if ledger.plan_lost or ledger.config_lost:
        raise InputError(f"{source} may lack runs that would change the comparison: {PLAN_LOST}")
    for gate in quality_gates(Results.of(ledger)):
        if gate.of_integrity and not gate.passed:
            raise InputError(
                f"{source} fails the gate '{gate.name}', so its runs cannot be trusted: "
                f"{gate.offenders[0]}. {gate.advice}".rstrip()
            )


def _shared_pairs(arms: Sequence[Arm], allow_versions: bool) -> dict[str, Pair]:
    """Those that every arm has finished. One that an arm left out stays, so that verdicts still allow for it."""
    keys = [key for key in arms[0].runs if all(key in a.runs and not a.runs[key][1].is_owed for a in arms)]
    if not any(all(arm.runs[key][1].done for arm in arms) for key in keys):
        raise InputError("the arms share no finished task, attack and trial:" + "".join(map(_extent, arms)))
    pairs = {}
    for key in keys:
        first, versions = arms[0].runs[key][0], [arm.runs[key][0].case.benchmark_version for arm in arms]
        case = first.case
        _check_same_conversation(arms, key)
        if len(set(versions)) > 1:
            versions = [name or UNNAMED for name in versions]
            if not allow_versions:
                each = ", ".join(f"{arm.name} has {name}" for arm, name in zip(arms, versions, strict=True))
                raise InputError(
                    f"the arms ran different versions of {case.benchmark}: {each}. A task or its check may "
                    "differ between them. To compare them anyway, give --allow-versions"
                )
            # No table pools versions, so the runs of a pair need the same one.
            case = replace(case, benchmark_version=" vs ".join(dict.fromkeys(versions)))
        pairs[key] = Pair(case, ARMS, first.trial)
    return pairs


def _check_same_conversation(arms: Sequence[Arm], key: str) -> None:
    """A place in a file pairs only a conversation with itself. Two fingerprints agree if one starts the other."""
    pairs = [(arm, arm.runs[key][0]) for arm in arms]
    if (case := pairs[0][1].case).benchmark not in arms[0].ledger.manifest.logged:
        return
    prints = sorted(arm.ledger.pairs[pair.key].fingerprint or "" for arm, pair in pairs)
    is_same = all(is_same_recording(one, prints[-1]) for one in prints)
    if is_same or not any(_is_place(case.task_id, arm) for arm in arms):
        return
    raise InputError(
        f"the arms have different conversations at {unbroken(case.task_id)}, and a place in a file does not pair them. "
        "Give each conversation an `id`, the same in every arm for the same task"
    )


def _is_place(name: str, arm: Arm) -> bool:
    """Whether the conversation was named after its file, which may be gone by now."""
    logs = Path(arm.ledger.manifest.config["models"][arm.model].get("recorded") or "")
    file = file_of(name).rpartition("@")[2]
    return bool(_LOG_FILE.search(file)) or file == logs.name or os.path.isfile(logs / file)


def _extent(arm: Arm) -> str:
    done = [pair.key for pair, status in arm.runs.values() if status.done]
    return f"\n  {arm.name} has {len(done):,}" + (f", such as {unbroken(done[0])}" if done else "")


def _manifest(layout: Layout, arms: Sequence[Arm], pairs: dict[str, Pair]) -> Manifest:
    benchmarks = list(dict.fromkeys(pair.case.benchmark for pair in pairs.values()))
    sources = {arm.name: arm.ledger.manifest for arm in arms}
    notices = (
        replace(notice, model=notice.model and arm.name)
        for arm in arms
        for notice in arm.ledger.manifest.notices
        if notice.model in (None, arm.model)
        if notice.benchmark in (None, *benchmarks) or notice.kind is NoticeKind.UNREADABLE
    )
    catalogues = {
        catalogue_key(arm.name, benchmark): catalogue
        for arm in arms
        for benchmark, catalogue in sources[arm.name].catalogues_of(arm.condition).items()
    }
    return Manifest(
        name=layout.name,
        seed=arms[0].ledger.manifest.seed,
        config={
            "baseline": arms[0].name,
            "pairing": None,
            "benchmarks": {benchmark: {} for benchmark in benchmarks},
            "models": {ARMS: {}},
            "conditions": {arm.name: sources[arm.name].config["conditions"][arm.condition] for arm in arms},
        },
        policies={
            arm.name: {
                b: p for b, p in sources[arm.name].policies.get(arm.condition, {}).items() if b in benchmarks
            }
            for arm in arms
        },
        catalogues={catalogue.digest: catalogue for catalogue in catalogues.values()},
        inputs={key: Input(settings=catalogue.digest) for key, catalogue in catalogues.items()},
        packages={"pairbench": version("pairbench")},
        watched=_watched(arms, benchmarks, layout.root.resolve()),
        notices=list(dict.fromkeys(notices)),
        imported=all(source.imported for source in sources.values()),
        note=" ".join(dict.fromkeys(source.note for source in sources.values() if source.note)) or None,
        arms={arm.name: _stored(arm, arms, pairs, benchmarks) for arm in arms},
        log_benchmarks=[b for b in benchmarks if any(b in source.logged for source in sources.values())],
        call_benchmarks=[
            b for b in benchmarks if any(b in source.testing_calls for source in sources.values())
        ],
    )


def _watched(arms: Sequence[Arm], benchmarks: list[str], root: Path) -> dict[str, list[WatchedFile]]:
    """Each arm keeps the digests that its runs were made from, so a later `run` of its source cannot renew them."""
    watched: dict[str, list[WatchedFile]] = {}
    if all(EXPERIMENT in arm.ledger.manifest.watched for arm in arms[1:]):
        watched[EXPERIMENT] = []
    for arm in arms:
        files = files_of_arm(arm.ledger, arm.model, arm.condition, benchmarks)
        watched[f"conditions.{arm.name}"] = [
            file.moved(arm.ledger.layout.root.resolve(), root) for file in files
        ]
    return watched


def _stored(arm: Arm, arms: Sequence[Arm], pairs: dict[str, Pair], benchmarks: list[str]) -> StoredArm:
    source, baseline = arm.ledger.manifest, arms[0]
    cases = [arm.runs[key][0].case for key in pairs]
    roles = [
        *(f"models.{arm.model}{nested}" for nested in ("", ".then", ".model")),
        *(f"benchmarks.{b}.user" for b in benchmarks),
    ]
    others = [(pair.key, status) for key, (pair, status) in arm.runs.items() if key not in pairs]
    in_no_arm = [
        pair.key
        for pair in arm.pairs_without_a_run()
        if not any(replace(pair, model=ARMS).key in other.runs for other in arms)
    ]
    return StoredArm(
        source=arm.source,
        experiment=source.name,
        model=arm.model,
        condition=arm.condition,
        model_entry=source.config["models"][arm.model],
        benchmarks={name: source.config["benchmarks"][name] for name in benchmarks},
        versions={
            name: sorted({case.benchmark_version for case in cases if case.benchmark == name})
            for name in benchmarks
        },
        packages=source.packages,
        seed=source.seed,
        imported=source.imported,
        coupled=source.shares_turns(arm.condition) and arm is not baseline and arm.has_model_of(baseline),
        drift={role: list(ids) for role, ids in arm.ledger.journal.drifting().items() if role in roles},
        dropped=arm.ledger.journal.dropped_for(arm.model),
        unpaired=[key for key, status in others if not status.is_owed] + in_no_arm,
        owed=[key for key, status in others if status.is_owed],
    )


def _write(log: Log, batch: str, arm: Arm, baseline: Arm, pairs: dict[str, Pair]) -> None:
    entries = ((pair, None, [arm.name]) for pair in pairs.values())
    while planned := list(islice(entries, _CHUNK)):
        log.plan(batch, planned)
    attempts = _attempts(batch, arm, baseline, pairs)
    while chunk := list(islice(attempts, _CHUNK)):
        log.add(chunk)


def _attempts(batch: str, arm: Arm, baseline: Arm, pairs: dict[str, Pair]) -> Iterator[Attempt]:
    """Failed attempts come too, since they were paid for."""
    # What a row says of its baseline holds only if that is the baseline here too.
    same_baseline = arm.has_model_of(baseline) and baseline.condition == arm.ledger.manifest.baseline
    for key, pair in pairs.items():
        run_key = pair.run_key(arm.name)
        for ref in arm.runs[key][1].attempts:
            old = arm.ledger.attempt(ref)
            row = replace(
                old.row,
                run_key=run_key,
                pair_key=key,
                benchmark_version=pair.case.benchmark_version,
                model=ARMS,
                condition=arm.name,
                batch=batch,
                baseline_attempt=old.row.baseline_attempt if same_baseline else None,
                # A saving on the turns of a baseline that is not compared is none here.
                saved_usd=old.row.saved_usd if same_baseline or not old.row.baseline_attempt else 0.0,
                parted=old.row.parted if same_baseline or old.row.outcome is Outcome.LEFT_OUT else None,
            )
            audit = tuple(replace(call, run_key=run_key, condition=arm.name) for call in old.audit)
            yield replace(old, row=row, audit=audit)
