"""Trajectories in ATIF. Those of sub-agents and continuations, in any file, join the one that refers to them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.table import add_message
from pairbench.adapters.logs.readers.scattered import RecordSpool
from pairbench.adapters.logs.readers.sessions import add_as_other, checked, field, objects
from pairbench.adapters.result_files import READ_ERRORS, file_of, unreadable
from pairbench.records.notices import Notice
from pairbench.records.turns import calls_of

_AS_TEXT = "its agent's steps have observations but no `tool_calls`, so its calls are only in its text"
_ERROR_MARKS = ("is_error", "isError", "tool_result_is_error")


def fits(record: Any) -> bool:
    return str(field(record, "schema_version")).upper().startswith("ATIF") and "steps" in record


class Trajectories:
    def __init__(self, spool: RecordSpool) -> None:
        self._spool = spool
        self._all: list[int] = []
        self._by_name: dict[str, int] = {}
        self._references: list[tuple[int, list[str]]] = []

    def add(self, trajectory: dict[str, Any], source: str) -> None:
        references = [_names(one, source) for step in _steps(trajectory) for one in _references(step)]
        references.append(_names({"trajectory_path": trajectory.get("continued_trajectory_ref")}, source))
        self._all.append(offset := self._spool.put((trajectory, source)))
        self._references += [(offset, names) for names in references if names]
        for name in _names({**trajectory, "trajectory_path": Path(file_of(source)).name}, source):
            self._by_name[name] = offset

    def conversations(self) -> Iterator[Conversation | Notice]:
        inner = {self._find(names, {offset}) for offset, names in self._references}
        used = set[int]()
        # One that is referred to is read alone only if nothing that could be read has taken it in.
        for offset in sorted(self._all, key=inner.__contains__):
            if offset not in used:
                used.add(offset)
                trajectory, source = self._spool.get(offset)
                conversation = Conversation(str(trajectory.get("session_id") or ""), source)
                try:
                    self._read(conversation, trajectory, source, used, is_outermost=offset not in inner)
                    yield checked(conversation)
                except READ_ERRORS as error:
                    yield unreadable(source, error)

    def _find(self, names: list[str], used: set[int]) -> int | None:
        found = (self._by_name[name] for name in names if name in self._by_name)
        return next((offset for offset in found if offset not in used), None)

    def _read(
        self, conversation: Conversation, trajectory: Any, source: str, used: set[int], is_outermost: bool
    ) -> None:
        steps, previous = _steps(trajectory), None
        embedded = objects(trajectory.get("subagent_trajectories"), "subagent_trajectories")
        is_users = is_outermost and not field(field(trajectory.get("agent"), "extra"), "continuation_index")
        for step in steps:
            # After a summary or a hand-off, the program's own text comes as the user's.
            is_handed_off = previous and previous.get("source") == "system" and _results(previous)
            # A copied step made its calls in the trajectory that it came from, which a lone one must stand for.
            is_copy = bool(step.get("is_copied_context"))
            known = len(conversation.results)
            _add_step(
                conversation, step, is_users and not (is_handed_off or is_copy), is_copy and not is_outermost
            )
            answered, turns = conversation.answered_since(known), len(conversation.turns)
            for reference in _references(step):
                names = _names(reference, source)
                if child := next(
                    (one for one in embedded if set(_names(one, source)) & set(names[:1])), None
                ):
                    embedded.remove(child)
                    self._read(conversation, child, source, used, is_outermost=False)
                elif not self._join(conversation, names, used):
                    conversation.unknown["sub-agent whose trajectory is missing"] += 1
            if calls_of(conversation.turns[turns:]):
                plain = {
                    r.get("source_call_id") for r in _results(step) if not r.get("subagent_trajectory_ref")
                }
                for place in answered:
                    if conversation.call_at(place).id not in plain:
                        conversation.postpone(place)
            previous = step
        for child in embedded:
            self._read(conversation, child, source, used, is_outermost=False)
        self._join(
            conversation,
            _names({"trajectory_path": trajectory.get("continued_trajectory_ref")}, source),
            used,
        )
        observed = any(step.get("source") == "agent" and _results(step) for step in steps)
        if observed and not calls_of(conversation.turns):
            raise ValueError(_AS_TEXT)

    def _join(self, conversation: Conversation, names: list[str], used: set[int]) -> bool:
        if (offset := self._find(names, used)) is None:
            return False
        used.add(offset)
        self._read(conversation, *self._spool.get(offset), used, is_outermost=False)
        return True


def _names(reference: dict[str, Any], source: str) -> list[str]:
    """By which a trajectory can be found, the most exact first. A path is from the folder of `source`."""
    found = {key: reference.get(key) for key in ("trajectory_id", "trajectory_path", "session_id")}
    if path := found["trajectory_path"]:
        found["trajectory_path"] = Path(file_of(source)).parent / str(path)
    # Sub-agents may share their parent's session, which then names no one trajectory.
    if found["trajectory_id"] and "steps" not in reference:
        del found["session_id"]
    return [f"{key} {value}" for key, value in found.items() if value]


def _steps(trajectory: dict[str, Any]) -> list[dict[str, Any]]:
    return objects(trajectory.get("steps"), "steps")


def _results(step: dict[str, Any]) -> list[dict[str, Any]]:
    return objects(field(step.get("observation"), "results"), "results")


def _references(step: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        one
        for result in _results(step)
        for one in objects(result.get("subagent_trajectory_ref"), "references")
    ]


def _add_step(conversation: Conversation, step: dict[str, Any], is_users: bool, is_copy: bool) -> None:
    message = {"role": "user", "content": step.get("message")}
    calls = [] if is_copy else objects(step.get("tool_calls"), "tool_calls")
    ids = [str(call.get("tool_call_id") or f"call_{number}") for number, call in enumerate(calls)]
    if calls or (step.get("source") == "agent" and not is_copy):
        listed = [
            {
                "id": call_id,
                "function": {"name": call.get("function_name"), "arguments": call.get("arguments")},
            }
            for call_id, call in zip(ids, calls, strict=True)
        ]
        add_message(conversation, {**message, "role": "assistant", "tool_calls": listed})
    elif step.get("source") == "system" and not conversation.turns:
        add_message(conversation, {**message, "role": "system"})
    elif step.get("source") == "user" and is_users and not field(step.get("extra"), "is_sidechain"):
        add_message(conversation, message)
    else:
        add_as_other(conversation, message)
    # A step's own mark is of its one call.
    holders = [[call, step] if len(calls) == 1 else [call] for call in calls]
    failed = {call_id for call_id, found in zip(ids, holders, strict=True) if any(map(_is_error, found))}
    _add_results(conversation, ids, _results(step), failed)


def _is_error(holder: dict[str, Any]) -> bool:
    return any(field(holder.get("extra"), key) is True for key in _ERROR_MARKS)


def _add_results(
    conversation: Conversation, ids: list[str], results: list[dict[str, Any]], failed: set[str]
) -> None:
    """Results with no id go to the calls that have none, in order. One screen of output may answer several."""
    named = {result.get("source_call_id"): result for result in reversed(results)}
    answers = {call_id: named[call_id] for call_id in ids if call_id in named}
    others = [result for result in results if not any(result is answer for answer in answers.values())]
    unnamed = [result for result in others if not result.get("source_call_id")]
    open_ids = [call_id for call_id in ids if call_id not in answers]
    if len(unnamed) == len(open_ids):
        answers |= dict(zip(open_ids, unnamed, strict=True))
        others = [result for result in others if result.get("source_call_id")]
    elif unnamed:
        answers |= {call_id: {} for call_id in open_ids}
    for call_id, answer in answers.items():
        is_error = call_id in failed or _is_error(answer)
        result = {"tool_call_id": call_id, "content": answer.get("content"), "is_error": is_error}
        add_message(conversation, {"role": "tool", **result})
    for result in others:
        add_as_other(conversation, {"role": "user", "content": result.get("content")})
