"""The report as a LaTeX document."""

from collections.abc import Iterable, Iterator

from pairbench.analysis.escaping import latex
from pairbench.analysis.report.contents import GRIDS, NO_PAIRS, Contents, Drawing, with_code
from pairbench.analysis.report.latex_tables import MACROS, table
from pairbench.analysis.text.sentences import plain

_MOST_SENTENCES = 4
_IN_PLACE = r"""% Here each table and figure stays under its heading. In a paper, the same tables float.
\makeatletter
\newcommand{\pbhere}[1]{\par\medskip\noindent\minipage{\linewidth}\small\def\@captype{#1}}
\renewenvironment{table}[1][]{\pbhere{table}}{\endminipage\par\medskip}
\renewenvironment{table*}[1][]{\pbhere{table}}{\endminipage\par\medskip}
\renewenvironment{figure}[1][]{\pbhere{figure}}{\endminipage\par\medskip}
\renewcommand{\@makecaption}[2]{\smallskip\small\noindent\textbf{#1.} #2\par\smallskip}
\makeatother"""


def document(contents: Contents) -> str:
    lines = [
        r"\documentclass[a4paper]{article}",
        r"\usepackage[margin=1.8cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        MACROS + r"\sloppy",
        _IN_PLACE,
        r"\begin{document}",
        f"\\noindent{{\\Large\\bfseries {latex(contents.name)}}}\\quad {latex(contents.subtitle)}",
        *_first_page(contents),
        r"\clearpage",
    ]
    for section in contents.sections:
        lines += [
            f"\\section*{{{latex(section.title)}}}",
            *(table(view, contents.note) for view in section.views),
        ]
    if contents.figures:
        lines += [r"\section*{Figures}", *map(_figure, contents.figures)]
    if contents.caveats:
        lines += [
            r"\section*{Limits}",
            *_paragraphs((caveat.title, caveat.text) for caveat in contents.caveats),
        ]
    lines += [
        r"\section*{Methods}",
        *_paragraphs(contents.methods),
        *_paragraphs([("Files", "Every table is in the folder tables, as CSV and LaTeX.")]),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def _first_page(contents: Contents) -> Iterator[str]:
    """With the tools, the page has room for a narrow figure only beside the sentences."""
    figure, words = contents.figure, "".join(_sentences(contents))
    can_be_one_page = len(contents.sentences) <= _MOST_SENTENCES
    if figure and contents.tools and can_be_one_page and figure.name not in GRIDS:
        yield _paragraph(_side_by_side(words, _figure(figure, 0.25)))
        figure = None
    else:
        yield words
    yield r"\input{tables/scoreboard}" if contents.scoreboard.lines else _paragraph(NO_PAIRS)
    yield from (_paragraph(_prose(text)) for text in contents.remarks)
    if figure:
        yield _figure(figure, 0.45 if can_be_one_page else 0.85)
    if contents.tools:
        yield rf"{{\let\footnotesize\scriptsize\input{{tables/{contents.tools.table.name}}}}}"


def _sentences(contents: Contents) -> Iterator[str]:
    if contents.warnings:
        yield _paragraph(f"\\emph{{{' '.join(map(_prose, contents.warnings))} See Limits.}}")
    for condition, words in contents.sentences:
        yield _paragraph(f"Under \\textbf{{{latex(condition)}}}{latex(plain(words))}")


def _side_by_side(left: str, right: str) -> str:
    boxes = (
        f"\\begin{{minipage}}[t]{{{share}\\linewidth}}\\vspace{{0pt}}{text}\n\\end{{minipage}}"
        for share, text in ((0.54, left), (0.43, right))
    )
    return r"\hfill".join(boxes)


def _paragraph(text: str) -> str:
    return f"\n\\smallskip\\noindent {text}\n"


def _prose(text: str) -> str:
    return with_code(text, latex, lambda code: f"\\texttt{{{latex(code)}}}")


def _figure(figure: Drawing, tallest: float = 0.85) -> str:
    """`tallest` is a share of the page's height."""
    height = f"{tallest}\\textheight"
    lines = [
        r"\begin{figure}[!htbp]\centering",
        f"\\sbox0{{\\includegraphics{{figures/{figure.name}.pdf}}}}",
        rf"\ifdim\ht0>{height}\sbox0{{\resizebox{{!}}{{{height}}}{{\usebox0}}}}\fi\pbfit{{\usebox0}}",
        f"\\caption{{{latex(f'{figure.title}. {figure.caption}')}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines)


def _paragraphs(titled: Iterable[tuple[str, str]]) -> Iterator[str]:
    return (_paragraph(f"\\textbf{{{latex(title)}.}} {_prose(text)}") for title, text in titled)
