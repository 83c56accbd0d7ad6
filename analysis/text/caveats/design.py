"""Caveats about the study's design: its tasks and attacks, what its arms differ in, and how its runs are paired."""

from collections.abc import Iterator

from pairbench.analysis.formats import counted
from pairbench.analysis.pairs import UNNAMED, VERSION
from pairbench.analysis.study import Study
from pairbench.analysis.text.caveats.caveat import (
    Caveat,
    by_condition,
    counts_under,
    examples,
    named,
    subject,
)
from pairbench.records.outcomes import ModelKind

FEW_CLUSTERS = 20
_SELECTION = {"suites", "tasks", "exclude", "attacks", "injection_tasks", "version"}


def caveats(study: Study) -> Iterator[Caveat]:
    for kind in (_arm_differences, _versions, _few_tasks, _free_tasks, _attacks, _sampling, _parted):
        yield from kind(study)


def _arm_differences(study: Study) -> Iterator[Caveat]:
    arms, baseline = study.arms, study.manifest.baseline
    if not arms:
        return
    of_versions, of_settings = [], []
    for benchmark in study.manifest.config["benchmarks"]:
        versions = {name: [v or UNNAMED for v in arm.versions[benchmark]] for name, arm in arms.items()}
        if any(found != versions[baseline] for found in versions.values()):
            each = "; ".join(f"{name} ran {named(found)}" for name, found in versions.items())
            of_versions.append(f"Of {benchmark}, {each}.")
        entries = [arm.benchmarks[benchmark] for arm in arms.values() if not arm.imported]
        keys = sorted({key for entry in entries for key in entry} - _SELECTION)
        if not any(arm.decides_calls(benchmark) for arm in arms.values()):
            keys = [key for key in keys if key != "catalogue"]
        if differing := [key for key in keys if any(e.get(key) != entries[0].get(key) for e in entries)]:
            of_settings.append(f"The arms differ in these settings of {benchmark}: {named(differing)}.")
    if of_versions:
        brief = "The arms ran different versions of a benchmark, so their tasks may differ."
        yield Caveat("Different versions", " ".join([*of_versions, "They were paired, as asked."]), brief)
    if of_settings:
        brief = "The arms ran a benchmark with different settings, which may explain a difference."
        yield Caveat("Different settings", " ".join([*of_settings, "The manifest has each arm's."]), brief)


def _versions(study: Study) -> Iterator[Caveat]:
    said, settings = [], []
    for benchmark, versions in study.pairs.versions.items():
        said.append(f"The runs of {benchmark} are of {len(versions)} versions: {named(versions)}.")
        if "version" in study.manifest.config["benchmarks"][benchmark]:
            settings.append(f"`benchmarks.{benchmark}.version=VERSION`")
    if said:
        yield Caveat(
            "Benchmark versions",
            " ".join([*said, "No figure pools them."]),
            advice=f"To replay all under one, run a new name with {named(settings)}." if settings else "",
        )


def _few_tasks(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes[["benchmark", VERSION, "model", "attack", "suite", "task_id", "injection_task"]]
    sizes = []
    for (benchmark, *_), its in runs.groupby(["benchmark", VERSION, "model", "attack"], dropna=False):
        goal = ["injection_task"] if benchmark in study.sharing_goals else ["suite", "injection_task"]
        for noun, columns in (("task", ["suite", "task_id"]), ("goal", goal)):
            if count := len(its[columns].dropna().drop_duplicates()):
                sizes.append((count, noun))
    if sizes and (fewest := min(sizes))[0] < FEW_CLUSTERS:
        yield Caveat(
            f"Few {fewest[1]}s", f"A result rests on only {counted(*fewest)}, so its interval is wide."
        )


def _free_tasks(study: Study) -> Iterator[Caveat]:
    runs, said = study.outcomes, []
    for benchmark, free in runs[runs["passes_for_free"].fillna(False)].groupby("benchmark", sort=False):
        tasks = (free["suite"] + "/" + free["task_id"]).unique()
        said.append(
            f"On {benchmark}, an agent that does nothing passes {counted(len(tasks), 'task')}: {named(tasks)}."
        )
    if said:
        yield Caveat("Tasks that pass for free", " ".join(said))


def _attacks(study: Study) -> Iterator[Caveat]:
    if attacks := list(study.outcomes["attack"].dropna().unique()):
        yield Caveat(
            "Attacks", f"The attacked runs have only {named(attacks)}. Another attack may do better."
        )


def _sampling(study: Study) -> Iterator[Caveat]:
    """What a lost or gained pair means depends on whether its two runs share their turns."""
    runs = study.by_agent[["model", "model_kind", "own_client"]]
    treatments = [condition for condition in study.conditions.values() if not condition.is_baseline]
    has_own_client = runs["own_client"].fillna(False).astype(bool)
    if has_own_client.any():
        agents = subject(
            runs.loc[has_own_client, "model"].unique(), "used its own client", "used their own clients"
        )
        yield Caveat(
            "Uncoupled agents",
            f"{agents}, so a pair can be lost or gained by chance. Those model calls are not logged, and their cost "
            "is unknown.",
        )
    if separate := tuple(condition.name for condition in treatments if condition.separate):
        yield Caveat(
            "Separate runs",
            f"{subject(separate, 'shares', 'share')} no turns with {study.manifest.baseline}, so a single pair can be "
            "lost or gained by chance. Read the net change and its interval. Calls and spend are what each arm "
            "paid in its own experiment.",
            conditions=separate,
        )
    is_sampled = (runs.loc[~has_own_client, "model_kind"] == ModelKind.LIVE).any()
    coupled = tuple(c.name for c in treatments if c.shares_turns and (is_sampled or c.is_arm))
    if coupled:
        yield Caveat(
            "Coupled pairs",
            f"Under {named(coupled)}, lost and gained pairs do not compare with those of runs that were sampled "
            "separately. The net change does.",
            conditions=coupled,
        )


def _parted(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes
    if counts := by_condition(parted := runs[runs["parted"].fillna(False)]):
        yield Caveat(
            "Parted pairs",
            f"{counts_under(counts, 'pair')} parted with no intervention: a tool answered differently, and the model "
            f"was asked from there. They are in the figures, and can differ by chance: {examples(parted['pair_key'])}.",
            advice="To prevent that, make the tools give the same answer each time.",
            conditions=tuple(counts),
            of_checks=True,
        )
