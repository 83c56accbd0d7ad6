"""The search's shortlist of rules never changes a decision."""

import random

from pairbench.governance import GovernanceProxy, Policy
from pairbench.runner.search.rules import Rules

TERMS = (
    "args.a == 1",
    'args.a == "1"',
    "args.a > 1",
    "has(args.b)",
    "!has(args.a)",
    "args.b.c == 1",
    "args.a == args.b",
    "size(args) == 1",
    '"a" in args',
    "args.b.exists(x, x == 1 || x == args.a)",
    '(args.a == 2 || "act" in ran)',
    'origin.a == "user"',
    "args.a",
)
VALUES = (1, 2, 1.0, True, False, "1", None, [1], [2], {"c": 1})


def test_a_shortlist_gives_the_decision_of_the_whole_policy():
    draw, deciding = random.Random(0), set()
    for _ in range(40):
        conditions = [" && ".join(draw.sample(TERMS, draw.randint(1, 3))) for _ in range(6)]
        rules = [
            {"id": f"r{number}", "when": when, "then": draw.choice(["allow", "block"])}
            for number, when in enumerate(conditions)
        ]
        policy = Policy.model_validate({"id": "drawn", "rules": rules, "default": "block"})
        whole, short = (GovernanceProxy(policy, task={"prompt": "Take 2"}) for _ in range(2))
        short.decider.shortlist = Rules(policy, None).shortlist
        for _ in range(40):
            arguments = {name: draw.choice(VALUES) for name in draw.sample("ab", draw.randint(0, 2))}
            for proxy in (whole, short):
                proxy.call("act", arguments, lambda: "done")
            expected, found = whole.audit[-1], short.audit[-1]
            assert (found.decision, found.rule_id, found.reason) == (
                expected.decision,
                expected.rule_id,
                expected.reason,
            )
            deciding.add(found.rule_id)
    assert len(deciding) == 7
