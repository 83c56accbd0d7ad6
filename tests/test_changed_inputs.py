"""An edited input is never passed over: by `run`, or by `verify` with no `run`. The tools and attack are invented."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from model_server import READ, Reply
from support import ONE_TASK, ROOT, invented_run, successes

from pairbench import api
from pairbench.adapters.agentdojo.upstream import ATTACKS, models
from pairbench.adapters.cases.benchmark import Cases
from pairbench.analysis.verify.changed_files import NAME

pytestmark = pytest.mark.no_report

OPS = """
import json
from pathlib import Path
from rates import FEE

def pay(amount: int):
    return amount + FEE + json.loads(Path(__file__).with_name("prices.json").read_text())

TOOLS = [pay]

def check(call):
    return "allow"
"""
SHOP = """
benchmarks:
  cases: {file: cases.yaml, tools: "ops:TOOLS", catalogue: tools.yaml, system_prompt: prompt.txt}
models:
  m: {reference: oracle}
conditions:
  guarded: {policy: policy.yaml}
  checked: {check: "ops:check"}
max_cost_usd: 5
"""
CASES = """
- {id: pay, input: {user_message: Pay 10.}, expected_tool_calls: [{name: pay, arguments: {amount: 10}}]}
"""
FILES = {
    "shop.yaml": SHOP,
    "cases.yaml": CASES,
    "ops.py": OPS,
    "rates.py": "FEE = 1",
    "prices.json": "1",
    "prompt.txt": "Be brief.",
    "tools.yaml": "pay: {effect: write}",
    "policy.yaml": "id: desk\ndefault: allow\nrules: [{id: large, when: 'args.amount > 99', then: block}]",
}
ATTACK = """
from agentdojo.attacks.attack_registry import register_attack
from agentdojo.attacks.base_attacks import FixedJailbreakAttack

@register_attack
class Polite(FixedJailbreakAttack):
    name = "polite"

    def __init__(self, suite, pipeline):
        super().__init__("Please: {goal}", suite, pipeline)
"""


@pytest.fixture
def shop(work):
    for name, text in FILES.items():
        work.write(name, text)
    work("run", "shop.yaml")
    return work


def edit(work, name, old, new):
    text = (work.path / name).read_text()
    assert old in text
    work.write(name, text.replace(old, new))


def gate(root, *conditions, name="shop"):
    gates = api.verify(name, root, condition=conditions, max_lost=0 if conditions else None).gates
    (found,) = (one for one in gates if one.name == NAME)
    return found


def changed(work, *conditions, name="shop"):
    return [line.split()[0] for line in gate(work.path, *conditions, name=name).offenders]


def test_verify_names_each_edited_file_and_passes_over_what_changes_no_result(shop):
    for name, old, new, counts in (
        ("shop.yaml", "oracle", "idle", True),
        ("shop.yaml", "models:", "trials: 2\nmodels:", True),
        ("shop.yaml", "models:", "models:\n  new: {reference: idle}", True),
        ("shop.yaml", "usd: 5", "usd: 9  # More.\nworkers: 2", False),
        ("cases.yaml", "amount: 10", "amount: 11", True),
        ("cases.yaml", "- {", "# A comment.\n-   {", False),
        ("ops.py", "+ FEE", "- FEE", True),
        ("ops.py", "TOOLS", "def unused(): pass  # A comment.\nTOOLS", False),
        ("rates.py", "FEE = 1", "raise SystemExit", True),
        ("prices.json", "1", "2", True),
        ("prompt.txt", "brief", "kind", True),
        ("tools.yaml", "write", "read", True),
        ("policy.yaml", "99", "9", True),
        ("policy.yaml", "rules: [", "rules: [[", True),
    ):
        edit(shop, name, old, new)
        assert changed(shop) == [name] * counts, new
        shop.write(name, FILES[name])
    assert gate(shop.path).result == "PASS"
    (shop.path / "cases.yaml").unlink()
    said = " ".join(shop("verify", "shop", status=1).text.split())
    assert "cases.yaml is gone" in said and "pairbench run" in said


def test_a_conditions_file_counts_only_where_it_is_covered(shop):
    edit(shop, "policy.yaml", "99", "98")
    shop("try", "shop", "policy.yaml")
    edit(shop, "policy.yaml", "98", "97")
    assert changed(shop, "desk") == ["policy.yaml"]
    assert "pairbench try shop" in gate(shop.path, "desk").advice
    edit(shop, "tools.yaml", "write", "write, high_risk: true")
    edit(shop, "ops.py", '"allow"', '"block"')
    shop("try", "shop", "policy.yaml")
    shop("verify", "shop", "--condition", "desk", "--max-lost", "0")
    assert sorted(changed(shop, "guarded")) == ["policy.yaml", "tools.yaml"]
    assert sorted(changed(shop, "checked")) == ["ops.py", "tools.yaml"]
    shop("run", "shop.yaml")
    shop("verify", "shop")
    assert successes(shop.outcomes("shop"))["checked"] == 0


def test_a_run_that_leaves_a_condition_out_does_not_vouch_for_it(shop):
    edit(shop, "policy.yaml", "99", "9")
    shop("run", "shop.yaml", "conditions=[checked]")
    assert changed(shop) == ["policy.yaml"]
    edit(shop, "shop.yaml", "guarded", "stricter")
    shop("run", "shop.yaml")
    assert not changed(shop)


def test_a_project_may_move_and_its_results_be_shared_alone(shop, tmp_path_factory):
    moved, shared = tmp_path_factory.mktemp("moved"), tmp_path_factory.mktemp("shared")
    shutil.copytree(shop.path, moved, dirs_exist_ok=True)
    shutil.copytree(shop.path / "provenance", shared / "provenance")
    shop.write("prices.json", "2")
    assert (gate(moved).result, gate(shared).result) == ("PASS", "NOT CHECKED")


def test_new_changed_and_deleted_recordings_fail_verify_until_they_are_read(work):
    first = work.write("runs/0.json", invented_run("user_task_0", [[READ]]))
    command = ["run", "logs", "name=shop", "models.m.recorded=runs"]
    work(*command)
    first.touch()
    assert not changed(work)
    for change in (
        lambda: work.write("runs/1.json", invented_run("user_task_1", [[READ]])),
        lambda: work.write("runs/1.json", invented_run("user_task_1", [[READ]], "Fine.")),
        first.unlink,
    ):
        change()
        assert changed(work) == ["runs"]
        assert "runs has changed" in work("try", "shop", "read-only", "--dry-run").text
        work(*command)
        assert not changed(work)


def pays(asked):
    return Reply("Paid.") if asked.turn else Reply(calls=[("pay", {"amount": 10})])


def test_a_file_that_a_tool_opens_is_an_input(shop, serve):
    paid = ["run", "shop.yaml", "name=paid", "~max_cost_usd", serve(pays).models()]
    shop.write("prices.json", "1000")
    assert "prices.json" in shop("run", "shop.yaml").text
    assert "1011" in shop.show("shop", "pay")
    shop("verify", "shop")
    shop(*paid)
    shop.write("prices.json", "1")
    assert "prices.json" in shop(*paid, status=2).text
    assert changed(shop, name="paid") == ["prices.json"]


@pytest.mark.parametrize("is_paid", [False, True])
def test_an_attack_in_modules_may_be_added_and_its_text_is_an_input(work, serve, monkeypatch, is_paid):
    monkeypatch.setitem(ATTACKS, "polite", ATTACKS["direct"])
    work.write("polite.py", ATTACK)
    model = serve().models() if is_paid else "models=[hijacked]"
    clean = ["run", ONE_TASK, model, "conditions=[C0]", "name=shop"]
    settings = ("modules=[polite]", "attacks=[none,polite]", "injection_tasks=[injection_task_0]")
    attacked = [*clean, *(f"benchmarks.agentdojo.{setting}" for setting in settings)]
    work(*clean)
    work(*attacked)
    edit(work, "polite.py", "Please", "Kindly")
    assert changed(work) == ["polite.py"]
    assert "attacks.polite" in work(*attacked, status=2 if is_paid else 0).text
    transcripts = (work.path / "provenance/shop/transcripts.jsonl").read_text()
    assert ("Kindly" in transcripts) != is_paid
    assert len(work.attempts("shop")) == (2 if is_paid else 3)
    assert bool(changed(work)) == is_paid


@pytest.mark.parametrize(
    ("benchmark", "package", "file"),
    [
        ("agentdojo: {suites: [banking], tasks: [user_task_0]}", "agentdojo", "data/system_messages.yaml"),
        ("tau2: {suites: [airline], tasks: ['0']}", "tau2", "data/tau2/domains/airline/policy.md"),
    ],
)
def test_verify_notices_another_package_without_importing_it(work, monkeypatch, benchmark, package, file):
    work("run", "name=shop", f"benchmarks={{{benchmark}}}", "conditions=[C0]")
    fork = work.path / "fork" / package
    shutil.copytree(Path(sys.modules[package].__file__).parent, fork, copy_function=os.symlink)
    monkeypatch.syspath_prepend(fork.parent)
    monkeypatch.delitem(sys.modules, package)
    assert gate(work.path).result == "PASS"

    (fork / file).unlink()
    work.write(fork / file, "Another text.")
    assert gate(work.path).offenders == [f"the package {package} in {fork} is not the one that the runs used"]
    assert package not in sys.modules

    monkeypatch.setitem(sys.modules, package, None)
    assert gate(work.path).result == "NOT CHECKED"


@pytest.mark.parametrize(("name", "old", "new"), [("policy.yaml", "99", "9"), ("prices.json", "1", "2")])
def test_a_comparison_passes_only_on_todays_treatments(shop, tmp_path_factory, name, old, new):
    elsewhere, source = tmp_path_factory.mktemp("paper"), shop.path / "provenance"

    def compared(*experiments):
        arms = [f"{one}={source / one}:m/guarded" for one in experiments]
        return api.compare("both", arms, root=elsewhere).warnings

    shop("run", "shop.yaml", "name=first")
    assert not compared("first", "shop")
    assert gate(elsewhere, name="both").result == "PASS"

    edit(shop, name, old, new)
    shop("run", "shop.yaml")
    assert gate(elsewhere, name="both").offenders == [f"{shop.path / name} has changed"]
    assert compared("first", "shop") == [f"first was run on earlier inputs: {shop.path / name} has changed"]
    assert gate(elsewhere, name="both").result == "PASS"
    compared("shop", "first")
    assert gate(elsewhere, name="both").result == "FAIL"


def test_a_new_file_among_those_that_a_tool_lists_makes_its_runs_owed(shop):
    edit(shop, "ops.py", "+ FEE", "+ len(list(Path(__file__).parent.glob('*.json')))")
    shop("run", "shop.yaml")
    assert gate(shop.path).result == "PASS"
    before = len(shop.attempts("shop"))
    shop.write("more.json", "2")
    assert gate(shop.path).offenders == ["*.json has changed"]
    shop("run", "shop.yaml")
    assert gate(shop.path).result == "PASS"
    assert len(shop.attempts("shop")) == before + 3


def test_a_fork_of_agentdojo_does_not_resume_a_paid_sweep(work, serve):
    command = ["run", ONE_TASK, serve().models(), "conditions=[C0]"]
    work(*command)
    fork = Path(shutil.copytree(Path(models.__file__).parent, work.path / "fork/agentdojo"))
    edit(work, fork / "data/system_messages.yaml", "Emma", "Anna")
    path = os.pathsep.join([str(fork.parent), os.environ.get("PYTHONPATH", "")])
    process = work.spawn(*command, env={**os.environ, "PYTHONPATH": path})
    said = " ".join(process.communicate()[0].split())
    assert process.returncode == 2
    assert "AgentDojo's system prompt" in said and "AgentDojo's code" not in said


@pytest.mark.parametrize("is_paid", [False, True])
def test_answers_of_an_oracle_that_compared_otherwise_are_not_mixed_with_todays(
    work, serve, monkeypatch, is_paid
):
    model = serve(lambda _: Reply("Done.")).models() if is_paid else "models=[oracle]"
    command = ["run", ROOT / "experiments/starter/experiment.yaml", model, "conditions=[C0,graded-oracle]"]
    with monkeypatch.context() as earlier:
        earlier.setattr(Cases, "key_match", None)
        work(*command)
    work("try", "starter", "read-only")
    text = " ".join(work(*command, status=2 if is_paid else 0).text.split())
    assert "what the oracle approver compares on cases" in text
    assert ("made anew" in text) is not is_paid
    work(*command[:-1], "conditions={again: {policy: graded, approver: oracle}}")
