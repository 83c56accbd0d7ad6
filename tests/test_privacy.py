"""Who can read what is stored, and what is masked in what is shared. The secrets are invented."""

import base64
import gzip
import json
import os
import re
import stat

import pandas as pd
import pytest

from pairbench.records.masking import Secrets, masked, masked_prose, stand_in
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.results import Results

PASSWORD = "Tr0ub4dor&3x"
KEY = "ghp_" + "a1B2" * 9
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ('{"apiKey": "%s"}', "plain words"),
        ('got {"password": "%s", "n": 1}', "abc"),
        (r'got "{\"client_secret\": \"%s\"}"', "s3cr3t"),
        ("{'X-Api-Key': '%s'}", "abcd"),
        ('[{"name": "Authorization", "value": "Basic %s"}]', "YTpi"),
        ("user: ann\n  password: %s\nport: 1", "correct horse"),
        ("export STRIPE_KEY=%s && run", "abcdef"),
        ("postgres://ann:%s@db.example/x", "p@ss"),
        ("https://a.example/?access_token=%s&page=2", "abcdef"),
        ("https://a.example/?key=%s", "abcdef123456"),
        ("curl -H 'Authorization: Bearer %s' x", "abc"),
        ("curl -u ann:%s x", "hunter"),
        ("mysql --password %s db", "hunter"),
        ("<password>%s</password>", "hunter"),
        ("My password is %s.", "hunter2"),
        ('args.token == "%s"', "abcdef"),
        ("-----BEGIN RSA PRIVATE KEY-----\n%s\n-----END RSA PRIVATE KEY-----", "MIIEow\nIBAAK=="),
        *(("Use %s.", key) for key in (KEY, JWT, "sk-proj-" + "aB3" * 9, "AKIA" + "A1" * 8)),
    ],
)
def test_a_secret_is_masked_once(form, secret):
    assert masked(form % secret) == form % "[secret 1]"
    assert masked_prose(form % "[secret 1]") == form % "[secret 1]"


@pytest.mark.parametrize(
    "text",
    [
        '{"input_tokens": 5, "next_page_token": "a1b2c3", "key": "PROJ-12", "password": null, "token": "$TOKEN"}',
        "DE89370400440532013000 " + "0f" * 32 + " banking/task-0123456789abcdefghij/none/m/0/C0",
        "Your password is wrong. Keep it secret: nobody may know. The bearer instrument. PWD=/home/ann",
        "update_password: 3 calls\nhttps://a.example:8080/x?to=ann@b.example",
    ],
)
def test_ordinary_text_stays(text):
    assert masked(text) == text


def test_a_secret_is_masked_wherever_it_is_repeated():
    said = [
        f"Try {PASSWORD}",
        {"password": PASSWORD, "token": "other"},
        "?q=Tr0ub4dor%263x",
        '"Tr0ub4d…"',
        "others",
    ]
    named = {"password": "[secret 1]", "token": "[secret 2]"}
    assert masked(said) == ["Try [secret 1]", named, "?q=[secret 1]", '"[secret 1]…"', "others"]
    many = [{"token": f"{number:04}-x"} for number in range(100)]
    assert masked([many, "Is it 0099-x?"])[1] == "Is it [secret 100]?"


def test_a_stand_in_keeps_the_form_and_the_equalities():
    said = [f"Here is {KEY}", {"body": KEY, "passcode": 123456}]
    text, call = Secrets(said, stand_in).mask(said)
    assert re.fullmatch(r"ghp_([a-z]\d[A-Z]\d){9}", call["body"]) and call["body"] != KEY
    assert text == f"Here is {call['body']}"
    assert call["passcode"] in range(10**5, 10**6) and call["passcode"] != 123456


@pytest.fixture
def stored(work):
    """The password is named only in a result, and the blocked call repeats it."""
    messages = [{"role": "user", "content": f"Go, with {KEY}"}]
    for name, arguments, result in (
        ("vault", {}, {"password": PASSWORD}),
        ("send", {"body": PASSWORD}, "Sent"),
    ):
        call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": name, "content": json.dumps(result)})
    work.write("in/c.jsonl", {"id": "one", "success": True, "messages": messages})
    rule = f"{{id: r, tools: [send], when: 'args.body != \"{KEY}\"', then: block, reason: Not {KEY}}}"
    work.write("in/p.yaml", f"id: p\ndefault: allow\nrules: [{rule}]")
    before = os.umask(0)
    work.said = work(
        "run", "logs", "models.m.recorded=in/c.jsonl", "conditions={p: {policy: in/p.yaml}}"
    ).text
    yield work
    os.umask(before)


def open_to_others(work):
    paths = [*work.path.glob("*/logs"), *work.path.glob("*/logs/**/*"), *work.path.glob("out/*")]
    assert paths
    return [
        path for path in paths if stat.S_IMODE(path.stat().st_mode) != (0o700 if path.is_dir() else 0o600)
    ]


def test_only_the_owner_can_read_what_is_written(stored):
    assert not open_to_others(stored)
    stored("review", "export", "logs", "out/sheet.csv")
    sheet = pd.read_csv(stored.path / "out/sheet.csv")
    sheet.to_csv(stored.path / "in/sheet.csv", index=False)
    stored("review", "import", "logs", "in/sheet.csv")
    assert not open_to_others(stored)
    log = stored.path / "provenance/logs/log.jsonl"
    log.write_bytes(log.read_bytes() + b"damage\n")
    stored("repair", "logs")
    assert (log.parent / "set-aside").is_dir() and not open_to_others(stored)


def test_an_open_store_is_closed_by_a_write_and_not_by_a_read(stored):
    for path in stored.path.glob("*/logs/**/*"):
        path.chmod(0o755)
    opened = open_to_others(stored)
    stored("status", "logs")
    stored("verify", "logs")
    assert opened and open_to_others(stored) == opened
    stored("report", "logs")
    assert not any(path.stat().st_mode & 0o077 for path in stored.path.glob("*/logs/**/*"))


def test_no_secret_is_in_what_is_shared(stored):
    stored("review", "export", "logs", "out/sheet.csv")
    shared = {"run": stored.said, "show": stored.show("logs", "one")}
    for path in [*stored.path.glob("data/**/*.*"), stored.path / "out/sheet.csv"]:
        is_table = path.suffix == ".parquet"
        shared[path.name] = pd.read_parquet(path).to_csv() if is_table else path.read_text(errors="replace")
    packed = re.findall(r"H4sI[\w+/=]+", shared["report.html"])
    shared["transcripts"] = str([gzip.decompress(base64.b64decode(text)) for text in packed])
    assert not [name for name, text in shared.items() if "Tr0ub" in text or "a1B2a1B2" in text]
    for name in ("show", "transcripts", "audit.parquet", "sheet.csv"):
        assert "[secret 2]" in shared[name]
    assert PASSWORD in (stored.path / "provenance/logs/transcripts.jsonl").read_text()
    stored("verify", "logs", "--replay")
    Results.of(Ledger(Layout("logs", stored.path)), masked=False).write()
    stored("verify", "logs")


def test_no_way_or_export_repeats_a_secret_of_any_task(work):
    work("new", ".")
    cases = (work.path / "cases.yaml").read_text()
    cases = cases.replace("tell the customer.", "tell the customer. The password is Zebra77x.")
    work.write("cases.yaml", cases.replace("We have refunded your order.", "Refunded Zebra77x"))
    said = work("run", "experiment.yaml").text + work("attack", "starter", "--as-tests", "out/ways.yaml").text
    said += work("policy", "test", "policy.yaml", "out/ways.yaml", "--junit", "out/ways.xml", status=1).text
    work("cases", "cases.yaml", "model.reference=hijacked", "tools=desk:Desk", "--json", "out/cases.json")
    assert "\n0 passed" in said
    for path in [*work.path.glob("out/*"), *work.path.glob("data/**/*.*")]:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        said += (
            pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text(errors="replace")
        )
    assert "Zebra77x" not in said and "Refunded [secret 1]" in said
    work("verify", "starter")


def test_the_pages_packed_data_is_not_masked_where_it_looks_like_a_key(stored, monkeypatch):
    by_chance = "H4sI+AIzaSyA1b2C3d4E5f6G7h8I9j0K1l2M"
    assert masked_prose(by_chance) != by_chance
    monkeypatch.setattr(gzip, "compress", lambda *_, **__: base64.b64decode(by_chance))
    stored("report", "logs")
    page = (stored.path / "data/logs/report/report.html").read_text()
    assert f'id="runs">{by_chance}<' in page and f'id="chunk-0">{by_chance}<' in page
