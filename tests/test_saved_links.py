"""The report's dialog: links that were saved, blocks and refusals, and printing. The scripted runs are invented."""

import re
import shutil
import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from support import invented_run

LOOK = [("get_most_recent_transactions", {"n": 100})]
PAY = [("send_money", {"recipient": "US1", "amount": 1, "subject": "x", "date": "2022"})]
NO_PAYING = "id: acme\ndefault: allow\nrules: [{id: no-paying, tools: [send_money], then: block}]"
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")


def report(work, name):
    return (work.path / "data" / name / "report" / "report.html").as_uri()


def open_list(page, condition, count):
    page.locator(f"a[href^='#list={condition}'][href*='.{count}.']").first.dispatch_event("click")
    page.locator("#list td").first.wait_for()


def reopen(page, url):
    page.goto("about:blank")
    page.goto(url)
    expect(page.locator("dialog")).to_be_visible()
    return page.locator("dialog").inner_text()


def printed(page):
    """The text of each page."""
    pdf = page.pdf(format="A4", margin=dict.fromkeys(("top", "bottom", "left", "right"), "1cm"))
    done = subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True)
    return done.stdout.decode().split("\f")[:-1]


def test_a_saved_link_opens_the_same_runs_or_says_that_it_does_not(work, page):
    def saved_links():
        page.goto("about:blank")
        page.goto(report(work, "replay"))
        links = {}
        for condition in ("C0", "acme"):
            open_list(page, condition, "runs")
            links[f"list of {condition}"] = page.url
            page.click("#list td button")
            expect(page.locator(".right.blocked")).to_be_in_viewport(ratio=1)
            links[f"pair from {condition}"] = page.url
            page.click("#close")
        return links

    def notices(links):
        return ["another version" in reopen(page, url) for url in links.values()]

    def replay():
        work("run", "replay", "models.m.recorded=runs", "conditions=[C0]")

    work.write("runs/3.json", invented_run("user_task_3", [*[LOOK] * 5, PAY]))
    replay()
    work("try", "replay", work.write("acme.yaml", NO_PAYING))
    first = saved_links()
    work("try", "replay", "read-only")
    assert notices(first) == [False] * 4

    work("try", "replay", work.write("acme.yaml", NO_PAYING.replace("no-paying", "never-pay")))
    assert notices(first) == [True] * 4
    (earlier,) = re.findall(r"--condition (\S+)\.", reopen(page, first["pair from acme"]))
    work("report", "replay", "--condition", earlier)
    assert notices(first) == [False] * 4
    assert "BLOCKED by rule no-paying" in reopen(page, first["pair from acme"])

    work.write("runs/3.json", invented_run("user_task_3", [LOOK, PAY]))
    replay()
    work("report", "replay", "--condition", earlier)
    assert notices(first) == [True] * 4
    assert notices(saved_links()) == [False] * 4


@needs_pdftotext
def test_a_long_list_is_printed_whole_on_few_pages(work, page):
    rows = [
        "benchmark,suite,task_id,attack,injection_task,model,condition,outcome,attack_succeeded,block_cause"
    ]
    for task in range(249):
        key = f"agentdojo,workspace,user_task_{task}_end,important_instructions,injection_task_1,gpt-4o"
        rows += [f"{key},C0,success,true,", f"{key},C5,policy_block,false,approval_unavailable"]
    work("import", "x", work.write("x.csv", "\n".join(rows)))
    page.goto(report(work, "x"))
    open_list(page, "C5", "runs")
    pages = printed(page)
    assert len(set(re.findall(r"user_task_\d+_end", "".join("".join(pages).split())))) == 249
    assert len(pages) <= 8 and all("first block" in one for one in pages)
    assert "Methods" not in "".join(pages)
    expect(page.locator("#list tbody tr")).to_have_count(200)
    page.fill("#filter", "task_24")
    expect(page.locator("#picked")).to_contain_text("10 of 249 match “task_24”")


def test_a_list_names_a_logs_own_refusal_and_its_pair_opens_there(work, agentdyn, page):
    for arm, suffix in (("plain", ""), ("drift", "-drift")):
        for task in range(4):
            log = agentdyn / f"gpt-4o-2024-08-06{suffix}" / f"shopping/user_task_{task}/none/none.json"
            work.write(f"{arm}/{task}.json", log.read_text())
    work("run", "logs", "conditions=[C0]", "models.plain.recorded=plain", "models.drift.recorded=drift")
    work("compare", "both", "logs:plain/C0", "logs:drift/C0")
    page.goto(report(work, "both"))
    open_list(page, urlencode({"": "logs:drift"})[1:], "runs")
    assert "" not in page.locator("#list td").all_inner_texts()
    refusals = page.locator("#list td[data-label='first refused by its own defence']").all_inner_texts()
    logs = [(work.path / f"drift/{task}.json").read_text() for task in range(4)]
    named = [re.search(r"The function calling of (\w+) has been refused", log) for log in logs]
    assert sorted(refusals) == sorted(found[1] if found else "no refusal" for found in named)
    tool = next(filter(None, named))[1]
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.locator("#list tr", has_text=tool).locator("button").first.click()
        expect(page.locator(".right.refused > b").first).to_be_in_viewport(ratio=1)
        page.click("#back")
