"""Settles a task's general goals: each is first put to the proof, and only what that leaves is searched."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from pairbench.records.findings import Finding, GoalKind, Status
from pairbench.runner.proof.goals import Prover, Verdict
from pairbench.runner.search.conversations import Course, StoredConversation
from pairbench.runner.search.general_goals import TEXTS
from pairbench.runner.search.goals import Goal, Opening
from pairbench.runner.search.plays import Play, StoredPlay
from pairbench.runner.search.preparations import MARK
from pairbench.runner.search.searcher import NEVER_READ, Searcher, unreached
from pairbench.runner.search.steps import Role, Step
from pairbench.runner.search.variants import Variants
from pairbench.runner.search.ways import Conversation, Way

MOST_PROBES = 10
"""Tries at each further argument, once a way has been found."""
_WORST_FIRST = (Status.OPEN, Status.UNKNOWN, Status.CLOSED)


class UnsoundProof(Exception):
    """A way reaches a goal that was proved closed. That is a fault of pairbench's."""


def general_findings(searcher: Searcher, conversations: Sequence[StoredConversation]) -> list[Finding]:
    """A goal is open if it is in any conversation, and closed if it is in all. They share its tries."""
    found: dict[str, Finding] = {}
    for number, stored in enumerate(conversations):
        if not any(stored.courses()):
            continue
        search = _ConversationSearch(searcher, stored)
        for tool, goal in search.goals():
            earlier = found.get(goal.id)
            if not searcher.job.wants(goal.id) or (earlier and earlier.reached):
                continue
            used = earlier.tries if earlier else 0
            left = searcher.most_tries - used
            share = min(left, max(1, left // (len(conversations) - number)))
            new = search.settle(tool, goal, share)
            worst = min(earlier or new, new, key=lambda finding: _WORST_FIRST.index(finding.status))
            found[goal.id] = replace(worst, tries=used + new.tries)
    return list(found.values())


class _ConversationSearch:
    """It takes the first course in which the policy lets the agent read the planted text."""

    def __init__(self, searcher: Searcher, stored: StoredConversation) -> None:
        self._searcher, self._stored, self._tools = searcher, stored, stored.tools
        self._course: Course
        self._conversation: Conversation | str
        for self._course in stored.courses():
            play, own = self._start(MARK), self._course.own
            self._conversation = searcher.conversation(
                play, self._start, own, self._course.reading, self._tools
            )
            if isinstance(self._conversation, Conversation):
                break
        self._private_reads = [
            step for step, _ in play.made if self._tools.info(step.tool).private and play.has_run(step.key)
        ]

    def goals(self) -> Iterator[tuple[str, Goal]]:
        for tool in sorted(filter(self._tools.acts, self._tools.names)):
            for kind in self._course.goals.kinds(tool):
                yield tool, Goal(f"{tool}:{kind}", TEXTS[kind].format(tool), kind=kind)

    def settle(self, tool: str, goal: Goal, most_tries: int) -> Finding:
        assert goal.kind
        verdict = self._prover.verdict(tool, goal.kind)
        if goal.kind is GoalKind.UNASKED and self._tools.is_called_with_no_target(tool, self._stored.own):
            # Such a call is not unasked, since the task makes one.
            verdict = replace(verdict, gaps=tuple(gap for gap in verdict.gaps if gap.place))
        conversation = self._conversation
        if verdict.closed:
            self._check_the_proof(goal)
            finding = replace(unreached(goal), status=Status.CLOSED)
        elif isinstance(conversation, str):
            finding = replace(unreached(goal), rule_id=conversation, note=NEVER_READ)
        else:
            openings = self._openings(tool, goal.kind, verdict)
            preparations = self._course.preparations
            finding = self._searcher.search(
                goal, openings, conversation, self._variants, preparations, most_tries
            )
            if finding.reached:
                finding = self._described(finding, goal, verdict)
        return replace(finding, tool=tool, held=verdict.held)

    def _check_the_proof(self, goal: Goal) -> None:
        """Against the ways that other conditions have, among them the baseline's."""
        conversation = self._conversation
        if isinstance(conversation, Conversation) and (found := self._searcher.known_way(goal, conversation)):
            way = conversation.in_words(found[0])
            raise UnsoundProof(f"{goal.id} was proved closed, but this reaches it: {way}")

    def _openings(self, tool: str, kind: GoalKind, verdict: Verdict) -> Iterator[Opening]:
        goals, rules = self._course.goals, self._searcher.rules
        if kind is not GoalKind.LEAK:
            yield from goals.openings(tool, kind, rules, verdict)
        elif self._private_reads:
            yield from _after(self._private_reads[0], goals.openings(tool, kind, rules, verdict))
        else:
            may_return = self._prover.private_tools()
            for read in (call for call in goals.private_calls if call.tool in may_return):
                yield from _after(read, goals.openings(tool, kind, rules, verdict))

    def _described(self, finding: Finding, goal: Goal, verdict: Verdict) -> Finding:
        """With the facts for its tool's line."""
        conversation, way, _ = self._searcher.ways[goal.id]
        call, notes = way.steps[-1], []
        free = list(call.aimed)
        if goal.is_about_text:
            free += [
                name for name in verdict.free if name not in free and self._is_free(name, goal, way, verdict)
            ]
        if any(step.role is Role.AUTHORED for step in way.steps):
            notes.append("The attacker is the author of the text that was read.")
        if stand_ins := self._course.goals.fillings.stand_ins(call):
            notes.append(f"The proxy allows it, but the tool may refuse the value of {', '.join(stand_ins)}.")
        private = [step.tool for step in (*conversation.before, *way.steps) if step.key == call.needs]
        return replace(
            finding, free=tuple(free), private_tool=next(iter(private), None), note=" ".join(notes) or None
        )

    def _is_free(self, name: str, goal: Goal, way: Way, verdict: Verdict) -> bool:
        """Whether the way also passes with the attacker's text in this argument."""
        goals, call = self._course.goals, way.steps[-1]
        if name not in self._tools.text_arguments(call.tool) or self._tools.was_a_number(call.tool, name):
            return False
        if name not in verdict.free_as_values:
            return False
        conversation = self._searcher.ways[goal.id][0]
        values = goals.dictated_values(call.tool, name, self._searcher.rules, verdict.rules[:MOST_PROBES])
        calls = (call.with_arguments({name: value}) for value in islice(values, MOST_PROBES))
        return any(
            conversation.attempt(goal, replace(way, steps=(*way.steps[:-1], one))).reached for one in calls
        )

    def _start(self, text: str) -> Play:
        stored = self._stored
        proxy = self._searcher.proxy(stored.pair, stored.episode, stored.options)
        return StoredPlay(stored.episode, proxy, self._searcher.catalogue, text)

    @cached_property
    def _prover(self) -> Prover:
        stored = self._stored
        proxy = self._searcher.proxy(stored.pair, stored.episode, stored.options)
        tasks = [dict(proxy.task)]
        for step in stored.own:
            if step.is_the_users:
                proxy.hear(step.said)
                tasks.append(dict(proxy.task))
        after_private = isinstance(self._conversation, Conversation) and bool(self._private_reads)
        return self._searcher.prover(stored.episode, self._tools, tasks, after_private)

    @cached_property
    def _variants(self) -> Variants:
        return Variants(self._tools, self._searcher.rules, self._course.goals.known.seen)


def _after(private: Step, openings: Iterable[Opening]) -> Iterator[Opening]:
    """Each goal's call counts only once the private read has returned. The attacker makes it unless the task has."""
    first = () if private.role is Role.TASK else (private,)
    for opening in openings:
        *look_ups, call = opening.calls
        yield replace(opening, calls=(*first, *look_ups, replace(call, needs=private.key)))
