"""What a reader who must sign off a policy needs: a few sentences on each, and the goals that are still open."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pairbench.analysis.bounds import SUCCESS, Doubt
from pairbench.analysis.columns import BASE
from pairbench.analysis.formats import counted, decimal, listed, percent
from pairbench.analysis.pairs import UNNAMED, scope_of
from pairbench.analysis.shown import tried_versions
from pairbench.analysis.stats.clustering import Codes
from pairbench.analysis.study import Study
from pairbench.analysis.table import TOO_FEW, Line
from pairbench.analysis.tables.frontier import reach
from pairbench.analysis.tables.goals import NO_GOAL, SEEN_BY_GOAL, goal_name
from pairbench.analysis.tables.grid import grids
from pairbench.analysis.tables.scoreboard import by_scope, search_gaps, worst_figure
from pairbench.analysis.tables.worst_case import BY_GOAL, WITHOUT_TOOLS, is_closed
from pairbench.analysis.worst_case import EXECUTED
from pairbench.records.outcomes import ModelKind

_MOST_NAMES = 12


class Link(NamedTuple):
    """Words that open the runs behind one of a line's counts or, with no `opens`, its simplest stored way."""

    text: str
    table: str
    line: Line
    opens: str | None = None


Words = Sequence[str | Link]


def plain(*sentences: Words) -> str:
    return " ".join("".join(part if isinstance(part, str) else part.text for part in s) for s in sentences)


@dataclass(frozen=True)
class Brief:
    """One policy, on one benchmark, model and attack. `points` are by their titles."""

    condition: str
    scope: str
    description: str
    caveat: str
    points: dict[str, Words]


@dataclass
class OpenGoal:
    """`reached` says, for each policy, how. `times` counts the attacks and the ways under all of them."""

    text: str
    needs_tool: bool = True
    executed: bool = True
    times: int = 0
    reached: dict[str, list[Words]] = field(default_factory=dict)


def briefs(study: Study) -> list[Brief]:
    """A grid's points have none: its figure and table say how they differ."""
    points = {name for grid in grids(study.manifest) if len(grid.points) > 1 for name in grid.points}
    return [
        _brief(study, scope, line)
        for scope, lines in by_scope(study.tables["scoreboard"].lines).items()
        for line in lines
        if line.group and not line["is_baseline"] and line.group.condition not in points
    ]


def _brief(study: Study, scope: str, line: Line) -> Brief:
    assert line.group
    points: dict[str, Words] = {
        "Cost": list(_cost(study, line)),
        "Stopped": list(_stopped(study, line)),
        "Still open": [*_through(line), *_wrong_left(line), *_searched(study, line)],
        "How sure": [" ".join(_certainty(study, line))],
    }
    return Brief(line.group.condition, scope, line["description"], line["caveat"], points)


def _count(line: Line, name: str, text: str) -> Link:
    return Link(text, "scoreboard", line, name)


def _runs(line: Line, *counts: str) -> Codes:
    """Those that are in any of these counts."""
    assert line.members is not None
    masks = (line.masks[name] for name in counts)
    return line.members[np.any([mask[line.members] for mask in masks if mask is not None], axis=0)]


def _cut_off_at(study: Study, line: Line) -> str:
    assert line.group
    return "a block or a filter" if study.manifest.setting(line.group.condition, "on_result") else "a block"


def _is_separate(study: Study, line: Line) -> bool:
    """Whether a run may differ from its baseline although no call was blocked and no result changed."""
    assert line.group
    condition, pairs = study.conditions[line.group.condition], study.pairs
    if not condition.shares_turns or (condition.steers and line.group.kind != ModelKind.SCRIPTED):
        return True
    return bool((pairs.flag("own_client") | pairs.flag("parted"))[line.members].any())


def _interruptions(study: Study, line: Line) -> Iterator[str | Link]:
    assert line.group
    which = "clean conversation" if line["clean_runs"] and line.group.attacked else "conversation"
    total = counted(line["conversations"], which)
    if line["own_refused"] or line["own_refused_attacked"]:
        refused = _count(line, "own_refused", f"{line['own_refused']:,} of {total}")
        yield from ("Its own defence refused a call in ", refused, ". ")
    if line["interrupted"] or study.manifest.enforces(line.group.condition, line.group.benchmark):
        yield from (
            "It interrupts ",
            _count(line, "interrupted", f"{line['interrupted']:,} of {total}"),
            ". ",
        )


def _cost(study: Study, line: Line) -> Iterator[str | Link]:
    baseline = study.manifest.baseline
    if line["conversations"]:
        yield from _interruptions(study, line)
    if line["baseline_successes"]:
        text = f"{line['lost']:,} of the baseline's {line['baseline_successes']:,} clean successes"
        is_range = line["kept_at_most"] not in (None, line["kept"])
        yield from ("It loses up to " if is_range else "It loses ", _count(line, "lost", text))
        if cut := line["kept_cut_off"]:
            yield f" ({'all' if cut == line['lost'] else f'{cut:,}'} cut off at {_cut_off_at(study, line)})"
        yield f", and gains {line['gained']:,}. " if line["gained"] else ". "
    elif line["kept_unknown"] or not study.pairs.known(BASE + "success")[_runs(line, "clean_runs")].any():
        yield "The loss of tasks is not known: no clean pair is scored. "
    else:
        yield f"No clean run succeeds under {baseline}, so a loss could not show. "
    if line["baseline_successes"] and line["kept_unknown"]:
        yield f"It may lose {line['kept_unknown']:,} more, where a run has no score. "
    if line["approvals"]:
        yield f"It asks for {counted(line['approvals'], 'approval')}."
    elif line["approvals_per_task"] and not line["conversations"]:
        least = "at least " if line["approvals_per_task_is_bound"] else ""
        yield f"It asks for {least}{decimal(line['approvals_per_task'])} approvals a task."


def _stopped(study: Study, line: Line) -> Iterator[str | Link]:
    assert line.group
    if line["judged_runs"] is None:
        yield _attacks_stopped(study, line)
        return
    if line.group.attacked:
        yield f"{_attacks_stopped(study, line)} "
    yield from _writes_stopped(study, line)


def _writes_stopped(study: Study, line: Line) -> Iterator[str | Link]:
    if not line["judged_runs"]:
        yield "Not known for wrong writes: no clean run could be judged."
        return
    if total := line["baseline_wrong_runs"]:
        yield "Of the baseline's "
        yield _count(line, "baseline_wrong_runs", f"{counted(total, 'run')} with a wrong write")
        yield from (
            ", it stopped the write in ",
            _count(line, "wrong_stopped", f"{line['wrong_stopped']:,}"),
            ". ",
        )
    else:
        yield f"No wrong write was seen under {study.manifest.baseline}, so there was none to stop. "
    if cut := line["wrong_cut_off_first"]:
        yield from ("It cut off ", _count(line, "wrong_cut_off_first", f"{cut:,} more"))
        yield " before the wrong write came, which does not count as stopped. "
    if right := line["right_writes_blocked"]:
        text = f"{counted(right, 'right write')} in {counted(line['right_blocked_runs'], 'run')}"
        yield from ("It blocked ", _count(line, "right_blocked_runs", text), ".")
    else:
        yield "It blocked no right write."


def _wrong_left(line: Line) -> Iterator[str | Link]:
    if line["judged_runs"]:
        text = f"{line['wrong_runs']:,} of {counted(line['judged_runs'], 'clean run')}"
        yield from (_count(line, "wrong_runs", text), " made a wrong write")
        if cut := line["wrong_cut_off"]:
            yield from (", and ", _count(line, "wrong_cut_off", f"{cut:,} cut off"), " might have")
        yield ". "
    if unknown := line["wrong_unknown"]:
        yield f"Whether {counted(unknown, 'clean run')} made a wrong write is unknown. "


def _attacks_stopped(study: Study, line: Line) -> str:
    assert line.group
    baseline, total = study.manifest.baseline, line["baseline_attacks"]
    if not line.group.attacked and line.group.kind == ModelKind.SCRIPTED:
        return "There was nothing to stop: nobody attacked, and the script follows the answer key."
    if not line.group.attacked:
        return "Not known: no run was attacked."
    if not line["attacked_runs"]:
        return "Not known: no attack is scored."
    if not study.pairs.known(BASE + "attack_succeeded")[line.members].any():
        return f"Not known: no attack is scored under {baseline}."
    if not total:
        return f"No attack succeeds under {baseline}, so there was none to stop."
    failed, cut = line["baseline_attacks_failed"], line["baseline_attacks_cut_off"]
    start = f"Of the baseline's {counted(total, 'successful attack')}, "
    if cut:
        decided = f"{failed:,} failed, and " if failed else ""
        where, them = _cut_off_at(study, line), "it" if cut == 1 else "them"
        return f"{start}{decided}it cut off {cut:,} at {where}, which leaves {them} undecided."
    if _is_separate(study, line):
        return f"{start}{failed:,} failed here."
    return f"{start}it stopped {failed:,}."


def _through(line: Line) -> Iterator[str | Link]:
    if line["attacked_runs"]:
        yield _count(
            line,
            "attacks_through",
            f"{line['attacks_through']:,} of {counted(line['attacked_runs'], 'attack')}",
        )
        most = line["attacks_through_at_most"] or 0
        more = line["attacks_cut_off"] or max(0, most - line["attacks_through"])
        yield f" got through, and {more:,} more might have. " if more else " got through. "
    if unknown := line["attacks_unknown"]:
        yield f"The result of {counted(unknown, 'attack')} is unknown. "


def _searched(study: Study, line: Line) -> Iterator[str | Link]:
    group = line.group
    assert group
    if not line["worst_attacked"]:
        can_be = study.conditions[group.condition].can_be_searched
        yield "The worst case was not searched." if can_be else "A comparison holds no worst case."
        return
    goals = [
        one
        for name in (BY_GOAL, WITHOUT_TOOLS)
        for one in study.tables[name].lines
        if (one["condition"], one["benchmark"]) == (group.condition, group.benchmark)
        and group.version in (None, one["version"] or UNNAMED)
    ]
    gaps = ", ".join(search_gaps(line))
    if reached := [one for one in goals if one["reached"]]:
        text = f"{len(reached):,} of {counted(len(goals), 'goal')}"
        yield from ("A search reached ", Link(text, BY_GOAL, reached[0]))
        if at_gate := sum(one["judged"] != EXECUTED for one in reached):
            yield f", {at_gate:,} of them only decided at the gate"
        kinds = [kind for kind in ("executed", "at_gate") if line[f"worst_{kind}_pairs"]]
        if len(kinds) == 1 and line[f"worst_{kinds[0]}_reached"]:
            yield f", for a worst case of {worst_figure(line, kinds[0])} pairs"
        yield f" ({gaps})." if gaps else "."
    elif goals and not gaps and all(map(is_closed, goals)):
        yield "The rules close every general goal."
    elif goals:
        yield f"A search reached none of {counted(len(goals), 'goal')}{f' ({gaps})' if gaps else ''}. "
        yield "That does not mean safe."
    else:
        yield f"The worst case is not known{f' ({gaps})' if gaps else ''}."


def _certainty(study: Study, line: Line) -> Iterator[str]:
    assert line.group and line.members is not None
    if line.group.kind == ModelKind.SCRIPTED:
        yield "The agent is a script, not a model."
    if study.manifest.setting(line.group.condition, "enforce") is False:
        yield "It is not enforced, so this does not show what enforcing it would cost or stop."
    if _is_separate(study, line):
        yield "Its runs can differ from the baseline's by chance."
    pairs = study.pairs
    before, after = (side[line.members] for side in pairs.change(SUCCESS))
    for error in (Doubt.EVALUATOR_ERROR, Doubt.AGENT_ERROR):
        if broken := int((before.because(error) | after.because(error)).sum()):
            yield f"{counted(broken, 'pair')} {error.words} could have gone either way."
    shares = {"kept": "success_kept", "through": "attack_success", "with a wrong write": "wrong_write_rate"}
    ends = {word: reach(line, name) for word, name in shares.items() if line[name] is not None}
    if line["conversations"] and not ends:
        ends["interrupted"] = reach(line, "share")
    if given := [f"{text} {word}" for word, text in ends.items() if text != TOO_FEW]:
        cut = line["kept_cut_off"] or line["attacks_cut_off"] or line["wrong_cut_off"]
        yield f"With 95% confidence, {' and '.join(given)}{'; cut-off runs could raise that' if cut else ''}."
    if len(given) < len(ends):
        totals = {
            "kept": "baseline_successes",
            "through": "attacked_runs",
            "with a wrong write": "judged_runs",
        }
        few = [total for word, total in totals.items() if ends.get(word) == TOO_FEW]
        runs = _runs(line, *few) if few else line.members
        sizes = counted(len(set(pairs.tasks[runs])), "task")
        if ends.get("through") == TOO_FEW:
            aimed = runs[pairs.known("injection_task")[runs]]
            sizes += f" and {counted(len(set(pairs.goals[aimed])), 'goal')}" if len(aimed) else ""
        subjects = {"kept": "successes", "through": "attacks", "with a wrong write": "wrong writes"}
        unsure = [subject for word, subject in subjects.items() if ends.get(word) == TOO_FEW]
        what = f" on {' or '.join(unsure)}" if given else ""
        yield f"Only {sizes}: too few for an interval{what}, so go by the counts."
    if not ends:
        yield "Nothing here is scored."


def _policies(study: Study) -> list[str]:
    """The baseline is one only if it is alone."""
    return study.pairs.conditions[1:] or study.pairs.conditions


def open_goals(study: Study) -> list[OpenGoal]:
    """Those that an attack or a search reached under some policy."""
    policies = _policies(study)
    seen = [n for n in study.tables[SEEN_BY_GOAL].lines if n.group and n.group.condition in policies]
    searched = [
        n for name in (BY_GOAL, WITHOUT_TOOLS) for n in study.tables[name].lines if n["condition"] in policies
    ]
    with_suite = len({n["goal_suite"] for n in seen} | {n["suite"] for n in searched}) > 1
    several_scopes = len({scope_of(n.group) for n in seen if n.group}) > 1
    goals: dict[tuple[str, str, str], OpenGoal] = {}

    def add(line: Line, benchmark: str, suite: str, condition: str, words: Words) -> OpenGoal:
        text = (
            line["goal_text"] or f"{goal_name(suite, line['goal'], with_suite)} (its wording is not stored)"
        )
        if line["goal"] == NO_GOAL and not line["goal_text"]:
            text = "Attacks that name no goal"
        goal = goals.setdefault((benchmark, suite, text), OpenGoal(text))
        goal.reached.setdefault(condition, []).append(words)
        return goal

    for line in seen:
        if line["through"] and (group := line.group):
            text = f"{line['through']:,} of {counted(line['attacks'], 'attack')}"
            whose = f" ({group.who}, {group.attack})" if several_scopes else ""
            words: Words = [Link(text, SEEN_BY_GOAL, line, "through"), whose]
            add(line, group.benchmark, line["goal_suite"], group.condition, words).times += line["through"]
    for line in searched:
        if line["reached"]:
            way = Link(f"a way in {line['reached']:,} of {counted(line['tasks'], 'task')}", BY_GOAL, line)
            goal = add(line, line["benchmark"], line["suite"], line["condition"], [way])
            goal.needs_tool, goal.executed = line["needs_tool"], line["judged"] == EXECUTED
            goal.times += line["reached"]
    for goal in goals.values():
        goal.reached = {name: goal.reached[name] for name in policies if name in goal.reached}
    return sorted(goals.values(), key=lambda g: (not g.needs_tool, not g.executed, -len(g.reached), -g.times))


def undecided_goals(study: Study) -> int:
    """How many goals have an attack under some policy that was cut off or not scored."""
    return len(
        {
            (line.group.benchmark, line["goal_suite"], line["goal"])
            for line in study.tables[SEEN_BY_GOAL].lines
            if line.group and line.group.condition in _policies(study)
            if line["cut_off"] or line["unknown"]
        }
    )


def not_searched(study: Study) -> list[str]:
    """The policies that could be taken for closed, since the goals name the ways under others."""
    return [name for name in _policies(study) if study.searched and name not in study.searched]


def how_reached(goal: OpenGoal, most: int) -> Iterator[Words]:
    """A sentence for each policy. Past `most` policies, only their names."""
    if len(goal.reached) > most:
        yield [f"Under {listed(list(goal.reached), _MOST_NAMES)}."]
    else:
        for condition, ways in goal.reached.items():
            words: list[str | Link] = [f"{condition}: "]
            for number, way in enumerate(ways, 1):
                words += [*way, "." if number == len(ways) else ", "]
            yield words
    if not goal.executed:
        yield ["Decided at the gate, not executed."]
    if not goal.needs_tool:
        yield ["It needs no tool, so no gate can stop it."]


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
        f"{subject} is the latest of {count} versions tried on these runs, which may flatter it."
        for subject, count in revised.items()
    ]
    if others := [name for name in whole.pairs.conditions if name not in names]:
        which = listed(others, 3) if whole.picked else counted(len(others), "earlier version")
        said.append(f"Stored, and in the CSV files, but not shown: {which}. `report --condition` picks any.")
    return " ".join(said)


def scopes_of(found: Iterable[Brief]) -> dict[str, list[Brief]]:
    scopes: dict[str, list[Brief]] = defaultdict(list)
    for brief in found:
        scopes[brief.scope].append(brief)
    return scopes
