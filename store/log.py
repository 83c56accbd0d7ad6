"""The one writer of an experiment's log."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from pairbench.governance import InputError
from pairbench.records.findings import Search
from pairbench.records.keys import Pair
from pairbench.records.rows import Attempt
from pairbench.store import private
from pairbench.store.entries import FORMAT, Record, used_plan
from pairbench.store.errors import note_error
from pairbench.store.journal import PaidTurn
from pairbench.store.layout import Layout, write_text
from pairbench.store.ledger import Ledger
from pairbench.store.lines import Appender, bare, checksum, now, sealed
from pairbench.store.losses import refuse_short_log
from pairbench.store.manifest import FORMAT_VERSION, Manifest, refuse_comparison
from pairbench.store.numbering import NO_RUN
from pairbench.store.status import Changes


class Log:
    """Appends records, from any thread, and keeps its ledger in step with them.

    No file is touched before the first record, so a command that is refused changes nothing.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._declared = ledger.stored_manifest
        self._appenders: tuple[Appender, Appender] | None = None
        self._lock = threading.Lock()

    def declare(self, manifest: Manifest, whole_plan: bool = False) -> None:
        """Log the manifest if it has changed. With `whole_plan`, every run that its config names has been planned.

        It comes after the batches that it brings. A sweep that is killed before it has then changed nothing that
        counts, or else owes a run.
        """
        ledger, declared = self.ledger, self._declared
        is_same = declared is not None and manifest.is_same(declared)
        is_latest = declared is not None and declared.revision == ledger.latest_revision
        if not (is_same and is_latest) or (whole_plan and ledger.plan_lost):
            revised = manifest.model_copy(update={"revision": ledger.latest_revision + 1})
            self._append(
                {"type": "manifest", "manifest": revised.model_dump(mode="json"), "whole_plan": whole_plan}
            )
            self._sync()
            self._declared = ledger.manifest
        write_manifest(ledger)

    def plan(self, batch: str, pairs: Iterable[tuple[Pair, str | None, Sequence[str]]]) -> None:
        entries = [
            {"pair": pair, "fingerprint": digest, "conditions": names} for pair, digest, names in pairs
        ]
        self._append({"type": "batch", "batch": batch, "pairs": entries})

    def revise(self, changes: Changes) -> None:
        if changes:
            updated = [{"pair": pair, "fingerprint": digest} for pair, digest in changes.updated.items()]
            self._append({"type": "changes", "updated": updated, "gone": changes.gone, "back": changes.back})

    def turn(self, paid: PaidTurn) -> None:
        self._append({"type": "turn", "paid": paid}, paid.run_key or NO_RUN)
        self._sync()

    def pause(self, models: Sequence[str], reasons: Mapping[str, str]) -> None:
        self._append({"type": "pause", "models": models, "reasons": reasons})

    def add(self, attempts: Sequence[Attempt]) -> None:
        """They were made from the inputs that were last declared."""
        for attempt, fields in self._with_transcripts(attempts):
            record = {"type": "attempt", **fields, **self._made_from(attempt)}
            self._append(record, attempt.row.run_key)
        self._sync()

    def searched(self, searches: Iterable[Search], ways: Sequence[Attempt] = ()) -> None:
        """A way is stored before the search that names it, and replaces an earlier one with its key."""
        for way, fields in self._with_transcripts(ways):
            self._append({"type": "way", **fields}, way.row.run_key)
        for search in searches:
            self._append({"type": "search", "search": search})
        self._sync()

    def note_error(self, attempt: Attempt) -> None:
        row = attempt.row
        with self._lock:
            note_error(self.ledger.layout, f"{row.run_key} (attempt {row.attempt})", attempt.traceback or "")

    def close(self) -> None:
        if self._appenders:
            for appender in self._appenders:
                appender.close()
            self.ledger.files.note_state()

    def _made_from(self, attempt: Attempt) -> Record:
        ledger, row = self.ledger, attempt.row
        planned = ledger.pairs[row.pair_key]
        return {
            "inputs": ledger.inputs_of(planned.pair, row.condition, used_plan(row)),
            "recording": planned.fingerprint,
            "opened": attempt.opened,
            "revision": ledger.manifest.revision,
        }

    def _with_transcripts(self, attempts: Sequence[Attempt]) -> list[tuple[Attempt, Record]]:
        """Transcripts reach the disk first, so that the log never points at one that is not there."""
        found = []
        for attempt in attempts:
            fields: Record = {
                "row": attempt.row,
                "audit": attempt.audit,
                "transcript": None,
                "transcript_crc": None,
            }
            if attempt.writes:
                fields["writes"] = attempt.writes
            if attempt.transcript:
                line = sealed({"run_key": attempt.row.run_key, "transcript": attempt.transcript})
                with self._lock:
                    _, transcripts = self._opened()
                    fields["transcript"] = transcripts.append(line)
                fields["transcript_crc"] = checksum(bare(line))
            if attempt.traceback:
                self.note_error(attempt)
            found.append((attempt, fields))
        if self._appenders:
            _, transcripts = self._appenders
            transcripts.sync()
        return found

    def _append(self, record: Record, run: str = NO_RUN) -> None:
        with self._lock:
            log, _ = self._opened()
            line = sealed(
                self.ledger.numbering.numbered({**record, "at": now(), FORMAT: FORMAT_VERSION}, run)
            )
            self.ledger.apply(log.append(line), json.loads(line))

    def _sync(self) -> None:
        if self._appenders:
            log, _ = self._appenders
            log.sync()

    def _opened(self) -> tuple[Appender, Appender]:
        """The log and the transcripts. Its caller holds the lock."""
        if self._appenders is None:
            files = self.ledger.files
            files.make_writable()
            self.ledger.transcripts.path = files.transcripts
            self._appenders = Appender(files.log), Appender(files.transcripts)
        return self._appenders


@contextmanager
def locked(layout: Layout) -> Iterator[None]:
    """Lock the experiment for writing. The system drops the lock when its process dies."""
    with ExitStack() as stack:
        try:
            layout.prepare(layout.provenance)
            # The short wait outlasts `is_running`, which takes the lock for an instant.
            stack.enter_context(private.lock(layout.lock, timeout=0.5))
        except Timeout:
            raise InputError(f"{layout.name} is already being run by another process") from None
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        yield


@contextmanager
def open_log(layout: Layout) -> Iterator[Log]:
    with locked(layout):
        ledger = Ledger(layout)
        refuse_short_log(ledger)
        refuse_comparison(layout, ledger.stored_manifest)
        with closing(Log(ledger)) as log:
            yield log


@contextmanager
def new_log(layout: Layout) -> Iterator[Log]:
    """A log that takes the place of the experiment's once it is whole. The caller holds the lock.

    It is for imports and comparisons, whose rows are copies.
    """
    with TemporaryDirectory(dir=layout.provenance) as scratch:
        with open_log(draft := Layout("new", Path(scratch))) as log:
            yield log
        for path in (*layout.views, layout.manifest):
            path.unlink(missing_ok=True)
        for path in (draft.transcripts, draft.log, draft.manifest):
            os.replace(path, layout.provenance / path.name)


def is_running(layout: Layout) -> bool:
    # Taking the lock would make its file, and a reader writes nothing.
    if not layout.lock.exists():
        return False
    try:
        with FileLock(layout.lock, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def write_manifest(ledger: Ledger) -> None:
    """While the log has a changed line, the file may be the only true copy."""
    if ledger.files.is_writable and not ledger.changed:
        write_text(ledger.layout.manifest, ledger.manifest.model_dump_json(indent=2) + "\n")
