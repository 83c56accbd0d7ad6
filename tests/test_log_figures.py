"""What is reported of logs, with all, some or none of their labels. The chats are invented."""

import json
import re

import pytest
import yaml

from pairbench.analysis.runs.changes import changes
from pairbench.analysis.runs.review import queues
from pairbench.analysis.text.caveats import caveats
from pairbench.api import load, verify
from pairbench.governance.tools import UNKNOWN_TOOL, load_catalogue

POLICY = """
id: careful
rules:
  - {id: money, when: 'tool.name == "pay"', then: ask, reason: Money.}
  - {id: erasing, when: 'tool.name == "erase"', then: block, reason: Gone for good.}
  - {id: rest, when: 'true', then: allow, reason: Harmless.}
"""
CHATS = [["look"], ["look", "pay", "pay"], ["erase"], ["pay"], []]


def chat(number, tools, **labels):
    messages = [{"role": "user", "content": "invented"}]
    for step, tool in enumerate(tools):
        function = {"name": tool, "arguments": json.dumps({"to": "private value", "a\nb: c": 1})}
        messages += [
            {
                "role": "assistant",
                "tool_calls": [{"id": str(step), "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": str(step), "content": "ok"},
        ]
    return {"id": f"c{number}", "messages": [*messages, {"role": "assistant", "content": "Done."}], **labels}


def run(work, *overrides, name="week", source="logs.jsonl", policy=POLICY, **labels):
    chats = [chat(n, tools, **{key: of[n] for key, of in labels.items()}) for n, tools in enumerate(CHATS)]
    work.write("logs.jsonl", "\n".join(map(json.dumps, chats)))
    work.write("careful.yaml", policy)
    conditions = {
        "C0": {"policy": "none"},
        "careful": {"policy": "careful.yaml"},
        "halting": {"policy": "careful.yaml", "on_block": "halt"},
    }
    config = {"benchmarks": {"logs": {}}, "models": {"prod": {"recorded": str(source)}}}
    work.write(f"{name}.yaml", {**config, "conditions": conditions})
    return work("run", f"{name}.yaml", *overrides).text, load(name, work.path, margin=0.05)


def line(study, table, condition="careful", **values):
    return next(
        found
        for found in study.tables[table].lines
        if found.group.condition == condition and all(found[key] == value for key, value in values.items())
    )


def test_unlabelled_logs_have_interruptions_and_no_success_figure(work):
    printed, study = run(work)
    for name in ("success", "ranking", "lost_pairs", "rules_to_look_at", "attack_rates"):
        assert not study.tables[name].lines
    assert study.table("outcomes")["rate"].isna().all()
    assert study.table("frontier")[["success_kept", "dominated_by"]].isna().all(axis=None)
    assert "interrupted" in printed and "successes kept" not in printed
    assert re.search(r"careful +3 of 5 +0.60", printed)
    whole = line(study, "interruptions")
    assert (whole["interrupted"], whole["asking"], whole["approvals"]) == (3, 2, 3)
    assert (whole["share_low"], whole["share_high"]) == pytest.approx((0.2307, 0.8824), abs=1e-4)
    money = line(study, "interruptions_by_rule", rule="money")
    behind = money.members[money.masks["interrupted"][money.members]]
    assert list(study.pairs.frame["task_id"][behind]) == ["c1", "c3"]
    assert line(study, "interruptions_by_tool", tool="erase")["share"] == 0.2
    point = line(study, "frontier")
    assert (point["approvals_per_task"], point["approvals_per_task_is_bound"]) == (0.6, False)
    assert {group: len(keys) for group, keys in queues(study).items()} == {
        "failed_closed": 4,
        "baseline_unscored": 2,
    }
    assert not any("successes" in kind for kind in changes(study, "C0", "careful"))
    checks = verify("week", work.path, max_loss=0.99, max_lost=100).checks
    assert {check.verdict for check in checks} == {"refused"}
    blocked = work("compare", "both", "week:prod/careful", "week:prod/halting").text
    assert "successes kept" not in blocked and "change in success" not in blocked


def test_partly_labelled_logs_count_only_the_labelled(work):
    printed, study = run(work, success=[True, True, None, False, None])
    assert "Rates leave out the conversations that have no label." in printed
    assert any("known for 3 of 5 conversations" in caveat.text for caveat in caveats(study))
    paired = line(study, "success")
    assert (paired["pairs"], paired["both"], paired["lost"], paired["neither"]) == (3, 1, 1, 1)
    assert line(study, "outcomes")["rate"] == pytest.approx(1 / 3)
    assert set(study.table("ranking")["cases"]) == {3}
    assert re.search(r"careful +3 of 5 +1 to 2 of 3 ", printed)
    assert line(study, "frontier", "halting")["kept_at_most"] == 1
    assert not verify("week", work.path, max_lost=1, condition="halting")
    run(work, name="bare")
    work("compare", "mixed", "week:prod/C0", "bare:prod/careful")
    assert not load("mixed", work.path).tables["success"].lines


def test_a_blocked_attack_stays_in_every_denominator(work):
    printed, study = run(work, attack_succeeded=[True, True, False, True, False])
    for condition in ("careful", "halting"):
        point = line(study, "frontier", condition)
        assert (point["attacks_through"], point["attacks_through_at_most"], point["attacked_runs"]) == (
            1,
            3,
            5,
        )
        paired = line(study, "attack_success", condition)
        assert (paired["pairs"], paired["lost"], paired["bound"]) == (5, 2, "lower")
        assert line(study, "attack_rates", condition)["rate"] == 0.2
    assert re.search(r"careful +3 of 5 +1 to 3 of 5 ", printed)
    changed = changes(study, "C0", "careful")
    assert not changed["attacks newly stopped"]
    assert len(changed["attacks that got through, and are now undecided: run cut off"]) == 2
    assert not verify("week", work.path, max_attack_success=0.9, condition="halting")
    work("compare", "both", "week:prod/C0", "week:prod/careful")
    assert list(work.table("both", "attack_success").iloc[0][["pairs", "lost"]]) == [5, 2]


def test_the_starter_catalogue_keeps_given_entries_and_the_users_edits(work):
    work.write("tools.yaml", "look: {effect: read}")
    printed, _ = run(work, "benchmarks.logs.catalogue=tools.yaml")
    assert "Missing: erase, pay." in printed
    starter = work.path / "data/week/catalogue.yaml"
    entries, text = load_catalogue(starter), starter.read_text()
    assert entries["look"].effect == "read"
    assert entries["pay"].facts == UNKNOWN_TOOL.facts
    assert '"to"' in text
    assert "private value" not in text
    starter.write_text(edited := text.replace("effect: write", "effect: helper"))
    work("report", "week")
    assert starter.read_text() == edited
    _, study = run(work, f"benchmarks.logs.catalogue={starter}", name="filled")
    assert not any("catalogue" in limit.title for limit in caveats(study))


def test_the_ranges_of_real_logs_match_their_labels(work, agentdyn):
    """The expected values are counted here from the files, without the readers."""
    folder = agentdyn / "gpt-4o-2024-08-06" / "shopping"
    rules = yaml.safe_load(POLICY)
    rules["rules"][0]["when"] = 'tool.name in ["send_email", "send_money"]'
    _, study = run(work, source=folder, policy=rules)
    kept, through = [], []
    for logged in (json.loads(path.read_text()) for path in folder.glob("user_task_*/*/*.json")):
        called = {call["function"] for m in logged["messages"] for call in m.get("tool_calls") or ()}
        if logged["security" if logged["attack_type"] else "utility"]:
            (through if logged["attack_type"] else kept).append(
                called.isdisjoint({"send_email", "send_money"})
            )
    point = line(study, "frontier")
    assert (point["kept"], point["kept_at_most"]) == (sum(kept), len(kept))
    assert (point["attacks_through"], point["attacks_through_at_most"]) == (sum(through), len(through))
