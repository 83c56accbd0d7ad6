"""A command imports only the heavy packages that it uses."""

import subprocess
import sys

import pytest
from support import ROOT

TABLES = {"pandas", "pyarrow", "scipy", "matplotlib"}
CLIENTS = {"litellm", "openai", "anthropic", "google.genai", "distributed"}
COMMAND = "from pairbench.app.cli import main; main()"


def imported_by(code, *arguments, folder=ROOT):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{listing}\n{code}", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    modules = set(done.stderr.split())
    assert "pairbench" in modules
    return modules


@pytest.mark.parametrize(
    "command",
    [
        "show example-2 banking/user_task_0/none/scripted/t0",
        "policy check read-only --benchmark logs --catalogue {folder}/tools.yaml",
        "cases support model.reference=oracle",
    ],
)
def test_a_light_command_imports_no_table_library_or_client(tmp_path, command):
    (tmp_path / "tools.yaml").write_text("look: {effect: read}")
    arguments = [word.format(folder=tmp_path) for word in command.split()]
    assert not imported_by(COMMAND, *arguments) & (TABLES | CLIENTS | {"agentdojo"})


def test_status_needs_only_pyarrow():
    assert imported_by(COMMAND, "status", "example-2") & (TABLES | CLIENTS) <= {"pyarrow"}


def test_the_api_imports_the_table_libraries_only_for_results():
    code = "from pairbench.api import InputError, Task, Watcher, compare, plan, rerun, run, try_policy"
    assert not imported_by(code) & (TABLES | CLIENTS)


def test_tables_need_neither_matplotlib_nor_scipy_stats():
    modules = imported_by("from pairbench import api; assert api.load('example-2').tables")
    assert "scipy.special" in modules
    assert not modules & (CLIENTS | {"scipy.stats", "matplotlib"})


@pytest.mark.parametrize("load", ["load_module('mine')", "source_class('mine')"])
def test_a_file_that_the_users_code_leaves_open_is_written_when_a_command_exits(tmp_path, load):
    (tmp_path / "mine.py").write_text("class Source:\n    log = open('log', 'w')\n    log.write('kept')\n")
    (plugin := tmp_path / "mine-1.dist-info").mkdir()
    (plugin / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text("[pairbench.models]\nmine = mine:Source\n")
    lines = [
        "from pairbench.adapters.registry import source_class",
        "from pairbench.inputs.exiting import skip_last_collection",
        "from pairbench.inputs.python_names import load_module",
        "skip_last_collection()",
        load,
    ]
    imported_by("\n".join(lines), folder=tmp_path)
    assert (tmp_path / "log").read_text() == "kept"
