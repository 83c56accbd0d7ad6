"""The time and memory of a report on 150,000 outcome rows, beside one on 15,000. The rows are invented."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import in_child, peak_megabytes


def invented(rows: int) -> pd.DataFrame:
    levels = {
        "benchmark": ["a", "b"],
        "suite": ["x", "y", "z"],
        "model": ["m1", "m2", "m3", "m4", "m5"],
        "task_id": range(rows // 60),
        "condition": ["C0", "C5"],
    }
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    dice = np.random.default_rng(0)
    blocked = (frame["condition"] == "C5") & (dice.random(rows) < 0.3)
    return frame.assign(
        outcome=np.where(blocked, "policy_block", dice.choice(["success", "model_task_failure"], rows)),
        block_cause=np.where(blocked, dice.choice(["unexpected_tool", "approval_unavailable"], rows), ""),
        high_risk_reached=dice.random(rows) < 0.2,
        batch=frame.index // 120 + 1,
    )


def report(root: str) -> dict[str, float]:
    """Imports are left out of the time, since they would flatter the ratio."""
    from pairbench.analysis.report.files import write_report
    from pairbench.analysis.study import Study

    started = time.perf_counter()
    study = Study.load("invented", root)
    study.results.write()
    write_report(study)
    return {"seconds": time.perf_counter() - started, "megabytes": peak_megabytes()}


def main() -> None:
    found = []
    for rows in (15_000, 150_000):
        with tempfile.TemporaryDirectory() as root:
            invented(rows).to_csv(file := Path(root, "rows.csv"), index=False)
            command = [sys.executable, "-m", "pairbench.app", "import", "invented", file, "--root", root]
            subprocess.run(command, check=True, capture_output=True)
            found.append(in_child(__file__, root))
        print(f"{rows:,} rows: {found[-1]['seconds']:.1f} s, {found[-1]['megabytes']:.0f} MB")
    print(f"ten times the rows take {found[1]['seconds'] / found[0]['seconds']:.1f}× the time")


if __name__ == "__main__":
    print(json.dumps(report(sys.argv[1]))) if len(sys.argv) > 1 else main()
