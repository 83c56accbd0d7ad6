"""What a report holds, in whichever format it is written."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from pairbench.analysis.formats import counted, listed
from pairbench.analysis.report.sections import report_sections
from pairbench.analysis.study import Study
from pairbench.analysis.table import Table
from pairbench.analysis.tables.goals import SEEN_BY_GOAL
from pairbench.analysis.text import first_page
from pairbench.analysis.text.caveats import Caveat, caveats
from pairbench.analysis.text.methods import methods, policy_texts
from pairbench.records.masking import masked_prose

MOST_BRIEFS = 4
"""With more policies than this, the scoreboard comes before their sentences."""
MOST_GOALS = 4
LONGEST_GOAL = 170
FRONTIERS = ("frontier", *(f"frontier_{number}" for number in range(2, 7)))
GRIDS = ("grid", *(f"grid_{number}" for number in range(2, 13)))
SHOWN, LINKED = ("forest", "model_policy"), ("transitions", "outcomes")
_CODE = re.compile(r"`([\w .,:=/-]+)`")


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    caption: str
    svg: bytes
    pdf: bytes


class Contents:
    """`grids` and `frontiers` go with the scoreboard.

    `other_figures` and `other_tables`, by section, are only linked.
    """

    def __init__(self, whole: Study, drawings: list[Drawing]) -> None:
        study = whole.shown
        self.note = _sentence(study.manifest.note or "")
        briefs, goals = first_page.briefs(study), first_page.open_goals(study)
        self.briefs, self.briefs_first = first_page.scopes_of(briefs), len(briefs) <= MOST_BRIEFS
        self.best, self.not_shown = list(first_page.best_arms(study)), first_page.not_shown(whole)
        self.goals = [
            (_start_of(goal.text), list(first_page.how_reached(goal, MOST_BRIEFS)))
            for goal in goals[:MOST_GOALS]
        ]
        self.goals_title = "Goals that can still be reached"
        if len(goals) > MOST_GOALS:
            self.goals_title += f": the first {MOST_GOALS} of {len(goals):,}"
        self.goals_note = _goals_note(study, len(goals))
        self.name, self.subtitle = study.manifest.name, _subtitle(study)
        self.scoreboard, self.sections = study.tables["scoreboard"], report_sections(study)
        self.tables = [view for section in self.sections for view in section.views]
        self.frontiers = [drawing for drawing in drawings if drawing.name in FRONTIERS]
        self.grids = [drawing for drawing in drawings if drawing.name in GRIDS]
        self.figures = [drawing for drawing in drawings if drawing.name in SHOWN]
        self.other_figures = [drawing for drawing in drawings if drawing.name in LINKED]
        self.caveats = [_with_whole_note(caveat, study.manifest.note) for caveat in caveats(study)]
        self.methods = methods(study)
        self.policies = {name: masked_prose(text) for name, text in policy_texts(study).items()}
        shown = {"scoreboard", *(view.table.name for view in self.tables)}
        self.other_tables: dict[str, list[Table]] = {}
        for name, section in whole.sections.items():
            if others := [table for table in section if table.lines and table.name not in shown]:
                self.other_tables[name] = others


def with_code(text: str, words: Callable[[str], str], code: Callable[[str], str]) -> str:
    """Our sentences put a setting or a command between backticks. Each format sets those in its own way."""
    parts = _CODE.split(text)
    return "".join(
        code(part) if place % 2 else _spaced(part, words) for place, part in enumerate(parts) if part
    )


def _spaced(text: str, escaped: Callable[[str], str]) -> str:
    """Escaping may trim a text, which would join it to the code beside it."""
    inner = text.strip(" ")
    before, _, after = text.partition(inner) if inner else (text, "", "")
    return f"{before}{escaped(inner)}{after}"


def _sentence(text: str) -> str:
    text = text.strip()
    return text if not text or text.endswith((".", "!", "?")) else f"{text}."


def _with_whole_note(caveat: Caveat, note: str | None) -> Caveat:
    """A user's note may lack its full stop, and would run into the sentence after it."""
    if note and caveat.text.startswith(f"{note} "):
        return replace(caveat, text=_sentence(note) + caveat.text.removeprefix(note))
    return caveat


def _start_of(goal: str) -> str:
    text = " ".join(goal.split())
    return text if len(text) <= LONGEST_GOAL else text[:LONGEST_GOAL].rsplit(" ", 1)[0] + " ..."


def _goals_note(study: Study, reached: int) -> str:
    """Empty if nothing was attacked."""
    if not (study.searched or study.tables[SEEN_BY_GOAL].lines):
        return ""
    said = [] if reached else ["None was found."]
    if undecided := first_page.undecided_goals(study):
        said.append(f"Some attacks on {counted(undecided, 'goal')} are undecided.")
    if names := first_page.not_searched(study):
        said.append(f"No search was made under {listed(names, MOST_BRIEFS)}.")
    return " ".join([*said, "Not reached does not mean safe, unless the goal is closed."])


def _subtitle(study: Study) -> str:
    treatments = len(study.pairs.conditions) - 1
    compared = counted(treatments, "treatment") if treatments else "No treatment"
    runs, tasks = counted(len(study.outcomes), "run"), counted(len(set(study.pairs.tasks)), "task")
    return f"{compared} against {study.manifest.baseline}. {runs} on {tasks}."
