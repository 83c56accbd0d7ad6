"""Output that several commands share: the closing summary, and writing a new file."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from pairbench.api import Report


def finish(report: "Report", succeeded: bool = True) -> None:
    from pairbench.app.printing.state import print_gates, print_owed, spend
    from pairbench.app.printing.summary import print_summary
    from pairbench.app.printing.terminal import say, warn
    from pairbench.app.printing.tried import print_tried

    if report.condition:
        print_tried(report, report.condition, report.previous)
    else:
        print_summary(report)
    ledger = report.results.ledger
    print_gates([gate for gate in report.gates if not (gate.passed or gate.of_owed_work)])
    print_owed(ledger)
    if not (report.manifest.imported or report.arms):
        say(f"Spent so far: {spend(ledger)}.")
    if ledger.changed:
        warn("the Parquet files were left as they were, since the log has a changed line")
    say(f"Report: {report.page}")
    raise typer.Exit(0 if report.passed and succeeded else 1)


def write_new(path: Path, text: str) -> None:
    """Refuses to overwrite a file, since it may hold someone's edits."""
    from pairbench.inputs.errors import InputError
    from pairbench.store import private

    try:
        private.make_folder(path.parent)
        with open(path, "x", encoding="utf-8", errors="replace", newline="", opener=private.opener) as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; choose another file") from error
