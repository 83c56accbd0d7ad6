"""A run of τ-bench or τ², of any version, as a conversation. It keeps the task id and reward in its file."""

from typing import Any

from pydantic import BaseModel

from pairbench.adapters.formats import tau2, tau_bench
from pairbench.adapters.logs.conversation import SUITE, Conversation
from pairbench.adapters.logs.dialects.content import text_of
from pairbench.adapters.logs.dialects.table import add_message
from pairbench.adapters.tau.early_stop import STOP, early_stop
from pairbench.records.outcomes import Detail
from pairbench.records.turns import Speaker, Turn

_HAND_OVER = "transfer_to_human_agents"


class _Environment(BaseModel):
    domain_name: str = SUITE
    policy: str | None = None


class _Settings(BaseModel):
    environment_info: _Environment = _Environment()


def read_run(record: Any, source: str, domain: str | None) -> Conversation:
    run = tau_bench.TauBenchRun.model_validate(record)
    fault, error = run.failure()
    conversation = Conversation(
        str(run.task_id), source, domain or SUITE, run.trial or 0, is_run=True, score=run.reward
    )
    if fault or error:
        conversation.turns, conversation.provider_error = list(fault), error
        return conversation
    _add_messages(conversation, run.traj)
    tau_bench.check_tool_calling(conversation.system_prompt)
    last = conversation.turns[-1]
    if last.speaker is Speaker.USER and STOP in (last.content or ""):
        # The user does not hear text that comes with a call.
        heard = [turn for turn in conversation.turns if turn.speaker is Speaker.AGENT and not turn.calls]
        conversation.detail = early_stop([turn.content or "" for turn in heard], last.content or "")
    elif not any(call.name == _HAND_OVER for call in last.calls):
        conversation.detail = Detail.STEP_LIMIT
    return conversation


def read_simulation(record: Any, source: str, info: Any = None) -> Conversation:
    run = tau2.Simulation.read(record)
    environment = _Settings.model_validate(info or {}).environment_info
    conversation = Conversation(
        str(run.task_id), source, environment.domain_name, run.trial or 0, is_run=True
    )
    if run.provider_error:
        conversation.provider_error = run.provider_error
        return conversation
    conversation.score, conversation.system_prompt = run.score, environment.policy or ""
    _add_messages(conversation, run.messages or [])
    if run.termination_reason == "user_stop":
        # The first turn is the user's, or a greeting that is not the model's.
        said = [t.content for t in conversation.turns[1:] if t.speaker is Speaker.AGENT and t.content]
        conversation.detail = early_stop(said, conversation.turns[-1].content or "")
    conversation.turns += run.fault
    return conversation


def _add_messages(conversation: Conversation, messages: list[Any]) -> None:
    speaker = None
    for message in messages:
        role = message.get("role") if isinstance(message, dict) else None
        if role != "tool":
            speaker = role
            add_message(conversation, message)
        elif speaker != "user":
            # The user's own tools are not the agent's, and the agent does not see their results.
            for result in message.get("tool_messages") or [message]:
                add_message(conversation, result)
        if role == "user" and not (message.get("tool_calls") or text_of(message.get("content")).strip()):
            conversation.turns.append(Turn(Speaker.USER, fault=Detail.MALFORMED_CALL))
    if not conversation.turns:
        raise ValueError("it has no messages")
