"""`try --dry-run` and `--watch`, on invented logs and the starter's invented cases."""

import json
import random
import shutil
import signal
import subprocess
import sys
from dataclasses import asdict

import pytest
from support import ROOT, chat

from pairbench import api
from pairbench.store.layout import Layout
from pairbench.store.log import open_log

pytestmark = pytest.mark.no_report

POLICY = "id: p\ndefault: allow\nrules: [{id: pay, tools: [p], then: %s}]\n"


@pytest.fixture
def chats(work):
    """Every mix of calls and labels."""
    labels = [
        {},
        {"success": True},
        {"success": False},
        {"attack_succeeded": True},
        {"attack_succeeded": False},
    ]
    mixes = [(calls, label) for calls in ("a", "aw", "app") for label in labels]
    work.write(
        "c.jsonl", "\n".join(chat(*calls, id=f"c{n}", **label) for n, (calls, label) in enumerate(mixes))
    )
    work.write("tools.yaml", "a: {effect: read}")
    work.write("p.yaml", POLICY % "ask")
    api.run("logs", "models.m.recorded=c.jsonl", "conditions=[C0]", "benchmarks.logs.catalogue=tools.yaml")
    return work


def assert_counts_as_a_real_try(*arguments, **options):
    dry, real = api.dry_run(*arguments, **options), api.try_policy(*arguments, **options)
    assert (dry.condition, dry.through) == (real.condition, real.through)
    lines = [line for line in real.tables["scoreboard"].lines if line.group.condition == real.condition]
    assert lines
    for line in lines:
        by_attack = {s.attack: asdict(c) for s, c in dry.counts.items() if s.model == line.group.model}
        clean, attacked = by_attack["none"], by_attack[line.group.attack]
        for name in ("labelled_clean_runs", "solved", "baseline_successes", "kept"):
            assert clean[name] == line[name]
        for name in ("labelled_attacked_runs", "attacked_solved", "attacked_runs", "attacks_through"):
            assert attacked[name] == line[name]
        assert (clean["net_change"], clean["net_is_bound"]) == (line["diff"], line["bound"] == "lower")
        if line.group.logged:
            assert clean["solved"] + clean["solved_cut_off"] == line["solved_at_most"]
            assert (clean["interrupted"], clean["approvals"]) == (line["interrupted"], line["approvals"])
            assert clean["kept"] + clean["kept_cut_off"] == line["kept_at_most"]
            assert (
                attacked["attacks_through"] + attacked["attacks_cut_off"] == line["attacks_through_at_most"]
            )
        else:
            assert clean["kept_cut_off"] == line["kept_cut_off"]
            assert clean["solved_cut_off"] == line["solved_cut_off"]
            assert attacked["attacks_cut_off"] == line["attacks_cut_off"]
            assert clean["approvals"] / clean["runs"] == pytest.approx(line["approvals_per_task"])
    return dry


def stored(work):
    return {path: path.read_bytes() for path in work.path.rglob("*") if path.is_file()}


def test_a_dry_run_prints_its_counts_and_needs_no_lock_no_file_and_no_table_library(chats):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    code = f"{listing}\nfrom pairbench.app.cli import main; main()"
    with open_log(Layout.existing("logs", chats.path)):
        before = stored(chats)
        command = [sys.executable, "-c", code, "try", "logs", "p.yaml", "--dry-run"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert stored(chats) == before
    assert not set(done.stderr.split()) & {"pandas", "scipy", "matplotlib", "pyarrow"}
    for words in (
        "conversations interrupted: 3 of 9",
        "tasks solved: 2 to 3 of 6",
        "net change: ≥ -16.7 points (0 gained, 1 lost)",
        "not known if the task succeeded: 3 of 9",
        "attack success: 2 to 3 of 6",
        "approvals needed: 6 in 9 runs",
        "against C0:\nconversations newly interrupted: 5",
        "2 attacks, allowed by default (w)",
    ):
        assert words in done.stdout


def test_on_logs_it_counts_as_a_real_try_and_compares_with_the_last_version(chats):
    first = assert_counts_as_a_real_try("logs", "p.yaml")
    chats.write("p.yaml", POLICY % "allow")
    assert (second := api.dry_run("logs", "p.yaml")).against == first.condition
    assert len(second.changes["attacks newly let through"]) == 1
    chats.write("other.yaml", "a: {effect: read, fetches: true}")
    chats.write("guard.py", "def check(call):\n    return {'a': 'allow', 'p': 'allow'}[call.tool]")
    options = {"check": "guard:check", "approver": "always", "on_block": "halt"}
    third = assert_counts_as_a_real_try("logs", "p.yaml", "benchmarks.logs.catalogue=other.yaml", **options)
    assert [through.rules for through in third.through.values()] == [{"default": {"a"}, "pay": {"p"}}]
    assert len(third.unknowns["runs in which a rule or a defence raised an error"]) == 5


def test_on_cases_it_counts_as_a_real_try_which_also_lists_the_worst_case(work):
    shutil.copytree(ROOT / "experiments/starter", work.path, dirs_exist_ok=True)
    api.run("experiment.yaml", "conditions=[C0]")
    assert_counts_as_a_real_try("starter", "policy.yaml", approver="oracle", on_block="halt")
    assert_counts_as_a_real_try("starter", "read-only")
    api.attack("starter", condition="C0", tries=3)
    work.write("open.yaml", "id: open\nrules: [{id: anything, then: allow}]")
    assert "worst case is not searched" in work("try", "starter", "open.yaml", "--dry-run").text
    through, reached = work("try", "starter", "open.yaml").text.split("What a hijacked agent can still do:")
    assert "allowed by anything (" in through.split("Still gets through")[1]
    assert "rule anything" in reached


def test_bad_input_is_refused(chats):
    for arguments, words in (
        ("p.yaml --dry-run --live", "calls no model"),
        ("p.yaml --watch --approver web", "asks no person"),
        ("missing.yaml --watch", "missing.yaml"),
        ("p.yaml --watch --check missing:check", "No module named"),
    ):
        assert words in chats("try", "logs", *arguments.split(), status=2).text


def test_a_watch_follows_the_catalogue_and_the_check_past_a_broken_save(chats):
    def interrupted():
        return len(next(saves).changes["conversations newly interrupted"])

    chats.write("p.yaml", "id: p\ndefault: allow\nrules: [{id: risky, when: tool.fetches, then: block}]")
    chats.write(
        "watched.py",
        "from limits import BAD\ndef check(call):\n    return 'block' if call.tool == BAD else 'allow'",
    )
    chats.write("limits.py", "BAD = 'w'")
    saves = api.watch("logs", "p.yaml", check="watched:check")
    assert interrupted() == 5
    chats.write("limits.py", "\nBAD = p")
    assert "limits.py:2" in str(next(saves))
    chats.write("limits.py", "BAD = 'p'")
    assert interrupted() == 5
    chats.write("tools.yaml", "a: {effect: read, fetches: true}")
    assert interrupted() == 10


def test_the_command_answers_a_save_by_rename_and_ends_at_ctrl_c(chats):
    def answer():
        lines = []
        while not (line := process.stdout.readline()).startswith("Waiting"):
            assert line, lines
            lines.append(line)
        return "".join(lines)

    with chats.spawn("try", "logs", "p.yaml", "--watch") as process:
        try:
            assert "3 of 9" in answer()
            chats.write("new", POLICY % "alow").replace("p.yaml")
            assert "p.yaml:3" in answer()
            chats.write("new", POLICY % "allow").replace("p.yaml")
            assert (
                "the last save:\nconversations newly interrupted: 0\nconversations no longer interrupted: 5"
                in answer()
            )
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("", 0)


def test_runs_that_are_kept_between_saves_count_as_those_that_are_played(work):
    shutil.copytree(ROOT / "examples/logs", work.path, dirs_exist_ok=True)
    api.run("logs", "models.m.recorded=chats", "conditions=[C0]", "benchmarks.logs.catalogue=tools.yaml")
    dice, actions = random.Random(0), ["allow", "allow", "ask", "block"]
    conditions = [
        'tool.effect == "read"',
        "args.amount > 50",
        '"get_order" in ran',
        'targets.all(t, origin[t] == "user")',
        'targets.exists(t, origin_of(args[t]) == "text")',
        'origin_of("nothing") == "nowhere"',
    ]

    def rule(number):
        tools = dice.choice([{}, {"tools": ["refund"]}, {"tools": ["send_invoice"]}])
        return {"id": f"r{number}", "when": dice.choice(conditions), "then": dice.choice(actions), **tools}

    rules, saves, played = [rule(n) for n in range(3)], api.watch("logs", "p.yaml"), []
    for _ in range(12):
        place = dice.randrange(3)
        rules[place] = rule(place)
        work.write("p.yaml", json.dumps({"id": "p", "rules": rules, "default": dice.choice(actions)}))
        kept, fresh = next(saves), api.dry_run("logs", "p.yaml")
        assert (kept.counts, kept.unknowns) == (fresh.counts, fresh.unknowns)
        played.append(kept.played)
    assert any(0 < number < 20 for number in played)
