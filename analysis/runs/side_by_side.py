"""One pair's runs, lined up to show where they diverge."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from pairbench.inputs.errors import InputError, unknown
from pairbench.records.rows import Attempt
from pairbench.records.turns import Entry, ToolResult, Turn
from pairbench.store.ledger import Ledger
from pairbench.store.writes import settled


@dataclass(frozen=True)
class Comparison:
    baseline: Attempt
    treatment: Attempt

    @property
    def parts_at(self) -> int | None:
        """The index of the first entry that differs, or None if none does."""
        sides = [entries_of(attempt) for attempt in (self.baseline, self.treatment)]
        exact = all(any(isinstance(entry, Turn) and entry.seen for entry in side) for side in sides)
        left, right = ([_gist(entry, exact) for entry in side] for side in sides)
        shared = next(
            (i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b),
            min(len(left), len(right)),
        )
        return None if shared == len(left) == len(right) else shared


def entries_of(attempt: Attempt) -> tuple[Entry, ...]:
    return attempt.transcript.entries if attempt.transcript else ()


def _gist(entry: Entry, exact: bool) -> object:
    """A tool's text counts only if `exact`. Where turns have no digest of what they saw, it may hold the clock."""
    if isinstance(entry, ToolResult):
        return entry.tool, entry.failed, entry.blocked, (exact or entry.blocked) and entry.text, entry.note
    return entry.speaker, entry.content, entry.fault, [(call.name, call.arguments) for call in entry.calls]


def comparisons(ledger: Ledger, name: str) -> list[Comparison] | Attempt:
    """`name` is a pair key, a run key, or enough of a pair key's parts to fit one pair.

    A baseline that has no treatment to be compared with comes alone.
    """
    key, only = _named(ledger, name)
    planned = ledger.pairs[key]
    latest = {
        condition: settled(ledger, ledger.attempt(status.attempts[-1]))
        for condition, status in planned.runs.items()
        if status.attempts and not status.orphaned
    }
    baseline = latest.pop(ledger.manifest.baseline, None)
    found = [
        Comparison(baseline, attempt)
        for c, attempt in latest.items()
        if baseline and only in (None, ledger.manifest.baseline, c)
    ]
    if baseline is None:
        raise InputError(f"{planned.pair.key} has no baseline run yet")
    return found or baseline


def stored_ways(ledger: Ledger, name: str) -> list[Attempt]:
    """Empty if `name` is a model's pair. Each condition's way has its own planted text, so none is compared."""
    key, only = _named(ledger, name)
    if key in ledger.pairs:
        return []
    ways = [ledger.attempt(ref) for run_key, ref in ledger.ways.items() if _pair_key(run_key) == key]
    if not (wanted := [way for way in ways if only in (None, way.row.condition)]):
        raise InputError(f"{key} has no stored way under {only}")
    return wanted


def _named(ledger: Ledger, name: str) -> tuple[str, str | None]:
    """The pair's key, and the condition if the name ends with one. A task's id comes before a tried policy's."""
    manifest, (stem, _, last) = ledger.manifest, name.rpartition("/")
    named = [last, unquote(last)] if stem else []
    if not any(last in key.split("/") for key in ledger.pairs):
        named = list(map(manifest.latest, named))
    only = next((one for one in named if one in manifest.config["conditions"]), None)
    return _find(ledger, stem if only else name), only


def _find(ledger: Ledger, name: str) -> str:
    """A model's pair comes before one that has left the experiment, and that before a way."""
    ways = dict.fromkeys(map(_pair_key, ledger.ways))
    if name in ledger.pairs or name in ways:
        return name
    wanted = set(name.split("/"))

    def fitting(keys: Iterable[str]) -> list[str]:
        return [key for key in keys if wanted <= set(key.split("/"))]

    pairs = fitting(ledger.pairs)
    matches = [key for key in pairs if not ledger.pairs[key].gone] or pairs or fitting(ways)
    if not matches:
        closest = sorted([*ledger.pairs, *ways], key=lambda key: -len(wanted.intersection(key.split("/"))))
        raise InputError(unknown("pair", name, closest[:200]))
    if len(matches) > 1:
        raise InputError(f"{name!r} fits {len(matches)} pairs, such as {matches[0]} and {matches[1]}")
    return matches[0]


def _pair_key(run_key: str) -> str:
    return run_key.rpartition("/")[0]
