"""The store names damage, overwrites nothing in silence, and its advice works. All models here are scripted."""

import json
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import ONE_TASK, TWO_TASKS, invented_run, stable

from pairbench import api
from pairbench.analysis.report import files
from pairbench.analysis.runs.side_by_side import Comparison
from pairbench.records.outcomes import Outcome
from pairbench.records.rows import Attempt, Transcript
from pairbench.records.turns import Speaker, ToolResult, Turn
from pairbench.store import upgrade
from pairbench.store.entries import check_entry
from pairbench.store.imports import sheets
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.lines import parse
from pairbench.store.log import open_log
from pairbench.store.manifest import StoredPolicy

ROOT = Path(__file__).parents[1]
BOTH = "conditions=[C0,C5]"


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(files.figures, "draw", lambda study: [])


@pytest.fixture
def old(work):
    for folder in ("data", "provenance"):
        shutil.copytree(ROOT / folder / "example", work.path / folder / "example")
    return Layout("example", work.path)


@pytest.fixture
def live(work, serve):
    server = serve()
    command = ["run", TWO_TASKS, BOTH, server.models()]
    work(*command)
    return Layout("reference", work.path), server, command


def edit(path, before, after, within=""):
    """Change the first line that has both texts, and return its number."""
    lines = path.read_text().splitlines(keepends=True)
    number = next(n for n, line in enumerate(lines) if before in line and within in line)
    lines[number] = lines[number].replace(before, after, 1)
    path.write_text("".join(lines))
    return number + 1


def results(work, name):
    """What came of each run, whichever attempt it was."""
    columns = ["run_key", "outcome", "score", "blocked", "tool_calls", "input_tokens", "cost_usd"]
    return api.load(name, work.path).results.outcomes[columns].sort_values("run_key", ignore_index=True)


def keep(path, wanted):
    path.write_text("".join(filter(wanted, path.read_text().splitlines(keepends=True))))


def test_a_changed_name_is_noticed_in_format_1(old):
    for line in old.log.read_bytes().splitlines()[2:]:
        record = json.loads(line)
        assert parse(line, upgrade._check_line) == (record, None)
        calls = record.get("paid", {}).get("turn", {}).get("calls", [])
        arguments = {name.encode() for call in calls for name in call["arguments"]}
        for name in re.finditer(rb'[{,]"(\w+)":', line) if record["type"] != "manifest" else ():
            changed = line[: name.start(1)] + b"Z" + line[name.start(1) + 1 :]
            assert parse(changed, upgrade._check_line).fault or name[1] in arguments


def test_any_changed_byte_is_noticed(live):
    dice = random.Random(0)
    for line in live[0].log.read_bytes().splitlines():
        for at in [*dice.sample(range(len(line)), 40), *range(len(line) - 20, len(line))]:
            assert parse(line[:at] + bytes([line[at] ^ 1]) + line[at + 1 :], check_entry).fault


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("log", '"outcome"', '"outcomf"'),
        ("log", '"blocked":false,', ""),
        ("log", '"attempt":2,"baseline_attempt":2', '"attempt":2,"baseline_attempu":2'),
        ("log", '"meanings"', '"meaningz"'),
        ("log", '"position":1,', '"positiom":1,'),
        ("verdicts", '"note"', '"nota"'),
    ],
)
def test_damage_is_named_and_repair_loses_no_row(work, old, file, before, after):
    rows, spent = results(work, "example"), Ledger(old).journal.spent
    number = edit(getattr(old, file), before, after)
    text = work("verify", "example", status=1 if file == "verdicts" else 2).text
    assert f"{file}.jsonl:{number}:" in text and "pairbench repair example" in text
    work("repair", "example")
    work("verify", "example")
    assert after in (old.set_aside / f"{file}.jsonl").read_text()
    pd.testing.assert_frame_equal(results(work, "example"), rows)
    assert Ledger(old).journal.spent == pytest.approx(spent)


def test_an_old_store_that_lost_a_batch_line_keeps_its_rows_and_fails_until_it_is_run(work, old):
    rows = results(work, "example")
    edit(old.log, '"pairs":[', '"pairs":(')
    assert "lost part of its plan" in work("repair", "example").text
    work("verify", "example", status=1)
    pd.testing.assert_frame_equal(results(work, "example"), rows)


def test_a_changed_value_fails_a_gate_and_repair_makes_the_true_row(work, live):
    layout, _, command = live
    rows, number = results(work, "reference"), edit(layout.log, '"score":1.0', '"score":0.0')
    for asked in (command, ["report", "reference"], ["verify", "reference"]):
        assert f"log.jsonl:{number}: changed" in work(*asked, status=1).text
    work("repair", "reference")
    pd.testing.assert_frame_equal(results(work, "reference"), rows)


def test_a_lost_attempt_is_rebuilt_from_its_paid_turns(work, live):
    layout, server, _ = live
    rows, asked = work.outcomes("reference"), len(server.requests)
    layout.attempts.unlink()
    edit(layout.log, '"row"', '"rov"', "user_task_0")
    assert "no request: 2" in work("repair", "reference").text
    work("verify", "reference")
    assert list(work.outcomes("reference").outcome) == list(rows.outcome)
    assert len(server.requests) == asked


def test_treatments_are_redone_with_a_lost_baseline(work, live):
    layout, _, command = live
    work("try", "reference", "read-only")
    keep(layout.log, lambda line: not re.search(r'"run_key":"[^"]*user_task_0/[^"]*/C0"', line))
    assert "2 are treatments whose baseline" in work("verify", "reference", status=1).text
    assert "so they are redone" in work(*command).text
    assert list(work.outcomes("reference").query("task_id == 'user_task_0'").attempt) == [1, 2, 2]
    work("verify", "reference")


@pytest.mark.parametrize("left", [None, 0, 4])
def test_a_lost_log_is_refused_and_its_turns_are_put_back(work, live, left):
    layout, server, command = live
    rows, views = work.outcomes("reference"), [path.read_bytes() for path in layout.views]
    layout.log.write_text("".join(layout.log.read_text().splitlines(keepends=True)[:left]))
    if left is None:
        layout.log.unlink()
    assert "pairbench repair reference" in work("status", "reference", status=1 if left else 2).text
    for asked in (command, ["report", "reference"]):
        assert "pairbench repair reference" in work(*asked, status=2).text
    assert [path.read_bytes() for path in layout.views] == views
    asked = len(server.requests)
    work("repair", "reference")
    work("verify", "reference", status=1)
    work(*command)
    assert [r for r in server.requests[asked:] if "ping" not in str(r)] == []
    pd.testing.assert_frame_equal(stable(work.outcomes("reference")), stable(rows))


def test_recordings_outlive_their_batch_line(work):
    work.write("a/run.json", invented_run("user_task_1", [], "1050"))
    work(*(command := ["run", "replay", "models.m.recorded=a"]))
    edit(Layout("replay", work.path).log, '"pairs"', '"pairz"')
    work("repair", "replay")
    work(*command)
    work.write("a/run.json", invented_run("user_task_1", [], "7"))
    assert "recording has changed" in work(*command).text


def test_lost_transcripts_fail_a_gate_and_are_made_again(work, live):
    layout, server, _ = live
    rows, asked = work.outcomes("reference"), len(server.requests)
    layout.transcripts.unlink()
    for name in ("verify", "report"):
        assert "pairbench repair reference" in work(name, "reference", status=1).text
    work("repair", "reference")
    work("verify", "reference")
    assert len(server.requests) == asked
    pd.testing.assert_frame_equal(stable(work.outcomes("reference")), stable(rows))


def test_a_damaged_transcript_costs_no_other(work, old):
    edit(old.transcripts, '"calls"', '"cals"', "/C5")
    text = work("verify", "example", status=1).text
    assert "transcripts.jsonl:2:" in text and "every transcript is whole: 2" in text
    assert "no request: 1" in work("repair", "example").text
    work("verify", "example")


def test_format_1_in_crlf_is_read_untouched_and_extended(work, old):
    for path in old.provenance.glob("*.json*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    before = old.log.read_bytes()
    shutil.rmtree(old.data)
    for name in ("verify", "report", "status", "repair"):
        work(name, "example")
    assert old.log.read_bytes() == before
    work("try", "example", "read-only")
    assert json.loads(old.manifest.read_text())["format_version"] == 4
    for path in old.provenance.glob("*.jsonl"):
        path.write_bytes(re.sub(b"\r?\n", b"\r\n", path.read_bytes()))
    work("verify", "example")
    assert "the runs differ from here" in work("show", "example", "user_task_0/scripted").text


@pytest.mark.parametrize("resume", [["run", ONE_TASK], ["rerun", "reference"]])
def test_a_killed_try_resumes(work, resume):
    layout = Layout("reference", work.path)
    work("run", ONE_TASK)
    views = {path: path.read_bytes() for path in layout.views}
    work("try", "reference", "read-only")
    keep(layout.log, lambda line: '"condition":"read-only' not in line)
    for path, data in views.items():
        path.write_bytes(data)
    assert "pairbench rerun reference" in work("status", "reference", status=1).text
    work(*resume)
    assert len(work.outcomes("reference")) == 4


def test_one_condition_is_shown_and_our_own_fault_names_the_error_log(work):
    layout = Layout("reference", work.path)
    work("run", ONE_TASK, "conditions=[C0]")
    assert "C0: success" in work("show", "reference", "user_task_0").text
    with open_log(layout) as log:
        pair, _, slot = next(log.ledger.runs())
        row = log.ledger.attempt(slot.attempts[0]).row
        failure = {"outcome": Outcome.INFRA_FAILURE, "error": "KeyError", "own_fault": True}
        other = replace(pair, trial=1)
        log.plan("2", [(other, None, ["C0"])])
        row = replace(row, trial=1, pair_key=other.key, run_key=other.run_key("C0"), **failure)
        log.add([Attempt(row, traceback="Traceback: invented")])
    text = work("status", "reference", status=1).text
    assert "errors.log" in text and "endpoint" not in text
    assert row.run_key in layout.errors.read_text() and "Traceback: invented" in layout.errors.read_text()
    assert "Traceback" not in layout.log.read_text()


def test_the_row_limit_counts_rows_and_a_cell_may_be_long(work, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 2)
    table = f'a,b\n1,"x\ny"\n\n2,{"z" * 140_000}\n'
    assert [len(row["b"]) for _, row in sheets.read_sheet(work.write("t.csv", table), "ab").rows] == [
        3,
        140_000,
    ]
    with pytest.raises(ValueError, match="limit of 2 rows"):
        sheets.read_sheet(work.write("t.csv", table + "3,z"), "ab")


@pytest.mark.parametrize(
    ("when", "reads"),
    [
        ("tool.name in task.expected_tools", True),
        ("args.a == 'x' && tool.name in task[ 'expected_tools' ]", True),
        ("args.expected_date == 1", False),
        ("args.task.expected_tools == 1", False),
        ("args.a == 'it\\'s task.expected_tools'", False),
    ],
)
def test_only_a_real_use_reads_the_answer_key(when, reads):
    text = json.dumps({"id": "p", "rules": [{"id": "r", "when": when, "then": "allow"}]})
    assert StoredPolicy(id="p", hash="", text=text).reads_answer_key is reads


@pytest.mark.parametrize(("seen", "parts_at"), [("digest", 1), ("", None)])
def test_runs_part_at_a_result_that_differs_but_not_in_format_1(old, seen, parts_at):
    ledger = Ledger(old)
    attempt, turn = ledger.attempt(next(ledger.runs())[2].attempts[0]), Turn(Speaker.AGENT, seen=seen)
    sides = (Transcript((turn, ToolResult(Speaker.AGENT, "clock", text))) for text in "12")
    assert Comparison(*(replace(attempt, transcript=side) for side in sides)).parts_at == parts_at
