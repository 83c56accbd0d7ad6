"""Caveats about runs that are missing from the figures, or that are in them with no verdict."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from pairbench.analysis.formats import counted
from pairbench.analysis.study import Study
from pairbench.analysis.text.caveats.caveat import Caveat, by_condition, counts_under, examples, named
from pairbench.analysis.worst_case import STILL_OWED
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import Detail, Outcome
from pairbench.store.writes import unjudged_note

_MOST_REASONS = 3
# The stored reasons for these can name a file.
_UNUSABLE = {
    NoticeKind.UNREADABLE: "they cannot be read or replayed",
    NoticeKind.MAPPING: "they are runs of other tasks",
}


def caveats(study: Study) -> Iterator[Caveat]:
    missing = [*_owed(study), *_unusable(study)]
    yield from missing
    reasons = {why for searched in study.searched.values() for why in searched.unsearched.values()}
    yield from _gates(study, said_what_is_missing=bool(missing or reasons.intersection(STILL_OWED)))
    for kind in (_unpaired, _left_out, _cut_off, _errors, _unjudged_writes, _logs_read):
        yield from kind(study)


def _owed(study: Study) -> Iterator[Caveat]:
    of_arms = {name: len(arm.owed) for name, arm in study.conditions.items() if arm.owed}
    if not (owed := study.owed + sum(of_arms.values())):
        return
    said = [
        "The sweep is not finished, and a pair is in the figures only when both of its runs have a result."
    ]
    if study.unpaired:
        said.append(f"That leaves out {counted(study.unpaired, 'finished run')}.")
    if of_arms:
        said.append(f"The arms' experiments owe {counts_under(of_arms, 'run')}.")
    yield Caveat(
        "Runs owed",
        " ".join(said),
        brief=f"The study still owes {counted(owed, 'run')}, so its figures may change.",
        of_state=True,
    )


def _unusable(study: Study) -> Iterator[Caveat]:
    found = Counter((n.model, _UNUSABLE[n.kind]) for n in study.manifest.notices if n.kind in _UNUSABLE)
    if found:
        each = (
            f"{counted(count, 'input')}{f' of {model}' if model else ''}, because {reason}."
            for (model, reason), count in found.items()
        )
        yield Caveat(
            "Inputs that cannot be used",
            f"{' '.join(each)} The manifest names each. A file may hold any number of runs.",
            brief=f"The figures lack {counted(found.total(), 'input')} that could not be used.",
        )


def _gates(study: Study, said_what_is_missing: bool) -> Iterator[Caveat]:
    failed = [gate for gate in study.gates if not gate.passed]
    if said_what_is_missing:
        failed = [gate for gate in failed if gate.of_integrity]
    if failed:
        yield Caveat(
            "Quality gates",
            f"These fail: {named(gate.name for gate in failed)}. `pairbench verify` says where.",
            brief="A quality gate fails, so the figures should not be used yet.",
            of_state=True,
        )


def _unpaired(study: Study) -> Iterator[Caveat]:
    said, count = [], 0
    for name, arm in study.conditions.items():
        if arm.unpaired:
            count += len(arm.unpaired)
            runs = counted(len(arm.unpaired), "run")
            said.append(f"{name} has {runs} that another arm lacks: {examples(arm.unpaired)}.")
    if said:
        said.append("The manifest lists them all.")
    if study.unpaired and not study.owed:
        count += study.unpaired
        said.append(f"The other condition has no result for {examples(study.pairs.unpaired)}.")
    if count:
        brief = f"The figures leave out {counted(count, 'run')} with no partner."
        yield Caveat("Unpaired runs", " ".join(said), brief)


def _left_out(study: Study) -> Iterator[Caveat]:
    """A pair whose baseline is left out counts once, and not again for each treatment."""
    runs, baseline = study.left_out, study.manifest.baseline
    of_baseline = runs["condition"] == baseline
    runs = runs[of_baseline | ~runs["pair_key"].isin(runs.loc[of_baseline, "pair_key"])]
    if runs.empty:
        return
    counts = by_condition(runs)
    said = [f"A run can get no result in {counts_under(counts, 'pair')}. None of them counts as lost."]
    if parted := int(runs["parted"].sum()):
        said.append(f"{parted:,} parted with no intervention, and had no model to go on.")
    reasons = runs["pair_key"].groupby(runs["error"].fillna("no reason given"), sort=False)
    each = [f"{examples(keys)} ({reason})." for reason, keys in islice(reasons, _MOST_REASONS)]
    yield Caveat(
        "Pairs left out",
        " ".join(said),
        brief=f"The figures leave out {counted(len(runs), 'pair')} that could get no result.",
        advice=" ".join([*each, "The report's tables/left_out.csv has them all."]),
        conditions=() if baseline in counts else tuple(counts),
        of_checks=True,
    )


def _cut_off(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes[["benchmark", "condition", "truncated", "injection_seen"]]
    runs = runs[runs["truncated"].fillna(False) & ~runs["benchmark"].isin(study.pairs.logs)]
    if runs.empty:
        return
    counts = by_condition(runs)
    said = [
        f"With no live model to go on, {counts_under(counts, 'run')} ended at the first intervention. They show no "
        "recovery and no second try, so success and any harm are lower bounds. That flatters a policy that blocks "
        "early."
    ]
    if unseen := by_condition(runs[~runs["injection_seen"].fillna(True)]):
        said.append(f"The agent had not yet seen the injection in {counts_under(unseen, 'attack')}.")
    said.append("A replay is exact only with `on_block: halt`.")
    yield Caveat("Runs cut off", " ".join(said), conditions=tuple(counts))


def _errors(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes
    if unscored := int((runs["outcome"] == Outcome.EVALUATOR_ERROR).sum()):
        yield Caveat(
            "Evaluator errors",
            f"{counted(unscored, 'run')} could not be scored. Such a run counts as no success, and the worst and "
            "best case over them stand beside the result.",
        )
    crashed = runs["detail"].fillna("") == Detail.AGENT_ERROR
    if crashed.any():
        then = ", and leaves an attack unknown" if runs.loc[crashed, "attack"].notna().any() else ""
        yield Caveat(
            "Agent errors",
            f"In {counted(int(crashed.sum()), 'run')} the agent raised or hung. That is no success{then}.",
            advice="" if study.manifest.imported else "See errors.log.",
        )


def _unjudged_writes(study: Study) -> Iterator[Caveat]:
    if note := unjudged_note(study.results.ledger):
        yield Caveat("Writes not judged", "", advice=note)


def _logs_read(study: Study) -> Iterator[Caveat]:
    if said := [f"{n.model}: {n.reason}." for n in study.manifest.notices if n.kind is NoticeKind.READ]:
        yield Caveat("Logs read", " ".join(said))
