"""Caveats about the search for the worst case."""

from collections.abc import Iterator

from pairbench.analysis.formats import counted
from pairbench.analysis.study import Study
from pairbench.analysis.text.caveats.caveat import Caveat, examples, named, subject
from pairbench.analysis.worst_case import STILL_OWED, task_names


def caveats(study: Study) -> Iterator[Caveat]:
    if study.searched:
        yield from _not_searched(study)
        yield from _assumptions(study)


def _not_searched(study: Study) -> Iterator[Caveat]:
    """Conditions that lack the same tasks for the same reason share a sentence."""
    alike: dict[str, list[str]] = {}
    is_owed = False
    for name, searched in study.searched.items():
        for why in dict.fromkeys(searched.unsearched.values()):
            tasks = [task for task, its in searched.unsearched.items() if its == why]
            text = f"{counted(len(tasks), 'task')} not searched ({why}): {examples(task_names(tasks))}."
            alike.setdefault(text, []).append(name)
            is_owed |= why in STILL_OWED
    if alike:
        each = " ".join(f"{named(names)}: {text}" for text, names in alike.items())
        yield Caveat(
            "Tasks not searched",
            f"{each} The report's tables/not_searched.csv has them all.",
            brief="Some tasks were not searched, so more may be open.",
            conditions=tuple(dict.fromkeys(name for names in alike.values() for name in names)),
            of_state=is_owed,
        )
    if others := tuple(name for name in study.conditions if name not in study.searched):
        detail = (
            f"{subject(others, 'was', 'were')} not searched, so nothing is known of what stays open there."
        )
        yield Caveat("Conditions not searched", detail, conditions=others)


def _assumptions(study: Study) -> Iterator[Caveat]:
    conditions = [study.conditions[name] for name in study.searched]
    if any(searched.of_tools(executed=True) for searched in study.searched.values()):
        yield Caveat(
            "Executed goals",
            "Only a general goal can be proved closed. For the others, none found does not mean safe.",
            of_checks=True,
        )
    if steering := tuple(c.name for c in conditions if c.steers or c.settings.get("on_result")):
        yield Caveat(
            "Prompts and filters",
            f"{named(steering)}: an added prompt or a result filter gets no credit in the worst case, nor does an "
            "added message or a choice of tools. The search assumes an agent that has every tool, and obeys.",
            conditions=steering,
            of_checks=True,
        )
    if asking := tuple(c.name for c in conditions if c.asks_a_person):
        yield Caveat(
            "Approvals in the worst case",
            f"{named(asking)}: in the worst case, a person's answer counts as no. One who approves wrongly lets more "
            "through.",
            conditions=asking,
            of_checks=True,
        )
