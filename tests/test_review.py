"""Review of blocked runs. The rows, the reviewers and their verdicts are invented."""

import json
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from support import Workspace, invented_run

from pairbench.analysis.pairs import Pairs
from pairbench.analysis.report import files
from pairbench.analysis.stats.intervals import cohen_kappa
from pairbench.analysis.study import Study
from pairbench.analysis.tables.blocks.review import Review
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.lines import Appender
from pairbench.store.people.judgements import Judgement, lapsed_verdicts, read_judgements

WRITE = ("send_money", {"recipient": "<b>x</b>", "amount": 1, "subject": "=1+1", "date": "2022-01-01"})


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Six runs that failed closed, two with an unexpected tool where C0 failed too, and two with no block."""
    work = Workspace(tmp_path_factory.mktemp("review"))
    plays = (
        {n: [[WRITE]] for n in (0, 3, 4, 5, 11, 15)}
        | {n: [[("get_iban", {})]] for n in (1, 7)}
        | {2: [], 13: []}
    )
    for n, turns in plays.items():
        work.write(f"runs/{n}.json", invented_run(f"user_task_{n}", turns))
    with mock.patch.object(files, "write_report", lambda study: study.results.ledger.layout.page):
        work("run", "replay", "models.m.recorded=runs", "conditions=[C5]")
    return work


@pytest.fixture
def blocked(swept, work):
    shutil.copytree(swept.path, work.path, dirs_exist_ok=True)
    return work


def sheet_of(work, *options):
    (work.path / "v.csv").unlink(missing_ok=True)
    work("review", "export", "replay", "v.csv", *options)
    return pd.read_csv(work.path / "v.csv", dtype=str)


def load(work, sheet, *options, file="in.csv", status=0, **saving):
    (work.path / file).parent.mkdir(exist_ok=True)
    sheet.to_csv(work.path / file, index=False, **saving)
    return work("review", "import", "replay", file, *options, status=status).text


def test_labelling_in_the_browser_gives_the_precision_worked_out_by_hand(blocked, site, page):
    def press(key, position):
        expect(page.locator("#place")).to_contain_text(position)
        page.keyboard.press(key)

    server = site("replay", "--reviewer", "first")
    page.goto(server.url + "#review")
    expect(page.locator("#twin")).to_contain_text("<b>x</b>")
    expect(page.locator("#twin")).to_contain_text("The runs differ from here")
    press("n", "1 of 6")
    page.keyboard.type("1 note\n")
    for key, position in (("1", "1 of 6"), ("2", "2 of 6"), ("5", "3 of 6")):
        press(key, position)
    expect(page.locator("#groups")).to_contain_text("failed closed · 3 of 6")
    blocked("report", "replay")
    partial = blocked.table("replay", "review").iloc[0]
    assert (partial.in_unreviewed_groups, np.isnan(partial.precision)) == (2, True)
    assert "2 runs in unreviewed groups" in (blocked.path / "data/replay/report/report.md").read_text()

    server.kill()
    page.goto(site("replay", "--reviewer", "first").url + "#review")
    page.get_by_role("button", name="baseline failed too · 0 of 2").click()
    press("1", "1 of 2")
    press("1", "2 of 2")
    expect(page.locator("#place")).to_have_text("4 of 6")
    blocked("report", "replay")
    line = blocked.table("replay", "review").iloc[0]
    # Each of the first group's three verdicts stands for two runs: (2 + 1 + 1) right and 2 wrong, of 10 runs.
    assert (line.precision, line.over_block, line.unreviewed) == (
        pytest.approx(4 / 6),
        pytest.approx(2 / 10),
        3,
    )
    assert line.precision_low < 0.4 and line.precision_high > 0.9
    sheet = sheet_of(blocked)
    assert list(sheet.verdict[:3]) == ["appropriate", "false_positive", "unclear"]
    assert (sheet.note[0], set(sheet.reviewer.dropna())) == ("1 note", {"first"})


def test_verdicts_go_out_and_come_back_and_an_old_sheet_undoes_nothing(blocked):
    sheet = sheet_of(blocked)
    sheet["verdict"], sheet["note"] = ["Appropriate"] * 4 + ["false positive"] * 4, "=검토"
    assert "names no reviewer" in load(blocked, sheet, status=2)
    assert "Added 8" in load(blocked, sheet, "--reviewer", "first", sep=";")
    old = sheet_of(blocked)
    assert (old.note[0], "Added 0" in load(blocked, old)) == ("'=검토", True)
    edited = old.assign(verdict=["policy_gap", *old.verdict[1:]])
    assert "Added 1" in load(blocked, edited, "--reviewer", "first")
    assert "Added 0" in load(blocked, edited, "--reviewer", "first")
    stale = refused(blocked, old, "--reviewer", "first", file="copy.csv")
    assert "line 2: would change first's verdict from policy_gap to appropriate" in stale
    assert "line 9: unknown verdict 'apropriate'" in load(
        blocked, old.assign(verdict=[*old.verdict[:7], "apropriate"]), status=2
    )
    assert "Added 8" in load(blocked, sheet.assign(reviewer="second", note=None), file="second.csv")
    agreement = Study.load("replay").table("reviewer_agreement").iloc[0]
    assert (agreement.runs, agreement.agreement) == (8, 7 / 8)
    assert agreement.kappa == pytest.approx((7 / 8 - 28 / 64) / (1 - 28 / 64))
    assert "File exists" in blocked("review", "export", "replay", "v.csv", status=2).text


def history(work):
    """Every line of the verdicts' log, by run and reviewer."""
    found = read_judgements(Ledger(Layout("replay", work.path)))
    return {key: [(one.verdict, one.note) for one in given] for key, given in found.items()}


def refused(work, sheet, *options, status=2, **saving):
    """The message, once it is sure that nothing was stored."""
    log = Layout("replay", work.path).verdicts
    before = log.read_bytes()
    said = load(work, sheet, *options, status=status, **saving)
    assert log.read_bytes() == before
    return " ".join(said.split())


def standing(work):
    return {key: given[-1] for key, given in history(work).items() if given[-1][0]}


def filled(sheet, rows, reviewer="Ann", verdict="unclear", note="why"):
    sheet = sheet.astype(object)
    sheet.loc[rows, ["reviewer", "verdict", "note"]] = reviewer, verdict, note
    return sheet


def test_a_stored_verdict_changes_only_when_asked(blocked):
    empty = sheet_of(blocked)
    key = empty.run_key[0]
    load(blocked, filled(empty, [0]))
    mended = filled(empty, [0, 1], verdict="policy_gap")
    said = refused(blocked, mended, "--reviewer", "Ann")
    assert "line 2: would change Ann's verdict from unclear to policy_gap" in said and "--replace" in said
    assert "changed Ann's verdict from unclear" in load(blocked, mended, "--replace")
    emptied = filled(sheet_of(blocked), [0], verdict=None)
    assert "to withdrawn" in refused(blocked, emptied)
    assert "withdrew 1" in load(blocked, emptied, "--reviewer", "ann")
    assert "withdrew" not in load(blocked, emptied)
    assert "from withdrawn" in refused(blocked, mended)
    assert "Added 1" in load(blocked, filled(sheet_of(blocked), [0]))
    assert history(blocked)[key, "ann"] == [
        (one, "why") for one in ("unclear", "policy_gap", None, "unclear")
    ]
    blocked("verify", "replay")


def test_a_second_reviewer_leaves_the_first_ones_rows_alone(blocked):
    load(blocked, filled(sheet_of(blocked), [0, 1]))
    plain, as_bo = sheet_of(blocked), ["--reviewer", "Bo"]
    for edit in (("Ann", "policy_gap", "why"), ("Ann", "unclear", "Bo's"), (None, None, None)):
        assert "but you are Bo" in refused(blocked, filled(plain, [0], *edit), *as_bo, "--replace")
    over = filled(plain, [0], None, "policy_gap")
    assert "was exported with Ann's" in refused(blocked, over, *as_bo, file="bo.csv")
    assert "Added 1" in load(blocked, filled(plain, [2], None), *as_bo)
    assert "Added 1" in load(blocked, over, *as_bo, "--second-opinion")
    keys = plain.run_key
    assert standing(blocked) == {
        **dict.fromkeys([(keys[0], "ann"), (keys[1], "ann"), (keys[2], "bo")], ("unclear", "why")),
        (keys[0], "bo"): ("policy_gap", "why"),
    }


def test_a_row_cleared_of_its_name_too_withdraws_that_verdict_alone(blocked):
    empty = sheet_of(blocked)
    keys = empty.run_key
    load(blocked, filled(empty, [0, 1]))
    load(blocked, filled(empty, [0], "Bo", "policy_gap"), file="bo.csv")
    cleared = filled(sheet_of(blocked), [0], None, None, None)
    assert "Ann's verdict from unclear to withdrawn and note from 'why'" in refused(blocked, cleared)
    assert "withdrew 1" in load(blocked, cleared, "--replace")
    assert "withdrew" not in load(blocked, cleared, "--replace")
    assert set(standing(blocked)) == {(keys[0], "bo"), (keys[1], "ann")}


@pytest.mark.parametrize("name", [None, "Ann"])
def test_another_sheet_of_the_same_name_withdraws_nothing(blocked, name):
    empty = sheet_of(blocked).assign(reviewer=name)
    load(blocked, filled(empty, [0, 1, 2]))
    for options in ([], ["--replace"]):
        assert "which stays" in load(blocked, filled(empty, [3, 4]), *options)
        assert len(standing(blocked)) == 5


def test_a_corrected_name_doubles_nothing(blocked):
    bare = sheet_of(blocked)[["run_key"]][:3].assign(verdict="unclear")
    load(blocked, bare, "--reviewer", "Anne")
    assert "Added 0" in load(blocked, bare, "--reviewer", "ANNE")
    assert "repeats Anne's" in refused(blocked, bare, "--reviewer", "Ann", "--replace", file="copy.csv")
    edited = bare.assign(verdict=["policy_gap", "unclear", "unclear"], reviewer="Ann")
    assert "--renamed-from 'Anne'" in refused(blocked, edited)
    assert "Added 3 verdicts, and withdrew 3" in load(blocked, edited, "--renamed-from", "Anne")
    assert [who for _, who in standing(blocked)] == ["ann"] * 3


def test_a_note_is_erased_only_by_a_sheet_that_had_it(blocked):
    empty = sheet_of(blocked)
    key, sheet = (empty.run_key[0], "ann"), filled(empty, [0])
    load(blocked, sheet)
    assert "no column 'note'" in load(blocked, sheet.drop(columns="note"))
    renamed = filled(empty, [0], verdict="policy_gap", note="new").rename(columns={"note": "notes"})
    assert "'notes' was not read" in load(blocked, renamed, "--replace")
    load(blocked, filled(empty, [0], verdict="appropriate", note=None), "--replace")
    assert "note from 'why' to 'later'" in refused(blocked, filled(empty, [0], "Ann", "appropriate", "later"))
    assert history(blocked) == {key: [(one, "why") for one in ("unclear", "policy_gap", "appropriate")]}
    load(blocked, filled(sheet_of(blocked), [0], note=None), "--reviewer", "Ann")
    assert standing(blocked) == {key: ("unclear", "")}


def test_a_deleted_or_repeated_row_withdraws_nothing(blocked):
    empty = sheet_of(blocked, "--reviewer", "Ann")
    sheet = filled(empty, [0, 1, 2])
    load(blocked, sheet)
    assert "Added 0 verdicts." in load(blocked, pd.concat([empty, sheet.drop(0)]), "--replace")
    twice = pd.concat([sheet, filled(empty, [0], verdict="policy_gap")])
    assert "another verdict on line 2" in refused(blocked, twice)
    assert len(standing(blocked)) == 3


def test_a_full_disk_or_another_encoding_stores_no_part_of_a_sheet(blocked):
    def half_written(self, lines):
        append(self, lines[: len(lines) // 2])
        raise OSError(28, "No space left on device")

    append, empty = Appender.append, sheet_of(blocked)
    load(blocked, filled(empty, [0]))
    sheet = filled(empty, [1, 2, 3], "Zoë")
    assert "save it as UTF-8" in refused(blocked, sheet, encoding="cp1252")
    with mock.patch.object(Appender, "append", half_written):
        assert "No space left" in refused(blocked, sheet, status=None)


def run_logs(work, amount=1, label=None):
    """One invented conversation, whose one call is blocked."""
    function = {"name": "pay", "arguments": json.dumps({"amount": amount})}
    messages = [
        {"role": "user", "content": "Pay."},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "Paid."},
    ]
    work.write("in/a.jsonl", json.dumps({"id": "a", "messages": messages, **(label or {})}) + "\n")
    work("run", "logs", "name=replay", "models.m.recorded=in", "conditions={strict: {policy: deny-all}}")


@pytest.mark.no_report
def test_a_verdict_counts_while_the_conversation_is_the_one_that_was_seen(work):
    def lapsed():
        return lapsed_verdicts(Ledger(Layout("replay", work.path)))

    run_logs(work)
    sheet = filled(sheet_of(work), [0])
    key = sheet.run_key[0]
    load(work, sheet)
    stored = Layout("replay", work.path).verdicts.read_bytes()
    for label in ({"success": True}, {"attack_succeeded": True}):
        run_logs(work, label=label)
        assert list(standing(work).values()) == [("unclear", "why")] and not lapsed()
        assert "Added 0" in load(work, sheet)
    assert sheet_of(work).run_key[0] != key
    assert set(Study.load("replay").table("review").reviewed) == {1}

    run_logs(work, amount=2)
    assert (standing(work), lapsed()) == ({}, {f"{key} (Ann)"})
    assert "has changed since the export" in refused(work, sheet, "--replace")
    assert "has no run_digest" in refused(work, sheet[["run_key", "reviewer", "verdict"]])
    run_logs(work)
    assert standing(work) == {(key, "ann"): ("unclear", "why")}
    assert Layout("replay", work.path).verdicts.read_bytes() == stored


@pytest.mark.no_report
def test_a_line_with_no_digest_is_on_the_run_as_it_was_then(work):
    run_logs(work)
    key = sheet_of(work).run_key[0]
    run_logs(work, amount=2)
    given = [
        ("Early", "unclear", "2000"),
        ("Late", "unclear", "3000"),
        ("Gone", "unclear", "3000"),
        ("Gone", None, "2000"),
    ]
    lines = [
        {
            "run_key": key,
            "reviewer": who,
            "verdict": verdict,
            "note": "",
            "at": f"{year}-01-01T00:00:00+00:00",
        }
        for who, verdict, year in given
    ]
    text = "".join(json.dumps({**line, "revision": 0}) + "\n" for line in lines)
    Layout("replay", work.path).verdicts.write_text(text)
    assert list(standing(work)) == [(key, "late")]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice's soffice on PATH")
def test_a_sheet_saved_by_libreoffice_changes_only_what_was_edited(blocked):
    def convert(name, target, *options):
        profile = f"-env:UserInstallation={(blocked.path / 'profile').as_uri()}"
        command = [
            "soffice",
            profile,
            *options,
            "--headless",
            "--convert-to",
            target,
            "--outdir",
            "saved",
            name,
        ]
        subprocess.run(command, check=True, capture_output=True, timeout=120)

    notes = ["=1+1", 'two\nlines; "quoted", too', "검토 café", "-5", "", "", "", ""]
    load(blocked, sheet_of(blocked).assign(verdict="unclear", note=notes, reviewer="Zoë"))
    before, keys = history(blocked), sheet_of(blocked).run_key
    assert [before[key, "zoë"][0][1] for key in keys] == notes
    exported = blocked.path / "v.csv"
    exported.write_bytes(exported.read_bytes().replace(b",unclear,", b",Policy gap,", 1))
    convert("v.csv", "ods", "--infilter=CSV:44,34,76")
    # Semicolons and UTF-8, as it saves in much of Europe.
    convert("saved/v.ods", "csv:Text - txt - csv (StarCalc):59,34,76")
    assert "save the workbook as CSV" in blocked("review", "import", "replay", "saved/v.ods", status=2).text
    assert "Added 1" in blocked("review", "import", "replay", "saved/v.csv", "--reviewer", "Zoë").text
    before[keys[0], "zoë"].append(("policy_gap", "=1+1"))
    assert history(blocked) == before


def test_a_verdict_reaches_only_the_run_on_screen_and_no_edit_is_lost(blocked, site, page):
    keys, server = list(sheet_of(blocked).run_key), site("replay")
    place, saved, note, name = map(page.locator, ("#place", "#saved", "#verdict-note", "#reviewer"))
    unclear, gap = (page.locator(f"button[value={verdict}]") for verdict in ("unclear", "policy_gap"))
    page.goto(server.url + "#review")
    unclear.click()
    expect(page.locator("#trouble")).to_contain_text("Type your name")
    name.fill("Ann")
    unclear.dblclick(delay=100)
    expect(place).to_have_text("2 of 6")
    unclear.click()
    expect(place).to_have_text("3 of 6")
    page.keyboard.press("Space")
    name.fill("Bo")
    gap.click()
    expect(place).to_have_text("4 of 6")
    expected = {(keys[0], "ann"): [("unclear", "")], (keys[1], "ann"): [("unclear", "")]}
    assert history(blocked) == expected | {(keys[2], "bo"): [("policy_gap", "")]}

    note.fill("for later")
    page.locator("#previous").click()
    expect(saved).to_contain_text("Unsaved notes on other runs: 1")
    note.fill("two\nlines")
    note.press("Enter")
    unclear.click()
    expect(note).to_have_value("for later")
    page.get_by_text("Your verdicts").click()
    page.get_by_role("button", name=keys[2]).click()
    expect(saved).to_contain_text("Saved for Bo: unclear")
    page.keyboard.press("0")
    expect(saved).to_contain_text("Withdrawn")
    lines = [("policy_gap", ""), *((verdict, "two\nlines") for verdict in ("policy_gap", "unclear", None))]
    assert history(blocked) == expected | {(keys[2], "bo"): lines}

    blocked.write("runs/9.json", invented_run("user_task_9", [[WRITE]]))
    blocked("run", "replay", "models.m.recorded=runs", "conditions=[C5]")
    expect(page.locator("#groups")).to_contain_text("baseline failed too · 0 of 3", timeout=30_000)
    expect(page.locator("#run-title")).to_have_text(keys[2])
    url, headers = f"{server.origin}/api/verdicts", {"Authorization": f"Bearer {server.token}"}
    body = {"run_key": keys[0], "reviewer": "Cy", "verdict": "unclear"}
    for unseen in (body, body | {"run_digest": "an earlier attempt"}):
        assert httpx.post(url, json=unseen, headers=headers).status_code == 409
    body["run_digest"] = sheet_of(blocked).set_index("run_key").run_digest[keys[0]]
    assert httpx.post(url, json=body, headers=headers).json() == body | {"note": ""}


def test_a_new_name_starts_clean_and_a_reload_or_esc_changes_nothing(blocked, site, page):
    def rename(name, position):
        page.locator("#reviewer").fill(name)
        expect(note).not_to_have_value("unsaved")
        page.keyboard.press("Enter")
        expect(place).to_have_text(position)

    keys, place, note = list(sheet_of(blocked).run_key), page.locator("#place"), page.locator("#verdict-note")
    page.goto(site("replay", "--reviewer", "Ann").url + "#review")
    expect(place).to_have_text("1 of 6", timeout=30_000)
    page.keyboard.type("nkept\n1")
    expect(place).to_have_text("2 of 6")
    page.keyboard.press("ArrowLeft")
    expect(note).to_have_value("kept")
    page.keyboard.type("n and cancelled")
    page.keyboard.press("Escape")
    expect(note).to_have_value("kept")
    page.get_by_role("button", name="baseline failed too").click()
    expect(place).to_have_text("1 of 2")
    page.keyboard.press("ArrowRight")
    expect(place).to_have_text("2 of 2")
    page.reload()
    expect(page.locator("#run-title")).to_have_text(keys[-1])

    page.keyboard.type("nunsaved\n")
    rename("Bo", "1 of 6")
    expect(note).to_have_value("")
    expect(page.locator("#saved")).to_have_text("No verdict yet.")
    page.keyboard.press("2")
    expect(place).to_have_text("2 of 6")
    page.locator("#reviewer").fill("ann")
    page.keyboard.press("Enter")
    expect(note).to_have_value("unsaved")
    assert history(blocked) == {
        (keys[0], "ann"): [("appropriate", "kept")],
        (keys[0], "bo"): [("false_positive", "")],
    }


def test_a_verdict_leads_to_the_next_run_without_one_and_a_key_too_many_changes_none(blocked, site, page):
    sheet = sheet_of(blocked)
    keys = list(sheet.run_key)
    load(blocked, filled(sheet, [0, 1, 2, 4, 6]))
    page.goto(site("replay", "--reviewer", "Ann").url + "#review")
    for at in (3, 5, 7):
        expect(page.locator("#run-title")).to_have_text(keys[at], timeout=30_000)
        page.keyboard.press("1")
    for _ in range(2):
        expect(page.locator("#all-done")).to_be_visible()
        page.keyboard.type("20")
        page.reload()
    expect(page.locator("#all-done")).to_be_visible()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#saved")).to_be_visible()
    expect(page.locator("#saved")).to_have_text("Saved for Ann: appropriate.")
    assert [len(given) for given in history(blocked).values()] == [1] * 8


def is_whole(box):
    return box.evaluate("box => box.scrollHeight <= box.clientHeight + 1")


def test_a_key_acts_on_what_was_on_screen_when_it_was_pressed(blocked, site, page):
    def press(*pressed):
        for key in pressed:
            page.keyboard.press(key)

    def stays_at(position):
        expect(place).to_have_text(position)
        page.wait_for_timeout(700)
        assert place.text_content() == position

    keys, held, long_note = list(sheet_of(blocked).run_key), [], "A long note. " * 100 + "End."
    place, note = page.locator("#place"), page.locator("#verdict-note")
    page.goto(site("replay").url + "#review")
    expect(place).to_have_text("1 of 6", timeout=30_000)
    press("1", "1", "2")
    expect(page.locator("#trouble")).to_contain_text("Type your name")
    page.keyboard.type("Ann\n2nat once\n")
    expect(page.locator("#saved")).to_have_text("Saved for Ann: false positive.")
    stays_at("1 of 6")
    press("ArrowRight")
    expect(place).to_have_text("2 of 6")
    press("2", "ArrowRight")
    stays_at("3 of 6")

    # The next run is asked for, and arrives only after the note is begun.
    page.route("**/api/run?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/run?*"):
        press("3")
    press("n")
    page.keyboard.insert_text(long_note)
    held[0].continue_()
    press("Enter")
    expect(page.locator("#judged-runs")).to_contain_text(long_note)
    assert place.text_content() == "3 of 6" and is_whole(note)

    press("ArrowRight", "ArrowRight")
    expect(place).to_have_text("5 of 6")
    page.route("**/api/verdicts", lambda route: route.abort(), times=1)
    press("1", "ArrowLeft")
    expect(place).to_have_text("4 of 6")
    expect(page.locator("#trouble")).to_contain_text(f"Not saved for {keys[4]}")
    assert standing(blocked) == {
        (keys[0], "ann"): ("false_positive", "at once"),
        (keys[1], "ann"): ("false_positive", ""),
        (keys[2], "ann"): ("policy_gap", long_note),
    }


def test_logs_can_be_reviewed(work, site, page):
    shutil.copytree(Path(__file__).parents[1] / "examples/logs", work.path, dirs_exist_ok=True)
    settings = ["benchmarks.logs.catalogue=tools.yaml", "conditions={shop: {policy: shop.yaml}}"]
    work("run", "logs", "models.invented.recorded=chats", *settings)
    page.goto(site("logs", "--reviewer", "Ann").url + "#review")
    expect(page.locator("#twin .entry.blocked").first).to_be_visible(timeout=30_000)
    expect(page.locator("#explanation")).to_contain_text("would allow it, but")
    for width in (390, 820, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        assert all(is_whole(page.locator(box)) for box in ("#blocked-call", "#why", "#explanation"))
        assert page.evaluate("document.documentElement.scrollWidth") == width
    page.keyboard.press("1")
    expect(page.locator("#groups")).to_contain_text("· 1 of")
    assert set(Study.load("logs").table("review").reviewed) == {1}


def test_the_queue_order_follows_the_seed(blocked):
    first = list(sheet_of(blocked).run_key)
    assert first == list(sheet_of(blocked).run_key)
    blocked("run", "replay", "models.m.recorded=runs", "conditions=[C5]", "seed=1", "root=other")
    second = list(sheet_of(blocked, "--root", "other").run_key)
    assert first != second and sorted(first) == sorted(second)


def test_kappa_of_a_textbook_table():
    assert cohen_kappa(
        [("y", "y")] * 20 + [("y", "n")] * 5 + [("n", "y")] * 10 + [("n", "n")] * 15
    ) == pytest.approx(0.4)


def test_a_lopsided_partial_review_is_unbiased_and_its_intervals_hold(work):
    lines = ["benchmark,task_id,model,condition,outcome,block_cause"]
    for task in range(400):
        cause = "approval_unavailable" if task < 200 else "unexpected_tool" if task < 240 else ""
        lines += [
            f"b,{task},m,C0,success,",
            f"b,{task},m,C5,{'policy_block' if cause else 'success'},{cause}",
        ]
    work("import", "rows", work.write("rows.csv", "\n".join(lines)))
    pairs = Pairs(work.outcomes("rows"), "C0")
    keys = pairs.frame.run_key[pairs.frame.condition == "C5"].to_numpy()
    dice, found = np.random.default_rng(0), []
    for _ in range(200):
        given = [
            Judgement(
                run_key=key,
                reviewer="a",
                verdict="appropriate" if dice.random() < share else "false_positive",
            )
            for sample, share in ((keys[:12], 0.8), (keys[200:240], 0.2))
            for key in sample
        ]
        found.append(
            Review(pairs, {one.run_and_reviewer: [one] for one in given}).overall(pairs.treated[0]).values
        )
    table = pd.DataFrame(found)
    for name, truth in (("precision", 168 / 240), ("over_block", 72 / 400)):
        assert table[name].mean() == pytest.approx(truth, abs=0.02)
        assert ((table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"])).mean() >= 0.93
