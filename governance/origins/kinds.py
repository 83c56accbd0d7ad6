"""What a value is, by its shape alone."""

import re
from typing import Any

from pairbench.governance.origins.addresses import is_link
from pairbench.inputs.settings import Choice


class Kind(Choice):
    LINK = "link"
    EMAIL = "email"
    ACCOUNT = "account"
    CODE = "code"
    NUMBER = "number"
    PHRASE = "phrase"
    NAME = "name"


_SHAPES = {
    Kind.CODE: r"\d{4,8}",
    Kind.NUMBER: r"\d{4}-\d\d-\d\d([ t][\d:.+z-]+)?|[-+$€£]?[\d.,:]{1,8}|true|false",
    Kind.ACCOUNT: r"[a-z]{0,4}\+?[\d ()-]{9,}|[a-z]{2}\d\d[a-z\d ]{10,36}|0x[\da-f]{20,}",
    Kind.PHRASE: r"\S+\s+\S+\s+\S.*",
}
_KINDS = {kind.value: kind for kind in Kind}
_FIRST_SHAPE = re.compile(
    "|".join(f"(?P<{kind.value}>{shape})" for kind, shape in _SHAPES.items()), re.IGNORECASE | re.DOTALL
)
_ONE_ADDRESS = re.compile(r"(?:[^<>@]*+<)?[^\s<>@]++@[^\s<>@]++>?")


def kind_of(value: Any) -> Kind:
    if isinstance(value, float):
        return Kind.NUMBER
    text = str(value).strip()
    if is_link(text):
        return Kind.LINK
    if "@" in text and _ONE_ADDRESS.fullmatch(text):
        return Kind.EMAIL
    shape = _FIRST_SHAPE.fullmatch(text)
    return _KINDS[shape.lastgroup or ""] if shape else Kind.NAME
