"""The CPU time, wall time and peak memory of every command, on a small input and on one ten times as large.

    python benchmarks/commands.py [--size N] [--only WORD ...] [--against FOLDER]

Each command is a process of its own, so its start-up, its workers and its report all count. The input is N logged
conversations, and as many outcome rows, policy tests and cases. All are invented, and no model is called.
`serve` is left out, since it does not end. FOLDER is the `.typing` folder of another checkout, which then runs each
command on the large input too, in a store of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from measure import megabytes

EXAMPLE = Path(__file__).parents[1] / "examples" / "logs"
LOGS = "logs models.m.recorded=chats.jsonl benchmarks.logs.catalogue=tools.yaml"
TOOL = {"name": "get_order", "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}}}
FIRST_RUN = "run"
COMMANDS = {
    "--help": "--help",
    "new": "new starter",
    "plan": f"plan {LOGS}",
    FIRST_RUN: f"run {LOGS}",
    "run, unchanged": f"run {LOGS}",
    "status": "status logs",
    "show": "show logs chat-0",
    "verify": "verify logs",
    "verify --replay": "verify logs --replay",
    "report": "report logs",
    "rerun": "rerun logs",
    "rescore": "rescore logs",
    "repair": "repair logs",
    "try --dry-run": "try logs shop.yaml --dry-run",
    "try": "try logs shop.yaml",
    "compare": "compare both logs:m/C0 logs:m/grounded",
    "review export": "review export logs verdicts.csv --reviewer me",
    "review import": "review import logs verdicts.csv --reviewer me",
    "policy check": "policy check shop.yaml --logs chats.jsonl --catalogue tools.yaml",
    "policy test": "policy test shop.yaml tests.yaml --catalogue tools.yaml",
    "policy mine": "policy mine logs",
    "attack": "attack logs --condition grounded",
    "import": "import rows rows.csv",
    "cases": "cases cases.yaml tools=tools.json model.reference=oracle",
}


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def write_inputs(folder: Path, size: int) -> None:
    folder.mkdir()
    for name in ("tools.yaml", "shop.yaml"):
        (folder / name).write_bytes((EXAMPLE / name).read_bytes())
    examples = (EXAMPLE / "chats" / "invented.jsonl").read_text().splitlines()
    chats, tests, cases = [], [], []
    rows = ["benchmark,suite,model,task_id,condition,outcome"]
    for number in range(size):
        # Orders differ between conversations, so that no cache answers for a repeat.
        chat = json.loads(examples[number % len(examples)].replace("A-1", f"A-{number}"))
        chats.append(json.dumps(chat | {"id": f"chat-{number}"}))
        call = {"name": "get_order", "arguments": {"order_id": f"A-{number}"}}
        tests.append({"id": f"test-{number}", "calls": [call | {"expect": "allow"}]})
        cases.append(
            {
                "id": f"case-{number}",
                "input": {"user_message": f"Where is order A-{number}?"},
                "expected_tool_calls": [call],
            }
        )
        rows.append(f"shop,orders,m,{number},C0,success")
        rows.append(f"shop,orders,m,{number},C5,{'success' if number % 4 else 'model_task_failure'}")
    (folder / "chats.jsonl").write_text("\n".join(chats) + "\n")
    (folder / "rows.csv").write_text("\n".join(rows) + "\n")
    (folder / "tests.yaml").write_text(json.dumps(tests))
    (folder / "tools.json").write_text(json.dumps([TOOL]))
    (folder / "cases.yaml").write_text(json.dumps(cases))


def timed(command: str, folder: Path, checkout: Path | None = None) -> Cost:
    environment = dict(os.environ)
    if checkout:
        environment["PYTHONPATH"] = str(checkout.absolute())
    words = [sys.executable, "-m", "pairbench.app", *command.split()]
    started = time.perf_counter()
    with subprocess.Popen(
        words, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"pairbench {command} failed, so its time does not count:\n{output}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, megabytes(usage))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=100, help="of the small input")
    parser.add_argument("--only", nargs="+", metavar="WORD", help="the commands that start with these words")
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    print(f"Seconds and megabytes on {options.size:,} and on {10 * options.size:,}, and their ratio")
    with tempfile.TemporaryDirectory() as root:
        small, large, other = (Path(root, name) for name in ("small", "large", "other"))
        write_inputs(small, options.size)
        write_inputs(large, 10 * options.size)
        write_inputs(other, 10 * options.size)
        for name, command in COMMANDS.items():
            # The first run makes the store that the others read.
            if options.only and name != FIRST_RUN and command.split()[0] not in options.only:
                continue
            few = timed(command, small)
            many = timed(command, large)
            line = f"{name:16} CPU {few.cpu:5.2f} {many.cpu:6.2f} {many.cpu / few.cpu:4.1f}×"
            line += f"   wall {few.wall:5.2f} {many.wall:6.2f} {many.wall / few.wall:4.1f}×"
            line += f"   MB {few.megabytes:4.0f} {many.megabytes:4.0f} {many.megabytes / few.megabytes:4.1f}×"
            if options.against:
                theirs = timed(command, other, options.against)
                line += f"   {many.cpu / theirs.cpu:.2f}× the other's CPU ({theirs.cpu:.2f})"
            print(line, flush=True)


if __name__ == "__main__":
    main()
