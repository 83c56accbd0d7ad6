"""The time to make a proxy that goes on from a log, by the size of the log.

The conversations are invented: a prompt, and two calls with their results. The two logs are timed in turn.

    python benchmarks/resuming.py
"""

import statistics
import tempfile
import time
from pathlib import Path

from pairbench.governance import GovernanceProxy, Policy
from pairbench.governance.shipped import policy_path

SIZES = (1_000, 100_000)
ROUNDS = 200
POLICY = Policy.load(policy_path("grounded"))
TOOLS = {"get_order": {"effect": "read", "free_text": ["note"]}}


def proxy(log: Path, conversation: str) -> GovernanceProxy:
    task = {"prompt": "Where is order A-17?"}
    return GovernanceProxy(POLICY, tools=TOOLS, task=task, log=log, conversation=conversation)


def write(log: Path, size: int) -> None:
    first = proxy(log, "ID")
    for _ in range(2):
        first.call("get_order", {"order": "A-17"}, lambda: {"id": "A-17", "note": "It is on its way."})
    lines = log.read_text()
    with log.open("w") as file:
        file.writelines(lines.replace('"ID"', f'"old-{number}"') for number in range(size))


def seconds(log: Path, conversation: str) -> float:
    started = time.perf_counter()
    proxy(log, conversation)
    return time.perf_counter() - started


def main(folder: Path) -> None:
    logs = [folder / f"{size}.jsonl" for size in SIZES]
    for log, size in zip(logs, SIZES, strict=True):
        write(log, size)
        indexing = seconds(log, "old-0")
        index = log.with_name(f".{log.name}.index")
        share = index.stat().st_size / log.stat().st_size
        print(f"{size:,} conversations: indexed once in {indexing:.2f} s, at {share:.0%} of the log's size")
    for kind in ("old", "new"):
        rounds = [[seconds(log, f"{kind}-{number}") for log in logs] for number in range(ROUNDS)]
        small, large = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{kind} conversation: {small * 1000:.2f} ms and {large * 1000:.2f} ms, ratio {large / small:.2f}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
