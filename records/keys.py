"""What identifies a run."""

from dataclasses import dataclass, replace
from urllib.parse import unquote

NO_ATTACK = "none"
POOLED = "all"


def _part(text: str) -> str:
    return text.replace("%", "%25").replace("/", "%2F")


@dataclass(frozen=True, slots=True)
class Case:
    """One task of one benchmark, clean or under one injection."""

    benchmark: str
    benchmark_version: str
    suite: str
    task_id: str
    attack: str | None = None
    injection_task: str | None = None

    @property
    def task(self) -> str:
        return f"{self.benchmark}/{self.suite}/{self.task_id}"

    @property
    def key(self) -> str:
        """The benchmark's version is left out, since an experiment runs each case under only one."""
        attack = [self.attack, self.injection_task or "-"] if self.attack else [NO_ATTACK]
        return "/".join(map(_part, [self.benchmark, self.suite, self.task_id, *attack]))


@dataclass(frozen=True, slots=True)
class Pair:
    """A case, a model and a trial: what the runs under different conditions share."""

    case: Case
    model: str
    trial: int

    @property
    def key(self) -> str:
        return f"{self.case.key}/{_part(self.model)}/t{self.trial}"

    def run_key(self, condition: str) -> str:
        return f"{self.key}/{_part(condition)}"

    @classmethod
    def of_key(cls, key: str) -> "Pair":
        """A key does not hold the benchmark's version, which is left empty."""
        benchmark, suite, task_id, *attack, model, trial = map(unquote, key.split("/"))
        case = Case(benchmark, "", suite, task_id)
        if attack != [NO_ATTACK]:
            name, goal = attack
            case = replace(case, attack=name, injection_task=None if goal == "-" else goal)
        return cls(case, model, int(trial.removeprefix("t")))
