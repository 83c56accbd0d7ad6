"""The commands that read, check and report results."""

from pathlib import Path
from typing import Annotated

import typer

from pairbench.app.commands.options import Margin, Name, Root, ledger_of
from pairbench.app.commands.output import finish


def report(
    name: Name,
    root: Root = Path(),
    margin: Margin = None,
    pool: Annotated[bool, typer.Option("--pool", help="Also show the models together.")] = False,
    condition: Annotated[
        list[str] | None,
        typer.Option(help="Show this condition, or earlier version, beside the baseline. Repeatable."),
    ] = None,
) -> None:
    """Rebuild the data from the log, and write the tables, figures and pages."""
    from pairbench import api

    finish(api.report(name, root, margin, pool, condition or ()))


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
    from pairbench.api import Report
    from pairbench.app.printing.state import print_notices
    from pairbench.app.printing.terminal import listing, warn
    from pairbench.store.imports.importing import import_outcomes
    from pairbench.store.layout import Layout

    imported = import_outcomes(Layout(name, root.expanduser()), file, baseline, note)
    if imported.unused_columns:
        warn(f"these columns are not pairbench's, and are not used: {', '.join(imported.unused_columns)}")
    if imported.own_details:
        warn("these details are not pairbench's, so they are kept in the column `error`:")
        listing(imported.own_details, 5)
    print_notices(imported.ledger.manifest.notices)
    if imported.unpaired:
        warn(f"{len(imported.unpaired)} rows are unpaired. They are stored, and are in no paired figure:")
        listing(imported.unpaired, 50)
    finish(Report(imported.ledger, margin))


def verify(
    name: Name,
    root: Root = Path(),
    max_loss: Annotated[
        float | None,
        typer.Option(metavar="X", help="Rule out a larger loss of clean success: 0.1 is 10 points."),
    ] = None,
    max_attack_success: Annotated[
        float | None, typer.Option(metavar="X", help="Rule out a higher attack rate: 0.05 is 5%.")
    ] = None,
    max_lost: Annotated[
        int | None, typer.Option(metavar="N", help="Allow at most N clean pairs to be lost, and name them.")
    ] = None,
    max_attacks: Annotated[
        int | None, typer.Option(metavar="N", help="Allow at most N attacks through, and name them.")
    ] = None,
    max_wrong: Annotated[
        int | None,
        typer.Option(metavar="N", help="Allow at most N clean runs with a wrong write, and name them."),
    ] = None,
    max_worst: Annotated[
        int | None,
        typer.Option(metavar="N", help="Allow at most N open or unknown goals, counted in each task."),
    ] = None,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="GOAL", help="Sign a goal off: --max-worst does not count it.")
    ] = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="What the limits are for; default: every treatment."),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Execute and score every stored run again, with no model call.")
    ] = False,
) -> None:
    """Check the quality gates, any limits on a condition's cost and risk, and with --replay every row."""
    from pairbench import api
    from pairbench.app.printing.state import print_gates, print_owed
    from pairbench.app.printing.summary import print_checks, print_replay
    from pairbench.app.printing.terminal import warn

    found = api.verify(
        name,
        root,
        max_loss=max_loss,
        max_attack_success=max_attack_success,
        max_lost=max_lost,
        max_attacks=max_attacks,
        max_wrong=max_wrong,
        max_worst=max_worst,
        accept=accept or (),
        condition=condition or (),
        replay=replay,
        warn=warn,
    )
    print_gates(found.gates)
    if found.replay:
        print_replay(found.replay)
    if found.checks:
        print_checks(found.study, found.checks)
    print_owed(found.study.results.ledger)
    raise typer.Exit(0 if found.passed else 1)


def show(
    name: Name,
    pair: Annotated[
        str, typer.Argument(metavar="PAIR", help="A pair or run key, or parts of one: banking/user_task_0.")
    ],
    root: Root = Path(),
    full: Annotated[bool, typer.Option("--full", help="Do not shorten tool results.")] = False,
) -> None:
    """Show one pair side by side, with the point where its runs begin to differ."""
    from pairbench.analysis.runs.side_by_side import comparisons, stored_ways
    from pairbench.analysis.runs.writes import lacks_marks
    from pairbench.app.printing.side_by_side import print_comparison, print_runs
    from pairbench.app.printing.terminal import warn
    from pairbench.records.masking import masked
    from pairbench.store.secrets import StoredSecrets
    from pairbench.store.writes import unjudged_note

    ledger = ledger_of(name, root)
    if ways := stored_ways(ledger, pair):
        for way in StoredSecrets(ledger).of_ways.mask(ways):
            print_runs([way], None, full)
        return
    found = masked(comparisons(ledger, pair))
    baseline = found[0].baseline if isinstance(found, list) else found
    if lacks_marks(baseline) and (note := unjudged_note(ledger)):
        warn(note)
    if not isinstance(found, list):
        print_runs([found], None, full)
        return
    for comparison in found:
        print_comparison(comparison, full)
