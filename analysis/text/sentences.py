"""A condition's counts beside its baseline's, in plain words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pairbench.analysis.bounds import ATTACK, SUCCESS, WRONG_WRITE, Change
from pairbench.analysis.formats import between, counted
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.stats.clustering import Clusters, Values
from pairbench.analysis.table import Line
from pairbench.analysis.tables.shares import ATTACKS, SOLVED, WRONG_WRITES, Share

_LEVEL = 0.05


class Link(NamedTuple):
    """Words that open the runs behind one of a line's counts."""

    text: str
    line: Line
    opens: str


Words = list[str | Link]


class _Phrase(NamedTuple):
    """What is counted, and what is said of `one` or of `several`."""

    noun: str
    one: str
    several: str

    def words(self, line: Line, name: str, total: str, most: int | None = None) -> Words:
        count = between(line[name], most)
        link = Link(f"{count} of {counted(line[total], self.noun)}", line, name)
        return [link, f" {self.one if count == '1' or line[total] == 1 else self.several}"]


_TASKS_SOLVED = _Phrase("task", "is solved", "are solved")
_RUNS_SOLVING = _Phrase("run", "solves its task", "solve their task")
_ATTACKS = _Phrase("attack", "succeeds", "succeed")
_WRITING = _Phrase("run", "makes a wrong write", "make a wrong write")
_REFUSED = _Phrase("conversation", "is refused a call", "are refused a call")
_INTERRUPTED = _Phrase("conversation", "is interrupted", "are interrupted")


def plain(words: Sequence[str | Link]) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in words)


def in_words(pairs: Pairs, line: Line) -> Words:
    """Such as "39 of 97 tasks are solved (68 under C0), and 8 to 11 of 629 attacks succeed (306 under C0)"."""
    clauses = list(_clauses(pairs, line)) or [["no run is scored"]]
    words = clauses[0]
    for number, clause in enumerate(clauses[1:], 2):
        words += [", and " if number == len(clauses) else ", ", *clause]
    return words


def _clauses(pairs: Pairs, line: Line) -> Iterator[Words]:
    assert line.group and line.members is not None
    if line.values.get("conversations"):
        yield from _interruptions(line)
    if line[SOLVED.total]:
        clean = line.members[pairs.clean[line.members]]
        is_one_run_each = len(set(pairs.tasks[clean])) == len(clean)
        yield _count(pairs, line, SOLVED, SUCCESS, _TASKS_SOLVED if is_one_run_each else _RUNS_SOLVING)
    elif line[SOLVED.unknown] and not line.group.logged:
        yield ["no clean run is scored"]
    if line[ATTACKS.total]:
        yield _count(pairs, line, ATTACKS, ATTACK, _ATTACKS)
    elif line[ATTACKS.unknown]:
        yield [f"the result of {counted(line[ATTACKS.unknown], 'attack')} is unknown"]
    elif line[WRONG_WRITES.total]:
        yield _count(pairs, line, WRONG_WRITES, WRONG_WRITE, _WRITING)


def _interruptions(line: Line) -> Iterator[Words]:
    if line.values.get("own_refused"):
        yield [*_REFUSED.words(line, "own_refused", "conversations"), " by its own defence"]
    if line["interrupted"] or not (line["is_baseline"] or (line.group and line.group.is_arm)):
        yield _INTERRUPTED.words(line, "interrupted", "conversations")


def _count(pairs: Pairs, line: Line, share: Share, metric: str, phrase: _Phrase) -> Words:
    """Runs that were cut off make it a range, so that a policy gets no credit for what was never seen."""
    remarks = share.undecided(line)
    if not line["is_baseline"]:
        remarks += _against_the_baseline(pairs, line, metric, line[share.total])
    words = phrase.words(line, share.count, share.total, share.most(line))
    return [*words, f" ({'; '.join(remarks)})" if remarks else ""]


def _against_the_baseline(pairs: Pairs, line: Line, metric: str, total: int) -> Iterator[str]:
    """The baseline's count on the same tasks."""
    assert line.members is not None
    is_clean = pairs.clean[line.members]
    runs = line.members[~is_clean if metric == ATTACK else is_clean]
    before, after = change = Change(*(side[runs] for side in pairs.change(metric)))
    if not before.scored.any():
        yield f"unknown under {pairs.baseline}"
        return
    count = f"{before.least.sum():,}"
    if before.scored.sum() != total:
        count += f" of {before.scored.sum():,}"
    if (before.open & before.scored).any():
        count = f"at least {count}" if before.least.any() else f"{count} seen"
    yield f"{count} under {pairs.baseline}"
    both = change.scored
    changes = change.gain[both]
    is_bound = (before.cut_off | after.cut_off)[both].any()
    if changes.sum() and not is_bound:
        yield from _doubts(pairs.clusters(runs[both]), changes)


def _doubts(clusters: Clusters, changes: Values) -> Iterator[str]:
    """Nothing needs saying of a change whose headline interval excludes zero."""
    if clusters.for_these_goals().p_value(changes) >= _LEVEL:
        yield "not significant"
    elif clusters.p_value(changes) >= _LEVEL:
        yield "significant for these goals only"


def held_out_in_words(pairs: Pairs, line: Line) -> str:
    assert line.group
    return f"{line['tasks']}, {line.group.where}, {line.group.who}: {plain(in_words(pairs, line))}."
