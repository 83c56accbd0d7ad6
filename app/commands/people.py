"""The commands for approvers and reviewers."""

from pathlib import Path
from typing import Annotated

import typer

from pairbench.app.commands.options import Name, Root
from pairbench.app.commands.output import write_new

Reviewer = Annotated[str | None, typer.Option(metavar="WHO", help="The reviewer's name.")]
Sheet = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV file.")]


def serve(
    name: Name,
    root: Root = Path(),
    port: Annotated[
        int, typer.Option(min=0, max=65_535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 0,
    reviewer: Reviewer = None,
    wait: Annotated[bool, typer.Option("--wait", help="Start even though the experiment has not.")] = False,
) -> None:
    """Open the approval inbox and the review queue, for a browser."""
    from pairbench.app.printing.terminal import say_unmasked
    from pairbench.app.web import server
    from pairbench.inputs.errors import InputError
    from pairbench.store.layout import Layout

    layout = Layout(name, root.expanduser())
    if not (wait or Path(f"{name}.yaml").is_file()):
        try:
            Layout.existing(name, root)
        except InputError as error:
            raise InputError(f"{error} To serve before its sweep starts, add --wait.") from None
    server.serve(
        layout, port, reviewer or "", lambda address: say_unmasked(f"Open {address}", "Ctrl-C stops it.")
    )


def export_verdicts(name: Name, file: Sheet, root: Root = Path(), reviewer: Reviewer = None) -> None:
    """Write the review queues and their verdicts; with --reviewer, only that person's."""
    from pairbench.analysis.runs.review import export_sheet
    from pairbench.analysis.study import Study
    from pairbench.app.printing.terminal import say

    sheet = export_sheet(Study.load(name, root), reviewer)
    # The byte order mark makes a spreadsheet read the file as UTF-8.
    write_new(file, "\ufeff" + sheet)
    say(f"Wrote {file}. Fill in verdict, reviewer and note, from the top of each group down.")


def import_verdicts(
    name: Name,
    file: Sheet,
    root: Root = Path(),
    reviewer: Reviewer = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let the rows change or withdraw stored verdicts.")
    ] = False,
    second_opinion: Annotated[
        bool, typer.Option("--second-opinion", help="Add verdicts that look like copies of another person's.")
    ] = False,
    renamed_from: Annotated[
        str | None, typer.Option(metavar="WHO", help="The name that the rows were imported under before.")
    ] = None,
) -> None:
    """Take all the verdicts of a CSV file, or none. --reviewer is you, and fills in rows that name nobody."""
    from pairbench.analysis.formats import counted
    from pairbench.analysis.runs.review import import_sheet
    from pairbench.analysis.study import Study
    from pairbench.app.printing.terminal import say, warn
    from pairbench.store.people.sheet_import import ImportOptions

    options = ImportOptions((reviewer or "").strip(), replace, second_opinion, renamed_from or "")
    done = import_sheet(Study.load(name, root), file, options)
    for change in done.changes:
        say(change)
    for warning in done.warnings:
        warn(warning)
    withdrew = f", and withdrew {done.withdrawn}" if done.withdrawn else ""
    say(f"Added {counted(done.added, 'verdict')}{withdrew}. `pairbench report` gives the policy's precision.")
