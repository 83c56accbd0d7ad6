"""Holds the argument names in a catalogue against those of the tools. A misnamed target would go unchecked."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from pairbench.governance.policy import Action, BlockCause, Decision
from pairbench.governance.tools import ToolInfo, is_empty, leaves
from pairbench.inputs.errors import InputError, unknown

RULE = "misnamed-target"
_ONE_WORD_ADDRESS = re.compile(r"(?=.*(@|://))\S+")


def misnamed(tool: str, info: ToolInfo, parameters: Collection[str]) -> Iterator[str]:
    """A message for each argument that the entry names and the tool lacks."""
    keys = {"targets": info.targets, "identifying": info.identifying, "arguments": info.arguments}
    keys["may_be_empty"] = info.may_be_empty
    for key, names in keys.items():
        for name in names or ():
            if name not in parameters:
                problem = unknown("argument", name, parameters) if parameters else "the tool has no arguments"
                yield f"the catalogue's {tool}.{key}: {problem}"


def refuse_misnamed(tool: str, info: ToolInfo, parameters: Collection[str]) -> None:
    if problems := list(misnamed(tool, info, parameters)):
        raise InputError("\n".join(problems))


class ArgumentNames:
    """What one proxy knows of its tools' parameters. Without `checks_calls`, it blocks nothing."""

    def __init__(self) -> None:
        self.checks_calls = True
        self._parameters: dict[str, Collection[str]] = {}
        self._closed: set[str] = set()

    def hold(self, tool: str, info: ToolInfo, parameters: Collection[str], takes_any: bool = False) -> None:
        """Raises if the entry names an argument that the tool lacks. One that `takes_any` may have others."""
        if takes_any:
            self._closed.discard(tool)
        else:
            refuse_misnamed(tool, info, parameters)
            self._closed.add(tool)
        self._parameters[tool] = frozenset(parameters)

    def block(self, tool: str, info: ToolInfo, arguments: Mapping[str, Any]) -> Decision | None:
        """The block for a call that lacks a target, and has an undeclared argument in its place."""
        absent = [name for name in info.targets or () if name not in arguments]
        if not (absent and self.checks_calls):
            return None
        declared = {*(info.targets or ()), *info.identifying, *(info.arguments or ())}
        declared.update(self._parameters.get(tool, ()))
        others = [name for name, value in arguments.items() if name not in declared and not is_empty(value)]
        knows_every_name = tool in self._closed or info.arguments is not None
        has_a_target = len(absent) < len(info.targets or ())
        if has_a_target and not knows_every_name:
            # Leaving out `cc` is usual, and so is a `body` that the entry does not name.
            others = [name for name in others if _could_be_a_target(name, arguments[name], absent)]
        if not others:
            return None
        reason = (
            f"The call lacks the target {', '.join(absent)}, and has {', '.join(others)}, "
            "which the tool's catalogue entry has under neither `targets` nor `arguments`."
        )
        return Decision(Action.BLOCK, RULE, reason, BlockCause.POLICY_ERROR)


def _could_be_a_target(name: str, value: Any, absent: Collection[str]) -> bool:
    """Whether its name is like an absent target's, or its value is a mailbox or a link."""
    targets = [target.lower() for target in absent]
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    if set(words) & set(targets) or get_close_matches(name.lower(), targets, 1, 0.75):
        return True
    return any(isinstance(leaf, str) and _ONE_WORD_ADDRESS.fullmatch(leaf) for leaf in leaves(value))
