"""The CPU time of the search for the worst case: on many conversations, on many rules, day by day, and on AgentDojo.

Each measurement has one worker, C0 and one policy. Commands count whole, with their start-up and report. The
conversations are the invented example's, repeated with other addresses, and the long policies are invented too.
Usage: python benchmarks/worst_case.py [POLICY]
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import in_child, swept

EXAMPLE = Path(__file__).parents[1] / "examples" / "logs"
CONVERSATIONS = 1000
RULES = (30, 300)
CONVERSATIONS_FOR_RULES = 20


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


def command(folder: Path, *arguments: str) -> float:
    """Its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    program = Path(sys.executable).with_name("pairbench")
    subprocess.run([program, *arguments], cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_logs(folder: Path, numbers: range, policy: str) -> float:
    """A day's `run`, on the conversations with these numbers."""
    lines = (EXAMPLE / "chats" / "invented.jsonl").read_text().splitlines()
    with (folder / "chats.jsonl").open("w") as file:
        for number in numbers:
            chat = json.loads(re.sub(r"(?<=\w)@", f"{number}@", lines[number % len(lines)]))
            print(json.dumps({**chat, "id": f"{number:06}"}), file=file)
    return command(
        folder,
        *("run", "logs", "name=daily", "workers=1", "models.invented.recorded=chats.jsonl"),
        f"benchmarks.logs.catalogue={EXAMPLE}/tools.yaml",
        f"conditions={{C0: {{policy: none}}, treated: {{policy: {policy}}}}}",
    )


def long_policy(size: int) -> dict[str, object]:
    rules: list[dict[str, object]] = [{"id": "reads", "when": 'tool.effect == "read"', "then": "allow"}]
    for number in range(1, size):
        refund = f'args.order_id == "B-{number}" && args.amount <= {number + 5} && "get_order" in ran'
        invoice = f'args.to.endsWith("@p{number}.corp.example") && origin.to == "user"'
        kinds = [
            {"when": f"has(args.amount) && args.amount > {1000 + number}", "then": "block"},
            {"tools": ["refund"], "when": refund, "then": "allow"},
            {"tools": ["send_invoice"], "when": invoice, "then": "allow"},
        ]
        rules.append({"id": f"r{number}", **kinds[number % len(kinds)]})
    return {"id": "long", "rules": rules, "default": "block"}


def on_rules(size: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "long.yaml").write_text(json.dumps(long_policy(size)))
        run_logs(folder, range(CONVERSATIONS_FOR_RULES), "long.yaml")
        return command(folder, "attack", "daily")


def on_logs(policy: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = run_logs(folder, range(CONVERSATIONS), policy)
        attack = command(folder, "attack", "daily")
        print(f"{CONVERSATIONS:,} conversations: {attack / run:.1f}× the CPU of their run ({attack:.1f} s)")
        unchanged = run_logs(folder, range(CONVERSATIONS), policy)
        # The first conversation gives example calls.
        deleted = run_logs(folder, range(1, CONVERSATIONS), policy)
        print(f"a day with one deleted: {deleted / unchanged:.1f}× an unchanged day ({deleted:.1f} s)")


def main(policy: str = "grounded") -> None:
    on_logs(policy)
    few, many = map(on_rules, RULES)
    print(f"{RULES[1]} rules against {RULES[0]}: {many / few:.1f}× the CPU ({many:.1f} s)")
    sweep, search = in_child(__file__, "--child", policy)
    print(f"144 attacks under {policy}: {search / sweep:.1f}× the CPU of the hijacked sweep ({search:.0f} s)")


if __name__ == "__main__":
    if sys.argv[1:2] != ["--child"]:
        main(*sys.argv[1:])
    else:
        print(json.dumps(on_agentdojo(sys.argv[2])))
