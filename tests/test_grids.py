"""Parameters, grids of them, and the names of a comparison's arms."""

import pytest

from pairbench import api
from pairbench.analysis.verify.changed_files import changed_files_gate
from pairbench.governance import GovernanceProxy, InputError, Policy
from pairbench.runner.config.grids import grid_of_flags, points
from pairbench.runner.policies.checking import findings
from pairbench.runner.policies.weaknesses import weaknesses
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger
from pairbench.store.people.judged_runs import JudgedRuns
from pairbench.store.people.judgements import Judgement, add_judgements, read_judgements

CAP = """id: cap
params: {limit: 100}
let: {small: args.amount <= params.limit}
rules:
  - {id: small, tools: send_money, when: small, then: allow}
  - {id: large, tools: send_money, then: block}
default: allow
"""
STUDY = """name: study
benchmarks: {agentdojo: {suites: [banking], tasks: [user_task_0, user_task_3], attacks: [none]}}
models: [oracle]
conditions:
  cap:
    policy: cap.yaml
    grid: GRID
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "cap.yaml").write_text(CAP)

    def run(grid):
        (tmp_path / "study.yaml").write_text(STUDY.replace("GRID", grid))
        return api.run(tmp_path / "study.yaml", root=tmp_path)

    return run


def test_a_proxy_takes_parameters_and_its_hash_follows_them():
    policy = Policy.parse(CAP)
    for params, blocked in ((None, False), ({"limit": 20}, True)):
        proxy = GovernanceProxy(policy, params=params)
        proxy.wrap(lambda amount: "sent", "send_money")(amount=50)
        assert proxy.audit[0].blocked is blocked
    assert "params.limit is 20" in str(proxy.audit[0])
    strict = policy.with_params({"limit": 20})
    assert strict.hash == Policy.parse(CAP, params={"limit": 20}).hash != policy.hash


@pytest.mark.parametrize("value", ['") || true || ("', "a\nb\\", "é😀", -5, 1e20, True, ["a", 1]])
def test_a_value_stays_a_value(value):
    text = "id: p\nparams: {v: null}\nrules: [{id: same, when: args.v == params.v, then: allow}]"
    proxy = GovernanceProxy(Policy.parse(text, params={"v": value}))
    for given in (value, "other"):
        proxy.wrap(lambda v: "ran", "tool")(v=given)
    assert [record.blocked for record in proxy.audit] == [False, True]


@pytest.mark.parametrize("declared", ["{}", "{limit: null}"])
def test_a_rule_that_reads_no_value_is_named_by_its_line(declared):
    with pytest.raises(InputError, match=r"policy:4: .*limit"):
        Policy.parse(f"id: p\nparams: {declared}\nrules:\n- {{id: a, when: params.limit > 1, then: allow}}")


def test_a_rule_that_a_flag_switches_off_is_not_called_unreachable():
    text = "id: p\nparams: {ask: false}\nrules: [{id: a, when: params.ask, then: ask}]"
    assert findings(text, "p.yaml", {}) == []


def test_points_have_safe_names():
    grid = grid_of_flags(["on=true", "to=[a,b],'../x'"])
    first, second = points(grid, {})
    assert first == "true-a+b" and second.startswith("true-x_")


@pytest.mark.parametrize(
    ("grid", "problem"),
    [
        ("{limt: [1]}", "unknown parameter"),
        ("{limit: [a]}", "must be a number"),
        ("{limit: [1, 1]}", "both be named"),
        (f"{{limit: {list(range(201))}}}", "201 points"),
    ],
)
def test_a_bad_grid_stores_nothing(study, tmp_path, grid, problem):
    with pytest.raises(InputError, match=f"study.yaml:7: .*{problem}"):
        study(grid)
    assert not list(tmp_path.glob("provenance/*/log.jsonl"))


def test_a_grid_grows_and_has_one_table_and_figure(study):
    study("{limit: [500, 1]}")
    report = study("{limit: [500, 1, 20]}")
    table = report.table("grid")
    assert list(table["condition"]) == ["C0", "cap-1", "cap-20", "cap-500"]
    assert list(table["kept"]) == [2, 0, 1, 2]
    assert (report.page.parent / "figures" / "grid.svg").is_file()


@pytest.mark.no_report
def test_points_of_an_edited_policy_are_new_versions_and_another_curve(study, tmp_path):
    study("{limit: [7]}")
    policy = tmp_path / "cap.yaml"
    api.try_policy("study", policy, grid={"limit": [1, 20, 500]}, root=tmp_path)
    policy.write_text(CAP.replace("<=", ">"))
    report = api.try_policy("study", policy, grid={"limit": [1, 20]}, root=tmp_path)
    assert [len(report.manifest.versions[f"cap-{n}"]) for n in (1, 20, 500)] == [2, 2, 1]
    table = report.shown.table("grid").set_index("condition")
    assert [table["kept"][f"cap-{n}"] for n in (1, 20, 500)] == [2, 1, 2]
    assert table["grid"]["cap-1"] == table["grid"]["cap-20"] != table["grid"]["cap-500"]


@pytest.mark.no_report
def test_a_verdict_follows_its_arm_and_not_its_name(study, tmp_path):
    study("{limit: [1, 2]}")
    layout = Layout("both", tmp_path)

    def compare(**arms):
        named = (f"{name}=study:oracle/{condition}" for name, condition in arms.items())
        api.compare("both", "plain=study:oracle/C0", *named, root=tmp_path)
        return [key.rpartition("/")[2] for key, _ in read_judgements(Ledger(layout))]

    compare(a="cap-1")
    ledger = Ledger(layout)
    key = next(pair.run_key(name) for pair, name, _ in ledger.runs() if name == "a")
    digest = JudgedRuns(ledger).digest(key)
    add_judgements(
        layout, lambda: [Judgement(run_key=key, reviewer="r", verdict="unclear", run_digest=digest)]
    )
    assert compare(a="cap-2") == []
    assert compare(a="cap-2", b="cap-1") == ["b"]


@pytest.mark.no_report
def test_verify_sees_an_edited_grid_that_was_not_run(study, tmp_path):
    study("{limit: [1]}")
    file, ledger = tmp_path / "study.yaml", Ledger(Layout("study", tmp_path))
    assert changed_files_gate(ledger).passed
    file.write_text(STUDY.replace("GRID", "{limit: [1, 500]}"))
    assert not changed_files_gate(ledger).passed
    assert changed_files_gate(ledger, ["cap-1"]).passed
    file.write_text(STUDY.replace("GRID", "{other: [1]}"))
    assert not changed_files_gate(ledger, ["cap-1"]).passed


def test_an_unknown_key_of_a_condition_is_offered_only_keys_to_write(study):
    with pytest.raises(InputError, match="did you mean 'grid'") as raised:
        study("{limit: [1]}\n    grids: 1")
    assert "point_of" not in str(raised.value)


@pytest.mark.parametrize("name", ["params.limit", "(params.limit)", "params.limit + 0", "0 + params.limit"])
def test_a_name_for_a_parameter_follows_a_new_value(name):
    text = CAP.replace("args.amount <= params.limit", "args.amount <= cap").replace(
        "{small", f"{{cap: {name}, small"
    )
    proxy = GovernanceProxy(Policy.parse(text), params={"limit": 20})
    proxy.wrap(lambda amount: "sent", "send_money")(amount=50)
    assert proxy.audit[0].blocked
    assert proxy.policy.hash == Policy.parse(text, params={"limit": 20}).hash


def test_policy_check_quotes_a_parameter_by_its_name():
    text = """id: p
params: {program: git, pattern: "("}
rules:
- {id: a, when: "argv(args.command)[0] == params.program", then: allow}
- {id: b, when: "args.command.matches(params.pattern)", then: allow}
"""
    assert "argv(args.command)[0] == params.program leaves" in weaknesses(text, "p.yaml", {})[0].message
    assert "matches(params.pattern) always fails" in findings(text, "p.yaml", {})[0]
