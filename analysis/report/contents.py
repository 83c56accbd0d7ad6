"""What a report holds, in whichever format it is written."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pairbench.analysis.report.sections import report_sections
from pairbench.analysis.study import Study
from pairbench.analysis.table import Table
from pairbench.analysis.tables.worst_case import BY_TOOL
from pairbench.analysis.text import first_page
from pairbench.analysis.text.caveats import caveats
from pairbench.analysis.text.caveats.caveat import sentence
from pairbench.analysis.text.methods import methods, policy_texts
from pairbench.records.masking import masked_prose

FRONTIERS = ("frontier", *(f"frontier_{number}" for number in range(2, 7)))
GRIDS = ("grid", *(f"grid_{number}" for number in range(2, 13)))
CHANGES = ("forest", "model_policy")
NO_PAIRS = "No pair is complete, so there is nothing to compare."
_CODE = re.compile(r"`([\w .,:=/-]+)`")


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    caption: str
    svg: bytes
    pdf: bytes


class Contents:
    """The first page has the `warnings`, `sentences`, `scoreboard`, `remarks`, `figure` and `tools`.

    `other_tables`, by section, are only linked.
    """

    def __init__(self, whole: Study, drawings: list[Drawing]) -> None:
        study = whole.shown
        self.name, self.subtitle = study.manifest.name, first_page.subtitle(study)
        self.note = sentence(study.manifest.note) if study.manifest.note else ""
        self.caveats = caveats(study)
        self.warnings = [caveat.brief for caveat in self.caveats if caveat.urgent]
        self.sentences = first_page.sentences(study)
        self.scoreboard = study.tables["scoreboard"]
        remarks = [*first_page.best_arms(study), first_page.not_searched(study), first_page.not_shown(whole)]
        self.remarks = [text for text in remarks if text]
        self.tools = study.view(BY_TOOL) if study.tables[BY_TOOL].lines else None
        in_order = [one for names in (GRIDS, CHANGES, FRONTIERS) for one in drawings if one.name in names]
        self.figure, self.figures = next(iter(in_order), None), in_order[1:]
        self.sections = report_sections(study)
        self.tables = [view for section in self.sections for view in section.views]
        self.methods = methods(study)
        self.policies = {name: masked_prose(text) for name, text in policy_texts(study).items()}
        shown = {"scoreboard", BY_TOOL, *(view.table.name for view in self.tables)}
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
