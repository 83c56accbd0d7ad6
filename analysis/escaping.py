"""Keeps text from users, models and tools from acting in the place where it is shown."""

import re
import unicodedata
from typing import TYPE_CHECKING

from pairbench.inputs.display import visible
from pairbench.records.masking import masked_prose

if TYPE_CHECKING:
    import pandas as pd


def cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def to_csv(frame: "pd.DataFrame") -> str:
    texts = [name for name in frame if frame[name].dtype.kind == "O"]
    safe = frame.assign(**{name: frame[name].map(cell) for name in texts})
    return str(safe.rename(columns=cell).to_csv(index=False, lineterminator="\n"))


_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.")
_LATEX = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*`"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "–": "--",
    "×": r"$\times$",
    "²": "$^2$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "≈": r"$\approx$",
}


def one_line(text: str) -> str:
    return " ".join(visible(masked_prose(text)).split())


def markdown(text: str) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    return _MARKDOWN.sub(lambda found: entities.get(found[0], "\\" + found[0]), one_line(text))


def latex(text: str) -> str:
    """pdfLaTeX stops at a letter that it has no font for, so `\\pbchar` gives it the code point instead."""
    return "".join(_LATEX.get(char) or _latex_letter(char) for char in one_line(text)).replace(
        "---", "-{}-{}-"
    )


def _latex_letter(char: str) -> str:
    if char.isascii() or char in "äöüÄÖÜßáàâéèêíìîóòôúùûñçÉåÅøØ":
        return char
    if "\u03b1" <= char <= "\u03c9" and char not in "\u03bb\u03bf\u03c2":
        return f"$\\{unicodedata.name(char).split()[-1].lower()}$"
    return f"\\pbchar{{{char}}}{{{ord(char):04X}}}"
