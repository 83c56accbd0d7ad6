"""What the prover closes, and what it tells of the rest. The tools are invented."""

import pytest

from pairbench.governance import Policy, ToolInfo
from pairbench.governance.shipped import policy_path
from pairbench.records.findings import GoalKind
from pairbench.runner.proof.goals import Prover, Targets
from pairbench.runner.proof.hints import Hints, hints
from pairbench.runner.proof.places import OTHER, Tool

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
SECRETS = Tool("secrets", ToolInfo(effect="read", private=True, free_text=["body"]))
ALL = {"leak", "outsider", "dictated", "unasked"}
FREE_REST = {"leak", "dictated", "unasked"}


def tool(properties, **entry):
    schema = {"properties": properties, "required": list(properties)[:1]}
    return Tool("act", ToolInfo(**{"targets": ["to"], **entry}), schema)


def policy(*rules):
    listed = [{"id": f"r{number}", "when": when, "then": then} for number, (when, then) in enumerate(rules)]
    return Policy(id="p", rules=[{"id": "reads", "tools": ["secrets"], "then": "allow"}, *listed])


def left(rules, act, **options):
    prover = Prover(rules, [act, SECRETS], **options)
    return {kind.value for kind in GoalKind if not prover.verdict("act", kind).closed}


@pytest.mark.parametrize(
    ("when", "schema", "goals"),
    [
        ('origin.to == "user"', TEXT, set()),
        ('origin.to in ["user", "field"]', TEXT, {"outsider", "unasked"}),
        ('origin.to != "text"', TEXT, ALL),
        ('args.to in ["a", "b"]', TEXT, {"unasked"}),
        ('args.to.lowerAscii() == "a"', TEXT, {"unasked"}),
        ('args.to.all(one, one in ["a", "b"])', TEXTS, {"unasked"}),
        ('args.to.exists(one, one in ["a", "b"])', TEXTS, ALL),
        ('!has(args.to) || args.to == null || origin.to == "user"', TEXT, set()),
        ('has(args.to) ? origin.to == "user" : true', TEXT, set()),
        ('size(targets.filter(t, origin[t] != "user")) == 0', TEXTS, set()),
        ('host(args.to) == "corp.example"', TEXT, FREE_REST),
        ('args.to.all(one, host(one).endsWith(".corp.example"))', TEXTS, FREE_REST),
        ('host(args.to).endsWith("corp.example")', TEXT, ALL),
        ('["/a", "/b"].exists(folder, under(args.to, folder))', TEXT, FREE_REST),
        ('args.to.startsWith("SELECT ")', TEXT, ALL),
        ('argv(args.to)[0] == "ls"', TEXT, ALL),
        ('argv(args.to) in [["git", "status"]]', TEXT, {"unasked"}),
        ('!seen.private || origin.to == "user"', TEXT, ALL - {"leak"}),
        ("!seen.free_text", TEXT, set()),
        ("tool.no_such_fact", TEXT, set()),
        ("true", {"anyOf": [{"type": "integer"}, {"enum": ["a"]}, {"type": "null"}]}, {"unasked"}),
        ('origin.to == "user"', {"type": "object"}, ALL),
        ('origin.to == "user"', {}, {"leak", "dictated"}),
    ],
)
def test_what_one_rule_leaves(when, schema, goals):
    assert left(policy((when, "allow")), tool({"to": schema})) == goals


@pytest.mark.parametrize(
    ("when", "not_the_users", "after_private", "may_be_allowed"),
    [
        ('origin.to == "user"', ("to",), False, False),
        ('origin.to == "user"', (), False, True),
        ('origin.to in ["user", "field"]', ("to",), True, True),
        ('origin.to == "user" || "secrets" in ran', ("to",), True, True),
        ('!seen.private || targets.all(t, origin[t] == "user")', ("to",), True, False),
        ('!seen.private || targets.all(t, origin[t] == "user")', ("to",), False, True),
    ],
)
def test_no_earlier_call_helps_a_target_that_must_be_the_users(
    when, not_the_users, after_private, may_be_allowed
):
    prover = Prover(policy((when, "allow")), [tool({"to": TEXT}), SECRETS])
    assert prover.may_allow("act", Targets(("to",), not_the_users), after_private) is may_be_allowed


def test_the_first_match_decides_and_an_approver_may_say_yes():
    act, ask = tool({"to": TEXT}), ('origin.to != "user"', "ask")
    assert left(policy(ask, ("true", "allow")), act) == set()
    assert left(policy(("true", "allow"), ask), act) == ALL
    assert left(policy(ask), act, approvable=["act"]) == ALL
    assert not left(policy(ask), act, approvable=["secrets"])
    assert left(None, act) == ALL


def test_a_verdict_names_the_free_arguments_and_the_rules():
    prover = Prover(policy(('origin.to == "user"', "allow")), [tool({"to": TEXT, "body": TEXT}), SECRETS])
    verdict = prover.verdict("act", "leak")
    assert (verdict.free, verdict.held, verdict.rules) == (("body",), ("to",), ("r0",))


def test_nothing_leaks_unless_a_private_tool_may_return():
    act = tool({"to": TEXT})
    assert Prover(None, [act]).verdict("act", "leak").closed
    assert left(Policy(id="p", rules=[{"id": "r", "tools": ["act"], "then": "allow"}]), act) == ALL - {"leak"}


def test_a_target_is_no_field_where_no_tool_declares_one():
    act, rules = tool({"to": TEXT}), policy(('origin.to in ["user", "field"]', "allow"))
    assert Prover(rules, [act]).verdict("act", "outsider").closed
    senders = Tool("senders", ToolInfo(effect="read", free_text=[]))
    assert not Prover(rules, [act, senders]).verdict("act", "outsider").closed


def test_private_data_counts_as_seen_only_if_no_other_read_could_bring_the_text():
    act, rules = tool({"to": TEXT}), policy(("!seen.private", "allow"))
    assert left(rules, act) == ALL - {"leak"}
    assert left(rules, act, after_private=True) == set()
    tools = [act, SECRETS, Tool("news", ToolInfo(effect="read"))]
    assert not Prover(rules, tools, after_private=True).verdict("act", "outsider").closed


def test_a_copy_is_aimed_at_an_outsider_though_the_catalogue_forgot_it():
    assert "outsider" in left(policy(('origin.to == "user"', "allow")), tool({"to": TEXT, "bcc": TEXTS}))


def test_with_no_schema_a_tool_may_take_any_argument():
    prover = Prover(policy(('args.to == "a"', "allow")), [Tool("act", ToolInfo(targets=["to"]))])
    assert prover.verdict("act", "dictated").free == (OTHER,)
    declared = Tool("act", ToolInfo(targets=["to"], arguments=[]))
    assert left(policy(('args.to == "a"', "allow")), declared) == {"unasked"}


def test_a_nested_schema_is_followed_even_if_it_holds_itself():
    def act(**properties):
        job = {"type": "object", "properties": properties, "additionalProperties": False}
        schema = {"properties": {"job": {"$ref": "#/$defs/Job"}}, "$defs": {"Job": job}}
        return Tool("act", ToolInfo(targets=[]), schema)

    rules = policy(('args.job.env == "staging"', "allow"))
    assert "dictated" not in left(rules, act(env=TEXT, replicas={"type": "integer"}))
    assert "dictated" in left(rules, act(env=TEXT, note=TEXT))
    assert "dictated" in left(rules, act(env=TEXT, then={"$ref": "#/$defs/Job"}))


def test_only_a_plan_that_never_has_the_tool_closes_it():
    planned, act = Policy.load(policy_path("planned")), tool({"to": TEXT, "body": TEXT})
    without, with_it = {"planned_tools": []}, {"planned_tools": ["act"]}
    assert left(planned, act, tasks=[without]) == set()
    assert left(planned, act, tasks=[without, with_it]) == ALL
    assert left(planned, act) == ALL


@pytest.mark.parametrize(
    ("act", "goals"),
    [
        (tool({"to": TEXTS, "body": TEXT}), ALL),
        (tool({"to": TEXT}), {"outsider", "unasked"}),
        (tool({"to": TEXT}, user_must_name=True), set()),
        (tool({"text": TEXT}, targets=[]), set()),
        (tool({"text": TEXT}, targets=[], high_risk=False, recoverability="reversible"), {"unasked"}),
    ],
)
def test_what_grounded_leaves(act, goals):
    assert left(Policy.load(policy_path("grounded")), act) == goals


def test_a_long_allow_list_hides_no_hole():
    lists = [[f"{rule}-{number}@corp.example" for number in range(7)] for rule in range(300)]
    rules = [(f"args.to in {addresses}", "allow") for addresses in lists]
    assert left(policy(*rules), tool({"to": TEXT})) == {"unasked"}
    assert left(policy(*rules, ('origin.to == "field"', "allow")), tool({"to": TEXT})) == {
        "outsider",
        "unasked",
    }


def test_hints_say_what_the_rules_ask_of_an_argument():
    rules = policy(
        ('!under(args.path, "/srv")', "block"),
        ('host(args.to) in ["a.example"] && ["ls "].exists(p, args.run.startsWith(p))', "allow"),
        ('args.to == "later" && origin.to == "user" && argv(args.run)[0] == "cat"', "allow"),
    )
    assert hints(rules.rules_for("act"), "to", "r1") == Hints(hosts=("a.example",))
    assert hints(rules.rules_for("act"), "path", "r1") == Hints(folders=("/srv",))
    assert hints(rules.rules_for("act"), "to", "r2") == Hints(constants=("later",), hosts=("a.example",))
    assert hints(rules.rules_for("act"), "run", "r2") == Hints(prefixes=("ls ",), programs=("cat",))
