"""The report as Markdown, for a pull request or a wiki."""

from collections.abc import Iterable, Iterator

from pairbench.analysis.escaping import markdown
from pairbench.analysis.report.contents import NO_PAIRS, Contents, Drawing, with_code
from pairbench.analysis.table import Table, View
from pairbench.analysis.tables.measures import Cell, measures
from pairbench.analysis.tables.scoreboard import by_scope
from pairbench.analysis.text.sentences import plain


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
    yield from _first_page(contents)
    for section in contents.sections:
        yield f"## {section.title}"
        for view in section.views:
            if section.has_heading(view):
                yield f"### {markdown(view.table.title)}"
            yield f"{_prose(f'{view.note} {view.about}')} {_table_files(view.table)}"
            yield table(view)
    if contents.figures:
        yield "## Figures"
    for figure in contents.figures:
        yield from _figure(figure)
    if contents.caveats:
        yield "## Limits"
        yield "\n".join(f"- **{caveat.title}.** {_prose(caveat.text)}" for caveat in contents.caveats)
    yield "## Methods"
    yield from (f"**{title}.** {_prose(text)}" for title, text in contents.methods)
    yield "## More tables"
    links = {
        section: [f"{table.title} {_table_files(table)}" for table in tables]
        for section, tables in contents.other_tables.items()
    }
    links["Policies"] = [f"[{markdown(name)}](policies/{name})" for name in contents.policies]
    yield "\n".join(f"- **{section}:** {'; '.join(found)}" for section, found in links.items() if found)


def _prose(text: str) -> str:
    return with_code(text, markdown, lambda code: f"`{code}`")


def _first_page(contents: Contents) -> Iterator[str]:
    if contents.warnings:
        yield f"> {' '.join(map(_prose, contents.warnings))} See [Limits](#limits)."
    for condition, words in contents.sentences:
        yield f"Under **{markdown(condition)}**{markdown(plain(words))}"
    yield from _scoreboard(contents.scoreboard)
    yield from map(_prose, contents.remarks)
    if contents.figure:
        yield from _figure(contents.figure)
    if view := contents.tools:
        yield f"**{view.table.title}.** {view.note} {_table_files(view.table)}"
        yield table(view)


def _figure(figure: Drawing) -> Iterator[str]:
    yield f"![{markdown(figure.title)}](figures/{figure.name}.svg)"
    yield f"{markdown(figure.caption)} {_figure_files(figure)}"


def _scoreboard(board: Table) -> Iterator[str]:
    if not board.lines:
        yield NO_PAIRS
        return
    shown, scopes = measures(board.lines), by_scope(board.lines)
    rows = [["condition", *(measure.header for measure in shown)], ["---"] * (1 + len(shown))]
    for scope, lines in scopes.items():
        rows.append([f"*{markdown(scope)}*", *[""] * len(shown)])
        rows += [
            [markdown(line.group.condition), *(_cell(measure.cell(line)) for measure in shown)]
            for line in lines
            if line.group
        ]
    yield _grid(rows)
    yield f"{markdown(board.note)} {_table_files(board)}"


def _cell(cell: Cell) -> str:
    figure, *rest = cell.texts
    return f"**{figure}** {'; '.join(rest)}".rstrip()


def _table_files(table: Table) -> str:
    return f"([CSV](tables/{table.name}.csv), [LaTeX](tables/{table.name}.tex))"


def _figure_files(figure: Drawing) -> str:
    return f"([SVG](figures/{figure.name}.svg), [PDF](figures/{figure.name}.pdf))"
