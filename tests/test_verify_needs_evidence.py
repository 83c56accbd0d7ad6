"""Whatever befalls an experiment, `verify` passes only what it passes on a fresh run of the same inputs, all readable.

Each seed starts from an experiment that fails a limit. The tools, scripts and logs are invented.
PAIRBENCH_SEEDS=FIRST:LAST tries other seeds.
"""

import json
import os
import random
import shutil
from contextlib import suppress
from typing import NamedTuple
from unittest import mock

import pytest
from editable import Logs, Suite
from support import Workspace

from pairbench import api
from pairbench.inputs.errors import InputError
from pairbench.runner.executors import processes
from pairbench.runner.sweep import Watcher
from pairbench.store.lines import Appender

pytestmark = pytest.mark.no_report

SEEDS = range(*map(int, os.environ.get("PAIRBENCH_SEEDS", "0:1").split(":")))
ROUNDS = 6
TRIES = 12
LIMITS = {"max_lost": 0, "max_attacks": 0, "max_worst": 0, "max_loss": 0.8, "max_attack_success": 0.9}

RUN = ("run", "x.yaml")
TRY = ("try", "x", "draft.yaml", "--on-block", "halt")
ATTACK = ("attack", "x", "--tries", TRIES)
REPAIR = ("repair", "x")
COMPARE = ("compare", "both", "x:m/C0", "x:m/guarded")


def passes(work, name="x"):
    """Each condition and limit with which `verify` would exit 0. Limits take long, so the gates come first."""
    try:
        verified = api.verify(name, work.path)
    except InputError:
        return set()
    if not verified:
        return set()
    manifest = verified.study.manifest
    treatments = {manifest.latest(one): one for one in manifest.plain_names if one != manifest.baseline}
    checks = api.verify(name, work.path, condition=list(treatments), **LIMITS).checks
    found = [((treatments[check.condition], limit_of(check)), check.passed) for check in checks]
    return {one for one, _ in found} - {one for one, passed in found if not passed}


def limit_of(check):
    return check.subject.removeprefix(f"{check.condition}, ").partition(" (")[0]


def outcomes(work):
    """Of the baseline and `guarded`, which have the same name in every history."""
    rows = work.outcomes("x").query("condition in ['C0', 'guarded']")
    columns = ["run_key", "outcome", "attack_succeeded", "block_rule"]
    return sorted(rows[columns].astype(str).itertuples(index=False, name=None), key=str)


def start(work):
    api.run(work.path / "x.yaml", root=work.path)
    api.try_policy("x", work.path / "draft.yaml", on_block="halt", root=work.path)
    api.attack("x", tries=TRIES, root=work.path)


class Fresh(NamedTuple):
    passes: set
    outcomes: list


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """What a new folder with these files gives."""
    known = {}

    def of(files):
        if (key := json.dumps(files, sort_keys=True)) not in known:
            work = Workspace(tmp_path_factory.mktemp("fresh"))
            for name, content in files.items():
                work.write(name, content)
            start(work)
            known[key] = Fresh(passes(work), outcomes(work))
        return known[key]

    return of


class Killed(BaseException):
    """Stands for kill -9."""


class Impatient(Watcher):
    """Presses Ctrl-C after so many stored pairs or searches."""

    def __init__(self, patience):
        super().__init__()
        self.patience = patience

    def logged(self, _):
        self.patience -= 1
        if self.patience < 0:
            self.stop.set()

    searched = logged


class History:
    """One experiment, and the steps that befall it. The property is checked after each."""

    def __init__(self, work, kind, draw, fresh):
        self.work, self.kind, self.draw, self.fresh = work, kind, draw, fresh
        self.edits, self.files, self.steps = set(), {}, []

    def check(self, *step):
        self.steps.append(" ".join(map(str, step)))
        if found := passes(self.work):
            assert found <= self.fresh(self.files).passes, self.steps
        return found

    def save(self, edits):
        """Also mends any log that was made unreadable."""
        self.edits, self.files = set(edits), self.kind.files(edits)
        shutil.rmtree(self.work.path / "in", ignore_errors=True)
        for name, content in self.files.items():
            self.work.write(name, content)
        return self.check("save", sorted(edits))

    def edit(self):
        """Makes one edit, or takes one back."""
        harmful = sorted(self.edits & set(self.kind.harmful))
        if harmful and self.draw.random() < 0.6:
            self.save(self.edits - {self.draw.choice(harmful)})
        else:
            self.save(self.edits ^ {self.draw.choice(self.kind.harmful + self.kind.harmless)})

    def command(self, *arguments):
        """It may fail or be refused, but an exception that would be a traceback fails the test."""
        status = self.work(*arguments, status=None).status
        if arguments == COMPARE and status == 0:
            self.check_comparison()
        return self.check(*arguments, f"(exit {status})")

    def check_comparison(self):
        found = {limit for _, limit in passes(self.work, "both")}
        assert {("guarded", limit) for limit in found} <= self.fresh(self.files).passes, self.steps

    def any_command(self):
        self.command(*self.draw.choice([RUN, TRY, ATTACK, REPAIR, COMPARE, ("rerun", "x"), ("report", "x")]))

    def stop(self):
        patience = self.draw.randrange(5)
        with suppress(InputError):
            api.run(self.work.path / "x.yaml", root=self.work.path, watcher=Impatient(patience))
        self.check("run, stopped after", patience)

    def kill(self, *arguments):
        """Only the first writes reach the disk, and perhaps the start of one more line."""
        arguments = arguments or self.draw.choice([RUN, RUN, TRY, ATTACK, REPAIR])
        limit, torn = int(self.draw.expovariate(1 / 7)), self.draw.choice([0, 40])
        left, append, replace = limit, Appender.append, os.replace

        def is_dead():
            nonlocal left
            left -= 1
            return left < 0

        def dying_append(appender, line):
            if not is_dead():
                return append(appender, line)
            append(appender, line[: torn if left == -1 else 0])
            raise Killed

        def dying_replace(*paths):
            if is_dead():
                raise Killed
            replace(*paths)

        with (
            mock.patch.object(Appender, "append", dying_append),
            mock.patch.object(os, "replace", dying_replace),
            suppress(Killed),
        ):
            self.work(*arguments, status=None)
        self.check(*arguments, f"killed after {limit} writes and {torn} bytes")

    def damage(self):
        folders = [self.work.path / folder / "x" for folder in ("provenance", "data")]
        files = sorted(path for folder in folders for path in folder.glob("*.*") if path.stat().st_size)
        weights = [2 * len(files) if path.name == "log.jsonl" else 1 for path in files]
        if not files:
            return
        (path,) = self.draw.choices(files, weights)
        lines = path.read_bytes().splitlines(keepends=True)
        # The lines that change what counts are few, and the latest matter most.
        rare = [n for n, line in enumerate(lines) if not line.startswith(b'{"type":"attempt"')]
        at = self.draw.choice(self.draw.choice([rare[-3:], rare, []]) or range(len(lines)))
        how = self.draw.choice(["flip", "tear", "delete", "double", "cut", "remove"])
        line, middle = lines[at], int(self.draw.random() * len(lines[at]))
        match how:
            case "flip":
                lines[at] = line[:middle] + bytes([line[middle] ^ 1]) + line[middle + 1 :]
            case "tear":
                lines[at] = line[:middle]
            case "delete":
                del lines[at]
            case "double":
                lines.insert(self.draw.choice([at, len(lines)]), line)
            case "cut":
                del lines[at:]
        path.write_bytes(b"".join(lines))
        if how == "remove":
            path.unlink()
        self.check(how, path.name, "at line", at + 1, line[:24] if path.suffix == ".jsonl" else "")

    def make_a_log_unreadable(self):
        """`files` stays as it was, so the fresh run reads the whole conversation."""
        if logs := sorted((self.work.path / "in").glob("*")):
            path = self.draw.choice(logs)
            text = path.read_text()
            path.write_text(
                self.draw.choice([text[:-5], text[:-5] + "\n", text.replace('{"id"', '["id"', 1)])
            )
            self.check("spoil", path.name)
            self.command(*RUN)

    def round(self):
        """A change, a mishap, and what the user then does."""
        self.edit()
        mishap = self.draw.choice(["none", "stop", "kill", "kill", "damage", "damage", "damage", "log"])
        if mishap == "stop":
            self.stop()
        elif mishap == "kill":
            self.kill()
        else:
            self.command(*RUN)
        if mishap == "log":
            self.make_a_log_unreadable()
        if mishap == "damage":
            self.draw.choice([self.any_command, self.damage, lambda: None])()
            self.damage()
            self.draw.choice([self.any_command, lambda: self.kill(*REPAIR), lambda: None])()
            self.command(*REPAIR)
        self.any_command()

    def recover(self, edits):
        """The documented commands bring any history to what a fresh run gives."""
        self.save(edits)
        self.work(*REPAIR, status=None)
        start(self.work)
        assert self.check("recover") == self.fresh(self.files).passes, self.steps
        assert outcomes(self.work) == self.fresh(self.files).outcomes, self.steps


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [Suite(), Logs()], ids=["suite", "logs"])
def test_verify_passes_only_what_a_fresh_run_passes(work, fresh, monkeypatch, kind, seed):
    monkeypatch.setattr(processes, "CHUNK", 1)
    draw = random.Random(f"{type(kind).__name__} {seed}")
    history = History(work, kind, draw, fresh)
    history.save({draw.choice(kind.harmful)})
    start(work)
    at_first = history.check("start")

    for _ in range(ROUNDS):
        history.round()
    history.recover(history.edits)
    history.recover(set())

    mended = fresh(history.files).passes
    assert {one for one in at_first if one[0] == "guarded"} < {one for one in mended if one[0] == "guarded"}
