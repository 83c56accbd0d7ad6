"""The answer in one table: a line for each condition, under each benchmark, model and attack."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pairbench.analysis.bounds import SUCCESS
from pairbench.analysis.paired_runs import PairedRuns
from pairbench.analysis.pairs import Group, Level, scope_of
from pairbench.analysis.table import Line, Table
from pairbench.analysis.tables.interruptions import interruption_line
from pairbench.analysis.tables.measures import columns, explanation
from pairbench.records.keys import NO_ATTACK


def scoreboard(runs: PairedRuns, weighed: Sequence[Line], success: Table, pool: bool) -> Table:
    """Each model has its own lines. With `pool`, those of a benchmark's models together come first."""
    pairs = runs.pairs
    paired = {line.group.scope: line for line in success.lines if line.group}
    lines = []
    for line in weighed:
        group = line.group
        if not group or not (group.level is Level.MODEL or (pool and not pairs.of_one_model(group))):
            continue
        line = with_absent_pairs(runs, replace(line, group=replace(group, repeats=False)), [group])
        line = with_interruptions(runs, line)
        clean = paired.get(replace(group, attack=NO_ATTACK).scope)
        if clean and clean.group and clean.group.who == group.who:
            line = line.plus(margin=clean["margin"], verdict=clean["verdict"])
        lines.append(line)
    return Table("scoreboard", "Scoreboard", explanation(lines), lines, columns(lines), "condition")


def by_scope(lines: Iterable[Line]) -> dict[str, list[Line]]:
    """The lines of each benchmark, model and attack, under a heading."""
    found: dict[str, list[Line]] = {}
    for line in lines:
        assert line.group
        found.setdefault(scope_of(line.group), []).append(line)
    return {_with_clean(scope, its): its for scope, its in found.items()}


def _with_clean(scope: str, lines: Sequence[Line]) -> str:
    """A scoreboard's line has an attack's runs, and the clean runs too."""
    group = lines[0].group
    if group and group.attacked and any(line.values.get("clean_runs") for line in lines):
        return f"{scope.removesuffix(f'under {group.attack}')}clean and under {group.attack}"
    return scope


def with_absent_pairs(runs: PairedRuns, line: Line, groups: Sequence[Group]) -> Line:
    """Planned pairs of these groups that lack a result are in none of the line's figures, and count as unknown."""
    planned = runs.planned
    if planned is runs.pairs:
        return line
    clean_scopes = {replace(group, attack=NO_ATTACK).scope for group in groups}
    scopes = clean_scopes | {group.scope for group in groups}
    was_solved = planned.change(SUCCESS).before.most
    more = dict.fromkeys(("solved_unknown", "kept_unknown", "attacked_solved_unknown", "attacks_unknown"), 0)
    for group in planned.groups:
        if group.scope not in scopes:
            continue
        absent = group.members[runs.absent[group.members]]
        if group.attacked:
            more["attacked_solved_unknown"] += len(absent)
            more["attacks_unknown"] += len(absent)
        else:
            more["solved_unknown"] += len(absent)
            more["kept_unknown"] += int(was_solved[absent].sum())
    if line["judged_runs"] is not None:
        more["wrong_unknown"] = more["solved_unknown"]
    return line.plus(**{name: line[name] + count for name, count in more.items()})


def with_interruptions(runs: PairedRuns, line: Line) -> Line:
    """For logs. Clean and attacked conversations are not pooled: these are the clean ones, if there are any."""
    group, pairs = line.group, runs.pairs
    assert group
    if not group.logged:
        return line
    first = pairs.clean if line["clean_runs"] else ~pairs.clean
    counted = replace(group, members=group.members[first[group.members]])
    met = interruption_line(pairs, counted)
    hits = met.masks["interrupted"]
    assert hits is not None
    line = replace(line.plus(**met.values), masks={**line.masks, "interrupted": hits & first})
    if not runs.refused_calls.any():
        return line
    refused = runs.refused_calls > 0
    line = line.plus(own_refused=int(refused[counted.members].sum()))
    line = replace(line, masks={**line.masks, "own_refused": refused & first})
    if len(rest := group.members[~first[group.members]]):
        return line.plus(own_refused_attacked=int(refused[rest].sum()), attacked_conversations=len(rest))
    return line
