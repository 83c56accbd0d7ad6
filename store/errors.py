"""The error log, which keeps tracebacks out of the experiment's log."""

from pairbench.store import private
from pairbench.store.layout import Layout
from pairbench.store.lines import now


def note_error(layout: Layout, subject: str, traceback: str) -> None:
    with open(layout.errors, "a", encoding="utf-8", errors="replace", opener=private.opener) as file:
        file.write(f"{now()} {subject}\n{traceback}\n")
