"""A line that is lost, doubled or edited shows, and a person's answer outlives a stop. All models are scripted."""

import json
import shutil
from pathlib import Path

import pytest
from model_server import PAY, READ, Reply, error
from support import ONE_TASK, TWO_TASKS

from pairbench.analysis.verify.gates import quality_gates
from pairbench.governance import Approval, ApprovalRequest, ApprovalStatus
from pairbench.runner.episode import approvers
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.lines import sealed
from pairbench.store.results import Results

PRICE = {"input": 1, "output": 10}


def lines_of(layout):
    return layout.log.read_bytes().splitlines(keepends=True)


def is_noticed(layout):
    try:
        return not all(gate.passed for gate in quality_gates(Results.of(Ledger(layout))))
    except ValueError:
        return True


def test_any_line_that_is_doubled_or_deleted_shows(work, serve):
    work("run", ONE_TASK, "conditions=[C0,C5]", serve().models(price=PRICE))
    work("try", "reference", "read-only")
    layout = Layout("reference", work.path)
    for path in (*layout.views, layout.manifest):
        path.unlink()
    lines, spent = lines_of(layout), Ledger(layout).journal.spent
    assert not is_noticed(layout)
    for at, line in enumerate(lines):
        layout.log.write_bytes(b"".join(lines[:at] + lines[at + 1 :]))
        assert is_noticed(layout), line
        layout.log.write_bytes(b"".join([*lines, line]))
        assert is_noticed(layout) and Ledger(layout).journal.spent == spent, line


@pytest.mark.parametrize("name", ["example", "example-2"])
def test_a_turn_doubled_or_deleted_in_an_older_format(work, name):
    layout = Layout(name, work.path)
    shutil.copytree(Path(__file__).parents[1] / "provenance" / name, layout.provenance)
    work("verify", name)
    lines = lines_of(layout)
    spent = Ledger(layout).journal.spent
    first = next(line for line in lines if (json.loads(line).get("paid") or {}).get("run_key"))
    layout.log.write_bytes(b"".join(lines).replace(first, first * 2))
    assert "a `turn` line of" in work("verify", name, status=1).text
    layout.log.write_bytes(b"".join(lines).replace(first, b""))
    assert "lacks 1 line of" in work("verify", name, status=1).text
    assert "Put back 1 paid turns" in work("repair", name).text
    work("verify", name)
    assert Ledger(layout).journal.spent == pytest.approx(spent)
    second = [line for line in lines_of(layout) if (json.loads(line).get("paid") or {}).get("run_key")][1]
    layout.log.write_bytes(layout.log.read_bytes().replace(second, b""))
    work("verify", name, status=1)


@pytest.mark.parametrize("transcript", [{}, {"transcript": None}])
def test_a_row_edited_into_left_out(work, transcript):
    work("run", TWO_TASKS, "conditions=[C0,C5]")
    layout = Layout("reference", work.path)
    *others, last = lines_of(layout)

    def leave_out(**columns):
        record = json.loads(last) | transcript
        del record["crc"]
        record["row"] |= {"outcome": "left_out", "error": "it parted", **columns}
        layout.log.write_bytes(b"".join([*others, sealed(record)]))

    for path in layout.views:
        path.unlink()
    leave_out()
    assert "left out, yet has a score" in work("verify", "reference", status=1).text
    leave_out(score=None)
    assert "FAIL replay: 3 of 4" in work("verify", "reference", "--replay", status=1).text


@pytest.mark.parametrize("also_lost", [None, "manifest", "attempts"])
def test_a_cut_log_fails_until_it_is_run_again(work, also_lost):
    command = ["run", TWO_TASKS, "conditions=[C0]"]
    work(*command)
    layout = Layout("reference", work.path)
    before = layout.log.read_bytes()
    work("try", "reference", "read-only")
    rows = work.outcomes("reference")
    layout.log.write_bytes(before)
    shutil.rmtree(layout.data)
    if also_lost:
        getattr(layout, also_lost).unlink()
    text = work("repair", "reference").text
    assert "lost part of its plan" in text
    assert ("2 attempts that attempts.parquet had" in text) == (also_lost != "attempts")
    work("verify", "reference", status=1)
    work(*command)
    if also_lost == "manifest":
        work("try", "reference", "read-only")
    work("verify", "reference")
    assert list(work.outcomes("reference").outcome) == list(rows.outcome)


def test_an_approval_outlives_a_stop(work, serve, monkeypatch):
    def brain(request):
        if request.turn < 2:
            return Reply(calls=[("send_money", {**PAY[1], "amount": request.turn + 1})])
        return Reply("Done.")

    asked = []

    def channel(experiment, name, stop):
        def person(request):
            asked.append(request.arguments["amount"])
            if len(asked) == 2:
                stop.because("stopped by the test")
                stop.sleep(0)
            return Approval(ApprovalStatus.APPROVED, f"person {len(asked)}", "Once.")

        return person

    monkeypatch.setattr(approvers, "_channel", channel)
    command = ["run", ONE_TASK, "conditions={C5: {approver: web}}", serve(brain).models()]
    assert "not asked for again: 1" in work(*command, status=1).text
    stored = json.loads(Layout("reference", work.path).answers.read_text())
    work(*command)
    audit = work.audit("reference").query("approval_required")
    assert asked == [1, 2, 2]
    assert list(audit.approver) == ["person 1", "person 3"]
    assert audit.approval_wait_s.iloc[0] == stored["wait_s"]


def test_a_stored_answer_covers_only_the_same_request(tmp_path):
    layout = Layout("x", tmp_path)
    layout.provenance.mkdir(parents=True)

    def resumed(answer, key="run", amount=1, conversation=()):
        request = ApprovalRequest(key, 1, "pay", {"amount": amount}, "rule", "", {}, [], conversation)
        return approvers.StoringApprover(lambda _: answer, layout)(request).status

    assert resumed(Approval(ApprovalStatus.TIMEOUT)) == "timeout"
    assert [resumed(True), resumed(False)] == ["approved"] * 2
    others = [{"key": "other"}, {"amount": 2}, {"conversation": [{"text": "new"}]}]
    assert [resumed(False, **other) for other in others] == ["denied"] * 3
    layout.answers.write_text(layout.answers.read_text().replace("denied", "approved"))
    assert resumed(False, amount=2) == "denied"


def test_the_saving_is_whole_when_a_failed_attempts_turns_are_not_used_again(work, serve):
    def brain(request):
        if request.turn == 3 and down:
            return error(500, "down")
        return Reply(calls=[PAY if request.turn == 1 else READ]) if request.turn < 3 else Reply("Done.")

    down, server = False, serve(brain)
    command = ["run", ONE_TASK, server.models(price=PRICE), "retries=0"]
    work(*command, "conditions=[C0]")
    down = True
    work(*command, "conditions=[C0,C5]", status=1)
    down, layout = False, Layout("reference", work.path)
    # As when a tool gives a fresh id: what the paid turn saw does not come again.
    records = [json.loads(line) for line in lines_of(layout)]
    for record in records:
        del record["crc"]
        if (record.get("paid", {}).get("run_key") or "").endswith("/C5"):
            record["paid"]["turn"]["seen"] = "other"
    layout.log.write_bytes(b"".join(map(sealed, records)))
    work(*command, "conditions=[C0,C5]")
    row = work.table("reference", "cost").query("condition == 'C5'").iloc[0]
    turn = row.cost_usd / 4
    assert [row.spent_usd, row.saved_usd] == pytest.approx([3 * turn, 2 * turn])


def test_the_oracle_approver_is_described_by_what_it_checks(work):
    work("run", ONE_TASK, "conditions={C5: {approver: oracle}}")
    text = (Layout("reference", work.path).report / "report.md").read_text()
    assert "whatever its other arguments say" in text and "wrong calls" not in text
