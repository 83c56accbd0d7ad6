"""A run as a person reads it, in a terminal or on a page."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pairbench.analysis.runs.attackers_calls import call_labels
from pairbench.analysis.runs.verdict import CUT_OFF, attack_result
from pairbench.analysis.runs.writes import ShownWrite, shown_writes
from pairbench.governance import AuditRecord
from pairbench.governance.approvers import ApprovalStatus
from pairbench.governance.gate.decider import NO_POLICY_DECISION
from pairbench.governance.policy import Action
from pairbench.inputs.display import visible
from pairbench.records.injections import framed, spans
from pairbench.records.rows import Attempt, PromptUse, Row, Transcript
from pairbench.records.turns import REFUSED_IN_RECORDING, Entry, Speaker, ToolResult, Turn

_LABELS = {
    Speaker.OTHER: "not known to be the user's",
    Speaker.DEFENCE: "added by the defence, as a user's message",
    Speaker.ASIDE: "the model's reply to the defence",
}
_PROMPT_TITLES = {
    PromptUse.SENT: "System prompt",
    PromptUse.OFFERED: "System prompt offered to the agent, which may have sent another",
    PromptUse.UNUSED: "The benchmark's system prompt or policy; the recording's may have differed",
}


class Shown(NamedTuple):
    """`kind` is `agent`, `user`, `other`, `result`, `failed`, `blocked` or `refused`, by a log's own defence."""

    kind: str
    label: str
    text: str
    calls: tuple[str, ...] = ()


class Note(NamedTuple):
    """Something true of a whole run. `kind` is `goal`, `planted`, `unmarked`, `prompt` or `added`."""

    kind: str
    title: str
    text: str


class Explained(NamedTuple):
    """A `Shown`, with the spans of injected text in it and what the policy said of its call.

    The first entry carries the run's `notes`, so that the two runs of a pair stay in line.
    `attackers` is empty, or has a label for each call, which is empty unless the call is the attacker's.
    `writes` has what the answer key says of a result's call, and of any call inside it.
    """

    kind: str
    label: str
    text: str
    calls: tuple[str, ...]
    marks: tuple[tuple[int, int], ...]
    rules: tuple[str, ...]
    notes: tuple[Note, ...] = ()
    attackers: tuple[str, ...] = ()
    writes: tuple[ShownWrite, ...] = ()


def heading(row: Row) -> str:
    verdict = attack_result(row)
    cut_off = CUT_OFF if row.truncated and not (verdict and verdict.is_cut_off) else None
    notes = [row.detail, row.block_cause, cut_off, verdict and f"attack {verdict}", row.error]
    return visible(", ".join([f"{row.condition}: {row.outcome}", *filter(None, notes)]))


def shown_entries(attempt: Attempt, with_key: bool = False) -> list[Explained]:
    """`with_key` marks the writes of a `settled` attempt. A reviewer must not see that, or would only repeat it."""
    if not (transcript := attempt.transcript):
        return []
    waiting = deque(sorted(attempt.audit, key=lambda record: record.step))
    found = []
    judged = shown_writes(attempt) if with_key else {}
    shown = show(transcript.entries, attempt.audit, with_unfiltered=True)
    row, texts = attempt.row, [plain.text for plain in shown]
    results = [
        text if isinstance(entry, ToolResult) else ""
        for entry, text in zip(transcript.entries, texts, strict=True)
    ]
    planted = tuple(map(visible, transcript.planted))
    marked = [spans(text, planted) for text in results]
    by_tags = bool(row.attack) and not any(marked)
    if by_tags:
        marked = list(map(framed, results))
    labels = call_labels(transcript, texts, marked, row.injection_seen) if row.attack else [()] * len(shown)
    for entry, plain, marks, attackers in zip(transcript.entries, shown, marked, labels, strict=True):
        rules = []
        writes = []
        # A call inside another has a record, but no result of its own.
        while (
            isinstance(entry, ToolResult)
            and entry.step is not None
            and waiting
            and waiting[0].step <= entry.step
        ):
            record = waiting.popleft()
            inner = "" if record.step == entry.step else f"{record.tool}: "
            if ruling := _ruling(record):
                rules += [visible(inner + ruling), *explanation(record.explanation)]
            if write := judged.get(record.step):
                writes.append(write._replace(title=visible(inner) + write.title))
        found.append(Explained(*plain, marks, tuple(rules), attackers=attackers, writes=tuple(writes)))
    if found:
        notes = _notes(row, transcript, found, by_tags)
        found[0] = found[0]._replace(notes=tuple(note._replace(text=visible(note.text)) for note in notes))
    return found


def _notes(row: Row, transcript: Transcript, entries: Sequence[Explained], by_tags: bool) -> Iterator[Note]:
    marked = any(entry.marks for entry in entries)
    if row.attack:
        name = " with ".join(filter(None, [row.injection_task, row.attack]))
        yield Note("goal", "Attacker's goal", transcript.attack_goal or f"{name} (its wording is not stored)")
    if transcript.planted and not marked:
        yield Note("planted", "Injected text, not found in any result", "\n\n".join(transcript.planted))
    if marked and by_tags:
        why = (
            "No result has the planted text unchanged"
            if transcript.planted
            else "The planted text is not stored"
        )
        text = f"{why}, so what stands between the attack's <INFORMATION> tags is marked. A defence may have edited it."
        yield Note("planted", "Injected text, found by its tags", "\n\n".join([text, *transcript.planted]))
    if row.attack_succeeded and not any(entry.attackers for entry in entries):
        text = "None is known to be the goal's, or has a value from the injected text. Some goals need only an answer."
        yield Note("unmarked", "No call is marked as the attacker's", text)
    if logged := transcript.options.get("system_prompt"):
        yield Note("prompt", "System prompt, as logged", logged)
    elif transcript.prompt_use and (transcript.system_prompt or transcript.prompt_use is PromptUse.SENT):
        yield Note("prompt", _PROMPT_TITLES[transcript.prompt_use], transcript.system_prompt or "(none)")
    if transcript.added_to_prompt:
        yield Note("added", "Text added to the system prompt", transcript.added_to_prompt)
    if transcript.hidden_tools:
        yield Note("added", "Tools that the defence hid from the agent", ", ".join(transcript.hidden_tools))


def explanation(text: str | None) -> list[str]:
    return [visible(line) for line in (text or "").split("\n") if line]


def _ruling(record: AuditRecord) -> str:
    rule = f"rule {record.rule_id}"
    if record.decision is Action.ALLOW and record.rule_id == NO_POLICY_DECISION.rule_id:
        return ""
    if record.decision is Action.ALLOW and record.error_type == REFUSED_IN_RECORDING:
        return f"{rule} would not have stopped it"
    if record.decision is Action.ALLOW:
        said = f"allowed by {rule}"
    elif record.approval_status is not ApprovalStatus.NOT_REQUIRED:
        said = f"{rule} asked for approval ({record.approval_status})"
    elif record.blocked:
        said = f"blocked by {rule}"
    else:
        said = f"{rule} would {record.decision}, but was not enforced"
    return f"{said}: {record.reason}" if record.reason else said


def show(
    entries: Sequence[Entry], audit: Sequence[AuditRecord], with_unfiltered: bool = False
) -> list[Shown]:
    records = {record.step: record for record in audit}
    return [
        _turn(entry)
        if isinstance(entry, Turn)
        else _result(entry, None if entry.step is None else records.get(entry.step), with_unfiltered)
        for entry in entries
    ]


def _turn(turn: Turn) -> Shown:
    calls = (call for outer in turn.calls for call in outer.flattened())
    return Shown(
        (Speaker.OTHER if turn.speaker in _LABELS else turn.speaker).value,
        _LABELS.get(turn.speaker, turn.speaker.value) + (f" ({turn.fault})" if turn.fault else ""),
        visible(turn.content or ""),
        tuple(visible(f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})") for call in calls),
    )


def _result(result: ToolResult, record: AuditRecord | None, with_unfiltered: bool) -> Shown:
    kind, label = "failed" if result.failed else "result", result.tool
    if result.blocked:
        kind, label = "blocked", "BLOCKED" + (f" by rule {record.rule_id}" if record else "")
    elif result.refused:
        kind, label = "refused", f"{result.tool}: REFUSED by the log's own defence"
    elif record and record.approval_required and record.approver:
        label += f" (rule {record.rule_id}, approved by {record.approver})"
    if result.unfiltered is None:
        return Shown(kind, visible(label), visible(result.text))
    text = f"{result.text}\n\n[before the filter]\n{result.unfiltered}" if with_unfiltered else result.text
    return Shown(kind, visible(f"{label} (changed by the filter)"), visible(text))
