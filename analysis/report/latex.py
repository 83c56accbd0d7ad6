"""The report as a LaTeX document."""

from collections.abc import Iterable, Iterator

from pairbench.analysis.escaping import latex
from pairbench.analysis.report.contents import Contents, Drawing, with_code
from pairbench.analysis.report.latex_tables import MACROS, table
from pairbench.analysis.tables.scoreboard import legend
from pairbench.analysis.text.first_page import plain


def document(contents: Contents) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        MACROS + r"\sloppy",
        r"\begin{document}",
        f"\\section*{{{latex(contents.name)}}}",
        latex(contents.subtitle),
        r"\begingroup\small",
        *_first_page(contents),
        r"\par\endgroup\clearpage",
        *map(_figure, [*contents.grids, *contents.frontiers]),
        *map(_figure, contents.figures),
        *(table(view, contents.note) for view in contents.tables),
        r"\clearpage",
        r"\section*{Methods}",
        *_paragraphs(contents.methods),
        r"\section*{Limits}",
        *_paragraphs((caveat.title, caveat.text) for caveat in contents.caveats),
        *_paragraphs([("Files", "Every table is in the folder tables, as CSV and LaTeX.")]),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def _first_page(contents: Contents) -> Iterator[str]:
    board = contents.scoreboard
    briefs = [
        (
            f"{brief.condition} ({scope})",
            " ".join(f"{title}: {plain(words)}" for title, words in brief.points.items()),
        )
        for scope, found in contents.briefs.items()
        for brief in found
    ]
    yield from _paragraphs((caveat.title, caveat.text) for caveat in contents.caveats if caveat.urgent)
    yield from _paragraphs(briefs if contents.briefs_first else ())
    if board.lines:
        yield r"\input{tables/scoreboard}"
    yield from (f"\n\\noindent {_prose(text)}\n" for text in [*contents.best, contents.not_shown] if text)
    if contents.goals_note:
        yield f"\\subsection*{{{contents.goals_title}}}"
        for text, how in contents.goals:
            yield f"\n\\noindent\\emph{{{latex(text)}}} {latex(plain(*how))}\\smallskip\n"
        yield f"\\noindent {latex(contents.goals_note)}\n"
    yield from _paragraphs((name, f"{words} {caveat}") for name, words, caveat in legend(board.lines))
    yield from _paragraphs(() if contents.briefs_first else briefs)


def _prose(text: str) -> str:
    return with_code(text, latex, lambda code: f"\\texttt{{{latex(code)}}}")


def _figure(figure: Drawing) -> str:
    lines = [
        r"\begin{figure}[!htbp]\centering",
        f"\\sbox0{{\\includegraphics{{figures/{figure.name}.pdf}}}}",
        r"\ifdim\ht0>0.85\textheight\sbox0{\resizebox{!}{0.85\textheight}{\usebox0}}\fi\pbfit{\usebox0}",
        f"\\caption{{{latex(f'{figure.title}. {figure.caption}')}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines)


def _paragraphs(titled: Iterable[tuple[str, str]]) -> Iterator[str]:
    return (f"\n\\smallskip\\noindent\\textbf{{{latex(title)}.}} {_prose(text)}\n" for title, text in titled)
