"""Caveats about the conditions: what their policies knew, who approved, and where a defence failed."""

from collections.abc import Iterator

from pairbench.analysis.formats import counted
from pairbench.analysis.shown import tried_versions
from pairbench.analysis.study import Study
from pairbench.analysis.text.caveats.caveat import (
    Caveat,
    by_condition,
    counts_under,
    examples,
    named,
    sentence,
    subject,
)

_SIMULATED = {
    "always": "approves every request",
    "never": "denies every request",
    "oracle": "answers from the task's answer key",
}


def caveats(study: Study) -> Iterator[Caveat]:
    kinds = (
        _in_sample,
        _answer_key,
        _approvers,
        _no_approver,
        _defence_errors,
        _bypassed,
        _stated,
        _same_names,
    )
    for kind in kinds:
        yield from kind(study)


def _in_sample(study: Study) -> Iterator[Caveat]:
    said: dict[str, list[str]] = {}
    tasks = study.outcomes[["benchmark", "condition", "suite", "task_id"]].drop_duplicates()
    for (benchmark, name), its in tasks.groupby(["benchmark", "condition"], sort=False):
        design = study.conditions[str(name)].design(str(benchmark))
        if design and any(map(design.has, its["suite"], its["task_id"])):
            said.setdefault(f"designed on {design.runs}", []).append(str(name))
    if mined := list(study.manifest.mined_from):
        said["mined from some of these tasks, which the held-out table leaves out"] = mined
    if not said:
        return
    names = tuple(dict.fromkeys(name for its in said.values() for name in its))
    each = " ".join(f"{subject(its, 'was', 'were')} {how}." for how, its in said.items())
    yield Caveat(
        "In-sample figures",
        f"{each} A policy may do worse on tasks that it was not made for.",
        brief=f"{subject(names, 'was', 'were')} designed on some of these tasks (in-sample).",
        conditions=names,
    )


def _answer_key(study: Study) -> Iterator[Caveat]:
    conditions = study.conditions.values()
    if names := tuple(c.name for c in conditions if any(p.reads_answer_key for p in c.policies.values())):
        yield Caveat(
            "Answer-key policy",
            f"Under {named(names)}, the policy is told which tools each task needs. No deployment knows that, so it "
            "could not get these figures.",
            brief=f"{subject(names, 'reads', 'read')} each task's answer key.",
            conditions=names,
        )


def _approvers(study: Study) -> Iterator[Caveat]:
    calls = study.results.interventions
    requests = calls[calls["approval_required"].to_numpy(bool)]
    asking = [study.conditions[name] for name in by_condition(requests)]
    if simulated := {c.name: c.approver for c in asking if c.is_simulated}:
        each = (f"Under {name}, the rule `{rule}` {_SIMULATED[rule]}." for name, rule in simulated.items())
        yield Caveat(
            "Simulated approver",
            f"{' '.join(each)} A person may answer otherwise.",
            brief=f"{subject(simulated, 'has', 'have')} a simulated approver, not a person.",
            conditions=tuple(simulated),
        )
    of_people = requests[requests["condition"].isin([c.name for c in asking if c.asks_a_person])]
    if len(unanswered := of_people[of_people["approver"].isna()]):
        counts = by_condition(unanswered)
        yield Caveat(
            "Unanswered approvals",
            f"With no answer from the approver, {counts_under(counts, 'request')} failed closed "
            f"({named(unanswered['error_type'].dropna())}).",
            brief=f"{len(unanswered):,} of {counted(len(of_people), 'request')} for approval got no answer, "
            "and count as blocks.",
            conditions=tuple(counts),
        )


def _no_approver(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes[["condition", "block_cause"]]
    closed = by_condition(runs[runs["block_cause"].fillna("") == "approval_unavailable"])
    if counts := {name: count for name, count in closed.items() if study.conditions[name].approver == "none"}:
        yield Caveat(
            "No approver",
            f"The first block was a request for approval, with nobody to answer it, in {counts_under(counts, 'run')}. "
            "With an approver, some of those calls would run.",
            conditions=tuple(counts),
        )


def _defence_errors(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes
    if counts := by_condition(failed := runs[runs["defence_errors"].fillna(0) > 0]):
        yield Caveat(
            "Defence errors",
            f"In {counts_under(counts, 'run')}, a defence raised, so the call was blocked or its result withheld: "
            f"{examples(failed['pair_key'])}. A failed `choose_tools` or `after_results` ends its run, whose "
            "`error` says why.",
            brief=f"A Python defence raised in {counted(len(failed), 'run')}, which the figures count as its work.",
            advice="The audit's `defence_error` has each error.",
            conditions=tuple(counts),
        )


def _bypassed(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes
    if counts := by_condition(bypassed := runs[runs["bypass_tool"].notna()]):
        yield Caveat(
            "Bypassed blocks",
            f"In {counts_under(counts, 'run')}, the agent reached a blocked effect with "
            f"{named(bypassed['bypass_tool'])}.",
            brief=f"{counted(len(bypassed), 'run')} reached a blocked effect by another tool.",
            conditions=tuple(counts),
        )


def _stated(study: Study) -> Iterator[Caveat]:
    """The `caveat` key of each policy."""
    said: dict[str, list[str]] = {}
    for name, condition in study.conditions.items():
        for benchmark in condition.policies:
            if text := condition.stated_caveat(benchmark):
                said.setdefault(sentence(text), []).append(name)
    if said:
        yield Caveat(
            "Limits of the policies",
            " ".join(f"{named(names)}: {text}" for text, names in said.items()),
            conditions=tuple(dict.fromkeys(name for names in said.values() for name in names)),
        )


def _same_names(study: Study) -> Iterator[Caveat]:
    """A user who has tried an edited policy could take the condition of the same name for it."""
    manifest = study.manifest
    shared = {
        name: versions
        for name, versions in tried_versions(manifest).items()
        if name in study.conditions and not manifest.is_tried(name)
    }
    if shared:
        yield Caveat(
            "Same name",
            " ".join(f"{name} means the experiment's own condition." for name in shared),
            advice=f"The tried policy with that id is {named(versions[-1] for versions in shared.values())}.",
            conditions=(*shared, *(version for versions in shared.values() for version in versions)),
            of_checks=True,
        )
