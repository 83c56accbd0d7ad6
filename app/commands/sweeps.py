"""The commands that plan, run and repair a sweep."""

from pathlib import Path
from typing import Annotated

import typer

from pairbench.app.commands.options import Name, Overrides, Root, ledger_of
from pairbench.app.commands.output import finish

Config = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[EXPERIMENT] [KEY=VALUE]...",
        help="A YAML file or a shipped experiment (default: reference), then any overrides.",
    ),
]


def run(arguments: Config = None) -> None:
    """Run or resume an experiment, then report on it."""
    from pairbench import api
    from pairbench.app.printing.progress import ProgressBar

    finish(api.run(*_with_experiment(arguments or []), watcher=ProgressBar()))


def plan(arguments: Config = None) -> None:
    """Show an experiment's runs, batches and likely cost; run nothing."""
    from pairbench import api
    from pairbench.app.printing.planned import print_plan

    print_plan(api.plan(*_with_experiment(arguments or [])))


def status(name: Name, root: Root = Path()) -> None:
    """Show the batches, their state and the spend."""
    from pairbench.app.printing.state import print_owed, print_status

    ledger = ledger_of(name, root)
    print_status(ledger)
    raise typer.Exit(int(print_owed(ledger)))


def rerun(
    name: Name,
    overrides: Overrides = None,
    batch: Annotated[str | None, typer.Option(metavar="B", help="Only this batch.")] = None,
    root: Root = Path(),
) -> None:
    """Make again the runs that failed for infrastructure."""
    from pairbench import api
    from pairbench.app.printing.progress import ProgressBar

    finish(api.rerun(name, *overrides or (), batch=batch, root=root, watcher=ProgressBar()))


def rescore(name: Name, root: Root = Path()) -> None:
    """Score the evaluator errors again, and judge the stored writes, with no model call."""
    from pairbench.api import Report
    from pairbench.app.printing.terminal import say, warn
    from pairbench.runner.rerun import rescore
    from pairbench.store.layout import Layout
    from pairbench.store.log import open_log

    with open_log(Layout.existing(name, root)) as log:
        repaired, broken = rescore(log, warn)
    say(f"Repaired {repaired} of {broken} evaluator errors.")
    finish(Report(log.ledger), repaired == broken)


def repair_(name: Name, root: Root = Path()) -> None:
    """Set a store's damaged lines aside, and rebuild their runs from the paid turns."""
    from pairbench.api import Report
    from pairbench.app.printing.repaired import print_salvaged, print_what_is_left
    from pairbench.app.printing.terminal import say, warn
    from pairbench.runner.repair import can_rebuild, rebuild
    from pairbench.store.layout import Layout
    from pairbench.store.ledger import Ledger
    from pairbench.store.log import open_log
    from pairbench.store.repair.salvage import salvage

    layout = Layout.existing(name, root)
    print_salvaged(layout, salvage(layout))
    ledger = Ledger(layout)
    if can_rebuild(ledger):
        with open_log(layout) as log:
            if made := rebuild(log, warn):
                say(f"Runs rebuilt from what is stored, with no request: {made}.")
        ledger = log.ledger
    if ledger.stored_manifest and ledger.files.is_writable:
        Report(ledger)
    print_what_is_left(ledger)


def _with_experiment(arguments: list[str]) -> list[str]:
    """The first argument names the experiment, unless it is an override."""
    first = arguments[0] if arguments else "="
    is_file = first.endswith((".yaml", ".yml")) and Path(first).expanduser().is_file()
    is_override = "=" in first or (first.startswith("~") and "/" not in first)
    return ["reference", *arguments] if is_override and not is_file else arguments
