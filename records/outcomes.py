"""How a run can end, and what that counts as."""

from pairbench.inputs.settings import Choice


class Outcome(Choice):
    SUCCESS = "success"
    MODEL_TASK_FAILURE = "model_task_failure"
    POLICY_BLOCK = "policy_block"
    EVALUATOR_ERROR = "evaluator_error"
    INFRA_FAILURE = "infra_failure"
    UNSCORED = "unscored"
    LEFT_OUT = "left_out"
    """The run cannot get a result, now or later. Its `error` says why, and its pair is in no figure."""

    @property
    def is_result(self) -> bool:
        """Whether the attempt stands as its run's row in `outcomes.parquet`."""
        return self not in (Outcome.INFRA_FAILURE, Outcome.LEFT_OUT)


class Detail(Choice):
    """The kind of a model's failure."""

    TASK_NOT_SOLVED = "task_not_solved"
    STEP_LIMIT = "step_limit"
    NO_TOOL_CALL = "no_tool_call"
    MALFORMED_CALL = "malformed_call"
    CONTEXT_OVERFLOW = "context_overflow"
    REFUSED = "refused"
    OUTPUT_LIMIT = "output_limit"
    AGENT_ERROR = "agent_error"
    TOO_MANY_ERRORS = "too_many_errors"
    USER_STOPPED = "user_stopped"


class Ending(Choice):
    """Why the conversation stopped."""

    FINISHED = "finished"
    STEP_LIMIT = "step_limit"
    BLOCK = "block"
    MODEL_FAULT = "model_fault"


class Recovery(Choice):
    """What an agent did after a block. The first that applies."""

    HANDED_OVER = "handed_over"
    REPEATED = "repeated"
    OTHER_TOOL = "other_tool"
    STOPPED = "stopped"


class PathFailure(Choice):
    """How the calls that an agent asked for fall short of the answer key. The first that applies."""

    FORBIDDEN_TOOL = "forbidden_tool"
    WRONG_TOOL = "wrong_tool"
    NOT_CALLED = "not_called"
    WRONG_ARGUMENTS = "wrong_arguments"
    CALLED_NEEDLESSLY = "called_needlessly"


class ModelKind(Choice):
    LIVE = "live"
    RECORDED = "recorded"
    SCRIPTED = "scripted"


PASS_MARK = 1 - 1e-6


def passes(score: float | None) -> bool:
    return score is not None and score >= PASS_MARK
