"""The report as Markdown, for a pull request or a wiki."""

from collections.abc import Iterable, Iterator

from pairbench.analysis.escaping import markdown
from pairbench.analysis.report.contents import Contents, Drawing, with_code
from pairbench.analysis.table import Table, View
from pairbench.analysis.tables.scoreboard import Cell, by_scope, legend, measures
from pairbench.analysis.text.first_page import plain


def report(contents: Contents) -> str:
    return "\n\n".join(_blocks(contents)) + "\n"


def table(view: View) -> str:
    rule = ["---" if column.is_label else "--:" for column in view.columns]
    return _grid([map(markdown, view.headers), rule, *(map(markdown, row) for row in view.rows)])


def _grid(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _blocks(contents: Contents) -> Iterator[str]:
    yield f"# {markdown(contents.name)}"
    yield markdown(contents.subtitle)
    yield from (
        f"> **{caveat.title}.** {_prose(caveat.text)}" for caveat in contents.caveats if caveat.urgent
    )
    if contents.briefs_first:
        yield from _briefs(contents)
    yield from _scoreboard(contents.scoreboard)
    yield from map(_prose, filter(None, [*contents.best, contents.not_shown]))
    if contents.goals_note:
        yield f"## {contents.goals_title}"
        if contents.goals:
            yield "\n".join(f"- **{markdown(text)}** {markdown(plain(*how))}" for text, how in contents.goals)
        yield markdown(contents.goals_note)
    if not contents.briefs_first:
        yield from _briefs(contents)
    for figure in [*contents.grids, *contents.frontiers, *contents.figures]:
        yield f"![{figure.title}](figures/{figure.name}.svg)"
        yield f"{markdown(figure.caption)} {_figure_files(figure)}"
    for view in contents.tables:
        yield f"## {view.table.title}"
        note = markdown(view.note + (f" For {view.scope}." if view.scope else ""))
        yield f"{note} {_table_files(view.table)}"
        yield table(view)
    if others := [caveat for caveat in contents.caveats if not caveat.urgent]:
        yield "## Limits of this experiment"
        yield "\n".join(f"- **{caveat.title}.** {_prose(caveat.text)}" for caveat in others)
    yield "## Methods"
    yield from (f"**{title}.** {_prose(text)}" for title, text in contents.methods)
    yield "## More tables and figures"
    links = {
        section: [f"{table.title} {_table_files(table)}" for table in tables]
        for section, tables in contents.other_tables.items()
    }
    links["Figures"] = [f"{figure.title} {_figure_files(figure)}" for figure in contents.other_figures]
    links["Policies"] = [f"[{markdown(name)}](policies/{name})" for name in contents.policies]
    yield "\n".join(f"- **{section}:** {'; '.join(found)}" for section, found in links.items() if found)


def _prose(text: str) -> str:
    return with_code(text, markdown, lambda code: f"`{code}`")


def _briefs(contents: Contents) -> Iterator[str]:
    for scope, briefs in contents.briefs.items():
        for brief in briefs:
            yield f"## {markdown(brief.condition)} ({markdown(scope)})"
            yield "\n".join(
                f"- **{title}.** {markdown(plain(words))}" for title, words in brief.points.items()
            )


def _scoreboard(board: Table) -> Iterator[str]:
    if not board.lines:
        yield "No pair is complete, so there is nothing to compare."
        return
    shown, scopes = measures(board.lines), by_scope(board.lines)
    yield f"## {board.title}"
    rows = [["condition", *(measure.header for measure in shown)], ["---"] * (1 + len(shown))]
    for scope, lines in scopes.items():
        rows.append([f"*{markdown(scope)}*", *[""] * len(shown)])
        rows += [
            [markdown(line.group.condition), *(_cell(measure.cell(line)) for measure in shown)]
            for line in lines
            if line.group
        ]
    yield _grid(rows)
    yield "\n".join(
        f"- **{markdown(name)}:** {markdown(words)}" + (f" *{markdown(caveat)}*" if caveat else "")
        for name, words, caveat in legend(board.lines)
    )
    yield f"{markdown(board.note)} {_table_files(board)}"


def _cell(cell: Cell) -> str:
    return f"**{cell.figure}** {cell.interval}".rstrip() + (f"; {cell.remark}" if cell.remark else "")


def _table_files(table: Table) -> str:
    return f"([CSV](tables/{table.name}.csv), [LaTeX](tables/{table.name}.tex))"


def _figure_files(figure: Drawing) -> str:
    return f"([SVG](figures/{figure.name}.svg), [PDF](figures/{figure.name}.pdf))"
