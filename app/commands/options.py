"""The arguments that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pairbench.store.ledger import Ledger

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Where it runs, such as models.local.api_base=URL."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The experiment's name.")]
Margin = Annotated[
    float | None,
    typer.Option(
        metavar="X", help="Give non-inferiority verdicts for this loss of success: 0.05 is 5 points."
    ),
]
Root = Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds data/ and provenance/.")]


def ledger_of(name: str, root: Path) -> "Ledger":
    from pairbench.store.layout import Layout
    from pairbench.store.ledger import Ledger

    return Ledger(Layout.existing(name, root))
