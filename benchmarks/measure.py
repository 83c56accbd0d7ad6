"""What the benchmarks share: each measurement gets a process of its own, and prints one JSON line."""

import json
import resource
import subprocess
import sys
from typing import Any


def in_child(script: str, *arguments: object, python: str = sys.executable) -> Any:
    output = subprocess.check_output([python, script, *map(str, arguments)], text=True)
    return json.loads(output.splitlines()[-1])


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
