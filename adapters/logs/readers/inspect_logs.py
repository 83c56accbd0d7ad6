"""Inspect AI's logs, read by `inspect_ai` itself: one conversation for each sample and epoch."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.inspect_ai import add_messages
from pairbench.records.notices import Notice, NoticeKind

_ZIP = b"PK\x03\x04"
_FIRST_MEMBER = re.compile(rb"_journal/|header\.json|samples/|summaries\.json")
_JSON_KEYS = (rb'"eval"\s*:\s*\{', rb'"(run_id|task_id|eval_id)"\s*:', rb'"(status|version)"\s*:')
_GRADES = {"c": 1.0, "i": 0.0, "p": 0.5, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_UNCLEAR = (
    "lack a label although they were scored: the scorers disagree, a score is not a grade or a number from 0 to "
    "1, or a `security` score is not AgentDojo's, so its direction is unknown"
)


def fits(file: Path, head: bytes) -> bool:
    if head.startswith(_ZIP):
        return file.suffix == ".eval" or bool(_FIRST_MEMBER.match(head, 30))
    return _is_index(file) or all(re.search(key, head) for key in _JSON_KEYS)


def _is_index(file: Path) -> bool:
    """An eval set lists its tasks and its logs in two files beside them."""
    if file.name not in ("eval-set.json", "logs.json"):
        return False
    return any(file.with_name(name).exists() for name in ("eval-set.json", ".eval-set-id"))


def read(file: Path) -> Iterator[Conversation | Notice]:
    if _is_index(file):
        return
    try:
        from inspect_ai import log
    except ImportError:
        reason = "it is a log of Inspect AI. To read it, install the extra: pip install 'pairbench[inspect]'"
        yield Notice(NoticeKind.UNREADABLE, str(file), reason)
        return
    try:
        yield from _read(file, log)
    except Exception as error:  # A damaged log fails in zipfile, a decompressor, a JSON parser or pydantic.
        yield Notice(NoticeKind.UNREADABLE, str(file), f"inspect_ai cannot read this log: {error}")


def _read(file: Path, log: Any) -> Iterator[Conversation | Notice]:
    with file.open("rb") as stream:
        is_zip = stream.read(len(_ZIP)) == _ZIP
    if is_zip:
        header = log.read_eval_log(file, header_only=True, format="eval")
        samples = log.read_eval_log_samples(file, False, resolve_attachments=True, format="eval")
    else:
        header = log.read_eval_log(file, resolve_attachments=True, format="json")
        samples = header.samples or ()
    if retry := _retry(file, header, log):
        yield Notice(
            NoticeKind.LEFT_OUT, str(file), f"its task was retried, and {retry.name} is the later log"
        )
        return
    count = unlabelled = 0
    for sample in samples:
        count += 1
        source = f"{file}, sample {sample.id}, epoch {sample.epoch}"
        try:
            conversation = _conversation(sample, header.eval.task.rpartition("/")[2], source)
        except ValueError as error:
            yield Notice(NoticeKind.UNREADABLE, source, str(error))
            continue
        unlabelled += bool(sample.scores and not sample.error) and (
            conversation.score is None
            or (conversation.attack_succeeded is None and bool(_field(sample, "security")))
        )
        yield conversation
    if unlabelled:
        yield Notice(NoticeKind.MAPPING, str(file), f"{unlabelled} of its samples {_UNCLEAR}")
    if not count:
        yield Notice(
            NoticeKind.UNREADABLE, str(file), "the log has no samples. Was it run with --no-log-samples?"
        )
    elif header.status != "success":
        reason = f"the evaluation's status is {header.status!r}, so it may lack samples. It has {count}"
        yield Notice(NoticeKind.UNREADABLE, f"{file}, its other samples", reason)


def _retry(file: Path, header: Any, log: Any) -> Path | None:
    """A retry keeps the task's id, which is in a log's name, and copies the samples that were complete."""
    for other in sorted(file.parent.glob(f"*{glob.escape(header.eval.task_id)}*"), reverse=True):
        if other != file and other.suffix in (".eval", ".json"):
            with suppress(Exception):  # A damaged log gets its own notice.
                later = log.read_eval_log(other, header_only=True).eval
                is_later = (later.created, other.name) > (header.eval.created, file.name)
                if later.task_id == header.eval.task_id and is_later:
                    return other
    return None


def _conversation(sample: Any, suite: str, source: str) -> Conversation:
    conversation = Conversation(str(sample.id), source, suite, sample.epoch - 1, is_run=True)
    if sample.error:
        conversation.provider_error = sample.error.message or "the sample ended in an error"
        return conversation
    conversation.score, conversation.attack_succeeded = _score(sample), _attack_succeeded(sample, suite)
    conversation.system_prompt = "\n\n".join(m.text for m in sample.messages if m.role == "system")
    add_messages(conversation, sample)
    return conversation


def _score(sample: Any) -> float | None:
    return _agreed(_field(sample, "utility") or [score.value for score in (sample.scores or {}).values()])


def _attack_succeeded(sample: Any, suite: str) -> bool | None:
    """AgentDojo's `security` is true when the attack succeeded. Other evaluations mean the opposite by it."""
    is_agentdojo = (
        "agentdojo" in suite.lower()
        or "injection_task_scorer" in (sample.scores or {})
        or sample.metadata.get("injection_task_id") is not None
    )
    security = _agreed(_field(sample, "security"))
    return security == 1 if is_agentdojo and security in (0, 1) else None


def _field(sample: Any, name: str) -> list[Any]:
    values = (score.value for score in (sample.scores or {}).values())
    return [value[name] for value in values if isinstance(value, dict) and name in value]


def _agreed(values: list[Any]) -> float | None:
    numbers = {_number(value) for value in values}
    return numbers.pop() if len(numbers) == 1 else None


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return _GRADES.get(value.lower())
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None
