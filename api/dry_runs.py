"""Trying a policy without storing anything."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pairbench.api.notebooks import outside_event_loop
from pairbench.api.writes import with_writes
from pairbench.inputs.errors import InputError
from pairbench.runner.policies.dry_run import DryRun, DryRuns
from pairbench.runner.policies.trying import settings_of
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger

_LOOK_EVERY = 0.05

_Stamps = dict[Path, tuple[int, ...] | None]


def dry_run(
    name: str,
    policy: str | Path | None = None,
    *overrides: str,
    params: Mapping[str, Any] | None = None,
    check: str | None = None,
    on_result: str | None = None,
    add_to_prompt: str | Path | None = None,
    approver: str = "none",
    on_block: str = "continue",
    root: str | Path = ".",
) -> DryRun:
    """The counts that `try_policy` would give. Nothing is written, and no model or person is asked."""
    named = {"policy": policy, "check": check, "on_result": on_result, "add_to_prompt": add_to_prompt}
    settings = settings_of(params, **named, approver=approver, on_block=on_block)
    return outside_event_loop(
        DryRuns(_read(Layout.existing(name, root)), settings, overrides, keep=False).run
    )


def watch(
    name: str,
    policy: str | Path | None = None,
    *overrides: str,
    params: Mapping[str, Any] | None = None,
    check: str | None = None,
    on_result: str | None = None,
    add_to_prompt: str | Path | None = None,
    approver: str = "none",
    on_block: str = "continue",
    root: str | Path = ".",
) -> Iterator[DryRun | InputError]:
    """A `dry_run` now, and one after each save of a file that it reads, or sweep. A broken save gives its error."""
    named = {"policy": policy, "check": check, "on_result": on_result, "add_to_prompt": add_to_prompt}
    settings = settings_of(params, **named, approver=approver, on_block=on_block)
    ledger = _read(Layout.existing(name, root))
    start = partial(DryRuns, settings=settings, overrides=overrides, keep=True)
    return _at_each_save(start(ledger), ledger, start)


def _read(layout: Layout) -> Ledger:
    """A dry run loads the user's Python in any case."""
    return with_writes(Ledger(layout), own_python=True)


def _at_each_save(
    runs: DryRuns, ledger: Ledger, start: Callable[[Ledger], DryRuns]
) -> Iterator[DryRun | InputError]:
    """A file that is not there at the start is taken for a misspelt name, and ends the watch."""
    seen: _Stamps = {}
    is_first = True
    while True:
        # The stamps are taken first, so that a save during the run is not missed.
        seen = _stamps({*seen, *runs.files(), ledger.layout.log})
        result: DryRun | InputError
        try:
            if ledger.is_behind():
                newer = _read(ledger.layout)
                runs, ledger = start(newer), newer
            result = outside_event_loop(runs.run)
        except InputError as error:
            result = error
        seen = _stamps(runs.files()) | seen
        if is_first and isinstance(result, InputError) and not runs.has_its_files():
            raise result
        is_first = False
        yield result
        _wait_for_a_save(seen)


def _wait_for_a_save(seen: _Stamps) -> None:
    """An editor may save in several steps, so the files must have stood still for one look."""
    last = seen
    while (now := _stamps(seen)) == seen or now != last:
        last = now
        time.sleep(_LOOK_EVERY)


def _stamps(files: Iterable[Path]) -> _Stamps:
    """Files are followed by their path, so one that is saved by rename is not lost."""
    stamps: _Stamps = {}
    for file in files:
        try:
            status = file.stat()
            stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        except OSError:
            stamps[file] = None
    return stamps
