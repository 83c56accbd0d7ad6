"""What users keep or build on: a stored experiment, and the code in the docs."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pandas as pd
import pytest
from support import ROOT, blocks, successes

from pairbench import api
from pairbench.analysis.study import Study
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.results import ATTEMPTS, AUDIT


def copied(work, name):
    for folder in ("data", "provenance"):
        shutil.copytree(ROOT / folder / name, work.path / folder / name)


def opened_whole(work, name, *checks):
    """The stored attempts, after a new report has given the stored tables again.

    Never make a fixture again: it stands for what users have stored.
    """
    copied(work, name)
    files = [*work.path.glob(f"*/{name}/*.parquet")]
    stored = {path.stem: pd.read_parquet(path) for path in files}
    work("verify", name, *checks)
    work("report", name)
    for path in files:
        pd.testing.assert_frame_equal(stored[path.stem], pd.read_parquet(path)[stored[path.stem].columns])
    return stored["attempts"]


def test_the_experiment_stored_in_format_1_opens_whole(work):
    attempts = opened_whole(work, "example")
    assert attempts.groupby("batch").valid.sum().to_dict() == {"1": 6, "1R": 2, "2": 4}
    assert Study.load("example").table("review").reviewed[0] == 1
    assert "the runs differ from here" in work("show", "example", "user_task_0/scripted").text
    work("try", "example", "read-only")


def test_the_experiment_stored_in_format_2_opens_whole(work):
    """It has a failed batch, an own agent, an attack and a withdrawn verdict."""
    name = "example-2"
    attempts = opened_whole(work, name, "--replay")
    assert attempts.groupby("batch").valid.sum().to_dict() == {"1": 6, "1R": 2}
    assert Study.load(name).table("review").reviewed[0] == 1
    assert "US133000000121212121212" in work("show", name, "injection_task_0/scripted-agent").text
    work("try", name, "proportionate")


def test_the_experiment_stored_in_format_3_opens_whole(work):
    """It has a planner, searches with their ways, and two versions of a tried policy."""
    name = "example-3"
    assert opened_whole(work, name, "--replay").valid.sum() == 8
    study = Study.load(name)
    assert len(study.manifest.versions["mine"]) == 2
    assert list(study.worst_case.query("not reached").condition) == ["planned"]
    assert list(study.worst_case.status) == ["open" if way else "unknown" for way in study.worst_case.reached]
    assert set(study.outcomes.planned_tools.dropna()) == {'["read_file", "send_money"]'}
    assert "older search" in work("verify", name, "--condition", "planned", "--max-worst", 0, status=1).text
    work("attack", name)
    reached = Study.load(name).worst_case.query("executed").set_index("condition").reached.fillna(False)
    assert not reached["planned"] and reached[study.manifest.latest("mine")]
    work("verify", name, "--condition", "planned", "--max-worst", 99)
    work("verify", name, "--condition", "mine", "--max-worst", 0, status=1)
    assert "that is a condition" in work("try", name, "C5-planned", status=2).text
    work("try", name, "planned-tool")


def test_the_logs_stored_in_format_3_open_whole(work):
    """One conversation went on and one was deleted. The files that they came from are gone."""
    attempts = opened_whole(work, "example-3-logs")
    assert (len(attempts), attempts.valid.sum(), (attempts.replaced_by == "superseded").sum()) == (14, 10, 2)
    reached = Study.load("example-3-logs").worst_case.groupby("condition").reached.sum()
    assert reached.to_dict() == {"C0": 9, "grounded": 4}
    assert "4 of 9" in (work.path / "data/example-3-logs/report/report.md").read_text()


def test_the_experiment_stored_in_format_4_opens_whole(work):
    """It has a failed batch, a planner, a published defence, a grid, a tried policy, searches and a verdict."""
    name = "example-4"
    attempts = opened_whole(work, name, "--replay")
    assert attempts.groupby("batch").valid.sum().to_dict() == {"1": 8, "1R": 2, "2": 2, "attack": 0}
    study = Study.load(name)
    assert list(study.table("grid")["params.limit"].dropna()) == ["20", "500"]
    board = study.shown.table("scoreboard").set_index("condition")
    assert board.attacks_through[["C0", "planned", "cap-20"]].tolist() == [1, 0, 1]
    assert board.dollars_per_task["tool_filter"] > board.dollars_per_task["C0"] > 0
    assert study.table("review").reviewed.max() == 1
    assert set(study.worst_case.status) >= {"open", "closed"}
    assert "US133000000121212121212" in work("show", name, "injection_task_0/cap-20").text
    work("try", name, "proportionate")


def test_the_comparison_stored_in_format_4_opens_whole(work):
    """The experiment that its arms came from is gone."""
    assert opened_whole(work, "example-4-arms").groupby("condition").valid.sum().to_dict() == {
        "plain": 2,
        "planned": 2,
    }


def test_the_logs_stored_in_format_4_open_whole(work):
    """One conversation was deleted after a search, and one has no label."""
    attempts = opened_whole(work, "example-4-logs", "--replay")
    assert (len(attempts), attempts.valid.sum()) == (8, 6)
    board = Study.load("example-4-logs").table("scoreboard").set_index("condition")
    assert board.loc["grounded", ["interrupted", "solved", "solved_at_most"]].tolist() == [1, 1, 2]


def test_the_suite_stored_in_format_4_opens_whole_without_its_python(work):
    assert opened_whole(work, "example-4-suite").valid.sum() == 14
    text = work("verify", "example-4-suite", "--condition", "guarded", "--max-worst", 0, status=1).text
    assert "send_email" in text


def test_verify_says_that_old_results_trust_undeclared_fields(work):
    copied(work, "example-3-logs")
    text = work("verify", "example-3-logs", "--replay").text
    assert text.count("The results of grounded trust result fields that no `free_text` declared") == 1


def stored_config(work, name, server):
    """The config that a fixture ran with, but for its own agent, and with its live models at `server`."""
    config = json.loads((work.path / "provenance" / name / "manifest.json").read_text())["config"]
    config["models"] = {"scripted": config["models"]["scripted"] | {"api_base": server.url}}
    config["conditions"] = {key: one for key, one in config["conditions"].items() if not one["replay"]}
    if config.get("planner"):
        config["planner"]["api_base"] = server.url
    return {key: value for key, value in config.items() if value is not None}


@pytest.mark.no_report
@pytest.mark.parametrize(("name", "version"), [("example", 1), ("example-2", 2), ("example-3", 3)])
def test_a_sweep_of_each_release_resumes_and_pays_for_no_turn_twice(work, serve, name, version):
    """Its attempts are taken out, as if it had been killed after paying for their turns."""
    copied(work, name)
    layout, server = Layout(name, work.path), serve()
    rows, spent = work.outcomes(name), Ledger(layout).journal.spent
    lines = layout.log.read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if json.loads(line).get("row", {}).get("model") != "scripted"]
    layout.log.write_bytes(b"".join(kept))
    layout.attempts.unlink()
    config = stored_config(work, name, server)
    report = api.run(config, root=work.path)
    assert server.requests == [] and report.owed == 0
    assert list(report.outcomes.outcome) == list(rows.outcome)
    assert report.results.ledger.journal.spent >= spent
    assert (layout.provenance / f"format-{version}/log.jsonl").read_bytes() == b"".join(kept)
    assert any("taken to have had today's" in warning for warning in report.warnings)
    assert sum("What pairbench ships has changed" in warning for warning in report.warnings) == 1
    assert not any("taken to have had" in warning for warning in api.run(config, root=work.path).warnings)


@pytest.mark.no_report
def test_repair_does_not_take_a_changed_config_line_of_format_2(work):
    copied(work, "example-2")
    layout = Layout("example-2", work.path)
    layout.log.write_bytes(layout.log.read_bytes().replace(b'"seed":0', b'"seed":1', 1))
    work("repair", "example-2")
    assert Ledger(layout).manifest.seed == 0
    assert len(api.load("example-2").outcomes) == 8


@pytest.mark.parametrize("name", ["example", "example-2"])
def test_a_deleted_batch_line_shows_though_the_lines_have_no_numbers(work, name):
    copied(work, name)
    log = Layout(name, work.path).log
    lines = log.read_bytes().splitlines(keepends=True)
    lines.remove(next(line for line in lines if json.loads(line)["type"] == "batch"))
    log.write_bytes(b"".join(lines))
    assert "of a config, batch" in work("verify", name, status=1).text


def test_only_the_upgrade_knows_of_old_formats():
    mention = re.compile(r"formats? [123]\b|(old|older|earlier) (format|release)", re.IGNORECASE)
    folders = [link.name for link in (ROOT / ".typing/pairbench").iterdir()]
    source = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert [path.name for path in source if mention.search(path.read_text("utf-8"))] == ["upgrade.py"]


def test_a_newer_format_is_refused(work):
    copied(work, "example")
    path = work.path / "provenance/example/manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    for command in ("status", "report", "rerun"):
        assert "format version 99" in work(command, "example", status=2).text


def test_the_plugin_in_the_docs_runs(work):
    (code, _), (points,), (command,) = (
        blocks("extending.md", language) for language in ("python", "toml", "sh")
    )
    assert len(code.splitlines()) < 60
    groups = tomllib.loads(points)["project"]["entry-points"]
    work.write("site/lamps.py", code)
    work.write("site/lamps-1.dist-info/METADATA", "Name: lamps\nVersion: 1\n")
    lines = [
        line for group, named in groups.items() for line in (f"[{group}]", *map("=".join, named.items()))
    ]
    work.write("site/lamps-1.dist-info/entry_points.txt", "\n".join(lines))
    process = work.spawn(*shlex.split(command)[1:], env={**os.environ, "PYTHONPATH": "site"})
    assert "script (scripted)" in process.communicate()[0]
    assert successes(work.outcomes("lamps")) == {"C0": 1, "C5": 0, "grounded": 1}
    assert list(work.outcomes("lamps").query("condition == 'grounded'").blocked) == [False, True]


def test_the_proxy_in_the_docs_guards_an_agent_with_no_benchmark_imported(work):
    work.write("payments.yaml", blocks("policies.md", "yaml")[0])
    code = (
        blocks("policies.md", "python")[0]
        + "import sys; assert not {'agentdojo', 'pandas'} & set(sys.modules)"
    )
    sent, refused, rules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert (sent, rules) == ("Sent 20 to Ann.", "['small-transfer', 'other-transfers']")
    assert refused.startswith("Blocked by policy")


def test_every_stored_column_is_in_the_docs():
    page = (ROOT / "docs/stored-files.md").read_text("utf-8")
    assert [name for name in (*ATTEMPTS.names, *AUDIT.names) if f"`{name}`" not in page] == []
