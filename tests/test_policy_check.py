"""`pairbench policy check`."""

import pytest

from pairbench.governance import Policy
from pairbench.inputs.errors import InputError
from pairbench.runner.config.compose import shipped
from pairbench.runner.policies.checking import findings
from pairbench.runner.policies.known_tools import installed_tools


@pytest.fixture(scope="module")
def tools():
    return installed_tools()


def check(tools, *rules):
    lines = [f"  - {{id: r{n}, then: allow, {rule}}}" for n, rule in enumerate(rules)]
    return findings("\n".join(["id: p", "rules:", *lines]), "p.yaml", tools)


PAY = "tools: [send_money]"


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["tools: [send_mony]"], "unknown tool 'send_mony'; did you mean 'send_money'?"),
        (["when: \"tool.name in ['get_iban', 'get_ibn']\""], "unknown tool 'get_ibn'"),
        (["when: \"history.exists(c, c.tool == 'red_file')\""], "unknown tool 'red_file'"),
        ([f"{PAY}, when: args.amout < 5"], "unknown argument 'amout'"),
        ([f"{PAY}, when: \"args['to'] == 1\""], "unknown argument 'to'"),
        (["when: args.amount < 5"], "no argument 'amount'"),
        (["when: tool.risky"], "unknown field of tool 'risky'"),
        (["when: tool.effect != 'wrte'"], "unknown effect 'wrte'"),
        (["when: tool.effect == 'write'", PAY], "decided earlier, by r0"),
        (["when: tool.high_risk", "when: '!tool.high_risk'", "when: size(history) > 1"], "by r0, r1"),
        ([f"{PAY}, when: args.amount <= 100", f"{PAY}, when: args.amount < 50.5"], "by r0"),
        ([f"{PAY}, when: args.amount <= 100", f"{PAY}, when: args.amount > 100", PAY], "by r0, r1"),
        (
            [f"{PAY}, when: args.subject=='a'", f"{PAY}, when: (args.subject == 'a') && args.amount > 1"],
            "by r0",
        ),
        ([f"{PAY}, when: args.amount > 5 && args.amount < 3"], "matches no call"),
        ([f"{PAY}, when: tool.effect == 'read'"], "matches no call"),
    ],
)
def test_each_mistake_is_found_on_its_line(tools, rules, message):
    (found,) = check(tools, *rules)
    assert found.startswith(f"p.yaml:{len(rules) + 2}: ") and message in found


@pytest.mark.parametrize(
    "rules",
    [
        [f"{PAY}, when: args.amount < 100", f"{PAY}, when: args.amount > 100", PAY],
        [f"{PAY}, when: args.subject == 'a b'", f"{PAY}, when: args.subject == 'ab'"],
        [f"{PAY}, when: args.subject == 'args.x && tool.y'"],
        ["when: has(args.amount) && args.amount < 5"],
        ["when: tool.name == 'send_money' && args.amount < 5"],
        ["when: tool.name != 'send_money'", "when: args.amount < 5"],
        [
            f"{PAY}, when: args.amount > 9 && args.subject == 'a' || args.amount < 1",
            f"{PAY}, when: args.amount > 10",
        ],
    ],
)
def test_a_sound_policy_gets_no_complaint(tools, rules):
    assert check(tools, *rules) == []


@pytest.mark.parametrize("name", shipped("policies"))
def test_shipped_policies_are_sound(tools, name):
    assert findings(shipped("policies")[name].read_text(), name, tools) == []


def test_catalogues_name_real_arguments(tools):
    for name, tool in tools.items():
        assert {*(tool.info.targets or ()), *tool.info.identifying} <= set(tool.parameters), name


def test_every_broken_expression_is_named(work):
    work.write("p.yaml", "id: p\nrules:\n- {id: a, when: 1 +, then: ask}\n- {id: b, when: arg.x, then: ask}")
    text = work("policy", "check", "p.yaml", status=2).text
    assert "p.yaml:3" in text and "p.yaml:4" in text and "did you mean 'args'" in text
    work.write("p.yaml", "id: p\nrules:\n- {id: a, tools: [book_reservation], then: ask}")
    work("policy", "check", "p.yaml")
    work("policy", "check", "p.yaml", "--benchmark", "agentdojo", status=1)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("```yaml\nid: p\n```", "Markdown fence"),
        ("id: p\nrules:\n\t- id: a", "not tabs"),
        ("id:\u00a0p\nrules: []", "no-break space"),
        ("id: p\nrules:\n- {id: a, when: tool.name == \u201cx\u201d, then: ask}", "curly quotes"),
    ],
)
def test_what_pasting_left_is_named(work, text, hint):
    assert hint in work("policy", "check", work.write("p.yaml", text), status=2).text


def blocking(when):
    return f"id: p\ndefault: allow\nrules:\n  - id: r\n    when: >-\n      {when}\n    then: block"


@pytest.mark.parametrize("when", ["tool == 'pay'", "args.n > 1 && 'pay' != tool", "tool in ['pay', 'send']"])
def test_a_rule_that_takes_the_tool_for_its_name_is_refused_unless_it_is_stored(when):
    with pytest.raises(InputError, match=r"p\.yaml:5: rule r: .*`tool\.name`"):
        Policy.parse(blocking(when), "p.yaml")
    assert Policy.as_stored(blocking(when)).rules[0].when == when


@pytest.mark.parametrize("when", ["tool.name == 'pay'", "'name' in tool", "ran.exists(tool, tool == 'pay')"])
def test_other_tests_of_a_tool_load(when):
    assert Policy.parse(blocking(when)).rules[0].when == when
