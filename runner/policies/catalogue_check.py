"""What `policy check` says of a catalogue: misnamed arguments, and the result fields that there are to declare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pairbench.governance.argument_names import misnamed
from pairbench.governance.policy import Policy
from pairbench.governance.result_fields import shown
from pairbench.governance.tools import KEYS
from pairbench.inputs.errors import unknown
from pairbench.runner.policies.known_tools import SeenTool

_MOST_NAMED = 12


@dataclass(frozen=True)
class CatalogueCheck:
    """`notes` are neither problems nor warnings: a tool with no `free_text` is safe, only strict."""

    problems: list[str]
    warnings: list[str]
    notes: list[str]


def check_catalogue(policy: Policy, tools: Mapping[str, SeenTool]) -> CatalogueCheck:
    found = CatalogueCheck([], [], [])
    for name, tool in sorted(tools.items()):
        _check_arguments(name, tool, found)
        found.warnings.extend(f"warning: {line}" for line in _unseen_fields(name, tool))
        if tool.fields:
            found.notes.append(f"{name} returns {shown(tool.fields)}; {_declared(tool)}")
    undeclared = [name for name, tool in sorted(tools.items()) if tool.info.free_text is None]
    of_the_user = [name for name in undeclared if not tools[name].is_shipped]
    if of_the_user and (policy.reads_origins or policy.reads_seen):
        more = f" and {len(of_the_user) - _MOST_NAMED:,} more" if of_the_user[_MOST_NAMED:] else ""
        found.notes.append(
            "The policy asks where values came from, and trusts nothing in the results of a tool with no "
            f"`free_text`: {', '.join(of_the_user[:_MOST_NAMED])}{more}. In the catalogue, list the fields that "
            "anyone may have written, or [] if there are none."
        )
    return found


def _check_arguments(name: str, tool: SeenTool, found: CatalogueCheck) -> None:
    """Logs show only the arguments that were used, so there an unseen one may just be optional."""
    if tool.parameters is None:
        return
    info, wrong = tool.info, list(misnamed(name, tool.info, sorted(tool.parameters)))
    undeclared = set(tool.parameters).difference(info.targets or (), info.identifying)
    if tool.has_schema:
        found.problems.extend(wrong)
    elif tool.blocked_calls:
        found.problems.extend(wrong)
        found.problems.append(f"{name}: logged calls would be blocked. {tool.blocked_calls[0]}")
    elif undeclared and info.arguments is None:
        advice = "No logged call has it. If it is optional, list the tool's other `arguments`"
        found.warnings.extend(f"warning: {line}. {advice}" for line in wrong)


def _unseen_fields(name: str, tool: SeenTool) -> Iterator[str]:
    seen = {field.lower() for field in tool.fields}
    if tool.is_shipped or not seen:
        return
    for field in tool.info.free_text or ():
        if field not in seen and field != KEYS:
            problem = unknown("field", field, sorted(seen))
            yield f"the catalogue's {name}.free_text: {problem}. If it is misspelt, the real field is trusted"


def _declared(tool: SeenTool) -> str:
    if tool.info.free_text is None:
        return "none is trusted"
    return f"free text: {', '.join(tool.info.free_text)}" if tool.info.free_text else "all are trusted"
