"""The Inbox's focus and keys, in a real browser. The requests are invented."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from support import wait_for

from pairbench.governance import GovernanceProxy, Policy
from pairbench.governance.channels import inbox
from pairbench.governance.channels.inbox import InboxApprover
from pairbench.governance.channels.waiting import Answer

LONG_ENOUGH_TO_SEE = 600


class Requests:
    """Calls that wait for an answer, each named by its tool."""

    def __init__(self, folder, pool):
        self.folder, self.pool = folder, pool
        self.proxies, self.calls, self.expired = {}, {}, {}

    def ask(self, *tools):
        for tool in tools:
            self._ask(tool)
            wait_for(lambda tool=tool: tool in self.waiting(), 30)

    def _ask(self, tool):
        def sleep(seconds):
            if self.expired[tool].wait(seconds):
                raise TimeoutError

        self.expired[tool] = threading.Event()
        self.proxies[tool] = GovernanceProxy(
            Policy(id="p", default="ask"), InboxApprover(self.folder, 60, sleep)
        )
        self.calls[tool] = self.pool.submit(self.proxies[tool].call, tool, {}, str)

    def waiting(self):
        return {one["tool"]: one["id"] for one in inbox.waiting(self.folder)}

    def colleague_denies(self, tool):
        assert inbox.answer(self.folder, self.waiting()[tool], Answer(approved=False, by="Bo"))

    def ending(self, tool):
        self.calls[tool].result(30)
        record = self.proxies[tool].audit[0]
        return record.approval_status, record.approver, record.approval_note or ""


@pytest.fixture
def requests(work, site, page):
    page.goto(site("x", "--wait", "--reviewer", "Ann").url)
    with ThreadPoolExecutor(16) as pool:
        yield (found := Requests(work.path / "provenance/x/inbox", pool))
        for event in found.expired.values():
            event.set()


def card(page, tool):
    return page.locator(f".card[aria-label={tool}]")


def look_at(page, tool):
    expect(card(page, tool)).to_be_focused(timeout=10_000)
    page.wait_for_timeout(LONG_ENOUGH_TO_SEE)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_the_same_keys_answer_each_card_and_no_key_answers_two(requests, page):
    page.set_viewport_size({"width": 390, "height": 600})
    requests.ask("one", "two", "three", "four", "five")
    look_at(page, "one")
    expect(card(page, "one")).to_have_accessible_description(re.compile("Rule default.* a approve, d deny"))
    page.keyboard.down("a")
    look_at(page, "two")
    expect(page.get_by_role("status").first).to_have_text("Approved one.")
    page.keyboard.down("a")
    page.keyboard.up("a")
    for _ in range(4):
        press(page, "a")
        page.wait_for_timeout(200)
    expect(page.get_by_role("alert")).to_contain_text("too soon")

    page.locator("#reviewer").press_sequentially("ada")
    page.locator("#reviewer").fill("Ann")
    press(page, "Enter")
    look_at(page, "two")
    page.keyboard.type("bad")
    press(page, "n", "a", "d", "Escape", "n")
    page.keyboard.type("a bad day\n")
    assert list(requests.waiting()) == ["two", "three", "four", "five"]
    page.wait_for_timeout(LONG_ENOUGH_TO_SEE)
    press(page, "d")
    for tool in ("three", "four"):
        look_at(page, tool)
        expect(card(page, tool)).to_be_in_viewport(ratio=1)
        press(page, "Tab", "Tab", "Tab", "Enter")
    look_at(page, "five")
    expect(page.locator("#inbox-keys")).to_be_in_viewport()
    press(page, "d")
    approved = ("approved", "Ann", "")
    endings = [approved, ("denied", "Ann", "a bad day"), approved, approved, ("denied", "Ann", "")]
    assert list(map(requests.ending, requests.calls)) == endings
    requests.ask("six")
    expect(card(page, "six")).to_be_focused()


def test_a_key_that_was_meant_for_a_request_that_ended_answers_no_other(requests, page):
    def key_is_refused_on(tool, ending):
        expect(card(page, tool)).to_contain_text(re.compile(f"{ending}.*Press Esc"))
        look_at(page, tool)
        waiting = requests.waiting()
        press(page, "a")
        expect(page.get_by_role("alert")).to_contain_text("sent nothing")
        assert requests.waiting() == waiting

    requests.ask("one", "two", "three", "four")
    look_at(page, "one")
    requests.colleague_denies("one")
    press(page, "a")
    key_is_refused_on("one", "Denied by Bo")
    press(page, "Escape")

    look_at(page, "two")
    requests.colleague_denies("three")
    expect(card(page, "three")).to_contain_text("Denied by Bo")
    press(page, "a")
    key_is_refused_on("three", "Denied by Bo")
    press(page, "ArrowDown")

    look_at(page, "four")
    requests.expired["four"].set()
    expect(card(page, "four")).to_contain_text("Timed out")
    requests.ask("five")
    expect(card(page, "five")).to_be_visible()
    key_is_refused_on("four", "Timed out")
    assert (list(requests.waiting()), requests.ending("two")[0]) == (["five"], "approved")


def test_arrivals_and_clicks_move_nothing_and_a_card_out_of_sight_takes_no_key(requests, page):
    page.set_viewport_size({"width": 1280, "height": 450})
    requests.ask("one", "two")
    look_at(page, "one")
    card(page, "one").locator(".approve").hover()
    place = card(page, "one").bounding_box()
    requests.ask("three", "four")
    expect(card(page, "four")).to_be_attached()
    expect(card(page, "one")).to_be_focused()
    card(page, "one").locator(".approve").dblclick()
    look_at(page, "two")
    assert card(page, "one").bounding_box()["y"] == place["y"]
    page.evaluate("scrollTo(0, 9999)")
    press(page, "a")
    expect(card(page, "two")).to_be_in_viewport(ratio=1)
    assert list(requests.waiting()) == ["two", "three", "four"]
