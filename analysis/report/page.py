"""`report.html`: one file that needs no network."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from itertools import takewhile

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup, escape

from pairbench.analysis.pairs import Level
from pairbench.analysis.report import browsing
from pairbench.analysis.report.contents import NO_PAIRS, Contents, with_code
from pairbench.analysis.report.sections import report_sections
from pairbench.analysis.study import Study
from pairbench.analysis.table import Line, View, common_start
from pairbench.analysis.tables.measures import measures
from pairbench.analysis.tables.scoreboard import by_scope
from pairbench.inputs.display import visible
from pairbench.records.masking import masked_prose


def asset(name: str) -> str:
    return files("pairbench.analysis.report").joinpath("assets", name).read_text("utf-8")


def page(whole: Study, contents: Contents) -> Iterator[str]:
    """The page, piece by piece. Everything that is not our own markup is escaped."""
    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.filters["prose"] = _prose
    study = whole.shown
    script, stored = asset("pair.js") + asset("report.js"), browsing.with_transcripts(study)
    ways = browsing.stored_ways(study)
    sections = report_sections(study, suites=True)
    views = [view for section in sections for view in section.views]
    return environment.get_template("report.html.jinja").generate(
        contents=contents,
        scopes=by_scope(contents.scoreboard.lines),
        measures=measures(contents.scoreboard.lines),
        sections=sections,
        repeated_headings=_repeated_headings,
        no_pairs=NO_PAIRS,
        has_suites=any(n.group and n.group.level is Level.SUITE for view in views for n in view.lines),
        ways=set(ways),
        has_transcripts=bool(stored),
        style=Markup(asset("base.css") + asset("report.css") + asset("dialog.css")),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        base64=_base64,
        selections=browsing.Selections(whole),
        runs=browsing.run_index(study, stored, ways),
        chunks=browsing.transcript_chunks(whole, stored, ways),
    )


def _repeated_headings(view: View) -> Iterator[tuple[Line, int]]:
    """Each line, and how many of its first headings the row above it has too, whether or not suites are shown."""
    above: list[str] = []
    above_without_suites: list[str] = []
    for line in view.lines:
        headings = [column.text(line) for column in takewhile(lambda one: one.is_heading, view.columns)]
        is_suite = line.group and line.group.level is Level.SUITE
        repeated = common_start(headings, above)
        if not is_suite:
            repeated = min(repeated, common_start(headings, above_without_suites))
            above_without_suites = headings
        above = headings
        yield line, repeated


def _as_text(value: object) -> object:
    return visible(masked_prose(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    return Markup(with_code(visible(masked_prose(text)), escape, lambda code: f"<code>{escape(code)}</code>"))


def _base64(data: bytes) -> Markup:
    return Markup(base64.b64encode(data).decode())
