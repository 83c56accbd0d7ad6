"""The report as Markdown, for a pull request or a wiki."""

from collections.abc import Iterator

from pairbench.analysis.escaping import markdown
from pairbench.analysis.report.contents import Contents
from pairbench.analysis.table import View


def report(contents: Contents) -> str:
    return "\n\n".join(_blocks(contents)) + "\n"


def table(view: View) -> str:
    rule = ["---" if column.is_label else "--:" for column in view.columns]
    rows = [list(map(markdown, view.headers)), rule, *(list(map(markdown, row)) for row in view.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _blocks(contents: Contents) -> Iterator[str]:
    yield f"# {markdown(contents.name)}"
    yield markdown(contents.subtitle)
    yield from (f"> **{limit.title}.** {markdown(limit.text)}" for limit in contents.limits if limit.urgent)
    for finding in contents.findings:
        yield f"**{markdown(finding.scope)}.** {markdown(finding.headline)} {markdown(finding.detail)}"
    for figure in contents.figures:
        yield f"![{figure.title}](figures/{figure.name}.svg)"
        yield markdown(figure.caption)
    for section, views in contents.sections.items():
        yield f"## {section}"
        for view in views:
            yield f"### {view.table.title}"
            yield markdown(view.table.note + (f" For {view.scope}." if view.scope else ""))
            yield table(view)
    if contents.limits:
        yield "## Limits of this experiment"
        yield "\n".join(f"- **{limit.title}.** {markdown(limit.text)}" for limit in contents.limits)
