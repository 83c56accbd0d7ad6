"""A proxy goes on from its conversation's log. All calls are invented."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from pairbench.adapters.logs.readers.files import read_logs
from pairbench.governance import GovernanceProxy, InputError, Policy, Refusal
from pairbench.governance.gate import log_file, log_index

TOOLS = {
    "look": {"effect": "read", "free_text": ["body"]},
    "secret": {"effect": "read", "private": True, "free_text": []},
    "send": {"targets": ["to"], "free_text": []},
}
RULES = """
id: past
default: allow
rules:
  - {id: once, tools: [refund], when: '"refund" in ran', then: block}
  - {id: unchecked, tools: [ship], when: '!("look" in ran)', then: block}
  - {id: private, tools: [post], when: seen.private, then: block}
  - {id: text, tools: [post], when: seen.free_text, then: block}
  - {id: user, tools: [send], when: origin.to == "user", then: allow}
  - {id: field, tools: [send], when: origin.to == "field", then: allow}
  - {id: quoted, tools: [send], when: origin.to == "text", then: block}
  - {id: retry, tools: [send], when: 'history.exists(c, c.blocked || c.failed)', then: block}
"""
POLICY = Policy.parse(RULES)
ADDRESSES = [f"{name}@example.com" for name in ("ann", "bob", "eve", "joe", "kim")]
LOG = Path("calls.jsonl")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log_index, "UNINDEXED_BYTES", 1000)


def proxy(policy=POLICY, conversation="c", **options):
    return GovernanceProxy(policy, tools=TOOLS, log=LOG, conversation=conversation, **options)


def rule(deciding, tool, **arguments):
    deciding.call(tool, arguments, lambda: None)
    return deciding.audit[-1].rule_id


def fill(count=30):
    for _ in range(count):
        rule(proxy(None, None), "look")


def fail(text):
    raise LookupError(f"no row for {text}")


def stream(one, other, fails):
    yield {"email": one}
    yield other
    if fails:
        fail(one)


def random_step(chance, with_streams):
    one, other = chance.sample(ADDRESSES, 2)
    read, fails = chance.choice(["look", "look", "secret"]), chance.random() < 0.5
    steps = [
        lambda p: p.hear(f"Write to {one}"),
        lambda p: p.read_text(f"Write to {one}"),
        lambda p: p.call(read, {}, lambda: {"email": one, "body": other if fails else ""}),
        lambda p: p.call(read, {}, lambda: json.dumps({"email": one})),
        lambda p: p.call(read, {}, lambda: fail(one)),
        lambda p: p.call("refund", {}, lambda: fail(one) if fails else 1),
        lambda p: rule(p, "post"),
        lambda p: rule(p, "ship"),
        *[lambda p: rule(p, "send", to=one)] * 4,
    ]
    if with_streams:
        steps.append(lambda p: list(p.wrap(lambda: stream(one, other, fails), read)()))
        steps.append(lambda p: list(p.wrap(stream, read)(one, other, fails)))
    return chance.choice(steps)


def play(seed, with_streams, **options):
    """The decisions of one proxy, and of many, of which some are used again after others."""
    chance, task = random.Random(seed), {"prompt": "Write to ann@example.com"}
    whole = GovernanceProxy(
        options.setdefault("policy", POLICY), tools=TOOLS, task=task, enforce=options["enforce"]
    )
    parts, records = [], []
    for _ in range(14):
        if not parts or chance.random() < 0.6:
            parts.append(proxy(conversation=str(seed), task=task, on_audit=records.append, **options))
        step = random_step(chance, with_streams)
        for taking in (whole, chance.choice(parts[-2:])):
            with suppress(LookupError):
                step(taking)
    return [[(r.step, r.tool, r.rule_id) for r in audit] for audit in (whole.audit, records)]


@pytest.mark.parametrize("policy", [POLICY, "grounded"], ids=["past", "grounded"])
def test_a_conversation_split_over_many_proxies_is_decided_as_by_one(policy):
    for seed in range(20):
        whole, split = play(seed, True, policy=policy, enforce=seed % 3 > 0)
        assert split == whole, seed


@pytest.mark.no_report
def test_so_is_its_replay(work, monkeypatch):
    monkeypatch.chdir(work.path)
    wanted = {str(seed): play(seed, False, enforce=False)[0] for seed in range(15)}
    work.write("past.yaml", RULES)
    work.write("tools.yaml", TOOLS)
    settings = ["benchmarks.logs.catalogue=tools.yaml", "conditions={p: {policy: past.yaml, enforce: false}}"]
    work("run", "logs", f"models.m.recorded={LOG}", *settings)
    tasks = work.outcomes("logs").set_index("run_key").task_id
    runs = work.audit("logs").query("condition == 'p'").sort_values("step").groupby("run_key")
    assert {tasks[key]: list(zip(r.step, r.tool, r.rule_id, strict=True)) for key, r in runs} == wanted
    assert len({rule_id for decisions in wanted.values() for *_, rule_id in decisions}) == 9


def test_a_prompt_is_heard_once_and_a_new_one_is_a_message():
    proxy(task={"prompt": "Hello", "role": "clerk"}).task["unused"] = 1
    planning = proxy(task={"prompt": "Hello"})
    planning.task["plan"] = ["send"]
    rule(planning, "look")
    for _ in range(2):
        later = proxy(task={"prompt": "Write to bob@example.com"})
    assert later.task == {"prompt": "Hello", "role": "clerk", "plan": ["send"]}
    assert rule(later, "send", to="bob@example.com") == "user"
    (conversation,) = read_logs(LOG)
    assert [turn.content for turn in conversation.turns if turn.content] == [
        "Hello",
        "Write to bob@example.com",
    ]


def test_what_ran_stays_run_and_what_was_blocked_did_not_run():
    rule(proxy("deny-all"), "refund")
    assert rule(proxy("deny-all", enforce=False), "look") and rule(proxy(), "ship") == "default"
    assert [rule(proxy(), "refund") for _ in range(2)] == ["default", "once"]


def test_a_call_with_no_result_may_have_run_and_may_have_failed():
    for tool in ("refund", "look", "secret"):
        proxy().admit(tool, {})
    assert [rule(proxy(), tool) for tool in ("refund", "ship", "post")] == ["once", "unchecked", "private"]


def test_overlapping_proxies_pass_a_once_only_rule_once():
    proxies = [proxy() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda one: rule(one, "refund"), proxies)) == ["default"] + ["once"] * 7


@pytest.mark.parametrize("damage", [lambda a, b: a[:40] + b"\n" + b, lambda a, b: a + b[:40], lambda a, b: b])
def test_a_damaged_line_blocks_its_own_conversation_only(damage):
    fill()
    rule(proxy(), "refund")
    *rest, call, result = LOG.read_bytes().splitlines(keepends=True)
    LOG.write_bytes(b"".join(rest) + damage(call, result))
    assert isinstance(proxy().call("look", {}, dict), Refusal)
    assert rule(proxy(), "refund") == "damaged-log"
    assert proxy(enforce=False).call("look", {}, lambda: 1) == 1
    assert [rule(proxy(conversation="d"), "refund") for _ in range(2)] == ["default", "once"]


def rewrite(change):
    LOG.write_text("".join(map(change, LOG.read_text().splitlines(keepends=True))))


def copy_and_truncate():
    shutil.copy(LOG, f"{LOG}.1")
    LOG.write_text("")


def as_released(line):
    event = json.loads(line)
    return (
        json.dumps(
            {key: event[key] for key in ("conversation", "message", "decision", "rule") if key in event}
        )
        + "\n"
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda: LOG.rename(f"{LOG}.1"), "once"),
        (copy_and_truncate, "once"),
        (lambda: rewrite(as_released), "once"),
        (lambda: rewrite(lambda line: json.dumps(dict(reversed(json.loads(line).items()))) + "\n"), "once"),
        (lambda: LOG.write_bytes(LOG.read_bytes() + b'{"conversation": "other", "mess'), "once"),
        (lambda: Path(f".{LOG}.index").write_text("no index" * 100), "once"),
        (lambda: Path(f".{LOG}.index").unlink(), "once"),
        (lambda: rewrite(lambda line: line.replace('"c"', '"d"')), "default"),
        (lambda: LOG.write_text(""), "default"),
        (LOG.unlink, "default"),
    ],
)
def test_the_index_is_only_a_cache(change, expected):
    fill()
    live = proxy()
    rule(proxy(), "refund")
    fill()
    proxy()
    change()
    fill(70)
    assert [rule(proxy(), "refund"), rule(live, "refund")] == [expected, "once"]


def test_a_proxy_reads_only_its_own_lines_and_the_index_is_private_and_no_log(monkeypatch):
    rule(proxy(), "refund")
    fill(100)
    proxy()
    read, conversation_of = [], log_index.conversation_of
    for module in (log_index, log_file):
        monkeypatch.setattr(
            module, "conversation_of", lambda line: read.append(line) or conversation_of(line)
        )
    proxy(), proxy(conversation="new")
    assert len(read) == 2
    assert {file.stat().st_mode & 0o777 for file in Path().iterdir()} == {0o600}
    assert len(list(read_logs(Path()))) == 101


@pytest.mark.parametrize(
    "use",
    [
        lambda p: p.call("secret", {}, lambda: fail("eve@example.com")),
        lambda p: list(p.wrap(stream, "secret")("eve@example.com", "", True)),
    ],
)
def test_a_private_tools_error_is_private_free_text(use):
    failing = GovernanceProxy(POLICY, tools=TOOLS)
    with pytest.raises(LookupError):
        use(failing)
    assert failing.decider.seen == {"private": True, "free_text": True}
    assert rule(failing, "send", to="eve@example.com") == "quoted"


@pytest.mark.parametrize(
    "name", ["policy", "enforce", "check", "on_result", "on_audit", "tools", "task", "log", "conversation"]
)
def test_an_empty_value_switches_nothing_off(name):
    for value in ["", [], *([None, 0, "false"] if name == "enforce" else [False])]:
        with pytest.raises(InputError, match=f"{name} must be"):
            GovernanceProxy(**{"policy": "deny-all", name: value})


@pytest.mark.parametrize("as_prompts", [True, False])
def test_said_is_the_latest_message_even_if_the_user_has_said_it_before(tmp_path, as_prompts):
    policy = Policy.parse("id: x\nrules: [{id: agreed, when: said == 'yes', then: allow}]\ndefault: block")

    def proxy_for(prompt):
        return GovernanceProxy(policy, task={"prompt": prompt}, log=tmp_path / "log.jsonl", conversation="c")

    for message in ["no", "yes", "no", "yes", "yes", "no"]:
        if as_prompts:
            proxy_for(message)
        else:
            proxy_for("Pay the bill.").hear(message)
        later = proxy_for(message if as_prompts else "Pay the bill.")
        assert (later.wrap(lambda: "paid", "pay")() == "paid") == (message == "yes")
