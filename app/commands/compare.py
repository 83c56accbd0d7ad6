"""The command that compares arms of any experiments."""

from pathlib import Path
from typing import Annotated

import typer

from pairbench.app.commands.options import Margin, Root
from pairbench.app.commands.output import finish


def compare(
    out: Annotated[str, typer.Argument(metavar="OUT", help="A name for the comparison.")],
    arms: Annotated[
        list[str],
        typer.Argument(
            metavar="ARM ARM...",
            help="EXPERIMENT:MODEL/CONDITION, where EXPERIMENT is a name or the path of a provenance folder. "
            "NAME= before it names the arm. The first is the baseline.",
        ),
    ],
    root: Root = Path(),
    allow_versions: Annotated[
        bool, typer.Option("--allow-versions", help="Pair runs of different benchmark versions.")
    ] = False,
    margin: Margin = None,
) -> None:
    """Pair arms of any experiments on their shared tasks, and report on them."""
    from pairbench import api
    from pairbench.app.printing.terminal import warn

    report = api.compare(out, arms, root=root, allow_versions=allow_versions, margin=margin)
    for message in report.warnings:
        warn(message)
    finish(report)
