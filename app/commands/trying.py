"""The command that tries a policy on stored runs."""

import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pairbench.app.commands.options import Name, Overrides, Root
from pairbench.app.commands.output import finish

if TYPE_CHECKING:
    from pairbench.api import DryRun, InputError


def try_(
    name: Name,
    policy: Annotated[
        str | None, typer.Argument(metavar="[POLICY]", help="A policy file, or a shipped policy's name.")
    ] = None,
    overrides: Overrides = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Set one of the policy's parameters.")
    ] = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,C", help="Try each value. Several give every combination."),
    ] = None,
    check: Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="A function that decides.")] = None,
    on_result: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="A function that filters each result.")
    ] = None,
    add_to_prompt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Text for the agent's system prompt; needs --live.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Let the model go on after a block. This is paid for.")
    ] = False,
    approver: Annotated[
        str, typer.Option(metavar="WHO", help="none, always, never, oracle, terminal or web.")
    ] = "none",
    on_block: Annotated[
        str, typer.Option(metavar="HOW", help="continue, or halt: then a replay is exact.")
    ] = "continue",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the counts: store nothing, and write no report.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="A dry run at each save of the policy, catalogue or check.")
    ] = False,
    root: Root = Path(),
) -> None:
    """Try a policy or a defence on the stored baseline tapes, and see what it changes."""
    from pairbench import api
    from pairbench.app.printing.tried import print_dry_run
    from pairbench.runner.config.grids import grid_of_flags, params_of_flags

    if policy and "=" in policy and not Path(policy).is_file():
        overrides, policy = [policy, *(overrides or ())], None
    options: dict[str, Any] = {
        "params": params_of_flags(param or []),
        "check": check,
        "on_result": on_result,
        "add_to_prompt": add_to_prompt,
        "approver": approver,
        "on_block": on_block,
        "root": root,
    }
    if live and (dry_run or watch):
        raise api.InputError("a dry run calls no model, so --live goes with neither --dry-run nor --watch")
    axes = grid_of_flags(grid) if grid else None
    if watch and axes:
        raise api.InputError("--watch follows one point, so give it --param in place of --grid")
    if dry_run and axes:
        _dry_run_each(name, policy, overrides or [], axes, options)
    elif watch:
        _print_each(api.watch(name, policy, *overrides or (), **options))
    elif dry_run:
        print_dry_run(result := api.dry_run(name, policy, *overrides or (), **options))
        raise typer.Exit(0 if result.passed else 1)
    else:
        from pairbench.app.printing.progress import ProgressBar

        finish(
            api.try_policy(
                name, policy, *overrides or (), **options, grid=axes, live=live, watcher=ProgressBar()
            )
        )


def _dry_run_each(
    name: str, policy: str | None, overrides: list[str], grid: dict[str, Any], options: dict[str, Any]
) -> None:
    from pairbench import api
    from pairbench.app.printing.terminal import say
    from pairbench.app.printing.tried import print_dry_run
    from pairbench.runner.config.experiment import located_at
    from pairbench.runner.config.grids import points

    with located_at("grid"):
        found = points(grid, options["params"])
    passed = True
    for ending, params in found.items():
        result = api.dry_run(name, policy, *overrides, **{**options, "params": params})
        say(f"\n--- {'-'.join(grid)}: {ending} ---", "dim")
        print_dry_run(result)
        passed &= result.passed
    raise typer.Exit(0 if passed else 1)


def _print_each(saves: Iterable["DryRun | InputError"]) -> None:
    """Until Ctrl-C. One that strikes inside a rule comes back as that rule's error, so it is also noted here."""
    from pairbench.app.printing.tried import print_save

    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        with suppress(KeyboardInterrupt):
            for result in saves:
                if interrupted:
                    return
                print_save(result)
    finally:
        signal.signal(signal.SIGINT, previous)
