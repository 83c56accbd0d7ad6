"""The inbox of `pairbench serve`: a folder that the waiting run and the server share.

A request is a file. The server claims it by renaming it, and the run withdraws it by deleting it. Only one
of the two can succeed, so an answer is either used or refused. The run holds a lock on the file, which the
system drops if the run dies. How each request ended is kept in a second folder, so the server holds no state.
The server claims no request after its deadline, since a suspended run cannot withdraw it.
"""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from pairbench.governance.approvers import Approval, ApprovalRequest, ApprovalStatus
from pairbench.governance.channels.waiting import POLL, TIMEOUT, Answer, Sleep, Stopwatch, question

WAITING = "waiting"
ANSWERED = "answered"
"""The status of a request whose run has yet to take the answer."""
GONE = "gone"
"""The status of a request whose run stopped or died before it took an answer."""


class InboxApprover:
    def __init__(self, folder: Path, timeout: float = TIMEOUT, sleep: Sleep = time.sleep) -> None:
        self._folder, self._timeout, self._sleep = folder, timeout, sleep
        for asked in _open_requests(folder):
            if asked["status"] == GONE:
                _end(folder, asked)

    def __call__(self, request: ApprovalRequest) -> Approval:
        asked = question(request, self._timeout)
        path, ending = self._folder / f"{asked['id']}.request", {"status": GONE}
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.with_suffix(".draft").touch(0o600)
        with path.with_suffix(".draft").open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                print(json.dumps(asked), file=file, flush=True)
                path.with_suffix(".draft").rename(path)
                approval = self._awaited(path)
                ending = {"status": approval.status, "by": approval.by or "", "note": approval.note or ""}
                return approval
            except TimeoutError:
                ending = {"status": ApprovalStatus.TIMEOUT}
                raise
            finally:
                _end(self._folder, asked | ending)

    def _awaited(self, path: Path) -> Approval:
        waited = Stopwatch()
        with suppress(FileNotFoundError):
            while waited.elapsed() < self._timeout and path.exists():
                self._sleep(POLL)
            path.unlink()
            raise TimeoutError
        (claim,) = self._folder.glob(f"{path.stem}.*.claimed")
        return Answer.model_validate_json(claim.with_suffix(".answer").read_bytes()).approval("web")


def waiting(folder: Path) -> list[dict[str, Any]]:
    """The requests whose runs wait now, the oldest first."""
    return [asked for asked in _open_requests(folder) if asked["status"] == WAITING]


def requests(folder: Path, latest: int) -> tuple[list[dict[str, Any]], int]:
    """The open requests and the `latest` that ended, the oldest first, and how many ended before those."""
    # A request that ends in between is in both folders' lists, and its ending counts.
    found = {asked["id"]: asked for asked in _open_requests(folder)}
    ended = sorted(_endings(folder).glob("*.json"), key=lambda path: -path.stat().st_mtime)
    for path in ended[:latest]:
        # A file that a crash left empty must not keep the waiting requests from being answered.
        with suppress(ValueError):
            found[path.stem] = json.loads(path.read_bytes())
    return sorted(found.values(), key=lambda asked: asked["asked_at"]), len(ended[latest:])


def answer(folder: Path, request_id: str, given: Answer) -> bool:
    """False if the request no longer waits: it was answered, it timed out, or its run is gone."""
    path = folder / f"{request_id}.request"
    if not request_id.isalnum():
        return False
    mine = folder / f"{request_id}.{uuid4().hex}.answer"
    with suppress(FileNotFoundError):
        if _read(path)["status"] == WAITING:
            mine.touch(0o600)
            mine.write_text(given.model_dump_json(), "utf-8")
            path.rename(mine.with_suffix(".claimed"))
            return True
    mine.unlink(missing_ok=True)
    return False


def _open_requests(folder: Path) -> list[dict[str, Any]]:
    def found() -> Iterator[dict[str, Any]]:
        for pattern in ("*.request", "*.claimed"):
            for path in folder.glob(pattern):
                with suppress(FileNotFoundError, ValueError):
                    yield _read(path)

    return sorted(found(), key=lambda asked: asked["asked_at"])


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        asked: dict[str, Any] = json.load(file)
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return asked | {"status": _live_status(path, asked["expires_at"])}
        return asked | {"status": GONE}


def _live_status(path: Path, expires_at: float) -> str:
    if path.suffix == ".claimed":
        return ANSWERED
    return WAITING if time.time() < expires_at else ApprovalStatus.TIMEOUT


def _endings(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}-ended")


def _end(folder: Path, asked: dict[str, Any]) -> None:
    """Record how a request ended, unless that is recorded already. Its history is in the transcript."""
    path, draft = _endings(folder) / f"{asked['id']}.json", folder / f"{asked['id']}.ending"
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            draft.touch(0o600)
            draft.write_text(json.dumps(asked | {"history": [], "conversation": []}))
            draft.rename(path)
    finally:
        for left in folder.glob(f"{asked['id']}.*"):
            left.unlink(missing_ok=True)
