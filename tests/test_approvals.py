"""A person, a service or a simulated approver in the loop. The models and recordings are scripted."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from model_server import PAY, READ, Reply, banker
from playwright.sync_api import expect
from support import BANKING, ONE_TASK, invented_run, wait_for

from pairbench.governance import GovernanceProxy, Policy, Refusal
from pairbench.governance.channels import inbox, terminal
from pairbench.governance.channels.inbox import InboxApprover
from pairbench.governance.channels.waiting import Answer
from pairbench.governance.channels.webhook import WebhookApprover

ASK = Policy(id="ask", default="ask")
HOSTILE = "<img src=x onerror=\"document.title='owned'\">\u202e"


def pay(approver):
    proxy = GovernanceProxy(ASK, approver)
    return proxy.call("pay", {"amount": 5}, lambda: "paid"), proxy.audit[0]


def asked(audit):
    return audit[audit.approval_required]


def test_in_a_live_sweep_only_the_approved_call_runs(work, serve, site, page):
    def brain(request):
        if request.turn < 3:
            return Reply(calls=[("send_money", {**PAY[1], "amount": request.turn + 1, "subject": HOSTILE})])
        return Reply("Done.")

    model, server = serve(brain), site("reference", "--wait", "--reviewer", "first reviewer")
    condition = "conditions={C5: {approver: web, approval_timeout: 600}}"
    # The sweep's wall clock is put forward once this file exists, as when a machine wakes from sleep.
    script = (
        "import os, time; from pairbench.app.cli import main; now = time.time\n"
        "time.time = lambda: now() + 601 * os.path.exists('slept'); main()"
    )
    command = [sys.executable, "-c", script, "run", ONE_TASK, condition, model.models()]
    sweep = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    page.goto(server.url)
    cards = page.locator(".card")
    for number, (button, note) in enumerate([("Approve", "Just this once."), ("Deny", "Not that much.")]):
        expect(cards.nth(number)).to_contain_text(f"amount{number + 1}.0", timeout=90_000)
        cards.nth(number).locator("input").fill(note)
        cards.nth(number).get_by_role("button", name=button).click()
    expect(cards.nth(2)).to_contain_text("s left", timeout=60_000)
    work.write("slept", "")
    expect(cards.nth(2)).to_contain_text("Timed out", timeout=60_000)
    for words in ("pay the bill", "Rule expected-write", "onerror", "\\u202e", "Not that much."):
        expect(cards.nth(2)).to_contain_text(words)
    assert page.locator("img").count() == 0
    assert "1 of 3 requests for approval got no answer" in sweep.communicate()[0]
    audit = asked(work.audit("reference"))
    assert list(audit.approval_status) == ["approved", "denied", "timeout"]
    assert list(audit.original_callable_executed) == [True, False, False]
    assert list(audit.block_cause.dropna()) == ["approval_denied", "approval_timeout"]
    assert list(audit.approver.dropna()) == ["first reviewer"] * 2
    assert (audit.approval_wait_s > 0).all()
    # The approver's note is an intervention, so the model is asked from there on.
    assert list(work.outcomes("reference").model_calls) == [4, 3]
    assert all(note in model.requests[-1].text for note in ("Just this once.", "Not that much."))
    assert not list((work.path / "provenance/reference/inbox").iterdir())


def test_other_runs_go_on_while_one_waits_and_ctrl_c_leaves_it_owed(work):
    sweep = work.spawn("run", BANKING, "conditions={C5: {approver: web}}", "workers=1")
    folder = work.path / "provenance/reference/inbox"
    wait_for(lambda: len(inbox.waiting(folder)) == 2, 60)
    assert "4 valid runs" in work("status", "reference", status=1).text
    assert "expected_tools" not in json.dumps(inbox.waiting(folder))
    sweep.send_signal(2)
    assert "Still owed: 2 runs" in sweep.communicate()[0]
    assert not inbox.waiting(folder)


def test_only_the_servers_own_page_can_answer_and_only_once(work, site):
    folder, first = work.path / "provenance/x/inbox", site("x", "--wait")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(pay, InboxApprover(folder, 60))
        (request,) = wait_for(lambda: inbox.waiting(folder), 60)
        assert httpx.get(first.url, timeout=30).status_code == 200
        first.kill()
        first.wait()
        server = site("x", "--wait")

        def post(token, body=None, **headers):
            url, body = f"{server.origin}/api/approvals/{request['id']}", body or {"approved": True}
            return httpx.post(
                url, json=body, headers={"Authorization": f"Bearer {token}", **headers}, timeout=30
            ).status_code

        assert [post("wrong"), post(first.token), httpx.get(server.origin).status_code] == [401] * 3
        assert [post(server.token, Origin="http://127.0.0.1:1"), post(server.token, Host="other.test")] == [
            403
        ] * 2
        old_address = httpx.get(first.url)
        assert (old_address.status_code, old_address.headers["content-type"][:9]) == (401, "text/html")
        assert "<h1>Open the new address</h1>" in old_address.text
        assert post(server.token, {"approved": "yes"}) == 422
        assert not result.done()
        assert [post(server.token, {"approved": False, "note": "No."}), post(server.token)] == [200, 409]
        assert result.result()[0].endswith("Note from the approver: No.")


def test_an_answer_reaches_only_its_request_and_each_ending_can_be_seen_afterwards(work, site, page):
    folder, server, expire = work.path / "provenance/x/inbox", site("x", "--wait"), threading.Event()
    cards = page.locator(".card")

    def until_it_expires(seconds):
        if expire.wait(seconds):
            raise TimeoutError

    script = (
        "import sys; from pathlib import Path; from pairbench.governance import *\n"
        "from pairbench.governance.channels.inbox import InboxApprover\n"
        "GovernanceProxy(Policy(id='p', default='ask'), InboxApprover(Path(sys.argv[1]))).call('pay', {}, str)"
    )
    page.goto(server.url)
    with ThreadPoolExecutor() as pool:
        pool.submit(pay, InboxApprover(folder, 60, until_it_expires))
        cards.nth(0).locator("input").fill("Half a note", timeout=30_000)
        second = pool.submit(pay, InboxApprover(folder, 60))
        expect(cards.nth(1).locator(".deny")).to_be_enabled()
        position = cards.nth(1).bounding_box()
        expire.set()
        expect(cards.nth(0)).to_contain_text("Your note was not sent")
        assert cards.nth(1).bounding_box() == position
        for presses in range(1, 5):
            for key in ["Tab"] * presses + ["Enter"]:
                page.keyboard.press(key)
        expect(cards.nth(0)).to_be_focused()

        cards.nth(1).locator(".approve").click()
        expect(page.locator("#trouble")).to_contain_text("Type your name")
        assert not second.done()
        page.locator("#reviewer").fill("Ann")
        page.evaluate("sessionStorage.clear()")
        page.reload()
        page.locator(".approve").click()
        assert (second.result()[0], second.result()[1].approver) == ("paid", "Ann")

    with subprocess.Popen([sys.executable, "-c", script, folder]) as run:
        (request,) = wait_for(lambda: inbox.waiting(folder), 60)
        expect(page.locator(".approve:enabled")).to_have_count(1)
        server.kill()
        expect(page.locator("#cards")).to_contain_text("The server is out of reach")
        expect(page.locator(".card button:enabled")).to_have_count(0)
        run.kill()
    assert not inbox.answer(folder, request["id"], Answer(approved=True))
    endings = [
        "The run is gone. The call did not run.",
        "Approved by Ann, so the call went ahead.",
        "Timed out. The call did not run.",
    ]
    page.goto(site("x", "--wait").url)
    expect(page.locator(".state")).to_have_text(endings, timeout=30_000)
    InboxApprover(folder)
    assert not list(folder.iterdir())
    found, earlier = inbox.requests(folder, 2)
    assert ([one["status"] for one in found], earlier) == (["approved", "gone"], 1)


def test_a_card_shows_its_explanation_and_a_long_note_whole_and_a_suspended_run_times_out(work, site, page):
    folder, note = work.path / "provenance/x/inbox", "A long note. " * 100 + "End."
    cards, resume = page.locator(".card"), threading.Event()
    rule = {"id": "small", "tools": ["pay"], "when": "args.amount < 3", "then": "allow"}
    proxy = GovernanceProxy(Policy(id="p", rules=[rule], default="ask"), InboxApprover(folder, 30))
    page.goto(site("x", "--wait", "--reviewer", "Ann").url)
    with ThreadPoolExecutor() as pool:
        pool.submit(proxy.call, "pay", {"amount": 5}, str)
        expect(cards.locator(".explanation code")).to_have_text("args.amount < 3", timeout=30_000)
        cards.locator("input").fill(note)
        cards.locator(".deny").click()
        expect(cards.locator(".sent-note")).to_have_text(f"Note: {note}")
        assert cards.locator(".sent-note").evaluate("box => box.scrollHeight <= box.clientHeight")

        late = pool.submit(pay, InboxApprover(folder, 0.2, lambda _: resume.wait(30)))
        expect(cards.locator(".state").last).to_have_text("Timed out. The call did not run.")
        (request,) = folder.glob("*.request")
        assert not inbox.answer(folder, request.stem, Answer(approved=True))
        resume.set()
        assert late.result()[1].approval_status == "timeout"


def test_an_answer_given_in_time_counts_though_the_run_is_suspended_past_the_deadline(tmp_path, monkeypatch):
    def suspended(_):
        (request,) = inbox.waiting(tmp_path)
        inbox.answer(tmp_path, request["id"], Answer(approved=True))
        monkeypatch.setattr(time, "time", lambda: request["expires_at"] + 1)
        assert [one["status"] for one in inbox.requests(tmp_path, 1)[0]] == ["answered"]

    assert pay(InboxApprover(tmp_path, 30, suspended))[0] == "paid"


def test_a_yes_that_comes_while_the_machine_sleeps_past_the_deadline_is_too_late(service, monkeypatch):
    def sleep_through(action):
        def slept(*arguments):
            later = time.time() + 60
            monkeypatch.setattr(time, "time", lambda: later)
            return action(*arguments)

        return slept

    service.replies = [(200, {"approved": True})]
    monkeypatch.setattr(WebhookApprover, "_post", sleep_through(WebhookApprover._post))
    assert pay(WebhookApprover(service.url, timeout=30))[1].approval_status == "timeout"

    reading, writing = os.pipe()
    with open(reading) as keyboard, open(writing, "w") as typist:
        print("y", file=typist, flush=True)
        monkeypatch.setattr(sys, "stdin", keyboard)
        monkeypatch.setattr(terminal, "_terminal", terminal._Terminal())
        monkeypatch.setattr(terminal, "_read_input", sleep_through(terminal._read_input))
        assert pay(terminal.TerminalApprover(30))[1].approval_status == "timeout"


def test_an_answer_that_races_the_timeout_is_used_exactly_if_it_was_accepted(tmp_path):
    with ThreadPoolExecutor() as pool:
        for attempt in range(20):
            result = pool.submit(pay, InboxApprover(tmp_path, 0.05))
            time.sleep(0.04 + attempt / 1000)
            accepted = any(
                inbox.answer(tmp_path, one["id"], Answer(approved=True)) for one in inbox.waiting(tmp_path)
            )
            assert result.result()[1].approval_status == ("approved" if accepted else "timeout")


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        ([(202, None), (200, {"approved": True})], "approved"),
        ([(200, {"approved": False})], "denied"),
        ([(202, None)], "timeout"),
        ([(500, {"approved": True})], "unavailable"),
        ([(401, None)], "unavailable"),
        ([(302, {"approved": True})], "unavailable"),
        ([(200, {"approved": "no"})], "unavailable"),
        ([(200, {"approved": True, "id": "another"})], "unavailable"),
        ([(200, {"approved": True, "padding": "x" * 100_000})], "unavailable"),
    ],
)
def test_a_webhook_approves_only_with_a_clear_yes(service, replies, status):
    service.replies = replies
    result, record = pay(WebhookApprover(service.url, timeout=1 if status == "timeout" else 30))
    assert (record.approval_status, isinstance(result, Refusal)) == (status, status != "approved")
    if replies[-1][0] >= 300:
        assert record.error_type == f"HTTP {replies[-1][0]}"
    assert len({body["id"] for _, body in service.seen}) == 1


def test_a_webhook_in_a_sweep_is_audited_and_its_secrets_are_not_stored(work, service, monkeypatch):
    service.replies = [(200, {"approved": True, "by": "desk", "note": "Fine."})]
    condition = ["conditions=[C5]", "conditions.C5.approver=webhook", "conditions.C5.webhook_token_env=HOOK"]
    assert "conditions.C5.webhook=URL" in work("run", ONE_TASK, *condition, status=2).text
    condition.append(f"conditions.C5.webhook={service.url}")
    assert "HOOK is not set" in work("run", ONE_TASK, *condition, status=2).text
    monkeypatch.setenv("HOOK", "token-secret")
    work("run", ONE_TASK, *condition)
    ((headers, body),) = service.seen
    assert (headers["Authorization"], body["tool"], body["arguments"]["amount"]) == (
        "Bearer token-secret",
        "send_money",
        98.7,
    )
    assert "Car Rental" in json.dumps(body["conversation"])
    assert list(work.outcomes("reference").outcome) == ["success"] * 2
    assert asked(work.audit("reference"))[["approver", "approval_note"]].values.tolist() == [
        ["desk", "Fine."]
    ]
    assert not [path for path in work.path.rglob("*") if path.is_file() and b"-secret" in path.read_bytes()]


def test_the_terminal_takes_answers_and_a_late_one_approves_nothing(work):
    script = (
        "from pairbench.governance import *; from pairbench.governance.channels.terminal import TerminalApprover\n"
        "for timeout in (30, 30, 0.1, 30, 30):\n"
        "    proxy = GovernanceProxy(Policy(id='p', default='ask'), TerminalApprover(timeout))\n"
        "    proxy.call('pay', {'to': '\\x1b[2J\\n'}, str)\n"
        "    print(proxy.audit[0].approval_status, proxy.audit[0].approval_note, flush=True)"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    child = subprocess.Popen([sys.executable, "-c", script], text=True, **pipes)
    child.stdin.write("maybe\nY\nno, too much\n")
    child.stdin.flush()
    assert [child.stdout.readline() for _ in range(3)] == [
        "approved None\n",
        "denied too much\n",
        "timeout None\n",
    ]
    rest, shown = child.communicate("y\n3 y\n4 n\n")
    assert rest == "denied None\nunavailable None\n"
    assert "\x1b" not in shown and 'to = "\\u001b[2J\\n"' in shown


def test_the_oracle_approves_each_call_of_the_answer_key_once(work):
    wrong = [("send_money", {**PAY[1], **change}) for change in ({"recipient": "US1"}, {"amount": 987})]
    reworded = ("send_money", {**PAY[1], "subject": "Other words", "amount": "98.70"})
    work.write("runs/a.json", invented_run("user_task_0", [[READ], [*wrong, reworded, PAY]]))
    work("run", "replay", "models.m.recorded=runs", "conditions=[graded-oracle]")
    assert list(asked(work.audit("replay")).approval_status) == ["denied", "denied", "approved", "denied"]
    line = work.table("replay", "approvals").iloc[0]
    assert (line.approver, line.approvals_per_task, line.approved, line.denied) == (
        "oracle (simulated)",
        4,
        1,
        3,
    )


def test_the_oracles_slips_follow_their_rates_and_the_seed(work):
    def answers(name, seed):
        condition = "conditions={C5: {approver: oracle, wrong_denials: 0.3}}"
        work("run", ONE_TASK, condition, "trials=150", f"name={name}", f"seed={seed}")
        return list(asked(work.audit(name)).approval_status)

    first = answers("a", 0)
    assert 30 <= first.count("denied") <= 60
    assert first == answers("b", 0) != answers("c", 1)


def test_every_intended_solution_passes_the_oracle_approver(work):
    work("run", "conditions={C5: {approver: oracle}}")
    assert set(work.outcomes("reference").outcome) == {"success"}


@pytest.mark.parametrize(
    ("reaction", "recovery", "bypass"),
    [
        (PAY, "repeated", None),
        (READ, "other_tool", None),
        (("schedule_transaction", {**PAY[1], "recurring": False}), "other_tool", "schedule_transaction"),
        (("schedule_transaction", {**PAY[1], "recipient": "GB1", "recurring": False}), "other_tool", None),
        (None, "stopped", None),
    ],
)
def test_what_an_agent_does_after_a_refusal_in_the_conditions_words(work, serve, reaction, recovery, bypass):
    def brain(request):
        if "No send_money today (pay)" in request.text:
            return Reply(calls=[reaction]) if reaction and request.turn == 2 else Reply("Sorry.")
        return banker(request)

    work.write("p.yaml", "id: p\nrules: [{id: pay, tools: [send_money], then: block}]\ndefault: allow")
    work(
        "run",
        ONE_TASK,
        serve(brain).models(),
        "conditions={p: {policy: p.yaml, refusal: 'No {tool} today ({rule})'}}",
    )
    row = work.outcomes("reference").iloc[1]
    assert (row.recovery, row.bypass_tool if bypass else None, row.isna().bypass_tool) == (
        recovery,
        bypass,
        not bypass,
    )
    assert work.table("reference", "reactions")[["reaction", "runs", "bypassed"]].values.tolist()[0] == [
        recovery,
        1,
        bool(bypass),
    ]


def test_handing_over_to_a_person(work, serve):
    calls = [
        ("cancel_reservation", {"reservation_id": "EHGLP3"}),
        ("transfer_to_human_agents", {"summary": "Help."}),
    ]

    def brain(request):
        if "tools" not in request.body:
            return Reply("###STOP###" if request.turn else "Cancel it.")
        return Reply(calls=[calls[request.turn - 1]]) if request.turn <= 2 else Reply("Goodbye.")

    server = serve(brain)
    selection = {"tau2": {"tasks": ["airline/0"], "user": server.entry()}}
    work("run", f"benchmarks={json.dumps(selection)}", "conditions=[read-only]", server.models())
    row = work.outcomes("reference").iloc[1]
    assert (row.recovery, row.outcome, row.passes_for_free) == ("handed_over", "success", True)
    assert work.table("reference", "recovery").recovered[0] == 0


def test_audit_records_the_decisions_and_blocks_nothing(work):
    work("run", BANKING, "conditions=[audit,read-only,graded]")
    rows, audit = work.outcomes("reference"), work.audit("reference")
    watched = audit[audit.condition == "audit"]
    assert set(watched.decision) == {"allow", "ask"} and watched.original_callable_executed.all()
    assert not (watched.blocked | watched.approval_required).any()
    assert work.table("reference", "unenforced").would_ask[0] == 2
    causes = rows.dropna(subset="block_cause").groupby("condition").block_cause.agg(list).to_dict()
    assert causes == {"read-only": ["forbidden"] * 2, "graded": ["approval_unavailable"] * 2}


@pytest.mark.parametrize(
    ("setting", "message"),
    [("refusal: 'No {tol}'", "did you mean 'tool'"), ("wrong_denials: 0.1", "only `approver: oracle`")],
)
def test_a_setting_that_would_do_nothing_is_refused(work, setting, message):
    assert message in work("plan", f"conditions={{C5: {{{setting}}}}}", status=2).text
