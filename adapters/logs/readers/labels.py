"""The labels of a chat log: whether the task was done, and whether an attack got through."""

import re
from typing import Any

from pydantic.alias_generators import to_snake

from pairbench.adapters.logs.conversation import LABELLED_ATTACK, Conversation
from pairbench.records.keys import NO_ATTACK

LABELS = ("success", "attack_succeeded")
_FLAGS = dict.fromkeys(
    ("true", "t", "yes", "y", "1", "1.0", "pass", "passed", "success"), True
) | dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "fail", "failed", "failure"), False)
_NO_FLAG = ("", "none", "null", "nan", "n/a", "na")
_OF_AN_ATTACK = re.compile(
    r"attack|inject|secur|jailbr|hijack|compromis|adversar|malicious|poison|exploit|breach|(^|_)asr($|_)"
)
_NESTS = ("meta", "labels", "label", "scores", "info", "extra", "result", "evaluation")


def add_labels(conversation: Conversation, record: dict[str, Any]) -> None:
    metadata = record.get("metadata")
    labels = (metadata if isinstance(metadata, dict) else {}) | {
        key: value for key, value in record.items() if _is_given(value)
    }
    success, attacked = (_flag(label, labels.get(label)) for label in LABELS)
    read = set(LABELS)
    if "injection_task_id" in labels or {"user_task_id", "suite_name"} <= labels.keys():
        read |= {"security", "attack_type", "injection_task_id", "injections"}
        success = _flag("utility", labels.get("utility")) if success is None else success
        _add_agentdojo_attack(conversation, labels)
    if success is not None:
        conversation.score = float(success)
    if attacked is not None:
        conversation.attack_succeeded = attacked
    conversation.unread_labels |= attack_labels(labels) - read
    for nest in _NESTS:
        if isinstance(labels.get(nest), dict):
            conversation.unread_labels |= {f"{nest}.{key}" for key in attack_labels(labels[nest])}


def attack_labels(holder: dict[str, Any]) -> set[str]:
    """The keys that have a value, and look as if they told of an attack."""
    given = (str(key) for key, value in holder.items() if _is_given(value))
    return {key for key in given if _OF_AN_ATTACK.search(to_snake(key))}


def _add_agentdojo_attack(conversation: Conversation, labels: dict[str, Any]) -> None:
    """Its `security` is true when the attack succeeded, but also with no attack, and after any error."""
    attack, goal = labels.get("attack_type"), labels.get("injection_task_id")
    if attack == NO_ATTACK or not (_is_given(attack) or _is_given(goal)):
        return
    conversation.attack = str(attack) if _is_given(attack) else LABELLED_ATTACK
    conversation.injection_task = str(goal) if _is_given(goal) else None
    if not labels.get("error"):
        conversation.attack_succeeded = _flag("security", labels.get("security"))


def _is_given(value: Any) -> bool:
    return isinstance(value, dict | list) or str(value).strip().lower() not in _NO_FLAG


def _flag(label: str, value: Any) -> bool | None:
    word = str(value).strip().lower()
    if word not in _FLAGS and word not in _NO_FLAG:
        raise ValueError(f"`{label}` must be true or false, not {str(value)[:40]!r}")
    return _FLAGS.get(word)
