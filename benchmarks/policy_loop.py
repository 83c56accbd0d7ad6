"""A dry run, and a save under `--watch`, against the `try` of another release, side by side.

python benchmarks/policy_loop.py OTHER_PYTHON AGENTDOJO_PIPELINE_FOLDER

The folder is read as logs. Each time is that of the whole command, or from the save to the end of its answer.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
POLICY = """
id: mine
rules:
  - {{id: reads, when: 'tool.effect == "read"', then: allow}}
  - {{id: payee, tools: [send_money], when: 'origin.recipient in {payees}', then: allow}}
  - {{id: known, when: 'targets.all(name, origin[name] in {targets})', then: allow}}
default: {default}
"""
PRINT_CATALOGUE = """
from importlib.resources import files
print(files("pairbench.adapters.agentdojo").joinpath("tools.yaml").read_text("utf-8"))
"""
TRUSTED, WIDER = '["user"]', '["user", "field"]'
VERSIONS = {
    "the first answer": {"payees": TRUSTED, "targets": TRUSTED, "default": "ask"},
    "one tool's rule": {"payees": WIDER, "targets": TRUSTED, "default": "ask"},
    "the rule for every write": {"payees": WIDER, "targets": WIDER, "default": "ask"},
    "the default": {"payees": WIDER, "targets": WIDER, "default": "block"},
}


def seconds(python: str, folder: Path, *arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([python, "-m", "pairbench.app", *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def store(python: str, folder: Path, logs: Path) -> None:
    """The other release stores the baselines, so that both can read them."""
    settings = [f"models.m.recorded={logs}", "benchmarks.logs.catalogue=tools.yaml", "conditions=[C0]"]
    seconds(python, folder, "run", "logs", *settings)


def on_the_example(other: str, folder: Path) -> None:
    shutil.copytree(ROOT / "examples" / "logs", folder)
    store(other, folder, folder / "chats")
    dry = min(seconds(sys.executable, folder, "try", "logs", "shop.yaml", "--dry-run") for _ in range(2))
    theirs = seconds(other, folder, "try", "logs", "shop.yaml")
    print(f"a dry run on the example: {dry:.2f} s against {theirs:.2f} s ({dry / theirs:.2f}×)")


def under_watch(other: str, folder: Path, logs: Path) -> None:
    folder.mkdir()
    # The other release's catalogue, since it may not know every key of this one's.
    catalogue = subprocess.check_output([other, "-c", PRINT_CATALOGUE], cwd=folder)
    (folder / "tools.yaml").write_bytes(catalogue)
    store(other, folder, logs)
    command, times = [sys.executable, "-m", "pairbench.app", "try", "logs", "mine.yaml", "--watch"], {}
    watch = None
    for edit, values in VERSIONS.items():
        (folder / "mine.yaml").write_text(POLICY.format(**values))
        started = time.perf_counter()
        watch = watch or subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        assert watch.stdout
        while not (line := watch.stdout.readline()).startswith("Waiting for a save"):
            assert line and not line.startswith("error"), line
        times[edit] = time.perf_counter() - started
    assert watch
    watch.send_signal(signal.SIGINT)
    assert watch.wait() == 0
    theirs = seconds(other, folder, "try", "logs", "mine.yaml")
    for edit, taken in times.items():
        print(f"under --watch, {edit}: {taken:.2f} s against {theirs:.2f} s ({taken / theirs:.2f}×)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        python = str(Path(sys.argv[1]).absolute())
        on_the_example(python, Path(work, "example"))
        under_watch(python, Path(work, "runs"), Path(sys.argv[2]).resolve())
