"""The one writer of an experiment's log."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from typing import Any

from filelock import FileLock, Timeout

from pairbench.governance import InputError
from pairbench.records.keys import Pair
from pairbench.records.rows import Attempt
from pairbench.store.journal import PaidTurn
from pairbench.store.layout import Layout, write_text
from pairbench.store.ledger import Ledger
from pairbench.store.lines import Appender, encode
from pairbench.store.manifest import Manifest


class Log:
    """Appends records, from any thread, and keeps its ledger in step with them."""

    def __init__(self, ledger: Ledger, log: Appender, transcripts: Appender) -> None:
        self.ledger = ledger
        self._log, self._transcripts = log, transcripts
        self._lock = threading.Lock()

    def declare(self, manifest: Manifest) -> None:
        """Log the manifest if it has changed, so that the log shows every change of where runs ran."""
        if manifest != self.ledger.stored_manifest:
            self._append({"type": "manifest", "manifest": manifest.model_dump(mode="json")})
        write_manifest(self.ledger)

    def plan(self, batch: str, pairs: Iterable[tuple[Pair, str | None, Sequence[str]]]) -> None:
        entries = [{"pair": pair, "fingerprint": mark, "conditions": names} for pair, mark, names in pairs]
        self._append({"type": "batch", "batch": batch, "pairs": entries})

    def turn(self, paid: PaidTurn) -> None:
        self._append({"type": "turn", "paid": paid})
        self._log.sync()

    def pause(self, models: Sequence[str], reasons: Mapping[str, str]) -> None:
        self._append({"type": "pause", "models": models, "reasons": reasons})

    def add(self, attempts: Sequence[Attempt]) -> None:
        """Transcripts reach the disk first, so that the log never points at one that is not there."""
        lines = [
            a.transcript and encode({"run_key": a.row.run_key, "transcript": a.transcript}) for a in attempts
        ]
        with self._lock:
            offsets = [self._transcripts.append(line) if line else None for line in lines]
        self._transcripts.sync()
        for attempt, offset in zip(attempts, offsets, strict=True):
            fields = {
                "row": attempt.row,
                "audit": attempt.audit,
                "waived": attempt.waived,
                "transcript": offset,
            }
            self._append({"type": "attempt", **fields})
        self._log.sync()

    def _append(self, record: dict[str, Any]) -> None:
        line = encode({**record, "at": datetime.now(UTC).isoformat(timespec="seconds")})
        with self._lock:
            self.ledger.apply(self._log.append(line), json.loads(line))


@contextmanager
def open_log(layout: Layout) -> Iterator[Log]:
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
        ledger = Ledger(layout)
        log = stack.enter_context(closing(Appender(layout.log)))
        yield Log(ledger, log, stack.enter_context(closing(Appender(layout.transcripts))))


def is_running(layout: Layout) -> bool:
    try:
        with FileLock(layout.lock, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def write_manifest(ledger: Ledger) -> None:
    write_text(ledger.layout.manifest, ledger.manifest.model_dump_json(indent=2) + "\n")
