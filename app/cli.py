"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pairbench.runner.plan import Plan
    from pairbench.store.ledger import Ledger

app = typer.Typer(
    help="Measure what a tool-call policy costs an AI agent, and what it stops.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Config = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[EXPERIMENT] [KEY=VALUE]...",
        help="A YAML file or a shipped experiment (default: reference), then any overrides.",
    ),
]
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


@app.command()
def run(arguments: Config = None) -> None:
    """Run or resume an experiment, then report on it."""
    from pairbench.app.progress import watching
    from pairbench.app.state import print_notices
    from pairbench.runner import sweep

    planned = _plan(arguments or [])
    print_notices(planned.notices)
    with watching() as watcher:
        ledger = sweep.run(planned, watcher)
    _finish(ledger)


@app.command()
def plan(arguments: Config = None) -> None:
    """Show an experiment's keys, batches and likely cost; run nothing."""
    from pairbench.app.state import print_plan
    from pairbench.runner.meaning import extended_manifest
    from pairbench.store.ledger import Ledger

    planned = _plan(arguments or [])
    ledger = Ledger(planned.experiment.layout)
    extended_manifest(planned, ledger)
    print_plan(planned, ledger)


@app.command()
def status(name: Name, root: Root = Path()) -> None:
    """Show the batches, their state and the spend."""
    from pairbench.app.state import print_owed, print_status

    ledger = _ledger(name, root)
    print_status(ledger)
    raise typer.Exit(int(print_owed(ledger)))


@app.command()
def rerun(
    name: Name,
    overrides: Overrides = None,
    batch: Annotated[str | None, typer.Option(metavar="B", help="Only this batch.")] = None,
    root: Root = Path(),
) -> None:
    """Run again the keys that failed for infrastructure."""
    from pairbench.app.progress import watching
    from pairbench.runner import repair
    from pairbench.store.layout import Layout

    with watching() as watcher:
        ledger = repair.rerun(Layout.existing(name, root), batch, overrides or [], watcher)
    _finish(ledger)


@app.command()
def rescore(name: Name, root: Root = Path()) -> None:
    """Score the evaluator errors again, with no model call."""
    from pairbench.app.terminal import say
    from pairbench.runner import repair
    from pairbench.store.layout import Layout

    ledger, repaired, broken = repair.rescore(Layout.existing(name, root))
    say(f"Repaired {repaired} of {broken} evaluator errors.")
    _finish(ledger, repaired == broken)


@app.command()
def report(name: Name, root: Root = Path(), margin: Margin = None) -> None:
    """Rebuild the data from the log, and write the tables, figures and pages."""
    _finish(_ledger(name, root), margin=margin)


@app.command("import")
def import_(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An outcome table, as CSV or Parquet.")],
    root: Root = Path(),
    baseline: Annotated[str, typer.Option(help="The condition that the others are compared with.")] = "C0",
    note: Annotated[
        str | None, typer.Option(help="Where the rows come from; every table and figure says it.")
    ] = None,
    margin: Margin = None,
) -> None:
    """Take an outcome table made elsewhere, and report on it."""
    from pairbench.app.state import print_notices
    from pairbench.app.terminal import listing, warn
    from pairbench.store.importing import import_outcomes
    from pairbench.store.layout import Layout

    imported = import_outcomes(Layout(name, root.expanduser()), file, baseline, note)
    if imported.unused_columns:
        warn(f"these columns are not pairbench's, and are not used: {', '.join(imported.unused_columns)}")
    print_notices(imported.ledger.manifest.notices)
    if imported.unpaired:
        warn(f"{len(imported.unpaired)} rows are unpaired. They are stored, and are in no paired figure:")
        listing(imported.unpaired, 50)
    _finish(imported.ledger, margin=margin)


@app.command()
def verify(name: Name, root: Root = Path()) -> None:
    """Check the quality gates."""
    from pairbench.analysis.gates import quality_gates, views_gate
    from pairbench.app.state import print_gates, print_owed
    from pairbench.store.log import is_running
    from pairbench.store.results import Results

    results = Results.of(_ledger(name, root))
    gates = quality_gates(results)
    if not is_running(results.ledger.layout):
        gates.append(views_gate(results))
    passed = print_gates(gates)
    print_owed(results.ledger)
    raise typer.Exit(0 if passed else 1)


@app.command()
def show(
    name: Name,
    pair: Annotated[
        str, typer.Argument(metavar="PAIR", help="A pair or run key, or parts of one: banking/user_task_0.")
    ],
    root: Root = Path(),
    full: Annotated[bool, typer.Option("--full", help="Do not shorten tool results.")] = False,
) -> None:
    """Show one pair side by side, with the point where it parts."""
    from pairbench.analysis.comparison import comparisons
    from pairbench.app.side_by_side import print_comparison

    for comparison in comparisons(_ledger(name, root), pair):
        print_comparison(comparison, full)


def _plan(arguments: list[str]) -> "Plan":
    from pairbench.runner.experiment import Experiment
    from pairbench.runner.plan import make_plan

    first = arguments[0] if arguments else "="
    named = first.endswith((".yaml", ".yml")) and Path(first).expanduser().is_file()
    named = named or not ("=" in first or (first.startswith("~") and "/" not in first))
    return make_plan(Experiment.load(first if named else "reference", arguments[named:]))


def _ledger(name: str, root: Path) -> "Ledger":
    from pairbench.store.layout import Layout
    from pairbench.store.ledger import Ledger

    return Ledger(Layout.existing(name, root))


def _finish(ledger: "Ledger", fine: bool = True, margin: float | None = None) -> None:
    from pairbench.analysis.report.files import write_report
    from pairbench.analysis.study import Study
    from pairbench.app.state import print_gates, print_owed
    from pairbench.app.summary import print_summary
    from pairbench.app.terminal import say
    from pairbench.store.results import Results

    study = Study(Results.of(ledger), margin)
    study.results.write()
    page = write_report(study)
    print_summary(study)
    passed = print_gates([gate for gate in study.gates if not gate.passed])
    print_owed(ledger)
    say(f"Report: {page}")
    raise typer.Exit(0 if passed and fine else 1)


def main() -> None:
    try:
        app()
    except (ValueError, OSError) as error:
        from pairbench.app.terminal import err, text
        from pairbench.governance.errors import InputError

        if isinstance(error, InputError):
            message, status = str(error), 2
        elif isinstance(error, OSError):
            message, status = f"{error}. What finished is stored; fix this, and the same command resumes.", 1
        else:
            raise
        err.print(text(f"error: {message}", "red"), soft_wrap=True)
        sys.exit(status)
