"""The command line: registers the commands, and turns errors into messages and exit statuses."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from pairbench.app.commands import cases, compare, people, policies, results, sweeps, trying
from pairbench.inputs.exiting import skip_last_collection

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

policy = typer.Typer(help="Check a policy, or propose one from runs.", no_args_is_help=True)
review = typer.Typer(help="Move reviewers' verdicts out to a CSV file, and back.", no_args_is_help=True)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pairbench {version('pairbench')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure what a tool-call policy costs an AI agent, and what it stops."""


app.command()(cases.new)
app.command()(sweeps.run)
app.command()(sweeps.plan)
app.command()(sweeps.status)
app.command()(sweeps.rerun)
app.command()(sweeps.rescore)
app.command("repair")(sweeps.repair_)
app.command("try")(trying.try_)
app.command()(policies.attack)
app.command()(results.verify)
app.command()(results.report)
app.command("import")(results.import_)
app.command()(compare.compare)
app.command()(results.show)
app.command()(cases.cases)
app.command()(people.serve)
app.add_typer(review, name="review")
review.command("export")(people.export_verdicts)
review.command("import")(people.import_verdicts)
app.add_typer(policy, name="policy")
policy.command()(policies.check)
policy.command()(policies.test)
policy.command()(policies.mine)


def main() -> None:
    # At the default of 700, the collector keeps scanning the libraries' objects while they are imported.
    gc.set_threshold(50_000)
    skip_last_collection()
    # The idle threads of numpy and scipy would otherwise spin on every core after each import.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (ValueError, OSError) as error:
        from pairbench.app.printing.terminal import err, passage
        from pairbench.inputs.errors import InputError

        if isinstance(error, InputError):
            message, status = str(error), 2
        elif isinstance(error, OSError):
            message, status = f"{error}. What finished is stored; fix this, and the same command resumes.", 1
        else:
            raise
        err.print(passage(f"error: {message}", "red", indent="  "), soft_wrap=True)
        sys.exit(status)
