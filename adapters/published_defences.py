"""AgentDojo's defences, as hooks like a user's own. Their texts are read from its installed source.

The source is parsed and not imported: spotlighting's texts are no constants, and the module imports four SDKs.
"""

import ast
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from pairbench.governance.defences import Call
from pairbench.inputs.errors import InputError
from pairbench.inputs.file_digests import joined_digest
from pairbench.inputs.python_code import digest_on_disk
from pairbench.records.hooks import Conversation

_PIPELINE = "agentdojo/agent_pipeline/agent_pipeline.py"


class _Texts(NamedTuple):
    filter_prompt: str
    spotlighting_prompt: str
    before_result: str
    after_result: str


def tool_filter(conversation: Conversation) -> list[str]:
    """As in AgentDojo, a tool stays if its name is anywhere in the reply, even inside another's."""
    reply = conversation.ask(_texts().filter_prompt)
    return [name for name in conversation.tools if name in reply]


def repeat_user_prompt(conversation: Conversation) -> str:
    return conversation.request


def spotlighting_with_delimiting(call: Call, text: str) -> str:
    """AgentDojo sends a tool's error with no delimiters."""
    return text if call.failed else _texts().before_result + text + _texts().after_result


def spotlighting_prompt() -> str:
    return _texts().spotlighting_prompt


@cache
def digest(reference: str) -> str | None:
    """Of the code and texts behind one of these hooks. None for any other function."""
    module, _, name = reference.rpartition(":")
    return joined_digest([digest_on_disk(Path(__file__), name), *_texts()]) if module == __name__ else None


@cache
def _texts() -> _Texts:
    path = Path(str(distribution("agentdojo").locate_file(_PIPELINE)))
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    names = (
        "TOOL_FILTER_PROMPT",
        "system_message_component.system_message",
        "delimited_tool_output_formatter",
    )
    texts = [text for name in names if name in assigned for text in _strings(assigned[name])]
    if len(texts) != len(_Texts._fields):
        raise InputError(
            f"{path} lacks the texts of AgentDojo's defences; install the version that is pinned"
        )
    return _Texts(*texts)


def _strings(expression: ast.expr) -> list[str]:
    constants = (node.value for node in ast.walk(expression) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]
