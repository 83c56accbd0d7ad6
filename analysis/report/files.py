"""Writes the report folder, and clears from it what an earlier report left."""

import re
from pathlib import Path

from pairbench.analysis.escaping import to_csv
from pairbench.analysis.report import figures, latex, latex_tables, markdown
from pairbench.analysis.report.contents import Contents
from pairbench.analysis.report.options import Options, keep_options
from pairbench.analysis.report.page import page
from pairbench.analysis.study import Study
from pairbench.analysis.text.catalogue import write_starter
from pairbench.analysis.text.methods import policy_texts
from pairbench.store.layout import replacing, write_text


def write_report(study: Study) -> Path:
    """Returns the path of `report.html`."""
    folder = study.results.ledger.layout.report
    tables = {name: table for name, table in study.tables.items() if table.lines or table.fields}
    drawings = figures.draw(study.shown)
    contents = Contents(study, drawings)
    keep_options(study.results.ledger.layout, Options(margin=study.margin, pool=study.pool))
    write_starter(study)
    note = study.manifest.note
    on_the_page = {view.table.name: view for view in contents.tables}
    for name, table in tables.items():
        frame, view = table.frame, on_the_page.get(name) or study.shown.view(name)
        write_text(folder / "tables" / f"{name}.csv", to_csv(frame.assign(note=note) if note else frame))
        write_text(folder / "tables" / f"{name}.tex", latex_tables.table(view, contents.note))
    for name, text in contents.policies.items():
        write_text(folder / "policies" / name, text)
    for figure in drawings:
        for suffix, data in ((".svg", figure.svg), (".pdf", figure.pdf)):
            with replacing(folder / "figures" / (figure.name + suffix)) as scratch:
                scratch.write_bytes(data)
    # An old table beside new ones would be mistaken for a current one.
    earlier = study.tables.keys() | latex_tables.written_in(folder / "tables")
    stale = [f"tables/{name}.{kind}" for name in earlier - tables.keys() for kind in ("csv", "tex")]
    stale += [f"policies/{name}" for name in policy_texts(study).keys() - contents.policies.keys()]
    undrawn = _figures_in(folder / "report.md") - {figure.name for figure in drawings}
    for name in [*stale, *(f"figures/{name}.{kind}" for name in undrawn for kind in ("svg", "pdf"))]:
        (folder / name).unlink(missing_ok=True)
    write_text(folder / "report.tex", latex.document(contents))
    write_text(folder / "report.md", markdown.report(contents))
    with (
        replacing(folder / "report.html") as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        file.writelines(page(study, contents))
    return folder / "report.html"


def _figures_in(report: Path) -> set[str]:
    """The figures that the last report drew. A user's own file is not among them."""
    text = report.read_text("utf-8", "replace") if report.is_file() else ""
    return set(re.findall(r"\]\(figures/(\w+)\.(?:svg|pdf)\)", text))
