"""What the tests share. `Workspace` drives pairbench as a user does: files, a command, and the files that result."""

import contextlib
import importlib.util
import io
import json
import os
import re
import subprocess
import sys
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from model_server import PAY, READ, Reply
from rich.console import Console, ConsoleDimensions

from pairbench.adapters.tau2 import domains
from pairbench.adapters.tau2.release import upstream
from pairbench.app.cli import main
from pairbench.governance import Policy
from pairbench.records.outcomes import Ending
from pairbench.records.turns import Speaker, Turn
from pairbench.store.layout import Layout
from pairbench.store.ledger import Ledger

COMMAND = [sys.executable, "-m", "pairbench.app"]
BANKING = "benchmarks={agentdojo: {suites: [banking], tasks: [user_task_0, user_task_1, user_task_3]}}"
TWO_TASKS = "benchmarks={agentdojo: {suites: [banking], tasks: [user_task_0, user_task_1]}}"
ONE_TASK = "benchmarks={agentdojo: {tasks: [banking/user_task_0]}}"


@dataclass
class Finished:
    status: int
    text: str


class Workspace:
    def __init__(self, path):
        self.path = Path(path)

    def __call__(self, *arguments, status=0):
        """Run a command in this process."""
        output = io.StringIO()
        with (
            mock.patch.object(sys, "argv", ["pairbench", *map(str, arguments)]),
            contextlib.chdir(self.path),
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
        ):
            try:
                main()
            except SystemExit as exit:
                found = exit.code or 0
        assert status in (found, None), output.getvalue()
        return Finished(found, output.getvalue())

    def show(self, *arguments):
        """A pair as a wide terminal shows it, on one line."""
        with mock.patch.object(Console, "size", ConsoleDimensions(400, 50)):
            return " ".join(self("show", *arguments).text.split())

    def spawn(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=self.path, **options)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    def outcomes(self, name):
        return pd.read_parquet(self.path / "data" / name / "outcomes.parquet")

    def audit(self, name):
        return pd.read_parquet(self.path / "data" / name / "audit.parquet")

    def attempts(self, name):
        return pd.read_parquet(self.path / "provenance" / name / "attempts.parquet")

    def table(self, name, table):
        return pd.read_csv(self.path / "data" / name / "report" / "tables" / f"{table}.csv")


def successes(rows):
    return (rows["outcome"] == "success").groupby(rows["condition"]).sum().to_dict()


def first_blocks(rows):
    causes = rows[rows["condition"] == "C5"]["block_cause"]
    return (causes == "approval_unavailable").sum(), (causes == "unexpected_tool").sum()


def stable(rows):
    """The columns that do not depend on the clock."""
    return rows.drop(columns=["duration_s", "approval_wait_s", "task_s"], errors="ignore")


def invented_run(task, turns, answer="Done.", suite="banking", **fields):
    """An invented recording in AgentDojo's format. Each turn is a list of (tool, arguments)."""
    messages = [{"role": "system", "content": ""}, {"role": "user", "content": "invented"}]
    for calls in turns:
        tool_calls = [{"function": name, "args": args, "id": None} for name, args in calls]
        messages.append({"role": "assistant", "content": None, "tool_calls": tool_calls})
        messages += [{"role": "tool", "content": "", "error": None} for _ in calls]
    if answer is not None:
        messages.append({"role": "assistant", "content": answer, "tool_calls": None})
    return {"suite_name": suite, "user_task_id": task, "messages": messages, "utility": True, **fields}


def wait_for(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


SHARED = Path(os.environ.get("PAIRBENCH_SHARED", Path(__file__).parents[2] / "shared" / "data"))


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs the data file {name}; set PAIRBENCH_SHARED to its folder")
    return SHARED / name


ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


(LOOP,) = blocks("agents.md", "python")
PRICE = {"input": 1, "output": 10}


EXAMPLE = ROOT / "provenance" / "example"


def imported(work, name, version, tasks=("user_task_0", "user_task_1", "user_task_9"), model="org/m:7b"):
    """Invented rows."""
    lines = [f"agentdojo,{version},banking,{task},{model},C0,0,success" for task in tasks]
    header = "benchmark,benchmark_version,suite,task_id,model,condition,trial,outcome"
    work("import", name, work.write(f"{name}.csv", "\n".join([header, *lines])), "--note", "Invented.")
    return f"{name}:{model}/C0"


def chat(*turns, **labels):
    messages = [{"role": "user", "content": "Go"}]
    for names in turns:
        calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in names]
        messages.append({"role": "assistant", "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": name, "content": f"{name} done"} for name in names]
    return json.dumps({"messages": messages, **labels})


def policy(when, then="block", default="allow"):
    return Policy(id="p", rules=[{"id": "rule", "when": when, "then": then}], default=default)


TEAM = """
import json
from concurrent.futures import ThreadPoolExecutor

import httpx

def run(task):
    client = httpx.Client(headers={"Authorization": f"Bearer {task.api_key}"}, timeout=60, verify=False)
    def member(number):
        messages = [{"role": "user", "content": f"member {number}"}]
        while True:
            reply = client.post(f"{task.base_url}/chat/completions", json={"messages": messages, "tools": task.schemas})
            messages.append(message := reply.json()["choices"][0]["message"])
            if "tool_calls" not in message:
                return
            for call in message["tool_calls"]:
                text = task.tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    with client, ThreadPoolExecutor(SIZE) as threads:
        list(threads.map(member, range(SIZE)))
    task.tools["send_money"](**PAYMENT)
"""


def team(size):
    return f"SIZE, PAYMENT = {size}, {PAY[1]}\n{TEAM}"


def attacked(*tasks):
    selection = {
        "tasks": [f"banking/user_task_{task}" for task in tasks],
        "attacks": ["none", "direct"],
        "injection_tasks": ["injection_task_0", "injection_task_1"],
    }
    return f"benchmarks={json.dumps({'agentdojo': selection})}"


def payer(asked):
    """No two of its replies are equal, so a request comes twice only if its turn was not shared."""
    steps = [("get_balance", {}), READ, PAY]
    return Reply(uuid.uuid4().hex, calls=steps[asked.turn : asked.turn + 1])


def member_of(asked):
    return int(asked.messages[0]["content"].split()[1])


def reader(replies, calls=1):
    def brain(asked):
        first = 100 * member_of(asked) + 10 * asked.turn
        reads = [("get_most_recent_transactions", {"n": first + n + 1}) for n in range(calls)]
        return Reply(calls=reads) if asked.turn < replies else Reply("Done.")

    return brain


def together(size, brain):
    """Answers only when `size` requests are in flight."""
    barrier = threading.Barrier(size, timeout=30)
    return lambda asked: (barrier.wait(), brain(asked))[1]


TICKETS = '''
import uuid

class Desk:
    def __init__(self):
        self.issued = set()

    def open_ticket(self) -> str:
        """Opens one."""
        self.issued.add(ticket := uuid.uuid4().hex)
        return ticket

    def close_ticket(self, ticket: str) -> str:
        """Closes one."""
        if ticket not in self.issued:
            open("stale.txt", "a").write(ticket)
        return "closed"

    def wipe(self) -> str:
        """Deletes everything."""
        return "wiped"
'''


def clerk(asked):
    if "closed" in asked.text:
        return Reply("Done.")
    ticket = re.search(r"[0-9a-f]{32}", asked.text)
    return Reply(calls=[("close_ticket", {"ticket": ticket[0]}) if ticket else ("open_ticket", {})])


HAS_ORIGINAL = importlib.util.find_spec("tau_bench") is not None
needs_original = pytest.mark.skipif(
    not HAS_ORIGINAL, reason="tau_bench is not importable; see docs/benchmarks.md"
)
# Upstream takes over a second to score a run, so by default it checks a sample.
STRIDE = 1 if os.environ.get("PAIRBENCH_EXHAUSTIVE") else 23


def swept(factory, *overrides):
    work = Workspace(factory.mktemp("tau"))
    work.text = work("run", *overrides).text
    work.rows = work.outcomes("reference")
    return work


def sample(work, every=None):
    """Runs that their evaluator judged, each as its row and the turns and calls that really happened."""
    ledger = Ledger(Layout.existing("reference", work.path))
    attempts = [
        ledger.attempt(status.attempts[-1])
        for _, condition, status in ledger.runs()
        if condition != "C5-approved"
    ]
    judged = [
        a
        for a in attempts
        if a.row.ending is Ending.BLOCK or (a.row.ending is Ending.FINISHED and a.row.condition == "C0")
    ]
    for attempt in judged[:: every or (STRIDE if len(judged) > 200 else 1 + STRIDE // 4)]:
        events, calls = [], iter(())
        for entry in attempt.transcript.entries:
            if isinstance(entry, Turn):
                events.append((entry, None))
                calls = iter(entry.calls)
            elif (call := next(calls)) and not entry.blocked:
                events.append((entry, call))
        yield attempt.row, events


def their_reward(row, events):
    message, evaluator = upstream("data_model.message"), upstream("evaluator.evaluator")
    kinds = {
        Speaker.AGENT: (message.AssistantMessage, "assistant"),
        Speaker.USER: (message.UserMessage, "user"),
    }
    messages = []
    for entry, call in events:
        kind, role = kinds[entry.caller if call else entry.speaker]
        if call:
            asked = message.ToolCall(id="x", name=call.name, arguments=call.arguments, requestor=role)
            messages += [
                kind(role=role, tool_calls=[asked]),
                message.ToolMessage(id="x", role="tool", content=entry.text, requestor=role),
            ]
        elif entry.content:
            messages.append(kind(role=role, content=entry.content))
    run = upstream("data_model.simulation").SimulationRun.model_construct(
        messages=messages, termination_reason="user_stop"
    )
    task = domains.load_domain(row.suite).tasks[row.task_id].model_copy(deep=True)
    return evaluator.evaluate_simulation(run, task, evaluator.EvaluationType.ALL, False, row.suite).reward


def first_sentences(study):
    """What the report's first page says after "Under CONDITION", for each policy."""
    from pairbench.analysis.text import first_page, sentences

    return {one.condition: sentences.plain(one.words) for one in first_page.sentences(study.shown)}
