"""Drives pairbench as a user does: files in a folder, a command, and the files that come out."""

import contextlib
import io
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pandas as pd

from pairbench.app.cli import main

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
    return rows.drop(columns=["duration_s", "approval_wait_s"], errors="ignore")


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
