"""The one writer of an experiment's log."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from filelock import FileLock, Timeout

from pairbench.governance import InputError
from pairbench.records.findings import Search
from pairbench.records.keys import Pair
from pairbench.records.rows import Attempt
from pairbench.store.journal import PaidTurn
from pairbench.store.layout import Layout, write_text
from pairbench.store.ledger import Ledger
from pairbench.store.lines import Appender, bare, checksum, now, sealed
from pairbench.store.losses import guard_views
from pairbench.store.manifest import FORMAT_VERSION, Manifest, refuse_comparison
from pairbench.store.numbering import NO_RUN


class Log:
    """Appends records, from any thread, and keeps its ledger in step with them."""

    def __init__(self, ledger: Ledger, log: Appender, transcripts: Appender) -> None:
        self.ledger = ledger
        self._log, self._transcripts = log, transcripts
        self._lock = threading.Lock()

    def declare(self, manifest: Manifest) -> None:
        """Log the manifest if it has changed, so that the log shows every change of where runs ran."""
        if manifest != self.ledger.stored_manifest:
            manifest = manifest.model_copy(update={"format_version": FORMAT_VERSION})
            self._write({"type": "manifest", "manifest": manifest.model_dump(mode="json")})
        write_manifest(self.ledger)

    def plan(self, batch: str, pairs: Iterable[tuple[Pair, str | None, Sequence[str]]]) -> None:
        entries = [
            {"pair": pair, "fingerprint": digest, "conditions": names} for pair, digest, names in pairs
        ]
        self._append({"type": "batch", "batch": batch, "pairs": entries})

    def revise(self, updated: Mapping[str, str], gone: Sequence[str], back: Sequence[str]) -> None:
        """By pair key: the new fingerprint of each conversation that changed, and those that left or returned."""
        if updated or gone or back:
            self._append({"type": "changes", "updated": updated, "gone": gone, "back": back})
            self._log.sync()

    def turn(self, paid: PaidTurn) -> None:
        self._append({"type": "turn", "paid": paid}, paid.run_key or NO_RUN)
        self._log.sync()

    def pause(self, models: Sequence[str], reasons: Mapping[str, str]) -> None:
        self._append({"type": "pause", "models": models, "reasons": reasons})

    def add(self, attempts: Sequence[Attempt]) -> None:
        """Transcripts reach the disk first, so that the log never points at one that is not there."""
        lines = [
            sealed({"run_key": a.row.run_key, "transcript": a.transcript}) if a.transcript else None
            for a in attempts
        ]
        with self._lock:
            offsets = [self._transcripts.append(line) if line else None for line in lines]
        self._transcripts.sync()
        for attempt, line, offset in zip(attempts, lines, offsets, strict=True):
            if attempt.traceback:
                self.note_error(attempt)
            fields = {
                "row": attempt.row,
                "audit": attempt.audit,
                "waived": False,
                "transcript": offset,
                "transcript_crc": checksum(bare(line)) if line else None,
            }
            self._append({"type": "attempt", **fields}, attempt.row.run_key)
        self._log.sync()

    def searched(self, searches: Iterable[Search], ways: Sequence[Attempt] = ()) -> None:
        """A way is stored before the search that names it, and replaces an earlier one with its key."""
        numbered = []
        for way in ways:
            status = self.ledger.run(way.row.run_key)
            if status is None:
                self.plan(way.row.batch, [(way.row.pair, None, [way.row.condition])])
            numbered.append(replace(way, row=replace(way.row, attempt=status.next_number if status else 1)))
        self.add(numbered)
        for search in searches:
            self._append({"type": "search", "search": search})
        self._log.sync()

    def note_error(self, attempt: Attempt) -> None:
        path, row = self.ledger.layout.errors, attempt.row
        with self._lock, path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{now()} {row.run_key} (attempt {row.attempt})\n{attempt.traceback}\n")

    def _append(self, record: dict[str, Any], run: str = NO_RUN) -> None:
        """An older release must refuse a log that this one has added to."""
        if (manifest := self.ledger.stored_manifest) and manifest.format_version < FORMAT_VERSION:
            self.declare(manifest.model_copy(update={"format_version": FORMAT_VERSION}))
        self._write(record, run)

    def _write(self, record: dict[str, Any], run: str = NO_RUN) -> None:
        with self._lock:
            line = sealed(self.ledger.numbering.numbered({**record, "at": now()}, run))
            self.ledger.apply(self._log.append(line), json.loads(line))


@contextmanager
def locked(layout: Layout) -> Iterator[None]:
    """Lock the experiment for writing. The system drops the lock when its process dies."""
    with ExitStack() as stack:
        try:
            layout.provenance.mkdir(parents=True, exist_ok=True)
            # The short wait outlasts `is_running`, which takes the lock for an instant.
            stack.enter_context(FileLock(layout.lock, timeout=0.5))
        except Timeout:
            raise InputError(f"{layout.name} is already being run by another process") from None
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        yield


@contextmanager
def open_log(layout: Layout) -> Iterator[Log]:
    with locked(layout), ExitStack() as stack:
        guard_views(ledger := Ledger(layout))
        refuse_comparison(layout, ledger.stored_manifest)
        log = stack.enter_context(closing(Appender(layout.log)))
        yield Log(ledger, log, stack.enter_context(closing(Appender(layout.transcripts))))


def is_running(layout: Layout) -> bool:
    try:
        with FileLock(layout.lock, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def write_manifest(ledger: Ledger) -> None:
    """While the log has a changed line, the file may be the only true copy."""
    if not ledger.changed:
        write_text(ledger.layout.manifest, ledger.manifest.model_dump_json(indent=2) + "\n")
