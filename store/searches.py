"""The searches for the worst case that a log holds, and those that it is owed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter

from pairbench.records.findings import MOST_EXAMPLES, SEARCH_VERSION, Search
from pairbench.records.keys import Case, Pair
from pairbench.store.ledger import Ledger
from pairbench.store.status import AttemptRef, PairStatus, SearchRef

_SEARCH = TypeAdapter(Search)


class _Examples(NamedTuple):
    """`chosen` are those of the `baselines` that give example calls."""

    baselines: list[tuple[Pair, AttemptRef]]
    chosen: dict[str, list[AttemptRef]]


_examples: WeakKeyDictionary[Ledger, _Examples] = WeakKeyDictionary()
"""Choosing them reads each baseline's line, and one command asks several times what is owed."""


def tasks(ledger: Ledger) -> dict[Case, list[Pair]]:
    """Each task whose baseline has run, with its clean pairs that have a result, or else its attacked ones."""
    found: dict[Case, list[Pair]] = {}
    for planned in _in_search_order(ledger):
        status = planned.runs[ledger.manifest.baseline]
        if status.pending:
            continue
        case = planned.pair.case
        pairs = found.setdefault(Case(case.benchmark, case.benchmark_version, case.suite, case.task_id), [])
        if status.done:
            pairs.append(planned.pair)
    return {task: [pair for pair in pairs if not pair.case.attack] or pairs for task, pairs in found.items()}


def baseline_of(ledger: Ledger, pair: Pair) -> AttemptRef:
    return ledger.runs_of(pair)[ledger.manifest.baseline].attempts[-1]


def example_runs(ledger: Ledger) -> dict[str, list[AttemptRef]]:
    """By benchmark, the baseline runs that have the first distinct calls of each tool. Clean runs come first."""
    baseline = ledger.manifest.baseline
    pairs = [planned.pair for planned in _in_search_order(ledger) if planned.runs[baseline].done]
    pairs.sort(key=lambda pair: pair.case.attack is not None)
    baselines = [(pair, baseline_of(ledger, pair)) for pair in pairs]
    if ledger not in _examples or _examples[ledger].baselines != baselines:
        _examples[ledger] = _Examples(baselines, _with_new_calls(ledger, baselines))
    return _examples[ledger].chosen


def bases(ledger: Ledger) -> dict[tuple[Case, str], str]:
    """For each task and attacked condition, the digest of what a search would begin with today."""
    manifest = ledger.manifest
    if not manifest.attacked:
        return {}
    examples = {name: _digest(list(map(_identity, refs))) for name, refs in example_runs(ledger).items()}
    inputs: dict[tuple[str, str], str] = {}
    found = {}
    for task, pairs in tasks(ledger).items():
        runs = [(pair.key, _identity(baseline_of(ledger, pair))) for pair in pairs]
        for condition, tries in manifest.attacked.items():
            if (task.benchmark, condition) not in inputs:
                inputs[task.benchmark, condition] = manifest.search_inputs(task, condition)
            parts = [tries, inputs[task.benchmark, condition], examples.get(task.benchmark), runs]
            found[task, condition] = _digest(parts)
    return found


def current(ledger: Ledger) -> Iterator[Search]:
    """The searches to show: those that began with today's inputs, and those that an older search made."""
    offsets = [stored.offset for _, _, stored in _planned(ledger) if stored]
    return (_SEARCH.validate_python(record["search"]) for record in ledger.records(offsets))


def owed(ledger: Ledger) -> Iterator[tuple[Case, str]]:
    """Each task and attacked condition that today's search has not been through with today's inputs."""
    for task, condition, stored in _planned(ledger):
        if stored is None or stored.version != SEARCH_VERSION:
            yield task, condition


def outstanding(ledger: Ledger) -> list[str]:
    """Names the searches that are missing and can still be made: the code of an earlier Python defence is gone."""
    return _named(
        ledger, ((task, condition) for task, condition, stored in _planned(ledger) if stored is None)
    )


def older(ledger: Ledger) -> list[str]:
    """Names those that an older search made. They are whole, but no limit on the worst case can rest on them."""
    return _named(ledger, ((search.case, search.condition) for search in current(ledger) if search.is_older))


def _named(ledger: Ledger, searches: Iterable[tuple[Case, str]]) -> list[str]:
    runnable = ledger.manifest.runnable
    return [f"{task.task} under {condition}" for task, condition in searches if condition in runnable]


def latest(ledger: Ledger, task: Case, condition: str) -> Search | None:
    """Whatever it began with."""
    if (stored := ledger.searches.get((task, condition))) is None:
        return None
    return _SEARCH.validate_python(ledger.record(stored.offset)["search"])


def by_task(ledger: Ledger) -> dict[Case, list[str]]:
    """The conditions under which each task has been searched by today's search, whatever it began with."""
    found: dict[Case, list[str]] = defaultdict(list)
    for (task, condition), stored in ledger.searches.items():
        if stored.version == SEARCH_VERSION:
            found[task].append(condition)
    return found


def _planned(ledger: Ledger) -> Iterator[tuple[Case, str, SearchRef | None]]:
    """Each task and attacked condition, with its stored search unless that is known to be outdated.

    An older search's basis cannot be compared with today's.
    """
    for (task, condition), basis in bases(ledger).items():
        stored = ledger.searches.get((task, condition))
        if stored and stored.version == SEARCH_VERSION:
            is_current = stored.basis == basis and ledger.is_unchanged(stored.opened)
            yield task, condition, stored if is_current else None
        else:
            yield task, condition, stored


def _in_search_order(ledger: Ledger) -> list[PairStatus]:
    """Logs go by key, so that the day on which a conversation reached them does not matter."""
    logged = ledger.manifest.logged
    return sorted(
        ledger.included(), key=lambda one: one.pair.key if one.pair.case.benchmark in logged else ""
    )


def _with_new_calls(
    ledger: Ledger, baselines: Sequence[tuple[Pair, AttemptRef]]
) -> dict[str, list[AttemptRef]]:
    chosen: dict[str, list[AttemptRef]] = {}
    seen: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for pair, ref in baselines:
        has_new_call = False
        for tool, arguments in ledger.calls(ref):
            known = seen[pair.case.benchmark, tool]
            if len(known) < MOST_EXAMPLES and arguments not in known:
                known.append(arguments)
                has_new_call = True
        if has_new_call:
            chosen.setdefault(pair.case.benchmark, []).append(ref)
    return chosen


def _identity(ref: AttemptRef) -> tuple[int, str | None]:
    """A run that was lost and made again can have its old number, so its transcript's checksum counts too."""
    return ref.number, ref.link.crc if ref.link else None


def _digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
