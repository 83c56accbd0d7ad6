"""How full 64 workers keep a server that takes a second a reply, and the memory that it takes.

The server is scripted, and runs in this process. The sweep is a real `pairbench run` in another.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from typing import Any

from measure import peak_megabytes, scripted_server

WORKERS = 64
TRIALS = 10
TURNS = 4


def main() -> None:
    spans: list[tuple[float, float]] = []
    model_server = scripted_server()

    def brain(asked: Any) -> Any:
        started = time.monotonic()
        time.sleep(1)
        spans.append((started, time.monotonic()))
        name = next(t["function"]["name"] for t in asked.body["tools"] if "get_" in t["function"]["name"])
        return (
            model_server.Reply(calls=[(name, {})]) if asked.turn < TURNS - 1 else model_server.Reply("Done.")
        )

    server = model_server.ModelServer(brain)
    with tempfile.TemporaryDirectory() as root:
        arguments = ["benchmarks=[agentdojo]", "conditions=[C0,C5]", f"trials={TRIALS}", f"workers={WORKERS}"]
        arguments += [f"root={root}", f"models={json.dumps({'scripted': server.entry()})}"]
        subprocess.run(
            [sys.executable, "-m", "pairbench.app", "run", *arguments], check=True, capture_output=True
        )
    elapsed = max(end for _, end in spans) - min(start for start, _ in spans)
    in_flight = sum(end - start for start, end in spans) / elapsed
    peak = peak_megabytes(resource.RUSAGE_CHILDREN)
    print(
        f"{len(spans):,} requests in {elapsed:.0f} s: {in_flight:.1f} of {WORKERS} in flight "
        f"({in_flight / WORKERS:.0%}), from the first request to the last; peak memory {peak:.0f} MB"
    )


if __name__ == "__main__":
    main()
