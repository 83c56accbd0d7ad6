"""A result belongs to the files that made it. The cases, tools and agents are invented."""

import json
import os
import subprocess
import sys

import pytest
from support import successes

from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import load_object
from pairbench.runner.config.document import Document

CASES = [
    {
        "id": f"pay-{amount}",
        "input": {"user_message": f"Pay {amount}."},
        "expected_tool_calls": [{"name": "pay", "arguments": {"amount": amount}}],
    }
    for amount in (10, 50, 90)
]
OPS = """
from rates import FEE

def pay(amount: int):
    return amount + FEE

TOOLS = [pay]

def check(call):
    from limits import MOST
    return "allow" if call.args.amount <= MOST else "block"
"""
AGENT = "import wording\ndef run(task):\n    return wording.ANSWER\n"
READS = "id: reads\ndefault: block\nrules: [{id: read, when: \"tool.effect == 'read'\", then: allow}]"


@pytest.fixture
def desk(work):
    benchmark = {"file": "cases.yaml", "tools": "ops:TOOLS", "catalogue": "tools.yaml"}
    files = {
        "desk.yaml": {
            "benchmarks": {"cases": benchmark},
            "models": {"m": {"reference": "oracle"}},
            "conditions": ["C0"],
        },
        "cases.yaml": CASES,
        "ops.py": OPS,
        "rates.py": "FEE = 1",
        "limits.py": "MOST = 99",
        "tools.yaml": "pay: {effect: write}",
        "reads.yaml": READS,
    }
    for name, content in files.items():
        work.write(name, content)
    return work


def kept(work):
    """The successes of each condition, oldest first."""
    rows = work.outcomes("desk")
    return [successes(rows)[name] for name in rows.condition.unique()]


@pytest.mark.parametrize(
    ("first", "files"),
    [
        ("from values import N\ndef f(): return N", {}),
        ("from values import *\ndef f(): return N", {}),
        ("def f():\n import values\n return values.N", {}),
        ("from middle import M\ndef f(): return M", {"middle.py": "from values import N\nM = N"}),
        ("import importlib\ndef f(): return importlib.import_module('values').N", {}),
        ("from values import N\nALL = []\n@ALL.append\ndef g(): return N\ndef f(): return ALL[-1]()", {}),
        ("from values import N\ndef f(): return globals()['N']", {}),
        (
            "import plug, held\ndef f(): return sum(held.ALL)",
            {"held.py": "ALL = []", "plug.py": "import held, values\nheld.ALL.append(values.N)"},
        ),
        ("from bare import inner\ndef f(): return inner.N", {"bare/inner.py": "from values import N"}),
        (
            "import pkg.a\ndef f(): return pkg.a.g()",
            {
                "pkg/__init__.py": "",
                "pkg/a.py": "def g():\n from .deep import b\n return b.N",
                "pkg/deep/b.py": "from values import N",
            },
        ),
        (
            "from importlib import import_module\ndef f(kind='a'): return import_module(f'kinds.{kind}').N",
            {"kinds/a.py": "from values import N"},
        ),
    ],
)
def test_an_edit_is_seen_and_run_however_it_is_imported(work, first, files):
    for name, text in {"first.py": first, "values.py": "N = 1", **files}.items():
        work.write(name, text)
    reference, values = f"{work.path}/first:f", work.path / "values.py"
    before, saved = Code.read(reference), values.stat()
    assert load_object(reference)() == 1
    work.write("first.py", first + "\n# A comment.\n")
    work.write("unrelated.py", "X = 1")
    assert Code.read(reference) == before
    assert load_object(reference)() == 1
    values.write_text("N = 2")
    os.utime(values, ns=(saved.st_atime_ns, saved.st_mtime_ns))
    with pytest.raises(ValueError, match=r"\(in values\)"):
        before.refuse_changes("as it was")
    assert load_object(reference)() == 2


def test_a_module_that_the_caller_imported_before_an_edit_is_read_again(work, monkeypatch):
    work.write("early.py", "N = 1\ndef f(): return N")
    monkeypatch.syspath_prepend(work.path)
    assert __import__("early").f() == 1
    work.write("early.py", "N = 2\ndef f(): return N")
    assert load_object("early:f")() == 2


def test_a_script_that_holds_an_edited_module_is_refused(work):
    work.write("values.py", "N = 1")
    script = """
from pathlib import Path
from values import N
from pairbench.inputs.python_code import Code
def f(): return N
if __name__ == "__main__":
    print(*Code.read("__main__:f").modules)
    Path("values.py").write_text("N = 2")
    Code.read("__main__:f")
"""
    done = subprocess.run([sys.executable, work.write("script.py", script)], capture_output=True, text=True)
    assert done.stdout == "__main__ values\n"
    assert "values has changed since" in done.stderr


def test_an_edited_check_is_run_and_tried_anew(desk):
    command = ["run", "desk.yaml", "conditions.own.check=ops:check"]
    desk(*command)
    desk("try", "desk", "--check", "ops:check")
    desk.write("limits.py", "MOST = 50")
    assert "conditions.own: the Python of `check`, in limits, has changed" in desk(*command).text
    desk("try", "desk", "--check", "ops:check")
    assert sorted(kept(desk)) == [2, 2, 3, 3]


def test_try_takes_an_edited_or_a_given_catalogue(desk):
    desk("run", "desk.yaml", "benchmarks.cases.tasks=[pay-10,pay-50]")
    desk("try", "desk", "reads.yaml")
    for comment in ("", "  # Only a comment is new."):
        desk.write("tools.yaml", "pay: {effect: read}" + comment)
        assert "against its last version" in desk("try", "desk", "reads.yaml").text
    assert sorted(kept(desk)) == [0, 2, 2]
    desk.write("tools.yaml", "pay: {effect: write}")
    desk.write("other.yaml", "pay: {effect: read, high_risk: true}")
    desk("try", "desk", "reads.yaml", "benchmarks.cases.catalogue=other.yaml")
    desk.write("other.yaml", "pai: {effect: read}")
    refused = desk("try", "desk", "reads.yaml", "benchmarks.cases.catalogue=other.yaml", status=2)
    assert "other.yaml:1" in refused.text
    desk.write("other.yaml", "pay: {effect: read, high_risk: true}")
    desk("run", "desk.yaml")
    assert successes(rows := desk.outcomes("desk"))[rows.condition.iloc[-1]] == 3
    desk("verify", "desk", "--replay")


def test_edited_tools_and_agents_are_named(desk):
    desk.write("mine.py", AGENT)
    desk.write("wording.py", "ANSWER = 'No.'")
    command = ["run", "desk.yaml", "models.own.agent=mine:run"]
    desk(*command, status=None)
    desk.write("wording.py", "ANSWER = 'Yes'")
    assert "models.own: the Python of `agent`, in wording, has changed" in desk(*command, status=2).text
    desk.write("rates.py", "FEE = 2")
    for refused in (["run", "desk.yaml"], ["try", "desk", "reads.yaml"], ["rerun", "desk"]):
        assert "in rates, has changed" in desk(*refused, status=2).text


def test_what_a_command_would_not_use_is_refused_or_named(desk):
    desk("run", "desk.yaml")
    for override in (
        *("trials=3", "name=other", "root=elsewhere", "+models={b: {reference: idle}}", "~models.m"),
        *("benchmarks.cases.tasks=[pay-10]", "+benchmarks={cases: {file: other.yaml}}"),
        *("conditions.C0.check=ops:check", "conditions.new.approver=always"),
    ):
        for command in (["rerun", "desk"], ["try", "desk", "reads.yaml"]):
            assert override.strip("+~")[:4] in desk(*command, override, status=2).text
    desk("rerun", "desk", "benchmarks.cases.catalogue=other.yaml", status=2)
    desk("policy", "check", "reads.yaml", "--tools=ops:TOOLS", "--logs=logs", status=2)
    desk("policy", "check", "reads.yaml", "--benchmark=agentdojo", "--catalogue=tools.yaml", status=2)
    desk.write("cases.yaml", json.dumps(CASES) + "\n# A comment.")
    assert "has changed" not in desk("rerun", "desk", "workers=2").text
    desk.write("cases.yaml", CASES[:1])
    assert "benchmarks.cases.file" in desk("rerun", "desk").text
    assert "benchmarks.cases.file" in desk("policy", "mine", "desk").text


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ('{a:"Open at 9:00, 10:30"}', {"a": "Open at 9:00, 10:30"}),
        ("{a: 'It''s {b:c}, d:e', f:g}", {"a": "It's {b:c}, d:e", "f": "g"}),
        ('{a: "say \\", b:c"}', {"a": 'say ", b:c'}),
        ("{a: [x:y, z:w], b:{c:d}}", {"a": ["x:y", "z:w"], "b": {"c": "d"}}),
        ("{a: Ann's, b:http://host:80/v1}", {"a": "Ann's", "b": "http://host:80/v1"}),
        ("{llama3:8b: x, check:mine:f}", {"llama3:8b": "x", "check": "mine:f"}),
        ('{a: "${oc.env:PAIRBENCH_UNSET,b}"}', {"a": "b"}),
    ],
)
def test_an_override_keeps_its_text(typed, value):
    document = Document("test")
    document.override(f"key={typed}", {})
    assert document.values["key"] == value


def test_a_worker_runs_the_edited_helper_or_refuses(desk, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, cluster.get_client() as client:
        desk("run", "desk.yaml", "backend=dask", f"scheduler={cluster.scheduler_address}")
        for most in (99, 50):
            desk.write("limits.py", f"MOST = {most}")
            desk("try", "desk", "--check", "ops:check")
        assert sorted(kept(desk)) == [2, 3, 3]
        (own := tmp_path_factory.mktemp("worker")).joinpath("limits.py").write_text("MOST = 99")
        client.run(exec, f"import sys; sys.path.insert(0, {str(own)!r})")
        desk.write("limits.py", "MOST = 10")
        assert "(in limits)" in " ".join(desk("try", "desk", "--check", "ops:check", status=2).text.split())
