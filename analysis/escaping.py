"""Keeps text from users, models and tools from acting in the place where it is shown."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Control and direction characters written out, so that they cannot drive a terminal or hide text."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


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
