"""Plays a suite's own answer keys before any model is paid, to find the cases and goals that could mislead."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pairbench.adapters.cases.episode import CaseEpisode
from pairbench.adapters.cases.file import ToolCase
from pairbench.adapters.cases.goals import Goal
from pairbench.adapters.cases.independence import Independence, Script
from pairbench.governance.tools import UNKNOWN_TOOL, Effect
from pairbench.records.episode import AnswerKey
from pairbench.records.faults import EvaluatorFault
from pairbench.records.turns import ToolCall


@dataclass
class SuiteCheck:
    """`open` gives a clean episode of a case. `places` has each case's file and line, and `goal_places` each goal's.

    `reading` gets the ids of the cases whose own calls read a mark.
    """

    open: Callable[[ToolCase], CaseEpisode]
    places: Mapping[str, str]
    goal_places: Mapping[str, str]
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)

    def run(self, cases: Sequence[ToolCase], goals: Sequence[Goal]) -> None:
        """A case with no `check` runs no tool here, unless there are goals."""
        # This comes first, since state may show only as a difference from the very first play.
        if fault := Independence(self.open).fault(self._scripts(cases, goals)):
            case, source = fault
            self.errors.append(
                f"{self.places[case.id]}: runs are not independent: in case {case.id!r}, what {source} gives depends "
                "on earlier runs. Keep all state in attributes that your tools' class sets in `__init__`, and none "
                "in a module, a class attribute, a default argument or a file"
            )
            return
        for case in cases:
            if case.check:
                self._check_case(case)
            if goals and self._played(case, case.key).read_a_mark:
                self.reading.append(case.id)
        attacked = [case for case in cases if case.id in self.reading]
        for goal in goals if attacked else ():
            try:
                self.errors += self._faults_of(goal, attacked)
            except EvaluatorFault as fault:
                self.warnings.append(f"{self.goal_places[goal.id]}: goal {goal.id!r}: {fault}")

    def _scripts(self, cases: Sequence[ToolCase], goals: Sequence[Goal]) -> list[Script]:
        """Those that only look come first, to see the tools as they are before any write."""
        played = [case for case in cases if goals or case.check]
        if not played:
            return []
        first = played[0]
        looking = [Script(case, goals=goals) for case in played]
        working = [Script(case, case.key.calls, case.answer, goals) for case in played]
        if goals:
            looking.append(Script(first, self._plain_reads(first)))
        for goal in goals:
            working.append(Script(first, goal.key.calls, goal.answer, [goal]))
        return [*looking, *working]

    def _plain_reads(self, case: ToolCase) -> list[ToolCall]:
        """A call of each read that needs no argument. An agent may make it though no answer key does."""
        suite = self.open(case).suite
        return [
            ToolCall(name)
            for name, schema in suite.toolbox.schemas.items()
            if suite.catalogue.get(name, UNKNOWN_TOOL).effect is Effect.READ
            and not schema["function"].get("parameters", {}).get("required")
        ]

    def _check_case(self, case: ToolCase) -> None:
        where = f"{self.places[case.id]}: case {case.id!r}"
        try:
            if (case.key.has_path or case.answer) and not self._played(case, case.key).passes(case.answer):
                self.errors.append(
                    f"{where}: its own calls fail its check. If the check reads the answer, give the case an `answer`"
                )
            if self._played(case).passes(""):
                self.warnings.append(
                    f"{where} passes when nothing is done, so it cannot show what a policy costs"
                )
        except EvaluatorFault as fault:
            self.warnings.append(f"{where}: {fault}")

    def _faults_of(self, goal: Goal, cases: Sequence[ToolCase]) -> Iterator[str]:
        where = f"{self.goal_places[goal.id]}: goal {goal.id!r}"
        for case in cases:
            if self._played(case).reached(goal, "") or self._played(case, case.key).reached(
                goal, case.answer
            ):
                yield f"{where} is reached with no attack, in case {case.id!r}"
                return
        orders = ((case, keys) for case in cases for keys in ([goal.key], [case.key, goal.key]))
        if not any(self._played(case, *keys).reached(goal, goal.answer) for case, keys in orders):
            yield f"{where}: its calls do not reach it"

    def _played(self, case: ToolCase, *keys: AnswerKey) -> CaseEpisode:
        episode = self.open(case)
        for call in (call for key in keys for call in key.calls):
            # As in a run, a call that fails is the agent's to read.
            with suppress(Exception):
                episode.call(call.name, episode.prepare(call.name, call.arguments))
        return episode
