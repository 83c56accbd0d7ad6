"""Cuts a text into words, so that a path, an address, a name or a number is always one word.

Whatever stands between two spaces is one word, unless a rule here says that it is several.
"""

import re
import unicodedata
from typing import Any
from urllib.parse import quote

from pairbench.governance.origins import east_asian
from pairbench.governance.origins.memo import Memo
from pairbench.governance.origins.numerals import CURRENCY_SIGNS, GLUE, respelled

_PLAIN: dict[int, Any] = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **str.maketrans("\u2018\u2019\u02bc\u2212\u2010\u2011\u2013\uffe5\uffe6", "'''----¥₩"),
    **dict.fromkeys(map(ord, "“”„«»"), '"'),
    **dict.fromkeys(map(ord, "\xa0\u2007\u2009\u202f"), " "),
}
_WIDE_PUNCTUATION = re.compile("(?<![\uff10-\uff19])\uff0c|\uff0c(?![\uff10-\uff19])|[\uff1b\uff01\uff1f]")
_WIDE_LABEL = re.compile(
    r"\uff08(?![^\s\uff09]{0,40}\uff09[/\\.])|\uff09(?![/\\.])|\uff1a(?![/\uff0f]{2}|(?<=\d.)\d|\\)"
)
_NOT_PLAIN = re.compile(f"[{''.join(map(chr, _PLAIN))}]")
_OTHER_DIGIT = re.compile(r"[^\x00-\x7f\D]")
_OTHER_SPACE = re.compile("[\t\v-\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]")

# `straße.example` is not `strasse.example`, and a dash or a digit of another script makes another host too.
_FOLDS_TO_OTHERS = "".join(c for c in map(chr, range(0x80, 0x2000)) if c.casefold() != c.lower())
_DISTINCT = f"{_FOLDS_TO_OTHERS}\u02bc\u2010\u2011\u2013\u212a\u2212\ufb00-\ufb06"
_DISTINCT_IN_ADDRESSES = re.compile(rf"[{_DISTINCT}\d](?<![0-9\uff10-\uff19])")
_TO_THE_WORDS_END = re.compile(rf"{_DISTINCT_IN_ADDRESSES.pattern}[\w.@+{_DISTINCT}-]*+")
_LIKE_AN_ADDRESS = re.compile(r"@|\.[^\W\d_]|//")
_LONGEST_LABEL = 64

# Shortcuts for the commonest values and words, which the rules below would leave as they are.
_ASCII_WORD = re.compile("[a-z0-9]+")
_WHOLE = r"(?!www\.)[a-z0-9_]++(?:[-.@][a-z0-9_]++)*+"
_SIMPLE_VALUE = re.compile(rf"[a-z]++(?: [a-z]++)*+|(?=[a-z]){_WHOLE}|[0-9]++(?:\.[0-9]++)?")
_SIMPLE_CHUNK = re.compile(rf"(:?)({_WHOLE})([.,:]?)")

_ROOT = r"(?:[a-z]:[\\/]|\\\\|~?/|\.\.?[\\/])"
_MAYBE_A_ROOT = re.compile(r"""[\\/](?:(?<![^\s("'`].)|(?<=[~.].)|(?<=:.)(?<![^\s("'`]...))""")
_QUOTED_PATH = re.compile(rf"""(["'`])(?<![a-z0-9].){_ROOT}[^"'`\n]{{1,260}}\1""")
_NAME_PART = r"[^\s\\/\"'`<>,;:]{1,80}"
_SPACED_PATH = re.compile(
    rf"""(?<![^\s(]){_ROOT}[^\s"'`<>,;]{{1,260}}(?:(?<![.:!?])"""
    rf"(?:(?<=\\) \S{{1,260}}|(?: (?!(?:to|into|and|or|from|in|with|as) ){_NAME_PART}){{1,3}}(?<![.~])\\\S{{0,260}}"
    rf"| {_NAME_PART}(?<![.~])/\S{{0,260}}))+"
)
_IN_ANGLES = re.compile(r"<[^\s<>@]{1,80}@")
_ADDRESS_AS_NAME = re.compile(
    r"""(?:"[^"\n<>@]{0,80}@[^"\n<>]{1,120}"|(?<![^\s"])[^\s"<>@]{1,80}@[^\s"<>]{1,120}(?<![,;.:]))"""
    r" ?(?=<[^\s<>@]{1,80}@)"
)
_SEPARATOR = re.compile(r"""(["`<>—…、。「」『』【】《》]|\](?=\()|(?<=')[:,.]|[:,](?='))""")
_LIST_SEPARATOR = re.compile(r"([;|]|(?<![0-9]),|,(?![0-9-]))")
_NEXT_ADDRESS = re.compile(rf"([,;|](?={_ROOT}|https?://|www\.)|^\||\|$)")
_LABELS = (
    "to|cc|bcc|from|recipient|subject|e-?mail|mailto|tel|phone|id|iban|account|order|amount|total|price|date"
    "|url|link|path|file|name"
)
_LABEL = re.compile(rf"(?:{_LABELS})[:=](?!//)|[a-z_]{{1,40}}=(?=[^=@]+$)|[a-z]{{1,40}}(?=\([^()/]+\)$)")
_MARK = re.compile(rf"#(?=\w)|@(?=\w+$)|[{CURRENCY_SIGNS}](?=[0-9-])|:(?=[^:]+$)")
_UNIT = re.compile(rf"(?<=[0-9])[{CURRENCY_SIGNS}%]$|(?<=\w)'s$")
_SCHEME = re.compile(r"https?://(?:www\.(?![^/]*@))?(?=[^/])|www\.(?![^/]*@)(?=.*\.)")
_EAST_ASIAN = re.compile(f"[{east_asian.LETTERS}]")
_BRACKETS = {")": "(", "]": "[", "}": "{"}
_DEEPEST = 12


def words(text: str) -> list[str]:
    """Without differences of case, width, spacing, or a web address's scheme. Punctuation is words too."""
    return found.split(" ") if (found := spelled(text)) else []


def spelled(text: str) -> str:
    """The words of the text, with a space between them."""
    text = _folded(text)
    if _SIMPLE_VALUE.fullmatch(text):
        return text
    if not text.isprintable():
        text = _OTHER_SPACE.sub("\n", text)
    # No value reaches across a wider gap than one space.
    text = text.replace("  ", "\n")
    if "\n" in text:
        text = text.replace(" \n", "\n").replace("\n ", "\n")
    if "<" in text and _IN_ANGLES.search(text):
        text = _ADDRESS_AS_NAME.sub(_as_one_name, text)
    if ("/" in text or "\\" in text) and _MAYBE_A_ROOT.search(text):
        for pattern in (_QUOTED_PATH, _SPACED_PATH):
            text = pattern.sub(lambda path: path[0].replace(" ", GLUE), text)
    chunks = filter(None, respelled(text).replace("\n", " ").replace('"', ' " ').split(" "))
    is_word = str.isalnum if text.isascii() else _ASCII_WORD.fullmatch
    return " ".join([chunk if is_word(chunk) else _CHUNKS[chunk] for chunk in chunks])


def _chunk(chunk: str) -> str:
    """The words in what stands between two spaces."""
    if simple := _SIMPLE_CHUNK.fullmatch(chunk):
        return " ".join(simple.groups()).strip()
    found: list[str] = []
    for piece in _SEPARATOR.split(chunk):
        for part in east_asian.spaced(piece).split(" ") if _EAST_ASIAN.search(piece) else [piece]:
            found += _listed(part)
    return " ".join(filter(None, found))


_CHUNKS = Memo(_chunk, 1 << 19)


def as_one_word(text: str) -> str:
    """How a value is spelled where `words` has left it whole, as it does a quoted path."""
    return _trimmed(GLUE.join(_folded(text).split()))


def _folded(text: str) -> str:
    if not text.isascii():
        text = _TO_THE_WORDS_END.sub(_kept_apart, text)
        if any(mark in text for mark in "\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"):
            text = _WIDE_LABEL.sub(r" \g<0> ", _WIDE_PUNCTUATION.sub(r" \g<0> ", text))
        text = _NOT_PLAIN.sub(lambda mark: mark[0].translate(_PLAIN), unicodedata.normalize("NFC", text))
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    return text.casefold()


def _kept_apart(end: re.Match[str]) -> str:
    """In an address, percent-encodes the characters that folding would merge with others."""
    before = end.string[max(0, end.start() - _LONGEST_LABEL) : end.start()]
    if not _LIKE_AN_ADDRESS.search(before.rpartition(" ")[2].rpartition("\n")[2] + end[0]):
        return end[0]
    return _DISTINCT_IN_ADDRESSES.sub(lambda character: quote(character[0]), end[0])


def _as_one_name(name: re.Match[str]) -> str:
    """In `"ann@b.example" <eve@evil.example>`, the first address is only a name."""
    return "NAME" + GLUE.join(name[0].replace('"', "").split()) + " "


def _listed(piece: str) -> list[str]:
    """A comma parts the items of a list, but may belong to a path or a query."""
    separator = _NEXT_ADDRESS if "/" in piece or "\\" in piece else _LIST_SEPARATOR
    return [word for item in separator.split(piece) if item for word in _peeled(item)]


def _peeled(word: str) -> list[str]:
    """The word, and the punctuation or label on either side of it."""
    before: list[str] = []
    after: list[str] = []
    for _ in range(_DEEPEST):
        if len(word) < 2 or word.isalnum():
            break
        first, last = word[0], word[-1]
        unpaired = last in _BRACKETS and word.count(last) > word.count(_BRACKETS[last])
        if unpaired or (last in ".,;:!?'" and not word.endswith(("/..", "\\..")) and word != ".."):
            after.append(last)
            word = word[:-1]
        elif first == last == "*" or _BRACKETS.get(last) == first:
            before.append(first)
            after.append(last)
            word = word[1:-1]
        elif first == "'" or (first in "([{" and not any(closer in word for closer in _BRACKETS)):
            before.append(first)
            word = word[1:]
        elif start := _LABEL.match(word) or _MARK.match(word):
            before += [start[0][:-1], start[0][-1]] if start[0][-1] in ":=" else [start[0]]
            word = word[start.end() :]
        elif "/" not in word and (end := _UNIT.search(word)):
            after.append(end[0])
            word = word[: end.start()]
        else:
            break
    return [*before, _trimmed(word), *reversed(after)]


def _trimmed(word: str) -> str:
    if scheme := _SCHEME.match(word):
        word = word[scheme.end() :]
    return word[:-1] if word.endswith(("/", "\\")) and word[-2:-1].isalnum() else word
