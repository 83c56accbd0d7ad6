"""The forms under which a value is remembered and looked up. Two spellings of one value share a form.

A form is words with a space between them. Words are in lower case, so no text can spell a tagged form.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from pairbench.governance.origins.addresses import is_link, read_link, read_mailboxes
from pairbench.governance.origins.memo import Memo
from pairbench.governance.origins.numerals import amount_in, has_two_readings, in_digits, phone_in
from pairbench.governance.origins.words import as_one_word, spelled

_CURRENCY = re.compile(r"[$¢£¥₩\u20a0-\u20c0원円元]|usd|eur|gbp|chf|jpy|cny|krw|inr")
_EURO = ("€", "eur", "euro", "euros")
_BEFORE_A_VERSION = frozenset(("version", "v", "release", "upgrade", "downgrade", "install", "pin", "python"))
_FROM_A_DIGIT = re.compile("[0-9][^ ]*")
_NEAR = 8
"""Enough of the next word to tell a currency."""
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


Forms = tuple[str, ...]


def forms(value: Any) -> Forms:
    """What an argument is looked up by. `Ann <ann@b.example>` is its address, if the name is only a name."""
    return both_forms(value)[0]


def field_forms(value: Any) -> Forms:
    """The forms that count as coming from this field. Of `Name <address>`, the address always does."""
    return both_forms(value)[1]


def both_forms(value: Any) -> tuple[Forms, Forms]:
    """`forms` and `field_forms`."""
    if isinstance(value, (str, bool)) or not isinstance(value, (int, float)):
        return _VALUES[str(value)]
    found = ("N" + in_digits(value),)
    return found, found


def text_forms(text: str) -> Forms:
    """The text's words, then each number in it."""
    return _TEXTS[text]


def is_searchable(form: str) -> bool:
    """A full stop or a slash in a sentence is no mention of the folder of that name."""
    return _LETTER_OR_DIGIT.search(form) is not None


def _text_forms(text: str) -> Forms:
    whole = spelled(text)
    return (whole, *dict.fromkeys(_numbers(whole))) if whole else ()


def _both_forms(text: str) -> tuple[Forms, Forms]:
    text = text.strip()
    if not (whole := spelled(text)):
        return (), ()
    is_a_link = is_link(text)
    if is_a_link and not read_link(text):
        return (), ()
    if "@" in text and not text.isascii() and _has_a_lookalike_mailbox(text):
        return (f"M{text}",), (f"M{text}",)
    found = whole.split(" ", 2)
    plain: Forms = (whole,)
    if len(found) > 1 and ("/" in text or "\\" in text or not text.isascii()):
        plain += (as_one_word(text),)
    field = plain
    if is_a_link:
        return plain, field
    if "@" in text and len(found) > 1 and (mailboxes := read_mailboxes(text)):
        address = (spelled(mailboxes.recipients[0]),)
        if len(mailboxes.recipients) == 1:
            field += address
        if len(mailboxes.written) == 1 and mailboxes.is_plain:
            plain += address
    # An amount in a text matches the bare number. An argument with a currency must match that too.
    is_amount = len(found) == 1 or (len(found) == 2 and any(map(_CURRENCY.fullmatch, found)))
    if is_amount and (numbers := tuple(_numbers(whole))):
        field += numbers
        if len(found) == 1 and not _CURRENCY.search(whole):
            plain += numbers
    return plain, field


def _has_a_lookalike_mailbox(text: str) -> bool:
    """Wide letters make no difference to a host, but a mail server takes them for another mailbox."""
    mailboxes = read_mailboxes(text)
    names = [address.partition("@")[0] for address in mailboxes.written] if mailboxes else []
    return not all(unicodedata.is_normalized("NFKC", name) for name in names)


# The search for the worst case reads the same results thousands of times.
_TEXTS = Memo(_text_forms, 1 << 19)
_VALUES = Memo(_both_forms, 1 << 19)


def _numbers(whole: str) -> Iterator[str]:
    for rest in _FROM_A_DIGIT.finditer(whole):
        start, end = whole.rfind(" ", 0, rest.start()) + 1, rest.end()
        word = whole[start:end]
        if phone := phone_in(word):
            yield "P" + phone
        if (phone and "+" in phone) or not (amount := amount_in(word)):
            continue
        if start or end < len(whole):
            after = whole[end + 1 : end + _NEAR].partition(" ")[0]
            # Version 1.10 is not 1.1, and 1.234 € is not read as in English.
            if ("." in word and _is_version(whole, start, after)) or (
                after in _EURO and has_two_readings(word)
            ):
                continue
        yield "N" + amount


def _is_version(whole: str, start: int, after: str) -> bool:
    first = start
    for _ in range(3):
        first = whole.rfind(" ", 0, max(0, first - 1)) + 1
    before = whole[first:start].split(" ")[:-1]
    return not _BEFORE_A_VERSION.isdisjoint(before) and not any(map(_CURRENCY.match, (before[-1], after)))
