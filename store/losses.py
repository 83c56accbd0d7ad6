"""What the log has lost: transcripts, and attempts that only `attempts.parquet` still shows."""

import hashlib
import shutil
from collections.abc import Iterator

from pairbench.inputs.errors import InputError
from pairbench.store.layout import Layout, replacing
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest
from pairbench.store.status import AttemptRef
from pairbench.store.upgrade import stored_files

_ROWS_AT_ONCE = 2000


def unlogged(ledger: Ledger) -> list[str]:
    """The run key of each attempt that `attempts.parquet` has and the log has not.

    The lines' numbers cannot show that the log's end is cut off. This can.
    """
    if not ledger.layout.attempts.exists():
        return []
    # It is slow to import, and a new experiment has no use for it yet.
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns, lost = ["run_key", "attempt"], []
    try:
        table = pq.ParquetFile(ledger.layout.attempts).read(columns, use_threads=False).select(columns)
    except (OSError, KeyError, pa.ArrowException):
        return []
    for part in table.drop_null().to_batches(_ROWS_AT_ONCE):
        for run_key, number in zip(*part.to_pydict().values(), strict=True):
            status = ledger.run(run_key)
            is_logged = status is not None and any(ref.number == number for ref in status.history)
            if not is_logged and run_key not in ledger.ways:
                lost.append(run_key)
    # A sweep that has written since the log was read may have written the Parquet file too.
    return [] if lost and ledger.is_behind() else sorted(lost)


def shortfall(ledger: Ledger) -> list[str]:
    """The lost attempts that nothing else accounts for.

    The next run repeats an attempt whose line was cut short, and a lost baseline whose treatments are logged.
    """
    lost = [run_key for run_key in unlogged(ledger) if not _has_orphans(ledger, run_key)]
    torn = ledger.layout.log.with_suffix(".torn")
    if len(lost) == 1 and (ledger.torn or (torn.exists() and lost[0].encode() in torn.read_bytes())):
        return []
    return lost


def refuse_short_log(ledger: Ledger) -> None:
    """A sweep would pay again for what the log has lost, and a report would erase the sign of it."""
    if lost := shortfall(ledger):
        layout = ledger.layout
        raise InputError(
            f"{layout.log} lacks {len(lost)} attempts that {layout.attempts.name} has, such as {lost[0]}. "
            f"Nothing was overwritten. Put back a whole copy of the log, or else: {layout.repair_advice}"
        )


def config_to_replace(layout: Layout) -> Manifest | None:
    """That of the experiment that an import or a comparison would replace. One of these may be damaged."""
    files = stored_files(layout)
    if files.manifest and (files.manifest.imported or files.manifest.arms):
        return files.manifest
    ledger = Ledger(layout, files)
    if ledger.stored_manifest is None and any(account.calls for account in ledger.journal.accounts.values()):
        raise InputError(f"{layout.name} has lost its config, but still holds paid turns; use another name")
    return ledger.stored_manifest


def keep_views(layout: Layout) -> None:
    """Copy the files that are made from the log. A copy is named by its content, so none replaces another."""
    for path in (layout.manifest, *layout.views, layout.page):
        if path.exists():
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:8]
            with replacing(layout.set_aside / f"{path.stem}-{digest}{path.suffix}") as scratch:
                shutil.copyfile(path, scratch)


def transcript_faults(ledger: Ledger) -> list[str]:
    """Names each transcript that is damaged or lost."""
    if ledger.transcripts.is_as_written(ref.link for _, ref in stored_runs(ledger) if ref.link):
        return []
    index = ledger.transcripts.index()
    lost = [key for key, ref in stored_runs(ledger) if ref.link and index.find(key, ref.link) is None]
    return [*index.faults.values(), *(f"{ledger.layout.transcripts}: lacks {key}" for key in lost)]


def stored_runs(ledger: Ledger) -> Iterator[tuple[str, AttemptRef]]:
    """Every attempt and way, with its run key."""
    for planned in ledger.pairs.values():
        for condition, status in planned.runs.items():
            for ref in status.history:
                yield planned.pair.run_key(condition), ref
    yield from ledger.ways.items()


def _has_orphans(ledger: Ledger, run_key: str) -> bool:
    planned = ledger.pairs.get(run_key.rpartition("/")[0])
    return planned is not None and any(status.orphaned for status in planned.runs.values())
