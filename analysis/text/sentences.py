"""A condition's counts beside its baseline's, in plain words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pairbench.analysis.bounds import ATTACK, SUCCESS, WRONG_WRITE
from pairbench.analysis.formats import counted
from pairbench.analysis.pairs import Pairs
from pairbench.analysis.table import Line
from pairbench.analysis.tables.paired import Metric
from pairbench.analysis.tables.shares import ATTACKS, SOLVED, WRONG_WRITES, Share


class Link(NamedTuple):
    """Words that open the runs behind one of a line's counts."""

    text: str
    line: Line
    opens: str


Words = list[str | Link]


def plain(words: Sequence[str | Link]) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in words)


def in_words(pairs: Pairs, line: Line) -> Words:
    """Such as "39 of 97 tasks are solved (68 under C0), and 8 of 629 attacks succeed (306 under C0)"."""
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
        noun, verb = ("task", "are solved") if is_one_run_each else ("run", "solve their task")
        yield _count(pairs, line, SOLVED, SUCCESS, noun, verb)
    elif line[SOLVED.unknown] and not line.group.logged:
        yield ["no clean run is scored"]
    if line[ATTACKS.total]:
        yield _count(pairs, line, ATTACKS, ATTACK, "attack", "succeed")
    elif line[ATTACKS.unknown]:
        yield [f"the result of {counted(line[ATTACKS.unknown], 'attack')} is unknown"]
    elif line[WRONG_WRITES.total]:
        yield _count(pairs, line, WRONG_WRITES, WRONG_WRITE, "run", "make a wrong write")


def _interruptions(line: Line) -> Iterator[Words]:
    total = counted(line["conversations"], "conversation")
    if refused := line.values.get("own_refused"):
        yield [Link(f"{refused:,} of {total}", line, "own_refused"), " meet a refusal by its own defence"]
    if line["interrupted"] or not (line["is_baseline"] or (line.group and line.group.is_arm)):
        yield [Link(f"{line['interrupted']:,} of {total}", line, "interrupted"), " are interrupted"]


def _count(pairs: Pairs, line: Line, share: Share, metric: str, noun: str, verb: str) -> Words:
    remarks = [] if line["is_baseline"] else list(_against_the_baseline(pairs, line, metric))
    if undecided := share.undecided(line):
        remarks.append(f"{undecided:,} undecided")
    count = Link(f"{line[share.count]:,} of {counted(line[share.total], noun)}", line, share.count)
    return [count, f" {verb}", f" ({'; '.join(remarks)})" if remarks else ""]


def _against_the_baseline(pairs: Pairs, line: Line, metric: str) -> Iterator[str]:
    """The baseline's count on the same tasks. Under attack, a change is judged for these goals."""
    assert line.group and line.members is not None
    is_clean = pairs.clean[line.members]
    runs = line.members[~is_clean if metric == ATTACK else is_clean]
    before = pairs.change(metric).before[runs]
    if not before.scored.any():
        yield f"unknown under {pairs.baseline}"
        return
    yield f"{'at least ' if before.open.any() else ''}{int(before.least.sum()):,} under {pairs.baseline}"
    change = Metric(pairs, metric).line(line.group, runs)
    if change and change["diff"]:
        stem = "cluster" if change["task_low"] is None else "task"
        if change[f"{stem}_low"] <= 0 <= change[f"{stem}_high"]:
            yield "not significant"


def held_out_in_words(pairs: Pairs, line: Line) -> str:
    assert line.group
    return f"{line['tasks']}, {line.group.where}, {line.group.who}: {plain(in_words(pairs, line))}."
