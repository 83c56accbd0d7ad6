"""A repair goes back to no older data, and loses nothing that was paid for. All models here are scripted."""

import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest
from model_server import Reply
from support import ONE_TASK, PRICE, TWO_TASKS

from pairbench import api
from pairbench.api.results import Report
from pairbench.store.journal import tree_key
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.people.judgements import read_judgements
from pairbench.store.repair.salvage import salvage

pytestmark = pytest.mark.no_report

BOTH = "conditions=[C0,C5]"


@pytest.fixture
def layout(work):
    return Layout("reference", work.path)


def damage(path, *texts, only=slice(None), delete=False):
    """Cuts short, or deletes, the lines that have all of these texts."""
    lines = path.read_text().splitlines(keepends=True)
    chosen = [number for number, line in enumerate(lines) if all(text in line for text in texts)][only]
    assert chosen
    for number in chosen:
        lines[number] = "" if delete else lines[number][:-30] + "\n"
    path.write_text("".join(lines))


def paid_requests(server):
    return [request for request in server.requests if "ping" not in str(request)]


def spent_on_runs(layout):
    paid = (json.loads(line).get("paid") for line in layout.log.read_text().splitlines())
    return sorted(
        (one["run_key"], one["seat"], one["turn"]["usage"]["seconds"])
        for one in paid
        if one and one["run_key"]
    )


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def copy_example(work, name):
    layout = Layout(name, work.path)
    shutil.copytree(Path(__file__).parents[1] / "provenance" / name, layout.provenance)
    return layout


@pytest.mark.parametrize("has_copy", [True, False])
def test_the_last_two_configs_are_lost(work, layout, has_copy):
    for conditions in ("[C0]", "{C1: {policy: read-only}}", "[C0,C5]"):
        work(*(command := ["run", ONE_TASK, f"conditions={conditions}"]))
    damage(layout.log, '"type":"manifest"', only=slice(-2, None))
    if not has_copy:
        layout.manifest.unlink()
    work("repair", "reference")
    work("verify", "reference", status=0 if has_copy else 1)
    assert set(work.outcomes("reference").condition) == ({"C0", "C1", "C5"} if has_copy else set())
    work(*command)
    work("verify", "reference")
    assert set(work.attempts("reference").attempt) == {1}


@pytest.mark.parametrize("own_agent", [False, True])
def test_no_reply_that_survives_is_paid_for_again(work, layout, serve, agent, own_agent):
    server = serve()
    command = ["run", ONE_TASK, BOTH, agent(server) if own_agent else server.models(price=PRICE)]
    work(*command)
    whole, asked, spent = contents(layout.provenance), len(paid_requests(server)), spent_on_runs(layout)
    outcomes = list(work.outcomes("reference").outcome)

    def attempt_and_one_turn():
        damage(layout.log, '"type":"turn"', '/C0"', only=slice(1))
        damage(layout.log, '"type":"attempt"')

    def all_of_the_baseline():
        damage(layout.log, '/C0"', '"type":"attempt"', delete=True)
        damage(layout.log, '/C0"', '"type":"turn"', only=slice(1), delete=True)
        damage(layout.transcripts, '/C0"')

    def log_and_config():
        layout.log.unlink()
        layout.manifest.unlink()

    for harm in (attempt_and_one_turn, all_of_the_baseline, log_and_config):
        shutil.rmtree(layout.set_aside, ignore_errors=True)
        for path, data in whole.items():
            path.write_bytes(data)
        harm()
        work("repair", "reference")
        assert spent_on_runs(layout) == spent, harm
        work(*command)
        work("verify", "reference")
        assert len(paid_requests(server)) == asked, harm
        assert list(work.outcomes("reference").outcome) == outcomes


def test_a_grade_is_used_again_and_a_run_that_lacks_one_stays_owed(work, layout, serve):
    judge = serve(lambda _: Reply('{"reason": "Invented.", "score": 4}'))
    command = ["run", TWO_TASKS, "conditions=[C0]", f"judge={json.dumps(judge.entry(preflight=False))}"]
    work(*command)
    damage(layout.log, '"type":"attempt"')
    damage(layout.log, '"seat":"judge"', "user_task_1")
    text = work("repair", "reference").text
    assert "no request: 1" in text and "Still owed: 1 run " in text and len(judge.requests) == 2
    work(*command)
    assert list(work.outcomes("reference").judge_score) == [4, 4] and len(judge.requests) == 3


@pytest.mark.parametrize("cut", [False, True])
def test_a_second_repair_finishes_one_that_was_killed_at_any_step(work, layout, serve, monkeypatch, cut):
    work("run", TWO_TASKS, BOTH, serve().models(price=PRICE), "workers=1")
    spent = spent_on_runs(layout)
    damage(layout.log, '"type":"attempt"', "user_task_0", only=slice(1))
    damage(layout.log, '"type":"turn"', "user_task_0", only=slice(1))
    if cut:
        damage(layout.log, '"type":"attempt"', only=slice(-1, None), delete=True)
    damaged = contents(layout.provenance)

    def dying(function):
        def step(*arguments, **options):
            if next(steps) == last:
                raise KeyboardInterrupt
            return function(*arguments, **options)

        return step

    for last in count():
        shutil.rmtree(layout.provenance)
        for path, data in damaged.items():
            work.write(path, "").write_bytes(data)
        steps = count()
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", dying(os.replace))
            patch.setattr(Path, "unlink", dying(Path.unlink))
            try:
                salvage(layout)
                break
            except KeyboardInterrupt:
                pass
        work("repair", "reference")
        assert api.verify("reference").passed != cut, last
        assert (
            spent_on_runs(layout) == spent and b"user_task_0" in (layout.set_aside / "log.jsonl").read_bytes()
        )
    assert last > 5


def test_a_damaged_verdict_is_named_and_the_one_that_it_replaced_stays_withdrawn(work):
    layout = copy_example(work, "example")
    first = json.loads(layout.verdicts.read_text().splitlines()[0])
    later = json.dumps(first | {"verdict": "unclear", "note": "On second thoughts"})
    layout.verdicts.write_text(f"{layout.verdicts.read_text()}{later[:-1]}\n")
    text = " ".join(work("repair", "example").text.split())
    assert "verdict: unclear, note: On second thoughts" in text and first["reviewer"] in text
    history = next(iter(read_judgements(Ledger(layout)).values()))
    assert [one.verdict for one in history] == [first["verdict"], None]
    assert later[:-1] in (layout.set_aside / "verdicts.jsonl").read_text()


def test_an_old_store_with_no_config_left_keeps_its_turns_for_the_next_run(work):
    layout = copy_example(work, "example-2")
    before = Ledger(layout)
    damage(layout.log, '"type":"manifest"')
    layout.manifest.unlink()
    assert "No config is left" in work("repair", "example-2").text
    after = Ledger(layout)
    assert after.journal.spent == before.journal.spent
    paid = [pair.run_key(name) for pair, name, run in before.runs() if before.row(run.history[0]).model_calls]
    assert paid and all(after.stored_turns(run_key)[1] for run_key in paid)
    assert all(key in {one.run_key for one in after.tree_turns(tree_key(key))} for key in paid)
    assert "still holds paid turns" in work("import", "example-2", table(work), status=2).text


def table(work):
    return work.write(
        "rows.csv", "benchmark,task_id,model,condition,outcome\nb,t,m,C0,success\nb,t,m,C1,success"
    )


@pytest.mark.parametrize("repaired", [False, True])
@pytest.mark.parametrize("kind", ["manifest", "batch", "attempt"])
def test_copies_are_mended_by_copying_again(work, kind, repaired):
    for command in (["import", "rows", table(work)], ["compare", "arms", "rows:m/C0", "rows:m/C1"]):
        work(*command)
        name = command[1]
        damage(Layout(name, work.path).log, f'"type":"{kind}"')
        if repaired:
            assert (f"pairbench {command[0]}" in work("repair", name).text) == (kind != "manifest")
        work(*command)
        work("verify", name)


def test_a_slow_report_shows_the_newer_run(work, layout):
    work("run", ONE_TASK, "conditions=[C0]")
    read_earlier = Ledger(layout)
    work("run", ONE_TASK, BOTH)
    assert len(Report(read_earlier).results.outcomes) == len(work.outcomes("reference")) == 2


def test_a_watch_picks_up_a_sweep(work):
    work("run", ONE_TASK, "conditions=[C0]")
    saves = api.watch("reference", "read-only")
    assert next(saves).played == 1
    work("run", TWO_TASKS, "conditions=[C0]")
    assert next(saves).played == 2


@pytest.mark.reads_report
def test_nothing_in_data_changes_a_verdict(work, layout):
    def verdict():
        work("report", "reference")
        return work("verify", "reference", "--max-lost", 0, status=1).text

    work("run", ONE_TASK, BOTH)
    expected, rows = verdict(), work.outcomes("reference")
    rows.assign(outcome="success").to_parquet(layout.outcomes)
    assert verdict() == expected and work.outcomes("reference").equals(rows)
    for path in filter(Path.is_file, layout.data.rglob("*")):
        path.write_bytes(b"\xff{")
    assert verdict() == expected
    shutil.rmtree(layout.data)
    assert verdict() == expected


@pytest.mark.parametrize("name", ["reference", "example", "example-2"])
def test_reading_a_store_writes_nothing(work, name):
    if name == "reference":
        work("run", ONE_TASK, BOTH)
        shutil.rmtree(work.path / "data")
    else:
        copy_example(work, name)
    layout = Layout(name, work.path)
    layout.lock.unlink(missing_ok=True)
    before = contents(layout.provenance)
    pair = next(Ledger(layout).runs())[0]
    work("verify", name)
    work("status", name)
    work("show", name, pair.key)
    assert len(api.load(name).results.outcomes)
    work("compare", "arms", f"{name}:{pair.model}/C0", f"{name}:{pair.model}/C5")
    assert contents(layout.provenance) == before and not layout.data.exists()
