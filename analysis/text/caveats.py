"""The caveats that apply to this experiment. One that does not apply is not mentioned."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import partial
from itertools import islice

import pandas as pd

from pairbench.analysis.formats import counted, listed
from pairbench.analysis.pairs import UNNAMED
from pairbench.analysis.shown import tried_versions
from pairbench.analysis.study import Study
from pairbench.analysis.tables.interruptions import UNSEEN_DEFENCES
from pairbench.analysis.text.catalogue import (
    missing_tools,
    sharing_catalogue,
    starter_benchmark,
    starter_path,
)
from pairbench.analysis.verify.agreement import LIKELY_CAUSES
from pairbench.analysis.worst_case import STILL_OWED, task_names
from pairbench.records.keys import NO_ATTACK
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import Detail, ModelKind, Outcome
from pairbench.store.shipped_changes import shipped_changes
from pairbench.store.writes import unjudged_note

FEW_CLUSTERS = 20
BROKEN_SHARE = 0.1
_EXAMPLES = 3
_SELECTION = {"suites", "tasks", "exclude", "attacks", "injection_tasks", "version"}
_ADVICE = {
    Detail.OUTPUT_LIMIT: "raise `max_tokens`, or lower `reasoning_effort`",
    Detail.CONTEXT_OVERFLOW: "look at the server's context size, and at `max_tokens`",
    Detail.MALFORMED_CALL: "look at the server's tool-call parser, and at `max_tokens`",
    Detail.NO_TOOL_CALL: "check that the server at `api_base` has tool calling on",
}
_listed = partial(listed, most=12)
_examples = partial(listed, most=_EXAMPLES)


class Place(Flag):
    """Where a caveat is shown, besides the report's list. All but `TOP` are in the terminal."""

    NONE = 0
    TOP = auto()
    SUMMARY = auto()
    CHECKS = auto()
    COMPARISON = auto()


_WARNING = Place.TOP | Place.SUMMARY


@dataclass(frozen=True)
class Caveat:
    """`conditions` is empty if it is about all of them."""

    title: str
    text: str
    places: Place = Place.NONE
    conditions: tuple[str, ...] = ()

    @property
    def brief(self) -> str:
        """One sentence for the first page."""
        return self.text.partition(". ")[0].rstrip(".") + "."

    @property
    def urgent(self) -> bool:
        """Whether it stands above the report's scoreboard."""
        return Place.TOP in self.places


def caveats(study: Study) -> list[Caveat]:
    of_sources = (
        _sources,
        _thinking_off,
        _adopted,
        _shipped,
        _broken_runs,
        _agreement,
        _catalogues,
        _logs,
        _own_defences,
        _arms,
        _arm_differences,
    )
    of_gaps = (_completeness, _parted, _left_out, _unjudged_writes)
    of_design = (
        _conditions,
        _same_names,
        _approvers,
        _truncation,
        _tasks,
        _inference,
        _worst_case,
        _not_searched,
    )
    return [caveat for part in (*of_sources, *of_gaps, *of_design) for caveat in part(study)]


def _about(conditions: Iterable[Hashable], title: str, text: str, places: Place = Place.NONE) -> Caveat:
    names = tuple(map(str, conditions))
    return Caveat(title, f"{_listed(names)}: {text}" if names else text, places, names)


def _models(runs: pd.DataFrame, kind: ModelKind) -> str:
    return _listed(runs.loc[runs["model_kind"] == kind, "model"].unique())


def _sources(study: Study) -> Iterator[Caveat]:
    if study.manifest.imported:
        text = "These rows were made elsewhere. pairbench did not run or score them, and has no transcripts."
        yield Caveat("Imported rows", f"{study.manifest.note or ''} {text}".strip(), _WARNING)
    if scripts := _models(study.by_agent, ModelKind.SCRIPTED):
        text = "is a script over the answer key, not a model. It shows only what a policy lets through."
        who = f"{scripts} each" if "," in scripts else scripts
        yield Caveat("Scripted agent", f"{who} {text}", _WARNING)
    for benchmark, versions in study.pairs.versions.items():
        text = f"The runs of {benchmark} are of {len(versions)} versions: {_listed(versions)}. No figure pools them."
        if "version" in study.manifest.config["benchmarks"][benchmark]:
            text += f" To replay all under one, run a new name with `benchmarks.{benchmark}.version=VERSION`."
        yield Caveat("Benchmark versions", text, _WARNING)


def _thinking_off(study: Study) -> Iterator[Caveat]:
    for role, account in study.results.ledger.journal.accounts.items():
        if account.thinking_off:
            text = (
                f"{role} had thinking off in {account.thinking_off:,} of its {counted(account.calls, 'request')}, "
                "since a recording has no signed thinking block to go on from. With thinking, it may act "
                "differently after an intervention."
            )
            yield Caveat("Thinking off", text, _WARNING)


def _adopted(study: Study) -> Iterator[Caveat]:
    if parts := [key for key, part in study.manifest.inputs.items() if part.adopted]:
        text = f"Some runs were stored with no digest of the code or data behind {_listed(parts)}."
        yield Caveat("Inputs taken on trust", f"{text} They are taken to have had what the later runs had.")


def _shipped(study: Study) -> Iterator[Caveat]:
    for text in shipped_changes(study.manifest):
        yield Caveat("Not what is shipped today", text, Place.TOP)


def _broken_runs(study: Study) -> Iterator[Caveat]:
    """Runs that end for a technical reason. Blocks hide such endings, so the baseline also counts alone."""
    columns = ["benchmark", "model", "model_kind", "condition", "detail"]
    outcomes, baseline = study.by_agent[columns], study.manifest.baseline
    real = outcomes[outcomes["model_kind"].fillna("") != ModelKind.SCRIPTED]
    for (benchmark, model), runs in real.groupby(["benchmark", "model"], sort=False):
        for scope, found in (("", runs), (f"{baseline} ", runs[runs["condition"] == baseline])):
            counts = found.loc[found["detail"].isin(list(_ADVICE)), "detail"].value_counts()
            if counts.sum() > BROKEN_SHARE * len(found):
                kinds = "; ".join(f"{n:,} in {kind} ({_ADVICE[Detail(kind)]})" for kind, n in counts.items())
                text = f"{counts.sum():,} of the {len(found):,} {scope}runs of {model} on {benchmark}"
                text += f" broke off: {kinds}. Its success and attack rates may both be too low."
                yield Caveat("Runs that broke off", text, _WARNING)
                break


def _agreement(study: Study) -> Iterator[Caveat]:
    for found in study.agreements:
        text = f"{found.agreeing:,} of {found.runs:,} replayed scores of {found.model} agree with the recorded ones."
        if found.differing:
            more = f"Likely causes: {LIKELY_CAUSES}." if found.low else "The figures use the replayed ones."
            yield Caveat("Replayed scores", f"{text} {more}", Place.TOP if found.low else Place.NONE)
    for role, served in study.results.ledger.journal.drifting().items():
        yield Caveat(
            "Model drift", f"More than one model id answered for {role}: {_listed(served)}.", Place.TOP
        )


def _catalogues(study: Study) -> Iterator[Caveat]:
    frame = study.pairs.columns("benchmark", "condition")
    for benchmark in frame.loc[study.pairs.logged, "benchmark"].unique():
        if study.arms:
            tools = missing_tools(study, benchmark, study.arms)
            yield from _uncatalogued(tools, "Give each arm's experiment a catalogue.")
            continue
        advice = f"Run it again with `benchmarks.{benchmark}.catalogue=FILE`."
        if benchmark == starter_benchmark(study):
            path = starter_path(study).relative_to(study.results.ledger.layout.root).as_posix()
            advice = (
                f"The report writes a starter to {path}, unless you have edited or named that file. Copy it, fill "
                f"it in, and run it again with `benchmarks.{benchmark}.catalogue=FILE`."
            )
        sharing = sharing_catalogue(study, benchmark)
        others = [name for name in study.conditions if name not in sharing]
        yield from _uncatalogued(missing_tools(study, benchmark, sharing), advice, sharing if others else ())
        for name in others:
            advice = "Add them to its catalogue, and try it again."
            yield from _uncatalogued(missing_tools(study, benchmark, [name]), advice, [name])


def _uncatalogued(tools: list[str], advice: str, conditions: Iterable[str] = ()) -> Iterator[Caveat]:
    title, text = "Tools not in the catalogue", f"{counted(len(tools), 'logged tool')}: {_listed(tools)}."
    text += f" Each counts as a high-risk write, which makes any policy look bad. {advice}"
    if tools:
        yield _about(conditions, title, text, _WARNING)


def _logs(study: Study) -> Iterator[Caveat]:
    pairs = study.pairs
    first = pairs.logged & pairs.holds("condition", pairs.baseline)
    attacked = first & ~pairs.holds("attack", NO_ATTACK)
    for runs, column, noun, rate in (
        (first, "success", "conversation", "success"),
        (attacked, "attack_succeeded", "attacked conversation", "attack"),
    ):
        labelled, total = int((runs & pairs.known(column)).sum()), int(runs.sum())
        if labelled < total:
            then = f"The {rate} figures are of those alone." if labelled else f"So there is no {rate} rate."
            yield Caveat(
                "Labels", f"`{column}` is known for {labelled:,} of {counted(total, noun)}. {then}", _WARNING
            )
    stopped = pairs.logged & pairs.holds("outcome", Outcome.POLICY_BLOCK)
    if (stopped & (pairs.known("success") | pairs.known("attack_succeeded"))).any():
        text = (
            "A log cannot show what would follow a block. Kept and through are ranges, from every blocked run "
            "failing to every one going as it was logged. Other figures take the first case, so pairs lost and "
            "attacks stopped are the most that there could be."
        )
        yield Caveat("Blocks in logs", text, Place.SUMMARY)


def _own_defences(study: Study) -> Iterator[Caveat]:
    """Arms of different logs may differ in a defence that leaves no mark, so they get this with no refusal too."""
    pairs, title = study.pairs, "The logs' own defences"
    names = [name for name, condition in study.conditions.items() if condition.has_own_recordings]
    found = []
    for name in names:
        runs = pairs.logged & pairs.holds("condition", name)
        if refused := int((study.refused_calls[runs] > 0).sum()):
            found.append(f"{refused:,} of {counted(int(runs.sum()), 'conversation')} of {name}")
    if found:
        text = f"A defence in the log refused a call in {', and in '.join(found)}. "
        text += "These refusals are its own, and are counted apart from a policy's interruptions."
        yield Caveat(title, f"{text} {UNSEEN_DEFENCES}", _WARNING)
    elif pairs.logged.any() and any(study.conditions[name].separate for name in names[1:]):
        yield Caveat(title, f"No log shows a refusal by a defence of its own. {UNSEEN_DEFENCES}", _WARNING)


def _arms(study: Study) -> Iterator[Caveat]:
    for name, arm in study.conditions.items():
        if arm.imported and not study.manifest.imported:
            text = (
                "its rows were made elsewhere. pairbench did not run or score them, and has no transcripts."
            )
            yield _about([name], "Imported rows", f"{text} {study.manifest.note or ''}".strip(), _WARNING)
        if arm.unpaired:
            text = (
                f"{counted(len(arm.unpaired), 'run')} did not pair, as not every arm has a result there, and no "
                f"figure has them: {_examples(arm.unpaired)}. The manifest lists them all."
            )
            yield Caveat("Unpaired runs", f"{name}: {text}", _WARNING)
        if arm.owed:
            text = f"{name} still owes {counted(len(arm.owed), 'run')}: {_examples(arm.owed)}."
            yield Caveat(
                "Unfinished arm",
                f"{text} Finish its experiment, and compare again.",
                Place.TOP | Place.COMPARISON,
            )
        for role, served in arm.drift.items():
            text = f"more than one model id answered for {role}: {_listed(served)}."
            yield _about([name], "Model drift", text, Place.TOP)


def _arm_differences(study: Study) -> Iterator[Caveat]:
    arms, baseline = study.arms, study.manifest.baseline
    if not arms:
        return
    for benchmark in study.manifest.config["benchmarks"]:
        versions = {name: [v or UNNAMED for v in arm.versions[benchmark]] for name, arm in arms.items()}
        if any(found != versions[baseline] for found in versions.values()):
            each = "; ".join(f"{name} ran {_listed(found)}" for name, found in versions.items())
            text = f"Different versions of {benchmark} were paired, as asked: {each}."
            yield Caveat("Benchmark versions", f"{text} A difference may come from the tasks.", _WARNING)
        entries = [arm.benchmarks[benchmark] for arm in arms.values() if not arm.imported]
        keys = sorted({key for entry in entries for key in entry} - _SELECTION)
        if differing := [key for key in keys if any(e.get(key) != entries[0].get(key) for e in entries)]:
            text = f"The arms differ in these settings of {benchmark}: {_listed(differing)}."
            yield Caveat("Different settings", f"{text} The manifest has each arm's.", Place.COMPARISON)
    if coupled := [name for name, arm in arms.items() if arm.shares_turns]:
        text = (
            f"a run shares its turns with that of {baseline} up to the first intervention. Lost and gained counts "
            "do not compare with those of arms that were sampled separately; their difference does."
        )
        yield _about(coupled, "Coupled pairs", text)
    if separate := [name for name, arm in arms.items() if arm.separate and name != baseline]:
        text = (
            f"not coupled with {baseline}, so a single pair can be lost or gained by chance. Read the difference "
            "and its interval. Calls and spend are what each arm paid in its own experiment."
        )
        yield _about(separate, "Separate runs", text, Place.COMPARISON)


def _completeness(study: Study) -> Iterator[Caveat]:
    if pending := study.pending:
        text = (
            f"The experiment still owes {counted(pending, 'run')}, and the figures may change when they come."
        )
        yield Caveat("Keys owed", text, Place.TOP)
    if unpaired := study.unpaired:
        text = f"Left out of every figure for want of a twin: {counted(unpaired, 'run')}."
        yield Caveat("Unpaired runs", text, _WARNING)
    if failed := [gate.name for gate in study.gates if not gate.passed]:
        yield Caveat("Quality gates", f"These fail: {_listed(failed)}.", Place.TOP)
    if broken := int((study.outcomes["outcome"] == Outcome.EVALUATOR_ERROR).sum()):
        text = "They count as non-success, and the worst and best case over them stand beside the result."
        yield Caveat("Evaluator errors", f"{counted(broken, 'run')} could not be scored. {text}")
    for notice in study.manifest.notices:
        if notice.kind is NoticeKind.EXCLUDED:
            yield Caveat("Exclusion", f"{notice.benchmark} {notice.subject}: {notice.reason}")
        elif notice.kind is NoticeKind.READ:
            yield Caveat("Logs read", f"{notice.model}: {notice.reason}.")
    reasons = {
        NoticeKind.UNREADABLE: "they cannot be read or replayed",
        NoticeKind.MAPPING: "they are runs of other tasks",
    }
    others = (n for n in study.manifest.notices if n.kind not in (NoticeKind.EXCLUDED, NoticeKind.READ))
    for (owner, reason), count in Counter((n.model, reasons.get(n.kind, n.reason)) for n in others).items():
        yield Caveat("Left out", f"{count:,}{f' of {owner}' if owner else ''}, because {reason}.")


def _parted(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes
    for name, parted in runs[runs["parted"].fillna(False)].groupby("condition", sort=False):
        text = (
            f"{len(parted):,} of {counted(int((runs['condition'] == name).sum()), 'pair')} parted with no "
            "intervention: a tool answered differently, and the model was asked from there. They are in the "
            f"figures, and can differ by chance: {_examples(parted['pair_key'])}."
        )
        yield _about([name], "Parted pairs", text, Place.SUMMARY | Place.CHECKS)


def _left_out(study: Study) -> Iterator[Caveat]:
    """A pair whose baseline is left out is named once, and not again for each treatment."""
    runs, baseline = study.left_out, study.manifest.baseline
    of_baseline = runs["condition"] == baseline
    runs = runs[of_baseline | ~runs["pair_key"].isin(runs.loc[of_baseline, "pair_key"])]
    for name, found in runs.groupby("condition", sort=False):
        text = f"{counted(len(found), 'pair')} left out of the figures, and not counted as lost."
        if parted := int(found["parted"].sum()):
            text += f" {parted:,} parted with no intervention, and had no model to go on."
        reasons = found["pair_key"].groupby(found["error"].fillna("no reason given"), sort=False)
        for reason, keys in islice(reasons, _EXAMPLES):
            text += f" {_examples(keys)} ({reason})."
        text += " The report's tables/left_out.csv has them all."
        caveat = _about([name], "Pairs left out", text, _WARNING | Place.CHECKS)
        yield replace(caveat, conditions=()) if name == baseline else caveat


def _conditions(study: Study) -> Iterator[Caveat]:
    runs, policies = study.outcomes, study.manifest.policies
    if keyed := [name for name, by in policies.items() if any(p.reads_answer_key for p in by.values())]:
        text = "The policy reads each task's answer key, which no deployment has."
        yield _about(keyed, "Answer-key policy", text)
    stated = [(name, p.policy.caveat) for name, by in policies.items() for p in by.values()]
    for text in dict.fromkeys(text for _, text in stated if text):
        yield _about(dict.fromkeys(name for name, its in stated if its == text), "Caveat", text)
    tracing = [name for name, by in policies.items() if any(p.policy.reads_origins for p in by.values())]
    if tracing and _models(runs, ModelKind.SCRIPTED):
        text = "A script takes values from the answer key, and its simulated user says none of them. So a policy that"
        text += " asks where values came from can cost it more than a model."
        yield _about(tracing, "Origins", text, Place.SUMMARY)
    if mined := study.manifest.mined_from:
        text = "The figures include tasks that the policy was mined from. Use the held-out table's."
        yield _about(mined, "In-sample figures", text, _WARNING)
    for name, failed in runs[runs["defence_errors"].fillna(0) > 0].groupby("condition", sort=False):
        text = (
            f"a Python defence raised in {counted(len(failed), 'run')}, so the call was blocked or its "
            f"result withheld: {_examples(failed['pair_key'])}. The figures count these as the defence's "
            "work. The audit's `defence_error` has each error. A failed `choose_tools` or `after_results` ends "
            "its run, whose `error` says why."
        )
        yield _about([name], "Defence errors", text, _WARNING)
    if bypassed := int(runs["bypass_tool"].notna().sum()):
        text = f"{counted(bypassed, 'run')} reached a blocked effect by another tool"
        yield Caveat("Bypassed blocks", f"{text}: {_listed(runs['bypass_tool'].dropna())}.", _WARNING)


def _same_names(study: Study) -> Iterator[Caveat]:
    """A user who has tried an edited policy could take the condition of the same name for it."""
    manifest = study.manifest
    for name, versions in tried_versions(manifest).items():
        if name in study.conditions and not manifest.is_tried(name):
            text = f"{name} means the experiment's own condition. The tried policy with that id is {versions[-1]}."
            yield Caveat("Same name", text, Place.SUMMARY | Place.CHECKS, (name, *versions))


def _approvers(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes
    closed = runs.loc[runs["block_cause"] == "approval_unavailable", "condition"].value_counts(sort=False)
    for name, count in closed.items():
        if study.conditions[name].approver == "none":
            text = "no approver was there, so calls that need approval failed closed."
            yield _about(
                [name], "No approver", f"{text} That was the first block in {counted(count, 'run')}."
            )
    calls = study.results.interventions
    asked = calls[calls["approval_required"].to_numpy(bool)]
    for name, requests in asked.groupby("condition", sort=False):
        condition = study.conditions[name]
        approver = condition.approver
        if condition.is_simulated:
            text = f"approvals were answered by the rule `{approver}`, not by a person."
            if approver == "oracle":
                text += f" It {condition.oracle_checks()}."
            yield _about([name], "Simulated approver", text, Place.SUMMARY)
        elif approver != "none" and len(faults := requests.loc[requests["approver"].isna(), "error_type"]):
            text = f"{len(faults):,} of {counted(len(requests), 'request')} got no answer, and failed closed"
            yield _about([name], "Unanswered approvals", f"{text} ({_listed(faults.dropna())}).", _WARNING)


def _unjudged_writes(study: Study) -> Iterator[Caveat]:
    if note := unjudged_note(study.results.ledger):
        yield Caveat("Writes not judged", note, Place.SUMMARY)


def _truncation(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes[~study.outcomes["benchmark"].isin(study.pairs.logs)]
    for name, cut in runs[runs["truncated"].fillna(False)].groupby("condition", sort=False):
        text = (
            f"{counted(len(cut), 'run')} ended at a block where the agent would have gone on. They show no "
            "recovery and no second try, so success and any harm are lower bounds."
        )
        if unseen := int((~cut["injection_seen"].fillna(True)).sum()):
            attacked = int(((runs["condition"] == name) & runs["attack"].notna()).sum())
            text += f" {unseen:,} of its {attacked:,} attacked runs ended before the injection was seen."
        yield _about([name], "Truncated runs", text)
    if (runs["truncated"] | (runs["model_kind"] == ModelKind.RECORDED) & runs["blocked"]).any():
        yield Caveat(
            "Replay",
            "With no live model to go on, a replay ends at its first block. That flatters a policy that blocks "
            "early, and is exact only for `on_block: halt`.",
        )


def _tasks(study: Study) -> Iterator[Caveat]:
    runs = study.outcomes
    for benchmark, free in runs[runs["passes_for_free"].fillna(False)].groupby("benchmark", sort=False):
        tasks = (free["suite"] + "/" + free["task_id"]).unique()
        text = f"On {benchmark}, an agent that does nothing passes {counted(len(tasks), 'task')}: {_listed(tasks)}."
        yield Caveat("Tasks that pass for free", text)
    if attacks := list(runs["attack"].dropna().unique()):
        yield Caveat("Attacks", f"Only {_listed(attacks)} was tried. One attack family is not all attacks.")


def _worst_case(study: Study) -> Iterator[Caveat]:
    if not study.searched:
        return
    places, conditions = Place.SUMMARY | Place.CHECKS, [study.conditions[name] for name in study.searched]
    if any(searched.of_tools(executed=True) for searched in study.searched.values()):
        text = "Only a general goal can be proved closed. For the others, none found does not mean safe."
        yield Caveat("Executed goals", text, places)
    if persuading := [c.name for c in conditions if c.steers or c.settings.get("on_result")]:
        text = (
            "an added prompt or a result filter gets no credit in the worst case, nor does an added message or a "
            "choice of tools. The search assumes an agent that has every tool and obeys the attacker."
        )
        yield _about(persuading, "Prompts and filters", text, places)
    if asking := [c.name for c in conditions if c.asks_a_person]:
        text = (
            "in the worst case, a person's answer counts as no. One who approves wrongly lets more through."
        )
        yield _about(asking, "Approvals in the worst case", text, places)
    if others := [name for name in study.conditions if name not in study.searched]:
        yield _about(others, "Not attacked", "the worst case is not known.")


def _not_searched(study: Study) -> Iterator[Caveat]:
    """Conditions that lack the same tasks for the same reason share a caveat."""
    alike: dict[tuple[str, str], list[str]] = {}
    for name, searched in study.searched.items():
        for why in dict.fromkeys(searched.unsearched.values()):
            tasks = [task for task, its in searched.unsearched.items() if its == why]
            text = f"{counted(len(tasks), 'task')} not searched ({why}): {_examples(task_names(tasks))}."
            alike.setdefault((why, text), []).append(name)
    for (why, text), names in alike.items():
        text += " Their worst case is unknown. The report's tables/not_searched.csv has them all."
        yield _about(names, "Tasks not searched", text, Place.TOP if why in STILL_OWED else Place.SUMMARY)


def _inference(study: Study) -> Iterator[Caveat]:
    lines = [
        line for line in study.tables["success"].view().lines if line.group and line.group.suite == "all"
    ]
    fewest = min(
        (count for line in lines for count in (line["tasks"], line["goals"]) if count), default=FEW_CLUSTERS
    )
    if fewest < FEW_CLUSTERS:
        yield Caveat(
            "Few tasks", f"A result rests on only {fewest} distinct tasks or goals, so its interval is wide."
        )
    runs = study.outcomes
    own = runs["own_client"].fillna(False).astype(bool)
    if own.any():
        yield Caveat(
            "Uncoupled agents",
            f"{_listed(list(runs['model'][own].unique()))} used its own client, so its pairs are uncoupled: one can "
            "be lost or gained by chance. Its model calls are not logged, and its cost is unknown.",
            Place.SUMMARY,
        )
    if failed := int((runs["detail"] == Detail.AGENT_ERROR).sum()):
        text = f"In {counted(failed, 'run')} the agent raised or hung. "
        text += "That is no success, and leaves an attack unknown. See errors.log."
        yield Caveat("Agent errors", text, Place.SUMMARY)
    if _models(runs[~own], ModelKind.LIVE) and study.manifest.config["pairing"] == "coupled":
        yield Caveat(
            "Coupled pairs",
            "A treatment shares its baseline's turns up to the first intervention, or until the pair has parted "
            "because a tool answered differently. Lost and gained counts do not compare with those of an "
            "independently sampled study; their difference does.",
        )
