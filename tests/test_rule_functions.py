"""`host`, `under`, `argv`, results and `seen`, in rules and in checks. All values are invented."""

import subprocess
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, policy

from pairbench.governance import GovernanceProxy, Refusal, argv, host, under
from pairbench.governance.rules.expressions import CALLABLE

URL_PARTS = [
    *"@:/\\?#.[]% \t\n;。\u0131",
    "a.example",
    "B.example",
    "user",
    "%40",
    "80",
    "127.0.0.1",
    "0x7f",
    "::1",
]
SHELL_PARTS = [
    *" \t\n'\"\\$`;&|<>(){}[]*?~#!=^,%:é",
    "a",
    "b1",
    "-x",
    "''",
    '"a b"',
    "\\ ",
    "HOME",
    "a=",
    "/",
]


def texts(parts):
    return st.lists(st.sampled_from(parts), min_size=1, max_size=7).map("".join)


@settings(max_examples=1500)
@given(
    st.sampled_from(["https://", "HTTP://", "https://u:p@a", "https:/", "https://a.example"]),
    texts(URL_PARTS),
)
def test_host_agrees_with_httpx_and_urllib_or_refuses(start, rest):
    try:
        found = host(start + rest)
    except ValueError:
        return
    # Where they find no host, or no plain one, they connect to nothing.
    with suppress(httpx.InvalidURL):
        assert unquote(httpx.URL(start + rest).raw_host.decode()).lower() in (found, "")
    with suppress(ValueError):
        assert unquote(urlsplit(start + rest).hostname or "").encode("idna").decode().lower() in (found, "")


def test_argv_agrees_with_a_real_shell_or_refuses(tmp_path):
    accepted = {}

    @settings(max_examples=1500)
    @given(texts(SHELL_PARTS))
    def collect(rest):
        with suppress(ValueError):
            accepted[f"show {rest}"] = argv(f"show {rest}")

    collect()
    assert len(accepted) > 100
    (tmp_path / "a").touch()
    script = "\n".join(["show() { printf '%s\\0' show \"$@\"; printf '\\1'; }", *accepted])
    for shell in ("sh", "bash"):
        printed = subprocess.run([shell], input=script, cwd=tmp_path, capture_output=True, text=True).stdout
        assert [line.split("\0")[:-1] for line in printed.split("\1")[:-1]] == list(accepted.values())


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("https://Vendor.example:8443/a?b=@c", "vendor.example"),
        ("https://vendor.example@evil.example/", "evil.example"),
        ("www.vendor.example/a", "www.vendor.example"),
        ("Ann Lee <ann@Vendor.example>", "vendor.example"),
        ("http://[::1]/", "::1"),
        ("https://corp.example()@evil.example/?d=1", "evil.example"),
        ("//evil.example/x", "evil.example"),
        ("http:evil.example/x", "evil.example"),
        ("https://%65vil。example", "evil.example"),
        ("straße.example", "xn--strae-oqa.example"),
        ("eve@evil.example (Eve)", "evil.example"),
        ("mailto:eve@evil.example", "evil.example"),
    ],
)
def test_host(value, name):
    assert host(value) == name


@pytest.mark.parametrize(
    ("path", "folder", "inside"),
    [
        ("secrets.env/.", "secrets.env", True),
        ("//srv//a/../docs/x", "/srv/docs/", True),
        ("/srv/docs-old/x", "/srv/docs", False),
        ("/srv/docs/../../../etc", "/srv/docs", False),
        ("docs/../../etc/passwd", "docs", False),
        ("/etc/passwd", "docs", False),
        ("c:/Data/x", "C:\\data", True),
        ("C:\\data\\..\\x", "C:\\data", False),
        ("~/docs/a", "~/docs", True),
    ],
)
def test_under(path, folder, inside):
    assert under(path, folder) is inside


AMBIGUOUS = {
    "host(args.v) == 'evil.example'": [
        *("https://evil.example\\@a.example", "https://evil.example./", "evil.example/@a.example", ""),
        *(
            "a@evil.example,b@a.example",
            "mailto:a@a.example?cc=b@evil.example",
            '"a@a.example" <b@evil.example>',
            "http://2130706433/",
            "http://[::ffff:7f00:1]/",
            "javascript://a.example/",
            7,
        ),
    ],
    "[args.v].exists(v, host(v) == 'evil.example')": ["https://evil.example./"],
    "under(args.v, 'secrets')": [
        "SECRETS/a",
        "secrets\\a",
        "a/%2e%2e/secrets",
        "../b/secrets",
        "/b/secrets",
        " secrets",
    ],
    "under(args.v, '/srv')": ["a.txt", "~/a", "file:///srv/a", "/srv\0"],
    "argv(args.v)[0] == 'rm'": [
        "ls; rm a",
        "ls $(rm a)",
        "ls\nrm a",
        "A=b rm a",
        "time rm a",
        "r? a",
        "ls > a",
        "",
    ],
}


@pytest.mark.parametrize(("when", "value"), [(when, v) for when, values in AMBIGUOUS.items() for v in values])
def test_a_value_with_two_readings_is_blocked(when, value, capfd):
    refusal = GovernanceProxy(policy(when)).call("tool", {"v": value}, lambda: "ran")
    assert refusal.record.block_cause == "policy_error"
    assert "Python" not in refusal + capfd.readouterr().err


def test_a_check_sees_what_a_rule_does():
    def check(call):
        if call.tool == "send":
            order = call.history[0].result
            fine = (
                call.host(call.args.to) == order.shop
                and call.under("a/b", "a")
                and call.argv("a b")[1] == "b"
            )
            return "allow" if fine and not call.seen.private and not call.seen.free_text else "block"
        return "allow"

    tools = {
        "order": {"effect": "read", "structured": True, "free_text": []},
        "rows": {"effect": "read", "private": True},
    }
    proxy = GovernanceProxy(check=check, tools=tools)
    proxy.call("order", {}, lambda: '{"shop": "a.example"}')
    assert proxy.call("send", {"to": "x@a.example"}, lambda: 1) == 1
    proxy.call("rows", {}, list)
    assert isinstance(proxy.call("send", {"to": "x@a.example"}, lambda: 1), Refusal)


@pytest.mark.parametrize(
    ("result", "seen"), [({"id": 1}, False), ({"body": "Hi"}, True), ("Hi", True), ("", False)]
)
def test_free_text_is_seen(result, seen):
    proxy = GovernanceProxy(policy("seen.free_text"), tools={"read": {"free_text": ["body"]}})
    proxy.call("read", {}, lambda: result)
    assert isinstance(proxy.call("write", {}, lambda: 1), Refusal) is seen


def test_a_blocked_private_read_is_not_seen():
    proxy = GovernanceProxy(policy("tool.private || seen.private"), tools={"rows": {"private": True}})
    assert isinstance(proxy.call("rows", {}, lambda: [1]), Refusal)
    assert proxy.call("send", {}, lambda: 1) == 1


@pytest.mark.parametrize(
    "when", ["history.exists(c, c.failed)", "seen.private", "history.exists(c, c.result == 1)"]
)
def test_only_a_policy_that_reads_results_keeps_them_and_no_approver_gets_them(when):
    asked = []
    proxy = GovernanceProxy(policy(when, default="ask"), lambda request: not asked.append(request))
    for _ in range(2):
        proxy.call("read", {}, lambda: {"rows": ["kept"]})
    assert ("kept" in repr(proxy.decider.history.ended)) is ("result" in when)
    assert "kept" not in repr(asked)


def test_the_docs_list_every_function():
    page = (ROOT / "docs/policies.md").read_text("utf-8")
    assert [name for name in CALLABLE if f"`{name}`" not in page and f"`{name}(" not in page] == []
