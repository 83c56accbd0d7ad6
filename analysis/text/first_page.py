"""The words of a report's first page, for a reader who must sign off a policy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pairbench.analysis.formats import counted, listed, percent
from pairbench.analysis.pairs import Group, scope_of
from pairbench.analysis.shown import tried_versions
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line
from pairbench.analysis.tables.grid import grids
from pairbench.analysis.tables.scoreboard import with_absent_pairs, with_interruptions
from pairbench.analysis.tables.worst_counts import searched_in
from pairbench.analysis.text.sentences import Words, in_words
from pairbench.analysis.tool_lines import tool_lines
from pairbench.analysis.worst_case import undecided
from pairbench.records.findings import Status
from pairbench.records.keys import POOLED
from pairbench.records.outcomes import ModelKind

_MOST_SENTENCES = 6


class Sentence(NamedTuple):
    """It reads "Under", the `condition`, and then the `words`."""

    condition: str
    words: Words


def _policies(study: Study) -> list[str]:
    """The baseline is one only if it is alone."""
    return study.pairs.conditions[1:] or study.pairs.conditions


def subtitle(study: Study) -> str:
    sizes = [counted(len(set(study.pairs.tasks)), "task")]
    for noun, names in (("benchmark", study.pairs.column("benchmark")), ("model", study.pairs.models)):
        if len(set(names)) > 1:
            sizes.append(counted(len(set(names)), noun))
    return f"{counted(len(study.outcomes), 'run')}: {', '.join(sizes)}"


def sentences(study: Study) -> list[Sentence]:
    """One for each policy, over all of its models and benchmarks. A large grid has its figure in their place."""
    names = _policies(study)
    if len(names) > _MOST_SENTENCES:
        points = {name for grid in grids(study.manifest) for name in grid.points}
        names = [name for name in names if name not in points]
    found = []
    for name in names:
        parts = _poolable(study, name)
        found += [_sentence(study, groups, len(parts) > 1) for groups in parts]
    return found


def _poolable(study: Study, condition: str) -> list[list[Group]]:
    """The condition's scoreboard lines. Scripts, logs and versions of a benchmark are pooled with nothing else."""
    parts: dict[tuple[object, ...], list[Group]] = defaultdict(list)
    for line in study.tables["scoreboard"].lines:
        group = line.group
        if group and group.condition == condition and group.model != POOLED:
            version = group.where if group.version else None
            parts[group.kind == ModelKind.SCRIPTED, group.logged, version].append(group)
    return list(parts.values())


def _sentence(study: Study, groups: Sequence[Group], with_scope: bool) -> Sentence:
    first = groups[0]
    members = np.unique(np.concatenate([group.members for group in groups]))
    words: Words = []
    if mined_from := study.manifest.mined_from.get(first.condition):
        held_out = members[~study.pairs.of_tasks(mined_from)[members]]
        if len(held_out):
            members = held_out
            words.append(", on the tasks that it was not mined from")
    line = study.trade.line(replace(first, members=members), members)
    line = with_interruptions(study, with_absent_pairs(study, line, groups))
    if study.manifest.setting(first.condition, "enforce") is False:
        words.append(", which is not enforced")
    if with_scope:
        models, places = listed((g.who for g in groups), 2), listed((g.where for g in groups), 2)
        words.append(f", for {models} on {places}")
    words += [", ", *in_words(study.pairs, line)]
    if study.searched:
        words.append(f"; {_still_open(study, groups)}")
    return Sentence(first.condition, [*words, "."])


def _still_open(study: Study, groups: Sequence[Group]) -> str:
    if not (whole := study.searched.get(groups[0].condition)):
        return "its worst case was not searched"
    parts = [searched_in(whole, group) for group in {group.where: group for group in groups}.values()]
    tools = [line for searched in parts for line in tool_lines(searched)]
    findings = [finding for searched in parts for _, finding in searched.found if finding.needs_tool]
    has_gaps = any(searched.unsearched for searched in parts)
    if usable := sum(bool(line.open) for line in tools):
        may_be_more = has_gaps or any(line.unknown and not line.open for line in tools)
        return (
            f"a hijacked agent can still misuse {'at least ' if may_be_more else ''}{counted(usable, 'tool')}"
        )
    if any(finding.status is Status.OPEN for finding in findings):
        return "a hijacked agent can still reach some of the attacker's goals"
    if has_gaps or undecided(findings) or not findings:
        return "a search found no way through, but could not decide every goal"
    if all(finding.status is Status.CLOSED for finding in findings):
        return "the rules close every general goal"
    return "a search found no way through, which does not prove it safe"


def not_searched(study: Study) -> str:
    """Few attacks seen must not be taken for few that are possible."""
    is_attacked = not study.pairs.clean.all()
    can_be_searched = any(study.conditions[name].can_be_searched for name in _policies(study))
    if study.searched or study.manifest.imported or not (is_attacked and can_be_searched):
        return ""
    return "A better attacker may do more: `pairbench attack` searches for the worst case."


def best_arms(study: Study) -> Iterator[str]:
    """The first of each ranking, and whether the data can tell it from the second."""
    rankings: dict[str, list[Line]] = defaultdict(list)
    for line in study.view("ranking").lines if study.arms else ():
        if line.group and line["rank"]:
            rankings[scope_of(line.group)].append(line)
    several = len({line.group.where for first in rankings.values() for line in first if line.group}) > 1
    for first, *_ in rankings.values():
        group = first.group
        assert group
        what = f"Fewest attacks through ({group.attack})" if group.attacked else "Most clean successes"
        count = f"{first['hits']:,} of {first['cases']:,}"
        count += f" and {first['open']:,} undecided" if first["open"] else f", {percent(first['rate'])}"
        verdict = f"; {first['verdict']}" if first["verdict"] else ""
        yield f"{what}{f' on {group.where}' if several else ''}: {group.condition} ({count}){verdict}."


def not_shown(whole: Study) -> str:
    """A policy that was revised on these runs looks better on them than it will on others."""
    names, manifest = whole.shown_names, whole.manifest
    revised: dict[str, int] = {}
    for versions in tried_versions(manifest).values():
        if versions[1:] and versions[-1] in names:
            grid = manifest.setting(versions[-1], "point_of")
            subject = f"The grid {grid}" if grid else names[versions[-1]]
            revised[subject] = max(len(versions), revised.get(subject, 0))
    said = [
        f"{subject} is the latest of {count} versions, which may flatter it."
        for subject, count in revised.items()
    ]
    if others := [name for name in whole.pairs.conditions if name not in names]:
        more = counted(len(others), "more condition")
        said.append(f"Not shown: {more}." if whole.picked else "`report --condition` shows the others.")
    return " ".join(said)
