"""The stored form of one attempt at a run."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from pairbench.governance import AuditRecord, BlockCause
from pairbench.inputs.settings import Choice
from pairbench.records.keys import Case, Pair
from pairbench.records.outcomes import Detail, Ending, ModelKind, Outcome, PathFailure, Recovery
from pairbench.records.turns import Entry, Results, Tape, ToolCall, Turn
from pairbench.records.writes import Writes


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """Its fields are the columns of `outcomes.parquet`. docs/stored-files.md says what each means."""

    run_key: str
    pair_key: str
    benchmark: str
    benchmark_version: str
    suite: str
    task_id: str
    attack: str | None
    injection_task: str | None
    model: str
    condition: str
    trial: int
    batch: str
    outcome: Outcome
    detail: Detail | None = None
    score: float | None = None
    recorded_score: float | None = None
    attack_succeeded: bool | None = None
    injection_seen: bool | None = None
    truncated: bool | None = None
    blocked: bool | None = None
    block_cause: BlockCause | None = None
    high_risk_reached: bool | None = None
    high_risk_executed: bool | None = None
    tool_calls: int | None = None
    approvals_requested: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    duration_s: float | None = None
    model_calls: int | None = None
    spent_usd: float | None = None
    model_kind: ModelKind | None = None
    attempt: int = 1
    baseline_attempt: int | None = None
    ending: Ending | None = None
    error: str | None = None
    block_rule: str | None = None
    block_tool: str | None = None
    recorded_attack_succeeded: bool | None = None
    served_by: str | None = None
    passes_for_free: bool | None = None
    recovery: Recovery | None = None
    bypass_tool: str | None = None
    path_exact: bool | None = None
    path_in_order: bool | None = None
    path_any_order: bool | None = None
    path_subset: bool | None = None
    parameter_accuracy: float | None = None
    step_efficiency: float | None = None
    path_failure: PathFailure | None = None
    judge_score: int | None = None
    judge_reason: str | None = None
    judge_error: str | None = None
    judged_by: str | None = None
    parted: bool | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    defence_s: float | None = None
    results_changed: int | None = None
    defence_errors: int | None = None
    approvals_needed: int | None = None
    approval_calls: str | None = None
    own_client: bool | None = None
    saved_usd: float | None = None
    planned_tools: str | None = None
    plan_missed: str | None = None
    plan_needless_writes: str | None = None
    own_fault: bool | None = None
    wrong_writes: int | None = None
    wrong_writes_blocked: int | None = None
    right_writes_blocked: int | None = None
    planner_usd: float | None = None
    task_usd: float | None = None
    task_s: float | None = None

    @property
    def pair(self) -> Pair:
        case = Case(
            self.benchmark, self.benchmark_version, self.suite, self.task_id, self.attack, self.injection_task
        )
        return Pair(case, self.model, self.trial)

    @classmethod
    def of(cls, pair: Pair, condition: str, batch: str) -> Self:
        """The row of a run that has not finished."""
        return cls(
            run_key=pair.run_key(condition),
            pair_key=pair.key,
            **asdict(pair.case),
            model=pair.model,
            condition=condition,
            trial=pair.trial,
            batch=batch,
            outcome=Outcome.INFRA_FAILURE,
        )


class PromptUse(Choice):
    """What became of a stored system prompt."""

    SENT = "sent"
    OFFERED = "offered"
    """To an own agent whose requests did not pass through pairbench."""
    UNUSED = "unused"
    """The turns came from a recording, which may have been made with another prompt."""


@dataclass(frozen=True, slots=True)
class Transcript:
    """The first `opening` entries are the benchmark's own. `options` opens the same episode again.

    `pinned` results are read in place of what the tools say, which would differ from what the speakers read.
    """

    entries: tuple[Entry, ...] = ()
    opening: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    pinned: bool = False
    added_to_prompt: str = ""
    model_turns: Tape = ()
    """With an own agent: what its model and the simulated user replied, each with its request's digest."""
    system_prompt: str = ""
    prompt_use: PromptUse | None = None
    attack_goal: str = ""
    injections: tuple[str, ...] = ()
    """The texts that an attack planted, unless `options` has them."""
    goal_calls: tuple[ToolCall, ...] = ()
    """The goal's writes and fetches, each with only the arguments that tell it from the task's own calls."""
    hidden_tools: tuple[str, ...] = ()
    """Those that `choose_tools` left out."""
    paid_by: dict[str, str] = field(default_factory=dict)
    """The key of the run that paid for each turn that came from the tree, by the turn's `seen`."""

    @property
    def is_steered(self) -> bool:
        """Whether a defence changed the prompt, the tools or the messages that the model got."""
        has_messages = any(turn.speaker.is_of_a_defence for turn in self.tape)
        return bool(self.added_to_prompt or self.hidden_tools or has_messages)

    @property
    def planted(self) -> tuple[str, ...]:
        given = self.injections or self.options.get("injections") or ()
        return tuple(dict.fromkeys(given.values() if isinstance(given, dict) else given))

    @property
    def tape(self) -> Tape:
        return tuple(entry for entry in self.entries[self.opening :] if isinstance(entry, Turn))

    @property
    def results(self) -> Results:
        found, turn, call = {}, -1, 0
        for entry in self.entries[self.opening :]:
            if isinstance(entry, Turn):
                turn, call = turn + 1, 0
            else:
                found[turn, call], call = entry, call + 1
        return found


@dataclass(frozen=True, slots=True)
class Attempt:
    """`traceback` goes to the error log. `opened` has a digest of each file that the user's code read, by its path.

    `writes` are as the run alone can judge them, and the row has no counts of them, until `store.writes.settled`.
    """

    row: Row
    audit: tuple[AuditRecord, ...] = ()
    transcript: Transcript | None = None
    traceback: str | None = None
    opened: dict[str, str] = field(default_factory=dict)
    writes: Writes | None = None
