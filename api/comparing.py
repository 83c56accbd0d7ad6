"""Comparing arms of any experiments."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pairbench.inputs.errors import InputError
from pairbench.store.layout import Layout

if TYPE_CHECKING:
    from pairbench.api.results import Report


def compare(
    out: str,
    *arms: str | Iterable[str],
    root: str | Path = ".",
    allow_versions: bool = False,
    margin: float | None = None,
) -> "Report":
    """Pair arms, each `EXPERIMENT:MODEL/CONDITION`, on the tasks that all share. The first is the baseline."""
    from pairbench.analysis.verify.verdicts import checked_share
    from pairbench.api.results import Report
    from pairbench.runner.compare import outdated_arms, store_comparison
    from pairbench.store.imports.arms import find_arms

    names = [str(name) for arm in arms for name in ([arm] if isinstance(arm, str | Path) else arm)]
    if len(names) < 2:
        raise InputError("compare needs a name for the result, then two or more arms")
    checked_share("margin", margin)
    layout = Layout(out, Path(root).expanduser())
    ledger = store_comparison(layout, find_arms(names, layout.root), allow_versions)
    return Report(ledger, margin, outdated_arms(ledger))
