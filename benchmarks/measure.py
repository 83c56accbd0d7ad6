"""What the benchmarks share: each measurement gets a process of its own, and prints one JSON line."""

import importlib
import json
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any


def in_child(script: str, *arguments: object, python: str = sys.executable) -> Any:
    output = subprocess.check_output([python, script, *map(str, arguments)], text=True)
    return json.loads(output.splitlines()[-1])


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def scripted_server() -> Any:
    """The module of the tests' loopback model."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    return importlib.import_module("model_server")
