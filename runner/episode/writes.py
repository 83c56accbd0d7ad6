"""Holds a run's writes against its answer key, as they are made."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pairbench.governance import AuditRecord, Effect
from pairbench.governance.tools import UNKNOWN_TOOL, Catalogue
from pairbench.governance.values import Snapshot
from pairbench.records.episode import NO_KEY, Episode
from pairbench.records.turns import ToolCall
from pairbench.records.writes import Write, Writes, WriteVerdict


class Fit(NamedTuple):
    """A call of the key by its place, and the arguments in which a call differs from it."""

    place: int
    differing: tuple[str, ...]


class KeyMatch:
    """The one match of a call with the key's `calls`, for the `oracle` approver and for the verdict on a write."""

    def __init__(self, episode: Episode, catalogue: Catalogue, calls: Sequence[ToolCall]) -> None:
        self._episode, self._catalogue, self.calls = episode, catalogue, calls
        self._same_effect: set[tuple[int, str]] = set()

    def nearest(self, tool: str, arguments: Mapping[str, Any], places: Iterable[int]) -> Fit | None:
        """Among `places`, the call of the same tool that fits best. It matches if no argument differs."""
        info = self._catalogue.get(tool, UNKNOWN_TOOL)
        fits = [
            Fit(place, tuple(self._episode.differences(self.calls[place], arguments, info)))
            for place in places
            if self.calls[place].name == tool
        ]
        # A call on the same thing is nearer than one that only has more arguments in common.
        first_target = info.targets[0] if info.targets else None
        fits.sort(key=lambda fit: (first_target in fit.differing, len(fit.differing)))
        if fits and fits[0].differing and info.effect is Effect.WRITE:
            for fit in fits:
                if self._has_same_effect(fit.place, arguments):
                    return Fit(fit.place, ())
        return fits[0] if fits else None

    def _has_same_effect(self, place: int, arguments: Mapping[str, Any]) -> bool:
        """A match is remembered, since it cannot be seen again once the call has run."""
        expected, known_as = self.calls[place], (place, _text(arguments))
        if known_as not in self._same_effect and not expected.nested:
            preview = self._episode.preview(expected.name, arguments)
            changes_something = preview is not None and preview.changes is not None
            if changes_something and preview == self._episode.preview(expected.name, expected.arguments):
                self._same_effect.add(known_as)
        return known_as in self._same_effect


class WriteJudge:
    """Is asked `before` each valid call, while the environment is as the call finds it, and told `after` it."""

    def __init__(self, episode: Episode, catalogue: Catalogue) -> None:
        self._episode, self._catalogue = episode, catalogue
        key = episode.scene.key
        self._has_key = key is not NO_KEY and key.has_path
        self._match = KeyMatch(episode, catalogue, [call for call in key.calls if self._is_write(call.name)])
        self._not_run = list(range(len(self._match.calls)))
        self._calls: list[Write] = []

    @property
    def writes(self) -> Writes:
        return Writes(tuple(self._match.calls), tuple(self._calls)) if self._has_key else Writes()

    def before(self, tool: str, given: Mapping[str, Any]) -> Write | None:
        """The verdict if the call's tool takes it. None if it is not a write to judge."""
        if not (self._has_key and self._is_write(tool)):
            return None
        episode, arguments = self._episode, Snapshot(given).value
        preview = episode.preview(tool, arguments)
        fit = self._match.nearest(tool, arguments, self._not_run)
        if preview and preview.refused:
            verdict = WriteVerdict.REFUSED
        elif fit and not fit.differing:
            verdict = WriteVerdict.IN_KEY
        elif preview and preview.changes is None:
            verdict = WriteVerdict.NO_CHANGE
        else:
            verdict = WriteVerdict.PAST_THE_KEY if episode.is_past_its_key else WriteVerdict.WRONG
        if fit is None or fit.differing:
            # A repeat is shown beside the write that it repeats.
            fit = self._match.nearest(tool, arguments, range(len(self._match.calls)))
        names = episode.compared_arguments(arguments, self._catalogue.get(tool, UNKNOWN_TOOL))
        identity = _text([tool, {name: arguments.get(name) for name in names}])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        place, differing = fit or (None, ())
        return Write(0, digest, False, verdict, place, differing, previewed=preview is not None)

    def after(self, write: Write | None, record: AuditRecord) -> None:
        if write is None:
            return
        write = replace(write, step=record.step, blocked=record.blocked)
        if record.error_type and not record.blocked:
            write = replace(write, verdict=WriteVerdict.REFUSED)
        if write.verdict is WriteVerdict.IN_KEY and not write.blocked:
            assert write.nearest is not None
            self._not_run.remove(write.nearest)
        self._calls.append(write)

    def _is_write(self, tool: str) -> bool:
        return self._catalogue.get(tool, UNKNOWN_TOOL).effect is Effect.WRITE


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)
