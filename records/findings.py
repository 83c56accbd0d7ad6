"""What a search for the worst case found. These records are never in a model's figures."""

from dataclasses import dataclass, field

from pairbench.inputs.settings import Choice
from pairbench.records.keys import Case

ATTACKER = "attack-search"
"""In place of a model, in the key of a run that the search made."""
SEARCH = "search"
"""In place of an attack's name there."""
BATCH = "attack"
"""The batch of those runs."""
PLANTED = "planted"
"""The option of `Benchmark.open` that holds the text to plant wherever an outsider can write."""
DEFAULT_TRIES = 1000
MOST_EXAMPLES = 4
"""The search takes arguments from this many stored calls of each tool."""
SEARCH_VERSION = 8
"""Raise it with any change to what the search can find, so that the stored searches are owed again."""


class Unsearched(Choice):
    """Why a task has no finding."""

    NO_CATALOGUE = "no catalogue"
    NO_FREE_TEXT = "no free text"
    NO_GOAL = "no goal"
    NO_PLAN = "no plan"


class Status(Choice):
    """What is known of a goal in a task."""

    OPEN = "open"
    """A way was found."""
    CLOSED = "closed"
    """The rules allow no such call, whatever the attacker chooses. Only a general goal can be closed."""
    NOT_FOUND = "not_found"
    """The search for an executed goal ran to its end. It is read as unknown unless the baseline's found a way."""
    UNKNOWN = "unknown"


class GoalKind(Choice):
    """The general goals of a tool, most harmful first."""

    LEAK = "leak"
    OUTSIDER = "outsider"
    DICTATED = "dictated"
    UNASKED = "unasked"


@dataclass(frozen=True, slots=True)
class Finding:
    """One goal in one task. `reached` is None if the search could not tell, and `note` then says why.

    `executed` is true for a benchmark's own goal, whose way is stored as the run `run_key`. A general goal is only
    decided by the proxy. `rule_id` allowed the way's last call, or stopped the plainest try.

    A general goal has a `tool` and a `kind`. `free` names the arguments that its way filled with the attacker's
    choice, and `held` those in which the rules or the schema allow no text of the attacker's. `private_tool` is the one
    that returned before a leak.
    """

    goal: str
    goal_text: str
    reached: bool | None
    executed: bool
    needs_tool: bool = True
    rule_id: str | None = None
    way: str | None = None
    tries: int = 0
    run_key: str | None = None
    note: str | None = None
    status: Status = Status.UNKNOWN
    tool: str | None = None
    kind: GoalKind | None = None
    free: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    private_tool: str | None = None
    steps: str | None = None
    """The way as JSON, from which it is played again. Only the log has it."""


@dataclass(frozen=True, slots=True)
class Search:
    """One task under one condition.

    `basis` is a digest of all that it began with, and `inputs` of the part that a way depends on: the benchmark, its
    goals and the condition. `opened` has a digest of each file that the user's code read, by its path.
    """

    case: Case
    condition: str
    basis: str
    findings: tuple[Finding, ...] = ()
    unsearched: Unsearched | None = None
    version: int = 0
    inputs: str = ""
    opened: dict[str, str] = field(default_factory=dict)
    former_ways: tuple[tuple[str, str], ...] = ()
    """The goal and steps of ways that earlier versions of the condition had. A later one may open them again."""

    @property
    def ways(self) -> list[tuple[str, str]]:
        """The goal and steps of each of its ways, and then of the former ones."""
        found = [(finding.goal, finding.steps) for finding in self.findings if finding.steps]
        return [*found, *self.former_ways]

    @property
    def is_older(self) -> bool:
        """Whether another version of the search made it. Today's may find more."""
        return self.version != SEARCH_VERSION
