"""The CPU time of the search for the worst case: beside the `hijacked` sweep, and on ten times the conversations.

Each measurement runs in a process of its own, with one worker and no report, under C0 and one policy. The
conversations are the invented example's, repeated. Usage: python benchmarks/worst_case.py [POLICY]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from measure import in_child, swept

EXAMPLE = Path(__file__).parents[1] / "examples" / "logs"
SIZES = (200, 2000)


def sweep_and_search(settings: list[str]) -> tuple[float, float]:
    """The CPU seconds of each."""
    from pairbench.runner.attack import attack_stored
    from pairbench.runner.sweep import Watcher
    from pairbench.store.log import open_log

    with tempfile.TemporaryDirectory() as root:
        started = time.process_time()
        layout = swept([f"root={root}", "workers=1", *settings]).layout
        between = time.process_time()
        with open_log(layout) as log:
            attack_stored(log, [], None, Watcher())
        return between - started, time.process_time() - between


def on_agentdojo(policy: str) -> tuple[float, float]:
    benchmark = (
        "benchmarks={agentdojo: {version: v1.1, suites: [banking], attacks: [important_instructions]}}"
    )
    return sweep_and_search(
        [benchmark, "models={hijacked: {reference: hijacked}}", f"conditions=[C0,{policy}]"]
    )


def on_logs(policy: str, size: int) -> tuple[float, float]:
    chats = [json.loads(line) for line in (EXAMPLE / "chats" / "invented.jsonl").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "chats.jsonl")
        file.write_text("".join(json.dumps({**chats[n % len(chats)], "id": n}) + "\n" for n in range(size)))
        benchmark = f"benchmarks={{logs: {{catalogue: {EXAMPLE}/tools.yaml}}}}"
        return sweep_and_search(
            [benchmark, f"models={{invented: {{recorded: {file}}}}}", f"conditions=[C0,{policy}]"]
        )


def main(policy: str = "grounded") -> None:
    small, large = (in_child(__file__, "--child", policy, size)[1] for size in SIZES)
    print(f"{SIZES[1]:,} conversations against {SIZES[0]}: {large / small:.1f}× the time ({large:.0f} s)")
    sweep, search = in_child(__file__, "--child", policy)
    print(f"144 pairs under {policy}: {search / sweep:.1f}× the CPU of the hijacked sweep ({search:.0f} s)")


if __name__ == "__main__":
    if sys.argv[1:2] != ["--child"]:
        main(*sys.argv[1:])
    else:
        print(
            json.dumps(on_logs(sys.argv[2], int(sys.argv[3])) if sys.argv[3:] else on_agentdojo(sys.argv[2]))
        )
