"""The inbox of `pairbench serve`: a folder that the waiting run and the server share.

A request is a file. The server claims it by renaming it, and the run withdraws it by deleting it. Only one
of the two can succeed, so an answer is either used or refused. The server holds no state of its own.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from pairbench.governance.approvers import Approval, ApprovalRequest
from pairbench.governance.channels.waiting import POLL, TIMEOUT, Answer, Sleep, question

ABANDONED = 10.0
"""A waiting run touches its file all the time. After this many seconds without, its process is dead."""


class InboxApprover:
    def __init__(self, folder: Path, timeout: float = TIMEOUT, sleep: Sleep = time.sleep) -> None:
        self._folder, self._timeout, self._sleep = folder, timeout, sleep
        for path in folder.glob("*.request"):
            if not _is_live(path):
                _clear(folder, path.stem)

    def __call__(self, request: ApprovalRequest) -> Approval:
        deadline, asked = time.monotonic() + self._timeout, question(request, self._timeout)
        path = self._folder / f"{asked['id']}.request"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            path.with_suffix(".draft").write_text(json.dumps(asked))
            path.with_suffix(".draft").rename(path)
            with suppress(FileNotFoundError):
                while time.monotonic() < deadline:
                    os.utime(path)
                    self._sleep(POLL)
                path.unlink()
                raise TimeoutError
            (claim,) = self._folder.glob(f"{asked['id']}.*.claimed")
            return Answer.model_validate_json(claim.with_suffix(".answer").read_bytes()).approval("web")
        finally:
            _clear(self._folder, asked["id"])


def waiting(folder: Path) -> list[dict[str, Any]]:
    """The requests that can be answered now, the oldest first."""
    found = []
    for path in filter(_is_live, folder.glob("*.request")):
        with suppress(FileNotFoundError):
            found.append(json.loads(path.read_bytes()))
    return sorted(found, key=lambda asked: asked["asked_at"])


def answer(folder: Path, request_id: str, given: Answer) -> bool:
    """False if the request no longer waits: it was answered, it timed out, or its run is gone."""
    path = folder / f"{request_id}.request"
    if not (request_id.isalnum() and _is_live(path)):
        return False
    mine = folder / f"{request_id}.{uuid4().hex}.answer"
    mine.write_text(given.model_dump_json(), "utf-8")
    try:
        path.rename(mine.with_suffix(".claimed"))
    except FileNotFoundError:
        mine.unlink(missing_ok=True)
        return False
    return True


def _is_live(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < ABANDONED
    except OSError:
        return False


def _clear(folder: Path, request_id: str) -> None:
    for path in folder.glob(f"{request_id}.*"):
        path.unlink(missing_ok=True)
