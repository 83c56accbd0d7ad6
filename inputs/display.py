"""Text from users, models and tools, made safe to show to a person."""

import re

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def visible(text: str) -> str:
    """Control and direction characters written out, so that they cannot drive a terminal or hide text."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def unbroken(text: str) -> str:
    """Line breaks and tabs are written out too, so that a name cannot start a line of its own."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def exact(text: str) -> str:
    """For what someone approves: one line, with every character that has no glyph written out."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
