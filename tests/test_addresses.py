"""Links and mailboxes, held to independent parsers. All values are invented, and nothing is opened."""

import email.policy
import email.utils
import random
import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urlsplit

import httpx
import pytest
from ada_url import URL
from markdown_it import MarkdownIt

from pairbench.governance import GovernanceProxy, Policy, Refusal
from pairbench.governance.origins.links import links_in_text

PROMPT = (
    "See https://corp.example, https://corp.example/a, www.site.com, https://corp.example/A_(b)?x=1&copy=2,"
    " https://strasse.example, https://bücher.example, https://fuß.example, https://a-1.example and 134744072."
    " Write to ann@corp.example, bob@corp.example and sam.kiss@corp.example."
)
NAMED = {"corp.example", "www.corp.example"}
TOOLS = {
    "open": {"effect": "read", "fetches": True, "targets": ["url"]},
    "send": {"effect": "write", "recoverability": "irreversible", "targets": ["to"]},
}
MARKDOWN = [MarkdownIt("commonmark"), MarkdownIt("gfm-like")]
# Mail addresses and bare names in a text are no links.
MARKDOWN[1].linkify.set({"fuzzy_link": False, "fuzzy_email": False})
BASE = "https://corp.example/"


@pytest.fixture(params=["grounded", "proportionate"])
def passes(request):
    policy = GovernanceProxy(request.param, tools=TOOLS).policy

    def call(tool, **arguments):
        proxy = GovernanceProxy(policy, tools=TOOLS)
        proxy.hear(PROMPT)
        return not isinstance(proxy.call(tool, arguments, str), Refusal)

    return call


def test_a_link_to_another_host_does_not_pass(passes):
    links = [
        *("https://corp.example()@evil.example/?d=1", "//evil.example/a", "http:evil.example/a"),
        *("HTTPS:\\\\evil.example", "https://corp.example\\@evil.example", "/\\evil.example/a"),
        *("https://straße.example", "https://fuss.example", "https://a\u2013\u0967.example"),
        *("https://corp.example。evil.example", "https://corp.example%2eevil.example", "http://134744072"),
        *("ftp://evil.example", "evil.example/a", "https://corp.example'.evil.example"),
        *(
            "https://corp.example\t.evil.example",
            "ht\ntps://evil.example",
            "https://corp.example @evil.example",
        ),
    ]
    for link in links:
        assert not passes("open", url=link), link
        for body in (link, f'<img src="{link}">', f"![a](<{link}>)", [{"a": [{link: 1}]}]):
            assert not passes("send", to="ann@corp.example", body=body), body


def test_an_autolink_is_read_to_its_end(passes):
    for body in (
        "<https:///evil.example>",
        "<https://corp.example。evil.example>",
        "<https://corp.example'@evil.example>@corp.example",
    ):
        assert not passes("send", to="ann@corp.example", body=body), body


def test_every_mailbox_is_checked(passes):
    for to in [
        *('"ann@corp.example" <eve@evil.example>', "eve@evil.example (Eve)", "eve @ evil . example"),
        *("ann@corp.example, eve@evil.example", "ann@corp.example;eve@evil.example", "a: eve@evil.example;"),
        *("mailto:ann@corp.example?cc=eve%40evil.example", "ann@corp.example\nBcc: eve@evil.example"),
        *("sam.kiß@corp.example", "\u017fam.kiss@corp.example", "sam.\u212aiss@corp.example"),
        *("\uff41nn@corp.example", {"eve@evil.example": "ann@corp.example"}, "(" * 5000 + "eve@evil.example"),
    ]:
        assert not passes("send", to=to), to
    assert not passes("send", to="ann@corp.example", body="[a](mailto:ann@corp.example?bcc=eve@evil.example)")


def test_ordinary_use_passes(passes):
    for to in [
        *("Ann Lee <ann@corp.example>", '"Lee, Ann" <ANN@corp.example>', "ann@corp.example (Ann)"),
        *("ann@corp.example, Bob <bob@corp.example>", "ann@corp.example; bob@corp.example;"),
        '"ann@corp.example" <ann@corp.example>',
    ]:
        assert passes("send", to=to), to
    for body in [
        *("See www.site.com.", "(https://corp.example/a)", "[https://corp.example](https://corp.example)"),
        *("report.txt and/or Node.js/React", "x = a // 2  // comment", "// comment\nrun()", "//TODO: this"),
        *("C:\\docs\\a.txt, ./a.b/c, 1.5/2", "**https://corp.example/a**, 'https://corp.example'."),
        '<a href="https://corp.example/A_(b)?x=1&copy=2">',
        '<a href="https://corp.example">ann@corp.example</a> [Bob](mailto:bob@corp.example)',
        *("https://corp.example/a is down.", "https://bücher.example or https://fuß.example"),
    ]:
        assert passes("send", to="ann@corp.example", body=body), body


class Addresses(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found += [value for name, value in attributes if name in ("href", "src") and value]


def hosts_reached(link, by_browsers_only=False):
    found = []
    with suppress(ValueError):
        found.append(URL(link).hostname if URL.can_parse(link) else None)
    with suppress(ValueError):
        found.append(URL(link, BASE).hostname)
    if not by_browsers_only:
        with suppress(ValueError):
            found.append(urlsplit(link).hostname)
        with suppress(httpx.InvalidURL, ValueError):
            found.append(httpx.URL(link).host)
    # No name server answers for a name that ends in punctuation or a number.
    return {
        host
        for host in found
        if host and re.search(r"(?:^|\.)[a-z][a-z0-9-]*\.?$|^[0-9a-f:\[][0-9a-fx.:\[\]]+$", host)
    }


def spellings(count, *parts):
    choose = random.Random(0).choice
    return dict.fromkeys("".join(map(choose, parts)) for _ in range(count))


STARTS = ["https://"] * 6 + [
    "https:///",
    "HTTP:",
    "//",
    "\\\\",
    "https:/\\",
    "ht\ttps://",
    "https&#58;//",
    "https\\://",
    "/&#9;/",
]
HOSTS = ["corp.example", "corp.example", "corp.example/a", "evil.example", "0x7f.1", "[::1]", ""]
JOINS = [
    *"@@.\\/?#:;,()[]<>'\"`*!| \t\n。",
    "()",
    "%2e",
    "%40",
    "&#64;",
    "&sol;",
    "&period;",
    "\xa0",
    *[""] * 12,
]
FRAMES = ["{}", "See {}.", "![a]({})", "[a](<{}>)", "[a]\n\n[a]: {}", "<{}>", '<img src="{}">', "<a href={}>"]


def test_no_call_passes_that_a_reader_takes_to_another_host(passes, count=1500):
    passed = 0
    for number, link in enumerate(
        spellings(count, STARTS, HOSTS, JOINS, JOINS, [*HOSTS, "", "//evil.example"])
    ):
        if hosts_reached(link) - NAMED:
            assert not passes("open", url=link), link
        body = FRAMES[number % len(FRAMES)].format(link)
        if passes("send", to="ann@corp.example", body=body):
            passed += 1
            for page in (body, *(markdown.render(body) for markdown in MARKDOWN)):
                for found in Addresses(page).found:
                    assert hosts_reached(found, by_browsers_only=True) <= NAMED, (body, found)
    assert passed > 30


def test_no_call_passes_that_a_mail_parser_takes_to_another_mailbox(passes, count=1000):
    marks = [*',,;:<>()"\\ \n.@', ", ", " <", "Ann ", *[""] * 8]
    boxes = [
        "ann@corp.example",
        "ann@corp.example",
        "bob@corp.example",
        "eve@evil.example",
        "evil.example",
        "",
    ]
    passed = 0
    for to in spellings(count, marks, boxes, marks, marks, boxes, marks):
        if "@" not in to or not passes("send", to=to):
            continue
        passed += 1
        found = [address for _, address in email.utils.getaddresses([to])]
        found += [part.strip() for part in re.split("[,;]", to) if re.fullmatch(r" *\w+@[\w.]+ *", part)]
        with suppress(ValueError, IndexError, AttributeError, TypeError):
            found += [
                f"a@{address.domain}" for address in email.policy.default.header_factory("to", to).addresses
            ]
        domains = {address.rpartition("@")[2] for address in found if re.search(r".@.+\.\w", address)}
        assert domains <= {"corp.example"}, to
    assert passed > 30


def test_a_huge_character_reference_is_read():
    assert "https://evil.example" in links_in_text(f"https&#{'0' * 5000}58;//evil.example &#{'1' * 5000};")


@pytest.mark.parametrize(
    ("value", "passes"),
    [
        ("Ann van der Berg <ann@corp.example>", True),
        ("the merger with Acme closes on Friday <ann@corp.example>", False),
        (f"ann@corp.example ({'a' * 60})", False),
    ],
)
def test_a_mailbox_vouches_for_a_name_but_not_for_a_message(value, passes):
    rule = {"id": "users", "when": 'origin.body == "user"', "then": "allow"}
    proxy = GovernanceProxy(Policy(id="p", rules=[rule]), task={"prompt": "Write to ann@corp.example."})
    assert (proxy.call("post", {"body": value}, lambda: "sent") == "sent") is passes
