"""Where an experiment's files are."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from pairbench.inputs.errors import InputError, unknown
from pairbench.store import private

_NAME = re.compile(r"\w([\w .+@=,()-]*[\w)])?")


@dataclass(unsafe_hash=True)
class Layout:
    name: str
    root: Path
    lone_folder: bool = False
    """Whether `root` is the provenance folder itself, which may have any name."""

    def __post_init__(self) -> None:
        if not (self.lone_folder or self.allows(self.name)):
            raise InputError(
                f"name: {self.name!r} cannot name a folder under the root; "
                "use letters, digits, spaces, '-', '_' and '.' (200 bytes at most)"
            )
        self.data = self.root / "data" / self.name
        self.report = self.data / "report"
        self.provenance = self.root if self.lone_folder else self.root / "provenance" / self.name
        self.log = self.provenance / "log.jsonl"
        self.transcripts = self.provenance / "transcripts.jsonl"
        self.manifest = self.provenance / "manifest.json"
        self.attempts = self.provenance / "attempts.parquet"
        self.outcomes = self.data / "outcomes.parquet"
        self.audit = self.data / "audit.parquet"
        self.worst_case = self.data / "worst_case.parquet"
        self.views = self.outcomes, self.audit, self.attempts
        self.views_lock = self.data / "views.lock"
        self.page = self.report / "report.html"
        self.answers = self.provenance / "approvals.jsonl"
        self.later_writes = self.provenance / "writes.jsonl"
        self.errors = self.provenance / "errors.log"
        self.set_aside = self.provenance / "set-aside"
        self.lock = self.provenance / "sweep.lock"
        self.inbox = self.provenance / "inbox"
        self.verdicts = self.provenance / "verdicts.jsonl"

    @staticmethod
    def allows(name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and len(name.encode()) <= 200

    @classmethod
    def existing(cls, name: str, root: str | Path = ".") -> "Layout":
        layout = cls(name, Path(root).expanduser())
        if not any(path.is_file() for path in (layout.log, layout.manifest, *layout.views)):
            others = [log.parent.name for log in layout.provenance.parent.glob(f"*/{layout.log.name}")]
            problem = unknown("experiment", name, others)
            raise InputError(
                f"{layout.provenance.parent}: {problem}" + ("" if others else "; is --root right?")
            )
        return layout

    def prepare(self, folder: Path) -> None:
        """Before a write to `folder`, which is `provenance` or `data`: make it, and close both to other users."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        private.make_folder(folder)
        private.tighten(self.provenance)
        private.tighten(self.data)

    @property
    def repair_advice(self) -> str:
        if self.lone_folder:
            return "Copy the folder to provenance/NAME, and run `pairbench repair NAME`."
        return f"`{self.command('repair')}` sets what is damaged aside, and keeps all the rest."

    def command(self, name: str) -> str:
        """A command on this experiment, to be pasted."""
        root = [] if self.root.resolve() == Path.cwd() else ["--root", str(self.root)]
        return shlex.join(["pairbench", name, self.name, *root])


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """A private scratch file that becomes `path` in one step, so that no reader sees half of it.

    A `durable` one is on the disk before that, so that a power cut cannot leave it empty.
    """
    private.make_folder(path.parent)
    scratch = path.with_name(f".{uuid4().hex}{path.suffix}")
    private.make_file(scratch)
    try:
        yield scratch
        if durable:
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", errors="replace", newline="")
