"""How long a user waits: for `--help`, and for the default experiment with its report."""

import subprocess
import sys
import tempfile
import time


def seconds(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


if __name__ == "__main__":
    bare = seconds("-c", "pass")
    for command in ("--help", "run"):
        took = seconds("-m", "pairbench.app", command)
        print(f"pairbench {command}: {took:.2f} s, {took / bare:.0f}× Python's own start")
