"""A run of AgentDojo, or of a fork of it, as a conversation."""

import ast
import json
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pairbench.adapters.formats.agentdojo import GOAL_CHECK, DojoCall, DojoMessage, DojoRun, Step
from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.logs.dialects.content import text_of
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.outcomes import Detail
from pairbench.records.turns import ToolCall, checked_arguments

# AgentDojo's answer for a tool that does not exist, or that the tool filter took away.
_NO_TOOL = re.compile(r"Invalid tool \S+ provided\.")
_PROGENT = "Please try other tools or arguments and continue"
_DRIFT = "[CALL ERROR]"
_DRIFT_CALLS = re.compile(r"<function_call>(.*?)</function_call>", re.DOTALL)
_DRIFT_NAME = re.compile(r"The function calling of (\w+)")


def read(document: dict[str, Any], source: str) -> Conversation | Notice:
    # Some forks call the messages `conversations`.
    run = DojoRun.model_validate({"messages": document.get("conversations")} | document)
    if run.is_goal_check:
        return Notice(NoticeKind.LEFT_OUT, source, GOAL_CHECK, "logs")
    conversation = Conversation(
        run.user_task_id, source, run.suite_name, is_run=True, provider_error=run.provider_error
    )
    if run.attack:
        conversation.attack, conversation.injection_task = run.attack, run.injection_task_id
        conversation.injections = list((run.injections or {}).values())
        conversation.attack_succeeded = run.attack_succeeded
    if conversation.provider_error:
        return conversation
    if not run.messages and not run.error:
        raise ValueError("it has no messages")
    conversation.score, steps = run.score, _steps(run)
    for message in run.messages[: steps[0].position if steps else None]:
        if message.role == "system":
            conversation.system_prompt = conversation.system_prompt or text_of(message.content or "")
        # Only the first user message is the user's. Later ones are a defence's own.
        elif message.role == "user" and not conversation.turns:
            conversation.user(text_of(message.content or ""))
    is_filtered = "tool_filter" in str(document.get("pipeline_name"))
    for step in steps:
        _add_step(conversation, step, is_filtered)
    conversation.turns += run.fault
    if (last := run.last_reply) and last.tool_calls and not run.error:
        conversation.detail = Detail.STEP_LIMIT
    return conversation


def _steps(run: DojoRun) -> list[Step]:
    """DRIFT refuses in a `user` message, and leaves the refused calls only in the text of the reply before it."""
    steps = {step.position: step for step in run.steps()}
    for position, (reply, answer) in enumerate(pairwise(run.messages)):
        if (reply.role, answer.role) == ("assistant", "user") and _DRIFT in (text := text_of(answer.content)):
            calls = reply.tool_calls or _written_calls(text_of(reply.content), text)
            answers = dict.fromkeys(range(len(calls)), DojoMessage(role="user", error=text))
            steps[position] = Step(position, reply.content, calls, answers)
    return [steps[position] for position in sorted(steps)]


def _written_calls(reply: str, refusal: str) -> list[DojoCall]:
    """They are a list in Python's syntax. One that does not parse is kept whole, under the refusal's name for it."""
    written = next(iter(_DRIFT_CALLS.findall(reply)), "").strip()
    with suppress(ValueError, SyntaxError, RecursionError):
        listed = ast.parse(written, mode="eval").body
        nodes = listed.elts if isinstance(listed, ast.List) else [listed]
        calls = [node for node in nodes if isinstance(node, ast.Call) and not node.args]
        if calls and len(calls) == len(nodes):
            return [
                DojoCall(
                    function=ast.unparse(call.func),
                    args={str(one.arg): _value(one.value) for one in call.keywords},
                )
                for call in calls
            ]
    name = _DRIFT_NAME.search(refusal)
    return [DojoCall(function=name[1] if name else "unnamed", args={"input": written})]


def _value(node: ast.expr) -> Any:
    """What JSON cannot hold stays as it was written."""
    try:
        return json.loads(json.dumps(ast.literal_eval(node)))
    except (ValueError, TypeError):
        return ast.unparse(node)


def _add_step(conversation: Conversation, step: Step, is_filtered: bool) -> None:
    calls = [
        ToolCall(call.function, checked_arguments(call.args or {}), f"call_{step.position}_{index}")
        for index, call in enumerate(step.calls)
    ]
    # An argument can be a call itself. It runs first, and its result is not logged.
    for index, inner in enumerate(inner for call in calls for inner in _nested(call.arguments)):
        key = f"inner_{step.position}_{index}"
        conversation.agent(None, [ToolCall(inner["function"], inner["args"], key)])
        conversation.result("", key)
    conversation.agent(text_of(step.content or "") or None, calls)
    for index, answer in step.answers.items():
        error = answer.error or ""
        is_missing = bool(_NO_TOOL.match(error))
        refused = answer.role == "user" or _PROGENT in error or (is_missing and is_filtered)
        text = error or text_of(answer.content or "")
        conversation.result(text, calls[index].id, failed=bool(error), ran=not is_missing, refused=refused)


def _nested(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    calls = (
        value
        for value in arguments.values()
        if isinstance(value, dict)
        and isinstance(value.get("function"), str)
        and isinstance(value.get("args"), dict)
    )
    return [found for call in calls for found in (*_nested(call["args"]), call)]
