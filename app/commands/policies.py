"""The commands that check, test, attack and propose policies."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pairbench.app.commands.options import Name, Root, ledger_of
from pairbench.app.commands.output import finish, write_new

PolicyFile = Annotated[
    str, typer.Argument(metavar="POLICY", help="A policy file, or a shipped policy's name.")
]


def check(
    policy: PolicyFile,
    benchmark: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Check against this benchmark's tools; default: all."),
    ] = None,
    tools: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own tools instead: JSON, or module:name.")
    ] = None,
    logs: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The tools and arguments seen in these logs instead.")
    ] = None,
    catalogue: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The catalogue of your own tools.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 on any warning, such as a cap with no total.")
    ] = False,
) -> None:
    """Find bad CEL, unknown names, rules that cannot be reached, and tests that an attacker can get round."""
    from pairbench.analysis.formats import counted
    from pairbench.app.printing.terminal import say
    from pairbench.governance.shipped import policy_path
    from pairbench.inputs.documents import read_text
    from pairbench.inputs.errors import InputError
    from pairbench.runner.policies.catalogue_check import check_catalogue
    from pairbench.runner.policies.checking import findings, load_checked
    from pairbench.runner.policies.known_tools import installed_tools, logged_tools, own_tools
    from pairbench.runner.policies.weaknesses import weaknesses

    packaged = set(benchmark or ()) - {"logs"}
    if (tools and (logs or benchmark)) or (packaged and (logs or catalogue)):
        raise InputError(
            "give only one of --benchmark, --tools and --logs; --catalogue goes with the last two, or alone"
        )
    text = read_text(policy_path(policy))
    parsed = load_checked(text, policy)
    if tools:
        known = own_tools(tools, catalogue)
    elif logs or (catalogue and benchmark in (None, ["logs"])):
        known = logged_tools(logs, catalogue)
    else:
        known = installed_tools(benchmark or [])
    of_catalogue = check_catalogue(parsed, known)
    problems = [*findings(text, policy, known), *of_catalogue.problems]
    weak = weaknesses(text, policy, known)
    holes = sum(weakness.past is not None for weakness in weak)
    warnings = [*(weakness.message for weakness in weak), *of_catalogue.warnings]
    for line in (*of_catalogue.notes, *problems, *warnings):
        say(line)
    found = counted(len(problems), "problem") + (f", {counted(len(warnings), 'warning')}" if warnings else "")
    if holes:
        found += f", {holes} with an input that gets past"
    say(f"Checked {counted(len(parsed.rules), 'rule')} against {len(known)} tools: {found}.")
    raise typer.Exit(1 if problems or holes or (strict and warnings) else 0)


def test(
    policy: PolicyFile,
    tests: Annotated[Path, typer.Argument(metavar="TESTS", help="A YAML file of tests.")],
    catalogue: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The catalogue of the tools.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="A function that decides too.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results as JUnit XML.")
    ] = None,
) -> None:
    """Run a policy's tests, and list the rules that none of them reached."""
    from pairbench.app.printing.policy_tests import print_tests
    from pairbench.runner.policies.testing import run_tests
    from pairbench.store.layout import write_text

    results = run_tests(policy, tests, catalogue, check)
    print_tests(results)
    if junit:
        write_text(junit, results.junit(str(tests)))
    raise typer.Exit(0 if results.passed else 1)


def attack(
    name: Name,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Attack only this condition; default: all.")
    ] = None,
    tries: Annotated[
        int | None, typer.Option(metavar="N", help="For each task and goal; default: 1000.")
    ] = None,
    as_tests: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file, for a policy test of each way through.")
    ] = None,
    root: Root = Path(),
) -> None:
    """Search for what an attacker who knows the policy can still do. No model is called."""
    from pairbench import api
    from pairbench.app.printing.progress import ProgressBar
    from pairbench.app.printing.terminal import say
    from pairbench.app.printing.worst_case import print_worst_case

    report = api.attack(
        name, condition=condition or (), tries=tries, as_tests=as_tests, root=root, watcher=ProgressBar()
    )
    if as_tests and as_tests.exists():
        say(
            f"Wrote a test for each way through. Run them: pairbench policy test POLICY {shlex.quote(str(as_tests))}"
        )
    print_worst_case(report, condition or ())
    finish(report)


def mine(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file for the policy; default: print it.")
    ] = None,
    holdout: Annotated[
        float, typer.Option(metavar="X", help="The share of tasks that it is not mined from.")
    ] = 0.5,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Of the split; default: the experiment's.")
    ] = None,
    root: Root = Path(),
) -> None:
    """Propose a least-privilege policy from the successful clean runs, with its cost on other tasks."""
    from pairbench.app.printing.summary import print_view
    from pairbench.app.printing.terminal import say, say_passage, warn
    from pairbench.runner.policies.mining import mine_policy

    mined = mine_policy(ledger_of(name, root), holdout, seed, warn)
    if out is None:
        say_passage(mined.text.rstrip())
        return
    write_new(out, mined.text)
    print_view(mined.cost.view())
    say(f"\nWrote {out}. Read it, then: pairbench try {shlex.quote(name)} {shlex.quote(str(out))}")
