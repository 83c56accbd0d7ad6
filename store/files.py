"""The files that a ledger is read from."""

import json
from pathlib import Path
from typing import Any

from pairbench.store.layout import Layout
from pairbench.store.manifest import Manifest


class StoredFiles:
    """`manifest` is that of manifest.json, if it is readable. `trace` is a file that shows that the experiment ran."""

    def __init__(self, layout: Layout, manifest: Manifest | None) -> None:
        self.layout, self.manifest = layout, manifest
        self.log: Path = layout.log
        self.transcripts: Path = layout.transcripts
        self.is_writable = True
        self.trace = next((path for path in (layout.manifest, layout.attempts) if path.exists()), None)
        self.note_state()

    def make_writable(self) -> None:
        """Called before the first write, by the holder of the experiment's lock."""

    def note_state(self) -> None:
        """Remember the log as it is now, which is as this process knows it."""
        self._noted = self._state()

    def have_changed(self) -> bool:
        return self._state() != self._noted

    def _state(self) -> tuple[int, int] | None:
        """A log grows, or is replaced as a whole."""
        try:
            status = self.layout.log.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size


def manifest_file(layout: Layout) -> dict[str, Any] | None:
    """None if it is lost or unreadable. It is then written again from the log."""
    try:
        found = json.loads(layout.manifest.read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) else None
