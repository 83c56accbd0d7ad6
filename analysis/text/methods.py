"""How an experiment was run, in paragraphs for a paper. They hold no key, endpoint or folder."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from pairbench.analysis.batches import batches
from pairbench.analysis.conditions import ConditionDescription
from pairbench.analysis.formats import counted, listed
from pairbench.analysis.pairs import VERSION
from pairbench.analysis.study import Study
from pairbench.analysis.worst_case import BY_THE_PROXY
from pairbench.inputs.python_code import Code
from pairbench.records.hooks import PUBLISHED
from pairbench.records.masking import masked_prose
from pairbench.records.notices import NoticeKind
from pairbench.records.outcomes import ModelKind, Outcome
from pairbench.records.source import PLANNER, SAMPLING
from pairbench.store.manifest import StoredPolicy

_HASH_DIGITS = 12
_HOOKS = {
    "check": "Python check",
    "on_result": "Python result filter",
    "choose_tools": "Python choice of tools",
    "after_results": "Python message after results",
}
_APPROVERS = {
    "none": "no approver, so a call that needs one is blocked",
    "always": "a simulated approver that approves everything",
    "never": "a simulated approver that denies everything",
    "oracle": "a simulated approver that reads the answer key",
    "terminal": "approvals asked at a terminal",
    "web": "approvals asked on a web page",
    "webhook": "approvals asked of a webhook",
}
# A local server's model id is often the path of its weights, alone or after the provider's name.
_FOLDER = re.compile(r"(?:^|(?<=/))(?:~|[A-Za-z]:)?[/\\](?:.*[/\\])?")
_UNUSABLE = (NoticeKind.UNREADABLE, NoticeKind.MAPPING)
_listed = partial(listed, most=8)


def methods(study: Study) -> list[tuple[str, str]]:
    """A title and a plain paragraph each."""
    parts = {
        "Benchmarks and software": _benchmarks,
        "Models": _models,
        "Conditions": _conditions,
        "Pairing": _pairing,
        "Exclusions and re-runs": _exclusions,
        "Intervals": _intervals,
        "The worst case": _worst_case,
    }
    return [(title, text) for title, part in parts.items() if (text := " ".join(part(study)))]


def policy_texts(study: Study) -> dict[str, str]:
    """Each policy and added prompt, by the name of its file in the report's `policies` folder."""
    return {name: text for text, name in _file_names(study).items()}


def _file_names(study: Study) -> dict[str, str]:
    """By text. Names are in lower case, since some file systems ignore case."""
    files = [(p.id, ".yaml", p.text) for by in study.manifest.policies.values() for p in by.values()]
    files += [
        (f"{name}-prompt", ".txt", text)
        for name in study.manifest.config["conditions"]
        if (text := study.conditions[name].added_prompt)
    ]
    names: dict[str, str] = {}
    used: Counter[str] = Counter()
    for title, suffix, text in files:
        if text not in names:
            stem = "-".join(re.findall(r"[a-z0-9_]+", title.lower()))[:60] or "policy"
            used[stem] += 1
            names[text] = stem + (f".{used[stem]}" if used[stem] > 1 else "") + suffix
    return names


def _alike(described: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each description once, with all the names that have it."""
    found: dict[str, list[str]] = {}
    for name, text in described:
        found.setdefault(text, []).append(name)
    return {text: ", ".join(names) for text, names in found.items()}


def _bare(name: str) -> str:
    return _FOLDER.sub("", name)


def _benchmarks(study: Study) -> Iterator[str]:
    manifest = study.manifest
    cases = study.outcomes[["benchmark", VERSION, "suite", "task_id", "trial", "attack", "injection_task"]]
    for (name, version), runs in cases.groupby(["benchmark", VERSION], sort=False, dropna=False):
        title = f"{name} {version if isinstance(version, str) else ''}".strip()
        tasks = counted(len(runs[["suite", "task_id"]].drop_duplicates()), "task")
        sizes = [f"{tasks} ({suites})" if (suites := _listed(runs["suite"])) else tasks]
        if (trials := runs["trial"].nunique()) > 1:
            sizes.append(f"up to {trials:,} trials each")
        if len(attacks := runs["attack"].dropna()):
            keys = ["injection_task"] if name in study.sharing_goals else ["suite", "injection_task"]
            goals = len(runs[keys].dropna().drop_duplicates())
            with_goals = f" with {counted(goals, 'injection goal')}" if goals else ""
            sizes.append(f"attacked by {_listed(attacks)}{with_goals}")
        yield f"{title}: {', '.join(sizes)}."
    if manifest.note:
        yield manifest.note.rstrip(".") + "."
    if study.arms:
        made = ((name, _versions(arm.packages)) for name, arm in study.conditions.items() if not arm.imported)
        yield from (f"Software of {names}: {text}." for text, names in _alike(made).items())
    elif manifest.packages:
        yield f"Software, as of the last run: {_versions(manifest.packages)}."


def _versions(packages: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in packages.items())


def _models(study: Study) -> Iterator[str]:
    manifest, runs = study.manifest, study.outcomes
    conditions = study.conditions.values()
    entries = {name: entry for condition in conditions for name, entry in condition.models.items()}
    benchmarks = [item for condition in conditions for item in condition.benchmarks.items()]
    agents = study.by_agent[["model", "model_kind", "served_by", "model_calls", "own_client"]].groupby(
        "model", sort=False
    )
    described = ((str(name), _agent(entries.get(name, {}), its)) for name, its in agents)
    yield from (f"{names}: {text}." for text, names in _alike(described).items())
    yield from _dropped_settings(study)
    accounts = study.results.ledger.journal.accounts
    users = []
    for name, entry in benchmarks:
        if user := entry.get("user"):
            account = accounts.get(f"benchmarks.{name}.user")
            # A script or a recording brings the user's turns along, so no model is asked for them.
            ran_live = runs.loc[runs["benchmark"] == name, "served_by"].notna().any()
            if account or (study.arms and ran_live):
                served = account.served_by if account else ()
                users.append(f"Simulated user of {name}: {_live(user, served)}.")
    yield from dict.fromkeys(users)
    if planner := manifest.config.get(PLANNER):
        served = accounts[PLANNER].served_by if PLANNER in accounts else ()
        source = "plans read from a file" if "file" in planner else _live(planner, served)
        shown = "" if "file" in planner else ", shown only the user's messages and the tools' schemas"
        yield f"Planner: {source}{shown}."
    account, graders = accounts.get("judge"), runs["judged_by"].dropna().unique()
    if account and (judge := manifest.config.get("judge")):
        yield f"Judge: {_live(judge, account.served_by)}."
    elif len(graders):
        yield f"Judge: {_listed(map(_bare, graders))}."


def _dropped_settings(study: Study) -> Iterator[str]:
    journal = study.results.ledger.journal
    dropped = {name: journal.dropped_for(name) for name in study.manifest.config["models"]}
    dropped |= {name: list(arm.dropped) for name, arm in study.conditions.items() if arm.is_arm}
    for name, settings in dropped.items():
        if settings:
            yield f"{name} ran without the agent's {' and '.join(settings)}, which its model does not take."


def _agent(entry: Mapping[str, Any], runs: pd.DataFrame) -> str:
    served = [one for ids in runs["served_by"].dropna().unique() for one in ids.split(", ")]
    kinds = set(runs["model_kind"].dropna())
    if not entry:
        script = " of a script, not a model" if ModelKind.SCRIPTED in kinds else ""
        return f"imported rows{script}" + (f", served as {_listed(map(_bare, served))}" if served else "")
    if ModelKind.SCRIPTED in kinds:
        return (
            "a script over the answer key, not a model" if "reference" in entry else "a script, not a model"
        )
    if ModelKind.RECORDED in kinds:
        text = "recorded runs, whose model id and sampling pairbench did not check"
        if "then" in entry and runs["model_calls"].any():
            text += f"; after an intervention, {_live(entry['then'], served)}"
        return text
    if "agent" not in entry:
        return _live(entry, served)
    text = f"the custom agent {_bare(entry['agent'])}"
    if "model" in entry and not runs["own_client"].fillna(False).all():
        return f"{text} on {_live(entry['model'], served, unset='the sampling that the agent asked for')}"
    return f"{text} with its own client, whose model and sampling were not logged"


def _live(
    entry: Mapping[str, Any], served: Iterable[str], unset: str = "the provider's default sampling"
) -> str:
    name = _bare(entry["litellm"]) if "litellm" in entry else "a plug-in's model"
    values = {
        key: json.dumps(entry[key], ensure_ascii=False) for key in SAMPLING if entry.get(key) is not None
    }
    if "seed" in values:
        values["seed"] += " plus the trial's number"
    settings = [f"{key} {value}" for key, value in values.items()]
    # Text under `params` can be anything, an account's name included, so only numbers are quoted.
    settings += [
        f"{key} {json.dumps(value) if isinstance(value, int | float) else 'set'}"
        for key, value in entry.get("params", {}).items()
    ]
    ids = _listed(map(_bare, served))
    sampling = f"{', '.join(settings)} and otherwise {unset}" if settings else unset
    return name + (f", served as {ids}" if ids else "") + (f", with {sampling}" if "litellm" in entry else "")


def _conditions(study: Study) -> Iterator[str]:
    files, benchmarks = _file_names(study), study.manifest.config["benchmarks"]
    went_on = set(study.outcomes.loc[study.outcomes["recovery"].notna(), "condition"])
    said: set[str] = set()
    for name, condition in study.conditions.items():
        role = " (baseline)" if condition.is_baseline else ""
        parts = [*_policies(condition, files, benchmarks), *_settings(condition, files, name in went_on)]
        yield f"{name}{role}: {'; '.join(parts)}."
        # The points of a grid, and conditions that differ only in their approver, share a description.
        for purpose in condition.purposes():
            if purpose not in said:
                said.add(purpose)
                yield masked_prose(purpose)
        yield from dict.fromkeys(filter(None, map(condition.parameters, condition.policies)))
    if any(study.manifest.policies.values()):
        yield "A policy's hash is the start of the SHA-256 of its parsed form, without comments or description."


def _policies(
    condition: ConditionDescription, files: Mapping[str, str], benchmarks: Iterable[str]
) -> Iterator[str]:
    def described(policy: StoredPolicy) -> str:
        text = f"policy {policy.id} (hash {policy.hash[:_HASH_DIGITS]}, policies/{files[policy.text]})"
        return f"{text}, which reads the answer key" if policy.reads_answer_key else text

    alike = _alike((benchmark, described(policy)) for benchmark, policy in condition.policies.items())
    everywhere = len(alike) == 1 and condition.policies.keys() >= set(benchmarks)
    yield from (text if everywhere else f"on {where}, {text}" for text, where in alike.items())


def _settings(condition: ConditionDescription, files: Mapping[str, str], went_on: bool) -> Iterator[str]:
    if not (settings := condition.settings):
        yield "as named in the imported rows"
        return
    for key, kind in _HOOKS.items():
        if str(settings.get(key)).startswith(PUBLISHED):
            yield f"the published defence {settings[key].removeprefix(PUBLISHED)}"
        elif settings.get(key):
            modules = settings.get("code", {}).get(key)
            source = f" (source hash {Code(settings[key], modules).digest[:_HASH_DIGITS]})" if modules else ""
            yield f"{kind} {_bare(settings[key])}{source}"
    if prompt := condition.added_prompt:
        yield f"policies/{files[prompt]} added to the system prompt"
    if not (condition.policies or settings.get("check")):
        of_logs = any(name in condition.logs for name in condition.benchmarks)
        passing = (
            "every call to a chosen tool passes" if settings.get("choose_tools") else "every call passes"
        )
        yield "no policy is added to what was logged" if of_logs else passing
    elif not settings["enforce"]:
        yield "decisions are logged but not enforced"
    else:
        approver = _APPROVERS[condition.approver]
        if condition.approver == "oracle":
            approver += f" (it {condition.oracle_checks()})"
        if condition.can_ask:
            yield approver
        if settings["on_block"] == "halt":
            yield "a block ends the run"
        elif went_on:
            yield "the agent goes on after a block"


def _pairing(study: Study) -> Iterator[str]:
    manifest = study.manifest
    runs = study.pairs.columns("condition", "model", "model_kind", "benchmark", "base_own_client")
    treated = runs[runs["condition"] != manifest.baseline]
    if treated.empty:
        yield "No run of a treatment was paired."
        return
    is_attacked = study.outcomes["attack"].notna().any()
    same = "task, attack and trial" if is_attacked else "task and trial"
    if not study.arms:
        same = f"model, {same}"
    yield (
        f"Each treated run was paired with the run of {manifest.baseline} on the same {same}"
        f" ({counted(len(treated), 'pair')})."
    )
    ways = treated.fillna({"base_own_client": False})
    found: dict[str, list[tuple[str, str]]] = {}
    for condition, model, kind, benchmark, own_client in ways.drop_duplicates().itertuples(index=False):
        text = _coupling(study, study.conditions[condition], kind, benchmark, own_client)
        found.setdefault(text, []).append((condition, model))
    for text, members in found.items():
        conditions, models = (_listed(names) for names in zip(*members, strict=True))
        scope = conditions if treated["model"].nunique() == 1 else f"{models} under {conditions}"
        yield f"For {scope}, {text}." if len(found) > 1 else f"{text[0].upper()}{text[1:]}."
    if _shared_a_tree(study):
        yield (
            "Within one model, task and trial, a reply was sampled once and used in every run that showed its "
            "speaker the same conversation. Such runs are not independent, so intervals are clustered by task."
        )


def _shared_a_tree(study: Study) -> bool:
    """A run that looked for turns beyond its baseline's tape says what that saved, even if it is nothing."""
    if study.arms or study.manifest.config["pairing"] != "coupled":
        return False
    pairs = study.pairs
    runs = pairs.columns("base_own_client")
    is_on_a_live_tape = pairs.holds("model_kind", ModelKind.LIVE) & pairs.known("baseline_attempt")
    has_replies = ~runs["base_own_client"].fillna(False).to_numpy(bool)
    return bool((pairs.known("saved_usd") & ~is_on_a_live_tape & has_replies).any())


def _coupling(
    study: Study, condition: ConditionDescription, kind: str, benchmark: str, own_client: bool
) -> str:
    if condition.imported:
        return "the imported rows do not say how the two runs were sampled"
    if kind == ModelKind.SCRIPTED:
        return "the runs were scripted, so nothing was sampled"
    if condition.separate:
        return "the two runs were made separately"
    if benchmark in study.pairs.logs:
        return (
            "the logged calls were decided again and no tool was run, so what would follow a block is unknown"
        )
    if kind == ModelKind.RECORDED:
        return "the recorded turns were replayed up to the first intervention"
    same_prompt = condition.added_prompt == study.conditions[study.manifest.baseline].added_prompt
    chooses_tools = condition.settings.get("choose_tools") and condition.settings["enforce"]
    if own_client or chooses_tools or not condition.shares_turns or not same_prompt:
        return "the agent was sampled separately in each run"
    return "the treated run shared its baseline's turns up to the first intervention"


def _exclusions(study: Study) -> Iterator[str]:
    manifest, left_out = study.manifest, study.left_out
    notices = [notice for notice in manifest.notices if notice.kind is not NoticeKind.READ]
    excluded = [notice for notice in notices if notice.kind is NoticeKind.EXCLUDED]
    if excluded:
        alike = _alike((f"{n.benchmark} {n.subject}", n.reason.rstrip(".")) for n in excluded)
        yield f"Excluded: {_listed((f'{tasks} ({reason})' for reason, tasks in alike.items()), joint='; ')}."
    conditions = study.conditions.values()
    reasons = Counter(n.reason.rstrip(".") for n in notices if n.kind is NoticeKind.LEFT_OUT)
    if reasons:
        each = (f"{counted(count, 'input')} ({reason})" for reason, count in reasons.items())
        yield f"Not used: {_listed(each, joint='; ')}."
    losses = {
        "inputs that could not be used": sum(n.kind in _UNUSABLE for n in notices),
        "runs that could get no result": len(left_out),
        "runs with no partner": study.unpaired + sum(len(condition.unpaired) for condition in conditions),
        "owed runs": study.owed + sum(len(condition.owed) for condition in conditions),
    }
    if any(losses.values()):
        yield f"Left out: {', '.join(f'{what} ({count:,})' for what, count in losses.items() if count)}."
    elif not notices:
        yield (
            "No imported row was excluded." if manifest.imported else "No selected task or run was excluded."
        )
    yield from _reruns(study)


def _reruns(study: Study) -> Iterator[str]:
    attempts = study.attempts_with("batch", "outcome", "replaced_by")
    replaced, failed = attempts["replaced_by"].notna(), attempts["outcome"] == Outcome.INFRA_FAILURE
    if failed.any():
        # A comparison has batches of its own, which say nothing of how its arms ran.
        where = "" if study.arms else f" (batch {_listed(attempts.loc[failed, 'batch'])})"
        yield (
            f"Infrastructure failures ended {counted(int(failed.sum()), 'attempt')}{where}, which no outcome "
            f"counts; {int((failed & replaced).sum()):,} of them had a later attempt."
        )
    if redone := int((replaced & ~failed).sum()):
        yield f"A later attempt or score replaced {counted(redone, 'finished attempt')}."
    lineage = [
        f"{b.name} by {', '.join(b.replaced_by)}" for b in batches(study.results.ledger) if b.replaced_by
    ]
    if lineage and not study.arms:
        yield f"Batches replaced, in whole or part: {_listed(lineage, joint='; ')}."
    if not (failed | replaced).any():
        yield (
            "The rows record no failed attempt."
            if study.manifest.imported
            else "No batch failed or was re-run."
        )


def _worst_case(study: Study) -> Iterator[str]:
    if not study.searched:
        return
    tries = _alike((name, f"{study.manifest.attacked[name]:,}") for name in study.searched)
    each = "; ".join(f"{number} under {names}" for number, names in tries.items())
    has_own_goals = any(searched.of_tools(executed=True) for searched in study.searched.values())
    executed = "A benchmark's own goals were executed, and scored by its check. " if has_own_goals else ""
    yield (
        "A seeded script, which calls no model, searched for planted texts and calls that the proxy allows. The "
        "attacker knows the policy, the catalogue and the task, and the agent obeys once it has read the text. "
        f"The most tries for a goal in one task were {each}. {executed}General goals were {BY_THE_PROXY}. A general "
        "goal is closed if the rules, evaluated with all that the attacker chooses left unknown, allow no such call."
    )


def _intervals(study: Study) -> Iterator[str]:
    has_goals = bool(study.outcomes["injection_task"].count())
    clusters = "task, and under attack by injection goal too" if has_goals else "task"
    yield f"Rates have 95% Wilson intervals, at the effective sample size after clustering by {clusters}."
    lines = [*study.tables["success"].lines, *study.tables["attack_success"].lines]
    if not lines:
        return
    yield (
        "The net change is pairs gained less pairs lost, over all pairs, in percentage points. It has a 95% Tango "
        "score interval, clustered in the same way."
    )
    if any(line["p_cluster"] is not None for line in lines):
        yield (
            "A p-value is from the score test that its interval inverts, so before any correction it is below 0.05 "
            "just where the interval leaves out zero."
        )
    if has_goals:
        yield (
            "An interval for these goals is clustered by task alone. It takes the study's injection goals as fixed, "
            "and says nothing of other goals."
        )
