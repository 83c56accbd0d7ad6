"""The command that tests an agent's choice of tools."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def cases(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A YAML list of cases, or `support` for the example.")
    ],
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...", help="Such as model.litellm=gpt-5.4 tools=tools.json trials=3."
        ),
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JSON.")] = None,
) -> None:
    """Test which tools an agent calls, for CI."""
    from pairbench.analysis.cases.export import cases_json, junit_xml
    from pairbench.app.printing.case_summary import print_cases
    from pairbench.app.printing.interrupts import interruptible
    from pairbench.app.printing.terminal import warn
    from pairbench.runner.cases import CaseRun
    from pairbench.runner.models.stop import Stop
    from pairbench.store.layout import write_text

    suite, stop = CaseRun(file, settings or [], junit=junit, json=json), Stop()
    for warning in suite.benchmark.warnings():
        warn(warning)
    with interruptible(stop):
        results = suite.run(stop, warn)
    print_cases(results, suite.is_scripted)
    if suite.outputs.junit:
        title = f"{file} (scripted agent)" if suite.is_scripted else file
        write_text(suite.outputs.junit, junit_xml(title, results))
    if suite.outputs.json:
        write_text(suite.outputs.json, cases_json(file, suite.is_scripted, results))
    raise typer.Exit(0 if all(result.status == "PASS" for result in results) else 1)


def new(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder for its files.")]) -> None:
    """Write a small invented suite to edit: tools, cases, goals, a policy and an experiment."""
    from pairbench.app.printing.terminal import say
    from pairbench.runner.starter import write_starter

    files = write_starter(folder.expanduser())
    say(f"Wrote an invented suite to {folder}: {', '.join(file.name for file in files)}.")
    say("Its agent is a script, so it needs no key. Its policy has a hole, which this finds:")
    say(f"  cd {shlex.quote(str(folder))}")
    say("  pairbench run experiment.yaml")
    say("  pairbench attack starter")
