"""What a plan leaves out, and why."""

from dataclasses import dataclass

from pairbench.inputs.settings import Choice


class NoticeKind(Choice):
    LEFT_OUT = "left_out"
    """Not a gap: the config does not select it, or it is no run at all."""
    EXCLUDED = "excluded"
    """A whole task that no model runs, for a reason that the report states."""
    UNREADABLE = "unreadable"
    """It should have given runs, but cannot be read, replayed or scored. A file may have held any number."""
    MAPPING = "mapping"
    """Its runs or labels do not fit the installed tasks."""
    READ = "read"
    """Not a gap: its reason says what was read of some logs."""


@dataclass(frozen=True, slots=True)
class Notice:
    """`subject` names the file, task or case. `model` is None where all models are concerned."""

    kind: NoticeKind
    subject: str
    reason: str
    benchmark: str | None = None
    model: str | None = None
