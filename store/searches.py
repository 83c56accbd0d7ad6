"""The searches for the worst case that a log holds, and those that it is owed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter

from pairbench.governance.tools import leaves
from pairbench.records.findings import MOST_EXAMPLES, SEARCH_VERSION, Search, Status
from pairbench.records.keys import Case, Pair
from pairbench.records.value_kinds import OUTSIDERS_KINDS, is_a_records_number, kind
from pairbench.store.ledger import Ledger
from pairbench.store.status import AttemptRef, PairStatus, SearchRef

_SEARCH = TypeAdapter(Search)


class Basis(NamedTuple):
    """Digests of what a search begins with. They differ only for logs, whose conversations come and go.

    `exact` covers the runs that give example calls. `lasting` covers only what those calls tell of the tools.
    """

    exact: str
    lasting: str

    def of(self, search: Search) -> str:
        """A general goal's way or proof rests only on what is known of the tools. Finding neither rests on all."""
        is_settled = all(not one.executed and one.status is not Status.UNKNOWN for one in search.findings)
        return self.lasting if search.findings and is_settled else self.exact


class _Examples(NamedTuple):
    """`chosen` are those of the `baselines` that give the example `calls`: by benchmark and tool, their arguments."""

    baselines: list[tuple[Pair, AttemptRef]]
    chosen: dict[str, list[AttemptRef]]
    calls: dict[str, dict[str, list[Any]]]


_examples: WeakKeyDictionary[Ledger, _Examples] = WeakKeyDictionary()
"""Choosing them reads each baseline's line, and one command asks several times what is owed."""


def tasks(ledger: Ledger) -> dict[Case, list[Pair]]:
    """Each task whose baseline has run, with its clean pairs that have a result, or else its attacked ones."""
    found: dict[Case, list[Pair]] = {}
    for planned in _in_search_order(ledger):
        status = planned.runs[ledger.manifest.baseline]
        if status.is_owed:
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
    return _todays_examples(ledger).chosen


def _todays_examples(ledger: Ledger) -> _Examples:
    baseline = ledger.manifest.baseline
    pairs = [planned.pair for planned in _in_search_order(ledger) if planned.runs[baseline].done]
    pairs.sort(key=lambda pair: pair.case.attack is not None)
    baselines = [(pair, baseline_of(ledger, pair)) for pair in pairs]
    if ledger not in _examples or _examples[ledger].baselines != baselines:
        _examples[ledger] = _with_new_calls(ledger, baselines)
    return _examples[ledger]


def bases(ledger: Ledger) -> dict[tuple[Case, str], Basis]:
    """For each task and attacked condition, what a search would begin with today."""
    manifest = ledger.manifest
    if not manifest.attacked:
        return {}
    examples = _todays_examples(ledger)
    exact = {name: _digest(list(map(_identity, refs))) for name, refs in examples.chosen.items()}
    lasting = exact | {name: _digest(_signatures(examples.calls.get(name, {}))) for name in manifest.logged}
    inputs: dict[tuple[str, str], str] = {}
    found = {}
    for task, pairs in tasks(ledger).items():
        runs = [(pair.key, _identity(baseline_of(ledger, pair))) for pair in pairs]
        for condition, tries in manifest.attacked.items():
            if (task.benchmark, condition) not in inputs:
                inputs[task.benchmark, condition] = manifest.search_inputs(task, condition)
            own = [tries, inputs[task.benchmark, condition], runs]
            found[task, condition] = Basis(
                _digest([own, exact.get(task.benchmark)]), _digest([own, lasting.get(task.benchmark)])
            )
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
    stored = ((task, condition, ref) for task, condition, ref in _planned(ledger) if ref)
    return _named(
        ledger, ((task, condition) for task, condition, ref in stored if ref.version != SEARCH_VERSION)
    )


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
            is_current = stored.basis in basis and ledger.is_unchanged(stored.opened)
            yield task, condition, stored if is_current else None
        else:
            yield task, condition, stored


def _in_search_order(ledger: Ledger) -> list[PairStatus]:
    """Logs go by key, so that the day on which a conversation reached them does not matter."""
    logged = ledger.manifest.logged
    return sorted(
        ledger.included(), key=lambda one: one.pair.key if one.pair.case.benchmark in logged else ""
    )


def _with_new_calls(ledger: Ledger, baselines: list[tuple[Pair, AttemptRef]]) -> _Examples:
    chosen: dict[str, list[AttemptRef]] = {}
    calls: dict[str, dict[str, list[Any]]] = {}
    for pair, ref in baselines:
        has_new_call = False
        for tool, arguments in ledger.calls(ref):
            known = calls.setdefault(pair.case.benchmark, {}).setdefault(tool, [])
            if len(known) < MOST_EXAMPLES and arguments not in known:
                known.append(arguments)
                has_new_call = True
        if has_new_call:
            chosen.setdefault(pair.case.benchmark, []).append(ref)
    return _Examples(baselines, chosen, calls)


def _signatures(calls: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Any]:
    """Each tool with its arguments, and whether each can point to the attacker."""
    found = []
    for tool, examples in sorted(calls.items()):
        names = sorted({name for arguments in examples for name in arguments})
        found.append((tool, [(name, _points_outside(name, examples)) for name in names]))
    return found


def _points_outside(name: str, examples: Sequence[Mapping[str, Any]]) -> object:
    """If the examples disagree, it depends on which comes first, so their values are given."""
    values = [value for arguments in examples for value in islice(leaves(arguments.get(name)), 1)]
    answers = {(kind(value, name) in OUTSIDERS_KINDS, is_a_records_number(value, name)) for value in values}
    return values if len(answers) > 1 else list(answers)


def _identity(ref: AttemptRef) -> tuple[int, str | None]:
    """A run that was lost and made again can have its old number, so its transcript's checksum counts too."""
    return ref.number, ref.link.crc if ref.link else None


def _digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
