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
    return megabytes(resource.getrusage(who))


def megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def scripted_server() -> Any:
    """The module of the tests' loopback model."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    return importlib.import_module("model_server")


def swept(overrides: list[str]) -> Any:
    """The ledger after a sweep with no report. The imports are here, since the peers' environments lack them."""
    from pairbench.runner.config.experiment import Experiment
    from pairbench.runner.planning.plan import make_plan
    from pairbench.runner.sweep import Watcher, run_sweep
    from pairbench.store.log import open_log

    plan = make_plan(Experiment.load("reference", overrides))
    with open_log(plan.experiment.layout) as log:
        run_sweep(log, plan, Watcher())
    return log.ledger
