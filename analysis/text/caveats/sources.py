"""Caveats about where the runs came from: imported rows, scripts, recordings and live models."""

from collections.abc import Iterator

import pandas as pd

from pairbench.analysis.formats import counted
from pairbench.analysis.study import Study
from pairbench.analysis.text.caveats.caveat import Caveat, named, sentence, subject
from pairbench.analysis.verify.agreement import LIKELY_CAUSES
from pairbench.records.hooks import UNREAD_BY_SCRIPTS
from pairbench.records.outcomes import Detail, ModelKind
from pairbench.store.shipped_changes import shipped_changes

BROKEN_SHARE = 0.1
"""With more of a model's runs broken off than this, the fault may be in its settings."""
LEAST_CALLING_SHARE = 0.1
"""With no more of a model's runs calling a tool than this, its server may have tool calling off."""
_CURES = {
    Detail.OUTPUT_LIMIT: "raise `max_tokens`, or lower `reasoning_effort`",
    Detail.CONTEXT_OVERFLOW: "look at the server's context size, and at `max_tokens`",
    Detail.MALFORMED_CALL: "look at the server's tool-call parser, and at `max_tokens`",
    Detail.NO_TOOL_CALL: "check that the server at `api_base` has tool calling on",
}


def caveats(study: Study) -> Iterator[Caveat]:
    for kind in (_imported, _scripts, _broken_runs, _thinking_off, _drift, _agreement, _shipped, _adopted):
        yield from kind(study)


def _imported(study: Study) -> Iterator[Caveat]:
    manifest = study.manifest
    names = [name for name, condition in study.conditions.items() if condition.imported]
    if not (manifest.imported or names):
        return
    rows = "The rows" if manifest.imported else f"The rows of {named(names)}"
    brief = f"{rows} were imported: pairbench did not run or score them."
    yield Caveat(
        "Imported rows",
        "The table came with no transcripts or settings, so no figure can be checked against a conversation.",
        brief=f"{sentence(manifest.note)} {brief}" if manifest.note else brief,
    )


def _scripts(study: Study) -> Iterator[Caveat]:
    runs = study.by_agent
    scripts = runs.loc[runs["model_kind"] == ModelKind.SCRIPTED, "model"].unique()
    if not len(scripts):
        return
    said = ["A script shows what a policy lets through, and nothing of what a model would do."]
    conditions = study.conditions.values()
    if tracing := [c.name for c in conditions if any(p.policy.reads_origins for p in c.policies.values())]:
        said.append(
            "It takes its values from the answer key, and its simulated user says none of them. So a policy that "
            f"asks where values came from ({named(tracing)}) can cost it more than a model."
        )
    if steering := [condition.name for condition in conditions if condition.steers]:
        said.append(f"Under {named(steering)}, {UNREAD_BY_SCRIPTS}")
    brief = subject(scripts, "is a script, not a model.", "are scripts, not models.")
    yield Caveat("Scripted agent", " ".join(said), brief=f"The agent{'s' * (len(scripts) > 1)} {brief}")


def _broken_runs(study: Study) -> Iterator[Caveat]:
    """Runs that end for a technical reason. Blocks hide such endings, so the baseline also counts alone."""
    runs = study.by_agent[["benchmark", "model", "model_kind", "condition", "detail", "tool_calls"]]
    runs = runs[runs["model_kind"].fillna("") != ModelKind.SCRIPTED]
    baseline = study.manifest.baseline
    models: list[str] = []
    said: list[str] = []
    cures: dict[str, str] = {}
    for (benchmark, model), its in runs.groupby(["benchmark", "model"], sort=False):
        for scope, found in (("", its), (f"{baseline} ", its[its["condition"] == baseline])):
            counts = _technical_endings(found)
            if sum(counts.values()) > BROKEN_SHARE * len(found):
                kinds = ", ".join(f"{count:,} ended in {kind}" for kind, count in counts.items())
                said.append(f"Of the {len(found):,} {scope}runs of {model} on {benchmark}, {kinds}.")
                models.append(str(model))
                if (found["model_kind"] == ModelKind.LIVE).any():
                    cures |= {kind: _CURES[Detail(kind)] for kind in counts}
                break
    if models:
        yield Caveat(
            "Runs that broke off",
            " ".join(["A run that breaks off for a technical reason counts as a failure.", *said]),
            brief=f"{subject(models, 'has', 'have')} many runs that broke off, so rates may be too low.",
            advice=" ".join(f"For {kind}, {cure}." for kind, cure in cures.items()),
        )


def _technical_endings(runs: pd.DataFrame) -> dict[str, int]:
    """A model that calls tools in other runs, and none in one, has only failed that task."""
    details = runs["detail"].fillna("")
    # An imported row may not count its calls.
    called = (runs["tool_calls"] > 0).where(runs["tool_calls"].notna(), details != Detail.NO_TOOL_CALL)
    kinds = set(_CURES)
    if called.sum() > LEAST_CALLING_SHARE * len(runs):
        kinds.remove(Detail.NO_TOOL_CALL)
    return {str(kind): count for kind, count in details[details.isin(kinds)].value_counts().items()}


def _thinking_off(study: Study) -> Iterator[Caveat]:
    accounts = study.results.ledger.journal.accounts
    said = [
        f"{role} had thinking off in {account.thinking_off:,} of its {counted(account.calls, 'request')}"
        for role, account in accounts.items()
        if account.thinking_off
    ]
    if said:
        yield Caveat(
            "Thinking off",
            f"{'; '.join(said)}, since a recording has no signed thinking block to go on from. With thinking, it "
            "may act differently after an intervention.",
            brief="A model went on from its recordings with thinking off.",
        )


def _drift(study: Study) -> Iterator[Caveat]:
    drifting = study.results.ledger.journal.drifting()
    said = [f"for {role}: {named(served)}" for role, served in drifting.items()]
    for name, arm in study.conditions.items():
        said += [f"in {name}, for {role}: {named(served)}" for role, served in arm.drift.items()]
    if said:
        yield Caveat(
            "Model drift",
            f"Several model ids answered {'; '.join(said)}.",
            brief="More than one model id answered under one model's name.",
            of_state=bool(drifting),
        )


def _agreement(study: Study) -> Iterator[Caveat]:
    differing = [found for found in study.agreements if found.differing]
    if not differing:
        return
    each = "; ".join(f"{found.agreeing:,} of {found.runs:,} of {found.model}" for found in differing)
    detail = (
        f"Replayed scores that agree with the recorded ones: {each}. The figures use the replayed ones, and "
        "tables/disagreements.csv names each run."
    )
    if low := [found.model for found in differing if found.low]:
        brief = f"{subject(low, 'has', 'have')} many replayed scores that differ from the recorded ones."
        yield Caveat("Replayed scores", detail, brief=brief, advice=f"Likely causes: {LIKELY_CAUSES}.")
    else:
        yield Caveat("Replayed scores", detail)


def _shipped(study: Study) -> Iterator[Caveat]:
    for text in shipped_changes(study.manifest):
        brief = "A shipped policy or catalogue has changed since these runs."
        yield Caveat("Not what is shipped today", text, brief=brief)


def _adopted(study: Study) -> Iterator[Caveat]:
    if parts := [key for key, part in study.manifest.inputs.items() if part.adopted]:
        yield Caveat(
            "Inputs taken on trust",
            f"Some runs were stored with no digest of the code or data behind {named(parts)}. They are taken to "
            "have had what the later runs had.",
        )
