"""Reviewers' verdicts on blocked runs. They have their own log and lock, so review goes on during a sweep."""

from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from unicodedata import normalize

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pairbench.governance.errors import InputError
from pairbench.governance.settings import Choice
from pairbench.store.layout import Layout
from pairbench.store.lines import Appender, encode, read_lines

LONGEST_NOTE = 4000


class Label(Choice):
    APPROPRIATE = "appropriate"
    FALSE_POSITIVE = "false_positive"
    POLICY_GAP = "policy_gap"
    MODEL_TASK_FAILURE = "model_task_failure"
    UNCLEAR = "unclear"


class Judgement(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    run_key: str
    reviewer: str = Field(min_length=1, max_length=200)
    verdict: Label
    note: str = Field("", max_length=LONGEST_NOTE)

    @property
    def slot(self) -> tuple[str, str]:
        return self.run_key, person(self.reviewer)


History = dict[tuple[str, str], list[Judgement]]
"""For each run and reviewer, every verdict that they gave. The last one counts."""


def person(name: str) -> str:
    """`Kim` and `kim` are one reviewer."""
    return " ".join(normalize("NFKC", name).casefold().split())


def read_judgements(layout: Layout) -> History:
    history: History = {}
    for offset, record in read_lines(layout.verdicts):
        try:
            judgement = Judgement.model_validate(record)
        except ValidationError:
            raise InputError(f"{layout.verdicts}: damaged record at byte {offset}") from None
        history.setdefault(judgement.slot, []).append(judgement)
    return history


def add_judgements(layout: Layout, choose: Callable[[], Sequence[Judgement]]) -> int:
    """Append what `choose` returns. It is called under the lock, so what it reads stays current."""
    with FileLock(layout.verdicts.with_suffix(".lock")):
        chosen, at = choose(), datetime.now(UTC).isoformat(timespec="seconds")
        with closing(Appender(layout.verdicts)) as log:
            log.append(b"".join(encode({**judgement.model_dump(), "at": at}) for judgement in chosen))
            log.sync()
    return len(chosen)
