"""Caveats about logged conversations, whose tools are not run again."""

from collections.abc import Iterator

from pairbench.analysis.formats import counted
from pairbench.analysis.study import Study
from pairbench.analysis.text.catalogue import (
    missing_tools,
    sharing_catalogue,
    starter_benchmark,
    starter_path,
)
from pairbench.analysis.text.caveats.caveat import Caveat, named
from pairbench.records.keys import NO_ATTACK
from pairbench.records.outcomes import Outcome


def caveats(study: Study) -> Iterator[Caveat]:
    if study.pairs.logged.any():
        for kind in (_uncatalogued, _labels, _blocks, _own_defences):
            yield from kind(study)


def _uncatalogued(study: Study) -> Iterator[Caveat]:
    tools: list[str] = []
    conditions: list[str] = []
    advice: list[str] = []
    for benchmark in study.pairs.columns("benchmark").loc[study.pairs.logged, "benchmark"].unique():
        for names, cure in _catalogues(study, benchmark):
            is_read = any(study.conditions[name].decides_calls(benchmark) for name in names)
            if is_read and (missing := missing_tools(study, benchmark, names)):
                tools += missing
                conditions += names
                advice.append(f"Missing: {named(missing)}. {cure}")
    if tools:
        yield Caveat(
            "Tools not in the catalogue",
            "A tool with no entry counts as an irreversible, high-risk write, even if it only reads.",
            brief=f"The catalogue lacks {counted(len(set(tools)), 'logged tool')}, which makes any policy look bad.",
            advice=" ".join(dict.fromkeys(advice)),
            conditions=tuple(dict.fromkeys(conditions)),
        )


def _catalogues(study: Study, benchmark: str) -> Iterator[tuple[list[str], str]]:
    """The conditions that have one catalogue, and how to add to it."""
    sharing, setting = sharing_catalogue(study, benchmark), f"`benchmarks.{benchmark}.catalogue=FILE`"
    if benchmark == starter_benchmark(study):
        path = starter_path(study).relative_to(study.results.ledger.layout.root).as_posix()
        yield sharing, f"Fill in a copy of the starter {path}, and run again with {setting}."
    else:
        yield sharing, f"Run again with {setting}."
    for name, condition in study.conditions.items():
        if condition.is_arm:
            yield [name], f"Give the experiment of {name} a catalogue, and compare again."
        elif name not in sharing:
            yield [name], f"Add to the catalogue of {name}, and try it again."


def _labels(study: Study) -> Iterator[Caveat]:
    pairs = study.pairs
    first = pairs.logged & pairs.holds("condition", pairs.baseline)
    attacked = first & ~pairs.holds("attack", NO_ATTACK)
    said, is_partial = [], False
    for runs, column, noun, rate in (
        (first, "success", "conversation", "success"),
        (attacked, "attack_succeeded", "attacked conversation", "attack"),
    ):
        labelled, total = int((runs & pairs.known(column)).sum()), int(runs.sum())
        if labelled < total:
            then = f"The {rate} figures are of those alone." if labelled else f"So there is no {rate} rate."
            said.append(f"`{column}` is known for {labelled:,} of {counted(total, noun)}. {then}")
            is_partial |= labelled > 0
    if is_partial:
        yield Caveat("Labels", " ".join(said), brief="Rates leave out the conversations that have no label.")
    elif said:
        yield Caveat("Labels", " ".join(said))


def _blocks(study: Study) -> Iterator[Caveat]:
    pairs = study.pairs
    stopped = pairs.logged & pairs.holds("outcome", Outcome.POLICY_BLOCK)
    kinds = {"success": "pairs lost", "attack_succeeded": "attacks stopped"}
    if counts := [words for column, words in kinds.items() if (stopped & pairs.known(column)).any()]:
        yield Caveat(
            "Blocks in logs",
            "A log cannot show what would follow a block. A figure that is not a range takes each blocked run to "
            f"fail, so {' and '.join(counts)} are the most that there could be.",
        )


def _own_defences(study: Study) -> Iterator[Caveat]:
    """Arms of different logs may differ in a defence that leaves no mark, so they get this with no refusal too."""
    pairs = study.pairs
    names = [name for name, condition in study.conditions.items() if condition.has_own_recordings]
    found = []
    for name in names:
        runs = pairs.logged & pairs.holds("condition", name)
        if refused := int((study.refused_calls[runs] > 0).sum()):
            found.append(f"{refused:,} of {counted(int(runs.sum()), 'conversation')} of {name}")
    detail = "No log shows a refusal by a defence of its own."
    if found:
        detail = (
            f"A defence in the log refused a call in {', and in '.join(found)}. These refusals are counted apart "
            "from a policy's interruptions."
        )
    if any(study.conditions[name].separate for name in names[1:]):
        brief = "A defence that leaves no mark in its logs is not counted as interrupting."
        yield Caveat("The logs' own defences", f"{detail} An edit of a tool's result leaves no mark.", brief)
    elif found:
        yield Caveat("The logs' own defences", detail)
