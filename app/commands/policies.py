"""The commands that check, try and propose policies."""

from typing import Annotated

import typer

PolicyFile = Annotated[
    str, typer.Argument(metavar="POLICY", help="A policy file, or a shipped policy's name.")
]


def check(
    policy: PolicyFile,
    benchmark: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Check against this benchmark's tools; default: all."),
    ] = None,
) -> None:
    """Find bad CEL, unknown tools and arguments, and rules that cannot be reached."""
    from pairbench.analysis.formats import counted
    from pairbench.app.terminal import say
    from pairbench.governance.checking import findings, load_checked
    from pairbench.governance.documents import read_text
    from pairbench.runner.conditions import policy_path
    from pairbench.runner.known_tools import installed_tools

    text = read_text(policy_path(policy))
    rules = len(load_checked(text, policy).rules)
    known = installed_tools(benchmark or [])
    problems = findings(text, policy, known)
    for problem in problems:
        say(problem)
    say(f"Checked {counted(rules, 'rule')} against {len(known)} tools: {counted(len(problems), 'problem')}.")
    raise typer.Exit(1 if problems else 0)
