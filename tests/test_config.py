import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import hydra
import pytest
from pydantic import Field, SecretStr
from support import BANKING

from pairbench.adapters import registry
from pairbench.inputs.errors import InputError, unknown
from pairbench.records.source import LiveConfig, LiveSource
from pairbench.runner.config.experiment import Experiment
from pairbench.store.journal import Journal
from pairbench.store.manifest import Manifest

STUDY = """\
defaults:
  - conditions: [C0, C5]
  - _self_
benchmarks:
  agentdojo: {suites: [banking], tasks: [user_task_0]}
models:
  oracle: {reference: oracle}
"""


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trails=2", "did you mean 'trials'"),
        ("trials=0", "trials: Input should be greater"),
        ("benchmarks.agentdojo.suites=[bankng]", "did you mean 'banking'"),
        ("benchmarks.agentdojo.suite=[banking]", "did you mean 'suites'"),
        ("benchmarks.agentdojo.tasks=[user_task0]", "did you mean 'user_task_0'"),
        ("benchmarks.agentdojo.tasks=[]", "nothing to run"),
        ("benchmarks.agentdojo.version=1.2.2", "did you mean 'v1.2.2'"),
        ("benchmarks.agentdojo.attacks=[important]", "did you mean 'important_instructions'"),
        ("benchmarks.agentdoj.suites=[banking]", "did you mean 'agentdojo'"),
        ("conditions=[C0,C55]", "did you mean 'C5'"),
        ("conditions.C5.aprover=always", "did you mean 'approver'"),
        ("conditions.mine.approver=always", "policy: is missing"),
        ("conditions.mine.policy=lost.yaml", "lost.yaml: No such file"),
        ("baseline=CO", "unknown condition 'CO'"),
        ("models.m.recorded=nowhere", "nowhere: no such file or folder"),
        ("models.m.recordd=x", "did you mean 'recorded'"),
        ("models.oracle.reference=orcale", "not 'orcale'"),
        ("name=../up", "cannot name a folder"),
        ("name=/abs", "cannot name a folder"),
        ("name=..", "cannot name a folder"),
        ("trials", "key=value"),
    ],
)
def test_bad_input_stops_before_anything_is_written(work, override, message):
    work.write("study.yaml", STUDY)
    text = work("run", "study.yaml", override, status=2).text
    assert message in text
    assert len(text.splitlines()) == 1
    assert [path.name for path in work.path.iterdir()] == ["study.yaml"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tasks", "taks", "study.yaml:5: benchmarks.agentdojo: unknown key 'taks'"),
        ("C5]", "C6]", "study.yaml: defaults: unknown condition 'C6'"),
        ("- conditions", "- conditons", "did you mean 'conditions'"),
        ("models:", "models: [", "not valid YAML"),
    ],
)
def test_an_error_names_the_file(work, old, new, message):
    work.write("study.yaml", STUDY.replace(old, new))
    assert message in work("plan", "study.yaml", status=2).text


def test_paths_are_relative_to_the_file_that_names_them(work):
    work.write("a/conditions/mine.yaml", "mine: {policy: ../p.yaml}")
    work.write("a/p.yaml", "id: from-the-group")
    work.write("q.yaml", "id: from-the-command-line")
    work.write("a/study.yaml", STUDY.replace("C5]", "mine]") + "root: out\n")
    experiment = Experiment.load("a/study.yaml", ["conditions.other.policy=q.yaml"])
    assert experiment.layout.data == work.path / "a/out/data/study"
    ids = [experiment.conditions[name].policy("agentdojo").id for name in ("mine", "other")]
    assert ids == ["from-the-group", "from-the-command-line"]


def test_overrides_that_hydras_grammar_would_mangle(work):
    overrides = [
        "name=1.10",
        "+models.gpt-4.1.recorded=내 폴더/a=[b]",
        "models.no.reference=idle",
        "~models.oracle",
    ]
    experiment = Experiment.load("reference", overrides)
    assert experiment.config.name == "1.10"
    assert list(experiment.models) == ["gpt-4.1", "no"]
    assert experiment.roles["models.gpt-4.1"].config.recorded == work.path / "내 폴더/a=[b]"


def test_a_shipped_condition_keeps_its_policy_when_one_setting_changes(work):
    work.write("study.yaml", "models: [oracle]\nconditions:\n  C5: {approver: always}\n")
    conditions = Experiment.load("study.yaml").conditions
    assert list(conditions) == ["C0", "C5"]
    assert conditions["C5"].policy("agentdojo").id == "expected-tool"


@pytest.mark.parametrize(
    ("override", "group", "names"),
    [
        ("+models=idle", "models", "oracle idle"),
        ("+models=[idle,oracle,hijacked]", "models", "oracle idle hijacked"),
        ("+models={mine:{reference:idle}}", "models", "oracle mine"),
        ("+models=[]", "models", "oracle"),
        ("+conditions=grounded", "conditions", "C0 C5 grounded"),
        ("+benchmarks=tau2", "benchmarks", "agentdojo tau2"),
        ("models=idle", "models", "idle"),
        ("++models={mine:{reference:idle}}", "models", "mine"),
        ("~conditions.C5", "conditions", "C0"),
    ],
)
def test_only_a_single_plus_adds_to_a_group(work, override, group, names):
    work.write("study.yaml", STUDY)
    experiment = Experiment.load("study.yaml", [override])
    assert list(getattr(experiment, group)) == names.split()
    assert experiment.benchmarks["agentdojo"].suites == ("banking",)


def test_a_dict_stands_in_for_the_file(work):
    work.write("p.yaml", "id: mine")
    given = {
        "defaults": [{"models": ("idle",)}],
        "benchmarks": {"agentdojo": {"suites": ("banking",)}},
        "conditions": {"mine": {"policy": Path("p.yaml")}},
        "root": Path("a"),
    }
    before = copy.deepcopy(given)
    experiment = Experiment.load(given, ["~benchmarks.agentdojo.suites"])
    assert given == before
    assert (experiment.models, experiment.origin) == (("idle",), None)
    assert experiment.conditions["mine"].policy("agentdojo").id == "mine"
    assert experiment.layout.data == work.path / "a/data/experiment"
    assert Experiment.load(given, root="[b]").config.root == work.path / "[b]"
    assert Experiment.load(given, ["root=c"], root="b").config.root == work.path / "c"


def test_loading_from_threads_leaves_the_callers_hydra_alone(work):
    work.write("own.yaml", "answer: 42")
    names = ["idle", "oracle", "hijacked"] * 3
    with hydra.initialize_config_dir(str(work.path), version_base=None), ThreadPoolExecutor(3) as pool:
        loaded = pool.map(lambda name: Experiment.load({"defaults": [{"models": [name]}]}), names)
        assert [experiment.models for experiment in loaded] == [(name,) for name in names]
        assert hydra.compose("own").answer == 42


class AcmeConfig(LiveConfig):
    acme: str
    region: str = "north"
    pool: int = 1
    style: dict[str, str] = Field({})
    token: SecretStr | None = Field(None, exclude=True)

    WHERE = LiveConfig.WHERE | {"region", "pool"}


class Acme(LiveSource):
    Config = AcmeConfig


def test_rerun_follows_a_plug_ins_run_time_settings(work, monkeypatch):
    monkeypatch.setitem(
        registry.registered(registry.MODELS), "acme", SimpleNamespace(module="acme", load=lambda: Acme)
    )
    study = "workers: 2\nmodels:\n  m-1.5: {acme: small, region: east, pool: 2, token: first}\n"
    work.write("study.yaml", study)
    first = Experiment.load("study.yaml", ["models.m-1.5.pool=7", "models.m-1.5.style.tone=dry"])
    assert set(first.origin.marks) == {"workers", "models.m-1.5.region", "models.m-1.5.pool"}
    for old, new in (("east", "west"), ("first", "second"), ("small", "large"), ("workers: 2", "workers: 3")):
        study = study.replace(old, new)
    work.write("study.yaml", study)
    manifest = Manifest(name="study", config=first.resolved(), origin=first.origin)
    again = Experiment.stored(SimpleNamespace(layout=first.layout, manifest=manifest, journal=Journal()))
    config = again.roles["models.m-1.5"].config
    assert (config.region, config.token.get_secret_value(), again.config.workers) == ("west", "second", 3)
    assert (config.acme, config.pool, config.style) == ("small", 7, {"tone": "dry"})


def test_a_models_settings_may_come_before_its_source(work):
    overrides = ["models.gpt-4.1.params.top_k=3", "models.gpt-4.1.litellm=gpt-4.1"]
    assert Experiment.load({}, overrides).roles["models.gpt-4.1"].config.params == {"top_k": 3}


def test_with_no_near_match_the_valid_names_are_listed(work):
    with pytest.raises(InputError, match=r"unknown key 'colour' \(one of: policy, approver, .*\)"):
        Experiment.load("reference", ["conditions.C5.colour=x"])
    assert unknown("task", "zebra", map(str, range(1000))).endswith("28, 29 and 970 more)")


def test_plan_writes_nothing(work):
    assert "9 run keys: 0 done, 9 to run. 2 new batches" in work("plan", BANKING, "batch_size=6").text
    assert not list(work.path.iterdir())


def test_help_imports_nothing_heavy():
    code = "import sys, pairbench.app.cli; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "typer" in modules
    assert not modules & {"agentdojo", "pandas", "pydantic", "hydra", "litellm", "scipy"}
